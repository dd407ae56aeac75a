//! Statements.

use restitch_core::{Language, TextRange};
use restitch_ir::{Declarator, ExprId, ExprKind, Name, Pattern, StmtId, StmtKind, Switch};

use super::Builder;
use super::regions::Region;
use crate::body::{BlockId, End, Op, Value};
use crate::dialect::Dialect;
use crate::{Class, Handover, MethodId, NullUse};

impl Builder<'_> {
    pub(super) fn stmt(&mut self, stmt: StmtId) {
        self.labelled_stmt(stmt, None);
    }

    fn labelled_stmt(&mut self, stmt: StmtId, label: Option<Name>) {
        if self.is_exhausted() {
            return self.end(End::Lost);
        }
        self.enter(stmt);
        self.with_temps(|this| this.lower_stmt(stmt, label));
        self.complete();
    }

    fn lower_stmt(&mut self, stmt: StmtId, label: Option<Name>) {
        let (file, at) = (self.file, self.file[stmt].range);
        match &file[stmt].kind {
            StmtKind::Empty | StmtKind::LocalFunction(_) | StmtKind::LocalType(_) => {}
            // It may well run to its end, and so must a patch's idea of it.
            StmtKind::Unknown(_) if self.outlines.is_some() => {}
            StmtKind::Unknown(_) => self.end(End::Lost),
            StmtKind::Goto(None) => {
                self.note_jump(0);
                self.end(End::Lost);
            }
            StmtKind::Block(stmts) => {
                self.hoist_local_functions(stmts);
                self.sequence(stmts);
            }
            StmtKind::Scoped { header, body } => {
                header.iter().chain([body]).for_each(|&s| self.stmt(s))
            }
            StmtKind::Expr(expr) => {
                self.value(*expr);
            }
            StmtKind::Declare { variables, .. } => variables.iter().for_each(|v| self.declare(v)),
            StmtKind::If { condition, then, otherwise } => {
                self.if_stmt(*condition, *then, *otherwise)
            }
            StmtKind::While { condition, body } => {
                self.loop_stmt(label, Some(*condition), *body, &[])
            }
            StmtKind::For(parts) => {
                self.sequence(&parts.init);
                self.loop_stmt(label, parts.condition, parts.body, &parts.update);
            }
            StmtKind::DoWhile { body, condition } => {
                let (head, repeat, exit) = (self.block(), self.block(), self.block());
                self.fall_into(head);
                self.loop_body(label, *body, repeat, exit);
                self.repeat_if(*condition, exit);
                self.end_then(End::Goto(head), exit);
            }
            StmtKind::ForEach { target, iterable, body, .. } => {
                self.for_each(label, *target, *iterable, *body)
            }
            StmtKind::Switch(switch) => {
                let exit = self.block();
                let region = Region::Breakable { label, by_label_only: false, exit, repeat: None };
                self.within(region, |this| this.switch(switch, exit, true));
            }
            StmtKind::Try(parts) => self.try_stmt(parts),
            StmtKind::Using { resource, body, .. } => {
                self.with_resources(&[*resource], &mut |this| this.stmt(*body))
            }
            StmtKind::Lock { monitor, body } => self.lock_stmt(*monitor, *body),
            StmtKind::Return(value) => {
                let returns = MethodId { index: self.method, ..self.semantics.member };
                let value = value.map(|expr| {
                    let value = self
                        .value_as(expr, |this| this.semantics.project.return_type(returns).class);
                    (self.constant(expr, Value::Copy(value)), expr)
                });
                self.leave(0, End::Return { value, at });
            }
            StmtKind::Throw(value) => self.throw(*value, at),
            StmtKind::Break(wanted) => self.jump(|region| match *region {
                Region::Breakable { label, by_label_only, exit, .. } => {
                    wanted.map_or(!by_label_only, |_| label == *wanted).then_some(exit)
                }
                _ => None,
            }),
            StmtKind::Continue(wanted) => self.jump(|region| match *region {
                Region::Breakable { label, repeat, .. } if wanted.is_none() || label == *wanted => {
                    repeat
                }
                _ => None,
            }),
            StmtKind::Goto(Some(label)) => {
                self.note_jump(0);
                // Which clean-up a `goto` passes depends on where its label stands.
                let in_cleanup =
                    self.regions.iter().any(|region| matches!(region, Region::Cleanup { .. }));
                let end = if in_cleanup { End::Lost } else { End::Goto(self.label(*label)) };
                self.end(end);
            }
            StmtKind::Labeled { label, body } => {
                let (start, exit) = (self.label(*label), self.block());
                if Dialect::of(file.language()).has_goto {
                    self.fall_into(start);
                }
                let region = Region::Breakable {
                    label: Some(*label),
                    by_label_only: true,
                    exit,
                    repeat: None,
                };
                self.within(region, |this| this.labelled_stmt(*body, Some(*label)));
                self.fall_into(exit);
            }
            StmtKind::Yield(expr) => self.yield_value(*expr),
            StmtKind::YieldReturn(expr) => {
                let value = self.value(*expr);
                self.hand_over(*expr, value, Handover::Kept);
            }
            StmtKind::Assert { condition, .. } => {
                let (fails, after) = (self.block(), self.block());
                self.continue_if(*condition, fails);
                self.end_then(End::Goto(after), fails);
                self.emit(*condition, Op::AssertionFails);
                self.fall_into(after);
            }
        }
    }

    /// A `using` declaration takes the rest of its block for its body.
    fn sequence(&mut self, stmts: &[StmtId]) {
        for (position, &stmt) in stmts.iter().enumerate() {
            if let StmtKind::Declare { using: Some(_), .. } = self.file[stmt].kind {
                return self
                    .with_resources(&[stmt], &mut |this| this.sequence(&stmts[position + 1..]));
            }
            self.stmt(stmt);
        }
    }

    fn declare(&mut self, variable: &Declarator) {
        if let Some(expr) = variable.value {
            let value = self.value_as(expr, |this| this.semantics.local_type(variable.local).class);
            self.write_local(expr, variable.local, value);
        }
    }

    fn label(&mut self, label: Name) -> BlockId {
        let fresh = self.block();
        *self.labels.entry(label).or_insert(fresh)
    }

    pub(super) fn throw(&mut self, thrown: Option<ExprId>, at: TextRange) {
        let value = thrown.map(|expr| self.value(expr));
        let created = thrown.filter(|&expr| matches!(self.file[expr].kind, ExprKind::New(_)));
        let class = created.map_or(Class::Unknown, |expr| self.semantics.class_of(expr));
        self.end(End::Throw { value, class, at });
    }

    fn if_stmt(&mut self, mut condition: ExprId, mut then: StmtId, mut otherwise: Option<StmtId>) {
        let after = self.block();
        loop {
            let next = self.block();
            self.with_temps(|this| this.continue_if(condition, next));
            self.stmt(then);
            self.end_then(End::Goto(after), next);
            match otherwise.map(|stmt| (stmt, &self.file[stmt].kind)) {
                Some((_, &StmtKind::If { condition: c, then: t, otherwise: o }))
                    if self.outlines.is_none() =>
                {
                    (condition, then, otherwise) = (c, t, o)
                }
                Some((stmt, _)) => break self.stmt(stmt),
                None => break,
            }
        }
        self.fall_into(after);
    }

    fn loop_stmt(
        &mut self,
        label: Option<Name>,
        condition: Option<ExprId>,
        body: StmtId,
        update: &[ExprId],
    ) {
        let (head, repeat, exit) = (self.block(), self.block(), self.block());
        self.fall_into(head);
        condition.into_iter().for_each(|condition| self.repeat_if(condition, exit));
        self.loop_body(label, body, repeat, exit);
        update.iter().for_each(|&expr| _ = self.value(expr));
        self.end_then(End::Goto(head), exit);
    }

    /// A loop on `true` has no way out at its test, for the compilers either.
    fn repeat_if(&mut self, condition: ExprId, exit: BlockId) {
        if !matches!(
            self.file[self.file.peel(condition)].kind,
            ExprKind::Literal(restitch_ir::Literal::Bool(true))
        ) {
            self.continue_if(condition, exit);
        }
    }

    fn for_each(&mut self, label: Option<Name>, target: ExprId, iterable: ExprId, body: StmtId) {
        let (head, repeat, exit) = (self.block(), self.block(), self.block());
        let value = self.dereferenced(iterable);
        let of = self.constant(iterable, Value::Copy(value));
        // The first test stands before the loop, since it alone tells whether the collection is empty.
        let test_then = |this: &mut Self, first, next| {
            let test = this.compute(iterable, |to| Op::HasNext { to, of, first });
            let end = End::Branch { test, condition: iterable, then: head, otherwise: exit };
            this.end_then(end, next);
        };
        test_then(self, true, head);
        let element = self.compute(iterable, |to| Op::Next { to, of });
        self.store(target, element);
        self.loop_body(label, body, repeat, exit);
        test_then(self, false, exit);
    }

    fn loop_body(&mut self, label: Option<Name>, body: StmtId, repeat: BlockId, exit: BlockId) {
        let region = Region::Breakable { label, by_label_only: false, exit, repeat: Some(repeat) };
        self.within(region, |this| this.stmt(body));
        self.fall_into(repeat);
    }

    /// Ends in `exit`. Only a statement may match no case; an expression throws instead.
    pub(super) fn switch(&mut self, switch: &Switch, exit: BlockId, is_statement: bool) {
        let file = self.file;
        let value = self.value(switch.value);
        let is_null = |pattern: &Pattern| matches!(pattern, Pattern::Constant(e) if self.semantics.is_null(*e));
        let refuses_null = match file.language() {
            Language::Java => !switch.cases.iter().flat_map(|case| &case.patterns).any(is_null),
            Language::CSharp => false,
        };
        if refuses_null {
            self.emit(switch.value, Op::Dereference { value, usage: NullUse::Dereference });
        }
        let bodies: Vec<BlockId> = switch.cases.iter().map(|_| self.block()).collect();
        for (case, &body) in switch.cases.iter().zip(&bodies) {
            for pattern in &case.patterns {
                let next = self.block();
                self.with_temps(|this| {
                    let tested = this.argument(switch.value, value);
                    this.continue_if_matches(switch.value, tested, pattern, next);
                    case.guard.into_iter().for_each(|guard| this.continue_if(guard, next));
                });
                self.end_then(End::Goto(body), next);
            }
        }
        let unmatched = self.block();
        let default = switch.cases.iter().position(|case| case.is_default);
        self.end(End::Goto(default.map_or(unmatched, |position| bodies[position])));
        for (case, &body) in switch.cases.iter().zip(&bodies) {
            self.fall_into(body);
            self.sequence(&case.body);
            if !case.falls_through {
                self.end(End::Goto(exit));
            }
        }
        self.end_then(End::Goto(exit), unmatched);
        self.end_then(if is_statement { End::Goto(exit) } else { End::Unreachable }, exit);
    }

    fn yield_value(&mut self, expr: ExprId) {
        let innermost = self.regions.iter().rev().find_map(|region| match *region {
            Region::SwitchValue { result, unboxes, .. } => Some((result, unboxes)),
            _ => None,
        });
        if let Some((result, unboxes)) = innermost {
            let value = if unboxes { self.unboxed(expr) } else { self.value(expr) };
            self.copy(expr, result, value);
        }
        self.jump(|region| match region {
            Region::SwitchValue { exit, .. } => Some(*exit),
            _ => None,
        });
    }
}
