//! Calls of the project's own methods, by their summaries.

use restitch_ir::{Annotation, ArgMode, Modifiers};

use super::blame::Expectation;
use super::calls::{Site, is_ending};
use super::nulls::says_nullable;
use super::state::{Key, LinkKind, State};
use super::summary::{Condition, Effects, Outcome, Ownership, Shape, Summary, Throws};
use super::symbols::{Knowledge, Sym, Term};
use super::{Flow, MAX_INPUTS};
use crate::body::CallForm;
use crate::{Convention, Event, Handover, MethodId, NullCause, NullUse, Step, Trait};

impl<'a> Flow<'a> {
    pub(super) fn project_call(
        &mut self,
        state: State,
        site: &Site<'_>,
        method: MethodId,
        out: &mut Vec<State>,
    ) {
        let (project, known) = (self.project, self.summaries);
        let summaries = |method| known.of(method);
        if has_annotation(&project[method].annotations, "DoesNotReturn") {
            return self.fork_exception(&state, site, Throws::Expectedly, |_, _| {});
        }
        let is_final = site.call.form == CallForm::Direct || project.overriders(method).is_empty();
        if let Some(summary) = summaries(method).filter(|_| is_final) {
            return self.summarised_call(state, site, method, summary, out);
        }
        let bodies =
            project.implementations(method, site.call.form).map(|bodies| bodies.map(summaries));
        match bodies
            .and_then(|bodies| bodies.collect::<Option<Vec<_>>>())
            .filter(|bodies| !bodies.is_empty())
        {
            Some(bodies) => {
                self.summarised_call(state, site, method, &self.any_of(method, &bodies), out)
            }
            None if self.is_factory(site, method) => {
                let opens = Some(Vec::new());
                let summary = Summary { opens, ..self.any_of(method, &[]) };
                self.summarised_call(state, site, method, &summary, out);
            }
            None => {
                let first = out.len();
                let declared = (!project[method].throws.is_empty()).then_some(Throws::Expectedly);
                self.unknown_call(state, site, declared, out);
                out[first..]
                    .iter_mut()
                    .for_each(|state| self.apply_annotations(state, site, method));
            }
        }
    }

    fn is_factory(&self, site: &Site<'_>, method: MethodId) -> bool {
        let (project, class) = (self.project, site.call.returns);
        let is_plain =
            !project.has_trait(class, Trait::Lazy) && !project.has_trait(class, Trait::Task);
        project[method].body.is_none()
            && project.overriders(method).is_empty()
            && site.call.form == CallForm::Virtual
            && project.needs_closing(class)
            && is_plain
            && project.library().follows(Convention::Opens, &site.call.name)
            && !site.call.args.iter().any(|arg| project.has_trait(arg.class, Trait::Closeable))
    }

    /// What holds whichever of `bodies` runs, or one that the project does not have.
    fn any_of(&self, method: MethodId, bodies: &[&Summary]) -> Summary {
        let throws = if self.project[method].throws.is_empty() {
            Throws::Conceivably
        } else {
            Throws::Expectedly
        };
        let outcomes =
            vec![Outcome { result: Shape::Unknown, conditions: Vec::new(), outputs: Vec::new() }];
        let effects = Effects {
            is_impure: bodies.is_empty(),
            runs_unknown_code: bodies.is_empty(),
            ..Effects::default()
        };
        let mut any = Summary { outcomes, throws, effects, ..Summary::default() };
        for body in bodies {
            any.effects.include(&body.effects);
            any.ownership.include(body.ownership);
            any.throws = any.throws.max(body.throws);
            any.refuses |= body.refuses;
        }
        // A body that only throws may be a placeholder for others, unless throwing is what its name says.
        if !bodies.is_empty()
            && bodies.iter().all(|body| body.outcomes.is_empty())
            && self.project[method].returns.is_none()
            && self.project.library().mentions(Convention::Complains, &self.project[method].name)
        {
            any.outcomes.clear();
        }
        // A getter may hand out a shared object in one implementation and a new one in another.
        let promises =
            self.project.library().follows(Convention::Opens, &self.project[method].name)
                || bodies.iter().filter(|body| body.opens.is_some()).count() * 2 >= bodies.len();
        any.opens = bodies.iter().find_map(|body| body.opens.clone()).filter(|_| promises);
        any
    }

    fn summarised_call(
        &mut self,
        mut state: State,
        site: &Site<'_>,
        method: MethodId,
        summary: &Summary,
        out: &mut Vec<State>,
    ) {
        let (call, decl) = (site.call, &self.project[method]);
        self.result.summary.effects.runs_unknown_code |= summary.effects.runs_unknown_code;
        let is_pending = decl.modifiers.has(Modifiers::ASYNC) && !call.awaited || decl.is_iterator;
        let is_stable = summary.is_pure()
            || summary.opens.is_none()
                && self.project.library().follows(Convention::Queries, &call.name);
        let remembered = site.key().filter(|_| is_stable || call.form == CallForm::Property);
        if let Some(answer) = remembered.and_then(|key| state.stored(key)) {
            return self.complete(state, site, answer, out);
        }
        for &(input, place) in &summary.dereferences {
            let Some((value, argument)) =
                site.input(input.into()).filter(|(_, arg)| arg.mode == ArgMode::Value)
            else {
                continue;
            };
            if !self.dereference(&mut state, value, argument.expr, NullUse::Argument, Some(place)) {
                return;
            }
        }
        let result = self.fresh_with(
            &mut state,
            0,
            if call.form == CallForm::New { Knowledge::NOT_NULL } else { Knowledge::NOTHING },
        );
        let gets_resource = site.inputs.iter().any(|&sym| self.holds_open(&state, sym));
        self.apply_ownership(&mut state, site, summary.ownership, result, is_pending);
        let throws = match summary.throws {
            _ if is_pending => Throws::Never,
            _ if summary.outcomes.is_empty() => Throws::Expectedly,
            Throws::Conceivably if gets_resource && !is_stable && summary.ownership.closes == 0 => {
                Throws::Expectedly
            }
            usual => usual,
        };
        let is_remote = gets_resource && summary.fails_only_remotely();
        self.fork_exception(&state, site, throws, |flow, state| {
            state.open.iter_mut().for_each(|open| open.tentative |= is_remote);
            flow.apply_effects(state, site, &summary.effects);
            super::resources::reach(state, result)
                .into_iter()
                .skip(1)
                .filter(|&(_, kind)| kind == LinkKind::Wraps)
                .for_each(|(sym, _)| flow.disown(state, sym));
        });

        let first = out.len();
        self.choose_outcomes(state, site, summary, is_pending, out);
        for mut state in out.split_off(first) {
            let result = state.vars[call.result.0 as usize];
            if !summary.is_exact {
                self.may_have_tested(&mut state, site);
            }
            // An assertion that is compiled out, or that only logs, still states what holds.
            let library = self.project.library();
            if library.follows(Convention::Fails, &call.name) && call.form != CallForm::New
                || library.mentions(Convention::Checks, &call.name) && decl.returns.is_none()
            {
                self.excuse_checked(&mut state, site);
            }
            self.apply_effects(&mut state, site, &summary.effects);
            self.consult(&mut state, site);
            self.apply_annotations(&mut state, site, method);
            self.receive_resource(&mut state, site, summary, result, is_pending);
            remembered.into_iter().for_each(|key| state.store(key, result));
            self.complete(state, site, result, out);
        }
    }

    fn receive_resource(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        summary: &Summary,
        result: Sym,
        is_pending: bool,
    ) {
        let call = site.call;
        if result != self.fresh(0) || is_pending || self.known(state, result).null == Some(true) {
            return;
        }
        // An object that registers itself somewhere has an owner already.
        let is_shared = call.form != CallForm::Virtual && summary.ownership.keeps & 1 == 1;
        let is_closeable =
            self.project.needs_closing(call.returns) || call.form == CallForm::Chained;
        match &summary.opens {
            Some(history) if call.form == CallForm::Chained => {
                self.result.summary.opens.get_or_insert_with(|| history.clone());
            }
            Some(history) if is_closeable && !is_shared => {
                self.acquire(state, result, site.expr, false, history)
            }
            _ if !summary.is_pure() && summary.effects.writes.is_empty() => {
                self.suspect_resource(state, site, result)
            }
            _ => {}
        }
    }

    fn apply_ownership(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        ownership: Ownership,
        result: Sym,
        is_pending: bool,
    ) {
        let call = site.call;
        let by_type = self.link_by_type(call);
        for (input, &value) in
            site.inputs.iter().enumerate().filter(|&(_, &value)| value != Sym::NONE)
        {
            let is_in = |set: u32| input >= MAX_INPUTS || set >> input & 1 == 1;
            let is_ended = input == 0
                && is_ending(&call.name, false)
                && call.receiver.is_some_and(|r| self.project.has_trait(r.class, Trait::Closeable));
            // A method that closes one of its object's fields may or may not be the end of that object.
            if is_ended || (1..MAX_INPUTS).contains(&input) && is_in(ownership.closes) {
                self.close(state, value, site.expr);
            } else if input == 0 && value == Sym::THIS && is_in(ownership.closes) {
                state.open.retain(|open| !open.in_new_object);
                self.result.summary.ownership.closes |= 1;
                self.result.summary.ownership.keeps |= ownership.keeps & 1;
            } else if is_in(ownership.closes)
                || is_in(ownership.keeps)
                    && !(self.holds_open(state, value) && self.is_lent_elsewhere(site, input))
            {
                self.hand_over(state, value, site.expr, Handover::Kept);
            } else if is_in(ownership.wraps) && call.form == CallForm::Chained {
                self.keep_in_new_object(state, value, site.expr);
            } else if by_type == Some(LinkKind::Task) {
                self.link(state, result, value, LinkKind::Task, site.expr);
            } else if is_in(ownership.wraps) {
                self.link(state, result, value, LinkKind::Wraps, site.expr);
            } else if is_in(ownership.views) {
                let is_lazy = is_pending || by_type == Some(LinkKind::View);
                self.link(
                    state,
                    result,
                    value,
                    if is_lazy { LinkKind::Lazy } else { LinkKind::View },
                    site.expr,
                );
            } else if input == 0 && by_type.is_some() && self.holds_open(state, value) {
                self.link(state, result, value, by_type.unwrap_or(LinkKind::View), site.expr);
            }
        }
        by_type.into_iter().for_each(|kind| self.note_running_task(state, site, kind));
    }

    fn apply_effects(&mut self, state: &mut State, site: &Site<'_>, effects: &Effects) {
        if !effects.is_impure {
            return;
        }
        let is_own = site.inputs.contains(&Sym::THIS)
            || site.receiver() == Sym::NONE && site.call.form != CallForm::New;
        if is_own {
            self.result.summary.effects.include(effects);
        } else {
            self.change_receiver(state, site);
        }
        for &object in
            site.inputs.iter().filter(|&&sym| sym != Sym::NONE || site.call.form != CallForm::New)
        {
            if object != Sym::NONE && self.symbols.is_constant(object) {
                continue;
            }
            self.disturb(state, object, Some(&effects.writes));
            if effects.writes_unknown {
                self.disturb(state, object, None);
            }
        }
        // A field that has not been read yet must not pass for its value on entry.
        for &name in effects.writes.iter().filter(|_| is_own) {
            let key = Key { object: site.receiver(), name, args: None };
            if self.last_read.get(&name).is_some_and(|&last| last >= self.block.index())
                && state.stored(key).is_none()
            {
                let value = self.changed_field(name);
                state.heap.push((key, value));
            }
        }
    }

    /// Adds to `out` a path for each way to return that must be told apart, with its result set.
    fn choose_outcomes(
        &mut self,
        state: State,
        site: &Site<'_>,
        summary: &Summary,
        is_pending: bool,

        out: &mut Vec<State>,
    ) {
        let mut feasible = Vec::new();
        for outcome in summary.outcomes.iter().filter(|_| !is_pending) {
            let decided = |condition| self.decide(&state, site, condition);
            let verdicts: smallvec::SmallVec<[_; 4]> =
                outcome.conditions.iter().map(decided).collect();
            if !verdicts.contains(&Some(false)) {
                let is_provoked =
                    !verdicts.is_empty() && verdicts.iter().all(|&verdict| verdict == Some(true));
                let is_unconditional =
                    !outcome.conditions.iter().any(|c| c.field.is_some() && c.null != Some(false));
                let is_defensive = matches!(outcome.result, Shape::Null { defensive: true, .. });
                let is_blamed = if is_defensive {
                    is_provoked && outcome.conditions.iter().any(|c| c.null == Some(true))
                } else {
                    is_unconditional && self.expects_null(&state, site, summary, outcome)
                };
                feasible.push((outcome, is_blamed));
            }
        }
        let tells_more = |(outcome, _): &(&Outcome, bool)| {
            let concerns = |c: &Condition| {
                matches!(outcome.result, Shape::Truth(_))
                    || self
                        .subject(&state, site, c)
                        .is_some_and(|sym| self.known(&state, sym).may_be_null())
            };
            !outcome.outputs.is_empty() || outcome.conditions.iter().any(concerns)
        };
        if feasible.len() == 1 || feasible.iter().any(tells_more) {
            let is_only = summary.outcomes.len() == 1;
            let mut remaining = std::iter::repeat_n(state, feasible.len());
            for (outcome, is_blamed) in feasible {
                out.extend(remaining.next().and_then(|state| {
                    self.enter_outcome(state, site, outcome, is_blamed, is_only)
                }));
            }
        } else if is_pending || !feasible.is_empty() {
            let mut state = state;
            if feasible.iter().any(|(outcome, _)| !outcome.conditions.is_empty()) {
                self.hide_tests_of_parameters(&state, site);
            }
            let blamed = feasible.iter().find_map(|&(outcome, is_blamed)| match &outcome.result {
                Shape::Null { trace, .. } if is_blamed && !trace.is_empty() => Some(trace),
                _ => None,
            });
            let result = self.fresh(0);
            if let Some(trace) = blamed {
                let doubt = self.doubt(site.expr, NullCause::Callee, false, || trace.clone());
                state.learn(&self.symbols, result, |known| known.doubt = doubt);
            }
            self.overwrite_outputs(&mut state, site);
            state.vars[site.call.result.0 as usize] = result;
            out.push(state);
        }
    }

    fn expects_null(
        &mut self,
        state: &State,
        site: &Site<'_>,
        summary: &Summary,
        outcome: &Outcome,
    ) -> bool {
        let Shape::Null { trace, .. } = &outcome.result else { return false };
        // Until it is awaited, the null is the result of the task and not the task.
        if !site.call.awaited && self.project.has_trait(site.call.returns, Trait::Task) {
            return false;
        }
        let expectation = match summary.outcomes.len() {
            1 => (!self.calls_stand_in(site)).then_some(Expectation::Open),
            _ => self.expectation(state, site, trace),
        };
        if expectation == Some(Expectation::Nearby)
            && !self.result.nearby_nulls.contains(&site.expr)
        {
            self.result.nearby_nulls.push(site.expr);
        }
        expectation.is_some()
    }

    fn subject(&self, state: &State, site: &Site<'_>, condition: &Condition) -> Option<Sym> {
        let (object, _) = site.input(condition.input.into())?;
        condition.field.map_or(Some(object), |name| state.stored(Key { object, name, args: None }))
    }

    /// Whether the path already knows that `condition` holds, or that it does not.
    fn decide(&self, state: &State, site: &Site<'_>, condition: &Condition) -> Option<bool> {
        let known = self.known(state, self.subject(state, site, condition)?);
        let shared = known.range.meet(condition.range);
        if shared.is_none() || known.null.zip(condition.null).is_some_and(|(a, b)| a != b) {
            return Some(false);
        }
        (shared == Some(known.range) && (condition.null.is_none() || known.null.is_some()))
            .then_some(true)
    }

    fn enter_outcome(
        &mut self,
        mut state: State,
        site: &Site<'_>,
        outcome: &Outcome,
        is_blamed: bool,
        is_only: bool,
    ) -> Option<State> {
        for condition in &outcome.conditions {
            let Some((object, _)) = site.input(condition.input.into()) else { continue };
            let subject = match condition.field {
                Some(name) => self.load_key(&mut state, Key { object, name, args: None }),
                None => object,
            };
            // A callee that merely copes with null gives no reason to think that it gets one.
            let matters = is_only
                || self.known(&state, subject).may_be_null()
                || matches!(outcome.result, Shape::Truth(_));
            let null_holds = condition
                .null
                .filter(|_| matters)
                .is_none_or(|is_null| state.assume_null(&self.symbols, subject, is_null));
            if !(null_holds && state.assume_range(&self.symbols, subject, condition.range)) {
                return None;
            }
        }
        self.overwrite_outputs(&mut state, site);
        for (input, shape) in &outcome.outputs {
            let Some((_, argument)) = site.input((*input).into()) else { continue };
            let is_reported = matches!(outcome.result, Shape::Truth(false));
            state.vars[argument.var.0 as usize] = self.value_of(
                &mut state,
                site,
                shape,
                (*input).into(),
                is_reported.then_some(NullCause::TryGet),
            );
        }
        let result = self.value_of(
            &mut state,
            site,
            &outcome.result,
            0,
            is_blamed.then_some(NullCause::Callee),
        );
        state.vars[site.call.result.0 as usize] = result;
        Some(state)
    }

    fn value_of(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        shape: &Shape,
        slot: usize,
        blame: Option<NullCause>,
    ) -> Sym {
        match shape {
            Shape::Truth(truth) => self.symbols.intern(Term::Int((*truth).into())),
            Shape::Input(input)
                if usize::from(*input) < site.inputs.len()
                    && site.inputs[usize::from(*input)] != Sym::NONE =>
            {
                site.inputs[usize::from(*input)]
            }
            Shape::Field(name)
                if site.receiver() != Sym::NONE
                    && slot == 0
                    && !self.holds_open(state, site.receiver()) =>
            {
                self.load_key(state, Key { object: site.receiver(), name: *name, args: None })
            }
            Shape::NotNull => self.fresh_with(state, slot, Knowledge::NOT_NULL),
            Shape::Null { trace, defensive } => {
                let cause = blame.filter(|_| !trace.is_empty());
                let doubt = cause.and_then(|cause| {
                    self.doubt(site.expr, cause, *defensive && state.defensive, || trace.clone())
                });
                self.fresh_with(
                    state,
                    slot,
                    Knowledge { null: Some(true), doubt, ..Knowledge::NOTHING },
                )
            }
            _ => self.fresh(slot),
        }
    }

    /// Where no body says more, the declaration may.
    fn apply_annotations(&mut self, state: &mut State, site: &Site<'_>, method: MethodId) {
        let decl = &self.project[method];
        let result = state.vars[site.call.result.0 as usize];
        let is_nullable = (says_nullable(&decl.annotations)
            || decl.returns.as_ref().is_some_and(|ty| ty.nullable))
            && self.is_open_question(site);
        if is_nullable && decl.body.is_none() && self.known(state, result) == Knowledge::NOTHING {
            let declared = Step {
                file: method.file,
                range: decl.name_range,
                event: Event::Null(NullCause::Annotated),
            };
            let doubt = self.doubt(site.expr, NullCause::Annotated, false, || vec![declared]);
            state.learn(&self.symbols, result, |known| known.doubt = doubt);
        }
    }
}

fn has_annotation(annotations: &[Annotation], name: &str) -> bool {
    annotations.iter().any(|annotation| annotation.name == name)
}
