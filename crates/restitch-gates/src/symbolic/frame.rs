//! The domain: how the paths of one body fork, throw and end.

use std::rc::Rc;

use restitch_analysis::body::{self, Instr, Op, Point, Var};
use restitch_analysis::solver::{Domain, Exit, solve};
use restitch_analysis::{Class, Target};
use restitch_core::TextRange;
use restitch_ir::{ExprId, ExprKind, File, Modifiers, Name};
use smallvec::{SmallVec, smallvec};

use super::models::simple_name;
use super::{Code, Depth, End, EventKind, Fault, Head, Path, Routine, Run, Term, Terms};

/// Past so many forks, a path forks only at a branch where none has yet.
const MAX_FORKS: usize = 96;

pub(super) struct Frame<'f, 'r, 'a> {
    pub(super) run: &'f mut Run<'r, 'a>,
    pub(super) routine: Rc<Routine<'a>>,
    pub(super) caller: Caller<'a>,
    /// The instruction that is being executed.
    pub(super) at: Point,
    pub(super) code: Code<'a>,
    exits: Vec<Path<'a>>,
}

/// What an inlined body inherits from the call.
#[derive(Clone, Copy, Default)]
pub(super) struct Caller<'a> {
    pub(super) code: Option<Code<'a>>,
    pub(super) calls: u8,
    pub(super) loops: u8,
    pub(super) has_handler: bool,
    pub(super) is_model: bool,
    /// It takes constant time, however its model is written.
    pub(super) is_amortized: bool,
}

pub(super) type Forks<'a> = SmallVec<[(bool, Path<'a>); 2]>;

impl<'f, 'r, 'a> Frame<'f, 'r, 'a> {
    /// The paths that leave `routine`, which `path` enters with its variables set.
    pub(super) fn run(
        run: &'f mut Run<'r, 'a>,
        routine: Rc<Routine<'a>>,
        caller: Caller<'a>,
        mut path: Path<'a>,
    ) -> Vec<Path<'a>> {
        let (project, method) = (routine.semantics.project, routine.body.method);
        let (code, at) = (path.last, Point { block: body::BlockId::new(0), index: 0 });
        let mut frame = Self { run, routine: routine.clone(), caller, at, code, exits: Vec::new() };
        let modifiers = project[method].modifiers;
        let monitor = modifiers.has(Modifiers::SYNCHRONIZED).then(|| {
            let object = match modifiers.has(Modifiers::STATIC) {
                true => frame.terms().constant(project[project.owner_of(method)].name),
                false => path.vars[0],
            };
            frame.terms().make(Head::Monitor, &[object])
        });
        monitor.into_iter().for_each(|monitor| path.lock(monitor, None, code));
        let is_complete = solve(&routine.body, &mut frame, path);
        frame.run.machine.is_complete &= is_complete;
        for path in &mut frame.exits {
            monitor.into_iter().for_each(|monitor| path.unlock(monitor));
        }
        frame.exits
    }

    pub(super) fn terms(&mut self) -> &mut Terms {
        &mut self.run.machine.terms
    }

    pub(super) fn head(&self, term: Term) -> Head {
        self.run.machine.terms.head(term)
    }

    pub(super) fn file(&self) -> &'a File {
        self.routine.semantics.file
    }

    pub(super) fn loops(&self) -> u8 {
        self.caller.loops.saturating_add(self.routine.loops[self.at.block.index()])
    }

    pub(super) fn has_handler(&self) -> bool {
        self.caller.has_handler || self.routine.body[self.at.block].handler.is_some()
    }

    fn stand_at(&mut self, at: Point, range: TextRange) {
        self.at = at;
        self.code = self.caller.code.unwrap_or(Code { file: self.file(), range });
    }

    /// `path` where `test` holds, and where it does not.
    pub(super) fn fork(&mut self, test: Term, mut path: Path<'a>) -> Forks<'a> {
        let run = &mut *self.run;
        let terms = &mut run.machine.terms;
        if let Some(holds) = path.condition.decides(terms, test) {
            return smallvec![(holds, path)];
        }
        run.forks += 1;
        let is_first = run.forked.insert((self.code.range, self.routine.body.method, self.at));
        if !is_first && run.forks > MAX_FORKS {
            run.machine.is_complete = false;
            let holds =
                terms.head(test) != Head::Throws && run.forks.count_ones().is_multiple_of(2);
            path.condition.assume(terms, test, holds);
            return smallvec![(holds, path)];
        }
        let mut other = path.clone();
        path.condition.assume(terms, test, true);
        other.condition.assume(terms, test, false);
        smallvec![(true, path), (false, other)]
    }

    /// Adds the path on which `effect` throws to `out`, if a handler on either side could tell.
    pub(super) fn may_throw(
        &mut self,
        effect: Term,
        path: Path<'a>,
        out: &mut Vec<Path<'a>>,
    ) -> Option<Path<'a>> {
        let test = self.terms().make(Head::Throws, &[effect]);
        if !self.has_handler() && path.condition.decides(&self.run.machine.terms, test).is_none() {
            return Some(path);
        }
        let mut going = None;
        for (throws, path) in self.fork(test, path) {
            if throws { out.push(self.thrown_by(effect, path)) } else { going = Some(path) }
        }
        going
    }

    pub(super) fn thrown_by(&mut self, cause: Term, mut path: Path<'a>) -> Path<'a> {
        (path.end, path.last) =
            (End::Throw(self.terms().make(Head::Exception, &[cause])), self.code);
        path
    }

    /// The value of `expr`, in `var`, is dereferenced, or else passed to `callee`. At a finding's
    /// site it may be null, and the path goes on to show what the code meant to do with it.
    pub(super) fn use_value(
        &mut self,
        (var, expr): (Var, ExprId),
        callee: Option<Name>,
        mut path: Path<'a>,
        out: &mut Vec<Path<'a>>,
    ) {
        let (file, value) = (self.file(), path.current(path.vars[var.index()]));
        let mut range = file.range(file.peel(expr));
        // No expression stands for the event in `Changed(x)`.
        if let (ExprKind::Call(call), Target::Field(_)) =
            (&file[expr].kind, self.routine.semantics.target(expr))
        {
            range.end = call.name_range.end;
        }
        let code = self.caller.code.unwrap_or(Code { file, range });
        path.note(EventKind::Use(callee), value, code);
        if path.fault.is_none() && self.is_site(expr, callee.is_none()) {
            let (event, is_null) =
                (path.events.len() - 1, self.terms().make(Head::IsNull, &[value]));
            let after_test = self.was_tested(value, &path);
            path.note(EventKind::Site, value, code);
            if self.repeats_tested_call(value, &path) {
                path.note(EventKind::Repeated, value, code);
            }
            for (is_null, mut path) in self.fork(is_null, path) {
                if is_null && self.head(value) == Head::Null {
                    path.vars[var.index()] = self.terms().make(Head::Missing, &[]);
                }
                let value = path.vars[var.index()];
                path.fault = is_null.then_some(Fault { value, event, after_test });
                out.push(path);
            }
            return;
        }
        match (callee, path.condition.is_null(self.terms(), value), path.fault) {
            (Some(_), ..) => {}
            (None, false, _) => path.condition.assume_not_null(self.terms(), value),
            (None, true, None) => (path.end, path.last) = (End::Null, code),
            (None, true, Some(fault)) => path.vars[var.index()] = fault.value,
        }
        out.push(path);
    }

    fn is_site(&self, expr: ExprId, is_dereferenced: bool) -> bool {
        let file = self.file();
        let ranges = [file.range(expr), file.range(file.peel(expr))];
        self.run.side.null_sites.iter().any(|site| {
            let is_here = match site.is_exact {
                true => ranges.contains(&site.place.range),
                false => is_dereferenced && site.place.range.contains(ranges[1]),
            };
            is_here && !self.caller.is_model && site.place.file == file.path()
        })
    }

    fn was_tested(&self, value: Term, path: &Path<'a>) -> bool {
        let test = self.run.machine.terms.find(Head::IsNull, &[value]);
        path.events_of(EventKind::Test).any(|event| Some(event.term) == test)
    }

    /// As in `if (queue.poll() != null) use(queue.poll())`.
    fn repeats_tested_call(&self, value: Term, path: &Path<'a>) -> bool {
        let terms = &self.run.machine.terms;
        let Head::Call(name, count @ 1..) = terms.head(value) else { return false };
        terms
            .find(Head::Call(name, count - 1), terms.args(value))
            .is_some_and(|it| self.was_tested(it, path))
    }

    /// Makes a truth value a constant, so that `a.ok()` equals `a != null && a.ok()`.
    fn settle(&mut self, var: Var, paths: Vec<Path<'a>>) -> Vec<Path<'a>> {
        let mut settled = Vec::new();
        for path in paths {
            for (holds, mut path) in self.fork(path.vars[var.index()], path) {
                path.vars[var.index()] = self.terms().int(holds.into());
                settled.push(path);
            }
        }
        settled
    }

    fn settles(&self, class: Class) -> bool {
        self.run.depth == Depth::Library && class == self.routine.semantics.basics().boolean
    }
}

impl<'a> Domain for Frame<'_, '_, 'a> {
    type State = Path<'a>;

    const ROUNDS: u32 = 5;
    const MAX_STATES: usize = usize::MAX;

    fn execute(
        &mut self,
        at: Point,
        instr: &Instr,
        states: &mut Vec<Path<'a>>,
        thrown: &mut Vec<Path<'a>>,
    ) {
        let machine = &mut *self.run.machine;
        machine.fuel = machine.fuel.saturating_sub(states.len());
        if machine.fuel == 0 {
            machine.is_complete = false;
            return states.clear();
        }
        self.stand_at(at, self.file().range(instr.expr));
        states.iter_mut().for_each(|path| path.steps += 1);
        if self.routine.assertions.iter().any(|it| it.contains(self.file().range(instr.expr))) {
            let truth = self.terms().int(1);
            let result = instr.op.result().map(Var::index);
            return states
                .iter_mut()
                .for_each(|path| result.into_iter().for_each(|to| path.vars[to] = truth));
        }
        let mut paths = std::mem::take(states);
        match &instr.op {
            Op::Call(call) => {
                for arg in &call.args {
                    if self.settles(arg.class) && arg.mode == restitch_ir::ArgMode::Value {
                        paths = self.settle(arg.var, paths);
                    }
                    for path in std::mem::take(&mut paths) {
                        self.use_value((arg.var, arg.expr), Some(call.name), path, &mut paths);
                    }
                }
            }
            &Op::Store { value, .. }
                if self.settles(self.routine.semantics.class_of(instr.expr)) =>
            {
                paths = self.settle(value, paths);
            }
            _ => {}
        }
        paths.into_iter().for_each(|path| self.step(instr, path, states));
        for mut path in states.extract_if(.., |path| path.end != End::Running) {
            if let End::Throw(exception) = path.end {
                (path.end, path.exception) = (End::Running, Some(exception));
                thrown.push(path);
            } else {
                self.exits.push(path);
            }
        }
    }

    fn branch(&mut self, at: Point, test: Var, mut path: Path<'a>) -> [Option<Path<'a>>; 2] {
        if let body::End::Branch { condition, .. } = self.routine.body[at.block].end {
            self.stand_at(at, self.file().range(condition));
        }
        let (test, mut sides) = (path.vars[test.index()], [None, None]);
        if !matches!(self.head(test), Head::Int(_)) {
            path.note(EventKind::Test, test, self.code);
        }
        for (holds, path) in self.fork(test, path) {
            sides[usize::from(!holds)] = Some(path);
        }
        sides
    }

    fn catch(&mut self, classes: &[Class], mut path: Path<'a>) -> [Option<Path<'a>>; 2] {
        let project = self.routine.semantics.project;
        let names: Vec<_> = classes.iter().filter_map(|&it| simple_name(project, it)).collect();
        let terms = &mut self.run.machine.terms;
        let exception = path.exception.unwrap_or_else(|| terms.null());
        let mut is_of = |name: Name| {
            let test = terms.make(Head::IsType(name), &[exception]);
            path.condition.decides(terms, test) == Some(true)
        };
        if names.is_empty() || names.iter().any(|&name| is_of(name)) {
            return [Some(path), None];
        }
        let either: Vec<_> = names.iter().map(Name::as_str).collect();
        let test = terms.make(Head::IsType(either.join("|").into()), &[exception]);
        let mut passed = path.clone();
        let is_caught = path.condition.decides(terms, test);
        path.condition.assume(terms, test, true);
        passed.condition.assume(terms, test, false);
        [(is_caught != Some(false)).then_some(path), (is_caught != Some(true)).then_some(passed)]
    }

    fn throw(&mut self, at: Point, path: &mut Path<'a>) {
        let body::End::Throw { value: Some(var), class, at: range } =
            self.routine.body[at.block].end
        else {
            return;
        };
        self.stand_at(at, range);
        let (project, exception) = (self.routine.semantics.project, path.vars[var.index()]);
        if path.exception.replace(exception) != Some(exception) {
            path.last = self.code;
        }
        for name in project.lineage(class).iter().filter_map(|&it| simple_name(project, it)) {
            let test = self.terms().make(Head::IsType(name), &[exception]);
            path.condition.assume(self.terms(), test, true);
        }
    }

    fn exit(&mut self, at: Point, how: Exit, mut path: Path<'a>) {
        let (project, method) = (self.routine.semantics.project, self.routine.body.method);
        path.end = match (how, &self.routine.body[at.block].end) {
            (Exit::Return, &body::End::Return { value, at: range }) => {
                self.stand_at(at, range);
                path.last = self.code;
                let mut paths = vec![path];
                let is_truth = |expr| {
                    self.settles(project.return_type(method).class)
                        || self.settles(self.routine.semantics.class_of(expr))
                };
                if let Some((var, _)) = value.filter(|it| self.caller.calls == 0 && is_truth(it.1))
                {
                    paths = self.settle(var, paths);
                }
                for mut path in paths {
                    path.end = End::Return(value.map(|(var, _)| path.vars[var.index()]));
                    self.exits.push(path);
                }
                return;
            }
            (Exit::Exception, _) => {
                End::Throw(path.exception.unwrap_or_else(|| self.terms().null()))
            }
            _ => End::Cut,
        };
        self.run.machine.is_complete &= how != Exit::Lost;
        self.exits.push(path);
    }

    fn join(&mut self, _at: Point, _paths: &mut Vec<Path<'a>>) -> bool {
        true
    }
}
