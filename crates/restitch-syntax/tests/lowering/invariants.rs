//! What must hold of every lowered file.

use restitch_core::TextRange;
use restitch_ir::{BinaryOp, ExprId, ExprKind, File, Node, Parents, Pattern, StmtKind, UnaryOp};

pub(crate) fn broken(file: &File) -> Vec<(&'static str, TextRange)> {
    let exprs = file.exprs.iter().map(|(id, _)| Node::Expr(id));
    let nodes = exprs.chain(file.stmts.iter().map(|(id, _)| Node::Stmt(id)));
    let ranges =
        nodes.clone().map(|node| file.range(node)).chain(file.syntax_errors.iter().copied());
    let ranges = ranges.chain(file.methods.iter().map(|(_, method)| method.range));
    let ranges = ranges.chain(file.types.iter().map(|(_, ty)| ty.range));
    if ranges.into_iter().any(|range| file.source.text().get(range.as_usize()).is_none()) {
        return vec![("a range splits a character", TextRange::default())];
    }
    if !file.syntax_errors.is_empty() {
        return Vec::new();
    }
    let parents = Parents::new(file);
    let fault = |node| Some((fault(file, &parents, node)?, file.range(node)));
    nodes.filter_map(fault).collect()
}

fn fault(file: &File, parents: &Parents, node: Node) -> Option<&'static str> {
    let Some(parent) = parents.of(node) else {
        return (!is_root(file, node)).then_some("outside any method");
    };
    if !file.range(parent).contains(file.range(node)) && !is_constructor_call(file, node) {
        return Some("outside its parent");
    }
    let Node::Expr(expr) = node else { return None };
    match file[expr].kind {
        ExprKind::Local(local) if file[local].name != file.text(expr).trim_start_matches('@') => {
            Some("not its local's name")
        }
        _ => binds_too_loosely(file, expr).then_some("wrong precedence"),
    }
}

fn is_root(file: &File, node: Node) -> bool {
    file.methods.iter().any(|(_, method)| {
        method.body.map(Node::Stmt) == Some(node)
            || method.params.iter().any(|param| param.default.map(Node::Expr) == Some(node))
    })
}

fn is_constructor_call(file: &File, node: Node) -> bool {
    matches!(node, Node::Stmt(stmt) if matches!(file[stmt].kind,
        StmtKind::Expr(expr) if matches!(file[expr].kind, ExprKind::ConstructorCall { .. })))
}

/// Whether an operand would need parentheses to stand where the parser put it.
fn binds_too_loosely(file: &File, expr: ExprId) -> bool {
    let own = strength(file, expr);
    let weaker = |operand| strength(file, operand) < own;
    match &file[expr].kind {
        ExprKind::Binary { op: BinaryOp::Coalesce, left, right } => {
            strength(file, *left) <= own || weaker(*right)
        }
        ExprKind::Binary { left, right, .. } => weaker(*left) || strength(file, *right) <= own,
        ExprKind::Is { value, pattern } => weaker(*value) || swallows_operator(file, pattern),
        ExprKind::Conditional { condition, .. } => strength(file, *condition) <= own,
        ExprKind::Assign { target, .. } => strength(file, *target) < 13,
        ExprKind::Call(call) => call.receiver.is_some_and(weaker),
        ExprKind::Member { object: operand, .. }
        | ExprKind::Index { object: operand, .. }
        | ExprKind::Invoke { callee: operand, .. }
        | ExprKind::Unary { operand, .. }
        | ExprKind::Cast { value: operand, .. }
        | ExprKind::As { value: operand, .. }
        | ExprKind::Await(operand) => weaker(*operand),
        _ => false,
    }
}

fn swallows_operator(file: &File, pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Constant(value) | Pattern::Relational(_, value) => strength(file, *value) < 10,
        Pattern::Not(inner) => swallows_operator(file, inner),
        Pattern::And(pair) | Pattern::Or(pair) => swallows_operator(file, &pair[1]),
        _ => false,
    }
}

fn strength(file: &File, expr: ExprId) -> u8 {
    match file[expr].kind {
        ExprKind::Assign { .. } => 0,
        ExprKind::Conditional { .. } => 1,
        ExprKind::Binary { op, .. } => match op {
            BinaryOp::Coalesce => 2,
            BinaryOp::Or => 3,
            BinaryOp::And => 4,
            BinaryOp::BitOr => 5,
            BinaryOp::BitXor => 6,
            BinaryOp::BitAnd => 7,
            BinaryOp::Eq | BinaryOp::Ne => 8,
            BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge => 9,
            BinaryOp::Shift => 10,
            BinaryOp::Add | BinaryOp::Sub => 11,
            BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem => 12,
        },
        ExprKind::Is { .. } | ExprKind::As { .. } => 9,
        ExprKind::Unary {
            op: UnaryOp::PostIncrement | UnaryOp::PostDecrement | UnaryOp::AssertNotNull,
            ..
        } => 14,
        ExprKind::Unary { .. } | ExprKind::Cast { .. } | ExprKind::Await(_) => 13,
        _ => 14,
    }
}
