use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

/// The library's names that a fix took out and brought in.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Instruction {
    pub removed: BTreeSet<String>,
    pub added: BTreeSet<String>,
}

impl Instruction {
    pub fn without(name: &str) -> Self {
        Self { removed: BTreeSet::from([name.to_owned()]), added: BTreeSet::new() }
    }

    /// How many names it holds.
    pub fn size(&self) -> usize {
        self.removed.len() + self.added.len()
    }
}

/// The paper's three forms; with no names, its static prompt's words. Its text has the two sets of
/// "Use X instead of Y" the other way round, which its examples show to be a slip.
impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |names: &BTreeSet<String>| names.iter().cloned().collect::<Vec<_>>().join(", ");
        match (list(&self.removed).as_str(), list(&self.added).as_str()) {
            ("", "") => write!(f, "Improve performance of the above method."),
            ("", added) => write!(f, "Rewrite the above method with {added}."),
            (removed, "") => write!(f, "Rewrite the above method without {removed}."),
            (removed, added) => write!(f, "Use {added} instead of {removed} in the above method."),
        }
    }
}
