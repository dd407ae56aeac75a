//! How the rest of the project calls a method. It is asked only about accesses that look racy.

use std::cell::RefCell;
use std::sync::OnceLock;

use restitch_ir::{ExprKind, Modifiers, Name};
use rustc_hash::{FxHashMap, FxHashSet};

use super::body::{Body, Cause, Edge, Receiver, State, Timing};
use super::domain::Reader;
use super::lock::{self, Lock};
use super::phase::Phase;
use super::runners::{Runners, Runs};
use super::unit::outermost;
use crate::body::CallForm;
use crate::schedule::Bodies;
use crate::{Class, FileId, MethodId, Project, is_test};

/// Through how many callers a lock is looked for.
const MAX_DEPTH: usize = 4;
/// A method with more callers is taken to have one that holds no lock.
const MAX_CALLERS: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Reach {
    /// The project does not call it, so anyone may.
    Open,
    /// It has so many siblings that the calls which may run it are not recorded.
    Untraced,
    /// Some caller holds no lock.
    Free,
    /// Every caller holds one of these locks or, if there are none, is still setting the object up.
    Ordered(Vec<Lock>),
}

/// The calls of one snapshot, from callee to caller.
pub(super) struct Callers<'a> {
    project: &'a Project,
    bodies: &'a Bodies,
    runners: &'a Runners,
    calls: OnceLock<Vec<(MethodId, MethodId)>>,
}

/// The questions of one unit.
pub(super) struct Inquiry<'a> {
    callers: &'a Callers<'a>,
    reader: Reader<'a>,
    answers: RefCell<FxHashMap<MethodId, Reach>>,
    basis: RefCell<Basis>,
}

/// The answers hold while these files stay, and no other starts to call or override these names.
#[derive(Default)]
pub(super) struct Basis {
    pub files: Vec<FileId>,
    pub names: Vec<Name>,
    pub runs: FxHashMap<MethodId, Runs>,
}

impl<'a> Callers<'a> {
    pub(super) fn new(project: &'a Project, bodies: &'a Bodies, runners: &'a Runners) -> Self {
        Self { project, bodies, runners, calls: OnceLock::new() }
    }

    /// The names of the methods that `files` declare or call.
    pub(super) fn names_in(&self, files: &FxHashSet<FileId>) -> FxHashSet<Name> {
        let mut names = FxHashSet::default();
        for &file in files.iter().filter(|&&file| self.project.find_file(file).is_some()) {
            names.extend(self.project.file(file).methods.iter().map(|(_, decl)| decl.name));
            names.extend(self.bodies.calls_in(file).map(|(_, callee)| self.project[callee].name));
        }
        names
    }

    fn of(&self, method: MethodId) -> impl Iterator<Item = MethodId> {
        let calls = self.calls.get_or_init(|| {
            let files = self.project.file_ids().filter(|&file| !is_test(self.project.file(file)));
            let calls = files.flat_map(|file| self.bodies.calls_in(file));
            let mut calls: Vec<_> = calls.map(|(caller, callee)| (callee, caller)).collect();
            calls.sort_unstable();
            calls
        });
        let first = calls.partition_point(|&(callee, _)| callee < method);
        calls[first..].iter().take_while(move |it| it.0 == method).map(|&(_, caller)| caller)
    }
}

impl<'a> Inquiry<'a> {
    pub(super) fn new(callers: &'a Callers<'a>) -> Self {
        Self {
            callers,
            reader: Reader::new(callers.project),
            answers: RefCell::default(),
            basis: RefCell::default(),
        }
    }

    pub(super) fn into_basis(self) -> Basis {
        let mut basis = self.basis.into_inner();
        basis.files.extend(self.reader.files());
        basis
    }

    /// How other top-level types call `method`.
    pub(super) fn reach(&self, method: MethodId) -> Reach {
        let mut answers = self.answers.borrow_mut();
        answers.entry(method).or_insert_with(|| self.search(method, &mut Vec::new())).clone()
    }

    /// Who runs `method`.
    pub(super) fn runs(&self, method: MethodId) -> Runs {
        let (runs, mut basis) = (self.callers.runners.runs(method), self.basis.borrow_mut());
        if basis.runs.insert(method, runs).is_none() {
            basis.files.extend(runs.roots.iter().flatten().map(|it| it.method.file));
        }
        runs
    }

    /// Whether a base class calls `method`, which overrides its own, under `lock`.
    pub(super) fn is_hook_under(&self, method: MethodId, lock: Lock) -> bool {
        let project = self.callers.project;
        let (own, owner) =
            (Class::Project(project.owner_of(method)), |it| Class::Project(project.owner_of(it)));
        let mut bases = self
            .callers
            .of(method)
            .filter(|&it| owner(it) != own && project.is_subclass(own, owner(it)));
        bases.any(|caller| {
            let bodies = self.reader.bodies_of(MethodId {
                index: project.file(caller.file).member_of(caller.index),
                ..caller
            });
            let mut calls = bodies
                .iter()
                .flat_map(|it| &it.edges)
                .filter(|it| project.overriders(it.callee).contains(&method));
            calls.any(|it| it.held.iter().any(|held| held.lock == lock))
        })
    }

    /// `path` holds the methods that this one leads to.
    fn search(&self, method: MethodId, path: &mut Vec<MethodId>) -> Reach {
        let project = self.callers.project;
        let home = |method| outermost(project, project.owner_of(method));
        let member =
            |it: MethodId| MethodId { index: project.file(it.file).member_of(it.index), ..it };
        let mut callers: Vec<_> = self.callers.of(method).map(member).collect();
        callers.retain(|&it| !path.is_empty() || home(it) != home(method));
        callers.sort_unstable_by_key(|it| (project.file(it.file).path(), it.index));
        callers.dedup();
        let is_untraced = self.is_untraced(method);
        let mut basis = self.basis.borrow_mut();
        basis.names.push(project[method].name);
        basis.files.extend(callers.iter().map(|caller| caller.file));
        drop(basis);
        match callers.len() {
            _ if is_untraced => return Reach::Untraced,
            0 => return Reach::Open,
            count if count > MAX_CALLERS || path.len() == MAX_DEPTH => return Reach::Free,
            _ => path.push(method),
        }
        let locks: Option<Vec<_>> = callers.iter().map(|&it| self.locks_in(it, path)).collect();
        path.pop();
        locks.map_or(Reach::Free, |locks| Reach::Ordered(locks.concat()))
    }

    /// The locks around the calls that `caller` makes of the last of `path`; `None` if one is free.
    fn locks_in(&self, caller: MethodId, path: &mut Vec<MethodId>) -> Option<Vec<Lock>> {
        let (project, callee) = (self.callers.project, *path.last()?);
        let bodies = self.reader.bodies_of(caller);
        let leads_there = |edge: &&Edge| {
            !registers(edge)
                && (edge.callee == callee || project.overriders(edge.callee).contains(&callee))
        };
        let (mut locks, mut depends_on_callers) = (Vec::new(), false);
        for body in bodies.iter() {
            for edge in body.edges.iter().filter(leads_there) {
                let held = held_at(&bodies, body, edge)?;
                let is_direct = body.method == caller && edge.timing == Timing::Now;
                if held.is_empty() && !is_direct {
                    return None;
                }
                depends_on_callers |= held.is_empty() && !is_setting_up(project, body, edge);
                locks.extend(held);
            }
        }
        if depends_on_callers && !path.contains(&caller) {
            let Reach::Ordered(outer) = self.search(caller, path) else { return None };
            locks.extend(outer);
        }
        Some(locks)
    }

    fn is_untraced(&self, method: MethodId) -> bool {
        let project = self.callers.project;
        let name = project[method].name;
        let mut overridden = Vec::new();
        for class in project.lineage(Class::Project(project.owner_of(method))) {
            let &Class::Project(above) = class else { continue };
            let getter = project.field_named(above, name).and_then(|field| {
                Some(MethodId { file: field.file, index: project[field].getter? })
            });
            let same = project.methods_named(above, name).iter().copied().chain(getter);
            overridden.extend(
                same.filter(|&it| it == method || project.overriders(it).contains(&method)),
            );
        }
        let siblings = overridden.iter().flat_map(|&it| project.overriders(it)).chain(&overridden);
        self.basis.borrow_mut().files.extend(siblings.map(|it| it.file));
        overridden.iter().any(|&it| project.implementations(it, CallForm::Virtual).is_none())
    }
}

/// The locks at `edge`, with those that a lambda around it is run under. `None` on a new thread.
fn held_at(bodies: &[Body], body: &Body, edge: &Edge) -> Option<Vec<Lock>> {
    if matches!(edge.timing, Timing::Started(_)) {
        return None;
    }
    let mut locks: Vec<_> = edge.held.iter().chain(body.expected()).map(|held| held.lock).collect();
    if locks.is_empty() {
        let around = bodies.iter().flat_map(|it| &it.edges).filter(|it| it.callee == body.method);
        let in_place = around.filter(|it| !matches!(it.timing, Timing::Started(_)));
        locks.extend(in_place.flat_map(|it| &it.held).map(|held| held.lock));
    }
    Some(locks)
}

/// Whether the object that `edge` is called on cannot have reached another thread yet.
fn is_setting_up(project: &Project, body: &Body, edge: &Edge) -> bool {
    let is_early = || Phase::of(project, body.method) == Phase::Setup;
    match edge.receiver {
        // The code that registers singletons runs before their requests.
        _ if body.edges.iter().any(registers) => true,
        Receiver::This => is_early(),
        Receiver::Variable(State::Local(..), _) => edge.is_on_new,
        Receiver::Variable(state @ State::Field(field), _) => {
            let file = project.file(field.file);
            let is_made_here = lock::assigned_value(project, field)
                .is_some_and(|value| matches!(file[value].kind, ExprKind::New(_)));
            is_early() && is_made_here && !state.has(project, Modifiers::STATIC)
        }
        Receiver::Static | Receiver::Other => false,
    }
}

fn registers(edge: &Edge) -> bool {
    matches!(&edge.timing, Timing::Started(start) if start.cause == Cause::Declared)
}
