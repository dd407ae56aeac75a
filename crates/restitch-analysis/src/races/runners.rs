//! Who runs each method: the threads that start somewhere in the project, followed along its calls.

use std::collections::VecDeque;

use enumset::{EnumSet, EnumSetType};
use restitch_ir::{MethodKind, Modifiers};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::handovers::{Handover, Handovers};
use super::phase::{Phase, declared_shared, has_role, is_run_method, serves_requests};
use crate::library::Role;
use crate::schedule::Bodies;
use crate::{MethodId, Project, is_test};

/// A method or lambda at which a thread enters the project.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Root {
    pub method: MethodId,
    /// Several threads run it at once, as they do a request handler.
    pub is_many: bool,
    /// A framework starts them, once the program is up.
    pub(super) is_hosted: bool,
}

/// A caller that is no thread of the project's own.
#[derive(Debug, EnumSetType)]
pub(super) enum Caller {
    /// A class initialiser, or what a container runs to build and end its singletons.
    StartUp,
    Main,
    Ui,
    /// The project does not show who: a library's user, an event, reflection.
    Unknown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Runs {
    /// The nearest two, of which the first stands for many threads if any does.
    pub roots: [Option<Root>; 2],
    pub others: EnumSet<Caller>,
    /// A project that has threads of its own calls it, and so shows how it is used.
    pub is_called: bool,
}

#[derive(Default)]
pub(super) struct Runners(FxHashMap<MethodId, Runs>);

impl Runners {
    pub(super) fn of(project: &Project, bodies: &Bodies, handovers: &Handovers) -> Self {
        let files: Vec<_> = project.file_ids().filter(|&it| !is_test(project.file(it))).collect();
        let mut callees = FxHashMap::<MethodId, Vec<(MethodId, Option<Handover>)>>::default();
        let mut called = FxHashSet::default();
        for &file in &files {
            let handed = handovers.in_file(file);
            let is_handed: FxHashSet<_> = handed.iter().map(|it| (it.0, it.1)).collect();
            let calls = bodies.calls_in(file).filter(|it| !is_handed.contains(it));
            let calls = calls.map(|(caller, callee)| (caller, callee, None));
            for (caller, callee, how) in
                calls.chain(handed.iter().map(|it| (it.0, it.1, Some(it.2))))
            {
                callees.entry(caller).or_default().push((callee, how));
                called.extend((caller != callee).then_some(callee));
            }
        }
        let mut runners = Self::default();
        let mut pending = VecDeque::new();
        for &file in &files {
            for (index, _) in project.file(file).methods.iter() {
                let method = MethodId { file, index };
                let is_called = called.contains(&method);
                runners.0.insert(method, Runs { is_called, ..entered(project, method, is_called) });
                pending.push_back(method);
            }
        }
        // A method that only a recursion calls stays without a runner, and so counts as unknown.
        while let Some(method) = pending.pop_front() {
            let runs = runners.0[&method];
            for &(callee, how) in callees.get(&method).into_iter().flatten() {
                let Some(known) = runners.0.get_mut(&callee) else { continue };
                if known.absorb(runs.passed_on(project, callee, how)) {
                    pending.push_back(callee);
                }
            }
        }
        if runners.0.values().all(|it| it.roots[0].is_none()) {
            runners.0.values_mut().for_each(|it| it.is_called = false);
        }
        runners
    }

    pub(super) fn runs(&self, method: MethodId) -> Runs {
        let runs = self.0.get(&method).copied().unwrap_or_default();
        match runs.roots[0].is_none() && runs.others.is_empty() {
            true => Runs { others: Caller::Unknown.into(), ..runs },
            false => runs,
        }
    }
}

/// What runs `method` from outside the project.
fn entered(project: &Project, method: MethodId, is_called: bool) -> Runs {
    let (decl, owner) = (&project[method], project.owner_of(method));
    let (language, roles) = (project.file(method.file).language(), project.library().roles());
    let is_static = decl.modifiers.has(Modifiers::STATIC);
    if decl.parent.is_some() {
        return Runs::default();
    }
    if roles.annotation(language, Role::Scheduled, &decl.annotations).is_some()
        || is_run_method(project, method)
    {
        return Runs::thread(method, false);
    }
    if is_called {
        return Runs::default();
    }
    let is_singleton = declared_shared(project, owner).is_some();
    let is_hook = |role| roles.annotation(language, role, &decl.annotations).is_some();
    match Phase::of(project, method) {
        _ if is_static && roles.has_method(language, Role::Main, &decl.name) => Caller::Main.into(),
        _ if is_static && decl.kind == MethodKind::Initializer => Caller::StartUp.into(),
        _ if has_role(project, owner, Role::Ui) => Caller::Ui.into(),
        Phase::Work if serves_requests(project, owner) => Runs::requests(method),
        Phase::Work if is_singleton && roles.has_method(language, Role::Setter, &decl.name) => {
            Caller::StartUp.into()
        }
        Phase::Work if is_singleton && !is_static => Runs::requests(method),
        Phase::Work => Caller::Unknown.into(),
        _ if is_singleton || is_hook(Role::Setup) || has_role(project, owner, Role::StartUp) => {
            Caller::StartUp.into()
        }
        Phase::Setup if decl.kind == MethodKind::Method => Caller::StartUp.into(),
        Phase::Setup | Phase::Teardown => Caller::Unknown.into(),
    }
}

impl Runs {
    fn thread(method: MethodId, is_many: bool) -> Self {
        Self { roots: [Some(Root { method, is_many, is_hosted: false }), None], ..Self::default() }
    }

    fn requests(method: MethodId) -> Self {
        Self {
            roots: [Some(Root { method, is_many: true, is_hosted: true }), None],
            ..Self::default()
        }
    }

    /// One of many threads that run it at once.
    pub(super) fn many(self) -> Option<Root> {
        self.roots[0].filter(|it| it.is_many)
    }

    /// A thread that runs this, and another that runs `other` meanwhile.
    pub(super) fn beside(self, other: Self) -> Option<[Root; 2]> {
        let theirs = other.roots.into_iter().flatten();
        let mut pairs =
            self.roots.into_iter().flatten().flat_map(|a| theirs.clone().map(move |b| [a, b]));
        pairs.find(|[a, b]| a != b || a.is_many)
    }

    /// Only these run it.
    pub(super) fn is_only(self, callers: EnumSet<Caller>) -> bool {
        self.roots[0].is_none() && self.others.is_subset(callers)
    }

    /// The same single thread runs both, once the program is up.
    pub(super) fn is_same_thread(self, other: Self) -> bool {
        let working = |runs: Self| (runs.roots, runs.others - Caller::StartUp);
        working(self) == working(other)
            && match working(self) {
                ([Some(root), None], others) => !root.is_many && others.is_empty(),
                ([None, _], others) => others == Caller::Ui || others == Caller::Main,
                ([Some(_), Some(_)], _) => false,
            }
    }

    /// What runs `callee`, which a method that these run calls or hands over.
    fn passed_on(self, project: &Project, callee: MethodId, how: Option<Handover>) -> Self {
        match how {
            None if self.others.contains(Caller::Main)
                && Phase::of(project, callee) == Phase::Setup =>
            {
                Self { others: (self.others - Caller::Main) | Caller::StartUp, ..self }
            }
            None => self,
            Some(Handover::Requests) => Self::requests(callee),
            Some(Handover::Thread) => Self::thread(callee, self.many().is_some()),
            Some(Handover::Threads) => Self::thread(callee, true),
            Some(Handover::Ui) => Caller::Ui.into(),
            // What is registered during start-up runs afterwards.
            Some(Handover::Unknown) if !self.others.is_disjoint(Caller::StartUp | Caller::Main) => {
                Self { others: self.others | Caller::Unknown, ..self }
            }
            Some(Handover::Unknown) => self,
        }
    }

    /// Says whether that changed anything.
    fn absorb(&mut self, more: Self) -> bool {
        let before = *self;
        self.others |= more.others;
        for root in more.roots.into_iter().flatten() {
            self.roots = match self.roots {
                [None, _] => [Some(root), None],
                [Some(first), _] if first.is_many => self.roots,
                _ if root.is_many => [Some(root), None],
                [Some(first), None] if first != root => [Some(first), Some(root)],
                full => full,
            };
        }
        *self != before
    }
}

impl From<Caller> for Runs {
    fn from(caller: Caller) -> Self {
        Self { others: caller.into(), ..Self::default() }
    }
}
