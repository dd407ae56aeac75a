//! The pairs of accesses that no lock keeps apart. Names, comments and visibility play no part.

use restitch_core::Language;
use restitch_ir::{ExprId, ExprKind, File, Literal, Modifiers, Node, TypeKind};

use super::RaceKind;
use super::case::{Case, Nature, Suspect, stored_literal};
use crate::Class;
use crate::body::ControlFlow;
use crate::library::Role;
use crate::races::body::Source;
use crate::races::phase::claims_thread_safety;
use crate::races::unit::Thread;
use crate::races::{Access, Body, Held, Holder, Mode, Op, State, Style, Use};

impl<'a> Case<'a> {
    /// Each access is safe by itself, but a write rests on an earlier read.
    pub(super) fn two_step_changes(&self) -> Vec<Suspect<'_>> {
        let writes =
            self.uses.iter().filter(|it| it.access.is_write() && it.access.op != Op::Exchange);
        let suspects = writes.filter_map(|write| {
            let (body, access) = (write.body, write.access);
            let is_atomic =
                if access.contents { self.nature == Nature::Atomic } else { access.atomic };
            let (kind, read) = match () {
                _ if is_atomic => (
                    RaceKind::CompoundUpdate,
                    body.origin_of(access)
                        .filter(|_| access.op == Op::Store)
                        .or(body.test_of(access))?,
                ),
                _ if access.contents && self.nature == Nature::ThreadSafe => {
                    (RaceKind::CheckThenAct, self.stale_entry(write)?)
                }
                _ if !access.contents
                    && (self.has(Modifiers::VOLATILE) || self.is_interlocked()) =>
                {
                    let claims =
                        stored_literal(self.file(write), access) == Some(Literal::Bool(true));
                    (
                        RaceKind::CompoundUpdate,
                        body.origin_of(access)
                            .or(body.test_of(access).filter(|_| claims && !access.atomic))?,
                    )
                }
                _ => return None,
            };
            let is_rival = |it: &&Use| {
                is_atomic || access.contents || !self.is_interlocked() || it.access.atomic
            };
            self.writes().filter(is_rival).find(|it| self.conflict(write, it))?;
            let first = self.uses.iter().find(|it| std::ptr::eq(it.access, read));
            Some(Suspect { kind, culprit: write, other: first })
        });
        suspects.collect()
    }

    /// The lookup of the same key that the store `write` rests on.
    fn stale_entry<'b>(&self, write: &Use<'b>) -> Option<&'b Access> {
        let (body, access, file) = (write.body, write.access, self.file(write));
        let is = |role| self.calls(write, access.action, role);
        let is_store = match file[access.action].kind {
            ExprKind::Call(_) => {
                !access.is_passed && (is(Role::Puts) || is(Role::Adds) || is(Role::Exchanges))
            }
            _ => true,
        };
        let key = first_argument(file, access.action).filter(|_| is_store)?;
        let is_same_key = |read: &&Access| {
            read.is_same_place(access)
                && first_argument(file, read.action)
                    .is_some_and(|it| file.text(it) == file.text(key))
        };
        let origin = body.reads(&access.sources).find(is_same_key);
        let test = body.reads(&access.tests).filter(is_same_key).last();
        let read = origin.filter(|it| self.adds_to_entry(write, it)).or(test).or(origin);
        read.filter(|_| !is(Role::Exchanges) || self.keeps_own_value(write))
    }

    /// After a `putIfAbsent` that may have lost, the method goes on with what it tried to put.
    fn keeps_own_value(&self, write: &Use) -> bool {
        let file = self.file(write);
        let ExprKind::Call(call) = &file[write.access.action].kind else { return false };
        let Some(&ExprKind::Local(own)) = call.args.last().map(|arg| &file[arg.value].kind) else {
            return false;
        };
        let is_later = |expr: ExprId| file.range(expr).start > file.range(write.access.action).end;
        let is_own = |expr: ExprId| matches!(file[expr].kind, ExprKind::Local(used) if used == own);
        !write.body.accesses.iter().any(|it| it.is_same_place(write.access) && is_later(it.expr))
            && self
                .nodes(write)
                .into_iter()
                .any(|node| matches!(node, Node::Expr(it) if is_own(it) && is_later(it)))
    }

    /// Races with a remedy of their own, the most telling first.
    pub(super) fn special_cases(&self) -> Vec<Suspect<'_>> {
        let mut found = self.flags();
        found.extend(self.writes().filter_map(|store| self.early_publication(store)));
        found.extend(self.writes().filter_map(|write| self.replaced_lock(write)));
        if self.has(Modifiers::STATIC) && self.guard.is_none() {
            let is_exposed =
                |it: &&Use| self.is_plain(it) || !it.access.contents && !it.access.atomic;
            let is_locked = |it: &&Use| {
                it.held.iter().any(|held| held.mode == Mode::Write && held.lock.is_known())
            };
            let writes = self.writes().filter(is_exposed).filter(is_locked);
            found.extend(writes.map(|culprit| Suspect {
                kind: RaceKind::InstanceLock,
                culprit,
                other: None,
            }));
        }
        found
    }

    /// A loop polls a plain field that other code sets.
    fn flags(&self) -> Vec<Suspect<'_>> {
        let is_enum = matches!(self.class(), Class::Project(id) if self.project.type_decl(id).kind == TypeKind::Enum);
        if !self.is_boolean() && !is_enum || self.has(Modifiers::VOLATILE) {
            return Vec::new();
        }
        let is_started = |it: &Use| matches!(it.context.thread, Thread::Started(_));
        let is_poll = |it: &&Use| {
            !it.access.atomic && !it.access.is_write() && (it.access.polled || it.context.polled)
        };
        let mut writes: Vec<_> = self.writes().filter(|it| !it.access.atomic).collect();
        writes.sort_by_key(|it| it.held.len());
        let pairs = self
            .uses
            .iter()
            .filter(is_poll)
            .flat_map(|poll| writes.iter().map(move |&write| (poll, write)));
        let racing = pairs.filter(|(poll, write)| {
            (is_started(poll) || is_started(write) || poll.held.iter().any(|it| it.lock.is_known()))
                && self.conflict(write, poll)
        });
        // The side that holds no lock is the one at fault.
        let suspect = |(poll, write): (_, _)| {
            let [culprit, other]: [&Use; 2] = [poll, write];
            let is_polls_fault = !other.held.is_empty() && culprit.held.is_empty();
            let (culprit, other) = if is_polls_fault { (poll, write) } else { (write, poll) };
            Suspect { kind: RaceKind::Flag, culprit, other: Some(other) }
        };
        racing.take(super::MAX_USES).map(suspect).collect()
    }

    /// The variable that an unlocked first check reads is set before the rest is filled in.
    fn early_publication<'b>(&'b self, store: &'b Use<'a>) -> Option<Suspect<'b>> {
        if store.access.held.is_empty() || !self.initialises(store) {
            return None;
        }
        let is_first_check = |it: &&Use| {
            it.held.is_empty()
                && store.body.reads(&store.access.tests).any(|read| std::ptr::eq(read, it.access))
        };
        let culprit = self.uses.iter().find(is_first_check)?;
        self.is_filled_after(store).then_some(Suspect {
            kind: RaceKind::EarlyPublication,
            culprit,
            other: Some(store),
        })
    }

    /// Whether the same branch, under the same lock, goes on to change what `store` publishes.
    pub(in crate::races) fn is_filled_after(&self, store: &Use) -> bool {
        let (body, file, own) =
            (store.body, self.file(store), self.file(store).range(store.access.action));
        let Some(graph) = crate::body::Body::of(self.project, body.method) else { return false };
        let flow = ControlFlow::of(&graph);
        let stored = flow.points_in(file, own);
        let follows = |expr, held: &[Held], tests: &[Source]| {
            let is_reached = |&to: &_| stored.iter().any(|&from| flow.can_reach(from, to));
            file.range(expr).start >= own.end
                && held == store.access.held
                && store.access.tests.iter().all(|it| tests.contains(it))
                && flow.points_in(file, file.range(expr)).iter().any(is_reached)
        };
        let is_read_unlocked = |it: &Access| {
            self.unit
                .uses_of(it.state)
                .iter()
                .any(|used| used.held.is_empty() && used.access.is_same_place(it))
        };
        let fills = |it: &Access| match self.is_boolean() {
            true => it.is_write() && it.state != self.state && is_read_unlocked(it),
            false => it.is_write() && it.state == self.state && it.contents,
        };
        let mut calls = body
            .edges
            .iter()
            .filter(|it| it.is_own_call() && follows(it.expr, &it.held, &it.tests));
        body.accesses.iter().any(|it| follows(it.expr, &it.held, &it.tests) && fills(it))
            || calls.any(|call| {
                body.reads(&call.inputs).any(|it| it.state == self.state)
                    || self.unit.body(call.callee).is_some_and(|it| it.accesses.iter().any(fills))
            })
    }

    /// The object whose monitor is held is replaced, so that the next thread locks another.
    fn replaced_lock<'b>(&'b self, culprit: &'b Use<'a>) -> Option<Suspect<'b>> {
        let is_own = |held: &Held| {
            Some(held.lock.holder) == self.own_monitor() && held.lock.style == Style::Monitor
        };
        let access = culprit.access;
        let is_value = self.nature == Nature::Value;
        (culprit.body.origin_of(access).or(culprit.body.test_of(access).filter(|_| is_value)))
            .filter(|_| !access.contents && culprit.held.iter().any(is_own))?;
        let other = self.writes().find(|it| it.body.method != culprit.body.method);
        Some(Suspect { kind: RaceKind::ReplacedLock, culprit, other })
    }

    /// The accesses that do not hold `guard` as they should.
    pub(super) fn strays(&self, guard: Held, all: &[Case]) -> Vec<Suspect<'_>> {
        let guarded: Vec<_> = self.uses.iter().filter(|it| it.holds(guard.lock)).collect();
        let suspects = self.uses.iter().filter_map(|culprit| {
            if culprit.holds(guard.lock) {
                return self.write_under_read_lock(culprit, &guarded);
            }
            let other = guarded.iter().copied().find(|it| self.conflict(culprit, it));
            let (access, is_plain) = (culprit.access, self.is_plain(culprit));
            let kind = match other {
                _ if is_plain && self.is_declared => RaceKind::Unguarded,
                None => return None,
                Some(_) if !is_plain && (access.contents || access.atomic) => return None,
                Some(_) if self.is_lazy(culprit) => RaceKind::LazyInit,
                Some(_)
                    if !is_plain && !all.iter().any(|case| self.is_torn_with(case, culprit)) =>
                {
                    return None;
                }
                Some(_)
                    if is_plain
                        && self.is_unsafe_first_check(culprit)
                        && self.is_set_once(access.contents, all) =>
                {
                    RaceKind::DoubleCheck
                }
                Some(_) => RaceKind::Unguarded,
            };
            let held = culprit
                .held
                .iter()
                .rfind(|it| it.lock.is_known())
                .filter(|_| kind == RaceKind::Unguarded);
            Some(Suspect {
                kind: held.map_or(kind, |it| RaceKind::WrongLock(it.lock)),
                culprit,
                other,
            })
        });
        suspects.collect()
    }

    fn write_under_read_lock<'b>(
        &self,
        culprit: &'b Use<'a>,
        guarded: &[&'b Use<'a>],
    ) -> Option<Suspect<'b>> {
        if !self.is_write(culprit)
            || !self.is_plain(culprit)
            || culprit.held.iter().all(|it| it.mode == Mode::Write)
        {
            return None;
        }
        let rivals = guarded.iter().copied().filter(|it| self.conflict(culprit, it));
        let other = rivals.min_by_key(|it| it.body.method == culprit.body.method)?;
        Some(Suspect {
            kind: RaceKind::ReadLock,
            culprit,
            other: (other.body.method != culprit.body.method).then_some(other),
        })
    }

    /// .NET orders the stores of an initialisation before the one that publishes it; Java does not.
    fn is_unsafe_first_check(&self, read: &Use) -> bool {
        let is_among = |body: &Body, tests: &[Source]| {
            body.method == read.body.method
                && body.reads(tests).any(|it| std::ptr::eq(it, read.access))
        };
        let is_first_check = |write: &Use| {
            let mut calls = read.body.edges.iter().filter(|it| it.callee == write.body.method);
            is_among(write.body, &write.access.tests) && !write.access.held.is_empty()
                || calls.any(|call| !call.held.is_empty() && is_among(read.body, &call.tests))
        };
        match self.language() {
            Language::CSharp => false,
            Language::Java => {
                !self.is_write(read)
                    && (self.nature != Nature::Value || self.is_boolean())
                    && self.writes().any(|it| is_first_check(it) && self.initialises(it))
            }
        }
    }

    /// Whether one result is computed from this and `other`, which change together under the lock.
    fn is_torn_with(&self, other: &Case, read: &Use) -> bool {
        let in_one_result = |result: &Vec<Source>| {
            let mut reads = read.body.reads(result);
            reads.clone().any(|it| std::ptr::eq(it, read.access))
                && reads.any(|it| it.state == other.state)
        };
        let is_update = |it: &&Use| it.access.op == Op::Update && !it.held.is_empty();
        let changes_both = |ours: &Use| {
            other.uses.iter().filter(is_update).any(|it| it.body.method == ours.body.method)
        };
        other.state != self.state
            && other.guard == self.guard
            && read.body.results.iter().any(in_one_result)
            && self.uses.iter().filter(is_update).any(changes_both)
    }

    /// State that no lock guards, in code that expects threads. The writes come first.
    pub(super) fn unprotected(&self) -> Vec<Suspect<'_>> {
        let is_shared = |it: &&Use| !matches!(&it.context.thread, Thread::Started(start) if !start.shares(self.project, self.state));
        if !self.uses.iter().filter(is_shared).any(|it| self.expects_threads(it)) {
            return Vec::new();
        }
        let reads = self.uses.iter().filter(|it| !self.is_write(it));
        let suspects = self.writes().chain(reads).filter(is_shared).filter_map(|culprit| {
            let is_lazy = self.is_lazy(culprit);
            (is_lazy || self.is_plain(culprit)).then_some(())?;
            let other = self
                .uses
                .iter()
                .find(|it| it.body.method != culprit.body.method && self.conflict(culprit, it));
            other.or_else(|| self.writes().find(|it| self.conflict(culprit, it)))?;
            Some(Suspect {
                kind: if is_lazy { RaceKind::LazyInit } else { RaceKind::Unprotected },
                culprit,
                other,
            })
        });
        suspects.collect()
    }

    /// As for RacerD, taking a lock or claiming to be thread-safe is a sign of threads too.
    fn expects_threads(&self, used: &Use) -> bool {
        let takes_lock = |body: &Body| body.takings.iter().any(|it| it.held.lock.is_known());
        matches!(used.context.thread, Thread::Started(_))
            || self.is_global()
                && self.is_write(used)
                && (used.access.contents
                    || self.is_lazy(used)
                    || used.body.origin_of(used.access).is_some())
            || self.unit.has_guard_annotation(self.state)
            || claims_thread_safety(self.project, used.context.entry)
            || takes_lock(used.body)
            || self.unit.calls_to(used.context).any(|(caller, ..)| takes_lock(caller))
    }

    /// A store that sets the variable because a test found it unset.
    pub(in crate::races) fn initialises(&self, used: &Use) -> bool {
        let is_tested = || {
            used.body.test_of(used.access).is_some()
                || used.context.tested.contains(&used.access.state)
        };
        let value = stored_literal(self.file(used), used.access);
        used.access.op == Op::Store
            && !used.access.contents
            && is_tested()
            && used.body.origin_of(used.access).is_none()
            && !matches!(value, Some(Literal::Null | Literal::Bool(false) | Literal::Int(_)))
            && (self.nature != Nature::Value || self.is_boolean() || !self.is_primitive())
    }

    /// The test is one for null: neither a comparison with the new value, nor a question to the old.
    pub(in crate::races) fn is_lazy(&self, write: &Use) -> bool {
        let mut tests = write
            .body
            .reads(&write.access.tests)
            .filter(|it| it.is_same_place(write.access))
            .peekable();
        self.initialises(write)
            && !self.is_primitive()
            && (tests.peek().is_none() || tests.any(|it| it.is_null_tested))
    }

    pub(in crate::races) fn own_monitor(&self) -> Option<Holder> {
        match self.state {
            State::Field(field) => Some(Holder::Field(field)),
            State::Local(..) => None,
        }
    }
}

/// The key of a call, of an indexing, or of an assignment to one.
pub(in crate::races) fn first_argument(file: &File, action: ExprId) -> Option<ExprId> {
    match &file[action].kind {
        ExprKind::Call(call) => call.args.first().map(|arg| arg.value),
        ExprKind::Index { args, .. } => args.first().map(|arg| arg.value),
        ExprKind::Assign { target, .. } | ExprKind::Unary { operand: target, .. } => {
            first_argument(file, *target)
        }
        _ => None,
    }
}
