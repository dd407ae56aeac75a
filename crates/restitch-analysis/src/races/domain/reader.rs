//! Solves members on demand, callees first where their effect on locks may matter.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use restitch_ir::{ArgMode, ExprId, ExprKind, MethodIdx, Node, StmtKind, UnaryOp};
use rustc_hash::FxHashMap;

use super::record::Record;
use super::state::{Origin, Path, Value};
use super::{Hold, Locks, Surroundings};
use crate::body::{self, Var};
use crate::races::body::{Body, Return, Taking};
use crate::races::lock;
use crate::races::unit::outermost;
use crate::{FileId, MethodId, Project, Role, Semantics, Trait};

/// Through how many calls a lock is followed that one method takes and another releases.
const MAX_DEPTH: usize = 16;

pub(in crate::races) struct Reader<'a> {
    project: &'a Project,
    /// A member that is being read has no bodies yet, which cuts a recursion.
    members: RefCell<FxHashMap<MethodId, Rc<[Body]>>>,
    /// Whether the text of a member names an operation on a lock.
    names_locks: RefCell<FxHashMap<MethodId, bool>>,
    depth: Cell<usize>,
}

/// A member of a type, with what its graphs do not say of their expressions.
pub(super) struct Member<'a> {
    pub reader: &'a Reader<'a>,
    pub semantics: Semantics<'a>,
    /// The assignment, step or call that changes each target.
    pub actions: FxHashMap<ExprId, ExprId>,
    /// The `await` of each task.
    pub awaits: FxHashMap<ExprId, ExprId>,
    pub local_functions: Vec<MethodIdx>,
    /// It waits for several tasks at once.
    pub joins_tasks: bool,
}

impl<'a> Reader<'a> {
    pub(in crate::races) fn new(project: &'a Project) -> Self {
        Self {
            project,
            members: RefCell::default(),
            names_locks: RefCell::default(),
            depth: Cell::new(0),
        }
    }

    /// The bodies of the lambdas and local functions of `member` that do not run in place, and
    /// last its own.
    pub(in crate::races) fn bodies_of(&self, member: MethodId) -> Rc<[Body]> {
        if let Some(known) = self.members.borrow().get(&member) {
            return Rc::clone(known);
        }
        self.members.borrow_mut().insert(member, Rc::new([]));
        let mut bodies = Vec::new();
        if let Some(block) = self.project[member].body.filter(|_| !self.project[member].has_errors)
        {
            self.depth.set(self.depth.get() + 1);
            let read = Member::new(self, Semantics::of(self.project, member), block.into());
            read.local_functions
                .iter()
                .chain([&member.index])
                .for_each(|&it| read.solve(it, &mut bodies));
            self.depth.set(self.depth.get() - 1);
        }
        let bodies: Rc<[Body]> = bodies.into();
        self.members.borrow_mut().insert(member, Rc::clone(&bodies));
        bodies
    }

    /// The files that its answers depend on.
    pub(in crate::races) fn files(&self) -> Vec<FileId> {
        let (members, others) = (self.members.borrow(), self.names_locks.borrow());
        members.keys().chain(others.keys()).map(|it| it.file).collect()
    }

    /// Those of `callee`, if it is of the caller's class or may well wrap a lock.
    pub(super) fn summary(
        &self,
        caller: MethodId,
        callee: MethodId,
        by_reference: bool,
    ) -> Option<Rc<[Body]>> {
        let project = self.project;
        let home = |method| outermost(project, project.owner_of(method));
        let is_wanted = || {
            let is_guard = project.has_trait(project.return_type(callee).class, Trait::Closeable);
            home(caller) == home(callee)
                || by_reference
                || is_guard && self.depth.get() <= 2
                || self.names_lock_operation(callee)
        };
        let is_member = project[callee].parent.is_none();
        (is_member && self.depth.get() < MAX_DEPTH && is_wanted()).then(|| self.bodies_of(callee))
    }

    fn names_lock_operation(&self, method: MethodId) -> bool {
        *self.names_locks.borrow_mut().entry(method).or_insert_with(|| {
            let (file, mut found) = (self.project.file(method.file), false);
            let is_operation = |name| self.project.library().names_lock_operation(name);
            self.project[method].body.into_iter().for_each(|body| {
                file.walk(body, &mut |node| {
                    found |= matches!(node, Node::Expr(it) if matches!(&file[it].kind, ExprKind::Call(call) if is_operation(call.name)));
                    !found
                });
            });
            found
        })
    }
}

impl<'a> Member<'a> {
    fn new(reader: &'a Reader<'a>, semantics: Semantics<'a>, block: Node) -> Self {
        let file = semantics.file;
        let (actions, awaits) = Default::default();
        let mut member = Self {
            reader,
            semantics,
            actions,
            awaits,
            local_functions: Vec::new(),
            joins_tasks: false,
        };
        file.walk(block, &mut |node| {
            match node {
                Node::Expr(expr) => member.note(expr),
                Node::Stmt(stmt) => {
                    if let StmtKind::LocalFunction(index) = file[stmt].kind {
                        member.local_functions.push(index);
                    }
                }
            }
            true
        });
        member
    }

    fn note(&mut self, expr: ExprId) {
        let file = self.semantics.file;
        match &file[expr].kind {
            ExprKind::Assign { target, .. } => self.note_target(*target, expr),
            ExprKind::Unary { op, operand }
                if !matches!(
                    op,
                    UnaryOp::Not | UnaryOp::Negate | UnaryOp::AssertNotNull | UnaryOp::Other
                ) =>
            {
                self.note_target(*operand, expr);
            }
            ExprKind::Call(call) => {
                let library = self.semantics.project.library();
                self.joins_tasks |= library.lists(file.language(), Role::JoinsAll, &call.name);
                call.args
                    .iter()
                    .filter(|it| it.mode != ArgMode::Value)
                    .for_each(|it| self.note_target(it.value, expr));
                // The graph awaits the task itself, not its `ConfigureAwait`.
                if let (Some(&wait), Some(task)) = (self.awaits.get(&expr), call.receiver) {
                    self.awaits.insert(file.peel(task), wait);
                }
            }
            ExprKind::Await(task) => _ = self.awaits.insert(file.peel(*task), expr),
            _ => {}
        }
    }

    fn note_target(&mut self, target: ExprId, action: ExprId) {
        let (file, target) = (self.semantics.file, self.semantics.file.peel(target));
        self.actions.insert(target, action);
        if let ExprKind::Tuple(parts) = &file[target].kind {
            parts.iter().for_each(|&part| self.note_target(part, action));
        }
    }

    pub(super) fn graph(&self, index: MethodIdx) -> Option<body::Body> {
        body::Body::with(&self.semantics, MethodId { index, ..self.semantics.member })
    }

    fn solve(&self, index: MethodIdx, finished: &mut Vec<Body>) {
        let Some(graph) = self.graph(index) else { return };
        let (project, file) = (self.semantics.project, self.semantics.file);
        let mut record = Record::new(graph.method);
        let monitor = lock::of_method(project, graph.method);
        record.body.takings.extend(monitor.map(|held| Taking {
            held,
            expr: None,
            outer: Vec::new(),
        }));
        let own: Vec<Hold> = monitor.into_iter().map(Hold::from).collect();
        let mut entry = Path::entering(&graph, &own, &mut record);
        (0..file[index].params.len())
            .map(Var::param)
            .for_each(|var| entry[var].origin = Origin::Input(var));
        let returns = Locks::run(self, &graph, &mut record, entry, Surroundings::default());
        for (_, result) in &returns {
            let sources = record.sources(result.sources).to_vec();
            record.body.results.push(sources);
        }
        record.body.returns = net_effects(&returns, own.len());
        for closure in std::mem::take(&mut record.closures) {
            closure.later.into_iter().for_each(|edge| record.edge(edge));
            if let (ExprKind::Lambda(lambda), None) = (&file[closure.expr].kind, closure.inlined)
                && !finished.iter().any(|it| it.method.index == *lambda)
            {
                self.solve(*lambda, finished);
            }
        }
        finished.push(record.body);
    }
}

/// The ways in which a body leaves the locks, apart from the first `own`. Empty if as it found them.
fn net_effects(returns: &[(Path, Value)], own: usize) -> Vec<Return> {
    let mut effects: Vec<Return> = Vec::new();
    for (path, result) in returns {
        let taken = path.held.iter().skip(own).map(|&it| Hold { scope: None, ..it }).collect();
        let effect = Return { truth: result.truth, taken, released: path.released.to_vec() };
        if !effects.contains(&effect) {
            effects.push(effect);
        }
    }
    // `if (shared) lock(); ..; if (shared) unlock();` does both on paths that no run takes.
    let does_both = effects.iter().any(|it| !it.released.is_empty())
        && effects.iter().any(|it| !it.taken.is_empty());
    let is_neutral = effects.iter().all(|it| it.taken.is_empty() && it.released.is_empty());
    if is_neutral || does_both && effects.len() > 1 { Vec::new() } else { effects }
}
