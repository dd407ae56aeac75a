//! A call is tested for null, and then made again for its result.

use restitch_core::{Declined, Fix};
use restitch_ir::{ExprId, ExprKind, StmtId, StmtKind};

use super::naming::declare;
use super::nullable::Value;
use super::proof;
use super::suspect::Suspect;
use super::usage::null_test;
use crate::edit::Patch;

/// `None` unless an `if` or a loop around the site has tested the same call.
pub(super) fn use_tested_result(suspect: &Suspect) -> Option<Result<Fix, Declined>> {
    let (site, file, call) = (suspect.site, suspect.file, suspect.value.expr);
    matches!(file[call].kind, ExprKind::Call(_)).then_some(())?;
    let (stmt, tested, earlier) = site.enclosing(call).into_iter().find_map(|stmt| {
        let (StmtKind::If { condition, then: body, .. } | StmtKind::While { condition, body }) =
            file[stmt].kind
        else {
            return None;
        };
        let (tested, for_null) = null_test(site, condition)?;
        let variable = site.local_of(tested).filter(|&local| site.writes_of(local).is_empty());
        let earlier = variable.and_then(|local| site.declaration_of(local)?.1).unwrap_or(tested);
        (!for_null && site.contains(body, call) && site.same_value(earlier, call))
            .then_some((stmt, tested, earlier))
    })?;
    let reason = "the call was tested for null, but may be meant to give a second result here";
    Some(reuse(suspect, stmt, tested, earlier).ok_or_else(|| Declined::because(reason)))
}

fn reuse(suspect: &Suspect, stmt: StmtId, tested: ExprId, earlier: ExprId) -> Option<Fix> {
    let (site, file, call) = (suspect.site, suspect.file, suspect.value.expr);
    let StmtKind::If { then, .. } = file[stmt].kind else { return None };
    let is_first = site.statements(then).first() == Some(&site.stmt) && site.runs_once(call);
    let is_unread = |local| site.uses_of(local).len() == 1;
    let (start, end) = (file.range(earlier).end, file.range(call).start);
    if !is_first
        || !site.local_of(tested).is_none_or(is_unread)
        || Value::new(site, call).changes_between(start, end)
    {
        return None;
    }
    let mut patch = Patch::new(site);
    let mut name = patch.code(tested);
    if tested == earlier {
        let (fresh, declaration) = declare(suspect, &mut patch, call).ok()?;
        patch.insert_before(stmt, &declaration).ok()?;
        patch.replace(tested, &fresh);
        name = fresh;
    }
    patch.replace(call, &name);
    let title = format!("Use the result of {} that was tested", suspect.quoted());
    suspect
        .finish(patch, &title, proof::choice("the call is made once, where it was made twice"))
        .ok()
}
