//! A value that may be null, and where in its method null can get.

use restitch_analysis::body::{Mark, Visit};
use restitch_analysis::targets;
use restitch_ir::{BinaryOp, ExprId, ExprKind, Node, UnaryOp};

use super::usage::{
    is_harmless, is_path, link, matches_null, null_test, tolerant_call, uncast, usage,
};
use crate::site::Site;

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub(super) site: &'a Site<'a>,
    pub(super) expr: ExprId,
    /// Evaluating it again gives the same value.
    pub(super) repeatable: bool,
}

/// A condition, and the result that it has for null once it is patched.
pub(super) type Assumption = Option<(ExprId, bool)>;

impl<'a> Value<'a> {
    pub(super) fn new(site: &'a Site<'a>, expr: ExprId) -> Self {
        let expr = uncast(site.file, expr);
        Self { site, expr, repeatable: is_harmless(site, expr) }
    }

    pub(super) fn is(&self, other: ExprId) -> bool {
        let other = uncast(self.site.file, other);
        other == self.expr || (self.repeatable && self.site.same_value(self.expr, other))
    }

    /// Whether a maintainer would spell it out again in a test, rather than give it a name.
    pub(super) fn is_path(&self) -> bool {
        self.repeatable && is_path(self.site, self.expr)
    }

    pub(super) fn mentions_in(&self, node: impl Into<Node>) -> Vec<ExprId> {
        let file = self.site.file;
        let mut mentions = file.exprs_in(node);
        mentions.retain(|&expr| uncast(file, expr) == expr && self.is(expr));
        mentions
    }

    pub(super) fn is_dereferenced_in(&self, node: impl Into<Node>) -> bool {
        self.mentions_in(node).into_iter().any(|expr| usage(self.site, expr).is_some())
    }

    /// Whether it, or a variable that it is computed from, is assigned between two offsets.
    pub(super) fn changes_between(&self, start: u32, end: u32) -> bool {
        let (site, file) = (self.site, self.site.file);
        let parts = file.exprs_in(self.expr);
        file.exprs_in(site.body()).into_iter().any(|expr| {
            site.is_written(expr)
                && site.parent_expr(expr).is_some_and(|write| {
                    (start + 1..=end).contains(&file.range(write).end)
                        && parts.iter().any(|&part| site.same_value(part, expr))
                })
        })
    }

    /// For a test of this value against null and nothing else, its result for null.
    pub(super) fn test(&self, condition: ExprId) -> Option<bool> {
        let (operand, for_null) = null_test(self.site, condition)?;
        self.is(operand).then_some(for_null)
    }

    /// Whether `expr` is a `??` or a `?.` on this value.
    pub(super) fn is_lenient(&self, expr: ExprId) -> bool {
        match &self.site.file[expr].kind {
            ExprKind::Binary { op: BinaryOp::Coalesce, left, .. } => self.is(*left),
            _ => link(self.site.file, expr).is_some_and(|(to, skips)| skips && self.is(to)),
        }
    }

    pub(super) fn is_tested(&self) -> bool {
        let mut all = self.site.file.exprs_in(self.site.body()).into_iter();
        all.any(|expr| self.test(expr).is_some() || self.is_lenient(expr))
    }

    /// The result of `condition` if this value is null, where that alone decides it.
    pub(super) fn when_null(&self, condition: ExprId, assumed: Assumption) -> Option<bool> {
        let file = self.site.file;
        let condition = file.peel(condition);
        if let Some((_, result)) = assumed.filter(|&(atom, _)| file.peel(atom) == condition) {
            return Some(result);
        }
        let of = |inner| self.when_null(inner, assumed);
        self.test(condition).or_else(|| match &file[condition].kind {
            ExprKind::Unary { op: UnaryOp::Not, operand } => Some(!of(*operand)?),
            ExprKind::Binary { op: op @ (BinaryOp::And | BinaryOp::Or), left, right } => {
                let (decisive, results) = (*op == BinaryOp::Or, [of(*left), of(*right)]);
                match results.contains(&Some(decisive)) {
                    true => Some(decisive),
                    false => results[0].and(results[1]),
                }
            }
            ExprKind::Is { value, pattern } if self.is(*value) => matches_null(file, pattern),
            _ => {
                let (operand, result) = tolerant_call(self.site, condition)?;
                self.is(operand).then_some(result)
            }
        })
    }

    /// Whether `node` is out of reach while this value is null.
    pub(super) fn is_guarded_at(&self, node: impl Into<Node>, assumed: Assumption) -> bool {
        self.site.is_established(node, &|mark| match mark {
            _ if self.turns_null_away(mark, assumed) => Visit::Turn,
            _ if self.is_replaced_at(mark) => Visit::Stop,
            _ => Visit::GoOn,
        })
    }

    /// The test that lets only null through to `node`.
    pub(super) fn proof_of_null(&self, node: impl Into<Node>) -> Option<ExprId> {
        let (site, node) = (self.site, node.into());
        let member = site.file[site.semantics.member.index].body?;
        site.file.exprs_in(member).into_iter().rev().find(|&test| {
            let for_null = site.semantics.null_test(test).and_then(|_| self.test(test));
            for_null.is_some_and(|for_null| {
                site.is_established(node, &|mark| match mark {
                    _ if mark == Mark::Finds(test, for_null) => Visit::Turn,
                    _ if self.is_replaced_at(mark) => Visit::Stop,
                    _ => Visit::GoOn,
                })
            })
        })
    }

    /// The dereferences that null would reach if this one no longer stopped it.
    pub(super) fn later_uses(&self, assumed: Assumption) -> Vec<ExprId> {
        self.reached(assumed, &|expr| usage(self.site, expr).is_some())
    }

    /// The same for the places where it is the one argument of a call.
    pub(super) fn later_handovers(&self) -> Vec<ExprId> {
        let (site, file) = (self.site, self.site.file);
        self.reached(None, &|expr| {
            let Some(parent) = site.parent_expr(expr) else { return false };
            let ExprKind::Call(call) = &file[parent].kind else { return false };
            call.args.len() == 1
                && call.receiver != Some(expr)
                && tolerant_call(site, parent).is_none()
        })
    }

    fn reached(&self, assumed: Assumption, is_wanted: &dyn Fn(ExprId) -> bool) -> Vec<ExprId> {
        let (site, file) = (self.site, self.site.file);
        let Some((map, start)) = site.located(self.expr) else { return Vec::new() };
        let mut passed = std::collections::HashSet::new();
        map.visit_after(start, |mark| {
            match self.turns_null_away(mark, assumed) || self.is_replaced_at(mark) {
                true => Visit::Turn,
                false => {
                    passed.insert(mark);
                    Visit::GoOn
                }
            }
        });
        // A mention in a lambda counts where the lambda is made.
        let is_reached = |expr: ExprId| {
            let around =
                std::iter::successors(Some(Node::Expr(expr)), |&it| site.closure_around(it));
            around
                .filter_map(|it| site.located(it))
                .any(|(_, at)| passed.contains(&Mark::Enters(at)))
        };
        let is_own_finding = |expr: ExprId| {
            let mut faults = site.analysis.faults(site.method.file);
            let passes_here =
                |mark| if mark == Mark::Leaves(start) { Visit::Turn } else { Visit::GoOn };
            faults.any(|fault| uncast(file, fault.site) == expr)
                && !site.is_established(expr, &passes_here)
        };
        let mut uses = self.mentions_in(site.body());
        uses.retain(|&expr| {
            file.range(expr).start >= file.range(self.expr).end
                && is_wanted(expr)
                && is_reached(expr)
                && !self.is_guarded_at(expr, assumed)
                && !is_own_finding(expr)
        });
        uses
    }

    fn turns_null_away(&self, mark: Mark, assumed: Assumption) -> bool {
        matches!(mark, Mark::Finds(condition, outcome) if self.when_null(condition, assumed) == Some(!outcome))
    }

    /// Whether the value, or a variable that it is computed from, has just been assigned.
    fn is_replaced_at(&self, mark: Mark) -> bool {
        let Mark::Leaves(Node::Expr(write)) = mark else { return false };
        let (site, targets) = (self.site, targets(self.site.file, write));
        let is_part = |&target: &ExprId| {
            site.file.exprs_in(self.expr).into_iter().any(|part| site.same_value(part, target))
        };
        targets.iter().any(is_part)
    }
}
