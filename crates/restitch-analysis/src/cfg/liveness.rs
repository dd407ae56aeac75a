//! What a body still reads after each point, so that states can forget the rest and merge.

use restitch_ir::Name;
use rustc_hash::FxHashMap;

use super::{BlockId, End, Graph, Op, Value, Var};

pub(crate) struct Liveness {
    words: usize,
    /// For each block, the variables that are live on entry, as bits.
    live: Vec<u64>,
    /// The last block from which a field or method of this name can still be read.
    last_read: FxHashMap<Name, usize>,
}

impl Liveness {
    /// `kept` variables are live everywhere.
    pub(crate) fn of(graph: &Graph, kept: impl Iterator<Item = Var> + Clone) -> Self {
        let words = graph.var_count.div_ceil(64);
        let mut liveness =
            Self { words, live: vec![0; words * graph.blocks.len()], last_read: last_reads(graph) };
        let has_loop = graph
            .blocks
            .iter()
            .enumerate()
            .any(|(at, b)| b.end.successors().any(|next| next.index() <= at));
        while liveness.sweep(graph, kept.clone()) && has_loop {}
        liveness
    }

    pub(crate) fn is_live(&self, block: BlockId, var: usize) -> bool {
        self.live[block.index() * self.words + var / 64] >> (var % 64) & 1 == 1
    }

    pub(crate) fn is_read_from(&self, block: BlockId, name: Name) -> bool {
        self.last_read.get(&name).is_some_and(|&last| last >= block.index())
    }

    fn sweep(&mut self, graph: &Graph, kept: impl Iterator<Item = Var> + Clone) -> bool {
        let (words, mut changed) = (self.words, false);
        let mut live = vec![0; words];
        let set = |live: &mut [u64], var: Var, is_live: bool| {
            let (word, bit) = (&mut live[var.0 as usize / 64], 1 << (var.0 % 64));
            *word = if is_live { *word | bit } else { *word & !bit };
        };
        for (at, block) in graph.blocks.iter().enumerate().rev() {
            let include = |live: &mut [u64], next: BlockId| {
                live.iter_mut()
                    .zip(&self.live[next.index() * words..])
                    .for_each(|(own, more)| *own |= more);
            };
            live.fill(0);
            block.end.successors().for_each(|next| include(&mut live, next));
            if let End::Branch { test: read, .. } | End::Return { value: Some((read, _)), .. } =
                block.end
            {
                set(&mut live, read, true);
            }
            for instr in block.instrs.iter().rev() {
                visit_vars(&instr.op, &mut |var, is_read| set(&mut live, var, is_read));
            }
            block.handler.into_iter().for_each(|handler| include(&mut live, handler));
            kept.clone().for_each(|var| set(&mut live, var, true));
            let stored = &mut self.live[at * words..][..words];
            changed |= stored != live;
            stored.copy_from_slice(&live);
        }
        changed
    }
}

/// Visits what `op` writes, with false, and then what it reads, with true.
fn visit_vars(op: &Op, visit: &mut impl FnMut(Var, bool)) {
    let (written, first, second) = match *op {
        Op::Set { to, value: Value::Copy(from) | Value::SkippedChain(from) } => {
            (Some(to), Some(from), None)
        }
        Op::Set { to, .. } => (Some(to), None, None),
        Op::Load { to, from } => (Some(to), from.object, None),
        Op::Store { to, value } => (None, to.object, Some(value)),
        Op::Compare { to, left, right, .. } => (Some(to), Some(left), Some(right)),
        Op::IsNull { to, value, .. }
        | Op::IsType { to, value, .. }
        | Op::As { to, value, .. }
        | Op::Element { to, of: value }
        | Op::Query { to, of: value } => (Some(to), Some(value), None),
        Op::Dereference { value, .. } | Op::HandOver { value, .. } | Op::Dispose(value) => {
            (None, Some(value), None)
        }
        Op::Excuse { unless, .. } => (None, unless, None),
        Op::Call(ref call) => {
            visit(call.result, false);
            return call.receiver.iter().chain(&call.args).for_each(|arg| visit(arg.var, true));
        }
    };
    written.into_iter().for_each(|var| visit(var, false));
    first.into_iter().chain(second).for_each(|var| visit(var, true));
}

fn last_reads(graph: &Graph) -> FxHashMap<Name, usize> {
    // Inside a loop, everything is read again until the loop's last block.
    let mut reach: Vec<usize> = (0..graph.blocks.len()).collect();
    for (at, block) in graph.blocks.iter().enumerate() {
        for head in block.end.successors().filter(|next| next.index() <= at) {
            reach[head.index()..=at].fill(at);
        }
    }
    let mut last_read = FxHashMap::default();
    for (block, &until) in graph.blocks.iter().zip(&reach) {
        for instr in &block.instrs {
            match &instr.op {
                Op::Load { from, .. } => last_read.insert(from.name, until),
                Op::Call(call) => last_read.insert(call.name, until),
                Op::IsType { ty, .. } | Op::As { ty, .. } => last_read.insert(*ty, until),
                _ => None,
            };
        }
    }
    last_read
}
