//! Retrieval keys: code without its names, so that structure decides what is similar.

use restitch_core::Language;
use restitch_syntax::TokenKind;
use rustc_hash::FxHashMap;

use crate::words::kinded_words;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Class,
    Method,
    Variable,
}

/// The tokens of `code` with a space between, each name as `CLASS_NN`, `METHOD_NN` or `VAR_NN`,
/// numbered by first use. Comments go, and so does the text of strings and characters.
pub fn obfuscate(language: Language, code: &str) -> String {
    let words = kinded_words(language, code);
    let (mut numbers, mut used) = (FxHashMap::default(), [0; 3]);
    let mut key = Vec::with_capacity(words.len());
    for (at, &(kind, word)) in words.iter().enumerate() {
        key.push(match kind {
            TokenKind::Identifier => {
                let role = role_of(language, &words, at);
                let number = *numbers.entry((role, word)).or_insert_with(|| {
                    used[role as usize] += 1;
                    used[role as usize]
                });
                format!("{}_{number:02}", ["CLASS", "METHOD", "VAR"][role as usize])
            }
            TokenKind::Literal if word.starts_with('\'') => "''".to_owned(),
            TokenKind::Literal if word.contains('"') => "\"\"".to_owned(),
            _ => word.to_owned(),
        });
    }
    key.join(" ")
}

/// A fragment cannot be resolved, so its neighbours and the naming conventions decide.
fn role_of(language: Language, words: &[(TokenKind, &str)], at: usize) -> Role {
    let name = words[at].1;
    let before = at.checked_sub(1).map_or("", |before| words[before].1);
    let (next_kind, next) = words.get(at + 1).copied().unwrap_or((TokenKind::Punctuation, ""));
    let is_capitalised = name.starts_with(char::is_uppercase);
    let is_constant = name.len() > 1 && !name.contains(char::is_lowercase);
    match before {
        "new" | "@" | "instanceof" | "as" | "class" | "throws" => Role::Class,
        "::" => Role::Method,
        _ if next == "(" => Role::Method,
        _ if !is_capitalised || is_constant => Role::Variable,
        _ if capitalises_only_classes(language) || next_kind == TokenKind::Identifier => {
            Role::Class
        }
        // C# capitalises properties and methods too.
        "." | "?." if next == "<" => Role::Method,
        "." | "?." => Role::Variable,
        "<" => Role::Class,
        _ if matches!(next, "." | "<" | ">") => Role::Class,
        _ => Role::Variable,
    }
}

fn capitalises_only_classes(language: Language) -> bool {
    match language {
        Language::Java => true,
        Language::CSharp => false,
    }
}
