//! Calls of which only the name and the types are known.

use restitch_ir::ExprKind;

use super::Site;
use crate::body::CallForm;
use crate::flow::Flow;
use crate::flow::knowledge::Knowledge;
use crate::flow::state::State;
use crate::flow::summary::{Effects, Throws};
use crate::flow::symbols::Sym;
use crate::{Callee, Class, Convention, Inputs};

impl Flow<'_> {
    /// `declared` tells how a method with no body to read may throw.
    pub(super) fn unknown_call(
        &mut self,
        mut state: State,
        site: &Site<'_>,
        declared: Option<Throws>,
        out: &mut Vec<State>,
    ) {
        self.effects.runs_unknown_code = true;
        let (call, library) = (site.call, self.project.library());
        let is_query =
            call.form == CallForm::Property || library.follows(Convention::Queries, &call.name);
        let remembered = self.answer_key(site).filter(|_| is_query || call.absence.is_some());
        if let Some(answer) = remembered.and_then(|key| state.stored(key)) {
            return self.complete(state, site, answer, out);
        }
        let known = match call.form {
            CallForm::New => Knowledge::NOT_NULL,
            _ => self.null_result(&state, site, call.absence, is_query),
        };
        let result = self.fresh_with(&mut state, 0, known);
        let uses_resource = site.inputs.iter().any(|&sym| self.holds_open(&state, sym));
        self.pass_to_unknown(&mut state, site, result);
        let does_io = call.receiver.is_some_and(|it| self.project.does_input_or_output(it.class));
        let throws = declared.unwrap_or(match call.form {
            CallForm::Property | CallForm::Setter => Throws::Never,
            _ if !is_query && (does_io || uses_resource) => Throws::Expectedly,
            _ => Throws::Conceivably,
        });
        self.may_have_tested(&mut state, site, Inputs::ALL, result);
        if call.absence.is_none() {
            self.inspect(&mut state, site);
        }
        if !is_query && call.absence != Some(crate::NullCause::Lookup) {
            self.run_unknown_code(&mut state, site);
        }
        self.fork_exception(&state, site, throws, |flow, state| {
            flow.fail_to_wrap(state, site, result);
            true
        });
        self.may_have_checked(&mut state, site);
        self.overwrite_outputs(&mut state, site);
        self.suspect_resource(&mut state, site, result);
        if let (Callee::Implicit, Class::Project(class)) = (self.project.callee(call), call.returns)
        {
            self.set_defaults(&mut state, site.expr, (result, class), &Effects::default());
        }
        remembered.into_iter().for_each(|key| state.store(key, result));
        self.complete(state, site, result, out);
    }

    /// It may change whatever its inputs reach, and through a callback any field at all.
    fn run_unknown_code(&mut self, state: &mut State, site: &Site<'_>) {
        self.effects.is_impure = true;
        let is_callback = site.call.name == "Invoke";
        for &input in site.inputs.iter().chain(is_callback.then_some(&Sym::THIS)) {
            if input != Sym::NONE {
                self.touch(state, input);
            }
        }
        self.weaken_stored_nulls(state);
    }

    /// An assertion that is not understood, is compiled out or only logs still states what holds.
    pub(super) fn may_have_checked(&mut self, state: &mut State, site: &Site<'_>) {
        if self.nulls.is_empty() && self.decl.returns.is_none() {
            return;
        }
        let (call, library) = (site.call, self.project.library());
        let mut names = [call.name.as_str()].into_iter().chain(self.class_as_written(site));
        let fails =
            call.form != CallForm::New && names.any(|it| library.follows(Convention::Fails, it));
        // A `return null` after such a call is only there for the compiler.
        state.tested_argument |= fails;
        if !state.facts.iter().any(|(_, known)| known.source.is_some()) {
            return;
        }
        let is_test = |(sym, arg): (Sym, &crate::body::Argument)| {
            matches!(sym, Sym::FALSE | Sym::TRUE)
                && !matches!(self.file[arg.expr].kind, ExprKind::Literal(_))
        };
        let is_check = library.mentions(Convention::Checks, &call.name)
            || self
                .class_as_written(site)
                .is_some_and(|it| library.follows(Convention::Checks, it));
        let boolean = self.project.basics(self.file.language()).boolean;
        let is_told = is_check && call.args.iter().any(|arg| arg.class == boolean);
        if fails || is_told || site.args().any(is_test) {
            self.fail_assertion(state, site.expr);
        }
        for &arg in site.inputs.iter().filter(|_| is_check) {
            self.note_asserted(state, arg);
        }
    }

    /// The `Validate` of `Validate.present(x)`.
    fn class_as_written(&self, site: &Site<'_>) -> Option<&'static str> {
        let ExprKind::Call(call) = &self.file[site.expr].kind else { return None };
        let ExprKind::Name(name) = self.file[call.receiver?].kind else { return None };
        name.starts_with(char::is_uppercase).then_some(name.as_str())
    }
}
