//! What one path knows of one value.

use enumset::EnumSet;
use restitch_ir::ExprId;
use serde::{Deserialize, Serialize};

use super::nulls::SourceId;
use super::symbols::{Sym, Term};
use crate::NullSign;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Knowledge {
    pub(super) null: Option<bool>,
    /// Why it may be null. Without a source, no dereference of it is a candidate.
    pub(super) source: Option<SourceId>,
    /// What this path has shown since, for or against that null.
    pub(super) evidence: EnumSet<NullSign>,
    /// A branch decided `null`, so other facts of the path may depend on it.
    pub(super) tested: bool,
    /// The dereference that is the only reason to take it for not null.
    pub(super) dereferenced_at: Option<ExprId>,
    /// Earlier code asked about it or changed it, and so may know what a later call will find.
    pub(super) inspected: bool,
    pub(super) range: Range,
    /// A text or named constant that it equals.
    pub(super) equals: Sym,
    /// Its exact class, or the lambda that it is.
    pub(super) class: Sym,
}

impl Knowledge {
    pub(super) const NOTHING: Self = Self {
        null: None,
        source: None,
        evidence: EnumSet::empty(),
        tested: false,
        dereferenced_at: None,
        inspected: false,
        range: Range::ANY,
        equals: Sym::NONE,
        class: Sym::NONE,
    };
    pub(super) const NOT_NULL: Self = Self { null: Some(false), ..Self::NOTHING };

    /// What holds of `sym` on every path.
    pub(super) fn inherent(sym: Sym, term: Term) -> Self {
        match term {
            Term::Int(value) => Self { range: Range::exactly(value), ..Self::NOT_NULL },
            Term::Constant(_) | Term::Text(_) => Self { equals: sym, ..Self::NOT_NULL },
            Term::Input(0) => Self::NOT_NULL,
            Term::Field(_, Sym::SIZE) => Self { range: Range::from(0), ..Self::NOTHING },
            _ => Self::NOTHING,
        }
    }

    pub(super) fn truth(self) -> Option<bool> {
        self.range.single().map(|value| value != 0)
    }

    pub(super) fn may_be_null(self) -> bool {
        self.source.is_some() || self.null == Some(true)
    }

    /// Whether it holds something that a branch has found, and that callers may know otherwise.
    pub(super) fn is_condition(self) -> bool {
        self.tested || self.range != Range::ANY || self.equals != Sym::NONE
    }

    /// What holds on either of two paths. A null on one of them stays possible.
    pub(super) fn join(self, other: Self) -> Self {
        let null = self.null.filter(|_| self.null == other.null);
        let hull = self.range.hull(other.range);
        let either = |own: Sym, others: Sym| if own == others { own } else { Sym::NONE };
        let sourced = [self, other].into_iter().filter(|known| known.source.is_some());
        let plainest = sourced.min_by_key(|known| known.evidence.len()).unwrap_or(Self::NOTHING);
        Self {
            null,
            source: plainest.source,
            evidence: plainest.evidence,
            tested: null.is_some() && self.tested && other.tested,
            dereferenced_at: other.dereferenced_at.and(self.dereferenced_at),
            inspected: self.inspected || other.inspected,
            // Either truth value is no knowledge, and must not set the path apart.
            range: if hull == (Range { low: 0, high: 1 }) { Range::ANY } else { hull },
            equals: either(self.equals, other.equals),
            class: either(self.class, other.class),
        }
    }
}

/// The inclusive bounds of a number, or of a truth value as 0 and 1. The extremes are no bounds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Range {
    pub(super) low: i32,
    pub(super) high: i32,
}

impl Range {
    pub(super) const ANY: Self = Self { low: i32::MIN, high: i32::MAX };

    pub(super) const fn exactly(value: i32) -> Self {
        Self { low: value, high: value }
    }

    pub(super) const fn from(low: i32) -> Self {
        Self { low, ..Self::ANY }
    }

    pub(super) const fn up_to(high: i32) -> Self {
        Self { high, ..Self::ANY }
    }

    pub(super) fn single(self) -> Option<i32> {
        (self.low == self.high).then_some(self.low)
    }

    pub(super) fn meet(self, other: Self) -> Option<Self> {
        let both = Self { low: self.low.max(other.low), high: self.high.min(other.high) };
        (both.low <= both.high).then_some(both)
    }

    pub(super) fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// Whether the hull holds nothing that neither does.
    pub(super) fn adjoins(self, other: Self) -> bool {
        self.low.max(other.low) <= self.high.min(other.high).saturating_add(1)
    }

    pub(super) fn shifted(self, by: i32) -> Self {
        let shift = |bound: i32, none| if bound == none { none } else { bound.saturating_add(by) };
        Self { low: shift(self.low, i32::MIN), high: shift(self.high, i32::MAX) }
    }

    /// Without `value`, where that is one of its ends.
    pub(super) fn without(self, value: i32) -> Self {
        Self {
            low: self.low.saturating_add((self.low == value).into()),
            high: self.high.saturating_sub((self.high == value).into()),
        }
    }
}
