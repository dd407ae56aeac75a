//! The method already has an answer to null, but gives it too late.

use restitch_analysis::{Fact, Trait};
use restitch_core::{Fix, Safety, TextRange, Unproven};
use restitch_ir::{BinaryOp, ExprId, ExprKind, LocalId, MethodKind, Node, StmtId, StmtKind};

use super::nullable::Value;
use super::proof;
use super::siblings::variable_of;
use super::suspect::Suspect;
use super::usage::{Usage, chain_end, is_harmless, operand, step_is_harmless, usage};
use crate::edit::Patch;
use crate::site::prove;

/// Moves the statement that deals with null above the dereference.
pub(super) fn move_test_up(suspect: &Suspect) -> Option<Fix> {
    let (site, file) = (suspect.site, suspect.file);
    let (list, first) = site.siblings(site.stmt).filter(|_| site.runs_once(site.expr))?;
    let mut later = list.iter().enumerate().skip(first + 1);
    let (at, test, only_for_null) =
        later.find_map(|(at, &stmt)| Some((at, stmt, handles_null(suspect, stmt)?)))?;
    let range = can_overtake(suspect, &list[first..at], test, only_for_null)?;
    let mut patch = Patch::new(site);
    patch.check_directives(range.cover(file.range(test))).ok()?;
    let moved = TextRange::new(patch.end_of(list[at - 1]), patch.end_of(test));
    let start = moved.end - file.source.slice(moved).trim_start().len() as u32;
    patch.insert_above(site.stmt, &patch.code_at(TextRange::new(start, moved.end))).ok()?;
    // Code that follows on the line must not end up in a comment of the line above.
    let rest = file.source.text()[moved.end as usize..].lines().next().unwrap_or_default();
    let removed = if rest.trim().is_empty() { moved } else { TextRange::new(start, moved.end) };
    patch.replace_range(removed, "");
    let title = format!("Test {} for null before using it", suspect.quoted());
    let passed = &list[first..at];
    let proof = match file[test].kind {
        StmtKind::If { condition, .. } if only_for_null => may_go_first(suspect, condition, passed),
        StmtKind::If { .. } => match split_test(suspect) {
            Some(split) if split.safety == Safety::Safe => return Some(split),
            _ => Err(Unproven::because(
                "the test also leaves for other values, now before code that may throw or act",
            )),
        },
        StmtKind::Expr(expr) => match &file[expr].kind {
            ExprKind::Call(call) => call.args.iter().try_for_each(|arg| {
                site.skippable(&site.effects(arg.value))?;
                may_go_first(suspect, arg.value, passed)
            }),
            _ => may_go_first(suspect, suspect.value.expr, passed),
        },
        _ => return None,
    };
    suspect.finish(patch, &title, proof).ok()
}

/// The same for a test that opens the branch whose condition has used the value.
pub(super) fn move_inner_test_up(suspect: &Suspect) -> Option<Fix> {
    let (site, file) = (suspect.site, suspect.file);
    let StmtKind::If { then, .. } = file[site.stmt].kind else { return None };
    let test = *site.statements(then).first().filter(|&&first| first != then)?;
    let StmtKind::If { then: exit, .. } = file[test].kind else { return None };
    let declared = site.declared_in(site.stmt);
    let needs_branch = file
        .exprs_in(test)
        .into_iter()
        .any(|it| site.local_of(it).is_some_and(|it| declared.contains(&it)));
    let is_first = site.evaluated_before(site.expr).is_empty() && site.runs_once(site.expr);
    (is_first && !needs_branch && handles_null(suspect, test)? && !site.completes(exit))
        .then_some(())?;
    let mut patch = Patch::new(site);
    patch
        .check_directives(file.range(site.stmt))
        .ok()
        .filter(|()| !patch.has_comment(file.range(test)))?;
    patch.insert_above(site.stmt, &patch.code(test)).ok()?;
    patch.delete(test);
    let title = format!("Test {} for null before using it", suspect.quoted());
    suspect
        .finish(patch, &title, proof::choice("the test now comes before the condition around it"))
        .ok()
}

/// A `test` of the value may run before `passed`, the first of which holds the site.
fn may_go_first(suspect: &Suspect, test: ExprId, passed: &[StmtId]) -> proof::Proof {
    proof::fails_within(suspect, suspect.site.stmt)?;
    proof::is_inert(suspect.site, test)?;
    proof::is_unchanged_by(suspect, passed.iter().map(|&stmt| stmt.into()))
}

/// The range of `passed`, if `moved` can run before them. Code that runs only for null may also
/// overtake effects, as long as they need the value.
fn can_overtake(
    suspect: &Suspect,
    passed: &[StmtId],
    moved: StmtId,
    only_for_null: bool,
) -> Option<TextRange> {
    let (site, file, value) = (suspect.site, suspect.file, suspect.value);
    let is_inert = |&stmt: &StmtId| {
        matches!(file[stmt].kind, StmtKind::Declare { using: None, .. })
            && file.exprs_in(stmt).into_iter().all(|expr| step_is_harmless(site, expr))
    };
    let range = file.range(site.stmt).cover(file.range(passed[passed.len() - 1]));
    let is_set_above = |local: LocalId| {
        range.contains(file[local].name_range)
            || site.writes_of(local).into_iter().any(|write| range.contains(file.range(write)))
    };
    let needs_value = |stmt: &StmtId| {
        let mut locals = file.exprs_in(*stmt).into_iter().filter_map(|expr| site.local_of(expr));
        (!value.mentions_in(*stmt).is_empty() || locals.any(is_set_above))
            && site.statements_in(*stmt).len() == 1
    };
    // A local function can be called above its declaration, and reads what it captures.
    let is_in_function = |it: ExprId| {
        let mut functions = file.methods.iter().map(|(_, method)| method);
        functions.any(|function| {
            function.kind == MethodKind::LocalFunction
                && function.range.contains(file.range(it))
                && !function.range.contains(range)
        })
    };
    let named = passed.iter().flat_map(|&stmt| file.exprs_in(stmt));
    let set = named.filter_map(|expr| site.local_of(expr)).chain(site.declared_within(range));
    let mut uses = set.filter(|&local| is_set_above(local)).flat_map(|local| site.uses_of(local));
    let calls = |&it: &ExprId| matches!(file[it].kind, ExprKind::Call(_) | ExprKind::Name(_));
    if file.exprs_in(moved).iter().any(calls) && uses.any(is_in_function) {
        return None;
    }
    if !passed.iter().all(|stmt| is_inert(stmt) || (only_for_null && needs_value(stmt)))
        || file.exprs_in(moved).into_iter().filter_map(|expr| site.local_of(expr)).any(is_set_above)
        || value.changes_between(range.start, range.end)
        || !site.exits(moved).is_empty()
            && passed.iter().any(|&stmt| proof::initialises(site, stmt))
    {
        return None;
    }
    Some(range)
}

/// Of a later `if (x == null || more) exit`, the part for null moves up with a copy of the exit.
pub(super) fn split_test(suspect: &Suspect) -> Option<Fix> {
    let (site, file, value) = (suspect.site, suspect.file, suspect.value);
    let (list, first) = site.siblings(site.stmt).filter(|_| site.runs_once(site.expr))?;
    let mut later = list.iter().enumerate().skip(first + 1);
    let (at, test, next, exit) = later.find_map(|(at, &stmt)| {
        let StmtKind::If { condition, then, .. } = file[stmt].kind else { return None };
        let (mut test, mut next) = (condition, None);
        while let ExprKind::Binary { op: BinaryOp::Or, left, right } = file[test].kind {
            (test, next) = (left, Some(right));
        }
        let [exit] = site.statements(then)[..] else { return None };
        (value.test(test)? && !site.completes(exit)).then_some((at, test, next?, exit))
    })?;
    let range = can_overtake(suspect, &list[first..at], exit, true)?;
    let removed = TextRange::new(file.range(test).start, file.range(next).start);
    let mut patch = Patch::new(site);
    patch.check_directives(range.cover(removed)).ok().filter(|()| !patch.has_comment(removed))?;
    let header = patch.layout.header("if", &patch.code(test));
    patch.insert_above(site.stmt, &patch.layout.branch(&header, &patch.code(exit))).ok()?;
    patch.replace_range(removed, "");
    let title = format!("Test {} for null before using it", suspect.quoted());
    suspect.finish(patch, &title, may_go_first(suspect, test, &list[first..at])).ok()
}

/// For a statement that no null gets past, whether it does nothing for any other value.
fn handles_null(suspect: &Suspect, stmt: StmtId) -> Option<bool> {
    let (site, file, value) = (suspect.site, suspect.file, suspect.value);
    match file[stmt].kind {
        StmtKind::If { condition, then, otherwise: None } => {
            let is_exact = value.test(condition).is_some();
            let replaces = value.mentions_in(then).into_iter().any(|expr| site.is_written(expr));
            (value.when_null(condition, None)?
                && is_harmless(site, condition)
                && (!site.completes(then) || (is_exact && replaces)))
                .then_some(is_exact)
        }
        StmtKind::Expr(expr) => match file[expr].kind {
            ExprKind::Assign { op, target, value: given } if value.is(target) => {
                let keeps = matches!(file[given].kind,
                    ExprKind::Binary { op: BinaryOp::Coalesce, left, .. } if value.is(left));
                (op == Some(BinaryOp::Coalesce) || (op.is_none() && keeps)).then_some(true)
            }
            _ => {
                let facts = &site.semantics.library_member(expr)?.facts;
                let requires = |fact: &Fact| {
                    matches!(*fact, Fact::Requires(at)
                    if operand(file, expr, at).is_some_and(|given| value.is(given)))
                };
                facts.iter().any(requires).then_some(false)
            }
        },
        _ => None,
    }
}

/// A variable is computed from the value, but read only once the value has passed a null test.
pub(super) fn defer_use(suspect: &Suspect) -> Option<Fix> {
    let (site, file, value) = (suspect.site, suspect.file, suspect.value);
    let StmtKind::Declare { variables, using: None } = &file[site.stmt].kind else { return None };
    let [variable] = &**variables else { return None };
    let (initializer, uses) = (variable.value?, site.uses_of(variable.local));
    let end = file.range(*uses.last()?).start;
    let is_own = |expr| step_is_harmless(site, expr) || site.contains(expr, site.expr);
    if !value.is_path()
        || !uses.iter().all(|&read| value.is_guarded_at(read, None))
        || !site.runs_once(site.expr)
        || !file.exprs_in(initializer).into_iter().all(is_own)
        || !site.declared_in(initializer).is_empty()
        || proof::initialises(site, site.stmt)
        || value.changes_between(file.range(site.stmt).start, end)
        || !value.later_uses(None).iter().all(|&later| site.contains(initializer, later))
    {
        return None;
    }
    let (mut patch, mut keeps_type) = (Patch::new(site), true);
    if let Some(branch) = guarded_block(suspect)
        .filter(|&(block, _)| uses.iter().all(|&read| site.contains(block, read)))
        && !patch
            .has_comment(file.range(site.stmt).cover(TextRange::empty(file.range(branch.0).start)))
    {
        patch.insert_above(branch.1, &patch.code(site.stmt)).ok()?;
        patch.delete(site.stmt);
    } else {
        let test = suspect.test_for(&patch.code(value.expr), true);
        let unread = placeholder(suspect, variable.local)?;
        patch.insert(file.range(initializer).start, &format!("{test} ? {unread} : "));
        let declared = site.semantics.local_type(variable.local).class;
        keeps_type = site.semantics.class_of(initializer) == declared;
    }
    let title = format!("Use {} only where it is not null", suspect.quoted());
    let proof = may_go_first(suspect, value.expr, &[site.stmt])
        .and_then(|()| proof::can_be_tested(suspect))
        .and_then(|()| prove(keeps_type, "`?:` may convert the value in another way"));
    suspect.finish(patch, &title, proof).ok()
}

/// The block of an `if (value != null)` that directly follows the site, and its first statement.
fn guarded_block(suspect: &Suspect) -> Option<(StmtId, StmtId)> {
    let (list, at) = suspect.site.siblings(suspect.site.stmt)?;
    let StmtKind::If { condition, then, .. } = suspect.file[*list.get(at + 1)?].kind else {
        return None;
    };
    let StmtKind::Block(inner) = &suspect.file[then].kind else { return None };
    (suspect.value.test(condition) == Some(false)).then_some((then, *inner.first()?))
}

/// A value of the variable's type, which nothing will read.
fn placeholder(suspect: &Suspect, local: LocalId) -> Option<&'static str> {
    let site = suspect.site;
    let (class, basics) = (site.semantics.local_type(local).class, site.semantics.basics());
    let name = site.project.class_name(class)?;
    Some(match name.to_lowercase().as_str() {
        _ if class == basics.string => "\"\"",
        _ if site.project.has_trait(class, Trait::Boxed) => return None,
        "boolean" => "false",
        "int" | "long" | "float" | "double" | "int32" | "int64" | "single" | "decimal" => "0",
        _ if site.project.has_trait(class, Trait::Value) || site.nullable() => return None,
        _ => "null",
    })
}

/// What is read from the value is itself allowed to be null: `x.Name ?? "none"`, or a variable
/// that is tested before each use.
pub(super) fn pass_null_on(suspect: &Suspect) -> Option<Fix> {
    let (site, file, value) = (suspect.site, suspect.file, suspect.value);
    matches!(suspect.usage, Usage::Receiver(_)).then_some(())?;
    let end = chain_end(site, value.expr);
    let has_fallback = site.parent_expr(end).is_some_and(|outer| {
        matches!(file[outer].kind, ExprKind::Binary { op: BinaryOp::Coalesce, left, .. }
            if left == end)
    });
    let is_expected =
        has_fallback || variable_of(site, end).is_some_and(|local| is_nullable(suspect, local));
    if !is_expected || !is_harmless_after(suspect, end) {
        return None;
    }
    let mut patch = Patch::new(site);
    super::skip::guard_later_uses(suspect, &mut patch)?;
    if !super::skip::make_conditional(suspect, &mut patch) {
        let is_bare = site.parent_expr(end).is_none() && site.with_parens(value.expr) == value.expr;
        is_bare.then_some(())?;
        let held = super::naming::hold(suspect, &mut patch, |name| {
            format!("{} ? null : {name}", suspect.test_for(name, true))
        });
        held.ok()?.declare(suspect, &mut patch).ok()?;
    }
    let title = format!("Let a null {} take the existing fallback", suspect.quoted());
    suspect
        .finish(
            patch,
            &title,
            proof::choice(
                "the fallback for a missing result now stands for a missing receiver too",
            ),
        )
        .ok()
}

fn is_nullable(suspect: &Suspect, local: LocalId) -> bool {
    let site = suspect.site;
    let uses = site.uses_of(local);
    let Some(derived) = uses.first().map(|&first| Value::new(site, first)) else { return false };
    let is_checked_first =
        site.parent_expr(derived.expr).is_some_and(|test| derived.when_null(test, None).is_some());
    let test =
        site.parents.statement_of(derived.expr).map_or(Vec::new(), |stmt| site.statements_in(stmt));
    // An exception about the variable would name the wrong cause.
    let refuses =
        test.into_iter().any(|stmt| matches!(suspect.file[stmt].kind, StmtKind::Throw(_)));
    let is_replaced = |read: ExprId| derived.changes_between(0, suspect.file.range(read).start);
    is_checked_first
        && !refuses
        && uses.iter().all(|&read| {
            usage(site, read).is_none() || derived.is_guarded_at(read, None) || is_replaced(read)
        })
}

/// Whether the arguments along the chain from the value to `end` have no effects.
pub(super) fn is_harmless_after(suspect: &Suspect, end: ExprId) -> bool {
    let (site, mut harmless) = (suspect.site, true);
    suspect.file.walk(end, &mut |node| {
        let Node::Expr(expr) = node else { return true };
        let is_link = site.contains(expr, suspect.value.expr);
        harmless &= is_link || (step_is_harmless(site, expr) && !site.is_written(expr));
        expr != suspect.value.expr
    });
    harmless
}
