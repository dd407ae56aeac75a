//! What binaries declare, read a package at a time and linked to the described types on first use.

use std::sync::{Arc, OnceLock};

use restitch_core::Language;
use restitch_ir::Name;
use restitch_signatures::{Classpath, MemberDef, MemberKind, TypeDef, TypeDefKind, TypeName};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Library, Trait, Traits};
use crate::signature::{method_variable, type_variable};
use crate::types::lineage;
use crate::{Class, CompiledId, Origin, Parameter, Signature, Type};

/// Every number implements some thirty of these, which hold only static members.
const GENERIC_MATH: &str = "System.Numerics.I";

/// A package, by its position in the classpath.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct PackageId(u32);

#[derive(Debug, Default)]
pub(super) struct Compiled {
    classpath: Arc<Classpath>,
    positions: FxHashMap<(Language, Name), PackageId>,
    packages: Vec<(Language, Name, OnceLock<Box<Package>>)>,
    /// By the id of a described type.
    described: Vec<(OnceLock<Option<CompiledId>>, Hierarchy)>,
}

#[derive(Debug)]
struct Package {
    types: Vec<CompiledType>,
    /// By the name within the package: `Map.Entry`.
    named: FxHashMap<Name, u32>,
    /// The static classes that declare extension methods of each name.
    extensions: OnceLock<FxHashMap<Name, Vec<u32>>>,
}

#[derive(Debug)]
pub(crate) struct CompiledType {
    pub(crate) name: Name,
    pub(crate) qualified: Name,
    language: Language,
    /// The described type of this name, if there is one.
    class: Class,
    /// One for each arity, as `Task` and `Task<T>`.
    variants: Vec<TypeDef>,
    nested: Vec<(Name, u32)>,
    hierarchy: Hierarchy,
    members: OnceLock<FxHashMap<Name, Overloads>>,
    function: OnceLock<Option<Name>>,
}

#[derive(Debug, Default)]
struct Hierarchy {
    supertypes: OnceLock<Vec<Type>>,
    inherited: OnceLock<(Vec<Class>, Traits)>,
}

/// Linking them may read other packages, so it waits for a call of this name.
#[derive(Debug, Default)]
struct Overloads {
    declared: Vec<(usize, MemberDef)>,
    linked: OnceLock<Vec<Signature>>,
}

impl Compiled {
    pub(super) fn new(classpath: Arc<Classpath>, described: usize) -> Self {
        let packages = classpath.packages().map(|(of, name)| (of, name.into(), OnceLock::new()));
        let packages: Vec<_> = packages.collect();
        let positions = (0..).zip(&packages).map(|(at, it)| ((it.0, it.1), PackageId(at)));
        Self {
            positions: positions.collect(),
            packages,
            described: std::iter::repeat_with(Default::default).take(described).collect(),
            classpath,
        }
    }

    /// With nothing linked yet, since links depend on what is described.
    pub(super) fn for_types(&self, described: usize) -> Self {
        Self::new(Arc::clone(&self.classpath), described)
    }
}

impl Clone for Compiled {
    fn clone(&self) -> Self {
        self.for_types(self.described.len())
    }
}

impl CompiledType {
    pub(crate) fn is_public(&self) -> bool {
        self.variants.iter().any(|it| it.is_public)
    }

    pub(crate) fn has_arity(&self, arity: usize) -> bool {
        self.variants.iter().any(|it| it.bounds.len() == arity)
    }

    pub(crate) fn has_variants(&self) -> bool {
        self.variants.len() > 1
    }

    /// A static class beside it, as `KeyValuePair` has, does not count.
    pub(crate) fn kind(&self) -> TypeDefKind {
        let mut kinds = self.variants.iter().map(|it| it.kind);
        kinds.find(|&it| it != TypeDefKind::Static).unwrap_or(TypeDefKind::Static)
    }

    /// Whether that type parameter stands for the subclass, as in `Builder<B extends Builder<B>>`.
    pub(crate) fn is_self_type(&self, position: usize) -> bool {
        let bounds = self.variants.iter().filter_map(|it| it.bounds.get(position));
        bounds.filter_map(TypeName::qualified).any(|bound| self.qualified == bound)
    }

    fn members(&self) -> &FxHashMap<Name, Overloads> {
        self.members.get_or_init(|| {
            let mut members = FxHashMap::<Name, Overloads>::default();
            for variant in &self.variants {
                for member in variant.members() {
                    let overloads = members.entry(Name::from(&member.name)).or_default();
                    overloads.declared.push((variant.bounds.len(), member));
                }
            }
            members
        })
    }
}

impl Library {
    pub(crate) fn package(&self, language: Language, name: Name) -> Option<PackageId> {
        self.compiled.positions.get(&(language, name)).copied()
    }

    /// The top-level type `name` of a package.
    pub(crate) fn class_in(&self, package: PackageId, name: Name) -> Option<Class> {
        let package = self.read(package);
        let ty = &package.types[*package.named.get(&name)? as usize];
        ty.is_public().then_some(ty.class)
    }

    /// The type `name` that `outer` itself declares.
    pub(crate) fn class_nested(&self, outer: Class, name: Name) -> Option<Class> {
        let id = self.compiled_id(outer)?;
        let &(_, index) = self.compiled_type(id).nested.iter().find(|(own, _)| *own == name)?;
        Some(self.compiled_type(CompiledId { index, ..id }).class)
    }

    /// The described or compiled type of this qualified name.
    pub fn class(&self, language: Language, qualified: &str) -> Option<Class> {
        let described = Name::from_existing(qualified).and_then(|it| self.find(language, it));
        let compiled = || self.find_compiled(language, qualified).map(Class::Compiled);
        described.map(Class::Library).or_else(compiled)
    }

    pub(crate) fn binary(&self, class: Class) -> Option<&CompiledType> {
        self.compiled_id(class).map(|id| self.compiled_type(id))
    }

    pub(crate) fn compiled_type(&self, id: CompiledId) -> &CompiledType {
        &self.read(id.package).types[id.index as usize]
    }

    /// The members of this name that the binary of `owner` declares, without inherited ones.
    pub fn signatures(&self, owner: Class, name: Name) -> &[Signature] {
        self.binary(owner).map_or(&[], |ty| self.signatures_in(ty, name))
    }

    pub(crate) fn extensions(&self, id: PackageId, name: Name) -> impl Iterator<Item = &Signature> {
        let package = self.read(id);
        let owners = package.extensions.get_or_init(|| {
            let mut owners = FxHashMap::<Name, Vec<u32>>::default();
            let is_static = |ty: &TypeDef| ty.kind == TypeDefKind::Static;
            let types =
                (0..).zip(&package.types).filter(|(_, it)| it.variants.iter().any(is_static));
            for (index, ty) in types {
                for (&name, overloads) in ty.members() {
                    if overloads.declared.iter().any(|(_, it)| it.kind == MemberKind::Extension) {
                        owners.entry(name).or_default().push(index);
                    }
                }
            }
            owners
        });
        let owners = owners.get(&name).into_iter().flatten();
        let all = owners.flat_map(move |&at| self.signatures_in(&package.types[at as usize], name));
        all.filter(|signature| signature.is_extension())
    }

    /// The method that a lambda of this class stands for: a delegate's `Invoke`, or the one
    /// abstract method that an interface itself declares.
    pub(crate) fn function(&self, class: Class) -> Option<Name> {
        let ty = self.binary(class)?;
        *ty.function.get_or_init(|| match (ty.language, ty.kind()) {
            (Language::CSharp, TypeDefKind::Delegate) => Some("Invoke".into()),
            (Language::Java, TypeDefKind::Interface) => {
                let is_open = |(name, overloads): &(&Name, &Overloads)| {
                    !matches!(name.as_str(), "equals" | "hashCode" | "toString")
                        && overloads.declared.iter().any(|(_, it)| it.is_abstract)
                };
                let mut open = ty.members().iter().filter(is_open).map(|(&name, _)| name);
                open.next().filter(|_| open.next().is_none())
            }
            (Language::Java | Language::CSharp, _) => None,
        })
    }

    /// Those that the facts give, and then the others of the binary.
    pub(crate) fn supertypes(&self, class: Class) -> &[Type] {
        let Some((language, hierarchy)) = self.hierarchy(class) else { return &[] };
        hierarchy.supertypes.get_or_init(|| {
            let mut all: Vec<Type> = match class {
                Class::Library(id) => {
                    self.ty(id).extends.iter().map(|it| self.link(language, it)).collect()
                }
                _ => Vec::new(),
            };
            // The variant with the most type parameters knows the most arguments.
            let variants = self.binary(class).into_iter().flat_map(|it| it.variants.iter().rev());
            for name in variants.flat_map(|it| &it.supertypes) {
                if name.qualified().is_some_and(|it| !it.starts_with(GENERIC_MATH)) {
                    let ty = self.type_named(language, name);
                    if ty.class != class && all.iter().all(|it| it.class != ty.class) {
                        all.push(ty);
                    }
                }
            }
            all
        })
    }

    pub(crate) fn lineage(&self, class: Class) -> &[Class] {
        self.inherited(class).map_or(&[], |(lineage, _)| lineage)
    }

    pub(crate) fn traits(&self, class: Class) -> Traits {
        self.inherited(class).map(|&(_, traits)| traits).unwrap_or_default()
    }

    /// Facts may name by its qualified name a type that only a binary declares.
    pub(crate) fn link(&self, language: Language, ty: &Type) -> Type {
        let class = match ty.class {
            Class::Foreign(name) => self.class(language, &name).unwrap_or(ty.class),
            class => class,
        };
        Type::new(class, ty.args().iter().map(|it| self.link(language, it)).collect())
    }

    fn inherited(&self, class: Class) -> Option<&(Vec<Class>, Traits)> {
        let (language, hierarchy) = self.hierarchy(class)?;
        Some(hierarchy.inherited.get_or_init(|| {
            let above = lineage(class, |class| self.supertypes(class));
            let mut traits = above.iter().fold(Traits::default(), |all, class| match *class {
                Class::Library(id) => all.union(self.ty(id).traits),
                _ => all,
            });
            let binary = self.binary(class).filter(|it| it.qualified != "System.Nullable");
            let is_value = match (language, binary.map(CompiledType::kind)) {
                (Language::CSharp, Some(TypeDefKind::Enum | TypeDefKind::Struct)) => true,
                (Language::Java | Language::CSharp, _) => false,
            };
            // Only the facts can tell that a value is mere data.
            if is_value && !traits.has(Trait::Value) {
                traits = traits.with(Trait::Value).with(Trait::Handle);
            }
            (above, traits)
        }))
    }

    fn hierarchy(&self, class: Class) -> Option<(Language, &Hierarchy)> {
        match class {
            Class::Library(id) => {
                Some((self.ty(id).language, &self.compiled.described[id.0 as usize].1))
            }
            Class::Compiled(id) => {
                let ty = self.compiled_type(id);
                Some((ty.language, &ty.hierarchy))
            }
            _ => None,
        }
    }

    fn compiled_id(&self, class: Class) -> Option<CompiledId> {
        match class {
            Class::Library(id) => *self.compiled.described[id.0 as usize]
                .0
                .get_or_init(|| self.find_compiled(self.ty(id).language, &self.ty(id).qualified)),
            Class::Compiled(id) => Some(id),
            _ => None,
        }
    }

    fn find_compiled(&self, language: Language, qualified: &str) -> Option<CompiledId> {
        qualified.rmatch_indices('.').find_map(|(dot, _)| {
            let package = self.package(language, Name::from_existing(&qualified[..dot])?)?;
            let named = &self.read(package).named;
            Some(CompiledId {
                package,
                index: *named.get(&Name::from_existing(&qualified[dot + 1..])?)?,
            })
        })
    }

    fn read(&self, id: PackageId) -> &Package {
        let &(language, package, ref read) = &self.compiled.packages[id.0 as usize];
        read.get_or_init(|| {
            let (mut types, mut named) = (Vec::<CompiledType>::new(), FxHashMap::default());
            for variant in self.compiled.classpath.read(id.0 as usize) {
                let fresh = types.len() as u32;
                let index = *named.entry(Name::from(&variant.name)).or_insert(fresh);
                if index == fresh {
                    let (outer, name) =
                        variant.name.rsplit_once('.').unwrap_or(("", &variant.name));
                    // Types come in the order of their names, so the outer one is there.
                    if let Some(&outer) = named.get(&Name::from(outer)).filter(|&&it| it < fresh) {
                        types[outer as usize].nested.push((name.into(), index));
                    }
                    let qualified = Name::from(&format!("{package}.{}", variant.name));
                    let compiled = Class::Compiled(CompiledId { package: id, index });
                    types.push(CompiledType {
                        name: name.into(),
                        qualified,
                        language,
                        class: self.find(language, qualified).map_or(compiled, Class::Library),
                        variants: Vec::new(),
                        nested: Vec::new(),
                        hierarchy: Hierarchy::default(),
                        members: OnceLock::new(),
                        function: OnceLock::new(),
                    });
                }
                types[index as usize].variants.push(variant);
            }
            Box::new(Package { types, named, extensions: OnceLock::new() })
        })
    }

    fn signatures_in<'a>(&self, owner: &'a CompiledType, name: Name) -> &'a [Signature] {
        let Some(overloads) = owner.members().get(&name) else { return &[] };
        let ty = |name: &TypeName| self.type_named(owner.language, name);
        let link = |(owner_arity, member): &(usize, MemberDef)| Signature {
            owner: owner.class,
            name,
            kind: member.kind,
            origin: Origin::Binary,
            is_static: member.is_static,
            is_abstract: member.is_abstract,
            params: (member.params.iter())
                .map(|it| Parameter {
                    name: Name::from(&it.name),
                    ty: ty(&it.ty),
                    passing: it.passing,
                    nullness: it.nullness,
                })
                .collect(),
            returns: (member.returns != TypeName::Void).then(|| ty(&member.returns)),
            nullness: member.nullness,
            throws: member.throws.iter().map(|it| ty(it).class).collect(),
            variables: ((0..=u8::MAX).zip(&member.bounds))
                .map(|(at, bound)| (method_variable(at), ty(bound).class))
                .collect(),
            owner_arity: *owner_arity,
        };
        overloads.linked.get_or_init(|| overloads.declared.iter().map(link).collect())
    }

    fn type_named(&self, language: Language, name: &TypeName) -> Type {
        let class = |qualified: &str| {
            let simple = || qualified.rsplit('.').next().unwrap_or(qualified).into();
            self.class(language, qualified).unwrap_or_else(|| Class::Foreign(simple()))
        };
        let all =
            |names: &[TypeName]| names.iter().map(|it| self.type_named(language, it)).collect();
        match name {
            TypeName::Unknown | TypeName::Void => Type::UNKNOWN,
            TypeName::Class(qualified, args) => Type::new(class(qualified), all(args)),
            TypeName::Array(element) => {
                Type::new(class("[]array"), all(std::slice::from_ref(element)))
            }
            TypeName::Variable(position) => Class::Variable(type_variable(*position)).into(),
            TypeName::MethodVariable(position) => {
                Class::Variable(method_variable(*position)).into()
            }
        }
    }
}
