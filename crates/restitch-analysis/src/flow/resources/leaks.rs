//! A candidate for each resource that some path loses, with the evidence about it.

use enumset::EnumSet;
use restitch_ir::ExprId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::failures::Failure;
use super::{Code, Open, note};
use crate::body::{BlockId, Call, CallForm, End, Instr, Op, Point, Value, Var};
use crate::fault::signs;
use crate::flow::Flow;
use crate::{Callee, Convention, Event, Fact, Fault, FaultKind, LeakSign, Step, Target, Trait};

impl Flow<'_> {
    /// Those on a normal path come first, each at its outermost wrapper.
    pub(in crate::flow) fn report_leaks(&mut self) {
        self.report_skipped_fields();
        let mut leaks = std::mem::take(&mut self.ledger.leaks);
        self.note_uses(&leaks);
        leaks.retain(|(open, _)| self.may_be_left_with_method(open));
        if leaks.is_empty() {
            return;
        }
        leaks.sort_by_key(|(open, _)| {
            (open.interrupted.is_some(), std::cmp::Reverse(self.file[open.site].range.end))
        });
        let lets_callers_choose = self.lets_callers_choose();
        let normal = leaks.iter().filter(|(open, _)| open.interrupted.is_none());
        let dropped: FxHashSet<_> = normal.map(|(open, _)| open.acquired).collect();
        let mut choices = FxHashMap::default();
        for (open, end) in leaks {
            // One close serves whichever arm of a choice has run.
            if self
                .choice_of(open.site)
                .is_some_and(|it| *choices.entry(it).or_insert(open.site) != open.site)
            {
                continue;
            }
            let mut evidence = self.path_evidence(&open, &end);
            if let Some((at, call)) = self.call_of(open.acquired) {
                evidence |= match open.is_lock {
                    true => self.lock_evidence(call, &open),
                    false => self.origin_evidence((at, call), &open),
                };
            }
            // An author who closes it on every path that does not throw takes it for the method's own.
            if evidence.contains(LeakSign::ClosedOnOtherPath) && !dropped.contains(&open.acquired) {
                evidence -= LeakSign::PerhapsBorrowed;
            }
            if lets_callers_choose && evidence.contains(LeakSign::ClosedOnOtherPath) {
                evidence |= LeakSign::CallersChoose;
            }
            if let Some((_, callee)) = open.given_to.and_then(|(call, _)| self.call_of(call)) {
                let given = (open.acquired, Code::of(self.project, callee));
                note(&mut self.result.resources.given, given);
            }
            let mut trace = self.history(&open);
            trace.push(open.interrupted.unwrap_or(end));
            let on_normal_path = open.interrupted.is_none();
            let kind = FaultKind::Leak { on_normal_path, acquired: open.acquired, evidence };
            self.result.candidates.push(Fault::new(kind, self.body.method, open.site, trace));
        }
    }

    /// What the method does on its other paths settles whose the resource is.
    fn may_be_left_with_method(&self, open: &Open) -> bool {
        let (ledger, is_normal) = (&self.ledger, open.interrupted.is_none());
        let is_closed = ledger.closed.contains(&open.acquired);
        match open.given_to {
            Some((call, _)) if !ledger.borrowers.contains(&call) => is_normal && !is_closed,
            _ if open.is_lock => is_normal || ledger.closed_normally.contains(&open.acquired),
            _ if !open.tentative || is_closed => true,
            _ => open.failure == Failure::Thrown && !self.needs_no_close(open),
        }
    }

    /// The facts describe the call that gives it, and ask for no close.
    fn needs_no_close(&self, open: &Open) -> bool {
        let call = self.call_of(open.acquired).map(|(_, call)| call.target);
        matches!(call, Some(Target::Library(_)))
            && self.opened(open).signs.contains(LeakSign::SeemsShared)
    }

    /// Records which results the method closes or drops, as evidence for other calls of that code.
    fn note_uses(&mut self, leaks: &[(Open, Step)]) {
        let (project, ledger) = (self.project, &self.ledger);
        let is_vouched_for = |call: &Call| matches!(project.callee(call), Callee::Described(it) if it.has(Fact::Opens));
        let uses = ledger.origins.keys().filter_map(|&expr| {
            let (_, call) = self.call_of(expr).filter(|(_, call)| !is_vouched_for(call))?;
            let drops = |(open, _): &(Open, Step)| {
                open.acquired == expr && open.interrupted.is_none() && open.is_own()
            };
            let is_closed = ledger.closed.contains(&expr);
            let outcome = (is_closed || leaks.iter().any(drops)).then_some(is_closed);
            Some((expr, Code::of(project, call), outcome))
        });
        let borrowers = ledger.borrowers.iter().filter_map(|&expr| self.call_of(expr));
        let borrowers = borrowers.map(|(_, call)| Code::of(project, call)).collect();
        self.result.resources.acquired = uses.collect();
        self.result.resources.borrowers = borrowers;
    }

    /// The temporary that takes the value of `arm`, if that is one arm of a conditional or `switch`
    /// expression, and the block where the arms meet.
    fn choice_of(&self, arm: ExprId) -> Option<(Var, BlockId)> {
        let (at, call) = self.call_of(arm)?;
        let block = &self.body[at.block];
        match (&block.instrs[at.index as usize + 1..], &block.end) {
            ([Instr { op: Op::Set { to, value: Value::Copy(from) }, .. }], &End::Goto(next))
                if *from == call.result && self.body.local_of(*to).is_none() =>
            {
                Some((*to, next))
            }
            _ => None,
        }
    }

    fn call_of(&self, expr: ExprId) -> Option<(Point, &Call)> {
        let mut points = self.control_flow.points_of(expr).iter();
        points.find_map(|&at| Some((at, self.call_at(at)?.1)))
    }

    fn path_evidence(&self, open: &Open, end: &Step) -> EnumSet<LeakSign> {
        let is_normal = open.interrupted.is_none();
        let is_closed = self.ledger.closed.contains(&open.acquired);
        let doubts = open.given_to.filter(|(call, _)| !self.ledger.borrowers.contains(call));
        let failure = if is_normal { EnumSet::new() } else { open.failure.evidence() };
        failure
            | doubts.map_or(EnumSet::new(), |(_, signs)| signs)
            | signs([
                (is_normal, LeakSign::NormalPath),
                (
                    open.given_to.is_some_and(|(_, why)| !why.contains(LeakSign::Captured)),
                    LeakSign::Lent,
                ),
                (
                    !is_normal && !is_closed && end.event != Event::LeavesOpen,
                    LeakSign::OnlyIfThrown,
                ),
                (is_closed, LeakSign::ClosedOnOtherPath),
                (open.lost_its_wrapper, LeakSign::WrapperFails),
            ])
    }

    fn origin_evidence(&self, (at, call): (Point, &Call), open: &Open) -> EnumSet<LeakSign> {
        use LeakSign::*;
        let has = |class, wanted| self.project.has_trait(class, wanted);
        let is_project = matches!(call.target, Target::Method(_));
        let is_provided = call.receiver.is_some_and(|receiver| {
            has(receiver.class, Trait::Provider)
                || is_project && call.form == CallForm::Virtual && receiver.var != Var::THIS
        });
        let is_dormant = self.stays_dormant(call, open.acquired);
        let is_normal = open.interrupted.is_none();
        let outermost = self.call_of(open.site).map(|(_, call)| self.project.callee(call));
        let is_buffered =
            matches!(outermost, Some(Callee::Described(it)) if it.has(Fact::FlushesOnClose));
        let mut known = self.opened(open).signs;
        if self.ledger.closed.contains(&open.acquired) {
            // Its author takes it to need closing, and may know of paths on which it does not.
            known -= HoldsUnknown | SeemsShared | NamedLikeFactory | RunsOn;
        }
        known
            | signs([
                (is_provided, Provided),
                (is_project || has(call.returns, Trait::Provider), Indirect),
                (is_dormant && call.form == CallForm::New, NeverOpened),
                (is_dormant && call.form != CallForm::New, PerhapsNeverOpened),
                (
                    !(is_dormant && call.form == CallForm::New) && self.only_starts(call.returns),
                    FireAndForget,
                ),
                (is_buffered && is_normal, Unflushed),
                (self.body[at.block].in_loop && is_normal, InLoop),
            ])
    }

    fn lock_evidence(&self, call: &Call, open: &Open) -> EnumSet<LeakSign> {
        let (project, is_normal) = (self.project, open.interrupted.is_none());
        let is_kept = !self.ledger.closed_normally.contains(&open.acquired);
        let is_semaphore =
            call.receiver.is_some_and(|it| project.has_trait(it.class, Trait::Semaphore));
        let is_meant = project.library().mentions(Convention::Acquires, &self.decl.name)
            || project.has_trait(project.return_type(self.body.method).class, Trait::Closeable)
            || is_kept && self.ledger.closed.contains(&open.acquired)
            || is_kept && self.symbols.is_parameter(open.sym)
            || self.ownership.unlocks;
        signs([
            (true, LeakSign::Lock),
            (is_kept, LeakSign::NeverReleased),
            (is_kept && is_semaphore, LeakSign::Signal),
            (is_normal && is_meant, LeakSign::MeantToHold),
        ])
    }

    /// Whether a flag such as `closeResources` or `keepOpen` tells the method what to close.
    fn lets_callers_choose(&self) -> bool {
        let boolean = self.project.basics(self.file.language()).boolean;
        self.decl.params.iter().enumerate().any(|(position, param)| {
            let name = self.file[param.local].name;
            self.project.param_type(self.body.method, position).class == boolean
                && (self.project.library().mentions(Convention::Ends, &name)
                    || name.ends_with("Open"))
        })
    }
}
