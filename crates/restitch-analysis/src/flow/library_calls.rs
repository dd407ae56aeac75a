//! Calls that library facts describe.

use restitch_core::Language;
use restitch_ir::{BinaryOp, ExprId, ExprKind};

use super::Flow;
use super::calls::Site;
use super::state::{Link, LinkKind, State};
use super::summary::Throws;
use super::symbols::{Knowledge, Range, Sym, Term};
use crate::body::CallForm;
use crate::{Class, Convention, Fact, Handover, LibraryMember, NullCause, NullUse, Operand, Trait};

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
        self.result.summary.effects.runs_unknown_code |= member.has(Fact::CallsBack);
        let is_pure = member.has(Fact::Pure);
        let remembered = site.key().filter(|_| is_pure && !member.has(Fact::Opens));
        if let Some(answer) = remembered.and_then(|key| state.stored(key)) {
            return self.complete(state, site, answer, out);
        }
        let is_open = self.is_open_question(site) && !self.known(&state, site.receiver()).consulted;
        let result = self.library_result(&mut state, site, member);
        self.transfer_resources(&mut state, site, member, result);
        self.fork_exception(&state, site, self.library_throws(site, member), |flow, state| {
            // A wrapper whose constructor fails is too rare a way to lose what it wraps.
            let wrapped = state
                .links
                .iter()
                .filter(|link| link.from == result && link.kind == LinkKind::Wraps);
            if let (Some(link), CallForm::New) = (wrapped.copied().next(), site.call.form) {
                flow.disown(state, link.to);
            }
        });
        if !is_pure {
            self.change_receiver(&mut state, site);
        }
        if !member.has(Fact::Lookup) {
            self.consult(&mut state, site);
        }
        self.overwrite_outputs(&mut state, site);
        if member.has(Fact::Opens) && site.call.form == CallForm::Chained {
            self.result
                .summary
                .opens
                .get_or_insert(vec![self.step(site.expr, crate::Event::Acquired)]);
        } else if member.has(Fact::Opens) && !self.project.has_trait(site.call.returns, Trait::Task)
        {
            self.acquire(&mut state, result, site.expr, false, &[]);
        } else if member.has(Fact::OpensIfClosed) && !self.holds_open(&state, result) {
            self.acquire(&mut state, result, site.expr, true, &[]);
        } else if !is_pure
            && result == self.fresh(0)
            && !self.project.library().follows(Convention::Queries, &member.name)
        {
            self.suspect_resource(&mut state, site, result);
        }
        if member.has(Fact::OpensWhenWrapped) {
            self.ledger.owned_when_wrapped.push(result);
        }
        remembered.into_iter().for_each(|key| state.store(key, result));
        self.split_on_answer(state, site, member, result, is_open, out);
    }

    /// Returns whether the call can return on this path.
    fn meets_precondition(&mut self, state: &mut State, site: &Site<'_>, fact: Fact) -> bool {
        let (Fact::Dereferences(operand)
        | Fact::Requires(operand)
        | Fact::Asserts(operand)
        | Fact::Denies(operand)) = fact
        else {
            return fact != Fact::NeverReturns;
        };
        let Some((value, argument)) = site.operand(operand) else { return true };
        match fact {
            Fact::Dereferences(Operand::This) => {
                self.dereference(state, value, argument.expr, NullUse::Dereference, None)
            }
            Fact::Dereferences(_) => {
                self.dereference(state, value, argument.expr, NullUse::Argument, None)
            }
            Fact::Requires(_) => state.assume_null(&self.symbols, value, false),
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
            if matches!(fact, Fact::Returns(_)) {
                return value;
            }
            let is_null = self.symbols.intern(Term::IsNull(value, site.expr, true));
            return if matches!(fact, Fact::IsNull(_)) {
                is_null
            } else {
                self.symbols.intern(Term::Not(is_null))
            };
        }
        if let (&[receiver, other], true) =
            (&*site.inputs, site.call.name.eq_ignore_ascii_case("equals"))
            && [receiver, other]
                .iter()
                .any(|&sym| matches!(self.symbols.term(sym), Term::Constant(_)))
        {
            return self.compare(BinaryOp::Eq, receiver, other);
        }
        let mut knowledge =
            if site.call.form == CallForm::New { Knowledge::NOT_NULL } else { Knowledge::NOTHING };
        if let Some(cause) = self.null_cause(state, site, member) {
            knowledge.doubt = self.doubt(site.expr, cause, false, Vec::new);
        }
        // What was learnt of a collection holds for a query over it.
        knowledge.consulted =
            member.has(Fact::View(Operand::This)) && self.known(state, site.receiver()).consulted;
        if matches!(member.name.as_str(), "length" | "size" | "Length" | "Count") {
            knowledge.range = Range { low: 0, ..Range::ANY };
        }
        self.fresh_with(state, 0, knowledge)
    }

    fn null_cause(
        &self,
        state: &State,
        site: &Site<'_>,
        member: &LibraryMember,
    ) -> Option<NullCause> {
        if [Trait::Value, Trait::Task]
            .iter()
            .any(|&never_null| self.project.has_trait(site.call.returns, never_null))
        {
            return None;
        }
        if member.has(Fact::Nullable) {
            let is_stream = site
                .call
                .receiver
                .is_some_and(|r| self.project.has_trait(r.class, Trait::Closeable));
            // A setting that has a constant for its name is one that the program relies on.
            let is_named_setting = site.receiver() == Sym::NONE
                && site.input(1).is_some_and(|(key, arg)| self.is_named_constant(key, arg.expr));
            let is_reflection = site
                .call
                .receiver
                .is_some_and(|r| matches!(self.file[r.expr].kind, ExprKind::TypeOf(_)));
            let is_expected = is_named_setting
                || is_reflection
                || is_stream
                    && site.call.args.is_empty()
                    && self.known(state, site.receiver()).consulted;
            return (!is_expected).then_some(NullCause::Library);
        }
        if self.known(state, site.receiver()).consulted {
            return None;
        }
        if member.has(Fact::NullIfEmpty) {
            // The default of an unknown type may be a zero, not a null.
            let is_reference = self.file.language() == Language::Java
                || matches!(site.call.returns, Class::Project(_) | Class::Library(_));
            let is_element = matches!(
                site.call.receiver.map(|r| &self.file[r.expr].kind),
                Some(ExprKind::Index { .. })
            );
            return (is_reference
                && !is_element
                && self.may_be_empty(state, site, !member.has(Fact::Pure)))
            .then_some(NullCause::Empty);
        }
        (member.has(Fact::Lookup) && self.is_open_lookup(state, site)).then_some(NullCause::Lookup)
    }

    fn is_named_constant(&self, value: Sym, expr: ExprId) -> bool {
        match self.file[expr].kind {
            ExprKind::Literal(_) => false,
            ExprKind::Name(name) | ExprKind::Member { name, .. }
                if !name.contains(char::is_lowercase) =>
            {
                true
            }
            _ => self.symbols.is_constant(value),
        }
    }

    fn library_throws(&self, site: &Site<'_>, member: &LibraryMember) -> Throws {
        let closes = member.facts.iter().any(|fact| matches!(fact, Fact::Closes(_)));
        let subject =
            site.call.receiver.map_or(Class::Library(member.owner), |receiver| receiver.class);
        let is_quiet = member.has(Fact::Pure)
            || site.call.form == CallForm::Property
            || self.project.has_trait(subject, Trait::HoldsNothing);
        let only_wraps = site.call.form == CallForm::New && !member.has(Fact::Opens);
        // .NET asks that disposing does not throw.
        if closes && self.file.language() == Language::CSharp {
            Throws::Never
        } else if member.has(Fact::Fallible)
            && !self.project.has_trait(subject, Trait::HoldsNothing)
            || !is_quiet && !only_wraps && self.project.does_input_or_output(subject)
        {
            Throws::Expectedly
        } else {
            Throws::Never
        }
    }

    fn transfer_resources(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        member: &LibraryMember,
        result: Sym,
    ) {
        let is_lazy = self.project.has_trait(site.call.returns, Trait::Lazy);
        // Closing the stream of a reader's lines leaves the reader open.
        let view = if is_lazy && !member.has(Fact::Wraps(Operand::This)) {
            LinkKind::Lazy
        } else {
            LinkKind::View
        };
        for &fact in &member.facts {
            let (Fact::Closes(operand)
            | Fact::Takes(operand)
            | Fact::Wraps(operand)
            | Fact::View(operand)) = fact
            else {
                continue;
            };
            let Some((value, argument)) = site.operand(operand) else { continue };
            match fact {
                Fact::Closes(_) => self.close(state, value, site.expr),
                Fact::Takes(_) => self.hand_over(state, value, site.expr, Handover::Kept),
                _ if site.call.form == CallForm::Chained => {
                    self.keep_in_new_object(state, value, site.expr)
                }
                Fact::Wraps(_) if !self.leaves_open(state, site, member) => {
                    if site.call.form == CallForm::New
                        && self.ledger.owned_when_wrapped.contains(&value)
                        && !self.holds_open(state, value)
                    {
                        self.acquire(state, value, argument.expr, false, &[]);
                    }
                    self.link(state, result, value, LinkKind::Wraps, site.expr);
                }
                // Closing what it was opened from closes it, whoever owns that.
                _ if member.has(Fact::Opens) => {
                    state.links.push(Link { from: result, to: value, kind: view })
                }
                _ => self.link(state, result, value, view, site.expr),
            }
        }
        if self.link_by_type(site.call) == Some(LinkKind::Task) {
            site.inputs
                .iter()
                .for_each(|&input| self.link(state, result, input, LinkKind::Task, site.expr));
            self.note_running_task(state, site, LinkKind::Task);
        }
        let keeps_anything = !member.has(Fact::Pure)
            && !self.project.library().follows(Convention::Borrows, &member.name)
            && site
                .call
                .receiver
                .is_some_and(|r| self.project.has_trait(r.class, Trait::Container));
        for &arg in site.inputs[1..].iter().filter(|_| keeps_anything) {
            self.hand_over(state, arg, site.expr, Handover::Kept);
        }
    }

    fn leaves_open(&self, state: &State, site: &Site<'_>, member: &LibraryMember) -> bool {
        site.call.args.iter().enumerate().any(|(position, arg)| {
            let is_flag = match arg.label {
                Some(label) => label == "leaveOpen",
                None => member.has(Fact::LeaveOpen(Operand::Arg(position as u8))),
            };
            is_flag && self.known(state, site.inputs[position + 1]).truth() == Some(true)
        })
    }

    /// Where the answer tells whether a value is null, follows each answer by itself.
    fn split_on_answer(
        &mut self,
        mut state: State,
        site: &Site<'_>,
        member: &LibraryMember,
        result: Sym,
        is_open: bool,
        out: &mut Vec<State>,
    ) {
        for &fact in &member.facts {
            let (Fact::TrueIfNull(operand) | Fact::FalseIfNull(operand) | Fact::TryGet(operand)) =
                fact
            else {
                continue;
            };
            let Some((value, argument)) = site.operand(operand) else { continue };
            let is_try = matches!(fact, Fact::TryGet(_));
            if matches!(fact, Fact::TrueIfNull(_))
                && self.symbols.is_parameter(value)
                && self.surroundings().is_whole_condition(site.expr)
            {
                self.note_late_test(&state, value, site.expr);
            }
            if !is_try && self.known(&state, value).null == Some(false)
                || is_try && self.project.has_trait(argument.class, Trait::Value)
            {
                continue;
            }
            let if_null = matches!(fact, Fact::TrueIfNull(_));
            let mut other = state.clone();
            if other.assume(&self.symbols, result, if_null) {
                if is_try
                    && matches!(argument.class, Class::Project(_) | Class::Library(_))
                    && is_open
                {
                    let doubt = self.doubt(site.expr, NullCause::TryGet, false, Vec::new);
                    other.learn(&self.symbols, value, |known| {
                        (known.null, known.doubt) = (Some(true), doubt)
                    });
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
