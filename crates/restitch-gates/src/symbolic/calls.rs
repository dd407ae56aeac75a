//! Calls that are not inlined: a query, an effect, a close or a lock, as the call effects say.

use restitch_analysis::body::{Call, CallForm};
use restitch_analysis::{
    CallEffects, Callee as Resolved, Class, Convention, Fact, Inputs, LibraryMember, Operand,
    Source, Target, Trait,
};
use restitch_ir::{ArgMode, ExprId, ExprKind, Name};

use super::frame::Frame;
use super::heap::Changes;
use super::models::simple_name;
use super::values::{is_class_name, last_word};
use super::{Callee, Depth, Effect, End, EventKind, Head, Path, Term};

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
    fn operand(&self, operand: Operand) -> Option<Term> {
        match operand {
            Operand::This => self.receiver,
            Operand::Arg(at) => self.args.get(usize::from(at)).copied(),
        }
    }

    /// Each with its number, as the call effects count.
    fn inputs(&self) -> impl Iterator<Item = (usize, Term)> {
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
        let value = |var: restitch_analysis::body::Var| path.current(path.vars[var.index()]);
        let owner = self.owner_of(expr, call);
        let receiver = call.receiver.filter(|_| owner.is_none()).map(|it| value(it.var));
        let args = call.args.iter().map(|it| value(it.var)).collect();
        let invocation = Invocation { call, expr, owner, receiver, args };

        let member = self.described(call);
        let is_lock_call = member
            .into_iter()
            .flat_map(|it| &it.facts)
            .any(|it| matches!(it, Fact::Locks(_) | Fact::ReadLocks(_) | Fact::Unlocks(_)));
        let has = |wanted: fn(&Fact) -> bool| member.is_some_and(|it| it.facts.iter().any(wanted));
        if has(|it| matches!(it, Fact::Atomic(_))) {
            let step = self.terms().constant("atomic");
            path.note(EventKind::Lock(None), step, self.code);
        }
        if !self.has_handler()
            && !is_lock_call
            && !has(|it| matches!(it, Fact::Reader | Fact::Writer))
        {
            let is_taken_by_call = |lock: Term| {
                path.events
                    .iter()
                    .any(|it| it.term == lock && matches!(it.kind, EventKind::Lock(Some(_))))
            };
            let exposed: Vec<_> =
                path.held.iter().copied().filter(|&it| is_taken_by_call(it)).collect();
            exposed.into_iter().for_each(|lock| path.note(EventKind::Exposed, lock, self.code));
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

    fn owner_of(&self, expr: ExprId, call: &Call) -> Option<Name> {
        let (semantics, file) = (&self.routine.semantics, self.file());
        let project = semantics.project;
        let written = match &file[expr].kind {
            ExprKind::Call(call) => call.receiver,
            _ => None,
        };
        match (call.form, call.target, call.receiver) {
            (CallForm::New, ..) => Some(simple_name(project, call.returns).unwrap_or_default()),
            (_, Target::Method(method), None) => Some(project[project.owner_of(method)].name),
            (_, Target::Library(member), None) => {
                simple_name(project, Class::Library(project.library().member(member).owner))
            }
            (.., None) => Some(written.map(|it| last_word(file.text(it))).unwrap_or_default()),
            // `Collectors` in `Collectors.joining()`, where that class is not known.
            (_, Target::Unknown, Some(_)) => written
                .filter(|&it| semantics.target(it) == Target::Unknown)
                .filter(|&it| matches!(file[it].kind, ExprKind::Name(_) | ExprKind::Member { .. }))
                .map(|it| last_word(file.text(it)))
                .filter(|it| is_class_name(it) && file.language() == restitch_core::Language::Java),
            _ => None,
        }
    }

    fn lock_call(
        &mut self,
        member: &LibraryMember,
        it: &Invocation,
        mut path: Path<'a>,
        out: &mut Vec<Path<'a>>,
    ) {
        let (call, succeeded) = (it.call, self.terms().int(1));
        path.vars[call.result.index()] = succeeded;
        for &fact in &member.facts {
            let (Fact::Locks(operand) | Fact::ReadLocks(operand) | Fact::Unlocks(operand)) = fact
            else {
                continue;
            };
            let Some(mut lock) = it.operand(operand) else { continue };
            if operand != Operand::This {
                lock = self.terms().make(Head::Monitor, &[lock]);
            }
            if let Fact::Unlocks(_) = fact {
                path.unlock(lock);
                break;
            }
            let flags = call.args.iter().filter(|arg| arg.mode == ArgMode::Ref);
            flags.for_each(|arg| path.vars[arg.var.index()] = succeeded);
            let may_fail = !self.routine.discarded.contains(&it.expr)
                && (call.returns == self.routine.semantics.basics().boolean
                    || call.returns == Class::Unknown)
                && (!call.args.is_empty() || call.name.to_lowercase().starts_with("try"));
            let test = if may_fail { self.terms().function(call.name, &[lock]) } else { succeeded };
            for (is_taken, mut path) in self.fork(test, path) {
                path.vars[call.result.index()] = self.terms().int(is_taken.into());
                if is_taken {
                    path.lock(lock, Some(call.name), self.code);
                }
                out.push(path);
            }
            return;
        }
        out.push(path);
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
        let mut given = |value| match callee {
            Callee::Console | Callee::Logger => self.printed(value, &mut path),
            _ if !effects.changes_state => self.printed(value, &mut path),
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

    /// To leave a stream open, a wrapper is given a flag and the defaults that come before it.
    fn significant_inputs(&self, it: &Invocation, facts: &[Fact]) -> Vec<Term> {
        let may_leave_open = facts.iter().any(|fact| matches!(fact, Fact::LeaveOpen(_)));
        let is_default = |&(at, value): &(usize, Term)| {
            let written = it.call.input(at).map(|arg| self.file().text(arg.expr));
            matches!(self.head(value), Head::Int(_))
                || written.is_some_and(|it| it.contains("UTF8"))
        };
        it.inputs().filter(|input| !(may_leave_open && is_default(input))).map(|it| it.1).collect()
    }

    fn only_allocates(&self, it: &Invocation, facts: &[Fact], effects: &CallEffects) -> bool {
        let project = self.routine.semantics.project;
        let is_plain = match project.callee(it.call) {
            Resolved::Implicit => true,
            Resolved::Described(_) => {
                !effects.may_throw
                    && !effects.runs_unknown_code
                    && !facts.iter().any(|it| matches!(it, Fact::Opens | Fact::Wraps(_)))
            }
            Resolved::Declared { .. } | Resolved::Unknown => !effects.changes_state,
        };
        it.call.form == CallForm::New
            && (is_plain || it.owner.is_some_and(|it| it.ends_with("Exception")))
    }

    /// Whether it is a query of a whole list, or makes a text out of the one that it made before.
    fn may_scan(&self, it: &Invocation, path: &Path<'a>) -> bool {
        let (call, terms) = (it.call, &self.run.machine.terms);
        let is_list = |(at, value): (usize, Term)| {
            self.given(call.input(at), value)
                .classes
                .iter()
                .any(|it| *it == "List" || *it == "IList")
        };
        let mut earlier = path.reads().filter(|read| read.code.range == self.code.range);
        let grows = call.returns == self.routine.semantics.basics().string
            && earlier.any(|read| it.inputs().any(|input| terms.mentions(input.1, read.term)));
        grows || !self.routine.discarded.contains(&it.expr) && it.inputs().any(is_list)
    }

    /// A number, or what a method of a string gives. After a `?.`, the call's own class is nullable.
    fn gives_no_null(&self, call: &Call, facts: &[Fact]) -> bool {
        let (project, basics) = (self.routine.semantics.project, self.routine.semantics.basics());
        match call.target {
            Target::Method(method) => {
                project.has_trait(project.return_type(method).class, Trait::Value)
            }
            Target::Library(_)
                if !facts
                    .iter()
                    .any(|it| matches!(it, Fact::Nullable | Fact::Lookup | Fact::NullIfEmpty)) =>
            {
                project.has_trait(call.returns, Trait::Value)
                    || call.returns == basics.nullable
                        && call.returns != Class::Unknown
                        && call.form == CallForm::Property
                    || call.receiver.is_some_and(|it| it.class == basics.string)
            }
            _ => false,
        }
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

    fn callee_of(&self, it: &Invocation) -> Callee {
        let (project, receiver) = (self.routine.semantics.project, it.call.receiver);
        let class =
            receiver.and_then(|it| simple_name(project, it.class)).or(it.owner).unwrap_or_default();
        let written = receiver.map(|it| last_word(self.file().text(it.expr))).unwrap_or_default();
        let is_logger = class.ends_with("Logger")
            || class == "Log"
            || class.is_empty()
                && written.trim_start_matches('_').to_lowercase().starts_with("log");
        match it.call.target {
            _ if self.caller.is_model => Callee::None,
            _ if is_logger => Callee::Logger,
            Target::Method(method) => Callee::Project(method),
            _ if class == "Console" || class == "PrintStream" => Callee::Console,
            _ => Callee::Library,
        }
    }

    /// What can change its result, if the call itself changes nothing.
    fn changes_of(
        &self,
        it: &Invocation,
        effects: &CallEffects,
        callee: Callee,
    ) -> Option<Changes> {
        let (project, call) = (self.routine.semantics.project, it.call);
        let is_discarded =
            self.routine.discarded.contains(&it.expr) || call.form == CallForm::Setter;
        let is_for_speed = self.run.side.is_for_speed && self.run.depth == Depth::Library;
        let subject = call.receiver.map_or(call.returns, |it| it.class);
        let is_immutable = (effects.source == Source::Library || call.form == CallForm::New)
            && project.has_trait(subject, Trait::Immutable);
        if is_immutable && (!effects.changes_state || is_for_speed) {
            return Some(Changes::Never);
        }
        let is_query = match effects.source {
            _ if is_for_speed && callee == Callee::Logger => true,
            _ if !effects.changes_state => {
                call.form != CallForm::New && !(is_discarded && effects.may_throw)
            }
            Source::Library => false,
            _ if is_discarded || call.form == CallForm::New || !effects.runs_unknown_code => false,
            // Code that cannot be read is judged by its name, but only where all else has failed.
            _ => {
                let is_getter = call.form == CallForm::Property
                    || project.library().follows(Convention::Queries, &call.name);
                is_for_speed || is_getter && self.run.depth == Depth::Library
            }
        };
        is_query.then_some(Changes::Effects)
    }

    fn name_of(&self, it: &Invocation) -> Name {
        let (call, file) = (it.call, self.file());
        let is_described = !matches!(call.target, Target::Unknown);
        let mut name = match it.owner {
            Some(owner) => format!("{owner}.{}", call.name),
            None if call.form == CallForm::Setter => format!("{}=", call.name),
            None => call.name.to_string(),
        };
        if let ExprKind::Call(written) = &file[it.expr].kind {
            written.type_args.iter().for_each(|ty| name.extend(["<", ty.name.as_str()]));
        }
        call.args
            .iter()
            .filter_map(|it| it.label)
            .filter(|_| !is_described)
            .for_each(|label| name.extend([":", label.as_str()]));
        name.into()
    }

    /// Notes what becomes of resources among the inputs.
    fn link(
        &mut self,
        it: &Invocation,
        (facts, effects): (&[Fact], &CallEffects),
        result: Term,
        path: &mut Path<'a>,
    ) {
        let (project, call) = (self.routine.semantics.project, it.call);
        let is_true = |value| self.head(value) == Head::Int(1);
        let leaves_open =
            facts.iter().any(
                |&fact| matches!(fact, Fact::LeaveOpen(at) if it.operand(at).is_some_and(is_true)),
            ) || call.args.iter().zip(&it.args).any(|(arg, &value)| {
                arg.label.is_some_and(|it| it == "leaveOpen") && is_true(value)
            });
        let kinds = facts.iter().filter_map(|&fact| match fact {
            Fact::Wraps(operand) if !leaves_open => it.operand(operand).map(EventKind::Wraps),
            Fact::Opens => Some(EventKind::Opens),
            Fact::Flushes => Some(EventKind::Cleans),
            Fact::ChangesClose
                if it.args.iter().any(|&it| matches!(self.head(it), Head::Closure(_))) =>
            {
                Some(EventKind::ClosesLater)
            }
            _ => None,
        });
        kinds.for_each(|kind| path.note(kind, result, self.code));
        if facts.iter().any(|it| matches!(it, Fact::Opens | Fact::Wraps(_)))
            && !facts.contains(&Fact::FreesOnClose)
        {
            path.note(EventKind::Buffers, result, self.code);
        }
        if effects.closes != Inputs::NONE && path.exception.is_some() {
            path.note(EventKind::Cleans, result, self.code);
        }
        let is_task = |class| project.has_trait(class, Trait::Task);
        if let Some(task) = it
            .receiver
            .filter(|_| call.receiver.is_some_and(|it| is_task(it.class)) && !is_task(call.returns))
        {
            path.finish_task(task);
        }
        let is_known = effects.source == Source::Library || !effects.runs_unknown_code;
        let is_plain = facts.contains(&Fact::Eager)
            || [Trait::Value, Trait::Immutable, Trait::Plain]
                .iter()
                .any(|&it| project.has_trait(call.returns, it));
        let is_running = !call.awaited && project.has_trait(call.returns, Trait::Task);
        let is_lazy = matches!(call.target, Target::Method(method) if project[method].is_iterator);
        if is_running {
            path.note(EventKind::Running, result, self.code);
        }
        for (at, input) in it.inputs() {
            if is_running || is_lazy || is_known && !is_plain && effects.result_needs.has(at) {
                path.note(EventKind::Needs(input), result, self.code);
            }
            if effects.keeps.has(at) && at > 0 {
                // `Properties.load` reads its stream, though it is a method of a container.
                let is_known = is_known && !facts.contains(&Fact::Fallible);
                path.note(EventKind::HandedOver { is_known }, input, self.code);
            }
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

    fn wait_for(&mut self, task: Term, path: &mut Path<'a>) {
        if self.head(task) != Head::Null {
            self.effect(AWAIT.into(), &[task], path);
            path.finish_task(task);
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

    /// Returns the path on which closing succeeds, and adds the other to `out`.
    pub(super) fn close(
        &mut self,
        resource: Term,
        mut path: Path<'a>,
        out: &mut Vec<Path<'a>>,
    ) -> Option<Path<'a>> {
        match self.record_close(resource, &mut path) {
            Some(close) => self.may_throw(close, path, out),
            None => Some(path),
        }
    }

    /// `None` if there is nothing to close.
    fn record_close(&mut self, resource: Term, path: &mut Path<'a>) -> Option<Term> {
        let term = self.terms().make(Head::Close, &[resource]);
        let is_open = !path.condition.is_null(self.terms(), resource) && !path.has_effect(term);
        path.effects.extend(is_open.then(|| Effect::store(term, self.code, path.section())));
        is_open.then_some(term)
    }
}
