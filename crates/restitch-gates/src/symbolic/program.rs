//! The bodies of one snapshot, each lowered once.

use std::rc::Rc;

use restitch_analysis::body::{Body, End, Op};
use restitch_analysis::{Analysis, MethodId, Semantics, Target};
use restitch_core::TextRange;
use restitch_ir::{ExprId, ExprKind, MethodKind, Modifiers, Name, Node, StmtKind, UnaryOp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Code;

/// Through how many calls the fields that a method assigns are collected.
const MAX_CALLS: usize = 2;

pub(crate) struct Program<'a> {
    pub(crate) analysis: &'a Analysis,
    routines: FxHashMap<MethodId, Option<Rc<Routine<'a>>>>,
    assigned: FxHashMap<(MethodId, usize), Rc<FxHashSet<Name>>>,
}

/// A body, with what its execution looks up.
pub(crate) struct Routine<'a> {
    pub(crate) body: Body,
    pub(crate) semantics: Semantics<'a>,
    pub(crate) analysis: &'a Analysis,
    /// For each block, the number of loops around it.
    pub(super) loops: Vec<u8>,
    /// The expressions whose values are not used.
    pub(super) discarded: FxHashSet<ExprId>,
    /// The conditions of `assert` statements, which users do not run.
    pub(super) assertions: Vec<TextRange>,
}

impl<'a> Program<'a> {
    pub(crate) fn new(analysis: &'a Analysis) -> Self {
        Self { analysis, routines: FxHashMap::default(), assigned: FxHashMap::default() }
    }

    pub(crate) fn routine(&mut self, method: MethodId) -> Option<Rc<Routine<'a>>> {
        let analysis = self.analysis;
        self.routines
            .entry(method)
            .or_insert_with(|| Routine::of(analysis, method).map(Rc::new))
            .clone()
    }

    pub(super) fn assigns(&mut self, method: MethodId, field: Name) -> bool {
        self.assigned_by(method, MAX_CALLS).contains(&field)
    }

    fn assigned_by(&mut self, method: MethodId, calls: usize) -> Rc<FxHashSet<Name>> {
        if let Some(known) = self.assigned.get(&(method, calls)) {
            return known.clone();
        }
        let (routine, mut names) = (self.routine(method), FxHashSet::default());
        for (_, instr) in routine.iter().flat_map(|it| it.body.instrs()) {
            match &instr.op {
                Op::Store { to, .. } => _ = names.insert(to.name),
                Op::Call(call) if calls > 0 => match call.target {
                    Target::Method(callee) if callee.file == method.file => {
                        names.extend(self.assigned_by(callee, calls - 1).iter());
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        self.assigned.entry((method, calls)).or_insert(Rc::new(names)).clone()
    }
}

impl<'a> Routine<'a> {
    /// A store stands at its target, which tells a reader less than the assignment around it.
    pub(crate) fn code_of(&self, expr: ExprId) -> Code<'a> {
        let file = self.semantics.file;
        let is_stored = |it: &ExprId| match file[*it].kind {
            ExprKind::Assign { target, .. } | ExprKind::Unary { operand: target, .. } => {
                target == expr
            }
            _ => false,
        };
        let steps = self.body.instrs().map(|it| it.1.expr);
        let whole = self.discarded.iter().copied().chain(steps).find(is_stored);
        Code { file, range: file.range(whole.unwrap_or(expr)) }
    }

    /// A lambda such as `x -> count++`, which has a value though it is run for its effect.
    pub(crate) fn is_action(&self) -> bool {
        let file = self.semantics.file;
        let changes = |expr: ExprId| {
            matches!(
                file[expr].kind,
                ExprKind::Assign { .. }
                    | ExprKind::Unary { op: UnaryOp::PostIncrement | UnaryOp::PostDecrement, .. }
            )
        };
        let mut ends = self.body.blocks.iter().map(|block| &block.end);
        file[self.body.method.index].kind == MethodKind::Lambda
            && ends.any(
                |end| matches!(*end, End::Return { value: Some((_, expr)), .. } if changes(expr)),
            )
    }

    pub(crate) fn is_async(&self) -> bool {
        self.semantics.project[self.body.method].modifiers.has(Modifiers::ASYNC)
    }

    fn of(analysis: &'a Analysis, method: MethodId) -> Option<Self> {
        let project = analysis.project();
        let statements = project[method].body?;
        let semantics = Semantics::of(project, method);
        let (body, file) = (Body::with(&semantics, method)?, semantics.file);

        let mut last_of_loop = FxHashMap::default();
        for id in body.block_ids() {
            last_of_loop
                .extend(body[id].end.successors().filter(|&it| it <= id).map(|it| (it, id)));
        }
        let mut loops = vec![0_u8; body.blocks.len()];
        for (head, last) in last_of_loop {
            loops[head.index()..=last.index()].iter_mut().for_each(|it| *it = it.saturating_add(1));
        }

        let mut discarded = FxHashSet::default();
        file.walk(statements, &mut |node| {
            let Node::Stmt(stmt) = node else { return true };
            let awaited = |&expr: &ExprId| {
                if let ExprKind::Await(task) = file[expr].kind { task } else { expr }
            };
            match &file[stmt].kind {
                StmtKind::Expr(expr) => _ = discarded.insert(awaited(expr)),
                StmtKind::For(parts) => discarded.extend(parts.update.iter().map(awaited)),
                _ => {}
            }
            true
        });
        let asserted = body.instrs().filter(|it| matches!(it.1.op, Op::AssertionFails));
        let assertions = asserted.map(|it| file.range(it.1.expr)).collect();
        Some(Self { body, semantics, analysis, loops, discarded, assertions })
    }
}
