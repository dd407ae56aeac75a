//! A candidate for each resource that some path loses, with the evidence about it.

use enumset::EnumSet;
use restitch_ir::ExprId;
use rustc_hash::FxHashMap;

use super::Open;
use crate::body::{Call, CallForm, Var};
use crate::flow::Flow;
use crate::{Convention, Event, Fault, FaultKind, LeakSign, Step, Target, Trait};

impl Flow<'_> {
    /// Those on a normal path come first, each at its outermost wrapper.
    pub(in crate::flow) fn report_leaks(&mut self) {
        let mut leaks = std::mem::take(&mut self.ledger.leaks);
        // Only a close on another path makes a value of unknown origin the method's own.
        leaks.retain(|(open, _)| !open.tentative || self.ledger.closed.contains(&open.acquired));
        if leaks.is_empty() {
            return;
        }
        leaks.sort_by_key(|(open, _)| {
            (open.interrupted.is_some(), std::cmp::Reverse(self.file[open.site].range.end))
        });
        let calls: FxHashMap<ExprId, &Call> = self.body.calls().collect();
        let lets_callers_choose = self.lets_callers_choose();
        for (open, end) in leaks {
            let mut evidence = self.path_evidence(&open, &end);
            evidence |= calls
                .get(&open.acquired)
                .map_or(EnumSet::new(), |call| self.origin_evidence(call, &open));
            if lets_callers_choose && evidence.contains(LeakSign::ClosedOnOtherPath) {
                evidence |= LeakSign::CallersChoose;
            }
            let mut trace = self.history(&open);
            trace.push(open.interrupted.unwrap_or(end));
            let on_normal_path = open.interrupted.is_none();
            let kind = FaultKind::Leak { on_normal_path, acquired: open.acquired, evidence };
            self.result.candidates.push(Fault::new(kind, self.body.method, open.site, trace));
        }
    }

    fn path_evidence(&self, open: &Open, end: &Step) -> EnumSet<LeakSign> {
        let is_normal = open.interrupted.is_none();
        let is_closed = self.ledger.closed.contains(&open.acquired);
        crate::fault::signs([
            (is_normal, LeakSign::NormalPath),
            (!is_normal && !is_closed && end.event != Event::LeavesOpen, LeakSign::OnlyIfThrown),
            (is_closed, LeakSign::ClosedOnOtherPath),
            (open.lost_its_wrapper, LeakSign::WrapperFails),
            (open.tentative && is_normal, LeakSign::PerhapsBorrowed),
        ])
    }

    fn origin_evidence(&self, call: &Call, open: &Open) -> EnumSet<LeakSign> {
        let has = |class, wanted| self.project.has_trait(class, wanted);
        let is_project = matches!(call.target, Target::Method(_));
        let is_provided = call.receiver.is_some_and(|receiver| {
            has(receiver.class, Trait::Provider)
                || is_project && call.form == CallForm::Virtual && receiver.var != Var::THIS
        });
        let is_dormant = self.stays_dormant(call, open);
        crate::fault::signs([
            (is_provided, LeakSign::Provided),
            (is_project || has(call.returns, Trait::Provider), LeakSign::Indirect),
            (is_dormant && call.form == CallForm::New, LeakSign::NeverOpened),
            (is_dormant && call.form != CallForm::New, LeakSign::PerhapsNeverOpened),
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

    /// A new connection or process holds nothing until it is opened or started.
    fn stays_dormant(&self, call: &Call, open: &Open) -> bool {
        let wakes = |call: &Call| self.project.library().names(Convention::Wakes, &call.name);
        let is_given_it = |call: &Call| call.args.iter().any(|arg| arg.expr == open.acquired);
        self.project.has_trait(call.returns, Trait::Dormant)
            && !wakes(call)
            && (!self.body.calls().any(|(_, call)| wakes(call))
                || self.body.calls().any(|(_, call)| is_given_it(call)))
    }
}
