use std::collections::BTreeSet;

use restitch_core::Language;

use super::aroma::Features;
use super::method::Statement;
use super::{Instruction, Method, Pattern, Vocabulary};
use crate::Entry;

/// What one fix teaches.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lesson {
    pub language: Language,
    pub project: String,
    /// Of the statements that the fix removed, in order.
    pub patterns: Vec<Pattern>,
    pub instruction: Instruction,
    /// Both methods, unless it is one of the bundled lessons.
    pub example: Option<Entry>,
    /// The library's names in the method before the fix.
    pub(super) names: BTreeSet<String>,
    pub(super) features: Features,
}

impl Lesson {
    /// `None` if the fix removes no statement, or changes no name of the library.
    pub fn of(entry: Entry, vocabulary: &Vocabulary) -> Option<Self> {
        let before = Method::parse(entry.language, &entry.before, vocabulary)?;
        let after = Method::parse(entry.language, &entry.after, vocabulary)?;
        let (removed, added) = (only_in(&before, &after), only_in(&after, &before));
        let names = |statements: &[&Statement]| -> BTreeSet<String> {
            statements.iter().flat_map(|statement| statement.pattern.names.clone()).collect()
        };
        let (old, new) = (names(&removed), names(&added));
        let instruction = Instruction { removed: &old - &new, added: &new - &old };
        if removed.is_empty() || instruction.size() == 0 {
            return None;
        }
        Some(Self {
            language: entry.language,
            project: entry.project.clone(),
            patterns: removed.iter().map(|statement| statement.pattern.clone()).collect(),
            instruction,
            example: Some(entry),
            names: before.names().cloned().collect(),
            features: before.features,
        })
    }
}

fn only_in<'a>(method: &'a Method, other: &Method) -> Vec<&'a Statement> {
    let others: BTreeSet<&str> =
        other.statements.iter().map(|statement| statement.code.as_str()).collect();
    method.statements.iter().filter(|statement| !others.contains(statement.code.as_str())).collect()
}
