//! Statements.

use restitch_core::Language;
use restitch_ir::{Declarator, ExprId, ExprKind, Name, Pattern, StmtId, StmtKind, Switch};

use super::builder::Builder;
use super::regions::Region;
use super::{BlockId, End, Op, Value, Var};
use crate::{Class, Handover, MethodId, NullUse};

/// Not 1, or the path that ran a loop would be joined with the one that did not.
const HAS_RUN: Value = Value::Int(2);

impl Builder<'_> {
    pub(super) fn stmt(&mut self, stmt: StmtId) {
        self.labelled_stmt(stmt, None);
    }

    fn labelled_stmt(&mut self, stmt: StmtId, label: Option<Name>) {
        if self.is_exhausted() {
            return self.end(End::Lost);
        }
        self.with_temps(|this| this.lower_stmt(stmt, label));
    }

    fn lower_stmt(&mut self, stmt: StmtId, label: Option<Name>) {
        let (file, at) = (self.file, self.file[stmt].range);
        match &file[stmt].kind {
            StmtKind::Empty | StmtKind::LocalFunction(_) | StmtKind::LocalType(_) => {}
            StmtKind::Unknown(_) | StmtKind::Goto(None) => self.end(End::Lost),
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
                self.continue_if(*condition, exit);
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
            StmtKind::Lock { monitor, body } => {
                self.dereferenced(*monitor);
                self.stmt(*body);
            }
            StmtKind::Return(value) => {
                let returns = MethodId { index: self.method, ..self.semantics.member };
                let value = value.map(|expr| {
                    let value = self
                        .value_as(expr, |this| this.semantics.project.return_type(returns).class);
                    (self.constant(expr, Value::Copy(value)), expr)
                });
                self.leave(0, End::Return { value, at });
            }
            StmtKind::Throw(value) => {
                let class = value.map_or(Class::Unknown, |expr| self.thrown_class(expr));
                self.end(End::Throw { class, at });
            }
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
                // Which clean-up a `goto` passes depends on where its label stands.
                let in_cleanup =
                    self.regions.iter().any(|region| matches!(region, Region::Cleanup { .. }));
                let end = if in_cleanup { End::Lost } else { End::Goto(self.label(*label)) };
                self.end(end);
            }
            StmtKind::Labeled { label, body } => {
                let (start, exit) = (self.label(*label), self.block());
                if file.language() == Language::CSharp {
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
                let impossible = self.block();
                self.expects_no_null = true;
                self.continue_if(*condition, impossible);
                self.expects_no_null = false;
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

    pub(super) fn thrown_class(&mut self, expr: ExprId) -> Class {
        self.value(expr);
        let is_exact = matches!(self.file[expr].kind, ExprKind::New(_));
        if is_exact { self.semantics.class_of(expr) } else { Class::Unknown }
    }

    fn if_stmt(&mut self, mut condition: ExprId, mut then: StmtId, mut otherwise: Option<StmtId>) {
        let (after, first_assigned) = (self.block(), self.assigned.len());
        let first_condition = condition;
        loop {
            let next = self.block();
            self.with_temps(|this| this.continue_if(condition, next));
            self.stmt(then);
            self.end_then(End::Goto(after), next);
            match otherwise.map(|stmt| (stmt, &self.file[stmt].kind)) {
                Some((_, &StmtKind::If { condition: c, then: t, otherwise: o })) => {
                    (condition, then, otherwise) = (c, t, o)
                }
                Some((stmt, _)) => break self.stmt(stmt),
                None if condition != first_condition => {
                    break self.excuse(condition, first_assigned, None);
                }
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
        let (head, repeat, done, exit) = (self.block(), self.block(), self.block(), self.block());
        let has_run =
            condition.map(|condition| (condition, self.constant(condition, Value::Int(0))));
        self.fall_into(head);
        let first_assigned = self.assigned.len();
        if let Some((condition, has_run)) = has_run {
            self.expects_no_null = true;
            self.continue_if(condition, done);
            self.expects_no_null = false;
            self.emit(condition, Op::Set { to: has_run, value: HAS_RUN });
        }
        self.loop_body(label, body, repeat, exit);
        for &expr in update {
            self.value(expr);
        }
        self.end_then(End::Goto(head), done);
        if let Some((condition, has_run)) = has_run {
            self.excuse(condition, first_assigned, Some(has_run));
        }
        self.fall_into(exit);
    }

    fn for_each(&mut self, label: Option<Name>, target: ExprId, iterable: ExprId, body: StmtId) {
        let (head, item, repeat, done, exit) =
            (self.block(), self.block(), self.block(), self.block(), self.block());
        let of = self.dereferenced(iterable);
        let has_run = self.constant(iterable, Value::Int(0));
        self.fall_into(head);
        let test = self.constant(iterable, Value::Unknown);
        self.end_then(End::Branch { test, then: item, otherwise: done }, item);
        self.emit(iterable, Op::Set { to: has_run, value: HAS_RUN });
        let element = self.compute(iterable, |to| Op::Element { to, of });
        self.store(target, element);
        let first_assigned = self.assigned.len();
        self.loop_body(label, body, repeat, exit);
        self.end_then(End::Goto(head), done);
        if !self.is_callers_choice(iterable) {
            self.excuse(iterable, first_assigned, Some(has_run));
        }
        self.fall_into(exit);
    }

    /// Whether `iterable` is a public method's parameter that nothing looks at before the loop,
    /// so that it may well be empty.
    fn is_callers_choice(&self, iterable: ExprId) -> bool {
        let (file, decl) = (self.file, &self.file[self.method]);
        let (ExprKind::Local(local), Some(body)) = (&file[iterable].kind, decl.body) else {
            return false;
        };
        let is_use =
            |&expr: &ExprId| matches!(file[expr].kind, ExprKind::Local(used) if used == *local);
        decl.modifiers.has(restitch_ir::Modifiers::PUBLIC)
            && decl.params.iter().any(|param| param.local == *local)
            && file.exprs_in(body).into_iter().find(is_use) == Some(iterable)
    }

    fn loop_body(&mut self, label: Option<Name>, body: StmtId, repeat: BlockId, exit: BlockId) {
        let region = Region::Breakable { label, by_label_only: false, exit, repeat: Some(repeat) };
        self.within(region, |this| this.stmt(body));
        self.fall_into(repeat);
    }

    fn excuse(&mut self, expr: ExprId, first_assigned: usize, unless: Option<Var>) {
        let mut vars = self.assigned[first_assigned..].to_vec();
        vars.sort_unstable_by_key(|var| var.0);
        vars.dedup();
        if !vars.is_empty() {
            self.emit(expr, Op::Excuse { vars: vars.into(), unless });
        }
    }

    /// Ends in `exit`. Only a statement may match no case; an expression throws instead.
    pub(super) fn switch(&mut self, switch: &Switch, exit: BlockId, is_statement: bool) {
        let file = self.file;
        let value = self.value(switch.value);
        let is_null =
            |pattern: &Pattern| matches!(pattern, Pattern::Constant(e) if self.is_null(*e));
        if file.language() == Language::Java
            && !switch.cases.iter().flat_map(|case| &case.patterns).any(is_null)
        {
            self.emit(switch.value, Op::Dereference { value, usage: NullUse::Dereference });
        }
        let bodies: Vec<BlockId> = switch.cases.iter().map(|_| self.block()).collect();
        for (case, &body) in switch.cases.iter().zip(&bodies) {
            for pattern in &case.patterns {
                let next = self.block();
                self.with_temps(|this| {
                    this.continue_if_matches(switch.value, value, pattern, next);
                    case.guard.into_iter().for_each(|guard| this.continue_if(guard, next));
                });
                self.end_then(End::Goto(body), next);
            }
        }
        let unmatched = self.block();
        let default = switch.cases.iter().position(|case| case.is_default);
        self.end(End::Goto(default.map_or(unmatched, |position| bodies[position])));
        let first_assigned = self.assigned.len();
        for (case, &body) in switch.cases.iter().zip(&bodies) {
            self.fall_into(body);
            self.sequence(&case.body);
            if !case.falls_through {
                self.end(End::Goto(exit));
            }
        }
        self.end_then(End::Goto(exit), unmatched);
        // With one case it is an `if`, whose author does expect other values.
        if switch.cases.len() > 1 {
            self.excuse(switch.value, first_assigned, None);
        }
        self.end_then(if is_statement { End::Goto(exit) } else { End::Unreachable }, exit);
    }

    fn yield_value(&mut self, expr: ExprId) {
        let value = self.value(expr);
        let innermost = self.regions.iter().rev().find_map(|region| match region {
            Region::SwitchValue { result, .. } => Some(*result),
            _ => None,
        });
        if let Some(result) = innermost {
            self.copy(expr, result, value);
        }
        self.jump(|region| match region {
            Region::SwitchValue { exit, .. } => Some(*exit),
            _ => None,
        });
    }
}
