use restitch_analysis::Class;
use restitch_core::{Declined, Fix, Safety, TextRange};
use restitch_ir::{ExprId, LocalId};

use super::MESSAGE;
use crate::edit::Patch;
use crate::perf::effects::{Risk, review_if};
use crate::perf::shapes::{self, Link};
use crate::perf::{Spot, Waste, require};

const COMPARATOR_EFFECTS: &str = "its comparator has side effects";

pub(super) fn examine(spot: &Spot) -> Option<Waste> {
    let sort = shapes::link(spot.file, spot.expr)?;
    if sort.name == "sort" { sorted_list(spot, &sort) } else { sorted_stream(spot, &sort) }
}

/// `sorted(c).findFirst()`, also with a `map` between them, or through a list's `get(0)`.
fn sorted_stream(spot: &Spot, sort: &Link) -> Option<Waste> {
    let next = spot.link_on(sort.expr).filter(|_| spot.is_operator(sort))?;
    if let Some(local) = spot.collected(next.expr).and_then(|it| spot.declared_by(it.expr)) {
        return only_first_is_read(spot, sort, local, sort.args.first().copied());
    }
    let is_of_objects = spot.has_type(sort.receiver, &["Stream"]);
    let taker = match next.name {
        "findFirst" => next.clone(),
        "map" if is_of_objects => spot.link_on(next.expr).filter(|it| it.name == "findFirst")?,
        _ => spot.link_on(spot.collected(next.expr)?.expr).filter(|it| is_first(spot, it.expr))?,
    };
    let rewrite = || {
        require(!spot.has_type(sort.receiver, &["DoubleStream"]), "`min` treats NaN otherwise")?;
        let mut safety =
            Risk::worst(sort.args.iter().map(|&it| spot.effect(it))).grade(COMPARATOR_EFFECTS)?;
        let mut patch = Patch::new(spot);
        patch.replace_range(sort.name_range, "min");
        if sort.args.is_empty() && is_of_objects {
            require_comparable(spot, spot.semantics.type_of(sort.receiver).arg(0).class)?;
            let order = patch.spell_named("java.util.Comparator") + ".naturalOrder()";
            patch.insert(sort.tail.end - 1, &order);
        }
        if taker.name == "get" {
            require(!spot.is_caught(taker.expr), "an empty stream would throw another exception")?;
            patch.replace_range(next.tail, "");
            patch.replace_range(TextRange::new(taker.name_range.end, taker.tail.end), "()");
            safety = Safety::Review;
        } else {
            patch.replace_range(taker.tail, "");
        }
        patch.finish("Take the least element with `min`", safety)
    };
    Some(Waste::new(MESSAGE, rewrite()).related(vec![taker.expr]))
}

/// A list that the method has made, and sorts in place.
fn sorted_list(spot: &Spot, sort: &Link) -> Option<Waste> {
    let (list, comparator) = match (spot.names_type(sort.receiver, "Collections"), &sort.args[..]) {
        (true, [list, rest @ ..]) => (*list, rest.first().copied()),
        (false, [comparator]) => (sort.receiver, Some(*comparator)),
        _ => return None,
    };
    let (local, origin) = (spot.local_of(list)?, spot.origin(list)?);
    let is_copy = spot.created_as(list) == Some("ArrayList") || spot.collected(origin).is_some();
    spot.as_statement(sort.expr).filter(|_| is_copy)?;
    only_first_is_read(spot, sort, local, comparator)
}

fn only_first_is_read(
    spot: &Spot,
    sort: &Link,
    local: LocalId,
    comparator: Option<ExprId>,
) -> Option<Waste> {
    let (siblings, at) = spot.siblings(spot.stmt)?;
    let (declaration, _) = spot.declaration_of(local)?;
    let mut firsts = Vec::new();
    for mention in spot
        .uses_of(local)
        .into_iter()
        .filter(|&it| it != sort.receiver && sort.args.first() != Some(&it))
    {
        let link = spot.link_on(mention)?;
        let is_later = spot.file.range(mention).start > sort.tail.end;
        match link.name {
            "size" | "isEmpty" => {}
            "add" | "addAll" | "removeIf" if !is_later => {}
            _ if is_later && is_first(spot, link.expr) => firsts.push(link.expr),
            _ => return None,
        }
    }
    let ([first], true) = (&firsts[..], siblings.contains(&declaration)) else { return None };
    let is_repeated = spot.loops_around(*first).len() > spot.loops_around(sort.expr).len();
    if is_repeated || spot.is_captured(local) {
        return None;
    }
    let later = siblings[at + 1..].iter().flat_map(|&it| spot.file.exprs_in(it));
    let between: Vec<_> =
        later.filter(|&it| spot.file.range(it).end <= spot.file.range(*first).start).collect();
    let fix = take_minimum(spot, sort, local, comparator, *first, &between);
    Some(Waste::new(MESSAGE, fix).related(firsts))
}

fn take_minimum(
    spot: &Spot,
    sort: &Link,
    local: LocalId,
    comparator: Option<ExprId>,
    first: ExprId,
    between: &[ExprId],
) -> Result<Fix, Declined> {
    let is_quiet = between.iter().all(|&step| spot.step_effect(step) == Risk::None);
    require(is_quiet, "the elements may change between the sort and the read")?;
    require(!spot.is_caught(first), "an empty list would throw another exception")?;
    let safety = comparator.map_or(Risk::None, |it| spot.effect(it)).grade(COMPARATOR_EFFECTS)?;
    let mut patch = Patch::new(spot);
    let order = comparator.map(|it| format!(", {}", patch.code(it))).unwrap_or_default();
    let collections = patch.spell_named("java.util.Collections");
    patch.replace(first, &format!("{collections}.min({}{order})", spot.file[local].name));
    if sort.name == "sort" {
        patch.delete(spot.stmt);
    } else {
        if comparator.is_none() {
            require_comparable(spot, spot.semantics.local_type(local).arg(0).class)?;
        }
        patch.replace_range(sort.tail, "");
    }
    let is_checked = spot
        .uses_of(local)
        .into_iter()
        .any(|it| spot.link_on(it).is_some_and(|link| matches!(link.name, "isEmpty" | "size")));
    patch
        .finish("Take the least element with `Collections.min`", safety.max(review_if(!is_checked)))
}

fn is_first(spot: &Spot, expr: ExprId) -> bool {
    shapes::element(spot.file, expr).is_some_and(|(_, at)| shapes::int(spot.file, at) == Some(0))
}

fn require_comparable(spot: &Spot, element: Class) -> Result<(), Declined> {
    let is_comparable = spot.project.is_a(element, "java.lang.Comparable")
        || spot.is_one_of(element, &["Long", "Double", "LocalDate", "Instant", "BigDecimal"]);
    require(is_comparable, "its elements are not known to be `Comparable`")
}
