//! Symbolic values, and what one path knows of each.

use restitch_ir::{ExprId, Name};
use rustc_hash::FxHashMap;

use crate::{NullCause, Step};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Sym(u32);

impl Sym {
    /// No value: a variable that is unset or dead, the object of a static field, a missing argument.
    pub(super) const NONE: Self = Self(0);
    pub(super) const THIS: Self = Self(1);

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Term {
    Opaque,
    /// The value on entry of `this`, as 0, or of a parameter, from 1.
    Input(u8),
    /// The value on entry of a field.
    Field(Sym, Name),
    Int(i32),
    Constant(Name),
    Equal(Sym, Sym),
    Less(Sym, Sym),
    Not(Sym),
    /// With its place, and whether the author wrote it as a test.
    IsNull(Sym, ExprId, bool),
    IsType(Sym, crate::Class),
}

/// Equal terms get the same symbol on every path, which is what lets paths be compared.
pub(super) struct Symbols {
    terms: Vec<Term>,
    interned: FxHashMap<Term, Sym>,
}

impl Symbols {
    pub(super) fn new() -> Self {
        Self { terms: vec![Term::Opaque, Term::Input(0)], interned: FxHashMap::default() }
    }

    pub(super) fn opaque(&mut self) -> Sym {
        self.terms.push(Term::Opaque);
        Sym(self.terms.len() as u32 - 1)
    }

    pub(super) fn intern(&mut self, term: Term) -> Sym {
        *self.interned.entry(term).or_insert_with(|| {
            self.terms.push(term);
            Sym(self.terms.len() as u32 - 1)
        })
    }

    pub(super) fn term(&self, sym: Sym) -> Term {
        self.terms[sym.index()]
    }

    pub(super) fn len(&self) -> usize {
        self.terms.len()
    }

    /// The symbols that a test is about.
    pub(super) fn operands(&self, sym: Sym) -> [Sym; 2] {
        match self.term(sym) {
            Term::Equal(a, b) | Term::Less(a, b) => [a, b],
            Term::Not(a) | Term::IsNull(a, ..) | Term::IsType(a, _) => [a, Sym::NONE],
            _ => [Sym::NONE; 2],
        }
    }

    pub(super) fn is_constant(&self, sym: Sym) -> bool {
        sym == Sym::NONE || matches!(self.term(sym), Term::Int(_) | Term::Constant(_))
    }

    pub(super) fn is_parameter(&self, sym: Sym) -> bool {
        matches!(self.term(sym), Term::Input(1..))
    }

    /// A parameter, or a field reached from one.
    pub(super) fn comes_from_parameter(&self, sym: Sym) -> bool {
        match self.term(sym) {
            Term::Field(object, _) => self.comes_from_parameter(object),
            _ => self.is_parameter(sym),
        }
    }

    /// What holds of `sym` on every path.
    pub(super) fn inherent(&self, sym: Sym) -> Knowledge {
        match self.term(sym) {
            Term::Int(value) => Knowledge { range: Range::exactly(value), ..Knowledge::NOT_NULL },
            Term::Constant(_) => Knowledge { equals: sym, ..Knowledge::NOT_NULL },
            Term::Input(0) => Knowledge::NOT_NULL,
            _ => Knowledge::NOTHING,
        }
    }
}

/// The inclusive bounds of a number, or of a truth value as 0 and 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Range {
    pub(super) low: i32,
    pub(super) high: i32,
}

impl Range {
    pub(super) const ANY: Self = Self { low: i32::MIN, high: i32::MAX };

    pub(super) const fn exactly(value: i32) -> Self {
        Self { low: value, high: value }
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
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Knowledge {
    pub(super) null: Option<bool>,
    /// Why it may be null. Without a reason, no dereference of it is a fault.
    pub(super) doubt: Option<DoubtId>,
    /// A branch decided `null`, so other facts of the path may depend on it.
    pub(super) tested: bool,
    /// The dereference that is the only reason to take it for not null.
    pub(super) dereferenced_at: Option<ExprId>,
    /// Earlier code asked about it or changed it, and so may know what a later call will find.
    pub(super) consulted: bool,
    pub(super) range: Range,
    /// A named constant that it equals.
    pub(super) equals: Sym,
}

impl Knowledge {
    pub(super) const NOTHING: Self = Self {
        null: None,
        doubt: None,
        tested: false,
        dereferenced_at: None,
        consulted: false,
        range: Range::ANY,
        equals: Sym::NONE,
    };
    pub(super) const NOT_NULL: Self = Self { null: Some(false), ..Self::NOTHING };

    pub(super) fn truth(self) -> Option<bool> {
        self.range.single().map(|value| value != 0)
    }

    pub(super) fn may_be_null(self) -> bool {
        self.doubt.is_some() || self.null == Some(true)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct DoubtId(pub(super) u32);

/// The reason to believe that a value may be null.
pub(super) struct Doubt {
    pub(super) cause: NullCause,
    pub(super) origin: ExprId,
    pub(super) trace: Vec<Step>,
    /// The null answers a bad argument, so only a caller that passes one is at fault.
    pub(super) defensive: bool,
}
