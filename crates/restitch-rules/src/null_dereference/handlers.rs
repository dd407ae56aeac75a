//! What a `catch` around the dereference means for its fix.

use restitch_ir::{Catch, ExprKind, StmtId, StmtKind};

use super::suspect::Suspect;
use super::words;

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
    !suspect.is_caught_as(&new_exceptions) && catches.all(|catch| reports(suspect, catch))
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

fn reports(suspect: &Suspect, catch: &Catch) -> bool {
    let (site, file) = (suspect.site, suspect.file);
    let is_report = |stmt: StmtId| match file[stmt].kind {
        StmtKind::Expr(expr) => {
            matches!(&file[expr].kind, ExprKind::Call(call) if words::logs(file, call))
        }
        StmtKind::Throw(_) | StmtKind::Block(_) | StmtKind::If { .. } | StmtKind::Empty => true,
        _ => false,
    };
    let shows_cause = catch.variable.is_some_and(|cause| !site.uses_of(cause).is_empty());
    shows_cause
        && catch.filter.is_none()
        && site.statements_in(catch.body).into_iter().all(is_report)
}
