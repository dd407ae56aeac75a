//! Compares the accesses to each piece of state in a unit, and gathers what one patch mends.

mod case;
mod search;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use case::Nature;
pub(super) use case::{Case, Suspect, stored_literal};
use restitch_ir::ExprId;
use rustc_hash::{FxHashMap, FxHashSet};
pub(super) use search::first_argument;
use serde::{Deserialize, Serialize};

use super::callers::Inquiry;
use super::evidence::{Evidence, Sign};
use super::unit::{Context, Thread};
use super::{Body, Held, Lock, Start, State, Unit, Use};
use crate::MethodId;

/// Generated code past these sizes is not compared, as that takes quadratic time.
const MAX_STATES: usize = 2_000;
const MAX_USES: usize = 4_000;
/// From this many on, findings with one cause are shown as one.
const MIN_REPEATS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RaceKind {
    /// Without the lock that guards the state elsewhere.
    Unguarded,
    /// Under this lock, which is not that one.
    WrongLock(Lock),
    /// Static state under a lock that each instance has for itself.
    InstanceLock,
    /// Under the monitor of the very object that it replaces.
    ReplacedLock,
    /// A write under a lock that only keeps writers out.
    ReadLock,
    /// A loop waits for a plain field to change.
    Flag,
    /// Set if it is unset, in two steps.
    LazyInit,
    /// The first check of a double-checked initialisation reads a plain field.
    DoubleCheck,
    /// That check passes before the initialisation is complete.
    EarlyPublication,
    /// A volatile or atomic value is read and written in two steps.
    CompoundUpdate,
    /// The same for an entry of a concurrent collection.
    CheckThenAct,
    /// Several threads reach it, and no lock guards it.
    Unprotected,
}

/// An expression, and the method or lambda that it stands in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Point {
    pub method: MethodId,
    pub expr: ExprId,
}

/// A candidate: one for each piece of state and each method that uses it unsafely.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Race {
    pub kind: RaceKind,
    pub evidence: Evidence,
    pub state: State,
    pub nature: Nature,
    /// The access, or the call that leads to it from the method that should have locked.
    pub site: Point,
    pub access: Point,
    /// The call that leads to `site` from the method through which the thread enters the class.
    pub entered_by: Option<Point>,
    pub is_write: bool,
    /// The access that it races with, and whether that writes. It may race with itself alone.
    pub other: Option<(Point, bool)>,
    pub guard: Option<Held>,
    pub start: Option<Start>,

    /// The races in other methods that have the same cause, and that this one stands for.
    pub repeats: Vec<Race>,
    /// Further state that the same method uses without the same lock.
    pub also: Vec<State>,
    /// Each lock of the unit, and the first place that takes it.
    pub locks: Arc<[(Lock, MethodId, Option<ExprId>)]>,
}

impl Unit<'_> {
    pub(super) fn races(&self, inquiry: &Inquiry) -> Vec<Race> {
        let cases = self.cases(self.uses());
        let mut found: Vec<Race> = cases
            .iter()
            .flat_map(|case| self.races_of(case, case.suspects(&cases, inquiry)))
            .collect();
        let position = |race: &Race| {
            (
                race.site.method.file,
                self.project.file(race.site.method.file).range(race.site.expr).start,
            )
        };
        found.sort_by_key(position);
        let mut races = by_cause(findings(&mut found));
        found.sort_by(|a, b| b.evidence.confidence.total_cmp(&a.evidence.confidence));
        // What would race if other code called the class's helpers comes last, and changes no evidence.
        let supposed: FxHashSet<_> = self.supposed_uses().map(|it| it.access.state).collect();
        let widened = self.cases(
            self.uses()
                .chain(self.supposed_uses())
                .filter(|it| supposed.contains(&it.access.state)),
        );
        for case in &widened {
            let suspects = case.search(&widened).into_iter().flatten();
            found.extend(self.races_of(
                case,
                suspects.map(|it| (it, Evidence::of(Sign::NotCalledSo.into()))).collect(),
            ));
        }
        let mut taken: FxHashSet<_> = races.iter().map(|it| (it.state, it.site.method)).collect();
        races.extend(found.into_iter().filter(|it| taken.insert((it.state, it.site.method))));
        races.sort_by_key(position);
        races
    }

    /// The race that another tool may mean by `expr`, whatever the evidence for it.
    pub fn race_at(&self, method: MethodId, expr: ExprId) -> Option<Race> {
        let (cases, file) = (self.cases(self.uses()), self.project.file(method.file));
        let is_meant = |body: &Body, inner: ExprId| {
            body.method.file == method.file && file.range(expr).contains(file.range(inner))
        };
        let is_reached = |it: &&Use| {
            let mut calls = self.calls_to(it.context);
            is_meant(it.body, it.access.expr) || calls.any(|(body, _, call)| is_meant(body, call))
        };
        let suspects = cases.iter().filter_map(|case| {
            let reached: Vec<_> = case.uses.iter().filter(is_reached).collect();
            let suspect = case.presumed(&reached)?;
            let is_direct = is_meant(suspect.culprit.body, suspect.culprit.access.expr);
            Some((
                (!is_direct, case.guard.is_none()),
                self.races_of(case, vec![(suspect, Evidence::of(Default::default()))]).pop()?,
            ))
        });
        suspects.min_by_key(|(rank, _)| *rank).map(|(_, race)| race)
    }

    /// The state that `lock` guards.
    pub fn guarded_by(&self, lock: Lock) -> Vec<State> {
        let is_guarded = |case: &Case| case.guard.is_some_and(|guard| guard.lock == lock);
        self.cases(self.uses()).into_iter().filter(is_guarded).map(|case| case.state).collect()
    }

    /// The accesses to `state` that can take part in a race.
    pub fn uses_of(&self, state: State) -> Vec<Use<'_>> {
        Case::new(self, state, self.uses().filter(|it| it.access.state == state).collect()).uses
    }

    /// The expressions of `body` that reach one of `states`, at once or through calls, each with
    /// whether it writes and with the locks that `body` itself holds there.
    pub fn touches<'b>(&self, body: &'b Body, states: &[State]) -> Vec<(ExprId, bool, &'b [Held])> {
        let uses: Vec<_> = states.iter().flat_map(|&state| self.uses_of(state)).collect();
        self.touches_among(body, &uses)
    }

    fn touches_among<'b>(&self, body: &'b Body, uses: &[Use]) -> Vec<(ExprId, bool, &'b [Held])> {
        let own = body
            .accesses
            .iter()
            .filter(|access| uses.iter().any(|it| it.access.is_same_place(access)));
        let mut found: Vec<_> = own.map(|it| (it.expr, it.is_write(), &it.held[..])).collect();
        for edge in body.edges.iter().filter(|edge| edge.is_own_call()) {
            let mut reached = vec![edge.callee];
            let mut next = 0;
            while let Some(&method) = reached.get(next) {
                for inner in self.body(method).into_iter().flat_map(|it| &it.edges) {
                    if inner.is_own_call() && !reached.contains(&inner.callee) {
                        reached.push(inner.callee);
                    }
                }
                next += 1;
            }
            let bare = |it: &&Use| reached.contains(&it.body.method) && it.access.held.is_empty();
            let mut inner = uses.iter().filter(bare).peekable();
            if inner.peek().is_some() {
                found.push((edge.expr, inner.any(|it| it.access.is_write()), &edge.held));
            }
        }
        found
    }

    /// The locks that some caller holds when it calls `method`.
    pub fn held_by_callers(&self, method: MethodId) -> impl Iterator<Item = Held> {
        self.contexts_of(method).iter().flat_map(|context| context.held.iter().copied())
    }

    /// In the order of their states.
    fn cases<'b>(&'b self, uses: impl Iterator<Item = Use<'b>>) -> Vec<Case<'b>> {
        let mut by_state = BTreeMap::<State, Vec<Use>>::new();
        uses.for_each(|it| by_state.entry(it.access.state).or_default().push(it));
        by_state.retain(|_, uses| uses.len() <= MAX_USES);
        let cases =
            by_state.into_iter().take(MAX_STATES).map(|(state, uses)| Case::new(self, state, uses));
        cases.filter(|case| !case.uses.is_empty()).collect()
    }

    fn races_of(&self, case: &Case, suspects: Vec<(Suspect, Evidence)>) -> Vec<Race> {
        let mut goes_on = FxHashMap::default();
        let race = |(Suspect { kind, culprit, other }, evidence): (Suspect, _)| Race {
            kind,
            evidence,
            state: case.state,
            nature: case.nature,
            site: self.site_of(case, kind, culprit, &mut goes_on),
            access: culprit.point(),
            entered_by: self
                .calls_to(culprit.context)
                .last()
                .map(|(body, _, expr)| Point { method: body.method, expr }),
            is_write: culprit.access.is_write(),
            other: other.map(|it| (it.point(), it.access.is_write())),
            guard: match kind {
                RaceKind::InstanceLock => {
                    culprit.held.iter().rfind(|it| it.lock.is_known()).copied()
                }
                _ => case.guard,
            },
            start: [Some(culprit), other].into_iter().flatten().find_map(|it| {
                let Thread::Started(start) = &it.context.thread else { return None };
                Some(start.clone())
            }),

            repeats: Vec::new(),
            also: Vec::new(),
            locks: Arc::clone(&self.locks),
        };
        suspects.into_iter().map(race).collect()
    }

    /// A helper that is also called under the lock is right, and its caller is at fault. So is a
    /// caller that goes on to use the state itself.
    fn site_of(
        &self,
        case: &Case,
        kind: RaceKind,
        culprit: &Use,
        known: &mut FxHashMap<MethodId, bool>,
    ) -> Point {
        let mut site = culprit.point();
        let is_about_guard =
            matches!(kind, RaceKind::Unguarded | RaceKind::WrongLock(_) | RaceKind::LazyInit);
        let Some(guard) = case.guard.filter(|_| is_about_guard) else { return site };
        for (caller, _, call) in self.calls_to(culprit.context) {
            let is_helper = self.held_by_callers(site.method).any(|it| it.lock == guard.lock);
            let mut goes_on = || {
                let touches = || self.touches_among(caller, &case.uses);
                *known
                    .entry(caller.method)
                    .or_insert_with(|| touches().iter().filter(|it| it.2.is_empty()).count() > 1)
            };
            let is_entry = self
                .contexts_of(site.method)
                .iter()
                .any(|it| it.caller.is_none() && it.held.is_empty());
            let own = self.body(site.method).into_iter().flat_map(|body| &body.takings);
            let locks_itself = own.into_iter().any(|it| it.held.lock == guard.lock);
            if is_entry || locks_itself || !is_helper && !goes_on() {
                break;
            }
            site = Point { method: caller.method, expr: call };
        }
        site
    }

    /// The calls that lead to `context`, innermost first.
    pub(super) fn calls_to<'b>(
        &'b self,
        context: &'b Context,
    ) -> impl Iterator<Item = (&'b Body, &'b Context, ExprId)> {
        let step = |context: &Context| {
            let (body, from, edge) = context.caller?;
            let caller = &self.bodies[body];
            Some((caller, &self.contexts[body][from], caller.edges[edge].expr))
        };
        std::iter::successors(step(context), move |&(_, outer, _)| step(outer))
    }
}

impl Case<'_> {
    /// The changes in two steps, the special cases, and the rest.
    fn search(&self, all: &[Case]) -> [Vec<Suspect<'_>>; 3] {
        let rest = self.guard.map_or_else(|| self.unprotected(), |guard| self.strays(guard, all));
        [self.two_step_changes(), self.special_cases(), rest]
    }

    /// One likely special case stands for all others on the variable and its plain contents. So
    /// does any likely race on state that has no lock.
    fn suspects(&self, all: &[Case], inquiry: &Inquiry) -> Vec<(Suspect<'_>, Evidence)> {
        let (mut found, mut has_finding, mut is_covered) = (Vec::new(), false, false);
        for (family, suspects) in self.search(all).into_iter().enumerate() {
            let (is_special, is_bare) = (family == 1, family == 2 && self.guard.is_none());
            for mut suspect in suspects {
                let mut evidence = self.weigh(&mut suspect, all, inquiry);
                if evidence.is_likely() && (is_covered || is_bare && has_finding) {
                    evidence.add(Sign::Subsumed);
                }
                has_finding |= evidence.is_likely();
                is_covered |= evidence.is_likely() && is_special;
                found.push((suspect, evidence));
            }
        }
        found
    }
}

/// Joins the likely races that one patch mends, and leaves each of them in `all` as subsumed.
fn findings(all: &mut [Race]) -> Vec<Race> {
    let is_in_place = |it: &&Race| it.evidence.is_likely() && it.site == it.access;
    let in_place: FxHashSet<_> = all.iter().filter(is_in_place).map(|it| it.access).collect();
    let mut grouped: Vec<Race> = Vec::new();
    for race in all.iter_mut().filter(|it| it.evidence.is_likely()) {
        // The patch for an access that is reported in its own method also serves its callers.
        if race.site == race.access || !in_place.contains(&race.access) {
            match grouped.iter_mut().find(|first| first.is_mended_with(race)) {
                Some(first) => first.absorb(race.clone()),
                None => grouped.push(race.clone()),
            }
        }
        race.evidence.add(Sign::Subsumed);
    }
    grouped
}

/// A slip that one method makes is its own. One that several make is one slip, of the class.
fn by_cause(findings: Vec<Race>) -> Vec<Race> {
    let mut groups: Vec<Vec<Race>> = Vec::new();
    for race in findings {
        match groups.iter_mut().find(|group| group[0].has_same_cause(&race)) {
            Some(group) => group.push(race),
            None => groups.push(vec![race]),
        }
    }
    let join = |mut group: Vec<Race>| {
        if group.len() < MIN_REPEATS {
            return group;
        }
        let most = group.iter().map(|it| it.evidence.confidence).fold(0.0, f64::max);
        let first =
            group.remove(group.iter().position(|it| it.evidence.confidence == most).unwrap_or(0));
        vec![Race { repeats: group, ..first }]
    };
    groups.into_iter().flat_map(join).collect()
}

impl Race {
    /// Itself, and those that it stands for.
    pub fn with_repeats(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.repeats)
    }

    fn has_same_cause(&self, other: &Self) -> bool {
        let cause = |it: &Self| (it.site.method.file, it.kind, it.state, it.is_write);
        cause(self) == cause(other)
    }

    /// Whether one patch mends both.
    fn is_mended_with(&self, other: &Self) -> bool {
        use RaceKind::*;
        let takes_guard = |race: &Self| {
            race.guard.is_some() && matches!(race.kind, Unguarded | WrongLock(_) | LazyInit)
        };
        let (same_state, same_method) =
            (self.state == other.state, self.site.method == other.site.method);
        match self.kind {
            _ if takes_guard(self) && takes_guard(other) => {
                same_method && self.guard.map(|it| it.lock) == other.guard.map(|it| it.lock)
            }
            _ if self.kind != other.kind => false,
            InstanceLock => self.guard == other.guard,
            Flag | DoubleCheck => same_state,
            Unprotected => same_state || same_method,
            ReadLock => same_method,
            _ => same_state && same_method,
        }
    }

    fn absorb(&mut self, other: Self) {
        if other.state != self.state && !self.also.contains(&other.state) {
            self.also.push(other.state);
        } else if other.state == self.state && other.is_write && !self.is_write {
            // A write says more than the read before it.
            *self = Self { site: self.site, also: std::mem::take(&mut self.also), ..other };
        }
    }
}

impl Use<'_> {
    pub fn point(&self) -> Point {
        Point { method: self.body.method, expr: self.access.expr }
    }
}
