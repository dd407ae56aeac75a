//! Whether one effect that needs the value may be left out when there is none.

use restitch_analysis::{Target, Trait};
use restitch_ir::{Call, ExprId, ExprKind, LocalId, MethodKind, Modifiers, StmtKind};

use super::nullable::Value;
use super::siblings::{Coping, is_statement};
use super::suspect::{Source, Suspect};
use super::usage::{Usage, chain_end, is_null, last_name, link};
use super::words;

/// `derived` are the variables that are left out with it.
pub(super) fn can_omit(
    suspect: &Suspect,
    step: ExprId,
    derived: &[LocalId],
    needs_value: &dyn Fn(ExprId) -> bool,
) -> bool {
    let site = suspect.site;
    let can_stay = |target| {
        site.local_of(target).is_some_and(|local| derived.contains(&local))
            || can_stay_unassigned(suspect, target)
    };
    !suspect.could_spin()
        && !adds_to_entry(suspect, step)
        && match &suspect.file[step].kind {
            ExprKind::Assign { target, .. } | ExprKind::Unary { operand: target, .. } => {
                can_stay(*target)
            }
            ExprKind::Call(call) => {
                let mut written = call.args.iter().filter(|arg| site.is_written(arg.value));
                let is_all_about_value = call.args.iter().all(|arg| needs_value(arg.value));
                written.all(|arg| can_stay(arg.value))
                    && can_omit_call(suspect, step, call, is_all_about_value)
            }
            ExprKind::Throw(_) | ExprKind::ConstructorCall { .. } | ExprKind::Unknown(_) => false,
            _ => true,
        }
}

/// Whether `step` adds to an entry of a map, which may have been meant to create it.
pub(super) fn adds_to_entry(suspect: &Suspect, step: ExprId) -> bool {
    matches!(suspect.source, Source::Lookup | Source::TryGet)
        && match &suspect.file[step].kind {
            ExprKind::Call(call) => {
                words::is_mutator(&call.name) && starts_with_value(suspect, step)
            }
            ExprKind::Assign { op: Some(restitch_ir::BinaryOp::Add), target, .. }
            | ExprKind::Unary { operand: target, .. } => {
                suspect.site.is_written(*target) && starts_with_value(suspect, *target)
            }
            _ => false,
        }
}

fn can_stay_unassigned(suspect: &Suspect, target: ExprId) -> bool {
    let (site, file) = (suspect.site, suspect.file);
    let steers_loop = suspect.innermost_loop().is_some_and(|stmt| match file[stmt].kind {
        StmtKind::While { condition, .. } | StmtKind::DoWhile { condition, .. } => {
            file.exprs_in(condition).into_iter().any(|read| site.same_value(read, target))
        }
        _ => false,
    });
    let has_value = match (&file[file.peel(target)].kind, site.semantics.target(target)) {
        (ExprKind::Declare(_) | ExprKind::Discard, _) => return true,
        (ExprKind::Local(local), _) => {
            // A variable that starts as null would carry the fault further.
            let may_be_null =
                || Value::new(site, target).is_tested() || suspect.innermost_loop().is_some();
            let initializer = site.declaration_of(*local).and_then(|(_, value)| value);
            // What an earlier assignment left in it would be stale.
            let is_computed =
                |value: ExprId| matches!(file[value].kind, ExprKind::Call(_) | ExprKind::Local(_));
            let is_stale = is_plainly_assigned(suspect, target)
                && (site.writes_of(*local).len() > 1 || initializer.is_some_and(is_computed));
            !is_stale && initializer.is_some_and(|value| !is_null(file, value) || may_be_null())
        }
        (ExprKind::Tuple(_), _) => false,
        _ if starts_with_value(suspect, target) => {
            let is_plain = is_plainly_assigned(suspect, target);
            return suspect.is_optional() || (is_plain && suspect.has_other_work());
        }
        (_, Target::Field(field)) if site.project[field].modifiers.has(Modifiers::FINAL) => false,
        _ => suspect.method().kind != MethodKind::Constructor,
    };
    has_value && !steers_loop && suspect.is_optional()
}

fn is_plainly_assigned(suspect: &Suspect, target: ExprId) -> bool {
    let write = suspect.site.parent_expr(target);
    write.is_some_and(|write| matches!(suspect.file[write].kind, ExprKind::Assign { op: None, .. }))
}

fn can_omit_call(suspect: &Suspect, expr: ExprId, call: &Call, is_all_about_value: bool) -> bool {
    let (site, file) = (suspect.site, suspect.file);
    let is_on_value = starts_with_value(suspect, expr);
    let is_collection = |object| {
        suspect.value.is(object)
            && site.project.has_trait(site.semantics.class_of(object), Trait::Container)
    };
    let loses_item = words::is_mutator(&call.name) && call.receiver.is_some_and(is_collection);
    let is_assertion = call
        .receiver
        .and_then(|class| last_name(file, class))
        .is_some_and(|name| name.ends_with("Assert"));
    if loses_item
        || is_assertion
        || (!is_on_value && words::reports_failure(file, call))
        || words::is_vital(&call.name)
    {
        return suspect.source == Source::Field && suspect.copings.contains(&Coping::Skips);
    }
    if !is_on_value
        && words::WORDS.names.piece.contains(call.name.as_str())
        && !suspect.is_optional()
        && has_like_neighbour(suspect, call)
    {
        return false;
    }
    // A result that is kept is judged where it is used.
    let is_awaited =
        site.parent_expr(expr).is_some_and(|outer| matches!(file[outer].kind, ExprKind::Await(_)));
    let is_operand = !is_statement(site, chain_end(site, expr)) && !is_awaited;
    let is_aside = words::is_notice(&call.name) || (is_on_value && words::is_cleanup(&call.name));
    let is_part_of_more = suspect.has_other_work()
        || (suspect.influence().other_effect_before
            && !words::is_setter(&call.name)
            && !words::is_mutator(&call.name));
    suspect.is_optional()
        || is_operand
        || is_aside
        || (is_part_of_more
            && !may_refuse(suspect, expr)
            && (is_on_value
                || is_all_about_value
                || (suspect.is_repeated() && suspect.usage != Usage::Argument)))
}

/// Whether a statement next to the site's makes a call on the same object.
fn has_like_neighbour(suspect: &Suspect, call: &Call) -> bool {
    let (site, file) = (suspect.site, suspect.file);
    let (Some((list, at)), Some(receiver)) = (site.siblings(site.stmt), call.receiver) else {
        return false;
    };
    let neighbours = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|at| list.get(at));
    neighbours.flat_map(|&stmt| file.exprs_in(stmt)).any(|expr| site.same_value(expr, receiver))
}

/// A callee that throws is a check, whatever else it does.
fn may_refuse(suspect: &Suspect, call: ExprId) -> bool {
    let Target::Method(method) = suspect.site.semantics.target(call) else { return false };
    let callee = suspect.site.project.file(method.file);
    let is_inside = |range| callee[method.index].range.contains(range);
    callee
        .stmts
        .iter()
        .any(|(_, stmt)| matches!(stmt.kind, StmtKind::Throw(_)) && is_inside(stmt.range))
}

fn starts_with_value(suspect: &Suspect, mut expr: ExprId) -> bool {
    while let Some((before, _)) = link(suspect.file, suspect.file.peel(expr)) {
        if suspect.value.is(before) {
            return true;
        }
        expr = before;
    }
    false
}
