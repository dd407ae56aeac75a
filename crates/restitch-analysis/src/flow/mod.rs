//! Follows the paths through one body with symbolic values, and reports only what some path shows.

mod blame;
mod calls;
mod exits;
mod leaks;
mod lending;
mod library_calls;
mod merge;
mod nulls;
mod project_calls;
mod provenance;
mod resources;
mod solver;
mod state;
mod summary;
mod surroundings;
mod symbols;
mod transfer;

use restitch_core::TextRange;
use restitch_ir::{ExprId, File, MethodDecl, Name};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use calls::is_ending;
pub(crate) use summary::Summary;

use self::state::State;
use self::symbols::{Doubt, Sym, Symbols};
use crate::body::{BlockId, Body as Graph, Liveness, Var};
use crate::{Event, Fault, FieldId, Lifetime, MethodId, NullCause, Project, Step};

/// Inputs past this many are not told apart.
const MAX_INPUTS: usize = 32;

/// Up to this size a body is taken for a helper, whose every test of an input callers should know.
const MAX_HELPER_BLOCKS: usize = 40;

#[derive(Debug, Default)]
pub(crate) struct BodyResult {
    pub(crate) summary: Summary,
    pub(crate) faults: Vec<Fault>,
    pub(crate) fields: FieldUsage,
    /// Calls that are doubted only because the callee stands in the same file.
    pub(crate) nearby_nulls: Vec<ExprId>,
    pub(crate) cut_short: bool,
}

/// How a body treats its object's fields, which is judged for the class as a whole.
#[derive(Debug, Default)]
pub(crate) struct FieldUsage {
    /// Dereferenced with no test and no assignment before.
    pub(crate) unguarded: Vec<(FieldId, ExprId)>,
    /// Dereferenced after the given test.
    pub(crate) guarded: Vec<(FieldId, ExprId)>,
    /// Given a resource that the body acquired, with the acquisition.
    pub(crate) owning: Vec<(FieldId, ExprId)>,
    /// Closed, wrapped, returned or passed to code that may close it.
    pub(crate) released: Vec<Name>,
}

/// Gives the summary of a method, unless it has none or the call is part of a recursion.
pub(crate) trait Summaries {
    fn of(&self, callee: MethodId) -> Option<&Summary>;
}

pub(crate) fn analyse<'a>(
    project: &'a Project,
    graph: &'a Graph,
    summaries: &'a dyn Summaries,
) -> BodyResult {
    let mut flow = Flow::new(project, graph, summaries, None);
    flow.solve();
    flow.finish()
}

pub(crate) fn lifetime<'a>(
    project: &'a Project,
    graph: &'a Graph,
    summaries: &'a dyn Summaries,
    site: ExprId,
) -> Lifetime {
    let mut flow = Flow::new(project, graph, summaries, Some(resources::Watch::new(site)));
    flow.solve();
    flow.watched_lifetime()
}

struct Flow<'a> {
    project: &'a Project,
    graph: &'a Graph,
    file: &'a File,
    decl: &'a MethodDecl,
    summaries: &'a dyn Summaries,
    liveness: Liveness,
    symbols: Symbols,
    last_read: FxHashMap<Name, usize>,
    thrown: Vec<State>,
    marks: state::Marks,
    block: BlockId,
    /// The new values of the current instruction, which all its paths share.
    fresh: Vec<Sym>,
    doubts: Vec<Doubt>,
    doubt_ids: FxHashMap<(ExprId, NullCause, bool), u32>,
    /// The field of this object or class that a value was read from or stored in.
    held_in: FxHashMap<Sym, (Name, Option<FieldId>)>,
    provenance: provenance::Provenance,
    /// New collections that no code so far can have filled.
    unfilled: Vec<Sym>,
    /// Parameters that were given to a call which may refuse null.
    perhaps_tested: FxHashSet<Sym>,
    /// For each null test: the dereference before it, or `None` once a path had none.
    late_tests: Vec<(ExprId, Option<ExprId>)>,
    /// The first null test of each field.
    field_tests: FxHashMap<Sym, ExprId>,
    first_dereferences: Vec<(u8, Step)>,
    always_dereferenced: u32,
    ledger: resources::Ledger,
    watch: Option<resources::Watch>,
    /// Some path was left in a loop, where it may have gone on to return.
    has_abandoned_loops: bool,
    has_unknown_jumps: bool,
    /// Some path returns the value of a field.
    returns_shared: bool,
    result: BodyResult,
}

impl<'a> Flow<'a> {
    fn new(
        project: &'a Project,
        graph: &'a Graph,
        summaries: &'a dyn Summaries,
        watch: Option<resources::Watch>,
    ) -> Self {
        let decl = &project[graph.method];
        let is_helper = graph.blocks.len() <= MAX_HELPER_BLOCKS;
        let is_output = |&position: &usize| {
            matches!(
                decl.params[position].mode,
                restitch_ir::ParamMode::Out | restitch_ir::ParamMode::Ref
            )
        };
        let kept = (0..decl.params.len())
            .filter(|position| is_helper || is_output(position))
            .map(Var::param);
        let mut result = BodyResult::default();
        result.summary.is_exact = is_helper;
        Self {
            project,
            graph,
            file: project.file(graph.method.file),
            decl,
            summaries,
            liveness: Liveness::of(graph, kept),
            symbols: Symbols::new(),
            last_read: solver::last_reads(graph),
            thrown: Vec::new(),
            marks: state::Marks::default(),
            block: BlockId::new(0),
            fresh: Vec::new(),
            doubts: Vec::new(),
            doubt_ids: FxHashMap::default(),
            held_in: FxHashMap::default(),
            provenance: provenance::Provenance::default(),
            unfilled: Vec::new(),
            perhaps_tested: FxHashSet::default(),
            late_tests: Vec::new(),
            field_tests: FxHashMap::default(),
            first_dereferences: Vec::new(),
            always_dereferenced: u32::MAX,
            ledger: resources::Ledger::default(),
            watch,
            has_abandoned_loops: false,
            has_unknown_jumps: false,
            returns_shared: false,
            result,
        }
    }

    fn step(&self, expr: ExprId, event: Event) -> Step {
        self.step_at(self.file[expr].range, event)
    }

    fn step_at(&self, range: TextRange, event: Event) -> Step {
        Step { file: self.graph.method.file, range, event }
    }

    /// The `slot`-th new value of the current instruction.
    fn fresh(&mut self, slot: usize) -> Sym {
        while self.fresh.len() <= slot {
            self.fresh.push(self.symbols.opaque());
        }
        self.fresh[slot]
    }

    /// A variable that is not set, as a captured one, gets a value when it is first read.
    fn read(&mut self, state: &mut State, var: Var) -> Sym {
        let held = &mut state.vars[var.0 as usize];
        if *held == Sym::NONE {
            *held = self.symbols.opaque();
        }
        *held
    }

    fn known(&self, state: &State, sym: Sym) -> symbols::Knowledge {
        state.known(&self.symbols, sym)
    }
}
