//! The expression that a report means. Where the clues do not single one out there is none: a
//! guess would send a rewrite to guard or close the wrong thing.

use std::cmp::Reverse;
use std::collections::HashMap;

use restitch_analysis::{Fact, Target, Trait};
use restitch_core::{Kind, TextRange};
use restitch_ir::{ExprId, ExprKind, Literal, Node, StmtKind};
use restitch_reports::Subject;

use crate::code::{Member, compact};

/// Up to this [`Member::distance`], an expression is part of the reported statement.
const NEAR: u32 = 1;

/// In a member with more expressions, those on the reported lines are tried alone first.
const LARGE_MEMBER: usize = 400;

/// Of several suspects on a line, one is taken if it is this many times as likely as the next.
const CLEAR_LEAD: f64 = 2.0;

/// The values in a member that our own analysis holds may be null, each with its confidence.
pub(crate) type Suspects = HashMap<ExprId, f64>;

#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    member: &'a Member<'a>,
    suspects: &'a Suspects,
    subject: &'a Subject,
    lines: Option<TextRange>,
    region: Option<TextRange>,
    /// Parents first, in source order.
    among: &'a [ExprId],
}

impl<'a> Search<'a> {
    pub(crate) fn new(
        member: &'a Member<'a>,
        suspects: &'a Suspects,
        subject: &'a Subject,
        lines: Option<TextRange>,
        region: Option<TextRange>,
    ) -> Self {
        Self { member, suspects, subject, lines, region, among: &member.exprs }
    }

    /// The site, and the finding's subject.
    pub(crate) fn site(&self, kind: Kind) -> Option<(TextRange, String)> {
        let Some(lines) = self.lines.filter(|_| self.among.len() > LARGE_MEMBER) else {
            return self.best(kind);
        };
        let on_lines = || {
            let first_from = |offset| {
                self.among.partition_point(|&expr| self.member.file[expr].range.start < offset)
            };
            let origin = self.origin().filter(|_| kind == Kind::Leak);
            let lines = self.statements_on(origin.unwrap_or(lines));
            let among = self.among.get(first_from(lines.start)..first_from(lines.end))?;
            Self { among, ..*self }.best(kind)
        };
        // Only what the report says of the subject can point away from its lines.
        on_lines().or_else(|| (*self.subject != Subject::default()).then(|| self.best(kind))?)
    }

    /// `lines`, with the rest of a statement that starts on them and goes on.
    fn statements_on(&self, lines: TextRange) -> TextRange {
        let range_of = |&expr: &ExprId| self.member.file[expr].range;
        let first = self.among.partition_point(|expr| range_of(expr).start < lines.start);
        let starting = self.among[first..].iter().map(range_of);
        starting.take_while(|range| range.start < lines.end).fold(lines, TextRange::cover)
    }

    fn best(&self, kind: Kind) -> Option<(TextRange, String)> {
        let file = self.member.file;
        let exact = self.region.and_then(|region| file.expr_at(region));
        let expr = match kind {
            Kind::Null => self.marked_value(exact).or_else(|| self.null_value()),
            Kind::Leak => exact.filter(|&it| self.is_creation(it)).or_else(|| self.resource()),
            Kind::Race => exact.or_else(|| self.access()),
            Kind::Perf => exact.or_else(|| self.slow_call()),
            Kind::Other => exact,
        }?;
        let expr = if kind == Kind::Leak { self.outermost_wrapper(expr) } else { expr };
        let name = match kind {
            Kind::Leak => self.member.stored_in(expr).map(|name| name.to_string()),
            Kind::Race => self.subject.name.clone(),
            _ => None,
        };
        Some((file[expr].range, name.unwrap_or_else(|| compact(file, file[expr].range))))
    }

    /// Most tools mark the value itself. Sonar may mark its whole use, `value.size()`, and Qodana
    /// the name in that.
    fn marked_value(&self, exact: Option<ExprId>) -> Option<ExprId> {
        let file = self.member.file;
        let receiver = |expr: ExprId| match &file[expr].kind {
            ExprKind::Call(call) => call.receiver,
            ExprKind::Member { object, .. } | ExprKind::Index { object, .. } => Some(*object),
            _ => None,
        };
        let Some(marked) = exact.map(|expr| file.peel(expr)) else {
            let is_named = |&expr: &ExprId| matches!(&file[expr].kind, ExprKind::Call(call) if Some(call.name_range) == self.region);
            return receiver(self.exprs().find(is_named)?).map(|value| file.peel(value));
        };
        let is_value = self.suspects.contains_key(&marked) || self.is_dereferenced(marked);
        let used = receiver(marked).map(|value| file.peel(value));
        used.filter(|value| !is_value && self.suspects.contains_key(value)).or(Some(marked))
    }

    /// For a report that names only a line: the value there that is clearly likeliest to be null.
    fn likeliest_suspect(&self) -> Option<ExprId> {
        let mut near: Vec<_> =
            self.near(self.exprs().filter(|expr| self.suspects.contains_key(expr))).collect();
        near.sort_by(|a, b| self.suspects[b].total_cmp(&self.suspects[a]));
        let best = self.suspects[near.first()?];
        self.only(near.into_iter().filter(|expr| self.suspects[expr] * CLEAR_LEAD >= best))
    }

    fn null_value(&self) -> Option<ExprId> {
        let used =
            || self.exprs().filter(|&expr| self.is_dereferenced(expr) || self.is_passed(expr));
        let is_subject = self.subject_test();
        let named = |&expr: &ExprId| is_subject(expr);
        // Unboxing, returning and assigning use a value too, but the tree does not mark those.
        let read =
            || self.near(self.exprs().filter(named).filter(|&it| !self.is_assigned(it))).next();
        let nearest = used().filter(named).min_by_key(|&expr| {
            let (distance, is_held) =
                (self.distance(expr), self.member.variable_name(expr).is_some());
            (distance > NEAR, !self.is_passed(expr), distance, is_held)
        });
        let on_the_line = nearest.filter(|&expr| self.distance(expr) <= NEAR);
        let unnamed = || {
            let values = used().filter(|&expr| self.may_be_null(expr));
            self.only(self.near(values)).filter(|_| *self.subject == Subject::default())
        };
        let is_null = |&expr: &ExprId| {
            matches!(self.member.file[expr].kind, ExprKind::Literal(Literal::Null))
        };
        let literal =
            || self.near(used().filter(is_null)).next().filter(|_| self.subject.name.is_none());
        let suspect = || self.likeliest_suspect().filter(|_| self.subject.name.is_none());
        on_the_line.or_else(read).or_else(literal).or_else(unnamed).or(nearest).or_else(suspect)
    }

    /// Tells whether an expression is the value that the report speaks of.
    fn subject_test(&self) -> impl Fn(ExprId) -> bool {
        let (member, subject, origin) = (self.member, self.subject, self.origin());
        let is_origin = move |value: ExprId| match (&subject.returned_by, origin) {
            (Some(method), _) => member.calls(value, method),
            (None, Some(line)) => member.file[value].range.overlaps(line),
            (None, None) => false,
        };
        let has_origin =
            subject.name.is_none() && (subject.returned_by.is_some() || origin.is_some());
        let searched = if has_origin { &member.exprs[..] } else { &[] };
        let origins = searched.iter().copied().filter(|&value| is_origin(value));
        let holders: Vec<_> = origins.filter_map(|it| Some((member.stored_in(it)?, it))).collect();
        move |expr| match (member.variable_name(expr), &subject.name) {
            (variable, Some(name)) => variable.is_some_and(|own| own == name.as_str()),
            (variable, None) => {
                subject.returned_by.is_some() && is_origin(expr)
                    || holders
                        .iter()
                        .any(|&(holder, value)| Some(holder) == variable && value != expr)
            }
        }
    }

    fn is_dereferenced(&self, expr: ExprId) -> bool {
        let file = self.member.file;
        match self.member.parents.of(expr) {
            _ if file.peel(expr) != expr => false,
            Some(Node::Expr(mut parent)) => {
                while let (true, Some(Node::Expr(outer))) =
                    (file.peel(parent) == expr, self.member.parents.of(parent))
                {
                    parent = outer;
                }
                let object = match &file[parent].kind {
                    ExprKind::Call(call) => call.receiver.filter(|_| !call.conditional),
                    ExprKind::Member { object, conditional: false, .. }
                    | ExprKind::Index { object, conditional: false, .. }
                    | ExprKind::MethodRef { object, .. }
                    | ExprKind::Invoke { callee: object, .. }
                    | ExprKind::Await(object) => Some(*object),
                    _ => None,
                };
                object.is_some_and(|object| file.peel(object) == expr)
            }
            Some(Node::Stmt(stmt)) => match &file[stmt].kind {
                StmtKind::ForEach { iterable: value, .. }
                | StmtKind::Lock { monitor: value, .. }
                | StmtKind::Throw(Some(value)) => *value == expr,
                StmtKind::Switch(switch) => switch.value == expr,
                _ => false,
            },
            None => false,
        }
    }

    /// Whether it is an argument of the method that the report says dereferences it.
    fn is_passed(&self, expr: ExprId) -> bool {
        let (Some(method), Some(Node::Expr(call))) =
            (&self.subject.passed_to, self.member.parents.of(expr))
        else {
            return false;
        };
        let is_receiver =
            matches!(&self.member.file[call].kind, ExprKind::Call(it) if it.receiver == Some(expr));
        self.member.calls(call, method) && !is_receiver
    }

    fn is_assigned(&self, expr: ExprId) -> bool {
        let Some(Node::Expr(parent)) = self.member.parents.of(expr) else { return false };
        matches!(self.member.file[parent].kind, ExprKind::Assign { op: None, target, .. } if target == expr)
    }

    fn may_be_null(&self, expr: ExprId) -> bool {
        let never = matches!(
            self.member.file[expr].kind,
            ExprKind::This(_)
                | ExprKind::Super
                | ExprKind::Type(_)
                | ExprKind::New(_)
                | ExprKind::Lambda(_)
        );
        let is_literal =
            matches!(self.member.file[expr].kind, ExprKind::Literal(it) if it != Literal::Null);
        !never && !is_literal && self.member.semantics.target(expr) != Target::Type
    }

    /// Infer's line is the last use or the method's start, so it counts only for want of a better.
    fn resource(&self) -> Option<ExprId> {
        let (member, subject) = (self.member, self.subject);
        let line = self.origin().or(self.lines);
        let clues = |expr: ExprId| {
            let holder = member.stored_in(self.outermost_wrapper(expr));
            let by_name = holder.is_some_and(|it| subject.name.as_deref() == Some(it.as_str()));
            let by_call = subject.returned_by.as_ref().is_some_and(|it| member.calls(expr, it));
            let by_type = subject.ty.as_ref().is_some_and(|ty| self.has_type(expr, ty));
            let on_line = line.is_some_and(|line| member.distance(expr, line) <= NEAR);
            let acquires = self.acquires(expr);
            let counts = by_name || by_call || by_type || on_line && acquires;
            let weights = [(on_line, 4), (by_name, 5), (by_call, 3), (by_type, 2), (acquires, 1)];
            counts
                .then(|| weights.iter().filter(|(holds, _)| *holds).map(|(_, it)| it).sum::<u32>())
        };
        let creations = || self.exprs().filter(|&expr| self.is_creation(expr));
        let scored = creations().filter_map(|expr| Some((expr, clues(expr)?)));
        let best = scored.min_by_key(|&(expr, score)| {
            (Reverse(score), line.map(|line| member.distance(expr, line)))
        });
        let acquired = creations().filter(|&expr| self.acquires(expr));
        best.map(|(expr, _)| expr)
            .or_else(|| self.only(acquired.map(|it| self.outermost_wrapper(it))))
    }

    fn is_creation(&self, expr: ExprId) -> bool {
        let is_property = |name: &String| self.member.calls(expr, name);
        matches!(self.member.file[expr].kind, ExprKind::New(_) | ExprKind::Call(_))
            || self.subject.returned_by.as_ref().is_some_and(is_property)
    }

    fn acquires(&self, expr: ExprId) -> bool {
        let Member { project, semantics, .. } = self.member;
        semantics.library_member(expr).is_some_and(|member| member.has(Fact::Opens))
            || project.has_trait(semantics.class_of(expr), Trait::Closeable)
    }

    fn has_type(&self, expr: ExprId, name: &str) -> bool {
        let Member { project, semantics, .. } = self.member;
        let lineage = project.lineage(semantics.class_of(expr)).iter();
        self.member.type_name(expr) == Some(name)
            || lineage.filter_map(|&class| project.class_name(class)).any(|own| own == name)
    }

    /// Closing a wrapper closes what it wraps, so `new Reader(new Stream(..))` is one resource.
    fn outermost_wrapper(&self, expr: ExprId) -> ExprId {
        let Some(Node::Expr(parent)) = self.member.parents.of(expr) else { return expr };
        let is_new = matches!(self.member.file[parent].kind, ExprKind::New(_));
        if is_new && self.acquires(parent) { self.outermost_wrapper(parent) } else { expr }
    }

    /// The access itself, or else the call that leads to it.
    fn access(&self) -> Option<ExprId> {
        let (member, is_subject) = (self.member, self.subject_test());
        let is_field = |&expr: &ExprId| match &self.subject.name {
            Some(_) => is_subject(expr) && !matches!(member.file[expr].kind, ExprKind::Local(_)),
            None => matches!(member.semantics.target(expr), Target::Field(_)),
        };
        let is_own_call =
            |&expr: &ExprId| matches!(member.semantics.target(expr), Target::Method(_));
        self.only(self.near(self.exprs().filter(is_field)))
            .or_else(|| {
                self.near(self.exprs().filter(is_field))
                    .next()
                    .filter(|_| self.subject.name.is_some())
            })
            .or_else(|| self.named_call())
            .or_else(|| self.only(self.near(self.exprs().filter(is_own_call))))
    }

    fn slow_call(&self) -> Option<ExprId> {
        let member = self.member;
        let is_work = |&expr: &ExprId| self.is_creation(expr) || member.is_concatenation(expr);
        self.named_call().or_else(|| self.only(self.near(self.exprs().filter(is_work))))
    }

    fn named_call(&self) -> Option<ExprId> {
        let method = self.subject.passed_to.as_ref()?;
        self.near(self.exprs().filter(|&expr| self.member.calls(expr, method))).next()
    }

    fn exprs(&self) -> impl Iterator<Item = ExprId> {
        self.among.iter().copied()
    }

    fn origin(&self) -> Option<TextRange> {
        self.member.file.source.line_range(self.subject.origin_line?)
    }

    fn distance(&self, expr: ExprId) -> u32 {
        self.lines.map_or(u32::MAX, |lines| self.member.distance(expr, lines))
    }

    /// Those on the reported lines, or else those in their statement.
    fn near(&self, exprs: impl Iterator<Item = ExprId>) -> impl Iterator<Item = ExprId> {
        let exprs: Vec<_> = exprs.map(|expr| (expr, self.distance(expr))).collect();
        let least = exprs.iter().map(|&(_, distance)| distance).min().unwrap_or(0).min(NEAR);
        exprs.into_iter().filter(move |&(_, distance)| distance == least).map(|(expr, _)| expr)
    }

    /// The first, if all are spelled alike.
    fn only(&self, mut exprs: impl Iterator<Item = ExprId>) -> Option<ExprId> {
        let first = exprs.next()?;
        exprs
            .all(|other| self.member.file.text(other) == self.member.file.text(first))
            .then_some(first)
    }
}
