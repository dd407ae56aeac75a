//! Control flow between the statements and expressions of the source, which is what a patch edits.

use std::cell::RefCell;
use std::rc::Rc;

use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use restitch_ir::{ExprId, MethodIdx, Node, StmtId};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Body, End, Point, lower};
use crate::{MethodId, Semantics};

/// A moment in a run. An assignment's target, a type's name and the like have none of their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mark {
    Enters(Node),
    /// A statement has run to its end, or an expression has its value.
    Leaves(Node),
    /// A condition, or a part of one, has come out so.
    Finds(ExprId, bool),
}

/// What a search does at a mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visit {
    GoOn,
    /// It leaves this path, and goes on with the others.
    Turn,
    Stop,
}

#[derive(Default)]
pub(super) struct Outline {
    pub(super) completes: bool,
    pub(super) exits: Vec<StmtId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Edge {
    Onward,
    /// Round a loop.
    Back,
    /// To a handler, from anything that may throw.
    Failure,
}

const NORMAL: &[Edge] = &[Edge::Onward, Edge::Back];
const ALL: &[Edge] = &[Edge::Onward, Edge::Back, Edge::Failure];

/// A body with its marks. Code that no run gets to has none.
pub struct SourceMap {
    pub body: Body,
    /// The start of each block, the exit, and then the marks.
    graph: DiGraph<Option<Mark>, Edge>,
    places: FxHashMap<Mark, SmallVec<[(NodeIndex, Point); 2]>>,
    outlines: FxHashMap<StmtId, Outline>,
    rounds: RefCell<FxHashMap<StmtId, FxHashSet<Mark>>>,
}

impl Semantics<'_> {
    /// Of any method, lambda or local function in this file. `None` if it has a syntax error.
    pub fn source_map(&self, index: MethodIdx) -> Option<Rc<SourceMap>> {
        let method = MethodId { index, ..self.member };
        let mut known = self.source_maps.borrow_mut();
        let map = known.entry(index).or_insert_with(|| {
            let other = (self.file.member_of(index) != self.member.index)
                .then(|| Semantics::of(self.project, method));
            let (body, outlines) = lower::mapped_body(other.as_ref().unwrap_or(self), index)?;
            Some(Rc::new(SourceMap::new(body, outlines)))
        });
        map.clone()
    }
}

impl SourceMap {
    fn new(body: Body, outlines: FxHashMap<StmtId, Outline>) -> Self {
        let (mut graph, mut places) = (DiGraph::new(), FxHashMap::<_, SmallVec<_>>::default());
        (0..=body.blocks.len()).for_each(|_| _ = graph.add_node(None));
        let exit = NodeIndex::new(body.blocks.len());
        for id in body.block_ids() {
            let (block, mut last) = (&body[id], NodeIndex::new(id.index()));
            let handler = block.handler.map(|it| NodeIndex::new(it.index()));
            handler.iter().for_each(|&handler| _ = graph.add_edge(last, handler, Edge::Failure));
            for &(index, mark) in &block.marks {
                let node = graph.add_node(Some(mark));
                places.entry(mark).or_default().push((node, Point { block: id, index }));
                graph.add_edge(std::mem::replace(&mut last, node), node, Edge::Onward);
                handler
                    .iter()
                    .for_each(|&handler| _ = graph.add_edge(node, handler, Edge::Failure));
            }
            for next in block.end.successors() {
                graph.add_edge(
                    last,
                    NodeIndex::new(next.index()),
                    if next <= id { Edge::Back } else { Edge::Onward },
                );
            }
            match block.end {
                End::Throw { .. } | End::Rethrow => {
                    _ = graph.add_edge(last, handler.unwrap_or(exit), Edge::Onward)
                }
                End::Return { .. } | End::Lost => _ = graph.add_edge(last, exit, Edge::Onward),
                End::Unreachable | End::Goto(_) | End::Branch { .. } | End::Catch { .. } => {}
            }
        }
        Self { body, graph, places, outlines, rounds: RefCell::default() }
    }

    /// Whether control can run off the end of `stmt`, by the compilers' rules of reachability.
    pub fn completes(&self, stmt: StmtId) -> bool {
        self.outlines.get(&stmt).is_none_or(|it| it.completes)
    }

    /// The `return`, `break`, `continue`, `goto` and `yield` statements that leave `stmt`.
    pub fn exits(&self, stmt: StmtId) -> &[StmtId] {
        self.outlines.get(&stmt).map_or(&[], |it| &it.exits)
    }

    /// Where `node` starts in the body: once, or once for each copy of a `finally`.
    pub fn points_of(&self, node: Node) -> impl Iterator<Item = Point> {
        self.places.get(&Mark::Enters(node)).into_iter().flatten().map(|&(_, point)| point)
    }

    pub fn has(&self, node: Node) -> bool {
        self.places.contains_key(&Mark::Enters(node))
    }

    /// Whether every run of `outer` in which no call throws gets to `inner`, which lies in it.
    pub fn always_runs(&self, inner: Node, outer: Node) -> bool {
        let is_left = || {
            self.search(Mark::Enters(outer), Outgoing, NORMAL, |mark| match mark {
                _ if mark == Mark::Enters(inner) => Visit::Turn,
                _ if mark == Mark::Leaves(outer) || mark == Mark::Enters(outer) => Visit::Stop,
                Mark::Enters(Node::Stmt(jump))
                    if matches!(outer, Node::Stmt(it) if self.exits(it).contains(&jump))
                        && Node::Stmt(jump) != outer =>
                {
                    Visit::Stop
                }
                _ => Visit::GoOn,
            })
        };
        self.has(outer) && (inner == outer || !is_left())
    }

    /// Whether one run of `outer` can get to `inner` twice.
    pub fn repeats(&self, inner: Node, outer: Node) -> bool {
        let mut is_again = false;
        self.search(Mark::Leaves(inner), Outgoing, ALL, |mark| {
            is_again = mark == Mark::Enters(inner);
            match mark {
                _ if is_again => Visit::Stop,
                Mark::Enters(node) | Mark::Leaves(node) if node == outer => Visit::Turn,
                _ => Visit::GoOn,
            }
        });
        is_again
    }

    /// Whether the loop `stmt`, with this `body`, can go on from `inner` to another round.
    pub fn is_in_round(&self, inner: Node, stmt: StmtId, body: StmtId) -> bool {
        let mut known = self.rounds.borrow_mut();
        let round = known.entry(stmt).or_insert_with(|| {
            let ends = [Mark::Enters(stmt.into()), Mark::Leaves(stmt.into())];
            let after = self.gather(Mark::Enters(body.into()), Outgoing, ALL, &ends);
            let before = self.gather(Mark::Enters(body.into()), Incoming, NORMAL, &ends);
            before.intersection(&after).copied().collect()
        });
        round.contains(&Mark::Enters(inner))
    }

    /// Whether every path to `node` has passed a mark at which `judge` turns, and none at which it
    /// stops since. So a fact holds at `node` if `judge` turns where it is established, and stops
    /// where it is spoilt.
    pub fn is_established(&self, node: Node, judge: impl FnMut(Mark) -> Visit) -> bool {
        self.has(node) && !self.search(Mark::Enters(node), Incoming, ALL, judge)
    }

    /// Visits what can follow `node` before a loop around it starts another round.
    pub fn visit_after(&self, node: Node, visit: impl FnMut(Mark) -> Visit) {
        self.search(Mark::Leaves(node), Outgoing, &[Edge::Onward, Edge::Failure], visit);
    }

    /// What can run after `first` and before `last`, unless `first` runs again.
    pub fn between(&self, first: Node, last: Node) -> FxHashSet<Mark> {
        let after = self.gather(Mark::Leaves(first), Outgoing, ALL, &[Mark::Enters(first)]);
        let before = self.gather(Mark::Enters(last), Incoming, ALL, &[Mark::Leaves(first)]);
        after.intersection(&before).copied().collect()
    }

    fn gather(
        &self,
        start: Mark,
        direction: Direction,
        edges: &[Edge],
        ends: &[Mark],
    ) -> FxHashSet<Mark> {
        let mut found = FxHashSet::default();
        self.search(start, direction, edges, |mark| match ends.contains(&mark) {
            true => Visit::Turn,
            false => {
                found.insert(mark);
                Visit::GoOn
            }
        });
        found
    }

    /// Returns whether `visit` stopped it, or it got to the exit or back to the entry.
    fn search(
        &self,
        start: Mark,
        direction: Direction,
        edges: &[Edge],
        mut visit: impl FnMut(Mark) -> Visit,
    ) -> bool {
        let end = NodeIndex::new(if direction == Outgoing { self.body.blocks.len() } else { 0 });
        let mut pending: Vec<_> =
            self.places.get(&start).into_iter().flatten().map(|it| it.0).collect();
        let (mut seen, mut has_ended) = (FxHashSet::default(), false);
        while let Some(node) = pending.pop() {
            has_ended |= node == end;
            for edge in
                self.graph.edges_directed(node, direction).filter(|it| edges.contains(it.weight()))
            {
                let next = if direction == Outgoing { edge.target() } else { edge.source() };
                if !seen.insert(next) {
                    continue;
                }
                match self.graph[next].map_or(Visit::GoOn, &mut visit) {
                    Visit::GoOn => pending.push(next),
                    Visit::Turn => {}
                    Visit::Stop => return true,
                }
            }
        }
        has_ended
    }
}
