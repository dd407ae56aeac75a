//! The domain that the solver runs: the steps of one instruction, joins and exits.

use restitch_analysis::body::{Body, CallForm, End, Instr, Op, Point, Var};
use restitch_analysis::solver::{Domain, Exit, solve};
use restitch_analysis::{Project, Semantics, Target, Trait};
use restitch_ir::{ExprId, ExprKind, File, Modifiers, ParamMode};

use super::callees::Callees;
use super::state::{State, Value};
use super::{Escape, Reach, Route, Tie, Watch, is_scalar};
use crate::fault_text::quote;
use crate::resource_leak::resource::Holder;

pub(super) struct Walker<'a, 'w> {
    pub(super) callees: &'w mut Callees<'a>,
    pub(super) project: &'a Project,
    pub(super) file: &'a File,
    pub(super) semantics: &'w Semantics<'a>,
    pub(super) body: &'w Body,
    pub(super) watch: &'w Watch,
    pub(super) reach: Reach,
    is_complete: bool,
}

impl Domain for Walker<'_, '_> {
    type State = State;

    const ROUNDS: u32 = 32;

    fn execute(
        &mut self,
        at: Point,
        instr: &Instr,
        states: &mut Vec<State>,
        thrown: &mut Vec<State>,
    ) {
        let source = self.file.range(instr.expr);
        for state in states {
            self.arrive(at, source, state);
            let unflushed = state.unflushed;
            let value = self.evaluate(instr, state);
            self.note_use(instr, value, state);
            if self.watch.plan.settled_by.contains(&instr.expr) && settles(&instr.op) {
                state.settle();
            }
            if self.may_throw(instr, state) {
                thrown.push(self.failed(source, self.interrupted(instr, unflushed, state)));
            }
            if let Some(to) = instr.op.result() {
                let value = self.acquire(instr, value, state);
                self.write(instr.expr, to, value, state);
            }
        }
    }

    /// Nothing is open where the holder is null.
    fn branch(&mut self, at: Point, test: Var, state: State) -> [Option<State>; 2] {
        let mut if_true = state.clone();
        if let (Some(&Instr { op: Op::IsNull { to, value, .. }, .. }), Some(local)) =
            (self.body[at.block].instrs.last(), self.watch.holder.and_then(Holder::local))
            && to == test
            && self.body.local_of(value) == Some(local)
        {
            if_true.settle();
            if_true.set(value, Value::default());
        }
        [Some(if_true), Some(state)]
    }

    fn throw(&mut self, at: Point, state: &mut State) {
        let End::Throw { value, at: source, .. } = self.body[at.block].end else { return };
        self.arrive(at, source, state);
        let tie = value.map_or(Tie::None, |thrown| state.tie(thrown));
        self.escape_somewhere(tie.at_most_possible(), "an exception carries it to its handler");
        *state = self.failed(source, state.clone());
    }

    fn exit(&mut self, at: Point, how: Exit, mut state: State) {
        match (how, &self.body[at.block].end) {
            (Exit::Return, &End::Return { value, .. }) => self.give_back(value, &mut state),
            (Exit::Exception, _) => {}
            _ => self.is_complete = false,
        }
        let plan = &self.watch.plan;
        if plan.on_leaving.is_some() || state.has_failed {
            self.close(&mut state);
        }
    }

    fn join(&mut self, _: Point, states: &mut Vec<State>) -> bool {
        states.sort_by_key(State::phase);
        states.dedup_by(|later, kept| {
            let is_alike = later.phase() == kept.phase();
            if is_alike {
                kept.absorb(later);
            }
            is_alike
        });
        true
    }

    fn covers(&self, seen: &State, new: &State) -> bool {
        let mut both = seen.clone();
        both.absorb(new);
        seen.phase() == new.phase() && both == *seen
    }
}

impl<'a, 'w> Walker<'a, 'w> {
    pub(super) fn run(
        callees: &'w mut Callees<'a>,
        semantics: &'w Semantics<'a>,
        body: &'w Body,
        watch: &'w Watch,
        entry: State,
    ) -> Reach {
        let (project, file) = (semantics.project, semantics.file);
        let reach = Reach { this: entry.tie(Var::THIS), ..Reach::default() };
        let mut walker =
            Self { callees, project, file, semantics, body, watch, reach, is_complete: true };
        let is_whole = solve(body, &mut walker, entry) && walker.is_complete;
        let decl = &project[body.method];
        if file.inactive.iter().any(|&hidden| decl.range.overlaps(hidden)) {
            walker.escape_somewhere(Tie::Possible, "an `#if` branch that was not read may use it");
        } else if !is_whole {
            walker.escape_somewhere(Tie::Possible, "not every path could be followed");
        }
        let mut reach = walker.reach;
        if !reach.uses.is_empty() {
            reach.is_pending |= decl.modifiers.has(Modifiers::ASYNC);
            reach.result =
                reach.result.max(if decl.is_iterator { Tie::Possible } else { Tie::None });
        }
        reach
    }

    pub(super) fn escape(&mut self, at: ExprId, route: Route, tie: Tie, why: String) {
        if tie != Tie::None {
            add(&mut self.reach.escapes, Escape { at, route, why, is_sure: tie == Tie::Sure });
        }
    }

    /// An escape of which it is unknown whether anything comes.
    pub(super) fn may_escape(&mut self, at: ExprId, tie: Tie, predicate: &str) {
        if tie != Tie::None {
            self.escape(at, Route::Other, Tie::Possible, format!("{} {predicate}", self.code(at)));
        }
    }

    /// One that has no expression of its own counts from the start of the body.
    fn escape_somewhere(&mut self, tie: Tie, why: &str) {
        if let Some((_, first)) = self.body.instrs().next() {
            self.escape(first.expr, Route::Other, tie, why.to_owned());
        }
    }

    /// An escape into code that is neither read nor described.
    pub(super) fn escape_unread(&mut self, at: ExprId) {
        let why = format!("nothing says what {} does with it", self.code(at));
        self.escape(at, Route::Other, Tie::Possible, why);
    }

    pub(super) fn code(&self, expr: ExprId) -> String {
        quote(self.file.text(expr))
    }

    pub(super) fn note_write(&mut self, expr: ExprId, state: &mut State) {
        self.reach.write.get_or_insert(expr);
        state.unflushed.get_or_insert(expr);
        state.is_idle = false;
    }

    fn acquire(&self, instr: &Instr, value: Value, state: &mut State) -> Value {
        let is_whole = self.watch.acquisitions.contains(&instr.expr);
        let is_source = matches!(instr.op, Op::Call(_) | Op::Load { .. });
        if !is_source || !is_whole && !self.watch.layers.contains(&instr.expr) {
            return value;
        }
        if is_whole {
            let is_new = matches!(&instr.op, Op::Call(call) if call.form == CallForm::New);
            state.is_idle = is_new
                && self.project.has_trait(self.semantics.class_of(instr.expr), Trait::Dormant);
            (state.is_open, state.has_failed) = (true, false);
            state.unflushed = state.unflushed.or(self.watch.starts_unflushed.then_some(instr.expr));
        }
        Tie::Sure.of_view(self.project, self.semantics.type_of(instr.expr)).max(value.tie).into()
    }

    fn write(&mut self, at: ExprId, to: Var, mut value: Value, state: &mut State) {
        if let Some(local) = self.body.local_of(to).filter(|_| value.tie != Tie::None) {
            if is_scalar(self.project, &self.semantics.local_type(local)) {
                value = Value::default();
            } else {
                add(&mut self.reach.locals, local);
            }
            let mut params = self.project[self.body.method].params.iter();
            if params
                .any(|it| it.local == local && matches!(it.mode, ParamMode::Out | ParamMode::Ref))
            {
                let why = format!("{} takes what depends on it to the caller", self.code(at));
                self.escape(at, Route::Other, value.tie, why);
            }
        }
        state.set(to, value);
    }

    fn give_back(&mut self, returned: Option<(Var, ExprId)>, state: &mut State) {
        let value = returned.map(|(var, _)| state.get(var)).unwrap_or_default();
        let is_async = self.project[self.body.method].modifiers.has(Modifiers::ASYNC);
        match state.running {
            Some(_) if value.is_task && !is_async => self.reach.is_pending = true,
            Some(task) => self.may_escape(task, Tie::Possible, "is not awaited at once"),
            None => {}
        }
        self.reach.unflushed = self.reach.unflushed.or(state.unflushed);
        let declared = self.project.return_type(self.body.method);
        let Some((_, at)) = returned.filter(|_| !is_scalar(self.project, &declared)) else {
            return;
        };
        let is_function =
            value.tie != Tie::None && self.project.has_trait(declared.class, Trait::Delegate);
        let tie = if is_function { Tie::Sure } else { value.tie };
        self.reach.result = self.reach.result.max(value.tie);
        let verb = if tie == Tie::Sure { "depends" } else { "may depend" };
        let route = if value.is_closed { Route::Late } else { Route::Result };
        self.escape(at, route, tie, format!("{} is returned, and {verb} on it", self.code(at)));
    }

    /// Whether `expr` is the variable or field that holds the resource itself.
    pub(super) fn is_holder(&self, expr: ExprId) -> bool {
        let expr = self.file.peel(expr);
        match self.watch.holder {
            Some(Holder::Field(_, field)) => self.semantics.target(expr) == Target::Field(field),
            Some(holder) => match self.file[expr].kind {
                ExprKind::Local(local) => holder.local() == Some(local),
                _ => self.watch.acquisitions.contains(&expr),
            },
            None => false,
        }
    }
}

pub(super) fn add<T: PartialEq>(set: &mut Vec<T>, item: T) {
    if !set.contains(&item) {
        set.push(item);
    }
}

/// Several instructions may stand for one expression. These are the ones that act.
fn settles(op: &Op) -> bool {
    !matches!(op, Op::Dereference { .. } | Op::IsNull { .. } | Op::Load { .. })
}
