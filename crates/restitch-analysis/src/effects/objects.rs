//! Which collection an expression gives, and whether its class is known at run time.

use restitch_ir::{ExprId, ExprKind, FieldKind, LocalId, Modifiers};

use super::Location;
use crate::{
    Class, Fact, FieldId, FileId, LibraryMember, MethodId, Operand, Project, Semantics, Target,
    Trait,
};

/// A collection, array or builder, as far as one can be told from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    pub(super) holder: Option<Holder>,
    pub(super) class: Class,
    /// It was made for its holder by a `fresh` constructor, so no other holder's is the same.
    pub is_fresh: bool,
    /// Fresh, and nothing outside its method sees it before it is returned.
    pub is_confined: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Holder {
    Variable(FileId, LocalId),
    Field(FieldId),
}

impl Object {
    pub(super) fn any(class: Class) -> Self {
        Self { holder: None, class, is_fresh: false, is_confined: false }
    }

    pub(super) fn variable(&self) -> Option<(FileId, LocalId)> {
        if let Some(Holder::Variable(file, local)) = self.holder {
            Some((file, local))
        } else {
            None
        }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.holder.is_some() && self.holder == other.holder
    }

    pub(super) fn may_alias(&self, project: &Project, other: &Self) -> bool {
        let are_apart = self.is_confined || other.is_confined || (self.is_fresh && other.is_fresh);
        let excludes = |a: Class, b: Class| {
            project.has_trait(a, Trait::NonVirtual)
                && matches!(b, Class::Library(_))
                && !project.is_subclass(a, b)
        };
        !are_apart && !excludes(self.class, other.class) && !excludes(other.class, self.class)
    }
}

impl Location {
    /// The contents of an object that nothing holds.
    pub(super) fn is_temporary(&self) -> bool {
        matches!(self, Self::Contents(object) if object.is_fresh && object.holder.is_none())
    }
}

impl Semantics<'_> {
    /// Whether the library's own code answers calls on `expr`: it is no subclass, wrapper or view.
    pub fn is_stock(&self, expr: ExprId) -> bool {
        let class = self.class_of(expr);
        let is_exact = matches!(class, Class::Library(_))
            && self.project.has_trait(class, Trait::NonVirtual)
            && self.project.subclasses(class).is_empty();
        is_exact || self.is_plain(expr) || self.object(expr).is_fresh
    }

    /// The object that `expr` gives, or that it is a view of.
    pub fn object(&self, expr: ExprId) -> Object {
        let (expr, class) = (self.file.peel(expr), self.class_of(expr));
        let holder = match (&self.file[expr].kind, self.target(expr)) {
            _ if self.is_creation(expr) => {
                return Object { holder: None, class, is_fresh: true, is_confined: true };
            }
            (ExprKind::Local(local), _) => Holder::Variable(self.member.file, *local),
            (ExprKind::Name(_) | ExprKind::Member { .. }, Target::Field(field)) => {
                Holder::Field(field)
            }
            (_, Target::Library(id)) => {
                let member = self.project.library().member(id);
                return match self.receiver(expr).map(|it| self.object(it)) {
                    Some(whole) if member.has(Fact::Returns(Operand::This)) => whole,
                    Some(whole) if self.gives_view(member) => {
                        Object { holder: whole.holder, ..Object::any(class) }
                    }
                    _ => Object::any(class),
                };
            }
            _ => return Object::any(class),
        };
        if let Some(&known) = self.variables().objects.borrow().get(&holder) {
            return known;
        }
        let unknown = Object { holder: Some(holder), ..Object::any(class) };
        let object = match (holder, self.earlier_value(expr)) {
            (Holder::Field(field), _) => {
                Object { is_fresh: self.holds_only_fresh(field), ..unknown }
            }
            (Holder::Variable(_, local), Some(value)) if self.is_creation(value) => {
                Object { is_fresh: true, is_confined: self.is_confined(local), ..unknown }
            }
            (_, Some(value)) => {
                Some(self.object(value)).filter(|it| it.holder.is_some()).unwrap_or(unknown)
            }
            (_, None) => unknown,
        };
        self.variables().objects.borrow_mut().insert(holder, object);
        object
    }

    fn is_creation(&self, expr: ExprId) -> bool {
        match &self.file[expr].kind {
            // A collection expression makes what its target's type says.
            ExprKind::Array { .. } => {
                self.project.has_trait(self.class_of(expr), Trait::NonVirtual)
                    && matches!(self.class_of(expr), Class::Library(_))
            }
            ExprKind::New(new) if new.body.is_some() => false,
            _ => {
                !self.is_conditional(expr)
                    && self.library_member(expr).is_some_and(|it| it.has(Fact::Fresh))
            }
        }
    }

    /// Whether the result of `member` may give access to its receiver.
    pub(super) fn gives_view(&self, member: &LibraryMember) -> bool {
        let result = &member.returns;
        member.has(Fact::View(Operand::This))
            || !(matches!(result.class, Class::Unknown | Class::Variable(_))
                || result.class == self.basics().array
                || member.has(Fact::Fresh)
                || self.project.is_plain(result))
    }

    /// Whether all code that can assign `field` is in sight, and gives it new collections.
    fn holds_only_fresh(&self, field: FieldId) -> bool {
        let (project, decl) = (self.project, &self.project[field]);
        let owner = project.owner_of_field(field);
        // An annotation may have a framework or a generated method assign it.
        let is_injected = !decl.annotations.is_empty()
            || !decl.modifiers.has(Modifiers::FINAL)
                && !project.type_decl(owner).annotations.is_empty();
        let is_sealed_off = decl.modifiers.has(Modifiers::FINAL | Modifiers::PRIVATE)
            && !decl.modifiers.has(Modifiers::VOLATILE | Modifiers::VIRTUAL | Modifiers::OVERRIDE)
            && matches!(decl.kind, FieldKind::Field | FieldKind::AutoProperty)
            && project[owner].parts.len() == 1;
        if is_injected || !is_sealed_off {
            return false;
        }
        let file = project.file(field.file);
        let is_fresh = |value: ExprId| {
            let method =
                file.method_at(file.range(value)).map(|index| MethodId { file: field.file, index });
            method
                .is_some_and(|method| Semantics::of(project, method).is_creation(file.peel(value)))
        };
        let stores = project.stores_in(field.file);
        let mut values = stores
            .get(&decl.name)
            .into_iter()
            .flatten()
            .copied()
            .chain(decl.initializer.map(Some))
            .peekable();
        values.peek().is_some() && values.all(|value| value.is_some_and(is_fresh))
    }
}
