//! The Java resources that are opened from another and end with it, as a statement and its results
//! end with their connection. Closing the first would quiet them, but each deserves its header.

use restitch_analysis::Fact;
use restitch_core::{Language, TextRange};
use restitch_ir::{ExprKind, LocalId, StmtId, StmtKind};

use super::closing::Closing;
use super::extent::{Extent, is_trivial};
use super::resource::Resource;
use super::scope::own_declaration;
use super::values::mentions;
use crate::edit::Patch;
use crate::site::Site;

pub(super) struct Companion {
    pub(super) local: LocalId,
    pub(super) stmt: StmtId,
    pub(super) declaration: String,
    /// Its old close, which the header replaces.
    pub(super) closing: Option<StmtId>,
    /// Only white space separates it from the declaration of the resource or companion before it.
    pub(super) is_adjacent: bool,
}

pub(super) fn find(patch: &Patch, resource: &Resource, extent: &Extent) -> Vec<Companion> {
    let (site, file) = (resource.site, resource.site.file);
    let mut sources: Vec<_> = match site.file.language() {
        Language::Java => resource.local().into_iter().collect(),
        Language::CSharp => return Vec::new(),
    };
    let (mut found, mut previous) = (Vec::<Companion>::new(), resource.stmt);
    for &stmt in extent.inside() {
        let Some((local, declaration)) = dependent(patch, resource, extent, stmt, &sources) else {
            continue;
        };
        let inner = extent.inside().iter().flat_map(|&outer| site.statements_in(outer));
        let closes = |&stmt: &StmtId| Closing::of_local(site, stmt, local).is_some();
        let closing = inner.filter(closes).min_by_key(|&stmt| file.range(stmt));
        if closing.is_some_and(|closing| !is_final(site, extent, closing)) {
            continue;
        }
        let gap = TextRange::new(file.range(previous).end, file.range(stmt).start);
        let is_adjacent = file.source.slice(gap).trim().is_empty();
        found.push(Companion { local, stmt, declaration, closing, is_adjacent });
        sources.push(local);
        previous = stmt;
    }
    // An empty block would read as a mistake.
    let moves = |&stmt: &StmtId| found.iter().any(|it| it.stmt == stmt || it.closing == Some(stmt));
    if extent.work().iter().all(moves) {
        found.pop();
    }
    found
}

/// The variable that `stmt` declares, and its declaration, if it is opened from one of `sources`.
fn dependent(
    patch: &Patch,
    resource: &Resource,
    extent: &Extent,
    stmt: StmtId,
    sources: &[LocalId],
) -> Option<(LocalId, String)> {
    let (site, file) = (resource.site, resource.site.file);
    let StmtKind::Declare { variables, .. } = &file[stmt].kind else { return None };
    let (local, value) = (variables.first()?.local, variables.first()?.value?);
    let member = site.semantics.library_member(value)?;
    let is_new = member.has(Fact::Opens) || matches!(file[value].kind, ExprKind::New(_));
    if !is_new || !sources.iter().any(|&source| mentions(site, value, source)) {
        return None;
    }
    let there = Site::at(site.analysis, site.method.file, value, site.level).ok()?;
    let other = Resource::of(&there).ok()?;
    let is_own = other.lifetime.complete
        && other.lifetime.handovers.is_empty()
        && !other.lifetime.wraps_borrowed;
    let fits = other.release.is_scoped
        && other.release.is_idempotent
        && other.release.compiles_at(site, stmt)
        && site.project.needs_closing(other.ty.class)
        && !patch.has_comment(file.range(stmt));
    Some((local, own_declaration(patch, &other, extent, local).filter(|_| is_own && fits)?))
}

/// Whether `closing` is a plain close that only other closes follow.
fn is_final(site: &Site, extent: &Extent, closing: StmtId) -> bool {
    let is_plain = |stmt| Closing::of(site, stmt).is_some_and(|it| it.is_standard(site));
    let position = extent.inside().iter().position(|&stmt| stmt == closing);
    position.is_some_and(|at| {
        extent.inside()[at..].iter().all(|&stmt| is_plain(stmt) || is_trivial(site, stmt))
    })
}
