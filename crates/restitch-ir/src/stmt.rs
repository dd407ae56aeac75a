use restitch_core::TextRange;
use serde::{Deserialize, Serialize};

use crate::{ExprId, LocalId, MethodIdx, Name, Pattern, StmtId, TypeIdx, TypeRef};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stmt {
    pub kind: StmtKind,
    /// With its `;` or closing brace.
    pub range: TextRange,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum StmtKind {
    /// What the front end cannot express, with the expressions inside it.
    Unknown(Box<[ExprId]>),
    Empty,
    Block(Box<[StmtId]>),
    /// `unsafe`, `checked`, `unchecked` and `fixed`: the declaration in its header, and its body.
    Scoped {
        header: Option<StmtId>,
        body: StmtId,
    },
    Expr(ExprId),
    /// With `using`, the variables are disposed at the end of the block.
    Declare {
        variables: Box<[Declarator]>,
        using: Option<Disposal>,
    },
    If {
        condition: ExprId,
        then: StmtId,
        otherwise: Option<StmtId>,
    },
    While {
        condition: ExprId,
        body: StmtId,
    },
    DoWhile {
        body: StmtId,
        condition: ExprId,
    },
    For(Box<For>),
    /// `target` is a `Declare` expression, or a `Tuple` of them.
    ForEach {
        target: ExprId,
        iterable: ExprId,
        body: StmtId,
        is_await: bool,
    },
    Switch(Box<Switch>),
    Try(Box<Try>),
    /// C#'s `using (resource) body`. The resource is a `Declare` or an `Expr` statement.
    Using {
        resource: StmtId,
        body: StmtId,
        disposal: Disposal,
    },
    /// `synchronized` and `lock`.
    Lock {
        monitor: ExprId,
        body: StmtId,
    },
    Return(Option<ExprId>),
    /// `None` throws the caught exception again.
    Throw(Option<ExprId>),
    Break(Option<Name>),
    Continue(Option<Name>),
    /// `None` for `goto case` and `goto default`.
    Goto(Option<Name>),
    Labeled {
        label: Name,
        body: StmtId,
    },
    /// The value of the nearest switch expression: Java's `yield e`, or an arm's bare expression.
    Yield(ExprId),
    /// C#'s `yield return`. Its `yield break` is a `Return(None)`.
    YieldReturn(ExprId),
    Assert {
        condition: ExprId,
        message: Option<ExprId>,
    },
    LocalFunction(MethodIdx),
    LocalType(TypeIdx),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Declarator {
    pub local: LocalId,
    pub value: Option<ExprId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Disposal {
    Sync,
    Async,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct For {
    pub init: Box<[StmtId]>,
    pub condition: Option<ExprId>,
    pub update: Box<[ExprId]>,
    pub body: StmtId,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Switch {
    pub value: ExprId,
    pub cases: Box<[Case]>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Case {
    /// It is taken if any of them matches, and the guard holds.
    pub patterns: Box<[Pattern]>,
    pub is_default: bool,
    pub guard: Option<ExprId>,
    pub body: Box<[StmtId]>,
    /// True for `case x:`, whose end runs into the next case's body; false for `->` and `=>`.
    pub falls_through: bool,
    pub range: TextRange,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Try {
    /// Java's resources, each a `Declare` (without `using`) or an `Expr` statement.
    pub resources: Box<[StmtId]>,
    pub body: StmtId,
    pub catches: Box<[Catch]>,
    /// The block after `finally`.
    pub finally: Option<StmtId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Catch {
    /// Empty for a bare `catch`.
    pub types: Box<[TypeRef]>,
    pub variable: Option<LocalId>,
    pub filter: Option<ExprId>,
    pub body: StmtId,
    pub range: TextRange,
}
