//! What runs when. The body model answers; this module finds the body that a node stands in.

use std::rc::Rc;

use restitch_analysis::Effects;
use restitch_analysis::body::{Mark, SourceMap, Visit};
use restitch_ir::{ExprId, ExprKind, Node, StmtId, StmtKind};

use super::Site;

impl Site<'_> {
    pub(crate) fn source_map(&self, node: impl Into<Node>) -> Option<Rc<SourceMap>> {
        self.semantics.source_map(self.method_of(node)?)
    }

    /// Whether control can run off the end of `stmt`, by the compilers' rules of reachability.
    pub(crate) fn completes(&self, stmt: StmtId) -> bool {
        self.source_map(stmt).is_none_or(|map| map.completes(stmt))
    }

    /// The same for statements in a row. A `goto` can get to one that has a label.
    pub(crate) fn all_complete(&self, list: &[StmtId]) -> bool {
        let is_label = |&stmt: &StmtId| matches!(self.file[stmt].kind, StmtKind::Labeled { .. });
        list[list.iter().rposition(is_label).unwrap_or(0)..]
            .iter()
            .all(|&stmt| self.completes(stmt))
    }

    /// The `return`, `break`, `continue`, `goto` and `yield` statements that leave `stmt`.
    pub(crate) fn exits(&self, stmt: StmtId) -> Vec<StmtId> {
        let mut exits = self.source_map(stmt).map_or(Vec::new(), |map| map.exits(stmt).to_vec());
        exits.sort_by_key(|&exit| self.file.range(exit));
        exits
    }

    /// Whether `expr` is evaluated exactly once whenever its statement runs and no call throws.
    pub(crate) fn runs_once(&self, expr: ExprId) -> bool {
        let (Some(stmt), Some((map, inner))) =
            (self.parents.statement_of(expr), self.located(expr))
        else {
            return false;
        };
        self.always_runs(expr, stmt) && !map.repeats(inner, stmt.into())
    }

    /// Whether every run of `outer` in which no call throws gets to `inner`.
    pub(crate) fn always_runs(&self, inner: impl Into<Node>, outer: impl Into<Node>) -> bool {
        let (inner, outer) = (inner.into(), outer.into());
        // The graph shows a run with assertions on, and nothing of what a query puts off.
        let is_hidden = |node: Node| match node {
            Node::Stmt(stmt) => {
                matches!(self.file[stmt].kind, StmtKind::Assert { .. } | StmtKind::Unknown(_))
            }
            Node::Expr(expr) => match self.file[expr].kind {
                ExprKind::Query { source, .. } => !self.contains(source, inner),
                ref kind => matches!(kind, ExprKind::Unknown(_)),
            },
        };
        let mut between = self.parents.ancestors(inner).take_while(|&it| self.contains(outer, it));
        let (Some((map, from)), Some((_, to))) = (self.located(inner), self.located(outer)) else {
            return false;
        };
        !between.any(is_hidden) && map.always_runs(from, to)
    }

    /// Whether a fact holds at `node`: `judge` turns where it is established, and stops where it is
    /// spoilt. In a lambda, what held where the lambda was made still does.
    pub(crate) fn is_established(
        &self,
        node: impl Into<Node>,
        judge: &dyn Fn(Mark) -> Visit,
    ) -> bool {
        let node = node.into();
        let Some((map, at)) = self.located(node) else { return false };
        let is_spoilt = std::cell::Cell::new(false);
        let is_shown_here = map.is_established(at, |mark| {
            let visit = judge(mark);
            is_spoilt.set(is_spoilt.get() || visit == Visit::Stop);
            visit
        });
        is_shown_here
            || !is_spoilt.get()
                && self.closure_around(node).is_some_and(|it| self.is_established(it, judge))
    }

    /// The effects of what can run after `first` and before `last`, as far as it `counts`. `None`
    /// unless both stand in one body.
    pub(crate) fn effects_between(
        &self,
        first: impl Into<Node>,
        last: impl Into<Node>,
        counts: impl Fn(Node) -> bool,
    ) -> Option<Effects> {
        let ((map, first), (other, last)) = (self.located(first)?, self.located(last)?);
        let marks = map.between(first, last).into_iter();
        let mut operations: Vec<_> =
            marks.flat_map(|it| self.operations_at(&map, it)).filter(|&it| counts(it)).collect();
        operations.sort_by_key(|&it| self.file.range(it));
        Rc::ptr_eq(&map, &other).then(|| Effects::of_operations(&self.semantics, operations))
    }

    /// What takes effect at `mark`, with those of its parts that have no mark of their own.
    pub(crate) fn operations_at(&self, map: &SourceMap, mark: Mark) -> Vec<Node> {
        let (Mark::Leaves(whole) | Mark::Enters(whole @ Node::Stmt(_))) = mark else {
            return Vec::new();
        };
        let mut found = Vec::new();
        self.file.walk(whole, &mut |node| {
            let is_own = node == whole || matches!(node, Node::Expr(_)) && !map.has(node);
            found.extend(is_own.then_some(node));
            is_own
        });
        found
    }

    /// The body of `node`, and `node` or the nearest around it that has marks there.
    pub(crate) fn located(&self, node: impl Into<Node>) -> Option<(Rc<SourceMap>, Node)> {
        let node = node.into();
        let map = self.source_map(node)?;
        let mut around = std::iter::successors(Some(node), |&it| {
            self.parents.of(it).filter(|_| matches!(it, Node::Expr(_)))
        });
        let marked = around.find(|&it| map.has(it))?;
        Some((map, marked))
    }

    /// The lambda, or the creation of an anonymous class, whose code `node` is.
    pub(crate) fn closure_around(&self, node: impl Into<Node>) -> Option<Node> {
        self.parents.of(self.file[self.method_of(node)?].body?)
    }
}
