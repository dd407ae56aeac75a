//! Subtyping, and the types of inherited members.

use restitch_core::Language;
use restitch_ir::{Name, TypeKind};

use super::{Project, Scope};
use crate::signature::position_of;
use crate::{Class, FieldId, LibraryMember, MethodId, Trait, Type, TypeId};

/// Deeper than any real hierarchy; it ends the walk through a cyclic one.
const MAX_DEPTH: u32 = 24;

impl Project {
    /// `class` and its known supertypes, nearest first, without `Object`.
    pub fn lineage(&self, class: Class) -> &[Class] {
        match class {
            Class::Project(id) => &self[id].lineage,
            _ => self.library.lineage(class),
        }
    }

    /// The same without the unlisted supertypes of described types, which the facts answer for.
    pub fn acting_lineage(&self, class: Class) -> impl Iterator<Item = Class> {
        let all = self.lineage(class);
        let is_covered = move |above| {
            all.iter().any(|&it| matches!(it, Class::Library(_)) && self.is_subclass(it, above))
        };
        all.iter().copied().filter(move |&it| !matches!(it, Class::Compiled(_)) || !is_covered(it))
    }

    pub(super) fn supertypes(&self, class: Class) -> &[Type] {
        match class {
            Class::Project(id) => &self[id].supertypes,
            _ => self.library.supertypes(class),
        }
    }

    pub fn has_trait(&self, class: Class, wanted: Trait) -> bool {
        match class {
            Class::Project(id) => self[id].traits.has(wanted),
            _ => self.library.traits(class).has(wanted),
        }
    }

    /// What the library facts say of `class` and its supertypes, nearest first.
    pub fn described_members(&self, class: Class) -> impl Iterator<Item = &LibraryMember> {
        let described = self.lineage(class).iter().filter_map(|above| match above {
            Class::Library(id) => Some(*id),
            _ => None,
        });
        described.flat_map(|owner| self.library.members_of(owner))
    }

    /// Whether closing it gives something back to the system.
    pub fn needs_closing(&self, class: Class) -> bool {
        let has = |wanted| self.has_trait(class, wanted);
        (has(Trait::Closeable) || has(Trait::Releasable)) && !has(Trait::HoldsNothing)
    }

    pub fn does_input_or_output(&self, class: Class) -> bool {
        self.has_trait(class, Trait::Fallible) && !self.has_trait(class, Trait::HoldsNothing)
    }

    /// Whether `class` is the library type of this qualified name, such as `java.util.ArrayList`.
    pub fn is_exactly(&self, class: Class, qualified: &str) -> bool {
        !matches!(class, Class::Project(_))
            && self.qualified_name(class).is_some_and(|it| it == qualified)
    }

    /// Whether `class` is known to be that library type or a subtype of it.
    pub fn is_a(&self, class: Class, qualified: &str) -> bool {
        self.lineage(class).iter().any(|&above| self.is_exactly(above, qualified))
    }

    pub fn is_subclass(&self, class: Class, of: Class) -> bool {
        class == of || self.lineage(class).contains(&of)
    }

    /// Whether every supertype of `class` is the project's own, so that all its members are known.
    pub fn is_fully_known(&self, class: Class) -> bool {
        matches!(class, Class::Project(_))
            && self.lineage(class).iter().all(|above| matches!(above, Class::Project(_)))
    }

    /// Whether it overrides or implements another, so that a base class or framework calls it.
    pub(crate) fn is_dispatched(&self, method: MethodId) -> bool {
        let decl = &self[method];
        let declares_it = |above: &Class| match *above {
            Class::Project(id) => !self.methods_named(id, decl.name).is_empty(),
            _ => false,
        };
        decl.modifiers.has(restitch_ir::Modifiers::OVERRIDE)
            || decl.annotations.iter().any(|annotation| annotation.name == "Override")
            || self.lineage(Class::Project(self.owner_of(method)))[1..].iter().any(declares_it)
    }

    /// The body that a virtual call of `method` runs on an object of exactly `class`.
    pub fn dispatch(&self, class: Class, method: MethodId) -> Option<MethodId> {
        let rank = |body: MethodId| {
            let owner = self.owner_of(body);
            let distance =
                self.lineage(class).iter().position(|&it| it == Class::Project(owner))?;
            Some((self.type_decl(owner).kind == TypeKind::Interface, distance))
        };
        let all = std::iter::once(method).chain(self.overriders(method).iter().copied());
        let bodies = all.filter(|&it| self[it].body.is_some());
        bodies.filter_map(|body| Some((rank(body)?, body))).min().map(|(_, body)| body)
    }

    /// `ty` seen as its supertype `ancestor`: `Iterable<String>` for `ArrayList<String>`.
    pub fn upcast(&self, ty: &Type, ancestor: Class) -> Option<Type> {
        let mut current = ty.clone();
        for _ in 0..MAX_DEPTH {
            if current.class == ancestor {
                return Some(current);
            }
            let mut above = self.supertypes(current.class).iter();
            let next = above.find(|above| self.is_subclass(above.class, ancestor))?;
            current = next.substitute(&|name| self.argument(&current, name).unwrap_or_default());
        }
        None
    }

    /// What iterating over `ty` gives.
    pub fn element_type(&self, ty: &Type, language: Language) -> Type {
        let basics = self.basics(language);
        if ty.class == basics.array {
            return ty.arg(0);
        }
        if let Some(iterable) = self.upcast(ty, basics.iterable) {
            return iterable.arg(0);
        }
        // C# iterates over whatever has an enumerator, as a span has.
        let result = |holder: &Type, name: &str| {
            let member = self.unwritten_members(holder, name.into(), language).next()?;
            let owner = self.upcast(holder, member.owner)?;
            Some(member.result().substitute(&|it| self.argument(&owner, it).unwrap_or_default()))
        };
        let enumerator = result(ty, "GetEnumerator").or_else(|| result(ty, "GetAsyncEnumerator"));
        let element = enumerator.and_then(|it| result(&it, "Current"));
        element.filter(|it| it.class != basics.object).unwrap_or_default()
    }

    /// The argument that `ty` gives to its class's type parameter `name`.
    pub(crate) fn argument(&self, ty: &Type, name: Name) -> Option<Type> {
        let params: &[Name] = match ty.class {
            Class::Project(id) => &self.type_decl(id).type_params,
            Class::Library(id) => &self.library.ty(id).params,
            _ => &[],
        };
        let position = params.iter().position(|&param| param == name);
        position.or_else(|| position_of(name)).map(|index| ty.arg(index))
    }

    /// The type of `this`, with its own type parameters as arguments.
    pub(crate) fn this_type(&self, id: TypeId) -> Type {
        let params = self.type_decl(id).type_params.iter();
        Type::new(Class::Project(id), params.map(|&name| Class::Variable(name).into()).collect())
    }

    /// As declared, with its owner's type parameters left in place.
    pub fn field_type(&self, field: FieldId) -> Type {
        let decl = &self[field];
        self.resolve_type(Scope { file: field.file, ty: Some(decl.owner), method: None }, &decl.ty)
    }

    pub fn return_type(&self, method: MethodId) -> Type {
        let returns = self[method].returns.as_ref();
        returns.map(|ty| self.resolve_type(self.scope_of(method), ty)).unwrap_or_default()
    }

    pub fn param_type(&self, method: MethodId, position: usize) -> Type {
        let param = self[method].params.get(position);
        let written = param.and_then(|param| self.file(method.file)[param.local].ty.as_ref());
        written.map(|ty| self.resolve_type(self.scope_of(method), ty)).unwrap_or_default()
    }
}
