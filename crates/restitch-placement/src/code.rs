//! Looking at a member as a report does: by lines and by simple names.

use restitch_analysis::{MethodId, Project, Semantics, Target};
use restitch_core::TextRange;
use restitch_ir::{BinaryOp, ExprId, ExprKind, File, MethodIdx, Name, Node, Parents, StmtKind};

/// A method, accessor or initialiser, with its lambdas and local functions.
pub(crate) struct Member<'a> {
    pub project: &'a Project,
    pub file: &'a File,
    pub semantics: Semantics<'a>,
    /// Parents first, in source order.
    pub exprs: Vec<ExprId>,
    pub parents: Parents,
}

impl<'a> Member<'a> {
    pub(crate) fn new(project: &'a Project, method: MethodId) -> Self {
        let file = &**project.file(method.file);
        let body = file[file.member_of(method.index)].body;
        let exprs = body.map(|body| file.exprs_in(body)).unwrap_or_default();
        let semantics = Semantics::of(project, method);
        Self { project, file, semantics, exprs, parents: Parents::new(file) }
    }

    /// The simple name by which a report would know `expr`, if it is a variable or field.
    pub(crate) fn variable_name(&self, expr: ExprId) -> Option<Name> {
        match self.file[expr].kind {
            ExprKind::Local(local) | ExprKind::Declare(local) => Some(self.file[local].name),
            ExprKind::Name(name) | ExprKind::Member { name, .. } => Some(name),
            _ => None,
        }
    }

    /// Whether `expr` calls `name`, which may be a property or a constructed type.
    pub(crate) fn calls(&self, expr: ExprId, name: &str) -> bool {
        match &self.file[expr].kind {
            ExprKind::Call(call) => call.name == name,
            ExprKind::Member { name: own, .. } | ExprKind::Name(own) => {
                *own == name && self.semantics.target(expr) != Target::Type
            }
            ExprKind::Index { .. } => matches!(name, "Item" | "Chars"),
            ExprKind::New(_) => self.type_name(expr).is_some_and(|ty| ty == name),
            _ => false,
        }
    }

    pub(crate) fn type_name(&self, expr: ExprId) -> Option<&'static str> {
        let written = match &self.file[expr].kind {
            ExprKind::New(new) => new.ty.as_ref().map(|ty| ty.name),
            _ => None,
        };
        let name = written.or_else(|| self.project.class_name(self.semantics.class_of(expr)))?;
        name.as_str().rsplit('.').next()
    }

    pub(crate) fn is_concatenation(&self, expr: ExprId) -> bool {
        let is_string = |expr| self.semantics.class_of(expr) == self.semantics.basics().string;
        match self.file[expr].kind {
            ExprKind::Binary { op: BinaryOp::Add, left, right }
            | ExprKind::Assign { op: Some(BinaryOp::Add), target: left, value: right } => {
                is_string(left) || is_string(right)
            }
            ExprKind::Interpolated(_) => true,
            _ => false,
        }
    }

    /// `expr` without the parentheses, casts and `await` around it.
    pub(crate) fn uncast(&self, expr: ExprId) -> ExprId {
        match self.file[self.file.peel(expr)].kind {
            ExprKind::Cast { value, .. } | ExprKind::Await(value) => self.uncast(value),
            _ => self.file.peel(expr),
        }
    }

    /// The expression around `expr`, past parentheses.
    pub(crate) fn user_of(&self, expr: ExprId) -> Option<ExprId> {
        let Node::Expr(parent) = self.parents.of(expr)? else { return None };
        if self.file.peel(parent) == parent { Some(parent) } else { self.user_of(parent) }
    }

    pub(crate) fn reads_alike(&self, a: ExprId, b: ExprId) -> bool {
        let words =
            |expr| self.file.text(self.uncast(expr)).trim_start_matches("this.").split_whitespace();
        words(a).eq(words(b))
    }

    pub(crate) fn quote(&self, expr: ExprId) -> String {
        restitch_core::quote(self.file.text(expr))
    }

    /// The variable or field that takes the value of `expr`.
    pub(crate) fn stored_in(&self, expr: ExprId) -> Option<Name> {
        match self.parents.of(expr)? {
            Node::Stmt(stmt) => {
                let StmtKind::Declare { variables, .. } = &self.file[stmt].kind else {
                    return None;
                };
                Some(self.file[variables.iter().find(|it| it.value == Some(expr))?.local].name)
            }
            Node::Expr(parent) => match self.file[parent].kind {
                ExprKind::Assign { target, value, .. } if value == expr => {
                    self.variable_name(target)
                }
                ExprKind::Conditional { condition, .. } if condition != expr => {
                    self.stored_in(parent)
                }
                ExprKind::Paren(_)
                | ExprKind::Cast { .. }
                | ExprKind::As { .. }
                | ExprKind::Await(_)
                | ExprKind::Binary { op: BinaryOp::Coalesce, .. } => self.stored_in(parent),
                _ => None,
            },
        }
    }

    /// How far `expr` lies from `lines`: 0 on them, 1 in an expression that reaches them, as
    /// compilers give a whole statement its first line, and more the further away it is.
    pub(crate) fn distance(&self, expr: ExprId, lines: TextRange) -> u32 {
        let enclosing = self.parents.ancestors(expr).take_while(|node| match node {
            Node::Expr(_) => true,
            Node::Stmt(stmt) => matches!(
                self.file[*stmt].kind,
                StmtKind::Declare { .. } | StmtKind::Expr(_) | StmtKind::Return(_)
            ),
        });
        let range = self.file[expr].range;
        if range.overlaps(lines) {
            0
        } else if enclosing.last().is_some_and(|node| self.file.range(node).overlaps(lines)) {
            1
        } else {
            let line = |offset| self.file.source.line_of(offset);
            1 + line(range.start).abs_diff(line(lines.start)).max(1)
        }
    }
}

/// The members, without lambdas and local functions, that have a body.
pub(crate) fn members(file: &File) -> impl Iterator<Item = MethodIdx> {
    let own = file.methods.iter().filter(|(_, it)| it.parent.is_none() && it.body.is_some());
    own.map(|(index, _)| index)
}

/// The code on a line, without white space and comments at its ends.
pub(crate) fn line_code(file: &File, line: u32) -> Option<TextRange> {
    let mut range = file.source.line_range(line)?;
    loop {
        let text = file.source.slice(range);
        let start = range.end - text.trim_start().len() as u32;
        range = TextRange::new(start, start + text.trim().len() as u32);
        let comment_at = |offset| {
            let before = file.comments.partition_point(|comment| comment.start <= offset);
            file.comments[..before].last().filter(|comment| comment.contains_offset(offset))
        };
        if range.is_empty() {
            return None;
        } else if let Some(comment) = comment_at(range.start) {
            range.start = comment.end.min(range.end);
        } else if let Some(comment) = comment_at(range.end - 1) {
            range.end = comment.start;
        } else {
            return Some(range);
        }
    }
}

/// Code free of its layout, as a finding's subject.
pub(crate) fn compact(file: &File, range: TextRange) -> String {
    file.source.slice(range).split_whitespace().flat_map(str::chars).take(200).collect()
}
