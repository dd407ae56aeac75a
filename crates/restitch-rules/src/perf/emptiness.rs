//! Tests of whether a collection has an element, and the code that they guard.

use restitch_ir::{BinaryOp, ExprId, ExprKind, Node, StmtId, StmtKind};

use super::shapes;
use super::spot::Spot;

impl Spot<'_> {
    /// Whether `list` has an element if `condition` comes out as `outcome`.
    pub(super) fn shows_some(&self, condition: ExprId, outcome: bool, list: ExprId) -> bool {
        let (test, is_positive) = shapes::without_not(self.file, condition);
        let outcome = outcome == is_positive;
        match self.file[test].kind {
            ExprKind::Binary { op, left, right }
                if op == if outcome { BinaryOp::And } else { BinaryOp::Or } =>
            {
                self.shows_some(left, outcome, list) || self.shows_some(right, outcome, list)
            }
            ExprKind::Binary { op: BinaryOp::Gt, left, right }
                if outcome && shapes::int(self.file, right).is_some() =>
            {
                shapes::size_of(self.file, left).is_some_and(|it| self.same_path(it, list))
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

    /// Whether a test that nothing has outdated shows that `list` has an element at `at`.
    pub(super) fn has_element_at(&self, list: ExprId, at: ExprId) -> bool {
        let file = self.file;
        let guard_of = |outer: Node| match outer {
            Node::Expr(it) => match file[it].kind {
                ExprKind::Conditional { condition, then, .. } if !self.contains(condition, at) => {
                    self.shows_some(condition, self.contains(then, at), list)
                        .then_some((outer, condition))
                }
                _ => None,
            },
            Node::Stmt(it) => match &file[it].kind {
                StmtKind::If { condition, then, .. } if !self.contains(*condition, at) => self
                    .shows_some(*condition, self.contains(*then, at), list)
                    .then_some((outer, *condition)),
                StmtKind::Block(all) => {
                    all.iter().rev().find_map(|&earlier| match file[earlier].kind {
                        StmtKind::If { condition, then, otherwise: None }
                            if file.range(earlier).end <= file.range(at).start
                                && self.shows_some(condition, false, list)
                                && !self.completes(then) =>
                        {
                            Some((outer, condition))
                        }
                        _ => None,
                    })
                }
                _ => None,
            },
        };
        let Some((scope, condition)) = self.ancestors(at).into_iter().find_map(guard_of) else {
            return false;
        };
        let between = self.effects_where(scope, |it| self.runs_between(it, condition, at));
        between.changes(self.project, &self.state_of(list)).is_none()
    }

    /// Whether `operation` can run from the start of `first` until `last` starts.
    pub(super) fn runs_between(&self, operation: Node, first: ExprId, last: ExprId) -> bool {
        let (file, range) = (self.file, self.file.range(operation));
        let loops = self
            .enclosing(last)
            .into_iter()
            .filter(|&it| self.is_loop(it) && !self.contains(it, first));
        let end = loops.map(|it| file.range(it).end).max().unwrap_or(file.range(last).start);
        let has_begun = matches!(operation, Node::Stmt(_)) && range.start < end;
        range.start >= file.range(first).start && (range.end <= end || has_begun)
    }
}
