//! An object that closes some of what it opened, and forgets a field.

use restitch_analysis::{FaultKind, FieldId, LeakSign, MethodId, Semantics, Target};
use restitch_core::{Declined, Language};
use restitch_ir::{ExprId, ExprKind, FieldKind, Modifiers, StmtId, StmtKind, UnaryOp};

use super::closing::{Closing, is_reset};
use super::proof::{Draft, Placement};
use super::resource::Resource;
use super::values::{is_null, is_own};
use crate::edit::Patch;
use crate::site::{Proof, Site, prove};

/// The field that the analysis saw the resource reach by way of a variable.
pub(super) fn forgotten_field(resource: &Resource) -> Option<FieldId> {
    let site = resource.site;
    site.analysis.candidates(site.method.file).iter().find_map(|fault| match fault.kind {
        FaultKind::ForgottenField { field, .. } if fault.site == site.expr => {
            site.project.field_named(site.project.owner_of(site.method), field)
        }
        _ => None,
    })
}

pub(super) fn rewrite(resource: &Resource, field: FieldId) -> Result<Draft, Declined> {
    let (project, decl) = (resource.site.project, &resource.site.project[field]);
    let is_stored = matches!(decl.kind, FieldKind::Field | FieldKind::AutoProperty);
    if decl.modifiers.has(Modifiers::STATIC)
        || !is_stored
        || project.owner_of_field(field) != project.owner_of(resource.site.method)
    {
        return Err(resource.declined("does not belong to one object of this class"));
    }
    if resource.lifetime.wraps_borrowed {
        return Err(resource.declined("wraps something that its object did not open"));
    }
    let is_always_set = check_assignments(resource, field)?;
    let (blamed, usual) = (blamed_closer(resource.site), closer(resource, field));
    let closer = blamed
        .or(usual)
        .ok_or_else(|| resource.declined("is kept by an object that cannot be closed"))?;
    let file = project.file(closer.file);
    let body = file[closer.index].body.ok_or_else(|| resource.declined("has an abstract owner"))?;
    // A site stands on an expression; any serves if the method has none.
    let anchor = file
        .exprs_in(body)
        .first()
        .copied()
        .or((closer.file == resource.site.method.file).then_some(resource.expr));
    let anchor =
        anchor.ok_or_else(|| resource.declined("has an owner whose closing method is empty"))?;
    let site = Site::at(resource.site.analysis, closer.file, anchor, resource.site.level)?;
    let mut patch = Patch::new(&site);
    let caveat = add_close(&mut patch, &site, resource, (field, is_always_set), closer, body)?;
    let may_restart = format!("its owner may be used again after `{}`", project[closer].name);
    let caveat = caveat.and(prove(blamed.is_none(), may_restart));
    Draft::new(
        &site,
        patch,
        format!("Close `{}` with its owner", decl.name),
        Placement::WithOwner(field),
        caveat,
    )
}

fn add_close(
    patch: &mut Patch,
    site: &Site,
    resource: &Resource,
    (field, is_always_set): (FieldId, bool),
    closer: MethodId,
    body: StmtId,
) -> Result<Proof, Declined> {
    let file = site.file;
    let block = managed_block(site, closer, body);
    let list = site.statements(block);
    let closings: Vec<_> = list
        .iter()
        .flat_map(|&stmt| site.statements_in(stmt))
        .filter_map(|stmt| Closing::of(site, stmt))
        .collect();
    let is_qualified = closings
        .iter()
        .flat_map(|c| &c.subjects)
        .any(|&s| file.text(s).starts_with("this."))
        || site.declared_in(body).iter().any(|&local| file[local].name == site.project[field].name);
    let name = format!("{}{}", if is_qualified { "this." } else { "" }, site.project[field].name);
    let at = list.first().copied().unwrap_or(block);
    let (code, caveat) =
        resource.release.statement(patch, site, at, (&name, !is_always_set), false);
    let mentions = |stmt: StmtId, wanted: &[FieldId]| {
        let mut targets = file.exprs_in(stmt).into_iter().map(|expr| site.semantics.target(expr));
        targets.any(|target| matches!(target, Target::Field(found) if wanted.contains(&found)))
    };
    let sources = source_fields(resource);
    let is_late = |&stmt: &StmtId| {
        let closes_source =
            closings.iter().any(|c| site.contains(stmt, c.stmt) && mentions(c.stmt, &sources));
        closes_source
            || is_reset(site, stmt) && mentions(stmt, &[field])
            || ends_closing(site, stmt)
    };
    let end = list.iter().position(is_late).unwrap_or(list.len());
    if list[end..].iter().any(|&stmt| mentions(stmt, &[field]) && !is_reset(site, stmt)) {
        return Err(resource.declined("is still used where its owner would have to close it"));
    }
    let Some(&last) = list[..end].last() else {
        match list.first() {
            Some(&first) => patch.insert_above(first, &code)?,
            None => patch.fill_block(block, &code),
        }
        return Ok(caveat);
    };
    let is_fallible = resource.release.throws_checked();
    match closings
        .iter()
        .find(|closing| list[..end].contains(&closing.stmt) && closing.plain.is_some())
    {
        Some(first)
            if is_fallible
                && site.siblings(last).is_some()
                && site.declared_in(block).is_empty() =>
        {
            patch.wrap(first.stmt, last, "try", &patch.layout.clause("finally", &code))?;
        }
        _ => patch.insert_after(last, &code)?,
    }
    Ok(caveat)
}

/// Refuses a field that may hold something lent. Says whether every object has it set.
fn check_assignments(resource: &Resource, field: FieldId) -> Result<bool, Declined> {
    let (site, project) = (resource.site, resource.site.project);
    let mut is_always_set =
        project[field].modifiers.has(Modifiers::FINAL) && !resource.may_be_null();
    for method in project.methods_of(project.owner_of_field(field)) {
        let (file, Some(body)) = (project.file(method.file), project[method].body) else {
            continue;
        };
        let semantics = Semantics::of(project, method);
        let assigned = |expr: ExprId| match file[expr].kind {
            ExprKind::Assign { target, value, .. }
                if semantics.target(target) == Target::Field(field) =>
            {
                Some((expr, value))
            }
            _ => None,
        };
        let mut is_set_here = false;
        for (assign, value) in file.exprs_in(body).into_iter().filter_map(assigned) {
            let there = Site::at(site.analysis, method.file, value, site.level)?;
            let is_ours = method.file == site.method.file && there.contains(value, resource.expr);
            let is_named_own = there
                .local_of(value)
                .filter(|&local| there.writes_of(local).is_empty())
                .and_then(|local| there.declaration_of(local)?.1)
                .is_some_and(|initial| is_own(&there, initial));
            if !is_ours && !is_named_own && !is_own(&there, value) {
                return Err(resource
                    .declined("can also be given something that is not its owner's to close"));
            }
            is_always_set &= !is_null(&there, value);
            is_set_here |= there.enclosing(assign).len() <= 2;
        }
        let is_constructor = project[method].kind == restitch_ir::MethodKind::Constructor;
        is_always_set &= match site.file.language() {
            Language::Java => true,
            Language::CSharp => {
                !is_constructor || is_set_here || project[field].initializer.is_some()
            }
        };
    }
    Ok(is_always_set)
}

/// The method that the analysis blames, where that is not the usual one.
fn blamed_closer(site: &Site) -> Option<MethodId> {
    let unusual = LeakSign::NamedCloser | LeakSign::OtherCloserCloses;
    let fault = super::candidates_at(site).find(|it| {
        matches!(it.kind, FaultKind::ForgottenField { evidence, .. } if !evidence.is_disjoint(unusual))
    })?;
    let step = fault.trace.last()?;
    let mut methods = site.project.methods_of(site.project.owner_of(site.method));
    methods.find(|&it| it.file == step.file && site.project[it].name_range == step.range)
}

/// The method that does the owner's closing: `Dispose(bool)` if it follows that pattern.
fn closer(resource: &Resource, field: FieldId) -> Option<MethodId> {
    let project = resource.site.project;
    let named = |name: &str, arity| {
        let methods = project.methods_named(project.owner_of_field(field), name.into()).iter();
        methods.copied().find(|&method| project[method].params.len() == arity)
    };
    match resource.site.file.language() {
        Language::Java => named("close", 0),
        Language::CSharp => {
            named("Dispose", 1).or_else(|| named("Dispose", 0)).or_else(|| named("DisposeAsync", 0))
        }
    }
}

/// The innermost branch that holds the closing proper, under tests such as `if (disposing)`.
fn managed_block(site: &Site, closer: MethodId, block: StmtId) -> StmtId {
    let file = site.file;
    // One that the method itself sets, as in `if (!closed) { closed = true; ... }`.
    let is_own_flag = |expr: ExprId| {
        let mut inside = file[closer.index].body.into_iter().flat_map(|body| file.exprs_in(body));
        matches!(site.semantics.target(expr), Target::Field(_))
            && inside.any(|it| {
                site.is_written(it) && site.semantics.target(it) == site.semantics.target(expr)
            })
    };
    let is_flag_test = |condition: ExprId| {
        let tests = |expr: ExprId| {
            let is_negated = site.parent_expr(expr).is_some_and(|it| {
                matches!(file[it].kind, ExprKind::Unary { op: UnaryOp::Not, .. })
            });
            let mut params = file[closer.index].params.iter();
            params.any(|param| site.local_of(expr) == Some(param.local)) && !is_negated
                || is_own_flag(expr)
        };
        let exprs = file.exprs_in(condition);
        exprs.iter().any(|&expr| tests(expr)) && !exprs.iter().any(|&expr| is_null(site, expr))
    };
    let inner = site.statements(block).into_iter().find_map(|stmt| match file[stmt].kind {
        StmtKind::If { condition, then, otherwise: None }
            if is_flag_test(condition) && site.completes(then) =>
        {
            Some(then)
        }
        _ => None,
    });
    inner.map_or(block, |inner| managed_block(site, closer, inner))
}

/// The fields that the resource wraps or was opened from, which must be closed after it.
fn source_fields(resource: &Resource) -> Vec<FieldId> {
    let site = resource.site;
    let fields =
        site.file.exprs_in(resource.expr).into_iter().map(|expr| site.semantics.target(expr));
    fields
        .filter_map(|target| if let Target::Field(field) = target { Some(field) } else { None })
        .collect()
}

/// A `return`, or the call that hands the closing on to the base class or the runtime.
fn ends_closing(site: &Site, stmt: StmtId) -> bool {
    let StmtKind::Expr(expr) = site.file[stmt].kind else { return !site.completes(stmt) };
    let ExprKind::Call(call) = &site.file[expr].kind else { return false };
    let tells_runtime = site.semantics.library_member(expr).is_some()
        && matches!(*call.args, [only] if matches!(site.file[only.value].kind, ExprKind::This(_)));
    tells_runtime
        || call.receiver.is_some_and(|receiver| matches!(site.file[receiver].kind, ExprKind::Super))
}
