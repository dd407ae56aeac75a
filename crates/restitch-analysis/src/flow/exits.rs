//! The ways out of a body, and the summary that they add up to.

use restitch_core::{Language, TextRange};
use restitch_ir::{ExprId, Modifiers, ParamMode};

use super::state::{State, Thrown};
use super::summary::{Condition, Outcome, Shape, Throws};
use super::symbols::{DoubtId, Range, Sym, Term};
use super::{BodyResult, Flow};
use crate::body::Var;
use crate::{Class, Event, Handover, NullCause, Step};

impl Flow<'_> {
    pub(super) fn raise(&mut self, state: &mut State, thrown: Thrown, step: Step) {
        for open in state.open.iter_mut().chain(&mut state.lost) {
            open.interrupted.get_or_insert(step);
        }
        state.thrown = Some(thrown);
        self.result.summary.refuses |=
            step.event == Event::Throws && self.graph.blocks[self.block.index()].handler.is_none();
    }

    pub(super) fn leave_by_exception(&mut self, state: &State) {
        self.may_throw(Throws::Conceivably);
        if state.thrown.is_some_and(|thrown| !thrown.speculative) {
            for &open in state.open.iter().chain(&state.lost) {
                if let Some(step) = open.interrupted {
                    self.leak(open, step);
                }
            }
        }
    }

    pub(super) fn may_throw(&mut self, how: Throws) {
        self.result.summary.throws = self.result.summary.throws.max(how);
    }

    pub(super) fn return_from(
        &mut self,
        mut state: State,
        value: Option<(Var, ExprId)>,
        at: TextRange,
    ) {
        let returned = value.map(|(var, expr)| (self.read(&mut state, var), expr));
        if let Some((sym, expr)) = returned {
            self.pass_to_caller(&state, sym);
            self.returns_shared |= self.held_in.contains_key(&sym) && !self.holds_open(&state, sym)
                || self.has_given_away(&state, sym);
            let declared = (!state.links.is_empty()).then(|| self.class_of_results());
            self.hand_over_as(&mut state, sym, expr, Handover::Returned, declared);
        }
        let mut outputs = Vec::new();
        for (position, param) in self.decl.params.iter().enumerate().take(super::MAX_INPUTS - 1) {
            if matches!(param.mode, ParamMode::Out | ParamMode::Ref) {
                let sym = self.read(&mut state, Var::param(position));
                self.hand_out(&mut state, sym);
                outputs.push((position as u8 + 1, self.shape(&state, sym, None)));
            }
        }
        let end = self.step_at(at, Event::LeavesOpen);
        for &open in state.open.iter().chain(&state.lost) {
            self.leak(open, end);
        }
        self.always_dereferenced &= state.dereferenced;
        self.add_outcomes(&state, returned, outputs);
    }

    /// What its `return` statements give, which in an `async` method is not the task.
    fn class_of_results(&self) -> Class {
        let declared = self.project.return_type(self.graph.method);
        if self.decl.modifiers.has(Modifiers::ASYNC) {
            declared.arg(0).class
        } else {
            declared.class
        }
    }

    fn add_outcomes(
        &mut self,
        state: &State,
        returned: Option<(Sym, ExprId)>,
        outputs: Vec<(u8, Shape)>,
    ) {
        let conditions = self.conditions(state);
        let result =
            returned.map_or(Shape::Unknown, |(sym, expr)| self.shape(state, sym, Some(expr)));
        let may_be_other = returned.is_some_and(|(sym, _)| self.known(state, sym).null.is_none());
        if may_be_other && matches!(result, Shape::Null { .. }) {
            let other = Outcome {
                result: Shape::NotNull,
                conditions: conditions.clone(),
                outputs: outputs.clone(),
            };
            self.result.summary.add_outcome(other);
        }
        self.result.summary.add_outcome(Outcome { result, conditions, outputs });
    }

    fn shape(&self, state: &State, sym: Sym, returned_by: Option<ExprId>) -> Shape {
        let known = self.known(state, sym);
        let doubt = known.doubt.map(|DoubtId(id)| &self.doubts[id as usize]);
        match (self.symbols.term(sym), doubt) {
            (Term::Input(input), _) => Shape::Input(input),
            (Term::Field(Sym::THIS, name), _) if known.null != Some(true) => Shape::Field(name),
            (_, Some(doubt))
                if Self::reaches_callers(doubt.cause)
                    && (known.null.is_some() || returned_by.is_some()) =>
            {
                let passed_on = returned_by.filter(|&expr| self.file.peel(expr) != doubt.origin);
                let trace = doubt
                    .trace
                    .iter()
                    .copied()
                    .chain(passed_on.map(|expr| self.step(expr, Event::Returned)));
                Shape::Null {
                    trace: trace.collect(),
                    defensive: doubt.defensive || passed_on.is_some() && state.defensive,
                }
            }
            _ if known.null == Some(true) => Shape::Null { trace: Vec::new(), defensive: true },
            _ => match (
                known.truth().filter(|_| self.returns_truth() && returned_by.is_some()),
                known.null,
            ) {
                (Some(truth), _) => Shape::Truth(truth),
                (None, Some(false)) => Shape::NotNull,
                (None, _) => Shape::Unknown,
            },
        }
    }

    /// Other doubts rest on what the method's own author believed, not on what it promises.
    fn reaches_callers(cause: NullCause) -> bool {
        use NullCause::*;
        matches!(cause, Literal | Callee | Library | Lookup | Empty | TryGet | Annotated)
    }

    fn returns_truth(&self) -> bool {
        self.decl
            .returns
            .as_ref()
            .is_some_and(|ty| matches!(ty.name.as_str(), "bool" | "boolean") && ty.array_depth == 0)
    }

    fn conditions(&self, state: &State) -> Vec<Condition> {
        let condition = |&(sym, known): &(Sym, super::symbols::Knowledge)| {
            let (input, field) = match self.symbols.term(sym) {
                Term::Input(input @ 1..) => (input, None),
                Term::Field(object, name) => match self.symbols.term(object) {
                    Term::Input(input) => (input, Some(name)),
                    _ => return None,
                },
                _ => return None,
            };
            let null = known.null.filter(|_| known.tested || field.is_none());
            (null.is_some() || known.range != Range::ANY).then_some(Condition {
                input,
                field,
                null,
                range: known.range,
            })
        };
        state.facts.iter().filter_map(condition).collect()
    }

    pub(super) fn finish(mut self) -> BodyResult {
        self.report_leaks();
        let is_partial = self.result.cut_short || self.has_unknown_jumps;
        if !is_partial {
            self.report_late_tests();
        }
        let summary = &mut self.result.summary;
        summary.dereferences = std::mem::take(&mut self.first_dereferences);
        summary.dereferences.retain(|&(input, _)| self.always_dereferenced >> input & 1 == 1);
        // A caller cannot close what is sometimes its own and sometimes not.
        if self.returns_shared || self.decl.kind == restitch_ir::MethodKind::Getter {
            summary.opens = None;
        }
        // An iterator's body runs later, if at all, and so tells nothing about the call.
        let runs_later = self.decl.is_iterator;
        if is_partial || runs_later || self.has_abandoned_loops && summary.outcomes.is_empty() {
            summary.outcomes = vec![Outcome {
                result: Shape::Unknown,
                conditions: Vec::new(),
                outputs: Vec::new(),
            }];
            (summary.dereferences, summary.is_exact) = (Vec::new(), false);
        }
        if is_partial {
            (summary.effects.is_impure, summary.effects.writes_unknown) = (true, true);
            summary.effects.runs_unknown_code = true;
            summary.ownership.keeps = u32::MAX;
        }
        if runs_later {
            summary.ownership.views = !summary.ownership.closes;
            summary.ownership.keeps |= std::mem::take(&mut summary.ownership.closes);
            summary.throws = Throws::Never;
        }
        if summary.outcomes.is_empty() || self.decl.modifiers.has(Modifiers::ASYNC) {
            summary.dereferences.clear();
        }
        if self.file.language() == Language::Java {
            summary.throws = if self.decl.throws.is_empty() {
                summary.throws.min(Throws::Conceivably)
            } else {
                Throws::Expectedly
            };
        }
        self.result
    }
}
