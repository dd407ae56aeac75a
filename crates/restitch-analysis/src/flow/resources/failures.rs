//! How plausible it is that a call throws while a resource is open.

use enumset::EnumSet;
use restitch_core::Language;
use restitch_ir::ExprId;

use super::{Open, note};
use crate::body::{Call, CallForm, Op, Point};
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::state::State;
use crate::flow::summary::Throws;
use crate::flow::symbols::Sym;
use crate::{
    Callee, Class, Convention, Event, Fact, Fault, FaultKind, LeakSign, LibraryMember, Operand,
    Trait,
};

/// Why a path has met an exception, from the least plausible cause to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Failure {
    Unlikely,
    Close,
    Call,
    /// A `throw`, and also the value for a path that has met none.
    Thrown,
}

impl Failure {
    pub(super) fn evidence(self) -> EnumSet<LeakSign> {
        match self {
            Self::Unlikely => LeakSign::UnlikelyFailure.into(),
            Self::Close => LeakSign::CloseFails.into(),
            Self::Call => EnumSet::new(),
            Self::Thrown => LeakSign::ThrownHere.into(),
        }
    }
}

impl Flow<'_> {
    /// The path of `state` is the one on which the call throws.
    pub(in crate::flow) fn note_failure(&self, state: &mut State, site: &Site<'_>, is_guess: bool) {
        if state.open.is_empty() && state.lost.is_empty() {
            return;
        }
        let failure = match self.has_fixed_input(site) {
            true => Failure::Unlikely,
            false => {
                let is_given = site.args().any(|(arg, _)| self.holds_open(state, arg));
                self.failure_of(site.call, self.holds_open(state, site.receiver()), is_given)
            }
        };
        state.open.iter_mut().for_each(|open| open.tentative |= is_guess);
        for open in state.open.iter_mut().chain(&mut state.lost) {
            // A path that needs two failures is as plausible as the lesser.
            open.failure = open.failure.min(failure);
        }
    }

    /// Notes what a call puts at risk even where the path on which it throws is not followed.
    pub(in crate::flow) fn note_risk(&mut self, state: &State, site: &Site<'_>, how: Throws) {
        if how == Throws::Expectedly && !self.ledger.field_closes.is_empty() {
            note(&mut self.ledger.failing, self.at);
        }
        // The collector frees most resources in the end, but never a lock, so any code counts.
        if !state.open.iter().any(|open| open.is_lock) || self.body[self.at.block].guarded {
            return;
        }
        let (call, library) = (site.call, self.project.library());
        let calls_back =
            matches!(self.project.callee(call), Callee::Described(it) if it.has(Fact::CallsBack));
        if how == Throws::Conceivably || calls_back {
            let is_harmless = call.form == CallForm::New
                || [Convention::Queries, Convention::HardlyFails]
                    .iter()
                    .any(|&it| library.follows(it, &call.name));
            let failure =
                if is_harmless && !calls_back { Failure::Unlikely } else { Failure::Call };
            let step = self.step(site.expr, Event::MayThrow);
            for &open in state.open.iter().filter(|open| open.is_lock && open.interrupted.is_none())
            {
                self.leak(Open { interrupted: Some(step), failure, ..open }, step);
            }
        }
    }

    /// As `Charset.forName("UTF-8")`, which fails always or never.
    fn has_fixed_input(&self, site: &Site<'_>) -> bool {
        let is_parser = |it: &LibraryMember| {
            !it.has(Fact::Opens) && !self.project.does_input_or_output(Class::Library(it.owner))
        };
        matches!(self.project.callee(site.call), Callee::Described(it) if is_parser(it))
            && site.receiver() == Sym::NONE
            && !site.call.args.is_empty()
            && site.args().all(|(arg, _)| self.symbols.is_constant(arg))
    }

    /// The flags tell whether its receiver, and an argument, is a resource that the method has open.
    fn failure_of(&self, call: &Call, is_on_resource: bool, is_given_resource: bool) -> Failure {
        let (project, callee) = (self.project, self.project.callee(call));
        let (library, class) =
            (project.library(), call.receiver.map_or(Class::Unknown, |it| it.class));
        let closes = match &callee {
            Callee::Described(member) => {
                member.has(Fact::Closes(Operand::This)) && !member.has(Fact::Consumes)
            }
            _ => call.args.is_empty() && library.names(Convention::Ends, &call.name),
        };
        let is_unlikely = match callee {
            _ if closes => project.has_trait(class, Trait::Input),
            Callee::Described(_) | Callee::Unknown
                if library.follows(Convention::HardlyFails, &call.name) =>
            {
                true
            }
            Callee::Described(member) => member.has(Fact::Infallible) && !is_on_resource,
            // The facts know the type, and that it does no input or output.
            Callee::Unknown => {
                matches!(class, Class::Library(_))
                    && is_on_resource
                    && !project.has_trait(class, Trait::Fallible)
                    && !project.has_trait(class, Trait::Scarce)
                    && !project.has_trait(class, Trait::Dormant)
                    || [Convention::Queries, Convention::Mutates]
                        .iter()
                        .any(|&it| library.follows(it, &call.name))
                        && !is_given_resource
                        && !project.has_trait(class, Trait::Fallible)
            }
            Callee::Declared { .. } | Callee::Implicit => false,
        };
        match (is_unlikely, closes) {
            (true, _) => Failure::Unlikely,
            (false, true) => Failure::Close,
            (false, false) => Failure::Call,
        }
    }

    /// In a method that closes its object: the fields that stay open if an earlier close throws.
    pub(super) fn report_skipped_fields(&mut self) {
        let closes = std::mem::take(&mut self.ledger.field_closes);
        if closes.len() < 2 || !self.project.library().follows(Convention::Ends, &self.decl.name) {
            return;
        }
        let flow = &self.control_flow;
        let is_closed_from = |start: Point, field: Sym| {
            closes
                .iter()
                .any(|&(at, sym)| sym == field && (at == start || flow.can_reach(start, at)))
        };
        let failing: Vec<_> = closes
            .iter()
            .filter_map(|&(at, sym)| Some((at, sym, self.failed_close(at)?)))
            .collect();
        let mut faults = Vec::new();
        for &(at, field) in &closes {
            let Some((_, call)) = self.call_at(at) else { continue };
            let skips = |&&(first, other, _): &&(Point, Sym, Failure)| {
                let handler = self.body[first.block].handler;
                other != field
                    && first < at
                    && flow.can_reach(first, at)
                    && handler.is_none_or(|block| !is_closed_from(Point { block, index: 0 }, field))
            };
            let cause = failing.iter().filter(skips).max_by_key(|it| it.2);
            let (Some(&(first, _, failure)), Some(subject)) =
                (cause, call.receiver.filter(|it| self.project.needs_closing(it.class)))
            else {
                continue;
            };
            let has = |wanted| self.project.has_trait(subject.class, wanted);
            let evidence = failure.evidence()
                | LeakSign::SkippedByOwner
                | crate::fault::signs([
                    (has(Trait::Light), LeakSign::Light),
                    (has(Trait::Scarce), LeakSign::Scarce),
                ]);
            let kind = FaultKind::Leak { on_normal_path: false, acquired: subject.expr, evidence };
            let trace = self.call_at(first).map(|(expr, _)| self.step(expr, Event::MayThrow));
            faults.push(Fault::new(
                kind,
                self.body.method,
                subject.expr,
                trace.into_iter().collect(),
            ));
            // One `finally` mends it for all that follow.
            break;
        }
        self.result.candidates.extend(faults);
    }

    /// How plausible it is that the close at `at` throws, if it can.
    fn failed_close(&self, at: Point) -> Option<Failure> {
        let (_, call) = self.call_at(at)?;
        if self.ledger.failing.contains(&at) {
            return Some(self.failure_of(call, true, false));
        }
        match self.file.language() {
            Language::Java => None,
            // .NET asks that disposing does not throw, but a writer has its buffer to write.
            Language::CSharp => {
                let class = call.receiver?.class;
                let writes = self.project.has_trait(class, Trait::Output)
                    && self.project.needs_closing(class);
                writes.then_some(Failure::Unlikely)
            }
        }
    }

    pub(super) fn call_at(&self, at: Point) -> Option<(ExprId, &Call)> {
        let instr = self.body.instr(at)?;
        if let Op::Call(call) = &instr.op { Some((instr.expr, call)) } else { None }
    }
}
