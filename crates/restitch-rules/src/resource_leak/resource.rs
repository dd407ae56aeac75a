//! The resource of a finding: what acquires it, what holds it, and what depends on it.

use restitch_analysis::{FieldId, Lifetime, Target, Trait, Type};
use restitch_core::Declined;
use restitch_ir::{Arg, BinaryOp, ExprId, ExprKind, LocalId, Node, ParamMode, StmtId, StmtKind};

use super::proof::{self, Reach};
use super::release::Release;
use super::values::{assignment, is_own, may_give_null, mentions, wrapped_argument, yielded_by};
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

pub(super) struct Resource<'a> {
    pub(super) site: &'a Site<'a>,
    /// The whole value that the holder gets.
    pub(super) expr: ExprId,
    pub(super) stmt: StmtId,
    pub(super) holder: Holder,
    /// As the holder is declared.
    pub(super) ty: Type,
    pub(super) lifetime: Lifetime,
    pub(super) release: Release,
    pub(super) reach: Reach,
}

impl<'a> Resource<'a> {
    pub(super) fn of(site: &'a Site<'a>) -> Result<Self, Declined> {
        let (acquisition, lifetime) = outermost_wrapper(site);
        let expr = whole_value(site, acquisition)?;
        let stmt = site.parents.statement_of(expr).unwrap_or(site.stmt);
        let holder = holder(site, expr)?;
        let ty = match holder {
            Holder::Declared(local) | Holder::Assigned(local) => site.semantics.local_type(local),
            Holder::Field(_, field) => site.project.field_type(field),
            Holder::Unnamed => site.semantics.type_of(expr).clone(),
        };
        let release = Release::of(site, ty.class, expr, &lifetime)?;
        let reach = proof::reach_of(site, expr);
        Ok(Self { site, expr, stmt, holder, ty, lifetime, release, reach })
    }

    /// The other variables whose values come from it, and so may need it open.
    pub(super) fn derived(&self) -> impl Iterator<Item = LocalId> {
        self.reach.locals.iter().copied().filter(|&local| Some(local) != self.local())
    }

    pub(super) fn local(&self) -> Option<LocalId> {
        match self.holder {
            Holder::Declared(local) | Holder::Assigned(local) => Some(local),
            _ => None,
        }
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

    /// Whether `node` mentions the resource, or a variable that depends on it.
    pub(super) fn is_in(&self, node: impl Into<Node>) -> bool {
        self.site.file.exprs_in(node).into_iter().any(|expr| {
            let depends = |local| self.local() == Some(local) || self.reach.locals.contains(&local);
            expr == self.expr || self.site.local_of(expr).is_some_and(depends)
        })
    }

    /// The expressions that may need this very resource open.
    pub(super) fn needs(&self) -> Vec<ExprId> {
        let site = self.site;
        let own = self.local().into_iter().flat_map(|local| site.uses_of(local));
        let own = own.filter(|&mention| !site.is_written(mention) && self.reaches(mention));
        let derived = self.derived().flat_map(|local| site.uses_of(local));
        let derived =
            derived.filter(|&mention| self.may_follow(mention) && !self.is_replaced_at(mention));
        let known = self.lifetime.uses.iter().chain(&self.lifetime.closes).copied();
        own.chain(derived).chain(known.filter(|&expr| self.may_follow(expr))).collect()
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

    /// Whether it is there for its own sake, as a lock is, or a connection that only the peer sees.
    pub(super) fn is_only_held(&self) -> bool {
        const SETTING_UP: [&str; 4] = ["connect", "bind", "listen", "waitforconnection"];
        let site = self.site;
        let sets_up = |&user: &ExprId| {
            matches!(&site.file[user].kind, ExprKind::Call(call)
            if SETTING_UP.iter().any(|word| call.name.to_lowercase().starts_with(word)))
        };
        let uses = &self.lifetime.uses;
        // A database in memory is gone with its last connection.
        let code = site.file.text(self.expr).to_lowercase();
        let keeps_database =
            [":mem:", ":memory:", "mode=memory"].iter().any(|it| code.contains(it));
        let is_never_closed = self.lifetime.closes.is_empty() && self.lifetime.handovers.is_empty();
        self.local().is_some() && self.needs().is_empty()
            || is_never_closed
                && (site.project.has_trait(self.ty.class, Trait::Lock)
                    || uses.last().is_some_and(sets_up)
                    || keeps_database)
    }

    /// Refuses a fix that `closes_twice` on some path, unless the type is known to allow that.
    pub(super) fn check_second_close(&self, closes_twice: bool) -> Result<(), Declined> {
        match closes_twice && !self.release.is_idempotent {
            true => Err(self.declined("is closed on some paths, and closing it twice may do harm")),
            false => Ok(()),
        }
    }

    /// Whether a library makes from it another resource that leaves the method, as an image is
    /// made from a stream. Nothing says that the one works without the other.
    pub(super) fn has_lasting_product(&self) -> bool {
        let site = self.site;
        self.lifetime.closes.is_empty()
            && self.results().into_iter().any(|value| {
                let initial = site.local_of(value).and_then(|local| site.declaration_of(local)?.1);
                let target = site.semantics.target(site.file.peel(initial.unwrap_or(value)));
                site.project.needs_closing(site.semantics.class_of(value))
                    && matches!(target, Target::Library(_))
            })
    }

    /// The `out` and `ref` parameters of its method.
    fn outputs(&self) -> Vec<LocalId> {
        let params = self.site.file[self.site.method.index].params.iter();
        let outputs = params.filter(|param| matches!(param.mode, ParamMode::Out | ParamMode::Ref));
        outputs.map(|param| param.local).collect()
    }

    /// The values that depend on it, and are returned or stored.
    fn results(&self) -> Vec<ExprId> {
        let site = self.site;
        let is_outside =
            |target| site.local_of(target).is_none_or(|local| self.outputs().contains(&local));
        let result = |stmt: StmtId| match site.file[stmt].kind {
            StmtKind::Return(value) => value,
            StmtKind::Expr(expr) => match site.file[expr].kind {
                ExprKind::Assign { target, value, .. } if is_outside(target) => Some(value),
                _ => None,
            },
            _ => None,
        };
        let results = site.statements_in(site.body()).into_iter().filter_map(result);
        results.filter(|&value| self.is_in(value)).collect()
    }

    /// The writer or stream of a servlet's response, or the like.
    pub(super) fn is_response_body(&self) -> bool {
        let site = self.site;
        matches!(&site.file[site.file.peel(self.expr)].kind, ExprKind::Call(call)
            if ["getWriter", "getOutputStream"].contains(&call.name.as_str())
                && call.receiver.and_then(|it| site.project.class_name(site.semantics.class_of(it)))
                    .is_some_and(|class| class.contains("Response")))
    }

    /// The expressions at which it gets another owner.
    pub(super) fn handovers(&self) -> Vec<ExprId> {
        let known = self.lifetime.handovers.iter().map(|&(expr, _)| expr);
        known.filter(|&expr| expr != self.site.expr || self.holder == Holder::Unnamed).collect()
    }

    /// A timer, watcher, listener or connection that is passed around does its work after the method has returned.
    pub(super) fn works_in_background(&self) -> bool {
        let site = self.site;
        let is_callback = |arg: &Arg| {
            site.project.has_trait(site.semantics.class_of(arg.value), Trait::Delegate)
                || matches!(site.file[arg.value].kind, ExprKind::Lambda(_))
        };
        let subscribes = |&mention: &ExprId| {
            let event = site.parent_expr(mention);
            event.and_then(|event| site.parent_expr(event)).is_some_and(|parent| {
                matches!(site.file[parent].kind, ExprKind::Assign { op: Some(BinaryOp::Add), target, .. }
                    if Some(target) == event)
            })
        };
        let name = site.project.class_name(self.ty.class).unwrap_or_default();
        let is_connection = name.contains("Socket") || name == "TcpClient";
        let is_argument = |mention: ExprId| {
            site.local_of(mention) == self.local()
                && site.parent_expr(mention).is_some_and(|parent| match &site.file[parent].kind {
                    ExprKind::Call(call) => call.receiver != Some(mention),
                    kind => matches!(kind, ExprKind::New(_)),
                })
        };
        self.lifetime.closes.is_empty()
            && (name.ends_with("Timer")
                || is_connection && self.needs().into_iter().any(is_argument)
                || matches!(&site.file[self.expr].kind, ExprKind::New(new)
                    if !site.is_java() && new.args.iter().any(is_callback))
                || self.local().is_some_and(|local| site.uses_of(local).iter().any(subscribes)))
    }

    /// Whether the variable can still hold this resource at `mention`.
    fn reaches(&self, mention: ExprId) -> bool {
        let (site, Some(local)) = (self.site, self.local()) else { return false };
        let hides = |write: ExprId| {
            let Some((stmt, value)) = assignment(site, write) else { return false };
            let Some((list, at)) = site.siblings(stmt) else { return false };
            let later = &list[at + 1..];
            let Some(reader) = later.iter().position(|&s| site.contains(s, mention)) else {
                return false;
            };
            stmt != self.stmt
                && !mentions(site, value, local)
                && !later[..=reader].iter().any(|&between| site.contains(between, self.stmt))
        };
        self.may_follow(mention) && !site.writes_of(local).into_iter().any(hides)
    }

    /// Whether a variable that was derived from it surely has an unrelated value at `mention`.
    fn is_replaced_at(&self, mention: ExprId) -> bool {
        let (site, Some(local)) = (self.site, self.site.local_of(mention)) else { return false };
        let writes = site.writes_of(local).into_iter().filter_map(|write| assignment(site, write));
        let mut unrelated = writes.filter(|&(_, value)| !self.is_in(value));
        unrelated.any(|(stmt, _)| {
            let (list, at) = site.list_around(stmt);
            let reader = list[at..].iter().position(|&later| site.contains(later, mention));
            let is_given_again = |&between: &StmtId| {
                let mut writes = site.writes_of(local).into_iter();
                site.contains(between, self.stmt)
                    || writes.any(|write| {
                        site.contains(between, write)
                            && assignment(site, write).is_none_or(|(_, value)| self.is_in(value))
                    })
            };
            reader.is_some_and(|reader| !list[at..=at + reader].iter().any(is_given_again))
        })
    }

    pub(super) fn may_follow(&self, expr: ExprId) -> bool {
        let site = self.site;
        let carries_over = |outer: StmtId| {
            site.is_loop(outer)
                && site.contains(outer, expr)
                && site.local_of(expr).is_some_and(|local| {
                    !site.file.range(outer).contains(site.file[local].name_range)
                })
        };
        site.file.range(expr).end > site.file.range(self.expr).end
            || site.enclosing(self.stmt).into_iter().any(carries_over)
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
