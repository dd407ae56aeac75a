//! Whether a new collection stays within its method.

use restitch_ir::{ExprId, ExprKind, LocalId, MethodIdx, Node, StmtKind};

use super::variables::referent;
use crate::{Fact, Operand, Semantics};

impl Semantics<'_> {
    pub(super) fn is_confined(&self, local: LocalId) -> bool {
        if self.variables().referenced.contains(&local) {
            return false;
        }
        let home = self.file[local].method;
        let mut mentions = self.variables().mentions.get(&local).into_iter().flatten();
        mentions.all(|&(mention, method)| {
            self.runs_in_place(method, home) && self.stays(mention, method == home)
        })
    }

    /// Whether the code around `expr` uses its object without keeping it or passing it on.
    fn stays(&self, expr: ExprId, may_return: bool) -> bool {
        let parent = match self.variables().parents.get(&expr) {
            Some(&Node::Expr(parent)) => parent,
            Some(&Node::Stmt(stmt)) => {
                return match self.file[stmt].kind {
                    StmtKind::Return(_) => may_return,
                    StmtKind::ForEach { .. } | StmtKind::Expr(_) => true,
                    _ => false,
                };
            }
            None => return false,
        };
        let is_receiver = self.receiver(parent) == Some(expr);
        match (&self.file[parent].kind, self.library_member(parent)) {
            _ if self.file.peel(parent) != parent => self.stays(parent, may_return),
            _ if self.may_be_extension(parent) => false,
            // A method that is not called becomes a delegate.
            (ExprKind::Member { .. }, Some(member))
                if !member.has(Fact::Total) && !self.gives_view(member) =>
            {
                false
            }
            (_, Some(member)) if is_receiver => {
                // A map's entries write through to it.
                let has_entries = member.returns.args().iter().any(|it| !it.args().is_empty());
                let is_through =
                    self.gives_view(member) || member.has(Fact::Returns(Operand::This));
                !has_entries && (!is_through || self.stays(parent, may_return))
            }
            (ExprKind::Index { .. }, _) => {
                let user = self.variables().parents.get(&parent);
                is_receiver
                    && !matches!(user, Some(&Node::Expr(it)) if referent(self.file, it).is_some())
            }
            (ExprKind::New(_), Some(member)) => member.has(Fact::Fresh),
            (ExprKind::Call(_), Some(member)) => {
                member.has(Fact::Pure)
                    && self.project.is_plain(&member.returns)
                    && self.receiver(parent).is_none_or(|it| self.is_plain(it))
            }
            _ => {
                self.class_of(parent) == self.basics().string
                    && matches!(self.file[parent].kind, ExprKind::Binary { .. })
            }
        }
    }

    /// Whether `method` is `home`, or a lambda that a pipeline in `home` uses up in one expression.
    fn runs_in_place(&self, method: MethodIdx, home: MethodIdx) -> bool {
        let parents = &self.variables().parents;
        let Some(outer) = self.file[method].parent.filter(|_| method != home) else {
            return method == home;
        };
        let is_lambda =
            |expr: ExprId| matches!(self.file[expr].kind, ExprKind::Lambda(it) if it == method);
        let call = parents.iter().find_map(|(&expr, &parent)| is_lambda(expr).then_some(parent));
        let Some(Node::Expr(call)) = call else { return false };
        self.library_member(call).is_some_and(|member| {
            member.has(Fact::Each) && (!self.gives_view(member) || self.stays(call, false))
        }) && self.runs_in_place(outer, home)
    }
}
