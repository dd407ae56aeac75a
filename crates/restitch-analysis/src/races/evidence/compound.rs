//! State whose every access is safe, but which is changed in two steps.

use restitch_ir::{BinaryOp, ExprId, ExprKind, Literal, Modifiers, Node, TypeKind};

use super::{Evidence, Sign};
use crate::library::Role;
use crate::races::body::Source;
use crate::races::candidates::{Case, Suspect, first_argument};
use crate::races::phase::simple;
use crate::races::unit::Thread;
use crate::races::{Access, Cause, Nature, Op, RaceKind, State, Use, lock};
use crate::{Class, FieldId, Trait};

const MAX_DELIBERATE_VOLATILES: usize = 2;

impl Case<'_> {
    pub(super) fn weigh_two_steps(&self, suspect: &Suspect, found: &mut Evidence) {
        let (write, Some(read)) = (suspect.culprit, suspect.other.map(|it| it.access)) else {
            return;
        };
        let is_variable = !write.access.contents && !write.access.atomic;
        // No lock keeps `Interlocked` out.
        if is_variable && self.is_interlocked() {
            return;
        }
        found.note(Sign::UnderOtherLock, || !write.held.is_empty());
        if is_variable && write.body.origin_of(write.access).is_none() {
            found.add(Sign::VolatileClaim);
            return found.note(Sign::DistantTest, || read.polled || !self.is_near(read, write, 3));
        }
        if is_variable {
            // A reference that is replaced by a wrapper or a copy of itself is mostly configuration.
            let (is_number, is_update) =
                (self.nature == Nature::Value && !self.is_boolean(), write.access.op == Op::Update);
            found.note(Sign::Configuration, || {
                !(is_number && (is_update || self.is_primitive())
                    || self.guard.is_some() && is_update)
            });
            found.note(Sign::IndirectUpdate, || self.is_indirect_update(write));
            return found.note(Sign::OneThread, || !self.is_contended(write));
        }
        found.note(Sign::OneThread, || self.has_one_writer());
        match suspect.kind {
            RaceKind::CheckThenAct => self.weigh_entry(write, read, found),
            _ => self.weigh_atomic(write, read, found),
        }
    }

    /// A class that makes most fields volatile is handed from thread to thread, and used by one.
    fn is_contended(&self, write: &Use) -> bool {
        let State::Field(field) = self.state else { return false };
        let fields = self.project.fields_of(self.project.owner_of_field(field));
        let volatile = fields.filter(|&it| self.project[it].modifiers.has(Modifiers::VOLATILE));
        let contexts = self.unit.contexts_of(write.body.method);
        let is_thread_body = contexts.iter().any(|it| it.thread.start(Cause::OneThread).is_some());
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

    fn weigh_atomic(&self, write: &Use, read: &Access, found: &mut Evidence) {
        let (body, access) = (write.body, write.access);
        // A lambda needs such a box for any variable that it changes.
        found.note(Sign::NoThreads, || {
            matches!(self.state, State::Local(..)) && write.context.thread == Thread::Caller
        });
        found.note(Sign::OneThread, || self.calls(write, access.action, Role::SingleWriter));
        if access.op == Op::Store && body.origin_of(access).is_some() {
            return;
        }
        let is_settled = |other: &Access| {
            other.state == access.state
                && (other.op == Op::Exchange
                    || other.op == Op::Update && self.compares_size(write, other.action))
        };
        found.note(Sign::SettledAtomically, || {
            access.is_answered || body.accesses.iter().any(is_settled)
        });
        found.note(Sign::DistantTest, || {
            read.polled
                || !self.is_near(read, write, 4)
                || !self.compares_size(write, read.action) && !self.claims(write)
        });
    }

    /// `if (!done.get()) { done.set(true); .. }`
    fn claims(&self, write: &Use) -> bool {
        let file = self.file(write);
        let value = first_argument(file, write.access.action).map(|it| &file[it].kind);
        write.access.op == Op::Store
            && matches!(value, Some(ExprKind::Literal(Literal::Bool(true))))
    }

    fn weigh_entry(&self, write: &Use, read: &Access, found: &mut Evidence) {
        let (access, file) = (write.access, self.file(write));
        // `Properties` and a project's own maps are used for what else they offer.
        found.note(Sign::NoThreads, || {
            matches!(self.class(), Class::Project(_))
                || self.project.is_a(self.class(), "java.util.Properties")
        });
        found.note(Sign::OneThread, || {
            let key = first_argument(file, access.action).map(|key| match file[key].kind {
                ExprKind::Local(local) => lock::initializer(file, local).unwrap_or(key),
                _ => key,
            });
            let class = match self.state {
                State::Field(field) => {
                    self.project.class_name(self.project.field_type(field).arg(0).class)
                }
                State::Local(..) => None,
            };
            key.is_some_and(|it| self.suggests(Role::ThreadId, file.text(it)))
                || class.is_some_and(|it| {
                    self.project.library().lists(self.language(), Role::ThreadKey, simple(&it))
                })
        });
        if self.adds_to_entry(write, read) {
            return;
        }
        // An element that is added when the work is done only saves doing it again.
        let is_element = self.project.is_a(self.class(), "java.util.Collection");
        let is_test = write.body.reads(&access.tests).any(|it| std::ptr::eq(it, read));
        found.note(Sign::DistantTest, || {
            !is_test || !self.is_near(read, write, if is_element { 2 } else { 7 })
        });
        found.note(Sign::Repeatable, || {
            !self.identity_matters(write)
                || self.calls(write, access.action, Role::Exchanges)
                    && self.holds_values_with(Trait::Immutable)
                || self.stores_lookup(write)
                || self.is_memo(write)
        });
    }

    /// The new number is computed from the old one, with no other code in between.
    pub(in crate::races) fn adds_to_entry(&self, write: &Use, read: &Access) -> bool {
        [Trait::Value, Trait::Boxed].iter().any(|&it| self.holds_values_with(it))
            && write.body.reads(&write.access.sources).any(|it| std::ptr::eq(it, read))
            && self.is_made_in_place(write)
    }

    /// Whether the value stored is a sum, a parameter or a new object, not what other code gave.
    fn is_made_in_place(&self, write: &Use) -> bool {
        !write.access.sources.iter().any(|it| matches!(it, Source::Result(_)))
    }

    /// The method gives back a value that it works out if it is missing, and that is as good as an equal one.
    fn is_memo(&self, write: &Use) -> bool {
        let (project, State::Field(field)) = (self.project, self.state) else { return false };
        let ty = project.field_type(field);
        let value = ty.args().last().map_or(Class::Unknown, |it| it.class);
        ![Class::Unknown, self.basics().object].contains(&value)
            && project.return_type(write.body.method).class == value
            && !self.is_claimed(write)
            && match value {
                Class::Project(id) => {
                    project.has_generated_members(id)
                        || project
                            .methods_of(id)
                            .any(|it| project[it].name.eq_ignore_ascii_case("equals"))
                }
                _ => !self.has_identity(value),
            }
    }

    /// An object of `class` is filled by its users, or has to be closed.
    pub(super) fn keeps_something(&self, class: Class) -> bool {
        use Trait::{Active, Atomic, Closeable, Container, Joinable, Lock};
        [Container, Atomic, Closeable, Active, Joinable, Lock]
            .iter()
            .any(|&it| self.project.has_trait(class, it))
    }

    /// Two objects of `class` that are made alike still come to differ, or each must be closed.
    pub(super) fn has_identity(&self, class: Class) -> bool {
        let (project, lasts) = (self.project, |class| self.keeps_something(class));
        let is_state = |it: FieldId| {
            let is_fixed = project[it].modifiers.has(Modifiers::FINAL);
            !project[it].modifiers.has(Modifiers::STATIC)
                && (!is_fixed || lasts(project.field_type(it).class))
        };
        match class {
            Class::Project(id) if project.type_decl(id).kind == TypeKind::Class => {
                lasts(class) || project.fields_of(id).any(is_state)
            }
            Class::Project(_) | Class::Variable(_) => true,
            _ => lasts(class),
        }
    }

    /// The value comes from a method of the class that only picks one out of the same collection.
    fn stores_lookup(&self, write: &Use) -> bool {
        let calls = write
            .body
            .edges
            .iter()
            .filter(|it| write.access.sources.contains(&Source::Result(it.expr)));
        calls.filter_map(|it| self.unit.body(it.callee)).any(|callee| {
            let picks = |result: &Vec<Source>| {
                callee.reads(result).any(|it| it.is_same_place(write.access))
            };
            !callee.results.is_empty() && callee.results.iter().all(picks)
        })
    }

    /// Two threads that both fill one entry of a cache only waste time.
    fn identity_matters(&self, write: &Use) -> bool {
        let project = self.project;
        let is_mutable = [Trait::Container, Trait::Atomic]
            .iter()
            .any(|&it| project.has_trait(write.access.stored, it));
        let is_filled_later = is_mutable && self.is_made_in_place(write);
        let names = [self.state.name(project), project[project.owner_of(write.body.method)].name];
        let is_cache = names.iter().any(|name| self.suggests(Role::Cache, name));
        let is_plain_value =
            self.holds_values_with(Trait::Immutable) || self.holds_values_with(Trait::Boxed);
        // A list of listeners or a table of answers comes to no harm from a repeated entry.
        let is_repeatable = project.is_a(self.class(), "java.util.List")
            || self.holds_values_with(Trait::Boxed) && !self.is_claimed(write)
            || write.access.stored == self.basics().array;
        is_filled_later
            || !is_cache && !is_repeatable && (!is_plain_value || self.is_made_in_place(write))
    }

    /// Whether the value stored is the caller's own, so that overwriting it loses something.
    fn is_claimed(&self, write: &Use) -> bool {
        let (params, file) = (&self.project[write.body.method].params, self.file(write));
        let ExprKind::Call(call) = &file[write.access.action].kind else { return true };
        let value = call.args.last().map(|arg| &file[arg.value].kind);
        params.iter().any(|it| matches!(value, Some(ExprKind::Local(local)) if *local == it.local))
    }

    fn holds_values_with(&self, wanted: Trait) -> bool {
        let State::Field(field) = self.state else { return false };
        let ty = self.project.field_type(field);
        self.project.has_trait(ty.args().last().map_or(Class::Unknown, |value| value.class), wanted)
    }

    /// Whether a single thread that the class starts does all the writing that the class shows.
    fn has_one_writer(&self) -> bool {
        let working = || self.writes().filter(|it| !it.context.is_lifecycle());
        let mut threads = working().filter(|it| !it.context.is_helper).map(|it| &it.context.thread);
        let Some(first) = threads.next() else { return working().next().is_none() };
        first.start(Cause::OneThread).is_some() && threads.all(|thread| thread == first)
    }

    /// Whether a test is close enough to a write to be there for its sake.
    pub(super) fn is_near(&self, test: &Access, write: &Use, statements: usize) -> bool {
        let file = self.file(write);
        let between = file.range(test.expr).end..=file.range(write.access.expr).start;
        let is_between = |node: &Node| matches!(node, Node::Stmt(it) if between.contains(&file.range(*it).start));
        self.nodes(write).iter().filter(|it| is_between(it)).count() <= statements
    }

    /// Whether `expr`, in the body of `used`, is part of an operand of `<`, `>`, `<=` or `>=`.
    fn compares_size(&self, used: &Use, expr: ExprId) -> bool {
        use BinaryOp::{Ge, Gt, Le, Lt};
        let file = self.file(used);
        self.nodes(used).into_iter().any(|node| {
            matches!(node, Node::Expr(it) if matches!(file[it].kind, ExprKind::Binary { op: Lt | Le | Gt | Ge, .. }))
                && file.range(node).contains(file.range(expr))
        })
    }
}
