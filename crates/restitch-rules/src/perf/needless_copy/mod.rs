//! A sequence is copied into a list or array that is read once and thrown away.

use restitch_core::{Declined, Fix, TextRange};
use restitch_ir::{ExprId, StmtKind};

use super::effects::{Risk, review_if};
use super::shapes::{self, Link};
use super::{Family, Reported, Spot, Waste, require, rule};
use crate::edit::Patch;

const COPIES: &[&str] = &["ToList", "ToArray", "ToCharArray", "toList", "collect"];
/// Operators that give the same for a copy as for its source, and pass the elements on.
const STEPS: &[&str] = &["Where", "Select", "filter", "map", "mapToInt", "mapToLong"];
/// The same for those that have finished with the elements when they return.
const ENDS: &[&str] = &[
    "All",
    "Any",
    "Average",
    "Count",
    "First",
    "FirstOrDefault",
    "Max",
    "Min",
    "Sum",
    "ToArray",
    "ToList",
    "allMatch",
    "anyMatch",
    "collect",
    "count",
    "noneMatch",
    "sum",
    "toList",
];

pub(super) const FAMILY: Family = Family {
    rule: rule(
        "needless-copy",
        "A sequence is copied only to be read once",
        include_str!("page.md"),
    ),
    reported: Reported::OnlyIfHot,
    is_candidate: |file, expr| shapes::is_call(file, expr, COPIES),
    examine,
};

fn examine(spot: &Spot) -> Option<Waste> {
    let characters = shapes::called(spot.file, spot.expr, &["ToCharArray"], 0);
    let copy = spot.collected(spot.expr).or(characters.filter(|it| spot.is_string(it.receiver)))?;
    let user = spot.parent_expr(copy.expr);
    let fix = match (&spot.file[spot.stmt].kind, user) {
        (_, Some(size))
            if shapes::size_of(spot.file, size).is_some() && copy.name != "ToCharArray" =>
        {
            count(spot, &copy, size)
        }
        (_, Some(_)) => chain(spot, &copy)?,
        (StmtKind::ForEach { iterable, body, .. }, None)
            if *iterable == copy.expr && !spot.is_java() =>
        {
            let steps = spot.file.exprs_in(*body);
            let risk = spot
                .change_of_inputs(copy.receiver, &steps)
                .max(Risk::possible_if(spot.suspends(*body)));
            // Predicates would see what earlier rounds did to the elements.
            let is_lazy = spot.path(copy.receiver).is_none() && copy.name != "ToCharArray";
            let touches_objects =
                steps.iter().any(|&step| match shapes::written(spot.file, step) {
                    Some(target) => spot.local_of(target).is_none(),
                    None => spot.step_effect(step) != Risk::None,
                });
            require(
                risk == Risk::None && !(is_lazy && touches_objects),
                "the loop may change what it walks",
            )
            .and_then(|()| {
                drop_copy(
                    spot,
                    &copy,
                    copy.tail,
                    Risk::possible_if(touches_objects && copy.name != "ToCharArray"),
                )
            })
        }
        _ => return None,
    };
    Some(
        Waste::new("the sequence is copied only to be read once", fix)
            .related(user.into_iter().collect()),
    )
}

fn count(spot: &Spot, copy: &Link, size: ExprId) -> Result<Fix, Declined> {
    let safety = spot.drawing_effect(copy.receiver).grade("counting may skip its side effects")?;
    let whole = spot.file.range(size);
    let mut patch = Patch::new(spot);
    if spot.is_java() {
        patch.insert(whole.start, "(int) ");
    }
    patch.replace_range(
        TextRange::new(copy.name_range.start, whole.end),
        spot.word("count()", "Count()"),
    );
    patch.finish("Count without a copy", safety)
}

/// A copy in the middle of a chain that ends in the same expression.
fn chain(spot: &Spot, copy: &Link) -> Option<Result<Fix, Declined>> {
    let (mut link, mut dropped) = (spot.link_on(copy.expr)?, copy.tail);
    if spot.is_java() {
        dropped = dropped.cover(Some(&link).filter(|it| it.name == "stream")?.tail);
        link = spot.link_on(link.expr)?;
    }
    while STEPS.contains(&link.name) {
        link = spot.link_on(link.expr)?;
    }
    let is_parallel = spot.file.text(copy.receiver).contains("arallel");
    let risk = spot.effect(link.expr).max(Risk::possible_if(is_parallel));
    ENDS.contains(&link.name).then(|| drop_copy(spot, copy, dropped, risk))
}

fn drop_copy(spot: &Spot, copy: &Link, dropped: TextRange, risk: Risk) -> Result<Fix, Declined> {
    // The copy of a field may be a snapshot, taken because other threads change it.
    let is_snapshot = spot.path(copy.receiver).is_some()
        && spot.local_of(copy.receiver).is_none()
        && !spot.is_string(copy.receiver);
    let risk = risk.max(spot.drawing_effect(copy.receiver)).max(Risk::possible_if(is_snapshot));
    let safety = risk.grade("without the copy, its side effects would come in another order")?;
    let mut patch = Patch::new(spot);
    patch.replace_range(dropped, "");
    patch.finish(
        "Read the sequence without a copy",
        safety.max(review_if(spot.is_caught(copy.expr))),
    )
}
