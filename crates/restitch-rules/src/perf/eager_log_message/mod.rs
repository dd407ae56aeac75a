//! A log message is put together even when its level is switched off.

mod loggers;

use restitch_analysis::Effects;
use restitch_core::{Declined, Fix, Language};
use restitch_ir::{ExprId, ExprKind, Node, StmtId, StmtKind};

use super::proof::{Proof, finish};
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
    let is_last_effect = call.args.iter().all(|&it| spot.effects(it).writes.is_empty());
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
    parts.iter().any(is_computed) || spot.pick(false, has_values)
}

fn rewrite(
    spot: &Spot,
    mut patch: Patch,
    call: &Link,
    parts: &[ExprId],
    guard: &loggers::Guard,
) -> Result<Fix, Declined> {
    require(spot.is_path(call.receiver), "its logger would be fetched twice")?;
    let kept = side_effects(spot, parts);
    let is_skipped = |it: Node| !kept.iter().any(|&moved| spot.contains(moved, it));
    let message = parts.iter().filter(|&&it| Some(it) != guard.level);
    let skipped =
        message.fold(Effects::default(), |all, &it| all.and(spot.effects_where(it, is_skipped)));
    let mut proof = spot.skippable(&skipped).and(guard.proof.clone());
    let mut lines = String::new();
    for &effect in &kept {
        proof = proof.and(movable(spot, effect, call.receiver, &kept)?);
        let ty = match spot.file.language() {
            Language::Java => patch.spell(spot.semantics.type_of(effect)),
            Language::CSharp => Some("var".to_owned()),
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
    finish(patch, "Build the message only if it is logged", proof)
}

/// The outermost parts of the arguments that must still run.
fn side_effects(spot: &Spot, parts: &[ExprId]) -> Vec<ExprId> {
    let mut kept = Vec::new();
    for &arg in parts {
        spot.file.walk(arg, &mut |node| {
            let Node::Expr(expr) = node else { return true };
            if matches!(spot.file[expr].kind, ExprKind::Lambda(_)) {
                return false;
            }
            let is_kept = !Effects::of_operations(&spot.semantics, [node]).writes.is_empty();
            kept.extend(is_kept.then_some(expr));
            !is_kept
        });
    }
    kept
}

/// Whether `effect` can run before the logger and the parts of the message that now precede it.
fn movable(
    spot: &Spot,
    effect: ExprId,
    logger: ExprId,
    kept: &[ExprId],
) -> Result<Proof, Declined> {
    require(spot.runs_once(effect), "an argument has a side effect on some paths only")?;
    let is_skipped = |it: Node| !kept.iter().any(|&moved| spot.contains(moved, it));
    let earlier = spot.evaluated_before(effect).into_iter();
    let earlier = earlier.fold(spot.effects(logger), |all, it| {
        all.and(spot.effects_where(it, is_skipped)).and(Effects::of_printing(&spot.semantics, it))
    });
    spot.unchanged(
        earlier.reads.keys(),
        &spot.effects(effect),
        "an argument changes what an earlier one reads",
    )
}
