use restitch_analysis::{Class, Target, Trait};
use restitch_core::{Declined, Fix};
use restitch_ir::{ExprId, ExprKind, Literal, LocalId, TypeKind};

use super::MESSAGE;
use crate::edit::Patch;
use crate::perf::proof::{Proof, finish, prove};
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
    let Some((item, key)) = selector else {
        return Err(Declined::because("its key cannot be read"));
    };
    // `MinBy` and `MaxBy` skip null keys, which sorting puts first. A tuple of one is never null.
    let is_tuple = matches!(spot.file[spot.file.peel(key)].kind, ExprKind::Tuple(_));
    let may_be_null =
        is_nullable(spot, key) || !is_tuple && is_value_type(spot, spot.class(key)) != Some(true);
    let wraps_key = sort.args.len() == 1 && may_be_null;
    require(spot.effects(key).writes.is_empty(), "its key has side effects")?;
    require(wraps_key || !is_nullable(spot, key), "`MinBy` and `MaxBy` skip null keys")?;
    let proof = same_order(spot, sort, key).and(prove(
        spot.runtime() >= FIRST_WITH_MIN_BY,
        "no project file states a runtime that has `MinBy`",
    ));
    let Some(is_value) = is_value_type(spot, spot.element_type(sort.receiver).class) else {
        return Err(Declined::because(
            "what an empty sequence gives depends on a type that is not known",
        ));
    };
    let is_guarded = spot.has_element_at(sort.receiver, sort.expr, None);
    let fix = |throws: bool| {
        let name = if sort.name == "OrderBy" { "MinBy" } else { "MaxBy" };
        spot.leaves_to_library(sort.receiver, name)?;
        let mut patch = Patch::new(spot);
        patch.replace_range(sort.name_range, name);
        if wraps_key {
            let (tuple, range) = (patch.spell_named("System.ValueTuple"), spot.file.range(key));
            patch.insert(range.start, &format!("{tuple}.Create("));
            patch.insert(range.end, ")");
        }
        let mut ending = String::new();
        if throws {
            require(spot.as_statement(taker.expr).is_none(), "its result is not used")?;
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
        let doubt = "the element taken may be null, which would now throw";
        finish(
            patch,
            format!("Take the element with `{name}`"),
            proof.clone().and(prove(!throws || is_member_of(spot, key, item), doubt)),
        )
    };
    match (taker.name, is_value) {
        ("First", false) if is_guarded => Ok(vec![fix(false)?, fix(true)?]),
        ("First", false) => Ok(vec![fix(true)?]),
        ("FirstOrDefault", true) if !is_guarded => {
            Err(Declined::because("`MinBy` and `MaxBy` throw on an empty sequence of values"))
        }
        _ => Ok(vec![fix(false)?]),
    }
}

fn is_nullable(spot: &Spot, key: ExprId) -> bool {
    let key = spot.file.peel(key);
    let is_declared_nullable = match spot.semantics.target(key) {
        Target::Field(field) => spot.project[field].ty.nullable,
        Target::Method(method) => {
            spot.project[method].returns.as_ref().is_some_and(|it| it.nullable)
        }
        _ => false,
    };
    let has_null = |it| shapes::is_literal(spot.file, it, Literal::Null);
    is_declared_nullable
        || spot.class(key) == spot.semantics.basics().nullable
        || spot.may_skip(key)
        || spot.file.exprs_in(key).into_iter().any(has_null)
}

/// Both forms work out each key once, but compare the keys the other way round.
fn same_order(spot: &Spot, sort: &Link, key: ExprId) -> Proof {
    if let Some(&comparer) = sort.args.get(1) {
        return prove(
            false,
            format!(
                "{} would not be asked about null keys, and may not be a total order",
                spot.quote(comparer)
            ),
        );
    }
    spot.pure(&spot.drawing(sort.receiver).and(spot.effects(key)))?;
    let parts = match &spot.file[spot.file.peel(key)].kind {
        ExprKind::Tuple(parts) => parts.to_vec(),
        _ => vec![key],
    };
    prove(
        parts.iter().all(|&it| spot.is_plain(it)),
        format!("{} may have an order of its own", spot.quote(key)),
    )
}

/// Whether `key` reads a field or property of `item`, and so throws if that is null.
fn is_member_of(spot: &Spot, key: ExprId, item: LocalId) -> bool {
    matches!(spot.file[spot.file.peel(key)].kind, ExprKind::Member { object, conditional: false, .. }
        if spot.local_of(object) == Some(item) || is_member_of(spot, object, item))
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
