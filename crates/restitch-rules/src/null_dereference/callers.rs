//! Whether the project catches an exception from the site and goes on. Such a run did not fail, so
//! a patch that takes the exception away changes its result.

use restitch_analysis::{Class, FileId, MethodId, Target};
use restitch_core::Unproven;
use restitch_ir::{Catch, ExprId, ExprKind, File, MethodDecl, MethodKind, Node, StmtId, StmtKind};

use super::handlers::{self, ANY_EXCEPTION, NULL_EXCEPTIONS};
use super::proof::Proof;
use super::suspect::Suspect;
use crate::site::Site;

/// Each costs a search of the project.
const MAX_METHODS: usize = 32;
/// Each costs a reading of its method.
const MAX_MENTIONS: usize = 256;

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
    let (start, project) = (suspect.site, suspect.site.project);
    let too_many = || Unproven::because("it has too many callers to rule out one that catches");
    is_not_caught_at(start, thrown)?;
    let (mut methods, mut searched, mut mentions) = (vec![named_method(start)], 0, 0);
    while let Some(&callee) = methods.get(searched) {
        searched += 1;
        for (file, mention) in mentions_of(start, callee) {
            mentions += 1;
            if searched > MAX_METHODS || mentions > MAX_MENTIONS {
                return Err(too_many());
            }
            let Ok(site) = Site::at(start.analysis, file, mention, start.level) else { continue };
            if may_run(&site, callee, &project[callee]) {
                is_not_caught_at(&site, thrown)?;
                let caller = named_method(&site);
                methods.extend((!methods.contains(&caller)).then_some(caller));
            }
        }
    }
    Ok(())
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

/// The method, accessor or local function around the site, past its lambdas.
fn named_method(site: &Site) -> MethodId {
    let mut around = std::iter::successors(Some(site.method.index), |&it| site.file[it].parent);
    let named = around.find(|&method| site.file[method].kind != MethodKind::Lambda);
    MethodId { index: named.unwrap_or(site.method.index), ..site.method }
}

/// The expressions of the project that spell the name of `method`.
fn mentions_of<'a>(site: &Site<'a>, method: MethodId) -> impl Iterator<Item = (FileId, ExprId)> {
    let (project, wanted) = (site.project, site.project[method].name);
    let spells = move |kind: &ExprKind| match kind {
        ExprKind::Call(call) => call.name == wanted,
        ExprKind::New(new) => new.ty.as_ref().is_some_and(|ty| ty.name == wanted),
        ExprKind::Name(name) | ExprKind::Member { name, .. } | ExprKind::MethodRef { name, .. } => {
            *name == wanted
        }
        _ => false,
    };
    let holds_name = move |&id: &FileId| {
        !wanted.is_empty() && project.file(id).source.text().contains(wanted.as_str())
    };
    project.file_ids().filter(holds_name).flat_map(move |id| {
        let exprs = project.file(id).exprs.iter();
        exprs.filter(move |(_, expr)| spells(&expr.kind)).map(move |(expr, _)| (id, expr))
    })
}

fn may_run(site: &Site, method: MethodId, decl: &MethodDecl) -> bool {
    let project = site.project;
    let reaches = |target| target == method || project.overriders(target).contains(&method);
    match (site.semantics.target(site.expr), &site.file[site.expr].kind) {
        (Target::Method(target) | Target::Extension(target), _) => reaches(target),
        (Target::Field(field), _) => {
            let mut accessors = project[field].getter.into_iter().chain(project[field].setter);
            accessors.any(|index| reaches(MethodId { file: field.file, index }))
        }
        (Target::Unknown, ExprKind::Call(call)) => {
            let is_untyped = |receiver| site.semantics.class_of(receiver) == Class::Unknown;
            call.args.len() == decl.params.len() && call.receiver.is_none_or(is_untyped)
        }
        (Target::Unknown, _) => true,
        (Target::Library(_) | Target::Type, _) => false,
    }
}
