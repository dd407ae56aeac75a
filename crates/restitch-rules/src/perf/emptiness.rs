//! Tests of whether a collection has an element, and the code that they guard.

use restitch_analysis::Effects;
use restitch_analysis::body::{Mark, Visit};
use restitch_ir::{BinaryOp, ExprId, ExprKind, Node, StmtId, StmtKind};

use super::shapes;
use super::spot::Spot;

impl Spot<'_> {
    /// Whether `list` has an element if `test` comes out as `outcome`.
    fn shows_some(&self, test: ExprId, outcome: bool, list: ExprId) -> bool {
        match self.file[test].kind {
            ExprKind::Binary { op: BinaryOp::Gt, left, right }
                if shapes::int(self.file, right).is_some() =>
            {
                outcome
                    && shapes::size_of(self.file, left).is_some_and(|it| self.same_path(it, list))
            }
            _ => self.asks_for_some(test, list) == Some(outcome),
        }
    }

    /// For a test of nothing but whether `list` is empty: whether it holds if there are elements.
    pub(super) fn asks_for_some(&self, condition: ExprId, list: ExprId) -> Option<bool> {
        let (test, is_positive) = shapes::without_not(self.file, condition);
        let (tested, wants_some) = match shapes::zero_test(self.file, test) {
            Some((size, wants_some)) => (shapes::size_of(self.file, size)?, wants_some),
            None => {
                let link = shapes::called(self.file, test, &["Any", "isEmpty"], 0)?;
                (link.receiver, link.name == "Any")
            }
        };
        self.same_path(tested, list).then_some(wants_some == is_positive)
    }

    /// Whether `stmt` does nothing but leave if `list` is empty.
    pub(super) fn leaves_if_empty(&self, stmt: StmtId, list: ExprId) -> bool {
        matches!(self.file[stmt].kind, StmtKind::If { condition, then, otherwise: None }
            if self.asks_for_some(condition, list) == Some(false) && !self.completes(then))
    }

    /// Whether a test shows that `list` has an element at `at`, and nothing but `harmless` may have
    /// changed the list since.
    pub(super) fn has_element_at(
        &self,
        list: ExprId,
        at: ExprId,
        harmless: Option<ExprId>,
    ) -> bool {
        let Some((map, node)) = self.located(at) else { return false };
        let state = self.state_of(list);
        map.is_established(node, |mark| match mark {
            Mark::Finds(test, outcome) if self.shows_some(test, outcome, list) => Visit::Turn,
            Mark::Leaves(Node::Expr(it)) if Some(it) == harmless => Visit::GoOn,
            _ => {
                let effects =
                    Effects::of_operations(&self.semantics, self.operations_at(&map, mark));
                effects.changes(self.project, &state).map_or(Visit::GoOn, |_| Visit::Stop)
            }
        })
    }
}
