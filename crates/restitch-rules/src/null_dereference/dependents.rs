//! Finds the statements that need the value, and judges whether the method can do without them.

use restitch_core::Declined;
use restitch_ir::{ExprId, LocalId, Node, StmtId, StmtKind};

use super::dependence::is_effect;
use super::omission;
use super::suspect::Suspect;

pub(super) enum Refusal {
    /// The method cannot do its job without the value.
    Needed,
    /// It could, but no guard would skip just what depends on the value.
    Declined(Declined),
}

impl From<Declined> for Refusal {
    fn from(declined: Declined) -> Self {
        Self::Declined(declined)
    }
}

/// Neighbouring statements that one guard covers.
pub(super) type Group = Vec<StmtId>;

/// The groups to skip so that null reaches none of `uses`, in source order.
pub(super) fn groups(suspect: &Suspect, uses: &[ExprId]) -> Result<Vec<Group>, Refusal> {
    let mut walk = Walk { suspect, uses, derived: Vec::new() };
    let mut groups: Vec<Group> = Vec::new();
    for &mention in uses {
        if !groups.iter().flatten().any(|&stmt| suspect.site.contains(stmt, mention)) {
            let group = walk.group_from(mention)?;
            let before = suspect.site.siblings(group[0]).and_then(|(list, at)| list[..at].last());
            match groups.last_mut() {
                Some(last) if last.last() == before => last.extend(group),
                _ => groups.push(group),
            }
        }
    }
    let ends_iteration =
        matches!(&groups[..], [only] if super::skip::ends_loop_body(suspect, only));
    for &stmt in groups.iter().flatten() {
        walk.judge(stmt, Decided::No, ends_iteration)?;
    }
    Ok(groups)
}

struct Walk<'a> {
    suspect: &'a Suspect<'a>,
    uses: &'a [ExprId],
    /// The variables that skipped statements declare.
    derived: Vec<LocalId>,
}

/// Whether a statement runs only when a test of the value says so.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Decided {
    No,
    /// By an `if` without `else` about an optional value: no value, nothing to do.
    Filter,
    /// By a choice that null does not settle.
    Choice,
}

impl Walk<'_> {
    fn group_from(&mut self, mention: ExprId) -> Result<Group, Refusal> {
        let (site, file) = (self.suspect.site, self.suspect.file);
        let first = self.statement_for(mention).ok_or(Refusal::Needed)?;
        let alone = [first];
        let (list, at) = site.siblings(first).unwrap_or((&alone, 0));
        let (mut next, mut end) = (at, at + 1);
        while next < end {
            let declared = site.declared_in(list[next]);
            for read in declared.iter().flat_map(|&local| site.uses_of(local)) {
                let holder = list.iter().position(|&stmt| site.contains(stmt, read));
                end = end.max(holder.ok_or(Refusal::Needed)? + 1);
            }
            // A `using` declaration lasts to the end of its block.
            if matches!(file[list[next]].kind, StmtKind::Declare { using: Some(_), .. }) {
                end = list.len();
            }
            self.derived.extend(declared);
            next += 1;
            end += usize::from(next == end && list.get(end).is_some_and(|&stmt| self.joins(stmt)));
        }
        Ok(list[at..end].to_vec())
    }

    /// The statement of this method that fails whenever it runs with null at `mention`.
    fn statement_for(&self, mention: ExprId) -> Option<StmtId> {
        let (site, file) = (self.suspect.site, self.suspect.file);
        let stmt = site.parents.ancestors(mention).find_map(|node| match node {
            Node::Stmt(stmt) if site.method_of(stmt) == Some(site.method.index) => Some(stmt),
            _ => None,
        })?;
        let bounds_loop = matches!(&file[stmt].kind, StmtKind::For(parts)
            if parts.condition.is_some_and(|condition| site.contains(condition, mention)));
        (site.runs_once(mention) || (bounds_loop && self.suspect.value.is_path())).then_some(stmt)
    }

    /// Whether a neighbour does nothing but work on the value too, and so shares the guard.
    fn joins(&self, stmt: StmtId) -> bool {
        let site = self.suspect.site;
        let is_dependent = |inner| {
            self.needs_value(inner)
                || !site.file.exprs_in(inner).into_iter().any(|step| is_effect(self.suspect, step))
        };
        self.uses.iter().any(|&mention| self.statement_for(mention) == Some(stmt))
            && site.statements_in(stmt).into_iter().all(is_dependent)
    }

    fn needs_value(&self, node: impl Into<Node>) -> bool {
        self.suspect.file.exprs_in(node).into_iter().any(|expr| self.is_value_or_derived(expr))
    }

    fn is_value_or_derived(&self, expr: ExprId) -> bool {
        let local = self.suspect.site.local_of(expr);
        self.suspect.value.is(expr) || local.is_some_and(|local| self.derived.contains(&local))
    }

    /// Whether leaving out `stmt` loses nothing but work on the value.
    fn judge(&self, stmt: StmtId, decided: Decided, ends_iteration: bool) -> Result<(), Refusal> {
        let (suspect, site) = (self.suspect, self.suspect.site);
        let steps = site.own_steps(stmt);
        let reads_value = steps.iter().any(|&step| self.is_value_or_derived(step));
        let inner = match suspect.file[stmt].kind {
            _ if reads_value && site.is_loop(stmt) => return self.judge_loop(stmt),
            StmtKind::If { otherwise: None, .. } if reads_value && suspect.is_optional() => {
                Decided::Filter
            }
            StmtKind::If { .. } | StmtKind::Switch(_) if reads_value => Decided::Choice,
            StmtKind::Return(_) | StmtKind::Break(_) if decided == Decided::Filter => decided,
            StmtKind::Continue(None) if ends_iteration => decided,
            StmtKind::Return(_)
            | StmtKind::Break(_)
            | StmtKind::Continue(_)
            | StmtKind::Throw(_)
            | StmtKind::Yield(_)
            | StmtKind::Goto(_)
            | StmtKind::Labeled { .. }
            | StmtKind::LocalFunction(_)
            | StmtKind::LocalType(_)
            | StmtKind::Assert { .. }
            | StmtKind::Unknown(_) => return Err(Refusal::Needed),
            _ => decided,
        };
        for step in steps {
            if is_effect(suspect, step) && !site.contains(suspect.value.expr, step) {
                self.judge_effect(step, decided)?;
            }
        }
        let mut children = Vec::new();
        suspect.file.for_each_child(stmt, &mut |child| {
            if let Node::Stmt(child) = child {
                children.push(child);
            }
        });
        children.into_iter().try_for_each(|child| self.judge(child, inner, ends_iteration))
    }

    fn judge_effect(&self, step: ExprId, decided: Decided) -> Result<(), Refusal> {
        let needs_value = |expr| self.needs_value(expr);
        match decided {
            Decided::Choice if !needs_value(step) => Err(Refusal::Needed),
            Decided::No if !needs_value(step) && self.suspect.has_other_work() => {
                let reason = "a guard would also skip an effect that does not depend on the value";
                Err(Declined::because(reason).into())
            }
            Decided::No if !needs_value(step) => Err(Refusal::Needed),
            _ if omission::can_omit(self.suspect, step, &self.derived, &needs_value) => Ok(()),
            _ => Err(Refusal::Needed),
        }
    }

    /// A loop over what is missing runs no times, whatever its body does.
    fn judge_loop(&self, stmt: StmtId) -> Result<(), Refusal> {
        let (site, value) = (self.suspect.site, self.suspect.value);
        let is_over_value = match site.file[stmt].kind {
            StmtKind::ForEach { iterable, .. } => value.is(iterable),
            _ => site.semantics.class_of(value.expr) == site.semantics.basics().array,
        };
        let may_be_empty = is_over_value || self.suspect.is_optional();
        if may_be_empty && site.completes(stmt) { Ok(()) } else { Err(Refusal::Needed) }
    }
}
