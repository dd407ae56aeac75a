//! A top-level type with all that is nested in it, and the ways in which each body is reached.

use std::sync::Arc;

use restitch_core::TextRange;
use restitch_ir::{Annotation, ExprId, ExprKind, MethodKind, Modifiers};
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::{Access, Body, Cause, Edge, Receiver, Start, State, Timing};
use super::domain::Reader;
use super::lock::{self, Held, Lock, Mode};
use super::phase::{Phase, declared_shared, is_run_method, open_methods};
use crate::library::Role;
use crate::{Class, FileId, MethodId, Project, TypeId};

/// A body that is reached in more ways keeps the first ones.
const MAX_CONTEXTS: usize = 24;
/// Up to here, ways that differ only in where they start are kept apart too.
const MAX_ALIKE: usize = 8;

pub struct Unit<'a> {
    pub project: &'a Project,
    pub bodies: Vec<Body>,
    pub(super) types: Vec<TypeId>,
    positions: FxHashMap<MethodId, usize>,
    /// By the position of the body.
    pub(super) contexts: Vec<Vec<Context>>,
    /// How many of them the project shows. The rest need a call that it does not make.
    shown: Vec<usize>,
    /// The positions of the body and the access, for each piece of state.
    accesses: FxHashMap<State, Vec<(usize, usize)>>,
    /// Each lock, and the first place that takes it.
    pub(super) locks: Arc<[(Lock, MethodId, Option<ExprId>)]>,
    /// The files of the callees that were read for their locks.
    pub(super) files: Vec<FileId>,
}

/// A method that other threads call.
pub(super) type Entry = (MethodId, Start);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Thread {
    /// No other thread can see the instance yet.
    Constructor,
    /// Nor the class.
    Loader,
    /// Whichever thread calls a method of the class.
    Caller,
    Started(Start),
}

#[derive(Debug, Clone)]
pub(super) struct Context {
    pub held: Vec<Held>,
    pub thread: Thread,
    /// The method where this way into the class starts.
    pub entry: MethodId,
    pub phase: Phase,
    /// The positions of the calling body, of its context, and of the call.
    pub caller: Option<(usize, usize, usize)>,
    /// The state whose value decided on the calls that lead here.
    pub tested: Vec<State>,
    pub polled: bool,
    /// A caller on the same thread or task has waited for something.
    pub after_wait: bool,
    /// `entry` is not public, and its own class calls it.
    pub is_helper: bool,
}

/// An access, reached in one way.
pub struct Use<'a> {
    pub body: &'a Body,
    pub access: &'a Access,
    /// Its own locks, and those of its callers.
    pub held: Vec<Held>,
    pub(super) context: &'a Context,
}

impl<'a> Unit<'a> {
    /// The unit that holds `method`.
    pub fn around(project: &'a Project, method: MethodId) -> Self {
        Self::new(project, outermost(project, project.owner_of(method)), &[])
    }

    pub(super) fn new(project: &'a Project, top: TypeId, entries: &[Entry]) -> Self {
        let mut types = Vec::new();
        for &(file, _) in &project[top].parts {
            for (index, _) in project.file(file).types.iter() {
                let id = project.type_id(file, index);
                if outermost(project, id) == top && !types.contains(&id) {
                    types.push(id);
                }
            }
        }
        let members = types.iter().flat_map(|&ty| project.methods_of(ty));
        let reader = Reader::new(project);
        let bodies: Vec<_> = members.flat_map(|it| reader.bodies_of(it).to_vec()).collect();
        let positions = bodies.iter().enumerate().map(|(at, body)| (body.method, at)).collect();
        let (mut accesses, mut locks) =
            (FxHashMap::<_, Vec<_>>::default(), Vec::<(Lock, _, _)>::new());
        for (at, body) in bodies.iter().enumerate() {
            body.accesses.iter().enumerate().for_each(|(position, it)| {
                accesses.entry(it.state).or_default().push((at, position))
            });
            for taking in body.takings.iter().filter(|it| it.held.lock.is_known()) {
                if !locks.iter().any(|known| known.0 == taking.held.lock) {
                    locks.push((taking.held.lock, body.method, taking.expr));
                }
            }
        }
        let (contexts, shown) = (vec![Vec::new(); bodies.len()], Vec::new());
        let (locks, files) = (locks.into(), reader.files());
        let mut unit =
            Self { project, bodies, types, positions, contexts, shown, accesses, locks, files };
        unit.reach_all(entries);
        unit
    }

    pub fn holds(&self, method: MethodId) -> bool {
        self.types.contains(&self.project.owner_of(method))
    }

    pub fn body(&self, method: MethodId) -> Option<&Body> {
        self.positions.get(&method).map(|&at| &self.bodies[at])
    }

    pub(super) fn contexts_of(&self, method: MethodId) -> &[Context] {
        self.positions.get(&method).map_or(&[], |&at| &self.contexts[at][..self.shown[at]])
    }

    /// Every access that can meet another thread's: those that build an object are left out.
    pub fn uses(&self) -> impl Iterator<Item = Use<'_>> {
        self.uses_in(|all, shown| &all[..shown])
    }

    /// Those that need a call which the project does not make.
    pub(super) fn supposed_uses(&self) -> impl Iterator<Item = Use<'_>> {
        self.uses_in(|all, shown| &all[shown..])
    }

    pub(super) fn accesses_to(&self, state: State) -> impl Iterator<Item = (&Body, &Access)> {
        let positions = self.accesses.get(&state).into_iter().flatten();
        positions.map(|&(body, access)| (&self.bodies[body], &self.bodies[body].accesses[access]))
    }

    fn uses_in(&self, pick: fn(&[Context], usize) -> &[Context]) -> impl Iterator<Item = Use<'_>> {
        let reached = self.bodies.iter().zip(&self.contexts).zip(&self.shown);
        let pairs = reached.flat_map(move |((body, all), &shown)| {
            pick(all, shown).iter().map(move |it| (body, it))
        });
        pairs.flat_map(move |(body, context)| {
            let is_live = move |access: &&Access| match context.thread {
                Thread::Loader => false,
                Thread::Constructor => access.state.has(self.project, Modifiers::STATIC),
                _ => true,
            };
            body.accesses.iter().filter(is_live).map(move |access| {
                let held = [&context.held[..], body.expected(), &access.held].concat();
                Use { body, access, held, context }
            })
        })
    }

    /// Methods that only their own class can call wait for a caller; all others are entries.
    fn reach_all(&mut self, entries: &[Entry]) {
        let edges = self.bodies.iter().flat_map(|body| &body.edges);
        let called: FxHashSet<MethodId> = edges.flat_map(|edge| self.targets(edge)).collect();
        let mut helpers = Vec::new();
        for at in 0..self.bodies.len() {
            let method = self.bodies[at].method;
            let is_called = called.contains(&method);
            match self.visibility(method) {
                Visibility::Private if is_called => {}
                Visibility::Shared if is_called => helpers.push(at),
                Visibility::Private => self.enter(at, Thread::Caller, true, false),
                _ => self.enter(at, self.thread_of(method), self.expects_lock(method), false),
            }
        }
        // A helper that its class only calls under a lock, or to set itself up, may need that.
        let mut supposed = Vec::new();
        for at in helpers {
            let is_unlocked = |it: &Context| it.held.is_empty() && it.thread != Thread::Constructor;
            let known = &self.contexts[at];
            match known.is_empty()
                || known.iter().any(is_unlocked) && !known.iter().all(Context::is_lifecycle)
            {
                true => {
                    self.enter(at, Thread::Caller, self.expects_lock(self.bodies[at].method), true)
                }
                false => supposed.push((at, self.thread_of(self.bodies[at].method))),
            }
        }
        for (method, start) in entries {
            match self.positions.get(method) {
                Some(&at) if start.may_be_locked => {
                    supposed.push((at, Thread::Started(start.clone())))
                }
                Some(&at) => self.enter(
                    at,
                    Thread::Started(start.clone()),
                    self.expects_lock(*method),
                    false,
                ),
                None => {}
            }
        }
        self.shown = self.contexts.iter().map(Vec::len).collect();
        supposed.into_iter().for_each(|(at, thread)| self.enter(at, thread, false, true));
    }

    fn enter(&mut self, at: usize, thread: Thread, under_lock: bool, is_helper: bool) {
        let entry = self.bodies[at].method;
        let held = if under_lock { vec![Held::UNKNOWN] } else { Vec::new() };
        let phase = Phase::of(self.project, entry);
        let context = Context {
            held,
            thread,
            entry,
            phase,
            caller: None,
            tested: vec![],
            polled: false,
            after_wait: false,
            is_helper,
        };
        let mut pending = vec![(at, context)];
        while let Some((at, context)) = pending.pop() {
            let known = &mut self.contexts[at];
            let has_room = known.len() < MAX_ALIKE;
            let is_known = |it: &Context| {
                let is_apart = match context.caller {
                    None => it.caller.is_some(),
                    Some(_) => has_room && it.entry != context.entry,
                };
                it.is_like(&context) && !is_apart
            };
            if known.len() >= MAX_CONTEXTS || known.iter().any(is_known) {
                continue;
            }
            known.push(context);
            let from = known.len() - 1;
            for (position, edge) in self.bodies[at].edges.iter().enumerate() {
                for callee in self.targets(edge).filter_map(|it| self.positions.get(&it)) {
                    let next = self.follow((at, from, position), self.bodies[*callee].method);
                    pending.extend(next.map(|context| (*callee, context)));
                }
            }
        }
    }

    /// The context that a call gives to `callee`.
    fn follow(&self, call: (usize, usize, usize), callee: MethodId) -> Option<Context> {
        let (body, from) = (&self.bodies[call.0], &self.contexts[call.0][call.1]);
        let edge = &body.edges[call.2];
        let mut next = Context { caller: Some(call), polled: edge.polled, ..from.clone() };
        next.after_wait |= edge.after_wait;
        for held in body.expected().iter().chain(&edge.held) {
            if !next.held.contains(held) {
                next.held.push(*held);
            }
        }
        next.tested.extend(body.reads(&edge.tests).map(|read| read.state));
        next.tested.sort_unstable();
        next.tested.dedup();
        let is_own = matches!(edge.receiver, Receiver::This | Receiver::Static);
        let fresh = Context {
            entry: callee,
            phase: Phase::Work,
            caller: None,
            tested: Vec::new(),
            after_wait: false,
            is_helper: false,
            ..next.clone()
        };
        match &edge.timing {
            Timing::Started(start) if is_own => {
                // A parallel loop ends before its caller lets go of a lock, but that orders
                // nothing.
                Some(Context { held: Vec::new(), thread: Thread::Started(start.clone()), ..fresh })
            }
            Timing::Started(_) => None,
            Timing::Later => {
                let held = if next.held.is_empty() { Vec::new() } else { vec![Held::UNKNOWN] };
                Some(Context { held, thread: Thread::Caller, ..fresh })
            }
            Timing::Now if is_own => {
                // A hook such as `onRefresh`, which does nothing but set the object up.
                let is_hook = self.project[from.entry].modifiers.has(Modifiers::PROTECTED)
                    && from.caller.is_none()
                    && edge.tests.is_empty();
                if is_hook && Phase::of(self.project, callee) == Phase::Setup {
                    next.phase = Phase::Setup;
                }
                Some(next)
            }
            Timing::Now => {
                // The caller's locks are another object's, unless that is an inner one of its own.
                if self.project.owner_of(callee) == self.project.owner_of(body.method) {
                    next.held = vec![Held::UNKNOWN];
                } else if !next.held.is_empty() {
                    next.held.push(Held::UNKNOWN);
                    next.held.dedup();
                }
                if matches!(next.thread, Thread::Started(_)) {
                    next.thread = Thread::Caller;
                }
                Some(next)
            }
        }
    }

    fn targets(&self, edge: &Edge) -> impl Iterator<Item = MethodId> + use<'a> {
        std::iter::once(edge.callee).chain(self.project.overriders(edge.callee).iter().copied())
    }

    /// The methods of other objects and classes that many threads call without a lock.
    pub(super) fn exits(&self) -> Vec<Entry> {
        let mut exits = Vec::new();
        let is_open = |held: &[Held]| held.iter().all(|it| it.lock.holder == lock::Holder::Unknown);
        for body in &self.bodies {
            exits.extend(self.made_singleton(body.method));
            for edge in &body.edges {
                if let Timing::Started(start) = &edge.timing {
                    exits.extend(
                        self.exit(edge, start, true).filter(|_| start.cause != Cause::OneThread),
                    );
                }
                let contexts = self.contexts_of(body.method).iter();
                for context in contexts.filter(|it| {
                    edge.timing == Timing::Now && is_open(&edge.held) && is_open(&it.held)
                }) {
                    let serves = || {
                        context
                            .thread
                            .start(Cause::Declared)
                            .filter(|_| !context.is_lifecycle() && self.is_on_helper(edge))
                    };
                    let start = context.thread.start(Cause::ManyThreads).or_else(serves);
                    let exit = start.and_then(|start| self.exit(edge, start, false));
                    let may_be_locked = !edge.held.is_empty() || !context.held.is_empty();
                    exits.extend(
                        exit.map(|(method, start)| (method, Start { may_be_locked, ..start })),
                    );
                }
            }
        }
        exits
    }

    /// The methods of the object that a factory method such as Spring's `@Bean` makes for all threads.
    fn made_singleton(&self, factory: MethodId) -> Vec<Entry> {
        let (project, language) = (self.project, self.project.file(factory.file).language());
        let mark = |role| {
            project.library().roles().annotation(language, role, &project[factory].annotations)
        };
        let Some(mark) = mark(Role::RegistersSingleton).filter(|_| mark(Role::Unshared).is_none())
        else {
            return Vec::new();
        };
        let Class::Project(service) = project.return_type(factory).class else { return Vec::new() };
        let start = Start::new(factory.file, mark.range, Cause::Declared);
        open_methods(project, service).map(|it| (it, start.clone())).collect()
    }

    /// The call is on an object that a field keeps, and whose class does not say that it is shared.
    fn is_on_helper(&self, edge: &Edge) -> bool {
        let Receiver::Variable(State::Field(field), _) = edge.receiver else { return false };
        let (file, owner) = (self.project.file(field.file), self.project.owner_of(edge.callee));
        let made = lock::assigned_value(self.project, field);
        made.is_some_and(|it| matches!(file[it].kind, ExprKind::New(_)))
            && declared_shared(self.project, owner).is_none()
    }

    fn exit(&self, edge: &Edge, start: &Start, is_direct: bool) -> Option<Entry> {
        let project = self.project;
        let callee = match project.overriders(edge.callee) {
            [only] if project[edge.callee].body.is_none() => *only,
            _ => edge.callee,
        };
        let is_inside = self.positions.contains_key(&callee);
        let given = match edge.receiver {
            Receiver::This if is_direct && !is_inside => start.given.clone(),
            Receiver::Static if !is_inside => Some(Vec::new()),
            Receiver::Variable(state, class) => {
                let is_given = start.given.as_ref().is_some_and(|given| {
                    project.class_name(class).is_some_and(|name| given.contains(&name))
                });
                let is_field = matches!(state, State::Field(_));
                (start.shares(project, state) || is_field && is_given).then_some(None)?
            }
            _ => return None,
        };
        Some((callee, Start { given, captured: TextRange::default(), ..start.clone() }))
    }

    fn visibility(&self, method: MethodId) -> Visibility {
        let (decl, owner) = (&self.project[method], self.project.owner_of(method));
        let class = self.project.type_decl(owner);
        match decl.kind {
            MethodKind::Constructor | MethodKind::Initializer | MethodKind::Finalizer => {
                Visibility::Public
            }
            _ if decl.parent.is_some() || decl.modifiers.has(Modifiers::PRIVATE) => {
                Visibility::Private
            }
            _ if is_run_method(self.project, method) => Visibility::Public,
            _ if class.name.is_empty() => Visibility::Private,
            _ if class.modifiers.has(Modifiers::PRIVATE) => Visibility::Shared,
            _ if decl.modifiers.has(Modifiers::PUBLIC | Modifiers::OVERRIDE) => Visibility::Public,
            _ if decl.annotations.iter().any(|it| it.name == "Override") => Visibility::Public,
            _ => Visibility::Shared,
        }
    }

    fn thread_of(&self, method: MethodId) -> Thread {
        let decl = &self.project[method];
        let start = |file, range, cause| Thread::Started(Start::new(file, range, cause));
        match decl.kind {
            MethodKind::Initializer if decl.modifiers.has(Modifiers::STATIC) => Thread::Loader,
            MethodKind::Constructor | MethodKind::Initializer => Thread::Constructor,
            _ if is_run_method(self.project, method) => {
                start(method.file, decl.name_range, Cause::OneThread)
            }
            _ => match declared_shared(self.project, self.project.owner_of(method)) {
                Some((file, range)) => start(file, range, Cause::Declared),
                None => Thread::Caller,
            },
        }
    }

    fn expects_lock(&self, method: MethodId) -> bool {
        let (file, decl) = (self.project.file(method.file), &self.project[method]);
        let above = file.comments.partition_point(|comment| comment.end <= decl.range.start);
        let mut start = decl.range.start;
        for comment in file.comments[..above].iter().rev() {
            if !file.source.slice(TextRange::new(comment.end, start)).trim().is_empty() {
                break;
            }
            start = comment.start;
        }
        let comment = file.source.slice(TextRange::new(start, decl.range.start)).to_lowercase();
        let (roles, language) = (self.project.library().roles(), file.language());
        let is_question = self.project.return_type(method).class
            == self.project.basics(language).boolean
            && decl.params.is_empty();
        roles.annotation(language, Role::ExpectsLock, &decl.annotations).is_some()
            || roles.has_method(language, Role::ExpectsLock, &decl.name) && !is_question
            || roles
                .methods(language, Role::LockComment)
                .iter()
                .any(|phrase| comment.contains(phrase.as_str()))
    }

    pub(super) fn has_guard_annotation(&self, state: State) -> bool {
        self.guard_annotation(state).is_some()
    }

    fn guard_annotation(&self, state: State) -> Option<&'a Annotation> {
        let State::Field(field) = state else { return None };
        let (project, language) = (self.project, self.project.file(field.file).language());
        project.library().roles().annotation(
            language,
            Role::ExpectsLock,
            &project[field].annotations,
        )
    }

    /// The lock that `@GuardedBy` names for `state`.
    pub(super) fn declared_guard(&self, state: State) -> Option<Held> {
        let State::Field(field) = state else { return None };
        let annotation = self.guard_annotation(state)?;
        let arguments = self.project.file(field.file).source.slice(annotation.arguments);
        let lock = lock::named(self.project, self.project.owner_of_field(field), arguments)?;
        Some(Held { lock, mode: Mode::Write })
    }
}

enum Visibility {
    Private,
    /// Protected, internal or package-private.
    Shared,
    Public,
}

impl Context {
    pub(super) fn is_lifecycle(&self) -> bool {
        self.phase != Phase::Work
    }

    fn is_like(&self, other: &Self) -> bool {
        (&self.held, &self.thread, self.phase, self.polled)
            == (&other.held, &other.thread, other.phase, other.polled)
    }
}

impl Thread {
    pub(super) fn is_async(&self) -> bool {
        matches!(self, Self::Started(start) if start.is_async)
    }

    pub(super) fn start(&self, cause: Cause) -> Option<&Start> {
        match self {
            Self::Started(start) if start.cause == cause => Some(start),
            _ => None,
        }
    }
}

impl Start {
    /// Whether its threads all see the same `state`.
    pub(super) fn shares(&self, project: &Project, state: State) -> bool {
        match state {
            State::Local(file, local) => {
                file == self.file && self.captured.contains(project.file(file)[local].name_range)
            }
            State::Field(_) => self.given.is_none() || state.has(project, Modifiers::STATIC),
        }
    }
}

pub(super) fn outermost(project: &Project, ty: TypeId) -> TypeId {
    std::iter::successors(Some(ty), |&ty| project[ty].outer).last().unwrap_or(ty)
}
