//! Definite assignment under a new short circuit: `s != null && s.Length is var n` may leave `n` unset.

use restitch_ir::{BinaryOp, ExprId, ExprKind, Node, StmtKind, UnaryOp};

use crate::site::Site;

/// Whether the code still compiles once `skipped`, parts of `whole`, are sure to have run only if
/// `whole` is `result`.
pub(super) fn stays_assigned(site: &Site, whole: ExprId, result: bool, skipped: &[ExprId]) -> bool {
    let declared = skipped.iter().flat_map(|&part| site.declared_in(part));
    let written = skipped
        .iter()
        .flat_map(|&part| site.file.exprs_in(part))
        .filter(|&expr| site.is_written(expr))
        .filter_map(|expr| site.local_of(expr))
        .filter(|&local| !matches!(site.declaration_of(local), Some((_, Some(_)))));
    let is_earlier = |it: ExprId| site.file.range(it).start < site.file.range(whole).end;
    let mut uses = declared.chain(written).flat_map(|local| site.uses_of(local));
    uses.all(|it| is_earlier(it) || follows(site, whole, result, it))
}

/// Whether `later` is reached only after `condition` was `result`.
fn follows(site: &Site, condition: ExprId, result: bool, later: ExprId) -> bool {
    let file = site.file;
    match site.parents.of(condition) {
        Some(Node::Expr(outer)) => match file[outer].kind {
            ExprKind::Paren(_) => follows(site, outer, result, later),
            ExprKind::Unary { op: UnaryOp::Not, .. } => follows(site, outer, !result, later),
            ExprKind::Binary { op, .. }
                if op == if result { BinaryOp::And } else { BinaryOp::Or } =>
            {
                site.contains(outer, later) || follows(site, outer, result, later)
            }
            ExprKind::Conditional { condition: asked, then, otherwise } if asked == condition => {
                site.contains(if result { then } else { otherwise }, later)
            }
            _ => false,
        },
        Some(Node::Stmt(stmt)) => match file[stmt].kind {
            StmtKind::If { then, otherwise, .. } => {
                let (taken, other) =
                    if result { (Some(then), otherwise) } else { (otherwise, Some(then)) };
                taken.is_some_and(|it| site.contains(it, later))
                    || other.is_some_and(|it| !site.completes(it) && !site.contains(it, later))
            }
            _ => result && site.loop_body(stmt).is_some_and(|body| site.contains(body, later)),
        },
        None => false,
    }
}
