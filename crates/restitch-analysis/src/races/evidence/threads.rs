//! State that no lock guards, and that other threads are seen to reach.

use restitch_ir::{ExprKind, Literal, Modifiers};

use super::runners::runs;
use super::{Evidence, Sign};
use crate::MethodId;
use crate::library::Role;
use crate::races::body::Source;
use crate::races::callers::Inquiry;
use crate::races::candidates::{Case, Suspect, stored_literal};
use crate::races::phase::{Phase, declared_shared, static_instances};
use crate::races::unit::Thread;
use crate::races::{Body, Cause, Nature, Op, RaceKind, StallKind, Start, State, Use};

impl<'a> Case<'a> {
    pub(super) fn weigh_flag(&self, suspect: &Suspect, found: &mut Evidence) {
        let (culprit, Some(other)) = (suspect.culprit, suspect.other) else { return };
        let (write, poll) =
            if culprit.access.is_write() { (culprit, other) } else { (other, culprit) };
        let is_started = |it: &Use| matches!(it.context.thread, Thread::Started(_));
        found.note(Sign::UnknownLock, || !self.knows_locks(write) || !self.knows_locks(poll));
        found.note(Sign::NoThreads, || {
            !(is_started(poll)
                || is_started(write)
                || poll.access.polled && self.is_signal(write, poll))
        });
        found.note(Sign::OrderedByClass, || !self.runs_beside(write, poll));
    }

    /// A constant that is stored by a method which takes nothing, as `halt()` does.
    fn is_signal(&self, write: &Use, poll: &Use) -> bool {
        let is_constant =
            matches!(stored_literal(self.file(write), write.access), Some(Literal::Bool(_)));
        is_constant
            && self.project[write.context.entry].params.is_empty()
            && write.held != poll.held
    }

    /// Whether `write` is neither the poller's own, nor made just before its thread starts.
    fn runs_beside(&self, write: &Use, poll: &Use) -> bool {
        let is_same_thread = match &poll.context.thread {
            Thread::Started(start) if start.cause != Cause::Declared => {
                write.context.thread == poll.context.thread || self.precedes(write, start)
            }
            _ => write.context.entry == poll.context.entry,
        };
        let is_setting =
            self.is_setter(write) && poll.context.thread.start(Cause::OneThread).is_none();
        let runs_poller = write.body.edges.iter().any(|it| it.callee == poll.body.method);
        // A loop that starts the writer in each round waits for it too.
        let is_one_round = write.context.thread.start(Cause::OneThread).is_some_and(|start| {
            let method = poll.body.method;
            start.file == method.file
                && self.project[method].range.contains(start.range)
                && start.range.start > self.file(poll).range(poll.access.expr).start
        });
        !(is_same_thread || is_setting || runs_poller || is_one_round)
            && write.context.phase != Phase::Setup
            && write.context.entry != poll.context.entry
            && write.body.method != poll.body.method
    }

    /// Whether `used` belongs to the method that starts the thread, and so is ordered with it.
    pub(super) fn precedes(&self, used: &Use, start: &Start) -> bool {
        let starts = |method: MethodId| {
            method.file == start.file && self.project[method].range.contains(start.range)
        };
        !matches!(&used.context.thread, Thread::Started(own) if own.cause != Cause::Declared)
            && (starts(used.body.method) || starts(used.context.entry))
    }

    pub(super) fn weigh_unprotected<'b>(
        &'b self,
        suspect: &mut Suspect<'b>,
        all: &[Case],
        inquiry: &Inquiry,
        found: &mut Evidence,
    ) {
        let culprit = suspect.culprit;
        found.note(Sign::OtherSide, || !self.is_write(culprit));
        found.note(Sign::UnderOtherLock, || !culprit.held.is_empty());
        let Thread::Started(start) = &culprit.context.thread else {
            suspect.other = suspect.other.filter(|_| !self.is_write(culprit));
            if self.is_global() && !self.is_counted_beside_lock(culprit) {
                return self.weigh_global(suspect, inquiry, found);
            }
            return found.note(Sign::NoThreads, || !self.is_counted_beside_lock(culprit));
        };
        found.note(Sign::MostlyUnlockedClass, || {
            self.is_registered(culprit, start) && self.has_confined_owner(all)
        });
        found.note(Sign::BeforeAwait, || {
            let has_left = |it: &Use| {
                it.context.thread == culprit.context.thread
                    && (it.access.after_wait || it.context.after_wait)
            };
            start.is_async && self.nature != Nature::Stateful && !self.uses.iter().any(has_left)
        });
        if start.cause == Cause::OneThread {
            let rival = found.is_open().then(|| {
                self.rival_of_one_thread(culprit, start)
                    .or_else(|| self.reader_of_worker(culprit, inquiry))
            });
            suspect.other = rival.flatten().or(suspect.other);
            found.note(Sign::OneThread, || rival.flatten().is_none());
        } else {
            self.weigh_many_threads(suspect, start.cause, found);
        }
    }

    /// Static state, which the class does not show to be used by threads.
    fn weigh_global<'b>(
        &'b self,
        suspect: &mut Suspect<'b>,
        inquiry: &Inquiry,
        found: &mut Evidence,
    ) {
        let culprit = suspect.culprit;
        if !found.is_open() {
            return;
        }
        let State::Field(field) = self.state else { return };
        if self.has(Modifiers::STATIC) {
            found.note(Sign::StaticCache, || {
                self.corrupts(culprit) && self.suggests(Role::Cache, &self.project[field].name)
            });
        } else {
            let mut kept = static_instances(self.project, self.project.owner_of_field(field));
            let is_singleton = kept.any(|it| self.suggests(Role::Instance, &self.project[it].name));
            found.add(if is_singleton { Sign::StaticInstance } else { Sign::OneOfMany });
        }
        match self.rival_by_runners(culprit, inquiry) {
            Some((rival, _)) if rival.body.method != culprit.body.method => {
                suspect.other = Some(rival)
            }
            Some(_) => {}
            // Whoever first calls it from two threads gets wrong results, with no exception.
            None if self.nature == Nature::Stateful && self.has(Modifiers::STATIC) => {}
            None => found.add(Sign::ThreadsUnknown),
        }
        self.weigh_many_threads(suspect, Cause::ManyThreads, found);
    }

    fn weigh_many_threads(&self, suspect: &Suspect, cause: Cause, found: &mut Evidence) {
        let culprit = suspect.culprit;
        if suspect.kind == RaceKind::LazyInit {
            return self.weigh_lazy_without_lock(culprit, found);
        }
        let is_evident = || self.is_counted_beside_lock(culprit);
        found.note(Sign::Extensions, || {
            cause == Cause::Declared
                && self.suggests(Role::Extensions, &self.state.name(self.project))
        });
        found.note(Sign::IndirectUpdate, || self.is_indirect_update(culprit));
        found.note(Sign::Configuration, || self.is_setter(culprit) && !is_evident());
        found.note(Sign::LoneStore, || !self.races_with_itself(culprit, cause) && !is_evident());
    }

    /// A request that looks into a collection while the one thread of `write` changes it.
    fn reader_of_worker<'b>(&'b self, write: &Use, inquiry: &Inquiry) -> Option<&'b Use<'a>> {
        let is_request = |it: &Use| {
            it.context.thread.start(Cause::Declared).is_some()
                || self.is_global() && runs(it, inquiry).many().is_some()
        };
        let mut rivals =
            self.uses.iter().filter(|it| self.corrupts(write) && self.conflict(write, it));
        rivals.find(|it| {
            it.context.thread != write.context.thread
                && it.held.is_empty()
                && self.is_accountable(it)
                && is_request(it)
        })
    }

    /// Tools register singletons too, and then use them from one thread.
    fn is_registered(&self, used: &Use, start: &Start) -> bool {
        start.cause == Cause::Declared
            && declared_shared(self.project, self.project.owner_of(used.context.entry)).is_none()
    }

    /// A public method that locks for other state expects several callers, yet it counts outside.
    fn is_counted_beside_lock(&self, write: &Use) -> bool {
        let (body, access) = (write.body, write.access);
        let mut locked = body
            .accesses
            .iter()
            .filter(|it| it.is_write() && it.held.iter().any(|held| held.lock.is_known()));
        self.is_plain(write)
            && self.is_primitive()
            && access.op == Op::Update
            && self.project[body.method].modifiers.has(Modifiers::PUBLIC)
            && body.stalls.iter().all(|it| it.held.is_empty() || it.kind == StallKind::Unknown)
            && locked.any(|it| it.contents)
    }

    fn races_with_itself(&self, write: &Use, cause: Cause) -> bool {
        let (access, file) = (write.access, self.file(write));
        if access.contents && self.nature == Nature::Array {
            let target = match file[access.action].kind {
                ExprKind::Assign { target, .. } | ExprKind::Unary { operand: target, .. } => target,
                _ => return false,
            };
            let is_one_slot = matches!(&file[target].kind, ExprKind::Index { args, .. }
                if args.iter().all(|it| matches!(file[it.value].kind, ExprKind::Literal(_))));
            return is_one_slot && access.op == Op::Update;
        }
        // A request's data, kept where the next request overwrites it.
        let is_scratch = cause == Cause::Declared
            && matches!(self.state, State::Field(_))
            && write
                .body
                .accesses
                .iter()
                .skip_while(|it| !std::ptr::eq(*it, access))
                .any(|it| it.state == self.state && !it.contents && !it.is_write())
            && self.project[write.body.method]
                .params
                .iter()
                .any(|param| access.sources.contains(&Source::Variable(param.local)));
        let is_ranked = self.is_primitive()
            && !self.is_boolean()
            && write.body.test_of(access).is_some_and(|test| self.is_near(test, write, 2));
        self.is_compound(write) || is_ranked || is_scratch
    }

    pub(super) fn is_indirect_update(&self, write: &Use) -> bool {
        let (access, file) = (write.access, self.file(write));
        let is_call = |value| matches!(file[file.peel(value)].kind, ExprKind::Call(_));
        !access.contents
            && write.body.origin_of(access).is_some_and(|old| {
                !file.range(access.action).contains(file.range(old.expr))
                    || self.nature != Nature::Value
            })
            && matches!(file[access.action].kind, ExprKind::Assign { op: None, value, .. } if is_call(value))
    }

    fn is_compound(&self, write: &Use) -> bool {
        write.access.contents && self.nature != Nature::Array
            || !write.access.contents && write.body.origin_of(write.access).is_some()
    }

    /// Another thread that changes the same state step by step, without having waited for this one.
    fn rival_of_one_thread<'b>(&'b self, write: &Use, start: &Start) -> Option<&'b Use<'a>> {
        if !self.is_plain(write) || !self.is_compound(write) {
            return None;
        }
        // A class that merely has a `run` method may be run by anyone, at any time.
        let file = self.project.file(start.file);
        let launcher =
            file.method_at(start.range).filter(|&it| file[it].name_range != start.range)?;
        let launcher = self.unit.body(MethodId { file: start.file, index: launcher })?;
        self.writes().find(|other| {
            let is_beside = match &other.context.thread {
                Thread::Started(second) if second.cause != Cause::Declared => {
                    second.shares(self.project, self.state) && self.overlap(launcher, start, second)
                }
                _ => !self.precedes(other, start) && !other.access.after_wait,
            };
            is_beside
                && other.held.is_empty()
                && self.is_accountable(other)
                && self.is_compound(other)
                && self.conflict(write, other)
                && !self.joins(launcher, start, &other.context.thread)
        })
    }

    /// Whether `launcher` starts both threads, and does not wait in between.
    fn overlap(&self, launcher: &Body, first: &Start, second: &Start) -> bool {
        let file = self.project.file(first.file);
        let between = first.range.cover(second.range);
        second.range != first.range
            && second.file == first.file
            && file.method_at(second.range) == Some(launcher.method.index)
            && !launcher.stalls.iter().map(|it| (it.kind, file.range(it.expr))).any(
                |(kind, range)| {
                    kind != StallKind::Unknown
                        && between.overlaps(range)
                        && !range.contains(between)
                },
            )
    }

    /// Whether the thread has ended when `launcher` returns to a caller, as far as can be told.
    fn joins(&self, launcher: &Body, start: &Start, rival: &Thread) -> bool {
        let file = self.project.file(start.file);
        *rival == Thread::Caller
            && launcher.stalls.iter().any(|it| {
                it.kind != StallKind::Unknown && file.range(it.expr).end >= start.range.end
            })
    }
}
