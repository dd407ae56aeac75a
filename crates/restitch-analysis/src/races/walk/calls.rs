//! Calls: of the project's code, of locks, atomics and containers, and of code that is not known.

use restitch_ir::{Arg, ArgMode, Call, ExprId, ExprKind, FieldKind, Modifiers, New};

use super::Walker;
use crate::races::body::{Edge, Op, Receiver, Source, Stall, StallKind, Timing};
use crate::races::lock::{self, Held, Mode, Operation, is_on_this};
use crate::races::words;
use crate::{Class, Convention, Fact, MethodId, Operand, Semantics, Target, Trait};

impl Walker<'_> {
    pub(super) fn call(&mut self, expr: ExprId, call: &Call) {
        let (mark, is_discarded) = (self.log.len(), self.discarded == Some(expr));
        if self.has(expr, Fact::Atomic(Operand::Arg(0))) {
            return self.interlocked(expr, call);
        }
        call.receiver.into_iter().for_each(|receiver| self.expr(receiver));
        let (before_args, held) = (self.log.len(), self.held.len());
        self.held.extend(self.guards_references(expr, call).then_some(Held::UNKNOWN));
        let is_guarding = self.held.len() > held;
        self.arguments(expr, &call.args);
        if let Some(receiver) = call.receiver {
            self.use_receiver(expr, call, receiver, self.since(before_args), is_discarded);
        }
        let inputs = self.since(mark);
        for arg in call.args.iter().filter(|arg| arg.mode != ArgMode::Value) {
            let sources = [&inputs[..], &[Source::Result(expr)]].concat();
            self.write(arg.value, expr, Op::Store, sources);
        }
        if is_guarding {
            self.held.truncate(held);
        }
        match self.semantics.target(expr) {
            Target::Library(_) => self.library_step(expr, &inputs),
            Target::Method(callee) | Target::Extension(callee) => {
                self.edge(callee, expr, Timing::Now, &inputs);
                self.ask_through(callee);
            }
            Target::Field(field) if self.project[field].kind == FieldKind::Component => {}
            _ if self.is_harmless(call) => {}
            _ => self.stall(StallKind::Unknown, expr, &inputs),
        }
        if is_discarded && self.semantics.library_member(expr).is_none() {
            self.guess_lock(call);
        }
        if is_discarded && words::checks_thread(&call.name) {
            self.body.assumed.push(Held::UNKNOWN);
        }
        self.register_singleton(expr, call);
    }

    /// Whether the call passes a variable to a helper that changes it atomically, or under a lock.
    fn guards_references(&self, expr: ExprId, call: &Call) -> bool {
        let Target::Method(callee) = self.semantics.target(expr) else { return false };
        call.args.iter().any(|arg| arg.mode != ArgMode::Value) && {
            let code = self.project.file(callee.file).source.slice(self.project[callee].range);
            code.contains("Interlocked.")
                || code.contains("Volatile.")
                || words::speaks_of_locks(code)
        }
    }

    /// A call of `isLockedByCurrentThread()` asks what that method asks.
    fn ask_through(&mut self, callee: MethodId) {
        let file = self.project.file(callee.file);
        let Some(value) = lock::returned(file, callee.index) else { return };
        if words::names_current_thread(file.text(value))
            && let Some(Operation::Query(lock)) =
                lock::operation(&Semantics::of(self.project, callee), value)
        {
            self.body.assumed.push(Held { lock, mode: Mode::Write });
        }
    }

    pub(super) fn create(&mut self, expr: ExprId, new: &New) {
        self.arguments(expr, &new.args);
        new.initializers.iter().for_each(|entry| self.expr(entry.value));
        if new.body.is_some() {
            let is_thread = self.project.is_a(self.semantics.class_of(expr), "java.lang.Thread");
            self.refer(expr, &if is_thread { self.new_thread(expr) } else { Timing::Later });
        }
    }

    fn arguments(&mut self, expr: ExprId, args: &[Arg]) {
        let timing = self.timing_of_callbacks(expr);
        let is_project = matches!(self.semantics.target(expr), Target::Method(_));
        for arg in args {
            match arg.mode {
                ArgMode::Out => self.locate(arg.value),
                _ if self.pass_callback(
                    expr,
                    arg.value,
                    &self.timing_of_argument(expr, arg.value, &timing),
                ) => {}
                _ if is_project || !self.reads_its_arguments(expr) => self.expr(arg.value),
                _ => self.look_into(arg.value, expr),
            }
        }
    }

    /// Containers copy what they are given, and pure members look at it; others may just keep it.
    fn reads_its_arguments(&self, expr: ExprId) -> bool {
        let class = match &self.file[expr].kind {
            _ if lock::operation(self.semantics, expr).is_some() => return false,
            ExprKind::Call(call) if words::starts_with_any(&call.name, &["unmodifiable"]) => {
                return false;
            }
            ExprKind::Call(call) => call.receiver.map(|it| self.semantics.class_of(it)),
            _ => Some(self.semantics.class_of(expr)),
        };
        self.has(expr, Fact::Pure)
            || self.has(expr, Fact::Dereferences(Operand::Arg(0)))
            || class.is_some_and(|class| self.project.has_trait(class, Trait::Container))
    }

    fn use_receiver(
        &mut self,
        expr: ExprId,
        call: &Call,
        receiver: ExprId,
        sources: Vec<Source>,
        is_discarded: bool,
    ) {
        let (class, name) = (self.semantics.class_of(receiver), call.name.as_str());
        let is_atomic = self.project.has_trait(class, Trait::Atomic);
        let verb = name.strip_prefix("Try").unwrap_or(name);
        let op = match name {
            _ if is_atomic => words::atomic_op(name),
            "putIfAbsent" | "TryAdd" if !is_discarded => Op::Exchange,
            "put" | "putIfAbsent" | "TryAdd" => Op::Store,
            _ if self.project.library().follows(Convention::Mutates, verb) => Op::Update,
            // What the object's own code does for no result, it presumably does to the object.
            _ if is_discarded
                && !matches!(class, Class::Library(_))
                && call.name != "forEach"
                && !self.project.has_trait(class, Trait::Container) =>
            {
                Op::Update
            }
            _ => Op::Read,
        };
        let stored = call.args.last().map(|arg| self.semantics.class_of(arg.value));
        if let Some(access) = self.record(receiver, expr, true, op, sources) {
            access.atomic = is_atomic;
            if access.stored == Class::Unknown {
                access.stored = stored.unwrap_or_default();
            }
        }
    }

    /// `Interlocked.Add(ref total, 1)` and the like.
    fn interlocked(&mut self, expr: ExprId, call: &Call) {
        let Some((first, rest)) = call.args.split_first() else { return };
        self.locate(first.value);
        let mark = self.log.len();
        rest.iter().for_each(|arg| self.expr(arg.value));
        let (op, sources) = (words::atomic_op(&call.name), self.since(mark));
        if let Some(access) = self.record(first.value, expr, false, op, sources) {
            access.atomic = true;
        }
    }

    pub(super) fn library_step(&mut self, expr: ExprId, inputs: &[Source]) {
        let Some(member) = self.semantics.library_member(expr) else { return };
        let owner = Class::Library(member.owner);
        let does_io = self.project.has_trait(owner, Trait::Fallible)
            && !member.has(Fact::Pure)
            && matches!(self.file[expr].kind, ExprKind::Call(_));
        match lock::operation(self.semantics, expr) {
            Some(Operation::Take(held)) => self.take(held, Some(expr)),
            Some(Operation::Release(lock)) => self.release(lock),
            Some(Operation::Query(lock)) => {
                self.body.assumed.push(Held { lock, mode: Mode::Write })
            }
            None if member.has(Fact::Blocks) || does_io => {
                self.stall(StallKind::Blocking, expr, inputs);
                self.has_waited |= member.has(Fact::Blocks);
            }
            None if member.has(Fact::CallsBack) => self.stall(StallKind::Unknown, expr, inputs),
            None => {}
        }
    }

    /// A wrapper such as `lockForWriting()` takes a lock that cannot be named.
    fn guess_lock(&mut self, call: &Call) {
        match words::lock_effect(&call.name) {
            Some(true) => self.held.push(Held::UNKNOWN),
            Some(false) => self.release(Held::UNKNOWN.lock),
            None => {}
        }
    }

    /// Whether a call that resolves to nothing is still known to run no foreign code.
    fn is_harmless(&self, call: &Call) -> bool {
        let Some(receiver) = call.receiver.map(|it| self.file.peel(it)) else { return false };
        let class = self.semantics.class_of(receiver);
        let has = |wanted| self.project.has_trait(class, wanted);
        let is_type = self.semantics.target(receiver) == Target::Unknown
            && matches!(self.file[receiver].kind, ExprKind::Name(name) if words::is_type_name(&name));
        let is_inert = matches!(class, Class::Library(_))
            && !(has(Trait::Fallible) || has(Trait::Delegate) || has(Trait::Closeable));
        // The result of one harmless step, as in `items.stream().collect(..)`.
        let continues = class == Class::Unknown
            && matches!(&self.file[receiver].kind, ExprKind::Call(inner) if self.is_harmless(inner));
        is_type || is_inert || continues || words::is_logger(self.file.text(receiver))
    }

    pub(super) fn edge(
        &mut self,
        callee: MethodId,
        expr: ExprId,
        timing: Timing,
        inputs: &[Source],
    ) {
        let receiver = self.receiver_of(callee, expr);
        self.log.push(Source::Result(expr));
        self.body.edges.push(Edge {
            callee,
            expr,
            receiver,
            timing,
            held: self.held.clone(),
            tests: self.tests.clone(),
            inputs: inputs.to_vec(),
            polled: self.polling,
        });
    }

    fn receiver_of(&self, callee: MethodId, expr: ExprId) -> Receiver {
        let object = match &self.file[expr].kind {
            _ if self.project[callee].parent.is_some() => return Receiver::This,
            _ if self.project[callee].modifiers.has(Modifiers::STATIC) => return Receiver::Static,
            ExprKind::Local(_) => Some(expr),
            _ if is_on_this(self.file, expr) => return Receiver::This,
            ExprKind::Call(call) => call.receiver,
            ExprKind::Member { object, .. }
            | ExprKind::MethodRef { object, .. }
            | ExprKind::Index { object, .. } => Some(*object),
            _ => None,
        };
        object.map_or(Receiver::Other, |object| self.variable(object))
    }

    pub(super) fn variable(&self, object: ExprId) -> Receiver {
        let object = self.file.peel(object);
        let state = match self.file[object].kind {
            ExprKind::Local(local) => Some(crate::State::Local(self.body.method.file, local)),
            _ => self.state_of(object),
        };
        state.map_or(Receiver::Other, |it| Receiver::Variable(it, self.semantics.class_of(object)))
    }

    pub(super) fn stall(&mut self, kind: StallKind, expr: ExprId, inputs: &[Source]) {
        self.log.push(Source::Result(expr));
        self.body.stalls.push(Stall { kind, expr, held: self.held.clone(), inputs: inputs.into() });
    }

    pub(super) fn has(&self, expr: ExprId, fact: Fact) -> bool {
        self.semantics.library_member(expr).is_some_and(|member| member.has(fact))
    }
}
