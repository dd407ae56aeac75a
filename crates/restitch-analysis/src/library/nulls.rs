//! The `[nulls]` tables: which members give and take null. Unlike an entry under `[types]`, one here
//! says nothing else, so that the call stays unknown for effects and ownership.

use restitch_core::Language;
use restitch_ir::Name;
use rustc_hash::FxHashMap;
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum NullFact {
    Nullable,
    SeldomNull,
    Lookup,
    /// Whatever its annotations say, callers need not expect null.
    NeverNull,
    /// For all its arguments.
    AcceptsNull,
}

#[derive(Debug, Clone)]
pub(crate) struct NullEntry {
    /// The qualified name of the type.
    pub(crate) owner: Name,
    pub(crate) fact: NullFact,
    arity: Option<usize>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct NullFacts {
    /// The latest come last.
    named: FxHashMap<(Language, Name), Vec<NullEntry>>,
    /// Those of `*`.
    for_all: Vec<NullEntry>,
}

impl NullFacts {
    pub(super) fn add(
        &mut self,
        language: Language,
        owner: &str,
        fact: NullFact,
        pattern: &str,
    ) -> Result<(), String> {
        let (name, arity) = super::load::split_arity(pattern)?;
        let entry = NullEntry { owner: owner.into(), fact, arity };
        match name {
            "*" => self.for_all.push(entry),
            _ => self.named.entry((language, name.into())).or_default().push(entry),
        }
        Ok(())
    }

    /// Of any type, with the latest first.
    pub(crate) fn of(
        &self,
        language: Language,
        name: Name,
        arity: usize,
    ) -> impl Iterator<Item = &NullEntry> {
        let named = self.named.get(&(language, name)).into_iter().flatten().rev();
        named.chain(&self.for_all).filter(move |it| it.arity.is_none_or(|count| count == arity))
    }
}
