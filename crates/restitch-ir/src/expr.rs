use restitch_core::TextRange;
use serde::{Deserialize, Serialize};

use crate::{ExprId, LocalId, MethodIdx, Name, Switch, TypeIdx, TypeRef};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Expr {
    pub kind: ExprKind,
    pub range: TextRange,
}

/// `conditional` marks a `?.` or `?[`, which skips the rest of its chain up to a [`Self::Paren`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum ExprKind {
    /// What the front end cannot express, with the expressions inside it. A LINQ query is not one.
    Unknown(Box<[ExprId]>),
    Literal(Literal),
    Local(LocalId),
    /// An identifier that is no local: a field, property, method group, type or namespace.
    Name(Name),
    /// Also `Outer.this`, with the qualifier.
    This(Option<Name>),
    /// `super` or `base`.
    Super,
    /// A type where only a type can stand: `int` in `int.Parse`, `List<T>` in `List<T>.Empty`.
    Type(Box<TypeRef>),
    Member {
        object: ExprId,
        name: Name,
        conditional: bool,
    },
    Call(Box<Call>),
    /// A call of a delegate that is a local or a computed value: `f(x)`, `Get()(x)`.
    Invoke {
        callee: ExprId,
        args: Box<[Arg]>,
    },
    /// `this(..)`, or with `base`, `super(..)` and `base(..)`.
    ConstructorCall {
        base: bool,
        args: Box<[Arg]>,
    },
    New(Box<New>),
    /// An array creation or initialiser, `stackalloc`, a collection expression, or the braces of
    /// a nested initialiser. `ty` is that of the whole array.
    Array {
        ty: Option<Box<TypeRef>>,
        items: Box<[ExprId]>,
        items_are_sizes: bool,
    },
    Index {
        object: ExprId,
        args: Box<[Arg]>,
        conditional: bool,
    },
    Unary {
        op: UnaryOp,
        operand: ExprId,
    },
    Binary {
        op: BinaryOp,
        left: ExprId,
        right: ExprId,
    },
    /// `op` is that of a compound assignment, `??=` included.
    Assign {
        op: Option<BinaryOp>,
        target: ExprId,
        value: ExprId,
    },
    Conditional {
        condition: ExprId,
        then: ExprId,
        otherwise: ExprId,
    },
    Cast {
        ty: Box<TypeRef>,
        value: ExprId,
    },
    As {
        ty: Box<TypeRef>,
        value: ExprId,
    },
    /// `is` and `instanceof`.
    Is {
        value: ExprId,
        pattern: Box<Pattern>,
    },
    /// Also `checked(e)`.
    Paren(ExprId),
    Lambda(MethodIdx),
    /// Java's `object::name`; `name` may be `new`.
    MethodRef {
        object: ExprId,
        name: Name,
    },
    /// Each case's body yields the value with [`StmtKind::Yield`](crate::StmtKind::Yield).
    Switch(Box<Switch>),
    Await(ExprId),
    Throw(ExprId),
    /// An interpolated string, with the expressions in its holes.
    Interpolated(Box<[ExprId]>),
    /// A tuple value, or the target of a deconstruction.
    Tuple(Box<[ExprId]>),
    /// A variable declared in place: `out var x`, or a part of `var (a, b) = ...`.
    Declare(LocalId),
    /// C#'s `_` as a target.
    Discard,
    /// `typeof(T)`, `T.class`
    TypeOf(Box<TypeRef>),
    /// A LINQ query: the first `from`'s source, and every other expression in it, which runs later.
    Query {
        source: ExprId,
        deferred: Box<[ExprId]>,
    },
}

impl ExprKind {
    /// The name of the member or the constructed type that it refers to.
    pub fn spelled_name(&self) -> Option<Name> {
        match self {
            Self::Call(call) => Some(call.name),
            Self::New(new) => new.ty.as_ref().map(|ty| ty.name),
            Self::Name(name) | Self::Member { name, .. } | Self::MethodRef { name, .. } => {
                Some(*name)
            }
            _ => None,
        }
    }
}

/// The spelling of a literal is in the source, at its range.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Literal {
    Null,
    Bool(bool),
    /// Any integer literal that fits; a minus sign is a [`UnaryOp::Negate`].
    Int(i64),
    /// Any other number, `sizeof` included.
    Number,
    Char,
    /// Also a text block and `nameof(..)`.
    String,
    /// `default` or `default(T)`.
    Default,
}

/// `receiver.name(args)` or `name(args)`, where `name` is no local variable.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub receiver: Option<ExprId>,
    pub name: Name,
    pub name_range: TextRange,
    pub type_args: Box<[TypeRef]>,
    pub args: Box<[Arg]>,
    pub conditional: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Arg {
    /// Without its label, `out` or `ref`.
    pub value: ExprId,
    pub label: Option<Name>,
    pub mode: ArgMode,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArgMode {
    Value,
    Ref,
    Out,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct New {
    /// `None` for `new(..)`, and for an anonymous object, which is named `anonymous`.
    pub ty: Option<TypeRef>,
    pub anonymous: bool,
    pub args: Box<[Arg]>,
    /// The entries of an object or collection initialiser.
    pub initializers: Box<[Initializer]>,
    /// The body of a Java anonymous class, whose one supertype is `ty`.
    pub body: Option<TypeIdx>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Initializer {
    /// `A` in `A = value`. `None` for an element; `[k] = v` and `{ k, v }` are an `Array` of both.
    pub member: Option<Name>,
    pub value: ExprId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum UnaryOp {
    Not,
    Negate,
    PreIncrement,
    PreDecrement,
    PostIncrement,
    PostDecrement,
    /// C#'s postfix `!`.
    AssertNotNull,
    /// `+`, `~`, `^`, `&`, `*`, `ref`
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinaryOp {
    /// `&&`
    And,
    /// `||`
    Or,
    /// `??`
    Coalesce,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    /// `<<`, `>>`, `>>>`
    Shift,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Pattern {
    /// `_` and `var x`: matches null too.
    Any(Option<LocalId>),
    /// A literal, or a name that may be a constant or a type.
    Constant(ExprId),
    /// `< 3`
    Relational(BinaryOp, ExprId),
    /// A type, record, property, positional or list pattern: matches only what is not null.
    /// `parts` are its inner patterns, each with the member it tests, where that is one name.
    Object {
        ty: Option<TypeRef>,
        binding: Option<LocalId>,
        parts: Box<[(Option<Name>, Pattern)]>,
    },
    Not(Box<Pattern>),
    And(Box<[Pattern; 2]>),
    Or(Box<[Pattern; 2]>),
}
