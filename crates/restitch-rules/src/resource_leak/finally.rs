//! A resource that a `finally` block closes, but not on every path: something can throw before the
//! `try` is entered, or in the block before its turn.

use restitch_core::{Declined, Fix, Language, Safety, TextRange, Unproven};
use restitch_ir::{ExprId, LocalId, StmtId, StmtKind, Try};

use super::closing::Closing;
use super::extent::{Extent, declarator};
use super::proof::{self, Draft, Placement};
use super::release::{Access, Release};
use super::resource::Resource;
use super::values::{assignment, is_null, mentions};
use super::{failure, header, scope, variable};
use crate::edit::Patch;
use crate::fault_text::quote;
use crate::site::{Proof, Site};

/// The `try` around or after the acquisition whose `finally` closes `local`, and how it does.
pub(super) fn closing_finally(resource: &Resource, local: LocalId) -> Option<(StmtId, Closing)> {
    let site = resource.site;
    let around = std::iter::once(resource.stmt).chain(site.enclosing(resource.stmt));
    let candidates = around.flat_map(|stmt| {
        let (list, at) = site.list_around(stmt);
        list.into_iter().skip(at)
    });
    candidates.into_iter().find_map(|stmt| {
        let StmtKind::Try(parts) = &site.file[stmt].kind else { return None };
        let block = parts.finally.filter(|&block| !site.contains(block, resource.stmt))?;
        let mut inner = site.statements_in(block).into_iter().skip(1);
        Some((stmt, inner.find_map(|inner| Closing::of_local(site, inner, local))?))
    })
}

pub(super) fn rewrite(
    resource: &Resource,
    stmt: StmtId,
    closing: &Closing,
) -> Result<Draft, Declined> {
    let site = resource.site;
    let StmtKind::Try(parts) = &site.file[stmt].kind else {
        unreachable!("a `finally` belongs to a `try`")
    };
    if let Some(fix) = move_to_header(resource, stmt, parts) {
        return fix;
    }
    let mut patch = Patch::new(site);
    let (list, at) = site.list_around(resource.stmt);
    let gap = list.iter().position(|&other| other == stmt).filter(|&end| end > at + 1);
    let gap = gap.map(|end| Extent { list: list.clone(), start: at + 1, end, closing: None });
    let gap = gap.filter(|gap| gap.inside().iter().any(|&stmt| may_fail(site, stmt)));
    let title = format!("Close {} even if an earlier step fails", resource.label());
    if let Some(gap) = gap.as_ref().filter(|gap| !can_start_earlier(site, parts, gap))
        && let Some(fix) = move_outwards(resource, parts, gap, closing, &title)
    {
        return Ok(fix);
    }
    let nested = nest_closes(&mut patch, site, parts.finally, closing)?;
    let others = nested.iter().filter_map(|&stmt| Closing::of(site, stmt));
    let mut caveat = check_others(resource, stmt, others.flat_map(|it| it.subjects));
    match gap {
        Some(gap) if can_start_earlier(site, parts, &gap) => {
            let whole = Extent { end: gap.end + 1, list: gap.list.clone(), ..gap };
            whole.hoist_above(&mut patch, resource)?;
            patch.start_block_at(whole.list[whole.start], stmt, parts.body)?;
        }
        Some(gap) => caveat = caveat.and(cover_gap(&mut patch, resource, &gap)?),
        None if !nested.is_empty() => {}
        None => {
            return Err(resource.declined("is closed in a `finally` block, but a path avoids it"));
        }
    }
    Draft::new(resource.site, patch, title, Placement::Scope(up_to(resource, stmt)), caveat)
}

/// For a field, at `site`, that its owner's `close` skips if an earlier close throws.
pub(super) fn close_despite_failure(site: &Site) -> Result<Fix, Declined> {
    let label = quote(site.file.text(site.expr));
    let refusal =
        || Declined::because(format!("{label} is not closed in the same block as what may fail"));
    let around = std::iter::once(site.stmt).chain(site.enclosing(site.stmt));
    let closings =
        around.filter(|&it| site.siblings(it).is_some()).filter_map(|it| Closing::of(site, it));
    let closing = closings.last().ok_or_else(refusal)?;
    let mut patch = Patch::new(site);
    if nest_closes(&mut patch, site, None, &closing)?.is_empty() {
        return Err(refusal());
    }
    let fix =
        patch.finish(format!("Close {label} even if an earlier close fails"), Safety::Safe)?;
    Ok(fix.requiring(Err(Unproven(format!("{label} is now closed after a failure too")))))
}

/// From the acquisition to the end of `stmt`.
fn up_to(resource: &Resource, stmt: StmtId) -> TextRange {
    resource.site.file.range(resource.stmt).cover(resource.site.file.range(stmt))
}

/// The proof for what else the patch closes on more paths through the `try` statement `stmt`.
fn check_others(
    resource: &Resource,
    stmt: StmtId,
    mut subjects: impl Iterator<Item = ExprId>,
) -> Proof {
    let site = resource.site;
    subjects.try_for_each(|subject| match site.local_of(subject) {
        Some(local) if Some(local) == resource.local() => Ok(()),
        Some(local) => proof::of_variable(site, local, up_to(resource, stmt)),
        None => Err(Unproven(format!(
            "{} is now closed after a failure too",
            quote(site.file.text(subject))
        ))),
    })
}

/// Closes the resource if a statement before its `try` fails. Where a second close does no harm,
/// a scope around both is shorter than a handler.
fn cover_gap(patch: &mut Patch, resource: &Resource, gap: &Extent) -> Result<Proof, Declined> {
    let whole =
        Extent { list: gap.list.clone(), start: gap.start, end: gap.end + 1, closing: None };
    let release = &resource.release;
    let can_scope = release.is_scoped
        && release.is_idempotent
        && release.compiles_at(resource.site, resource.stmt);
    let local = resource.local().filter(|_| can_scope);
    match local.and_then(|local| scope::own_declaration(patch, resource, &whole, local)) {
        Some(declaration) => header::open_scope(patch, resource, &whole, &declaration),
        None => {
            failure::guard(patch, resource, gap, "", resource.name().unwrap_or_default()).map(Ok)
        }
    }
}

/// Takes the last close out of its `finally` block, to a scope that starts at the acquisition.
fn move_outwards(
    resource: &Resource,
    parts: &Try,
    gap: &Extent,
    closing: &Closing,
    title: &str,
) -> Option<Draft> {
    let (site, file, block) = (resource.site, resource.site.file, parts.finally?);
    let mut patch = Patch::new(site);
    let (others, local) = (site.statements(block), resource.local()?);
    let whole =
        Extent { list: gap.list.clone(), start: gap.start, end: gap.end + 1, closing: None };
    let clause = TextRange::new(
        patch.code_before(patch.code_before(file.range(block).start) - "finally".len() as u32),
        file.range(block).end,
    );
    let is_alone = others.len() == 1;
    let is_movable = others.last() == Some(&closing.stmt)
        && closing.subjects.len() == 1
        && closing.can_be_copied(&patch, site)
        && !(is_alone
            && (patch.has_comment(clause)
                || parts.catches.is_empty() && parts.resources.is_empty()))
        && !variable::is_overwritten_in(site, local, &whole)
        && (resource.release.is_idempotent || resource.lifetime.closes.len() == 1);
    if !is_movable {
        return None;
    }
    let caveat = match scope::own_declaration(&patch, resource, &whole, local) {
        Some(declaration) if resource.release.is_scoped && closing.is_standard(site) => {
            header::open_scope(&mut patch, resource, &whole, &declaration).ok()?
        }
        _ => {
            whole.hoist_above(&mut patch, resource).ok()?;
            let trailer = patch.layout.clause("finally", &patch.code(closing.stmt));
            patch.wrap(whole.list[whole.start], whole.list[gap.end], "try", &trailer).ok()?;
            Ok(())
        }
    };
    match is_alone {
        true => patch.replace_range(clause, ""),
        false => patch.delete(closing.stmt),
    }
    Draft::new(
        resource.site,
        patch,
        title.to_owned(),
        Placement::Scope(whole.range(resource)),
        caveat,
    )
    .ok()
}

/// A variable that a `finally` block closes, and that could be declared in the header instead.
struct Candidate {
    local: LocalId,
    /// The statement that acquires it, and the one that declares it, which may be the same.
    stmts: [StmtId; 2],
    declaration: String,
    access: Access,
}

/// Replaces a `finally` block that only closes what the statements next to `try` acquire.
fn move_to_header(
    resource: &Resource,
    stmt: StmtId,
    parts: &Try,
) -> Option<Result<Draft, Declined>> {
    let (site, file) = (resource.site, resource.site.file);
    let mut patch = Patch::new(site);
    let block = parts.finally?;
    let clause = TextRange::new(file.range(parts.body).end, file.range(block).end);
    // Handlers would now see a failure to open or close, or run after the close.
    if !parts.catches.is_empty() || !parts.resources.is_empty() || patch.has_comment(clause) {
        return None;
    }
    let closed = site.statements(block).into_iter().map(|closing| {
        let closing = Closing::of(site, closing).filter(|closing| closing.is_standard(site))?;
        candidate(&patch, resource, stmt, *closing.locals(site).first()?)
    });
    let mut closed: Vec<_> = closed.collect::<Option<_>>()?;
    let opened_at = |candidate: &Candidate| file.range(candidate.stmts[0]).start;
    let keeps_order = closed.iter().enumerate().all(|(at, first)| {
        closed[at + 1..].iter().all(|then| {
            opened_at(first) > opened_at(then)
                || [first.access, then.access].contains(&Access::Reads)
        })
    });
    // Closing a stream before its wrapper is a fault of its own, which the header mends.
    let wraps_another = |it: &Candidate| {
        closed
            .iter()
            .any(|other| other.local != it.local && mentions(site, it.stmts[0], other.local))
    };
    if !keeps_order && !closed.iter().any(wraps_another) {
        return None;
    }
    closed.sort_by_key(opened_at);
    let (list, at) = site.list_around(stmt);
    let is_moved = |stmt: &&StmtId| closed.iter().any(|candidate| candidate.stmts.contains(stmt));
    let body = site.statements(parts.body);
    let adjacent: Vec<_> = list[..at]
        .iter()
        .rev()
        .take_while(is_moved)
        .chain(body.iter().take_while(is_moved))
        .collect();
    let is_ours = closed.iter().any(|candidate| Some(candidate.local) == resource.local());
    let is_distinct = closed.windows(2).all(|pair| pair[0].local != pair[1].local);
    if !is_ours
        || !is_distinct
        || !closed.iter().all(|candidate| adjacent.contains(&&candidate.stmts[0]))
    {
        return None;
    }
    let first = file.range(closed[0].stmts[1]);
    patch.check_directives(first.cover(file.range(stmt))).ok()?;
    let declarations: Vec<_> =
        closed.iter().map(|candidate| candidate.declaration.clone()).collect();
    match file.language() {
        Language::Java => header::add_resources(&mut patch, site, stmt, &declarations),
        Language::CSharp => {
            let headers: Vec<_> =
                declarations.iter().map(|it| patch.layout.header("using", it)).collect();
            let start = file.range(stmt).start;
            patch.replace_range(TextRange::new(start, start + 3), &headers.join("\n"));
        }
    }
    patch.replace_range(clause, "");
    let mut moved: Vec<_> = closed.iter().flat_map(|candidate| candidate.stmts).collect();
    moved.dedup();
    moved.into_iter().for_each(|stmt| patch.delete(stmt));
    let closings = site.statements(block).into_iter().filter_map(|it| Closing::of(site, it));
    let caveat = match keeps_order {
        true => check_others(resource, stmt, closings.flat_map(|it| it.subjects)),
        false => Err(Unproven::because("the resources are now closed in another order")),
    };
    let title = format!("Close {} {}", resource.label(), scope::by_header(site));
    Some(Draft::new(resource.site, patch, title, Placement::Scope(up_to(resource, stmt)), caveat))
}

fn candidate(
    patch: &Patch,
    resource: &Resource,
    stmt: StmtId,
    local: LocalId,
) -> Option<Candidate> {
    let (site, file) = (resource.site, resource.site.file);
    let (declaration, initial) = site.declaration_of(local)?;
    let (acquiring, value) =
        match (initial.filter(|&value| !is_null(site, value)), &site.writes_of(local)[..]) {
            (Some(value), []) => (declaration, value),
            (None, &[write]) if file[local].ty.is_some() => assignment(site, write)?,
            _ => return None,
        };
    let lifetime = site.analysis.lifetime(site.method, file.peel(value));
    let release =
        Release::of(site, site.semantics.local_type(local).class, value, &lifetime).ok()?;
    let is_alone = matches!(&file[declaration].kind, StmtKind::Declare { variables, using: None } if variables.len() == 1);
    let is_confined = site.uses_of(local).into_iter().all(|mention| {
        file.range(acquiring).start <= file.range(mention).start
            && file.range(mention).end <= file.range(stmt).end
    });
    let has_comment =
        [declaration, acquiring].iter().any(|&stmt| patch.has_comment(file.range(stmt)));
    let head = patch.code_at(declarator(site, declaration, initial));
    (release.is_scoped && !release.is_async && is_alone && is_confined && !has_comment).then(|| {
        Candidate {
            local,
            stmts: [acquiring, declaration],
            declaration: format!("{head} = {}", patch.code(value)),
            access: release.access,
        }
    })
}

/// `a; close(x); close(y);` becomes `try { a; } finally { try { close(x); } finally { close(y); } }`.
/// Gives the closes that it has put in `finally` blocks.
fn nest_closes(
    patch: &mut Patch,
    site: &Site,
    finally: Option<StmtId>,
    closing: &Closing,
) -> Result<Vec<StmtId>, Declined> {
    let Some((list, at)) = site.siblings(closing.stmt) else { return Ok(Vec::new()) };
    let is_close = |stmt: &&StmtId| Closing::of(site, **stmt).is_some();
    let Some(first) = list[..at].iter().position(|&stmt| may_fail(site, stmt)) else {
        return Ok(Vec::new());
    };
    let last = at + list[at + 1..].iter().take_while(is_close).count();
    let guarded_from = at - list[first + 1..at].iter().rev().take_while(is_close).count();
    let risky = Extent { list: list.to_vec(), start: first, end: guarded_from, closing: None };
    if !risky.outliving(site).is_empty()
        || finally.is_some_and(|block| !site.exits(block).is_empty())
    {
        return Err(Declined::because("its `finally` block does more than can be split up"));
    }
    patch.wrap(list[first], list[guarded_from - 1], "try", "")?;
    for next in guarded_from..=last {
        patch.wrap_in_clause(list[next - 1], list[last], "finally")?;
        if next < last {
            patch.wrap(list[next], list[next], "try", "")?;
        }
    }
    Ok(list[guarded_from..=last].to_vec())
}

/// Whether the statements between the acquisition and `try` can simply move inside it.
fn can_start_earlier(site: &Site, parts: &Try, gap: &Extent) -> bool {
    let Some(block) = parts.finally else { return false };
    let only_closes = site.statements(block).iter().all(|&stmt| Closing::of(site, stmt).is_some());
    let declared: Vec<_> = gap.inside().iter().flat_map(|&stmt| site.declared_in(stmt)).collect();
    parts.catches.is_empty()
        && parts.resources.is_empty()
        && only_closes
        && site.statements(block).len() == 1
        && !declared.into_iter().any(|local| mentions(site, block, local))
}

/// Whether `stmt` can throw or leave, as far as its shape tells.
pub(super) fn may_fail(site: &Site, stmt: StmtId) -> bool {
    use restitch_ir::ExprKind::{Await, Call, Invoke, New, Throw};
    let mut exprs = site.file.exprs_in(stmt).into_iter();
    exprs.any(|expr| {
        matches!(site.file[expr].kind, Call(_) | New(_) | Invoke { .. } | Await(_) | Throw(_))
    }) || site.statements_in(stmt).into_iter().any(|inner| !site.completes(inner))
}
