//! Where control goes, as far as the shape of the statements tells.

use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, Node, StmtId, StmtKind};

use super::Site;

impl Site<'_> {
    /// Whether control can run off the end of `stmt`, by the compilers' rules of reachability.
    pub(crate) fn completes(&self, stmt: StmtId) -> bool {
        let file = self.file;
        let is_true = |e| matches!(file[file.peel(e)].kind, ExprKind::Literal(Literal::Bool(true)));
        let is_left = || {
            let mut jumps = self.statements_in(stmt).into_iter();
            jumps.any(|jump| {
                matches!(file[jump].kind, StmtKind::Break(_))
                    && self.jump_target(jump) == Some(stmt)
            })
        };
        match &file[stmt].kind {
            StmtKind::Return(_)
            | StmtKind::Throw(_)
            | StmtKind::Break(_)
            | StmtKind::Continue(_)
            | StmtKind::Goto(_)
            | StmtKind::Yield(_) => false,
            StmtKind::Expr(expr) => !matches!(file[*expr].kind, ExprKind::Throw(_)),
            StmtKind::Block(list) => self.all_complete(list),
            StmtKind::If { then, otherwise, .. } => {
                self.completes(*then) || otherwise.is_none_or(|other| self.completes(other))
            }
            StmtKind::While { condition, .. } | StmtKind::DoWhile { condition, .. } => {
                !is_true(*condition) || is_left()
            }
            StmtKind::For(parts) => !parts.condition.is_none_or(is_true) || is_left(),
            StmtKind::Switch(switch) => {
                let last = switch.cases.len().wrapping_sub(1);
                let runs_out = switch.cases.iter().enumerate().any(|(index, case)| {
                    (index == last || !case.falls_through) && self.all_complete(&case.body)
                });
                runs_out || !switch.cases.iter().any(|case| case.is_default) || is_left()
            }
            StmtKind::Try(parts) => {
                let handled = parts.catches.iter().any(|catch| self.completes(catch.body));
                (self.completes(parts.body) || handled)
                    && parts.finally.is_none_or(|finally| self.completes(finally))
            }
            StmtKind::Labeled { body, .. } => self.completes(*body) || is_left(),
            StmtKind::Scoped { body, .. }
            | StmtKind::Using { body, .. }
            | StmtKind::Lock { body, .. } => self.completes(*body),
            _ => true,
        }
    }

    /// The same for statements in a row.
    pub(crate) fn all_complete(&self, list: &[StmtId]) -> bool {
        let is_label = |&stmt: &StmtId| matches!(self.file[stmt].kind, StmtKind::Labeled { .. });
        let entry = if self.is_java() { 0 } else { list.iter().rposition(is_label).unwrap_or(0) };
        list[entry..].iter().all(|&stmt| self.completes(stmt))
    }

    /// The statements in `node`, itself included, without those of lambdas and inner methods.
    pub(crate) fn statements_in(&self, node: impl Into<Node>) -> Vec<StmtId> {
        let mut found = Vec::new();
        self.file.walk(node, &mut |node| match node {
            Node::Stmt(stmt) => {
                found.push(stmt);
                !matches!(self.file[stmt].kind, StmtKind::LocalFunction(_) | StmtKind::LocalType(_))
            }
            Node::Expr(expr) => match &self.file[expr].kind {
                ExprKind::Lambda(_) => false,
                ExprKind::New(new) => new.body.is_none(),
                _ => true,
            },
        });
        found
    }

    /// The loop, switch or labelled statement that a `break` or `continue` refers to.
    pub(crate) fn jump_target(&self, jump: StmtId) -> Option<StmtId> {
        let (label, is_break) = match self.file[jump].kind {
            StmtKind::Break(label) => (label, true),
            StmtKind::Continue(label) => (label, false),
            _ => return None,
        };
        self.enclosing(jump).into_iter().find(|&outer| match (&self.file[outer].kind, label) {
            (StmtKind::Labeled { label, .. }, Some(wanted)) => *label == wanted,
            (StmtKind::Switch(_), None) => is_break,
            (_, None) => self.is_loop(outer),
            _ => false,
        })
    }

    /// The `return`, `break`, `continue`, `goto` and `yield` statements that leave `stmt`.
    pub(crate) fn exits(&self, stmt: StmtId) -> Vec<StmtId> {
        let leaves = |&inner: &StmtId| match self.file[inner].kind {
            StmtKind::Return(_) | StmtKind::Goto(_) => true,
            StmtKind::Break(_) | StmtKind::Continue(_) => {
                self.jump_target(inner).is_none_or(|target| !self.contains(stmt, target))
            }
            StmtKind::Yield(_) => !self
                .parents
                .ancestors(inner)
                .any(|outer| matches!(outer, Node::Expr(expr) if self.contains(stmt, expr))),
            _ => false,
        };
        self.statements_in(stmt).into_iter().filter(leaves).collect()
    }

    pub(crate) fn is_loop(&self, stmt: StmtId) -> bool {
        use StmtKind::{DoWhile, For, ForEach, While};
        matches!(self.file[stmt].kind, While { .. } | DoWhile { .. } | For(_) | ForEach { .. })
    }

    /// Whether `expr` is evaluated exactly once whenever its statement runs and nothing throws:
    /// not behind `&&`, `||`, `??`, `?:` or `?.`, and not in the test of a loop.
    pub(crate) fn runs_once(&self, expr: ExprId) -> bool {
        let file = self.file;
        let mut inner = expr;
        loop {
            let parent = match self.parents.of(inner) {
                Some(Node::Expr(parent)) => parent,
                Some(Node::Stmt(stmt)) => {
                    return match &file[stmt].kind {
                        StmtKind::ForEach { iterable, .. } => *iterable == inner,
                        StmtKind::Switch(switch) => switch.value == inner,
                        StmtKind::Try(_) | StmtKind::Assert { .. } | StmtKind::Unknown(_) => false,
                        _ => !self.is_loop(stmt),
                    };
                }
                None => return false,
            };
            let lazy = [BinaryOp::And, BinaryOp::Or, BinaryOp::Coalesce];
            let certain = match &file[parent].kind {
                ExprKind::Binary { op, left, .. } => *left == inner || !lazy.contains(op),
                ExprKind::Assign { op, target, .. } => {
                    *target == inner || (*op != Some(BinaryOp::Coalesce) && !self.may_skip(*target))
                }
                ExprKind::Conditional { condition, .. } => *condition == inner,
                ExprKind::Switch(switch) => switch.value == inner,
                ExprKind::Query { source, .. } => *source == inner,
                ExprKind::Call(call) => call.receiver == Some(inner) || !self.may_skip(parent),
                ExprKind::Index { object, .. } => *object == inner || !self.may_skip(parent),
                ExprKind::Unknown(_) => false,
                _ => true,
            };
            if !certain {
                return false;
            }
            inner = parent;
        }
    }

    /// Whether `expr` is a link of a chain at or after a `?.`.
    pub(crate) fn may_skip(&self, expr: ExprId) -> bool {
        let (conditional, before) = match &self.file[expr].kind {
            ExprKind::Call(call) => (call.conditional, call.receiver),
            ExprKind::Member { object, conditional, .. }
            | ExprKind::Index { object, conditional, .. } => (*conditional, Some(*object)),
            _ => (false, None),
        };
        conditional || before.is_some_and(|before| self.may_skip(before))
    }

    /// The operands that its statement has finished evaluating when `expr` starts.
    pub(crate) fn evaluated_before(&self, expr: ExprId) -> Vec<ExprId> {
        let start = self.file.range(expr).start;
        let mut earlier = Vec::new();
        for ancestor in self.parents.ancestors(expr) {
            self.file.for_each_child(ancestor, &mut |child| match child {
                Node::Expr(child) if self.file.range(child).end <= start => earlier.push(child),
                _ => {}
            });
            if let Node::Stmt(stmt) = ancestor {
                if let StmtKind::ForEach { target, .. } = self.file[stmt].kind {
                    earlier.retain(|&operand| operand != target);
                }
                break;
            }
        }
        earlier
    }
}
