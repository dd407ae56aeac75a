//! The calls that take and release locks and resources.

use restitch_analysis::{
    CallEffects, Class, Fact, Inputs, LibraryMember, Operand, Source, Target, Trait,
};
use restitch_ir::ArgMode;

use super::calls::{AWAIT, Invocation};
use super::frame::Frame;
use super::{Effect, EventKind, Head, Path, Term};

impl<'a> Frame<'_, '_, 'a> {
    /// Notes the locks that would stay held if the call at hand threw.
    pub(super) fn expose_locks(&self, path: &mut Path<'a>) {
        let is_taken_by_call = |&lock: &Term| {
            path.events
                .iter()
                .any(|it| it.term == lock && matches!(it.kind, EventKind::Lock(Some(_))))
        };
        let exposed: Vec<_> = path.held.iter().copied().filter(is_taken_by_call).collect();
        exposed.into_iter().for_each(|lock| path.note(EventKind::Exposed, lock, self.code));
    }

    pub(super) fn lock_call(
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

    /// Notes what becomes of resources among the inputs.
    pub(super) fn link(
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

    pub(super) fn wait_for(&mut self, task: Term, path: &mut Path<'a>) {
        if self.head(task) != Head::Null {
            self.effect(AWAIT.into(), &[task], path);
            path.finish_task(task);
        }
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
    pub(super) fn record_close(&mut self, resource: Term, path: &mut Path<'a>) -> Option<Term> {
        let term = self.terms().make(Head::Close, &[resource]);
        let is_open = !path.condition.is_null(self.terms(), resource) && !path.has_effect(term);
        path.effects.extend(is_open.then(|| Effect::store(term, self.code, path.section())));
        is_open.then_some(term)
    }
}
