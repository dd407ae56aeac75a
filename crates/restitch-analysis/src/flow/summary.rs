//! What callers need to know of a method.

use restitch_ir::Name;

use super::symbols::Range;
use crate::{CallEffects, Inputs, Source, Step};

/// Inputs are numbered with `this` as 0 and the parameters from 1; a `u32` holds a set of them.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Summary {
    /// The ways in which it returns; none if it never does.
    pub(super) outcomes: Vec<Outcome>,
    /// The inputs that every returning path dereferences untested, each with one such place.
    pub(super) dereferences: Vec<(u8, Step)>,
    pub(super) throws: Throws,
    /// A `throw` of its own leaves it.
    pub(super) refuses: bool,
    pub(super) effects: Effects,
    pub(super) ownership: Ownership,
    /// How the resource that it returns, or that a constructor keeps, was acquired.
    pub(super) opens: Option<Vec<Step>>,
    /// The outcomes list every path with its conditions, so a test of an argument would show.
    pub(super) is_exact: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Throws {
    #[default]
    Never,
    Conceivably,
    /// It does input or output, or declares an exception.
    Expectedly,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Effects {
    pub(super) is_impure: bool,
    pub(super) runs_unknown_code: bool,
    /// The fields that it assigns, or whose objects it changes.
    pub(super) writes: Vec<Name>,
    /// There may be more.
    pub(super) writes_unknown: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Ownership {
    pub(super) closes: u32,
    pub(super) keeps: u32,
    /// Closing the result closes these.
    pub(super) wraps: u32,
    /// The result needs these open.
    pub(super) views: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Outcome {
    pub(super) result: Shape,
    pub(super) conditions: Vec<Condition>,
    /// The final values of `out` and `ref` parameters.
    pub(super) outputs: Vec<(u8, Shape)>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Shape {
    Unknown,
    NotNull,
    Truth(bool),
    /// An empty trace is a null that nobody is to blame for.
    Null {
        trace: Vec<Step>,
        defensive: bool,
    },
    Input(u8),
    Field(Name),
}

/// A fact about an input, or about one of its fields.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Condition {
    pub(super) input: u8,
    pub(super) field: Option<Name>,
    pub(super) null: Option<bool>,
    pub(super) range: Range,
}

/// More than this many written fields count as unknown ones.
const MAX_WRITES: usize = 32;

impl Summary {
    pub(crate) fn is_pure(&self) -> bool {
        !self.effects.is_impure
    }

    pub(crate) fn call_effects(&self) -> CallEffects {
        let Ownership { closes, keeps, wraps, views } = self.ownership;
        let runs_unknown_code = self.effects.runs_unknown_code;
        CallEffects {
            source: Source::Summary,
            runs_unknown_code,
            changes_state: self.effects.is_impure || runs_unknown_code,
            may_throw: self.throws != Throws::Never || runs_unknown_code,
            never_returns: self.outcomes.is_empty(),
            returns_input: match *self.outcomes {
                [Outcome { result: Shape::Input(input), .. }] => Some(input.into()),
                _ => None,
            },
            closes: Inputs(closes),
            keeps: Inputs(keeps),
            result_needs: Inputs(wraps | views),
        }
    }

    /// Whether nothing but the other code that it calls could make it throw.
    pub(super) fn fails_only_remotely(&self) -> bool {
        self.throws == Throws::Conceivably && !self.refuses && !self.outcomes.is_empty()
    }

    /// Adds a returning path, to the outcome with its kind of result if there is one.
    pub(super) fn add_outcome(&mut self, new: Outcome) {
        let Some(known) = self.outcomes.iter_mut().find(|known| known.result.is_like(&new.result))
        else {
            return self.outcomes.push(new);
        };
        known.result.absorb(new.result);
        known.conditions.retain_mut(|condition| {
            let same_subject = |other: &&Condition| {
                (other.input, other.field) == (condition.input, condition.field)
            };
            let Some(other) = new.conditions.iter().find(same_subject) else { return false };
            condition.null = condition.null.filter(|_| condition.null == other.null);
            condition.range = condition.range.hull(other.range);
            condition.null.is_some() || condition.range != Range::ANY
        });
        for ((_, output), (_, other)) in known.outputs.iter_mut().zip(new.outputs) {
            output.absorb(other);
        }
    }
}

impl Effects {
    pub(super) fn write(&mut self, field: Name) {
        self.is_impure = true;
        if self.writes.len() >= MAX_WRITES {
            self.writes_unknown = true;
        } else if !self.writes.contains(&field) {
            self.writes.push(field);
        }
    }

    pub(super) fn include(&mut self, other: &Self) {
        self.is_impure |= other.is_impure;
        self.runs_unknown_code |= other.runs_unknown_code;
        self.writes_unknown |= other.writes_unknown;
        other.writes.iter().for_each(|&field| self.write(field));
    }
}

impl Ownership {
    pub(super) fn include(&mut self, other: Self) {
        self.closes |= other.closes;
        self.keeps |= other.keeps;
        self.wraps |= other.wraps;
        self.views |= other.views;
    }
}

impl Shape {
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Truth(a), Self::Truth(b)) => a == b,
            (Self::Null { trace, defensive }, Self::Null { trace: other, defensive: too }) => {
                defensive == too || trace == other
            }
            (Self::Truth(_) | Self::Null { .. }, _) | (_, Self::Truth(_) | Self::Null { .. }) => {
                false
            }
            _ => true,
        }
    }

    fn absorb(&mut self, other: Self) {
        match (&mut *self, &other) {
            (Self::Null { trace, .. }, Self::Null { .. }) if trace.is_empty() => *self = other,
            (Self::Null { defensive, .. }, Self::Null { defensive: too, .. }) => *defensive |= too,
            (known, _) if *known != other => *known = Self::Unknown,
            _ => {}
        }
    }
}
