//! A site, with the questions about types and values that the families share.

use std::ops::Deref;

use restitch_analysis::{
    Analysis, Class, FileId, MethodId, Semantics, SpeedList, Target, Trait, Type,
};
use restitch_core::LanguageLevel;
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, LocalId, Modifiers, Name, Node, StmtId, StmtKind, UnaryOp,
};

use super::shapes::{self, Link};
use crate::fault_text::quote;
use crate::site::Site;

pub(super) struct Spot<'a>(Site<'a>, Purpose);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// To learn whether there is a fix at all. What costs a reading of the whole file can wait.
    Check,
    Fix,
}

impl<'a> Deref for Spot<'a> {
    type Target = Site<'a>;

    fn deref(&self) -> &Site<'a> {
        &self.0
    }
}

impl<'a> Spot<'a> {
    /// Moves `last` to `expr` of the same file, keeping what it has worked out already.
    pub(super) fn visit<'s>(
        last: &'s mut Option<Self>,
        analysis: &'a Analysis,
        file: FileId,
        expr: ExprId,
        level: LanguageLevel,
        purpose: Purpose,
    ) -> Option<&'s Self> {
        let Some(Self(site, _)) = last else {
            *last = Site::at(analysis, file, expr, level).ok().map(|site| Self(site, purpose));
            return last.as_ref();
        };
        let (index, stmt) = (site.method_of(expr)?, site.parents.statement_of(expr)?);
        let member = site.file.member_of(index);
        if site.file[member].has_errors {
            return None;
        }
        (site.expr, site.stmt, site.method) = (expr, stmt, MethodId { file, index });
        if member != site.semantics.member.index {
            site.semantics = Semantics::of(site.project, site.method);
        }
        last.as_ref()
    }

    pub(super) fn is_for_fix(&self) -> bool {
        self.1 == Purpose::Fix
    }

    pub(super) fn quote(&self, expr: ExprId) -> String {
        quote(self.file.text(expr))
    }

    pub(super) fn class(&self, expr: ExprId) -> Class {
        self.semantics.class_of(expr)
    }

    pub(super) fn is_a(&self, expr: ExprId, qualified: &str) -> bool {
        self.project.is_a(self.class(expr), qualified)
    }

    /// Whether `class` is a library type with one of these simple names or keywords.
    pub(super) fn is_one_of(&self, class: Class, names: &[&str]) -> bool {
        let Class::Library(id) = class else { return false };
        let ty = self.project.library().ty(id);
        names.contains(&ty.name.as_str()) || ty.alias.is_some_and(|it| names.contains(&it.as_str()))
    }

    pub(super) fn has_type(&self, expr: ExprId, names: &[&str]) -> bool {
        self.is_one_of(self.class(expr), names)
    }

    pub(super) fn speed_list(&self, list: SpeedList) -> &'a [Name] {
        self.project.library().speed_list(self.file.language(), list)
    }

    pub(super) fn lists_name(&self, list: SpeedList, name: &str) -> bool {
        self.speed_list(list).iter().any(|listed| listed == name)
    }

    pub(super) fn lists_class(&self, list: SpeedList, class: Class) -> bool {
        self.speed_list(list).iter().any(|listed| self.project.is_exactly(class, listed))
    }

    /// Whether `expr` has a type of `list`.
    pub(super) fn has_type_in(&self, list: SpeedList, expr: ExprId) -> bool {
        self.lists_class(list, self.class(expr))
    }

    /// Whether `expr` names one.
    pub(super) fn names_type_in(&self, list: SpeedList, expr: ExprId) -> bool {
        self.semantics.target(expr) == Target::Type && self.has_type_in(list, expr)
    }

    pub(super) fn is_string(&self, expr: ExprId) -> bool {
        self.class(expr) == self.semantics.basics().string
    }

    /// Whether `expr` names this library type.
    pub(super) fn names_type(&self, expr: ExprId, name: &str) -> bool {
        self.semantics.target(expr) == Target::Type && self.has_type(expr, &[name])
    }

    pub(super) fn same_path(&self, a: ExprId, b: ExprId) -> bool {
        self.same_value(a, b) && self.is_path(a)
    }

    /// The places in `node` that name the same thing as `subject`.
    pub(super) fn mentions(&self, node: impl Into<Node>, subject: ExprId) -> Vec<ExprId> {
        let all = self.file.exprs_in(node).into_iter();
        all.filter(|&it| self.file.peel(it) == it && self.same_path(it, subject)).collect()
    }

    pub(super) fn is_plain(&self, expr: ExprId) -> bool {
        self.semantics.is_plain(expr)
    }

    pub(super) fn element_type(&self, expr: ExprId) -> Type {
        self.project.element_type(self.semantics.type_of(expr), self.file.language())
    }

    /// Whether `link` is an operator of LINQ to objects or of a Java stream.
    pub(super) fn is_operator(&self, link: &Link) -> bool {
        let lineage = self.project.lineage(self.class(link.receiver));
        let is_sequence = self.is_a(link.receiver, "java.util.stream.BaseStream")
            || (self.is_a(link.receiver, "System.Collections.Generic.IEnumerable")
                && !self.is_a(link.receiver, "System.Linq.IQueryable"));
        is_sequence
            && self.semantics.library_member(link.expr).is_some()
            && !lineage.iter().any(|above| matches!(above, Class::Foreign(_)))
            && !self.may_skip(link.expr)
    }

    pub(super) fn operator(&self, expr: ExprId, names: &[&str]) -> Option<Link> {
        shapes::named(self.file, expr, names).filter(|link| self.is_operator(link))
    }

    /// The call that puts a sequence in a new list or array, with every element and in order.
    pub(super) fn collected(&self, expr: ExprId) -> Option<Link> {
        let link = self.operator(expr, &["ToList", "ToArray", "toList", "collect"])?;
        let is_list = match link.args[..] {
            [collector] => {
                matches!(&self.file[collector].kind, ExprKind::Call(call) if call.name == "toList"
                    && call.receiver.is_none_or(|it| self.file.text(it) == "Collectors"))
                    && self.semantics.target(collector) == Target::Unknown
            }
            _ => link.args.is_empty(),
        };
        is_list.then_some(link)
    }

    /// The one value that a variable or a final field of this file is given.
    pub(super) fn origin(&self, expr: ExprId) -> Option<ExprId> {
        if let Some(local) = self.local_of(expr) {
            return self.semantics.only_value(local);
        }
        let Target::Field(field) = self.semantics.target(self.file.peel(expr)) else { return None };
        let decl = &self.project[field];
        let is_fixed = field.file == self.method.file && decl.modifiers.has(Modifiers::FINAL);
        decl.initializer.filter(|_| is_fixed).map(|value| self.file.peel(value))
    }

    /// The simple name of the type that [`Self::origin`] creates.
    pub(super) fn created_as(&self, expr: ExprId) -> Option<&'static str> {
        let ExprKind::New(new) = &self.file[self.origin(expr)?].kind else { return None };
        let written = new.ty.as_ref().map(|ty| ty.name);
        let name = written.or_else(|| self.project.class_name(self.class(expr)))?;
        new.body.is_none().then(|| name.as_str().rsplit('.').next()).flatten()
    }

    /// The variable that `expr` initialises, if its statement declares no other.
    pub(super) fn declared_by(&self, expr: ExprId) -> Option<LocalId> {
        let Node::Stmt(stmt) = self.parents.of(expr)? else { return None };
        let StmtKind::Declare { variables, using: None } = &self.file[stmt].kind else {
            return None;
        };
        (variables.len() == 1 && self.siblings(stmt).is_some()).then(|| variables[0].local)
    }

    /// The statement that consists of `expr`, unless it stands in a header or an expression body.
    pub(super) fn as_statement(&self, expr: ExprId) -> Option<StmtId> {
        let stmt = self.parents.statement_of(expr)?;
        let in_header = matches!(self.parents.of(stmt), Some(Node::Stmt(outer))
            if matches!(&self.file[outer].kind, StmtKind::For(parts) if parts.body != stmt));
        (shapes::statement_expr(self.file, stmt) == Some(expr) && !in_header).then_some(stmt)
    }

    /// The call of which `expr` is the receiver.
    pub(super) fn link_on(&self, expr: ExprId) -> Option<Link> {
        let link = shapes::link(self.file, self.parent_expr(expr)?)?;
        (link.receiver == self.with_parens(expr)).then_some(link)
    }

    /// The `!` around `expr`, or else `expr`; and whether there is none.
    pub(super) fn with_not(&self, expr: ExprId) -> (ExprId, bool) {
        match self.parent_expr(expr).map(|parent| (parent, &self.file[parent].kind)) {
            Some((parent, ExprKind::Unary { op: UnaryOp::Not, .. })) => (parent, false),
            _ => (expr, true),
        }
    }

    /// A `comparison` to stand in place of `test`, in parentheses if the code around binds tighter.
    pub(super) fn in_place_of(&self, test: ExprId, comparison: String) -> String {
        let parent = self.parent_expr(test).filter(|_| self.with_parens(test) == test);
        let binds_tighter = parent.is_some_and(|it| match &self.file[it].kind {
            ExprKind::Binary { op, .. } => !matches!(op, BinaryOp::And | BinaryOp::Or),
            ExprKind::Call(call) => call.receiver == Some(test),
            kind => matches!(
                kind,
                ExprKind::Cast { .. }
                    | ExprKind::Is { .. }
                    | ExprKind::As { .. }
                    | ExprKind::Unary { .. }
            ),
        });
        if binds_tighter { format!("({comparison})") } else { comparison }
    }

    pub(super) fn is_concatenation(&self, expr: ExprId) -> bool {
        matches!(self.file[expr].kind, ExprKind::Binary { op: BinaryOp::Add, .. })
            && self.is_string(expr)
    }

    /// The operands of a string concatenation. A numeric sum at its start is one operand.
    pub(super) fn concatenated(&self, expr: ExprId) -> Vec<ExprId> {
        match self.file[expr].kind {
            ExprKind::Binary { left, right, .. } if self.is_concatenation(expr) => {
                [self.concatenated(left), vec![right]].concat()
            }
            _ => vec![expr],
        }
    }

    /// Whether a query provider may get to read the code at the spot.
    pub(super) fn may_be_expression_tree(&self) -> bool {
        let quotes = |outer| match outer {
            Node::Expr(outer) => match self.file[outer].kind {
                ExprKind::Query { source, .. } => !self.contains(source, self.expr),
                ExprKind::Lambda(it) => self.file[it].expression_bodied && !self.is_delegate(outer),
                _ => false,
            },
            Node::Stmt(_) => false,
        };
        self.dialect().has_expression_trees && self.parents.ancestors(self.expr).any(quotes)
    }

    fn is_delegate(&self, lambda: ExprId) -> bool {
        let is_delegate = |ty: Type| self.project.has_trait(ty.class, Trait::Delegate);
        if let Some(local) = self.declared_by(lambda) {
            return is_delegate(self.semantics.local_type(local));
        }
        let Some(link) = self.parent_expr(lambda).and_then(|it| shapes::link(self.file, it)) else {
            return false;
        };
        self.is_operator(&link)
    }
}
