//! Calls of the project's own methods, by their summaries.

use restitch_ir::{MethodKind, Modifiers};
use smallvec::SmallVec;

use super::Site;
use crate::body::CallForm;
use crate::flow::Flow;
use crate::flow::knowledge::Knowledge;
use crate::flow::state::{Key, State};
use crate::flow::summary::{Case, Instance, Summary, Throws};
use crate::flow::symbols::{Sym, Term};
use crate::ids::NO_CLASS;
use crate::{Class, Convention, MethodId, NullSign};

type Cases<'a> = SmallVec<[&'a Case; 4]>;

impl Flow<'_> {
    pub(super) fn summarised_call(
        &mut self,
        mut state: State,
        site: &Site<'_>,
        method: MethodId,
        summary: &Summary,
        out: &mut Vec<State>,
    ) {
        let (call, decl) = (site.call, &self.project[method]);
        self.effects.runs_unknown_code |= summary.effects.runs_unknown_code;
        let is_pending = decl.modifiers.has(Modifiers::ASYNC) && !call.awaited || decl.is_iterator;
        let is_stable = summary.is_pure()
            || call.form == CallForm::Property
            || !summary.surely_opens()
                && self.project.library().follows(Convention::Queries, &call.name);
        let is_getter = matches!(&*summary.cases, [case] if matches!(summary.term(case.result), Term::Field(..)));
        let remembered = if is_stable && !is_getter { self.answer_key(site) } else { None };
        // One that changes something may succeed where it has failed before.
        let is_final =
            |&answer: &Sym| summary.is_pure() || self.known(&state, answer).null != Some(true);
        if let Some(answer) = remembered.and_then(|key| state.stored(key)).filter(is_final) {
            return self.complete(state, site, answer, out);
        }
        let instance = &self.instance(&mut state, site, method, summary);
        let is_feasible =
            |case: &&Case| self.decide_all(&state, instance, &case.conditions) != Some(false);
        let cases: Cases<'_> =
            summary.cases.iter().filter(|_| !is_pending).filter(is_feasible).collect();
        if !self.meet_latent_faults(&mut state, site, instance, &cases) {
            return;
        }
        summary
            .null_tested_inputs()
            .filter_map(|input| site.inputs.get(input))
            .for_each(|&value| self.note_slot_test(value, site.expr));
        let gets_resource = site.inputs.iter().any(|&sym| self.holds_open(&state, sym));
        self.apply_ownership(&mut state, site, summary.ownership, is_pending);
        let raises = summary.raises.as_deref();
        let cannot_throw = raises
            .is_some_and(|it| self.decide_all(&state, instance, &it.conditions) == Some(false));
        let throws = match summary.throws {
            _ if is_pending || cannot_throw => Throws::Never,
            _ if cases.is_empty() => Throws::Expectedly,
            Throws::Conceivably if gets_resource && !is_stable && summary.ownership.closes == 0 => {
                Throws::Expectedly
            }
            usual => usual,
        };
        // A private helper's `throw` is as much the method's own as the code it was cut from.
        self.refuses |= summary.refuses
            && !cannot_throw
            && decl.modifiers.has(Modifiers::PRIVATE)
            && self.body[self.at.block].handler.is_none();
        let is_remote = gets_resource && summary.fails_only_remotely();
        self.fork_exception(&state, site, throws, |flow, state| {
            state.open.iter_mut().for_each(|open| open.tentative |= is_remote);
            flow.lose_wrapper(state, site);
            let Some(case) = raises.filter(|_| call.form != CallForm::New) else {
                flow.apply_effects(state, site, instance, true);
                return true;
            };
            flow.enter_case(state, site, instance, case).map(|it| state.exception = it).is_some()
        });
        if cases.is_empty() && !is_pending {
            return;
        }
        let first = out.len();
        self.follow_cases(state, site, instance, cases, out);
        for state in &mut out[first..] {
            self.after_call(state, site, instance, remembered, is_pending);
        }
        self.apply_declarations(site, method, first, out);
        for state in out.drain(first..).collect::<SmallVec<[_; 1]>>() {
            let result = state.vars[call.result.index()];
            self.complete(state, site, result, out);
        }
    }

    fn instance<'s>(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        method: MethodId,
        summary: &'s Summary,
    ) -> Instance<'s> {
        let (mut inputs, mut closure) = (site.inputs.clone(), Sym::NONE);
        if site.call.form == CallForm::New {
            inputs[0] = self.fresh_with(state, 0, Knowledge::NOT_NULL);
            self.symbols.set_allocated(inputs[0]);
        } else if self.project[method].kind == MethodKind::Lambda {
            // Its `this` is that of the member which made it.
            let is_own = method.file == self.body.method.file
                && self.file.member_of(method.index) == self.file.member_of(self.body.method.index);
            closure = std::mem::replace(&mut inputs[0], if is_own { Sym::THIS } else { Sym::NONE });
        }
        Instance { summary, inputs, closure }
    }

    fn after_call(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        instance: &Instance<'_>,
        remembered: Option<Key>,
        is_pending: bool,
    ) {
        let (call, summary) = (site.call, instance.summary);
        let result = state.vars[call.result.index()];
        if !summary.sources.is_empty() && self.symbols.term(result) == Term::Opaque {
            self.note_explained(result);
        }
        self.may_have_tested(state, site, summary.perhaps_tests, result);
        self.may_have_checked(state, site);
        if !self.nulls.is_empty()
            && site.receiver() <= Sym::THIS
            && summary.throws != Throws::Never
            && self.project.library().mentions(Convention::Complains, &call.name)
        {
            self.weaken_all(state, NullSign::PerhapsThrown);
        }
        if !summary.cases.iter().all(|case| matches!(summary.term(case.result), Term::Field(..))) {
            self.inspect(state, site);
        }
        if !is_pending {
            self.receive_resource(state, site, summary, result);
        }
        if let (CallForm::New, Class::Project(class)) = (call.form, call.returns)
            && !summary.effects.touched.has(0)
        {
            self.set_defaults(state, site.expr, (result, class), &summary.effects);
        }
        remembered.into_iter().for_each(|key| state.store(key, result));
        // Whatever its accessors do, a property that was given a value is not null.
        if let (CallForm::Setter, &[object, value]) = (call.form, &*site.inputs)
            && object != Sym::NONE
            && !self.known(state, value).may_be_null()
        {
            let member = self.symbols.member(*NO_CLASS, call.name);
            let held = self.fresh(Self::FIRST_FREE_SLOT);
            state.store(Key { object, member, args: Some([Sym::NONE; 2]) }, held);
        }
    }

    /// With `assigned`, also forgets every field that the callee assigns on some path.
    pub(in crate::flow) fn apply_effects(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        instance: &Instance<'_>,
        assigned: bool,
    ) {
        let effects = &instance.summary.effects;
        if !effects.is_impure {
            return;
        }
        self.effects.is_impure = true;
        let is_own_object =
            |&sym: &Sym| self.symbols.is_allocated(sym) || self.symbols.is_constant(sym);
        if instance.inputs[0] == Sym::NONE || !instance.inputs.iter().all(is_own_object) {
            self.effects.include_names(effects);
        }
        for (input, &object) in instance.inputs.iter().enumerate() {
            if effects.touched.has(input) && object != Sym::NONE {
                self.touch(state, object);
            } else if site.call.form != CallForm::New || input > 0 {
                self.forget_answers(state, object);
            }
        }
        self.forget_fields(state, effects, assigned);
        if effects.runs_unknown_code {
            self.weaken_stored_nulls(state);
        }
    }

    /// Adds to `out` a path for each case that must be told apart, and one for all the others.
    fn follow_cases(
        &mut self,
        state: State,
        site: &Site<'_>,
        instance: &Instance<'_>,
        mut cases: Cases<'_>,
        out: &mut Vec<State>,
    ) {
        let is_any_told =
            cases.len() == 1 || cases.iter().any(|it| self.tells_more(&state, instance, it));
        let is_apart = |case: &mut &Case| {
            is_any_told || case.known(case.result).source.is_some() && !case.conditions.is_empty()
        };
        let mut apart: Cases<'_> = SmallVec::new();
        cases.retain(|case| {
            apart.extend(is_apart(case).then_some(*case));
            !is_apart(case)
        });
        if cases.len() == 1 {
            apart.append(&mut cases);
        }
        let has_rest = apart.is_empty() || !cases.is_empty();
        let states = std::iter::repeat_n(state, apart.len() + usize::from(has_rest));
        for (mut state, case) in states.zip(apart.into_iter().map(Some).chain([None])) {
            let result = match case {
                Some(case) => self.enter_case(&mut state, site, instance, case),
                None => Some(self.enter_any(&mut state, site, instance, &cases)),
            };
            if let Some(result) = result {
                state.vars[site.call.result.index()] = result;
                out.push(state);
            }
        }
    }

    /// Whether knowing that this case was taken can decide a later null.
    fn tells_more(&mut self, state: &State, instance: &Instance<'_>, case: &Case) -> bool {
        let result = instance.summary.term(case.result);
        let is_answer = matches!(result, Term::Int(_)) || result.is_test();
        let mut concerns_null = |sym| {
            let value = self.peek(state, instance, sym);
            value.is_some_and(|value| self.known(state, value).may_be_null())
        };
        !case.outputs.is_empty()
            || is_answer && !case.conditions.is_empty()
            || case.conditions.iter().any(|&(sym, _)| concerns_null(sym))
            || concerns_null(case.result) && case.result != Sym::NONE
    }

    /// Continues `state` with what all of `cases` have in common, and any null that one returns.
    fn enter_any(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        instance: &Instance<'_>,
        cases: &[&Case],
    ) -> Sym {
        let summary = instance.summary;
        let mut result_of = |case: &&Case| match summary.term(case.result) {
            Term::Opaque => {
                let known =
                    Knowledge { equals: Sym::NONE, class: Sym::NONE, ..case.known(case.result) };
                let blame = self.blame_for_case(state, site, instance, case);
                self.import_null(site, summary, known, crate::NullCause::Callee, &blame)
            }
            term => Knowledge { equals: Sym::NONE, ..Knowledge::inherent(Sym::NONE, term) },
        };
        let known = cases.iter().map(&mut result_of).reduce(Knowledge::join);
        self.apply_effects(state, site, instance, true);
        self.overwrite_outputs(state, site);
        match site.call.form {
            CallForm::New => instance.inputs[0],
            _ => self.fresh_with(state, 0, known.unwrap_or(Knowledge::NOTHING)),
        }
    }
}
