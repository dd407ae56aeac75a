//! Hides valid Java that the grammar cannot parse. Names are read from the real text afterwards.

use super::{Code, blank};

pub(super) fn mask(code: &Code<'_>, masked: &mut [u8]) {
    let mut at = 0;
    while at < code.tokens.len() {
        at = match code.word(at) {
            "case" | "instanceof" => code.mask_pattern(at + 1, masked),
            "@" => code.mask_before_ellipsis(at, masked),
            _ => at + 1,
        };
    }
}

impl Code<'_> {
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
                let whole = self.tokens[name.start].range.cover(self.tokens[name.end - 1].range);
                masked[whole.as_usize()].fill(b'R');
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
