use restitch_core::Language;
use restitch_syntax::{Token, TokenKind, tokens};

/// The tokens of a fragment without its comments: what is left when layout is forgotten.
pub fn code_words(language: Language, text: &str) -> Vec<&str> {
    kinded_words(language, text).into_iter().map(|(_, word)| word).collect()
}

pub(crate) fn kinded_words(language: Language, text: &str) -> Vec<(TokenKind, &str)> {
    let is_code = |token: &Token| !matches!(token.kind, TokenKind::Comment | TokenKind::Directive);
    let code = tokens(language, text).into_iter().filter(is_code);
    code.map(|token| (token.kind, &text[token.range.as_usize()])).collect()
}

/// FNV-1a over the words. Stored values depend on it, so it must never change.
pub(crate) fn hash<'a>(words: impl IntoIterator<Item = &'a str>) -> i64 {
    let bytes = words.into_iter().flat_map(|word| word.bytes().chain([0xFF]));
    bytes.fold(0xCBF2_9CE4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3)
    }) as i64
}
