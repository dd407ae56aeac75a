//! Definite assignment under a new short circuit: `s != null && s.Length is var n` may leave `n` unset.

use restitch_analysis::body::{Mark, Visit};
use restitch_ir::{ExprId, ExprKind, UnaryOp};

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
    let condition = site.file.peel(condition);
    if let ExprKind::Unary { op: UnaryOp::Not, operand } = site.file[condition].kind {
        return follows(site, operand, !result, later);
    }
    site.is_established(later, &|mark| match mark == Mark::Finds(condition, result) {
        true => Visit::Turn,
        false => Visit::GoOn,
    })
}
