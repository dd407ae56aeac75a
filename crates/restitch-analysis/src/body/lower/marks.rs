//! Notes where each statement and expression lies in the graph, for a body that is to be mapped.

use restitch_ir::{ExprId, Node, StmtId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Builder;
use crate::body::source_map::Outline;
use crate::body::{BlockId, End, Mark};

#[derive(Default)]
pub(super) struct Outlines {
    /// The statements being lowered, each with its first block and the number of regions around it.
    open: Vec<(StmtId, BlockId, usize)>,
    pub(super) known: FxHashMap<StmtId, Outline>,
}

impl Builder<'_> {
    pub(super) fn mark(&mut self, mark: Mark) {
        if self.outlines.is_some() {
            let block = &mut self.blocks[self.current.index()];
            // A condition that is also a value would be marked as both.
            if block.marks.last().is_none_or(|last| last.1 != mark) {
                block.marks.push((block.instrs.len() as u32, mark));
            }
        }
    }

    pub(super) fn marked<T>(&mut self, expr: ExprId, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.mark(Mark::Enters(expr.into()));
        let result = lower(self);
        self.mark(Mark::Leaves(expr.into()));
        result
    }

    /// `lower` goes on where `condition` is `wanted`, and elsewhere to the block that it is given.
    pub(super) fn marked_condition(
        &mut self,
        condition: ExprId,
        wanted: bool,
        otherwise: BlockId,
        lower: impl FnOnce(&mut Self, BlockId),
    ) {
        if self.outlines.is_none() {
            return lower(self, otherwise);
        }
        let (unwanted, next) = (self.block(), self.block());
        self.mark(Mark::Enters(condition.into()));
        lower(self, unwanted);
        for (outcome, end, then) in [(wanted, next, unwanted), (!wanted, otherwise, next)] {
            self.mark(Mark::Leaves(condition.into()));
            self.mark(Mark::Finds(condition, outcome));
            self.end_then(End::Goto(end), then);
        }
    }

    pub(super) fn enter(&mut self, stmt: StmtId) {
        self.mark(Mark::Enters(stmt.into()));
        let entry = (stmt, self.current, self.regions.len());
        self.outlines.iter_mut().for_each(|outlines| outlines.open.push(entry));
    }

    /// Ends the statement that was entered last.
    pub(super) fn complete(&mut self) {
        let Some((stmt, first, _)) = self.outlines.as_mut().and_then(|it| it.open.pop()) else {
            return;
        };
        self.mark(Mark::Leaves(Node::Stmt(stmt)));
        let completes = self.leads_here(first);
        self.outlines
            .iter_mut()
            .for_each(|it| it.known.entry(stmt).or_default().completes = completes);
    }

    /// The current statement jumps out of every region from `depth` inwards.
    pub(super) fn note_jump(&mut self, depth: usize) {
        let Some(Outlines { open, known }) = &mut self.outlines else { return };
        let Some(&(jump, ..)) = open.last() else { return };
        for &(left, ..) in open.iter().rev().take_while(|it| it.2 >= depth) {
            let exits = &mut known.entry(left).or_default().exits;
            exits.extend((!exits.contains(&jump)).then_some(jump));
        }
    }

    /// What lies beyond the statement has no edges yet, so the search stays within it.
    fn leads_here(&self, first: BlockId) -> bool {
        let (mut pending, mut seen) = (vec![first], FxHashSet::default());
        while let Some(id) = pending.pop() {
            if id == self.current {
                return true;
            } else if seen.insert(id) {
                let block = &self.blocks[id.index()];
                pending.extend(block.handler.into_iter().chain(block.end.successors()));
            }
        }
        false
    }
}
