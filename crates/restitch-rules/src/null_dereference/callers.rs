//! Whether the project catches an exception from the site and goes on. Such a run did not fail, so
//! a patch that takes the exception away changes its result.

use restitch_analysis::Target;
use restitch_core::Unproven;
use restitch_ir::{Catch, ExprId, ExprKind, File, Node, StmtId, StmtKind};

use super::handlers::{self, ANY_EXCEPTION, NULL_EXCEPTIONS};
use super::proof::Proof;
use super::suspect::Suspect;
use super::usage::Usage;
use crate::site::Site;

pub(super) fn nobody_catches(suspect: &Suspect) -> Proof {
    let any_type = may_throw_first(suspect);
    suspect.site.up_the_stack(&|site| is_not_caught_at(site, any_type))
}

/// Whether the statement may throw something else before it fails on null. Arguments are
/// evaluated before the call that fails, and a guard skips them too.
fn may_throw_first(suspect: &Suspect) -> bool {
    let site = suspect.site;
    let user = if let Usage::Receiver(user) = suspect.usage { user } else { site.expr };
    let args = match &site.file[user].kind {
        ExprKind::Call(call) => &call.args[..],
        ExprKind::Invoke { args, .. } | ExprKind::Index { args, .. } => args,
        _ => &[],
    };
    let first = args.iter().map(|arg| arg.value).chain(site.evaluated_before(site.expr));
    site.skippable(&site.effects_of_all(first)).is_err()
}

/// Looks past lambdas, and into the project's methods that are handed them.
fn is_not_caught_at(site: &Site, any_type: bool) -> Proof {
    let file = site.file;
    // A method reference or a method group is run by whoever is handed it.
    let mut is_deferred = match file[site.expr].kind {
        ExprKind::MethodRef { .. } => true,
        ExprKind::Name(_) | ExprKind::Member { .. } => {
            !matches!(site.semantics.target(site.expr), Target::Field(_))
        }
        _ => false,
    };
    for outer in site.parents.ancestors(site.expr) {
        let catcher = match outer {
            Node::Stmt(stmt) => {
                let guards = |body| site.contains(body, site.expr);
                goes_on_after(file, stmt, &guards, any_type).then_some((file, stmt))
            }
            Node::Expr(expr) => {
                is_deferred |= matches!(file[expr].kind, ExprKind::Lambda(_));
                catcher_in_callee(site, expr, any_type).filter(|_| is_deferred)
            }
        };
        if let Some((file, stmt)) = catcher {
            let scope = file.scope_name(file.range(stmt));
            return Err(Unproven(format!("`{scope}` catches the exception, and may rely on it")));
        }
    }
    Ok(())
}

fn catcher_in_callee<'a>(
    site: &Site<'a>,
    call: ExprId,
    any_type: bool,
) -> Option<(&'a File, StmtId)> {
    let (Target::Method(callee) | Target::Extension(callee)) = site.semantics.target(call) else {
        return None;
    };
    let (file, range) = (&**site.project.file(callee.file), site.project[callee].range);
    let mut inside = file.stmts.iter().filter(|(_, stmt)| range.contains(stmt.range));
    inside.find(|&(id, _)| goes_on_after(file, id, &|_| true, any_type)).map(|(id, _)| (file, id))
}

/// Whether `stmt` is a `try` with a body that `guards`, and a handler that takes the exception of
/// a null, or one of `any_type`. One that logs it, or wraps it in another, counts too.
fn goes_on_after(
    file: &File,
    stmt: StmtId,
    guards: &dyn Fn(StmtId) -> bool,
    any_type: bool,
) -> bool {
    let goes_on = |catch: &Catch| {
        handlers::takes(catch, NULL_EXCEPTIONS)
            || (any_type || handlers::takes(catch, ANY_EXCEPTION)) && !only_rethrows(file, catch)
    };
    matches!(&file[stmt].kind, StmtKind::Try(it) if guards(it.body) && it.catches.iter().any(goes_on))
}

/// Whether every way out of `catch` throws the same exception again.
fn only_rethrows(file: &File, catch: &Catch) -> bool {
    let rethrows = |stmt: StmtId| match file[stmt].kind {
        StmtKind::Throw(thrown) => thrown.is_none_or(
            |thrown| matches!(file[thrown].kind, ExprKind::Local(it) if Some(it) == catch.variable),
        ),
        _ => false,
    };
    let StmtKind::Block(list) = &file[catch.body].kind else { return false };
    list.split_last().is_some_and(|(&last, before)| {
        rethrows(last) && before.iter().all(|&stmt| matches!(file[stmt].kind, StmtKind::Expr(_)))
    })
}
