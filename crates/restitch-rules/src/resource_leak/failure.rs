//! A resource that is returned or stored must stay open, unless the method fails before that.

use restitch_core::{Declined, Language, TextRange};
use restitch_ir::{ExprId, MethodKind, StmtId, StmtKind};

use super::closing::Closing;
use super::extent::{Extent, is_trivial};
use super::finally::may_fail;
use super::naming::Subject;
use super::paths::Paths;
use super::proof::{Draft, Placement};
use super::release::guarded;
use super::resource::{Holder, Resource};
use super::{scope, variable};
use crate::edit::Patch;
use crate::site::{Proof, Site};

pub(super) fn rewrite(resource: &Resource) -> Result<Draft, Declined> {
    let site = resource.site;
    if resource.lifetime.wraps_borrowed {
        return Err(resource.declined("wraps something that this method did not open"));
    }
    let mut patch = Patch::new(site);
    let handovers = resource.handovers();
    let is_stored = matches!(resource.holder, Holder::Field(..));
    let is_output = resource.local().is_some_and(|local| site.declaration_of(local).is_none());
    if is_output || handovers.is_empty() && !is_stored {
        return Err(resource.declined("reaches the caller through a parameter"));
    }
    let extent = extent_of(resource, &handovers)?;
    let is_unnamed = resource.holder == Holder::Unnamed;
    let Subject { name, prelude } = &Subject::of(&mut patch, resource)?;
    let mut caveat = Ok(());
    if resource.lifetime.leaks_on_normal_path {
        caveat = close_at_exits(&mut patch, resource, &extent, &handovers, name)?;
    }
    if resource.lifetime.leaks_on_exception || is_unnamed || !resource.lifetime.leaks_on_normal_path
    {
        extent.check_few_move(resource)?;
        guard(&mut patch, resource, &extent, prelude, name)?;
    }
    let title = format!("Close {} unless it is handed on", resource.label());
    Draft::new(
        resource.site,
        patch,
        title,
        Placement::UnlessHandedOn(extent.range(resource)),
        caveat,
    )
}

/// Closes the resource if a statement of `extent` throws.
pub(super) fn guard(
    patch: &mut Patch,
    resource: &Resource,
    extent: &Extent,
    prelude: &str,
    name: &str,
) -> Result<(), Declined> {
    let (site, release) = (resource.site, &resource.release);
    let (Some(&first), Some(&last)) = (extent.inside().first(), extent.inside().last()) else {
        return Err(resource.declined("is handed on as soon as it is acquired"));
    };
    let inner: Vec<_> = extent.inside().iter().flat_map(|&stmt| site.statements_in(stmt)).collect();
    if inner.iter().any(|&stmt| matches!(site.file[stmt].kind, StmtKind::YieldReturn(_))) {
        return Err(Declined::because("C# allows no `yield return` under a `catch`"));
    }
    let before_throw = closes_before_throw(resource, &inner);
    let mut kept = resource.lifetime.closes.iter().filter(|&&close| extent.holds(site, close));
    let is_final = |close: ExprId| {
        let (list, at) = site.list_around(site.parents.statement_of(close).unwrap_or(first));
        list.get(at + 1).is_some_and(|&next| is_trivial(site, next))
    };
    resource.check_second_close(kept.any(|&close| {
        !is_final(close) && !before_throw.iter().any(|&s| site.contains(s, close))
    }))?;
    let hoisted = extent.hoist_above(patch, resource)?;
    let may_be_null = resource.may_be_null();
    let clause = match site.file.language() {
        Language::Java if site.version() < 7 => {
            return guard_with_flag(patch, resource, extent, &(hoisted + prelude), name);
        }
        Language::Java => {
            let any = patch.spell_named("java.lang.Throwable");
            let failure = patch.fresh_name(&["e", "t", "failure"]);
            let close = if release.throws_checked() {
                let second = patch.fresh_name(&["suppressed"]);
                release.attempt(
                    patch,
                    site,
                    name,
                    &second,
                    &format!("{failure}.addSuppressed({second});"),
                )
            } else {
                release.call(patch, site, name, false)
            };
            let handler = format!("{}\nthrow {failure};", guarded(patch, name, may_be_null, close));
            patch
                .layout
                .clause(&patch.layout.header("catch", &format!("{any} {failure}")), &handler)
        }
        Language::CSharp => patch
            .layout
            .clause("catch", &(release.call(patch, site, name, may_be_null) + "\nthrow;")),
    };
    patch.wrap(first, last, &format!("{hoisted}{prelude}try"), &clause)?;
    before_throw.into_iter().for_each(|stmt| patch.delete(stmt));
    Ok(())
}

/// Java 6 cannot rethrow what it has caught as `Throwable`.
fn guard_with_flag(
    patch: &mut Patch,
    resource: &Resource,
    extent: &Extent,
    prelude: &str,
    name: &str,
) -> Result<(), Declined> {
    let (site, inside) = (resource.site, extent.inside());
    let (first, last) = (inside[0], inside[inside.len() - 1]);
    let flag = patch.fresh_name(&["failed", "incomplete"]);
    let done = format!("{flag} = false;");
    for exit in inside.iter().flat_map(|&stmt| site.exits(stmt)) {
        match site.file[exit].kind {
            StmtKind::Return(Some(value)) if !is_trivial(site, exit) => {
                let Some(ty) = &site.file[site.method.index].returns else {
                    return Err(resource.declined("is returned from a lambda"));
                };
                let result = patch.fresh_name(&["result"]);
                let head =
                    TextRange::new(site.file.range(exit).start, site.file.range(value).start);
                patch.replace_range(head, &format!("{} {result} = ", patch.code_at(ty.range)));
                patch.insert_after(exit, &format!("{done}\nreturn {result};"))?;
            }
            _ => patch.insert_before(exit, &done)?,
        }
    }
    if site.all_complete(inside) {
        patch.insert_after(last, &done)?;
    }
    let (close, _) =
        resource.release.statement(patch, site, first, (name, resource.may_be_null()), true);
    let handler = patch.layout.branch(&patch.layout.header("if", &flag), &close);
    let header = format!("{prelude}boolean {flag} = true;\ntry");
    patch.wrap(first, last, &header, &patch.layout.clause("finally", &handler))
}

/// From the acquisition to the last handover, after which nothing in it may fail.
fn extent_of(resource: &Resource, handovers: &[ExprId]) -> Result<Extent, Declined> {
    let site = resource.site;
    let (list, at) = site.list_around(resource.stmt);
    let start = at + usize::from(resource.holder != Holder::Unnamed);
    if let Holder::Field(..) = resource.holder {
        return rest_of_constructor(resource, list, start);
    }
    let is_certain =
        |&stmt: &StmtId| handovers.iter().any(|&it| site.parents.statement_of(it) == Some(stmt));
    let is_inside =
        |&handover: &ExprId| list[start..].iter().any(|&stmt| site.contains(stmt, handover));
    let has_handover = |&stmt: &StmtId| handovers.iter().any(|&it| site.contains(stmt, it));
    let last = list[start..].iter().position(is_certain).or_else(|| {
        match handovers.iter().all(is_inside) {
            true => list[start..].iter().rposition(has_handover),
            false => list[start..].iter().rposition(|&stmt| may_fail(site, stmt)),
        }
    });
    let last = start
        + last.ok_or_else(|| resource.declined("is lost outside the block that acquires it"))?;
    let is_plain_store =
        !may_fail(site, list[last]) && matches!(site.file[list[last]].kind, StmtKind::Expr(_));
    let is_left_out = is_plain_store || last > start && only_passes_on(resource, list[last]);
    let mut extent = Extent { start, end: last + usize::from(!is_left_out), list, closing: None };
    if !extent.outliving(site).is_empty() {
        let quiet = extent.list[extent.end..].iter().take_while(|&&stmt| is_quiet(site, &[stmt]));
        extent.end += quiet.count();
    }
    let paths = Paths::of(resource);
    if handovers
        .iter()
        .any(|&it| extent.holds(site, it) && paths.can_fail_after(it, extent.inside()))
    {
        return Err(resource.declined("has another owner on some paths that can still fail"));
    }
    let is_only_passed = matches!(extent.inside(), &[only] if is_certain(&only)
        && matches!(site.file[only].kind, StmtKind::Expr(_)) && only != resource.stmt);
    if is_only_passed {
        return Err(
            resource.declined("is passed straight to code that may keep it even if it fails")
        );
    }
    match resource.local() {
        Some(local) if variable::is_overwritten_in(site, local, &extent) => {
            Err(resource.declined("is given another value before it is handed on"))
        }
        _ => Ok(extent),
    }
}

/// Whether all that `stmt` does is to call code that keeps the resource, even if it then fails.
fn only_passes_on(resource: &Resource, stmt: StmtId) -> bool {
    let site = resource.site;
    let (StmtKind::Expr(call) | StmtKind::Return(Some(call))) = site.file[stmt].kind else {
        return false;
    };
    let mut operands = site.file.exprs_in(call).into_iter().skip(1);
    resource.reach.is_kept_by(call) && operands.all(|operand| site.step_is_effect_free(operand))
}

fn is_quiet(site: &Site, list: &[StmtId]) -> bool {
    list.iter().all(|&stmt| !may_fail(site, stmt) || is_trivial(site, stmt))
}

/// Nobody can close an object whose constructor throws.
fn rest_of_constructor(
    resource: &Resource,
    list: Vec<StmtId>,
    start: usize,
) -> Result<Extent, Declined> {
    let site = resource.site;
    let in_constructor = site.file[site.method.index].kind == MethodKind::Constructor;
    let is_statement = matches!(site.file[resource.stmt].kind, StmtKind::Expr(expr) if site.parent_expr(resource.expr) == Some(expr));
    let end = list.iter().rposition(|&stmt| may_fail(site, stmt)).map_or(0, |last| last + 1);
    if !in_constructor || !is_statement || end <= start {
        return Err(resource.declined("belongs to its object, which decides when to close it"));
    }
    let mut extent = Extent { list, start, end, closing: None };
    if !extent.outliving(site).is_empty() {
        extent.end = extent.list.len();
    }
    Ok(extent)
}

/// Closes it before each way out that neither closes it nor hands it on.
fn close_at_exits(
    patch: &mut Patch,
    resource: &Resource,
    extent: &Extent,
    handovers: &[ExprId],
    name: &str,
) -> Result<Proof, Declined> {
    let (site, file) = (resource.site, resource.site.file);
    let settling: Vec<_> = handovers.iter().chain(&resource.lifetime.closes).copied().collect();
    let settles = |stmt: StmtId| settling.iter().any(|&it| site.contains(stmt, it));
    let (paths, subject) = (Paths::of(resource), (name, resource.may_be_null()));
    let exits = extent.list[extent.start..].iter().flat_map(|&stmt| site.exits(stmt));
    let exits = exits
        .filter(|&exit| !settles(exit))
        .map(|exit| (exit, paths.status(exit, &[resource.stmt], &settling)));
    let open: Vec<_> = exits.filter(|(_, status)| status.may_be_open).collect();
    let mut caveat = Ok(());
    for &(exit, status) in &open {
        if resource.is_in(exit) || status.may_be_settled {
            return Err(
                resource.declined("is handed on only on some paths, and used on the others")
            );
        }
        let (code, grade) = resource.release.statement(patch, site, exit, subject, false);
        patch.insert_before(exit, &code)?;
        caveat = caveat.and(grade);
    }
    let last = extent.list[extent.list.len() - 1];
    match file[last].kind {
        StmtKind::If { then, otherwise: None, .. }
            if settles(then) && file.text(then).ends_with('}') =>
        {
            let is_certain = site.statements(then).into_iter().any(|s| {
                settles(s) && !matches!(file[s].kind, StmtKind::If { .. }) && !site.is_loop(s)
            });
            if !is_certain {
                return Err(resource.declined("is handed on only on some paths"));
            }
            let (code, grade) = resource.release.statement(patch, site, last, subject, false);
            let clause = patch.layout.clause("else", &code);
            patch.append_clause(last, &clause);
            Ok(caveat.and(grade))
        }
        _ if open.is_empty() => Err(resource.declined("is handed on only on some paths")),
        _ => Ok(caveat),
    }
}

/// The closes that the new handler makes needless.
fn closes_before_throw(resource: &Resource, statements: &[StmtId]) -> Vec<StmtId> {
    let (site, Some(local)) = (resource.site, resource.local()) else { return Vec::new() };
    let is_needless = |&stmt: &StmtId| {
        let in_try = site.enclosing(stmt).into_iter().any(|outer| {
            statements.contains(&outer) && matches!(site.file[outer].kind, StmtKind::Try(_))
        });
        let next = site.siblings(stmt).and_then(|(list, at)| list.get(at + 1));
        !in_try
            && Closing::of_local(site, stmt, local).is_some_and(|closing| closing.is_standard(site))
            && next.is_some_and(|&next| scope::is_plain_throw(site, next))
    };
    statements.iter().copied().filter(is_needless).collect()
}
