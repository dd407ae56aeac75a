//! What is known of the resource at one point.

use std::collections::BTreeMap;

use restitch_analysis::body::Var;
use restitch_ir::ExprId;

use super::Tie;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Value {
    pub(super) tie: Tie,
    /// A close of the plan has come since it was made.
    pub(super) is_closed: bool,
    /// It is the task of [`State::running`].
    pub(super) is_task: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct State {
    /// Only those with a tie.
    values: BTreeMap<Var, Value>,
    /// Paths that differ in these two are never joined.
    pub(super) is_open: bool,
    pub(super) has_failed: bool,
    /// A call whose data may be in the buffer.
    pub(super) unflushed: Option<ExprId>,
    /// A call whose task uses the resource, and has not been waited for.
    pub(super) running: Option<ExprId>,
    /// Its work has not begun, or is over, as that of a process that was waited for.
    pub(super) is_idle: bool,
}

impl From<Tie> for Value {
    fn from(tie: Tie) -> Self {
        Self { tie, ..Self::default() }
    }
}

impl State {
    pub(super) fn with(ties: impl IntoIterator<Item = (Var, Tie)>) -> Self {
        let mut state = Self::default();
        ties.into_iter().for_each(|(var, tie)| state.set(var, tie.into()));
        state
    }

    pub(super) fn get(&self, var: Var) -> Value {
        self.values.get(&var).copied().unwrap_or_default()
    }

    pub(super) fn tie(&self, var: Var) -> Tie {
        self.get(var).tie
    }

    pub(super) fn set(&mut self, var: Var, value: Value) {
        match value.tie {
            Tie::None => self.values.remove(&var),
            _ => self.values.insert(var, value),
        };
    }

    /// The resource is no longer this method's to close.
    pub(super) fn settle(&mut self) {
        (self.is_open, self.has_failed, self.unflushed) = (false, false, None);
    }

    pub(super) fn close(&mut self) {
        self.settle();
        self.values.values_mut().for_each(|value| value.is_closed = true);
    }

    pub(super) fn phase(&self) -> (bool, bool) {
        (self.is_open, self.has_failed)
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        for (&var, value) in &mut self.values {
            value.is_task &= other.get(var).is_task;
        }
        for (&var, theirs) in &other.values {
            let ours = self.values.entry(var).or_default();
            ours.tie = ours.tie.max(theirs.tie);
            ours.is_closed |= theirs.is_closed;
        }
        self.unflushed = self.unflushed.or(other.unflushed);
        self.running = self.running.or(other.running);
        self.is_idle &= other.is_idle;
    }
}
