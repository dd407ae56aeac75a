//! Reads and writes.

use restitch_ir::{BinaryOp, ExprId, ExprKind, FieldKind, Modifiers, UnaryOp};

use super::Walker;
use crate::races::body::{Access, Op, Source, StallKind, State, Timing};
use crate::races::lock::{self, is_on_this};
use crate::{Class, MethodId, Target};

impl Walker<'_> {
    pub(super) fn expr(&mut self, expr: ExprId) {
        let file = self.file;
        match &file[expr].kind {
            ExprKind::Local(local) => {
                self.log.push(Source::Variable(*local));
                self.log.extend(self.variables.get(local).into_iter().flatten());
                self.read(expr);
            }
            ExprKind::Name(_) => self.read(expr),
            ExprKind::Member { object, name, .. } => {
                let is_fixed =
                    ["length", "Comparer", "SyncRoot", "IsReadOnly"].contains(&name.as_str());
                match is_fixed || *name == "Length" && self.is_array(*object) {
                    true => self.expr(*object),
                    false => self.look_into(*object, expr),
                }
                self.read(expr);
                self.library_step(expr, &[]);
            }
            ExprKind::Index { object, args, .. } => {
                args.iter().for_each(|arg| self.expr(arg.value));
                self.look_into(*object, expr);
                self.accessor(expr, false);
            }
            ExprKind::Assign { op, target, value } => self.assign(expr, *op, *target, *value),
            ExprKind::Unary { op, operand } if is_step(*op) => {
                let sources = self.value(*operand);
                self.write(*operand, expr, Op::Update, sources);
            }
            ExprKind::Conditional { condition, then, otherwise } => {
                let tests = self.tests.len();
                self.condition(*condition, self.polling);
                self.expr(*then);
                self.expr(*otherwise);
                self.tests.truncate(tests);
            }
            ExprKind::Binary { op: BinaryOp::Coalesce, left, right } => {
                let tests = self.tests.len();
                self.condition(*left, false);
                self.expr(*right);
                self.tests.truncate(tests);
            }
            ExprKind::Await(task) => self.suspend(expr, *task),
            ExprKind::Call(call) => self.call(expr, call),
            ExprKind::New(new) => self.create(expr, new),
            ExprKind::Invoke { .. } => {
                let mark = self.log.len();
                self.children(expr.into());
                self.stall(StallKind::Unknown, expr, &self.since(mark));
            }
            ExprKind::Lambda(_) | ExprKind::MethodRef { .. } => {
                self.hand_over(expr, &Timing::Later);
            }
            _ => self.children(expr.into()),
        }
    }

    /// Evaluates `object`, whose contents `action` then reads.
    pub(super) fn look_into(&mut self, object: ExprId, action: ExprId) {
        self.expr(object);
        self.record(object, action, true, Op::Read, Vec::new());
    }

    fn read(&mut self, expr: ExprId) {
        self.record(expr, expr, false, Op::Read, Vec::new());
        self.accessor(expr, false);
        if self.semantics.target(expr) == Target::Unknown && self.is_method_group(expr) {
            self.refer(expr, &Timing::Later);
        }
    }

    fn suspend(&mut self, expr: ExprId, task: ExprId) {
        let mut awaited = self.file.peel(task);
        while let ExprKind::Call(call) = &self.file[awaited].kind
            && let (Some(inner), true) = (call.receiver, call.name == "ConfigureAwait")
        {
            awaited = inner;
        }
        self.awaited = Some(awaited);
        let held = self.held.clone();
        let inputs = self.value(task);
        // The lock that this very `await` takes is not held while it waits.
        let after = std::mem::replace(&mut self.held, held);
        self.stall(StallKind::Await, expr, &inputs);
        self.held = after;
        self.has_waited |= lock::operation(self.semantics, awaited).is_none();
    }

    fn assign(&mut self, expr: ExprId, op: Option<BinaryOp>, target: ExprId, value: ExprId) {
        let tests = self.tests.len();
        let mark = self.log.len();
        match op {
            Some(BinaryOp::Coalesce) => self.condition(target, false),
            Some(_) => self.expr(target),
            None => self.locate(target),
        }
        let is_update = op.is_some_and(|op| op != BinaryOp::Coalesce);
        let mark = if is_update { mark } else { self.log.len() };
        self.expr(value);
        let op = if is_update { Op::Update } else { Op::Store };
        let first = self.body.accesses.len();
        self.write(target, expr, op, self.since(mark));
        for access in &mut self.body.accesses[first..] {
            access.stored = self.semantics.class_of(value);
        }
        self.tests.truncate(tests);
    }

    /// Evaluates what a target is found by, without reading the target.
    pub(super) fn locate(&mut self, target: ExprId) {
        let (file, target) = (self.file, self.file.peel(target));
        match &file[target].kind {
            ExprKind::Member { .. } | ExprKind::Index { .. } => self.children(target.into()),
            ExprKind::Tuple(parts) => parts.iter().for_each(|&part| self.locate(part)),
            _ => {}
        }
    }

    pub(super) fn write(&mut self, target: ExprId, action: ExprId, op: Op, sources: Vec<Source>) {
        let (file, target) = (self.file, self.file.peel(target));
        self.assign_variables(target, &sources);
        self.accessor(target, true);
        match &file[target].kind {
            ExprKind::Tuple(parts) => {
                parts.iter().for_each(|&part| self.write(part, action, op, sources.clone()));
            }
            ExprKind::Member { object, .. } | ExprKind::Index { object, .. }
                if self.state_of(target).is_none() =>
            {
                self.record(*object, action, true, op, sources);
            }
            _ => drop(self.record(target, action, false, op, sources)),
        }
    }

    pub(super) fn assign_variables(&mut self, target: ExprId, sources: &[Source]) {
        let file = self.file;
        if let ExprKind::Local(local) = &file[target].kind {
            self.aliases.remove(local);
        }
        match &file[target].kind {
            // A constant is mostly a default on one branch, beside the value from before.
            ExprKind::Local(local) | ExprKind::Declare(local) if !sources.is_empty() => {
                self.variables.insert(*local, sources.to_vec());
            }
            ExprKind::Tuple(parts) => {
                parts.iter().for_each(|&part| self.assign_variables(part, sources));
            }
            _ => {}
        }
    }

    /// Notes an access, if `expr` is state that other threads may share.
    pub(super) fn record(
        &mut self,
        expr: ExprId,
        action: ExprId,
        contents: bool,
        op: Op,
        sources: Vec<Source>,
    ) -> Option<&mut Access> {
        let expr = self.file.peel(expr);
        let state = match self.file[expr].kind {
            ExprKind::Local(local) if contents => self.aliases.get(&local).copied(),
            _ => None,
        };
        let state = state.or_else(|| self.state_of(expr))?;
        if op == Op::Read {
            self.log.push(Source::Read(self.body.accesses.len()));
        }
        self.body.accesses.push(Access {
            state,
            contents,
            op,
            atomic: false,
            expr,
            action,
            held: self.held.clone(),
            polled: self.polling,
            is_diagnostic: self.is_diagnostic,
            after_wait: self.has_waited,
            stored: self.local_contents(expr),
            sources,
            tests: if op == Op::Read { Vec::new() } else { self.tests.clone() },
        });
        self.body.accesses.last_mut()
    }

    /// What a captured variable is known to hold: the class that it is initialised with.
    fn local_contents(&self, expr: ExprId) -> Class {
        let ExprKind::Local(local) = self.file[expr].kind else { return Class::Unknown };
        self.semantics.class_of(lock::initializer(self.file, local).unwrap_or(expr))
    }

    /// A copy of any other field may be the only way left to its old object.
    pub(super) fn fixed_field(&self, expr: ExprId) -> Option<State> {
        self.state_of(self.file.peel(expr)).filter(|it| it.has(self.project, Modifiers::FINAL))
    }

    pub(super) fn state_of(&self, expr: ExprId) -> Option<State> {
        match (&self.file[expr].kind, self.semantics.target(expr)) {
            (ExprKind::Local(local), _) => {
                let own = self.file[self.body.method.index].range;
                let declared = self.file[*local].name_range;
                let is_captured = !declared.is_empty() && !own.contains(declared);
                is_captured.then_some(State::Local(self.body.method.file, *local))
            }
            (ExprKind::Name(_) | ExprKind::Member { .. }, Target::Field(field)) => {
                let decl = &self.project[field];
                let is_storage = matches!(
                    decl.kind,
                    FieldKind::Field | FieldKind::AutoProperty | FieldKind::Component
                );
                let is_ours = decl.modifiers.has(Modifiers::STATIC) || is_on_this(self.file, expr);
                let is_variable = !decl.modifiers.has(Modifiers::CONST)
                    && !decl.annotations.iter().any(|it| it.name == "ThreadStatic");
                (is_storage && is_ours && is_variable).then_some(State::Field(field))
            }
            _ => None,
        }
    }

    /// A property or indexer with a body is a call.
    fn accessor(&mut self, expr: ExprId, is_write: bool) {
        let Target::Field(field) = self.semantics.target(expr) else { return };
        let decl = &self.project[field];
        if let Some(index) = if is_write { decl.setter } else { decl.getter } {
            self.edge(MethodId { file: field.file, index }, expr, Timing::Now, &[]);
        }
    }

    fn is_array(&self, expr: ExprId) -> bool {
        self.semantics.class_of(expr) == self.semantics.basics().array
    }
}

fn is_step(op: UnaryOp) -> bool {
    use UnaryOp::{PostDecrement, PostIncrement, PreDecrement, PreIncrement};
    matches!(op, PreIncrement | PreDecrement | PostIncrement | PostDecrement)
}
