//! When a task is done with the resources that it was given.

use restitch_ir::ExprId;

use super::LinkKind;
use crate::body::{Call, Op, Point, Root, Var};
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::state::State;
use crate::flow::symbols::Sym;
use crate::{Convention, Trait};

impl Flow<'_> {
    /// A number or text that a finished task gave no longer needs what the task was reading.
    pub(in crate::flow) fn finish_task(&self, state: &mut State, site: &Site<'_>, result: Sym) {
        let is_done = || {
            site.call.awaited || self.project.library().names(Convention::Waits, &site.call.name)
        };
        let is_plain = || {
            let has = |wanted| self.project.has_trait(site.call.returns, wanted);
            has(Trait::Value) || has(Trait::Immutable)
        };
        if !state.links.is_empty() && is_done() && is_plain() {
            let links = state.links.iter_mut().filter(|link| link.from == result);
            links.for_each(|link| link.kind = LinkKind::Derived);
        }
    }

    /// Whether every path that does not throw waits for `task`, before it starts it again.
    pub(super) fn is_waited_for(&self, task: ExprId) -> bool {
        let flow = &self.control_flow;
        let starts = flow.points_of(task).iter().filter(|&&at| self.call_at(at).is_some());
        let starts: Vec<Point> = starts.copied().collect();
        let is_finished = |&start: &Point| {
            self.body.instrs().any(|(wait, instr)| {
                let mut is_restarted = false;
                self.waits_for(&instr.op, wait, start) && flow.post_dominates(wait, start) && {
                    flow.search_back(start, |at| {
                        is_restarted |= at == start;
                        at != wait && !is_restarted
                    });
                    !is_restarted
                }
            })
        };
        !starts.is_empty() && starts.iter().all(is_finished)
    }

    fn waits_for(&self, op: &Op, at: Point, task: Point) -> bool {
        let is = |convention, name: &str| self.project.library().names(convention, name);
        match op {
            Op::Load { from, .. } if is(Convention::Waits, &from.name) => {
                from.object.is_some_and(|object| self.ends_after(object, at, task))
            }
            Op::Call(call) => {
                let has_time_limit =
                    call.args.iter().any(|arg| self.project.has_trait(arg.class, Trait::Value))
                        || call.receiver.is_some() && !call.args.is_empty();
                (is(Convention::Waits, &call.name) && !has_time_limit
                    || call.awaited && is(Convention::Relays, &call.name))
                    && self.is_given(call, at, task)
            }
            _ => false,
        }
    }

    fn is_given(&self, call: &Call, at: Point, task: Point) -> bool {
        call.inputs().any(|input| self.ends_after(input.var, at, task))
    }

    /// Whether `var` holds `task`, or a task that is done only when that is.
    fn ends_after(&self, var: Var, at: Point, task: Point) -> bool {
        let path = self.control_flow.access_path(var, at);
        let Root::Result(made) = path.root else { return false };
        let relays = |(_, call): (ExprId, &Call)| {
            self.project.library().names(Convention::Relays, &call.name)
                && self.is_given(call, made, task)
        };
        path.fields.is_empty()
            && (made == task || made < at && self.call_at(made).is_some_and(relays))
    }
}
