//! The place that a rewrite starts from, and the questions that all rewrites ask about it.

mod callers;
mod dialect;
mod level;
mod order;
mod proof;
mod values;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use restitch_analysis::{Analysis, FileId, MethodId, Project, Semantics};
use restitch_core::{Declined, Finding, LanguageLevel, Location};
use restitch_ir::{
    ExprId, ExprKind, File, LocalId, MethodIdx, Name, Node, Parents, StmtId, StmtKind,
};

pub(crate) use callers::mentions_of;
pub(crate) use level::has_nullable_context;
pub(crate) use proof::{Proof, prove};

pub(crate) struct Site<'a> {
    pub(crate) analysis: &'a Analysis,
    pub(crate) project: &'a Project,
    pub(crate) file: &'a File,
    pub(crate) parents: Parents,
    pub(crate) shared: Arc<Shared>,
    /// Of the whole member around `expr`.
    pub(crate) semantics: Semantics<'a>,
    pub(crate) expr: ExprId,
    /// The innermost statement around `expr`.
    pub(crate) stmt: StmtId,
    /// The innermost method, lambda or local function around `expr`.
    pub(crate) method: MethodId,
    /// As the build states it. [`Self::version`] and [`Self::runtime`] fill its gaps.
    pub(crate) level: LanguageLevel,
}

/// What has been worked out about the whole file, for all its sites.
#[derive(Default)]
pub(crate) struct Shared {
    bodies: HashMap<StmtId, MethodIdx>,
    /// In source order.
    locals: OnceLock<Vec<LocalId>>,
    version: OnceLock<u8>,
    /// How many more declarations have `var` than a type.
    pub(crate) var_lead: OnceLock<i32>,
    pub(crate) layout: OnceLock<crate::edit::Layout>,
    /// The identifiers that follow no dot.
    pub(crate) words: OnceLock<HashSet<String>>,
    /// The names of its fields, parameters and locals.
    pub(crate) variables: OnceLock<HashSet<Name>>,
    /// The types that it names without a dot, each with its number of arguments.
    pub(crate) types: OnceLock<HashSet<(Name, usize)>>,
}

impl<'a> Site<'a> {
    pub(crate) fn new(
        analysis: &'a Analysis,
        finding: &Finding,
        level: LanguageLevel,
    ) -> Result<Self, Declined> {
        Self::of(analysis, &finding.location, level)
    }

    pub(crate) fn of(
        analysis: &'a Analysis,
        location: &Location,
        level: LanguageLevel,
    ) -> Result<Self, Declined> {
        let project = analysis.project();
        let Some(file) = project.file_id(&location.file) else {
            return Err(Declined::because("its file was not analysed"));
        };
        let Some(expr) = project.file(file).expr_at(location.range) else {
            return Err(Declined::because("it does not point at one expression"));
        };
        Self::at(analysis, file, expr, level)
    }

    pub(crate) fn at(
        analysis: &'a Analysis,
        file_id: FileId,
        expr: ExprId,
        level: LanguageLevel,
    ) -> Result<Self, Declined> {
        let project = analysis.project();
        let file: &File = project.file(file_id);
        let parents = Parents::new(file);
        let bodies = file.methods.iter().filter_map(|(id, it)| Some((it.body?, id)));
        let shared = file.derived(|_| Shared { bodies: bodies.collect(), ..Shared::default() });
        let index = method_around(&shared.bodies, &parents, expr.into());
        let (Some(index), Some(stmt)) = (index, parents.statement_of(expr)) else {
            return Err(Declined::because("it is outside any method body"));
        };
        if file[file.member_of(index)].has_errors {
            return Err(Declined::because("its method has a syntax error"));
        }
        let method = MethodId { file: file_id, index };
        let semantics = Semantics::of(project, method);
        Ok(Self { analysis, project, file, parents, shared, semantics, expr, stmt, method, level })
    }

    pub(crate) fn is_java(&self) -> bool {
        self.pick(true, false)
    }

    /// The innermost method, lambda or local function whose body holds `node`.
    pub(crate) fn method_of(&self, node: impl Into<Node>) -> Option<MethodIdx> {
        method_around(&self.shared.bodies, &self.parents, node.into())
    }

    /// The body of [`Self::method`].
    pub(crate) fn body(&self) -> StmtId {
        self.file[self.method.index].body.unwrap_or(self.stmt)
    }

    /// From the parent of `node` out to the body of its own method or lambda, and no further.
    pub(crate) fn ancestors(&self, node: impl Into<Node>) -> Vec<Node> {
        let node = node.into();
        let body = self.method_of(node).and_then(|method| self.file[method].body).map(Node::Stmt);
        let up = |&node: &Node| if Some(node) == body { None } else { self.parents.of(node) };
        std::iter::successors(up(&node), up).collect()
    }

    /// The statements among [`Self::ancestors`].
    pub(crate) fn enclosing(&self, node: impl Into<Node>) -> Vec<StmtId> {
        let statement = |node| if let Node::Stmt(stmt) = node { Some(stmt) } else { None };
        self.ancestors(node).into_iter().filter_map(statement).collect()
    }

    /// The expression around `expr`, past parentheses and `!` assertions.
    pub(crate) fn parent_expr(&self, expr: ExprId) -> Option<ExprId> {
        match self.parents.of(self.with_parens(expr)) {
            Some(Node::Expr(parent)) => Some(parent),
            _ => None,
        }
    }

    /// `expr` with the parentheses and `!` assertions around it: the opposite of [`File::peel`].
    pub(crate) fn with_parens(&self, mut expr: ExprId) -> ExprId {
        while let Some(Node::Expr(parent)) = self.parents.of(expr)
            && self.file.peel(parent) != parent
        {
            expr = parent;
        }
        expr
    }

    /// The block or switch section that lists `stmt`, and its position there. `None` for an
    /// unbraced branch, and for a statement in a header.
    pub(crate) fn siblings(&self, stmt: StmtId) -> Option<(&'a [StmtId], usize)> {
        let find = |list: &'a [StmtId]| Some((list, list.iter().position(|&s| s == stmt)?));
        let switch = match self.parents.of(stmt)? {
            Node::Stmt(parent) => match &self.file[parent].kind {
                StmtKind::Block(list) => return find(list),
                StmtKind::Switch(switch) => switch,
                _ => return None,
            },
            Node::Expr(parent) => match &self.file[parent].kind {
                ExprKind::Switch(switch) => switch,
                _ => return None,
            },
        };
        switch.cases.iter().filter(|case| case.falls_through).find_map(|case| find(&case.body))
    }

    /// The same, where a statement without neighbours is a list of one.
    pub(crate) fn list_around(&self, stmt: StmtId) -> (Vec<StmtId>, usize) {
        self.siblings(stmt).map_or((vec![stmt], 0), |(list, at)| (list.to_vec(), at))
    }

    /// The statements of a block, or `stmt` alone if it is none.
    pub(crate) fn statements(&self, stmt: StmtId) -> Vec<StmtId> {
        match &self.file[stmt].kind {
            StmtKind::Block(list) => list.to_vec(),
            _ => vec![stmt],
        }
    }

    /// The statements in `node`, itself included, without those of lambdas and inner methods.
    pub(crate) fn statements_in(&self, node: impl Into<Node>) -> Vec<StmtId> {
        let mut found = Vec::new();
        self.file.walk(node, &mut |node| match node {
            Node::Stmt(stmt) => {
                found.push(stmt);
                !matches!(self.file[stmt].kind, StmtKind::LocalFunction(_) | StmtKind::LocalType(_))
            }
            Node::Expr(expr) => match &self.file[expr].kind {
                ExprKind::Lambda(_) => false,
                ExprKind::New(new) => new.body.is_none(),
                _ => true,
            },
        });
        found
    }

    /// The expressions of `stmt` outside the statements in it.
    pub(crate) fn own_steps(&self, stmt: StmtId) -> Vec<ExprId> {
        let mut steps = Vec::new();
        self.file.for_each_child(stmt, &mut |child| {
            if let Node::Expr(expr) = child {
                steps.extend(self.file.exprs_in(expr));
            }
        });
        steps
    }

    pub(crate) fn is_loop(&self, stmt: StmtId) -> bool {
        self.loop_body(stmt).is_some()
    }

    pub(crate) fn loop_body(&self, stmt: StmtId) -> Option<StmtId> {
        use StmtKind::{DoWhile, For, ForEach, While};
        match &self.file[stmt].kind {
            While { body, .. } | DoWhile { body, .. } | ForEach { body, .. } => Some(*body),
            For(parts) => Some(parts.body),
            _ => None,
        }
    }

    /// Whether `expr` is a link of a chain at or after a `?.`.
    pub(crate) fn may_skip(&self, expr: ExprId) -> bool {
        self.semantics.is_conditional(expr)
    }

    /// The operands of its statement that stand left of `expr`, and so are evaluated before it.
    pub(crate) fn evaluated_before(&self, expr: ExprId) -> Vec<ExprId> {
        let (start, mut earlier) = (self.file.range(expr).start, Vec::new());
        for ancestor in self.parents.ancestors(expr) {
            self.file.for_each_child(ancestor, &mut |child| match child {
                Node::Expr(child) if self.file.range(child).end <= start => earlier.push(child),
                _ => {}
            });
            if let Node::Stmt(stmt) = ancestor {
                // The variable of a `foreach` stands first, but is assigned last.
                if let StmtKind::ForEach { target, .. } = self.file[stmt].kind {
                    earlier.retain(|&operand| operand != target);
                }
                break;
            }
        }
        earlier
    }

    pub(crate) fn contains(&self, outer: impl Into<Node>, inner: impl Into<Node>) -> bool {
        self.file.range(outer).contains(self.file.range(inner))
    }
}

fn method_around(
    bodies: &HashMap<StmtId, MethodIdx>,
    parents: &Parents,
    node: Node,
) -> Option<MethodIdx> {
    std::iter::once(node).chain(parents.ancestors(node)).find_map(|node| match node {
        Node::Stmt(stmt) => bodies.get(&stmt).copied(),
        Node::Expr(_) => None,
    })
}
