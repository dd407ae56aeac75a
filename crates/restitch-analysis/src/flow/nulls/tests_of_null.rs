//! What a branch says: of the value that it tests, and of its author's beliefs.

use enumset::EnumSet;
use restitch_ir::ExprId;

use super::LateTest;
use crate::fault::signs;
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::state::State;
use crate::flow::symbols::{NullTest, Sym, Term};
use crate::{Inputs, NullCause, NullSign};

/// What an undecided branch depends on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Branching {
    /// Only on arguments, so that the analysis knows all that the method does.
    Input,
    /// On state or on other code, which may go together with a null in ways that do not show.
    Opaque,
}

impl Flow<'_> {
    /// Before a branch on `test`, whose `outcome` the path may know.
    pub(in crate::flow) fn note_test(
        &mut self,
        state: &mut State,
        test: Sym,
        outcome: Option<bool>,
    ) {
        let test = if let Term::Not(inner) = self.symbols.term(test) { inner } else { test };
        let term = self.symbols.term(test);
        if let Term::IsNull(value, Some(written)) = term {
            self.note_slot_test(value, written.expr);
            if written.explicit {
                self.note_late_test(state, value, written.expr, EnumSet::new());
            }
            if let (Term::Input(input), false) = (self.symbols.term(value), self.is_small) {
                self.nulls.perhaps_tested = self.nulls.perhaps_tested.with(input.into());
            }
        }
        if outcome.is_some() {
            return;
        }
        let subjects = if term.is_test() { term.operands() } else { [test, Sym::NONE] };
        subjects.into_iter().for_each(|subject| self.note_consulted(subject));
        let is_own_null =
            matches!(term, Term::IsNull(value, _) if self.known(state, value).source.is_some());
        let is_input =
            is_own_null || self.symbols.is_known_on_entry(test, 0) || self.is_open_loop(test);
        let branching = if is_input { Branching::Input } else { Branching::Opaque };
        if !self.nulls.is_empty() {
            let has_null = state.facts.iter().any(|(_, known)| known.source.is_some());
            let recorded = self.nulls.branches.entry(self.at.block).or_insert((branching, false));
            *recorded = (branching.max(recorded.0), has_null || recorded.1);
        }
        self.nulls.has_opaque_branch |= !is_input;
        self.nulls.has_tested_state |=
            !is_input && subjects.iter().any(|&it| self.symbols.is_constant(it));
        let is_about_argument =
            |&sym: &Sym| self.symbols.is_constant(sym) || self.is_about_argument(state, sym);
        state.tested_argument = subjects.iter().all(is_about_argument);
        for position in 0..self.nulls.asked.len() {
            let (answer, value) = self.nulls.asked[position];
            if subjects.contains(&answer) {
                self.weaken(state, value, NullSign::TestedByUnknown);
            }
        }
    }

    /// Returns whether the path can go that way.
    pub(in crate::flow) fn take_branch(
        &mut self,
        state: &mut State,
        test: Sym,
        holds: bool,
    ) -> bool {
        let (inner, is_true) = match self.symbols.term(test) {
            Term::Not(inner) => (inner, !holds),
            _ => (test, holds),
        };
        let is_feasible = state.assume(&self.symbols, test, holds);
        match (self.symbols.term(inner), is_true) {
            (Term::IsNull(value, _), false) => self.note_found(state, value),
            (Term::IsNull(value, Some(NullTest { expr, explicit: true })), true) => {
                self.believe_null(state, value, expr);
            }
            _ => {}
        }
        is_feasible
    }

    /// A call such as `isEmpty(text)`, which accepts null and may be meant to test for it.
    pub(in crate::flow) fn note_tolerant_test(&mut self, state: &State, value: Sym, call: ExprId) {
        self.note_slot_test(value, call);
        self.note_late_test(state, value, call, NullSign::TolerantTest.into());
    }

    /// The call may be a null test of these inputs that no case shows, here or to our callers.
    pub(in crate::flow) fn may_have_tested(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        inputs: Inputs,
        result: Sym,
    ) {
        for (_, &value) in site.inputs.iter().enumerate().filter(|&(input, _)| inputs.has(input)) {
            let known = self.known(state, value);
            if let (Term::Input(input), None) = (self.symbols.term(value), known.null) {
                self.nulls.perhaps_tested = self.nulls.perhaps_tested.with(input.into());
            }
            if known.source.is_some() {
                self.weaken(state, value, NullSign::GivenToUnknown);
                if !self.nulls.asked.contains(&(result, value)) {
                    self.nulls.asked.push((result, value));
                }
            }
        }
    }

    /// The author's own test shows that the null is expected.
    fn believe_null(&mut self, state: &mut State, value: Sym, test: ExprId) {
        let known = self.known(state, value);
        let behind = known.source.filter(|&id| self.nulls[id].cause != NullCause::Tested);
        let is_own = self.symbols.is_parameter(value)
            || matches!(self.symbols.field(value), Some((Sym::THIS | Sym::NONE, _)));
        let before = behind.map(|id| self.nulls[id].trace.clone()).unwrap_or_default();
        let variant = behind.map_or(0, |id| id.index() + 1);
        let source = self.source(test, NullCause::Tested, variant, || before);
        source.into_iter().for_each(|id| self.nulls.sources[id.index()].behind = behind);
        let is_plausible =
            behind.is_some() && known.evidence.is_disjoint(NullSign::AGAINST - NullSign::Inspected);
        let evidence =
            signs([(!is_own, NullSign::TestOfOtherValue), (is_plausible, NullSign::AlsoTested)])
                | known.evidence & (NullSign::Asserted | NullSign::PathsMerged);
        state.learn(&self.symbols, value, |known| {
            (known.source, known.evidence) = (source, evidence)
        });
    }

    fn note_late_test(
        &mut self,
        state: &State,
        value: Sym,
        test: ExprId,
        mut evidence: EnumSet<NullSign>,
    ) {
        let dereference = self.known(state, value).dereferenced_at;
        evidence |= signs([
            (!self.symbols.comes_from_parameter(value), NullSign::TestOfOtherValue),
            (self.nulls.declared_present.contains(&value), NullSign::Vouched),
        ]);
        let new = LateTest { at: self.at, dereference, slot: self.slot_of(value), evidence };
        let known = self.nulls.late_tests.entry(test).or_insert(new);
        known.dereference = dereference.and(known.dereference);
    }

    /// A parameter, a field of one, or the answer of a plain query on one, such as its length.
    fn is_about_argument(&self, state: &State, sym: Sym) -> bool {
        let is_named = |sym| {
            self.symbols.is_parameter(sym)
                || self.symbols.comes_from_parameter(sym) && self.symbols.is_known_on_entry(sym, 1)
        };
        is_named(sym)
            || state.heap.iter().any(|&(key, value)| {
                let mut inputs = [key.object].into_iter().chain(key.args.into_iter().flatten());
                value == sym
                    && key.args.is_some()
                    && inputs.clone().filter(|&it| self.symbols.is_parameter(it)).count() == 1
                    && inputs
                        .all(|it| self.symbols.is_constant(it) || self.symbols.is_parameter(it))
            })
    }
}
