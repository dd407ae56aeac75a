//! One piece of state, with all its accesses and the lock that guards it.

use restitch_ir::{ExprKind, File, Literal, MethodKind, Modifiers, TypeKind};

use super::RaceKind;
use crate::races::callers::Inquiry;
use crate::races::lock::{self, Held, Lock, Mode};
use crate::races::{Access, Op, State, Unit, Use, words};
use crate::{Class, Project, Trait};

/// What is known of the object that a variable refers to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// A primitive, a struct, or an object that never changes.
    Value,
    /// A collection or builder with no locks of its own.
    Container,
    Array,
    /// Every use changes it, as with a date formatter.
    Stateful,
    ThreadSafe,
    Atomic,
    Object,
}

pub(super) struct Case<'a> {
    pub unit: &'a Unit<'a>,
    pub project: &'a Project,
    pub state: State,
    pub nature: Nature,
    /// Without those to the variable, or to its contents, if nothing writes there.
    pub uses: Vec<Use<'a>>,
    pub guard: Option<Held>,
}

pub(super) struct Suspect<'a> {
    pub kind: RaceKind,
    pub culprit: &'a Use<'a>,
    pub other: Option<&'a Use<'a>>,
}

impl<'a> Case<'a> {
    pub(super) fn new(unit: &'a Unit<'a>, state: State, mut uses: Vec<Use<'a>>) -> Self {
        let nature = nature_of(unit, state);
        let mut case =
            Self { unit, project: unit.project, state, nature, uses: vec![], guard: None };
        let is_written = [false, true].map(|contents| {
            uses.iter().any(|it| it.access.contents == contents && case.is_write(it))
        });
        uses.retain(|it| match it.access.contents {
            true => is_written[1] && !matches!(nature, Nature::Value | Nature::Object),
            false => is_written[0],
        });
        case.uses = uses;
        case.guard = unit.declared_guard(state).or_else(|| case.likeliest_guard());
        case
    }

    /// The first rule that applies has the last word on the variable and its plain contents.
    pub(super) fn suspects(&self, all: &[Case], inquiry: &Inquiry) -> Vec<Suspect<'_>> {
        let mut found = self.two_step_changes();
        found.retain(|it| self.is_reachable(it.culprit, inquiry));
        let sole = self.flag().or_else(|| self.early_publication());
        let sole = sole.or_else(|| self.replaced_lock()).or_else(|| self.instance_lock());
        match (sole, self.guard) {
            (Some(suspect), _) => found.push(suspect),
            (None, Some(guard)) => {
                let is_certain =
                    |it: &Suspect| matches!(it.kind, RaceKind::ReadLock | RaceKind::DoubleCheck);
                let strays = self.strays(guard, all).into_iter();
                found.extend(
                    strays.filter(|it| is_certain(it) || self.is_reachable(it.culprit, inquiry)),
                );
            }
            (None, None) if found.is_empty() => found.extend(self.unprotected(all, inquiry)),
            (None, None) => {}
        }
        found
    }

    /// The race among `reached`, on another tool's word that there is one.
    pub(super) fn presumed<'b>(&'b self, reached: &[&'b Use<'b>]) -> Option<Suspect<'b>> {
        let is_bare = |it: &&Use| self.guard.is_none_or(|guard| !it.holds(guard.lock));
        let candidates =
            reached.iter().copied().filter(|it| self.is_plain(it) || it.access.is_write());
        let meant = candidates.max_by_key(|it| (is_bare(it), self.is_write(it)))?;
        let others = || self.uses.iter().filter(|it| self.conflict(meant, it));
        let (culprit, other) = match is_bare(&meant) {
            true => (meant, others().max_by_key(|it| !is_bare(it))),
            false => (others().find(is_bare)?, Some(meant)),
        };
        let kind = if self.guard.is_some() { RaceKind::Unguarded } else { RaceKind::Unprotected };
        Some(Suspect { kind, culprit, other })
    }

    /// The lock under which it is most often written, or failing that, read.
    fn likeliest_guard(&self) -> Option<Held> {
        let mut votes: Vec<(Lock, Vec<&Use>)> = Vec::new();
        for used in self.uses.iter().filter(|it| self.is_plain(it) || it.access.is_write()) {
            for held in used.held.iter().filter(|it| self.covers(it.lock)) {
                let at =
                    votes.iter().position(|(lock, _)| *lock == held.lock).unwrap_or_else(|| {
                        votes.push((held.lock, Vec::new()));
                        votes.len() - 1
                    });
                if !votes[at].1.iter().any(|it| std::ptr::eq(it.access, used.access)) {
                    votes[at].1.push(used);
                }
            }
        }
        let weight = |voters: &[&Use]| {
            let mut methods: Vec<_> = voters.iter().map(|it| it.body.method).collect();
            methods.dedup();
            let writes = voters.iter().filter(|it| self.is_write(it)).count();
            (writes > 0, methods.len(), writes)
        };
        let (lock, _) = votes.iter().rev().max_by_key(|(_, voters)| weight(voters))?;
        Some(Held { lock: *lock, mode: Mode::Write })
    }

    /// Whether all who use the state would find the same lock under that name.
    pub(super) fn covers(&self, lock: Lock) -> bool {
        lock.is_known()
            && (!self.has(Modifiers::STATIC)
                || lock.is_static(self.project)
                || self.is_common(lock))
    }

    /// An instance's lock that is nonetheless the only one: it was handed in, or so is the
    /// instance.
    fn is_common(&self, lock: Lock) -> bool {
        let project = self.project;
        let State::Field(field) = self.state else { return false };
        let owner = project.owner_of_field(field);
        let constructors = project.methods_named(owner, "new".into());
        let is_private = |it: &crate::MethodId| project[*it].modifiers.has(Modifiers::PRIVATE);
        let is_handed_in = match lock.holder {
            lock::Holder::Field(holder) => lock::assigned_value(project, holder)
                .is_some_and(|it| !matches!(project.file(holder.file)[it].kind, ExprKind::New(_))),
            _ => false,
        };
        is_handed_in
            || project.type_decl(owner).kind == TypeKind::Enum
            || !constructors.is_empty() && constructors.iter().all(is_private)
    }

    pub(super) fn has(&self, modifier: Modifiers) -> bool {
        self.state.has(self.project, modifier)
    }

    pub(super) fn is_write(&self, used: &Use) -> bool {
        used.access.is_write() || used.access.contents && self.nature == Nature::Stateful
    }

    /// Whether only a lock can make this access safe.
    pub(super) fn is_plain(&self, used: &Use) -> bool {
        match used.access.contents {
            true => !matches!(self.nature, Nature::ThreadSafe | Nature::Atomic),
            false => !used.access.atomic && !self.has(Modifiers::VOLATILE),
        }
    }

    pub(super) fn conflict(&self, a: &Use, b: &Use) -> bool {
        let excludes = |ours: &Held| {
            let is_match = |theirs: &Held| {
                let modes = [ours.mode, theirs.mode];
                theirs.lock == ours.lock
                    && (modes.contains(&Mode::Write) || !modes.contains(&Mode::Read))
            };
            self.covers(ours.lock) && b.held.iter().any(is_match)
        };
        a.access.contents == b.access.contents
            && (self.is_write(a) || self.is_write(b))
            && !a.held.iter().any(excludes)
    }

    /// Whether an access may be reported: all its locks are known, and it is part of normal work.
    pub(super) fn is_accountable(&self, used: &Use) -> bool {
        let is_simple = used.access.op == Op::Read
            && !used.access.contents
            && used.body.accesses.iter().all(|it| it.op != Op::Update);
        let is_preparing =
            is_simple && words::is_preparation(&self.project[used.context.entry].name);
        !used.context.is_lifecycle()
            && !is_preparing
            && (self.is_write(used) || !used.access.is_diagnostic)
            && used.held.iter().all(|held| held.lock.is_known())
            && (self.is_write(used) || !self.only_describes(used))
    }

    /// A stale value in a text harms nobody. In `equals` it is an oversight if every getter locks.
    fn only_describes(&self, read: &Use) -> bool {
        let name = self.project[read.context.entry].name;
        let is_exception = |it: &Use| words::is_descriptive(&self.project[it.context.entry].name);
        let is_strict = |guard: Held| {
            self.uses.iter().all(|it| it.holds(guard.lock) || is_exception(it))
                && self.is_locked_for_itself(guard)
        };
        words::is_descriptive(&name)
            && (name.to_lowercase().starts_with("tostring") || !self.guard.is_some_and(is_strict))
    }

    pub(super) fn writes(&self) -> impl Iterator<Item = &Use<'a>> + Clone {
        self.uses.iter().filter(|it| self.is_write(it))
    }

    pub(super) fn file(&self, used: &Use) -> &'a File {
        self.project.file(used.body.method.file)
    }

    /// A write on behalf of a setter.
    pub(super) fn is_setter(&self, used: &Use) -> bool {
        let decl = &self.project[used.context.entry];
        let is_named = decl.kind == MethodKind::Setter
            || decl
                .name
                .strip_prefix("set")
                .or(decl.name.strip_prefix("Set"))
                .is_some_and(|rest| rest.starts_with(char::is_uppercase));
        is_named && used.access.is_write()
    }

    pub(super) fn class(&self) -> Class {
        match self.state {
            State::Field(field) => self.project.field_type(field).class,
            State::Local(..) => Class::Unknown,
        }
    }

    pub(super) fn is_boolean(&self) -> bool {
        let State::Field(field) = self.state else { return false };
        self.class() == self.project.basics(self.project.file(field.file).language()).boolean
    }

    pub(super) fn is_primitive(&self) -> bool {
        self.project.has_trait(self.class(), Trait::Value)
    }
}

impl Use<'_> {
    pub fn holds(&self, lock: Lock) -> bool {
        self.held.iter().any(|held| held.lock == lock)
    }
}

pub(super) fn stored_literal(file: &File, access: &Access) -> Option<Literal> {
    let ExprKind::Assign { value, .. } = file[access.action].kind else { return None };
    let ExprKind::Literal(literal) = file[file.peel(value)].kind else { return None };
    Some(literal)
}

/// By the declared type, and by the classes of the values that the unit stores.
fn nature_of(unit: &Unit, state: State) -> Nature {
    let project = unit.project;
    let (mut classes, mut is_array) = (Vec::new(), false);
    if let State::Field(field) = state {
        classes.push(project.field_type(field).class);
        is_array = project[field].ty.array_depth > 0;
    }
    for body in &unit.bodies {
        let file = project.file(body.method.file);
        for access in body.accesses.iter().filter(|access| access.state == state) {
            let value = match file[access.action].kind {
                _ if matches!(state, State::Local(..)) => access.expr,
                ExprKind::Assign { value, .. } if !access.contents => value,
                _ => continue,
            };
            let is_wrapper = matches!(&file[value].kind, ExprKind::Call(call)
                if words::starts_with_any(&call.name, &["synchronized", "Synchronized", "newKeySet"]));
            if is_wrapper {
                return Nature::ThreadSafe;
            }
            classes.push(access.stored);
        }
    }
    let any = |wanted| classes.iter().any(|&class| project.has_trait(class, wanted));
    let is_own_enum = matches!(classes.first(), Some(&Class::Project(id))
        if project.type_decl(id).kind == TypeKind::Enum);
    match () {
        _ if is_array => Nature::Array,
        _ if any(Trait::Atomic) => Nature::Atomic,
        _ if any(Trait::ThreadSafe) => Nature::ThreadSafe,
        _ if any(Trait::Stateful) => Nature::Stateful,
        _ if any(Trait::Unsynchronized) => Nature::Container,
        _ if any(Trait::Value) || any(Trait::Boxed) || any(Trait::Immutable) || is_own_enum => {
            Nature::Value
        }
        _ => Nature::Object,
    }
}
