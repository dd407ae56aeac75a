//! Leaves early, with the answer that the method has for "there is none".

use restitch_analysis::{Convention, Trait};
use restitch_core::{Declined, Fix, Language};
use restitch_ir::{
    BinaryOp, ExprId, ExprKind, Literal, MethodKind, Modifiers, ParamMode, StmtId, StmtKind,
    TypeRef,
};

use super::contract;
use super::dependence::is_effect;
use super::naming::{hold, is_in_constructor_call};
use super::omission::adds_to_entry;
use super::proof;
use super::suspect::{Source, Suspect};
use super::usage::{is_harmless, is_null, null_test, step_is_harmless};
use super::words::{self, WORDS};
use crate::edit::Patch;
use crate::fault_text::quote;
use crate::site::Site;

pub(super) fn leave_early(suspect: &Suspect) -> Option<Fix> {
    if suspect.others_throw() || suspect.handler().is_some() {
        return None;
    }
    let mut patch = Patch::new(suspect.site);
    let (exit, why) = match suspect.innermost_loop() {
        Some(stmt) if is_one_of_many(suspect, stmt) => next_round(suspect, stmt)?,
        Some(stmt) if stmt != suspect.site.stmt => return None,
        _ => answer(suspect, &mut patch)?,
    };
    before_use(suspect, &mut patch, &exit).ok()?;
    let last = quote(exit.lines().last()?.trim_end_matches(';'));
    let title = format!("Leave with {last} when {} is null", suspect.quoted());
    suspect.finish(patch, &title, proof::choice(why)).ok()
}

/// Whether the value is another one in each round of the loop.
fn is_one_of_many(suspect: &Suspect, stmt: StmtId) -> bool {
    let (site, declared) = (suspect.site, suspect.site.declared_in(stmt));
    let mut parts = site.file.exprs_in(suspect.origin).into_iter();
    site.loop_body(stmt).is_some_and(|body| site.contains(body, site.expr))
        && parts.any(|part| site.local_of(part).is_some_and(|it| declared.contains(&it)))
}

fn next_round(suspect: &Suspect, stmt: StmtId) -> Option<(String, &'static str)> {
    let advances = match &suspect.file[stmt].kind {
        StmtKind::For(parts) => !parts.update.is_empty(),
        kind => matches!(kind, StmtKind::ForEach { .. }),
    };
    let end = suspect.file.range(stmt).end;
    let is_free = suspect.influence().other_effects.iter().all(|&(at, is_log)| is_log || at >= end);
    (advances && is_free && suspect.is_optional() && !loses_something(suspect, end))
        .then(|| ("continue;".to_owned(), "the element is passed over"))
}

/// Whether the code from the site up to `end` checks, stores or adds what must not go in silence.
fn loses_something(suspect: &Suspect, end: u32) -> bool {
    let (site, file) = (suspect.site, suspect.file);
    let is_later =
        |&it: &ExprId| (file.range(site.stmt).start..end).contains(&file.range(it).start);
    file.exprs_in(site.body()).into_iter().filter(is_later).any(|step| {
        adds_to_entry(suspect, step)
            || matches!(&file[step].kind, ExprKind::Call(call) if words::is_vital(&call.name))
    })
}

fn answer(suspect: &Suspect, patch: &mut Patch) -> Option<(String, &'static str)> {
    let (site, method) = (suspect.site, suspect.method());
    if method.params.iter().any(|param| param.mode == ParamMode::Out) || holds_something(suspect) {
        return None;
    }
    let returning = |code: &str, why| Some((format!("return {code};"), why));
    let result = contract::result_type(site);
    if let Some(code) = result.and_then(|ty| not_found(suspect, ty)) {
        return returning(code, "the request is answered with 404");
    }
    let is_absence =
        !matches!(suspect.source, Source::Parameter | Source::Other) || suspect.is_optional();
    let has_other_work = suspect.influence().other_effects.iter().any(|&(_, is_log)| !is_log);
    if !is_absence || has_other_work {
        return None;
    }
    let Some(result) = result else {
        let gives_result =
            |&stmt: &StmtId| matches!(suspect.file[stmt].kind, StmtKind::Return(Some(_)));
        let has_room = match method.kind {
            MethodKind::Constructor | MethodKind::Initializer => false,
            MethodKind::Lambda => !method.expression_bodied,
            _ => true,
        };
        let may_return = has_room && !site.statements_in(site.body()).iter().any(gives_result);
        let is_dispensable = suspect.is_optional() && !words::is_vital(&method.name);
        return (may_return && is_dispensable && !loses_something(suspect, u32::MAX))
            .then(|| ("return;".to_owned(), "the rest of the method is skipped"));
    };
    if method.is_iterator {
        return suspect.is_optional().then(|| ("yield break;".to_owned(), "the sequence ends"));
    }
    if let Some(code) = own_answer(suspect, patch) {
        return returning(&code, "the method answers as it does for another absence");
    }
    if contract::may_return_null(site, result) {
        return returning("null", "the method returns null");
    }
    let is_query = suspect.influence().on_result && !loses_something(suspect, u32::MAX);
    match empty_result(suspect, patch, result).filter(|_| is_query) {
        Some(empty) => returning(&empty, "the method gives an empty result"),
        None if is_query && suspect.is_optional() && has_callers_that_test(site) => {
            returning("null", "the method returns null, which its callers test for")
        }
        None => None,
    }
}

fn has_callers_that_test(site: &Site) -> bool {
    contract::could_return_null(site) && site.callers().is_some_and(|all| !all.is_empty())
}

/// An exit ahead of a `finally` is fine, but not one between a call such as `lock()` and its `try`.
fn holds_something(suspect: &Suspect) -> bool {
    let (site, file) = (suspect.site, suspect.file);
    file.exprs_in(site.body()).into_iter().any(|step| {
        file.range(step).start > file.range(site.expr).end
            && matches!(&file[step].kind, ExprKind::Call(call) if words::is_undoing(&call.name))
            && is_effect(suspect, step)
            && suspect.value.mentions_in(step).is_empty()
            && !site
                .enclosing(step)
                .into_iter()
                .any(|outer| matches!(file[outer].kind, StmtKind::Try(_)))
    })
}

fn not_found(suspect: &Suspect, result: &TypeRef) -> Option<&'static str> {
    let (site, code) = (suspect.site, WORDS.not_found.get(result.name.as_str())?);
    let is_sought =
        matches!(suspect.source, Source::Lookup | Source::TryGet | Source::Empty | Source::Callee)
            && suspect.is_keyed_by_parameter();
    // `NotFound()` is a controller's own.
    let owner = &site.file[suspect.method().owner];
    let is_at_hand = code.contains('.')
        || !owner.supertypes.is_empty() && !suspect.method().modifiers.has(Modifiers::STATIC);
    (is_sought && is_at_hand).then_some(code.as_str())
}

/// What the method returns where another value is null, if that reads as "none".
fn own_answer(suspect: &Suspect, patch: &Patch) -> Option<String> {
    let (site, file) = (suspect.site, suspect.file);
    site.statements_in(site.body()).into_iter().find_map(|stmt| {
        let StmtKind::If { condition, then, .. } = file[stmt].kind else { return None };
        let mut tests = file.exprs_in(condition).into_iter().filter_map(|it| null_test(site, it));
        let [only] = site.statements(then)[..] else { return None };
        let StmtKind::Return(Some(result)) = file[only].kind else { return None };
        (tests.next()?.1 && is_nothing(suspect, result)).then(|| patch.code(result))
    })
}

/// Null, an empty value, or a `false` that grants nothing.
pub(super) fn is_nothing(suspect: &Suspect, result: ExprId) -> bool {
    let file = suspect.file;
    match &file[result].kind {
        ExprKind::Literal(Literal::Bool(answer)) => {
            !answer && !words::is_refusal(&suspect.method().name)
        }
        ExprKind::Literal(Literal::String) => file.text(result) == "\"\"",
        ExprKind::Literal(Literal::Default) => true,
        ExprKind::Array { items, .. } => items.is_empty(),
        ExprKind::Call(call) => {
            call.args.is_empty() && call.name.to_lowercase().starts_with("empty")
        }
        ExprKind::Member { name, .. } => *name == "Empty",
        _ => is_null(file, result),
    }
}

fn empty_result(suspect: &Suspect, patch: &mut Patch, result: &TypeRef) -> Option<String> {
    let (site, name) = (suspect.site, result.name.as_str());
    let ty = site.semantics.resolve(result);
    let is_java = site.file.language() == Language::Java;
    if let Some(code) = WORDS.empty_results.get(name).filter(|_| is_java && result.array_depth == 0)
    {
        return Some(code.clone());
    }
    let is_question = site.project.library().follows(Convention::Queries, &suspect.method().name)
        || suspect.is_optional();
    if ty.class == site.semantics.basics().boolean {
        let is_plain = !words::is_refusal(&suspect.method().name)
            && !words::words(&suspect.method().name).contains(&"empty".to_owned());
        return (is_question && is_plain).then(|| "false".to_owned());
    }
    let is_collection =
        site.project.has_trait(ty.class, Trait::Container) || WORDS.collections.contains_key(name);
    (is_collection && result.array_depth == 0 && suspect.is_optional()).then_some(())?;
    super::maps::empty_collection(site, patch, &ty)
}

/// Runs `exit` for null, after all the effects that come before the dereference.
pub(super) fn before_use(suspect: &Suspect, patch: &mut Patch, exit: &str) -> Result<(), Declined> {
    let (site, file) = (suspect.site, suspect.file);
    let is_loop_test = match &file[site.stmt].kind {
        StmtKind::For(parts) => parts
            .condition
            .is_some_and(|test| site.contains(test, site.expr) && is_first_in(suspect, test)),
        StmtKind::While { condition, .. } => is_first_in(suspect, *condition),
        _ => false,
    };
    let range = file.range(site.stmt);
    let is_steady = is_loop_test
        && suspect.value.is_path()
        && !suspect.value.changes_between(range.start, range.end);
    if !(site.runs_once(site.expr) || is_steady) || is_in_constructor_call(site) {
        return Err(Declined::because(
            "no test ahead of the statement would run exactly when the dereference does",
        ));
    }
    if !site.evaluated_before(site.expr).into_iter().all(|earlier| is_harmless(site, earlier)) {
        return Err(Declined::because(
            "a test ahead of the statement would skip an effect within it",
        ));
    }
    let held = hold(suspect, patch, str::to_owned)?;
    let header = patch.layout.header("if", &suspect.test_for(&held.name, true));
    let code = held.followed_by(&patch.layout.branch(&header, exit));
    match quiet_definition(suspect) {
        Some(definition) => patch.insert_after(definition, &code),
        None => patch.insert_above(site.stmt, &code),
    }
}

/// Whether no operator of `condition` can cut the value off.
fn is_first_in(suspect: &Suspect, condition: ExprId) -> bool {
    suspect.file.exprs_in(condition).into_iter().all(|expr| match suspect.file[expr].kind {
        ExprKind::Binary {
            op: BinaryOp::And | BinaryOp::Or | BinaryOp::Coalesce, right, ..
        } => !suspect.site.contains(right, suspect.site.expr),
        ExprKind::Conditional { .. } => false,
        _ => true,
    })
}

/// The statement that assigns the variable, if only harmless declarations follow it up to the site.
fn quiet_definition(suspect: &Suspect) -> Option<StmtId> {
    let (site, file) = (suspect.site, suspect.file);
    let (definition, (list, at)) = (suspect.sole_definition()?, site.siblings(site.stmt)?);
    let start = list[..at].iter().position(|&stmt| stmt == definition)?;
    let is_quiet = |&stmt: &StmtId| {
        matches!(file[stmt].kind, StmtKind::Declare { .. })
            && file.exprs_in(stmt).into_iter().all(|expr| step_is_harmless(site, expr))
    };
    list[start + 1..at].iter().all(is_quiet).then_some(definition)
}
