//! The dereference that a finding names, and where its null comes from.

use std::cell::OnceCell;

use restitch_analysis::{Fact, FaultKind, NullCause, Target, Trait};
use restitch_core::{Declined, Finding, Fix, Safety, TextRange};
use restitch_ir::{
    ArgMode, ExprId, ExprKind, File, LocalId, MethodDecl, MethodKind, Node, StmtId, StmtKind,
};

use super::callers::nobody_catches;
use super::dependence::Influence;
use super::nullable::Value;
use super::proof::Proof;
use super::siblings::{self, Coping};
use super::usage::{Usage, is_null, link, uncast, usage};
use super::{contract, handlers, words};
use crate::edit::Patch;
use crate::site::{Site, prove};

pub(super) struct Suspect<'a> {
    pub(super) site: &'a Site<'a>,
    pub(super) file: &'a File,
    pub(super) value: Value<'a>,
    pub(super) usage: Usage,
    pub(super) source: Source,
    /// What gives the null: the value itself, or what was assigned to it.
    pub(super) origin: ExprId,
    /// What the flow analysis says, if it has the same finding.
    pub(super) cause: Option<NullCause>,
    /// How the rest of the type copes with null from the same source.
    pub(super) copings: Vec<Coping>,
    /// A crash shows that the null does come.
    pub(super) has_happened: bool,
    /// What the value is read from, and may have been the null instead: `a` for `a.b`.
    pub(super) links: Vec<ExprId>,
    influence: OnceCell<Influence>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Lookup,
    /// The `out` argument of the origin.
    TryGet,
    Empty,
    /// Any other library call that returns null.
    Library,
    Callee,
    Cast,
    Field,
    Parameter,
    /// A variable that starts as null and is assigned on some paths.
    Unset,
    Other,
}

impl<'a> Suspect<'a> {
    pub(super) fn new(site: &'a Site<'a>, finding: &Finding) -> Self {
        let has_happened = finding.crash().is_some();
        let links = finding.crash().into_iter().flat_map(|crash| &crash.links);
        let links = links.filter_map(|&at| site.file.expr_at(finding.trace[at].location.range));
        let mut links: Vec<_> = links.filter(|&it| site.contains(site.expr, it)).collect();
        links.sort_by_key(|&it| site.file.range(it));
        let (file, value) = (site.file, Value::new(site, site.expr));
        let faults = site.analysis.candidates(site.method.file).iter();
        let cause = faults
            .filter(|it| it.site == site.expr && (has_happened || it.is_likely()))
            .find_map(|f| match f.kind {
                FaultKind::Null { cause, .. } => Some(cause),
                _ => None,
            });
        let (source, origin) = match site.local_of(value.expr) {
            Some(local) => source_of_variable(site, local, value.expr),
            None => (source_of(site, value.expr), value.expr),
        };
        let is_argument = || {
            let parent = site.parent_expr(site.expr).map(|parent| &file[parent].kind);
            matches!(parent, Some(ExprKind::Call(_) | ExprKind::New(_)))
        };
        let usage = usage(site, value.expr)
            .unwrap_or_else(|| if is_argument() { Usage::Argument } else { Usage::Other });
        let copings = siblings::copings(site, source, origin);
        Self {
            site,
            file,
            value,
            usage,
            source,
            origin,
            cause,
            copings,
            has_happened,
            links,
            influence: OnceCell::new(),
        }
    }

    pub(super) fn method(&self) -> &'a MethodDecl {
        &self.file[self.site.method.index]
    }

    /// The call that is made on the value, if that is its use.
    pub(super) fn call(&self) -> Option<(ExprId, &'a restitch_ir::Call)> {
        let Usage::Receiver(user) = self.usage else { return None };
        if let ExprKind::Call(call) = &self.file[user].kind { Some((user, call)) } else { None }
    }

    /// The statement that gives the value, a variable, its one and only value.
    pub(super) fn sole_definition(&self) -> Option<StmtId> {
        let local = self.site.local_of(self.value.expr)?;
        let initializer = self.site.declaration_of(local).and_then(|(_, value)| value);
        let is_declared_in_place = self.site.declared_in(self.origin).contains(&local);
        let count = self.site.writes_of(local).len()
            + usize::from(initializer.is_some() || is_declared_in_place);
        let stmt = self.site.parents.statement_of(self.origin);
        stmt.filter(|_| count == 1 && self.origin != self.value.expr)
    }

    /// Whether doing without the value is a normal case. A null that does come makes it one, unless
    /// the caller named the very thing that the method is to work on.
    pub(super) fn is_optional(&self) -> bool {
        let is_the_job = || {
            self.is_keyed_by_parameter()
                && !self.has_other_work()
                && !self.influence().other_effect_before
        };
        self.is_shown_optional() || self.has_happened && !self.others_throw() && !is_the_job()
    }

    /// The parameter by which the value was looked for.
    pub(super) fn key_parameter(&self) -> Option<LocalId> {
        let (ExprKind::Call(_) | ExprKind::Index { .. }) = self.file[self.origin].kind else {
            return None;
        };
        let start = link(self.file, self.origin).map_or(0, |it| self.file.range(it.0).end);
        let parts = self
            .file
            .exprs_in(self.origin)
            .into_iter()
            .filter(|&it| self.file.range(it).start >= start);
        let mut locals = parts.filter_map(|it| self.site.local_of(it));
        locals.find(|&local| self.method().params.iter().any(|param| param.local == local))
    }

    pub(super) fn is_keyed_by_parameter(&self) -> bool {
        self.key_parameter().is_some()
    }

    /// Whether the code itself shows that.
    pub(super) fn is_shown_optional(&self) -> bool {
        self.is_filter()
            || self.is_only_emptied()
            || self.value.is_tested()
            || (self.source == Source::Field
                && matches!(self.cause, Some(NullCause::OptionalField | NullCause::Event)))
            || self.copings.contains(&Coping::Skips)
    }

    /// Nothing needs removing from a collection that a map does not have.
    fn is_only_emptied(&self) -> bool {
        let is_collection = self
            .site
            .project
            .has_trait(self.site.semantics.class_of(self.value.expr), Trait::Container);
        let removes = self.call().is_some_and(|(user, call)| {
            words::is_undoing(&call.name) && siblings::is_statement(self.site, user)
        });
        matches!(self.source, Source::Lookup | Source::TryGet) && is_collection && removes
    }

    /// An `as` that picks from many values, or from what callers hand in. Any other is a cast.
    fn is_filter(&self) -> bool {
        let ExprKind::As { value, .. } = self.file[self.origin].kind else { return false };
        let operand = self.site.local_of(value);
        self.innermost_loop().is_some()
            || self.method().params.iter().any(|param| Some(param.local) == operand)
    }

    /// Whether the value is a variable that an earlier loop tries to fill.
    pub(super) fn is_searched_for(&self) -> bool {
        let site = self.site;
        let is_in_other_loop = |write| {
            let mut around = site.enclosing(write).into_iter();
            around.any(|outer| site.is_loop(outer) && !site.contains(outer, site.expr))
        };
        site.local_of(self.value.expr)
            .is_some_and(|local| site.writes_of(local).into_iter().any(is_in_other_loop))
    }

    pub(super) fn others_throw(&self) -> bool {
        self.copings
            .iter()
            .any(|coping| matches!(coping, Coping::Throws { .. } | Coping::ThrowsElsewhere(_)))
    }

    pub(super) fn influence(&self) -> &Influence {
        self.influence.get_or_init(|| Influence::of(self))
    }

    /// Whether the site may be one of many, in a loop or a lambda.
    pub(super) fn is_repeated(&self) -> bool {
        self.innermost_loop().is_some() || self.method().kind == MethodKind::Lambda
    }

    /// Whether something that has no need of the value is still to be done after the site.
    pub(super) fn has_other_work(&self) -> bool {
        self.is_repeated() || !self.influence().other_effects.is_empty()
    }

    pub(super) fn innermost_loop(&self) -> Option<StmtId> {
        let enclosing = self.site.enclosing(self.site.stmt);
        enclosing.into_iter().find(|&outer| self.site.is_loop(outer))
    }

    /// Whether a loop that went on after the null could get null again for ever, as at the end of
    /// a stream.
    pub(super) fn could_spin(&self) -> bool {
        let is_open_ended = |&stmt: &StmtId| match &self.file[stmt].kind {
            StmtKind::While { .. } | StmtKind::DoWhile { .. } => true,
            StmtKind::For(parts) => parts.update.is_empty() || parts.condition.is_none(),
            _ => false,
        };
        let mut loops = self.site.enclosing(self.site.expr).into_iter().filter(is_open_ended);
        loops.any(|stmt| match (&self.file[stmt].kind, self.source) {
            (_, Source::Library | Source::Empty) => true,
            (StmtKind::While { condition, .. }, _) if self.site.completes(stmt) => {
                self.file.text(*condition) == "true"
            }
            _ => true,
        })
    }

    /// The `try` statement in whose `catch` or `finally` the site stands.
    pub(super) fn handler(&self) -> Option<StmtId> {
        self.site.enclosing(self.site.stmt).into_iter().find(|&outer| {
            matches!(&self.file[outer].kind, StmtKind::Try(parts)
                if self.file.range(parts.body).end <= self.file.range(self.site.expr).start)
        })
    }

    /// The patch is safe if it has its own `proof`, if nobody catches the exception, since such a
    /// run did not fail before, and if it makes no comment untrue.
    pub(super) fn finish(&self, patch: Patch, title: &str, proof: Proof) -> Result<Fix, Declined> {
        let is_undisputed = || {
            prove(!self.is_caught(), "the method catches the exception")?;
            prove(
                !self.is_vouched_for(),
                format!("a comment says that {} is never null", self.quoted()),
            )?;
            nobody_catches(self)
        };
        Ok(patch.finish(title, Safety::Safe)?.requiring(proof.and_then(|()| is_undisputed())))
    }

    /// Whether a comment above the statement, or on its line, says why it has no null test.
    fn is_vouched_for(&self) -> bool {
        let (source, range) = (&self.file.source, self.file.range(self.site.stmt));
        let start = contract::comments_above(self.site, range.start);
        let line = source.line_range(source.line_of(self.file.range(self.site.expr).end));
        let around = TextRange::new(start, line.map_or(range.start, |line| line.end));
        let mut comments = self.file.comments.iter().filter(|&&it| around.contains(it));
        comments
            .any(|&comment| words::says(source.slice(comment), &words::WORDS.phrases.never_null))
    }

    /// Whether every run in which the origin gives null gets to the site, and fails there.
    pub(super) fn fails_at_once(&self) -> bool {
        let site = self.site;
        let follows_definition = || {
            let (definition, (list, at)) = (self.sole_definition()?, site.siblings(site.stmt)?);
            let start = list[..at].iter().position(|&stmt| stmt == definition)?;
            let is_straight = |&stmt: &StmtId| {
                matches!(self.file[stmt].kind, StmtKind::Declare { .. } | StmtKind::Expr(_))
            };
            Some(list[start..at].iter().all(is_straight) && site.runs_once(site.expr))
        };
        self.origin == self.value.expr || follows_definition() == Some(true)
    }

    /// Whether the method catches all exceptions at the site, other than those of its cleanup.
    pub(super) fn is_caught(&self) -> bool {
        self.handler().is_none() && handlers::is_caught_as(self, handlers::ANY_EXCEPTION)
    }

    /// Whether an earlier `if (value == null)` ends in a call such as `errors.fatal(..)`.
    pub(super) fn is_reported_earlier(&self) -> bool {
        let (site, file) = (self.site, self.file);
        site.statements_in(site.body()).into_iter().any(|stmt| {
            let StmtKind::If { condition, then, otherwise: None } = file[stmt].kind else {
                return false;
            };
            let is_fatal = |&last: &StmtId| {
                matches!(file[last].kind, StmtKind::Expr(expr)
    if matches!(&file[expr].kind, ExprKind::Call(call) if words::reports_failure(file, call)))
            };
            file.range(stmt).end <= file.range(site.stmt).start
                && self.value.when_null(condition, None) == Some(true)
                && site.statements(then).last().is_some_and(is_fatal)
        })
    }

    /// `name == null` or its opposite, as the file writes such tests.
    pub(super) fn test_for(&self, name: &str, null: bool) -> String {
        let links = self.links.iter().filter(|_| name == self.file.text(self.value.expr));
        let tests =
            links.map(|&it| self.file.text(it)).chain([name]).map(|it| self.one_test(it, null));
        tests.collect::<Vec<_>>().join(if null { " || " } else { " && " })
    }

    fn one_test(&self, name: &str, null: bool) -> String {
        let count = |words: &str| self.file.source.text().matches(words).count();
        let by_pattern = self.site.dialect().has_null_operators
            && count(" is null") + count(" is not null") > count("= null)") + count("= null ");
        let has_pattern = |operator: &str| {
            let mut exprs = self.file.exprs.iter();
            exprs.any(|(id, expr)| {
                matches!(expr.kind, ExprKind::Is { .. }) && self.file.text(id).ends_with(operator)
            })
        };
        let (pattern, plain) =
            if null { ("is null", "== null") } else { ("is not null", "!= null") };
        format!("{name} {}", if by_pattern && has_pattern(pattern) { pattern } else { plain })
    }

    /// The text between two nodes.
    pub(super) fn gap(&self, left: impl Into<Node>, right: impl Into<Node>) -> TextRange {
        TextRange::new(self.file.range(left).end, self.file.range(right).start)
    }

    pub(super) fn quoted(&self) -> String {
        crate::fault_text::quote(self.file.text(self.value.expr))
    }
}

fn source_of_variable(site: &Site, local: LocalId, mention: ExprId) -> (Source, ExprId) {
    let file = site.file;
    let is_out_argument = |call: ExprId, variable| {
        matches!(&file[call].kind, ExprKind::Call(call)
            if call.args.iter().any(|arg| arg.value == variable && arg.mode == ArgMode::Out))
    };
    let declares = |(id, expr): (ExprId, &restitch_ir::Expr)| {
        matches!(expr.kind, ExprKind::Declare(declared) if declared == local).then_some(id)
    };
    let targets = file.exprs.iter().filter_map(declares).chain(site.writes_of(local));
    let assigned = targets.filter_map(|target| {
        let write = site.parent_expr(target)?;
        let given = match file[write].kind {
            ExprKind::Assign { op: None, value, .. } => (source_of(site, value), value),
            _ if is_out_argument(write, target) => (Source::TryGet, write),
            _ => (Source::Other, write),
        };
        (file.range(write).end <= file.range(mention).start).then_some(given)
    });
    let initializer = site.declaration_of(local).and_then(|(_, value)| value);
    let mut given: Vec<_> =
        initializer.map(|value| (source_of(site, value), value)).into_iter().collect();
    given.extend(assigned);
    let always_runs = |value| {
        let list = site.parents.statement_of(value).and_then(|stmt| site.parents.of(stmt));
        list.is_some_and(|list| site.contains(list, mention))
    };
    let is_parameter = file[file[local].method].params.iter().any(|param| param.local == local);
    match given[..] {
        [] if is_parameter => (Source::Parameter, mention),
        [.., (source, value)] if always_runs(value) => (source, bare(file, value)),
        [(source, value)] if !is_parameter => (source, bare(file, value)),
        [(_, first), ..] if is_null(file, first) => (Source::Unset, first),
        _ => (Source::Other, mention),
    }
}

/// Without casts and `await`.
fn bare(file: &File, expr: ExprId) -> ExprId {
    let expr = uncast(file, expr);
    let ExprKind::Await(task) = file[expr].kind else { return expr };
    match &file[task].kind {
        ExprKind::Call(call) if call.name == "ConfigureAwait" => call.receiver.unwrap_or(task),
        _ => task,
    }
}

fn source_of(site: &Site, expr: ExprId) -> Source {
    let (file, expr) = (site.file, bare(site.file, expr));
    let has = |fact| site.semantics.library_member(expr).is_some_and(|member| member.has(fact));
    match (&file[expr].kind, site.semantics.target(expr)) {
        _ if is_null(file, expr) => Source::Unset,
        _ if link(file, expr).is_some() && site.may_skip(expr) => Source::Other,
        _ if has(Fact::Lookup) => Source::Lookup,
        _ if has(Fact::NullIfEmpty) => Source::Empty,
        (ExprKind::As { .. }, _) => Source::Cast,
        (_, Target::Library(_)) => Source::Library,
        (_, Target::Field(_)) | (ExprKind::Name(_) | ExprKind::Member { .. }, _) => Source::Field,
        (ExprKind::Call(_), _) => Source::Callee,
        _ => Source::Other,
    }
}
