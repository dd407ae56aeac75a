//! Which reads without the lock are oversights, and which are choices.

use restitch_core::Language;
use restitch_ir::{ExprKind, Literal, Modifiers, Node, StmtKind};

use super::{Evidence, Sign};
use crate::library::Role;
use crate::races::candidates::{Case, stored_literal};
use crate::races::{Access, Body, Cause, Held, Nature, Op, StallKind, Use};

impl Case<'_> {
    pub(super) fn weigh_read(
        &self,
        read: &Use,
        guard: Held,
        other: &Use,
        all: &[Case],
        found: &mut Evidence,
    ) {
        let rivals = self.writes().filter(|it| it.access.contents == read.access.contents);
        let working = || rivals.clone().filter(|it| self.is_concurrent(it, guard));
        let is_replaced =
            |it: &Use| it.access.op == Op::Store && !it.access.contents && !self.is_primitive();
        found.note(Sign::SetOnce, || self.is_set_once(read.access.contents, all));
        found.note(Sign::Lifecycle, || !self.is_concurrent(other, guard));
        // The thread that does all the writing may read as it likes.
        found.note(Sign::OneThread, || {
            read.context.thread.start(Cause::OneThread).is_some()
                && working().all(|it| it.context.thread == read.context.thread)
        });
        found.note(Sign::Configuration, || {
            working().all(|it| self.is_setter(it) && is_replaced(it))
                || working().any(|it| it.held.is_empty() && self.is_setter(it))
                    && !self.is_locked_for_itself(guard)
        });
        found.note(Sign::SeldomLocked, || !self.is_mostly_guarded(guard));
        found.note(Sign::Deliberate, || self.is_deliberate(guard, read));
        found.note(Sign::IncidentalLock, || self.is_lone_look(guard, read));
        found.note(Sign::Rechecked, || self.is_cache_probe(guard, read));
        found.note(Sign::MerelyStale, || self.is_merely_stale(read, all));
        found.note(Sign::LoneRead, || read.body.accesses.len() == 1 && working().all(is_replaced));
    }

    /// An instant later the answer would be out of date under the lock too, and no writer shows a value
    /// that it goes on to replace.
    pub(super) fn is_statistic(&self, read: &Use) -> bool {
        let (body, access) = (read.body, read.access);
        let is_whole = match access.contents {
            true => self.asks_size(read),
            false => self.nature == Nature::Value || self.is_handed_out(read),
        };
        let is_passing = |write: &Use| {
            let steps =
                write.body.accesses.iter().filter(|it| it.is_same_place(access) && it.is_write());
            steps.filter(|it| it.tests.iter().all(|test| write.access.tests.contains(test))).count()
                > 1
        };
        // Several looks at the same variable give one answer unless it is replaced by null.
        let is_apart = |it: &Access| {
            it.expr == access.expr
                || !it.held.is_empty()
                || it.is_same_place(access) && !it.is_write() && self.is_primitive()
                || it.state != self.state
                    && !self
                        .unit
                        .accesses_to(it.state)
                        .any(|(_, other)| other.is_write() && !other.held.is_empty())
        };
        is_whole
            && !self.is_write(read)
            && !access.polled
            && !read.context.polled
            && body.accesses.iter().all(is_apart)
            && !self.writes().filter(|it| it.access.is_same_place(access)).any(is_passing)
    }

    /// The method returns the reference, and no holder of the lock changes the object behind it.
    fn is_handed_out(&self, read: &Use) -> bool {
        let file = self.file(read);
        let is_result = |node| matches!(node, Node::Stmt(it) if matches!(file[it].kind, StmtKind::Return(Some(value)) if file.peel(value) == read.access.expr));
        self.nodes(read).into_iter().any(is_result) && self.writes().all(|it| !it.access.contents)
    }

    /// One lookup whose miss leads to the lock. Java's maps answer such a race with a miss, where
    /// those of .NET may throw or spin.
    fn is_cache_probe(&self, guard: Held, read: &Use) -> bool {
        let same = || read.body.accesses.iter().filter(|it| it.is_same_place(read.access));
        let fills = |it: &Access| {
            it.held.iter().any(|held| held.lock == guard.lock)
                && read.body.reads(&it.tests).any(|test| std::ptr::eq(test, read.access))
        };
        match self.language() {
            Language::Java => {
                read.access.contents
                    && same().filter(|it| it.held.is_empty()).count() == 1
                    && same().any(fills)
            }
            Language::CSharp => false,
        }
    }

    /// A single read of a variable that the lock's holders store and never read: nothing shows that
    /// the lock is there for its readers.
    fn is_lone_look(&self, guard: Held, read: &Use) -> bool {
        let mut locked = self.uses.iter().filter(|it| {
            it.holds(guard.lock) && (it.access.is_write() || !it.access.held.is_empty())
        });
        let Some(first) = locked.next() else { return false };
        let here = read.body.accesses.iter().filter(|it| !it.contents && it.held.is_empty());
        // Others watch a status that is set before a wait, as `close` does before it joins a
        // thread.
        let is_status = self.is_dedicated(first)
            && first.body.stalls.iter().any(|it| it.kind == StallKind::Blocking);
        !read.access.contents
            && !is_status
            && here.filter(|it| !it.state.has(self.project, Modifiers::FINAL)).count() == 1
            && locked.all(|it| it.body.method == first.body.method)
            && self
                .writes()
                .all(|it| it.access.op == Op::Store && it.body.origin_of(it.access).is_none())
    }

    /// A quick look that is repeated under the lock, or one at what the method has just stored
    /// there.
    fn is_deliberate(&self, guard: Held, read: &Use) -> bool {
        let file = self.file(read);
        let locked = read.body.accesses.iter().filter(|it| {
            it.is_same_place(read.access) && it.held.iter().any(|held| held.lock == guard.lock)
        });
        let is_later = |it: &Access| file.range(it.expr).start > file.range(read.access.expr).start;
        let is_operand = |it: &Access| {
            locked.clone().any(|write| {
                write.is_write() && file.range(write.action).contains(file.range(it.expr))
            })
        };
        let is_rechecked =
            locked.clone().any(|it| !it.is_write() && is_later(it) && !is_operand(it));
        let is_stored =
            locked.clone().any(|it| it.op == Op::Store && !it.contents && !is_later(it));
        let is_published_safely = self.publishes_safely() || self.nature == Nature::Value;
        // A method that takes the lock for other things has had its fast path thought about.
        let takes_guard = |body: &Body| body.takings.iter().any(|it| it.held.lock == guard.lock);
        let is_fast_path = (takes_guard(read.body)
            || self.unit.calls_to(read.context).any(|it| takes_guard(it.0)))
            && !locked.clone().any(Access::is_write)
            && self.writes().all(|it| it.access.op == Op::Store && !it.access.contents);
        let is_glance = self.asks_size(read)
            && takes_guard(read.body)
            && !locked.clone().any(|it| !is_later(it));
        is_stored
            || is_fast_path
            || is_glance
            || is_rechecked && is_published_safely && !read.access.contents
    }

    /// A thread that sees a reference also sees the object that was built for it.
    fn publishes_safely(&self) -> bool {
        match self.language() {
            Language::Java => false,
            Language::CSharp => true,
        }
    }

    fn asks_size(&self, read: &Use) -> bool {
        let name = match &self.file(read)[read.access.action].kind {
            ExprKind::Call(call) if call.args.is_empty() => call.name,
            ExprKind::Member { name, .. } => *name,
            _ => return false,
        };
        read.access.contents && self.project.library().lists(self.language(), Role::Size, &name)
    }

    /// In .NET, a variable that is only ever replaced whole gives an old value at worst. That is
    /// harmless unless the value must match another, or is used after a test for null.
    fn is_merely_stale(&self, read: &Use, all: &[Case]) -> bool {
        let reads_here = |case: &Case| {
            case.uses
                .iter()
                .filter(|it| it.held.is_empty() && std::ptr::eq(it.context, read.context))
                .count()
        };
        let is_paired = |write: &Use| {
            all.iter().filter(|case| case.state != self.state && reads_here(case) > 0).any(|case| {
                case.writes()
                    .any(|it| it.body.method == write.body.method && !it.access.held.is_empty())
            })
        };
        let matters = |write: &Use| {
            write.body.origin_of(write.access).is_some() && self.nature == Nature::Value
                || is_paired(write)
                || write
                    .body
                    .accesses
                    .iter()
                    .filter(|it| {
                        it.is_same_place(write.access)
                            && it.is_write()
                            && it.tests == write.access.tests
                    })
                    .count()
                    > 1
                || reads_here(self) > 1
                    && stored_literal(self.file(write), write.access) == Some(Literal::Null)
        };
        self.publishes_safely()
            && !read.access.contents
            && !self.writes().any(|it| !it.access.contents && !it.held.is_empty() && matters(it))
    }
}
