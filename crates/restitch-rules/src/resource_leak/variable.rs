//! A variable that gets its resource in a branch or a loop, or gets one after another.

use restitch_core::{Declined, TextRange, Unproven};
use restitch_ir::{BinaryOp, ExprId, ExprKind, LocalId, StmtId, StmtKind};

use super::closing::Closing;
use super::extent::Extent;
use super::proof::{Draft, Placement, Proof};
use super::release::guarded;
use super::resource::Resource;
use super::values::{assignment, is_null, is_own, mentions, wrapped_argument};
use super::{finally, scope};
use crate::edit::Patch;
use crate::fault_text::quote;
use crate::site::Site;

/// A statement that gives the variable a value.
#[derive(Clone, Copy)]
struct Write {
    stmt: StmtId,
    value: ExprId,
}

/// Closes each value before the next replaces it, and the last one in a `finally` block.
pub(super) fn rewrite(resource: &Resource, local: LocalId) -> Result<Draft, Declined> {
    let site = resource.site;
    let writes = own_writes(resource, local)?;
    let mut patch = Patch::new(site);
    let mut caveat = Ok(());
    let overwrites: Vec<_> =
        writes.iter().filter(|&&write| overwrites(site, local, &writes, write)).collect();
    for write in &overwrites {
        let grade = close_before(&mut patch, resource, local, &writes, **write)?;
        caveat = caveat.and(grade).and(check_no_fallback(site, local, **write));
    }
    let (how, range) = match finally::closing_finally(resource, local) {
        Some(_) if overwrites.is_empty() => return Err(resource.declined("is not overwritten")),
        Some((stmt, _)) => ("before it is replaced", site.file.range(stmt)),
        None => {
            let (range, grade) = close_last(&mut patch, resource, local, &writes)?;
            caveat = caveat.and(grade);
            ("on every path", range)
        }
    };
    Draft::new(
        patch,
        format!("Close {} {how}", resource.label()),
        Placement::EachValue(range),
        caveat,
    )
}

/// If `write` fails, nothing goes on with the old value, which is closed by then.
fn check_no_fallback(site: &Site, local: LocalId, write: Write) -> Proof {
    let file = site.file;
    let is_use = |&mention: &ExprId| {
        !site.is_written(mention)
            && !site.enclosing(mention).into_iter().any(|it| Closing::of(site, it).is_some())
    };
    let falls_back = |outer: StmtId| {
        let StmtKind::Try(parts) = &file[outer].kind else { return false };
        let is_after = |mention| match parts.catches.is_empty() {
            true => parts.finally.is_some_and(|block| site.contains(block, mention)),
            false => {
                file.range(mention).start >= file.range(parts.body).end
                    || shared_loop(site, local, outer, outer).is_some()
            }
        };
        site.uses_of(local).into_iter().filter(is_use).any(is_after)
    };
    match site.enclosing(write.stmt).into_iter().any(falls_back) {
        true => Err(Unproven(format!(
            "if {} fails, the code may go on with the old value",
            quote(file.text(write.value))
        ))),
        false => Ok(()),
    }
}

/// Whether a statement of `extent` gives `local` something other than a wrapper of its value.
pub(super) fn is_overwritten_in(site: &Site, local: LocalId, extent: &Extent) -> bool {
    site.writes_of(local).into_iter().any(|write| {
        extent.work().iter().any(|&stmt| site.contains(stmt, write))
            && !assignment(site, write).is_some_and(|(_, value)| rewraps(site, local, value))
    })
}

/// All writes of the variable, if each gives it null or a resource that nobody else gets.
fn own_writes(resource: &Resource, local: LocalId) -> Result<Vec<Write>, Declined> {
    let site = resource.site;
    let declaration =
        site.declaration_of(local).filter(|_| site.file[local].method == site.method.index);
    let Some((stmt, value)) = declaration else {
        return Err(resource.declined("is not a variable of this method"));
    };
    let mut writes: Vec<_> = value.map(|value| Write { stmt, value }).into_iter().collect();
    for target in site.writes_of(local) {
        let found =
            assignment(site, target).filter(|_| site.method_of(target) == Some(site.method.index));
        let (stmt, value) =
            found.ok_or_else(|| resource.declined("is assigned inside a larger expression"))?;
        writes.push(Write { stmt, value });
    }
    for write in writes.iter().filter(|write| !is_null(site, write.value)) {
        let lifetime = site.analysis.lifetime(site.method, site.file.peel(write.value));
        let is_reused = mentions(site, write.value, local) && !rewraps(site, local, write.value);
        if !is_own(site, write.value)
            || is_reused
            || lifetime.wraps_borrowed
            || !lifetime.handovers.is_empty()
        {
            return Err(
                resource.declined("may also hold something that is not this method's to close")
            );
        }
    }
    Ok(writes)
}

/// Whether `write` may run while the variable holds an open resource.
fn overwrites(site: &Site, local: LocalId, writes: &[Write], write: Write) -> bool {
    let file = site.file;
    let is_declaration = matches!(file[write.stmt].kind, StmtKind::Declare { .. });
    let is_first_use = site.enclosing(write.stmt).into_iter().any(|outer| {
        matches!(file[outer].kind, StmtKind::If { condition, then, .. }
            if site.contains(then, write.stmt) && is_null_test(site, condition, local))
    });
    if is_declaration || is_first_use || rewraps(site, local, write.value) {
        return false;
    }
    let closes_in =
        |list: &[StmtId]| list.iter().any(|&s| Closing::of_local(site, s, local).is_some());
    let (list, at) = site.list_around(write.stmt);
    let since = list[..at].iter().rposition(|&s| writes.iter().any(|w| site.contains(s, w.stmt)));
    if closes_in(&list[since.map_or(0, |earlier| earlier + 1)..at]) {
        return false;
    }
    writes.iter().filter(|earlier| !is_null(site, earlier.value)).any(|earlier| {
        let (list, at) = site.list_around(earlier.stmt);
        let until = list[at + 1..].iter().position(|&s| site.contains(s, write.stmt));
        let between = &list[at + 1..until.map_or(list.len(), |until| at + 1 + until)];
        let precedes = file.range(earlier.stmt).end <= file.range(write.stmt).start
            && !are_alternatives(site, earlier.stmt, write.stmt);
        (precedes || shared_loop(site, local, earlier.stmt, write.stmt).is_some())
            && !closes_in(between)
    })
}

fn close_before(
    patch: &mut Patch,
    resource: &Resource,
    local: LocalId,
    writes: &[Write],
    write: Write,
) -> Result<Proof, Declined> {
    let (site, file, release) = (resource.site, resource.site.file, &resource.release);
    let is_used_across = |derived: LocalId| {
        let is_outside_loop = shared_loop(site, derived, write.stmt, write.stmt).is_some();
        let at = file.range(write.stmt).start;
        let is_used_later = site.uses_of(derived).into_iter().find(|&e| file.range(e).start > at);
        is_outside_loop
            || file[derived].name_range.start < at
                && is_used_later.is_some_and(|e| !site.is_written(e))
    };
    if resource.derived().any(is_used_across) {
        return Err(
            resource.declined("may still be in use after its variable is given another value")
        );
    }
    let (list, at) = site.list_around(write.stmt);
    let is_set =
        list[..at].iter().any(|&s| writes.iter().any(|w| w.stmt == s && !is_null(site, w.value)));
    if !is_set {
        start_as_null(patch, resource, local)?;
    }
    let name = resource.name().unwrap_or_default();
    let is_never_null = site.declaration_of(local).is_some_and(|(_, value)| value.is_some())
        && writes.iter().all(|write| !is_null(site, write.value));
    let may_be_null = !is_set && !is_never_null || resource.may_be_null();
    // If the next acquisition fails, the final close would find the old value again.
    let resets = !release.is_idempotent && !is_null(site, write.value);
    let (code, caveat) =
        release.statement(patch, site, write.stmt, (name, may_be_null && !resets), false);
    let is_final_close_guarded = finally::closing_finally(resource, local)
        .is_none_or(|(_, closing)| closing.tolerates_null(site));
    if resets && !is_final_close_guarded {
        return Err(resource.declined("could be closed twice, which may do harm"));
    }
    let code = if resets {
        guarded(
            patch,
            name,
            may_be_null || is_retried(site, write.stmt),
            format!("{code}\n{name} = null;"),
        )
    } else {
        code
    };
    patch.insert_before(write.stmt, &code)?;
    Ok(caveat)
}

/// One `try` around all that the declaring block does with the variable.
fn close_last(
    patch: &mut Patch,
    resource: &Resource,
    local: LocalId,
    writes: &[Write],
) -> Result<(TextRange, Proof), Declined> {
    let site = resource.site;
    let declaration = site.declaration_of(local).map_or(resource.stmt, |(stmt, _)| stmt);
    let (list, _) = site.list_around(declaration);
    let opening: Vec<_> = writes.iter().filter(|write| !is_null(site, write.value)).collect();
    let first =
        list.iter().position(|&stmt| opening.iter().any(|write| site.contains(stmt, write.stmt)));
    let first = first.ok_or_else(|| resource.declined("is declared in a header"))?;
    let mut needs = site.uses_of(local);
    needs.extend(resource.needs());
    if !needs.iter().all(|&need| list.iter().any(|&stmt| site.contains(stmt, need))) {
        return Err(resource.declined("may be in use after the block that declares it"));
    }
    let is_settled = ends_with_write(site, list[first], writes);
    let is_certain = is_settled && always_writes(site, list[first], &opening);
    if !is_certain {
        start_as_null(patch, resource, local)?;
    }
    let is_reset = !resource.release.is_idempotent && opening.len() > 1;
    let may_be_null =
        !is_certain || is_reset || resource.may_be_null() || opening.len() < writes.len() - 1;
    let mut extent = Extent::new(resource, list, first + usize::from(is_settled), &needs);
    if let Some(closing) = extent.closing.clone().filter(|c| may_be_null && !c.tolerates_null(site))
    {
        if closing.plain.is_none() {
            return Err(resource.declined("may still be null where it would have to be closed"));
        }
        patch.delete(closing.stmt);
        extent.list.retain(|&stmt| stmt != closing.stmt);
        (extent.end, extent.closing) = (extent.end - 1, None);
    } else {
        if extent.closing.is_none() {
            extent.grow(resource);
        }
        scope::check_closes(resource, &extent)?;
    }
    let subject = (resource.name().unwrap_or_default(), may_be_null);
    let caveat = scope::close_in_finally(patch, resource, &extent, "", subject)?;
    Ok((extent.range(resource).cover(site.file.range(declaration)), caveat))
}

/// Adds `= null` to a declaration without a value.
fn start_as_null(patch: &mut Patch, resource: &Resource, local: LocalId) -> Result<(), Declined> {
    let (site, file) = (resource.site, resource.site.file);
    let name = file[local].name_range;
    if site.declaration_of(local).is_some_and(|(_, value)| value.is_some()) || patch.is_edited(name)
    {
        return Ok(());
    }
    if file[local].is_final || site.is_java() && site.is_captured(local) {
        return Err(resource.declined("must stay final, so it cannot start as null"));
    }
    if let Some(ty) = file[local].ty.as_ref().filter(|ty| site.nullable() && !ty.nullable) {
        patch.insert(ty.range.end, "?");
    }
    patch.replace_range(name, &format!("{} = null", file.source.slice(name)));
    Ok(())
}

/// Whether nothing in `stmt` runs after a write of the variable.
fn ends_with_write(site: &Site, stmt: StmtId, writes: &[Write]) -> bool {
    let has_write = |stmt| writes.iter().any(|write| site.contains(stmt, write.stmt));
    match &site.file[stmt].kind {
        _ if !has_write(stmt) || writes.iter().any(|write| write.stmt == stmt) => true,
        StmtKind::Block(list) => list.split_last().is_some_and(|(&last, earlier)| {
            !earlier.iter().any(|&stmt| has_write(stmt)) && ends_with_write(site, last, writes)
        }),
        StmtKind::If { then, otherwise, .. } => {
            otherwise.iter().chain([then]).all(|&branch| ends_with_write(site, branch, writes))
        }
        StmtKind::Try(parts) if parts.finally.is_none() && parts.resources.is_empty() => {
            let handlers = parts.catches.iter().map(|catch| catch.body);
            handlers.chain([parts.body]).all(|block| ends_with_write(site, block, writes))
        }
        _ => false,
    }
}

/// Whether the variable has been given a resource whenever `stmt` completes.
fn always_writes(site: &Site, stmt: StmtId, writes: &[&Write]) -> bool {
    let always = |stmt| always_writes(site, stmt, writes);
    match &site.file[stmt].kind {
        _ if !site.completes(stmt) || writes.iter().any(|write| write.stmt == stmt) => true,
        StmtKind::Block(list) => list.iter().copied().any(always),
        StmtKind::If { then, otherwise, .. } => always(*then) && otherwise.is_some_and(always),
        StmtKind::Try(parts) => always(parts.body) && parts.catches.iter().all(|c| always(c.body)),
        _ => false,
    }
}

/// Whether a handler inside a loop lets `stmt` run again after it has failed.
fn is_retried(site: &Site, stmt: StmtId) -> bool {
    let catches = |&outer: &StmtId| matches!(&site.file[outer].kind, StmtKind::Try(parts) if !parts.catches.is_empty());
    site.enclosing(stmt)
        .into_iter()
        .skip_while(|outer| !catches(outer))
        .any(|outer| site.is_loop(outer))
}

/// `x = new Wrapper(x)`
fn rewraps(site: &Site, local: LocalId, value: ExprId) -> bool {
    wrapped_argument(site, site.file.peel(value))
        .is_some_and(|inner| site.local_of(inner) == Some(local) || rewraps(site, local, inner))
}

/// The innermost loop around both statements through which `local` keeps its value.
fn shared_loop(site: &Site, local: LocalId, a: StmtId, b: StmtId) -> Option<StmtId> {
    site.enclosing(a).into_iter().find(|&outer| {
        site.is_loop(outer)
            && site.contains(outer, b)
            && !site.file.range(outer).contains(site.file[local].name_range)
    })
}

/// Whether one run of the statement around both reaches at most one of them.
fn are_alternatives(site: &Site, a: StmtId, b: StmtId) -> bool {
    let common = site.enclosing(a).into_iter().find(|&outer| site.contains(outer, b));
    let (list, at) = site.list_around(a);
    common.is_some_and(|common| match &site.file[common].kind {
        StmtKind::If { .. } => true,
        StmtKind::Switch(_) => {
            !list.iter().any(|&s| site.contains(s, b))
                && (!site.all_complete(&list[at..]) || site.siblings(a).is_none())
        }
        StmtKind::Try(parts) => {
            at + 1 == list.len() && parts.catches.iter().any(|c| site.contains(c.body, b))
        }
        _ => false,
    })
}

pub(super) fn is_null_test(site: &Site, condition: ExprId, local: LocalId) -> bool {
    matches!(site.file[site.file.peel(condition)].kind, ExprKind::Binary { op: BinaryOp::Eq, left, right }
        if site.local_of(left) == Some(local) && is_null(site, right))
}
