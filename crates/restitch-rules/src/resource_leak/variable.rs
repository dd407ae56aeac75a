//! A variable that gets its resource in a branch or a loop, or gets one after another.

use restitch_core::{Declined, Language, TextRange};
use restitch_ir::{ExprId, LocalId, StmtId, StmtKind};

use super::extent::Extent;
use super::paths::Paths;
use super::proof::{Draft, Placement};
use super::release::guarded;
use super::resource::Resource;
use super::values::{assignment, is_null, is_own, mentions, wrapped_argument};
use super::{finally, scope};
use crate::edit::Patch;
use crate::site::{Proof, Site};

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
    let paths = Paths::of(resource);
    let opening: Vec<_> =
        writes.iter().filter(|it| !is_null(site, it.value)).map(|it| it.stmt).collect();
    let may_overwrite = |write: &&Write| {
        !rewraps(site, local, write.value) && paths.status(write.stmt, &opening, &[]).may_be_open
    };
    let overwrites: Vec<_> = writes.iter().filter(may_overwrite).copied().collect();
    for &write in &overwrites {
        caveat = caveat.and(close_before(&mut patch, resource, local, &opening, write)?);
    }
    let (how, range) = match finally::closing_finally(resource, local) {
        Some(_) if overwrites.is_empty() => return Err(resource.declined("is not overwritten")),
        Some((stmt, _)) => {
            ("before it is replaced", site.file.range(stmt).cover(site.file[local].name_range))
        }
        None => {
            let (range, grade) = close_last(&mut patch, resource, local, &writes, &opening)?;
            caveat = caveat.and(grade);
            ("on every path", range)
        }
    };
    Draft::new(
        resource.site,
        patch,
        format!("Close {} {how}", resource.label()),
        Placement::EachValue(range, overwrites.iter().map(|write| write.stmt).collect()),
        caveat,
    )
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

fn close_before(
    patch: &mut Patch,
    resource: &Resource,
    local: LocalId,
    opening: &[StmtId],
    write: Write,
) -> Result<Proof, Declined> {
    let (site, release, paths) = (resource.site, &resource.release, Paths::of(resource));
    let may_be_unset = paths.may_be_unset(local, write.stmt, opening);
    if may_be_unset {
        start_as_null(patch, resource, local)?;
    }
    let (name, may_be_null) =
        (resource.name().unwrap_or_default(), may_be_unset || resource.may_be_null());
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
            may_be_null || paths.is_retried(write.stmt),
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
    opening: &[StmtId],
) -> Result<(TextRange, Proof), Declined> {
    let site = resource.site;
    let declaration = site.declaration_of(local).map_or(resource.stmt, |(stmt, _)| stmt);
    let (list, _) = site.list_around(declaration);
    let first = list.iter().position(|&stmt| opening.iter().any(|&it| site.contains(stmt, it)));
    let first = first.ok_or_else(|| resource.declined("is declared in a header"))?;
    let mut needs = site.uses_of(local);
    needs.extend(resource.needs());
    if !needs.iter().all(|&need| list.iter().any(|&stmt| site.contains(stmt, need))) {
        return Err(resource.declined("may be in use after the block that declares it"));
    }
    let is_settled = ends_with_write(site, list[first], writes);
    let is_set_at = |&next: &StmtId| !Paths::of(resource).may_be_unset(local, next, opening);
    let is_certain =
        is_settled && list.get(first + 1).map_or(opening.contains(&list[first]), is_set_at);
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
    let is_effectively_final = match site.file.language() {
        Language::Java => site.is_captured(local),
        Language::CSharp => false,
    };
    if file[local].is_final || is_effectively_final {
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

/// `x = new Wrapper(x)`
fn rewraps(site: &Site, local: LocalId, value: ExprId) -> bool {
    wrapped_argument(site, site.file.peel(value))
        .is_some_and(|inner| site.local_of(inner) == Some(local) || rewraps(site, local, inner))
}
