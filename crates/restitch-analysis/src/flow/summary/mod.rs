//! What callers need to know of a method: a few cases in which it returns, and its latent faults.

mod apply;
mod export;

use enumset::EnumSet;
use restitch_ir::Name;
use serde::{Deserialize, Serialize};

pub(super) use apply::Instance;

use super::knowledge::Knowledge;
use super::resources::Opened;
use super::state::Key;
use super::symbols::{Sym, Term};
use crate::{CallEffects, Inputs, NullCause, NullSign, Source, Step};

/// How many fields deep a summary speaks of its inputs.
pub(super) const MAX_DEPTH: u32 = 3;

/// More than this many assigned or changed fields count as unknown ones.
const MAX_NAMES: usize = 32;

/// Its symbols are positions in `terms`. Inputs are numbered with `this` as 0, and the parameters
/// from 1.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(super) terms: Box<[Term]>,
    /// The ways in which it returns; none if it never does.
    pub(super) cases: Box<[Case]>,
    /// The only way in which it throws, where that is known. Its result is the exception.
    pub(super) raises: Option<Box<Case>>,
    pub(super) latent: Box<[Latent]>,
    /// The nulls that the cases speak of, each with the steps that lead to it.
    pub(super) sources: Box<[(NullCause, Box<[Step]>)]>,
    /// The cases list every field that they assign.
    pub(super) tracks_writes: bool,
    /// Parameters that it hands to code which may refuse null.
    pub(super) perhaps_tests: Inputs,
    pub(super) throws: Throws,
    /// A `throw` of its own leaves it.
    pub(super) refuses: bool,
    pub(super) effects: Effects,
    pub(super) ownership: Ownership,
    /// How the resource that it returns, or that a constructor keeps, was acquired.
    pub(super) opens: Option<Opened>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Case {
    /// What must hold of the inputs on entry.
    pub(super) conditions: Box<[(Sym, Knowledge)]>,
    /// `Sym::NONE` where nothing is known.
    pub(super) result: Sym,
    /// The final values of `out` and `ref` parameters, by input.
    pub(super) outputs: Box<[(u8, Sym)]>,
    /// The heap after the call.
    pub(super) writes: Box<[(Key, Sym)]>,
    /// What is known of all those values.
    pub(super) facts: Box<[(Sym, Knowledge)]>,
    /// The latent faults that every path of this case runs into, as bits.
    pub(super) dereferenced: u32,
}

/// A dereference of an input with no test. A caller discharges it, inherits it or reports it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Latent {
    pub(super) value: Sym,
    pub(super) conditions: Vec<(Sym, Knowledge)>,
    /// The conditions alone decide whether it is reached.
    pub(super) is_exact: bool,
    pub(super) evidence: EnumSet<NullSign>,
    pub(super) place: Step,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Throws {
    #[default]
    Never,
    Conceivably,
    /// It does input or output, or declares an exception.
    Expectedly,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Effects {
    pub(super) is_impure: bool,
    pub(super) runs_unknown_code: bool,
    /// The fields that it assigns, of any object.
    pub(super) writes: Vec<Name>,
    /// The fields whose objects it changes.
    pub(super) changes: Vec<Name>,
    /// The inputs that it may change in other ways.
    pub(super) touched: Inputs,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Ownership {
    pub(super) closes: u32,
    pub(super) keeps: u32,
    /// These reach code that may or may not keep them.
    pub(super) exposes: u32,
    /// A constructor keeps these in an object that cannot be closed.
    pub(super) holds: u32,
    /// Closing the result closes these.
    pub(super) wraps: u32,
    /// The result needs these open.
    pub(super) views: u32,
    /// It releases a lock that it has not taken.
    pub(super) unlocks: bool,
}

impl Summary {
    pub(crate) fn is_pure(&self) -> bool {
        !self.effects.is_impure
    }

    pub(crate) fn assigns(&self, field: Name) -> bool {
        self.effects.writes.contains(&field)
    }

    /// The inputs for whose null it has a fixed answer, as `isBlank` has.
    pub(super) fn null_tested_inputs(&self) -> impl Iterator<Item = usize> {
        let answers = self.cases.iter().filter(|it| matches!(self.term(it.result), Term::Int(_)));
        answers.flat_map(|case| &case.conditions).filter_map(|&(sym, wanted)| {
            match self.term(sym) {
                Term::Input(input) if wanted.null == Some(true) => Some(input.into()),
                _ => None,
            }
        })
    }

    pub(crate) fn closes_own_field(&self) -> bool {
        self.ownership.closes & 1 == 1
    }

    pub(super) fn surely_opens(&self) -> bool {
        self.opens.as_ref().is_some_and(|opened| !opened.is_tentative())
    }

    pub(crate) fn call_effects(&self) -> CallEffects {
        let Ownership { closes, keeps, exposes, holds, wraps, views, .. } = self.ownership;
        let runs_unknown_code = self.effects.runs_unknown_code;
        let results = || self.cases.iter().map(|case| self.term(case.result));
        CallEffects {
            source: Source::Summary,
            runs_unknown_code,
            changes_state: self.effects.is_impure || runs_unknown_code,
            may_throw: self.throws != Throws::Never || runs_unknown_code,
            never_returns: self.cases.is_empty(),
            returns_input: match results().next() {
                Some(first @ Term::Input(input)) if results().all(|it| it == first) => {
                    Some(input.into())
                }
                _ => None,
            },
            closes: Inputs(closes),
            keeps: Inputs(keeps | exposes | holds),
            result_needs: Inputs(wraps | views),
        }
    }

    /// One that says only that the call may return.
    pub(super) fn returning() -> Self {
        Self { cases: [Case::default()].into(), ..Self::default() }
    }

    pub(super) fn term(&self, sym: Sym) -> Term {
        self.terms.get(sym.index()).copied().unwrap_or(Term::Opaque)
    }

    /// The names of the fields that it speaks of.
    pub(super) fn members(&self) -> impl Iterator<Item = Name> {
        self.terms.iter().filter_map(|term| match term {
            Term::Member(member) => Some(member.name),
            _ => None,
        })
    }

    /// Whether nothing but the other code that it calls could make it throw.
    pub(super) fn fails_only_remotely(&self) -> bool {
        self.throws == Throws::Conceivably && !self.refuses && !self.cases.is_empty()
    }
}

impl Case {
    pub(super) fn known(&self, sym: Sym) -> Knowledge {
        self.facts.iter().find(|(about, _)| *about == sym).map_or(Knowledge::NOTHING, |it| it.1)
    }
}

impl Effects {
    pub(super) fn write(&mut self, field: Name) {
        self.is_impure = true;
        Self::add(&mut self.writes, field, &mut self.touched);
    }

    pub(super) fn change(&mut self, field: Name) {
        Self::add(&mut self.changes, field, &mut self.touched);
    }

    pub(super) fn include_names(&mut self, other: &Self) {
        other.writes.iter().for_each(|&it| Self::add(&mut self.writes, it, &mut self.touched));
        other.changes.iter().for_each(|&it| self.change(it));
    }

    /// For a method that may run in place of another, with the same inputs.
    pub(super) fn include(&mut self, other: &Self) {
        self.is_impure |= other.is_impure;
        self.runs_unknown_code |= other.runs_unknown_code;
        self.touched.0 |= other.touched.0;
        self.include_names(other);
    }

    fn add(names: &mut Vec<Name>, name: Name, touched: &mut Inputs) {
        if names.len() >= MAX_NAMES {
            *touched = Inputs::ALL;
        } else if !names.contains(&name) {
            names.push(name);
        }
    }
}

impl Ownership {
    pub(super) fn include(&mut self, other: Self) {
        self.closes |= other.closes;
        self.keeps |= other.keeps;
        self.exposes |= other.exposes;
        self.holds |= other.holds;
        self.unlocks |= other.unlocks;
        self.wraps |= other.wraps;
        self.views |= other.views;
    }
}
