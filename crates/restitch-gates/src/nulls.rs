//! A patch for a null deals with the null: it neither hides it nor drops other work on its account.

use restitch_analysis::{Convention, Semantics, Target};
use restitch_core::Kind;
use restitch_ir::{ExprId, ExprKind, File, Literal, UnaryOp};

use super::effects::unmatched;
use super::run::{Action, Effect, Reach, Run, Suppose, is_spelled, null_test, spelling};
use super::{Change, Rejection, Verdict, listed, mentions, one_line, surplus};

const NULLABLE_MARKS: [&str; 4] = ["Nullable", "CheckForNull", "CanBeNull", "MaybeNull"];
/// Words in the names of helpers that replace a null, such as `nullToEmpty` and `defaultString`.
const REPLACING_WORDS: [&str; 7] = ["null", "empty", "default", "orelse", "safe", "nvl", "blank"];
const CONSUMING_WORDS: [&str; 7] = ["poll", "pop", "remove", "take", "next", "readline", "dequeue"];
const LOGGING_WORDS: [&str; 8] =
    ["log", "debug", "trace", "info", "warn", "error", "print", "writeline"];

pub(super) fn judge(change: &Change) -> Verdict {
    if !change.targets_kind(Kind::Null) {
        return Ok(Vec::new());
    }
    let subjects = change.null_subjects();
    hides_nothing(change, &subjects)?;
    awaits_no_null(change)?;
    let mut warnings = Vec::new();
    for subject in &subjects {
        let [old, new] = change.runs(std::slice::from_ref(subject), Suppose::Null);
        keeps_fallbacks(&old, &new, subject)?;
        consumes_once(change, subject)?;
        warnings.extend(skips_little(&old, &new, subject)?);
    }
    Ok(warnings)
}

fn hides_nothing(change: &Change, subjects: &[String]) -> Result<(), Rejection> {
    let hidden =
        |how: String| Err(Rejection(format!("it hides the null from the analysis: {how}")));
    if let Some(code) = change.added(&asserts_not_null).first() {
        return hidden(format!("`{}` checks nothing", one_line(code)));
    }
    let [old, new] = change.runs(subjects, Suppose::Nothing);
    if new.null_tests > old.null_tests || !change.added(&guards).is_empty() {
        return Ok(());
    }
    if let Some(code) = change.added(&|it, expr| launders(it, expr, subjects)).first() {
        return hidden(format!("it passes through `{}`, and nothing tests it", one_line(code)));
    }
    // Taking the null away at its source makes tests and marks needless.
    let nulls =
        change.removed(&|it, expr| matches!(it.file[expr].kind, ExprKind::Literal(Literal::Null)));
    let tests = change.removed(&|it, expr| null_test(it, expr).is_some());
    let lost_tests = old.null_tests - new.null_tests;
    if nulls.len() > lost_tests || !unmatched(&new, &old).is_empty() {
        return Ok(());
    }
    match tests.first().filter(|_| lost_tests > 0) {
        Some(test) => {
            hidden(format!("it deletes the test `{}`, and keeps the use", one_line(test)))
        }
        None if drops_nullable_mark(change) => {
            hidden("it deletes the annotation that told of it".into())
        }
        None => Ok(()),
    }
}

fn asserts_not_null(semantics: &Semantics, expr: ExprId) -> bool {
    matches!(semantics.file[expr].kind, ExprKind::Unary { op: UnaryOp::AssertNotNull, .. })
}

/// Whether `expr` is a `?.`, or a call that refuses or replaces a null.
fn guards(semantics: &Semantics, expr: ExprId) -> bool {
    match &semantics.file[expr].kind {
        ExprKind::Member { conditional, .. } | ExprKind::Index { conditional, .. } => *conditional,
        ExprKind::Call(call) => {
            let name = call.name.to_lowercase();
            call.conditional
                || semantics.project.library().follows(Convention::Checks, &call.name)
                || name != "ofnullable" && REPLACING_WORDS.iter().any(|word| name.contains(word))
        }
        _ => false,
    }
}

/// Whether `expr` takes the value in, and gives out something that the analysis cannot follow.
fn launders(semantics: &Semantics, expr: ExprId, subjects: &[String]) -> bool {
    let file = semantics.file;
    let is_subject = |value: ExprId| is_spelled(file, file.peel(value), subjects);
    match &file[expr].kind {
        ExprKind::Array { items, .. } | ExprKind::Tuple(items) => {
            items.iter().any(|&it| is_subject(it))
        }
        ExprKind::Cast { ty, value } => {
            ["dynamic", "Object", "object"].contains(&ty.name.as_str()) && is_subject(*value)
        }
        ExprKind::New(new) => matches!(&*new.args, [only] if is_subject(only.value)),
        ExprKind::Call(call) => {
            let opaque = semantics.target(expr) == Target::Unknown;
            let boxes = ["ofNullable", "asList", "singletonList", "cast", "FromResult"]
                .contains(&call.name.as_str());
            (opaque || boxes) && matches!(&*call.args, [only] if is_subject(only.value))
        }
        _ => false,
    }
}

fn drops_nullable_mark(change: &Change) -> bool {
    let marks = |file: &File| {
        let on_methods = file.methods.iter().flat_map(|(_, method)| {
            method.annotations.iter().chain(method.params.iter().flat_map(|it| &it.annotations))
        });
        let all = on_methods.chain(file.fields.iter().flat_map(|(_, field)| &field.annotations));
        let optional =
            file.methods.iter().filter(|(_, it)| it.returns.as_ref().is_some_and(|ty| ty.nullable));
        all.filter(|mark| NULLABLE_MARKS.contains(&mark.name.as_str())).count() + optional.count()
    };
    let mut files = change
        .patch
        .fix
        .files()
        .filter_map(|path| change.before.file(path).zip(change.after.file(path)));
    files.any(|(old, new)| marks(new) < marks(old))
}

/// `await x?.Run()` awaits null, which throws just as the call did.
fn awaits_no_null(change: &Change) -> Result<(), Rejection> {
    let awaits_null = |semantics: &Semantics, expr: ExprId| {
        let ExprKind::Await(mut task) = semantics.file[expr].kind else { return false };
        loop {
            task = match &semantics.file[task].kind {
                ExprKind::Call(call) if call.conditional => return true,
                ExprKind::Member { conditional: true, .. } => return true,
                ExprKind::Call(call) if call.receiver.is_some() => call.receiver.unwrap_or(task),
                &ExprKind::Member { object: inner, .. } | &ExprKind::Paren(inner) => inner,
                _ => return false,
            };
        }
    };
    match change.added(&awaits_null).first() {
        Some(code) => {
            Err(Rejection(format!("`{}` still throws on null, as it awaits it", one_line(code))))
        }
        None => Ok(()),
    }
}

/// `if (queue.poll() != null) use(queue.poll())` tests one element and uses the next.
fn consumes_once(change: &Change, subject: &String) -> Result<(), Rejection> {
    let consumes = |member: &Semantics, expr: ExprId| {
        let ExprKind::Call(call) = &member.file[expr].kind else { return false };
        let name = call.name.to_lowercase();
        CONSUMING_WORDS.iter().any(|word| name.starts_with(word))
            && is_spelled(member.file, expr, std::slice::from_ref(subject))
    };
    match change.added(&consumes).first() {
        Some(code) => {
            Err(Rejection(format!("it repeats `{code}`, which takes another element each time")))
        }
        None => Ok(()),
    }
}

/// Where the code already says what to do with a null, a patch may not decide otherwise.
fn keeps_fallbacks(old: &Run, new: &Run, subject: &str) -> Result<(), Rejection> {
    let throws = unmatched(new, old).iter().any(|effect| effect.action == Action::Throw);
    match old.fallbacks.iter().find(|fallback| !new.statements.contains(&spelling(fallback))) {
        Some(fallback) if !throws => Err(Rejection(format!(
            "the code meant a null `{subject}` to lead to `{}`, and the patch leads it elsewhere",
            one_line(fallback)
        ))),
        _ => Ok(()),
    }
}

/// Skipping what needs the value is the point of a guard. Skipping the rest may be meant, unless a
/// narrower guard would have served: no later statement needs the value, or anything made from it.
fn skips_little(old: &Run, new: &Run, subject: &str) -> Verdict {
    if let Some(jump) = surplus(new.abandoned_loops.clone(), old.abandoned_loops.clone()).first() {
        return Err(Rejection(format!(
            "`{jump}` on one null `{subject}` skips all later elements"
        )));
    }
    let is_skipped = |effect: &Effect| effect.reach == Reach::Skipped;
    let mut before: Vec<_> =
        old.effects.iter().filter(|it| is_skipped(it)).map(|it| &it.code).collect();
    let mut is_new = |effect: &&Effect| {
        before.iter().position(|it| **it == effect.code).map(|at| before.remove(at)).is_none()
    };
    let skipped: Vec<_> =
        new.effects.iter().filter(|it| is_skipped(it)).filter(&mut is_new).collect();

    let uses = skipped.iter().filter(|effect| effect.action == Action::Use).count();
    let needless = skipped.iter().rev().take_while(|effect| !effect.related);
    // Sorting a list that the skipped code would have filled is no loss either.
    let filled: Vec<_> =
        skipped.iter().filter(|it| it.related).filter_map(|it| it.object).collect();
    let follows_up = |effect: &Effect| mentions(&effect.code, &filled);
    let needless: Vec<_> =
        needless.filter(|it| it.is_visible() && !is_logging(it) && !follows_up(it)).collect();
    if uses == 1 && !new.spreads && !needless.is_empty() {
        let list =
            listed(needless.iter().rev().map(|it| it.code.as_str()).collect()).unwrap_or_default();
        return Err(Rejection(format!(
            "when `{subject}` is null it skips {list}, though a narrower guard would do"
        )));
    }
    let visible = skipped.iter().filter(|effect| effect.is_visible()).map(|it| it.code.as_str());
    let skips = listed(visible.collect()).map(|list| format!("skips {list}"));
    let returns = surplus(new.returns.clone(), old.returns.clone()).into_iter();
    let invented = returns.filter(|it| it != "return;" && !old.fallbacks.contains(it));
    let outcome = skips.or(invented.map(|code| format!("leaves with `{code}`")).next());
    Ok(outcome.map(|it| format!("when `{subject}` is null it {it}")).into_iter().collect())
}

fn is_logging(effect: &Effect) -> bool {
    let names =
        [effect.name.as_str(), effect.object.unwrap_or_default().as_str()].map(str::to_lowercase);
    names
        .iter()
        .any(|name| LOGGING_WORDS.iter().any(|word| name.trim_start_matches('_').starts_with(word)))
}
