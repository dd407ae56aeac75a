//! Which lock an expression names, and what a call does with it.

use restitch_ir::{
    ExprId, ExprKind, File, Literal, LocalId, MethodIdx, Modifiers, Name, StmtKind, TypeKind,
};
use serde::{Deserialize, Serialize};

use crate::{
    Class, Fact, FieldId, FileId, LibraryMember, MethodId, Operand, Project, Role, Semantics,
    Target, Trait, TypeId,
};

/// How many variables, fields and getters are followed to the lock that they stand for.
const MAX_ALIASES: u8 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lock {
    pub holder: Holder,
    pub style: Style,
    /// It belongs to another object than `this`.
    pub foreign: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Holder {
    /// An instance, by the qualified name of its topmost class in the project.
    This(Name),
    /// The object that stands for the class of this qualified name.
    Class(Name),
    Field(FieldId),
    /// The object in a variable that lambdas have captured.
    Captured(FileId, LocalId),
    /// A new object, or a thread's own, which keeps nobody out. It is never among the locks held.
    Unshared,
    /// It may be any lock.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Style {
    Monitor,
    Reentrant,
    NonReentrant,
    /// Not reentrant either, but any thread may release it, so it can be held across `await`.
    Semaphore,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mode {
    Read,
    /// A read lock that keeps out writers and others of its kind.
    Upgradeable,
    Write,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Held {
    pub lock: Lock,
    pub mode: Mode,
}

#[derive(Clone, Copy)]
pub(super) enum Operation {
    /// In this mode, or else in that of the side which it is called on.
    Take(Option<Mode>),
    Release,
    /// Asks whether this thread holds it.
    Query,
}

impl Operation {
    /// What `member` does, and with the lock or monitor of which operand.
    pub(super) fn of(member: &LibraryMember) -> Option<(Self, Operand)> {
        let shared = if member.has(Fact::Upgradeable) { Mode::Upgradeable } else { Mode::Read };
        member.facts.iter().find_map(|&fact| match fact {
            Fact::Locks(operand) => Some((Self::Take(None), operand)),
            Fact::ReadLocks(operand) => Some((Self::Take(Some(shared)), operand)),
            Fact::Unlocks(operand) => Some((Self::Release, operand)),
            Fact::Holds(operand) => Some((Self::Query, operand)),
            _ => None,
        })
    }
}

impl Held {
    pub(super) const UNKNOWN: Self = Self::monitor(Holder::Unknown);

    pub(super) const fn monitor(holder: Holder) -> Self {
        Self { lock: Lock { holder, style: Style::Monitor, foreign: false }, mode: Mode::Write }
    }

    /// The monitor that a `synchronized` method holds.
    pub fn of_method(project: &Project, method: MethodId) -> Option<Self> {
        of_method(project, method)
    }

    /// The monitor of the object `expr`.
    pub fn of_monitor(semantics: &Semantics, expr: ExprId) -> Self {
        Self {
            lock: Lock { style: Style::Monitor, ..resolve(semantics, expr).lock },
            mode: Mode::Write,
        }
    }

    /// The lock that the library call `expr` takes.
    pub fn taken_by(semantics: &Semantics, expr: ExprId) -> Option<Self> {
        let (Operation::Take(mode), operand) = Operation::of(semantics.library_member(expr)?)?
        else {
            return None;
        };
        let ExprKind::Call(call) = &semantics.file[expr].kind else { return None };
        let held = match operand {
            Operand::This => explicit(
                semantics.project,
                resolve(semantics, call.receiver?),
                semantics.class_of(call.receiver?),
            )?,
            Operand::Arg(at) => Self::of_monitor(semantics, call.args.get(usize::from(at))?.value),
        };
        Some(Self { mode: mode.unwrap_or(held.mode), ..held })
    }
}

impl Lock {
    pub fn is_known(self) -> bool {
        !self.foreign && !matches!(self.holder, Holder::Unshared | Holder::Unknown)
    }

    pub fn is_reentrant(self) -> bool {
        matches!(self.style, Style::Monitor | Style::Reentrant)
    }

    pub fn is_static(self, project: &Project) -> bool {
        match self.holder {
            Holder::Class(_) => true,
            Holder::Field(field) => project[field].modifiers.has(Modifiers::STATIC),
            Holder::This(_) | Holder::Captured(..) | Holder::Unshared | Holder::Unknown => false,
        }
    }

    /// For messages.
    pub fn label(self, project: &Project) -> String {
        let simple = |name: Name| name.as_str().rsplit('.').next().unwrap_or_default();
        match self.holder {
            Holder::This(name) if self.foreign => format!("another `{}`", simple(name)),
            Holder::This(_) => "`this`".to_owned(),
            Holder::Class(name) => format!("the class `{}`", simple(name)),
            Holder::Field(field) => format!("`{}`", project[field].name),
            Holder::Captured(file, local) => format!("`{}`", project.file(file)[local].name),
            Holder::Unshared | Holder::Unknown => "a lock".to_owned(),
        }
    }
}

impl Holder {
    /// An instance of `ty`. A class and its subclasses share one monitor.
    pub fn instance(project: &Project, ty: TypeId) -> Self {
        let mut classes =
            project.lineage(Class::Project(ty)).iter().filter_map(|class| match class {
                Class::Project(id) if project.type_decl(*id).kind != TypeKind::Interface => {
                    Some(*id)
                }
                _ => None,
            });
        Self::This(project[classes.next_back().unwrap_or(ty)].qualified)
    }
}

/// The monitor that a `synchronized` method holds.
pub(super) fn of_method(project: &Project, method: MethodId) -> Option<Held> {
    let (decl, owner) = (&project[method], project.owner_of(method));
    let file = project.file(method.file);
    let source = &file.source;
    let by_attribute = decl
        .annotations
        .iter()
        .any(|it| it.name == "MethodImpl" && source.slice(it.arguments).contains("Synchronized"));
    if project
        .library()
        .roles()
        .annotation(file.language(), Role::TakesLock, &decl.annotations)
        .is_some()
    {
        return Some(Held::UNKNOWN);
    }
    (by_attribute || decl.modifiers.has(Modifiers::SYNCHRONIZED)).then(|| {
        Held::monitor(match decl.modifiers.has(Modifiers::STATIC) {
            true => Holder::Class(project[owner].qualified),
            false => Holder::instance(project, owner),
        })
    })
}

/// The lock that `@GuardedBy("name")` names, seen from the type `owner`.
pub(super) fn named(project: &Project, owner: TypeId, arguments: &str) -> Option<Lock> {
    let name = arguments.split('"').nth(1)?;
    let name = name.strip_prefix("this.").unwrap_or(name);
    if name == "this" {
        return Some(Held::monitor(Holder::instance(project, owner)).lock);
    }
    if name.strip_suffix(".class") == Some(project[owner].name.as_str()) {
        return Some(Held::monitor(Holder::Class(project[owner].qualified)).lock);
    }
    let field = project.field_named(owner, name.into())?;
    let class = project.field_type(field).class;
    let is_explicit = project.has_trait(class, Trait::Lock);
    let style = if is_explicit { style_of(project, class) } else { Style::Monitor };
    Some(Lock { holder: Holder::Field(field), style, foreign: false })
}

/// The object `held` as a lock of `class`. `None` for a semaphore that counts, and so excludes nobody.
pub(super) fn explicit(project: &Project, mut held: Held, class: Class) -> Option<Held> {
    held.lock.style = style_of(project, class);
    let Holder::Field(field) = held.lock.holder else { return Some(held) };
    let file = project.file(field.file);
    let created = assigned_value(project, field).and_then(|value| match &file[value].kind {
        ExprKind::New(new) => Some(new.args.first().map(|arg| arg.value)),
        _ => None,
    });
    match (held.lock.style, created.flatten()) {
        (Style::Semaphore, Some(count)) => {
            matches!(file[count].kind, ExprKind::Literal(Literal::Int(1))).then_some(held)
        }
        (Style::Semaphore, None) => Some(Held::UNKNOWN),
        (Style::NonReentrant, Some(policy)) if file.text(policy).ends_with("SupportsRecursion") => {
            Some(Held { lock: Lock { style: Style::Reentrant, ..held.lock }, ..held })
        }
        _ => Some(held),
    }
}

fn style_of(project: &Project, class: Class) -> Style {
    match class {
        _ if project.has_trait(class, Trait::Semaphore) => Style::Semaphore,
        _ if project.has_trait(class, Trait::NonReentrant) => Style::NonReentrant,
        _ if project.has_trait(class, Trait::Lock) => Style::Reentrant,
        _ => Style::Monitor,
    }
}

/// The lock that `expr` names, through fields and getters. A method's own variables are the domain's.
pub(super) fn resolve(semantics: &Semantics, expr: ExprId) -> Held {
    follow(semantics, expr, MAX_ALIASES)
}

/// Some object of `class`.
pub(super) fn of_object(project: &Project, class: Class) -> Held {
    instance_of(project, class, true).unwrap_or(Held::UNKNOWN)
}

fn follow(semantics: &Semantics, expr: ExprId, aliases: u8) -> Held {
    let (project, file) = (semantics.project, semantics.file);
    let expr = file.peel(expr);
    let Some(aliases) = aliases.checked_sub(1) else { return Held::UNKNOWN };
    let elsewhere = |file_id, value: ExprId| {
        let index = project.file(file_id).method_at(project.file(file_id)[value].range)?;
        Some(follow(&Semantics::of(project, MethodId { file: file_id, index }), value, aliases))
    };
    let getter = |id: MethodId| elsewhere(id.file, returned(project.file(id.file), id.index)?);
    let has = |fact| semantics.library_member(expr).is_some_and(|member| member.has(fact));
    let found = match (&file[expr].kind, semantics.target(expr)) {
        (&ExprKind::Local(local), _)
            if file.method_at(file.range(expr)) != Some(file[local].method) =>
        {
            let value =
                initializer(file, local).filter(|&it| !matches!(file[it].kind, ExprKind::New(_)));
            let named =
                value.map(|it| follow(semantics, it, aliases)).filter(|it| it.lock.is_known());
            named.or(Some(Held::monitor(Holder::Captured(semantics.member.file, local))))
        }
        (ExprKind::Local(_), _) => instance_of(project, semantics.class_of(expr), true),
        (ExprKind::New(_), _) => Some(Held::monitor(Holder::Unshared)),
        (ExprKind::Call(_) | ExprKind::Member { .. }, Target::Library(_))
            if has(Fact::PerThread) =>
        {
            return Held::monitor(Holder::Unshared);
        }
        (ExprKind::This(_), _) => instance_of(project, semantics.class_of(expr), false),
        (ExprKind::TypeOf(written), _) => match semantics.resolve(written).class {
            Class::Project(id) => Some(Held::monitor(Holder::Class(project[id].qualified))),
            _ => Some(Held::monitor(Holder::Class(written.name))),
        },
        (ExprKind::Call(call), _) if has(Fact::Reader) || has(Fact::Writer) => {
            let mode = if has(Fact::Reader) { Mode::Read } else { Mode::Write };
            return call
                .receiver
                .map_or(Held::UNKNOWN, |whole| Held { mode, ..follow(semantics, whole, aliases) });
        }
        (ExprKind::Call(_), Target::Method(method)) => getter(method),
        (ExprKind::Name(_) | ExprKind::Member { .. }, Target::Field(field)) => {
            let own = Held::monitor(Holder::Field(field));
            let tree = project.file(field.file);
            match (project[field].getter, assigned_value(project, field)) {
                (Some(index), _) => getter(MethodId { file: field.file, index }),
                (None, Some(value)) if !matches!(tree[value].kind, ExprKind::New(_)) => {
                    let named = elsewhere(field.file, value);
                    // One side of a read-write lock that has no name cannot be paired with the other.
                    let is_side = || {
                        let code = tree.method_at(tree.range(value)).map(|index| {
                            Semantics::of(project, MethodId { file: field.file, index })
                        });
                        let member = code.and_then(|it| it.library_member(value));
                        member.is_some_and(|it| it.has(Fact::Reader) || it.has(Fact::Writer))
                    };
                    named.filter(|it| it.lock.is_known()).or_else(|| (!is_side()).then_some(own))
                }
                _ => Some(own),
            }
        }
        _ => None,
    };
    let mut held = found.unwrap_or(Held::UNKNOWN);
    held.lock.foreign |= !is_on_this(file, expr) && !held.lock.is_static(project);
    held
}

fn instance_of(project: &Project, class: Class, foreign: bool) -> Option<Held> {
    let Class::Project(id) = class else { return None };
    let own = Held::monitor(Holder::instance(project, id));
    Some(Held { lock: Lock { foreign, ..own.lock }, ..own })
}

/// Whether a member or call has no receiver other than `this`.
pub(super) fn is_on_this(file: &File, expr: ExprId) -> bool {
    let receiver = match &file[expr].kind {
        ExprKind::Call(call) => call.receiver,
        ExprKind::Member { object, .. }
        | ExprKind::MethodRef { object, .. }
        | ExprKind::Index { object, .. } => Some(*object),
        _ => None,
    };
    receiver
        .is_none_or(|it| matches!(file[file.peel(it)].kind, ExprKind::This(_) | ExprKind::Super))
}

/// The value that `local` is declared with.
pub(super) fn initializer(file: &File, local: LocalId) -> Option<ExprId> {
    file.stmts.iter().find_map(|(_, stmt)| {
        let StmtKind::Declare { variables, .. } = &stmt.kind else { return None };
        variables.iter().find(|variable| variable.local == local)?.value
    })
}

/// The initialiser of `field`, or else the first value that its file assigns to it.
pub(super) fn assigned_value(project: &Project, field: FieldId) -> Option<ExprId> {
    let (file, decl) = (project.file(field.file), &project[field]);
    let inside = file[decl.owner].range;
    decl.initializer.or_else(|| {
        file.exprs.iter().find_map(|(_, expr)| {
            let ExprKind::Assign { target, value, .. } = expr.kind else { return None };
            let (ExprKind::Name(name) | ExprKind::Member { name, .. }) = file[target].kind else {
                return None;
            };
            (name == decl.name && inside.contains(expr.range)).then_some(value)
        })
    })
}

/// What a method whose only statement is a `return` returns.
fn returned(file: &File, method: MethodIdx) -> Option<ExprId> {
    let StmtKind::Block(list) = &file[file[method].body?].kind else { return None };
    let [only] = **list else { return None };
    let StmtKind::Return(value) = file[only].kind else { return None };
    value
}
