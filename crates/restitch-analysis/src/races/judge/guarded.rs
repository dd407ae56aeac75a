//! State that a lock guards, and the accesses that do not hold it as they should.

use restitch_core::Language;
use restitch_ir::{Modifiers, Node, StmtKind};

use super::RaceKind;
use super::case::{Case, Nature, Suspect};
use crate::races::phase::Phase;
use crate::races::{Access, Held, Holder, Mode, Op, State, Style, Use, words};
use crate::{Class, MethodId, Trait};

impl Case<'_> {
    pub(super) fn strays(&self, guard: Held, all: &[Case]) -> Vec<Suspect<'_>> {
        let guarded = || self.uses.iter().filter(move |it| it.holds(guard.lock));
        let is_declared = self.unit.declared_guard(self.state).is_some();
        let is_confined = self.has_confined_owner(all);
        let mut found = Vec::new();
        for culprit in self.uses.iter().filter(|it| self.is_accountable(it)) {
            if culprit.holds(guard.lock) {
                found.extend(self.write_under_read_lock(culprit));
                continue;
            }
            if !is_declared && self.is_ordered(culprit, guard.lock) {
                continue;
            }
            let rivals = guarded().filter(|it| {
                self.conflict(culprit, it) && (is_declared || self.is_firm(it, guard))
            });
            let other = rivals.min_by_key(|it| (it.context.is_lifecycle(), !self.is_write(it)));
            let kind = match (self.is_plain(culprit), other) {
                (true, _) if is_declared => Some(RaceKind::Unguarded),
                (true, Some(other)) => self.plain_stray(guard, culprit, other, all),
                (false, Some(other)) => self.volatile_stray(culprit, other, all),
                (_, None) => None,
            };
            let kind = kind.map(|kind| match culprit.held.last() {
                Some(held) if kind == RaceKind::Unguarded => RaceKind::WrongLock(held.lock),
                _ => kind,
            });
            let kind =
                kind.filter(|&it| is_declared || !is_confined || it == RaceKind::DoubleCheck);
            found.extend(kind.map(|kind| Suspect { kind, culprit, other }));
        }
        found
    }

    /// Whether an access shows that the lock is meant for it, and is not just held further up.
    fn is_firm(&self, used: &Use, guard: Held) -> bool {
        let name = |method: MethodId| self.project[method].name;
        let is_own =
            used.access.held.iter().chain(&used.body.assumed).any(|it| it.lock == guard.lock);
        let is_compound = used.access.op == Op::Update
            || used.access.contents && self.is_write(used)
            || used.body.origin_of(used.access).is_some();
        let is_near =
            self.unit.calls_to(used.context).next().is_some_and(|(caller, ..)| {
                caller.takings.iter().any(|it| it.held.lock == guard.lock)
            });
        let prepares = [used.body.method, used.context.entry]
            .into_iter()
            .any(|it| words::is_preparation(&name(it)));
        used.held.iter().all(|held| held.lock.is_known())
            && !words::is_descriptive(&name(used.context.entry))
            && !words::is_descriptive(&name(used.body.method))
            && !self.is_for_its_object(used, guard)
            && !self.is_inherited_monitor(used)
            && match is_own {
                true => !prepares || is_compound || self.initialises(used),
                false => is_near && is_compound && !prepares,
            }
    }

    /// Locking an object guards neither the variable that holds it, nor the fields of its users.
    fn is_for_its_object(&self, used: &Use, guard: Held) -> bool {
        let (project, Holder::Field(field)) = (self.project, guard.lock.holder) else {
            return false;
        };
        if self.state == State::Field(field) {
            return !used.access.contents && !used.access.is_write();
        }
        let class = project.field_type(field).class;
        let has_own_work = matches!(class, Class::Project(_))
            && !project.has_trait(class, Trait::Container)
            || project.has_trait(class, Trait::Fallible);
        let names = [Some(project[field].name), project.class_name(class)];
        guard.lock.style == Style::Monitor
            && has_own_work
            && !names.iter().flatten().any(|name| words::speaks_of_locks(name))
    }

    /// `InputStream` once declared these two `synchronized`, and overrides copy that.
    fn is_inherited_monitor(&self, used: &Use) -> bool {
        let owner = Class::Project(self.project.owner_of(used.body.method));
        ["mark", "reset"].contains(&self.project[used.body.method].name.as_str())
            && self.project.is_a(owner, "java.io.InputStream")
    }

    fn write_under_read_lock<'b>(&'b self, culprit: &'b Use<'b>) -> Option<Suspect<'b>> {
        if !self.is_write(culprit) || !self.is_plain(culprit) {
            return None;
        }
        let shares_lock = |it: &Use| culprit.held.iter().any(|held| it.holds(held.lock));
        let rivals = self.uses.iter().filter(|it| shares_lock(it) && self.conflict(culprit, it));
        let other = rivals.min_by_key(|it| it.body.method == culprit.body.method)?;
        let other = (other.body.method != culprit.body.method).then_some(other);
        // A variable that only this method uses under the lock is not what the lock is for.
        (other.is_some() || culprit.access.contents || culprit.access.op == Op::Update)
            .then_some(Suspect { kind: RaceKind::ReadLock, culprit, other })
    }

    fn plain_stray(
        &self,
        guard: Held,
        culprit: &Use,
        other: &Use,
        all: &[Case],
    ) -> Option<RaceKind> {
        if self.is_write(culprit) {
            if self.is_lazy(culprit) && self.nature == Nature::Value {
                // A value that never changes can be made twice.
                return None;
            }
            let kind = if self.is_lazy(culprit) { RaceKind::LazyInit } else { RaceKind::Unguarded };
            return self.is_stray_write(guard, culprit, other).then_some(kind);
        }
        if self.is_set_once(culprit.access.contents, all) {
            return self.is_unsafe_first_check(culprit).then_some(RaceKind::DoubleCheck);
        }
        let is_harmful = !self.is_deliberate(guard, culprit) && !self.is_merely_stale(culprit, all);
        (is_harmful && self.is_stray_read(guard, culprit, other)).then_some(RaceKind::Unguarded)
    }

    fn is_stray_write(&self, guard: Held, culprit: &Use, other: &Use) -> bool {
        if !self.is_concurrent(other, guard) {
            return false;
        }
        // Setters configure an object before it is shared, unless the class locks just for this.
        if self.is_setter(culprit) {
            let is_lone = self.file(culprit).language() == Language::CSharp
                && self.writes().all(|it| it.access.op == Op::Store && !it.access.contents)
                && !self.is_write(other);
            return !is_lone && self.is_locked_for_itself(guard);
        }
        if self.is_write(other) {
            // Where nothing reads under the lock, it protects no step that a lone store could
            // spoil.
            let is_lone = culprit.access.op == Op::Store
                && !culprit.access.contents
                && culprit
                    .body
                    .test_of(culprit.access)
                    .or(culprit.body.origin_of(culprit.access))
                    .is_none();
            let is_relied_on =
                self.uses.iter().any(|it| it.holds(guard.lock) && !it.access.is_write());
            return (!is_lone || is_relied_on) && self.is_mostly_guarded(guard);
        }
        // It is only read under the lock, which may well be there for something else.
        if !self.is_dedicated(other) {
            return false;
        }
        let is_elsewhere = |it: &&Use| it.body.method != culprit.body.method;
        self.uses
            .iter()
            .filter(is_elsewhere)
            .filter(|it| !it.holds(guard.lock))
            .all(|it| self.is_write(it) || !self.is_accountable(it))
    }

    /// A teardown that takes the lock for state which working methods lock too expects to meet
    /// them.
    pub(super) fn is_concurrent(&self, used: &Use, guard: Held) -> bool {
        let is_locked_work = |it: &Use| it.holds(guard.lock) && !it.context.is_lifecycle();
        match used.context.phase {
            Phase::Setup => false,
            Phase::Work => true,
            Phase::Teardown => used.holds(guard.lock) && self.uses.iter().any(is_locked_work),
        }
    }

    /// A volatile or atomic value needs the lock only for what takes several steps.
    fn volatile_stray(&self, culprit: &Use, other: &Use, all: &[Case]) -> Option<RaceKind> {
        if culprit.access.contents || culprit.access.atomic || !self.is_write(other) {
            return None;
        }
        if other.context.is_lifecycle() || !culprit.held.is_empty() {
            return None;
        }
        if self.is_lazy(culprit) {
            // A value, or an object that the method itself may also make under the lock, can be
            // made twice.
            let is_locked_too =
                |it: &Use| it.body.method == culprit.body.method && !it.held.is_empty();
            let is_unique = !matches!(self.nature, Nature::Value | Nature::Array)
                && !self.writes().any(is_locked_too);
            return is_unique.then_some(RaceKind::LazyInit);
        }
        let is_torn = !culprit.access.is_write()
            && all.iter().any(|case| case.state != self.state && self.is_torn_with(case, culprit));
        is_torn.then_some(RaceKind::Unguarded)
    }

    /// Whether one result is computed from this and `other`, which change together under the lock.
    fn is_torn_with(&self, other: &Case, read: &Use) -> bool {
        let file = self.file(read);
        let is_update = |it: &&Use| it.access.op == Op::Update && !it.held.is_empty();
        let in_one_result = |second: &Use| {
            let both = file.range(read.access.expr).cover(file.range(second.access.expr));
            file.stmts.iter().any(|(id, stmt)| {
                matches!(stmt.kind, StmtKind::Return(_))
                    && file.range(Node::Stmt(id)).contains(both)
            })
        };
        other.guard == self.guard
            && self.uses.iter().filter(is_update).any(|ours| {
                other.uses.iter().filter(is_update).any(|it| it.body.method == ours.body.method)
            })
            && other.uses.iter().any(|it| it.body.method == read.body.method && in_one_result(it))
    }

    /// Whether the lock is held in at least a third of the methods that use the state.
    pub(super) fn is_mostly_guarded(&self, guard: Held) -> bool {
        let methods = |is_guarded: bool| {
            let uses = self.uses.iter().filter(|it| it.holds(guard.lock) == is_guarded);
            let counted = uses.filter(|it| is_guarded || self.is_accountable(it));
            let mut methods: Vec<_> = counted.map(|it| it.body.method).collect();
            methods.dedup();
            methods.len()
        };
        methods(true) * 2 >= methods(false)
    }

    /// Whether the lock is held for the sake of this state, and not just while it is used.
    pub(super) fn is_locked_for_itself(&self, guard: Held) -> bool {
        self.uses.iter().filter(|it| it.holds(guard.lock) && self.is_firm(it, guard)).any(|it| {
            let is_getter = self.is_dedicated(it) && !it.body.accesses.iter().any(Access::is_write);
            it.access.op == Op::Update
                || self.is_primitive() && it.body.origin_of(it.access).is_some()
                || is_getter
        })
    }

    /// Its method takes the lock, and touches no other state.
    pub(super) fn is_dedicated(&self, used: &Use) -> bool {
        let is_own = |it: &Access| it.state == self.state || it.held.is_empty();
        !used.access.held.is_empty()
            && used.body.accesses.iter().all(is_own)
            && !self.initialises(used)
    }

    /// The object whose monitor is held is replaced, so that the next thread locks another.
    pub(super) fn replaced_lock(&self) -> Option<Suspect<'_>> {
        let State::Field(field) = self.state else { return None };
        let is_own = |held: &Held| {
            held.lock.holder == Holder::Field(field) && held.lock.style == Style::Monitor
        };
        let is_shared = |it: &Use| !it.context.is_lifecycle() || self.has(Modifiers::STATIC);
        let culprit = self.writes().find(|it| {
            let is_locked = it.access.held.iter().any(is_own) && it.held.iter().all(is_own);
            let is_compound = it.body.origin_of(it.access).is_some();
            !it.access.contents && is_locked && is_compound && is_shared(it)
        })?;
        let other = self.writes().find(|it| it.body.method != culprit.body.method);
        Some(Suspect { kind: RaceKind::ReplacedLock, culprit, other })
    }

    /// Static state that is changed, step by step, under nothing but the lock of an instance.
    pub(super) fn instance_lock(&self) -> Option<Suspect<'_>> {
        if !self.has(Modifiers::STATIC) || self.guard.is_some() || self.is_boolean() {
            return None;
        }
        let culprit = self.writes().find(|it| {
            let is_compound = it.access.op == Op::Update
                || it.access.contents
                || it.body.origin_of(it.access).or(it.body.test_of(it.access)).is_some();
            let is_exposed = self.is_plain(it) || !it.access.contents && !it.access.atomic;
            let is_locked = it.access.held.iter().any(|held| held.mode == Mode::Write);
            is_compound && is_exposed && is_locked && self.is_accountable(it)
        })?;
        Some(Suspect { kind: RaceKind::InstanceLock, culprit, other: None })
    }
}
