//! Calls: of the project's code, of atomics and containers, and of code that is not known.

use restitch_ir::{ArgMode, ExprId, ExprKind, Modifiers};

use super::Locks;
use super::state::{Origin, Path, Sources, Value};
use crate::body::{Argument, Call, CallForm, Point, Var};
use crate::library::Role;
use crate::races::body::{Body, Edge, Op, Receiver, Source, Stall, StallKind, State, Timing};
use crate::races::lock::{Mode, Operation};
use crate::{Callee, Class, Convention, Fact, LibraryMember, MethodId, Operand, Target, Trait};

impl Locks<'_> {
    pub(super) fn call(
        &mut self,
        at: Point,
        expr: ExprId,
        call: &Call,
        path: &mut Path,
        forks: &mut Vec<Path>,
    ) {
        let callee = self.project.callee(call);
        let member = if let Callee::Described(member) = callee { Some(member) } else { None };
        let summary = match &callee {
            Callee::Declared { bodies, .. } if bodies.len() == 1 => {
                self.member.reader.summary(self.semantics.member, bodies[0], false)
            }
            _ => None,
        };
        let summary = summary.as_deref().and_then(<[Body]>::last);
        let given = self.pass_arguments(at, expr, call, member, summary, path);
        self.note_callback(call, path);
        let used = self.use_receiver(at, expr, call, given, path);
        let inputs = self.record.union(given, used);
        self.mark_log(expr, call, inputs);
        let mut sources = inputs;
        if let Callee::Declared { declared, .. } = callee
            && !matches!(call.form, CallForm::New | CallForm::Chained)
        {
            let edge = self.edge(
                at,
                declared,
                expr,
                call.receiver.map(|it| (path[it.var], it.expr)),
                path,
            );
            let (inputs, timing) =
                (self.record.sources(inputs).to_vec(), self.timing_of_task(at, expr, call));
            self.record.edge(Edge { inputs, timing, ..edge });
            sources = self.record.with(sources, Source::Result(expr));
        }
        let waited = self.member.awaits.get(&expr).filter(|_| call.awaited);
        let stalls = [
            self.stall_of(expr, call, &callee).map(|kind| (kind, expr)),
            waited.map(|&it| (StallKind::Await, it)),
        ];
        for (kind, expr) in stalls.into_iter().flatten() {
            self.record.stall(Stall {
                kind,
                expr,
                held: path.taken(),
                inputs: self.record.sources(sources).to_vec(),
            });
            sources = self.record.with(sources, Source::Result(expr));
        }
        let is_lock = member.is_some_and(|it| Operation::of(it).is_some());
        path.has_waited |=
            !is_lock && (call.awaited || member.is_some_and(|it| it.has(Fact::Blocks)));
        self.set_results(expr, call, member, sources, path);
        match (member, summary) {
            (Some(member), _) => self.operate(at, expr, call, member, path, forks),
            (_, Some(callee)) if !callee.returns.is_empty() => {
                self.apply(expr, call, &callee.returns, path, forks)
            }
            _ if call.form == CallForm::Virtual && !self.is_used(at, call.result) => {
                self.guess_lock(call, path);
                self.record.body.expects_lock |= self.suggests(Role::ChecksThread, &call.name);
            }
            _ => {}
        }
        self.register_singleton(at, expr, call, path);
    }

    /// Gives what the arguments are computed from.
    fn pass_arguments(
        &mut self,
        at: Point,
        expr: ExprId,
        call: &Call,
        member: Option<&LibraryMember>,
        summary: Option<&Body>,
        path: &mut Path,
    ) -> Sources {
        let (mut sources, reads) = (Sources::NONE, self.reads_its_arguments(call, member));
        for (position, arg) in
            call.args.iter().enumerate().filter(|(_, it)| it.mode != ArgMode::Out)
        {
            let (value, parameter) = (path[arg.var], Var::param(position));
            let is_atomic =
                member.is_some_and(|it| it.has(Fact::Atomic(Operand::Arg(0)))) && position == 0;
            self.record.body.uses_atomics |= is_atomic;
            if is_atomic && self.is_used(at, call.result) {
                self.record.answered.insert(expr);
            }
            let result = self.pass_function(at, expr, call, position, summary, path);
            let read = match summary.and_then(|it| it.op_on(parameter)) {
                Some(op) => self.pass_contents(at, expr, arg, op, path),
                None if reads => self.look_into(at, arg.var, arg.expr, expr, path),
                None => Sources::NONE,
            };
            sources = [value.sources, result, read]
                .into_iter()
                .fold(sources, |all, it| self.record.union(all, it));
            if member.is_none_or(|it| Operation::of(it).is_none()) {
                path.publish(value);
            }
        }
        sources
    }

    /// What a method of the project does to its parameter, it does to the caller's collection.
    fn pass_contents(
        &mut self,
        at: Point,
        expr: ExprId,
        arg: &Argument,
        op: Op,
        path: &Path,
    ) -> Sources {
        self.note_parameter(path[arg.var], op, path);
        let Some(subject) = self.contents_of(path[arg.var], arg.expr) else { return Sources::NONE };
        let mut access = self.access(at, subject, expr, op, Sources::NONE, path);
        access.is_passed = true;
        self.note(access)
    }

    fn note_parameter(&mut self, value: Value, op: Op, path: &Path) {
        if let Origin::Input(var) = value.origin
            && path.held.is_empty()
            && !self.record.body.parameters.contains(&(var, op))
        {
            self.record.body.parameters.push((var, op));
        }
    }

    /// Containers copy what they are given, and pure members look at it; others may just keep it.
    fn reads_its_arguments(&self, call: &Call, member: Option<&LibraryMember>) -> bool {
        let has = |fact| member.is_some_and(|it| it.has(fact));
        let class = if call.form == CallForm::New {
            Some(call.returns)
        } else {
            call.receiver.map(|it| it.class)
        };
        let is_exempt = matches!(call.target, Target::Method(_))
            || matches!(call.form, CallForm::Setter | CallForm::Property)
            || member.is_some_and(|it| Operation::of(it).is_some())
            || self.lists(Role::LiveView, &call.name);
        !is_exempt
            && (has(Fact::Pure)
                || has(Fact::Dereferences(Operand::Arg(0)))
                || class.is_some_and(|it| self.project.has_trait(it, Trait::Container)))
    }

    /// Gives what the receiver, and what the call reads of it, is computed from.
    fn use_receiver(
        &mut self,
        at: Point,
        expr: ExprId,
        call: &Call,
        given: Sources,
        path: &mut Path,
    ) -> Sources {
        let Some(receiver) = call.receiver else { return Sources::NONE };
        let (object, is_atomic) =
            (path[receiver.var], self.project.has_trait(receiver.class, Trait::Atomic));
        if object.made_by().is_some_and(|it| path.held.iter().any(|hold| hold.scope == Some(it)))
            && self.closes(call)
        {
            path.leave_scope(expr, object);
        }
        let op = match (call.form, call.args.last()) {
            (CallForm::Setter, Some(value)) => {
                self.store_element(at, expr, receiver.var, value.var, path);
                Op::Store
            }
            (CallForm::Property, _) if self.is_constant_member(call, receiver) => {
                return object.sources;
            }
            (CallForm::Property, _) => Op::Read,
            _ => self.op_on_receiver(at, call, receiver.class, path),
        };
        if self.project.has_trait(receiver.class, Trait::Container) {
            self.note_parameter(object, op, path);
        }
        let is_own =
            matches!(call.target, Target::Method(_)) && !self.suggests(Role::Starts, &call.name);
        if !is_own
            && call.form != CallForm::Property
            && !self.project.has_trait(receiver.class, Trait::Lock)
        {
            path.publish(object);
        }
        let subject =
            self.contents_of(object, receiver.expr).filter(|_| call.form != CallForm::Setter);
        let Some(subject) = subject else { return object.sources };
        let mut access = self.access(at, subject, expr, op, given, path);
        (access.atomic, access.is_answered) = (is_atomic, self.is_used(at, call.result));
        if let (Class::Unknown, Some(last)) = (access.stored, call.args.last()) {
            access.stored = last.class;
        }
        access.stores_new = call.args.last().is_some_and(|it| self.is_new(path[it.var]));
        let read = self.note(access);
        self.record.union(object.sources, read)
    }

    fn op_on_receiver(&self, at: Point, call: &Call, class: Class, path: &Path) -> Op {
        let (name, is_used) = (call.name.as_str(), self.is_used(at, call.result));
        let is_listed = |role| self.lists(role, name);
        if self.project.has_trait(class, Trait::Atomic) {
            // One attempt to swap in a computed value, whose failure nobody sees, loses it.
            let given = call.args.last().map_or(Sources::NONE, |it| path[it.var].sources);
            let is_computed =
                self.record.sources(given).iter().any(|it| matches!(it, Source::Read(_)));
            return match self.op_of_atomic(name) {
                Op::Exchange if !is_used && is_computed => Op::Store,
                op => op,
            };
        }
        let is_container = self.project.has_trait(class, Trait::Container);
        match () {
            _ if matches!(self.project.callee(call), Callee::Described(it) if it.has(Fact::Pure)) => {
                Op::Read
            }
            _ if is_listed(Role::Exchanges) && is_used => Op::Exchange,
            _ if is_listed(Role::Exchanges) || is_listed(Role::Puts) => Op::Store,
            _ if self
                .project
                .library()
                .follows(Convention::Mutates, name.strip_prefix("Try").unwrap_or(name)) =>
            {
                Op::Update
            }
            // What the object's own code does for no result, it presumably does to the object.
            _ if !is_used && !is_container && !matches!(class, Class::Library(_)) => Op::Update,
            _ => Op::Read,
        }
    }

    fn is_constant_member(&self, call: &Call, receiver: Argument) -> bool {
        let is_array = receiver.class == self.semantics.basics().array;
        self.lists(Role::Constant, &call.name) || is_array && call.args.is_empty()
    }

    /// Whether a type of the library that the receiver extends is closed by a method of this name.
    fn closes(&self, call: &Call) -> bool {
        let library = self.project.library();
        let lineage = call.receiver.map_or(&[][..], |it| self.project.lineage(it.class));
        lineage.iter().any(|class| {
            matches!(*class, Class::Library(ty) if library.overloads(ty, call.name).iter().any(|&it| library.member(it).has(Fact::Closes(Operand::This))))
        })
    }

    fn set_results(
        &mut self,
        expr: ExprId,
        call: &Call,
        member: Option<&LibraryMember>,
        sources: Sources,
        path: &mut Path,
    ) {
        let has = |fact| member.is_some_and(|it| it.has(fact));
        let side = [(Fact::Reader, Mode::Read), (Fact::Writer, Mode::Write)]
            .into_iter()
            .find(|it| has(it.0));
        let is_delegate =
            call.form == CallForm::New && self.project.has_trait(call.returns, Trait::Delegate);
        let result = match (side, call.receiver, call.args.first()) {
            (Some((_, mode)), Some(whole), _) => Value { side: Some(mode), ..path[whole.var] },
            (_, _, Some(function)) if is_delegate => path[function.var],
            _ => Value { is_owned: call.form == CallForm::New, ..expr.into() },
        };
        for arg in call.args.iter().filter(|it| it.mode != ArgMode::Value) {
            path[arg.var] = Value::computed(self.record.with(sources, Source::Result(expr)));
        }
        path[call.result] = Value { sources, ..result };
    }

    fn stall_of(&self, expr: ExprId, call: &Call, callee: &Callee) -> Option<StallKind> {
        let is_written =
            matches!(self.file[expr].kind, ExprKind::Call(_) | ExprKind::Invoke { .. });
        match callee {
            Callee::Described(member) => {
                let is_fallible =
                    self.project.has_trait(Class::Library(member.owner), Trait::Fallible);
                let does_io = is_fallible && is_written && !member.has(Fact::Pure);
                let is_call = call.form != CallForm::New && Operation::of(member).is_none();
                let kinds = [
                    (member.has(Fact::Blocks) || does_io, StallKind::Blocking),
                    (member.has(Fact::CallsBack), StallKind::Unknown),
                ];
                kinds.into_iter().find(|it| it.0 && is_call).map(|it| it.1)
            }
            Callee::Unknown if is_written && call.name != "await" && !self.is_harmless(expr) => {
                Some(StallKind::Unknown)
            }
            Callee::Unknown | Callee::Declared { .. } | Callee::Implicit => None,
        }
    }

    /// Whether a call that resolves to nothing still looks as if it ran no foreign code.
    fn is_harmless(&self, expr: ExprId) -> bool {
        let ExprKind::Call(call) = &self.file[expr].kind else { return false };
        let Some(receiver) = call.receiver.map(|it| self.file.peel(it)) else { return false };
        let class = self.semantics.class_of(receiver);
        let has = |wanted| self.project.has_trait(class, wanted);
        let is_type = self.semantics.target(receiver) == Target::Unknown
            && matches!(self.file[receiver].kind, ExprKind::Name(name) if name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase));
        let is_inert = matches!(class, Class::Library(_))
            && !(has(Trait::Fallible) || has(Trait::Delegate) || has(Trait::Closeable));
        // The result of one harmless step, as in `items.stream().collect(..)`.
        let continues = class == Class::Unknown && self.is_harmless(receiver);
        is_type || is_inert || continues || self.is_logger(receiver)
    }

    fn is_logger(&self, receiver: ExprId) -> bool {
        let name = match &self.file[self.file.peel(receiver)].kind {
            ExprKind::Name(name) | ExprKind::Member { name, .. } => *name,
            ExprKind::Local(local) => self.file[*local].name,
            ExprKind::Call(call) => call.name,
            _ => return false,
        };
        self.suggests(Role::Logger, &name)
    }

    fn mark_log(&mut self, expr: ExprId, call: &Call, inputs: Sources) {
        let ExprKind::Call(written) = &self.file[expr].kind else { return };
        if inputs != Sources::NONE
            && !call.args.is_empty()
            && written.receiver.is_some_and(|it| self.is_logger(it))
        {
            self.mark_assertion(expr);
        }
    }

    /// A plain call of `callee`, on `object` and the expression that names it.
    pub(super) fn edge(
        &self,
        at: Point,
        callee: MethodId,
        expr: ExprId,
        object: Option<(Value, ExprId)>,
        path: &Path,
    ) -> Edge {
        let decl = &self.project[callee];
        let receiver = match object {
            _ if decl.parent.is_some() => Receiver::This,
            _ if decl.modifiers.has(Modifiers::STATIC) => Receiver::Static,
            Some((value, mention)) => self.receiver(value, mention),
            None => Receiver::This,
        };
        Edge {
            callee,
            expr,
            receiver,
            timing: Timing::Now,
            held: path.locks(),
            may_hold: path.taken(),
            tests: self.tests(at, path),
            inputs: Vec::new(),
            is_repeated: self.graph[at.block].in_loop,
            polled: false,
            is_on_new: object.is_some_and(|(value, _)| value.is_owned),
            after_wait: path.has_waited,
        }
    }

    pub(super) fn receiver(&self, value: Value, mention: ExprId) -> Receiver {
        let mention = self.file.peel(mention);
        let state = match self.file[mention].kind {
            _ if value.origin == Origin::Input(Var::THIS) => return Receiver::This,
            ExprKind::Local(local) => Some(State::Local(self.graph.method.file, local)),
            _ => self.record.places.get(&mention).copied(),
        };
        state.map_or(Receiver::Other, |it| Receiver::Variable(it, self.semantics.class_of(mention)))
    }

    pub(super) fn can_fail(&self, call: &Call) -> bool {
        match self.project.callee(call) {
            Callee::Described(member) if Operation::of(member).is_some() => {
                member.has(Fact::Fallible)
            }
            Callee::Described(member) => !member.has(Fact::Pure),
            Callee::Declared { .. } | Callee::Implicit | Callee::Unknown => true,
        }
    }

    /// Whether anything reads the temporary `var` that the instruction at `at` has set.
    pub(super) fn is_used(&self, at: Point, var: Var) -> bool {
        let block = &self.graph[at.block];
        for instr in &block.instrs[at.index as usize + 1..] {
            let mut is_read = false;
            instr.op.for_each_read(|it| is_read |= it == var);
            if is_read || instr.op.writes(var) {
                return is_read;
            }
        }
        block.end.reads() == Some(var)
    }

    pub(super) fn lists(&self, role: Role, name: &str) -> bool {
        self.project.library().lists(self.file.language(), role, name)
    }

    pub(super) fn suggests(&self, role: Role, name: &str) -> bool {
        self.project.library().roles().has_method(self.file.language(), role, name)
    }
}
