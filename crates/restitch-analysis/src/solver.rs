//! Moves the states of a domain through a body, block by block in source order. It knows order,
//! loops and budgets, and no kind of bug.

use crate::Class;
use crate::body::{BlockId, Body, End, Instr, Point, Var};

/// Instructions times states for one body.
const MAX_STEPS: usize = 200_000;

/// What is known along a path, and how each instruction changes it.
///
/// A block has a list of states. A path-sensitive domain keeps several apart and bounds its loops;
/// a classical one joins them into one, and ends its loops through [`Self::covers`].
pub trait Domain {
    type State: Clone;

    /// How often a loop is gone round.
    const ROUNDS: u32;

    /// Within a block, more states than this are joined.
    const MAX_STATES: usize = 64;

    /// Moves all `states` past `instr`. Those on which it throws are added to `thrown`.
    fn execute(
        &mut self,
        at: Point,
        instr: &Instr,
        states: &mut Vec<Self::State>,
        thrown: &mut Vec<Self::State>,
    );

    /// The states in which `test` is true, and false; `None` for a side that cannot be taken.
    fn branch(&mut self, at: Point, test: Var, state: Self::State) -> [Option<Self::State>; 2];

    /// The states in which a clause takes the exception in flight, and lets it pass.
    fn catch(&mut self, classes: &[Class], state: Self::State) -> [Option<Self::State>; 2] {
        let passed = (!classes.is_empty()).then(|| state.clone());
        [Some(state), passed]
    }

    /// The `throw` at `at` runs.
    fn throw(&mut self, _at: Point, _state: &mut Self::State) {}

    /// A path leaves the body at `at`.
    fn exit(&mut self, at: Point, how: Exit, state: Self::State);

    /// Merges what it can of the states that meet at `at`. Returns false if it had to drop a fact
    /// that could have shown a fault.
    fn join(&mut self, at: Point, states: &mut Vec<Self::State>) -> bool;

    /// Whether a loop that was entered with `seen` need not be gone round with `new`.
    fn covers(&self, _seen: &Self::State, _new: &Self::State) -> bool {
        false
    }

    /// The work of copying `state`, in instructions.
    fn weight(&self, _state: &Self::State) -> usize {
        0
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Return,
    Exception,
    /// It would go round the loop with this head once more than the domain allows.
    Abandoned(BlockId),
    /// The graph cannot follow it.
    Lost,
}

/// Returns false if a budget ran out, so that some paths or facts were dropped.
pub fn solve<D: Domain>(body: &Body, domain: &mut D, entry: D::State) -> bool {
    let count = body.blocks.len();
    let mut solver = Solver {
        body,
        domain,
        pending: vec![Vec::new(); count],
        thrown: Vec::new(),
        is_whole: true,
    };
    solver.pending[0].push(entry);
    solver.run()
}

struct Solver<'a, D: Domain> {
    body: &'a Body,
    domain: &'a mut D,
    /// The states that wait at each block.
    pending: Vec<Vec<D::State>>,
    thrown: Vec<D::State>,
    is_whole: bool,
}

/// The head of a loop.
struct Head<State> {
    block: BlockId,
    repeats: u32,
    seen: Vec<State>,
}

impl<D: Domain> Solver<'_, D> {
    fn run(mut self) -> bool {
        let body = self.body;
        let mut ways_in = vec![0_u8; body.blocks.len()];
        for next in body.blocks.iter().flat_map(|block| block.end.successors()) {
            ways_in[next.index()] = ways_in[next.index()].saturating_add(1);
        }
        let (mut at, mut steps, mut heads) = (0, 0, Vec::new());
        while let Some(block) = body.blocks.get(at) {
            let id = BlockId::new(at);
            let mut states = std::mem::take(&mut self.pending[at]);
            at += 1;
            if states.is_empty() {
                continue;
            }
            if states.len() > 1 || ways_in[id.index()] > 1 || block.instrs.len() > 16 {
                self.is_whole &= self.domain.join(Point { block: id, index: 0 }, &mut states);
            }
            let cost = |state| block.instrs.len() + 1 + self.domain.weight(state);
            steps += states.iter().map(cost).sum::<usize>();
            if steps > MAX_STEPS {
                return false;
            }
            self.run_block(id, states);
            for head in block.end.successors().filter(|&next| next <= id) {
                if self.repeats(id, head, &mut heads) {
                    at = at.min(head.index());
                }
            }
        }
        self.is_whole
    }

    /// Keeps those of the states that came back to `head` that must go round again.
    fn repeats(&mut self, from: BlockId, head: BlockId, heads: &mut Vec<Head<D::State>>) -> bool {
        let position = heads.binary_search_by_key(&head, |it| it.block).unwrap_or_else(|at| {
            heads.insert(at, Head { block: head, repeats: 0, seen: Vec::new() });
            at
        });
        let Head { repeats, seen, .. } = &mut heads[position];
        let (domain, states) = (&mut *self.domain, &mut self.pending[head.index()]);
        states.retain(|new| !seen.iter().any(|seen| domain.covers(seen, new)));
        if states.is_empty() {
            return false;
        }
        *repeats += 1;
        if *repeats >= D::ROUNDS {
            let end = self.body.end_of(from);
            states.drain(..).for_each(|state| domain.exit(end, Exit::Abandoned(head), state));
            return false;
        }
        seen.extend(states.iter().filter(|state| domain.covers(state, state)).cloned());
        true
    }

    fn run_block(&mut self, id: BlockId, mut states: Vec<D::State>) {
        let block = &self.body[id];
        for (index, instr) in (0..).zip(&block.instrs) {
            let at = Point { block: id, index };
            self.domain.execute(at, instr, &mut states, &mut self.thrown);
            while let Some(state) = self.thrown.pop() {
                self.propagate(at, state);
            }
            if states.is_empty() {
                return;
            }
            if states.len() > D::MAX_STATES {
                self.is_whole &= self.domain.join(Point { index: index + 1, ..at }, &mut states);
            }
        }
        states.into_iter().for_each(|state| self.follow(self.body.end_of(id), state));
    }

    fn follow(&mut self, at: Point, mut state: D::State) {
        let (sides, states) = match self.body[at.block].end {
            End::Unreachable => return,
            End::Lost => return self.domain.exit(at, Exit::Lost, state),
            End::Return { .. } => return self.domain.exit(at, Exit::Return, state),
            End::Goto(next) => return self.pending[next.index()].push(state),
            End::Rethrow => return self.propagate(at, state),
            End::Throw { .. } => {
                self.domain.throw(at, &mut state);
                return self.propagate(at, state);
            }
            End::Branch { test, then, otherwise, .. } => {
                ([then, otherwise], self.domain.branch(at, test, state))
            }
            End::Catch { ref classes, caught, otherwise, .. } => {
                ([caught, otherwise], self.domain.catch(classes, state))
            }
        };
        for (side, state) in sides.into_iter().zip(states) {
            self.pending[side.index()].extend(state);
        }
    }

    fn propagate(&mut self, at: Point, state: D::State) {
        match self.body[at.block].handler {
            Some(handler) => self.pending[handler.index()].push(state),
            None => self.domain.exit(at, Exit::Exception, state),
        }
    }
}
