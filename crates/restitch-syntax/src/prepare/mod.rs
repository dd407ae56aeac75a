//! Makes the text that the parser sees. Every mask keeps the length of what it hides.

mod conditions;
mod directives;
mod java;
mod misreadings;
mod squeeze;

use restitch_core::{Language, SourceFile, TextRange};
use restitch_ir::File;

use crate::lexer::Lexer;
use crate::{MAX_NESTING, Token, TokenKind};
use directives::Directives;
pub(crate) use squeeze::Squeezed;

/// Blanks comments, directives and inactive branches, and records them in `file`. Fails with the
/// offset at which brackets nest past the limit.
pub(crate) fn mask(source: &SourceFile, file: &mut File) -> Result<Squeezed, u32> {
    let text = source.text();
    let mut masked = text.as_bytes().to_vec();
    let mut lexer = Lexer::new(source.language(), text);
    let mut directives = Directives::new(text);
    let mut tokens = Vec::new();
    let mut depth = 0_usize;
    while let Some(token) = lexer.next() {
        match token.kind {
            TokenKind::Comment => file.comments.push(token.range),
            TokenKind::Directive => lexer.skip_to(directives.read(token.range, file)),
            _ => tokens.push(token),
        }
        match (token.kind, masked[token.range.start as usize]) {
            (TokenKind::Punctuation, b'(' | b'[' | b'{') => depth += 1,
            (TokenKind::Punctuation, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(token.range.start);
        }
    }
    directives.finish(file);
    let code = Code { text, tokens: &tokens };
    misreadings::mask(source.language(), &code, &mut masked);
    if source.language() == Language::Java {
        java::mask(&code, &mut masked);
    }
    for &range in file.comments.iter().chain(&file.directives).chain(&file.inactive) {
        blank(&mut masked, range);
    }
    let is_unterminated = |comment: &&TextRange| {
        source.slice(**comment).strip_prefix("/*").is_some_and(|rest| !rest.ends_with("*/"))
    };
    file.syntax_errors.extend(file.comments.last().filter(is_unterminated));
    // Old DOS editors end a file with Ctrl-Z, and both compilers allow it.
    if let Some(last @ 0x1A) = masked.last_mut() {
        *last = b' ';
    }
    Ok(Squeezed::new(masked))
}

fn blank(masked: &mut [u8], range: TextRange) {
    masked[range.as_usize()].fill(b' ');
}

/// The tokens that the parser will see.
struct Code<'t> {
    text: &'t str,
    tokens: &'t [Token],
}

impl Code<'_> {
    fn word(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", |token| &self.text[token.range.as_usize()])
    }

    fn is_name(&self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.kind == TokenKind::Identifier)
    }

    fn name_end(&self, mut at: usize) -> usize {
        while self.is_name(at) && self.word(at + 1) == "." {
            at += 2;
        }
        at + usize::from(self.is_name(at))
    }
}
