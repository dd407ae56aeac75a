//! The members of a class as signatures, whether a source, a generator or a binary declares them.

use std::sync::OnceLock;

use restitch_core::Language;
use restitch_ir::{MethodKind, Modifiers, Name, Param, ParamMode, TypeKind};
use restitch_signatures::TypeDefKind;

use super::Project;
use crate::{
    Class, MemberKind, MethodId, Nullness, Origin, Parameter, Passing, Signature, Trait, Type,
};

/// One for each method of a file, filled when a call asks.
pub(super) type Signatures = Box<[OnceLock<Box<Signature>>]>;

impl Project {
    pub fn signature(&self, method: MethodId) -> &Signature {
        let file = self.file(method.file);
        let all = self.memos[method.file.0 as usize].signatures.get_or_init(|| {
            std::iter::repeat_with(OnceLock::new).take(file.methods.len()).collect()
        });
        all[method.index.index()].get_or_init(|| {
            let (decl, scope) = (&self[method], self.scope_of(method));
            let param = |(position, param): (usize, &Param)| Parameter {
                name: file[param.local].name,
                ty: self.param_type(method, position),
                passing: match param.mode {
                    ParamMode::Ref | ParamMode::Out => Passing::Reference,
                    ParamMode::Variadic => Passing::Variadic,
                    _ if param.default.is_some() => Passing::Optional,
                    ParamMode::Value | ParamMode::Extension => Passing::Value,
                },
                nullness: Nullness::Unknown,
            };
            let extends = decl.params.first().is_some_and(|it| it.mode == ParamMode::Extension);
            Box::new(Signature {
                owner: Class::Project(self.owner_of(method)),
                name: if decl.kind == MethodKind::Constructor { "new".into() } else { decl.name },
                kind: if extends { MemberKind::Extension } else { MemberKind::Method },
                origin: Origin::Source(method),
                is_static: decl.modifiers.has(Modifiers::STATIC),
                is_abstract: decl.modifiers.has(Modifiers::ABSTRACT),
                params: decl.params.iter().enumerate().map(param).collect(),
                returns: decl.returns.as_ref().map(|it| self.resolve_type(scope, it)),
                throws: decl.throws.iter().map(|it| self.resolve_type(scope, it).class).collect(),
                variables: decl.type_params.iter().map(|&name| (name, Class::Unknown)).collect(),
                ..Signature::default()
            })
        })
    }

    /// The members of this name that no source spells, nearest first.
    pub(crate) fn unwritten_members(
        &self,
        holder: &Type,
        name: Name,
        language: Language,
    ) -> impl Iterator<Item = &Signature> {
        let implied = self.implied_base(holder.class, language);
        let above = self.lineage(holder.class).iter().chain(self.lineage(implied));
        let object = Some(&self.basics(language).object).filter(|&&it| it != holder.class);
        above.chain(object).flat_map(move |&owner| self.unwritten_members_of(holder, owner, name))
    }

    /// Those that `owner` itself has, where `holder` is a subtype of it.
    pub(crate) fn unwritten_members_of<'a>(
        &'a self,
        holder: &Type,
        owner: Class,
        name: Name,
    ) -> impl Iterator<Item = &'a Signature> + use<'a> {
        let all = match owner {
            Class::Project(id) => self.generated(id, name),
            _ => self.library.signatures(owner, name),
        };
        let has_variants =
            !all.is_empty() && self.library.binary(owner).is_some_and(|it| it.has_variants());
        let arity =
            has_variants.then(|| self.upcast(holder, owner).unwrap_or_default().args().len());
        // `Task<T>` inherits from `Task`, and the facts may leave out the arguments of either.
        let arity = arity.map(|it| if all.iter().any(|m| m.owner_arity == it) { it } else { 0 });
        let arity = arity.filter(|&it| all.iter().any(|member| member.owner_arity == it));
        all.iter().filter(move |member| arity.is_none_or(|it| it == member.owner_arity))
    }

    /// The method that a lambda of this type stands for.
    pub(crate) fn function(&self, ty: &Type) -> Option<&Signature> {
        self.lineage(ty.class).iter().find_map(|&owner| match owner {
            Class::Project(id) => match self.type_decl(id).kind {
                TypeKind::Interface | TypeKind::Delegate => {
                    let mut open = self.methods_of(id).filter(|&it| {
                        self[it].kind == MethodKind::Method && self[it].body.is_none()
                    });
                    open.next().filter(|_| open.next().is_none()).map(|it| self.signature(it))
                }
                TypeKind::Class | TypeKind::Struct | TypeKind::Enum => None,
            },
            _ => {
                let mut all = self.unwritten_members_of(ty, owner, self.library.function(owner)?);
                all.find(|it| it.is_abstract || self.has_trait(owner, Trait::Delegate))
            }
        })
    }

    /// What `close()` declares to throw on a value of `class`; `None` where that is not known.
    pub fn close_throws(&self, class: Class) -> Option<Vec<Class>> {
        let close = Name::from("close");
        let thrown = |it: &Signature| it.params.is_empty().then(|| it.throws.to_vec());
        self.lineage(class).iter().find_map(|&owner| match owner {
            Class::Project(id) => {
                self.methods_named(id, close).iter().find_map(|&it| thrown(self.signature(it)))
            }
            Class::Library(id) if self.library.ty(id).close_throws.is_some() => {
                let name = self.library.ty(id).close_throws.filter(|it| !it.is_empty());
                let class = |it: Name| {
                    self.library.class(Language::Java, &it).unwrap_or(Class::Foreign(it))
                };
                Some(Vec::from_iter(name.map(class)))
            }
            _ => self.library.signatures(owner, close).iter().find_map(thrown),
        })
    }

    /// Whether a Java variable of `class` is known to reach no static method of this name. Such a
    /// call would not fail on null.
    pub fn lacks_static(&self, class: Class, name: Name) -> bool {
        let lacks = |&owner: &Class| match (owner, self.library.binary(owner)) {
            (Class::Project(id), _) => {
                self.methods_named(id, name).is_empty() && self.generated(id, name).is_empty()
            }
            (_, Some(_)) => {
                self.is_interface(owner)
                    || self.library.signatures(owner, name).iter().all(|it| !it.is_static)
            }
            (Class::Library(id), None) => {
                self.library.ty(id).statics.as_ref().is_some_and(|all| !all.contains(&name))
            }
            _ => false,
        };
        !self.lineage(class).is_empty() && self.lineage(class).iter().all(lacks)
    }

    pub fn is_interface(&self, class: Class) -> bool {
        match class {
            Class::Project(id) => self.type_decl(id).kind == TypeKind::Interface,
            _ => self.library.binary(class).is_some_and(|it| it.kind() == TypeDefKind::Interface),
        }
    }

    /// Whether a source or a binary declares every supertype of `class`.
    pub fn has_known_supertypes(&self, class: Class) -> bool {
        let is_known = |&it: &Class| match it {
            Class::Project(_) | Class::Compiled(_) => true,
            Class::Library(id) => {
                self.library.ty(id).namespace.is_empty() || self.library.binary(it).is_some()
            }
            Class::Unknown | Class::Variable(_) | Class::Foreign(_) => false,
        };
        !self.lineage(class).is_empty() && self.lineage(class).iter().all(is_known)
    }

    /// The base class that no source writes, as `Enum` is an enum's.
    pub(crate) fn implied_base(&self, class: Class, language: Language) -> Class {
        let kind = match class {
            Class::Project(id) => Some(self.type_decl(id).kind),
            _ => None,
        };
        let name = match (language, kind) {
            (Language::Java, Some(TypeKind::Enum)) => "java.lang.Enum",
            (Language::CSharp, Some(TypeKind::Enum)) => "System.Enum",
            (Language::CSharp, Some(TypeKind::Delegate)) => "System.Delegate",
            (Language::CSharp, _) if class == self.basics(language).array => "System.Array",
            (Language::Java | Language::CSharp, _) => return Class::Unknown,
        };
        self.library.class(language, name).unwrap_or_default()
    }
}
