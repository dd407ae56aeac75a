//! Releases a lock or permit in a `finally` block.

use restitch_analysis::{Fact, Operand};
use restitch_core::{Declined, Fix, Safety, Unproven};
use restitch_ir::{ExprId, ExprKind, Node, StmtId, StmtKind, UnaryOp};

use super::extent::{Extent, is_trivial};
use super::scope::is_plain_throw;
use super::values::{awaited_call, operand_of};
use crate::edit::Patch;
use crate::fault_text::quote;
use crate::site::Site;

/// A lock that the call of a site takes.
pub(super) struct Hold<'a> {
    site: &'a Site<'a>,
    operand: Operand,
    lock: ExprId,
}

impl<'a> Hold<'a> {
    pub(super) fn of(site: &'a Site<'a>) -> Option<Self> {
        let operand =
            site.semantics.library_member(site.expr)?.facts.iter().find_map(
                |fact| match *fact {
                    Fact::Locks(operand) | Fact::ReadLocks(operand) => Some(operand),
                    _ => None,
                },
            )?;
        Some(Self { site, operand, lock: operand_of(site, site.expr, operand)? })
    }

    pub(super) fn rewrite(&self) -> Result<Fix, Declined> {
        let (site, mut patch) = (self.site, Patch::new(self.site));
        let (list, start) = self.first_under_lock()?;
        let releases_in =
            |stmt| site.statements_in(stmt).into_iter().filter(|&it| self.is_release(it));
        let last = list[start..].iter().position(|&stmt| self.ends_with_release(stmt));
        let end = last.map_or(list.len(), |last| start + last + 1);
        let mut releases: Vec<_> =
            list[start..end].iter().flat_map(|&stmt| releases_in(stmt)).collect();
        let title = format!("Release {} in a `finally` block", self.label());
        let mut extent = Extent { list, start, end, closing: None };
        if let Some(&stmt) = extent.inside().last()
            && let StmtKind::Try(parts) = &site.file[stmt].kind
            && let Some(block) =
                parts.finally.filter(|&it| releases.len() == 1 && self.ends_with_release(it))
        {
            if !parts.catches.is_empty()
                || !parts.resources.is_empty()
                || site.statements(block).len() > 1
                || extent.inside().len() < 2
            {
                return Err(
                    self.declined("is released by a `try` statement that cannot start earlier")
                );
            }
            let proof = Err(self.doubt(&extent, &releases, last.is_some()));
            let hoisted = extent.hoist(&mut patch, site)?;
            if !hoisted.is_empty() {
                return Err(self.declined("guards declarations that later code needs"));
            }
            patch.start_block_at(extent.list[start], stmt, parts.body)?;
            return Ok(patch.finish(title, Safety::Safe)?.requiring(proof));
        }
        let final_stmt = extent.inside().last().copied().filter(|_| last.is_some());
        let is_replaced = |&release: &StmtId| {
            self.precedes_exit(release, &extent)
                || final_stmt.is_some_and(|it| is_last_in(site, release, it))
        };
        if !releases.iter().all(is_replaced) {
            return Err(self.declined("is released on a path that then goes on without it"));
        }
        let code = self.release_code(&patch, &releases)?;
        let proof = Err(self.doubt(&extent, &releases, last.is_some()));
        let has_exits = extent.inside().iter().any(|&stmt| !site.exits(stmt).is_empty());
        if (has_exits || !extent.outliving(site).is_empty())
            && extent.list[end..].iter().all(|&stmt| is_trivial(site, stmt))
        {
            extent.end = extent.list.len();
        }
        let work: Vec<_> = extent.inside().iter().filter(|it| !releases.contains(it)).collect();
        let (Some(&&first), Some(&&last)) = (work.first(), work.last()) else {
            return Err(self.declined("guards no code"));
        };
        let hoisted = extent.hoist(&mut patch, site)?;
        let clause = patch.layout.clause("finally", &code);
        let follows_work = final_stmt.is_some_and(|it| releases == [it] && extent.end == end);
        match &site.file[first].kind {
            StmtKind::Try(parts) if first == last && parts.finally.is_none() => {
                patch.append_clause(last, &clause)
            }
            _ if follows_work => {
                patch.wrap(first, last, &format!("{hoisted}try"), "")?;
                patch.wrap_in_clause(last, releases.remove(0), "finally")?;
            }
            _ => patch.wrap(first, last, &format!("{hoisted}try"), &clause)?,
        }
        releases.into_iter().for_each(|release| patch.delete(release));
        Ok(patch.finish(title, Safety::Safe)?.requiring(proof))
    }

    /// The list of the first statement that runs with the lock held, and its position.
    fn first_under_lock(&self) -> Result<(Vec<StmtId>, usize), Declined> {
        let (site, file) = (self.site, self.site.file);
        let takes = |expr| call_in(site, expr) == site.expr;
        let (list, at) = site.list_around(site.stmt);
        match file[site.stmt].kind {
            StmtKind::Expr(expr) if takes(expr) => Ok((list, at + 1)),
            StmtKind::If { condition, then, .. } if takes(condition) => {
                Ok((site.statements(then), 0))
            }
            StmtKind::If { condition, then, otherwise: None }
                if !site.completes(then)
                    && matches!(file[file.peel(condition)].kind, ExprKind::Unary { op: UnaryOp::Not, operand } if takes(operand)) =>
            {
                Ok((list, at + 1))
            }
            _ => Err(self.declined(
                "is taken inside a larger expression, so that no block has it throughout",
            )),
        }
    }

    fn is_release(&self, stmt: StmtId) -> bool {
        let StmtKind::Expr(expr) = self.site.file[stmt].kind else { return false };
        self.site.siblings(stmt).is_some()
            && self.operates(call_in(self.site, expr), Fact::Unlocks(self.operand))
    }

    fn operates(&self, call: ExprId, fact: Fact) -> bool {
        let (site, file) = (self.site, self.site.file);
        // As `rw.readLock()`, which gives the same lock each time.
        let is_same =
            |other| site.same_value(other, self.lock) || file.text(other) == file.text(self.lock);
        site.semantics.library_member(call).is_some_and(|it| it.has(fact))
            && operand_of(site, call, self.operand).is_some_and(is_same)
    }

    /// Whether every way to run off the end of `stmt` has just released the lock.
    fn ends_with_release(&self, stmt: StmtId) -> bool {
        let site = self.site;
        let is_done = |part| !site.completes(part) || self.ends_with_release(part);
        site.completes(stmt)
            && match &site.file[stmt].kind {
                StmtKind::Block(list) => {
                    list.last().is_some_and(|&last| self.ends_with_release(last))
                }
                &StmtKind::If { then, otherwise: Some(otherwise), .. } => {
                    is_done(then) && is_done(otherwise)
                }
                // A handler that forgets it is the leak.
                StmtKind::Try(parts) => self.ends_with_release(parts.finally.unwrap_or(parts.body)),
                _ => self.is_release(stmt),
            }
            || matches!(&site.file[stmt].kind, StmtKind::Try(parts) if parts.finally.is_some_and(|it| self.ends_with_release(it)))
    }

    /// Whether all that follows `release` is a way out of `extent`.
    fn precedes_exit(&self, release: StmtId, extent: &Extent) -> bool {
        let (site, (list, at)) = (self.site, self.site.list_around(release));
        let is_inside =
            |&outer: &StmtId| extent.inside().iter().any(|&it| site.contains(it, outer));
        let mut around = site.enclosing(release).into_iter().filter(is_inside);
        let is_watched = around.any(|outer| match &site.file[outer].kind {
            StmtKind::Try(parts) => parts.finally.is_some() || site.contains(parts.body, release),
            kind => matches!(kind, StmtKind::Using { .. } | StmtKind::Lock { .. }),
        });
        let leaves = |next| extent.inside().iter().any(|&it| site.exits(it).contains(&next));
        list.get(at + 1).is_some_and(|&next| {
            let throws =
                is_plain_throw(site, next) || matches!(site.file[next].kind, StmtKind::Throw(None));
            throws && !is_watched || is_trivial(site, next) && leaves(next)
        })
    }

    fn release_code(&self, patch: &Patch, releases: &[StmtId]) -> Result<String, Declined> {
        let (site, file) = (self.site, self.site.file);
        if let Some(&first) = releases.first() {
            return match releases.iter().all(|&it| file.text(it) == file.text(first)) {
                true => Ok(patch.code(first)),
                false => Err(self.declined("is released in more than one way")),
            };
        }
        let ExprKind::Call(call) = &file[site.expr].kind else { unreachable!("a call takes it") };
        let mut elsewhere = file.exprs_in(site.body()).into_iter();
        let counts_permits = call
            .args
            .iter()
            .any(|arg| site.semantics.class_of(arg.value) == site.semantics.basics().int);
        if elsewhere.any(|it| self.operates(it, Fact::Unlocks(self.operand)))
            || counts_permits
            || self.operand != Operand::This
        {
            return Err(self.declined("is released outside the block that takes it, if at all"));
        }
        // `ExitWriteLock` goes with `EnterWriteLock`.
        let likeness = |name: &str| {
            name.bytes().rev().zip(call.name.bytes().rev()).take_while(|(a, b)| a == b).count()
        };
        let members = site.project.described_members(site.semantics.class_of(self.lock));
        let unlocks = members.filter(|it| it.has(Fact::Unlocks(Operand::This))).map(|it| it.name);
        let name = unlocks.max_by_key(|name| (likeness(name), std::cmp::Reverse(name.len())));
        let name = name.ok_or_else(|| self.declined("has no known method that releases it"))?;
        Ok(format!("{}.{};", patch.code(self.lock), patch.layout.call(&name, "")))
    }

    /// No such patch is safe: a lockout may keep its permit on purpose, and a lock may hide an
    /// update that an exception has left half made.
    fn doubt(&self, extent: &Extent, releases: &[StmtId], ends_released: bool) -> Unproven {
        let (site, label) = (self.site, self.label());
        let is_released = |exit: StmtId| {
            let (list, at) = site.list_around(exit);
            let is_in_finally = |outer: StmtId| matches!(&site.file[outer].kind, StmtKind::Try(parts) if parts.finally.is_some_and(|it| self.ends_with_release(it)));
            list[..at].last().is_some_and(|it| releases.contains(it))
                || site.enclosing(exit).into_iter().any(is_in_finally)
        };
        let mut exits = extent.inside().iter().flat_map(|&stmt| site.exits(stmt));
        let only_on_failure =
            exits.all(is_released) && (ends_released || !site.all_complete(extent.inside()));
        Unproven(match only_on_failure {
            true => format!(
                "after an exception others can now take {label}, and may see half an update"
            ),
            false => format!(
                "a path that does not throw now releases {label} too, and may be meant to keep it"
            ),
        })
    }

    fn label(&self) -> String {
        quote(self.site.file.text(self.lock))
    }

    fn declined(&self, reason: &str) -> Declined {
        Declined::because(format!("{} {reason}", self.label()))
    }
}

/// The call that `expr` is, or awaits.
fn call_in(site: &Site, expr: ExprId) -> ExprId {
    match site.file[site.file.peel(expr)].kind {
        ExprKind::Await(task) => awaited_call(site, task),
        _ => site.file.peel(expr),
    }
}

/// Whether nothing in `outer` runs after `stmt`.
fn is_last_in(site: &Site, stmt: StmtId, outer: StmtId) -> bool {
    let Some(Node::Stmt(parent)) = site.parents.of(stmt).filter(|_| stmt != outer) else {
        return stmt == outer;
    };
    let is_last = match &site.file[parent].kind {
        StmtKind::Block(list) => list.last() == Some(&stmt),
        StmtKind::If { .. } => true,
        StmtKind::Try(parts) => parts.finally.is_none() && parts.resources.is_empty(),
        _ => false,
    };
    is_last && is_last_in(site, parent, outer)
}
