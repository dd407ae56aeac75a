//! The proof for a field that is closed with its object.

use restitch_analysis::{Class, FieldId, TypeId};
use restitch_core::TextRange;
use restitch_ir::{CONSTRUCTOR, ExprId, ExprKind, Modifiers, StmtKind};

use super::origin::{Origin, check_is_inline};
use super::timing::{ends_hold, flushes_itself, unflushed};
use super::{Checked, doubt, still_needed};
use crate::fault_text::quote;
use crate::resource_leak::closer::is_closer;
use crate::resource_leak::reach::{Callees, Plan, Tie, Watch, follow};
use crate::resource_leak::resource::{Holder, Resource};
use crate::resource_leak::values::{assignments_to, is_null, map_of};
use crate::site::Site;

pub(super) fn establish(resource: &Resource, field: FieldId) -> Checked {
    let (site, project) = (resource.site, resource.site.project);
    let (class, label) = (project.owner_of_field(field), quote(&project[field].name));
    let assignments = assignments_to(project, field);
    let assignments = assignments.filter(|_| project[field].modifiers.has(Modifiers::PRIVATE));
    let shared = || doubt(format!("code outside its class can reach {label}"));
    let (mut is_buffered, mut always_flushes, mut fields) = (false, true, vec![field]);
    for (method, value) in assignments.ok_or_else(shared)? {
        let (there, mut origin) =
            (Site::at(site.analysis, method.file, value, site.level)?, Origin::default());
        origin.add(&there, value)?;
        if origin.is_held {
            return Err(ends_hold(&label));
        }
        fields.extend(&origin.fields);
        if origin.is_buffered && origin.is_written {
            return Err(unflushed(&label, there.file.text(value)));
        }
        check_is_inline(&there, value, &origin.layers)?;
        is_buffered |= origin.is_buffered;
        always_flushes &= is_null(&there, value) || flushes_itself(&there, value);
    }
    let mut callees = Callees::new(project, &fields);
    if let Some((why, _)) = callees.escape_from_object(class, true) {
        return Err(still_needed(&label, &why, false));
    }
    let watch = Watch {
        holder: Some(Holder::Field(resource.expr, field)),
        flushes_itself: always_flushes,
        ..Watch::default()
    };
    for method in project
        .methods_of(class)
        .filter(|&it| !is_closer(project, it) && !project[it].modifiers.has(Modifiers::STATIC))
    {
        let Some(reach) = callees.follow(method, &[Tie::Sure], &watch) else { continue };
        if reach.closes {
            let name = project[method].name;
            return Err(doubt(format!(
                "`{name}` closes its object, and {label} may be used after that"
            )));
        }
        if let Some(write) = reach.unflushed.filter(|_| is_buffered) {
            return Err(unflushed(&label, project.file(method.file).text(write)));
        }
    }
    check_closed_last(site, class, &callees.fields)
}

/// Today the field still works after its object is closed. No object of the project shows that:
/// each is made in a `using` or try-with-resources, and stays there.
fn check_closed_last(site: &Site, class: TypeId, fields: &[FieldId]) -> Checked {
    let (project, name) = (site.project, site.project[class].name);
    let is_subclass =
        |id| id != class && project.is_subclass(Class::Project(id), Class::Project(class));
    if project.type_ids().any(is_subclass) {
        return Err(doubt(format!("a subclass of `{name}` may go on working after it is closed")));
    }
    for id in
        project.file_ids().filter(|&id| project.file(id).source.text().contains(name.as_str()))
    {
        let file = project.file(id);
        let may_create = |expr: ExprId| match &file[expr].kind {
            ExprKind::New(new) => new.ty.as_ref().is_none_or(|ty| ty.name.ends_with(name.as_str())),
            ExprKind::MethodRef { object, name: member } => {
                member == CONSTRUCTOR && file.text(*object) == name.as_str()
            }
            _ => false,
        };
        for expr in file.exprs.iter().map(|(expr, _)| expr).filter(|&expr| may_create(expr)) {
            let there = Site::at(site.analysis, id, expr, site.level)?;
            let made = there.semantics.class_of(expr);
            if made != Class::Unknown && made != Class::Project(class) {
                continue;
            }
            let late = || {
                doubt(format!("{} may still be used after it is closed", quote(file.text(expr))))
            };
            let plan =
                Plan { on_leaving: Some(scope_of(&there).ok_or_else(late)?), ..Plan::default() };
            let watch = Watch {
                acquisitions: vec![expr],
                fields: fields.to_vec(),
                plan,
                ..Watch::default()
            };
            let reach = follow(&there, &map_of(&there)?.body, &watch);
            if reach.closes {
                return Err(late());
            }
            if let Some(escape) = reach.escapes.first() {
                return Err(still_needed(&quote(file.text(expr)), &escape.why, false));
            }
        }
    }
    Ok(())
}

/// The code at whose end the value of `site` is closed, if it initialises a variable that has one.
fn scope_of(site: &Site) -> Option<TextRange> {
    let StmtKind::Declare { variables, using } = &site.file[site.stmt].kind else { return None };
    let outer = *site.enclosing(site.stmt).first()?;
    let is_scoped = match &site.file[outer].kind {
        StmtKind::Try(parts) => parts.resources.contains(&site.stmt),
        StmtKind::Using { resource, .. } => *resource == site.stmt,
        _ => using.is_some(),
    };
    // A `try` closes its resources before its handlers run.
    let end = match &site.file[outer].kind {
        StmtKind::Try(parts) => parts.body,
        _ => outer,
    };
    (is_scoped && variables.iter().any(|it| it.value == Some(site.expr)))
        .then(|| site.file.range(site.stmt).cover(site.file.range(end)))
}
