//! Turns a field that one method uses for the length of a call into a variable of that method.

use restitch_analysis::{Op, State};
use restitch_core::Unproven;
use restitch_ir::{ExprKind, MethodKind, StmtKind};

use super::proof::{self, declarations};
use super::{Attempt, Scene};
use crate::edit::Patch;

pub(super) fn make_local(scene: &Scene) -> Attempt {
    let (site, file, field) = (&scene.site, scene.site.file, scene.field()?);
    let (State::Field(id), body) = (scene.race.state, scene.body()?) else { return None };
    let uses = declarations::is_private(site.project, id)
        .and_then(|()| declarations::mentions(scene, id))
        .ok()?;
    let own: Vec<_> = body.accesses.iter().filter(|it| it.state == scene.race.state).collect();
    let first = own.first().filter(|it| it.op == Op::Store && !it.contents)?;
    let stmt = site.parents.statement_of(first.action)?;
    let (list, at) = site.siblings(stmt)?;
    let scope = file.range(stmt).cover(file.range(list[list.len() - 1]));
    let is_in_scope =
        |expr| own.iter().any(|it| it.expr == expr) && scope.contains(file.range(expr));
    let is_whole = matches!(file[list[at]].kind, StmtKind::Expr(it) if it == first.action)
        && matches!(file[first.action].kind, ExprKind::Assign { op: None, .. });
    let is_bare = field.initializer.is_none_or(|it| matches!(file[it].kind, ExprKind::Literal(_)))
        && file.fields.iter().filter(|(_, it)| it.range == field.range).count() == 1;
    let is_hidden = site
        .declared_within(file[site.method.index].range)
        .iter()
        .any(|&it| file[it].name == field.name);
    if !is_whole
        || !is_bare
        || is_hidden
        || file[site.method.index].kind != MethodKind::Method
        || !uses.iter().all(|it| it.method == site.method && is_in_scope(it.expr))
    {
        return None;
    }
    let mut patch = Patch::new(site);
    let name = match field.name.trim_start_matches("m_").trim_start_matches('_') {
        same if field.name == same => same.to_owned(),
        bare => patch.fresh_name(&[bare]),
    };
    for used in &uses {
        match used.expr == first.expr {
            true => patch.replace(used.expr, &format!("{} {name}", patch.code_at(field.ty.range))),
            false if file.text(used.expr) != name => patch.replace(used.expr, &name),
            false => {}
        }
    }
    patch.delete_range(field.range);
    let title = format!("Make `{}` a variable of the one method that uses it", field.name);
    Some(proof::finish(
        patch,
        title,
        Err(Unproven::because("the object no longer keeps the last value")),
    ))
}
