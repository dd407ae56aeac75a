//! Writes the header of a try-with-resources or `using`, joining one that is there if it can.

use restitch_core::{Declined, Language, TextRange};
use restitch_ir::{Node, StmtId, StmtKind};

use super::companions::{self, Companion};
use super::extent::Extent;
use super::proof;
use super::resource::{Holder, Resource};
use crate::edit::Patch;
use crate::site::{Proof, Site};

/// Makes `extent` the scope of `declaration`, which takes the place of the acquiring statement.
pub(super) fn open_scope(
    patch: &mut Patch,
    resource: &Resource,
    extent: &Extent,
    declaration: &str,
) -> Result<Proof, Declined> {
    let (site, head) = (resource.site, resource.stmt);
    let companions = companions::find(patch, resource, extent);
    let (leading, later) =
        companions.split_at(companions.iter().take_while(|it| it.is_adjacent).count());
    let mut last = extent.inside().last().copied().unwrap_or(head);
    if declare_with_using(patch, resource, extent, declaration)?
        || join_outer(patch, resource, extent, declaration, leading)?
    {
        last = extent.list[extent.list.len() - 1];
    } else if !join_inner(patch, resource, extent, declaration)? {
        let keyword = resource.release.keyword(site);
        let hoisted = extent.hoist_above(patch, resource)?;
        if resource.holder == Holder::Unnamed {
            patch.wrap(head, last, &(hoisted + &own_header(patch, resource, declaration)), "")?;
        } else {
            prefix(patch, resource, &opening(patch, keyword), declaration);
            finish_header(patch, site, head, leading, last)?;
        }
    }
    for group in later.chunk_by(|_, next| next.is_adjacent) {
        patch.insert(site.file.range(group[0].stmt).start, &opening(patch, "try"));
        finish_header(patch, site, group[0].stmt, &group[1..], last)?;
    }
    companions.iter().filter_map(|it| it.closing).for_each(|closing| patch.delete(closing));
    if let Some(closing) = &extent.closing {
        patch.delete(closing.stmt);
    }
    if let Holder::Assigned(local) = resource.holder
        && let Some((earlier, _)) = site.declaration_of(local)
    {
        patch.delete(earlier);
    }
    Ok(companions
        .iter()
        .try_for_each(|it| proof::of_variable(site, it.local, extent.range(resource))))
}

/// `try (declaration)` or `using (declaration)`
fn own_header(patch: &Patch, resource: &Resource, declaration: &str) -> String {
    patch.layout.header(resource.release.keyword(resource.site), declaration)
}

/// `try (`
fn opening(patch: &Patch, keyword: &str) -> String {
    patch.layout.header(keyword, "").trim_end_matches(')').to_owned()
}

/// Ends the header that starts with `head` after the `others`, and its block after `last`.
fn finish_header(
    patch: &mut Patch,
    site: &Site,
    head: StmtId,
    others: &[Companion],
    last: StmtId,
) -> Result<(), Declined> {
    let mut previous = head;
    for other in others {
        let gap = TextRange::new(site.file.range(previous).end, site.file.range(other.stmt).start);
        patch.replace_aligned(gap, &continuation(patch), site.file.range(head).start);
        previous = other.stmt;
    }
    patch.wrap_after(previous, ")", last, "")
}

/// An unnamed resource in the header of another is declared just before that one.
pub(super) fn join_own_header(
    patch: &mut Patch,
    resource: &Resource,
    declaration: &str,
) -> Result<bool, Declined> {
    let (site, file, stmt) = (resource.site, resource.site.file, resource.stmt);
    let keyword = resource.release.keyword(site);
    let Some(Node::Stmt(parent)) = site.parents.of(stmt) else { return Ok(false) };
    let (at, code) = match (&file[parent].kind, &file[stmt].kind) {
        (StmtKind::Try(parts), _) if parts.resources.contains(&stmt) => {
            (stmt, format!("{declaration}{}", separator(patch, site, parent, stmt)))
        }
        (StmtKind::Using { resource: own, .. }, _) if *own == stmt => {
            (parent, own_header(patch, resource, declaration) + "\n")
        }
        (_, StmtKind::Declare { using: Some(_), .. }) => {
            (stmt, format!("{keyword} {declaration};\n"))
        }
        _ => return Ok(false),
    };
    let release = &resource.release;
    if !release.is_scoped || !release.compiles_at(site, stmt) {
        return Err(resource.declined("cannot join the header that it stands in"));
    }
    if !release.is_idempotent && !resource.lifetime.closes.is_empty() {
        return Err(resource.declined("is closed by its wrapper, and closing it twice may do harm"));
    }
    patch.insert(file.range(at).start, &code);
    Ok(true)
}

/// Adds `declarations` to the header of a `try`, after those that it has.
pub(super) fn add_resources(patch: &mut Patch, site: &Site, stmt: StmtId, declarations: &[String]) {
    let StmtKind::Try(parts) = &site.file[stmt].kind else { return };
    let start = site.file.range(stmt).start;
    match parts.resources.last() {
        Some(&last) => {
            let separator = separator(patch, site, stmt, last);
            let end = site.file.range(last).start
                + site.file.text(last).trim_end_matches(';').len() as u32;
            let code: String = declarations.iter().map(|it| format!("{separator}{it}")).collect();
            patch.replace_aligned(TextRange::empty(end), &code, site.file.range(last).start);
        }
        None => {
            let separator = separator(patch, site, stmt, stmt);
            let header = patch.layout.header("try", &declarations.join(&separator));
            patch.replace_range(TextRange::new(start, start + 3), &header);
        }
    }
}

/// C# 8's `using var x = ...;`, unless the file keeps to blocks.
fn declare_with_using(
    patch: &mut Patch,
    resource: &Resource,
    extent: &Extent,
    declaration: &str,
) -> Result<bool, Declined> {
    let (site, file) = (resource.site, resource.site.file);
    let has = |wanted: fn(&StmtKind) -> bool| file.stmts.iter().any(|(_, stmt)| wanted(&stmt.kind));
    let keeps_to_blocks = has(|kind| matches!(kind, StmtKind::Using { .. }))
        && !has(|kind| matches!(kind, StmtKind::Declare { using: Some(_), .. }));
    let in_switch = matches!(site.parents.of(resource.stmt), Some(Node::Stmt(parent))
        if matches!(file[parent].kind, StmtKind::Switch(_)));
    let mut statements = site.statements_in(site.body()).into_iter();
    let jumps = statements.any(|stmt| matches!(file[stmt].kind, StmtKind::Goto(_)));
    let has_declarations = match site.file.language() {
        Language::Java => false,
        Language::CSharp => site.version() >= 8,
    };
    if !has_declarations
        || keeps_to_blocks
        || in_switch
        || jumps
        || !extent.could_reach_end(resource)
    {
        return Ok(false);
    }
    let last = extent.list[extent.list.len() - 1];
    patch.check_directives(file.range(resource.stmt).cover(file.range(last)))?;
    let keyword = resource.release.keyword(site);
    match resource.holder {
        Holder::Unnamed => {
            patch.insert_before(resource.stmt, &format!("{keyword} {declaration};"))?
        }
        _ if site.siblings(resource.stmt).is_none() => return Ok(false),
        _ => prefix(patch, resource, &format!("{keyword} "), declaration),
    }
    Ok(true)
}

/// A resource that starts the body of a `try` or `using`, and lasts as long, moves to its header.
/// That is the same as nesting: either way it is opened and closed under the same handlers.
fn join_outer(
    patch: &mut Patch,
    resource: &Resource,
    extent: &Extent,
    declaration: &str,
    others: &[Companion],
) -> Result<bool, Declined> {
    let (site, file) = (resource.site, resource.site.file);
    let &[block, outer, ..] = &site.enclosing(resource.stmt)[..] else { return Ok(false) };
    if extent.list[0] != resource.stmt
        || site.siblings(resource.stmt).is_none()
        || !extent.could_reach_end(resource)
    {
        return Ok(false);
    }
    let moved = match resource.holder {
        Holder::Unnamed => file.range(resource.expr),
        _ => file.range(resource.stmt),
    };
    if patch.has_comment(moved)
        || patch.check_directives(file.range(outer)).is_err()
        || patch.is_edited(moved) && resource.holder != Holder::Unnamed
    {
        return Ok(false);
    }
    match (&file[outer].kind, file.language()) {
        (StmtKind::Try(parts), Language::Java) if parts.body == block => {
            let later = others.iter().map(|other| other.declaration.clone());
            let all: Vec<_> = std::iter::once(declaration.to_owned()).chain(later).collect();
            add_resources(patch, site, outer, &all);
            others.iter().for_each(|other| patch.delete(other.stmt));
        }
        (StmtKind::Using { body, .. }, Language::CSharp) if *body == block => {
            let header = own_header(patch, resource, declaration);
            let end = patch.code_before(file.range(block).start);
            patch.insert(end, &format!("\n{header}"));
        }
        _ => return Ok(false),
    }
    if resource.holder != Holder::Unnamed {
        patch.delete(resource.stmt);
    }
    Ok(true)
}

/// A resource whose whole scope is one `try` or `using` without handlers leads its header.
fn join_inner(
    patch: &mut Patch,
    resource: &Resource,
    extent: &Extent,
    declaration: &str,
) -> Result<bool, Declined> {
    let (site, file) = (resource.site, resource.site.file);
    let (&[inner], Holder::Declared(_)) = (&extent.work()[..], resource.holder) else {
        return Ok(false);
    };
    let head = file.range(resource.stmt);
    let gap = TextRange::new(head.start, file.range(inner).start);
    if patch.has_comment(gap) || patch.is_edited(head) || patch.check_directives(gap).is_err() {
        return Ok(false);
    }
    match &file[inner].kind {
        StmtKind::Try(parts) if parts.catches.is_empty() && parts.finally.is_none() => {
            let first = parts.resources[0];
            let code = format!("{declaration}{}", separator(patch, site, inner, first));
            patch.replace_range(gap, "");
            patch.insert(file.range(first).start, &code);
        }
        StmtKind::Using { .. } => {
            let header = own_header(patch, resource, declaration);
            patch.replace_range(gap, &(header + "\n"));
        }
        _ => return Ok(false),
    }
    Ok(true)
}

/// Puts `opening` before the acquiring statement, and makes an assignment a declaration.
fn prefix(patch: &mut Patch, resource: &Resource, opening: &str, declaration: &str) {
    let file = resource.site.file;
    let start = file.range(resource.stmt).start;
    match (resource.holder, declaration.split_once(" = ")) {
        (Holder::Assigned(local), Some((declarator, _))) => {
            let target = TextRange::new(start, start + file[local].name_range.len());
            patch.replace_range(target, &format!("{opening}{declarator}"));
        }
        _ => patch.insert(start, opening),
    }
}

/// The `;` and line break between two resources, for an insertion on the line of `beside`.
fn separator(patch: &Patch, site: &Site, stmt: StmtId, beside: StmtId) -> String {
    let line = |stmt| site.file.source.line_of(site.file.range(stmt).start);
    if line(beside) == line(stmt) { format!(";{}", continuation(patch)) } else { ";\n".to_owned() }
}

/// A line break that lines a resource up with the first of its header.
fn continuation(patch: &Patch) -> String {
    match patch.layout.unit.contains('\t') {
        true => format!("\n{}", patch.layout.unit.repeat(2)),
        false => format!("\n{}", " ".repeat(opening(patch, "try").len())),
    }
}
