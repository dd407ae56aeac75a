//! A log message is put together even when its level is switched off.

mod loggers;

use restitch_core::{Declined, Fix};
use restitch_ir::{ExprId, ExprKind, Node, StmtId, StmtKind};

use super::effects::{Risk, review_if};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "eager-log-message",
        "A log message is built even when it is not logged",
        include_str!("page.md"),
    ),
    reported: Reported::OnlyIfHot,
    is_candidate: |file, expr| shapes::is_call(file, expr, loggers::METHODS),
    examine,
};

fn examine(spot: &Spot) -> Option<Waste> {
    let call = shapes::link(spot.file, spot.expr)?;
    let stmt = spot.as_statement(call.expr)?;
    let mut patch = Patch::new(spot);
    let guard = loggers::guard(spot, &call, &mut patch)?;
    let prepared = prepared_message(spot, &call, stmt);
    let parts: Vec<_> = prepared.into_iter().chain(call.args.iter().copied()).collect();
    if is_guarded(spot, stmt) || !is_costly(spot, &call, &parts) {
        return None;
    }
    let fix = rewrite(spot, patch, &call, &parts, &guard);
    Some(Waste::new("the message is built even when it is not logged", fix).related(parts))
}

/// The value of a variable that the statement before declares for this call alone.
fn prepared_message(spot: &Spot, call: &Link, stmt: StmtId) -> Option<ExprId> {
    let (siblings, at) = spot.siblings(stmt)?;
    let StmtKind::Declare { variables, .. } = &spot.file[siblings[at.checked_sub(1)?]].kind else {
        return None;
    };
    let value = variables.first()?.value?;
    let uses = spot.uses_of(spot.declared_by(value)?);
    let is_private = !uses.is_empty()
        && uses.iter().all(|&it| call.args.iter().any(|&arg| spot.contains(arg, it)))
        && spot.declared_in(value).iter().all(|&it| spot.file[it].method != spot.method.index);
    let is_last_effect = call.args.iter().all(|&it| spot.effect(it) != Risk::Evident);
    (is_private && is_last_effect && spot.is_string(value)).then_some(value)
}

fn is_guarded(spot: &Spot, stmt: StmtId) -> bool {
    let asks_level = |it: StmtId| {
        let StmtKind::If { condition, .. } = spot.file[it].kind else { return false };
        let text = spot.file.text(spot.origin(condition).unwrap_or(condition));
        loggers::is_level_test(text)
    };
    spot.enclosing(stmt).into_iter().any(|outer| {
        let has_left = |&it: &StmtId| {
            spot.file.range(it).end <= spot.file.range(stmt).start
                && asks_level(it)
                && matches!(spot.file[it].kind, StmtKind::If { then, .. } if !spot.completes(then))
        };
        asks_level(outer) || spot.statements(outer).iter().any(has_left)
    })
}

/// .NET's logging methods take their values in a new array, boxed.
fn is_costly(spot: &Spot, call: &Link, parts: &[ExprId]) -> bool {
    let is_computed = |&arg: &ExprId| match spot.file[spot.file.peel(arg)].kind {
        ExprKind::Call(_)
        | ExprKind::Interpolated(_)
        | ExprKind::New(_)
        | ExprKind::Array { .. } => true,
        ExprKind::Binary { .. } => !spot.is_constant(arg),
        _ => false,
    };
    let message = call.args.iter().position(|&it| spot.is_string(it));
    let has_values = message.is_some_and(|at| at + 1 < call.args.len());
    parts.iter().any(is_computed) || (has_values && !spot.is_java())
}

fn rewrite(
    spot: &Spot,
    mut patch: Patch,
    call: &Link,
    parts: &[ExprId],
    guard: &loggers::Guard,
) -> Result<Fix, Declined> {
    require(spot.path(call.receiver).is_some(), "its logger would be fetched twice")?;
    let (kept, risk) = side_effects(spot, parts);
    let mut lines = String::new();
    for &effect in &kept {
        check_movable(spot, effect, &kept)?;
        let ty = if spot.is_java() {
            patch.spell(spot.semantics.type_of(effect))
        } else {
            Some("var".to_owned())
        };
        let Some(ty) = ty else {
            return Err(Declined::because(
                "an argument has a side effect, and its type is not known",
            ));
        };
        let name = patch.fresh_name(&["logged"]);
        lines += &format!("{ty} {name} = {};\n", patch.code(effect));
        patch.replace(spot.with_parens(effect), &name);
    }
    let header = lines + &patch.layout.header("if", &guard.test);
    patch.wrap(spot.parents.statement_of(parts[0]).unwrap_or(spot.stmt), spot.stmt, &header, "")?;
    let safety = risk.grade("an argument has a side effect")?.max(review_if(guard.is_presumed));
    patch.finish("Build the message only if it is logged", safety)
}

/// The outermost parts of the arguments that must still run, and the risk in skipping the rest.
fn side_effects(spot: &Spot, parts: &[ExprId]) -> (Vec<ExprId>, Risk) {
    let (mut kept, mut risk) = (Vec::new(), Risk::None);
    for &arg in parts {
        spot.file.walk(arg, &mut |node| {
            let Node::Expr(expr) = node else { return true };
            let printed = match &spot.file[expr].kind {
                ExprKind::Lambda(_) => {
                    risk = risk.max(spot.effect(expr));
                    return false;
                }
                ExprKind::Interpolated(holes) => holes.to_vec(),
                _ if spot.is_concatenation(expr) => spot.concatenated(expr),
                ExprKind::Call(it) => it.args.iter().map(|arg| arg.value).collect(),
                _ => Vec::new(),
            };
            // Printing an object runs its `toString`.
            risk = risk.max(Risk::possible_if(
                printed.iter().any(|&it| !spot.is_plain_value(spot.class(it))),
            ));
            match spot.step_effect(expr) {
                Risk::Evident => kept.push(expr),
                step => risk = risk.max(step),
            }
            kept.last() != Some(&expr)
        });
    }
    (kept, risk)
}

/// Whether `effect` can run before the parts of the message that now precede it.
fn check_movable(spot: &Spot, effect: ExprId, kept: &[ExprId]) -> Result<(), Declined> {
    require(spot.runs_once(effect), "an argument has a side effect on some paths only")?;
    let steps = spot.file.exprs_in(effect);
    let earlier = spot.evaluated_before(effect).into_iter().flat_map(|it| spot.file.exprs_in(it));
    let mut skipped = earlier.filter(|&it| !kept.iter().any(|&moved| spot.contains(moved, it)));
    let is_affected = |it: ExprId| {
        let changed = shapes::written(spot.file, effect)
            .or_else(|| shapes::link(spot.file, effect).map(|it| it.receiver));
        let is_own_code = matches!(spot.file[it].kind, ExprKind::Call(_))
            && spot.semantics.library_member(it).is_none();
        changed.is_some_and(|changed| spot.same_path(it, changed) || spot.reaches(it, changed))
            || (is_own_code && shapes::written(spot.file, effect).is_none())
            || (spot.path(it).is_some() && spot.change(it, &steps) == Risk::Evident)
    };
    require(!skipped.any(is_affected), "an argument changes what an earlier one reads")
}
