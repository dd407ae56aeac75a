//! State that a lock guards, and the accesses that do not hold it as they should.

use restitch_core::Language;
use restitch_ir::Modifiers;

use super::{Evidence, Sign};
use crate::library::Role;
use crate::races::candidates::{Case, Suspect};
use crate::races::phase::Phase;
use crate::races::{Access, Cause, Held, Holder, Nature, Op, RaceKind, State, Style, Use};
use crate::{Class, Trait};

impl<'a> Case<'a> {
    pub(super) fn weigh_stray<'b>(
        &'b self,
        suspect: &mut Suspect<'b>,
        guard: Held,
        all: &[Case],
        found: &mut Evidence,
    ) {
        let culprit = suspect.culprit;
        if !found.is_open() {
            return;
        }
        let rivals = self
            .rivals(culprit, guard.lock)
            .filter(|it| self.is_declared || self.is_firm(it, guard));
        let firm = rivals
            .min_by_key(|it| (it.access.is_passed, it.context.is_lifecycle(), !self.is_write(it)));
        suspect.other = firm.or(suspect.other);
        let Some(other) = suspect.other.filter(|_| !self.is_declared || !self.is_plain(culprit))
        else {
            return;
        };
        found.note(Sign::IncidentalLock, || firm.is_none());
        match () {
            _ if !self.is_plain(culprit) => self.weigh_volatile(suspect, other, found),
            _ if self.is_write(culprit) => self.weigh_write(suspect, guard, other, found),
            _ if suspect.kind == RaceKind::DoubleCheck => {}
            _ => self.weigh_read(culprit, guard, other, all, found),
        }
        if self.is_declared {
            return;
        }
        found.note(Sign::OrderedByClass, || self.is_ordered(culprit, guard.lock));
        if suspect.kind != RaceKind::DoubleCheck {
            found.note(Sign::MostlyUnlockedClass, || self.has_confined_owner(all));
            found.note(Sign::LockOfOtherState, || self.is_lock_of_other_state(guard));
            found.note(Sign::HeldForWholeRun, || {
                other
                    .body
                    .edges
                    .iter()
                    .any(|it| it.polled && it.held.iter().any(|held| held.lock == guard.lock))
            });
            found.note(Sign::LockedByCaller, || other.access.held.is_empty());
            found.note(Sign::OneMethod, || {
                self.uses.iter().all(|it| it.context.entry == culprit.context.entry)
            });
            found.note(Sign::AfterShutdown, || self.follows_shutdown(culprit, guard));
        }
    }

    /// A collection or atomic is locked for its own sake, and a static lock for static state.
    fn is_lock_of_other_state(&self, guard: Held) -> bool {
        let is_other_state = matches!(guard.lock.holder, Holder::Field(field) if State::Field(field) != self.state && {
            let class = self.project.field_type(field).class;
            [Trait::Container, Trait::Atomic].iter().any(|&it| self.project.has_trait(class, it))
        });
        is_other_state || guard.lock.is_static(self.project) && !self.has(Modifiers::STATIC)
    }

    /// The thread has left the loop in which it polled other state under the lock.
    fn follows_shutdown(&self, used: &Use, guard: Held) -> bool {
        let (file, body) = (self.file(used), used.body);
        let is_stop_test = |it: &Access| {
            it.polled
                && it.state != self.state
                && it.held.iter().any(|held| held.lock == guard.lock)
        };
        let mut locked =
            body.accesses.iter().filter(|it| it.held.iter().any(|held| held.lock == guard.lock));
        used.context.thread.start(Cause::OneThread).is_some()
            && body.accesses.iter().any(is_stop_test)
            && locked.all(|it| file.range(it.expr).end <= file.range(used.access.expr).start)
    }

    /// Whether an access shows that the lock is meant for it, and is not just held further up.
    fn is_firm(&self, used: &Use, guard: Held) -> bool {
        let is_own = used.access.held.iter().any(|it| it.lock == guard.lock);
        let is_compound = used.access.op == Op::Update
            || used.access.contents && self.is_write(used)
            || used.body.origin_of(used.access).is_some();
        let is_near =
            self.unit.calls_to(used.context).next().is_some_and(|(caller, ..)| {
                caller.takings.iter().any(|it| it.held.lock == guard.lock)
            });
        let prepares = [used.body.method, used.context.entry]
            .into_iter()
            .any(|it| self.is_named(it, Role::Preparation));
        used.held.iter().all(|held| held.lock.is_known())
            && !self.is_named(used.context.entry, Role::Descriptive)
            && !self.is_named(used.body.method, Role::Descriptive)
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
            && !names.iter().flatten().any(|name| self.suggests(Role::LockWord, name))
    }

    /// `InputStream` once declared these two `synchronized`, and overrides copy that.
    fn is_inherited_monitor(&self, used: &Use) -> bool {
        let owner = Class::Project(self.project.owner_of(used.body.method));
        self.is_named(used.body.method, Role::InheritsMonitor)
            && self.project.is_a(owner, "java.io.InputStream")
    }

    fn weigh_write(&self, suspect: &Suspect, guard: Held, other: &Use, found: &mut Evidence) {
        let (culprit, access) = (suspect.culprit, suspect.culprit.access);
        // A value that never changes can be made twice.
        found.note(Sign::Repeatable, || {
            suspect.kind == RaceKind::LazyInit
                && self.nature == Nature::Value
                && !self.is_setter(culprit)
        });
        found.note(Sign::Lifecycle, || !self.is_concurrent(other, guard));
        if self.is_setter(culprit) {
            // Setters configure an object before it is shared, unless the class locks just for this.
            let is_only_replaced =
                || self.writes().all(|it| it.access.op == Op::Store && !it.access.contents);
            let is_atomic = match self.language() {
                Language::Java => !self.is_primitive(),
                Language::CSharp => true,
            };
            found.note(Sign::PlainSetter, || {
                let steps = |it: &Use| it.access.is_same_place(access) && self.takes_steps(it);
                !access.contents && !self.is_primitive() && !self.writes().any(steps)
            });
            found.note(Sign::Configuration, || {
                is_atomic && !self.is_write(other) && is_only_replaced()
                    || !self.is_locked_for_itself(guard)
            });
        } else if self.is_write(other) {
            // Where nothing reads under the lock, it protects no step that a lone store could spoil.
            let is_relied_on =
                || self.uses.iter().any(|it| it.holds(guard.lock) && !it.access.is_write());
            found.note(Sign::LoneStore, || {
                access.op == Op::Store && !self.takes_steps(culprit) && !is_relied_on()
            });
            found.note(Sign::SeldomLocked, || !self.is_mostly_guarded(guard));
        } else {
            // It is only read under the lock, which may well be there for something else.
            found.note(Sign::IncidentalLock, || !self.is_dedicated(other));
            let mut elsewhere = self
                .uses
                .iter()
                .filter(|it| it.body.method != culprit.body.method && !it.holds(guard.lock));
            found.note(Sign::SeldomLocked, || {
                elsewhere.any(|it| !self.is_write(it) && self.is_accountable(it))
            });
        }
    }

    /// The write changes a collection, or rests on the old value.
    pub(super) fn takes_steps(&self, write: &Use) -> bool {
        let (body, access) = (write.body, write.access);
        access.op == Op::Update
            || access.contents
            || body.origin_of(access).or(body.test_of(access)).is_some()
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
    fn weigh_volatile(&self, suspect: &Suspect, other: &Use, found: &mut Evidence) {
        let culprit = suspect.culprit;
        found.note(Sign::IncidentalLock, || !self.is_write(other));
        found.note(Sign::Lifecycle, || other.context.is_lifecycle());
        found.note(Sign::UnderOtherLock, || !culprit.held.is_empty());
        if suspect.kind == RaceKind::LazyInit {
            found.note(Sign::Configuration, || self.is_setter(culprit));
            // A value, or an object that the method may also make under the lock, can be made twice.
            let is_locked_too =
                |it: &Use| it.body.method == culprit.body.method && !it.held.is_empty();
            found.note(Sign::Repeatable, || {
                matches!(self.nature, Nature::Value | Nature::Array)
                    || self.writes().any(is_locked_too)
            });
        }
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
        *self.is_mostly_guarded.get_or_init(|| methods(true) * 2 >= methods(false))
    }

    /// Whether the lock is held for the sake of this state, and not just while it is used.
    pub(super) fn is_locked_for_itself(&self, guard: Held) -> bool {
        let mut firm =
            self.uses.iter().filter(|it| it.holds(guard.lock) && self.is_firm(it, guard));
        let shows_it = |it: &Use| {
            let is_getter = self.is_dedicated(it) && !it.body.accesses.iter().any(Access::is_write);
            it.access.op == Op::Update
                || self.is_primitive() && it.body.origin_of(it.access).is_some()
                || is_getter
        };
        *self.is_locked_for_itself.get_or_init(|| firm.any(shows_it))
    }

    /// Its method takes the lock, and touches no other state.
    pub(super) fn is_dedicated(&self, used: &Use) -> bool {
        let is_own = |it: &Access| it.state == self.state || it.held.is_empty();
        !used.access.held.is_empty()
            && used.body.accesses.iter().all(is_own)
            && !self.initialises(used)
    }
}
