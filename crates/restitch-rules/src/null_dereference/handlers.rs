//! What a `catch` around the dereference means for its fix.

use restitch_ir::{Catch, ExprKind, File, Node, StmtId, StmtKind, TypeRef};

use super::suspect::Suspect;
use super::words;

pub(super) const NULL_EXCEPTIONS: &[&str] = &["NullPointerException", "NullReferenceException"];
pub(super) const ANY_EXCEPTION: &[&str] =
    &["Exception", "RuntimeException", "SystemException", "Throwable"];

/// Whether `catch` names one of these types. A bare `catch` is one for `Exception`.
pub(super) fn takes(catch: &Catch, names: &[&str]) -> bool {
    let is_named = |ty: &TypeRef| ty.name.rsplit('.').next().is_some_and(|it| names.contains(&it));
    match &*catch.types {
        [] => names.contains(&"Exception"),
        types => types.iter().any(is_named),
    }
}

/// Whether a `try` around the site catches one of these types.
pub(super) fn is_caught_as(suspect: &Suspect, names: &[&str]) -> bool {
    tries_around(suspect).flat_map(|(_, catches)| catches).any(|catch| takes(catch, names))
}

/// Whether the handlers only log the failure or pass it on. Any other, even an empty one, may be
/// the author's way of dealing with this very null.
pub(super) fn only_report(suspect: &Suspect) -> bool {
    // A handler for one of these would get a fix's exception, in place of the general handler.
    let new_exceptions = [
        "IllegalArgumentException",
        "IllegalStateException",
        "ArgumentException",
        "ArgumentNullException",
        "InvalidOperationException",
    ];
    let mut catches = tries_around(suspect).flat_map(|(_, catches)| catches);
    !is_caught_as(suspect, &new_exceptions) && catches.all(|catch| reports(suspect.file, catch))
}

/// Whether getting to the end of a catching `try` says that all went well, as `return true` does.
pub(super) fn marks_success(suspect: &Suspect) -> bool {
    let (site, file) = (suspect.site, suspect.file);
    let is_mark = |stmt: StmtId| {
        let sets_variable = matches!(file[stmt].kind, StmtKind::Expr(expr)
            if matches!(file[expr].kind, ExprKind::Assign { .. }));
        file.range(stmt).start >= file.range(site.stmt).end
            && (!site.completes(stmt) || sets_variable && !suspect.value.is_dereferenced_in(stmt))
    };
    suspect.is_caught()
        && tries_around(suspect).any(|(body, _)| site.statements(body).into_iter().any(is_mark))
}

/// The body and the handlers of each `try` that guards the site.
fn tries_around<'a>(suspect: &'a Suspect) -> impl Iterator<Item = (StmtId, &'a [Catch])> {
    let site = suspect.site;
    site.enclosing(site.expr).into_iter().filter_map(move |outer| match &site.file[outer].kind {
        StmtKind::Try(parts) if site.contains(parts.body, site.expr) => {
            Some((parts.body, &*parts.catches))
        }
        _ => None,
    })
}

/// Whether `catch` only logs its exception, or passes it on.
fn reports(file: &File, catch: &Catch) -> bool {
    let is_report = |stmt: StmtId| match file[stmt].kind {
        StmtKind::Expr(expr) => {
            matches!(&file[expr].kind, ExprKind::Call(call) if words::logs(file, call))
        }
        StmtKind::Throw(_) | StmtKind::Block(_) | StmtKind::If { .. } | StmtKind::Empty => true,
        _ => false,
    };
    let (mut only_reports, mut shows_cause) = (catch.filter.is_none(), false);
    file.walk(catch.body, &mut |node| {
        match node {
            Node::Stmt(stmt) => {
                only_reports &= is_report(stmt);
                shows_cause |= matches!(file[stmt].kind, StmtKind::Throw(None));
            }
            Node::Expr(expr) => {
                shows_cause |=
                    matches!(file[expr].kind, ExprKind::Local(it) if Some(it) == catch.variable);
            }
        }
        true
    });
    only_reports && shows_cause
}
