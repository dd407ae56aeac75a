//! Which body a call runs: by the exact class of its receiver, as a lambda, or any of several.

use restitch_ir::Modifiers;

use super::Site;
use crate::body::CallForm;
use crate::flow::Flow;
use crate::flow::knowledge::{Knowledge, Range};
use crate::flow::nulls::SourceId;
use crate::flow::resources::Opened;
use crate::flow::state::State;
use crate::flow::summary::{Case, Instance, Summary, Throws};
use crate::flow::symbols::{Sym, Term};
use crate::{Callee, Class, Convention, Fact, Inputs, MethodId, NullSign, Trait};

impl<'a> Flow<'a> {
    pub(super) fn project_call(
        &mut self,
        state: State,
        site: &Site<'_>,
        declared: MethodId,
        bodies: &[MethodId],
        out: &mut Vec<State>,
    ) {
        if self.never_returns(declared) {
            return self.fork_exception(&state, site, Throws::Expectedly, |_, _| true);
        }
        if let Some((method, summary)) = self.only_body(&state, site, declared, bodies) {
            return self.summarised_call(state, site, method, summary, out);
        }
        let known: Option<Vec<_>> =
            bodies.iter().map(|&body| Some((body, self.summaries.of(body)?))).collect();
        match known.filter(|known| !known.is_empty()) {
            Some(known) => {
                self.summarised_call(state, site, declared, &self.any_of(declared, &known), out);
            }
            None if self.is_factory(site, declared) => {
                let summary =
                    Summary { opens: Some(Opened::default()), ..self.any_of(declared, &[]) };
                self.summarised_call(state, site, declared, &summary, out);
            }
            None => {
                let first = out.len();
                let throws = !self.project[declared].throws.is_empty();
                self.unknown_call(state, site, throws.then_some(Throws::Expectedly), out);
                self.apply_declarations(site, declared, first, out);
            }
        }
    }

    /// The lambda that the receiver is known to be, if this call runs it.
    pub(super) fn called_lambda(
        &mut self,
        state: &State,
        site: &Site<'_>,
        callee: &Callee<'_>,
    ) -> Option<(MethodId, &'a Summary)> {
        let lambda = self.lambda_in(state, site.receiver())?;
        let is_functional = match callee {
            Callee::Described(member) => member.has(Fact::CallsBack),
            Callee::Declared { declared, .. } => {
                self.project[*declared].modifiers.has(Modifiers::ABSTRACT)
            }
            Callee::Implicit | Callee::Unknown => site.call.form == CallForm::Virtual,
        };
        let fits = is_functional && self.project[lambda].params.len() == site.call.args.len();
        Some((lambda, self.indirect_summary(lambda).filter(|_| fits)?))
    }

    /// A library runs these before it returns, for each element that there is.
    pub(super) fn may_run_lambdas(&mut self, state: &mut State, site: &Site<'_>) {
        for (closure, _) in site.args() {
            let lambda = self.lambda_in(state, closure);
            let Some(summary) = lambda.and_then(|it| self.indirect_summary(it)) else { continue };
            let instance = Instance { summary, inputs: smallvec::smallvec![Sym::THIS], closure };
            self.meet_latent_faults(state, site, &instance, &[]);
        }
    }

    fn lambda_in(&self, state: &State, value: Sym) -> Option<MethodId> {
        let class = self.symbols.is_allocated(value).then(|| self.known(state, value).class)?;
        if let Term::Method(lambda) = self.symbols.term(class) { Some(lambda) } else { None }
    }

    fn indirect_summary(&mut self, method: MethodId) -> Option<&'a Summary> {
        if !self.result.indirect_callees.contains(&method) {
            self.result.indirect_callees.push(method);
        }
        self.summaries.of(method)
    }

    fn only_body(
        &mut self,
        state: &State,
        site: &Site<'_>,
        declared: MethodId,
        bodies: &[MethodId],
    ) -> Option<(MethodId, &'a Summary)> {
        let (project, summaries) = (self.project, self.summaries);
        if site.call.form == CallForm::Direct || project.overriders(declared).is_empty() {
            return Some((declared, summaries.of(declared)?));
        }
        let exact = self.symbols.class_of(self.known(state, site.receiver()).class);
        if exact != Class::Unknown {
            self.depend_on(exact);
            let method = project.dispatch(exact, declared)?;
            return Some((method, self.indirect_summary(method)?));
        }
        // One that only throws or returns a constant is likely to stand in for others.
        let &[only] = bodies else { return None };
        let is_placeholder = |summary: &Summary| {
            summary.is_pure()
                && matches!(&*summary.cases, [case] if summary.term(case.result).is_constant()
                    || case.known(case.result).null == Some(true))
                || summary.cases.is_empty()
        };
        Some((only, summaries.of(only).filter(|summary| !is_placeholder(summary))?))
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
    fn any_of(&self, method: MethodId, bodies: &[(MethodId, &Summary)]) -> Summary {
        let (decl, library) = (&self.project[method], self.project.library());
        let mut any = bodies.iter().find_map(null_if_selected).unwrap_or_else(Summary::returning);
        any.throws = if decl.throws.is_empty() { Throws::Conceivably } else { Throws::Expectedly };
        any.perhaps_tests = Inputs::ALL;
        (any.effects.is_impure, any.effects.runs_unknown_code) =
            (bodies.is_empty(), bodies.is_empty());
        for (_, body) in bodies {
            any.effects.include(&body.effects);
            any.ownership.include(body.ownership);
            any.throws = any.throws.max(body.throws);
            any.refuses |= body.refuses;
        }
        // A body that only throws may be a placeholder for others, unless throwing is what its name says.
        if !bodies.is_empty()
            && bodies.iter().all(|(_, body)| body.cases.is_empty())
            && decl.returns.is_none()
            && library.mentions(Convention::Complains, &decl.name)
        {
            any.cases = Box::default();
        }
        let is_factory = library.follows(Convention::Opens, &decl.name);
        any.opens = Opened::by_any(bodies.iter().map(|(_, body)| body.opens.as_ref()), is_factory);
        any
    }
}

/// A summary whose result can be null where the call runs `method`, and is unknown otherwise.
fn null_if_selected(&(method, summary): &(MethodId, &Summary)) -> Option<Summary> {
    let returned = |case: &Case| {
        let known = case.known(case.result);
        let is_own = summary.term(case.result) == Term::Opaque && case.conditions.is_empty();
        Some((known, known.source.filter(|_| is_own)?))
    };
    let (known, source) = summary.cases.iter().find_map(returned)?;
    let [this, body, selects, result] = [1, 2, 3, 4].map(Sym::new);
    let condition = |holds: bool| {
        [(selects, Knowledge { range: Range::exactly(holds.into()), ..Knowledge::NOTHING })].into()
    };
    let null = Knowledge {
        null: known.null.filter(|_| summary.cases.len() == 1),
        source: Some(SourceId::new(0)),
        evidence: known.evidence | NullSign::SomeOverride,
        ..Knowledge::NOTHING
    };
    let selected = Case {
        conditions: condition(true),
        result,
        facts: [(result, null)].into(),
        ..Case::default()
    };
    Some(Summary {
        terms: [
            Term::Opaque,
            Term::Input(0),
            Term::Method(method),
            Term::Selects(this, body),
            Term::Opaque,
        ]
        .into(),
        cases: [selected, Case { conditions: condition(false), ..Case::default() }].into(),
        sources: [summary.sources[source.index()].clone()].into(),
        ..Summary::default()
    })
}
