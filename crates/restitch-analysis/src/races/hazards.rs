//! What happens while locks are held: the material of the check for deadlocks.

use restitch_ir::ExprId;
use rustc_hash::FxHashSet;

use super::Unit;
use super::body::{Body, Edge, Receiver, Source, Stall, StallKind, Timing};
use super::domain::Reader;
use super::lock::{Held, Holder, Lock, Mode, Style};
use crate::{MethodId, Project};

/// Through how many calls the locks and stalls of a method are collected.
const MAX_DEPTH: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hazard {
    /// `inner` is taken while `outer` is held.
    Nests { outer: Lock, inner: Lock },
    /// A lock is taken by the thread that holds it, and that would wait for ever.
    Reenters(Lock),
    /// `is_part`: the call computes or stores what a compound action then writes.
    Stalls { lock: Lock, kind: StallKind, is_part: bool },
}

/// Finds hazards, and remembers the bodies that it has read for that.
pub struct Locking<'a> {
    project: &'a Project,
    reader: Reader<'a>,
}

/// What a call may do, however deep inside.
#[derive(Default)]
struct Effects {
    takes: Vec<Held>,
    stall: Option<StallKind>,
}

impl<'a> Locking<'a> {
    pub fn new(project: &'a Project) -> Self {
        Self { project, reader: Reader::new(project) }
    }

    /// The hazards under the locks that `body` takes itself, each with the step that brings it.
    pub fn hazards(&mut self, body: &Body) -> Vec<(Hazard, Option<ExprId>)> {
        let mut found = Vec::new();
        for taking in &body.takings {
            let nested = taking.outer.iter().filter_map(|&outer| nesting(outer, taking.held));
            found.extend(nested.map(|hazard| (hazard, taking.expr)));
        }
        for edge in
            body.edges.iter().filter(|it| it.timing == Timing::Now && !it.may_hold.is_empty())
        {
            for inner in self.effects_of(edge).takes {
                let nested = edge.may_hold.iter().filter_map(|&outer| nesting(outer, inner));
                found.extend(nested.map(|hazard| (hazard, Some(edge.expr))));
            }
        }
        for stall in self.all_stalls(body, |held| !held.is_empty()) {
            let (kind, is_part) = (stall.kind, self.is_part_of_action(body, &stall));
            let is_harmed =
                |it: &&Held| kind != StallKind::Await || it.lock.style != Style::Semaphore;
            for &Held { lock, .. } in stall.held.iter().filter(is_harmed) {
                found.push((Hazard::Stalls { lock, kind, is_part }, Some(stall.expr)));
            }
        }
        found
    }

    /// The steps of `body` that would be hazards under a lock, each with its `is_part`.
    pub fn stalls(&mut self, body: &Body) -> Vec<(ExprId, StallKind, bool)> {
        let stalls = self.all_stalls(body, |_| true).into_iter();
        stalls.map(|it| (it.expr, it.kind, self.is_part_of_action(body, &it))).collect()
    }

    /// Its own, and its calls of methods that have one.
    fn all_stalls(&mut self, body: &Body, is_wanted: fn(&[Held]) -> bool) -> Vec<Stall> {
        let mut stalls: Vec<_> =
            body.stalls.iter().filter(|it| is_wanted(&it.held)).cloned().collect();
        for edge in
            body.edges.iter().filter(|it| it.timing == Timing::Now && is_wanted(&it.may_hold))
        {
            stalls.extend(self.effects_of(edge).stall.map(|kind| Stall {
                kind,
                expr: edge.expr,
                held: edge.may_hold.clone(),
                inputs: edge.inputs.clone(),
            }));
        }
        stalls
    }

    fn effects_of(&mut self, edge: &Edge) -> Effects {
        let mut effects = Effects::default();
        let seen = &mut FxHashSet::default();
        self.collect(edge.callee, edge.is_own_call(), MAX_DEPTH, seen, &mut effects);
        effects
    }

    /// Whether some code holds `from` while it takes `to`, at once or by way of other locks. The
    /// search covers `unit`, and the classes that the locks on the way belong to.
    pub fn leads_to(&mut self, unit: &Unit, from: Lock, to: Lock) -> bool {
        let own = |lock: Lock| Lock { foreign: false, ..lock };
        let mut order = self.order_in(unit);
        let (mut reached, mut next) = (vec![own(from)], 0);
        while let Some(&lock) = reached.get(next) {
            next += 1;
            if let Some(home) = self.home_of(lock).filter(|&it| unit.body(it).is_none()) {
                order.extend(self.order_in(&Unit::around(self.project, home)));
            }
            for &(_, inner) in order.iter().filter(|(outer, _)| own(*outer) == lock) {
                if !reached.contains(&own(inner)) {
                    reached.push(own(inner));
                }
            }
        }
        reached.contains(&own(to))
    }

    fn order_in(&mut self, unit: &Unit) -> Vec<(Lock, Lock)> {
        let hazards = unit.bodies.iter().flat_map(|body| self.hazards(body));
        let pairs = hazards.filter_map(|(hazard, _)| match hazard {
            Hazard::Nests { outer, inner } => Some((outer, inner)),
            _ => None,
        });
        pairs.collect()
    }

    /// A method of the class that `lock` belongs to.
    fn home_of(&self, lock: Lock) -> Option<MethodId> {
        let project = self.project;
        let owner = match lock.holder {
            Holder::Field(field) => project.owner_of_field(field),
            Holder::This(name) | Holder::Class(name) => {
                project.type_ids().find(|&ty| project[ty].qualified == name)?
            }
            Holder::Captured(..) | Holder::Unshared | Holder::Unknown => return None,
        };
        project.methods_of(owner).find(|&method| project[method].body.is_some())
    }

    fn collect(
        &mut self,
        method: MethodId,
        is_own: bool,
        depth: usize,
        seen: &mut FxHashSet<(MethodId, bool)>,
        effects: &mut Effects,
    ) {
        let project = self.project;
        if !seen.insert((method, is_own)) {
            return;
        }
        let member =
            MethodId { index: project.file(method.file).member_of(method.index), ..method };
        let bodies = self.reader.bodies_of(member);
        let Some(body) = bodies.iter().find(|body| body.method == method && depth > 0) else {
            effects.stall.get_or_insert(StallKind::Unknown);
            return;
        };
        for &Held { lock, mode } in body.takings.iter().map(|taking| &taking.held) {
            let foreign = lock.foreign || !is_own && !lock.is_static(project);
            effects.takes.push(Held { lock: Lock { foreign, ..lock }, mode });
        }
        let waits = body.stalls.iter().find(|stall| stall.kind != StallKind::Await);
        effects.stall = effects.stall.or(waits.map(|stall| stall.kind));
        for &overrider in project.overriders(method) {
            self.collect(overrider, is_own, depth - 1, seen, effects);
        }
        for edge in body.edges.iter().filter(|edge| edge.timing == Timing::Now) {
            let is_own = is_own && edge.receiver == Receiver::This;
            self.collect(edge.callee, is_own, depth - 1, seen, effects);
        }
    }

    /// Whether a later write depends on the result of the call, or writes what it is given.
    fn is_part_of_action(&self, body: &Body, stall: &Stall) -> bool {
        let (call, inputs) = (stall.expr, &stall.inputs);
        let file = self.project.file(body.method.file);
        let result = Source::Result(call);
        let mut writes = body.accesses.iter().filter(|it| it.is_write());
        writes.any(|write| {
            let is_later = file.range(write.action).end >= file.range(call).end;
            let is_read_before = body.accesses.iter().any(|it| {
                it.state == write.state
                    && !it.is_write()
                    && file.range(it.expr).end <= file.range(call).end
            });
            let stores = is_read_before && write.sources.iter().any(|it| inputs.contains(it));
            is_later && (write.sources.contains(&result) || write.tests.contains(&result) || stores)
        })
    }
}

fn nesting(outer: Held, inner: Held) -> Option<Hazard> {
    if outer.lock.holder == Holder::Unknown || inner.lock.holder == Holder::Unknown {
        return None;
    }
    if outer.lock != inner.lock || outer.lock.foreign {
        return Some(Hazard::Nests { outer: outer.lock, inner: inner.lock });
    }
    let is_upgrade = (outer.mode, inner.mode) == (Mode::Read, Mode::Write);
    (is_upgrade || !inner.lock.is_reentrant() && outer.mode != Mode::Upgradeable)
        .then_some(Hazard::Reenters(inner.lock))
}
