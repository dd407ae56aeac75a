//! Which reads without the lock are oversights, and which are choices.

use restitch_core::Language;
use restitch_ir::{ExprKind, Literal, Modifiers};

use super::case::{Case, Nature, stored_literal};
use crate::races::{Access, Body, Cause, Held, Op, StallKind, Use};

impl Case<'_> {
    pub(super) fn is_stray_read(&self, guard: Held, culprit: &Use, other: &Use) -> bool {
        let rivals = self.writes().filter(|it| it.access.contents == culprit.access.contents);
        let mut working = rivals.filter(|it| self.is_concurrent(it, guard));
        let is_configuration = |it: &Use| {
            self.is_setter(it)
                && it.access.op == Op::Store
                && !it.access.contents
                && !self.is_primitive()
        };
        // The thread that does all the writing may read as it likes.
        let is_own_thread = |it: &Use| {
            it.context.thread.start(Cause::OneThread).is_some()
                && it.context.thread == culprit.context.thread
        };
        self.is_concurrent(other, guard)
            && !self.is_lone_look(guard, culprit)
            && !working.clone().all(is_own_thread)
            && !working.clone().all(is_configuration)
            && working.all(|it| {
                !it.held.is_empty() || !self.is_setter(it) || self.is_locked_for_itself(guard)
            })
            && self.is_mostly_guarded(guard)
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
    pub(super) fn is_deliberate(&self, guard: Held, read: &Use) -> bool {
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
        let is_published_safely =
            file.language() == Language::CSharp || self.nature == Nature::Value;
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

    fn asks_size(&self, read: &Use) -> bool {
        let name = match &self.file(read)[read.access.action].kind {
            ExprKind::Call(call) if call.args.is_empty() => call.name,
            ExprKind::Member { name, .. } => *name,
            _ => return false,
        };
        read.access.contents && ["size", "isEmpty", "Count"].contains(&name.as_str())
    }

    /// In .NET, a variable that is only ever replaced whole gives an old value at worst. That is
    /// harmless unless the value must match another, or is used after a test for null.
    pub(super) fn is_merely_stale(&self, read: &Use, all: &[Case]) -> bool {
        let file = self.file(read);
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
        file.language() == Language::CSharp
            && !read.access.contents
            && !self.writes().any(|it| !it.access.contents && !it.held.is_empty() && matters(it))
    }
}
