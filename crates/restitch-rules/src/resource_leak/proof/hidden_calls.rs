//! C# code that runs where no call is written.

use restitch_analysis::{Class, MethodId};
use restitch_core::Language;
use restitch_ir::{ExprId, ExprKind, File, MethodKind, Modifiers, StmtKind};

use super::{Checked, Placement, doubt};
use crate::fault_text::quote;
use crate::resource_leak::resource::Resource;

pub(super) fn check(resource: &Resource, placement: &Placement) -> Checked {
    let (project, label) = (resource.site.project, resource.label());
    match resource.site.file.language() {
        Language::Java => return Ok(()),
        Language::CSharp => {}
    }
    let class = resource.ty.class;
    let can_take = |&method: &MethodId| {
        let mut params = (0..project[method].params.len()).map(|at| project.param_type(method, at));
        project[method].kind == MethodKind::Operator
            && params.any(|param| project.is_subclass(class, param.class))
    };
    if let Some(operator) = project.type_ids().flat_map(|id| project.methods_of(id)).find(can_take)
    {
        let owner = project[project.owner_of(operator)].name;
        return Err(doubt(format!("an operator of `{owner}` may be given {label}, and keep it")));
    }
    let is_hidden = |&method: &MethodId| {
        project[method].params.is_empty() && !project[method].modifiers.has(Modifiers::PUBLIC)
    };
    let is_explicit = |above: &Class| match *above {
        Class::Project(id) => {
            project.methods_named(id, resource.release.method).iter().any(is_hidden)
        }
        _ => false,
    };
    if project.lineage(class).iter().any(is_explicit) {
        return Err(doubt(format!("{label} can be disposed only through its interface")));
    }
    if !matches!(placement, Placement::UnlessHandedOn(_)) {
        return Ok(());
    }
    let mut files = project.file_ids().map(|id| project.file(id));
    match files.find_map(|file| Some(quote(file.text(acting_filter(file)?)))) {
        Some(filter) => Err(doubt(format!("the new `catch` makes the filter {filter} run later"))),
        None => Ok(()),
    }
}

/// A `when` filter runs before the `finally` blocks below it, unless a `catch` stands between.
fn acting_filter(file: &File) -> Option<ExprId> {
    let catches = file.stmts.iter().flat_map(|(_, stmt)| match &stmt.kind {
        StmtKind::Try(parts) => &*parts.catches,
        _ => &[],
    });
    let acts = |expr: ExprId| {
        matches!(
            file[expr].kind,
            ExprKind::Call(_) | ExprKind::Invoke { .. } | ExprKind::Assign { .. }
        )
    };
    catches.filter_map(|catch| catch.filter).find(|&it| file.exprs_in(it).into_iter().any(acts))
}
