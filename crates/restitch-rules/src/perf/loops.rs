//! The loops around a spot, and what stays the same in them.

use restitch_analysis::{Fact, Target};
use restitch_core::TextRange;
use restitch_ir::{ExprId, ExprKind, File, Literal, MethodKind, Modifiers, Node, StmtId, StmtKind};

use super::effects::Risk;
use super::shapes;
use super::spot::Spot;

/// Operators that have called their lambdas for the last time when they return.
const EAGER: &[&str] = &[
    "All",
    "Any",
    "Count",
    "FindAll",
    "First",
    "FirstOrDefault",
    "ForEach",
    "RemoveAll",
    "Sum",
    "ToArray",
    "ToDictionary",
    "ToHashSet",
    "ToList",
    "allMatch",
    "anyMatch",
    "collect",
    "count",
    "findAny",
    "findFirst",
    "forEach",
    "noneMatch",
    "removeIf",
    "sum",
    "toArray",
    "toList",
];

/// Where a file's loops and lambdas stand: a test that needs neither parents nor types.
pub(super) struct LoopRanges(Vec<TextRange>);

impl LoopRanges {
    pub(super) fn of(file: &File) -> Self {
        use StmtKind::{DoWhile, For, ForEach, While};
        let loops = file.stmts.iter().filter(|(_, stmt)| {
            matches!(stmt.kind, While { .. } | DoWhile { .. } | For(_) | ForEach { .. })
        });
        let lambdas = file.methods.iter().filter(|(_, method)| method.parent.is_some());
        Self(loops.map(|(_, it)| it.range).chain(lambdas.map(|(_, it)| it.range)).collect())
    }

    pub(super) fn cover(&self, range: TextRange) -> bool {
        self.0.iter().any(|outer| outer.contains(range))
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
        let (file, mut found) = (self.file, Vec::new());
        let (mut inner, mut leaves) = (Node::Expr(expr), false);
        for outer in self.parents.ancestors(expr) {
            match outer {
                Node::Stmt(stmt) => match &file[stmt].kind {
                    StmtKind::LocalFunction(_) | StmtKind::LocalType(_) => break,
                    StmtKind::Block(list) => leaves |= self.never_comes_back(list),
                    StmtKind::Return(_) | StmtKind::Throw(_) => leaves = true,
                    StmtKind::ForEach { iterable, .. } if inner == Node::Expr(*iterable) => {}
                    StmtKind::For(parts)
                        if parts.init.iter().any(|&it| inner == Node::Stmt(it)) => {}
                    _ if self.is_loop(stmt) && !std::mem::take(&mut leaves) => {
                        found.push(Loop { stmt: self.with_labels(stmt), is_lambda: false });
                    }
                    _ => {}
                },
                Node::Expr(outer) => match &file[outer].kind {
                    ExprKind::Lambda(_) => {
                        let Some(stmt) = self.runs_for_each(outer) else { break };
                        found.push(Loop { stmt, is_lambda: true });
                        leaves = false;
                    }
                    ExprKind::New(new) if new.body.is_some() => break,
                    ExprKind::Query { .. } => break,
                    _ => {}
                },
            }
            inner = outer;
        }
        found
    }

    pub(super) fn with_labels(&self, mut stmt: StmtId) -> StmtId {
        while let Some(Node::Stmt(outer)) = self.parents.of(stmt)
            && self.is_java()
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

    /// The risk that `expr`, a string or number, differs from one round of `stmt` to the next.
    pub(super) fn variation(&self, expr: ExprId, stmt: StmtId) -> Risk {
        let (file, expr) = (self.file, self.file.peel(expr));
        if self.is_constant(expr) {
            return Risk::None;
        } else if !self.is_plain_value(self.class(expr)) {
            return Risk::Evident;
        }
        let all = |parts: &[ExprId]| Risk::worst(parts.iter().map(|&it| self.variation(it, stmt)));
        match &file[expr].kind {
            ExprKind::Local(_) if !self.is_known_before(expr, stmt) => {
                let earlier = |&value: &ExprId| file.range(value).end < file.range(expr).start;
                self.origin(expr)
                    .filter(earlier)
                    .map_or(Risk::Evident, |it| self.variation(it, stmt))
            }
            ExprKind::Binary { left, right, .. } => all(&[*left, *right]),
            ExprKind::Conditional { condition, then, otherwise } => {
                all(&[*condition, *then, *otherwise])
            }
            ExprKind::Interpolated(holes) => all(holes),
            ExprKind::Call(_) if self.step_effect(expr) == Risk::None => {
                match shapes::link(file, expr) {
                    Some(link) if self.semantics.library_member(expr).is_some() => {
                        let is_static = self.semantics.target(link.receiver) == Target::Type;
                        all(&link.args).max(if is_static {
                            Risk::None
                        } else {
                            all(&[link.receiver])
                        })
                    }
                    Some(link) if matches!(self.semantics.target(expr), Target::Field(_)) => {
                        self.variation_of_path(link.receiver, stmt)
                    }
                    _ => Risk::Evident,
                }
            }
            ExprKind::Index { object, args, .. } if args.len() == 1 => {
                all(&[args[0].value]).max(self.variation_of_path(*object, stmt))
            }
            _ if self.semantics.library_member(expr).is_some() => Risk::Evident,
            _ => self.variation_of_path(expr, stmt),
        }
    }

    /// Whether `expr` is made of literals and constants, and so means the same anywhere in its class.
    pub(super) fn is_constant(&self, expr: ExprId) -> bool {
        let expr = self.file.peel(expr);
        match (&self.file[expr].kind, self.semantics.target(expr)) {
            (ExprKind::Literal(literal), _) => {
                *literal != Literal::Null && !self.file.text(expr).starts_with("nameof")
            }
            (ExprKind::Binary { left, right, .. }, _) => {
                self.is_constant(*left) && self.is_constant(*right)
            }
            (ExprKind::Name(_) | ExprKind::Member { .. }, Target::Field(field)) => {
                let modifiers = self.project[field].modifiers;
                modifiers.has(Modifiers::STATIC)
                    && modifiers.has(Modifiers::FINAL)
                    && self.project[field].initializer.is_some()
                    && self.is_plain_value(self.class(expr))
            }
            (ExprKind::Member { object, .. }, _) => {
                ["Pattern", "RegexOptions"].iter().any(|flags| self.names_type(*object, flags))
            }
            _ => false,
        }
    }

    fn variation_of_path(&self, expr: ExprId, stmt: StmtId) -> Risk {
        if !self.is_known_before(expr, stmt) {
            return Risk::Evident;
        }
        let is_exposed = self.local_of(expr).is_none() && self.suspends(stmt);
        self.change(expr, &self.file.exprs_in(stmt)).max(Risk::possible_if(is_exposed))
    }

    fn never_comes_back(&self, list: &[StmtId]) -> bool {
        list.last().is_some_and(|&last| match self.file[last].kind {
            StmtKind::Return(_) | StmtKind::Throw(_) => true,
            StmtKind::Break(_) => self.jump_target(last).is_some_and(|target| self.is_loop(target)),
            _ => false,
        })
    }

    /// The statement in which `lambda` is called for each element, and after which it is not.
    fn runs_for_each(&self, lambda: ExprId) -> Option<StmtId> {
        let mut link = shapes::link(self.file, self.parent_expr(lambda)?)?;
        let is_sequence = !self.element_type(link.receiver).is_unknown() || self.is_operator(&link);
        if !is_sequence || !self.semantics.library_member(link.expr)?.has(Fact::Each) {
            return None;
        }
        while !EAGER.contains(&link.name) {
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
