//! Code that runs where no call is written.

use restitch_analysis::{Class, Fact, MethodId};
use restitch_core::Language;
use restitch_ir::{ExprId, ExprKind, File, MethodKind, Modifiers, StmtKind};

use super::{Checked, Placement, doubt};
use crate::fault_text::quote;
use crate::resource_leak::resource::Resource;

pub(super) fn check(resource: &Resource, placement: &Placement) -> Checked {
    let (project, label) = (resource.site.project, resource.label());
    let (class, language) = (resource.ty.class, resource.site.file.language());
    let is_hook = |method: MethodId| match language {
        // Serialisation calls a private `readObject` with the stream that it reads.
        Language::Java => {
            project[method].modifiers.has(Modifiers::PRIVATE)
                && project[method].params.len() == 1
                && project.param_type(method, 0).class == class
                && project
                    .described_members(class)
                    .any(|it| it.name == project[method].name && it.has(Fact::Eager))
        }
        Language::CSharp => {
            let mut params =
                (0..project[method].params.len()).map(|at| project.param_type(method, at));
            project[method].kind == MethodKind::Operator
                && params.any(|param| project.is_subclass(class, param.class))
        }
    };
    if let Some(hook) =
        project.type_ids().flat_map(|id| project.methods_of(id)).find(|&it| is_hook(it))
    {
        let (owner, name) = (project[project.owner_of(hook)].name, project[hook].name);
        return Err(doubt(format!("`{owner}.{name}` may be given {label}, and keep it")));
    }
    match language {
        Language::Java => Ok(()),
        Language::CSharp => check_disposal(resource, placement),
    }
}

fn check_disposal(resource: &Resource, placement: &Placement) -> Checked {
    let (project, class, label) = (resource.site.project, resource.ty.class, resource.label());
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
