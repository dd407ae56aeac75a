//! One shape for the declarations of both languages. It is also the format of the index.

use serde::{Deserialize, Serialize};

/// Types nested deeper than this in one signature mark a damaged file.
pub(crate) const MAX_DEPTH: usize = 32;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TypeName {
    /// Also `?`, and a pointer.
    #[default]
    Unknown,
    Void,
    /// By its dotted name without an arity: `int`, `java.util.Map.Entry`, `System.Func`.
    /// A wildcard stands as its bound.
    Class(String, Vec<TypeName>),
    Array(Box<TypeName>),
    /// A type parameter of the type, by its position.
    Variable(u8),
    MethodVariable(u8),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TypeDefKind {
    Class,
    Interface,
    Struct,
    Enum,
    Delegate,
    /// C#'s `static class`.
    Static,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeDef {
    /// Within its package: `Map.Entry`.
    pub name: String,
    pub kind: TypeDefKind,
    /// Others are kept only where a public type inherits from them.
    pub is_public: bool,
    pub is_final: bool,
    /// The first bound of each type parameter.
    pub bounds: Vec<TypeName>,
    /// The base class comes first. `Object` is left out.
    pub supertypes: Vec<TypeName>,
    /// Left encoded, since few types are ever asked for them.
    #[serde(with = "serde_bytes")]
    pub(crate) members: Vec<u8>,
}

/// What annotations declare of a value; of a task, of the awaited value.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Nullness {
    /// Also where it depends on an argument, as with `[NotNullIfNotNull]`.
    #[default]
    Unknown,
    Nullable,
    NonNull,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemberKind {
    /// A constructor is one named `new`.
    #[default]
    Method,
    /// A static method whose first parameter takes the receiver.
    Extension,
    /// Also a property, an event, and an indexer, which is named `this[]`.
    Field,
}

/// A public or protected member.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberDef {
    pub name: String,
    pub kind: MemberKind,
    pub is_static: bool,
    pub is_abstract: bool,
    /// The first bound of each type parameter.
    pub bounds: Vec<TypeName>,
    pub params: Vec<ParamDef>,
    pub returns: TypeName,
    pub nullness: Nullness,
    pub throws: Vec<TypeName>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParamDef {
    /// Empty in Java, whose calls cannot name it.
    pub name: String,
    pub ty: TypeName,
    pub passing: Passing,
    pub nullness: Nullness,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Passing {
    #[default]
    Value,
    Optional,
    /// `ref` or `out`.
    Reference,
    /// Its type is the array or span.
    Variadic,
}

impl TypeDef {
    pub fn members(&self) -> Vec<MemberDef> {
        postcard::from_bytes(&self.members).expect("members that `encode` wrote")
    }
}

impl TypeName {
    pub(crate) fn plain(qualified: impl Into<String>) -> Self {
        Self::Class(qualified.into(), Vec::new())
    }

    pub fn qualified(&self) -> Option<&str> {
        match self {
            Self::Class(name, _) => Some(name),
            _ => None,
        }
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::new()).expect("a vector takes any value")
}
