//! Which of the resources that some path loses are reported.

use super::Flow;
use super::state::Open;
use crate::body::{Call, CallForm, Var};
use crate::{Event, Fault, FaultKind, Step, Target, Trait, is_test};

impl Flow<'_> {
    /// One fault for each acquisition: on a normal path if there is one, at its outermost wrapper.
    pub(super) fn report_leaks(&mut self) {
        let mut leaks = std::mem::take(&mut self.ledger.leaks);
        leaks.retain(|(open, _)| {
            !open.tentative
                || open.interrupted.is_some() && self.ledger.closed.contains(&open.acquired)
        });
        let in_test = !leaks.is_empty() && is_test(self.file);
        leaks.retain(|(open, end)| {
            let Some(call) = self.acquiring_call(open) else { return true };
            !self.stays_dormant(call, open, in_test)
                && (!in_test || self.counts_in_test(call, open, end))
        });
        if self.lets_callers_choose() {
            leaks.retain(|(open, _)| !self.ledger.closed.contains(&open.acquired));
        }
        leaks.sort_by_key(|(open, _)| {
            (open.interrupted.is_some(), std::cmp::Reverse(self.file[open.site].range.end))
        });
        let mut reported = Vec::new();
        for (open, end) in leaks {
            if reported.contains(&open.acquired) || reported.contains(&open.site) {
                continue;
            }
            reported.extend([open.acquired, open.site]);
            let mut trace = self.history(&open);
            trace.push(open.interrupted.unwrap_or(end));
            let kind = FaultKind::Leak { on_normal_path: open.interrupted.is_none() };
            self.result.faults.push(Fault {
                kind,
                method: self.graph.method,
                site: open.site,
                trace,
            });
        }
    }

    /// Whether a flag such as `closeResources` or `keepOpen` tells the method what to close.
    fn lets_callers_choose(&self) -> bool {
        self.decl.params.iter().map(|param| &self.file[param.local]).any(|local| {
            let is_flag =
                local.ty.as_ref().is_some_and(|ty| ["bool", "boolean"].contains(&ty.name.as_str()));
            is_flag && (super::is_ending(&local.name, true) || local.name.ends_with("Open"))
        })
    }

    /// What a fixture or a mock hands out ends with the test. A leak that needs the test to fail
    /// counts only for a file or the like that the test itself opens and closes.
    fn counts_in_test(&self, call: &Call, open: &Open, end: &Step) -> bool {
        let is_project = matches!(call.target, Target::Method(_));
        let is_provided = call.receiver.is_some_and(|receiver| {
            self.project.has_trait(receiver.class, Trait::Provider)
                || is_project && call.form == CallForm::Virtual && receiver.var != Var::THIS
        });
        let is_direct = !is_project && !self.project.has_trait(call.returns, Trait::Provider);
        let is_evident =
            end.event == Event::LeavesOpen || self.ledger.closed.contains(&open.acquired);
        !is_provided && (open.interrupted.is_none() || is_direct && is_evident)
    }

    /// A new connection or process holds nothing until it is opened or started.
    fn stays_dormant(&self, call: &Call, open: &Open, in_test: bool) -> bool {
        let wakes = |call: &Call| ["Open", "OpenAsync", "Start"].contains(&call.name.as_str());
        let is_given_it = |call: &Call| call.args.iter().any(|arg| arg.expr == open.acquired);
        self.project.has_trait(call.returns, Trait::Dormant)
            && !wakes(call)
            && (call.form == CallForm::New || in_test)
            && (!self.graph.calls().any(|(_, call)| wakes(call))
                || self.graph.calls().any(|(_, call)| is_given_it(call)))
    }

    fn acquiring_call(&self, open: &Open) -> Option<&Call> {
        self.graph.calls().find(|&(expr, _)| expr == open.acquired).map(|(_, call)| call)
    }
}
