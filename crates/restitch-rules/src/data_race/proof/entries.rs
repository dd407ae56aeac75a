//! One call on a concurrent collection does what a lookup and a store did.

use restitch_analysis::{Class, Fact, LibraryMember, State, Trait};
use restitch_core::{TextRange, Unproven};
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, Literal, Modifiers, Node, StmtId, StmtKind, UnaryOp,
};

use super::footprint::Footprint;
use super::values::{is_plain, origins};
use super::{callbacks, declarations};
use crate::data_race::Scene;
use crate::data_race::entry::Store;
use crate::fault_text::quote;
use crate::site::{Proof, Site, prove};

/// The collection is the library's own, and both steps name the same entry by a plain key.
pub(in crate::data_race) fn is_same_entry(scene: &Scene, store: &Store) -> Proof {
    let (site, name) = (&scene.site, scene.name());
    let (project, file) = (site.project, site.file);
    // A `Hashtable` or `Vector` may be locked from outside, for longer than one call.
    let is_concurrent = |&it: &_| {
        project.has_trait(it, Trait::ThreadSafe)
            && !project.is_a(it, "java.util.Hashtable")
            && !project.is_a(it, "java.util.List")
    };
    let is_known = origins(&site.semantics, store.map)
        .is_some_and(|classes| classes.iter().all(is_concurrent));
    prove(
        is_known,
        format!(
            "`{name}` may be a collection with other rules for null, order or overridden methods"
        ),
    )?;
    let is_libraries = site
        .semantics
        .library_member(store.lookup)
        .is_some_and(|it| !project.has_extension(it.name));
    prove(is_libraries, "the lookup may be an extension method of the project")?;
    let keys = site.semantics.type_of(store.map).arg(0);
    prove(
        is_plain(&site.semantics, &keys),
        format!("the keys of `{name}` are hashed and compared by their own code"),
    )?;
    let footprint = Footprint::of(&site.semantics, [store.key]);
    footprint.is_inert("the key")?;
    let between = file.range(store.lookup).cover(file.range(store.action));
    let mut locals = file.exprs_in(store.key).into_iter().filter_map(|it| site.local_of(it));
    let is_steady = !locals.any(|it| {
        site.writes_of(it)
            .iter()
            .any(|&write| between.contains(file.range(write)) || site.is_captured(it))
    }) && footprint.fields.iter().all(|&it| {
        project[it].modifiers.has(Modifiers::FINAL)
            && is_plain(&site.semantics, &project.field_type(it))
    }) && file
        .exprs_in(store.key)
        .into_iter()
        .all(|it| !matches!(file[it].kind, ExprKind::Index { .. }))
        && footprint.reached.is_empty();
    prove(
        is_steady
            && first_argument(site, store.lookup).is_some_and(|it| site.same_value(it, store.key)),
        "the key may change between the lookup and the store",
    )
}

/// The store runs exactly when the lookup found nothing, and nothing in between touches the map.
pub(in crate::data_race) fn is_still_absent(scene: &Scene, store: &Store) -> Proof {
    let site = &scene.site;
    let (test, between) = follows_miss(scene, store)?;
    let excepted = [store.lookup, store.action, target_of(site, store.action)];
    let footprint = Footprint::except(
        &site.semantics,
        between.into_iter().map(Node::Stmt).chain([test.into()]),
        &excepted,
    );
    footprint.is_closed("between the lookup and the store, the code")?;
    let throws = footprint.reached.iter().any(|it| !site.project[it.0].throws.is_empty());
    prove(!throws, "the code between the lookup and the store may throw a checked exception")?;
    let uses = footprint.fields.iter().filter(|&&it| scene.race.state == State::Field(it));
    prove(
        scene.race.state.has(site.project, Modifiers::FINAL) || uses.count() <= 2,
        format!("the code between the lookup and the store uses `{}`", scene.name()),
    )
}

/// The same for a patch that leaves the code in between where it is, so that it may be unknown.
/// Only this store adds entries, and the project does not come back to it. If other code does, the
/// key gets two values today, which is the fault itself.
pub(in crate::data_race) fn is_first_to_store(scene: &Scene, store: &Store) -> Proof {
    let (site, Err(doubt)) = (&scene.site, is_still_absent(scene, store)) else { return Ok(()) };
    let (State::Field(field), true) =
        (scene.race.state, scene.race.state.has(site.project, Modifiers::FINAL))
    else {
        return Err(doubt);
    };
    follows_miss(scene, store)?;
    let only_takes = |used: &Site| {
        let member = used.parent_expr(used.expr).and_then(|it| used.semantics.library_member(it));
        let is_taken = |it: &LibraryMember| it.has(Fact::RemovesKey) || it.has(Fact::Clears);
        let is_stored = used.parent_expr(used.expr).is_some_and(|it| used.is_written(it));
        (used.method.file, used.expr) == (site.method.file, site.expr)
            || !is_stored && member.is_some_and(|it| it.has(Fact::Pure) || is_taken(it))
    };
    let uses = declarations::uses_of_collection(scene, field).map_err(|_| doubt.clone())?;
    prove(uses.iter().all(only_takes), doubt.0)?;
    let between =
        TextRange::new(site.file.range(store.lookup).end, site.file.range(store.stmt).start);
    callbacks::is_not_run_by(scene, site, between)
}

/// The test that shows the entry to be missing, and the statements from there to the store.
fn follows_miss(scene: &Scene, store: &Store) -> Result<(ExprId, Vec<StmtId>), Unproven> {
    is_same_entry(scene, store)?;
    test_before(&scene.site, store).ok_or_else(|| {
        Unproven::because(format!(
            "the store may be meant to replace an entry of `{}`",
            scene.name()
        ))
    })
}

/// `value` can be computed, and offered to the map, although the entry is there.
pub(in crate::data_race) fn may_compute_early(scene: &Scene, value: ExprId) -> Proof {
    let (site, code) = (&scene.site, quote(scene.site.file.text(value)));
    let kind = &site.file[site.file.peel(value)].kind;
    let is_at_hand = matches!(kind, ExprKind::Literal(_) | ExprKind::Local(_) | ExprKind::This(_));
    prove(is_at_hand, format!("{code} will be computed even if the entry exists"))?;
    is_accepted(scene, value)
}

/// Java's concurrent maps refuse null, and `computeIfAbsent` takes it for no entry.
pub(in crate::data_race) fn is_accepted(scene: &Scene, value: ExprId) -> Proof {
    let (site, value) = (&scene.site, scene.site.file.peel(value));
    let is_never_null = match site.file[value].kind {
        ExprKind::Literal(literal) => literal != Literal::Null,
        ExprKind::This(_) | ExprKind::New(_) => true,
        _ => site.project.has_trait(site.semantics.class_of(value), Trait::Value),
    };
    prove(
        is_never_null || !site.is_java(),
        format!(
            "{} may be null, which the new call treats differently",
            quote(site.file.text(value))
        ),
    )
}

/// The condition that shows the entry to be missing, and the statements from the lookup to the store.
fn test_before(site: &Site, store: &Store) -> Option<(ExprId, Vec<StmtId>)> {
    let file = site.file;
    let (list, at) = site.list_around(store.stmt);
    let exit =
        list[..at].iter().enumerate().rev().find_map(|(position, &stmt)| match file[stmt].kind {
            StmtKind::If { condition, then, otherwise: None } if !site.completes(then) => {
                Some((stmt, condition, false, position + 1))
            }
            _ => None,
        });
    let around =
        site.enclosing(store.stmt).into_iter().take(2).find_map(|stmt| match file[stmt].kind {
            StmtKind::If { condition, then, otherwise } => {
                let holds = |branch| site.statements(branch) == list;
                (holds(then) || otherwise.is_some_and(holds))
                    .then(|| (stmt, condition, holds(then), 0))
            }
            _ => None,
        });
    let (_, condition, _, start) =
        exit.into_iter().chain(around).find(|&(test, condition, outcome, _)| {
            means_absent(site, store.lookup, test, condition) == Some(outcome)
        })?;
    Some((condition, list[start..=at].to_vec()))
}

/// The outcome of `condition`, in the statement `test`, that says that `lookup` found nothing.
fn means_absent(site: &Site, lookup: ExprId, test: StmtId, condition: ExprId) -> Option<bool> {
    let (file, condition) = (site.file, site.file.peel(condition));
    let member = site.semantics.library_member(lookup)?;
    match file[condition].kind {
        ExprKind::Unary { op: UnaryOp::Not, operand } => {
            means_absent(site, lookup, test, operand).map(|it| !it)
        }
        ExprKind::Binary { op: op @ (BinaryOp::Eq | BinaryOp::Ne), left, right } => {
            let is_null = matches!(file[right].kind, ExprKind::Literal(Literal::Null));
            let is_just_read = site
                .local_of(left)
                .and_then(|it| site.declaration_of(it))
                .is_some_and(|(stmt, value)| {
                    value == Some(lookup)
                        && site
                            .siblings(stmt)
                            .is_some_and(|(list, at)| list.get(at + 1) == Some(&test))
                });
            (is_null && member.name == "get" && (left == lookup || is_just_read))
                .then_some(op == BinaryOp::Eq)
        }
        _ => {
            let is_set = site.project.is_a(Class::Library(member.owner), "java.util.Collection");
            let asks = ["containsKey", "ContainsKey", "TryGetValue"]
                .contains(&member.name.as_str())
                || is_set && member.name == "contains";
            (condition == lookup && asks).then_some(false)
        }
    }
}

fn first_argument(site: &Site, call: ExprId) -> Option<ExprId> {
    let ExprKind::Call(call) = &site.file[call].kind else { return None };
    call.args.first().map(|arg| arg.value)
}

fn target_of(site: &Site, action: ExprId) -> ExprId {
    match site.file[action].kind {
        ExprKind::Assign { target, .. } => target,
        _ => action,
    }
}
