//! Functions that are handed to other code, and the threads that they then run on.

use restitch_core::{Language, TextRange};
use restitch_ir::{CONSTRUCTOR, ExprId, ExprKind, Literal, LocalId, MethodKind, Modifiers, Name};

use super::record::Closure;
use super::state::{Origin, Path, Sources, Value};
use super::{Hold, Locks, Surroundings};
use crate::body::{self, Argument, Call, Point, Var};
use crate::library::Role;
use crate::races::body::{Body, Cause, Edge, Op, Receiver, Start, State, Timing};
use crate::races::lock::{self, Held};
use crate::races::phase::open_methods;
use crate::{Class, Convention, Fact, MethodId, Target, Trait};

impl Locks<'_> {
    pub(super) fn closure(
        &mut self,
        at: Point,
        expr: ExprId,
        closure: &body::Closure,
        path: &mut Path,
    ) -> Value {
        let captured = closure.captured.iter().map(|&(local, var)| (local, path[var])).collect();
        self.note_function(at, expr, captured, path);
        let object = closure.object.map(|it| path[it]).unwrap_or_default();
        path.publish(object);
        let is_thread = self.project.is_a(self.semantics.class_of(expr), "java.lang.Thread");
        if is_thread && closure.object.is_some() {
            self.refer(at, expr, &self.new_thread(at, expr, None), path);
        }
        Value { sources: object.sources, ..expr.into() }
    }

    /// Until a call shows when the function `expr` runs, it may do so at any time.
    pub(super) fn note_function(
        &mut self,
        at: Point,
        expr: ExprId,
        captured: Vec<(LocalId, Value)>,
        path: &Path,
    ) {
        if self.record.closure_at(expr).is_none() {
            let later = self.edges_to(at, expr, &Timing::Later, path);
            self.record.closures.push(Closure { expr, captured, later, inlined: None });
        }
    }

    /// Follows the argument at `position`, if it is a function or a task. Gives what it returns.
    pub(super) fn pass_function(
        &mut self,
        at: Point,
        expr: ExprId,
        call: &Call,
        position: usize,
        summary: Option<&Body>,
        path: &mut Path,
    ) -> Sources {
        let arg = call.args[position];
        let function = path[arg.var].made_by().filter(|&it| self.record.closure_at(it).is_some());
        if self.project.has_trait(call.returns, Trait::Delegate)
            && call.receiver.is_none()
            && call.name == CONSTRUCTOR
        {
            return Sources::NONE;
        }
        let around =
            summary.and_then(|it| it.calls_back.iter().find(|it| it.0 == Var::param(position)));
        if let (Some((_, held)), Origin::Input(var)) = (around, path[arg.var].origin) {
            let inner = held.iter().map(|&hold| self.seen_by_caller(hold, call, path));
            let held: Vec<_> = path.held.iter().copied().chain(inner).collect();
            self.calls_back(var, &held);
        }
        let starts = self.has(expr, Fact::Spawns) || self.has(expr, Fact::Parallel);
        if function.is_none() && !starts {
            return Sources::NONE;
        }
        let timing = self.timing_of(at, expr, call, arg);
        let Some(function) = function else {
            if let Timing::Started(start) = timing {
                self.start_object(at, arg, start, path);
            }
            return Sources::NONE;
        };
        let mut inside = path.clone();
        let timing = match (around, timing) {
            (Some((_, held)), Timing::Later) if !held.is_empty() => {
                inside.held.extend(held.iter().map(|&hold| self.seen_by_caller(hold, call, path)));
                Timing::Now
            }
            (_, timing @ Timing::Started(_)) => timing,
            (_, Timing::Later) if self.suggests(Role::Listens, &call.name) => {
                inside.held.clear();
                Timing::Later
            }
            (_, timing) => {
                inside.held.extend(
                    self.may_lock(call).then_some(Hold { is_found: true, ..Held::UNKNOWN.into() }),
                );
                timing
            }
        };
        match self.file[function].kind {
            ExprKind::Lambda(_) if timing == Timing::Now => {
                return self.run_in_place(at, expr, function, &inside);
            }
            ExprKind::MethodRef { object, name } | ExprKind::Member { object, name, .. }
                if timing == Timing::Now =>
            {
                self.change_by_reference(at, function, object, name, &inside);
            }
            _ => {}
        }
        self.refer(at, function, &timing, &inside);
        Sources::NONE
    }

    /// A parameter that is called under a lock, as in `withLock(action)`.
    pub(super) fn note_callback(&mut self, call: &Call, path: &Path) {
        let Some(Origin::Input(var)) = call.receiver.map(|it| path[it.var].origin) else { return };
        self.calls_back(var, &path.held);
    }

    fn calls_back(&mut self, var: Var, held: &[Hold]) {
        let known = &mut self.record.body.calls_back;
        let held = held.iter().map(|&it| Hold { scope: None, ..it });
        match known.iter_mut().find(|(other, _)| *other == var) {
            Some((_, always)) => always.retain(|it| held.clone().any(|hold| hold == *it)),
            None => known.push((var, held.collect())),
        }
    }

    /// The project's own methods and concurrent containers may run a function under a lock.
    fn may_lock(&self, call: &Call) -> bool {
        let is_on = |wanted: &dyn Fn(&Argument) -> bool| call.receiver.as_ref().is_some_and(wanted);
        matches!(call.target, Target::Method(_))
            || call.target == Target::Unknown && is_on(&|it| it.var == Var::THIS)
            || is_on(&|it| self.project.has_trait(it.class, Trait::ThreadSafe))
    }

    fn run_in_place(&mut self, at: Point, call: ExprId, lambda: ExprId, path: &Path) -> Sources {
        let (ExprKind::Lambda(index), Some(closure)) =
            (&self.file[lambda].kind, self.record.closure_at(lambda))
        else {
            return Sources::NONE;
        };
        closure.later.clear();
        let captured = closure.captured.clone();
        let is_repeat =
            closure.inlined.replace(path.locks()).is_some_and(|before| before == path.locks());
        let Some(graph) = (!is_repeat).then(|| self.member.graph(*index)).flatten() else {
            return Sources::NONE;
        };
        let mut entry =
            Path { has_waited: path.has_waited, ..Path::entering(&graph, &path.held, self.record) };
        for (local, value) in captured {
            graph.var_of(local).into_iter().for_each(|var| entry[var] = value);
        }
        let repeated = self
            .has(call, Fact::Each)
            .then(|| self.file.range(lambda))
            .or_else(|| self.loop_around(at));
        let outer = Surroundings { tests: self.tests(at, path), repeated };
        let returns = Locks::run(self.member, &graph, self.record, entry, outer);
        returns
            .iter()
            .fold(Sources::NONE, |all, (_, result)| self.record.union(all, result.sources))
    }

    /// `list::add` changes the list.
    fn change_by_reference(
        &mut self,
        at: Point,
        function: ExprId,
        object: ExprId,
        name: Name,
        path: &Path,
    ) {
        let subject = self.contents_of(self.file.peel(object).into(), object);
        if let Some(subject) =
            subject.filter(|_| self.project.library().follows(Convention::Mutates, &name))
        {
            let access = self.access(at, subject, function, Op::Update, Sources::NONE, path);
            self.note(access);
        }
    }

    /// When `call` runs the function `arg`.
    fn timing_of(&self, at: Point, expr: ExprId, call: &Call, arg: Argument) -> Timing {
        let range = self.file.range(expr);
        let is_container = |it: Argument| {
            matches!(it.class, Class::Library(_))
                && self.project.has_trait(it.class, Trait::Container)
        };
        match () {
            _ if self.is_parallel(expr) || self.lists(Role::Serves, &call.name) => {
                self.started(range, Cause::ManyThreads, range.start)
            }
            // Each function has a thread of its own. Its range starts in the method that starts it.
            _ if self.has(expr, Fact::Spawns) && self.has(expr, Fact::Blocks) => self.started(
                TextRange::new(range.start, self.file.range(arg.expr).end),
                Cause::OneThread,
                range.start,
            ),
            _ if self.has(expr, Fact::Spawns) && !call.awaited => {
                self.new_thread(at, expr, call.receiver)
            }
            _ if self.member.joins_tasks
                && self.has(expr, Fact::Each)
                && self.gives_task(arg.expr) =>
            {
                as_tasks(self.started(range, Cause::ManyThreads, range.start))
            }
            _ if call.receiver.is_some_and(is_container)
                || self.has(expr, Fact::Each)
                || self.has(expr, Fact::Pure) =>
            {
                Timing::Now
            }
            _ => Timing::Later,
        }
    }

    fn gives_task(&self, function: ExprId) -> bool {
        self.methods_behind(self.file.peel(function)).into_iter().any(|method| {
            let result = match self.project[method].kind {
                MethodKind::Lambda => self.semantics.lambda_result(method.index),
                _ => self.project.return_type(method),
            };
            self.project[method].modifiers.has(Modifiers::ASYNC)
                || self.project.has_trait(result.class, Trait::Task)
        })
    }

    /// A loop that gathers the tasks of a call, to wait for them all, has many under way at once.
    pub(super) fn timing_of_task(&self, at: Point, expr: ExprId, call: &Call) -> Timing {
        let is_gathered = self.member.joins_tasks
            && !call.awaited
            && self.graph[at.block].in_loop
            && self.project.has_trait(call.returns, Trait::Task);
        match is_gathered.then(|| self.new_thread(at, expr, None)) {
            Some(Timing::Started(start)) if start.cause == Cause::ManyThreads => {
                as_tasks(Timing::Started(start))
            }
            _ => Timing::Now,
        }
    }

    fn new_thread(&self, at: Point, expr: ExprId, executor: Option<Argument>) -> Timing {
        let range = self.file.range(expr);
        let is_alone =
            || executor.is_some_and(|it| self.is_serial(it.expr)) || self.waits_in_loop(at);
        match self.loop_around(at).filter(|_| !is_alone()) {
            Some(repeated) => self.started(range, Cause::ManyThreads, repeated.start),
            None => self.started(range, Cause::OneThread, range.start),
        }
    }

    fn started(&self, range: TextRange, cause: Cause, own_from: u32) -> Timing {
        let member = self.project[self.semantics.member].range;
        let captured = TextRange::new(member.start.min(own_from), own_from);
        Timing::Started(Start { captured, ..Start::new(self.graph.method.file, range, cause) })
    }

    /// The source of the innermost loop around `at`.
    fn loop_around(&self, at: Point) -> Option<TextRange> {
        let ranges = self.loops.code_around(at.block).map(|it| self.file.range(it.expr));
        ranges.reduce(TextRange::cover).or(self.outer.repeated)
    }

    /// Whether the loop waits for each thread or task before it starts the next.
    fn waits_in_loop(&self, at: Point) -> bool {
        let is_join = |instr: &body::Instr| {
            let body::Op::Call(call) = &instr.op else { return false };
            let owner = self
                .semantics
                .library_member(instr.expr)
                .filter(|it| it.has(Fact::Blocks))
                .map(|it| Class::Library(it.owner));
            // `Thread.sleep` waits for no thread.
            let is_for_one =
                |class| call.receiver.is_some() || self.project.has_trait(class, Trait::Task);
            call.name == "await"
                || owner
                    .is_some_and(|it| self.project.has_trait(it, Trait::Joinable) && is_for_one(it))
        };
        match self.graph[at.block].in_loop {
            true => self.loops.code_around(at.block).any(is_join),
            false => self.graph.instrs().any(|(_, it)| is_join(it)),
        }
    }

    /// A parallel loop, or a stage of a parallel stream.
    fn is_parallel(&self, expr: ExprId) -> bool {
        let ExprKind::Call(call) = &self.file[expr].kind else { return false };
        self.has(expr, Fact::Parallel)
            || call.receiver.is_some_and(|it| self.is_parallel(it))
                && !self.suggests(Role::Ordered, &call.name)
    }

    /// Whether `executor` was made with one thread.
    fn is_serial(&self, executor: ExprId) -> bool {
        let made = match self.receiver(Value::default(), executor) {
            Receiver::Variable(State::Local(_, local), _) => {
                lock::initializer(self.file, local).map(|it| (self.file, it))
            }
            Receiver::Variable(State::Field(field), _) => lock::assigned_value(self.project, field)
                .map(|it| (&**self.project.file(field.file), it)),
            _ => None,
        };
        made.is_some_and(|(file, value)| {
            file.exprs_in(value).into_iter().any(|it| {
                matches!(&file[it].kind, ExprKind::Call(call) if self.suggests(Role::Serial, &call.name)
                    || call.args.first().is_some_and(|size| matches!(file[size.value].kind, ExprKind::Literal(Literal::Int(1)))))
            })
        })
    }

    /// Notes that the methods which `function` stands for will be called.
    fn refer(&mut self, at: Point, function: ExprId, timing: &Timing, path: &Path) {
        self.record.closure_at(function).into_iter().for_each(|it| it.later.clear());
        self.edges_to(at, function, timing, path)
            .into_iter()
            .for_each(|edge| self.record.edge(edge));
    }

    fn edges_to(&self, at: Point, function: ExprId, timing: &Timing, path: &Path) -> Vec<Edge> {
        let object = match self.file[function].kind {
            ExprKind::MethodRef { object, .. } | ExprKind::Member { object, .. }
                if !lock::is_on_this(self.file, function) =>
            {
                Some((Value::default(), object))
            }
            _ => None,
        };
        let edge = |callee| Edge {
            timing: timing.clone(),
            ..self.edge(at, callee, function, object, path)
        };
        self.methods_behind(function).into_iter().map(edge).collect()
    }

    fn methods_behind(&self, function: ExprId) -> Vec<MethodId> {
        let here = |index| MethodId { index, ..self.graph.method };
        match &self.file[function].kind {
            ExprKind::Lambda(index) => vec![here(*index)],
            ExprKind::New(new) => new
                .body
                .iter()
                .flat_map(|&ty| &self.file[ty].methods)
                .filter(|&&it| self.file[it].kind == MethodKind::Method)
                .map(|&it| here(it))
                .collect(),
            ExprKind::MethodRef { object, name } | ExprKind::Member { object, name, .. } => {
                self.methods_in(self.semantics.class_of(*object), *name)
            }
            ExprKind::Name(name) => {
                let local =
                    self.member.local_functions.iter().find(|&&it| self.file[it].name == *name);
                let own = || self.methods_in(Class::Project(self.semantics.owner), *name);
                local.map_or_else(own, |&index| vec![here(index)])
            }
            _ => Vec::new(),
        }
    }

    fn methods_in(&self, class: Class, name: Name) -> Vec<MethodId> {
        let mut declared = self.project.lineage(class).iter().filter_map(|class| match class {
            Class::Project(owner) => Some(self.project.methods_named(*owner, name)),
            _ => None,
        });
        let nearest = declared.find(|methods| !methods.is_empty()).unwrap_or_default();
        nearest.iter().copied().filter(|&it| self.project[it].kind == MethodKind::Method).collect()
    }

    pub(super) fn is_method_group(&self, expr: ExprId) -> bool {
        match self.file.language() {
            Language::Java => false,
            Language::CSharp => {
                matches!(self.file[expr].kind, ExprKind::Name(_) | ExprKind::Member { .. })
                    && self.semantics.target(expr) == Target::Unknown
                    && !self.methods_behind(expr).is_empty()
            }
        }
    }

    /// Starts a task that is a variable, `this`, or a new object with a `run` method.
    fn start_object(&mut self, at: Point, task: Argument, mut start: Start, path: &Path) {
        let made =
            path[task.var].made_by().filter(|_| self.is_new(path[task.var])).unwrap_or(task.expr);
        let is_common = |expr: ExprId| match self.receiver(Value::default(), expr) {
            Receiver::Variable(State::Local(_, local), _) => {
                start.captured.contains(self.file[local].name_range)
            }
            Receiver::Variable(..) => true,
            _ => matches!(self.file[expr].kind, ExprKind::This(_)),
        };
        if !is_common(task.expr) {
            let given =
                if let ExprKind::New(new) = &self.file[made].kind { &*new.args } else { &[] };
            let classes = given
                .iter()
                .filter(|arg| is_common(arg.value))
                .map(|arg| self.semantics.class_of(arg.value));
            start.given = Some(classes.filter_map(|it| self.project.class_name(it)).collect());
        }
        let names = self.project.library().roles().methods(self.file.language(), Role::Runs);
        let methods: Vec<_> = names
            .iter()
            .flat_map(|&name| self.methods_in(self.semantics.class_of(made), name))
            .collect();
        // Who shares the object is settled by `start`.
        methods.into_iter().for_each(|callee| {
            self.start(at, callee, task.expr, &Timing::Started(start.clone()), path)
        });
    }

    /// After `services.AddSingleton<T>()`, every request thread may call the methods of `T`.
    pub(super) fn register_singleton(&mut self, at: Point, expr: ExprId, call: &Call, path: &Path) {
        let ExprKind::Call(written) = &self.file[expr].kind else { return };
        if !self.lists(Role::RegistersSingleton, &call.name) {
            return;
        }
        let named = written.type_args.last().map(|it| self.semantics.resolve(it).class);
        let Some(Class::Project(service)) = named.or(call.args.last().map(|arg| arg.class)) else {
            return;
        };
        let (project, timing) =
            (self.project, self.started(self.file.range(expr), Cause::Declared, 0));
        for callee in open_methods(project, service) {
            let mut timing = timing.clone();
            if let Timing::Started(start) = &mut timing {
                start.may_be_locked = !project[callee].modifiers.has(Modifiers::PUBLIC);
            }
            self.start(at, callee, expr, &timing, path);
        }
    }

    fn start(&mut self, at: Point, callee: MethodId, expr: ExprId, timing: &Timing, path: &Path) {
        let edge = Edge {
            receiver: Receiver::This,
            timing: timing.clone(),
            ..self.edge(at, callee, expr, None, path)
        };
        self.record.edge(edge);
    }

    fn has(&self, expr: ExprId, fact: Fact) -> bool {
        self.semantics.library_member(expr).is_some_and(|member| member.has(fact))
    }
}

fn as_tasks(timing: Timing) -> Timing {
    match timing {
        Timing::Started(start) => Timing::Started(Start { is_async: true, ..start }),
        Timing::Now | Timing::Later => timing,
    }
}
