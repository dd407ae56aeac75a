//! Whether the project can tell a string from its copy, which is what a builder gives.

use std::collections::HashSet;

use restitch_core::Unproven;
use restitch_ir::{BinaryOp, ExprId, ExprKind, File, Literal, Name, TypeRef};

use crate::perf::Spot;
use crate::perf::proof::Proof;
use crate::site::Site;

/// Each costs a reading of its method.
const MAX_COMPARISONS: usize = 256;

pub(super) fn is_never_compared(spot: &Spot) -> Proof {
    let project = spot.project;
    let files =
        || project.file_ids().filter(|&id| project.file(id).language() == spot.file.language());
    let names: HashSet<_> = files().flat_map(|id| members_of_text(project.file(id))).collect();
    let mut budget = 0..MAX_COMPARISONS;
    for id in files() {
        let file = &**project.file(id);
        for (expr, _) in file.exprs.iter() {
            let Some(operands) = compared(spot, file, expr) else { continue };
            let is_other_literal = |&it: &ExprId| matches!(file[it].kind, ExprKind::Literal(it) if it != Literal::String);
            if operands.iter().any(is_other_literal)
                || !operands.iter().any(|&it| may_be_text(file, it, &names))
            {
                continue;
            }
            if budget.next().is_none() {
                return Err(Unproven::because(
                    "too many comparisons may be of strings by identity",
                ));
            }
            let has_text = Site::at(spot.analysis, id, expr, spot.level).map_or(true, |site| {
                let string = site.semantics.basics().string;
                operands.iter().any(|&it| site.semantics.class_of(it) == string)
            });
            if has_text {
                let scope = file.scope_name(file.range(expr));
                return Err(Unproven(format!(
                    "`{scope}` compares strings by identity, and each read would give a new one"
                )));
            }
        }
    }
    Ok(())
}

/// The operands, if `expr` would compare strings by identity.
fn compared(spot: &Spot, file: &File, expr: ExprId) -> Option<[ExprId; 2]> {
    let is_cast = |it: ExprId| matches!(file[file.peel(it)].kind, ExprKind::Cast { .. });
    let operands = match &file[expr].kind {
        &ExprKind::Binary { op: BinaryOp::Eq | BinaryOp::Ne, left, right }
            if spot.dialect().compares_strings_by_identity || is_cast(left) || is_cast(right) =>
        {
            [left, right]
        }
        ExprKind::Call(call) if call.name == "ReferenceEquals" && call.args.len() == 2 => {
            [call.args[0].value, call.args[1].value]
        }
        _ => return None,
    };
    Some(operands.map(|it| match file[file.peel(it)].kind {
        ExprKind::Cast { value, .. } => file.peel(value),
        _ => file.peel(it),
    }))
}

fn may_be_text(file: &File, expr: ExprId, names: &HashSet<Name>) -> bool {
    match &file[expr].kind {
        ExprKind::Literal(literal) => *literal == Literal::String,
        ExprKind::Local(local) => file[*local].ty.as_ref().is_none_or(is_text),
        ExprKind::Name(name) | ExprKind::Member { name, .. } => names.contains(name),
        ExprKind::Call(call) => names.contains(&call.name),
        ExprKind::Index { object, .. } => may_be_text(file, *object, names),
        _ => false,
    }
}

/// The names of the fields and methods that give a string.
fn members_of_text(file: &File) -> impl Iterator<Item = Name> {
    let fields = file.fields.iter().filter(|(_, it)| is_text(&it.ty)).map(|(_, it)| it.name);
    let methods = file.methods.iter().filter(|(_, it)| it.returns.as_ref().is_some_and(is_text));
    fields.chain(methods.map(|(_, it)| it.name))
}

fn is_text(ty: &TypeRef) -> bool {
    matches!(ty.name.as_str().rsplit('.').next(), Some("String" | "string"))
}
