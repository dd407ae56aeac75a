//! The place that a rewrite starts from, and the questions that all rewrites ask about it.

mod flow;
mod level;
mod values;

use restitch_analysis::{Analysis, FileId, MethodId, Project, Semantics};
use restitch_core::{Declined, Finding, Language, LanguageLevel};
use restitch_ir::{ExprId, File, MethodIdx, Node, Parents, StmtId, StmtKind};

pub(crate) struct Site<'a> {
    pub(crate) analysis: &'a Analysis,
    pub(crate) project: &'a Project,
    pub(crate) file: &'a File,
    pub(crate) parents: Parents,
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

impl<'a> Site<'a> {
    pub(crate) fn new(
        analysis: &'a Analysis,
        finding: &Finding,
        level: LanguageLevel,
    ) -> Result<Self, Declined> {
        let (project, location) = (analysis.project(), &finding.location);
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
        let index = method_around(file, &parents, expr.into());
        let (Some(index), Some(stmt)) = (index, parents.statement_of(expr)) else {
            return Err(Declined::because("it is outside any method body"));
        };
        if file[file.member_of(index)].has_errors {
            return Err(Declined::because("its method has a syntax error"));
        }
        let method = MethodId { file: file_id, index };
        let semantics = Semantics::of(project, method);
        Ok(Self { analysis, project, file, parents, semantics, expr, stmt, method, level })
    }

    pub(crate) fn is_java(&self) -> bool {
        self.file.language() == Language::Java
    }

    /// The innermost method, lambda or local function whose body holds `node`.
    pub(crate) fn method_of(&self, node: impl Into<Node>) -> Option<MethodIdx> {
        method_around(self.file, &self.parents, node.into())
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
                restitch_ir::ExprKind::Switch(switch) => switch,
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

    pub(crate) fn contains(&self, outer: impl Into<Node>, inner: impl Into<Node>) -> bool {
        self.file.range(outer).contains(self.file.range(inner))
    }
}

fn method_around(file: &File, parents: &Parents, node: Node) -> Option<MethodIdx> {
    std::iter::once(node).chain(parents.ancestors(node)).find_map(|node| {
        let Node::Stmt(stmt) = node else { return None };
        if !matches!(file[stmt].kind, StmtKind::Block(_)) {
            return None;
        }
        file.methods.iter().find(|(_, method)| method.body == Some(stmt)).map(|(id, _)| id)
    })
}
