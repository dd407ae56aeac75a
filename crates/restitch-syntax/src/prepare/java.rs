//! Hides valid Java that the grammar cannot parse. Names are read from the real text afterwards.

use super::{Code, blank};
use crate::lexer::SPELLED_BACKSLASH;

pub(super) fn mask(code: &Code<'_>, masked: &mut [u8]) {
    let mut at = 0;
    while at < code.tokens.len() {
        at = match code.word(at) {
            "case" => {
                code.mask_unnamed_alternatives(at + 1, masked);
                code.mask_pattern(at + 1, masked)
            }
            "instanceof" => code.mask_pattern(at + 1, masked),
            "@" => code.mask_before_ellipsis(at, masked),
            _ => {
                code.mask_recent_syntax(at, masked);
                code.mask_literal(at, masked);
                at + 1
            }
        };
    }
}

impl Code<'_> {
    /// `0_755`, and a quote that is escaped as in `'\u005c''`.
    fn mask_literal(&self, at: usize, masked: &mut [u8]) {
        let (word, shown) = (self.word(at), &mut masked[self.tokens[at].range.as_usize()]);
        let is_quoted = word.starts_with(['\'', '"']) && !word.starts_with("\"\"\"");
        if word.starts_with("0_") {
            shown.iter_mut().filter(|it| **it == b'_').for_each(|it| *it = b'0');
        } else if is_quoted
            && word.contains('\\')
            && word.to_ascii_lowercase().contains(SPELLED_BACKSLASH)
        {
            shown[1..word.len() - 1].fill(b'x');
        }
    }

    /// What Java 22 to 25 added.
    fn mask_recent_syntax(&self, at: usize, masked: &mut [u8]) {
        let Some(before) = at.checked_sub(1) else { return };
        match self.word(at) {
            // A constructor may run statements before it calls another.
            "super" | "this"
                if self.word(at + 1) == "(" && matches!(self.word(before), ";" | "}") =>
            {
                self.disguise(at..at + 1, b'N', masked);
            }
            "module" if self.word(before) == "import" && self.is_name(at + 1) => {
                self.blank(at..at + 1, masked);
            }
            _ => {}
        }
    }

    /// `case A _, B _` is shown as `case A, B`.
    fn mask_unnamed_alternatives(&self, start: usize, masked: &mut [u8]) {
        let mut at = self.name_end(start);
        if self.word(at + 1) != "," {
            return;
        }
        while self.word(at) == "_" {
            self.blank(at..at + 1, masked);
            if self.word(at + 1) != "," {
                return;
            }
            at = self.name_end(at + 2);
        }
    }

    /// Blanks a pattern's modifiers, and joins the dotted name of a record into one identifier.
    fn mask_pattern(&self, mut at: usize, masked: &mut [u8]) -> usize {
        let mut depth = 0;
        loop {
            let modifiers = at;
            while let Some(end) =
                self.annotation_end(at).or((self.word(at) == "final").then_some(at + 1))
            {
                at = end;
            }
            self.blank(modifiers..at, masked);
            let name = at..self.name_end(at);
            at = self.type_arguments_end(name.end);
            if !name.is_empty() && self.word(at) == "(" {
                self.disguise(name, b'R', masked);
                (at, depth) = (at + 1, depth + 1);
                continue;
            }
            while depth > 0 && (self.is_name(at) || matches!(self.word(at), "[" | "]" | ")")) {
                depth -= usize::from(self.word(at) == ")");
                at += 1;
            }
            if depth == 0 || self.word(at) != "," {
                return at;
            }
            at += 1;
        }
    }

    /// `String @Nullable ... names`
    fn mask_before_ellipsis(&self, start: usize, masked: &mut [u8]) -> usize {
        let mut at = start;
        while let Some(end) = self.annotation_end(at) {
            at = end;
        }
        if self.word(at) == "..." {
            self.blank(start..at, masked);
        }
        at.max(start + 1)
    }

    fn annotation_end(&self, at: usize) -> Option<usize> {
        (self.word(at) == "@" && self.is_name(at + 1))
            .then(|| self.group_end(self.name_end(at + 1), ["(", ")"]))
    }

    fn type_arguments_end(&self, at: usize) -> usize {
        self.group_end(at, ["<", ">"])
    }

    /// The end of the brackets that open at `at`, if any do. No statement ends inside them.
    fn group_end(&self, mut at: usize, [open, close]: [&str; 2]) -> usize {
        let mut depth = 0;
        loop {
            match self.word(at) {
                word if word == open => depth += 1,
                _ if depth == 0 => return at,
                word if word == close => depth -= 1,
                "" | ";" | "->" | ":" => return at,
                _ => {}
            }
            at += 1;
        }
    }

    fn blank(&self, tokens: std::ops::Range<usize>, masked: &mut [u8]) {
        for token in self.tokens.get(tokens).unwrap_or_default() {
            blank(masked, token.range);
        }
    }
}
