//! The resource of a finding: what acquires it, what holds it, and what depends on it.

use std::rc::Rc;

use restitch_analysis::body::SourceMap;
use restitch_analysis::{FieldId, Handover, Lifetime, Target, Trait, Type};
use restitch_core::Declined;
use restitch_ir::{BinaryOp, ExprId, ExprKind, LocalId, Node, StmtId, StmtKind};

use super::closing::Closing;
use super::proof::Origin;
use super::reach::Reach;
use super::release::{Access, Release};
use super::values::{assignment, is_own, map_of, may_give_null, wrapped_argument, yielded_by};
use crate::fault_text::quote;
use crate::site::Site;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder {
    /// `T x = open();`
    Declared(LocalId),
    /// `x = open();`
    Assigned(LocalId),
    /// The target of the assignment, and its field.
    Field(ExprId, FieldId),
    /// An argument, or the head of a chain.
    Unnamed,
}

impl Holder {
    pub(super) fn local(self) -> Option<LocalId> {
        match self {
            Self::Declared(local) | Self::Assigned(local) => Some(local),
            Self::Field(..) | Self::Unnamed => None,
        }
    }
}

pub(super) struct Resource<'a> {
    pub(super) site: &'a Site<'a>,
    pub(super) map: Rc<SourceMap>,
    /// The whole value that the holder gets.
    pub(super) expr: ExprId,
    pub(super) stmt: StmtId,
    pub(super) holder: Holder,
    /// As the holder is declared.
    pub(super) ty: Type,
    pub(super) lifetime: Lifetime,
    pub(super) release: Release,
    pub(super) reach: Reach,
    /// Closing it is known to end no session and no lock.
    closes_quietly: bool,
}

impl<'a> Resource<'a> {
    pub(super) fn of(site: &'a Site<'a>) -> Result<Self, Declined> {
        let (acquisition, mut lifetime) = outermost_wrapper(site);
        let expr = whole_value(site, acquisition)?;
        let stmt = site.parents.statement_of(expr).unwrap_or(site.stmt);
        let holder = holder(site, expr)?;
        let ty = match holder {
            Holder::Declared(local) | Holder::Assigned(local) => site.semantics.local_type(local),
            Holder::Field(_, field) => site.project.field_type(field),
            Holder::Unnamed => site.semantics.type_of(expr).clone(),
        };
        let release = Release::of(site, ty.class, expr, &lifetime)?;
        let map = map_of(site)?;
        let (reach, closes_quietly) = Origin::survey(site, &map.body, expr);
        if reach.escapes.is_empty() {
            // Each lambda that uses it has been seen to be done with it in time.
            lifetime.handovers.retain(|&(_, how)| how != Handover::Captured);
        }
        Ok(Self { site, map, expr, stmt, holder, ty, lifetime, release, reach, closes_quietly })
    }

    pub(super) fn local(&self) -> Option<LocalId> {
        self.holder.local()
    }

    /// The variable or field, as the source spells it.
    pub(super) fn name(&self) -> Option<&'a str> {
        let file = self.site.file;
        match self.holder {
            Holder::Field(target, _) => Some(file.text(target)),
            _ => Some(file.source.slice(file[self.local()?].name_range)),
        }
    }

    /// In backticks, for titles and reasons.
    pub(super) fn label(&self) -> String {
        quote(self.name().unwrap_or_else(|| self.site.file.text(self.expr)))
    }

    pub(super) fn declined(&self, reason: &str) -> Declined {
        Declined::because(format!("{} {reason}", self.label()))
    }

    /// Whether `node` acquires the resource, or uses something that depends on it.
    pub(super) fn is_in(&self, node: impl Into<Node> + Copy) -> bool {
        self.reach.uses.iter().chain([&self.expr]).any(|&expr| self.site.contains(node, expr))
    }

    /// The expressions after its acquisition that may need this very resource open.
    pub(super) fn needs(&self) -> Vec<ExprId> {
        let (site, end) = (self.site, self.site.file.range(self.expr).end);
        let is_later =
            |&it: &ExprId| self.holder == Holder::Unnamed || !site.contains(self.stmt, it);
        let of_wrapped = self.lifetime.uses.iter().chain(&self.lifetime.closes).copied();
        let of_wrapped = of_wrapped.filter(|&it| site.file.range(it).end > end);
        self.reach.uses.iter().copied().filter(is_later).chain(of_wrapped).collect()
    }

    /// The statements of its method that close its variable.
    pub(super) fn closings(&self) -> Vec<Closing> {
        let statements = self.site.statements_in(self.site.body()).into_iter();
        statements.filter_map(|stmt| Closing::of_local(self.site, stmt, self.local()?)).collect()
    }

    /// The variables that its acquisition mentions: what it wraps, or was opened from.
    pub(super) fn sources(&self) -> Vec<LocalId> {
        let mut sources = Vec::new();
        let mut pending = vec![self.expr];
        while let Some(value) = pending.pop() {
            for local in
                self.site.file.exprs_in(value).into_iter().filter_map(|e| self.site.local_of(e))
            {
                if !sources.contains(&local) && Some(local) != self.local() {
                    sources.push(local);
                    pending.extend(self.site.declaration_of(local).and_then(|(_, value)| value));
                }
            }
        }
        sources
    }

    /// Whether the holder can be null after the acquisition.
    pub(super) fn may_be_null(&self) -> bool {
        let site = self.site;
        let is_tested = |&mention: &ExprId| {
            site.parent_expr(mention).is_some_and(|parent| match &site.file[parent].kind {
                ExprKind::Binary { op: BinaryOp::Eq | BinaryOp::Ne, .. } | ExprKind::Is { .. } => {
                    true
                }
                _ => site.may_skip(parent),
            })
        };
        !matches!(site.file[site.file.peel(self.expr)].kind, ExprKind::New(_))
            && (may_give_null(site, self.expr)
                || self.local().is_some_and(|local| site.uses_of(local).iter().any(is_tested)))
    }

    pub(super) fn is_unused(&self) -> bool {
        self.local().is_some() && self.needs().is_empty()
    }

    /// Whether it may be there for its own sake, as a lock is, or a connection that the peer sees.
    pub(super) fn is_only_held(&self) -> bool {
        let is_never_closed = self.lifetime.closes.is_empty() && self.lifetime.handovers.is_empty();
        self.is_unused()
            || self.local().is_some()
                && is_never_closed
                && !self.closes_quietly
                && self.release.access == Access::Other
    }

    /// Refuses a fix that `closes_twice` on some path, unless the type is known to allow that.
    pub(super) fn check_second_close(&self, closes_twice: bool) -> Result<(), Declined> {
        match closes_twice && !self.release.is_idempotent {
            true => Err(self.declined("is closed on some paths, and closing it twice may do harm")),
            false => Ok(()),
        }
    }

    /// The expressions at which it gets another owner.
    pub(super) fn handovers(&self) -> Vec<ExprId> {
        let known = self.lifetime.handovers.iter().map(|&(expr, _)| expr);
        known.filter(|&expr| expr != self.site.expr || self.holder == Holder::Unnamed).collect()
    }

    /// A timer or a watcher that nothing stops does its work after the method has returned.
    pub(super) fn works_in_background(&self) -> bool {
        self.lifetime.closes.is_empty() && self.site.project.has_trait(self.ty.class, Trait::Active)
    }
}

/// Other tools point at the innermost link of a chain of wrappers.
fn outermost_wrapper(site: &Site) -> (ExprId, Lifetime) {
    let mut found = (site.expr, site.analysis.lifetime(site.method, site.expr));
    while let Some(parent) = site.parent_expr(found.0)
        && wrapped_argument(site, parent) == Some(site.with_parens(found.0))
    {
        let lifetime = site.analysis.lifetime(site.method, parent);
        if !lifetime.leaks_on_normal_path && !lifetime.leaks_on_exception {
            break;
        }
        found = (parent, lifetime);
    }
    found
}

/// `expr` with the casts, `await` and choices between new resources around it.
fn whole_value(site: &Site, expr: ExprId) -> Result<ExprId, Declined> {
    let expr = site.with_parens(expr);
    let is_choice = |&outer: &ExprId| {
        matches!(site.file[outer].kind, ExprKind::Switch(_))
            && yielded_by(site, outer).contains(&expr)
    };
    let mut around = site
        .ancestors(expr)
        .into_iter()
        .filter_map(|it| if let Node::Expr(it) = it { Some(it) } else { None });
    let Some(parent) = site.parent_expr(expr).or_else(|| around.find(is_choice)) else {
        return Ok(expr);
    };
    match &site.file[parent].kind {
        ExprKind::Cast { .. } | ExprKind::Await(_) => whole_value(site, parent),
        ExprKind::Call(call) if call.name == "ConfigureAwait" && call.receiver == Some(expr) => {
            whole_value(site, parent)
        }
        ExprKind::Conditional { .. } | ExprKind::Switch(_) if is_own(site, parent) => {
            whole_value(site, parent)
        }
        ExprKind::Binary { op: BinaryOp::Coalesce, right, .. }
            if matches!(site.file[*right].kind, ExprKind::Throw(_)) =>
        {
            whole_value(site, parent)
        }
        ExprKind::Conditional { .. }
        | ExprKind::Switch(_)
        | ExprKind::Binary { op: BinaryOp::Coalesce, .. } => {
            Err(Declined::because("on another path the same value may be someone else's to close"))
        }
        _ => Ok(expr),
    }
}

fn holder(site: &Site, expr: ExprId) -> Result<Holder, Declined> {
    let file = site.file;
    match site.parents.of(expr) {
        Some(Node::Stmt(stmt)) => {
            let StmtKind::Declare { variables, .. } = &file[stmt].kind else {
                return Ok(Holder::Unnamed);
            };
            match variables.last() {
                Some(last) if last.value == Some(expr) => Ok(Holder::Declared(last.local)),
                _ => Err(Declined::because("its statement goes on to declare other variables")),
            }
        }
        Some(Node::Expr(parent)) => {
            let ExprKind::Assign { target, .. } = file[parent].kind else {
                return Ok(Holder::Unnamed);
            };
            match (site.local_of(target), site.semantics.target(target)) {
                (None, Target::Field(field)) => Ok(Holder::Field(target, field)),
                (Some(local), _) if assignment(site, target).is_some() => {
                    Ok(Holder::Assigned(local))
                }
                (Some(_), _) => Err(Declined::because("it is assigned inside a larger expression")),
                (None, _) => Ok(Holder::Unnamed),
            }
        }
        None => Ok(Holder::Unnamed),
    }
}
