//! What every call has in common.

mod collections;
mod dispatch;
mod library;
mod project;
mod searches;
mod unknown;

use restitch_core::Language;
use restitch_ir::{ArgMode, ExprId};
use smallvec::SmallVec;

use super::Flow;
use super::state::{Key, State, Thrown};
use super::summary::Throws;
use super::symbols::Sym;
use crate::body::{Argument, Call, CallForm, Place};
use crate::ids::NO_CLASS;
use crate::{Callee, Class, Event, Fact, Handover, NullSign, Operand, Target, Trait};

/// A call on one path.
pub(super) struct Site<'a> {
    pub(super) expr: ExprId,
    pub(super) call: &'a Call,
    /// The receiver, or `Sym::NONE`, and then the arguments.
    pub(super) inputs: SmallVec<[Sym; 4]>,
}

impl Site<'_> {
    pub(super) fn receiver(&self) -> Sym {
        self.inputs[0]
    }

    pub(super) fn input(&self, input: usize) -> Option<(Sym, &Argument)> {
        Some((*self.inputs.get(input)?, self.call.input(input)?))
    }

    pub(super) fn operand(&self, operand: Operand) -> Option<(Sym, &Argument)> {
        self.input(operand.input())
    }

    pub(super) fn args(&self) -> impl Iterator<Item = (Sym, &Argument)> {
        self.inputs[1..].iter().copied().zip(&self.call.args)
    }
}

impl Flow<'_> {
    pub(super) fn call(
        &mut self,
        mut state: State,
        expr: ExprId,
        call: &Call,
        out: &mut Vec<State>,
    ) {
        let receiver = call.receiver.map_or(Sym::NONE, |it| self.read(&mut state, it.var));
        let args = call.args.iter().map(|arg| self.read(&mut state, arg.var));
        let site = &Site { expr, call, inputs: [receiver].into_iter().chain(args).collect() };
        site.inputs.iter().for_each(|&sym| self.note_use(&state, sym, expr));
        self.pass_to_refusing(&state, site);
        let callee = self.project.callee(call);
        if let Some((lambda, summary)) = self.called_lambda(&state, site, &callee) {
            return self.summarised_call(state, site, lambda, summary, out);
        }
        match callee {
            Callee::Described(member) if call.form == CallForm::Setter => {
                self.library_setter(state, site, member, out);
            }
            Callee::Described(member) => self.library_call(state, site, member, out),
            Callee::Declared { declared, bodies } => {
                self.note_arguments(&state, site, declared);
                let may_repeat = self.project[declared].returns.is_some() && !self.nulls.is_empty();
                let (was_asked, first) =
                    (may_repeat && self.was_asked_before(&state, site), out.len());
                self.project_call(state, site, declared, &bodies, out);
                self.note_answers(site, was_asked, &mut out[first..]);
            }
            Callee::Implicit | Callee::Unknown => match self.abstract_property(call) {
                Some(place) => self.access_property(state, site, place, out),
                None => self.unknown_call(state, site, None, out),
            },
        }
    }

    /// Gives the call its result, and lets the path go on.
    fn complete(&mut self, mut state: State, site: &Site<'_>, result: Sym, out: &mut Vec<State>) {
        self.watch_result(&mut state, site, result);
        self.note_result(result, site);
        self.note_result_slot(&state, site, result);
        self.finish_task(&mut state, site, result);
        if site.call.form == CallForm::New {
            self.start_object(&mut state, site, result);
        }
        state.vars[site.call.result.index()] = result;
        out.push(state);
    }

    /// Where the answer of a call that changes nothing is remembered.
    fn answer_key(&mut self, site: &Site<'_>) -> Option<Key> {
        let arg = |position: usize| site.inputs.get(position).copied().unwrap_or(Sym::NONE);
        let is_plain = site.inputs.len() <= 3
            && !matches!(site.call.form, CallForm::New | CallForm::Setter)
            && site.call.args.iter().all(|arg| arg.mode == ArgMode::Value);
        let owner = match site.call.target {
            Target::Method(method) if site.receiver() == Sym::NONE => {
                self.project[self.project.owner_of(method)].qualified
            }
            _ => *NO_CLASS,
        };
        is_plain.then(|| Key {
            object: site.receiver(),
            member: self.symbols.member(owner, site.call.name),
            args: Some([arg(1), arg(2)]),
        })
    }

    /// The same call has given a value that was not null, though it need not do so again.
    fn was_asked_before(&mut self, state: &State, site: &Site<'_>) -> bool {
        let answer = self.answer_key(site).and_then(|key| state.stored(key));
        answer.is_some_and(|answer| self.known(state, answer).null == Some(false))
    }

    /// After a call that may not answer the same twice.
    fn note_answers(&mut self, site: &Site<'_>, was_asked: bool, out: &mut [State]) {
        for state in out {
            let result = state.vars[site.call.result.index()];
            if self.known(state, result).source.is_some() {
                self.answer_key(site).into_iter().for_each(|key| state.store(key, result));
                if was_asked {
                    self.weaken(state, result, NullSign::AskedBefore);
                }
            }
        }
    }

    /// Follows the path on which the call throws, where that can matter. `prepare` returns whether
    /// there is such a path.
    fn fork_exception(
        &mut self,
        state: &State,
        site: &Site<'_>,
        how: Throws,
        prepare: impl FnOnce(&mut Self, &mut State) -> bool,
    ) {
        let is_guarded = self.body[self.at.block].guarded;
        if !is_guarded {
            self.throws = self.throws.max(how);
        }
        self.note_risk(state, site, how);
        let matters = match how {
            Throws::Never => false,
            Throws::Conceivably => is_guarded,
            Throws::Expectedly => is_guarded || !state.open.is_empty(),
        };
        // Otherwise it only adds to the conditions under which this method throws.
        if !matters && (how == Throws::Never || self.raises_anyhow) {
            return;
        }
        let mut state = state.clone();
        state.exception = Sym::NONE;
        if !prepare(self, &mut state) {
            return;
        }
        if !matters {
            return self.throw_from(&state);
        }
        let speculative = how != Throws::Expectedly;
        self.note_failure(&mut state, site, speculative);
        let unchecked = match (self.file.language(), site.call.target) {
            (Language::Java, Target::Method(method)) => self.project[method].throws.is_empty(),
            (Language::Java | Language::CSharp, _) => false,
        };
        let class = self.symbols.class_of(self.known(&state, state.exception).class);
        let thrown = Thrown { class, speculative, unchecked };
        Self::raise(&mut state, thrown, self.step(site.expr, Event::MayThrow));
        self.thrown.push(state);
    }

    /// Having asked about or changed an object, the author may know what a later call finds in it.
    fn inspect(&mut self, state: &mut State, site: &Site<'_>) {
        let (call, basics) = (site.call, self.project.basics(self.file.language()));
        let has = |wanted| call.receiver.is_some_and(|it| self.project.has_trait(it.class, wanted));
        // A string's length says nothing of where it is a key, and a read nothing of what is left.
        let asks_about_arguments = match call.target {
            Target::Library(member) => {
                has(Trait::Container) && self.project.library().member(member).has(Fact::Pure)
            }
            _ => true,
        };
        let is_question = [basics.boolean, basics.int].contains(&call.returns)
            || call.returns == Class::Unknown && call.form != CallForm::Direct;
        self.note_asked_key(site);
        for (input, &sym) in site.inputs.iter().enumerate() {
            let informs = match input {
                _ if sym == Sym::THIS => call.returns == basics.boolean,
                0 => !has(Trait::Immutable) && (is_question || !has(Trait::Closeable)),
                _ => is_question && asks_about_arguments,
            };
            if informs {
                state.learn(&self.symbols, sym, |known| known.inspected = true);
            }
        }
    }

    pub(super) fn overwrite_outputs(&mut self, state: &mut State, site: &Site<'_>) {
        for (slot, (old, arg)) in (1..).zip(site.args()).filter(|it| it.1.1.mode == ArgMode::Ref) {
            self.hand_over(state, old, site.expr, Handover::Kept);
            state.vars[arg.var.index()] = self.fresh(slot);
        }
    }

    /// An interface's property is taken for the field that it mostly stands for, and so is Lombok's
    /// accessor.
    fn abstract_property(&self, call: &Call) -> Option<Place> {
        let field = match call.target {
            Target::Field(field)
                if call.args.len() == usize::from(call.form == CallForm::Setter) =>
            {
                field
            }
            _ => call.accessor_of?,
        };
        let owner = self.project[self.project.owner_of_field(field)].qualified;
        let object = call.receiver.map(|it| it.var);
        Some(Place {
            object,
            name: self.project[field].name,
            owner,
            field: Some(field),
            absence: None,
        })
    }

    fn access_property(
        &mut self,
        mut state: State,
        site: &Site<'_>,
        place: Place,
        out: &mut Vec<State>,
    ) {
        self.effects.runs_unknown_code = true;
        let result = match site.inputs.get(1) {
            Some(&value) => {
                self.store(&mut state, site.expr, place, value);
                value
            }
            None => self.load(&mut state, site.expr, place),
        };
        self.complete(state, site, result, out);
    }
}
