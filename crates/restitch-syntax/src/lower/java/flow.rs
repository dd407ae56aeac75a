//! Java's pattern variables are in scope only where their test is known to have matched. Elsewhere
//! the same name means a field. (C#'s stay in scope, so no C# condition has variables here.)

use restitch_ir::{
    BinaryOp, ExprId, ExprKind, File, Literal, LocalId, Name, Pattern, StmtId, StmtKind, UnaryOp,
};

use crate::lower::Lowerer;
use crate::tree::Node;

#[derive(Clone, Copy)]
pub(in crate::lower) struct Condition {
    pub(in crate::lower) expr: ExprId,
    has_variables: bool,
}

impl Lowerer {
    pub(in crate::lower) fn condition(
        &mut self,
        parent: Node<'_>,
        node: Option<Node<'_>>,
    ) -> Condition {
        let before = self.type_tests;
        let expr = self.expr_in(parent, node);
        Condition { expr, has_variables: self.type_tests != before }
    }

    /// Lowers code that runs only when `condition` came out as `outcome`.
    pub(in crate::lower) fn assuming<T>(
        &mut self,
        condition: Condition,
        outcome: bool,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> T {
        if !condition.has_variables {
            return lower(self);
        }
        self.scoped(|this| {
            this.bind_when(condition, outcome);
            lower(this)
        })
    }

    pub(in crate::lower) fn bind_after_if(
        &mut self,
        condition: Condition,
        then: StmtId,
        otherwise: Option<StmtId>,
    ) {
        if condition.has_variables {
            let then_completes = completes(&self.file, then);
            if then_completes != otherwise.is_none_or(|stmt| completes(&self.file, stmt)) {
                self.bind_when(condition, then_completes);
            }
        }
    }

    pub(in crate::lower) fn bind_after_loop(&mut self, condition: Condition, body: StmtId) {
        if condition.has_variables && !breaks(&self.file, body, None) {
            self.bind_when(condition, false);
        }
    }

    pub(super) fn bind_when(&mut self, condition: Condition, outcome: bool) {
        let mut variables = Vec::new();
        matched_variables(&self.file, condition.expr, outcome, &mut variables);
        for local in variables {
            self.scopes.bind(self.file[local].name, Some(local));
        }
    }
}

fn matched_variables(file: &File, condition: ExprId, outcome: bool, found: &mut Vec<LocalId>) {
    match (&file[condition].kind, outcome) {
        (ExprKind::Paren(inner), _) => matched_variables(file, *inner, outcome, found),
        (ExprKind::Unary { op: UnaryOp::Not, operand }, _) => {
            matched_variables(file, *operand, !outcome, found);
        }
        (ExprKind::Binary { op: BinaryOp::And, left, right }, true)
        | (ExprKind::Binary { op: BinaryOp::Or, left, right }, false) => {
            matched_variables(file, *left, outcome, found);
            matched_variables(file, *right, outcome, found);
        }
        (ExprKind::Is { pattern, .. }, true) => pattern_variables(pattern, found),
        _ => {}
    }
}

fn pattern_variables(pattern: &Pattern, found: &mut Vec<LocalId>) {
    match pattern {
        Pattern::Any(binding) => found.extend(binding),
        Pattern::Object { binding, parts, .. } => {
            found.extend(binding);
            parts.iter().for_each(|(_, part)| pattern_variables(part, found));
        }
        _ => {}
    }
}

/// Whether `stmt` "can complete normally", in the language's own sense.
fn completes(file: &File, stmt: StmtId) -> bool {
    let last_completes = |stmts: &[StmtId]| stmts.last().is_none_or(|&last| completes(file, last));
    let loop_ends = |condition: Option<ExprId>, body| {
        let is_true =
            |test| matches!(file[file.peel(test)].kind, ExprKind::Literal(Literal::Bool(true)));
        !condition.is_none_or(is_true) || breaks(file, body, None)
    };
    match &file[stmt].kind {
        StmtKind::Return(_)
        | StmtKind::Throw(_)
        | StmtKind::Break(_)
        | StmtKind::Continue(_)
        | StmtKind::Yield(_) => false,
        StmtKind::Block(stmts) => last_completes(stmts),
        StmtKind::Lock { body, .. } => completes(file, *body),
        StmtKind::Labeled { label, body } => {
            completes(file, *body) || breaks(file, *body, Some(*label))
        }
        StmtKind::If { then, otherwise: Some(otherwise), .. } => {
            completes(file, *then) || completes(file, *otherwise)
        }
        StmtKind::While { condition, body } | StmtKind::DoWhile { body, condition } => {
            loop_ends(Some(*condition), *body)
        }
        StmtKind::For(parts) => loop_ends(parts.condition, parts.body),
        StmtKind::Try(parts) => {
            let mut bodies = parts.catches.iter().map(|catch| catch.body).chain([parts.body]);
            bodies.any(|body| completes(file, body))
                && parts.finally.is_none_or(|finally| completes(file, finally))
        }
        StmtKind::Switch(switch) => {
            let last = switch.cases.len().saturating_sub(1);
            !switch.cases.iter().any(|case| case.is_default)
                || switch.cases.iter().enumerate().any(|(index, case)| {
                    ((index == last || !case.falls_through) && last_completes(&case.body))
                        || case.body.iter().any(|&stmt| breaks(file, stmt, None))
                })
        }
        _ => true,
    }
}

/// Whether `body` holds a `break` for `label`, or without one, for the statement around it.
fn breaks(file: &File, body: StmtId, label: Option<Name>) -> bool {
    let mut found = false;
    file.walk(body, &mut |node| {
        let restitch_ir::Node::Stmt(stmt) = node else { return false };
        match file[stmt].kind {
            StmtKind::Break(target) => found |= target == label,
            StmtKind::While { .. }
            | StmtKind::DoWhile { .. }
            | StmtKind::For(_)
            | StmtKind::ForEach { .. }
            | StmtKind::Switch(_) => return label.is_some(),
            _ => {}
        }
        !found
    });
    found
}
