//! Follows the paths through one body with symbolic values, in the manner of Infer's Pulse. Values
//! and nullness, and the ownership of resources, share one state, since each decides the other.

mod calls;
mod constraints;
mod domain;
mod garbage;
mod heap;
mod knowledge;
mod merge;
mod nulls;
mod resources;
mod state;
mod summary;
mod symbols;
mod transfer;

use std::cell::OnceCell;

use restitch_core::TextRange;
use restitch_ir::{ExprId, File, MethodDecl, Name, ParamMode};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

pub(crate) use nulls::{Given, NullUses, Slot, Supply, Trust};
pub(crate) use resources::{Code, ResourceUses};
pub(crate) use summary::Summary;

use self::garbage::{LastReads, Marks};
use self::knowledge::Knowledge;
use self::state::State;
use self::summary::{Effects, Ownership, Throws};
use self::symbols::{Sym, Symbols};
use crate::body::{BlockId, Body, ControlFlow, Liveness, Point, Var};
use crate::{Class, Event, Fault, FileId, Lifetime, MethodId, Project, Step};

/// The summary of a larger body keeps no conditions and writes that the body itself is done with.
const MAX_SMALL_BLOCKS: usize = 40;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct BodyResult {
    pub(crate) summary: Summary,
    /// With their evidence, and not yet ranked. One site may have several.
    pub(crate) candidates: Vec<Fault>,
    pub(crate) nulls: NullUses,
    pub(crate) resources: ResourceUses,
    pub(crate) cut_short: bool,
    /// Summaries that it used beyond those of its own callees, as through a lambda.
    pub(crate) indirect_callees: Vec<MethodId>,
    /// Files whose declarations it read without naming them.
    pub(crate) indirect_files: Vec<FileId>,
}

/// Gives the summary of a method, unless it has none or the call is part of a recursion.
pub(crate) trait Summaries {
    fn of(&self, callee: MethodId) -> Option<&Summary>;
}

pub(crate) fn analyse(project: &Project, body: &Body, summaries: &dyn Summaries) -> BodyResult {
    let mut flow = Flow::new(project, body, summaries, None);
    flow.solve();
    flow.report_leaks();
    flow.report_nulls();
    flow.result.summary = flow.summarise();
    flow.result.shrink_to_fit();
    flow.result
}

impl BodyResult {
    /// One is kept for every body of the project, and most of its lists are short.
    fn shrink_to_fit(&mut self) {
        let (nulls, effects) = (&mut self.nulls, &mut self.summary.effects);
        self.candidates.shrink_to_fit();
        self.candidates.iter_mut().for_each(|fault| fault.trace.shrink_to_fit());
        nulls.tested.shrink_to_fit();
        nulls.trusted.shrink_to_fit();
        nulls.stored.shrink_to_fit();
        nulls.transfers.shrink_to_fit();
        nulls.consulted.shrink_to_fit();
        effects.writes.shrink_to_fit();
        effects.changes.shrink_to_fit();
    }
}

pub(crate) fn lifetime(
    project: &Project,
    body: &Body,
    summaries: &dyn Summaries,
    site: ExprId,
    is_lent: bool,
) -> Lifetime {
    let mut flow = Flow::new(project, body, summaries, Some(resources::Watch::new(site, is_lent)));
    flow.solve();
    flow.watched_lifetime()
}

struct Flow<'a> {
    project: &'a Project,
    body: &'a Body,
    file: &'a File,
    decl: &'a MethodDecl,
    summaries: &'a dyn Summaries,
    is_small: bool,
    control_flow: ControlFlow<'a>,
    liveness: Liveness,
    last_reads: OnceCell<LastReads>,
    marks: Marks,
    symbols: Symbols<'a>,
    at: Point,
    /// The new values of the current instruction by slot, which all its paths share.
    fresh: Vec<(usize, Sym)>,
    /// The paths on which the current instruction throws.
    thrown: Vec<State>,
    /// The name of the field that a value was read from or stored in.
    held_in: FxHashMap<Sym, Name>,
    /// Objects that code before this point may have changed, on any path.
    changed: FxHashSet<Sym>,
    nulls: nulls::Nulls,
    ledger: resources::Ledger,
    watch: Option<resources::Watch>,
    /// The paths that returned, reduced to what callers see.
    exits: Vec<State>,
    /// The same for all paths that leave by an exception, joined.
    raised: Option<State>,
    /// It may throw whatever its inputs are, so that `raised` is given up.
    raises_anyhow: bool,
    effects: Effects,
    ownership: Ownership,
    throws: Throws,
    /// A `throw` of its own leaves it.
    refuses: bool,
    /// The heap of an exit may lack a field that the path has assigned.
    has_untracked_writes: bool,
    /// Some path was left in a loop, where it may have gone on to return.
    has_abandoned_loops: bool,
    has_unknown_jumps: bool,
    result: BodyResult,
}

impl<'a> Flow<'a> {
    /// Slot 0 is an instruction's result, and those below this are its `out` arguments.
    const FIRST_FREE_SLOT: usize = 256;

    fn new(
        project: &'a Project,
        body: &'a Body,
        summaries: &'a dyn Summaries,
        watch: Option<resources::Watch>,
    ) -> Self {
        let decl = &project[body.method];
        let is_small = body.blocks.len() <= MAX_SMALL_BLOCKS;
        let is_kept = |&position: &usize| {
            is_small || matches!(decl.params[position].mode, ParamMode::Out | ParamMode::Ref)
        };
        Self {
            project,
            body,
            file: project.file(body.method.file),
            decl,
            summaries,
            is_small,
            control_flow: ControlFlow::of(body),
            liveness: Liveness::of(body, (0..decl.params.len()).filter(is_kept).map(Var::param)),
            last_reads: OnceCell::new(),
            marks: Marks::default(),
            symbols: Symbols::new(project),
            at: Point { block: BlockId::new(0), index: 0 },
            fresh: Vec::new(),
            thrown: Vec::new(),
            held_in: FxHashMap::default(),
            changed: FxHashSet::default(),
            nulls: nulls::Nulls::default(),
            ledger: resources::Ledger::default(),
            watch,
            exits: Vec::new(),
            raised: None,
            raises_anyhow: !is_small,
            effects: Effects::default(),
            ownership: Ownership::default(),
            throws: Throws::Never,
            refuses: false,
            has_untracked_writes: !is_small,
            has_abandoned_loops: false,
            has_unknown_jumps: false,
            result: BodyResult::default(),
        }
    }

    fn last_reads(&self) -> &LastReads {
        self.last_reads.get_or_init(|| LastReads::of(self.project, self.body, self.summaries))
    }

    /// Whether some path was not followed to its end, other than round a loop.
    fn is_partial(&self) -> bool {
        self.result.cut_short || self.has_unknown_jumps
    }

    fn step(&self, expr: ExprId, event: Event) -> Step {
        self.step_at(self.file[expr].range, event)
    }

    fn step_at(&self, range: TextRange, event: Event) -> Step {
        Step { file: self.body.method.file, range, event }
    }

    fn fresh(&mut self, slot: usize) -> Sym {
        self.fresh.iter().find(|(taken, _)| *taken == slot).map(|&(_, sym)| sym).unwrap_or_else(
            || {
                let sym = self.symbols.opaque();
                self.fresh.push((slot, sym));
                sym
            },
        )
    }

    fn fresh_with(&mut self, state: &mut State, slot: usize, knowledge: Knowledge) -> Sym {
        let sym = self.fresh(slot);
        if knowledge != Knowledge::NOTHING {
            state.learn(&self.symbols, sym, |known| *known = knowledge);
        }
        sym
    }

    /// A variable that is not set gets a value when it is first read.
    fn read(&mut self, state: &mut State, var: Var) -> Sym {
        let held = &mut state.vars[var.index()];
        if *held == Sym::NONE {
            *held = self.symbols.opaque();
        }
        *held
    }

    fn known(&self, state: &State, sym: Sym) -> Knowledge {
        state.known(&self.symbols, sym)
    }

    /// The result is void once a file that declares `class` or a supertype changes.
    fn depend_on(&mut self, class: Class) {
        for above in self.project.lineage(class) {
            let Class::Project(id) = *above else { continue };
            self.project[id].parts.iter().for_each(|&(file, _)| self.depend_on_file(file));
        }
    }

    fn depend_on_file(&mut self, file: FileId) {
        if file != self.body.method.file && !self.result.indirect_files.contains(&file) {
            self.result.indirect_files.push(file);
        }
    }
}
