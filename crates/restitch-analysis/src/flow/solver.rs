//! Moves paths through the graph, block by block in source order.

use super::state::{Marks, State, Thrown};
use super::symbols::{Sym, Term};
use super::{Flow, MAX_INPUTS, merge};
use crate::cfg::{Block, BlockId, End};
use crate::{Class, Event};

/// Instructions times paths for one body.
const MAX_STEPS: usize = 200_000;

impl Flow<'_> {
    pub(super) fn solve(&mut self) {
        let graph = self.graph;
        self.pending[0] = vec![self.entry_state()];
        // A loop is gone round twice: once from its entry, and once with what the first round left.
        let mut repeated = vec![false; graph.blocks.len()];
        let mut repeating: Vec<(BlockId, Vec<State>)> = Vec::new();
        let (mut at, mut steps, mut marks) = (0, 0, Marks::default());
        let mut predecessors = vec![0_u32; graph.blocks.len()];
        for block in &graph.blocks {
            block.end.successors().for_each(|next| predecessors[next.index()] += 1);
        }
        while let Some(block) = graph.blocks.get(at) {
            self.block = BlockId::new(at);
            let mut states = std::mem::take(&mut self.pending[at]);
            if states.len() > 1 || predecessors[at] > 1 || block.instrs.len() > 16 {
                for state in &mut states {
                    state.forget_dead(&self.symbols, &self.liveness, self.block, &mut marks);
                }
                self.result.cut_short |= !merge::reduce(&mut states, &mut self.symbols);
            }
            steps += states.len() * (block.instrs.len() + 1);
            // Each branch copies its path, which in a long `switch` knows of every earlier case.
            steps +=
                states.iter().map(|it| it.facts.len() / 64 + it.vars.len() / 512).sum::<usize>()
                    * 4;
            if steps > MAX_STEPS {
                self.result.cut_short = true;
                return;
            }
            if !states.is_empty() {
                self.run_block(block, states);
            }
            for head in block.end.successors().filter(|next| next.index() <= at) {
                repeating.push((head, std::mem::take(&mut self.pending[head.index()])));
            }
            at += 1;
            for (head, states) in repeating.drain(..).filter(|(_, states)| !states.is_empty()) {
                if std::mem::replace(&mut repeated[head.index()], true) {
                    states.into_iter().for_each(|state| self.abandon(state, head, &mut marks));
                } else {
                    self.pending[head.index()] = states;
                    at = at.min(head.index());
                }
            }
        }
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
    fn abandon(&mut self, mut state: State, head: BlockId, marks: &mut Marks) {
        self.has_abandoned_loops = true;
        state.forget_dead(&self.symbols, &self.liveness, head, marks);
        for lost in std::mem::take(&mut state.lost) {
            let end = self.step(lost.site, Event::Overwritten);
            self.leak(lost, end);
        }
    }

    fn run_block(&mut self, block: &Block, mut states: Vec<State>) {
        let mut next = Vec::new();
        for instr in &block.instrs {
            self.fresh.clear();
            for state in states.drain(..) {
                self.execute(state, instr, &mut next);
            }
            std::mem::swap(&mut states, &mut next);
            if states.len() > merge::MAX_PATHS * 2 {
                self.result.cut_short |= !merge::reduce(&mut states, &mut self.symbols);
            }
        }
        for state in states {
            self.fresh.clear();
            self.follow(state, &block.end);
        }
    }

    fn follow(&mut self, mut state: State, end: &End) {
        match *end {
            End::Unreachable => {}
            End::Lost => self.has_unknown_jumps = true,
            End::Goto(next) => self.pending[next.index()].push(state),
            End::Branch { test, then, otherwise } => {
                let test = self.read(&mut state, test);
                self.note_test(&mut state, test);
                for (mut state, holds, next) in
                    [(state.clone(), true, then), (state, false, otherwise)]
                {
                    if self.take_branch(&mut state, test, holds) {
                        self.pending[next.index()].push(state);
                    }
                }
            }
            End::Return { value, at } => self.return_from(state, value, at),
            End::Throw { class, at } => {
                let step = self.step_at(at, Event::Throws);
                self.throw(state, Thrown { class, speculative: false, unchecked: false }, step);
            }
            End::Rethrow => self.propagate(state),
            End::Catch { ref classes, caught, otherwise } => {
                self.catch(state, classes, caught, otherwise)
            }
        }
    }

    fn catch(&mut self, mut state: State, classes: &[Class], caught: BlockId, otherwise: BlockId) {
        let thrown = state.thrown.map_or(Class::Unknown, |thrown| thrown.class);
        let unchecked = state.thrown.is_some_and(|thrown| thrown.unchecked);
        let is_certain = classes.is_empty()
            || classes.iter().any(|&class| self.project.is_subclass(thrown, class));
        if !is_certain {
            // The author names the exceptions that the block can throw, so others are a guess.
            let speculative = thrown == Class::Unknown
                || state.thrown.is_some_and(|t| t.speculative)
                || !self.is_plain_misuse(thrown);
            let passed = State {
                thrown: Some(Thrown { class: thrown, speculative, unchecked }),
                ..state.clone()
            };
            self.pending[otherwise.index()].push(passed);
        }
        if is_certain || !unchecked || !classes.iter().all(|&class| self.is_checked(class)) {
            state.thrown = None;
            self.pending[caught.index()].push(state);
        }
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
