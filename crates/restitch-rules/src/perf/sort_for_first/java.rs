use restitch_analysis::{Class, Target, Type};
use restitch_core::{Declined, Fix, TextRange};
use restitch_ir::{ExprId, ExprKind, LocalId, Node, StmtId, StmtKind};

use super::MESSAGE;
use crate::edit::Patch;
use crate::perf::proof::{Proof, finish, prove};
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
        let element = if is_of_objects {
            spot.semantics.type_of(sort.receiver).arg(0)
        } else {
            spot.semantics.basics().long.into()
        };
        // A stream that is sorted already stops at its first element.
        let mut proof = spot
            .skippable(&spot.drawing(sort.receiver))
            .and(total_order(spot, sort.args.first().copied(), &element)?)
            .and(prove(
                next.name != "map",
                "a null from `map` would give an empty result, and no longer throw",
            ));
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
            proof = proof.and(prove(false, "an empty stream would throw another exception"));
        } else {
            patch.replace_range(taker.tail, "");
        }
        finish(patch, "Take the least element with `min`", proof)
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
    let fix = take_minimum(spot, sort, local, comparator, *first, &siblings[at + 1..]);
    Some(Waste::new(MESSAGE, fix).related(firsts))
}

fn take_minimum(
    spot: &Spot,
    sort: &Link,
    local: LocalId,
    comparator: Option<ExprId>,
    first: ExprId,
    later: &[StmtId],
) -> Result<Fix, Declined> {
    let list = shapes::element(spot.file, first).map_or(first, |(list, _)| list);
    let is_on_list = |it| matches!(it, Node::Expr(it) if shapes::link(spot.file, it).is_some_and(|it| spot.same_path(it.receiver, list)));
    let between = spot.effects_between(spot.stmt, first, |it| !is_on_list(it));
    let is_quiet = between
        .is_some_and(|it| it.unknown.is_none() && it.writes.keys().all(|it| it.is_private()));
    require(is_quiet, "the elements may change between the sort and the read")?;
    require(!spot.is_caught(first), "an empty list would throw another exception")?;
    let source = if sort.name == "sort" {
        spot.stock(list)
    } else {
        spot.pure(&spot.drawing(sort.receiver))
    };
    let proof = source
        .and(total_order(spot, comparator, &spot.semantics.local_type(local).arg(0))?)
        .and(prove(
            spot.has_element_at(list, first, Some(sort.expr)),
            "an empty list would throw another exception",
        ))
        .and(prove(
            follows_at_once(spot, list, first, later),
            "comparing may throw, and would do so later or not at all",
        ));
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
    finish(patch, "Take the least element with `Collections.min`", proof)
}

/// Whether nothing but tests for an empty list stands between the sort and `first`.
fn follows_at_once(spot: &Spot, list: ExprId, first: ExprId, later: &[StmtId]) -> bool {
    let Some(&stmt) = later.iter().find(|&&it| !spot.leaves_if_empty(it, list)) else {
        return false;
    };
    let choice = spot.parent_expr(first).filter(|&it| {
        matches!(spot.file[it].kind, ExprKind::Conditional { condition, .. } if spot.asks_for_some(condition, list).is_some())
    });
    let whole = choice.unwrap_or(first);
    let is_simple = matches!(
        spot.file[stmt].kind,
        StmtKind::Return(_) | StmtKind::Declare { .. } | StmtKind::Expr(_)
    );
    is_simple
        && spot.parents.statement_of(first) == Some(stmt)
        && spot.runs_once(whole)
        && spot.skippable(&spot.effects_of_all(spot.evaluated_before(whole))).is_ok()
}

/// The natural order of plain values, or of a pure and plain key. Sorting and taking the minimum
/// both look at every element, so they agree and fail alike.
fn total_order(spot: &Spot, comparator: Option<ExprId>, element: &Type) -> Result<Proof, Declined> {
    let natural = prove(
        spot.project.is_plain(element),
        "the elements' own `compareTo` may not be a pure and total order",
    );
    let Some(comparator) = comparator else { return Ok(natural) };
    require(spot.effects(comparator).writes.is_empty(), COMPARATOR_EFFECTS)?;
    let doubt = format!("{} is not known to be a pure and total order", spot.quote(comparator));
    let Some(link) = shapes::link(spot.file, comparator) else { return Ok(prove(false, doubt)) };
    let is_factory = spot.file.text(link.receiver) == "Comparator"
        && !matches!(spot.class(link.receiver), Class::Project(_));
    let key = match (link.name, &link.args[..]) {
        ("reversed", []) if spot.semantics.target(link.expr) == Target::Unknown => {
            return total_order(spot, Some(link.receiver), element);
        }
        ("naturalOrder" | "reverseOrder", []) if is_factory => return Ok(natural),
        ("comparingInt" | "comparingLong" | "comparingDouble", &[key]) if is_factory => key,
        ("comparing", &[key]) if is_factory && gives_plain_value(spot, key) => key,
        _ => return Ok(prove(false, doubt)),
    };
    Ok(spot.pure(&spot.calling(&[key])))
}

fn gives_plain_value(spot: &Spot, function: ExprId) -> bool {
    let project = spot.project;
    let ExprKind::MethodRef { object, name } = spot.file[function].kind else {
        return shapes::simple_lambda(spot.file, function)
            .is_some_and(|(_, key)| spot.is_plain(key));
    };
    let Class::Project(owner) = spot.class(object) else { return spot.is_plain(object) };
    let methods = project.methods_named(owner, name).iter().map(|&it| project.return_type(it));
    let mut types =
        methods.chain(project.field_named(owner, name).map(|it| project.field_type(it))).peekable();
    types.peek().is_some() && types.all(|it| project.is_plain(&it))
}

fn is_first(spot: &Spot, expr: ExprId) -> bool {
    shapes::element(spot.file, expr).is_some_and(|(_, at)| shapes::int(spot.file, at) == Some(0))
}

fn require_comparable(spot: &Spot, element: Class) -> Result<(), Declined> {
    let is_comparable = spot.project.is_a(element, "java.lang.Comparable");
    require(is_comparable, "its elements are not known to be `Comparable`")
}
