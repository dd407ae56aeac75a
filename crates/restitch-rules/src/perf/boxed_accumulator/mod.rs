//! A running total is kept in a `Long` or its like, so each step allocates.

use restitch_analysis::{Target, Trait};
use restitch_core::{Declined, Fix, Language, Safety};
use restitch_ir::{BinaryOp, ExprId, ExprKind, File, Literal, LocalId, Node, StmtKind, TypeRef};

use super::{Family, Reported, Spot, Waste, require, rule, shapes};
use crate::edit::Patch;

const BOXES: &[(&str, &str)] =
    &[("Long", "long"), ("Integer", "int"), ("Double", "double"), ("Float", "float")];
/// Boxes of numbers up to this come from a cache.
const CACHED: i64 = 127;
/// Library methods that treat a number and its box alike.
const INDIFFERENT: &[&str] = &[
    "add", "append", "format", "max", "min", "of", "print", "printf", "println", "put", "valueOf",
];

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "boxed-accumulator",
        "A loop boxes its running total at each step",
        include_str!("page.md"),
    ),
    reported: Reported::InLoops,
    is_candidate: |file, expr| accumulator(file, expr).is_some(),
    examine,
};

/// The boxed variable that `expr` updates from its own value, its type, and the primitive for it.
fn accumulator(file: &File, expr: ExprId) -> Option<(LocalId, &TypeRef, &'static str)> {
    let ExprKind::Local(local) = file[shapes::written(file, expr)?].kind else { return None };
    let ty = file[local].ty.as_ref().filter(|ty| ty.array_depth == 0)?;
    let (_, primitive) = BOXES.iter().find(|(boxed, _)| ty.name == *boxed)?;
    let is_itself = |it: ExprId| matches!(file[it].kind, ExprKind::Local(read) if read == local);
    let is_update = match file[expr].kind {
        ExprKind::Assign { op: None, value, .. } => file.exprs_in(value).into_iter().any(is_itself),
        _ => true,
    };
    (is_update && file.language() == Language::Java).then_some((local, ty, primitive))
}

fn examine(spot: &Spot) -> Option<Waste> {
    let (local, ty, primitive) = accumulator(spot.file, spot.expr)?;
    let repeats = |update: &ExprId| {
        let outside = |it: &super::loops::Loop| {
            spot.file[local].name_range.end < spot.file.range(it.stmt).end
        };
        accumulator(spot.file, *update).is_some() && spot.loops_around(*update).iter().any(outside)
    };
    let updates = spot.writes_of(local).into_iter().filter_map(|it| spot.parent_expr(it));
    let updates: Vec<_> = updates.filter(repeats).collect();
    let is_boxed = spot.project.has_trait(spot.semantics.local_type(local).class, Trait::Boxed);
    if !is_boxed || !updates.contains(&spot.expr) {
        return None;
    }
    let is_small_counter =
        matches!(spot.file[spot.expr].kind, ExprKind::Unary { .. }) && spot.repeats_at_most(CACHED);
    let message = format!("`{}` is boxed anew at each step of the loop", spot.file[local].name);
    Some(
        Waste::new(message, rewrite(spot, local, ty, primitive))
            .evident_if(updates[0] == spot.expr && !is_small_counter),
    )
}

fn rewrite(spot: &Spot, local: LocalId, ty: &TypeRef, primitive: &str) -> Result<Fix, Declined> {
    let start = spot.declaration_of(local).and_then(|(stmt, value)| {
        let is_alone = matches!(&spot.file[stmt].kind, StmtKind::Declare { variables, .. } if variables.len() == 1);
        value.filter(|_| is_alone)
    });
    require(start.is_some_and(|it| is_number(spot, it)), "it may start as null")?;
    let mut patch = Patch::new(spot);
    patch.replace_range(ty.range, primitive);
    for mention in spot.uses_of(local) {
        match spot.link_on(mention) {
            Some(link) if link.name == format!("{primitive}Value") => {
                patch.replace_range(link.tail, "")
            }
            Some(link) if link.name == "toString" && link.args.is_empty() => {
                patch.replace(
                    link.expr,
                    &format!("{}.toString({})", ty.name, spot.file.text(mention)),
                );
            }
            Some(link)
                if matches!(link.name, "intValue" | "longValue" | "doubleValue" | "floatValue") =>
            {
                let target = link.name.trim_end_matches("Value");
                patch.replace(link.expr, &format!("({target}) {}", spot.file.text(mention)));
            }
            _ => require(
                is_used_as_number(spot, mention),
                "it is also used as an object, or may be null",
            )?,
        }
    }
    patch.finish(format!("Keep `{}` in a `{primitive}`", spot.file[local].name), Safety::Safe)
}

/// Whether `expr` cannot be null.
fn is_number(spot: &Spot, expr: ExprId) -> bool {
    let expr = spot.file.peel(expr);
    match spot.file[expr].kind {
        ExprKind::Literal(literal) => literal != Literal::Null,
        ExprKind::Binary { .. } | ExprKind::Unary { .. } | ExprKind::New(_) => true,
        ExprKind::Conditional { then, otherwise, .. } => {
            is_number(spot, then) && is_number(spot, otherwise)
        }
        _ => {
            let helper = shapes::named(spot.file, expr, &["valueOf", "max", "min", "sum"]);
            spot.project.has_trait(spot.class(expr), Trait::Value)
                || helper.is_some_and(|link| {
                    ["Math", "Long", "Integer", "Double", "Float"]
                        .iter()
                        .any(|it| spot.names_type(link.receiver, it))
                })
        }
    }
}

fn is_used_as_number(spot: &Spot, mention: ExprId) -> bool {
    let (file, whole) = (spot.file, spot.with_parens(mention));
    let is_primitive = |it| spot.project.has_trait(spot.class(it), Trait::Value);
    let parent = match spot.parents.of(whole) {
        Some(Node::Expr(parent)) => parent,
        Some(Node::Stmt(stmt)) => {
            return matches!(file[stmt].kind, StmtKind::Return(_) | StmtKind::Declare { .. });
        }
        None => return false,
    };
    match (&file[parent].kind, spot.semantics.target(parent)) {
        (ExprKind::Assign { op: None, target, value }, _) => {
            *target != whole || is_number(spot, *value)
        }
        (ExprKind::Binary { op: BinaryOp::Eq | BinaryOp::Ne, left, right }, _) => {
            is_primitive(*left) || is_primitive(*right)
        }
        (ExprKind::Conditional { then, otherwise, .. }, _) => {
            is_primitive(*then) || is_primitive(*otherwise)
        }
        (ExprKind::Cast { .. }, _) => is_primitive(parent),
        (
            ExprKind::Assign { .. }
            | ExprKind::Binary { .. }
            | ExprKind::Unary { .. }
            | ExprKind::Index { .. },
            _,
        ) => true,
        (ExprKind::Call(call), _) if call.receiver == Some(whole) => false,
        (ExprKind::Call(call), Target::Library(_)) => INDIFFERENT.contains(&call.name.as_str()),
        (ExprKind::Call(_) | ExprKind::New(_), Target::Method(method)) => {
            let owner = spot.project.owner_of(method);
            let namesakes = spot
                .project
                .methods_of(owner)
                .filter(|&it| spot.project[it].name == spot.project[method].name);
            namesakes.count() == 1
        }
        _ => false,
    }
}
