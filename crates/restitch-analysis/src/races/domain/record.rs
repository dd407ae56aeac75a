//! Gathers the steps of a body. The solver passes one expression on several paths, in several
//! rounds and in each copy of a `finally`; here it is one step, under the locks that all hold.

use restitch_ir::{ExprId, LocalId};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::state::Sources;
use crate::MethodId;
use crate::races::body::{Access, Body, Edge, Source, Stall, State, Taking};
use crate::races::{Held, Mode};

/// A value that is computed from more keeps the first.
const MAX_SOURCES: usize = 32;

pub(super) struct Record {
    pub body: Body,
    /// The state that each load has read.
    pub places: FxHashMap<ExprId, State>,
    /// The calls such as `Interlocked.Add` whose result is used.
    pub answered: FxHashSet<ExprId>,
    /// The functions that the body makes, in order, and what has become of each.
    pub closures: Vec<Closure>,
    sets: Vec<SmallVec<[Source; 2]>>,
    /// The positions of the accesses, edges, stalls and takings of each expression.
    steps: [FxHashMap<ExprId, SmallVec<[usize; 2]>>; 4],
}

pub(super) struct Closure {
    pub expr: ExprId,
    pub captured: Vec<(LocalId, super::Value)>,
    /// Its edges, should nothing show when it runs.
    pub later: Vec<Edge>,
    /// The locks under which it was last run in place.
    pub inlined: Option<Vec<Held>>,
}

impl Record {
    pub(super) fn new(method: MethodId) -> Self {
        Self {
            body: Body::new(method),
            places: FxHashMap::default(),
            answered: FxHashSet::default(),
            closures: Vec::new(),
            sets: vec![SmallVec::new()],
            steps: Default::default(),
        }
    }

    pub(super) fn sources(&self, set: Sources) -> &[Source] {
        &self.sets[set.0 as usize]
    }

    pub(super) fn with(&mut self, set: Sources, source: Source) -> Sources {
        self.extended(set, &[source])
    }

    pub(super) fn union(&mut self, set: Sources, other: Sources) -> Sources {
        match (set, other) {
            (Sources::NONE, _) => other,
            (_, Sources::NONE) => set,
            _ => self.extended(set, &self.sets[other.0 as usize].clone()),
        }
    }

    fn extended(&mut self, set: Sources, more: &[Source]) -> Sources {
        let known = self.sources(set);
        if known.len() >= MAX_SOURCES || more.iter().all(|it| known.contains(it)) {
            return set;
        }
        let mut all: SmallVec<_> = known.iter().chain(more).copied().collect();
        all.sort_unstable();
        all.dedup();
        self.sets.push(all);
        Sources(self.sets.len() as u32 - 1)
    }

    /// Gives its position among the accesses.
    pub(super) fn access(&mut self, new: Access) -> usize {
        let is_same =
            |it: &Access| it.is_same_place(&new) && (it.op, it.action) == (new.op, new.action);
        let accesses = &mut self.body.accesses;
        let Some(at) = find(&mut self.steps[0], new.expr, accesses, is_same) else {
            accesses.push(new);
            return accesses.len() - 1;
        };
        let known = &mut accesses[at];
        meet(&mut known.held, &new.held);
        unite(&mut known.sources, &new.sources);
        unite(&mut known.tests, &new.tests);
        known.after_wait |= new.after_wait && !known.is_repeated;
        at
    }

    pub(super) fn edge(&mut self, new: Edge) {
        let is_same = |it: &Edge| it.callee == new.callee && it.timing == new.timing;
        let Some(at) = find(&mut self.steps[1], new.expr, &self.body.edges, is_same) else {
            return self.body.edges.push(new);
        };
        let known = &mut self.body.edges[at];
        meet(&mut known.held, &new.held);
        unite(&mut known.may_hold, &new.may_hold);
        unite(&mut known.inputs, &new.inputs);
        unite(&mut known.tests, &new.tests);
        known.is_on_new &= new.is_on_new;
    }

    pub(super) fn stall(&mut self, new: Stall) {
        let Some(at) =
            find(&mut self.steps[2], new.expr, &self.body.stalls, |it| it.kind == new.kind)
        else {
            return self.body.stalls.push(new);
        };
        unite(&mut self.body.stalls[at].held, &new.held);
        unite(&mut self.body.stalls[at].inputs, &new.inputs);
    }

    pub(super) fn taking(&mut self, expr: ExprId, held: Held, outer: Vec<Held>) {
        // A later round of a loop meets the lock that an earlier one may have left held.
        if find(&mut self.steps[3], expr, &self.body.takings, |it| it.held == held).is_none() {
            self.body.takings.push(Taking { held, expr: Some(expr), outer });
        }
    }

    /// These decide whether a loop goes on.
    pub(super) fn mark_polled(&mut self, set: Sources) {
        for source in &self.sets[set.0 as usize] {
            match source {
                Source::Read(at) => {
                    let read = &mut self.body.accesses[*at];
                    read.polled |= read.is_repeated;
                }
                Source::Result(call) => {
                    for &at in self.steps[1].get(call).into_iter().flatten() {
                        let edge = &mut self.body.edges[at];
                        edge.polled |= edge.is_repeated;
                    }
                }
                Source::Variable(_) => {}
            }
        }
    }

    /// The value that `load` has read is compared with null.
    pub(super) fn mark_null_test(&mut self, load: ExprId) {
        for &at in self.steps[0].get(&load).into_iter().flatten() {
            self.body.accesses[at].is_null_tested = true;
        }
    }

    pub(super) fn closure_at(&mut self, expr: ExprId) -> Option<&mut Closure> {
        self.closures.iter_mut().rfind(|it| it.expr == expr)
    }
}

/// The step of `expr` that `is_same` accepts. If there is none, the next of `steps` becomes it.
fn find<T>(
    index: &mut FxHashMap<ExprId, SmallVec<[usize; 2]>>,
    expr: ExprId,
    steps: &[T],
    is_same: impl Fn(&T) -> bool,
) -> Option<usize> {
    let positions = index.entry(expr).or_default();
    let found = positions.iter().copied().find(|&at| is_same(&steps[at]));
    positions.extend(found.is_none().then_some(steps.len()));
    found
}

/// Keeps what both hold. What only one holds becomes a lock that cannot be named.
fn meet(held: &mut Vec<Held>, other: &[Held]) {
    let covers = |list: &[Held], it: &Held| {
        list.iter()
            .any(|own| own.lock == it.lock && (own.mode == it.mode || own.mode == Mode::Write))
    };
    if held.iter().all(|it| other.contains(it)) && other.iter().all(|it| held.contains(it)) {
        return;
    }
    let both = held.iter().chain(other).filter(|it| covers(held, it) && covers(other, it));
    let mut common = Vec::new();
    unite(&mut common, &both.copied().collect::<Vec<_>>());
    if held.iter().chain(other).any(|it| !common.iter().any(|kept: &Held| kept.lock == it.lock)) {
        unite(&mut common, &[Held::UNKNOWN]);
    }
    *held = common;
}

fn unite<T: PartialEq + Copy>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !list.contains(item) {
            list.push(*item);
        }
    }
}
