//! One piece of state, with all its accesses and the lock that guards it.

use std::cell::OnceCell;

use restitch_core::Language;
use restitch_ir::{CONSTRUCTOR, ExprId, ExprKind, File, Literal, Modifiers, Name, Node, TypeKind};
use serde::{Deserialize, Serialize};

use super::RaceKind;
use crate::library::Role;
use crate::races::lock::{self, Held, Holder, Lock, Mode};
use crate::races::phase::has_static_instance;
use crate::races::{Access, Op, State, Unit, Use};
use crate::{Basics, Class, Project, Trait};

/// What is known of the object that a variable refers to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

pub(in crate::races) struct Case<'a> {
    pub unit: &'a Unit<'a>,
    pub project: &'a Project,
    pub state: State,
    pub nature: Nature,
    /// Without those to the variable, or to its contents, if nothing writes there.
    pub uses: Vec<Use<'a>>,
    pub guard: Option<Held>,
    /// `@GuardedBy` names the guard.
    pub is_declared: bool,
    /// It is a collection whose class is not known, and is taken to have no locks of its own.
    pub is_assumed_plain: bool,
    /// Evidence that holds for all its accesses: to the variable, and to its contents.
    pub set_once: [OnceCell<bool>; 2],
    pub is_mostly_guarded: OnceCell<bool>,
    pub is_locked_for_itself: OnceCell<bool>,
    pub has_confined_owner: OnceCell<bool>,
    has_static_owner: OnceCell<bool>,
    is_interlocked: bool,
}

pub(in crate::races) struct Suspect<'a> {
    pub kind: RaceKind,
    pub culprit: &'a Use<'a>,
    pub other: Option<&'a Use<'a>>,
}

impl<'a> Case<'a> {
    pub(in crate::races) fn new(unit: &'a Unit<'a>, state: State, mut uses: Vec<Use<'a>>) -> Self {
        let (nature, is_assumed_plain) = nature_of(unit, state);
        let declared = unit.declared_guard(state);
        let mut case = Self {
            unit,
            project: unit.project,
            state,
            nature,
            uses: Vec::new(),
            guard: None,
            is_declared: declared.is_some(),
            is_assumed_plain,
            set_once: Default::default(),
            is_mostly_guarded: OnceCell::new(),
            is_locked_for_itself: OnceCell::new(),
            has_confined_owner: OnceCell::new(),
            has_static_owner: OnceCell::new(),
            is_interlocked: uses.iter().any(|it| {
                it.access.atomic
                    && !it.access.contents
                    && matches!(it.access.op, Op::Update | Op::Exchange)
            }),
        };
        let is_written = [false, true].map(|contents| {
            uses.iter().any(|it| it.access.contents == contents && case.is_write(it))
        });
        uses.retain(|it| match it.access.contents {
            true => is_written[1] && !matches!(nature, Nature::Value | Nature::Object),
            false => is_written[0],
        });
        case.uses = uses;
        case.guard = declared.or_else(|| case.likeliest_guard());
        case
    }

    /// The race among `reached`, on another tool's word that there is one.
    pub(in crate::races) fn presumed<'b>(&'b self, reached: &[&'b Use<'b>]) -> Option<Suspect<'b>> {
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
                if !votes[at]
                    .1
                    .iter()
                    .rev()
                    .take_while(|it| it.body.method == used.body.method)
                    .any(|it| std::ptr::eq(it.access, used.access))
                {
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
    pub(in crate::races) fn covers(&self, lock: Lock) -> bool {
        lock.is_known()
            && !matches!((lock.holder, self.state), (Holder::Captured(..), State::Field(_)))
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
        let constructors = project.methods_named(owner, CONSTRUCTOR.into());
        let is_private = |it: &crate::MethodId| project[*it].modifiers.has(Modifiers::PRIVATE);
        let is_handed_in = match lock.holder {
            Holder::Field(holder) => lock::assigned_value(project, holder)
                .is_some_and(|it| !matches!(project.file(holder.file)[it].kind, ExprKind::New(_))),
            _ => false,
        };
        is_handed_in
            || project.type_decl(owner).kind == TypeKind::Enum
            || !constructors.is_empty() && constructors.iter().all(is_private)
    }

    pub(in crate::races) fn has(&self, modifier: Modifiers) -> bool {
        self.state.has(self.project, modifier)
    }

    pub(in crate::races) fn is_write(&self, used: &Use) -> bool {
        used.access.is_write()
            || used.access.contents && self.nature == Nature::Stateful && !self.only_asks(used)
    }

    /// A getter or a `clone` of an object that its other uses change.
    fn only_asks(&self, used: &Use) -> bool {
        let name = match &self.file(used)[used.access.action].kind {
            ExprKind::Call(call) => call.name,
            _ => return false,
        };
        self.project.library().suggests(self.language(), Role::Inspects, &name)
    }

    /// Whether only a lock can make this access safe.
    pub(in crate::races) fn is_plain(&self, used: &Use) -> bool {
        match used.access.contents {
            true => !matches!(self.nature, Nature::ThreadSafe | Nature::Atomic),
            false => !used.access.atomic && !self.has(Modifiers::VOLATILE),
        }
    }

    pub(in crate::races) fn conflict(&self, a: &Use, b: &Use) -> bool {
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

    pub(in crate::races) fn writes(&self) -> impl Iterator<Item = &Use<'a>> + Clone {
        self.uses.iter().filter(|it| self.is_write(it))
    }

    pub(in crate::races) fn file(&self, used: &Use) -> &'a File {
        self.project.file(used.body.method.file)
    }

    /// The statements and expressions of the body of `used`, parents first.
    pub(in crate::races) fn nodes(&self, used: &Use) -> Vec<Node> {
        let mut nodes = Vec::new();
        if let Some(block) = self.project[used.body.method].body {
            self.file(used).walk(block, &mut |node| {
                nodes.push(node);
                true
            });
        }
        nodes
    }

    /// Whether `action`, in the body of `used`, calls a method that has `role`.
    pub(in crate::races) fn calls(&self, used: &Use, action: ExprId, role: Role) -> bool {
        matches!(&self.file(used)[action].kind, ExprKind::Call(call) if self.project.library().lists(self.language(), role, &call.name))
    }

    pub(in crate::races) fn language(&self) -> Language {
        let (State::Field(crate::FieldId { file, .. }) | State::Local(file, _)) = self.state;
        self.project.file(file).language()
    }

    pub(in crate::races) fn basics(&self) -> &'a Basics {
        self.project.basics(self.language())
    }

    /// Some code changes the variable with `Interlocked`.
    pub(in crate::races) fn is_interlocked(&self) -> bool {
        self.is_interlocked
    }

    /// Any thread finds the same state: it is static, or part of an instance that a static field keeps.
    pub(in crate::races) fn is_global(&self) -> bool {
        let State::Field(field) = self.state else { return false };
        self.has(Modifiers::STATIC)
            || *self.has_static_owner.get_or_init(|| {
                has_static_instance(self.project, self.project.owner_of_field(field))
            })
    }

    pub(in crate::races) fn class(&self) -> Class {
        match self.state {
            State::Field(field) => self.project.field_type(field).class,
            State::Local(..) => Class::Unknown,
        }
    }

    pub(in crate::races) fn is_boolean(&self) -> bool {
        self.class() == self.basics().boolean
    }

    pub(in crate::races) fn is_primitive(&self) -> bool {
        self.project.has_trait(self.class(), Trait::Value)
    }
}

impl Use<'_> {
    pub fn holds(&self, lock: Lock) -> bool {
        self.held.iter().any(|held| held.lock == lock)
    }
}

pub(in crate::races) fn stored_literal(file: &File, access: &Access) -> Option<Literal> {
    let ExprKind::Assign { value, .. } = file[access.action].kind else { return None };
    let ExprKind::Literal(literal) = file[file.peel(value)].kind else { return None };
    Some(literal)
}

/// By the declared type, and by the classes of the values that the unit stores. The flag marks a
/// collection that is known only by its interface.
fn nature_of(unit: &Unit, state: State) -> (Nature, bool) {
    let project = unit.project;
    let (mut classes, mut is_array, mut is_plain) = (Vec::new(), false, false);
    if let State::Field(field) = state {
        classes.push(project.field_type(field).class);
        is_array = project[field].ty.array_depth > 0;
    }
    for (body, access) in unit.accesses_to(state) {
        let file = project.file(body.method.file);
        let value = match file[access.action].kind {
            _ if matches!(state, State::Local(..)) => match file[access.expr].kind {
                ExprKind::Local(local) => lock::initializer(file, local).unwrap_or(access.expr),
                _ => access.expr,
            },
            ExprKind::Assign { value, .. } if !access.contents => value,
            _ => continue,
        };
        let factory = match &file[value].kind {
            ExprKind::Call(call) => call.name,
            ExprKind::Member { name, .. } => *name,
            _ => Name::default(),
        };
        let suggests = |role| project.library().suggests(file.language(), role, &factory);
        if suggests(Role::Synchronizes) {
            return (Nature::ThreadSafe, false);
        }
        is_plain |= suggests(Role::MakesPlain);
        classes.push(access.stored);
    }
    let any = |wanted| classes.iter().any(|&class| project.has_trait(class, wanted));
    let is_own_enum = matches!(classes.first(), Some(&Class::Project(id))
        if project.type_decl(id).kind == TypeKind::Enum);
    let nature = match () {
        _ if is_array => Nature::Array,
        _ if any(Trait::Atomic) => Nature::Atomic,
        _ if any(Trait::ThreadSafe) => Nature::ThreadSafe,
        _ if any(Trait::Stateful) => Nature::Stateful,
        _ if is_plain || any(Trait::Unsynchronized) => Nature::Container,
        _ if any(Trait::Value) || any(Trait::Boxed) || any(Trait::Immutable) || is_own_enum => {
            Nature::Value
        }
        _ if matches!(classes.first(), Some(&class @ Class::Library(_)) if project.has_trait(class, Trait::Container) && is_collection(project, class)) =>
        {
            return (Nature::Container, true);
        }
        _ => Nature::Object,
    };
    (nature, false)
}

/// Not a `ThreadLocal` or another box, which only keeps what it is given.
fn is_collection(project: &Project, class: Class) -> bool {
    let is_iterable = [Language::Java, Language::CSharp]
        .iter()
        .any(|&it| project.is_subclass(class, project.basics(it).iterable));
    is_iterable || project.is_a(class, "java.util.Map")
}
