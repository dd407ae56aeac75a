//! A running total is kept in a `Long` or its like, so each step allocates.

use restitch_analysis::{Class, Fact, MethodId, Operand, SpeedList, Target, Trait};
use restitch_core::{Declined, Fix};
use restitch_ir::{
    BinaryOp, CONSTRUCTOR, ExprId, ExprKind, File, LocalId, MethodKind, Node, StmtKind, TypeRef,
    UnaryOp,
};

use super::proof::{finish, prove};
use super::{Family, Reported, Spot, Waste, require, rule, shapes};
use crate::edit::Patch;

const BOXES: &[(&str, &str)] =
    &[("Long", "long"), ("Integer", "int"), ("Double", "double"), ("Float", "float")];
/// Boxes of numbers up to this come from a cache.
const CACHED: i64 = 127;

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
    is_update.then_some((local, ty, primitive))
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
            .repeated_at(updates[1..].to_vec())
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
    let mut boxed = Vec::new();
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
            _ => match use_of(spot, mention) {
                Some(Use::Number) => {}
                Some(Use::Box) => boxed.push(mention),
                None => {
                    return Err(Declined::because("it is also used as an object, or may be null"));
                }
            },
        }
    }
    // What was one box would be several, which `==` tells apart.
    let is_returned = |&it: &ExprId| {
        spot.parent_expr(it).is_none()
            && matches!(
                spot.parents.statement_of(it).map(|it| &spot.file[it].kind),
                Some(StmtKind::Return(_))
            )
    };
    let is_boxed_once = boxed.iter().all(is_returned)
        || matches!(boxed[..], [only] if !spot.enclosing(only).into_iter().any(|it| spot.is_loop(it)));
    let name = spot.file[local].name;
    let proof = prove(
        is_boxed_once,
        format!(
            "`{name}` is handed on as an object more than once, and would be boxed anew each time"
        ),
    );
    finish(patch, format!("Keep `{name}` in a `{primitive}`"), proof)
}

/// Whether `expr` is no null, and no box that other code holds.
fn is_number(spot: &Spot, expr: ExprId) -> bool {
    let expr = spot.file.peel(expr);
    match spot.file[expr].kind {
        ExprKind::Binary { .. } => true,
        ExprKind::Unary { op, operand } => op == UnaryOp::Negate || is_number(spot, operand),
        ExprKind::Conditional { then, otherwise, .. } => {
            is_number(spot, then) && is_number(spot, otherwise)
        }
        _ => {
            let helper = shapes::named(spot.file, expr, &["valueOf", "max", "min", "sum"]);
            is_primitive(spot, expr)
                || helper.is_some_and(|link| {
                    spot.names_type_in(SpeedList::BoxIndifferent, link.receiver)
                })
        }
    }
}

fn is_primitive(spot: &Spot, expr: ExprId) -> bool {
    spot.project.has_trait(spot.class(expr), Trait::Value) && spot.semantics.is_never_null(expr)
}

/// What the code around a value wants of it, where a primitive would compile to the same.
enum Use {
    Number,
    Box,
}

fn use_of(spot: &Spot, value: ExprId) -> Option<Use> {
    let (file, whole) = (spot.file, spot.with_parens(value));
    let as_type =
        |class| if spot.project.has_trait(class, Trait::Value) { Use::Number } else { Use::Box };
    let parent = match spot.parents.of(whole)? {
        Node::Expr(parent) => parent,
        Node::Stmt(stmt) => {
            return match &file[stmt].kind {
                // What a lambda returns picks among the overloads that take it.
                StmtKind::Return(_) if file[spot.method_of(stmt)?].kind == MethodKind::Lambda => {
                    None
                }
                StmtKind::Return(_) => Some(as_type(spot.project.return_type(spot.method).class)),
                StmtKind::Declare { variables, .. } => {
                    let local = variables.iter().find(|it| it.value == Some(whole))?.local;
                    file[local].ty.as_ref().map(|_| as_type(spot.semantics.local_type(local).class))
                }
                StmtKind::Expr(_) | StmtKind::For(_) => Some(Use::Number),
                _ => None,
            };
        }
    };
    let number_if = |holds: bool| holds.then_some(Use::Number);
    match (&file[parent].kind, spot.semantics.target(parent)) {
        (ExprKind::Assign { op: None, target, value }, _)
            if *target == whole && !is_number(spot, *value) =>
        {
            None
        }
        // An assignment or a step has the type of its variable.
        _ if shapes::written(file, parent) == Some(file.peel(value)) => use_of(spot, parent),
        (ExprKind::Assign { op: None, target, .. }, _) => Some(as_type(spot.class(*target))),
        (ExprKind::Binary { op: BinaryOp::Eq | BinaryOp::Ne, left, right }, _)
        | (ExprKind::Conditional { then: left, otherwise: right, .. }, _) => {
            number_if(is_primitive(spot, *left) || is_primitive(spot, *right))
        }
        (ExprKind::Cast { .. }, _) => number_if(is_primitive(spot, parent)),
        (
            ExprKind::Assign { .. }
            | ExprKind::Binary { .. }
            | ExprKind::Unary { .. }
            | ExprKind::Index { .. },
            _,
        ) => Some(Use::Number),
        (ExprKind::Call(call), Target::Library(id)) => {
            let position = call.args.iter().position(|it| it.value == whole)?;
            let member = spot.project.library().member(id);
            let is_element = member.has(Fact::Takes(Operand::Arg(position as u8)))
                && !matches!(
                    call.receiver.map(|it| spot.class(it)),
                    Some(Class::Project(_)) | None
                );
            number_if(spot.lists_class(SpeedList::BoxIndifferent, Class::Library(member.owner)))
                .or(is_element.then_some(Use::Box))
        }
        (ExprKind::Call(call), Target::Method(method)) if call.receiver != Some(whole) => {
            let class =
                call.receiver.map_or(Class::Project(spot.semantics.owner), |it| spot.class(it));
            let is_alone = [class, Class::Project(spot.project.owner_of(method))]
                .iter()
                .all(|&it| has_no_namesake(spot, it, method));
            let position = call.args.iter().position(|it| it.value == whole)?;
            is_alone.then(|| as_type(spot.project.param_type(method, position).class))
        }
        (ExprKind::New(_), Target::Method(method)) => {
            (spot.project.methods_named(spot.project.owner_of(method), CONSTRUCTOR.into()).len()
                == 1)
                .then_some(Use::Box)
        }
        _ => None,
    }
}

fn has_no_namesake(spot: &Spot, class: Class, method: MethodId) -> bool {
    let project = spot.project;
    project.lineage(class).iter().all(|above| match *above {
        Class::Project(id) => {
            project.methods_named(id, project[method].name).iter().all(|&it| it == method)
        }
        _ => false,
    })
}
