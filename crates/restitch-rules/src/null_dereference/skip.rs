//! Leaves out the statements that need the value, and no others.

use restitch_core::{Declined, Fix, TextRange, Unproven};
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, Literal, MethodKind, Node, ParamMode, StmtId, StmtKind,
};

use super::dependents::{self, Group, Refusal};
use super::naming::{Held, hold};
use super::proof;
use super::siblings::{Coping, is_statement};
use super::suspect::{Source, Suspect};
use super::usage::{Usage, chain_end, last_name, usage, with_casts};
use super::{handlers, words};
use crate::edit::Patch;
use crate::site::prove;

/// Past this many lines, leaving early reads better than another level of indentation.
const MAX_INDENTED_LINES: usize = 3;

pub(super) fn guard(suspect: &Suspect) -> Result<Fix, Refusal> {
    let is_cleanup = is_cleanup(suspect);
    let is_needed =
        !may_do_without(suspect) || handlers::marks_success(suspect) || is_fetched_again(suspect);
    if is_needed && !is_cleanup {
        return Err(Refusal::Needed);
    }
    let mut uses = suspect.value.later_uses(None);
    uses.push(suspect.value.expr);
    // Null must not be stored or handed on in place of the exception.
    uses.extend(suspect.value.later_handovers().into_iter().filter(|_| !suspect.value.is_tested()));
    uses.sort_by_key(|&mention| suspect.file.range(mention).start);
    uses.dedup();
    let groups = if is_cleanup { cleanup_groups(suspect, &uses) } else { None };
    let groups = groups.map_or_else(|| dependents::groups(suspect, &uses), Ok)?;
    let only_calls = groups.iter().flatten().all(|&stmt| is_call_on_value(suspect, stmt));
    let only_undoes = groups.iter().flatten().all(|&stmt| undoes(suspect, stmt));
    if suspect.handler().is_some() && !only_undoes {
        return Err(Declined::because("a guard would skip part of the handling of an error").into());
    }
    let mut patch = Patch::new(suspect.site);
    let is_one_call = matches!(&groups[..], [group] if group.len() == 1 && only_calls);
    let is_direct = is_statement(suspect.site, chain_end(suspect.site, suspect.value.expr));
    let is_call =
        matches!(suspect.file[chain_end(suspect.site, suspect.value.expr)].kind, ExprKind::Call(_));
    let mut test_is_inert = Ok(());
    if !(is_one_call && is_direct && is_call && make_conditional(suspect, &mut patch)) {
        let mut held = hold(suspect, &mut patch, str::to_owned)?;
        test_is_inert = proof::can_be_tested(suspect).and_then(|()| match held.declaration {
            Some(_) => Ok(()),
            None => proof::is_inert(suspect.site, suspect.value.expr),
        });
        if held.declaration.is_some() && groups.len() > 1 {
            return Err(Declined::because("the value is evaluated again further down").into());
        }
        for group in &groups {
            enclose(suspect, &mut patch, group, &held)?;
            held.declaration = None;
        }
    }
    let others_skip = suspect.source == Source::Field && suspect.copings.contains(&Coping::Skips);
    let is_dictated = (is_cleanup && only_undoes) || (others_skip && only_calls);
    let proof = match is_dictated {
        true => test_is_inert.and_then(|()| groups.iter().try_for_each(|it| fails(suspect, it))),
        false => proof::choice("the statements that need the value are skipped"),
    };
    let title = format!("Skip what needs {} when it is null", suspect.quoted());
    Ok(suspect.finish(patch, &title, proof)?)
}

/// Null would not get past the first statement of `group`, so no run that worked loses any of it.
fn fails(suspect: &Suspect, group: &Group) -> proof::Proof {
    let (site, file) = (suspect.site, suspect.file);
    let is_other_try = |outer: StmtId| {
        matches!(&file[outer].kind, StmtKind::Try(parts)
            if site.contains(parts.body, group[0]) && !site.contains(parts.body, site.expr))
    };
    prove(
        !site.enclosing(group[0]).into_iter().any(is_other_try),
        "a later use lies in a `try`, which may catch its exception",
    )?;
    prove(
        !group.iter().any(|&stmt| proof::initialises(site, stmt)),
        "the skipped code gives a variable its first value",
    )?;
    let mentions = suspect.value.mentions_in(group[0]).into_iter();
    let mut certain = mentions.filter(|&mention| suspect.site.runs_once(mention));
    let doubt = || Unproven(format!("the skipped code may accept a null {}", suspect.quoted()));
    proof::fails_on_null(suspect, certain.next().ok_or_else(doubt)?)
}

/// Guards the dereferences that follow the site, for a patch that lets null pass the site itself.
pub(super) fn guard_later_uses(suspect: &Suspect, patch: &mut Patch) -> Option<()> {
    let uses = suspect.value.later_uses(None);
    let is_apart = |&later: &ExprId| !suspect.site.contains(suspect.site.stmt, later);
    (uses.is_empty() || (suspect.value.is_path() && uses.iter().all(is_apart))).then_some(())?;
    let held = Held { name: patch.code(suspect.value.expr), declaration: None };
    let groups = dependents::groups(suspect, &uses).ok()?;
    groups.iter().try_for_each(|group| enclose(suspect, patch, group, &held).ok())
}

/// A getter that is called and dereferenced again would only fail there instead.
fn is_fetched_again(suspect: &Suspect) -> bool {
    let (site, file, value) = (suspect.site, suspect.file, suspect.value);
    let is_getter = suspect.source == Source::Callee
        && matches!(&file[value.expr].kind, ExprKind::Call(call) if words::is_getter(&call.name));
    let is_again = |other: ExprId| {
        file.range(other).start >= file.range(value.expr).end
            && !value.is(other)
            && site.same_value(value.expr, other)
            && usage(site, other).is_some()
    };
    is_getter && file.exprs_in(site.body()).into_iter().any(is_again)
}

fn may_do_without(suspect: &Suspect) -> bool {
    let (site, file) = (suspect.site, suspect.file);

    let reports_success = site.statements(site.body()).last().is_some_and(|&last| {
        matches!(file[last].kind, StmtKind::Return(Some(result))
            if matches!(file[result].kind, ExprKind::Literal(Literal::Bool(true))))
    });
    let is_given = match suspect.source {
        Source::Unset => !suspect.is_searched_for(),
        source => {
            matches!(source, Source::Parameter | Source::Field | Source::Cast | Source::Other)
        }
    };
    let tells = suspect.call().is_some_and(|(_, call)| words::is_notice(&call.name));
    suspect.value.is_tested()
        || (!suspect.others_throw()
            && (suspect.is_optional()
                || !(reports_success || (is_given && !tells && suspect.usage != Usage::Iteration))))
}

/// Releasing what was never acquired, or what a `try` failed to assign.
fn is_cleanup(suspect: &Suspect) -> bool {
    let (site, file) = (suspect.site, suspect.file);
    let is_assigned_in_try = suspect.handler().is_some_and(|stmt| {
        let StmtKind::Try(parts) = &file[stmt].kind else { return false };
        suspect.value.mentions_in(parts.body).into_iter().any(|mention| site.is_written(mention))
    });
    let releases = last_name(file, chain_end(site, suspect.value.expr))
        .is_some_and(|name| words::is_cleanup(&name));
    let may_be_absent = suspect.source == Source::Unset
        || (suspect.source == Source::Field && suspect.is_shown_optional())
        || suspect.value.is_tested();
    undoes(suspect, site.stmt) && (is_assigned_in_try || (releases && may_be_absent))
}

/// A call on the value, or one that hands it back: `pool.release(value)`.
fn undoes(suspect: &Suspect, stmt: StmtId) -> bool {
    let file = suspect.file;
    is_call_on_value(suspect, stmt)
        || matches!(file[stmt].kind, StmtKind::Expr(expr)
            if matches!(&file[expr].kind, ExprKind::Call(call)
                if call.args.len() == 1 && words::is_undoing(&call.name)))
}

/// The calls on the value in a handler, whatever they are named.
fn cleanup_groups(suspect: &Suspect, uses: &[ExprId]) -> Option<Vec<Group>> {
    let site = suspect.site;
    suspect.handler()?;
    let mut groups: Vec<Group> = Vec::new();
    for &mention in uses {
        let stmt = site.parents.statement_of(mention).filter(|&stmt| undoes(suspect, stmt))?;
        let before = site.siblings(stmt).and_then(|(list, at)| list.get(at.checked_sub(1)?));
        match groups.last_mut() {
            Some(group) if group.last() == Some(&stmt) => {}
            Some(group) if group.last() == before => group.push(stmt),
            _ => groups.push(vec![stmt]),
        }
    }
    super::late::is_harmless_after(suspect, chain_end(site, suspect.value.expr)).then_some(groups)
}

/// Whether `stmt` is a chain that starts with the value, awaited or not.
fn is_call_on_value(suspect: &Suspect, stmt: StmtId) -> bool {
    let (site, file) = (suspect.site, suspect.file);
    let StmtKind::Expr(expr) = file[stmt].kind else { return false };
    let call = if let ExprKind::Await(task) = file[expr].kind { task } else { expr };
    let mut mentions = suspect.value.mentions_in(stmt).into_iter();
    mentions.any(|mention| mention != call && chain_end(site, mention) == call)
}

/// Turns C#'s `x.M` into `x?.M`, if that is allowed here.
pub(super) fn make_conditional(suspect: &Suspect, patch: &mut Patch) -> bool {
    let site = suspect.site;
    let outer = with_casts(site, suspect.value.expr);
    let is_struct = site.semantics.class_of(outer) == site.semantics.basics().nullable;
    // Such a lambda may be an expression tree.
    let is_lambda =
        suspect.method().kind == MethodKind::Lambda && suspect.method().expression_bodied;
    if !site.dialect().has_null_operators
        || site.version() < 6
        || is_struct
        || is_lambda
        || !site.has_plain_null(outer)
    {
        return false;
    }
    suspect
        .links
        .iter()
        .chain([&outer])
        .for_each(|&it| add_question_mark(suspect, patch, site.with_parens(it)));
    true
}

fn add_question_mark(suspect: &Suspect, patch: &mut Patch, outer: ExprId) {
    let (file, end) = (suspect.file, suspect.file.range(outer).end);
    let next = file.source.text()[end as usize..].trim_start();
    if file.text(outer).ends_with('!') || !next.starts_with('.') {
        patch.replace_range(
            TextRange::new(end - u32::from(file.text(outer).ends_with('!')), end),
            "?",
        );
    } else {
        patch.insert((file.source.text().len() - next.len()) as u32, "?");
    }
}

fn enclose(
    suspect: &Suspect,
    patch: &mut Patch,
    group: &Group,
    held: &Held,
) -> Result<(), Declined> {
    let (site, file) = (suspect.site, suspect.file);
    let (first, last) = (group[0], group[group.len() - 1]);
    let lines = file.source.slice(file.range(first).cover(file.range(last))).lines().count();
    if let Some(condition) = lone_condition(suspect, group) {
        held.declare(suspect, patch)?;
        patch.insert(
            file.range(condition).start,
            &format!("{} && ", suspect.test_for(&held.name, false)),
        );
        return Ok(());
    }
    let exit = match () {
        () if lines > 1 && ends_loop_body(suspect, group) => Some("continue;"),
        () if lines > MAX_INDENTED_LINES && ends_procedure(suspect, last) => Some("return;"),
        () => None,
    };
    let header = patch.layout.header("if", &suspect.test_for(&held.name, exit.is_some()));
    let is_bare = !patch.layout.braces_branches
        && lines == 1
        && held.declaration.is_none()
        && matches!(file[first].kind, StmtKind::Expr(_))
        && site.siblings(first).is_some()
        && !suspect.method().expression_bodied
        && first == last;
    match exit {
        Some(exit) => {
            patch.insert_above(first, &held.followed_by(&patch.layout.branch(&header, exit)))
        }
        None if is_bare => {
            patch.insert(file.range(first).start, &format!("{header}\n{}", patch.layout.unit));
            Ok(())
        }
        None => {
            // Code that was not read may use what the guard takes out of scope.
            if group.iter().any(|&stmt| matches!(file[stmt].kind, StmtKind::Declare { .. })) {
                patch.check_directives(TextRange::new(
                    file.range(first).start,
                    file.range(site.body()).end,
                ))?;
            }
            patch.wrap(first, last, &held.followed_by(&header), "")
        }
    }
}

/// The condition of a group that is one `if` without `else`, if `&&` can go in front of it.
fn lone_condition(suspect: &Suspect, group: &[StmtId]) -> Option<ExprId> {
    let &[only] = group else { return None };
    let StmtKind::If { condition, otherwise: None, .. } = suspect.file[only].kind else {
        return None;
    };
    let binds_loosely = matches!(
        suspect.file[condition].kind,
        ExprKind::Conditional { .. }
            | ExprKind::Assign { .. }
            | ExprKind::Binary { op: BinaryOp::Or | BinaryOp::Coalesce, .. }
    );
    (!binds_loosely).then_some(condition)
}

pub(super) fn ends_loop_body(suspect: &Suspect, group: &[StmtId]) -> bool {
    let (site, last) = (suspect.site, group[group.len() - 1]);
    let block = site.parents.of(last);
    site.siblings(last).is_some_and(|(list, at)| at + 1 == list.len())
        && matches!(block.and_then(|block| site.parents.of(block)), Some(Node::Stmt(outer))
            if site.is_loop(outer))
        && matches!(block, Some(Node::Stmt(block))
            if matches!(suspect.file[block].kind, StmtKind::Block(_)))
}

fn ends_procedure(suspect: &Suspect, last: StmtId) -> bool {
    let method = suspect.method();
    matches!(method.kind, MethodKind::Method | MethodKind::Setter)
        && method.returns.is_none()
        && !method.expression_bodied
        && method.params.iter().all(|param| param.mode != ParamMode::Out)
        && suspect.site.statements(suspect.site.body()).last() == Some(&last)
}
