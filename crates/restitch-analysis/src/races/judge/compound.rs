//! State whose every access is safe, but which is changed in two steps.

use restitch_ir::{ExprId, ExprKind, File, Literal, Modifiers};

use super::RaceKind;
use super::case::{Case, Nature, Suspect};
use crate::races::body::Source;
use crate::races::unit::Thread;
use crate::races::{Access, Cause, Op, State, Use, lock, words};
use crate::{Class, Trait};

const MAX_DELIBERATE_VOLATILES: usize = 2;

impl Case<'_> {
    pub(super) fn two_step_changes(&self) -> Vec<Suspect<'_>> {
        let writes = self.uses.iter().filter(|it| it.access.is_write() && self.is_accountable(it));
        let suspects = writes.filter_map(|write| {
            let (kind, read) = match (write.access.contents, self.nature) {
                (true, Nature::ThreadSafe) => (RaceKind::CheckThenAct, self.stale_entry(write)?),
                (true, Nature::Atomic) => (RaceKind::CompoundUpdate, self.stale_atomic(write)?),
                (true, _) => return None,
                (false, _) => (RaceKind::CompoundUpdate, self.stale_variable(write)?),
            };
            let first = self.uses.iter().find(|it| std::ptr::eq(it.access, read));
            Some(Suspect { kind, culprit: write, other: first })
        });
        suspects.collect()
    }

    fn stale_variable<'b>(&self, write: &Use<'b>) -> Option<&'b Access> {
        let (body, access) = (write.body, write.access);
        if access.atomic {
            return self.stale_atomic(write);
        }
        let is_interlocked = |it: &Use| it.access.atomic && it.access.op != Op::Store;
        if self.writes().any(is_interlocked) {
            // No lock keeps `Interlocked` out, unless that is under it too.
            let is_exposed = self.writes().any(|it| is_interlocked(it) && self.conflict(write, it));
            return body.origin_of(access).filter(|_| is_exposed);
        }
        // A reference that is replaced by a wrapper or a copy of itself is mostly configuration.
        let is_number = self.nature == Nature::Value && !self.is_boolean();
        let is_counted = is_number && (access.op == Op::Update || self.is_primitive())
            || self.guard.is_some() && access.op == Op::Update;
        let is_exposed = self.has(Modifiers::VOLATILE) && write.held.is_empty();
        body.origin_of(access).filter(|_| is_exposed && is_counted && self.is_contended(write))
    }

    /// A class that makes most fields volatile is handed from thread to thread, and used by one.
    fn is_contended(&self, write: &Use) -> bool {
        let State::Field(field) = self.state else { return false };
        let fields = self.project.fields_of(self.project.owner_of_field(field));
        let volatile = fields.filter(|&it| self.project[it].modifiers.has(Modifiers::VOLATILE));
        let is_thread_body = self
            .unit
            .contexts_of(write.body.method)
            .iter()
            .any(|it| it.thread.start(Cause::OneThread).is_some());
        match &write.context.thread {
            Thread::Started(start) if start.cause != Cause::OneThread => true,
            _ if is_thread_body => self
                .writes()
                .any(|it| it.access.op == Op::Update && it.body.method != write.body.method),
            _ => {
                self.writes().any(|it| !it.access.held.is_empty() && it.access.op == Op::Update)
                    || volatile.count() <= MAX_DELIBERATE_VOLATILES && self.unit.types.len() == 1
            }
        }
    }

    /// Whether a test is close enough to a write to be there for its sake.
    pub(super) fn is_near(&self, test: &Access, write: &Use, statements: usize) -> bool {
        let file = self.file(write);
        let between = file.range(test.expr).end..=file.range(write.access.expr).start;
        file.stmts.iter().filter(|(_, it)| between.contains(&it.range.start)).count() <= statements
    }

    fn stale_atomic<'b>(&self, write: &Use<'b>) -> Option<&'b Access> {
        let (body, access) = (write.body, write.access);
        if !write.held.is_empty() || access.op == Op::Exchange || self.has_one_writer() {
            return None;
        }
        // A lambda needs such a box for any variable that it changes.
        if matches!(self.state, State::Local(..)) && write.context.thread == Thread::Caller {
            return None;
        }
        if access.op == Op::Store && body.origin_of(access).is_some() {
            return body.origin_of(access);
        }
        // A test whose outcome an atomic step has settled, as a `compareAndSet` does, holds.
        let file = self.file(write);
        let is_settled = |other: &Access| {
            let is_tested_update = other.op == Op::Update && compares_size(file, other.action);
            other.state == access.state && (other.op == Op::Exchange || is_tested_update)
        };
        let test =
            body.test_of(access).filter(|read| !read.polled && self.is_near(read, write, 4))?;
        let is_used = !file.stmts.iter().any(|(_, stmt)| {
            matches!(stmt.kind, restitch_ir::StmtKind::Expr(expr) if expr == access.action)
        });
        let is_rechecked = is_used && access.op == Op::Update;
        let is_ranked = compares_size(file, test.action);
        (!body.accesses.iter().any(is_settled)
            && !is_rechecked
            && (is_ranked || self.claims(write)))
        .then_some(test)
    }

    /// `if (!done.get()) { done.set(true); .. }`
    fn claims(&self, write: &Use) -> bool {
        let file = self.file(write);
        let value = first_argument(file, write.access.action).map(|it| &file[it].kind);
        write.access.op == Op::Store
            && matches!(value, Some(ExprKind::Literal(Literal::Bool(true))))
    }

    fn stale_entry<'b>(&self, write: &Use<'b>) -> Option<&'b Access> {
        let (body, access, file) = (write.body, write.access, self.file(write));
        let name = called_name(file, access.action).unwrap_or("put");
        let stores = ["put", "putIfAbsent", "Add", "TryAdd", "add"].contains(&name);
        if !write.held.is_empty() || access.op == Op::Exchange || !stores || self.has_one_writer() {
            return None;
        }
        let key = first_argument(file, access.action)?;
        if !self.is_chosen_for_threads() || is_per_thread(file, key) {
            return None;
        }
        // An entry that is added when the work is done only saves doing it again.
        let reach = if name == "add" { 2 } else { 7 };
        let is_same_key = |read: &&Access| {
            read.is_same_place(access)
                && first_argument(file, read.action)
                    .is_some_and(|it| file.text(it) == file.text(key))
        };
        let test = body
            .reads(&access.tests)
            .filter(is_same_key)
            .last()
            .filter(|it| self.is_near(it, write, reach));
        let origin = body.reads(&access.sources).find(is_same_key);
        let is_number = [Trait::Value, Trait::Boxed].iter().any(|&it| self.holds_values_with(it));
        if origin.is_some() && is_number && self.is_made_in_place(write) {
            return origin;
        }
        let is_overwriting = name != "putIfAbsent" && name != "TryAdd";
        test.filter(|_| {
            self.identity_matters(write)
                && (is_overwriting
                    || self.keeps_own_value(write) && !self.holds_values_with(Trait::Immutable))
        })
    }

    /// `Properties` and a project's own maps are used for what else they offer.
    fn is_chosen_for_threads(&self) -> bool {
        !matches!(self.class(), Class::Project(_))
            && !self.project.is_a(self.class(), "java.util.Properties")
    }

    /// Whether the value stored is a sum, a parameter or a new object, not what other code gave.
    fn is_made_in_place(&self, write: &Use) -> bool {
        !write.access.sources.iter().any(|it| matches!(it, Source::Result(_)))
    }

    /// Two threads that both fill one entry of a cache only waste time.
    fn identity_matters(&self, write: &Use) -> bool {
        let project = self.project;
        let is_mutable = [Trait::Container, Trait::Atomic]
            .iter()
            .any(|&it| project.has_trait(write.access.stored, it));
        let is_filled_later = is_mutable && self.is_made_in_place(write);
        let owner = project.owner_of(write.body.method);
        let is_cache =
            words::is_cache(&self.state.name(project)) || words::is_cache(&project[owner].name);
        let is_plain_value =
            self.holds_values_with(Trait::Immutable) || self.holds_values_with(Trait::Boxed);
        // A list of listeners or a table of answers comes to no harm from a repeated entry.
        let is_repeatable = project.is_a(self.class(), "java.util.List")
            || self.holds_values_with(Trait::Boxed) && !self.is_claimed(write)
            || write.access.stored == project.basics(self.file(write).language()).array;
        is_filled_later
            || !is_cache && !is_repeatable && (!is_plain_value || self.is_made_in_place(write))
    }

    /// Whether the value stored is the caller's own, so that overwriting it loses something.
    fn is_claimed(&self, write: &Use) -> bool {
        let params = &self.project[write.body.method].params;
        let file = self.file(write);
        let ExprKind::Call(call) = &file[write.access.action].kind else { return true };
        let value = call.args.last().map(|arg| &file[arg.value].kind);
        params.iter().any(|it| matches!(value, Some(ExprKind::Local(local)) if *local == it.local))
    }

    /// After a `putIfAbsent` that may have lost, the method goes on with what it tried to put.
    fn keeps_own_value(&self, write: &Use) -> bool {
        let file = self.file(write);
        let ExprKind::Call(call) = &file[write.access.action].kind else { return false };
        let Some(&ExprKind::Local(own)) = call.args.last().map(|arg| &file[arg.value].kind) else {
            return false;
        };
        let end = file.range(write.access.action).end;
        let is_looked_up = write
            .body
            .accesses
            .iter()
            .any(|it| it.state == self.state && it.contents && file.range(it.expr).start > end);
        !is_looked_up
            && file.exprs.iter().any(|(_, it)| {
                matches!(it.kind, ExprKind::Local(used) if used == own) && it.range.start > end
            })
    }

    fn holds_values_with(&self, wanted: Trait) -> bool {
        let State::Field(field) = self.state else { return false };
        let ty = self.project.field_type(field);
        let class = ty.args().last().map_or(Class::Unknown, |value| value.class);
        self.project.has_trait(class, wanted)
    }

    /// Whether a single thread that the class starts does all the writing.
    fn has_one_writer(&self) -> bool {
        let mut threads =
            self.writes().filter(|it| !it.context.is_lifecycle()).map(|it| &it.context.thread);
        let Some(first) = threads.next() else { return true };
        first.start(Cause::OneThread).is_some() && threads.all(|thread| thread == first)
    }
}

fn is_per_thread(file: &File, key: ExprId) -> bool {
    let value = match file[key].kind {
        ExprKind::Local(local) => lock::initializer(file, local).unwrap_or(key),
        _ => key,
    };
    words::names_current_thread(file.text(value))
}

fn called_name(file: &File, action: ExprId) -> Option<&'static str> {
    let ExprKind::Call(call) = &file[action].kind else { return None };
    Some(call.name.as_str())
}

/// The key of a call, of an indexing, or of an assignment to one.
fn first_argument(file: &File, action: ExprId) -> Option<ExprId> {
    match &file[action].kind {
        ExprKind::Call(call) => call.args.first().map(|arg| arg.value),
        ExprKind::Index { args, .. } => args.first().map(|arg| arg.value),
        ExprKind::Assign { target, .. } | ExprKind::Unary { operand: target, .. } => {
            first_argument(file, *target)
        }
        _ => None,
    }
}

/// Whether `expr` is part of an operand of `<`, `>`, `<=` or `>=`.
fn compares_size(file: &File, expr: ExprId) -> bool {
    use restitch_ir::BinaryOp::{Ge, Gt, Le, Lt};
    file.exprs.iter().any(|(_, it)| {
        matches!(it.kind, ExprKind::Binary { op: Lt | Le | Gt | Ge, .. })
            && it.range.contains(file.range(expr))
    })
}
