//! How a member is declared, wherever that is. A signature says nothing of what the member does.

use std::sync::LazyLock;

use restitch_ir::Name;
pub use restitch_signatures::{MemberKind, Nullness, Passing};

use crate::{Class, FieldId, MethodId, Type};

#[derive(Debug, Clone, Default)]
pub struct Signature {
    pub owner: Class,
    /// `new` for a constructor, `this[]` for an indexer.
    pub name: Name,
    pub kind: MemberKind,
    pub origin: Origin,
    pub is_static: bool,
    pub is_abstract: bool,
    /// An extension method has its receiver first.
    pub params: Box<[Parameter]>,
    /// `None` for `void`. Type parameters are left in place.
    pub returns: Option<Type>,
    /// Only a binary's annotations are read into this.
    pub nullness: Nullness,
    pub throws: Box<[Class]>,
    /// Its own type parameters, each with its bound.
    pub(crate) variables: Box<[(Name, Class)]>,
    /// `Task` and `Task<T>` are one class; this tells which of them declares it.
    pub(crate) owner_arity: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Binary,
    Source(MethodId),
    /// Written by the compiler or by Lombok; an accessor names its field.
    Generated(Option<FieldId>),
}

#[derive(Debug, Clone, Default)]
pub struct Parameter {
    pub name: Name,
    pub ty: Type,
    pub passing: Passing,
    pub nullness: Nullness,
}

impl Signature {
    pub fn is_extension(&self) -> bool {
        self.kind == MemberKind::Extension
    }

    pub(crate) fn result(&self) -> Type {
        self.returns.clone().unwrap_or_default()
    }

    /// Those of its parameters and its result.
    pub(crate) fn types(&self) -> impl Iterator<Item = &Type> {
        self.params.iter().map(|param| &param.ty).chain(&self.returns)
    }

    pub(crate) fn bound_of(&self, variable: Name) -> Option<Class> {
        self.variables.iter().find(|(name, _)| *name == variable).map(|&(_, bound)| bound)
    }

    pub(crate) fn method(&self) -> Option<MethodId> {
        match self.origin {
            Origin::Source(method) => Some(method),
            Origin::Binary | Origin::Generated(_) => None,
        }
    }
}

/// A binary's type parameters go by position, as in CIL: `!0` of the type, `!!0` of the method.
static VARIABLES: LazyLock<[Vec<Name>; 2]> = LazyLock::new(|| {
    ["!", "!!"].map(|mark| (0..=u8::MAX).map(|at| Name::from(&format!("{mark}{at}"))).collect())
});

pub(crate) fn type_variable(position: u8) -> Name {
    VARIABLES[0][usize::from(position)]
}

pub(crate) fn method_variable(position: u8) -> Name {
    VARIABLES[1][usize::from(position)]
}

pub(crate) fn position_of(type_variable: Name) -> Option<usize> {
    type_variable.strip_prefix('!')?.parse().ok()
}
