//! Functions that are handed to other code, and the threads that they then run on.

use restitch_core::{Language, TextRange};
use restitch_ir::{Call, ExprId, ExprKind, MethodKind, Modifiers, Name};

use super::Walker;
use crate::library::Role;
use crate::races::body::{Cause, Op, Receiver, Start, State, Timing};
use crate::races::lock::{self, Held};
use crate::races::words;
use crate::{Class, Convention, Fact, MethodId, Target, Trait};

impl Walker<'_> {
    /// When the functions that are passed to the call or creation `expr` run.
    pub(super) fn timing_of_callbacks(&self, expr: ExprId) -> Timing {
        let range = self.file.range(expr);
        if self.is_parallel(expr) {
            return self.started(range, Cause::ManyThreads, range.start);
        }
        if self.has(expr, Fact::Spawns) && self.awaited != Some(expr) {
            return self.new_thread(expr);
        }
        let on_container = self.receiver_class(expr).is_some_and(|class| {
            matches!(class, Class::Library(_)) && self.project.has_trait(class, Trait::Container)
        });
        let is_inline = on_container || self.has(expr, Fact::Each) || self.has(expr, Fact::Pure);
        if is_inline { Timing::Now } else { Timing::Later }
    }

    pub(super) fn new_thread(&self, expr: ExprId) -> Timing {
        let range = self.file.range(expr);
        match self.loops.last().filter(|_| !self.is_serial(expr) && !self.has(expr, Fact::Blocks)) {
            Some(repeated) if !self.waits_in(*repeated) => {
                self.started(range, Cause::ManyThreads, repeated.start)
            }
            _ => self.started(range, Cause::OneThread, range.start),
        }
    }

    /// A call that starts its functions and waits for them gives each a thread of its own.
    pub(super) fn timing_of_argument(&self, expr: ExprId, arg: ExprId, timing: &Timing) -> Timing {
        match timing {
            Timing::Started(start) if self.has(expr, Fact::Blocks) => {
                // The range reaches outside the function, so that it lies in the method that
                // starts it.
                let range = TextRange::new(start.range.start, self.file.range(arg).end);
                Timing::Started(Start { range, ..start.clone() })
            }
            _ => timing.clone(),
        }
    }

    fn started(&self, range: TextRange, cause: Cause, own_from: u32) -> Timing {
        let member = self.project[self.semantics.member].range;
        let captured = TextRange::new(member.start.min(own_from), own_from);
        Timing::Started(Start { file: self.body.method.file, range, cause, captured, given: None })
    }

    /// A parallel loop, or a stage of a parallel stream.
    fn is_parallel(&self, expr: ExprId) -> bool {
        let ExprKind::Call(call) = &self.file[expr].kind else { return false };
        self.has(expr, Fact::Parallel)
            || !words::starts_with_any(&call.name, words::ORDERED_STAGES)
                && call.receiver.is_some_and(|source| self.is_parallel(source))
    }

    /// Whether the executor that `expr` submits to was made with one thread.
    fn is_serial(&self, expr: ExprId) -> bool {
        let ExprKind::Call(call) = &self.file[expr].kind else { return false };
        let made_by = match call.receiver.map(|executor| self.variable(executor)) {
            Some(Receiver::Variable(State::Local(_, local), _)) => {
                lock::initializer(self.file, local).map(|value| self.file.text(value))
            }
            Some(Receiver::Variable(State::Field(field), _)) => {
                let value = lock::assigned_value(self.project, field);
                value.map(|value| self.project.file(field.file).text(value))
            }
            _ => None,
        };
        made_by.is_some_and(|code| code.contains("SingleThread") || code.contains("Pool(1)"))
    }

    /// Whether a loop waits for each thread or task before it starts the next.
    fn waits_in(&self, repeated: TextRange) -> bool {
        let is_own = |range| self.file.method_at(range) == self.file.method_at(repeated);
        self.file.exprs.iter().filter(|(_, it)| repeated.contains(it.range)).any(|(id, it)| {
            let is_join = self.has(id, Fact::Blocks)
                && self.receiver_class(id).is_some_and(|class| {
                    self.project.has_trait(class, Trait::Joinable)
                        && !self.file.text(id).to_lowercase().contains("sleep")
                });
            let awaits_variable = matches!(it.kind, ExprKind::Await(task)
                if matches!(self.file[task].kind, ExprKind::Local(_)));
            (is_join || awaits_variable) && is_own(it.range)
        })
    }

    fn receiver_class(&self, expr: ExprId) -> Option<Class> {
        let receiver = match &self.file[expr].kind {
            ExprKind::Call(call) => call.receiver?,
            ExprKind::Member { object, .. } => *object,
            _ => return None,
        };
        Some(self.semantics.class_of(receiver))
    }

    /// Evaluates `arg` of the call `expr` if it is a function, and says whether it was.
    pub(super) fn pass_callback(&mut self, expr: ExprId, arg: ExprId, timing: &Timing) -> bool {
        let arg = self.without_delegate(arg);
        let is_function =
            matches!(self.file[arg].kind, ExprKind::Lambda(_) | ExprKind::MethodRef { .. })
                || self.is_method_group(arg);
        if !is_function {
            let Timing::Started(start) = timing else { return false };
            self.expr(arg);
            self.start_object(arg, start);
            return true;
        }
        // The project's own methods and concurrent containers may run it under a lock.
        let is_own_call =
            matches!(&self.file[expr].kind, ExprKind::Call(call) if call.receiver.is_none());
        let may_lock = matches!(self.semantics.target(expr), Target::Method(_))
            || is_own_call && self.semantics.target(expr) == Target::Unknown
            || self
                .receiver_class(expr)
                .is_some_and(|it| self.project.has_trait(it, Trait::ThreadSafe));
        let held = self.held.clone();
        self.held
            .extend((may_lock && !matches!(timing, Timing::Started(_))).then_some(Held::UNKNOWN));
        let loops = self.loops.len();
        self.loops.extend(self.has(expr, Fact::Each).then(|| self.file.range(arg)));
        self.hand_over(arg, timing);
        self.loops.truncate(loops);
        self.held = held;
        true
    }

    /// The function in `new ThreadStart(f)` or `(Action) f`.
    fn without_delegate(&self, arg: ExprId) -> ExprId {
        let arg = self.file.peel(arg);
        match &self.file[arg].kind {
            ExprKind::Cast { value, .. } => self.without_delegate(*value),
            ExprKind::New(new)
                if self.project.has_trait(self.semantics.class_of(arg), Trait::Delegate) =>
            {
                new.args.first().map_or(arg, |inner| inner.value)
            }
            _ => arg,
        }
    }

    /// Evaluates a lambda, method reference or method group.
    pub(super) fn hand_over(&mut self, function: ExprId, timing: &Timing) {
        match self.file[function].kind {
            ExprKind::Lambda(index) if *timing == Timing::Now => {
                return self.scoped(self.file[index].body.into_iter());
            }
            ExprKind::Lambda(index) => Walker::run(self.semantics, index, self.finished),
            ExprKind::MethodRef { object, name } | ExprKind::Member { object, name, .. } => {
                self.expr(object);
                self.change_by_reference(function, object, name, timing);
            }
            _ => {}
        }
        self.refer(function, timing);
    }

    /// `list::add` changes the list.
    fn change_by_reference(&mut self, function: ExprId, object: ExprId, name: Name, when: &Timing) {
        if *when == Timing::Now && self.project.library().follows(Convention::Mutates, &name) {
            self.record(object, function, true, Op::Update, Vec::new());
        }
    }

    /// Notes that the methods which `function` stands for will be called.
    pub(super) fn refer(&mut self, function: ExprId, timing: &Timing) {
        for callee in self.methods_behind(function) {
            self.edge(callee, function, timing.clone(), &[]);
        }
    }

    fn methods_behind(&self, function: ExprId) -> Vec<MethodId> {
        let here = |index| MethodId { index, ..self.body.method };
        match &self.file[function].kind {
            ExprKind::Lambda(index) => vec![here(*index)],
            ExprKind::New(new) => {
                new.body.iter().flat_map(|&ty| &self.file[ty].methods).map(|&it| here(it)).collect()
            }
            ExprKind::MethodRef { object, name } | ExprKind::Member { object, name, .. } => {
                self.methods_in(self.semantics.class_of(*object), *name)
            }
            ExprKind::Name(name) => {
                let member = self.project[self.semantics.member].range;
                let local = self.file.methods.iter().find(|(_, it)| {
                    it.name == *name && it.parent.is_some() && member.contains(it.range)
                });
                let own = || self.methods_in(Class::Project(self.semantics.owner), *name);
                local.map_or_else(own, |(index, _)| vec![here(index)])
            }
            _ => Vec::new(),
        }
    }

    fn methods_in(&self, class: Class, name: Name) -> Vec<MethodId> {
        let declared = self.project.lineage(class).iter().filter_map(|class| match class {
            Class::Project(owner) => Some(self.project.methods_named(*owner, name)),
            _ => None,
        });
        let nearest = declared.into_iter().find(|methods| !methods.is_empty()).unwrap_or_default();
        nearest.iter().copied().filter(|&it| self.project[it].kind == MethodKind::Method).collect()
    }

    pub(super) fn is_method_group(&self, expr: ExprId) -> bool {
        self.file.language() == Language::CSharp
            && matches!(self.file[expr].kind, ExprKind::Name(_) | ExprKind::Member { .. })
            && self.semantics.target(expr) == Target::Unknown
            && !self.methods_behind(expr).is_empty()
    }

    /// Starts a task that is a variable, `this`, or a new object with a `run` method.
    fn start_object(&mut self, task: ExprId, start: &Start) {
        let (mut start, mut made) = (start.clone(), task);
        if let ExprKind::Local(local) = self.file[task].kind {
            made = lock::initializer(self.file, local).map_or(task, |it| self.file.peel(it));
        }
        let given = match &self.file[made].kind {
            ExprKind::Lambda(_) | ExprKind::MethodRef { .. } => None,
            ExprKind::New(new) if new.body.is_some() => None,
            ExprKind::New(new) => Some(&*new.args),
            _ => Some(&[][..]),
        };
        let Some(given) = given else { return self.refer(made, &Timing::Started(start)) };
        let is_common = |expr: ExprId| match self.variable(expr) {
            Receiver::Variable(State::Local(_, local), _) => {
                start.captured.contains(self.file[local].name_range)
            }
            Receiver::Variable(..) => true,
            _ => matches!(self.file[expr].kind, ExprKind::This(_)),
        };
        if !is_common(task) {
            let common = given.iter().filter(|arg| is_common(arg.value));
            let classes = common.map(|arg| self.semantics.class_of(arg.value));
            start.given = Some(classes.filter_map(|it| self.project.class_name(it)).collect());
        }
        for name in ["run", "call"] {
            for callee in self.methods_in(self.semantics.class_of(made), name.into()) {
                self.edge(callee, task, Timing::Started(start.clone()), &[]);
                // Who shares the object is settled by `start`.
                self.body.edges.last_mut().into_iter().for_each(|it| it.receiver = Receiver::This);
            }
        }
    }

    /// After `services.AddSingleton<T>()`, every request thread may call the methods of `T`.
    pub(super) fn register_singleton(&mut self, expr: ExprId, call: &Call) {
        let roles = self.project.library().roles();
        if !roles.methods(self.file.language(), Role::RegistersSingleton).contains(&call.name) {
            return;
        }
        let named = call.type_args.last().map(|written| self.semantics.resolve(written).class);
        let passed = call.args.last().map(|arg| self.semantics.class_of(arg.value));
        let Some(Class::Project(service)) = named.or(passed) else { return };
        let timing = self.started(self.file.range(expr), Cause::Declared, 0);
        for callee in self.project.methods_of(service) {
            let decl = &self.project[callee];
            if decl.modifiers.has(Modifiers::PUBLIC) && decl.kind != MethodKind::Constructor {
                self.edge(callee, expr, timing.clone(), &[]);
                self.body.edges.last_mut().into_iter().for_each(|it| it.receiver = Receiver::This);
            }
        }
    }
}
