//! Gives a resource a scope that closes it: try-with-resources, `using`, or `finally`.

use restitch_analysis::Class;
use restitch_core::{Declined, Language, TextRange, Unproven};
use restitch_ir::{ExprKind, LocalId, Node, StmtId, StmtKind};

use super::closing::Closing;
use super::extent::{Extent, declarator, is_computed, is_trivial};
use super::leave_open::LeaveOpen;
use super::naming::{Subject, introduce};
use super::proof::{Draft, Placement};
use super::release::{Access, has_null_conditional};
use super::resource::{Holder, Resource};
use super::values::is_null;
use super::{header, variable};
use crate::edit::Patch;
use crate::site::{Proof, Site};

pub(super) fn rewrite(resource: &Resource) -> Result<Draft, Declined> {
    let mut patch = Patch::new(resource.site);
    let Enclosure { how, range, caveat } = enclose(&mut patch, resource, false)?;
    Draft::new(
        resource.site,
        patch,
        format!("Close {} {how}", resource.label()),
        Placement::Scope(range),
        caveat,
    )
}

pub(super) struct Enclosure {
    /// In what way the new code closes the resource.
    how: &'static str,
    range: TextRange,
    caveat: Proof,
}

/// Makes the edits. `to_end` keeps the resource open through its block.
pub(super) fn enclose(
    patch: &mut Patch,
    resource: &Resource,
    to_end: bool,
) -> Result<Enclosure, Declined> {
    let (site, file) = (resource.site, resource.site.file);
    let leave_open = LeaveOpen::of(patch, resource)?;
    let is_unnamed = resource.holder == Holder::Unnamed;
    if let Some(extra) = &leave_open
        && !(is_unnamed && file.range(resource.expr).contains_offset(extra.at))
    {
        patch.insert(extra.at, &extra.arguments);
    }
    if matches!(file[resource.stmt].kind, StmtKind::Expr(expr) if expr == resource.expr) {
        return close_at_once(patch, resource, leave_open.is_some());
    }
    let variable =
        is_unnamed.then(|| introduce(patch, resource, leave_open.as_ref())).transpose()?;
    let how = by_header(site);
    if let Some(variable) = &variable
        && header::join_own_header(patch, resource, &variable.declaration)?
    {
        let range = site.enclosing(resource.stmt).first().map_or(resource.stmt, |&outer| outer);
        return Ok(Enclosure { how, range: file.range(range), caveat: Ok(()) });
    }
    let mut extent = extent_of(resource, to_end)?;
    let can_scope = resource.release.is_scoped
        && match &extent.closing {
            Some(closing) => closing.is_standard(site),
            None => resource.release.compiles_at(site, resource.stmt),
        };
    let declaration = match (&variable, resource.local()) {
        (Some(variable), _) => Some(variable.declaration.clone()),
        (None, Some(local)) => own_declaration(patch, resource, &extent, local),
        (None, None) => None,
    };
    if let Some(declaration) = declaration.filter(|_| can_scope) {
        extent.grow(resource);
        extent.check_few_move(resource)?;
        check_closes(resource, &extent)?;
        let caveat = header::open_scope(patch, resource, &extent, &declaration)?;
        drop_early_closes(patch, resource, &extent);
        return Ok(Enclosure { how, range: extent.range(resource), caveat });
    }
    if extent.closing.as_ref().is_none_or(|closing| closing.can_be_copied(patch, site)) {
        extent.grow(resource);
    }
    check_closes(resource, &extent)?;
    let Subject { name, prelude } = match variable {
        Some(variable) => variable.into(),
        None => Subject::of(patch, resource)?,
    };
    let caveat =
        close_in_finally(patch, resource, &extent, &prelude, (&name, resource.may_be_null()))?;
    Ok(Enclosure { how: "in a `finally` block", range: extent.range(resource), caveat })
}

pub(super) fn by_header(site: &Site) -> &'static str {
    match site.file.language() {
        Language::Java => "with try-with-resources",
        Language::CSharp => "with `using`",
    }
}

/// Wraps `extent` in `try`, with its old close or a new one in `finally`.
pub(super) fn close_in_finally(
    patch: &mut Patch,
    resource: &Resource,
    extent: &Extent,
    prelude: &str,
    subject: (&str, bool),
) -> Result<Proof, Declined> {
    let (site, work) = (resource.site, extent.work());
    let (Some(&first), Some(&last)) = (work.first(), work.last()) else {
        if extent.closing.is_some() {
            return Err(resource.declined("is already closed straight after it is acquired"));
        }
        let (code, caveat) = resource.release.statement(patch, site, resource.stmt, subject, false);
        patch.insert_after(resource.stmt, &code)?;
        return Ok(caveat);
    };
    let open_try = match &site.file[first].kind {
        StmtKind::Try(parts) => first == last && parts.finally.is_none() && prelude.is_empty(),
        _ => false,
    };
    let hoisted = extent.hoist_above(patch, resource)?;
    let header = format!("{hoisted}{prelude}try");
    let mut caveat = Ok(());
    let code = match &extent.closing {
        Some(closing)
            if subject.1
                && site.contains(first, resource.stmt)
                && !closing.tolerates_null(site) =>
        {
            return Err(resource.declined("may still be null where it would have to be closed"));
        }
        Some(closing) if extent.inside().last() == Some(&closing.stmt) => None,
        Some(closing) => {
            patch.delete(closing.stmt);
            Some(patch.code(closing.stmt))
        }
        None => {
            let in_passing =
                !resource.lifetime.leaks_on_normal_path && has_kept_close(resource, extent);
            let (code, grade) = resource.release.statement(patch, site, first, subject, in_passing);
            let twice = || Unproven::because("a run that does not fail now closes it twice");
            caveat = if in_passing { Err(twice()) } else { grade };
            Some(code)
        }
    };
    let clause = code.map(|code| patch.layout.clause("finally", &code));
    match open_try {
        true => patch.append_clause(last, clause.as_deref().unwrap_or_default()),
        false => patch.wrap(first, last, &header, clause.as_deref().unwrap_or_default())?,
    }
    if clause.is_none() {
        patch.wrap_in_clause(last, extent.list[extent.end - 1], "finally")?;
    }
    drop_early_closes(patch, resource, extent);
    Ok(caveat)
}

/// Refuses a scope in which the resource would be closed twice to its harm, or after its source.
pub(super) fn check_closes(resource: &Resource, extent: &Extent) -> Result<(), Declined> {
    let site = resource.site;
    resource.check_second_close(has_kept_close(resource, extent))?;
    let sources = resource.sources();
    let closes_source =
        |stmt| sources.iter().any(|&local| Closing::of_local(site, stmt, local).is_some());
    let mut inner = extent.work().into_iter().flat_map(|stmt| site.statements_in(stmt));
    let is_closed = |stmt: StmtId| {
        let mut closes = resource.lifetime.closes.iter().map(|&close| site.file.range(close));
        closes.any(|close| close.end <= site.file.range(stmt).start)
    };
    match resource.release.access == Access::Writes
        && inner.any(|s| closes_source(s) && !is_closed(s))
    {
        true => Err(resource.declined("would be closed after the stream that it writes to")),
        false => Ok(()),
    }
}

/// Deletes the closes that only precede a way out of the scope.
pub(super) fn drop_early_closes(patch: &mut Patch, resource: &Resource, extent: &Extent) {
    early_closes(resource, extent).iter().for_each(|closing| patch.delete(closing.stmt));
}

fn has_kept_close(resource: &Resource, extent: &Extent) -> bool {
    let site = resource.site;
    let replaced: Vec<_> =
        early_closes(resource, extent).into_iter().chain(extent.closing.clone()).collect();
    let mut closes = resource.lifetime.closes.iter();
    closes.any(|&close| !replaced.iter().any(|closing| site.contains(closing.stmt, close)))
}

fn early_closes(resource: &Resource, extent: &Extent) -> Vec<Closing> {
    let (site, file) = (resource.site, resource.site.file);
    let (Some(local), Some(&first)) = (resource.local(), extent.inside().first()) else {
        return Vec::new();
    };
    let is_direct = |stmt: StmtId| {
        let inside = site
            .enclosing(stmt)
            .into_iter()
            .filter(|&outer| file.range(outer).start >= file.range(first).start);
        let mut kinds = inside.map(|outer| &file[outer].kind);
        !kinds.any(|kind| {
            matches!(kind, StmtKind::Try(_) | StmtKind::Using { .. } | StmtKind::Lock { .. })
        })
    };
    let mut found = Vec::new();
    for outer in extent.work() {
        let exits = site.exits(outer);
        for stmt in site.statements_in(outer).into_iter().filter(|&stmt| is_direct(stmt)) {
            let Some((list, at)) = site.siblings(stmt) else { continue };
            let Some(closing) = Closing::of_local(site, stmt, local) else { continue };
            let leaves = list.get(at + 1).is_some_and(|&next| {
                is_plain_throw(site, next) || exits.contains(&next) && is_trivial(site, next)
            });
            let is_same =
                closing.is_standard(site) || closing.plain == Some(resource.release.method);
            if leaves && is_same {
                found.push(closing);
            }
        }
    }
    found
}

/// A `throw` that does nothing else.
pub(super) fn is_plain_throw(site: &Site, stmt: StmtId) -> bool {
    let StmtKind::Throw(Some(thrown)) = site.file[stmt].kind else { return false };
    match &site.file[thrown].kind {
        ExprKind::New(new) => {
            !matches!(site.semantics.class_of(thrown), Class::Project(_))
                && new.args.iter().all(|arg| is_computed(site, arg.value))
        }
        _ => site.local_of(thrown).is_some(),
    }
}

fn extent_of(resource: &Resource, to_end: bool) -> Result<Extent, Declined> {
    let site = resource.site;
    let (list, at) = site.list_around(resource.stmt);
    let mut needs = resource.needs();
    if !needs.iter().all(|&need| list[at..].iter().any(|&stmt| site.contains(stmt, need))) {
        return Err(resource.declined("may be in use after the block that acquires it"));
    }
    if resource.holder == Holder::Unnamed {
        needs.push(resource.expr);
    }
    let start = at + usize::from(resource.holder != Holder::Unnamed);
    let mut extent = Extent::new(resource, list, start, &needs);
    if to_end || needs.is_empty() || resource.is_only_held() {
        extent.end = extent.list.len();
    }
    match resource.local() {
        Some(local) if variable::is_overwritten_in(site, local, &extent) => {
            Err(resource.declined("is given another value while it is in use"))
        }
        _ => Ok(extent),
    }
}

/// `T x = value`, if the variable can become that of a `try` or `using` header.
pub(super) fn own_declaration(
    patch: &Patch,
    resource: &Resource,
    extent: &Extent,
    local: LocalId,
) -> Option<String> {
    let (site, file) = (resource.site, resource.site.file);
    let (declaration, value) = site.declaration_of(local)?;
    let StmtKind::Declare { variables, using: None } = &file[declaration].kind else { return None };
    let is_confined = site.uses_of(local).into_iter().all(|mention| {
        let is_target =
            site.contains(resource.stmt, mention) && !site.contains(resource.expr, mention);
        is_target || extent.holds(site, mention) && !site.is_written(mention)
    });
    if variables.len() != 1 || !is_confined {
        return None;
    }
    if declaration == resource.stmt {
        let range = file.range(declaration);
        return Some(patch.code_at(TextRange::new(range.start, range.end - 1)));
    }
    let is_blank = value.is_none_or(|value| is_null(site, value)) && file[local].ty.is_some();
    let head = declarator(site, declaration, value);
    let is_listed = matches!(site.parents.of(declaration), Some(Node::Stmt(_)))
        && site.siblings(declaration).is_some();
    (is_blank && is_listed && !patch.has_comment(file.range(declaration)))
        .then(|| format!("{} = {}", patch.code_at(head), patch.code(resource.expr)))
}

/// `File.Create(path);` is called for its effect alone.
fn close_at_once(
    patch: &mut Patch,
    resource: &Resource,
    wraps_borrowed: bool,
) -> Result<Enclosure, Declined> {
    let (site, release) = (resource.site, &resource.release);
    let is_primary = matches!(site.file[resource.expr].kind, ExprKind::Call(_) | ExprKind::New(_));
    // `Process.Start` and its like may have nothing to return.
    let is_call = matches!(site.file[resource.expr].kind, ExprKind::Call(_));
    let can_skip = has_null_conditional(site);
    let is_optional = resource.may_be_null()
        || match site.file.language() {
            Language::Java => false,
            Language::CSharp => is_call && release.access == Access::Other,
        };
    if !is_primary || wraps_borrowed || release.is_async || is_optional && !can_skip {
        return Err(resource.declined("is discarded in a way that leaves no place to close it"));
    }
    if !release.compiles_at(site, resource.stmt) {
        return Err(
            resource.declined("throws a checked exception on closing, which nothing handles")
        );
    }
    let (dot, call) =
        (if is_optional { "?." } else { "." }, patch.layout.call(&release.method, ""));
    patch.insert(site.file.range(resource.expr).end, &format!("{dot}{call}"));
    Ok(Enclosure { how: "at once", range: site.file.range(resource.stmt), caveat: Ok(()) })
}
