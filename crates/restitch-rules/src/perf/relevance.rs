//! Where waste cannot add up, so that `check` keeps quiet about it. A hot line overrules this.

use restitch_ir::{BinaryOp, ExprId, ExprKind, Node, StmtId, StmtKind};

use super::shapes;
use super::spot::Spot;

/// A loop of up to this many rounds costs nothing worth a review.
pub(super) const FEW_ROUNDS: i64 = 32;

impl Spot<'_> {
    /// Whether the spot only runs in a handler, or in a branch that goes on to throw.
    pub(super) fn is_on_failure_path(&self) -> bool {
        let file = self.file;
        self.enclosing(self.expr).into_iter().any(|outer| {
            let Some(Node::Stmt(parent)) = self.parents.of(outer) else { return false };
            match &file[parent].kind {
                StmtKind::Try(parts) => parts.catches.iter().any(|catch| catch.body == outer),
                StmtKind::If { .. } => {
                    let last = self.statements(outer).pop();
                    last.is_some_and(|last| matches!(file[last].kind, StmtKind::Throw(_)))
                        && self.exits(outer).is_empty()
                }
                _ => false,
            }
        })
    }

    /// Whether the spot is in loops, and the code itself limits each to `most` rounds.
    pub(super) fn repeats_at_most(&self, most: i64) -> bool {
        let loops = self.loops_around(self.expr);
        !loops.is_empty() && loops.iter().all(|it| self.is_short(it.stmt, most))
    }

    fn is_short(&self, stmt: StmtId, most: i64) -> bool {
        match &self.file[stmt].kind {
            StmtKind::For(parts) => parts.condition.is_some_and(|it| self.limits(it, stmt, most)),
            StmtKind::While { condition, .. } => self.limits(*condition, stmt, most),
            StmtKind::ForEach { iterable, .. } => {
                let values = self.origin(*iterable).unwrap_or(*iterable);
                let ExprKind::Array { items, items_are_sizes, .. } = &self.file[values].kind else {
                    return false;
                };
                !items_are_sizes && (1..=most).contains(&(items.len() as i64))
            }
            _ => false,
        }
    }

    /// Whether `condition` holds a counter of the loop `around` under a literal of at most `most`.
    fn limits(&self, condition: ExprId, around: StmtId, most: i64) -> bool {
        match self.file[self.file.peel(condition)].kind {
            ExprKind::Binary { op: BinaryOp::And, left, right } => {
                self.limits(left, around, most) || self.limits(right, around, most)
            }
            ExprKind::Binary { op: BinaryOp::Lt | BinaryOp::Le, left, right } => {
                let steps = self.local_of(left).into_iter().flat_map(|it| self.writes_of(it));
                let mut steps = steps.filter(|&step| self.contains(around, step));
                shapes::int(self.file, right).is_some_and(|limit| (1..=most).contains(&limit))
                    && steps.any(|step| {
                        let step = self.parent_expr(step).map(|it| &self.file[it].kind);
                        matches!(step, Some(ExprKind::Unary { .. }))
                    })
            }
            _ => false,
        }
    }
}
