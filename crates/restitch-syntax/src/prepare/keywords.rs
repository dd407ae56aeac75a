//! Disguises names that the grammars take for keywords wherever they stand.

use restitch_core::Language;

use super::Code;

pub(super) fn mask(language: Language, code: &Code<'_>, masked: &mut [u8]) {
    let mut in_label = false;
    for at in 1..code.tokens.len() {
        let is_name = match (language, code.word(at)) {
            (Language::Java, word @ ("case" | "->" | ":")) => {
                in_label = word == "case";
                false
            }
            (Language::Java, "when") if in_label && code.starts_guard(at) => {
                in_label = false;
                false
            }
            (Language::Java, "when") => true,
            (Language::CSharp, "async") => !code.is_name(at + 1) && code.word(at + 1) != "(",
            (Language::CSharp, "await" | "and" | "or") => code.follows_only_names(at + 1),
            (Language::CSharp, "_") => code.word(at + 1) == "in" && code.word(at - 1) == "from",
            _ => false,
        };
        if is_name {
            code.disguise(at..at + 1, b'N', masked);
        }
    }
}

impl Code<'_> {
    /// In `case When when when when.isDue()`, the second `when` is the keyword.
    fn starts_guard(&self, at: usize) -> bool {
        let ends_type = |at: usize| match self.word(at) {
            "case" | "final" => false,
            word => self.is_name(at) || matches!(word, ">" | "]"),
        };
        self.word(at - 1) == ")" || self.is_name(at - 1) && ends_type(at - 2)
    }

    /// Whether no operand or pattern can start with this token.
    fn follows_only_names(&self, at: usize) -> bool {
        matches!(
            self.word(at),
            "." | "?."
                | ","
                | ";"
                | ")"
                | "]"
                | "}"
                | ":"
                | "?"
                | "??"
                | "&&"
                | "||"
                | "="
                | "=="
                | "!="
                | "=>"
                | "->"
                | "in"
                | "is"
                | "as"
        )
    }
}
