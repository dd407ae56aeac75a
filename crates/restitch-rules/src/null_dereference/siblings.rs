//! How the rest of a type copes with null from the same field or call, and doing the same.

use restitch_analysis::Target;
use restitch_core::{Fix, TextRange};
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, MethodKind, Modifiers, Name, Node, StmtId, StmtKind,
};

use super::proof;
use super::suspect::{Source, Suspect};
use super::usage::{chain_end, is_null, last_name, link, null_test, uncast, with_casts};
use super::{naming, words};
use crate::edit::Patch;
use crate::site::{Site, mentions_of};

/// Each costs a reading of its method.
const MAX_CALLERS: usize = 24;
/// How many expressions before and after the origin are searched: some thousand lines.
const REACH: usize = 4000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Coping {
    /// It leaves out what needs the value.
    Skips,
    /// It throws `exception`, having got the null from `origin`.
    Throws { exception: ExprId, origin: ExprId },
    /// Most callers in other files throw, the first an exception of this name.
    ThrowsElsewhere(Name),
    /// It takes this in place of the null.
    Substitutes(ExprId),
    /// It assigns this to the field.
    Assigns(ExprId),
    /// This method assigns the field if it is null, and does nothing else.
    Ensures(Name),
    /// It takes `fallback` in place of the chain that starts with `start`.
    FallsBack { start: ExprId, fallback: ExprId },
}

pub(super) fn copings(site: &Site, source: Source, origin: ExprId) -> Vec<Coping> {
    use Source::{Callee, Field, Library, Lookup};
    if !matches!(source, Callee | Field | Library | Lookup) {
        return Vec::new();
    }
    let (file, mut found) = (site.file, Vec::new());
    let owner = file[file[site.method.index].owner].range;
    let near = origin.index().saturating_sub(REACH)..file.exprs.len().min(origin.index() + REACH);
    for other in near.map(ExprId::new).filter(|&other| owner.contains(file.range(other))) {
        if other == origin || !is_same_source(site, origin, other) {
            continue;
        }
        if let ExprKind::Call(call) = &file[other].kind
            && let ("getOrDefault" | "GetValueOrDefault", [_, given]) = (&*call.name, &*call.args)
        {
            found.push(Coping::Substitutes(given.value));
            continue;
        }
        found.extend(copings_at(site, other));
    }
    if found.is_empty() {
        found.extend(thrown_elsewhere(site, origin).map(Coping::ThrowsElsewhere));
    }
    found
}

fn thrown_elsewhere(site: &Site, origin: ExprId) -> Option<Name> {
    let target @ Target::Method(callee) = site.semantics.target(origin) else { return None };
    let calls =
        mentions_of(site.project, site.project[callee].name).filter(|it| it.0 != site.method.file);
    let (mut thrown, mut lenient) = (Vec::new(), 0);
    for (id, call) in calls.take(MAX_CALLERS) {
        let Ok(other) = Site::at(site.analysis, id, call, site.level) else { continue };
        if other.semantics.target(call) == target {
            match copings_at(&other, call).first() {
                Some(&Coping::Throws { exception, .. }) => {
                    thrown.push(match &other.file[exception].kind {
                        ExprKind::New(new) => new.ty.as_ref().map(|ty| ty.name).unwrap_or_default(),
                        _ => Name::default(),
                    })
                }
                found => lenient += usize::from(found.is_some()),
            }
        }
    }
    thrown.first().copied().filter(|_| thrown.len() > lenient)
}

fn copings_at(site: &Site, source: ExprId) -> Vec<Coping> {
    let mentions = variable_of(site, source).map_or(vec![source], |local| site.uses_of(local));
    mentions.into_iter().filter_map(|mention| coping(site, mention, source)).collect()
}

fn is_same_source(site: &Site, origin: ExprId, other: ExprId) -> bool {
    match (&site.file[origin].kind, &site.file[other].kind) {
        (ExprKind::Call(ours), ExprKind::Call(theirs)) => {
            let is_literal =
                |arg: &restitch_ir::Arg| matches!(site.file[arg.value].kind, ExprKind::Literal(_));
            // Two settings that are read by name have nothing in common.
            let same_key = match (ours.args.first(), theirs.args.first()) {
                (Some(a), Some(b)) if is_literal(a) || is_literal(b) => {
                    site.same_value(a.value, b.value)
                }
                (a, b) => a.is_some() == b.is_some(),
            };
            (ours.name == theirs.name || (ours.name == "get" && theirs.name == "getOrDefault"))
                && same_key
                && match (ours.receiver, theirs.receiver) {
                    (Some(a), Some(b)) => site.same_value(a, b),
                    (a, b) => a == b,
                }
        }
        _ => site.file.peel(other) == other && site.same_value(origin, other),
    }
}

/// The variable that `expr` initialises.
pub(super) fn variable_of(site: &Site, expr: ExprId) -> Option<restitch_ir::LocalId> {
    let outer = with_casts(site, expr);
    let Node::Stmt(stmt) = site.parents.of(outer)? else { return None };
    let StmtKind::Declare { variables, .. } = &site.file[stmt].kind else { return None };
    variables.iter().find(|variable| variable.value == Some(outer)).map(|variable| variable.local)
}

fn coping(site: &Site, mention: ExprId, origin: ExprId) -> Option<Coping> {
    let (file, parent) = (site.file, site.parent_expr(mention)?);
    let given = |fallback| match file[file.peel(fallback)].kind {
        ExprKind::Throw(exception) => Coping::Throws { exception, origin },
        _ => Coping::Substitutes(fallback),
    };
    match file[parent].kind {
        ExprKind::Binary { op: BinaryOp::Coalesce, left, right } if left == mention => {
            return Some(given(right));
        }
        ExprKind::Assign { op: Some(BinaryOp::Coalesce), target, value } if target == mention => {
            return Some(assignment(site, mention, value, site.parents.statement_of(parent)?));
        }
        _ if link(file, parent) == Some((mention, true)) => {
            let end = chain_end(site, mention);
            return match site.parent_expr(end).map(|outer| &file[outer].kind) {
                Some(&ExprKind::Binary { op: BinaryOp::Coalesce, right, .. }) if right != end => {
                    Some(Coping::FallsBack { start: mention, fallback: right })
                }
                _ => is_statement(site, end).then_some(Coping::Skips),
            };
        }
        _ => {}
    }
    let (_, for_null) = null_test(site, parent)?;
    match site.parents.of(site.with_parens(parent))? {
        Node::Stmt(stmt) => coping_of_if(site, stmt, mention, origin, for_null),
        Node::Expr(outer) => {
            let ExprKind::Conditional { then, otherwise, .. } = file[outer].kind else {
                return None;
            };
            let (fallback, used) = if for_null { (then, otherwise) } else { (otherwise, then) };
            match site.same_value(mention, used) {
                true => Some(given(fallback)),
                false => falls_back(site, mention, used, fallback),
            }
        }
    }
}

fn coping_of_if(
    site: &Site,
    stmt: StmtId,
    mention: ExprId,
    origin: ExprId,
    for_null: bool,
) -> Option<Coping> {
    let file = site.file;
    let StmtKind::If { then, otherwise, .. } = file[stmt].kind else { return None };
    let next = || site.siblings(stmt).and_then(|(list, at)| list.get(at + 1).copied());
    let returned = |branch: Option<StmtId>| match site.statements(branch?)[..] {
        [only] => {
            if let StmtKind::Return(value) = file[only].kind {
                value
            } else {
                None
            }
        }
        _ => None,
    };
    let (on_null, on_value) = match for_null {
        true => (Some(then), otherwise.or_else(next)),
        false => (otherwise.or_else(|| next().filter(|_| !site.completes(then))), Some(then)),
    };
    let assigned = |stmt: StmtId| match file[stmt].kind {
        StmtKind::Expr(expr) => match file[expr].kind {
            ExprKind::Assign { op: None, target, value } if site.same_value(target, mention) => {
                Some(value).filter(|&value| !is_null(file, value))
            }
            _ => None,
        },
        _ => None,
    };
    let rest = match site.siblings(stmt) {
        Some((list, at)) if !for_null && !site.completes(then) => list[at + 1..].to_vec(),
        _ => on_null.map_or(Vec::new(), |branch| site.statements(branch)),
    };
    if let Some(value) = rest.iter().find_map(|&stmt| assigned(stmt)) {
        let coping = assignment(site, mention, value, stmt);
        return (matches!(coping, Coping::Ensures(_)) || (for_null && rest.len() == 1))
            .then_some(coping);
    }
    let Some(on_null) = on_null else { return Some(Coping::Skips) };
    match file[*site.statements(on_null).last()?].kind {
        StmtKind::Throw(Some(exception)) => Some(Coping::Throws { exception, origin }),
        StmtKind::Return(None) | StmtKind::Continue(_) => Some(Coping::Skips),
        _ => falls_back(site, mention, returned(on_value)?, returned(Some(on_null))?),
    }
}

fn assignment(site: &Site, target: ExprId, value: ExprId, stmt: StmtId) -> Coping {
    if site.local_of(target).is_some() {
        return Coping::Substitutes(value);
    }
    let ensures = site.method_of(stmt).map(|method| &site.file[method]).filter(|method| {
        let list = method.body.map_or(Vec::new(), |body| site.statements(body));
        let returns_early =
            matches!(site.file[stmt].kind, StmtKind::If { then, .. } if !site.completes(then));
        method.kind == MethodKind::Method
            && method.params.is_empty()
            && method.returns.is_none()
            && method.throws.is_empty()
            && list.first() == Some(&stmt)
            && (list.len() == 1 || returns_early)
    });
    ensures.map_or(Coping::Assigns(value), |method| Coping::Ensures(method.name))
}

fn falls_back(site: &Site, mention: ExprId, used: ExprId, fallback: ExprId) -> Option<Coping> {
    let mut start = site.file.peel(used);
    while !site.same_value(start, mention) {
        start = link(site.file, start)?.0;
    }
    Some(Coping::FallsBack { start, fallback })
}

pub(super) fn is_statement(site: &Site, expr: ExprId) -> bool {
    matches!(site.parents.of(expr), Some(Node::Stmt(stmt))
        if matches!(site.file[stmt].kind, StmtKind::Expr(_)))
}

/// Copies a sibling's initialisation or fallback, if no sibling disagrees.
pub(super) fn imitate(suspect: &Suspect) -> Option<Fix> {
    let copings = &suspect.copings;
    if suspect.others_throw() {
        return None;
    }
    let ensuring = copings.iter().filter(|coping| matches!(coping, Coping::Ensures(_)));
    ensuring.chain(copings).find_map(|&coping| match coping {
        Coping::Ensures(method) if method != suspect.method().name => {
            initialise(suspect, format!("{method}();"), false)
        }
        Coping::Assigns(value) if is_portable(suspect, value) => {
            let patch = Patch::new(suspect.site);
            let code = format!("{} = {};", patch.code(suspect.origin), patch.code(value));
            initialise(suspect, code, true)
        }
        Coping::Substitutes(value) => substitute(suspect, value),
        Coping::FallsBack { start, fallback } => fall_back(suspect, start, fallback),
        _ => None,
    })
}

/// Whether an expression from another method means the same at the site.
pub(super) fn is_portable(suspect: &Suspect, expr: ExprId) -> bool {
    let (site, file) = (suspect.site, suspect.file);
    let is_static = |method| file[file.member_of(method)].modifiers.has(Modifiers::STATIC);
    let member = file[file.member_of(site.method.index)].range;
    let is_hidden = |name| {
        file.locals.iter().any(|(_, local)| local.name == name && member.contains(local.name_range))
    };
    let may_throw = site.method_of(expr).is_some_and(|method| !file[method].throws.is_empty());
    file.exprs_in(expr).into_iter().all(|part| match &file[part].kind {
        ExprKind::Literal(_) => true,
        ExprKind::Local(_) | ExprKind::Await(_) => false,
        ExprKind::Name(name) if is_hidden(*name) => false,
        ExprKind::Call(_) | ExprKind::New(_) if may_throw => false,
        _ => !is_static(site.method.index) || site.method_of(expr).is_some_and(is_static),
    })
}

fn initialise(suspect: &Suspect, code: String, needs_test: bool) -> Option<Fix> {
    let site = suspect.site;
    let is_own_field = link(suspect.file, suspect.origin)
        .is_none_or(|(object, _)| matches!(suspect.file[object].kind, ExprKind::This(None)));
    let releases = suspect.call().is_some_and(|(_, call)| words::is_cleanup(&call.name));
    if suspect.source != Source::Field
        || suspect.origin != suspect.value.expr
        || !is_own_field
        || releases
        || !site.runs_once(site.expr)
    {
        return None;
    }
    let mut patch = Patch::new(site);
    let header = patch.layout.header("if", &suspect.test_for(&patch.code(suspect.origin), true));
    let code = if needs_test { patch.layout.branch(&header, &code) } else { code };
    patch.insert_above(site.stmt, &code).ok()?;
    let title = format!("Initialise {} first, as its other users do", suspect.quoted());
    suspect
        .finish(patch, &title, proof::choice("the field is initialised, as it is elsewhere"))
        .ok()
}

fn substitute(suspect: &Suspect, value: ExprId) -> Option<Fix> {
    let (site, file, origin) = (suspect.site, suspect.file, suspect.origin);
    let differs = |coping: &Coping| {
        matches!(*coping, Coping::Substitutes(other)
        if !site.same_value(value, other))
    };
    // What is added to a stand-in is lost.
    let is_changed = suspect.call().is_some_and(|(_, call)| words::is_mutator(&call.name));
    let is_direct = origin == suspect.value.expr;
    if !is_portable(suspect, value)
        || is_null(file, value)
        || suspect.copings.iter().any(differs)
        || is_changed
        || suspect.value.is_tested()
        || !(is_direct || suspect.sole_definition().is_some())
    {
        return None;
    }
    let mut patch = Patch::new(site);
    let (ours, theirs) = (patch.code(origin), patch.code(value));
    match &file[origin].kind {
        _ if !suspect.value.later_uses(None).is_empty() && is_direct => return None,
        ExprKind::Call(call) if call.name == "get" && suspect.source == Source::Lookup => {
            (site.version() >= 8 && site.is_effect_free(value)).then_some(())?;
            patch.replace_range(call.name_range, "getOrDefault");
            patch.insert(file.range(call.args.last()?.value).end, &format!(", {theirs}"));
        }
        _ if !site.has_plain_null(origin) => return None,
        _ if site.dialect().has_null_operators && is_direct => {
            patch.replace(origin, &format!("({ours} ?? {theirs})"))
        }
        _ if site.dialect().has_null_operators => {
            variable_of(site, origin).filter(|_| with_casts(site, origin) == origin)?;
            patch.insert(file.range(origin).end, &format!(" ?? {theirs}"));
        }
        _ if is_direct => {
            suspect.value.is_path().then_some(())?;
            patch.replace(origin, &format!("({ours} == null ? {theirs} : {ours})"));
        }
        _ => {
            let local = site.local_of(suspect.value.expr)?;
            (!file[local].is_final && !site.is_captured(local)).then_some(())?;
            let name = file[local].name;
            let header = patch.layout.header("if", &format!("{name} == null"));
            let code = patch.layout.branch(&header, &format!("{name} = {theirs};"));
            patch.insert_after(suspect.sole_definition()?, &code).ok()?;
        }
    }
    finish_fallback(suspect, patch, value)
}

/// `zone.label()` takes the fallback that a sibling has for `zone.label()`, and for nothing else.
fn fall_back(suspect: &Suspect, start: ExprId, fallback: ExprId) -> Option<Fix> {
    let (site, file) = (suspect.site, suspect.file);
    let links = |start, end| {
        let range = TextRange::new(file.range(start).end, file.range(end).end);
        file.source.slice(range).trim_start_matches('?')
    };
    let (ours, theirs) = (site.with_parens(suspect.value.expr), chain_end(site, start));
    let mut end = ours;
    while links(ours, end) != links(start, theirs) {
        end = site.parent_expr(end).filter(|&next| link(file, next) == Some((end, false)))?;
    }
    let is_constant = |part: ExprId| match &file[part].kind {
        ExprKind::Call(call) => call.args.is_empty() && call.name.starts_with("empty"),
        _ => site.step_is_effect_free(part) || matches!(file[part].kind, ExprKind::New(_)),
    };
    if end == ours
        || is_statement(site, chain_end(site, end))
        || site.is_written(end)
        || is_null(file, fallback)
        || !is_portable(suspect, fallback)
        || !file.exprs_in(fallback).into_iter().all(is_constant)
        || !suspect.value.later_uses(None).is_empty()
        || last_name(file, uncast(file, end)).is_none()
    {
        return None;
    }
    let mut patch = Patch::new(site);
    let (open, close) = if naming::stands_alone(site, end) { ("", "") } else { ("(", ")") };
    let given = patch.code(fallback);
    let held = naming::hold(suspect, &mut patch, |name| {
        format!("{open}{} ? {given} : {name}", suspect.test_for(name, true))
    });
    held.ok()?.declare(suspect, &mut patch).ok()?;
    patch.insert(file.range(end).end, close);
    finish_fallback(suspect, patch, fallback)
}

fn finish_fallback(suspect: &Suspect, patch: Patch, fallback: ExprId) -> Option<Fix> {
    let fallback = crate::fault_text::quote(suspect.file.text(fallback));
    let title = format!("Fall back on {fallback}, as the rest of the type does");
    suspect.finish(patch, &title, proof::choice("the fallback is taken from another place")).ok()
}
