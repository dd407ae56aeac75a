//! Disguises expressions that the grammars misread. The lowering then looks at the real text.

use std::ops::Range;

use restitch_core::Language;

use super::{Code, blank};
use crate::TokenKind;
use crate::tokens::word_kind;

/// Longer names are left alone, so that no expression nests much deeper than its syntax.
const MAX_NAME_BYTES: u32 = 200;

pub(super) fn mask(language: Language, code: &Code<'_>, masked: &mut [u8]) {
    let is_csharp = language == Language::CSharp;
    for at in 1..code.tokens.len() {
        let (name, filler) = match code.word(at) {
            "(" => (code.false_cast(language, at), b'1'),
            "not" | "and" | "or" if is_csharp => (code.pattern_constant(at + 1), b'N'),
            "async" if is_csharp => (code.async_variable(at), b'N'),
            "?" if is_csharp && code.is_conditional_index(at) => {
                blank(masked, code.tokens[at].range);
                continue;
            }
            _ => continue,
        };
        let Some(name) = name else { continue };
        let range = code.tokens[name.start].range.cover(code.tokens[name.end - 1].range);
        let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.');
        if range.len() <= MAX_NAME_BYTES && code.text[range.as_usize()].chars().all(is_plain) {
            masked[range.as_usize()].fill(filler);
        }
    }
}

impl Code<'_> {
    /// `(a) - b` is read as a cast of `-b`, which both languages rule out unless `a` is a keyword.
    fn false_cast(&self, language: Language, open: usize) -> Option<Range<usize>> {
        // After any other word the parentheses belong to it, as in `typeof(T) + ...`.
        if self.is_name(open - 1) && self.word(open - 1) != "return" {
            return None;
        }
        let close = self.name_end(open + 1);
        let is_misread = self.is_name(close - 1)
            && self.word(close) == ")"
            && matches!(self.word(close + 1), "+" | "-" | "*" | "&" | "^" | "[")
            && word_kind(language, self.word(open + 1)) == TokenKind::Identifier;
        is_misread.then_some(open + 1..close)
    }

    /// `x is not A.B && y` is read as `(x is not A).B && y`.
    fn pattern_constant(&self, start: usize) -> Option<Range<usize>> {
        let end = self.name_end(start);
        (end > start + 2 && self.is_name(end - 1)).then_some(start..end)
    }

    /// `a && b?[0]` is read as `(a && b)?[0]`. A ternary's `?` has a space before it.
    fn is_conditional_index(&self, at: usize) -> bool {
        let touches_next = |at: usize| self.tokens[at].range.end == self.tokens[at + 1].range.start;
        self.word(at + 1) == "[" && touches_next(at - 1) && touches_next(at)
    }

    /// A variable may be named `async`; the modifier stands before a word or a parenthesis.
    fn async_variable(&self, at: usize) -> Option<Range<usize>> {
        (!self.is_name(at + 1) && self.word(at + 1) != "(").then_some(at..at + 1)
    }
}
