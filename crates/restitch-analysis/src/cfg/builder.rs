//! Blocks, variables and closures: the bookkeeping of lowering a tree to a graph.

use restitch_core::TextRange;
use restitch_ir::{
    ArgMode, ExprId, ExprKind, File, LocalId, MethodIdx, Name, Node, StmtKind, UnaryOp,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::regions::Region;
use super::{Block, BlockId, End, Graph, Instr, Op, Value, Var};
use crate::{Handover, MethodId, Semantics};

/// States are tidied between blocks, so a very long one is split.
const MAX_BLOCK_LENGTH: usize = 64;

/// Nested `finally` blocks are copied for each way out, which can multiply without end.
const MAX_BLOCKS: usize = 50_000;

/// The graph of the member that `semantics` covers, or of one of its lambdas or local functions.
pub(crate) fn build(semantics: &Semantics<'_>, method: MethodIdx) -> Option<Graph> {
    let (file, decl) = (semantics.file, &semantics.file[method]);
    let body =
        decl.body.filter(|_| !decl.has_errors && !file[semantics.member.index].has_errors)?;
    let params = decl.params.iter().enumerate();
    let mut builder = Builder {
        semantics,
        file,
        method,
        blocks: vec![Block::default()],
        order: vec![BlockId::new(0)],
        current: BlockId::new(0),
        handler: None,
        guarded: false,
        regions: Vec::new(),
        labels: FxHashMap::default(),
        locals: params.map(|(position, param)| (param.local, Var::param(position))).collect(),
        var_count: decl.params.len() as u32 + 1,
        busy_temps: Vec::new(),
        free_temps: Vec::new(),
        assigned: Vec::new(),
        captured: FxHashSet::default(),
        shared: FxHashSet::default(),
        skipped_chain: None,
        expects_no_null: false,
    };
    builder.stmt(body);
    let end = file[body].range.end;
    let closing_brace = TextRange::new(end - u32::from(file.text(body).ends_with('}')), end);
    builder.end(End::Return { value: None, at: closing_brace });
    Some(builder.finish())
}

pub(super) struct Builder<'a> {
    pub(super) semantics: &'a Semantics<'a>,
    pub(super) file: &'a File,
    pub(super) method: MethodIdx,
    blocks: Vec<Block>,
    /// The blocks as they were started, which is the order of the source.
    order: Vec<BlockId>,
    current: BlockId,
    pub(super) handler: Option<BlockId>,
    pub(super) guarded: bool,
    pub(super) regions: Vec<Region>,
    pub(super) labels: FxHashMap<Name, BlockId>,
    locals: FxHashMap<LocalId, Var>,
    var_count: u32,
    busy_temps: Vec<Var>,
    free_temps: Vec<Var>,
    /// Every local assigned so far, in order, so that a loop can tell which ones it sets.
    pub(super) assigned: Vec<Var>,
    /// Locals that a closure reads, so that it gets whatever is assigned to them.
    captured: FxHashSet<LocalId>,
    /// Locals that a closure writes, so that nothing is known of them.
    shared: FxHashSet<LocalId>,
    /// Where a `?.` of the current chain goes on null, and the variable for its receiver.
    pub(super) skipped_chain: Option<(BlockId, Var)>,
    /// Set in an assertion, and in the test of a loop, which is usually left before the null.
    pub(super) expects_no_null: bool,
}

impl Builder<'_> {
    pub(super) fn block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId::new(self.blocks.len() - 1)
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.blocks.len() > MAX_BLOCKS
    }

    /// Ends the current block with `end`, and goes on in `next`.
    pub(super) fn end_then(&mut self, end: End, next: BlockId) {
        self.blocks[self.current.index()].end = end;
        let block = &mut self.blocks[next.index()];
        (block.handler, block.guarded) = (self.handler, self.guarded);
        self.order.push(next);
        self.current = next;
    }

    /// Ends the current block; what follows is unreachable until another block is entered.
    pub(super) fn end(&mut self, end: End) {
        let next = self.block();
        self.end_then(end, next);
    }

    pub(super) fn fall_into(&mut self, next: BlockId) {
        self.end_then(End::Goto(next), next);
    }

    pub(super) fn split(&mut self) {
        let next = self.block();
        self.fall_into(next);
    }

    pub(super) fn emit(&mut self, expr: ExprId, op: Op) {
        if self.blocks[self.current.index()].instrs.len() >= MAX_BLOCK_LENGTH {
            self.split();
        }
        self.blocks[self.current.index()].instrs.push(Instr { op, expr });
    }

    /// Emits an instruction that writes a new temporary.
    pub(super) fn compute(&mut self, expr: ExprId, op: impl FnOnce(Var) -> Op) -> Var {
        let to = self.temp();
        self.emit(expr, op(to));
        to
    }

    pub(super) fn constant(&mut self, expr: ExprId, value: Value) -> Var {
        self.compute(expr, |to| Op::Set { to, value })
    }

    pub(super) fn copy(&mut self, expr: ExprId, to: Var, from: Var) {
        self.emit(expr, Op::Set { to, value: Value::Copy(from) });
    }

    pub(super) fn hand_over(&mut self, expr: ExprId, value: Var, how: Handover) {
        self.emit(expr, Op::HandOver { value, how });
    }

    pub(super) fn variable(&mut self) -> Var {
        self.var_count += 1;
        Var(self.var_count - 1)
    }

    pub(super) fn temp(&mut self) -> Var {
        let temp = self.free_temps.pop().unwrap_or_else(|| self.variable());
        self.busy_temps.push(temp);
        temp
    }

    /// Runs `lower`, and then frees the temporaries that it took, which keeps states small.
    pub(super) fn with_temps(&mut self, lower: impl FnOnce(&mut Self)) {
        let mark = self.busy_temps.len();
        lower(self);
        self.free_temps.extend(self.busy_temps.drain(mark..));
    }

    pub(super) fn local(&mut self, local: LocalId) -> Var {
        if let Some(&var) = self.locals.get(&local) {
            return var;
        }
        let var = self.variable();
        self.locals.insert(local, var);
        var
    }

    pub(super) fn read_local(&mut self, expr: ExprId, local: LocalId) -> Var {
        if self.shared.contains(&local) {
            self.constant(expr, Value::Unknown)
        } else {
            self.local(local)
        }
    }

    pub(super) fn write_local(&mut self, expr: ExprId, local: LocalId, value: Var) {
        let var = self.local(local);
        self.assigned.push(var);
        self.copy(expr, var, value);
        if self.file[local].method != self.method || self.captured.contains(&local) {
            self.hand_over(expr, var, Handover::Captured);
        }
    }

    /// Notes which of this body's locals the closure `node` uses, and returns those it reads.
    pub(super) fn close_over(&mut self, node: Node) -> Vec<LocalId> {
        let (file, inside) = (self.file, self.file.range(node));
        let outer_local = |expr: ExprId| match file[expr].kind {
            ExprKind::Local(local) if !inside.contains(file[local].name_range) => Some(local),
            _ => None,
        };
        let mut read = Vec::new();
        for expr in file.exprs_in(node) {
            read.extend(outer_local(expr).filter(|local| !read.contains(local)));
            let written = match &file[expr].kind {
                ExprKind::Assign { target, .. } => file
                    .exprs_in(*target)
                    .into_iter()
                    .filter(|&part| {
                        part == *target || matches!(file[*target].kind, ExprKind::Tuple(_))
                    })
                    .collect(),
                ExprKind::Unary { op, operand } if is_step(*op) => vec![*operand],
                ExprKind::Call(call) => call
                    .args
                    .iter()
                    .filter(|arg| arg.mode != ArgMode::Value)
                    .map(|arg| arg.value)
                    .collect(),
                _ => continue,
            };
            self.shared.extend(written.into_iter().filter_map(outer_local));
        }
        read
    }

    /// A closure that may run at any later time.
    pub(super) fn capture(&mut self, expr: ExprId) {
        for local in self.close_over(expr.into()) {
            self.captured.insert(local);
            let var = self.local(local);
            self.hand_over(expr, var, Handover::Captured);
        }
    }

    /// A local function may be called from anywhere in its block, before its declaration too.
    pub(super) fn hoist_local_functions(&mut self, stmts: &[restitch_ir::StmtId]) {
        for &stmt in stmts {
            if matches!(self.file[stmt].kind, StmtKind::LocalFunction(_) | StmtKind::LocalType(_)) {
                let read = self.close_over(stmt.into());
                self.captured.extend(&read);
                let Some(&expr) = self.file.exprs_in(stmt).first() else { continue };
                for local in read {
                    let var = self.local(local);
                    self.hand_over(expr, var, Handover::Captured);
                }
            }
        }
    }

    /// Puts the blocks in source order, and leaves out those that no edge reaches.
    fn finish(mut self) -> Graph {
        let mut reached = vec![false; self.blocks.len()];
        let mut pending = vec![self.order[0]];
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut reached[id.index()], true) {
                let block = &self.blocks[id.index()];
                pending.extend(block.end.successors().chain(block.handler));
            }
        }
        // A `goto` may name a label that is never placed.
        let mut position = vec![None; self.blocks.len()];
        let unplaced = (0..self.blocks.len()).map(BlockId::new);
        let mut kept = Vec::new();
        for id in self.order.iter().copied().chain(unplaced) {
            if reached[id.index()] && position[id.index()].is_none() {
                position[id.index()] = Some(BlockId::new(kept.len()));
                kept.push(std::mem::take(&mut self.blocks[id.index()]));
            }
        }
        let renumber = |id: &mut BlockId| *id = position[id.index()].expect("a reached block");
        for block in &mut kept {
            block.handler.iter_mut().for_each(renumber);
            match &mut block.end {
                End::Goto(next) => renumber(next),
                End::Branch { then: first, otherwise, .. }
                | End::Catch { caught: first, otherwise, .. } => {
                    renumber(first);
                    renumber(otherwise);
                }
                _ => {}
            }
        }
        let method = MethodId { index: self.method, ..self.semantics.member };
        Graph { method, blocks: kept, var_count: self.var_count as usize }
    }
}

pub(super) fn is_step(op: UnaryOp) -> bool {
    use UnaryOp::*;
    matches!(op, PreIncrement | PreDecrement | PostIncrement | PostDecrement)
}
