//! Evaluates `#if` conditions as a Release build for the newest .NET would.

use std::collections::HashMap;

use restitch_core::Language;

use crate::lexer::Lexer;

const MAX_PARENTHESES: usize = 64;

pub(super) struct Symbols<'t> {
    /// What the file itself defines and undefines.
    stated: HashMap<&'t str, bool>,
    /// The value of the symbols that only the project could define.
    others: bool,
}

impl<'t> Symbols<'t> {
    pub(super) fn new(others: bool) -> Self {
        Self { stated: HashMap::new(), others }
    }

    pub(super) fn set(&mut self, symbol: &'t str, is_defined: bool) {
        self.stated.insert(symbol, is_defined);
    }

    /// `None` if the condition is malformed.
    pub(super) fn test(&self, condition: &str) -> Option<bool> {
        let lexer = Lexer::new(Language::CSharp, condition);
        let words: Vec<&str> = lexer.map(|token| &condition[token.range.as_usize()]).collect();
        let mut rest = words.as_slice();
        self.binary(&mut rest, 0, 0).filter(|_| rest.is_empty())
    }

    fn binary(&self, rest: &mut &[&str], weakest: u8, depth: usize) -> Option<bool> {
        let mut value = self.operand(rest, depth)?;
        loop {
            let (strength, apply): (u8, fn(bool, bool) -> bool) = match rest.first() {
                Some(&"||") => (0, |left, right| left || right),
                Some(&"&&") => (1, |left, right| left && right),
                Some(&"==") => (2, |left, right| left == right),
                Some(&"!=") => (2, |left, right| left != right),
                _ => return Some(value),
            };
            if strength < weakest {
                return Some(value);
            }
            *rest = &rest[1..];
            value = apply(value, self.binary(rest, strength + 1, depth)?);
        }
    }

    fn operand(&self, rest: &mut &[&str], depth: usize) -> Option<bool> {
        let negations = rest.iter().take_while(|&&word| word == "!").count();
        *rest = &rest[negations..];
        let value = match *rest.split_off_first()? {
            "(" if depth < MAX_PARENTHESES => {
                let value = self.binary(rest, 0, depth + 1)?;
                (*rest.split_off_first()? == ")").then_some(value)?
            }
            symbol if symbol.starts_with(|c: char| c.is_alphabetic() || c == '_') => self
                .stated
                .get(symbol)
                .copied()
                .or_else(|| predefined(symbol))
                .unwrap_or(self.others),
            _ => return None,
        };
        Some(value != (negations % 2 == 1))
    }
}

/// The value of a symbol that the SDK decides.
fn predefined(symbol: &str) -> Option<bool> {
    if matches!(symbol, "true" | "NET" | "NETCOREAPP" | "NET10_0" | "RELEASE" | "TRACE") {
        return Some(true);
    }
    let frameworks = ["NETCOREAPP", "NETSTANDARD", "NETFRAMEWORK", "NET"];
    let version = frameworks.iter().find_map(|framework| symbol.strip_prefix(framework));
    let Some(version) = version.filter(|rest| !rest.starts_with(char::is_alphabetic)) else {
        return matches!(symbol, "false" | "DEBUG").then_some(false);
    };
    // .NET Framework's versions have no underscore: `NET472_OR_GREATER`.
    let major = version.strip_suffix("_OR_GREATER").and_then(|version| version.split_once('_'));
    let is_modern = major.is_some_and(|(major, _)| major.parse::<u8>().is_ok());
    Some(is_modern && !symbol.starts_with("NETSTANDARD"))
}
