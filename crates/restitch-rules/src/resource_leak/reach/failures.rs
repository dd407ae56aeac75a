//! Which instructions may throw, and in what state that leaves the resource.

use restitch_analysis::body::{self, Call, Composite, Instr, Op, Var};
use restitch_analysis::{Callee, Class, Fact, Trait};
use restitch_core::TextRange;
use restitch_ir::{BinaryOp, ExprId};

use super::state::State;
use super::walker::Walker;
use super::{Tie, is_scalar};

/// Why a call may throw.
enum Failure {
    /// The resource itself has failed, so that closing it does nothing more.
    OfResource,
    /// That, or the call refuses a null before it does anything.
    OfArgument,
    Other,
}

impl Walker<'_, '_> {
    pub(super) fn failed(&self, source: TextRange, mut state: State) -> State {
        let plan = &self.watch.plan;
        let mut guarded = plan.on_leaving.iter().chain(&plan.on_failure_in);
        state.has_failed |= state.is_open && guarded.any(|range| range.contains(source));
        state
    }

    pub(super) fn may_throw(&self, instr: &Instr, state: &State) -> bool {
        match instr.op {
            Op::Call(_) => {
                self.semantics.library_member(instr.expr).is_none_or(|it| !it.has(Fact::Total))
            }
            // What is null has nothing to close.
            Op::Dereference { value, .. } => {
                state.tie(value) == Tie::None && !self.semantics.is_never_null(instr.expr)
            }
            // `resource.Event += handler`
            Op::Binary { left, .. } if state.tie(left) != Tie::None => false,
            Op::Binary { op, .. } => {
                let is_data = |expr| is_scalar(self.project, self.semantics.type_of(expr));
                let is_text = self.semantics.class_of(instr.expr) == self.semantics.basics().string;
                !(op == BinaryOp::Add
                    && is_text
                    && self.file.exprs_in(instr.expr).into_iter().all(is_data))
            }
            Op::Compose { kind, .. } => kind != Composite::Array,
            Op::Set { value, .. } => value == body::Value::Opaque,
            Op::Cast { .. }
            | Op::LoadElement { .. }
            | Op::StoreElement { .. }
            | Op::HasNext { .. }
            | Op::Next { .. }
            | Op::Dispose { .. }
            | Op::AssertionFails => true,
            // An unknown property may run code, and an iterator may be disposed at a `yield`.
            Op::Load { from: place, .. } | Op::Store { to: place, .. } => {
                place.field.is_none()
                    && place.object.is_some_and(|it| it != Var::THIS && state.tie(it) == Tie::None)
            }
            Op::HandOver { .. } => self.project[self.body.method].is_iterator,
            _ => false,
        }
    }

    /// The state in which `instr` throws. Before it, `unflushed` had data in the buffer.
    pub(super) fn interrupted(
        &self,
        instr: &Instr,
        unflushed: Option<ExprId>,
        state: &State,
    ) -> State {
        let (mut failed, Op::Call(call)) = (state.clone(), &instr.op) else { return state.clone() };
        match self.failure_of(call, state) {
            Failure::OfResource => {
                let class = call.receiver.map(|receiver| receiver.class).unwrap_or_default();
                failed.is_idle |=
                    self.project.described_members(class).any(|it| it.has(Fact::Finishes));
                failed.unflushed = None;
            }
            Failure::OfArgument => failed.unflushed = unflushed,
            Failure::Other => {}
        }
        failed
    }

    fn failure_of(&self, call: &Call, state: &State) -> Failure {
        let is_own = matches!(self.project.callee(call), Callee::Described(_))
            && call.receiver.is_some_and(|it| {
                state.tie(it.var) != Tie::None && matches!(it.class, Class::Library(_))
            });
        match call.args[..] {
            [] if is_own => Failure::OfResource,
            [arg] if is_own && is_scalar(self.project, self.semantics.type_of(arg.expr)) => {
                let is_sound = self.project.has_trait(arg.class, Trait::Value)
                    || self.semantics.is_never_null(arg.expr);
                if is_sound { Failure::OfResource } else { Failure::OfArgument }
            }
            _ => Failure::Other,
        }
    }
}
