//! What every call has in common, and calls of which nothing is known.

use restitch_ir::{ArgMode, ExprId, ExprKind};
use smallvec::SmallVec;

use super::Flow;
use super::state::{Key, LinkKind, State, Thrown};
use super::summary::Throws;
use super::symbols::{Knowledge, Sym};
use crate::body::{Argument, Call, CallForm};
use crate::{Class, Convention, Event, Handover, Operand, Target, Trait};

/// First words of methods that end their receiver's life.
const ENDINGS: [&str; 9] =
    ["close", "dispose", "shutdown", "release", "destroy", "disconnect", "stop", "free", "abort"];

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
        let argument =
            if input == 0 { self.call.receiver.as_ref() } else { self.call.args.get(input - 1) };
        Some((*self.inputs.get(input)?, argument?))
    }

    pub(super) fn operand(&self, operand: Operand) -> Option<(Sym, &Argument)> {
        self.input(match operand {
            Operand::This => 0,
            Operand::Arg(position) => position as usize + 1,
        })
    }

    /// Where the answer of a call that changes nothing is remembered.
    pub(super) fn key(&self) -> Option<Key> {
        let arg = |position: usize| self.inputs.get(position).copied().unwrap_or(Sym::NONE);
        let is_plain = self.inputs.len() <= 3
            && self.call.form != CallForm::New
            && self.call.args.iter().all(|arg| arg.mode == ArgMode::Value);
        is_plain.then(|| Key {
            object: self.receiver(),
            name: self.call.name,
            args: Some([arg(1), arg(2)]),
        })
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
        let receiver =
            call.receiver.map_or(Sym::NONE, |receiver| self.read(&mut state, receiver.var));
        let args = call.args.iter().map(|arg| self.read(&mut state, arg.var));
        let site = Site { expr, call, inputs: [receiver].into_iter().chain(args).collect() };
        site.inputs.iter().for_each(|&sym| self.note_use(&state, sym, expr));
        match call.target {
            Target::Library(_) if call.form == CallForm::Setter => {
                self.unknown_call(state, &site, None, out)
            }
            Target::Library(member) => {
                self.library_call(state, &site, self.project.library().member(member), out)
            }
            Target::Method(method) => self.project_call(state, &site, method, out),
            _ => self.unknown_call(state, &site, None, out),
        }
    }

    /// Gives the call its result, and lets the path go on.
    pub(super) fn complete(
        &mut self,
        mut state: State,
        site: &Site<'_>,
        result: Sym,
        out: &mut Vec<State>,
    ) {
        if self.watch.is_some() {
            if self.project.has_trait(site.call.returns, Trait::HoldsNothing) {
                self.ledger.in_memory.push(result);
            }
            self.start_watch(&mut state, result, site.expr);
        }
        self.note_result(result, site);
        self.finish_task(&mut state, site, result);
        self.unfilled.retain(|sym| !site.inputs.contains(sym));
        if let ExprKind::New(new) = &self.file[site.expr].kind
            && new.args.is_empty()
            && new.initializers.is_empty()
            && new.body.is_none()
            && self.project.has_trait(site.call.returns, Trait::Container)
            && matches!(site.call.returns, Class::Library(_))
        {
            self.unfilled.push(result);
        }
        state.vars[site.call.result.0 as usize] = result;
        out.push(state);
    }

    /// Follows the path on which the call throws, where that can matter.
    pub(super) fn fork_exception(
        &mut self,
        state: &State,
        site: &Site<'_>,
        how: Throws,
        prepare: impl FnOnce(&mut Self, &mut State),
    ) {
        let block = &self.graph.blocks[self.block.index()];
        if !block.guarded {
            self.may_throw(how);
        }
        let matters = match how {
            Throws::Never => false,
            Throws::Conceivably => block.guarded,
            Throws::Expectedly => block.guarded || !state.open.is_empty(),
        };
        if matters {
            let mut state = state.clone();
            prepare(self, &mut state);
            if how != Throws::Expectedly {
                state.open.iter_mut().for_each(|open| open.tentative = true);
            }
            let declares_none = match site.call.target {
                Target::Method(method) => self.project[method].throws.is_empty(),
                _ => false,
            };
            let unchecked = declares_none && self.file.language() == restitch_core::Language::Java;
            let thrown =
                Thrown { class: Class::Unknown, speculative: how != Throws::Expectedly, unchecked };
            self.raise(&mut state, thrown, self.step(site.expr, Event::MayThrow));
            self.thrown.push(state);
        }
    }

    /// `declared` tells how a method with no body to read may throw.
    pub(super) fn unknown_call(
        &mut self,
        mut state: State,
        site: &Site<'_>,
        declared: Option<Throws>,
        out: &mut Vec<State>,
    ) {
        self.result.summary.effects.runs_unknown_code = true;
        let (call, library) = (site.call, self.project.library());
        let is_read = call.form == CallForm::Property;
        let is_query = is_read || library.follows(Convention::Queries, &call.name);
        let remembered = site.key().filter(|_| is_query);
        if let Some(answer) = remembered.and_then(|key| state.stored(key)) {
            return self.complete(state, site, answer, out);
        }
        let is_new = call.form == CallForm::New;
        let result = self.fresh_with(
            &mut state,
            0,
            if is_new { Knowledge::NOT_NULL } else { Knowledge::NOTHING },
        );
        let uses_resource = site.inputs.iter().any(|&sym| self.holds_open(&state, sym));
        self.pass_to_unknown(&mut state, site, result);
        let does_io =
            call.receiver.is_some_and(|receiver| self.project.does_input_or_output(receiver.class));
        let throws = match declared {
            Some(declared) => declared,
            None if matches!(call.form, CallForm::Property | CallForm::Setter) => Throws::Never,
            None if !is_query && (does_io || uses_resource) => Throws::Expectedly,
            None => Throws::Conceivably,
        };
        self.forget_arguments(&mut state, site, is_query);
        self.fork_exception(&state, site, throws, |_, _| {});
        let is_test = |arg: &Argument| {
            matches!(self.file[arg.expr].kind, ExprKind::Binary { .. } | ExprKind::Is { .. })
        };
        if library.mentions(Convention::Checks, &call.name) || call.args.iter().any(is_test) {
            self.excuse_checked(&mut state, site);
        }
        self.overwrite_outputs(&mut state, site);
        if call.form == CallForm::Virtual
            && call.returns == Class::Unknown
            && (call.name.starts_with("open") || call.name.ends_with("ResourceAsStream"))
        {
            self.ledger.owned_when_wrapped.push(result);
        }
        self.suspect_resource(&mut state, site, result);
        remembered.into_iter().for_each(|key| state.store(key, result));
        self.complete(state, site, result, out);
    }

    fn pass_to_unknown(&mut self, state: &mut State, site: &Site<'_>, result: Sym) {
        let (call, library) = (site.call, self.project.library());
        let borrows = call.form != CallForm::Setter
            && library.follows(Convention::Borrows, &call.name)
            && !is_ending(&call.name, true);
        // A Java stream of any library closes the one that it is made from.
        let names_stream = |name: restitch_ir::Name| {
            ["InputStream", "OutputStream"].iter().any(|end| name.ends_with(end))
        };
        let decorates = call.form == CallForm::New
            && matches!(call.returns, Class::Foreign(name) if names_stream(name));
        let kind = if decorates {
            LinkKind::Wraps
        } else {
            self.link_by_type(call).unwrap_or(LinkKind::Derived)
        };
        for &arg in &site.inputs[1..] {
            if borrows || decorates {
                self.link(state, result, arg, kind, site.expr);
            } else {
                self.hand_over(state, arg, site.expr, Handover::Kept);
            }
        }
        let Some(receiver) = call.receiver else { return };
        if is_ending(&call.name, false) {
            self.close(state, site.receiver(), site.expr);
        } else if call.form == CallForm::Chained
            || self.may_hold_resource(receiver.class)
            || self.holds_open(state, site.receiver())
        {
            self.link(state, result, site.receiver(), kind, site.expr);
        }
        self.note_running_task(state, site, kind);
    }

    /// How a result of this class depends on the resources that its call was given.
    pub(super) fn link_by_type(&self, call: &Call) -> Option<LinkKind> {
        let has = |wanted| self.project.has_trait(call.returns, wanted);
        if !call.awaited && (has(Trait::Task) || call.name.ends_with("Async")) {
            Some(LinkKind::Task)
        } else if has(Trait::Closeable) {
            Some(LinkKind::Wraps)
        } else {
            has(Trait::Lazy).then_some(LinkKind::View)
        }
    }

    /// A task that is not awaited where it is started may run on after the method.
    pub(super) fn note_running_task(&mut self, state: &State, site: &Site<'_>, kind: LinkKind) {
        if kind == LinkKind::Task && self.watch.is_some() {
            for (used, _) in site.inputs.iter().flat_map(|&sym| super::resources::reach(state, sym))
            {
                self.record(used, |lifetime| {
                    lifetime.handovers.push((site.expr, Handover::TaskOutlives))
                });
            }
        }
    }

    /// Unknown code may have tested its arguments, and changed whatever they reach.
    pub(super) fn forget_arguments(&mut self, state: &mut State, site: &Site<'_>, is_query: bool) {
        self.may_have_tested(state, site);
        self.consult(state, site);
        if is_query {
            return;
        }
        let effects = &mut self.result.summary.effects;
        effects.is_impure = true;
        effects.writes_unknown |= site.inputs.contains(&Sym::THIS) || site.call.name == "Invoke";
        self.change_receiver(state, site);
        for &arg in &site.inputs[1..] {
            if !self.symbols.is_constant(arg) {
                self.disturb(state, arg, None);
            }
        }
    }

    /// The call may be a null test of its arguments that no outcome shows, here or to our callers.
    pub(super) fn may_have_tested(&mut self, state: &mut State, site: &Site<'_>) {
        site.inputs.iter().for_each(|&sym| self.excuse(state, sym));
        self.hide_tests_of_parameters(state, site);
    }

    pub(super) fn hide_tests_of_parameters(&mut self, state: &State, site: &Site<'_>) {
        let is_open =
            |&sym: &Sym| self.symbols.is_parameter(sym) && self.known(state, sym).null.is_none();
        let tested: SmallVec<[Sym; 4]> = site.inputs.iter().copied().filter(is_open).collect();
        self.result.summary.is_exact &= tested.is_empty();
        self.perhaps_tested.extend(tested);
    }

    pub(super) fn change_receiver(&mut self, state: &mut State, site: &Site<'_>) {
        self.result.summary.effects.is_impure = true;
        if let Some(&(field, _)) = self.held_in.get(&site.receiver()) {
            self.result.summary.effects.write(field);
        }
        if site.receiver() != Sym::NONE {
            self.disturb(state, site.receiver(), None);
        }
    }

    /// Having asked about or changed an object, the author may know what a later call finds in it.
    pub(super) fn consult(&mut self, state: &mut State, site: &Site<'_>) {
        let basics = self.project.basics(self.file.language());
        let has = |wanted| {
            site.call
                .receiver
                .is_some_and(|receiver| self.project.has_trait(receiver.class, wanted))
        };
        // A string's length says nothing of where it is a key, and a read nothing of what is left.
        let asks_about_arguments = match site.call.target {
            Target::Library(member) => {
                has(Trait::Container)
                    && self.project.library().member(member).has(crate::Fact::Pure)
            }
            _ => true,
        };
        let is_question = [basics.boolean, basics.int].contains(&site.call.returns)
            || site.call.returns == Class::Unknown && site.call.form != CallForm::Direct;
        for (input, &sym) in site.inputs.iter().enumerate() {
            let informs = if sym == Sym::THIS {
                site.call.returns == basics.boolean
            } else if input == 0 {
                !has(Trait::Immutable) && (is_question || !has(Trait::Closeable))
            } else {
                is_question && asks_about_arguments
            };
            if informs {
                state.learn(&self.symbols, sym, |known| known.consulted = true);
            }
        }
    }

    /// A check that is not understood may refuse a false or null argument, or every call.
    pub(super) fn excuse_checked(&self, state: &mut State, site: &Site<'_>) {
        let boolean = self.project.basics(self.file.language()).boolean;
        let is_tested = site.call.args.iter().any(|arg| arg.class == boolean);
        let only_fails = self.project.library().follows(Convention::Fails, &site.call.name);
        // A `return null` after such a call is only there for the compiler.
        state.defensive |= only_fails;
        if is_tested || only_fails {
            state
                .facts
                .iter_mut()
                .filter(|(_, known)| known.null == Some(true))
                .for_each(|(_, known)| known.doubt = None);
        }
    }

    pub(super) fn overwrite_outputs(&mut self, state: &mut State, site: &Site<'_>) {
        for (position, arg) in
            site.call.args.iter().enumerate().filter(|(_, arg)| arg.mode == ArgMode::Ref)
        {
            self.hand_over(state, site.inputs[position + 1], site.expr, Handover::Kept);
            state.vars[arg.var.0 as usize] = self.fresh(position + 1);
        }
    }

    /// A closeable result of unknown ownership is the caller's if the caller closes it somewhere.
    pub(super) fn suspect_resource(&mut self, state: &mut State, site: &Site<'_>, result: Sym) {
        let (call, project) = (site.call, self.project);
        let is_candidate = project.needs_closing(call.returns)
            && !project.has_trait(call.returns, Trait::Lazy)
            && !project.has_trait(call.returns, Trait::Task);
        let is_linked =
            state.links.iter().any(|link| link.from == result && link.kind == LinkKind::Wraps);
        if is_candidate && !is_linked && matches!(call.form, CallForm::Virtual | CallForm::Direct) {
            self.acquire(state, result, site.expr, true, &[]);
        }
    }
}

/// Whether `name` starts with a word that ends a life; with `anywhere`, holds one.
pub(crate) fn is_ending(name: &str, anywhere: bool) -> bool {
    let starts = |rest: &[u8], word: &str| {
        rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
    };
    let last_start = if anywhere { name.len() } else { 1.min(name.len()) };
    (0..last_start).any(|at| ENDINGS.iter().any(|word| starts(&name.as_bytes()[at..], word)))
}
