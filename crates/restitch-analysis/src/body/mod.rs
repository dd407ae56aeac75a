//! The one model of a method: a control-flow graph over variables, with a map back to the source.
//!
//! Short circuits, patterns and switches are branches here, and properties with code are calls.
//! `finally`, `using` and `lock` are copied onto every way out, so one expression can stand at
//! several points. A `synchronized` method holds its monitor throughout, with no instruction.

mod access_path;
mod control_flow;
mod instr;
mod liveness;
mod lower;
mod source_map;

use std::ops::Index;

use restitch_core::TextRange;
use restitch_ir::{ExprId, Idx, LocalId};

pub use access_path::{AccessPath, Root};
pub use control_flow::{ControlFlow, Definition, Guard};
pub use instr::{Argument, Call, CallForm, Closure, Composite, Instr, Op, Place, Value};
pub use liveness::Liveness;
pub use source_map::{Mark, SourceMap, Visit};

use crate::{Class, MethodId, Project, Semantics};

pub type BlockId = Idx<Block>;

/// `this`, a local variable or a temporary. A temporary is used again by later statements.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(pub u32);

impl Var {
    pub const THIS: Self = Self(0);

    pub fn param(position: usize) -> Self {
        Self(position as u32 + 1)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An instruction; past the last one of its block, the block's end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point {
    pub block: BlockId,
    pub index: u32,
}

#[derive(Debug)]
pub struct Body {
    pub method: MethodId,
    /// The entry comes first, and only the edge that repeats a loop leads backwards.
    pub blocks: Vec<Block>,
    pub var_count: usize,
    /// The parameters and locals that it mentions, captured ones included, by variable.
    pub locals: Box<[(Var, LocalId)]>,
}

#[derive(Debug, Default)]
pub struct Block {
    pub instrs: Vec<Instr>,
    pub end: End,
    /// Where its exceptions go; `None` is out of the method.
    pub handler: Option<BlockId>,
    /// It lies in a `try` that the author wrote, who therefore expects exceptions.
    pub guarded: bool,
    /// It lies between the head of a loop and the last edge back to it.
    pub in_loop: bool,
    /// Each with the number of instructions before it. Only the body of a [`SourceMap`] has them.
    pub marks: Vec<(u32, Mark)>,
}

#[derive(Debug, Default)]
pub enum End {
    /// No run gets here.
    #[default]
    Unreachable,
    /// Control goes where the graph cannot follow.
    Lost,
    Goto(BlockId),
    Branch {
        test: Var,
        /// The smallest expression that the test stands for: `b` in `a && !b`.
        condition: ExprId,
        then: BlockId,
        otherwise: BlockId,
    },
    Return {
        value: Option<(Var, ExprId)>,
        at: TextRange,
    },
    /// `class` is known only for `throw new ...`, and `value` is `None` for C#'s bare `throw`.
    Throw {
        value: Option<Var>,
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
        at: TextRange,
    },
}

impl End {
    /// Without the block's handler.
    pub fn successors(&self) -> impl Iterator<Item = BlockId> + use<> {
        let (first, second) = match *self {
            Self::Goto(next) => (Some(next), None),
            Self::Branch { then: first, otherwise, .. }
            | Self::Catch { caught: first, otherwise, .. } => (Some(first), Some(otherwise)),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    pub fn reads(&self) -> Option<Var> {
        match *self {
            Self::Branch { test: read, .. } | Self::Return { value: Some((read, _)), .. } => {
                Some(read)
            }
            Self::Throw { value, .. } => value,
            _ => None,
        }
    }
}

impl Body {
    /// `None` for a method with no body, or with a syntax error.
    pub fn of(project: &Project, method: MethodId) -> Option<Self> {
        project[method].body?;
        Self::with(&Semantics::of(project, method), method)
    }

    /// For the member that `semantics` covers, or one of its lambdas or local functions.
    pub fn with(semantics: &Semantics<'_>, method: MethodId) -> Option<Self> {
        lower::body(semantics, method.index)
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len()).map(BlockId::new)
    }

    /// In the order of the source.
    pub fn instrs(&self) -> impl Iterator<Item = (Point, &Instr)> {
        self.block_ids().flat_map(move |block| {
            (0..).zip(&self[block].instrs).map(move |(index, it)| (Point { block, index }, it))
        })
    }

    pub fn calls(&self) -> impl Iterator<Item = (ExprId, &Call)> {
        self.instrs().filter_map(|(_, instr)| match &instr.op {
            Op::Call(call) => Some((instr.expr, &**call)),
            _ => None,
        })
    }

    /// `None` at the end of a block.
    pub fn instr(&self, at: Point) -> Option<&Instr> {
        self[at.block].instrs.get(at.index as usize)
    }

    pub fn end_of(&self, block: BlockId) -> Point {
        Point { block, index: self[block].instrs.len() as u32 }
    }

    /// `None` for `this` and for a temporary.
    pub fn local_of(&self, var: Var) -> Option<LocalId> {
        let found = self.locals.binary_search_by_key(&var, |&(var, _)| var);
        found.ok().map(|at| self.locals[at].1)
    }

    pub fn var_of(&self, local: LocalId) -> Option<Var> {
        self.locals.iter().find(|&&(_, known)| known == local).map(|&(var, _)| var)
    }

    /// Whether the graph shows every way that control can take.
    pub fn is_complete(&self) -> bool {
        !self.blocks.iter().any(|block| matches!(block.end, End::Lost))
    }
}

impl Index<BlockId> for Body {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }
}
