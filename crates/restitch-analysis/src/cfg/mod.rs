//! The control-flow graph of one body. Short circuits, patterns and switches are branches here,
//! properties are calls, and `finally`, `using` and `lock` run on every way out.

mod builder;
mod calls;
mod conditions;
mod exprs;
mod liveness;
mod regions;
mod stmts;

use restitch_core::TextRange;
use restitch_ir::{ArgMode, BinaryOp, ExprId, Idx, Name};
use smallvec::SmallVec;

pub(crate) use builder::build;
pub(crate) use liveness::Liveness;

use crate::{Class, FieldId, Handover, MethodId, NullUse, Target};

pub(crate) type BlockId = Idx<Block>;

/// `this`, a local variable or a temporary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Var(pub(crate) u32);

impl Var {
    pub(crate) const THIS: Self = Self(0);

    pub(crate) fn param(position: usize) -> Self {
        Self(position as u32 + 1)
    }
}

#[derive(Debug)]
pub(crate) struct Graph {
    pub(crate) method: MethodId,
    /// The entry comes first, and only the edge that repeats a loop leads backwards.
    pub(crate) blocks: Vec<Block>,
    pub(crate) var_count: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Block {
    pub(crate) instrs: Vec<Instr>,
    pub(crate) end: End,
    /// Where its exceptions go; `None` is out of the method.
    pub(crate) handler: Option<BlockId>,
    /// It lies in a `try` that the author wrote, who therefore expects exceptions.
    pub(crate) guarded: bool,
}

#[derive(Debug)]
pub(crate) struct Instr {
    pub(crate) op: Op,
    pub(crate) expr: ExprId,
}

#[derive(Debug)]
pub(crate) enum Op {
    Set {
        to: Var,
        value: Value,
    },
    Load {
        to: Var,
        from: Place,
    },
    Store {
        to: Place,
        value: Var,
    },
    /// `op` is a comparison; `Eq` also stands for `equals`, whose operands are not null here.
    Compare {
        to: Var,
        op: BinaryOp,
        left: Var,
        right: Var,
    },
    IsNull {
        to: Var,
        value: Var,
        written: bool,
    },
    IsType {
        to: Var,
        value: Var,
        ty: Name,
    },
    As {
        to: Var,
        value: Var,
        ty: Name,
    },
    Dereference {
        value: Var,
        usage: NullUse,
    },
    Call(Box<Call>),
    /// An element of `of`, by a loop or an array's index.
    Element {
        to: Var,
        of: Var,
    },
    /// A query that reads `of` when it is consumed.
    Query {
        to: Var,
        of: Var,
    },
    HandOver {
        value: Var,
        how: Handover,
    },
    /// The end of a `using` or try-with-resources.
    Dispose(Var),
    /// A null in one of `vars` is no fault on this path, unless `unless` is true: the path needs
    /// a loop not to run or a switch not to match, which its author has probably ruled out.
    Excuse {
        vars: Box<[Var]>,
        unless: Option<Var>,
    },
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Value {
    Copy(Var),
    Unknown,
    NotNull,
    Null,
    /// The null of a `?.` whose receiver, in this variable, is null.
    SkippedChain(Var),
    /// Also the truth values, as 0 and 1.
    Int(i64),
    /// A string literal or a named constant. Different names are taken for different values.
    Constant(Name),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Place {
    /// `None` for a static field.
    pub(crate) object: Option<Var>,
    pub(crate) name: Name,
    pub(crate) field: Option<FieldId>,
}

#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) result: Var,
    /// Never `Extension`: such a call is a `Method` whose first argument is the receiver.
    pub(crate) target: Target,
    pub(crate) name: Name,
    pub(crate) form: CallForm,
    pub(crate) receiver: Option<Argument>,
    /// For a method of the project, in the order of its parameters.
    pub(crate) args: SmallVec<[Argument; 2]>,
    pub(crate) returns: Class,
    pub(crate) awaited: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallForm {
    Virtual,
    /// Through `super` or `base`, so that no override runs.
    Direct,
    Property,
    New,
    /// One constructor's call of another.
    Chained,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Argument {
    pub(crate) var: Var,
    pub(crate) expr: ExprId,
    pub(crate) class: Class,
    pub(crate) mode: ArgMode,
    pub(crate) label: Option<Name>,
}

#[derive(Debug, Default)]
pub(crate) enum End {
    /// No run gets here.
    #[default]
    Unreachable,
    /// Control goes where the graph cannot follow.
    Lost,
    Goto(BlockId),
    Branch {
        test: Var,
        then: BlockId,
        otherwise: BlockId,
    },
    Return {
        value: Option<(Var, ExprId)>,
        at: TextRange,
    },
    Throw {
        class: Class,
        at: TextRange,
    },
    /// Passes the exception in flight on to the block's handler.
    Rethrow,
    /// No classes catch everything.
    Catch {
        classes: Box<[Class]>,
        caught: BlockId,
        otherwise: BlockId,
    },
}

impl End {
    pub(crate) fn successors(&self) -> impl Iterator<Item = BlockId> {
        let (first, second) = match *self {
            Self::Goto(next) => (Some(next), None),
            Self::Branch { then: first, otherwise, .. }
            | Self::Catch { caught: first, otherwise, .. } => (Some(first), Some(otherwise)),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }
}

impl Graph {
    pub(crate) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.blocks.iter().flat_map(|block| &block.instrs).filter_map(|instr| match &instr.op {
            Op::Call(call) => Some(&**call),
            _ => None,
        })
    }
}
