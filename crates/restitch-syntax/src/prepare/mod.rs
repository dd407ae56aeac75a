//! Makes the text that the parser sees. Every mask keeps the length of what it hides.

mod conditions;
mod directives;
mod java;
mod keywords;
mod misreadings;
mod semicolons;
mod squeeze;

use std::ops::Range;
use std::sync::Arc;

use restitch_core::{Language, SourceFile, TextRange};
use restitch_ir::File;

use crate::lexer::{Lexer, MISREAD_MARK};
use crate::{MAX_NESTING, MAX_TOKENS, SyntaxError, Token, TokenKind};
use directives::Directives;
pub(crate) use squeeze::Squeezed;

/// Blanks comments, directives and inactive branches, and records them in an empty file.
/// `defines_all` is the value of the symbols that only the project could define.
pub(crate) fn mask(
    source: &Arc<SourceFile>,
    defines_all: bool,
) -> Result<(Squeezed, File), SyntaxError> {
    let Reading { tokens, mut file, .. } = match Reading::of(source, defines_all)? {
        // `#else #error` says that every build defines one of the symbols above it.
        first if first.meets_error => match Reading::of(source, true) {
            Ok(second) if !second.meets_error => second,
            _ => first,
        },
        first => first,
    };
    let text = source.text();
    let mut masked = text.as_bytes().to_vec();
    let code = Code { text, tokens: &tokens };
    keywords::mask(source.language(), &code, &mut masked);
    misreadings::mask(source.language(), &code, &mut masked);
    match source.language() {
        Language::Java => java::mask(&code, &mut masked),
        Language::CSharp => semicolons::mask(&code, &mut masked),
    }
    for &range in file.comments.iter().chain(&file.directives).chain(&file.inactive) {
        blank(&mut masked, range);
    }
    let is_unterminated = |comment: &&TextRange| {
        source.slice(**comment).strip_prefix("/*").is_some_and(|rest| !rest.ends_with("*/"))
    };
    file.syntax_errors.extend(file.comments.last().filter(is_unterminated));
    if text.starts_with(MISREAD_MARK) {
        masked[..MISREAD_MARK.len()].fill(b' ');
    }
    // Old DOS editors end a file with Ctrl-Z, and both compilers allow it.
    if let Some(last @ 0x1A) = masked.iter_mut().rfind(|byte| !byte.is_ascii_whitespace()) {
        *last = b' ';
    }
    Ok((Squeezed::new(masked), file))
}

/// A file's code under one choice of `#if` branches.
struct Reading {
    tokens: Vec<Token>,
    file: File,
    meets_error: bool,
}

impl Reading {
    fn of(source: &Arc<SourceFile>, defines_all: bool) -> Result<Self, SyntaxError> {
        let (text, mut file) = (source.text(), File::empty(Arc::clone(source)));
        let mut lexer = Lexer::new(source.language(), text);
        let mut directives = Directives::new(text, defines_all);
        let (mut tokens, mut depth) = (Vec::new(), 0_usize);
        while let Some(token) = lexer.next() {
            match token.kind {
                TokenKind::Comment => file.comments.push(token.range),
                TokenKind::Directive => lexer.skip_to(directives.read(token.range, &mut file)),
                _ => tokens.push(token),
            }
            match (token.kind, text.as_bytes()[token.range.start as usize]) {
                (TokenKind::Punctuation, b'(' | b'[' | b'{') => depth += 1,
                (TokenKind::Punctuation, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth + lexer.open_holes() > MAX_NESTING {
                return Err(SyntaxError::TooDeep { line: source.line_of(token.range.start) });
            } else if tokens.len() > MAX_TOKENS {
                return Err(SyntaxError::TooLong);
            }
        }
        let meets_error = directives.meets_error;
        directives.finish(&mut file);
        Ok(Self { tokens, file, meets_error })
    }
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

    /// Shows these tokens to the parser as one word.
    fn disguise(&self, tokens: Range<usize>, filler: u8, masked: &mut [u8]) {
        masked[self.range(tokens).as_usize()].fill(filler);
    }

    fn range(&self, tokens: Range<usize>) -> TextRange {
        self.tokens[tokens.start].range.cover(self.tokens[tokens.end - 1].range)
    }

    fn name_end(&self, mut at: usize) -> usize {
        while self.is_name(at) && self.word(at + 1) == "." {
            at += 2;
        }
        at + usize::from(self.is_name(at))
    }
}
