//! Where a value comes to be possibly null, and where that makes a dereference a candidate.
//!
//! Nothing here decides what is worth showing. What speaks against a null is kept as evidence, and
//! only a path that cannot be taken removes a candidate.

mod callees;
mod declared;
mod origins;
mod position;
mod provenance;
mod tests_of_null;
mod uses;

use std::ops::Index;

use enumset::EnumSet;
use restitch_ir::{ExprId, Idx};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use uses::{Given, NullUses, Slot, Supply, Trust};

use self::provenance::Provenance;
use self::tests_of_null::Branching;
use self::uses::Noted;
use super::Flow;
use super::knowledge::Knowledge;
use super::state::State;
use super::summary::Latent;
use super::symbols::Sym;
use crate::body::{BlockId, Point};
use crate::{Event, Inputs, MemberName, NullCause, NullSign, NullUse, Step};

/// A longer chain of calls shows its start and its end.
const MAX_TRACE: usize = 8;

/// Further ways to reach one site with a null add nothing.
const MAX_PATHS_TO_SITE: usize = 4;

pub(super) type SourceId = Idx<Source>;

/// The reason to believe that a value may be null.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) cause: NullCause,
    /// Where this body gets the null or tests for it; `None` for a parameter.
    origin: Option<ExprId>,
    at: Point,
    /// The field or method of the project that gives the value.
    member: Option<MemberName>,
    pub(super) trace: Vec<Step>,
    /// For a test, the source that the value had before.
    behind: Option<SourceId>,
    is_asserted: bool,
}

impl Source {
    fn new(cause: NullCause, origin: Option<ExprId>, at: Point, trace: Vec<Step>) -> Self {
        Self { cause, origin, at, member: None, trace, behind: None, is_asserted: false }
    }
}

/// One way in which a null reaches a site.
struct Arrival {
    site: ExprId,
    at: Point,
    usage: NullUse,
    source: SourceId,
    slot: Option<Slot>,
    evidence: EnumSet<NullSign>,
    in_callee: Option<Step>,
}

/// A null test, which comes too late if every path has dereferenced the value.
#[derive(Clone, Copy)]
struct LateTest {
    at: Point,
    /// `None` once a path had none.
    dereference: Option<ExprId>,
    slot: Option<Slot>,
    evidence: EnumSet<NullSign>,
}

#[derive(Default)]
pub(super) struct Nulls {
    sources: Vec<Source>,
    source_ids: FxHashMap<(ExprId, NullCause, usize), SourceId>,
    arrivals: FxHashMap<ExprId, Vec<Arrival>>,
    /// The sites that some path passes with a value that need not be null.
    passed: FxHashSet<ExprId>,
    provenance: Provenance,
    noted: Noted,
    /// What each branch depends on, and whether a path with a null could take it both ways.
    branches: FxHashMap<BlockId, (Branching, bool)>,
    has_opaque_branch: bool,
    /// One of those has tested a flag, a null or a constant, which may stand for a whole state.
    has_tested_state: bool,
    late_tests: FxHashMap<ExprId, LateTest>,
    /// The result of an unknown call, and each possibly null argument that it may have tested.
    asked: Vec<(Sym, Sym)>,
    /// Objects, each with a constant that some call has asked it about.
    asked_keys: FxHashSet<(Sym, Sym)>,
    /// Parameters that are declared never to be null.
    declared_present: Vec<Sym>,
    /// The map that each set of keys belongs to.
    pub(super) key_views: FxHashMap<Sym, Sym>,
    pub(super) latent: Vec<Latent>,
    /// Parameters that were given to code which may refuse null.
    pub(super) perhaps_tested: Inputs,
}

impl Index<SourceId> for Nulls {
    type Output = Source;

    fn index(&self, id: SourceId) -> &Source {
        &self.sources[id.index()]
    }
}

impl Nulls {
    pub(super) fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    fn add(&mut self, source: Source) -> SourceId {
        self.sources.push(source);
        SourceId::new(self.sources.len() - 1)
    }
}

impl Flow<'_> {
    /// `variant` tells apart the nulls of one expression, and `before` gives the steps in other
    /// methods that lead to it.
    pub(super) fn source(
        &mut self,
        origin: ExprId,
        cause: NullCause,
        variant: usize,
        before: impl FnOnce() -> Vec<Step>,
    ) -> Option<SourceId> {
        if let Some(&known) = self.nulls.source_ids.get(&(origin, cause, variant)) {
            return Some(known);
        }
        let mut trace = before();
        trace.truncate(MAX_TRACE);
        trace.push(self.step(origin, Event::Null(cause)));
        let id = self.nulls.add(Source::new(cause, Some(origin), self.at, trace));
        self.nulls.source_ids.insert((origin, cause, variant), id);
        Some(id)
    }

    /// Returns whether the path goes on.
    pub(super) fn dereference(
        &mut self,
        state: &mut State,
        value: Sym,
        site: ExprId,
        usage: NullUse,
    ) -> bool {
        let mut known = self.known(state, value);
        if usage == NullUse::EqualsNull && known.null != Some(false) {
            known.source = self.source(site, NullCause::TestedLater, 0, Vec::new);
            known.evidence = NullSign::SameStatement.into();
        }
        self.arrive((value, known), site, usage, None);
        if known.null.is_none() {
            let place = self.step(site, Event::Dereferenced);
            let latent = Latent {
                value,
                conditions: Vec::new(),
                is_exact: true,
                evidence: EnumSet::new(),
                place,
            };
            self.add_latent(state, latent, true);
            self.note_trust(state, value, (site, usage), None, EnumSet::new());
            let is_own = usage != NullUse::Argument && known.source.is_none();
            self.survive(state, value, is_own.then_some(site));
        }
        known.null != Some(true)
    }

    pub(super) fn weaken(&self, state: &mut State, sym: Sym, sign: NullSign) {
        let facts =
            state.facts.iter_mut().filter(|(about, known)| *about == sym && known.source.is_some());
        facts.for_each(|(_, known)| known.evidence |= sign);
    }

    pub(super) fn vouch(&self, state: &mut State, value: Sym) {
        let cause = self.known(state, value).source.map(|id| self.nulls[id].cause);
        let is_usual = matches!(cause, Some(NullCause::Library | NullCause::Callee));
        self.weaken(state, value, if is_usual { NullSign::Silenced } else { NullSign::Vouched });
    }

    /// An assertion about `value` states a fact for every path, even one that goes round it.
    pub(super) fn note_asserted(&mut self, state: &State, value: Sym) {
        let source = self.known(state, value).source;
        source.into_iter().for_each(|id| self.nulls.sources[id.index()].is_asserted = true);
    }

    /// The author holds this path impossible, and with it every null that a test has found on it.
    pub(super) fn fail_assertion(&mut self, state: &mut State, assertion: ExprId) {
        let range = self.file[assertion].range;
        let is_inside =
            |source: &&Source| source.origin.is_some_and(|it| range.contains(self.file[it].range));
        let recent = self.nulls.sources.iter().rev().take_while(is_inside);
        for id in recent.filter_map(|source| source.behind).collect::<Vec<_>>() {
            self.nulls.sources[id.index()].is_asserted = true;
        }
        for (_, known) in state.facts.iter_mut().filter(|(_, it)| it.null == Some(true)) {
            let Some(id) = known.source else { continue };
            known.evidence |= NullSign::Asserted;
            self.nulls.sources[id.index()].is_asserted |= known.tested;
        }
    }

    /// For the variables that still hold the null which they started with.
    pub(super) fn weaken_unassigned(&self, state: &mut State, sign: NullSign) {
        let is_literal = |id: SourceId| self.nulls[id].cause == NullCause::Literal;
        let facts = state.facts.iter_mut().filter(|(_, it)| it.source.is_some_and(is_literal));
        facts.for_each(|(_, known)| known.evidence |= sign);
    }

    /// A call that reports a failure may not have returned.
    pub(super) fn weaken_all(&self, state: &mut State, sign: NullSign) {
        let facts =
            state.facts.iter_mut().filter(|(_, it)| it.source.is_some() && it.null == Some(true));
        facts.for_each(|(_, known)| known.evidence |= sign);
    }

    /// Unknown code has run, which a callback or another thread may use to set a field.
    pub(super) fn weaken_stored_nulls(&self, state: &mut State) {
        for position in (0..state.heap.len()).filter(|_| !self.nulls.sources.is_empty()) {
            let (key, value) = state.heap[position];
            let is_named = key.args.is_none() && self.symbols.member_name(key.member).is_some();
            if is_named
                && !self.symbols.is_allocated(key.object)
                && self.known(state, value).null.is_some()
            {
                self.weaken(state, value, NullSign::UnknownCodeBetween);
            }
        }
    }

    fn arrive(
        &mut self,
        (value, known): (Sym, Knowledge),
        site: ExprId,
        usage: NullUse,
        in_callee: Option<Step>,
    ) {
        if known.null != Some(true) && !self.nulls.sources.is_empty() {
            self.nulls.passed.insert(site);
        }
        let Some(source) = known.source else { return };
        let (at, slot, mut evidence) = (self.at, self.slot_of(value), known.evidence);
        evidence.extend(self.nulls[source].is_asserted.then_some(NullSign::Asserted));
        let arrivals = self.nulls.arrivals.entry(site).or_default();
        let is_known = arrivals.iter().any(|it| it.source == source && it.evidence == evidence);
        if !is_known && arrivals.len() < MAX_PATHS_TO_SITE {
            arrivals.push(Arrival { site, at, usage, source, slot, evidence, in_callee });
        }
    }

    /// The path goes on only where `value` was not null.
    fn survive(&self, state: &mut State, value: Sym, dereferenced_at: Option<ExprId>) {
        state.learn(&self.symbols, value, |known| {
            (known.null, known.source, known.evidence) = (Some(false), None, EnumSet::new());
            known.dereferenced_at = dereferenced_at;
        });
    }
}
