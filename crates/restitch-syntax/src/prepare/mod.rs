//! Makes the text that the parser sees. Every change keeps the length, so offsets hold for both.

mod conditions;
mod directives;
mod java;

use restitch_core::{Language, SourceFile, TextRange};
use restitch_ir::File;

use crate::lexer::Lexer;
use crate::{MAX_NESTING, TokenKind};
use directives::Directives;

/// Blanks comments, directives and inactive branches, and records them in `file`. Fails with the
/// offset at which brackets nest past the limit.
pub(crate) fn mask(source: &SourceFile, file: &mut File) -> Result<Vec<u8>, u32> {
    let text = source.text();
    let mut masked = text.as_bytes().to_vec();
    let mut lexer = Lexer::new(source.language(), text);
    let mut directives = Directives::new(text);
    let mut java_code = Vec::new();
    let mut depth = 0_usize;
    while let Some(token) = lexer.next() {
        match token.kind {
            TokenKind::Comment => file.comments.push(token.range),
            TokenKind::Directive => lexer.skip_to(directives.read(token.range, file)),
            _ if source.language() == Language::Java => java_code.push(token),
            _ => {}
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
    java::mask(text, &java_code, &mut masked);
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
    Ok(masked)
}

fn blank(masked: &mut [u8], range: TextRange) {
    masked[range.as_usize()].fill(b' ');
}
