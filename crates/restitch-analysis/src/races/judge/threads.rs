//! State that no lock guards, and that other threads are seen to reach.

use restitch_ir::{ExprKind, Literal, Modifiers, TypeKind};

use super::RaceKind;
use super::case::{Case, Nature, Suspect, stored_literal};
use crate::races::body::Source;
use crate::races::callers::Inquiry;
use crate::races::phase::{Phase, declared_shared};
use crate::races::unit::Thread;
use crate::races::{Body, Cause, Op, StallKind, Start, State, Use, words};
use crate::{Class, MethodId};

impl Case<'_> {
    /// A loop polls a plain field that another thread sets.
    pub(super) fn flag(&self) -> Option<Suspect<'_>> {
        let is_enum = matches!(self.class(), Class::Project(id)
            if self.project.type_decl(id).kind == TypeKind::Enum);
        if !self.is_boolean() && !is_enum || self.has(Modifiers::VOLATILE) {
            return None;
        }
        let is_known =
            |it: &&Use| it.held.iter().all(|held| held.lock.is_known()) && !it.access.atomic;
        let polls = self
            .uses
            .iter()
            .filter(is_known)
            .filter(|it| !it.access.is_write() && (it.access.polled || it.context.polled));
        polls.into_iter().find_map(|poll| {
            let writes = self.writes().filter(is_known).filter(|write| {
                let is_started = |it: &Use| matches!(it.context.thread, Thread::Started(_));
                let is_concurrent = is_started(poll)
                    || is_started(write)
                    || poll.access.polled && !poll.held.is_empty() && self.is_signal(write, poll);
                is_concurrent && self.conflict(write, poll) && self.runs_beside(write, poll)
            });
            let write = writes.min_by_key(|write| write.held.len())?;
            // The side that holds no lock is the one at fault.
            let is_polls_fault = !write.held.is_empty() && poll.held.is_empty();
            let (culprit, other) = if is_polls_fault { (poll, write) } else { (write, poll) };
            Some(Suspect { kind: RaceKind::Flag, culprit, other: Some(other) })
        })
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
    fn precedes(&self, used: &Use, start: &Start) -> bool {
        let starts = |method: MethodId| {
            method.file == start.file && self.project[method].range.contains(start.range)
        };
        !matches!(&used.context.thread, Thread::Started(own) if own.cause != Cause::Declared)
            && (starts(used.body.method) || starts(used.context.entry))
    }

    pub(super) fn unprotected(&self, all: &[Case], inquiry: &Inquiry) -> Option<Suspect<'_>> {
        let exposed = self.writes().filter(|it| it.held.is_empty() && self.is_accountable(it));
        exposed.into_iter().find_map(|culprit| {
            let other = match &culprit.context.thread {
                Thread::Started(start) if !start.shares(self.project, self.state) => return None,
                Thread::Started(start)
                    if self.is_registered(culprit, start) && self.has_confined_owner(all) =>
                {
                    return None;
                }
                Thread::Started(start) if start.cause == Cause::OneThread => {
                    Some(self.rival_of_one_thread(culprit, start)?)
                }
                Thread::Started(start) if self.races_with_itself(culprit, start) => self
                    .uses
                    .iter()
                    .find(|it| it.body.method != culprit.body.method && self.conflict(culprit, it)),
                // A class that takes locks at all expects to be called from several threads.
                _ if self.is_static_formatter() && !self.unit.locks().is_empty() => None,
                _ if self.is_counted_beside_lock(culprit) => None,
                _ => return None,
            };
            let kind =
                if self.is_lazy(culprit) { RaceKind::LazyInit } else { RaceKind::Unprotected };
            self.is_reachable(culprit, inquiry).then_some(Suspect { kind, culprit, other })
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

    fn is_static_formatter(&self) -> bool {
        self.nature == Nature::Stateful && self.has(Modifiers::STATIC) && self.has(Modifiers::FINAL)
    }

    fn races_with_itself(&self, write: &Use, start: &Start) -> bool {
        let (access, file) = (write.access, self.file(write));
        if self.is_lazy(write) {
            // Building a value twice is harmless, unless it is to be the only one.
            let is_thought_about =
                self.has(Modifiers::VOLATILE) && !matches!(access.stored, Class::Project(_));
            return self.nature != Nature::Value
                && !is_thought_about
                && !words::is_cache(&self.state.name(self.project))
                && !self
                    .unit
                    .contexts_of(write.body.method)
                    .iter()
                    .any(|it| it.phase == Phase::Setup);
        }
        if !self.is_plain(write) || self.is_setter(write) {
            return false;
        }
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
        let is_scratch = start.cause == Cause::Declared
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

    fn is_compound(&self, write: &Use) -> bool {
        write.access.contents && self.nature != Nature::Array
            || !write.access.contents && write.body.origin_of(write.access).is_some()
    }

    /// Another thread that changes the same state step by step, without having waited for this one.
    fn rival_of_one_thread<'b>(&'b self, write: &Use, start: &Start) -> Option<&'b Use<'b>> {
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
