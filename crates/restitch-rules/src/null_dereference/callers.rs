//! Whether the project catches an exception from the site and goes on. Such a run did not fail, so
//! a patch that takes the exception away changes its result.

use restitch_analysis::Target;
use restitch_core::Unproven;
use restitch_ir::{Catch, ExprId, ExprKind, File, Node, StmtId, StmtKind};

use super::handlers::{self, ANY_EXCEPTION, NULL_EXCEPTIONS};
use super::proof::Proof;
use super::suspect::Suspect;
use crate::site::Site;

/// The exceptions that a patch may keep from being thrown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Thrown {
    /// That of a null, in a run that was failing already.
    InCleanup,
    OnNull,
    /// Also those of code that now runs later, or not at all.
    Anything,
}

pub(super) fn nobody_catches(suspect: &Suspect, thrown: Thrown) -> Proof {
    suspect.site.up_the_stack(&|site| is_not_caught_at(site, thrown))
}

/// Looks past lambdas, and into the project's methods that are handed them.
fn is_not_caught_at(site: &Site, thrown: Thrown) -> Proof {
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
                goes_on_after(file, stmt, &guards, thrown).then_some((file, stmt))
            }
            Node::Expr(expr) => {
                is_deferred |= matches!(file[expr].kind, ExprKind::Lambda(_));
                catcher_in_callee(site, expr, thrown).filter(|_| is_deferred)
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
    thrown: Thrown,
) -> Option<(&'a File, StmtId)> {
    let (Target::Method(callee) | Target::Extension(callee)) = site.semantics.target(call) else {
        return None;
    };
    let (file, range) = (&**site.project.file(callee.file), site.project[callee].range);
    let mut inside = file.stmts.iter().filter(|(_, stmt)| range.contains(stmt.range));
    inside.find(|&(id, _)| goes_on_after(file, id, &|_| true, thrown)).map(|(id, _)| (file, id))
}

/// Whether `stmt` is a `try` with a body that `guards`, and a handler that does more than report.
fn goes_on_after(
    file: &File,
    stmt: StmtId,
    guards: &dyn Fn(StmtId) -> bool,
    thrown: Thrown,
) -> bool {
    let goes_on = |catch: &Catch| {
        let takes_it = match thrown {
            Thrown::InCleanup => false,
            Thrown::OnNull => handlers::takes(catch, ANY_EXCEPTION),
            Thrown::Anything => true,
        };
        handlers::takes(catch, NULL_EXCEPTIONS) || takes_it && !handlers::reports(file, catch)
    };
    matches!(&file[stmt].kind, StmtKind::Try(it) if guards(it.body) && it.catches.iter().any(goes_on))
}
