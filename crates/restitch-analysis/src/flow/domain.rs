//! The paths of one body as a domain of the solver, and how exceptions travel along them.

use super::state::{State, Thrown};
use super::summary::Throws;
use super::symbols::{CLOSURE_INPUT, Sym, Term};
use super::{Flow, merge};
use crate::body::{BlockId, End, Instr, Op, Point, Var};
use crate::solver::{self, Domain, Exit};
use crate::{Class, Convention, Event, MemberName, NullSign, Step};

impl Domain for Flow<'_> {
    type State = State;

    /// Once from its entry, and once with what the first round left.
    const ROUNDS: u32 = 2;

    fn execute(
        &mut self,
        at: Point,
        instr: &Instr,
        states: &mut Vec<State>,
        thrown: &mut Vec<State>,
    ) {
        self.at = at;
        self.fresh.clear();
        let Op::Call(call) = &instr.op else {
            return states.retain_mut(|state| self.transfer(state, instr.expr, &instr.op));
        };
        match states.pop() {
            Some(only) if states.is_empty() => self.call(only, instr.expr, call, states),
            last => {
                for state in std::mem::take(states).into_iter().chain(last) {
                    self.call(state, instr.expr, call, states);
                }
            }
        }
        thrown.append(&mut self.thrown);
    }

    fn branch(&mut self, at: Point, test: Var, mut state: State) -> [Option<State>; 2] {
        self.at = at;
        let test = self.read(&mut state, test);
        let outcome = state.decide(&self.symbols, test);
        self.note_test(&mut state, test, outcome);
        match outcome {
            Some(true) => [Some(state), None],
            Some(false) => [None, Some(state)],
            None => [(state.clone(), true), (state, false)].map(|(mut state, holds)| {
                self.take_branch(&mut state, test, holds).then_some(state)
            }),
        }
    }

    fn catch(&mut self, classes: &[Class], mut state: State) -> [Option<State>; 2] {
        let unknown = Thrown { class: Class::Unknown, speculative: true, unchecked: false };
        let thrown = state.thrown.take().unwrap_or(unknown);
        if classes.is_empty()
            || classes.iter().any(|&it| self.project.is_subclass(thrown.class, it))
        {
            return [Some(state), None];
        }
        // The author names the exceptions that the block can throw, so others are a guess.
        let speculative = thrown.speculative || !self.is_named(Convention::Misuse, thrown.class);
        let passed = State { thrown: Some(Thrown { speculative, ..thrown }), ..state.clone() };
        if thrown.speculative && classes.iter().all(|&it| self.is_named(Convention::Waiting, it)) {
            self.weaken_unassigned(&mut state, NullSign::GuessedException);
        }
        let is_excluded =
            thrown.unchecked && classes.iter().all(|&it| self.is_named(Convention::Checked, it));
        [(!is_excluded).then_some(state), Some(passed)]
    }

    fn throw(&mut self, at: Point, state: &mut State) {
        self.at = at;
        let End::Throw { value, class, at } = self.body[at.block].end else { return };
        self.refuses |= self.body[self.at.block].handler.is_none();
        state.exception = value.map_or(Sym::NONE, |value| self.read(state, value));
        let thrown = Thrown { class, speculative: false, unchecked: false };
        Self::raise(state, thrown, self.step_at(at, Event::Throws));
    }

    fn exit(&mut self, at: Point, how: Exit, state: State) {
        self.at = at;
        match (how, &self.body[at.block].end) {
            (Exit::Return, &End::Return { value, at }) => self.return_from(state, value, at),
            (Exit::Exception, _) => self.leave_by_exception(&state),
            (Exit::Abandoned(head), _) => self.abandon(state, head),
            _ => self.has_unknown_jumps = true,
        }
    }

    fn join(&mut self, at: Point, states: &mut Vec<State>) -> bool {
        if at.index == 0 {
            states.iter_mut().for_each(|state| self.forget_dead(state, at.block));
        }
        merge::reduce(states, &mut self.symbols)
    }

    /// Each branch copies its path, which in a long `switch` knows of every earlier case.
    fn weight(&self, state: &State) -> usize {
        (state.facts.len() / 64 + state.vars.len() / 512) * 4
    }
}

impl Flow<'_> {
    pub(super) fn solve(&mut self) {
        let entry = self.entry_state();
        self.result.cut_short = !solver::solve(self.body, self, entry);
    }

    pub(super) fn raise(state: &mut State, thrown: Thrown, step: Step) {
        for open in state.open.iter_mut().chain(&mut state.lost) {
            open.interrupted.get_or_insert(step);
        }
        state.thrown = Some(thrown);
    }

    fn entry_state(&mut self) -> State {
        let mut state = State { vars: vec![Sym::NONE; self.body.var_count], ..State::default() };
        state.vars[0] = Sym::THIS;
        for (input, param) in (1..CLOSURE_INPUT).zip(&self.decl.params) {
            let value = self.symbols.intern(Term::Input(input));
            state.vars[usize::from(input)] = value;
            self.note_parameter(value);
            self.apply_declared_parameter(&mut state, param, value);
        }
        let method = self.body.method.index;
        for &(var, local) in self.body.locals.iter().filter(|it| self.file[it.1].method != method) {
            let closure = self.symbols.intern(Term::Input(CLOSURE_INPUT));
            let member =
                self.symbols.intern(Term::Member(MemberName::captured(self.file[local].name)));
            state.vars[var.index()] = self.symbols.intern(Term::Field(closure, member));
        }
        state
    }

    fn leave_by_exception(&mut self, state: &State) {
        self.throws = self.throws.max(Throws::Conceivably);
        if state.thrown.is_some_and(|thrown| !thrown.speculative) {
            for &open in state.open.iter().chain(&state.lost) {
                open.interrupted.into_iter().for_each(|step| self.leak(open, step));
            }
        }
        self.throw_from(state);
    }

    /// A path that would go round a loop a third time.
    fn abandon(&mut self, mut state: State, head: BlockId) {
        self.has_abandoned_loops = true;
        if state.open.is_empty() && state.lost.is_empty() {
            return;
        }
        self.forget_dead(&mut state, head);
        for lost in state.lost {
            self.leak(lost, self.step(lost.site, Event::Overwritten));
        }
    }

    pub(super) fn is_named(&self, convention: Convention, class: Class) -> bool {
        let name = self.project.class_name(class);
        name.is_some_and(|name| self.project.library().names(convention, &name))
    }
}
