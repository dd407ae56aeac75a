//! Evaluates `#if` conditions as a Release build for the newest .NET would.

use std::collections::HashMap;

use restitch_core::Language;

use crate::lexer::Lexer;

const MAX_PARENTHESES: usize = 64;

/// What the file itself defines and undefines.
#[derive(Default)]
pub(super) struct Symbols<'t>(HashMap<&'t str, bool>);

impl<'t> Symbols<'t> {
    pub(super) fn set(&mut self, symbol: &'t str, is_defined: bool) {
        self.0.insert(symbol, is_defined);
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
            symbol if symbol.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                self.0.get(symbol).copied().unwrap_or_else(|| is_predefined(symbol))
            }
            _ => return None,
        };
        Some(value != (negations % 2 == 1))
    }
}

fn is_predefined(symbol: &str) -> bool {
    let Some(target) = symbol.strip_suffix("_OR_GREATER") else {
        return matches!(symbol, "true" | "NET" | "NETCOREAPP" | "NET10_0" | "RELEASE" | "TRACE");
    };
    // .NET Framework's versions have no underscore: `NET472_OR_GREATER`.
    let version = target.strip_prefix("NETCOREAPP").or_else(|| target.strip_prefix("NET"));
    version
        .and_then(|version| version.split_once('_'))
        .is_some_and(|(major, _)| major.parse::<u8>().is_ok())
}
