//! Plays the closes of a plan, and notes what is used after them.

use restitch_analysis::body::{Argument, End, Instr, Op, Point, Var};
use restitch_analysis::{Fact, LibraryMember};
use restitch_core::TextRange;
use restitch_ir::ExprId;

use super::state::{State, Value};
use super::walker::{Walker, add};
use super::{NewClose, Route, Tie};

impl Walker<'_, '_> {
    /// Plays the close of the plan that comes just before the code at `source`.
    pub(super) fn arrive(&mut self, at: Point, source: TextRange, state: &mut State) {
        let plan = &self.watch.plan;
        let has_left = |range: Option<TextRange>| range.is_some_and(|it| !it.contains(source));
        if plan.before.iter().any(|&start| self.first_instr(start) == at)
            || has_left(plan.on_leaving)
            || state.has_failed && has_left(plan.on_failure_in)
        {
            self.close(state);
        }
    }

    /// A statement may start at the very end of a block.
    fn first_instr(&self, start: Point) -> Point {
        match (self.body.instr(start), &self.body[start.block].end) {
            (None, &End::Goto(block)) => Point { block, index: 0 },
            _ => start,
        }
    }

    pub(super) fn close(&mut self, state: &mut State) {
        if state.is_open {
            let State { has_failed: after_failure, unflushed, is_idle, .. } = *state;
            add(&mut self.reach.new_closes, NewClose { after_failure, unflushed, is_idle });
            state.close();
        }
    }

    pub(super) fn note_use(&mut self, instr: &Instr, result: Value, state: &State) {
        let reads_other_field =
            matches!(instr.op, Op::Load { .. } | Op::Store { .. }) && result.tie == Tie::None;
        let (mut is_used, mut closed) = (false, Tie::None);
        instr.op.for_each_read(|var| {
            let value = if var == Var::THIS && reads_other_field {
                Value::default()
            } else {
                state.get(var)
            };
            is_used |= value.tie != Tie::None;
            closed = closed.max(if value.is_closed { value.tie } else { Tie::None });
        });
        if is_used {
            add(&mut self.reach.uses, instr.expr);
        }
        let breaks = match &instr.op {
            Op::Call(_) if self.watch.plan.closes.contains(&instr.expr) => return,
            Op::Call(call) => {
                let works = |it: &LibraryMember| !it.has(Fact::Pure);
                let needs_open = |it: Argument| {
                    state.get(it.var).is_closed && self.project.does_input_or_output(it.class)
                };
                call.receiver.is_some_and(needs_open)
                    && self.semantics.library_member(instr.expr).is_some_and(works)
            }
            Op::Store { .. } | Op::Next { .. } => true,
            Op::Closure(_) | Op::Load { .. } | Op::HandOver { .. } | Op::Query { .. } => false,
            _ => return,
        };
        self.use_late(instr.expr, if breaks { closed } else { closed.min(Tie::Possible) });
    }

    fn use_late(&mut self, at: ExprId, tie: Tie) {
        if tie != Tie::None {
            self.escape(at, Route::Late, tie, format!("{} can come later", self.code(at)));
        }
    }
}
