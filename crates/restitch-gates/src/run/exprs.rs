use restitch_analysis::Target;
use restitch_ir::{ArgMode, BinaryOp, ExprId, ExprKind, Literal, LocalId, Name, Node, UnaryOp};

use super::{Action, Reach, Suppose, Walker, null_test, root_name};
use crate::calls::classify;

impl Walker<'_> {
    /// The expression of a statement. Returns whether it has to do with the value.
    pub(super) fn whole_expr(&mut self, expr: ExprId, discarded: bool) -> bool {
        let related = self.mentions_subject(expr);
        self.within(|context| context.related |= related, |walker| walker.expr(expr, discarded));
        related
    }

    pub(super) fn expr(&mut self, expr: ExprId, discarded: bool) {
        let file = self.file;
        if let Some(test) = null_test(self.semantics, expr) {
            self.run.null_tests += 1;
            if test.exact && self.is_subject(test.value) {
                return self.operate(file.peel(test.value), false);
            }
        }
        let is_assignment = matches!(file[expr].kind, ExprKind::Assign { .. });
        if expr == file.peel(expr) && !is_assignment && self.is_subject(expr)
            || self.calls_subject(expr)
        {
            self.record(Action::Use, "", file.text(expr));
        }
        let start = self.reach;
        if self.suppose == Suppose::Null && start == Reach::Reached && self.is_cut_short(expr) {
            self.reach = Reach::Skipped;
            self.operate(expr, discarded);
            self.reach = start;
        } else {
            self.operate(expr, discarded);
        }
    }

    fn operate(&mut self, expr: ExprId, discarded: bool) {
        let (file, code) = (self.file, self.file.text(expr));
        match &file[expr].kind {
            &ExprKind::Conditional { condition, then, otherwise } => {
                self.choose(condition, [Some(then.into()), Some(otherwise.into())]);
            }
            &ExprKind::Binary { op: BinaryOp::And, left, right } => {
                self.choose(left, [Some(right.into()), None])
            }
            &ExprKind::Binary { op: BinaryOp::Or, left, right } => {
                self.choose(left, [None, Some(right.into())])
            }
            &ExprKind::Binary { op: BinaryOp::Coalesce, left, right } => self.coalesce(left, right),
            &ExprKind::Assign { op, target, value } => self.assign(expr, op, target, value),
            &ExprKind::Await(inner) | &ExprKind::Paren(inner) => self.expr(inner, discarded),
            ExprKind::Lambda(_) => self.later(expr.into()),
            ExprKind::Switch(switch) => self.switch(switch),
            ExprKind::New(new) if new.body.is_some() => self.later(expr.into()),
            kind => {
                file.for_each_child(expr, &mut |child| match child {
                    Node::Expr(inner) => self.expr(inner, false),
                    Node::Stmt(inner) => self.stmt(inner),
                });
                match *kind {
                    ExprKind::Throw(value) => self.throw(Some(value), code),
                    ExprKind::Unary { op, operand } if is_step(op) => {
                        self.write(expr, operand, true)
                    }
                    ExprKind::Literal(Literal::Int(_) | Literal::Number | Literal::Bool(_)) => {
                        self.record(Action::Constant, code, code);
                    }
                    ExprKind::Binary { op, .. } if is_arithmetic(op) => {
                        self.record(Action::Constant, &format!("{op:?}"), code);
                    }
                    _ => self.call(expr, discarded),
                }
            }
        }
    }

    fn coalesce(&mut self, left: ExprId, right: ExprId) {
        self.run.null_tests += 1;
        self.expr(left, false);
        let start = self.reach;
        self.expr(right, false);
        if !(self.suppose == Suppose::Null && (self.is_subject(left) || self.is_cut_short(left))) {
            self.reach = start;
        }
    }

    fn assign(&mut self, expr: ExprId, op: Option<BinaryOp>, target: ExprId, value: ExprId) {
        self.run.null_tests += usize::from(op == Some(BinaryOp::Coalesce));
        self.file.for_each_child(target, &mut |child| {
            if let Node::Expr(inner) = child {
                self.expr(inner, false);
            }
        });
        self.expr(value, false);
        self.write(expr, target, false);
        if let ExprKind::Local(local) = self.file[target].kind {
            self.bind(local, value);
        }
        // `if (x == null) x = fallback;` ends the null.
        let replaces = self.context.decided || op == Some(BinaryOp::Coalesce);
        if self.suppose == Suppose::Null
            && self.reach == Reach::Reached
            && replaces
            && self.is_subject(target)
        {
            self.suppose = Suppose::NotNull;
        }
    }

    /// Notes that `local` is given `value`.
    pub(super) fn bind(&mut self, local: LocalId, value: ExprId) {
        if self.is_subject(value) || self.subjects.iter().any(|it| self.file[local].name == **it) {
            self.aliases.push(local);
        } else if self.mentions_subject(value) {
            self.derived.push(local);
            self.run.spreads = true;
        }
    }

    fn write(&mut self, expr: ExprId, target: ExprId, is_step: bool) {
        let file = self.file;
        let (action, name) = match &file[file.peel(target)].kind {
            ExprKind::Local(local) if is_step => (Action::Count, file[*local].name.as_str()),
            ExprKind::Name(name) | ExprKind::Member { name, .. } => (Action::Write, name.as_str()),
            ExprKind::Index { .. } => (Action::Write, "[]"),
            _ => return,
        };
        self.record(action, name, file.text(expr)).object = root_name(file, target);
    }

    fn call(&mut self, expr: ExprId, discarded: bool) {
        let Some((action, name)) = classify(self.semantics, expr, discarded) else { return };
        let object = self.object_of(expr);
        let in_project =
            matches!(self.semantics.target(expr), Target::Method(_) | Target::Extension(_));
        let effect = self.record(action, name, self.file.text(expr));
        (effect.object, effect.in_project) = (object, in_project);
        if action == Action::Throw {
            self.end();
        }
    }

    /// What a call is passed by reference, or else is made on.
    fn object_of(&self, expr: ExprId) -> Option<Name> {
        let ExprKind::Call(call) = &self.file[expr].kind else { return None };
        let by_reference =
            call.args.iter().find(|arg| arg.mode == ArgMode::Ref).map(|arg| arg.value);
        root_name(self.file, by_reference.or(call.receiver)?)
    }
}

fn is_step(op: UnaryOp) -> bool {
    use UnaryOp::*;
    matches!(op, PreIncrement | PreDecrement | PostIncrement | PostDecrement)
}

/// Without `+`, which also joins the words of a message.
fn is_arithmetic(op: BinaryOp) -> bool {
    use BinaryOp::*;
    matches!(op, Sub | Mul | Div | Rem | Lt | Le | Gt | Ge | Shift)
}
