//! Calls that are not inlined: a query, an effect, a close or a lock, as the call effects say.

use restitch_analysis::body::{Call, CallForm, Var};
use restitch_analysis::{Fact, LibraryMember, Operand, Source, Target, Trait};
use restitch_ir::{ArgMode, ExprId, Name};

use super::frame::Frame;
use super::{Callee, Effect, End, EventKind, Head, Path, Term};

pub(super) const AWAIT: &str = "await";

/// A call, with the values of its receiver and arguments.
pub(super) struct Invocation<'c> {
    pub(super) call: &'c Call,
    pub(super) expr: ExprId,
    /// The class of a static method or a constructor.
    pub(super) owner: Option<Name>,
    pub(super) receiver: Option<Term>,
    pub(super) args: Vec<Term>,
}

impl Invocation<'_> {
    pub(super) fn operand(&self, operand: Operand) -> Option<Term> {
        match operand {
            Operand::This => self.receiver,
            Operand::Arg(at) => self.args.get(usize::from(at)).copied(),
        }
    }

    /// Each with its number, as the call effects count.
    pub(super) fn inputs(&self) -> impl Iterator<Item = (usize, Term)> {
        self.receiver.map(|it| (0, it)).into_iter().chain((1..).zip(self.args.iter().copied()))
    }
}

impl<'a> Frame<'_, '_, 'a> {
    pub(super) fn call(
        &mut self,
        expr: ExprId,
        call: &Call,
        mut path: Path<'a>,
        out: &mut Vec<Path<'a>>,
    ) {
        let value = |var: Var| path.current(path.vars[var.index()]);
        let owner = self.owner_of(expr, call);
        let receiver = call.receiver.filter(|_| owner.is_none()).map(|it| value(it.var));
        let args = call.args.iter().map(|it| value(it.var)).collect();
        let invocation = Invocation { call, expr, owner, receiver, args };

        let member = self.described(call);
        let has = |wanted: fn(&Fact) -> bool| member.is_some_and(|it| it.facts.iter().any(wanted));
        let is_lock_call =
            has(|it| matches!(it, Fact::Locks(_) | Fact::ReadLocks(_) | Fact::Unlocks(_)));
        if has(|it| matches!(it, Fact::Atomic(_))) {
            let step = self.terms().constant("atomic");
            path.note(EventKind::Lock(None), step, self.code);
        }
        if !(self.has_handler()
            || is_lock_call
            || has(|it| matches!(it, Fact::Reader | Fact::Writer)))
        {
            self.expose_locks(&mut path);
        }

        let start = out.len();
        match (self.inlinee(&invocation, &path), member) {
            (Some(inlinee), _) => self.inline(inlinee, &invocation, path, out),
            (None, Some(member)) if is_lock_call => {
                return self.lock_call(member, &invocation, path, out);
            }
            (None, _) => self.uninterpreted(&invocation, path, out),
        }
        if call.awaited && call.name != AWAIT {
            for path in out[start..].iter_mut().filter(|it| it.end == End::Running) {
                self.wait_for(path.vars[call.result.index()], path);
            }
        }
    }

    fn described(&self, call: &Call) -> Option<&'a LibraryMember> {
        let Target::Library(member) = call.target else { return None };
        Some(self.routine.semantics.project.library().member(member))
    }

    fn uninterpreted(&mut self, it: &Invocation, mut path: Path<'a>, out: &mut Vec<Path<'a>>) {
        let (call, result) = (it.call, it.call.result.index());
        let facts = self.described(call).map_or(&[][..], |member| &member.facts);
        let effects = self.routine.analysis.call_effects(call);
        let returned =
            effects.returns_input.and_then(|wanted| it.inputs().find(|it| it.0 == wanted));

        if let Some(test) = facts.iter().find_map(|&fact| self.refusal(fact, it)) {
            for (is_refused, mut path) in self.fork(test, path) {
                path.vars[result] = returned.map_or(test, |it| it.1);
                out.push(if is_refused { self.thrown_by(test, path) } else { path });
            }
            return;
        }
        if let Some(value) = facts.iter().find_map(|&fact| self.answer(fact, it, &path)) {
            path.vars[result] = value;
            return out.push(path);
        }
        let closed: Vec<_> =
            it.inputs().filter(|it| effects.closes.has(it.0)).map(|it| it.1).collect();
        // Whatever its class, this is the method that `try` and `using` call.
        let is_close = ["close", "Close", "Dispose", "DisposeAsync"].contains(&call.name.as_str());
        let only_closed = match (it.receiver, &*it.args, &*closed) {
            (Some(receiver), [], _) if is_close => Some(receiver),
            (None, [_], &[closed]) if effects.source == Source::Library => Some(closed),
            // As `executor.shutdown()` and `pool.Return(buffer)`.
            (Some(_), [] | [_], &[closed])
                if effects.source == Source::Library && !facts.contains(&Fact::Consumes) =>
            {
                Some(closed)
            }
            _ => None,
        };
        if let Some(resource) = only_closed {
            path.vars[result] = self.terms().null();
            let going = self.close(resource, path, out);
            return out.extend(going);
        }
        if call.name == AWAIT {
            path.vars[result] = it.receiver.unwrap_or(path.vars[0]);
            self.wait_for(path.vars[result], &mut path);
            return out.push(path);
        }

        let callee = self.callee_of(it);
        let inputs = self.significant_inputs(it, facts);
        let is_view = self.routine.semantics.project.has_trait(call.returns, Trait::Container);
        let mut given = |value| match callee {
            Callee::Console | Callee::Logger => self.printed(value, &mut path),
            _ if !effects.changes_state && !is_view => self.contents(value, &mut path),
            _ => path.escape(self.terms(), value),
        };
        let inputs: Vec<_> = inputs.into_iter().map(&mut given).collect();
        let (value, mut path) = match self.changes_of(it, &effects, callee) {
            Some(changes) => {
                let name = self.name_of(it);
                let query = self.terms().make(Head::Query(name), &inputs);
                (self.load(query, changes, callee, &mut path), path)
            }
            None => {
                let head = if call.form == CallForm::New { Head::New } else { Head::Call };
                let term = self.numbered(head, self.name_of(it), &inputs, &mut path);
                let is_allocation = self.only_allocates(it, facts, &effects);
                let is_command =
                    self.routine.discarded.contains(&it.expr) || call.form == CallForm::Setter;
                path.effects.push(Effect {
                    term,
                    code: self.code,
                    callee,
                    is_command,
                    is_allocation,
                    section: path.section(),
                });
                if effects.never_returns {
                    return out.push(self.thrown_by(term, path));
                }
                let going = if effects.may_throw && !is_allocation {
                    self.may_throw(term, path, out)
                } else {
                    Some(path)
                };
                let Some(path) = going else { return };
                (term, path)
            }
        };
        path.vars[result] = returned.map_or(value, |it| path.current(it.1));
        if self.gives_no_null(call, facts) {
            self.terms().values.insert(value);
        }
        if self.loops() > 0 && self.run.side.is_for_speed && self.may_scan(it, &path) {
            path.note(EventKind::Cost(self.loops() + 1), value, self.code);
        }
        self.link(it, (facts, &effects), value, &mut path);
        closed.into_iter().for_each(|resource| _ = self.record_close(resource, &mut path));
        self.set_outputs(it, facts, value, path, out);
    }

    /// When the call throws, if that is all that it does.
    fn refusal(&mut self, fact: Fact, it: &Invocation) -> Option<Term> {
        let terms = self.terms();
        match fact {
            Fact::Requires(operand) => Some(terms.make(Head::IsNull, &[it.operand(operand)?])),
            Fact::Asserts(operand) => Some(terms.not(it.operand(operand)?)),
            Fact::Denies(operand) => it.operand(operand),
            _ => None,
        }
    }

    /// The result, where a fact gives it.
    fn answer(&mut self, fact: Fact, it: &Invocation, path: &Path<'a>) -> Option<Term> {
        let terms = self.terms();
        match fact {
            // Users run without it.
            Fact::Expects(_) => Some(terms.null()),
            Fact::AreSame => Some(terms.equal(*it.args.first()?, *it.args.get(1)?)),
            Fact::IsNull(operand) => Some(terms.make(Head::IsNull, &[it.operand(operand)?])),
            Fact::IsNotNull(operand) => {
                let is_null = terms.make(Head::IsNull, &[it.operand(operand)?]);
                Some(terms.not(is_null))
            }
            Fact::TrueIfNull(operand) | Fact::FalseIfNull(operand) => {
                let truth = terms.int(matches!(fact, Fact::TrueIfNull(_)).into());
                path.condition.is_null(terms, it.operand(operand)?).then_some(truth)
            }
            _ => None,
        }
    }

    fn set_outputs(
        &mut self,
        it: &Invocation,
        facts: &[Fact],
        result: Term,
        mut path: Path<'a>,
        out: &mut Vec<Path<'a>>,
    ) {
        for (at, arg) in
            it.call.args.iter().enumerate().filter(|(_, arg)| arg.mode != ArgMode::Value)
        {
            path.vars[arg.var.index()] = self.terms().function(format!("out {at}"), &[result]);
        }
        let tried = facts.iter().find_map(|fact| match *fact {
            Fact::TryGet(operand) => it.call.input(operand.input()),
            _ => None,
        });
        let Some(output) = tried.map(|it| it.var.index()) else { return out.push(path) };
        for (is_found, mut path) in self.fork(result, path) {
            match is_found {
                true => path.condition.assume_not_null(self.terms(), path.vars[output]),
                false => path.vars[output] = self.terms().null(),
            }
            out.push(path);
        }
    }

    /// An effect of the language itself, or of a model.
    pub(super) fn effect(&mut self, name: Name, args: &[Term], path: &mut Path<'a>) -> Term {
        let args: Vec<_> = args.iter().map(|&it| path.escape(self.terms(), it)).collect();
        let term = self.numbered(Head::Call, name, &args, path);
        path.effects.push(Effect::store(term, self.code, path.section()));
        term
    }

    fn numbered(
        &mut self,
        head: fn(Name, u32) -> Head,
        name: Name,
        args: &[Term],
        path: &mut Path<'a>,
    ) -> Term {
        let terms = self.terms();
        path.publish(terms);
        let mut like = (0..).map(|count| terms.make(head(name, count), args));
        like.find(|&term| !path.has_effect(term)).expect("a path has an end")
    }
}
