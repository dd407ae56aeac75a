//! Questions of order: dominators, guards, reachability and reaching definitions.

use std::cell::OnceCell;

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use restitch_core::TextRange;
use restitch_ir::{ExprId, File};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{BlockId, Body, End, Point, Var};

/// Each answer is computed when it is first asked for.
pub struct ControlFlow<'b> {
    pub body: &'b Body,
    predecessors: OnceCell<Vec<SmallVec<[BlockId; 2]>>>,
    dominators: OnceCell<Tree>,
    post_dominators: OnceCell<Tree>,
    points: OnceCell<FxHashMap<ExprId, SmallVec<[Point; 2]>>>,
    assignments: OnceCell<Vec<Vec<Point>>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Definition {
    /// The value that a parameter or captured local has when the method starts.
    Entry,
    At(Point),
}

/// A branch that decides whether a point is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Guard {
    pub block: BlockId,
    pub test: Var,
    pub condition: ExprId,
    /// What `test` was, if only one side of the branch leads to the point.
    pub holds: Option<bool>,
}

impl<'b> ControlFlow<'b> {
    pub fn of(body: &'b Body) -> Self {
        Self {
            body,
            predecessors: OnceCell::new(),
            dominators: OnceCell::new(),
            post_dominators: OnceCell::new(),
            points: OnceCell::new(),
            assignments: OnceCell::new(),
        }
    }

    /// The instructions that stand for `expr` itself, in order. A read of an own local has none.
    pub fn points_of(&self, expr: ExprId) -> &[Point] {
        let points = self.points.get_or_init(|| {
            let mut points: FxHashMap<_, SmallVec<_>> = FxHashMap::default();
            self.body.instrs().for_each(|(at, it)| points.entry(it.expr).or_default().push(at));
            points
        });
        points.get(&expr).map_or(&[], |points| points)
    }

    /// The instructions, branches, returns and throws whose source lies in `range`, in order.
    pub fn points_in(&self, file: &File, range: TextRange) -> Vec<Point> {
        let source_of = |at: Point| match (self.body.instr(at), &self.body[at.block].end) {
            (Some(instr), _) => Some(file[instr.expr].range),
            (None, End::Branch { condition, .. }) => Some(file[*condition].range),
            (None, End::Return { at, .. } | End::Throw { at, .. }) => Some(*at),
            (None, _) => None,
        };
        let all = self.body.block_ids().flat_map(|block| {
            (0..=self.body.end_of(block).index).map(move |index| Point { block, index })
        });
        all.filter(|&at| source_of(at).is_some_and(|source| range.contains(source))).collect()
    }

    /// The instructions whose result goes to `var`, in order.
    pub fn assignments(&self, var: Var) -> &[Point] {
        let all = self.assignments.get_or_init(|| {
            let mut all = vec![Vec::new(); self.body.var_count];
            for (at, instr) in self.body.instrs() {
                instr.op.result().into_iter().for_each(|to| all[to.index()].push(at));
            }
            all
        });
        &all[var.index()]
    }

    /// With the blocks whose handler it is.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        let all = self.predecessors.get_or_init(|| {
            let mut all = vec![SmallVec::new(); self.body.blocks.len()];
            self.edges().for_each(|(from, to)| all[to.index()].push(from));
            all
        });
        &all[block.index()]
    }

    /// Whether every path to `later` has passed `earlier`. An exception may cut a block short, so
    /// nothing in a `try` dominates its handlers.
    pub fn dominates(&self, earlier: Point, later: Point) -> bool {
        if earlier.block == later.block {
            return earlier.index <= later.index;
        }
        self.dominators().contains(self.end_node(earlier.block), later.block.index())
    }

    /// Whether every path from `earlier` on which no call throws goes on to `later`.
    pub fn post_dominates(&self, later: Point, earlier: Point) -> bool {
        if earlier.block == later.block {
            return earlier.index <= later.index;
        }
        self.post_dominators().contains(later.block.index(), earlier.block.index())
    }

    /// The branches above `at` that could have gone round it, nearest first. An early exit is one.
    pub fn guards(&self, at: Point) -> impl Iterator<Item = Guard> {
        let (body, tree, count) = (self.body, self.dominators(), self.body.blocks.len());
        let above = std::iter::successors(Some(at.block.index()), |&node| tree.parents[node]);
        let mut guarded = at.block;
        above.clone().skip(1).zip(above).filter_map(move |(node, below)| {
            let block = BlockId::new(node.checked_sub(count)?);
            let End::Branch { test, condition, then, otherwise } = body[block].end else {
                return None;
            };
            if self.post_dominators().contains(guarded.index(), block.index()) {
                return None;
            }
            guarded = block;
            let is_only_way = |side: BlockId| {
                let is_inside = |from: &BlockId| tree.contains(below, from.index());
                side.index() == below
                    && then != otherwise
                    && self.predecessors(side).iter().all(|from| *from == block || is_inside(from))
            };
            let holds = [(then, true), (otherwise, false)].into_iter().find(|it| is_only_way(it.0));
            Some(Guard { block, test, condition, holds: holds.map(|it| it.1) })
        })
    }

    /// Whether some path leads on from `from` to `to`, exceptions included.
    pub fn can_reach(&self, from: Point, to: Point) -> bool {
        let mut is_found = false;
        self.search_back(to, |at| {
            is_found |= at == from;
            !is_found
        });
        is_found
    }

    /// The assignments whose value `var` may hold just before `at`, in order.
    pub fn reaching_definitions(&self, var: Var, at: Point) -> Vec<Definition> {
        let mut found = Vec::new();
        let reaches_entry = self.search_back(at, |point| {
            let is_definition = self.body.instr(point).is_some_and(|it| it.op.writes(var));
            found.extend(is_definition.then_some(Definition::At(point)));
            !is_definition
        });
        found.extend(reaches_entry.then_some(Definition::Entry));
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Visits the points that can come before `start`, and stops on a path where `visit` returns
    /// false. Returns whether some path led back to the entry.
    pub fn search_back(&self, start: Point, mut visit: impl FnMut(Point) -> bool) -> bool {
        // Each pending point stands for the moment just before it.
        let (mut pending, mut seen, mut reaches_entry) = (vec![start], FxHashSet::default(), false);
        while let Some(at @ Point { block, index }) = pending.pop() {
            if !seen.insert(at) {
                continue;
            }
            if let Some(index) = index.checked_sub(1) {
                pending.extend(Some(Point { block, index }).filter(|&before| visit(before)));
                continue;
            }
            reaches_entry |= block.index() == 0;
            for &from in self.predecessors(block) {
                let past_end = self.body.end_of(from).index + 1;
                // An exception can leave a block before any of its instructions.
                let first = if self.body[from].handler == Some(block) { 0 } else { past_end };
                pending.extend((first..=past_end).map(|index| Point { block: from, index }));
            }
        }
        reaches_entry
    }

    fn edges(&self) -> impl Iterator<Item = (BlockId, BlockId)> {
        self.body.block_ids().flat_map(|id| {
            let block = &self.body[id];
            block.end.successors().chain(block.handler).map(move |next| (id, next))
        })
    }

    /// A block is two nodes, its start and its end, and its handler is reached from the start.
    fn dominators(&self) -> &Tree {
        self.dominators.get_or_init(|| {
            let edges = self.body.block_ids().flat_map(|id| {
                let (block, start, end) = (&self.body[id], id.index(), self.end_node(id));
                let thrown = block.handler.map(|handler| (start, handler.index()));
                let onward = block.end.successors().map(move |next| (end, next.index()));
                onward.chain(thrown).chain([(start, end)])
            });
            Tree::of(self.body.blocks.len() * 2, 0, edges)
        })
    }

    fn end_node(&self, block: BlockId) -> usize {
        self.body.blocks.len() + block.index()
    }

    fn post_dominators(&self) -> &Tree {
        self.post_dominators.get_or_init(|| {
            let exit = self.body.blocks.len();
            let edges = self.body.blocks.iter().enumerate().flat_map(|(at, block)| {
                let leaves = match block.end {
                    End::Throw { .. } | End::Rethrow => {
                        Some(block.handler.map_or(exit, |handler| handler.index()))
                    }
                    End::Return { .. } | End::Lost => Some(exit),
                    _ => None,
                };
                let next = block.end.successors().map(|next| next.index());
                next.chain(leaves).map(move |next| (next, at))
            });
            Tree::of(exit + 1, exit, edges)
        })
    }
}

/// A dominator tree, numbered so that ancestry is one comparison.
struct Tree {
    parents: Vec<Option<usize>>,
    /// When a depth-first walk enters and leaves each node.
    spans: Vec<(u32, u32)>,
}

impl Tree {
    fn of(count: usize, root: usize, edges: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut graph = DiGraph::<(), ()>::with_capacity(count, count * 2);
        (0..count).for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(edges.map(|(from, to)| (from as u32, to as u32)));
        let found = simple_fast(&graph, NodeIndex::new(root));
        let parent = |node| found.immediate_dominator(NodeIndex::new(node)).map(NodeIndex::index);
        let parents: Vec<_> = (0..count).map(parent).collect();
        let mut children = vec![SmallVec::<[usize; 2]>::new(); count];
        for (node, parent) in parents.iter().enumerate() {
            parent.iter().for_each(|&parent| children[parent].push(node));
        }
        let (mut spans, mut stack, mut clock) = (vec![(0, 0); count], vec![(root, false)], 0);
        while let Some((node, is_done)) = stack.pop() {
            clock += 1;
            if is_done {
                spans[node].1 = clock;
            } else {
                spans[node].0 = clock;
                stack.push((node, true));
                stack.extend(children[node].iter().map(|&child| (child, false)));
            }
        }
        Self { parents, spans }
    }

    fn contains(&self, above: usize, below: usize) -> bool {
        let (outer, inner) = (self.spans[above], self.spans[below]);
        above == below || outer.0 < inner.0 && inner.1 < outer.1
    }
}
