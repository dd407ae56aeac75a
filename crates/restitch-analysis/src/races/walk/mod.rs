//! Reads a member in the order in which it runs, keeping track of the locks held.
//!
//! Paths are not told apart. A branch that jumps away leaves the locks as they were; what any
//! other takes or releases stays so. That follows every usual way to write `lock` and `unlock`.

mod calls;
mod exprs;
mod threads;

use restitch_core::TextRange;
use restitch_ir::{ExprId, ExprKind, File, LocalId, MethodIdx, Node, StmtId, StmtKind, UnaryOp};
use rustc_hash::FxHashMap;

use super::body::{Body, Source, State, Taking};
use super::lock::{self, Held};
use super::words;
use crate::{MethodId, Project, Semantics};

/// The body of `member`, and those of its lambdas and local functions that do not run in place.
pub(super) fn bodies_of(project: &Project, member: MethodId) -> Vec<Body> {
    let mut bodies = Vec::new();
    if project[member].body.is_some() && !project[member].has_errors {
        Walker::run(&Semantics::of(project, member), member.index, &mut bodies);
    }
    bodies
}

struct Walker<'a> {
    semantics: &'a Semantics<'a>,
    project: &'a Project,
    file: &'a File,
    body: Body,
    finished: &'a mut Vec<Body>,
    held: Vec<Held>,
    /// The sources of all values so far; those of one expression are a tail of it.
    log: Vec<Source>,
    variables: FxHashMap<LocalId, Vec<Source>>,
    /// Variables that stand for a field which is never replaced.
    aliases: FxHashMap<LocalId, State>,
    /// What decides that the current statement runs.
    tests: Vec<Source>,
    loops: Vec<TextRange>,
    polling: bool,
    has_waited: bool,
    is_diagnostic: bool,
    /// The expression whose value is thrown away, and the one that is awaited.
    discarded: Option<ExprId>,
    awaited: Option<ExprId>,
}

impl Walker<'_> {
    fn run(semantics: &Semantics, index: MethodIdx, finished: &mut Vec<Body>) {
        let method = MethodId { index, ..semantics.member };
        let body = Body {
            method,
            accesses: Vec::new(),
            takings: Vec::new(),
            edges: Vec::new(),
            stalls: Vec::new(),
            assumed: Vec::new(),
        };
        let mut walker = Walker {
            semantics,
            project: semantics.project,
            file: semantics.file,
            body,
            finished,
            held: Vec::new(),
            log: Vec::new(),
            variables: FxHashMap::default(),
            aliases: FxHashMap::default(),
            tests: Vec::new(),
            loops: Vec::new(),
            polling: false,
            has_waited: false,
            is_diagnostic: false,
            discarded: None,
            awaited: None,
        };
        if let Some(held) = lock::of_method(semantics.project, method) {
            walker.take(held, None);
        }
        semantics.file[index].body.into_iter().for_each(|block| walker.stmt(block));
        walker.finished.push(walker.body);
    }

    fn stmt(&mut self, stmt: StmtId) {
        let file = self.file;
        match &file[stmt].kind {
            StmtKind::Block(list) => self.scoped(list.iter().copied()),
            StmtKind::Expr(expr) => {
                self.discarded = Some(file.peel(*expr));
                let is_diagnostic = matches!(&file[*expr].kind, ExprKind::Call(call)
    if call.receiver.is_some_and(|it| words::is_logger(file.text(it))));
                self.diagnose(is_diagnostic, stmt);
            }
            StmtKind::Assert { .. } => self.diagnose(true, stmt),
            StmtKind::Declare { variables, .. } => {
                for variable in variables {
                    let sources = variable.value.map(|it| self.value(it)).unwrap_or_default();
                    self.variables.insert(variable.local, sources);
                    let fixed = variable.value.and_then(|it| self.fixed_field(it));
                    self.aliases.extend(fixed.map(|state| (variable.local, state)));
                }
            }
            StmtKind::If { condition, then, otherwise } => {
                self.branches(*condition, *then, *otherwise);
            }
            StmtKind::While { condition, body } | StmtKind::DoWhile { body, condition } => {
                self.repeat(stmt, Some(*condition), *body);
            }
            StmtKind::For(parts) => {
                parts.init.iter().for_each(|&init| self.stmt(init));
                self.repeat(stmt, parts.condition, parts.body);
                parts.update.iter().for_each(|&update| self.expr(update));
            }
            StmtKind::ForEach { target, iterable, body, .. } => {
                let mark = self.log.len();
                self.look_into(*iterable, *iterable);
                self.assign_variables(*target, &self.since(mark));
                self.repeat(stmt, None, *body);
            }
            StmtKind::Lock { monitor, body } => {
                self.expr(*monitor);
                let held = lock::monitor_of(self.semantics, *monitor);
                self.take(held, Some(*monitor));
                self.stmt(*body);
                self.release(held.lock);
            }
            StmtKind::Using { resource, body, .. } => self.with_resources(&[*resource], *body),
            StmtKind::Try(parts) => {
                self.with_resources(&parts.resources, parts.body);
                for catch in &parts.catches {
                    let held = self.held.clone();
                    self.stmt(catch.body);
                    self.held = held;
                }
                parts.finally.into_iter().for_each(|block| self.stmt(block));
            }
            StmtKind::LocalFunction(index) => Walker::run(self.semantics, *index, self.finished),
            StmtKind::LocalType(_) => {}
            _ => self.children(stmt.into()),
        }
    }

    fn diagnose(&mut self, is_diagnostic: bool, stmt: StmtId) {
        let outer = std::mem::replace(&mut self.is_diagnostic, is_diagnostic);
        self.children(stmt.into());
        self.is_diagnostic = outer;
    }

    fn children(&mut self, node: Node) {
        let file = self.file;
        file.for_each_child(node, &mut |child| match child {
            Node::Expr(expr) => self.expr(expr),
            Node::Stmt(stmt) => self.stmt(stmt),
        });
    }

    fn scoped(&mut self, list: impl Iterator<Item = StmtId>) {
        let (tests, mut guards) = (self.tests.len(), 0);
        for stmt in list {
            self.stmt(stmt);
            if matches!(self.file[stmt].kind, StmtKind::Declare { using: Some(_), .. }) {
                guards += usize::from(self.take_scope(stmt));
            }
        }
        (0..guards).for_each(|_| self.release(Held::UNKNOWN.lock));
        self.tests.truncate(tests);
    }

    fn with_resources(&mut self, resources: &[StmtId], body: StmtId) {
        let held = self.held.len();
        for &resource in resources {
            self.stmt(resource);
            self.take_scope(resource);
        }
        let holds_scope = self.held.len() > held;
        self.stmt(body);
        if holds_scope {
            self.held.truncate(held);
        }
    }

    /// A resource whose name speaks of locks is taken to hold one until it is closed.
    fn take_scope(&mut self, resource: StmtId) -> bool {
        let is_lock = words::speaks_of_locks(self.file.text(resource));
        self.held.extend(is_lock.then_some(Held::UNKNOWN));
        is_lock
    }

    fn branches(&mut self, condition: ExprId, then: StmtId, otherwise: Option<StmtId>) {
        let (before, tests) = (self.held.clone(), self.tests.len());
        let exits = self.jumps_away(then) || otherwise.is_some_and(|it| self.jumps_away(it));
        self.condition(condition, exits && !self.loops.is_empty());
        // A `tryLock` in the condition holds on one side only.
        let is_negated = matches!(
            self.file[self.file.peel(condition)].kind,
            ExprKind::Unary { op: UnaryOp::Not, .. }
        );
        let mut sides = [self.held.clone(), before.clone()];
        if is_negated {
            sides.reverse();
        }
        let mut ends = Vec::new();
        for (branch, held) in [Some(then), otherwise].into_iter().zip(sides) {
            self.held = held;
            self.scoped(branch.into_iter());
            if !branch.is_some_and(|it| self.jumps_away(it)) {
                ends.push(std::mem::take(&mut self.held));
            }
        }
        let changed = ends.into_iter().find(|end| *end != before);
        self.held = changed.unwrap_or(before);
        if !exits {
            self.tests.truncate(tests);
        }
    }

    fn repeat(&mut self, stmt: StmtId, condition: Option<ExprId>, body: StmtId) {
        let tests = self.tests.len();
        self.loops.push(self.file.range(stmt));
        condition.into_iter().for_each(|condition| self.condition(condition, true));
        self.stmt(body);
        self.loops.pop();
        self.tests.truncate(tests);
    }

    fn condition(&mut self, condition: ExprId, polling: bool) {
        let outer = std::mem::replace(&mut self.polling, polling);
        let sources = self.value(condition);
        self.tests.extend(sources.into_iter().filter(|it| !matches!(it, Source::Variable(_))));
        self.polling = outer;
    }

    fn jumps_away(&self, stmt: StmtId) -> bool {
        match &self.file[stmt].kind {
            StmtKind::Block(list) => list.last().is_some_and(|&last| self.jumps_away(last)),
            StmtKind::Return(_)
            | StmtKind::Throw(_)
            | StmtKind::Break(_)
            | StmtKind::Continue(_)
            | StmtKind::Goto(_) => true,
            _ => false,
        }
    }

    /// Evaluates `expr`, and gives the sources of its value.
    fn value(&mut self, expr: ExprId) -> Vec<Source> {
        let mark = self.log.len();
        self.expr(expr);
        self.since(mark)
    }

    fn since(&self, mark: usize) -> Vec<Source> {
        let mut sources = self.log[mark..].to_vec();
        sources.sort_unstable();
        sources.dedup();
        sources
    }

    fn take(&mut self, held: Held, expr: Option<ExprId>) {
        self.body.takings.push(Taking { held, expr, outer: self.held.clone() });
        self.held.push(held);
    }

    /// A body that releases a lock which it never took was called with it.
    fn release(&mut self, lock: lock::Lock) {
        let is_taken_here = self.body.takings.iter().any(|taking| taking.held.lock == lock);
        match self.held.iter().rposition(|held| held.lock == lock) {
            Some(at) => drop(self.held.remove(at)),
            None if !is_taken_here && lock.is_known() => self.body.assumed.push(Held::UNKNOWN),
            None => {}
        }
    }
}
