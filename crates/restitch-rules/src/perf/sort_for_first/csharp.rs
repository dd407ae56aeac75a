use restitch_analysis::{Class, Target, Trait};
use restitch_core::{Declined, Fix, Safety};
use restitch_ir::{ExprId, ExprKind, Node, StmtKind, TypeKind};

use super::MESSAGE;
use crate::edit::Patch;
use crate::perf::effects::{Risk, review_if};
use crate::perf::shapes::{self, Link};
use crate::perf::{Spot, Waste, require};

const FIRST_WITH_MIN_BY: u8 = 6;

pub(super) fn examine(spot: &Spot) -> Option<Waste> {
    let sort = spot.operator(spot.expr, &["OrderBy", "OrderByDescending"])?;
    let taker = spot.link_on(sort.expr).filter(|it| it.args.is_empty())?;
    let fixes = match taker.name {
        "First" | "FirstOrDefault" => rewrite(spot, &sort, &taker),
        "Last" | "LastOrDefault" => {
            Err(Declined::because("`MaxBy` takes the first of equals, not the last"))
        }
        _ => return None,
    };
    // Since .NET Core, `First` skips the sort itself, and only the set-up is left to save.
    Some(Waste::with_choices(MESSAGE, fixes).related(vec![taker.expr]).evident_if(false))
}

fn rewrite(spot: &Spot, sort: &Link, taker: &Link) -> Result<Vec<Fix>, Declined> {
    let may_have_it = spot.level.runtime.is_none_or(|runtime| runtime >= FIRST_WITH_MIN_BY);
    require(may_have_it, "`MinBy` and `MaxBy` need .NET 6")?;
    let selector = sort.args.first().and_then(|&it| shapes::simple_lambda(spot.file, it));
    let Some((_, key)) = selector else { return Err(Declined::because("its key cannot be read")) };
    // `MinBy` and `MaxBy` skip null keys, which sorting puts first. A tuple of one is never null.
    let wraps_key = sort.args.len() == 1 && null_keys(spot, key) != Risk::None;
    let null_keys = if wraps_key { Risk::None } else { null_keys(spot, key) };
    let safety = (spot.effect(key).grade("its key has side effects")?)
        .max(review_if(spot.runtime() < FIRST_WITH_MIN_BY))
        .max(null_keys.grade("`MinBy` and `MaxBy` skip null keys")?);
    let Some(is_value) = is_value_type(spot, spot.element_type(sort.receiver).class) else {
        return Err(Declined::because(
            "what an empty sequence gives depends on a type that is not known",
        ));
    };
    let is_guarded = is_known_non_empty(spot, sort.receiver);
    let fix = |throws: bool, safety: Safety| {
        let name = if sort.name == "OrderBy" { "MinBy" } else { "MaxBy" };
        let mut patch = Patch::new(spot);
        patch.replace_range(sort.name_range, name);
        if wraps_key {
            let (tuple, range) = (patch.spell_named("System.ValueTuple"), spot.file.range(key));
            patch.insert(range.start, &format!("{tuple}.Create("));
            patch.insert(range.end, ")");
        }
        let mut ending = String::new();
        if throws {
            require(spot.version() >= 7, "a `throw` expression needs C# 7")?;
            let exception = patch.spell_named("System.InvalidOperationException");
            ending = format!(" ?? throw new {exception}(\"Sequence contains no elements\")");
            if spot.parent_expr(taker.expr).is_some() {
                patch.insert(spot.file.range(taker.expr).start, "(");
                ending.push(')');
            }
        } else if taker.name == "First" && !is_value && spot.nullable() {
            ending.push('!');
        }
        patch.replace_range(taker.tail, &ending);
        patch.finish(format!("Take the element with `{name}`"), safety)
    };
    match (taker.name, is_value) {
        ("First", false) if is_guarded => Ok(vec![fix(false, safety)?, fix(true, safety)?]),
        ("First", false) => Ok(vec![fix(true, safety)?]),
        ("FirstOrDefault", true) if !is_guarded => {
            Err(Declined::because("`MinBy` and `MaxBy` throw on an empty sequence of values"))
        }
        _ => Ok(vec![fix(false, safety)?]),
    }
}

fn null_keys(spot: &Spot, key: ExprId) -> Risk {
    let key = spot.file.peel(key);
    let is_declared_nullable = match spot.semantics.target(key) {
        Target::Field(field) => spot.project[field].ty.nullable,
        Target::Method(method) => {
            spot.project[method].returns.as_ref().is_some_and(|it| it.nullable)
        }
        _ => false,
    };
    let has_null = |it| shapes::is_literal(spot.file, it, restitch_ir::Literal::Null);
    if is_declared_nullable
        || spot.class(key) == spot.semantics.basics().nullable
        || spot.may_skip(key)
        || spot.file.exprs_in(key).into_iter().any(has_null)
    {
        return Risk::Evident;
    }
    let is_tuple = matches!(spot.file[key].kind, ExprKind::Tuple(_));
    Risk::possible_if(!is_tuple && is_value_type(spot, spot.class(key)) != Some(true))
}

fn is_value_type(spot: &Spot, class: Class) -> Option<bool> {
    match class {
        _ if class == spot.semantics.basics().nullable => None,
        Class::Project(id) => {
            Some(matches!(spot.project.type_decl(id).kind, TypeKind::Struct | TypeKind::Enum))
        }
        Class::Library(_) => Some(spot.project.has_trait(class, Trait::Value)),
        _ => None,
    }
}

/// Whether the statement before has left if `source` is empty, or an `if` or `?:` has just tested it.
fn is_known_non_empty(spot: &Spot, source: ExprId) -> bool {
    let file = spot.file;
    let means_some = |condition| {
        let (test, is_positive) = shapes::without_not(file, condition);
        let (tested, wants_some) = match shapes::zero_test(file, test) {
            Some((size, wants_some)) => (shapes::size_of(file, size)?, wants_some),
            None => (shapes::called(file, test, &["Any"], 0)?.receiver, true),
        };
        spot.same_path(tested, source).then_some(wants_some == is_positive)
    };
    let (list, at) = spot.list_around(spot.stmt);
    let has_left = at > 0
        && matches!(file[list[at - 1]].kind, StmtKind::If { condition, then, otherwise: None }
            if means_some(condition) == Some(false) && !spot.completes(then));
    let selects = |outer| match outer {
        Node::Expr(it) => matches!(file[it].kind, ExprKind::Conditional { condition, then, .. }
            if means_some(condition) == Some(spot.contains(then, source))),
        Node::Stmt(it) => matches!(file[it].kind, StmtKind::If { condition, then, .. }
            if means_some(condition) == Some(true) && spot.statements(then).first() == Some(&spot.stmt)),
    };
    has_left || spot.ancestors(source).into_iter().any(selects)
}
