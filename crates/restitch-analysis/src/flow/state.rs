//! All that is known at one point of one path.

use serde::{Deserialize, Serialize};

use super::knowledge::Knowledge;
use super::resources::{Link, Open};
use super::symbols::{Sym, Symbols, Term};
use crate::Class;

#[derive(Debug, Clone, Default)]
pub(super) struct State {
    pub(super) vars: Vec<Sym>,
    /// The current values of fields, and the answers of calls that would answer the same again.
    pub(super) heap: Vec<(Key, Sym)>,
    pub(super) facts: Vec<(Sym, Knowledge)>,
    pub(super) links: Vec<Link>,
    pub(super) open: Vec<Open>,
    /// Open, and out of every variable's reach: leaked unless the process ends first.
    pub(super) lost: Vec<Open>,
    pub(super) thrown: Option<Thrown>,
    /// The exception in flight or just caught, if the path saw it made.
    pub(super) exception: Sym,
    /// The latent faults of the summary that this path has run into, as bits.
    pub(super) dereferenced: u32,
    /// The last branch asked about an argument, and nothing else.
    pub(super) tested_argument: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Key {
    pub(super) object: Sym,
    /// A member's name, an index, a map's key, or the size.
    pub(super) member: Sym,
    /// Those of a call; `None` for all else.
    pub(super) args: Option<[Sym; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Thrown {
    pub(super) class: Class,
    /// Nothing says that it can happen, except that the author wrote a `try`.
    pub(super) speculative: bool,
    /// It comes from a Java method that declares no exception.
    pub(super) unchecked: bool,
}

impl Key {
    pub(super) fn field(object: Sym, member: Sym) -> Self {
        Self { object, member, args: None }
    }
}

impl State {
    pub(super) fn known(&self, symbols: &Symbols<'_>, sym: Sym) -> Knowledge {
        match symbols.term(sym) {
            Term::Offset(base, by) => Knowledge {
                range: self.known(symbols, base).range.shifted(by),
                ..Knowledge::NOTHING
            },
            term => match self.facts.iter().find(|(about, _)| *about == sym) {
                Some(&(_, known)) => known,
                None => Knowledge::inherent(sym, term),
            },
        }
    }

    pub(super) fn learn(
        &mut self,
        symbols: &Symbols<'_>,
        sym: Sym,
        change: impl FnOnce(&mut Knowledge),
    ) {
        if symbols.is_constant(sym) {
            return;
        }
        let position =
            self.facts.iter().position(|(about, _)| *about == sym).unwrap_or_else(|| {
                self.facts.push((sym, Knowledge::inherent(sym, symbols.term(sym))));
                self.facts.len() - 1
            });
        change(&mut self.facts[position].1);
    }

    pub(super) fn stored(&self, key: Key) -> Option<Sym> {
        self.heap.iter().find(|(known, _)| *known == key).map(|&(_, value)| value)
    }

    pub(super) fn store(&mut self, key: Key, value: Sym) {
        match self.heap.iter_mut().find(|(known, _)| *known == key) {
            Some(entry) => entry.1 = value,
            None => self.heap.push((key, value)),
        }
    }
}
