//! The paths of one body as a domain of the solver.

use restitch_ir::Name;
use rustc_hash::FxHashMap;

use super::state::{State, Thrown};
use super::symbols::{Sym, Term};
use super::{Flow, MAX_INPUTS, merge};
use crate::body::{BlockId, Body, End, Instr, Op, Point, Var};
use crate::solver::{self, Domain, Exit};
use crate::{Class, Event};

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
        self.block = at.block;
        self.fresh.clear();
        for state in std::mem::take(states) {
            self.transfer(state, instr, states);
        }
        thrown.append(&mut self.thrown);
    }

    fn branch(&mut self, at: Point, test: Var, mut state: State) -> [Option<State>; 2] {
        self.block = at.block;
        let test = self.read(&mut state, test);
        self.note_test(&mut state, test);
        [(state.clone(), true), (state, false)]
            .map(|(mut state, holds)| self.take_branch(&mut state, test, holds).then_some(state))
    }

    fn catch(&mut self, classes: &[Class], state: State) -> [Option<State>; 2] {
        self.catch_clause(state, classes)
    }

    fn throw(&mut self, at: Point, state: &mut State) {
        self.block = at.block;
        let End::Throw { class, at, .. } = self.graph[at.block].end else { return };
        let step = self.step_at(at, Event::Throws);
        self.raise(state, Thrown { class, speculative: false, unchecked: false }, step);
    }

    fn exit(&mut self, at: Point, how: Exit, state: State) {
        self.block = at.block;
        match (how, &self.graph[at.block].end) {
            (Exit::Return, &End::Return { value, at }) => self.return_from(state, value, at),
            (Exit::Exception, _) => self.leave_by_exception(&state),
            (Exit::Abandoned(head), _) => self.abandon(state, head),
            _ => self.has_unknown_jumps = true,
        }
    }

    fn join(&mut self, at: Point, states: &mut Vec<State>) -> bool {
        for state in states.iter_mut().filter(|_| at.index == 0) {
            state.forget_dead(
                &self.symbols,
                &self.liveness,
                &self.last_read,
                at.block,
                &mut self.marks,
            );
        }
        merge::reduce(states, &mut self.symbols)
    }

    /// Each branch copies its path, which in a long `switch` knows of every earlier case.
    fn weight(&self, state: &State) -> usize {
        (state.facts.len() / 64 + state.vars.len() / 512) * 4
    }
}

/// The last block from which a field or method of each name can still be read.
pub(super) fn last_reads(body: &Body) -> FxHashMap<Name, usize> {
    let (mut last_read, mut until) = (FxHashMap::default(), usize::MAX);
    for (at, block) in body.blocks.iter().enumerate().rev() {
        // Inside a loop, everything is read again until the loop's last block.
        let continues_loop = block.in_loop && body.blocks.get(at + 1).is_some_and(|it| it.in_loop);
        until = if continues_loop { until } else { at };
        for instr in &block.instrs {
            let name = match &instr.op {
                Op::Load { from, .. } => from.name,
                Op::Call(call) => call.name,
                Op::As { .. } => "as".into(),
                _ => continue,
            };
            last_read.entry(name).or_insert(until);
        }
    }
    last_read
}

impl Flow<'_> {
    pub(super) fn solve(&mut self) {
        let entry = self.entry_state();
        self.result.cut_short = !solver::solve(self.graph, self, entry);
    }

    fn entry_state(&mut self) -> State {
        let mut state = State { vars: vec![Sym::NONE; self.graph.var_count], ..State::default() };
        state.vars[0] = Sym::THIS;
        for input in 1..(self.decl.params.len() + 1).min(MAX_INPUTS) {
            state.vars[input] = self.symbols.intern(Term::Input(input as u8));
            self.note_parameter(state.vars[input]);
        }
        state
    }

    /// A path that would go round a loop a third time.
    fn abandon(&mut self, mut state: State, head: BlockId) {
        self.has_abandoned_loops = true;
        state.forget_dead(&self.symbols, &self.liveness, &self.last_read, head, &mut self.marks);
        for lost in std::mem::take(&mut state.lost) {
            let end = self.step(lost.site, Event::Overwritten);
            self.leak(lost, end);
        }
    }

    fn catch_clause(&mut self, mut state: State, classes: &[Class]) -> [Option<State>; 2] {
        let mut passed = None;
        let thrown = state.thrown.map_or(Class::Unknown, |thrown| thrown.class);
        let unchecked = state.thrown.is_some_and(|thrown| thrown.unchecked);
        let is_certain = classes.is_empty()
            || classes.iter().any(|&class| self.project.is_subclass(thrown, class));
        if !is_certain {
            // The author names the exceptions that the block can throw, so others are a guess.
            let speculative = thrown == Class::Unknown
                || state.thrown.is_some_and(|t| t.speculative)
                || !self.is_plain_misuse(thrown);
            passed = Some(State {
                thrown: Some(Thrown { class: thrown, speculative, unchecked }),
                ..state.clone()
            });
        }
        let is_caught = is_certain || !unchecked || !classes.iter().all(|&it| self.is_checked(it));
        state.thrown = None;
        [is_caught.then_some(state), passed]
    }

    fn is_checked(&self, class: Class) -> bool {
        let name = self.project.class_name(class).unwrap_or_default();
        ["IOException", "InterruptedException", "SQLException", "FileNotFoundException"]
            .contains(&name.as_str())
    }

    /// An exception for a bad argument or state, which a `catch` of another name does not take.
    fn is_plain_misuse(&self, thrown: Class) -> bool {
        let name = self.project.class_name(thrown).unwrap_or_default();
        ["Illegal", "Argument", "InvalidOperation"].iter().any(|start| name.starts_with(start))
    }
}
