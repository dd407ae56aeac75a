//! What orders two accesses although no lock does: a thread, an earlier call, or the callers.

use restitch_core::Language;
use restitch_ir::{MethodKind, Modifiers};

use crate::MethodId;
use crate::races::callers::{Inquiry, Reach};
use crate::races::candidates::Case;
use crate::races::phase::Phase;
use crate::races::unit::Thread;
use crate::races::{Cause, Holder, Lock, Nature, Op, State, Use};

/// So many fields that no lock guards are no oversight.
const MIN_BARE_FIELDS: usize = 5;

impl<'a> Case<'a> {
    /// A class that changes most of its fields with no lock is used by one thread at a time.
    pub(super) fn has_confined_owner(&self, all: &[Case]) -> bool {
        *self.has_confined_owner.get_or_init(|| self.counts_more_bare_fields(all))
    }

    fn counts_more_bare_fields(&self, all: &[Case]) -> bool {
        let owner = |case: &Case| match case.state {
            State::Field(field) => Some(self.project.owner_of_field(field)),
            State::Local(..) => None,
        };
        let (mut bare, mut locked) = (0, 0);
        for case in all.iter().filter(|case| {
            !case.is_assumed_plain && owner(case).is_some() && owner(case) == owner(self)
        }) {
            let is_work = |it: &Use| !it.context.is_lifecycle() && !case.is_setter(it);
            if case.writes().any(|it| it.held.is_empty() && case.is_plain(it) && is_work(it)) {
                bare += 1;
            } else if case.writes().any(|it| !it.held.is_empty()) {
                locked += 1;
            }
        }
        bare >= MIN_BARE_FIELDS && bare > locked
    }

    /// Whether the class itself keeps `culprit` apart from all that uses the state under `guard`.
    pub(super) fn is_ordered(&self, culprit: &Use, guard: Lock) -> bool {
        let rivals: Vec<_> = self.rivals(culprit, guard).collect();
        self.share_one_thread(culprit, &rivals)
            || self.forks(culprit, &rivals)
            || self.follows_locked_call(culprit, guard)
    }

    /// Whether some caller in the project, or one outside it, can run `culprit` beside its rivals.
    pub(super) fn is_reachable(&self, culprit: &Use, inquiry: &Inquiry) -> bool {
        let Some(guard) = self.guard.map(|it| it.lock).filter(|&it| !culprit.holds(it)) else {
            return matches!(self.reach(culprit, inquiry), Reach::Open | Reach::Free);
        };
        let rivals = || self.rivals(culprit, guard).map(|it| self.reach_of_rival(it, inquiry));
        match self.reach(culprit, inquiry) {
            Reach::Untraced => false,
            Reach::Open | Reach::Free => {
                rivals().next().is_none() || rivals().any(|it| it != Reach::Ordered(Vec::new()))
            }
            // Some other lock helps only if the rivals are called under one too.
            Reach::Ordered(locks) => {
                let is_other = |it: &Lock| ![guard.holder, Holder::Unknown].contains(&it.holder);
                !locks.is_empty()
                    && locks.iter().all(is_other)
                    && rivals().any(|it| it == Reach::Open)
            }
        }
    }

    pub(super) fn rivals<'b>(
        &'b self,
        culprit: &'b Use,
        guard: Lock,
    ) -> impl Iterator<Item = &'b Use<'a>> {
        self.uses.iter().filter(move |it| it.holds(guard) && self.conflict(culprit, it))
    }

    fn reach(&self, used: &Use, inquiry: &Inquiry) -> Reach {
        let (method, entry) = (used.context.entry, &self.project[used.context.entry]);
        if self.is_started(used) {
            return Reach::Free;
        }
        if entry.parent.is_some() || entry.modifiers.has(Modifiers::PRIVATE) {
            // A .NET event source calls its handlers by a protocol that cannot be seen here.
            return match self.language() {
                Language::CSharp if self.guard.is_some() => Reach::Untraced,
                Language::CSharp | Language::Java => Reach::Free,
            };
        }
        let is_public = entry.modifiers.has(Modifiers::PUBLIC);
        if !is_public && self.guard.is_some() && self.may_follow_protocol(used) {
            return Reach::Untraced;
        }
        match inquiry.reach(method) {
            Reach::Untraced if is_public => Reach::Free,
            Reach::Open if !is_public && !self.has_outside_callers(used) => Reach::Untraced,
            reach => reach,
        }
    }

    fn reach_of_rival(&self, rival: &Use, inquiry: &Inquiry) -> Reach {
        match rival.context.phase {
            _ if self.is_started(rival) => Reach::Open,
            Phase::Setup => Reach::Ordered(Vec::new()),
            Phase::Work | Phase::Teardown => inquiry.reach(rival.context.entry),
        }
    }

    pub(super) fn is_started(&self, used: &Use) -> bool {
        matches!(&used.context.thread, Thread::Started(start) if start.cause != Cause::Declared)
    }

    /// Insiders know whose turn it is to use a slot of an array or, in C#, to read or set a
    /// variable.
    fn may_follow_protocol(&self, used: &Use) -> bool {
        match (used.access.contents, self.language()) {
            (true, _) => self.nature == Nature::Array,
            (false, Language::CSharp) => used.access.op != Op::Update,
            (false, Language::Java) => false,
        }
    }

    /// Whether code outside the project is likely to call a method that is not public.
    fn has_outside_callers(&self, used: &Use) -> bool {
        let (method, entry) = (used.context.entry, &self.project[used.context.entry]);
        let overrides = entry.modifiers.has(Modifiers::OVERRIDE)
            || entry.annotations.iter().any(|it| it.name == "Override");
        let is_nested = self.project[self.project.owner_of(method)].outer.is_some();
        match entry.modifiers.has(Modifiers::PROTECTED) {
            // The hooks of a nested class run inside the calls that the class around it makes.
            true if is_nested => false,
            _ if overrides => true,
            // What a servlet offers its subclasses, they use to set it up.
            true if used.context.thread != Thread::Caller => entry.params.len() > 1,
            // What its own class calls is judged by those calls.
            _ => self.unit.bodies.iter().flat_map(|body| &body.edges).all(|it| it.callee != method),
        }
    }

    /// The threads that the class starts, one at a time, and that make the access of `used`.
    fn own_threads<'b>(&'b self, used: &Use) -> impl Iterator<Item = &'b Thread> + use<'a, 'b> {
        let threads = self.unit.contexts_of(used.body.method).iter().map(|it| &it.thread);
        threads.filter(|thread| thread.start(Cause::OneThread).is_some())
    }

    /// As in a server whose loop calls all its methods, also those that are public.
    fn share_one_thread(&self, culprit: &Use, rivals: &[&Use]) -> bool {
        let is_public = self.project[culprit.context.entry].modifiers.has(Modifiers::PUBLIC);
        self.own_threads(culprit).any(|thread| {
            let runs_there = |rival: &&Use| self.own_threads(rival).any(|it| it == thread);
            let is_elsewhere =
                |rival: &&Use| self.is_started(rival) && rival.context.thread != *thread;
            (is_public || culprit.context.thread == *thread)
                && rivals.iter().all(runs_there)
                && !rivals.iter().any(is_elsewhere)
        })
    }

    /// The lock keeps apart the workers that the method of `culprit` starts and waits for.
    fn forks(&self, culprit: &Use, rivals: &[&Use]) -> bool {
        let mut starts = rivals.iter().filter_map(|it| it.context.thread.start(Cause::ManyThreads));
        culprit.context.thread == Thread::Caller
            && starts.any(|start| {
                let launcher = self.project.file(start.file).method_at(start.range);
                let contexts = launcher
                    .map(|index| self.unit.contexts_of(MethodId { file: start.file, index }));
                contexts.into_iter().flatten().any(|it| it.entry == culprit.context.entry)
            })
    }

    /// `load(); return value;`, where `load` sets the variable under the lock.
    fn follows_locked_call(&self, read: &Use, guard: Lock) -> bool {
        let file = self.file(read);
        let sets_it = |callee: MethodId| {
            self.writes().filter(|it| it.holds(guard)).any(|write| {
                write.body.method == callee
                    || self.unit.calls_to(write.context).any(|(caller, ..)| caller.method == callee)
            })
        };
        let mut earlier = read.body.edges.iter().filter(|edge| {
            edge.is_own_call()
                && file.range(edge.expr).end <= file.range(read.access.expr).start
                && self.project[edge.callee].kind == MethodKind::Method
        });
        !self.is_write(read)
            && self.writes().all(|it| it.access.op == Op::Store && !it.access.contents)
            && earlier.any(|edge| sets_it(edge.callee))
    }
}
