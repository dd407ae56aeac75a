//! What speaks for and against a candidate. Nothing here decides whether there is one.

mod compound;
mod guarded;
mod lazy;
mod order;
mod reads;
mod runners;
mod threads;

use std::sync::LazyLock;

use enumset::{EnumSet, EnumSetType};
use restitch_core::{Finding, Kind};
use restitch_ir::{MethodKind, Modifiers};
use serde::{Deserialize, Serialize};

use super::callers::Inquiry;
use super::candidates::{Case, Suspect};
use super::phase::has_role;
use super::unit::Thread;
use super::{Held, Holder, Nature, Op, RaceKind, Root, State, Use};
use crate::MethodId;
use crate::library::Role;
use crate::ranking::{Weights, by_weight};

static WEIGHTS: LazyLock<Weights<Sign>> =
    LazyLock::new(|| Weights::parse(Kind::Race, include_str!("../../ranking/race.toml")));

/// Below this, no more evidence against a candidate is sought.
const NEGLIGIBLE: f64 = 0.05;

#[derive(Debug, Hash, EnumSetType, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sign {
    /// An annotation names the lock.
    GuardedBy,
    /// A thread, task, parallel loop or shared instance is seen to reach one of the accesses.
    ThreadsSeen,
    /// Calls lead from two threads of the project to the two accesses.
    TwoThreads,
    Writes,
    /// It changes a collection or a formatter, which two threads at once can corrupt.
    Corrupts,
    /// The lazy initialisation publishes the object, and then fills it.
    HalfBuilt,
    /// Any thread finds the same state, but the project does not show two that do.
    ThreadsUnknown,
    /// The state belongs to the instance that a static field keeps, and the class may have others.
    StaticInstance,
    /// It is a static cache, which all who come fill.
    StaticCache,
    /// The static instance of its class is, by its name, only one of many, as `EMPTY` is.
    OneOfMany,
    /// The project runs one side only while it starts up.
    StartUp,
    /// The project runs both sides only on one thread, such as that of the user interface.
    SameThread,
    /// Each task makes it before its first `await`, and so on the caller's thread.
    BeforeAwait,
    /// A volatile flag is tested and then set, as a guard against a second `close` is.
    VolatileClaim,
    /// Its method looks at one number, flag or size, and at nothing else that the lock guards.
    Statistic,
    /// A lookup without the lock, whose miss is made good under it.
    Rechecked,
    /// The project calls it, but from no thread that is seen.
    NoThreadCalls,
    /// It reads or stores a variable, which by itself cannot be corrupted.
    SingleStep,
    /// The worst that happens is a second object, which is no collection, counter or resource.
    MadeTwice,
    /// One side closes or stops the object.
    AtShutdown,
    /// A setter replaces it whole, and the lock's holders compute nothing from it.
    PlainSetter,
    /// It holds plug-ins, listeners or the like, which are mostly added before the work begins.
    Extensions,
    /// The new value comes from other code, and only depends on the old.
    IndirectUpdate,
    /// It needs a call that the project does not make, of a method that is not public.
    NotCalledSo,
    /// It is under a lock that cannot be named or that only some paths hold, or its method suggests
    /// that callers hold one.
    UnknownLock,
    /// One side sets the object up, or tears it down.
    Lifecycle,
    /// One thread seems to make all the accesses that matter.
    OneThread,
    /// Nothing shows that a second thread gets here.
    NoThreads,
    /// The class starts or joins the other thread, or has just called what writes under the lock.
    OrderedByClass,
    /// The project calls it under the lock, or while it builds the object.
    OrderedByCallers,
    /// A framework gives each instance to one thread, or it is there for tests.
    ConfinedClass,
    /// Its class changes most fields with no lock.
    MostlyUnlockedClass,
    /// It holds a lock, though not one that the other access does.
    UnderOtherLock,
    /// All writes belong to one initialisation.
    SetOnce,
    /// The lazy initialisation has already run when the threads come.
    SetUpEarlier,
    /// A worker goes on without the lock once it has seen, under the lock, that it is to stop.
    AfterShutdown,
    /// It overrides a method that the base class calls under the lock.
    HookOfLockingBase,
    /// The collection may be a concurrent one.
    UnknownImplementation,
    /// The other access only happens to be under the lock.
    IncidentalLock,
    /// The lock is the monitor of other state, or a static one where the state is not.
    LockOfOtherState,
    /// The other access is under the lock of a method further up.
    LockedByCaller,
    /// The other method keeps the lock while its main loop runs.
    HeldForWholeRun,
    /// No other method uses the state.
    OneMethod,
    /// Fewer than a third of the methods that use the state take the lock.
    SeldomLocked,
    /// One side is an argument, which the callee reads or changes.
    PassedOn,
    /// A read for an assertion, a log or `toString`.
    Diagnostic,
    /// A plain read in a method that, by its name, prepares the object.
    Preparation,
    /// Setters are the only writers.
    Configuration,
    /// A quick look, which is repeated under the lock.
    Deliberate,
    /// An old value is the worst that it can see.
    MerelyStale,
    /// Its method reads this one reference, which is only ever replaced.
    LoneRead,
    /// A store that is part of no larger step.
    LoneStore,
    /// Doing it twice only costs time.
    Repeatable,
    /// The test seems to be there for something else than the write.
    DistantTest,
    /// An atomic step decides again.
    SettledAtomically,
    /// It is a read, and the write that it races with is a candidate too.
    OtherSide,
    /// The patch of another finding mends it.
    Subsumed,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub signs: EnumSet<Sign>,
    pub confidence: f64,
    /// Where the threads of the two accesses enter the project, if it shows two.
    pub threads: Option<[Root; 2]>,
}

impl Evidence {
    pub(super) fn of(signs: EnumSet<Sign>) -> Self {
        Self { signs, confidence: WEIGHTS.confidence(signs), threads: None }
    }

    /// By falling weight.
    pub fn names(self) -> Vec<&'static str> {
        by_weight(WEIGHTS.each(self.signs))
    }

    pub fn is_likely(self) -> bool {
        self.confidence >= Finding::DEFAULT_MIN_CONFIDENCE
    }

    pub(super) fn add(&mut self, sign: Sign) {
        *self = Self { threads: self.threads, ..Self::of(self.signs | sign) };
    }

    fn note(&mut self, sign: Sign, test: impl FnOnce() -> bool) {
        if self.is_open() && test() {
            self.add(sign);
        }
    }

    fn is_open(self) -> bool {
        self.confidence >= NEGLIGIBLE
    }
}

impl<'a> Case<'a> {
    /// Gathers the evidence, and picks the other access that says most.
    pub(super) fn weigh<'b>(
        &'b self,
        suspect: &mut Suspect<'b>,
        all: &[Case],
        inquiry: &Inquiry,
    ) -> Evidence {
        let (culprit, kind) = (suspect.culprit, suspect.kind);
        let is_started = |it: &Use| matches!(it.context.thread, Thread::Started(_));
        let signs = [
            (Sign::GuardedBy, self.is_declared),
            (Sign::ThreadsSeen, is_started(culprit) || suspect.other.is_some_and(is_started)),
            (Sign::Writes, self.is_write(culprit)),
            (Sign::Corrupts, self.corrupts(culprit)),
            (Sign::UnknownImplementation, self.is_assumed_plain && culprit.access.contents),
        ];
        let mut evidence =
            Evidence::of(signs.into_iter().filter(|it| it.1).map(|it| it.0).collect());
        let found = &mut evidence;
        match kind {
            RaceKind::Flag => self.weigh_flag(suspect, found),
            RaceKind::EarlyPublication => {}
            RaceKind::ReplacedLock => {
                found.note(Sign::Lifecycle, || {
                    culprit.context.is_lifecycle() && !self.has(Modifiers::STATIC)
                });
                found.note(Sign::UnderOtherLock, || {
                    culprit.held.iter().any(|it| Some(it.lock.holder) != self.own_monitor())
                });
            }
            _ => self.excuses(culprit).iter().for_each(|sign| found.add(sign)),
        }
        found.note(Sign::AtShutdown, || kind != RaceKind::Flag && self.is_at_shutdown(suspect));
        match (kind, self.guard) {
            (RaceKind::Flag | RaceKind::EarlyPublication | RaceKind::ReplacedLock, _) => {
                return evidence;
            }
            (RaceKind::InstanceLock, _) => {
                found.note(Sign::LoneStore, || self.is_boolean() || !self.takes_steps(culprit));
                found.note(Sign::LockedByCaller, || culprit.access.held.is_empty());
                found.note(Sign::IncidentalLock, || culprit.access.held.is_empty());
                return evidence;
            }
            (RaceKind::ReadLock, _) => {
                // A variable that only this method uses under the lock is not what the lock is for.
                found.note(Sign::IncidentalLock, || {
                    suspect.other.is_none()
                        && !culprit.access.contents
                        && culprit.access.op != Op::Update
                });
                return evidence;
            }
            (RaceKind::CompoundUpdate | RaceKind::CheckThenAct, _) => {
                self.weigh_two_steps(suspect, found)
            }
            (_, Some(guard)) => self.weigh_stray(suspect, guard, all, found),
            (_, None) => self.weigh_unprotected(suspect, all, inquiry, found),
        }
        found.note(Sign::PassedOn, || {
            culprit.access.is_passed || suspect.other.is_some_and(|it| it.access.is_passed)
        });
        found.note(Sign::ConfinedClass, || self.is_confined(culprit));
        self.weigh_runners(suspect, inquiry, found);
        // Callers are dear to ask, and can only speak against it.
        if evidence.is_likely() && kind != RaceKind::DoubleCheck {
            evidence.note(Sign::OrderedByCallers, || !self.is_reachable(culprit, inquiry));
            evidence.note(Sign::HookOfLockingBase, || {
                self.guard.is_some_and(|it| inquiry.is_hook_under(culprit.context.entry, it.lock))
            });
        }
        evidence
    }

    /// What would speak against any race of this access.
    fn excuses(&self, used: &Use) -> EnumSet<Sign> {
        let is_read = !self.is_write(used);
        let is_preparing = || {
            used.access.op == Op::Read
                && !used.access.contents
                && self.is_named(used.context.entry, Role::Preparation)
                && used.body.accesses.iter().all(|it| it.op != Op::Update)
        };
        let signs = [
            (Sign::Lifecycle, self.is_lifecycle(used)),
            (Sign::UnknownLock, !self.knows_locks(used) && !self.is_bare_tool()),
            (Sign::Diagnostic, is_read && (used.access.is_diagnostic || self.only_describes(used))),
            (Sign::Preparation, is_preparing()),
        ];
        signs.into_iter().filter(|it| it.1).map(|it| it.0).collect()
    }

    /// A constructor has its object to itself, but not a static formatter.
    pub(super) fn is_lifecycle(&self, used: &Use) -> bool {
        used.context.is_lifecycle()
            && !(self.is_bare_tool() && used.context.thread == Thread::Constructor)
    }

    /// A static formatter or the like, in a class that takes no lock at all.
    fn is_bare_tool(&self) -> bool {
        self.nature == Nature::Stateful
            && self.has(Modifiers::STATIC)
            && self.unit.bodies.iter().all(|it| it.takings.is_empty())
    }

    /// Whether all its locks are known, and it is part of normal work.
    fn is_accountable(&self, used: &Use) -> bool {
        self.excuses(used).is_empty()
    }

    /// The lock in a captured variable may be the only one, or one for each call.
    fn knows_locks(&self, used: &Use) -> bool {
        let is_for_call = |held: &Held| {
            matches!((held.lock.holder, self.state), (Holder::Captured(..), State::Field(_)))
        };
        used.held.iter().all(|held| held.lock.is_known() && !is_for_call(held))
    }

    /// A stale value in a text harms nobody. In `equals` it is an oversight if every getter locks.
    fn only_describes(&self, read: &Use) -> bool {
        let is_exception = |it: &Use| self.is_named(it.context.entry, Role::Descriptive);
        let is_strict = |guard: Held| {
            self.uses.iter().all(|it| it.holds(guard.lock) || is_exception(it))
                && self.is_locked_for_itself(guard)
        };
        let gives_text =
            || self.project.return_type(read.context.entry).class == self.basics().string;
        is_exception(read) && (gives_text() || !self.guard.is_some_and(is_strict))
    }

    /// A framework keeps the instance to one thread, and the class starts no other.
    fn is_confined(&self, used: &Use) -> bool {
        let (project, entry, language) = (self.project, used.context.entry, self.language());
        let (owner, roles) = (project.owner_of(entry), project.library().roles());
        let is_bound =
            roles.annotation(language, Role::Confined, &project[entry].annotations).is_some()
                || has_role(project, owner, Role::Ui)
                || has_role(project, owner, Role::Confined) && !self.has(Modifiers::STATIC);
        // Tasks that start on such a thread come back to it.
        let leaves = |it: &Use| self.is_started(it) && !it.context.thread.is_async();
        is_bound && !self.uses.iter().any(leaves)
    }

    fn is_at_shutdown(&self, suspect: &Suspect) -> bool {
        let stops = |it: &Use| self.is_named(it.context.entry, Role::Stops);
        let mut rivals = self
            .uses
            .iter()
            .filter(|it| {
                self.conflict(suspect.culprit, it)
                    && self.is_write(it)
                    && !it.context.is_lifecycle()
            })
            .peekable();
        stops(suspect.culprit) || rivals.peek().is_some() && rivals.all(stops)
    }

    fn corrupts(&self, used: &Use) -> bool {
        used.access.contents
            && self.is_write(used)
            && matches!(self.nature, Nature::Container | Nature::Stateful)
    }

    /// A write on behalf of a setter.
    fn is_setter(&self, used: &Use) -> bool {
        let entry = &self.project[used.context.entry];
        let is_named = entry.kind == MethodKind::Setter
            || entry.name.len() > 3 && self.is_named(used.context.entry, Role::Setter);
        is_named && used.access.is_write()
    }

    fn is_named(&self, method: MethodId, role: Role) -> bool {
        self.suggests(role, &self.project[method].name)
    }

    fn suggests(&self, role: Role, name: &str) -> bool {
        self.project.library().roles().has_method(self.language(), role, name)
    }
}
