//! Blocks, variables and closures: the bookkeeping of lowering a tree to a graph.

mod calls;
mod conditions;
mod exprs;
mod locations;
mod marks;
mod regions;
mod stmts;

use restitch_core::TextRange;
use restitch_ir::{
    ArgMode, ExprId, ExprKind, File, LocalId, MethodIdx, Name, Node, StmtId, StmtKind, UnaryOp,
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::marks::Outlines;
use self::regions::Region;
use super::source_map::Outline;
use super::{Block, BlockId, Body, Closure, End, Instr, Op, Value, Var};
use crate::{Handover, MethodId, Semantics, Target};

/// States are tidied between blocks, so a very long one is split.
const MAX_BLOCK_LENGTH: usize = 64;

/// Nested `finally` blocks are copied for each way out, which can multiply without end.
const MAX_BLOCKS: usize = 50_000;

pub(super) fn body(semantics: &Semantics<'_>, method: MethodIdx) -> Option<Body> {
    lower(semantics, method, None).map(Builder::finish)
}

pub(super) fn mapped_body(
    semantics: &Semantics<'_>,
    method: MethodIdx,
) -> Option<(Body, FxHashMap<StmtId, Outline>)> {
    let mut builder = lower(semantics, method, Some(Outlines::default()))?;
    let outlines = builder.outlines.take()?.known;
    Some((builder.finish(), outlines))
}

fn lower<'a>(
    semantics: &'a Semantics<'a>,
    method: MethodIdx,
    outlines: Option<Outlines>,
) -> Option<Builder<'a>> {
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
        captured: FxHashSet::default(),
        shared: FxHashSet::default(),
        skipped_chain: None,
        outlines,
    };
    builder.stmt(body);
    let end = file[body].range.end;
    let closing_brace = TextRange::new(end - u32::from(file.text(body).ends_with('}')), end);
    builder.end(End::Return { value: None, at: closing_brace });
    Some(builder)
}

struct Builder<'a> {
    semantics: &'a Semantics<'a>,
    file: &'a File,
    method: MethodIdx,
    blocks: Vec<Block>,
    /// The blocks as they were started, which is the order of the source.
    order: Vec<BlockId>,
    current: BlockId,
    handler: Option<BlockId>,
    guarded: bool,
    regions: Vec<Region>,
    labels: FxHashMap<Name, BlockId>,
    locals: FxHashMap<LocalId, Var>,
    var_count: u32,
    busy_temps: Vec<Var>,
    free_temps: Vec<Var>,
    /// Locals that a closure reads, so that it gets whatever is assigned to them.
    captured: FxHashSet<LocalId>,
    /// Locals that a closure writes, so that nothing is known of them.
    shared: FxHashSet<LocalId>,
    /// Where a `?.` of the current chain goes on null, and the variable for its receiver.
    skipped_chain: Option<(BlockId, Var)>,
    /// `None` unless the body is to be mapped.
    outlines: Option<Outlines>,
}

impl Builder<'_> {
    fn block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId::new(self.blocks.len() - 1)
    }

    fn is_exhausted(&self) -> bool {
        self.blocks.len() > MAX_BLOCKS
    }

    /// Ends the current block with `end`, and goes on in `next`.
    fn end_then(&mut self, end: End, next: BlockId) {
        self.blocks[self.current.index()].end = end;
        let block = &mut self.blocks[next.index()];
        (block.handler, block.guarded) = (self.handler, self.guarded);
        self.order.push(next);
        self.current = next;
    }

    /// Ends the current block; what follows is unreachable until another block is entered.
    fn end(&mut self, end: End) {
        let next = self.block();
        self.end_then(end, next);
    }

    fn fall_into(&mut self, next: BlockId) {
        self.end_then(End::Goto(next), next);
    }

    fn split(&mut self) {
        let next = self.block();
        self.fall_into(next);
    }

    fn emit(&mut self, expr: ExprId, op: Op) {
        if self.blocks[self.current.index()].instrs.len() >= MAX_BLOCK_LENGTH {
            self.split();
        }
        self.blocks[self.current.index()].instrs.push(Instr { op, expr });
    }

    /// Emits an instruction that writes a new temporary.
    fn compute(&mut self, expr: ExprId, op: impl FnOnce(Var) -> Op) -> Var {
        let to = self.temp();
        self.emit(expr, op(to));
        to
    }

    fn constant(&mut self, expr: ExprId, value: Value) -> Var {
        self.compute(expr, |to| Op::Set { to, value })
    }

    fn copy(&mut self, expr: ExprId, to: Var, from: Var) {
        self.emit(expr, Op::Set { to, value: Value::Copy(from) });
    }

    fn hand_over(&mut self, expr: ExprId, value: Var, how: Handover) {
        self.emit(expr, Op::HandOver { value, how });
    }

    fn variable(&mut self) -> Var {
        self.var_count += 1;
        Var(self.var_count - 1)
    }

    fn temp(&mut self) -> Var {
        let temp = self.free_temps.pop().unwrap_or_else(|| self.variable());
        self.busy_temps.push(temp);
        temp
    }

    /// Runs `lower`, and then frees the temporaries that it took, which keeps states small.
    fn with_temps(&mut self, lower: impl FnOnce(&mut Self)) {
        let mark = self.busy_temps.len();
        lower(self);
        self.free_temps.extend(self.busy_temps.drain(mark..));
    }

    fn local(&mut self, local: LocalId) -> Var {
        if let Some(&var) = self.locals.get(&local) {
            return var;
        }
        let var = self.variable();
        self.locals.insert(local, var);
        var
    }

    fn read_local(&mut self, expr: ExprId, local: LocalId) -> Var {
        let var = self.local(local);
        match self.shared.contains(&local) {
            true => self.constant(expr, Value::Shared(var)),
            // Another thread may write it, so the moment of the read matters.
            false if self.file[local].method != self.method => {
                self.constant(expr, Value::Copy(var))
            }
            false => var,
        }
    }

    fn write_local(&mut self, expr: ExprId, local: LocalId, value: Var) {
        let var = self.local(local);
        self.copy(expr, var, value);
        if self.file[local].method != self.method || self.captured.contains(&local) {
            self.hand_over(expr, var, Handover::Captured);
        }
    }

    /// Notes which of this body's locals the closure `node` uses, and returns those it reads.
    fn close_over(&mut self, node: Node) -> Vec<LocalId> {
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

    /// For code that may run at any later time. Returns the locals that it reads.
    fn capture(&mut self, expr: ExprId) -> Vec<LocalId> {
        let read = self.close_over(expr.into());
        for &local in &read {
            self.captured.insert(local);
            let var = self.local(local);
            self.hand_over(expr, var, Handover::Captured);
        }
        read
    }

    fn closure(&mut self, expr: ExprId, object: Option<Var>, read: &[LocalId]) -> Var {
        let (lambda, object) = match self.file[expr].kind {
            ExprKind::Lambda(lambda) => (Some(lambda), None),
            ExprKind::MethodRef { object, .. } if self.semantics.target(object) != Target::Type => {
                (None, Some(self.value(object)))
            }
            _ => (None, object),
        };
        let captured = read.iter().map(|&local| (local, self.local(local))).collect();
        self.compute(expr, |to| Op::Closure(Box::new(Closure { to, lambda, object, captured })))
    }

    /// A local function may be called from anywhere in its block, before its declaration too.
    fn hoist_local_functions(&mut self, stmts: &[StmtId]) {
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
    fn finish(mut self) -> Body {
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
        mark_loops(&mut kept);
        let mut locals: Box<[_]> = self.locals.iter().map(|(&local, &var)| (var, local)).collect();
        locals.sort_unstable();
        Body { method, blocks: kept, var_count: self.var_count as usize, locals }
    }
}

fn mark_loops(blocks: &mut [Block]) {
    let mut first_head = usize::MAX;
    for (at, block) in blocks.iter_mut().enumerate().rev() {
        let heads = block.end.successors().map(|next| next.index()).filter(|&next| next <= at);
        first_head = heads.fold(first_head, usize::min);
        block.in_loop = first_head <= at;
    }
}

fn is_step(op: UnaryOp) -> bool {
    use UnaryOp::*;
    matches!(op, PreIncrement | PreDecrement | PostIncrement | PostDecrement)
}
