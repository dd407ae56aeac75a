//! Locks and accesses, as a domain of the solver, in the manner of RacerD but with the identity of
//! each lock. Paths are kept apart for as long as they hold different locks, so that the result of
//! a `tryLock` still says, wherever it is tested, whether the lock is held.

mod accesses;
mod calls;
mod locking;
mod loops;
mod reader;
mod record;
mod state;
mod threads;

use restitch_core::TextRange;
use restitch_ir::{BinaryOp, ExprId, ExprKind, File};

use self::loops::Loops;
use self::reader::Member;
pub(super) use self::reader::Reader;
use self::record::Record;
pub(super) use self::state::Hold;
use self::state::{Origin, Path, Sources, Value};
use super::body::Source;
use crate::body::{self, BlockId, ControlFlow, End, Instr, Op, Point, Var};
use crate::solver::{self, Domain, Exit};
use crate::{Project, Semantics};

/// Paths that hold more different sets of locks are merged.
const MAX_PATHS: usize = 8;
/// Of the branches that decide on a step, the nearest are kept.
const MAX_TESTS: usize = 24;

/// The run of one graph. A lambda that runs in place has its own, and adds to the same record.
struct Locks<'a> {
    project: &'a Project,
    file: &'a File,
    semantics: &'a Semantics<'a>,
    member: &'a Member<'a>,
    graph: &'a body::Body,
    flow: ControlFlow<'a>,
    loops: Loops<'a>,
    record: &'a mut Record,
    /// What the test of each block is computed from.
    tested: Vec<Sources>,
    /// The values that the graph disposes of.
    resources: Vec<ExprId>,
    outer: Surroundings,
    returns: Vec<(Path, Value)>,
}

/// What the method around a lambda that runs in place adds to each of its steps.
#[derive(Clone, Default)]
struct Surroundings {
    tests: Vec<Source>,
    repeated: Option<TextRange>,
}

impl<'a> Locks<'a> {
    /// Gives the paths that return, each with its result.
    fn run(
        member: &'a Member<'a>,
        graph: &'a body::Body,
        record: &'a mut Record,
        entry: Path,
        outer: Surroundings,
    ) -> Vec<(Path, Value)> {
        let disposals = graph.instrs().filter(|(_, it)| matches!(it.op, Op::Dispose { .. }));
        let mut locks = Self {
            project: member.semantics.project,
            file: member.semantics.file,
            semantics: &member.semantics,
            member,
            graph,
            flow: ControlFlow::of(graph),
            loops: Loops::of(graph),
            record,
            tested: vec![Sources::NONE; graph.blocks.len()],
            resources: disposals.map(|(_, it)| it.expr).collect(),
            outer,
            returns: Vec::new(),
        };
        solver::solve(graph, &mut locks, entry);
        locks.returns
    }

    /// Moves `path` past `instr`. Where a lock may or may not be taken, it adds the other paths.
    fn step(&mut self, at: Point, instr: &Instr, path: &mut Path, forks: &mut Vec<Path>) {
        let expr = instr.expr;
        let value = match instr.op {
            Op::Call(ref call) => return self.call(at, expr, call, path, forks),
            Op::Set { to, value } => self.set(at, expr, to, value, path),
            Op::Load { from, .. } => self.load(at, expr, from, path),
            Op::Store { to, value } => return self.store(at, expr, to, value, path),
            Op::StoreElement { array, value, .. } => {
                return self.store_element(at, expr, array, value, path);
            }
            Op::LoadElement { array: of, .. } | Op::Next { of, .. } | Op::Query { of, .. } => {
                let read = self.look_into(at, of, self.object_of(expr, &instr.op), expr, path);
                let operands = self.operands(&instr.op, path);
                Value::computed(self.record.union(operands, read))
            }
            Op::Closure(ref closure) => self.closure(at, expr, closure, path),
            Op::Cast { value, .. } | Op::As { value, .. } => path[value],
            Op::Lock(monitor) => return self.enter(expr, monitor, path),
            Op::Unlock(_) => return path.held.retain(|hold| hold.scope != Some(expr)),
            Op::Dispose { value, .. } => return path.leave_scope(expr, path[value]),
            Op::HandOver { value, .. } => return path.publish(path[value]),
            Op::AssertionFails => return self.mark_assertion(expr),
            Op::HasNext { .. } => Value::default(),
            Op::Compose { ref parts, .. } => {
                parts.iter().for_each(|&part| path.publish(path[part]));
                Value::computed(self.operands(&instr.op, path))
            }
            Op::IsNull { value, .. } => {
                path[value].made_by().into_iter().for_each(|load| self.record.mark_null_test(load));
                Value::computed(path[value].sources)
            }
            Op::Compare { op: op @ (BinaryOp::Eq | BinaryOp::Ne), left, right, .. } => {
                let sides = path[left].truth.zip(path[right].truth);
                let truth = sides.map(|(a, b)| (a == b) == (op == BinaryOp::Eq));
                Value { truth, ..Value::computed(self.operands(&instr.op, path)) }
            }
            Op::Unary { .. } | Op::Binary { .. } | Op::Compare { .. } | Op::IsType { .. } => {
                Value::computed(self.operands(&instr.op, path))
            }
            Op::Dereference { .. } | Op::Vouch(_) => return,
        };
        instr.op.result().into_iter().for_each(|to| path[to] = value);
    }

    fn set(
        &mut self,
        at: Point,
        expr: ExprId,
        to: Var,
        given: body::Value,
        path: &mut Path,
    ) -> Value {
        let mut value = match given {
            body::Value::Copy(from) => path[from],
            body::Value::Shared(from) => Value { truth: None, ..path[from] },
            body::Value::Int(number @ (0 | 1)) => {
                Value { truth: Some(number == 1), ..Value::default() }
            }
            body::Value::Constant(_) => Value::from(expr),
            _ => Value::default(),
        };
        // The value of `a ? b : c`, or of a condition, also depends on the tests inside it.
        let range = self.file.range(expr);
        for &block in &path.tests {
            if range.contains(self.condition_of(block)) {
                value.sources = self.record.union(value.sources, self.tested[block.index()]);
            }
        }
        if let body::Value::Copy(from) | body::Value::Shared(from) = given {
            value = self.read_captured(at, expr, from, value, path);
            self.open_scope(expr, to, value, path);
        }
        if let Some(local) = self.graph.local_of(to) {
            self.write_captured(at, expr, local, value, path);
            value.sources = self.record.with(value.sources, Source::Variable(local));
        }
        value
    }

    fn operands(&mut self, op: &Op, path: &Path) -> Sources {
        let mut sources = Sources::NONE;
        op.for_each_read(|var| sources = self.record.union(sources, path[var].sources));
        sources
    }

    /// The expression whose contents `op` reads, which stands at `expr`.
    fn object_of(&self, expr: ExprId, op: &Op) -> ExprId {
        match (&self.file[expr].kind, op) {
            (_, Op::Next { .. }) => expr,
            (
                ExprKind::Index { object, .. }
                | ExprKind::Member { object, .. }
                | ExprKind::Query { source: object, .. },
                _,
            ) => *object,
            _ => expr,
        }
    }

    fn condition_of(&self, block: BlockId) -> TextRange {
        match self.graph[block].end {
            End::Branch { condition, .. } => self.file.range(condition),
            _ => TextRange::default(),
        }
    }

    /// What decides that `at` is reached.
    fn tests(&self, at: Point, path: &Path) -> Vec<Source> {
        let earlier = path.tests.iter().filter(|&&block| block < at.block);
        let own = earlier.flat_map(|block| self.record.sources(self.tested[block.index()]));
        let own = own.filter(|source| !matches!(source, Source::Variable(_)));
        self.outer.tests.iter().chain(own).copied().collect()
    }

    /// The variables on which the branch after `at` may turn. Paths that know them to differ stay
    /// apart until then, if there is room, so that a condition and its stored value are one test.
    fn about_to_test(&self, at: Point, paths: usize) -> Vec<Var> {
        let (block, mut read) = (&self.graph[at.block], Vec::new());
        if let End::Branch { test, .. } = block.end
            && (2..=MAX_PATHS).contains(&paths)
            && !self.loops.starts_at(at.block)
        {
            read.push(test);
            for instr in block.instrs[at.index as usize..].iter().rev() {
                if let Some(written) = read.iter().position(|&var| instr.op.writes(var)) {
                    read.swap_remove(written);
                    instr.op.for_each_read(|var| read.push(var));
                }
            }
        }
        read
    }

    /// A `catch` is entered from anywhere in its `try`, and a clean-up from a step that can fail.
    fn may_throw(&self, at: Point, instr: &Instr) -> bool {
        let Some(handler) = self.graph[at.block].handler else { return false };
        match &instr.op {
            Op::Call(call) if self.can_fail(call) => true,
            _ => at.index == 0 && matches!(self.graph[handler].end, End::Catch { .. }),
        }
    }
}

impl Domain for Locks<'_> {
    type State = Path;

    /// No constant is carried into a loop, so the first round reaches all its code. The second
    /// brings the locks that the first left held.
    const ROUNDS: u32 = 2;
    const MAX_STATES: usize = MAX_PATHS;

    fn execute(&mut self, at: Point, instr: &Instr, paths: &mut Vec<Path>, thrown: &mut Vec<Path>) {
        if self.may_throw(at, instr) {
            thrown.extend(paths.iter().cloned());
        }
        let mut forks = Vec::new();
        paths.iter_mut().for_each(|path| self.step(at, instr, path, &mut forks));
        paths.append(&mut forks);
    }

    fn branch(&mut self, at: Point, test: Var, mut path: Path) -> [Option<Path>; 2] {
        let (block, Value { sources, truth, .. }) = (at.block, path[test]);
        if sources != Sources::NONE {
            self.tested[block.index()] = self.record.union(self.tested[block.index()], sources);
            path.tests.retain(|&mut earlier| earlier != block);
            path.tests.push(block);
            if path.tests.len() > MAX_TESTS {
                path.tests.remove(0);
            }
        }
        if let Some(head) = self.loops.left_by(block) {
            let inside = path.tests.iter().filter(|&&it| it >= head);
            inside.for_each(|it| self.record.mark_polled(self.tested[it.index()]));
        }
        let side = |mut path: Path, holds: bool| {
            path[test].truth = Some(holds);
            (truth != Some(!holds)).then_some(path)
        };
        [side(path.clone(), true), side(path, false)]
    }

    fn exit(&mut self, at: Point, how: Exit, path: Path) {
        if how == Exit::Return {
            let result = self.graph[at.block].end.reads().map(|var| path[var]);
            self.returns.push((path, result.unwrap_or_default()));
        }
    }

    fn join(&mut self, at: Point, paths: &mut Vec<Path>) -> bool {
        let mut kept: Vec<Path> = Vec::new();
        let tested = self.about_to_test(at, paths.len());
        for path in paths.drain(..) {
            let goes_alike = |it: &Path| tested.iter().all(|&var| it[var].truth == path[var].truth);
            let alike = kept.iter().position(|it| it.holds_as(&path) && goes_alike(it));
            match alike.or(kept.len().checked_sub(1).filter(|_| kept.len() >= MAX_PATHS)) {
                Some(position) => kept[position].merge(&path, self.record),
                None => kept.push(path),
            }
        }
        let is_alone = kept.len() == 1;
        for path in &mut kept {
            path.tests.retain(|&mut block| {
                block >= at.block || !self.flow.post_dominates(at, self.graph.end_of(block))
            });
            if is_alone && at.index == 0 && self.loops.starts_at(at.block) {
                path.vars.iter_mut().for_each(|value| value.truth = None);
            }
        }
        *paths = kept;
        true
    }

    fn weight(&self, path: &Path) -> usize {
        path.vars.len() / 128
    }
}

impl Path {
    /// The start of `graph`, under the locks `held`.
    fn entering(graph: &body::Body, held: &[Hold], record: &mut Record) -> Self {
        let mut path = Self {
            vars: vec![Value::default(); graph.var_count],
            held: held.into(),
            ..Self::default()
        };
        path[Var::THIS].origin = Origin::Input(Var::THIS);
        for &(var, local) in &graph.locals {
            path[var].sources = record.with(Sources::NONE, Source::Variable(local));
        }
        path
    }
}
