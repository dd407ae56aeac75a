//! Finishes a double-checked initialisation before the first check can pass.

use restitch_analysis::{Body, Semantics};
use restitch_core::{Declined, Fix, Unproven};
use restitch_ir::{ExprId, ExprKind, Node, StmtId, StmtKind};

use super::proof::{self, steps};
use super::{Attempt, Scene, declaration};
use crate::edit::Patch;

pub(super) fn publish_last(scene: &Scene) -> Attempt {
    let (site, file) = (&scene.site, scene.site.file);
    let (store, _) = scene.race.other?;
    let (action, body) = (scene.action_of(store)?, scene.unit.body(store.method)?);
    let stmt = site.parents.statement_of(action)?;
    let ExprKind::Assign { op: None, target, value } = file[action].kind else { return None };
    let (list, at) = site.siblings(stmt)?;
    let is_return = |stmt: &&StmtId| matches!(file[**stmt].kind, StmtKind::Return(_));
    let rest: Vec<StmtId> =
        list[at + 1..].iter().take_while(|it| !is_return(it)).copied().collect();
    let leaves = rest.iter().any(|&stmt| !site.exits(stmt).is_empty());
    if !matches!(file[stmt].kind, StmtKind::Expr(whole) if whole == action)
        || rest.is_empty()
        || leaves
    {
        return None;
    }
    Some(delay(scene, body, stmt, [target, value], &rest))
}

/// Leaves the test to the code under the lock, which makes it again.
pub(super) fn drop_first_test(scene: &Scene) -> Attempt {
    let (site, file) = (&scene.site, scene.site.file);
    let first = site.parents.statement_of(site.expr)?;
    let StmtKind::If { condition, then, otherwise: None } = file[first].kind else { return None };
    let under_lock = |stmt: StmtId| {
        let StmtKind::Lock { body, .. } = file[stmt].kind else { return None };
        Some(site.statements(body))
    };
    let is_same =
        |a: Node, b: Node| file.text(a).split_whitespace().eq(file.text(b).split_whitespace());
    let next = site.siblings(first).and_then(|(list, at)| list.get(at + 1).copied());
    let mut patch = Patch::new(site);
    if let [locked] = *site.statements(then)
        && let Some(&[second]) = under_lock(locked).as_deref()
        && matches!(file[second].kind, StmtKind::If { condition: again, otherwise: None, .. } if is_same(condition.into(), again.into()))
    {
        let (whole, kept) = (file.range(first), file.range(locked));
        let comments = file.comments.iter().filter(|&&it| whole.contains(it) && !kept.contains(it));
        let lines: Vec<_> = comments.chain([&kept]).map(|&it| patch.code_at(it)).collect();
        patch.replace(first, &lines.join("\n"));
    } else if is_same(first.into(), (*under_lock(next?)?.first()?).into()) && !site.completes(then)
    {
        patch.delete(first);
    } else {
        return None;
    }
    let title = format!("Test `{}` only under the lock", scene.name());
    Some(proof::finish(patch, title, Err(Unproven::because("every call now waits for the lock"))))
}

fn delay(
    scene: &Scene,
    body: &Body,
    store: StmtId,
    [target, value]: [ExprId; 2],
    rest: &[StmtId],
) -> Result<Fix, Declined> {
    let (site, file) = (&scene.site, scene.site.file);
    let last = rest[rest.len() - 1];
    let span = file.range(rest[0]).cover(file.range(last));
    let mut later: Vec<_> =
        scene.unit.touches(body, &[scene.race.state]).iter().map(|it| it.0).collect();
    later.extend(body.accesses.iter().filter(|it| it.state == scene.race.state).map(|it| it.expr));
    later.retain(|&expr| span.contains(file.range(expr)));
    later.sort_unstable();
    later.dedup();
    if later
        .iter()
        .any(|&expr| matches!(file[expr].kind, ExprKind::Call(_)) || site.is_written(expr))
    {
        return Err(Declined::because("the code that fills it in needs the field to be set"));
    }
    let mut patch = Patch::new(site);
    let is_flag = matches!(file[value].kind, ExprKind::Literal(_));
    if is_flag {
        patch.insert_after(last, &patch.code(store))?;
        patch.delete(store);
    } else {
        let name = patch.fresh_name(&[scene.name().trim_start_matches('_'), "created"]);
        let is_inferred =
            !site.is_java() && matches!(&file[value].kind, ExprKind::New(new) if new.ty.is_some());
        let written = scene.field().map(|field| patch.code_at(field.ty.range));
        let ty = written.filter(|_| !is_inferred).unwrap_or_else(|| "var".to_owned());
        patch.insert_after(last, &format!("{} = {name};", patch.code(target)))?;
        patch.replace(target, &format!("{ty} {name}"));
        later.into_iter().for_each(|mention| patch.replace(mention, &name));
    }
    let may_be_volatile = declaration::add_volatile(scene, &mut patch)?;
    let proof = steps::may_publish_after(scene, &Semantics::of(site.project, body.method), rest);
    let title = format!("Set `{}` only once the initialisation is complete", scene.name());
    proof::finish(patch, title, proof.and(may_be_volatile))
}
