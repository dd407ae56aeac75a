//! Hides the `;` that C# allows after the body of a type, and the grammar does not.

use super::{Code, blank};

pub(super) fn mask(code: &Code<'_>, masked: &mut [u8]) {
    // For each open brace, whether it is a type's.
    let (mut open, mut is_in_header) = (Vec::new(), false);
    for at in 0..code.tokens.len() {
        match code.word(at) {
            "class" | "struct" | "interface" | "enum" | "record" | "namespace" => {
                is_in_header |= code.starts_type(at);
            }
            "{" => open.push(std::mem::take(&mut is_in_header)),
            "}" if open.pop() == Some(true) && code.word(at + 1) == ";" => {
                blank(masked, code.tokens[at + 1].range);
            }
            ";" | "=" | "=>" => is_in_header = false,
            _ => {}
        }
    }
}

impl Code<'_> {
    /// `class` may be a constraint, and `record` a variable.
    fn starts_type(&self, keyword: usize) -> bool {
        let is_operator =
            matches!(self.word(keyword + 1), "where" | "in" | "is" | "as" | "with" | "switch");
        self.is_name(keyword + 1) && !is_operator
    }
}
