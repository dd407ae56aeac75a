//! Which variables a body may still read on entry to each block.

use super::{BlockId, Body, Var};

pub struct Liveness {
    words: usize,
    /// For each block, the variables as bits.
    live: Vec<u64>,
}

impl Liveness {
    /// `kept` variables are live everywhere.
    pub fn of(body: &Body, kept: impl Iterator<Item = Var> + Clone) -> Self {
        let words = body.var_count.div_ceil(64);
        let mut liveness = Self { words, live: vec![0; words * body.blocks.len()] };
        let has_loop = body.blocks.iter().any(|block| block.in_loop);
        while liveness.sweep(body, kept.clone()) && has_loop {}
        liveness
    }

    pub fn is_live(&self, block: BlockId, var: Var) -> bool {
        self.live[block.index() * self.words + var.index() / 64] >> (var.0 % 64) & 1 == 1
    }

    fn sweep(&mut self, body: &Body, kept: impl Iterator<Item = Var> + Clone) -> bool {
        let (words, mut changed) = (self.words, false);
        let mut live = vec![0; words];
        let set = |live: &mut [u64], var: Var, is_live: bool| {
            let (word, bit) = (&mut live[var.index() / 64], 1 << (var.0 % 64));
            *word = if is_live { *word | bit } else { *word & !bit };
        };
        for (at, block) in body.blocks.iter().enumerate().rev() {
            let include = |live: &mut [u64], next: BlockId| {
                live.iter_mut()
                    .zip(&self.live[next.index() * words..])
                    .for_each(|(own, more)| *own |= more);
            };
            live.fill(0);
            block.end.successors().for_each(|next| include(&mut live, next));
            block.end.reads().into_iter().for_each(|var| set(&mut live, var, true));
            for instr in block.instrs.iter().rev() {
                instr.op.result().into_iter().for_each(|var| set(&mut live, var, false));
                instr.op.for_each_read(|var| set(&mut live, var, true));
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
