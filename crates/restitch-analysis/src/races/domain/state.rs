//! What is known along one path.

use std::ops::{Index, IndexMut};

use restitch_ir::ExprId;
use smallvec::SmallVec;

use super::record::Record;
use crate::body::{BlockId, Var};
use crate::races::{Held, Mode};

#[derive(Clone, Default)]
pub(super) struct Path {
    pub vars: Vec<Value>,
    /// In the order in which they were taken.
    pub held: SmallVec<[Hold; 2]>,
    /// Locks of the caller that have been given up.
    pub released: SmallVec<[Hold; 1]>,
    /// The branches that decided on this path, and whose sides have not met again.
    pub tests: SmallVec<[BlockId; 4]>,
    pub has_waited: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::races) struct Hold {
    pub held: Held,
    /// The lock is this parameter, for which a caller puts in its argument.
    pub parameter: Option<Var>,
    /// The monitor of a `lock` statement, or the guard object, whose end releases it.
    pub scope: Option<ExprId>,
    /// The thread was found to hold it already.
    pub is_found: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Value {
    pub origin: Origin,
    /// It is this side of the read-write lock at `origin`.
    pub side: Option<Mode>,
    pub sources: Sources,
    pub truth: Option<bool>,
    /// A new object that no other thread can have seen.
    pub is_owned: bool,
}

/// Which object a value is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Origin {
    #[default]
    Unknown,
    /// `this`, or a parameter of the method.
    Input(Var),
    /// What a field, call, creation or lambda gave there.
    Expr(ExprId),
}

/// A set of sources, by its position in the [`Record`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Sources(pub u32);

impl Sources {
    pub(super) const NONE: Self = Self(0);
}

impl From<Held> for Hold {
    fn from(held: Held) -> Self {
        Self { held, parameter: None, scope: None, is_found: false }
    }
}

impl From<ExprId> for Value {
    fn from(expr: ExprId) -> Self {
        Self { origin: Origin::Expr(expr), ..Self::default() }
    }
}

impl Value {
    pub(super) fn computed(sources: Sources) -> Self {
        Self { sources, ..Self::default() }
    }

    pub(super) fn made_by(self) -> Option<ExprId> {
        match self.origin {
            Origin::Expr(expr) => Some(expr),
            Origin::Unknown | Origin::Input(_) => None,
        }
    }
}

impl Path {
    pub(super) fn locks(&self) -> Vec<Held> {
        self.held.iter().map(|hold| hold.held).collect()
    }

    /// Without those that a query such as `holdsLock` only supposes.
    pub(super) fn taken(&self) -> Vec<Held> {
        self.held.iter().filter(|hold| !hold.is_found).map(|hold| hold.held).collect()
    }

    pub(super) fn holds_as(&self, other: &Self) -> bool {
        let is_alike =
            |(a, b): (&Hold, &Hold)| Hold { scope: None, ..*a } == Hold { scope: None, ..*b };
        self.held.len() == other.held.len()
            && self.held.iter().zip(&other.held).all(is_alike)
            && self.released == other.released
    }

    pub(super) fn merge(&mut self, other: &Self, record: &mut Record) {
        if !self.holds_as(other) {
            self.held.retain(|hold| other.held.contains(hold) && hold.held != Held::UNKNOWN);
            self.held.push(Held::UNKNOWN.into());
        }
        for (own, theirs) in self.vars.iter_mut().zip(&other.vars).filter(|(a, b)| a != b) {
            let is_same = (own.origin, own.side) == (theirs.origin, theirs.side);
            let known = if is_same { *own } else { Value::default() };
            *own = Value {
                sources: record.union(own.sources, theirs.sources),
                truth: own.truth.filter(|_| own.truth == theirs.truth),
                is_owned: known.is_owned && theirs.is_owned,
                ..known
            };
        }
        self.tests.extend_from_slice(&other.tests);
        self.tests.sort_unstable();
        self.tests.dedup();
        self.has_waited |= other.has_waited;
    }

    /// Other code gets hold of `value`.
    pub(super) fn publish(&mut self, value: Value) {
        if value.is_owned {
            self.vars
                .iter_mut()
                .filter(|it| it.origin == value.origin)
                .for_each(|it| it.is_owned = false);
        }
    }

    /// The guard object `value`, which `resource` named, is closed.
    pub(super) fn leave_scope(&mut self, resource: ExprId, value: Value) {
        self.held.retain(|hold| {
            hold.scope.is_none_or(|scope| scope != resource && Some(scope) != value.made_by())
        });
    }
}

impl Index<Var> for Path {
    type Output = Value;

    fn index(&self, var: Var) -> &Value {
        &self.vars[var.index()]
    }
}

impl IndexMut<Var> for Path {
    fn index_mut(&mut self, var: Var) -> &mut Value {
        &mut self.vars[var.index()]
    }
}
