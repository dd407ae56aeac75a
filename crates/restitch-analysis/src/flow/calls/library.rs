//! Calls that library facts describe.

use restitch_core::Language;
use restitch_ir::BinaryOp;

use super::Site;
use crate::body::CallForm;
use crate::flow::Flow;
use crate::flow::knowledge::Knowledge;
use crate::flow::state::State;
use crate::flow::summary::Throws;
use crate::flow::symbols::{NullTest, Sym, Term};
use crate::{Class, Fact, Handover, LibraryMember, NullCause, NullUse, Operand, Trait};

impl Flow<'_> {
    pub(super) fn library_call(
        &mut self,
        mut state: State,
        site: &Site<'_>,
        member: &LibraryMember,
        out: &mut Vec<State>,
    ) {
        if !member.facts.iter().all(|&fact| self.meets_precondition(&mut state, site, fact)) {
            return;
        }
        self.effects.runs_unknown_code |= member.has(Fact::CallsBack);
        let is_pure = member.has(Fact::Pure);
        let from_contents = self.read_contents(&mut state, site, member);
        let is_stable = is_pure && from_contents.is_none() && !member.has(Fact::Opens);
        let remembered = if is_stable { self.answer_key(site) } else { None };
        if let Some(answer) = remembered.and_then(|key| state.stored(key)) {
            return self.complete(state, site, answer, out);
        }
        let result = from_contents.unwrap_or_else(|| self.library_result(&mut state, site, member));
        let missing_output = self.missing_output(&mut state, site, member);
        self.transfer_resources(&mut state, site, member, result);
        if member.has(Fact::Each) {
            self.may_run_lambdas(&mut state, site);
        }
        self.fork_exception(&state, site, self.library_throws(site, member), |flow, state| {
            flow.fail_to_wrap(state, site, result);
            true
        });
        if !is_pure {
            self.change_library_object(&mut state, site);
            self.update_contents(&mut state, site, member);
        }
        if !member.has(Fact::Lookup) {
            self.inspect(&mut state, site);
        }
        self.overwrite_outputs(&mut state, site);
        self.receive_library_resource(&mut state, site, member, result);
        remembered.into_iter().for_each(|key| state.store(key, result));
        if let Some(refused) = self.operate_lock(&mut state, site, member, result) {
            self.complete(refused, site, result, out);
        }
        self.split_on_answer(state, site, member, (result, missing_output), out);
    }

    pub(super) fn library_setter(
        &mut self,
        mut state: State,
        site: &Site<'_>,
        member: &LibraryMember,
        out: &mut Vec<State>,
    ) {
        let value = site.inputs[site.inputs.len() - 1];
        self.hand_over(&mut state, value, site.expr, Handover::Kept);
        self.change_library_object(&mut state, site);
        if member.has(Fact::Keyed) {
            self.put(&mut state, site);
        }
        self.inspect(&mut state, site);
        self.complete(state, site, value, out);
    }

    fn change_library_object(&mut self, state: &mut State, site: &Site<'_>) {
        self.effects.is_impure = true;
        if site.receiver() != Sym::NONE {
            return self.touch(state, site.receiver());
        }
        // A static method, as `Collections.addAll`, may change its arguments instead.
        let array = self.project.basics(self.file.language()).array;
        for (object, arg) in site.args() {
            if arg.class == array || self.project.has_trait(arg.class, Trait::Container) {
                self.touch(state, object);
            }
        }
    }

    /// Returns whether the call can return on this path.
    fn meets_precondition(&mut self, state: &mut State, site: &Site<'_>, fact: Fact) -> bool {
        let operand = match fact {
            Fact::Dereferences(it) | Fact::Requires(it) | Fact::Asserts(it) => it,
            Fact::Denies(it) | Fact::Expects(it) => it,
            Fact::NeedsElement => return self.needs_element(state, site),
            _ => return fact != Fact::NeverReturns,
        };
        let Some((value, argument)) = site.operand(operand) else { return true };
        match fact {
            Fact::Dereferences(Operand::This) => {
                self.dereference(state, value, argument.expr, NullUse::Dereference)
            }
            Fact::Dereferences(_) => {
                self.dereference(state, value, argument.expr, NullUse::Argument)
            }
            Fact::Requires(_) => state.assume_null(&self.symbols, value, false),
            Fact::Expects(_) => {
                if state.decide(&self.symbols, value) != Some(true) {
                    self.fail_assertion(state, site.expr);
                }
                true
            }
            _ => state.assume(&self.symbols, value, matches!(fact, Fact::Asserts(_))),
        }
    }

    fn library_result(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        member: &LibraryMember,
    ) -> Sym {
        for &fact in &member.facts {
            let (Fact::Returns(operand) | Fact::IsNull(operand) | Fact::IsNotNull(operand)) = fact
            else {
                continue;
            };
            let Some((value, _)) = site.operand(operand) else { continue };
            let test = Term::IsNull(value, Some(NullTest { expr: site.expr, explicit: true }));
            return match fact {
                Fact::Returns(_) => value,
                Fact::IsNull(_) => self.symbols.intern(test),
                _ => {
                    let is_null = self.symbols.intern(test);
                    self.symbols.not(is_null)
                }
            };
        }
        if let (&[receiver, other], true) =
            (&*site.inputs, site.call.name.eq_ignore_ascii_case("equals"))
            && receiver != Sym::NONE
            && [receiver, other].iter().any(|&sym| self.symbols.is_constant(sym))
        {
            return self.symbols.compare(BinaryOp::Eq, receiver, other);
        }
        if let (&[_, one, other], true) = (&*site.inputs, member.has(Fact::AreSame)) {
            return self.symbols.compare(BinaryOp::Eq, one, other);
        }
        let mut known = match site.call.form {
            CallForm::New => Knowledge::NOT_NULL,
            _ => self.library_null(state, site, member),
        };
        // What was learnt of a collection holds for a query over it.
        known.inspected =
            member.has(Fact::View(Operand::This)) && self.known(state, site.receiver()).inspected;
        self.fresh_with(state, 0, known)
    }

    /// What is known of a result that the facts allow to be null.
    pub(super) fn library_null(
        &mut self,
        state: &State,
        site: &Site<'_>,
        member: &LibraryMember,
    ) -> Knowledge {
        let cause = member.facts.iter().find_map(|fact| match fact {
            Fact::Nullable => Some(NullCause::Library),
            Fact::SeldomNull => Some(NullCause::Seldom),
            Fact::NullIfEmpty if self.is_reference(site.call.returns) => Some(NullCause::Empty),
            Fact::Lookup => Some(NullCause::Lookup),
            _ => None,
        });
        let cause = site
            .call
            .absence
            .filter(|&it| it == NullCause::Library)
            .or(cause)
            .or(site.call.absence);
        self.null_result(state, site, cause, member.has(Fact::Pure))
    }

    pub(super) fn null_result(
        &mut self,
        state: &State,
        site: &Site<'_>,
        cause: Option<NullCause>,
        is_pure: bool,
    ) -> Knowledge {
        let has = |wanted| self.project.has_trait(site.call.returns, wanted);
        let Some(cause) = cause.filter(|_| !has(Trait::Value) && !has(Trait::Task)) else {
            return Knowledge::NOTHING;
        };
        let is_empty = self.is_empty(state, site.receiver());
        if cause == NullCause::Empty && is_empty == Some(false) && site.call.args.is_empty() {
            return Knowledge::NOTHING;
        }
        if cause == NullCause::Empty && self.is_known_to_match(state, site) {
            return Knowledge::NOTHING;
        }
        let needs_element = matches!(cause, NullCause::Empty | NullCause::Lookup);
        Knowledge {
            null: (needs_element && is_empty == Some(true)).then_some(true),
            source: self.source(site.expr, cause, 0, Vec::new),
            evidence: self.library_evidence(state, site, is_pure, cause),
            ..Knowledge::NOTHING
        }
    }

    /// The default of an unknown C# type may be a zero, not a null.
    fn is_reference(&self, class: Class) -> bool {
        match self.file.language() {
            Language::Java => true,
            Language::CSharp => matches!(class, Class::Project(_) | Class::Library(_)),
        }
    }

    /// What the `out` argument of a try-get holds when it fails.
    fn missing_output(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        member: &LibraryMember,
    ) -> Knowledge {
        let output = member.facts.iter().find_map(|&fact| match fact {
            Fact::TryGet(operand) => site.operand(operand),
            _ => None,
        });
        let Some((_, argument)) = output else { return Knowledge::NOTHING };
        if !self.is_reference(argument.class)
            || self.project.has_trait(argument.class, Trait::Value)
        {
            return Knowledge::NOTHING;
        }
        Knowledge {
            null: Some(true),
            source: self.source(site.expr, NullCause::TryGet, 0, Vec::new),
            evidence: self.library_evidence(state, site, member.has(Fact::Pure), NullCause::TryGet),
            ..Knowledge::NOTHING
        }
    }

    fn library_throws(&self, site: &Site<'_>, member: &LibraryMember) -> Throws {
        let (project, call) = (self.project, site.call);
        let subject = call.receiver.map_or(Class::Library(member.owner), |it| it.class);
        let never_throws = match self.file.language() {
            Language::Java => false,
            // .NET asks that disposing does not throw.
            Language::CSharp => member.facts.iter().any(|fact| matches!(fact, Fact::Closes(_))),
        };
        let is_quiet = member.has(Fact::Pure) || call.form == CallForm::Property;
        let only_wraps = call.form == CallForm::New && !member.has(Fact::Opens);
        let fails = member.has(Fact::Fallible) && !project.has_trait(subject, Trait::HoldsNothing)
            || !is_quiet && !only_wraps && project.does_input_or_output(subject);
        if fails && !never_throws { Throws::Expectedly } else { Throws::Never }
    }

    /// Where the answer tells whether a value is null, follows each answer by itself.
    fn split_on_answer(
        &mut self,
        mut state: State,
        site: &Site<'_>,
        member: &LibraryMember,
        (result, missing_output): (Sym, Knowledge),
        out: &mut Vec<State>,
    ) {
        for &fact in &member.facts {
            let (Fact::TrueIfNull(operand) | Fact::FalseIfNull(operand) | Fact::TryGet(operand)) =
                fact
            else {
                continue;
            };
            let Some((value, _)) = site.operand(operand) else { continue };
            let (is_try, if_null) =
                (matches!(fact, Fact::TryGet(_)), matches!(fact, Fact::TrueIfNull(_)));
            if !is_try {
                self.note_tolerant_test(&state, value, site.expr);
            }
            let tells_nothing = match is_try {
                true => missing_output.source.is_none(),
                false => self.known(&state, value).null == Some(false),
            };
            if tells_nothing {
                continue;
            }
            let mut other = state.clone();
            if other.assume(&self.symbols, result, if_null) {
                if is_try {
                    other.learn(&self.symbols, value, |known| *known = missing_output);
                }
                self.complete(other, site, result, out);
            }
            if !(state.assume(&self.symbols, result, !if_null)
                && (is_try || state.assume_null(&self.symbols, value, false)))
            {
                return;
            }
        }
        self.complete(state, site, result, out);
    }
}
