//! The code that a frame stands for, in sources that may have changed since.

use restitch_analysis::MethodId;
use restitch_core::{Location, TextRange, TraceStep};
use restitch_engine::Engine;
use restitch_ir::{ExprId, ExprKind, MethodIdx, MethodKind, Node, StmtKind};
use restitch_reports::{Body, Frame, PathIndex, Thrown};

use super::Level;
use crate::UserCode;
use crate::code::{Member, line_code, members};
use crate::user_code::runs;

pub(super) struct Frames<'a> {
    engine: &'a Engine,
    user: UserCode<'a>,
    paths: PathIndex<'a>,
}

/// A frame in today's sources.
pub(super) struct Spot<'a> {
    pub(super) level: &'a Level,
    pub(super) member: Member<'a>,
    /// The frame's line, if that lies in the member and holds code.
    pub(super) line: Option<TextRange>,
}

/// How well an expression fits a frame's line, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Nearness {
    Elsewhere,
    /// Compilers may give a whole statement one line.
    SameStatement,
    OnLine,
}

impl<'a> Frames<'a> {
    pub(super) fn new(engine: &'a Engine, user: UserCode<'a>, paths: PathIndex<'a>) -> Self {
        Self { engine, user, paths }
    }

    pub(super) fn first_own(&self, thrown: &Thrown) -> Option<usize> {
        thrown.frames.iter().position(|frame| self.is_own(frame))
    }

    /// A proxy or a generated accessor is named after a class of the project, but has no source.
    pub(super) fn is_own(&self, frame: &Frame) -> bool {
        let is_bridge = frame.method.starts_with("access$") || frame.owner.contains("$$");
        !is_bridge && (self.user.contains(frame) || !self.members_by_path(frame).is_empty())
    }

    pub(super) fn spot<'s>(&'s self, level: &'s Level) -> Option<Spot<'s>> {
        let (project, frame) = (self.engine.analysis().project(), &level.frame);
        let mut found = self.user.members(frame);
        if found.is_empty() {
            found = self.members_by_path(frame);
        }
        let path = frame.file.as_ref().and_then(|path| self.paths.resolve(path).ok());
        let line_in = |id: MethodId| {
            let line = line_code(project.file(id.file), frame.line?);
            line.filter(|&line| project[id].range.overlaps(line))
        };
        let calls_callee = |id: MethodId| {
            let code = project.file(id.file).source.slice(project[id].range);
            level.callees.first().is_some_and(|callee| code.contains(callee.source_name()))
        };
        // Of overloads with no line to tell them apart, the short ones only pass the call on.
        let method = found.into_iter().min_by_key(|&id| {
            let (source, range) = (&project.file(id.file).source, project[id].range);
            let lines = source.line_of(range.start)..=source.line_of(range.end);
            let distance = frame.line.map(|it| it.abs_diff(it.clamp(*lines.start(), *lines.end())));
            let is_elsewhere = path.is_some_and(|path| path != source.path());
            let size = if line_in(id).is_some() { range.len() } else { u32::MAX - range.len() };
            (is_elsewhere, line_in(id).is_none(), !calls_callee(id), distance, size)
        })?;
        Some(Spot { level, member: Member::new(project, method), line: line_in(method) })
    }

    /// For a namespace that has been renamed. Java's frames give too little of the path.
    fn members_by_path(&self, frame: &Frame) -> Vec<MethodId> {
        let project = self.engine.analysis().project();
        let path = frame.file.as_ref().filter(|path| path.contains(['/', '\\']));
        let id = path.and_then(|path| project.file_id(self.paths.resolve(path).ok()?));
        let Some((id, file)) = id.map(|id| (id, project.file(id))) else { return Vec::new() };
        let fits = |&it: &MethodIdx| {
            runs(frame, &file[it]) && file[file[it].owner].name == frame.type_name()
        };
        members(file).filter(fits).map(|index| MethodId { file: id, index }).collect()
    }
}

impl Spot<'_> {
    /// `user` is the call or other expression that does something with a value.
    pub(super) fn nearness(&self, user: ExprId) -> Nearness {
        let (member, Some(line)) = (&self.member, self.line) else { return Nearness::Elsewhere };
        let file = member.file;
        let around = member.parents.ancestors(user).take_while(|it| matches!(it, Node::Expr(_)));
        let whole = file.range(around.last().unwrap_or(user.into()));
        let start = member.parents.statement_of(user).map(|stmt| match file[stmt].kind {
            StmtKind::DoWhile { .. } => whole.start,
            _ => file.range(stmt).start,
        });
        if member.line_of_call(user) == file.source.line_of(line.start) {
            Nearness::OnLine
        } else if self.is_in_block_of_lambda(whole) {
            Nearness::Elsewhere
        } else if whole.cover(TextRange::empty(start.unwrap_or(whole.start))).overlaps(line) {
            Nearness::SameStatement
        } else {
            Nearness::Elsewhere
        }
    }

    /// Whether the line is a statement of a lambda within `whole`.
    fn is_in_block_of_lambda(&self, whole: TextRange) -> bool {
        let file = self.member.file;
        let inner = self.line.and_then(|line| file.method_at(line)).map(|it| &file[it]);
        inner.is_some_and(|it| !it.expression_bodied && whole.contains(it.range))
    }

    /// Whether `expr` stands in the lambda, local function or member that the frame runs.
    pub(super) fn runs(&self, expr: ExprId) -> bool {
        let file = self.member.file;
        let Some(method) = file.method_at(file.range(expr)).map(|it| &file[it]) else {
            return true;
        };
        match &self.level.frame.body {
            Body::LocalFunction(name) => method.name == name.as_str(),
            // A query's clauses are lambdas too.
            Body::Lambda => method.kind == MethodKind::Lambda || self.is_in_query(expr),
            Body::Own | Body::Allocation | Body::Thread => method.parent.is_none(),
        }
    }

    fn is_in_query(&self, expr: ExprId) -> bool {
        let is_query = |node| matches!(node, Node::Expr(it) if matches!(self.member.file[it].kind, ExprKind::Query { .. }));
        self.member.parents.ancestors(expr).any(is_query)
    }

    /// The call that led to the frame above, wherever in the member it now stands.
    pub(super) fn call(&self) -> Option<ExprId> {
        let member = &self.member;
        let calls_callee = |&expr: &ExprId| {
            let is_chained = matches!(member.file[expr].kind, ExprKind::ConstructorCall { .. });
            let calls = |it: &Frame| {
                member.calls(expr, it.source_name()) || is_chained && it.is_constructor()
            };
            self.level.callees.first().is_some_and(calls)
        };
        let here =
            self.line.or(self.level.frame.line.and_then(|it| member.file.source.line_range(it)));
        member.exprs.iter().copied().filter(calls_callee).min_by_key(|&call| {
            (std::cmp::Reverse(self.nearness(call)), here.map(|line| member.distance(call, line)))
        })
    }

    /// What a loop on the line goes through, or the call that failed, or else the line's code.
    pub(super) fn failing_code(&self) -> TextRange {
        let (member, file) = (&self.member, self.member.file);
        let is_near = |&expr: &ExprId| self.nearness(expr) > Nearness::Elsewhere;
        let exprs = || member.exprs.iter().copied();
        let is_iterated = |&expr: &ExprId| {
            self.level.callees.first().is_some_and(|callee| member.is_iterated_by(expr, callee))
        };
        let is_value = |&expr: &ExprId| !matches!(file[expr].kind, ExprKind::Declare(_));
        let (call, iterated) = (self.call(), || exprs().filter(is_iterated));
        let found = (iterated().find(is_near))
            .or(call.filter(is_near))
            .or(call)
            .or_else(|| exprs().filter(is_value).find(is_near))
            .or_else(|| iterated().next());
        let name = || member.project[member.semantics.member].name_range;
        found.map(|expr| file.range(expr)).or(self.line).unwrap_or_else(name)
    }

    /// It keeps the frame's line, unless the code has moved.
    pub(super) fn location(&self, range: TextRange) -> Location {
        let (file, own) = (self.member.file, Location::new(&self.member.file.source, range));
        let is_near = file.expr_at(range).is_some_and(|it| self.nearness(it) > Nearness::Elsewhere);
        Location { line: self.level.frame.line.filter(|_| is_near).unwrap_or(own.line), ..own }
    }

    pub(super) fn step(&self, range: TextRange, message: String) -> TraceStep {
        TraceStep { location: Location::new(&self.member.file.source, range), message }
    }

    pub(super) fn as_caller(&self) -> TraceStep {
        self.step(self.failing_code(), "it is called from here".to_owned())
    }
}
