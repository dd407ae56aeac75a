use restitch_core::TextRange;
use serde::{Deserialize, Serialize};

use crate::{ExprId, FieldIdx, LocalId, MethodIdx, Name, StmtId, TypeIdx};

/// A type as it is written. A wildcard stands as its bound or `Object`, a tuple as `ValueTuple`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeRef {
    /// Dotted, without arguments or `global::`: `int`, `string`, `Map.Entry`, `java.io.File`.
    pub name: Name,
    pub args: Box<[TypeRef]>,
    /// How many times it must be indexed to reach `name`: 2 for `int[][]`, 1 for `int[,]`.
    pub array_depth: u8,
    /// Ends in C#'s `?`.
    pub nullable: bool,
    pub range: TextRange,
}

/// A Java annotation or a C# attribute.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Annotation {
    /// The last part of its name, without an `Attribute` suffix.
    pub name: Name,
    /// What stands between its parentheses; empty if there are none.
    pub arguments: TextRange,
    pub range: TextRange,
}

/// Modifiers as written, and those that the language implies: an interface's members are public,
/// its bodiless methods abstract, a C# member without an access modifier private, a constant static.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Modifiers(u16);

impl Modifiers {
    pub const NONE: Self = Self(0);
    pub const PUBLIC: Self = Self(1);
    pub const PROTECTED: Self = Self(1 << 1);
    pub const PRIVATE: Self = Self(1 << 2);
    pub const STATIC: Self = Self(1 << 3);
    /// Java's `final`; C#'s `readonly`, `const` and `sealed`, and a property without a setter.
    pub const FINAL: Self = Self(1 << 4);
    pub const ABSTRACT: Self = Self(1 << 5);
    /// C# only, as is `OVERRIDE`.
    pub const VIRTUAL: Self = Self(1 << 6);
    pub const OVERRIDE: Self = Self(1 << 7);
    pub const VOLATILE: Self = Self(1 << 8);
    pub const SYNCHRONIZED: Self = Self(1 << 9);
    pub const ASYNC: Self = Self(1 << 10);
    pub const PARTIAL: Self = Self(1 << 11);
    /// Java's `native`, C#'s `extern`.
    pub const NATIVE: Self = Self(1 << 12);
    /// C#'s `const`.
    pub const CONST: Self = Self(1 << 13);

    /// Whether any of `wanted` is present.
    pub fn has(self, wanted: Self) -> bool {
        self.0 & wanted.0 != 0
    }
}

impl std::ops::BitOr for Modifiers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitOrAssign for Modifiers {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Import {
    pub kind: ImportKind,
    /// Dotted, without a final `.*`.
    pub path: Name,
    /// C#'s `global using`.
    pub global: bool,
    pub range: TextRange,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImportKind {
    /// `import a.B;` gives the name `B`, `using C = A.B;` the name `C`.
    Type(Name),
    /// `import a.*;`, `using A;`
    Namespace,
    /// `import static a.B.m;` has the path `a.B` and the member `m`.
    StaticMember(Name),
    /// `import static a.B.*;`, `using static A.B;`
    StaticAll,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TypeKind {
    /// Also a record class, and an anonymous class.
    Class,
    Interface,
    /// Also a record struct.
    Struct,
    Enum,
    Delegate,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TypeDecl {
    pub kind: TypeKind,
    /// Empty for an anonymous class. C#'s top-level statements are `Main` of a class `Program`.
    pub name: Name,
    /// The dotted package or namespace; empty for the global one.
    pub namespace: Name,
    pub outer: Option<TypeIdx>,
    /// The method around a local or anonymous class.
    pub declared_in: Option<MethodIdx>,
    pub modifiers: Modifiers,
    pub is_record: bool,
    pub annotations: Box<[Annotation]>,
    pub type_params: Box<[Name]>,
    /// The types that type parameters must extend.
    pub bounds: Box<[(Name, TypeRef)]>,
    /// The base class, if it is written, comes first.
    pub supertypes: Box<[TypeRef]>,
    pub fields: Vec<FieldIdx>,
    /// With accessors and initialisers; without lambdas and local functions.
    pub methods: Vec<MethodIdx>,
    /// With annotations and modifiers, without the doc comment; the same holds for members.
    pub range: TextRange,
    pub name_range: TextRange,
    /// With its braces; empty if there are none.
    pub body_range: TextRange,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FieldKind {
    Field,
    /// A property whose accessors have no bodies, in a class or struct, and not abstract.
    AutoProperty,
    /// Any other property. An indexer is one named `this[]`, whose accessors take its parameters.
    Property,
    /// A field-like event. One with `add` and `remove` is a `Property`.
    Event,
    EnumConstant,
    /// A record's component, or a parameter of a C# primary constructor, which bodies refer to by
    /// [`ExprKind::Name`](crate::ExprKind::Name). Either gives its type a bodiless constructor.
    Component,
}

/// Anything that is read by its name alone: a field, property, event or enum constant.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FieldDecl {
    pub kind: FieldKind,
    pub name: Name,
    pub owner: TypeIdx,
    pub ty: TypeRef,
    pub modifiers: Modifiers,
    pub annotations: Box<[Annotation]>,
    /// The value in its [`MethodKind::Initializer`].
    pub initializer: Option<ExprId>,
    /// Only accessors with bodies.
    pub getter: Option<MethodIdx>,
    pub setter: Option<MethodIdx>,
    /// The whole declaration, which `int a, b;` share.
    pub range: TextRange,
    pub name_range: TextRange,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MethodKind {
    Method,
    /// Named as its type. `this(..)`, `super(..)` and `: base(..)` become its first statement.
    Constructor,
    /// Named as its property.
    Getter,
    /// Also `init`, `add` and `remove`. Its last parameter is `value`.
    Setter,
    /// An initialiser block or static constructor, with an empty name; or a field's initialiser,
    /// named as the field, whose body is a block with the one assignment.
    Initializer,
    Finalizer,
    /// Named by its token (`==`), or `implicit` or `explicit`.
    Operator,
    /// Also an anonymous delegate.
    Lambda,
    LocalFunction,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MethodDecl {
    pub kind: MethodKind,
    /// For an explicit interface implementation, the last part. Empty for a lambda.
    pub name: Name,
    pub owner: TypeIdx,
    /// The method around a lambda or local function.
    pub parent: Option<MethodIdx>,
    pub modifiers: Modifiers,
    /// With `[return: ...]` attributes, and annotations on the return type.
    pub annotations: Box<[Annotation]>,
    pub type_params: Box<[Name]>,
    pub bounds: Box<[(Name, TypeRef)]>,
    pub params: Box<[Param]>,
    /// `None` for `void`, constructors and lambdas.
    pub returns: Option<TypeRef>,
    pub throws: Box<[TypeRef]>,
    /// A [`StmtKind::Block`](crate::StmtKind::Block). For `=> e` it holds one statement, and both
    /// have the range of `e`: a `Return`, or an `Expr` if the method is known to return nothing.
    pub body: Option<StmtId>,
    pub expression_bodied: bool,
    /// Its own body holds a `yield return` or `yield break`.
    pub is_iterator: bool,
    /// Its text holds a syntax error, so its body cannot be trusted.
    pub has_errors: bool,
    pub range: TextRange,
    pub name_range: TextRange,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Param {
    pub local: LocalId,
    pub mode: ParamMode,
    pub annotations: Box<[Annotation]>,
    pub default: Option<ExprId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ParamMode {
    /// Also C#'s `in`.
    Value,
    Ref,
    Out,
    /// `T...` or `params T[]`; its type is the array.
    Variadic,
    /// The receiver of an extension method. A member of a C# 14 `extension` block is a static
    /// method of the class around it, with this parameter first.
    Extension,
}

/// A local variable or parameter. The front end resolves every use of one, captured or not.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Local {
    pub name: Name,
    /// `None` for `var`, and for a lambda's untyped parameter.
    pub ty: Option<TypeRef>,
    /// The innermost method, lambda or local function that declares it.
    pub method: MethodIdx,
    pub is_final: bool,
    pub name_range: TextRange,
}
