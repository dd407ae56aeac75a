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
            "(" if is_csharp && matches!(code.word(at - 1), "is" | "not") => {
                if let Some(tuple) = code.tuple_of_array(at) {
                    code.disguise(tuple, b'T', masked);
                }
                continue;
            }
            "*" if is_csharp && code.is_stepped_target(at) => {
                code.disguise(at..at + 3, b'N', masked);
                continue;
            }
            "(" => (code.false_cast(language, at), b'1'),
            "not" | "and" | "or" if is_csharp => (code.pattern_constant(at + 1), b'N'),
            "?" if is_csharp && code.is_conditional_index(at) => {
                blank(masked, code.tokens[at].range);
                continue;
            }
            _ => continue,
        };
        let Some(name) = name else { continue };
        let range = code.range(name);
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

    /// `x is (A, B)[] pairs` is read as a positional pattern.
    fn tuple_of_array(&self, open: usize) -> Option<Range<usize>> {
        let is_inside = |at: &usize| self.is_name(*at) || matches!(self.word(*at), "," | "." | "?");
        let close = (open + 1..).find(|at| !is_inside(at))?;
        ([")", "[", "]"] == [0, 1, 2].map(|ahead| self.word(close + ahead)))
            .then_some(open..close + 1)
    }

    /// The grammar cannot assign to `*p++` or `*--p`.
    fn is_stepped_target(&self, at: usize) -> bool {
        let is_step = |at| matches!(self.word(at), "++" | "--");
        (self.is_name(at + 1) && is_step(at + 2) || is_step(at + 1) && self.is_name(at + 2))
            && matches!(self.word(at + 3), "=" | "+=" | "-=" | "*=" | "|=" | "&=" | "^=")
    }
}
