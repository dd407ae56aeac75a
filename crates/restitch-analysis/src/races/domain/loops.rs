//! The loops of a graph, by their edges that lead backwards.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::body::{self, BlockId, Instr};

pub(super) struct Loops<'a> {
    graph: &'a body::Body,
    /// Each head with the last block that leads back to it, in the order of the heads.
    spans: Vec<(BlockId, BlockId)>,
    /// By head: for each block of the loop, whether it can lead back there.
    repeats: FxHashMap<BlockId, Vec<bool>>,
}

impl<'a> Loops<'a> {
    pub(super) fn of(graph: &'a body::Body) -> Self {
        let backwards = |from: BlockId| {
            graph[from].end.successors().filter(move |&to| to <= from).map(move |to| (to, from))
        };
        let mut spans: Vec<_> = graph.block_ids().rev().flat_map(backwards).collect();
        spans.sort_by_key(|&(head, _)| head);
        spans.dedup_by_key(|&mut (head, _)| head);
        Self { graph, spans, repeats: FxHashMap::default() }
    }

    pub(super) fn starts_at(&self, block: BlockId) -> bool {
        self.spans.binary_search_by_key(&block, |&(head, _)| head).is_ok()
    }

    /// The head of the innermost loop around `block`, if only one side of its branch stays in it.
    pub(super) fn left_by(&mut self, block: BlockId) -> Option<BlockId> {
        let (span, graph) = (self.around(block)?, self.graph);
        let (head, last) = (span.start().index(), span.end().index());
        let stays = |repeats: &[bool], next: BlockId| {
            next.index()
                .checked_sub(head)
                .is_some_and(|at| at == 0 || repeats.get(at) == Some(&true))
        };
        let repeats = self.repeats.entry(*span.start()).or_insert_with(|| {
            let mut repeats = vec![false; last + 1 - head];
            for at in (head..=last).rev() {
                repeats[at - head] =
                    graph.blocks[at].end.successors().any(|next| stays(&repeats, next));
            }
            repeats
        });
        let staying = graph[block].end.successors().filter(|&next| stays(repeats, next)).count();
        (staying == 1).then_some(*span.start())
    }

    /// The instructions of the innermost loop around `block`.
    pub(super) fn code_around(
        &self,
        block: BlockId,
    ) -> impl Iterator<Item = &'a Instr> + Clone + use<'a> {
        let blocks =
            self.around(block).map(|it| &self.graph.blocks[it.start().index()..=it.end().index()]);
        blocks.into_iter().flatten().flat_map(|block| &block.instrs)
    }

    fn around(&self, block: BlockId) -> Option<RangeInclusive<BlockId>> {
        let started = &self.spans[..self.spans.partition_point(|&(head, _)| head <= block)];
        let is_inside = self.graph[block].in_loop;
        started
            .iter()
            .rev()
            .take_while(|_| is_inside)
            .find(|&&(_, last)| last >= block)
            .map(|&(head, last)| head..=last)
    }
}
