//! The loops around a spot, and what stays the same in them.

use restitch_analysis::{Effects, Fact, Operand, Target};
use restitch_core::Declined;
use restitch_core::TextRange;
use restitch_ir::{ExprId, ExprKind, File, Literal, MethodKind, Modifiers, Node, StmtId, StmtKind};

use super::proof::Proof;
use super::spot::Spot;
use super::{require, shapes};

/// Where a file's outermost loops and lambdas stand: a test that needs neither parents nor types.
pub(super) struct LoopRanges(Vec<TextRange>);

impl LoopRanges {
    pub(super) fn of(file: &File) -> Self {
        use StmtKind::{DoWhile, For, ForEach, While};
        let loops = file.stmts.iter().filter(|(_, stmt)| {
            matches!(stmt.kind, While { .. } | DoWhile { .. } | For(_) | ForEach { .. })
        });
        let lambdas = file.methods.iter().filter(|(_, method)| method.parent.is_some());
        let mut all: Vec<_> =
            loops.map(|(_, it)| it.range).chain(lambdas.map(|(_, it)| it.range)).collect();
        all.sort_by_key(|it| (it.start, std::cmp::Reverse(it.end)));
        all.dedup_by(|inner, outer| outer.contains(*inner));
        Self(all)
    }

    pub(super) fn cover(&self, range: TextRange) -> bool {
        self.0[..self.0.partition_point(|it| it.start <= range.start)]
            .last()
            .is_some_and(|it| it.contains(range))
    }
}

/// A loop, or a statement that calls a lambda for each element.
#[derive(Clone, Copy)]
pub(super) struct Loop {
    /// With its labels: what new code goes before.
    pub(super) stmt: StmtId,
    pub(super) is_lambda: bool,
}

impl Spot<'_> {
    /// The loops that can evaluate `expr` again and again, innermost first.
    pub(super) fn loops_around(&self, expr: ExprId) -> Vec<Loop> {
        let (mut found, mut inner) = (Vec::new(), expr);
        while let Some((map, at)) = self.located(inner) {
            let repeats = |&stmt: &StmtId| {
                self.loop_body(stmt).is_some_and(|body| map.is_in_round(at, stmt, body))
            };
            let loops = self.enclosing(inner).into_iter().filter(repeats);
            found.extend(loops.map(|it| Loop { stmt: self.with_labels(it), is_lambda: false }));
            let Some(Node::Expr(lambda)) = self.closure_around(inner) else { break };
            let Some(stmt) = self.runs_for_each(lambda) else { break };
            found.push(Loop { stmt, is_lambda: true });
            inner = lambda;
        }
        found
    }

    pub(super) fn with_labels(&self, mut stmt: StmtId) -> StmtId {
        while let Some(Node::Stmt(outer)) = self.parents.of(stmt)
            && self.dialect().labels_statements
            && matches!(self.file[outer].kind, StmtKind::Labeled { .. })
        {
            stmt = outer;
        }
        stmt
    }

    /// Whether every variable that `expr` mentions is declared before `stmt`.
    pub(super) fn is_known_before(&self, expr: ExprId, stmt: StmtId) -> bool {
        let mut locals = self.file.exprs_in(expr).into_iter().filter_map(|it| self.local_of(it));
        locals.all(|local| self.file[local].name_range.end <= self.file.range(stmt).start)
    }

    /// Whether other code gets to run in the middle of `stmt`.
    pub(super) fn suspends(&self, stmt: StmtId) -> bool {
        let mut inside = self.statements_in(stmt).into_iter();
        inside.any(|it| matches!(self.file[it].kind, StmtKind::YieldReturn(_)))
    }

    /// Whether `expr`, a string or number, is the same in each round of `stmt`, whose effects are
    /// `round`. Declines if it is not, or comes from a call that cannot be read.
    pub(super) fn invariant(
        &self,
        expr: ExprId,
        stmt: StmtId,
        round: &Effects,
    ) -> Result<Proof, Declined> {
        const VARIES: &str = "it differs from round to round";
        if self.is_constant(expr) {
            return Ok(Ok(()));
        }
        let (file, inside) = (self.file, self.file.exprs_in(expr));
        let is_inner = |it: Node| matches!(it, Node::Expr(it) if self.local_of(it).is_some() && !self.is_known_before(it, stmt));
        let own = self.effects_where(expr, |it| !is_inner(it));
        let has_call = inside
            .iter()
            .any(|&it| matches!(file[it].kind, ExprKind::Call(_) | ExprKind::Invoke { .. }));
        require(
            self.is_plain(expr) && own.writes.is_empty() && (own.is_pure() || !has_call),
            VARIES,
        )?;
        let mut proof = self.pure(&own).and(self.unchanged(own.reads.keys(), round, VARIES)?);
        for inner in inside.into_iter().filter(|&it| is_inner(it.into())) {
            let earlier = |&value: &ExprId| file.range(value).end < file.range(inner).start;
            let value = self.origin(inner).filter(earlier).ok_or(Declined::because(VARIES))?;
            proof = proof.and(self.invariant(value, stmt, round)?);
        }
        Ok(proof)
    }

    /// Whether `expr` is made of literals and constants, and so means the same anywhere in its class.
    pub(super) fn is_constant(&self, expr: ExprId) -> bool {
        let is_named_constant = |name| match self.semantics.target(name) {
            Target::Field(field) => {
                let modifiers = self.project[field].modifiers;
                matches!(self.file[name].kind, ExprKind::Name(_) | ExprKind::Member { .. })
                    && modifiers.has(Modifiers::STATIC)
                    && modifiers.has(Modifiers::FINAL)
                    && self.project[field].initializer.is_some()
                    && self.is_plain(name)
            }
            _ => self.is_option(name),
        };
        // A null has no type of its own, and `nameof` needs its variable in scope.
        let is_bound_to_its_place = |part| {
            shapes::is_literal(self.file, part, Literal::Null)
                || self.file.text(part).starts_with("nameof")
        };
        self.is_constant_with(expr, &|name| is_named_constant(name).then(Vec::new))
            && !self.file.exprs_in(expr).into_iter().any(is_bound_to_its_place)
    }

    /// Whether `expr` names an option of a regular expression.
    pub(super) fn is_option(&self, expr: ExprId) -> bool {
        matches!(self.file[self.file.peel(expr)].kind, ExprKind::Member { object, .. }
            if ["Pattern", "RegexOptions"].iter().any(|flags| self.names_type(object, flags)))
    }

    /// The statement in which `lambda` is called for each element, and after which it is not.
    fn runs_for_each(&self, lambda: ExprId) -> Option<StmtId> {
        matches!(self.file[lambda].kind, ExprKind::Lambda(_)).then_some(())?;
        let mut link = shapes::link(self.file, self.parent_expr(lambda)?)?;
        let is_sequence = !self.element_type(link.receiver).is_unknown() || self.is_operator(&link);
        if !is_sequence || !self.semantics.library_member(link.expr)?.has(Fact::Each) {
            return None;
        }
        // A stage puts its lambda off, and the end of the pipeline has called it for the last time.
        while self.semantics.library_member(link.expr)?.has(Fact::View(Operand::This)) {
            match (self.link_on(link.expr), self.parents.of(link.expr)) {
                (Some(next), _) => link = next,
                (None, Some(Node::Stmt(stmt))) => {
                    return matches!(self.file[stmt].kind, StmtKind::ForEach { .. })
                        .then_some(stmt);
                }
                _ => return None,
            }
        }
        let stmt = self.parents.statement_of(link.expr)?;
        let is_plain = self.siblings(stmt).is_some() && !self.is_loop(stmt);
        let is_initializer = self.file[self.method_of(stmt)?].kind == MethodKind::Initializer;
        (is_plain && !is_initializer && self.runs_once(link.expr)).then_some(stmt)
    }
}
