//! What is known of a resource where it is acquired: whose it is, and what it holds.

use enumset::{EnumSet, enum_set};
use restitch_ir::ExprId;
use serde::{Deserialize, Serialize};

use super::Open;
use crate::body::{Call, CallForm, End, Instr, Op, Point, Value};
use crate::fault::signs;
use crate::flow::Flow;
use crate::{Callee, Class, Convention, Event, Fact, LeakSign, Step, Trait};

/// How many steps inside factories a trace shows.
const MAX_STEPS: usize = 4;

/// What stays true of a resource when a factory returns it.
const INHERITED: EnumSet<LeakSign> = enum_set!(
    LeakSign::PerhapsBorrowed
        | LeakSign::SeemsShared
        | LeakSign::HoldsUnknown
        | LeakSign::Light
        | LeakSign::Collected
        | LeakSign::Rented
        | LeakSign::Scarce
        | LeakSign::RunsOn
);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::flow) struct Opened {
    /// The steps that acquire it, in the factory or constructor.
    history: Box<[Step]>,
    pub(super) signs: EnumSet<LeakSign>,
}

impl Opened {
    /// The result of code that may or may not give it away.
    pub(super) fn perhaps() -> Self {
        LeakSign::PerhapsBorrowed.into()
    }

    pub(super) fn at(step: Step) -> Self {
        Self { history: [step].into(), signs: EnumSet::new() }
    }

    /// What one of several overrides gives. A getter may hand out a shared object in one and a new
    /// one in another.
    pub(in crate::flow) fn by_any<'a>(
        overrides: impl Iterator<Item = Option<&'a Self>> + Clone,
        is_factory: bool,
    ) -> Option<Self> {
        let opening = overrides.clone().flatten();
        let mut best = opening.clone().min_by_key(|it| it.doubt())?.clone();
        if !is_factory
            && opening.filter(|it| it.doubt() == best.doubt() || !it.is_tentative()).count() * 2
                < overrides.count()
        {
            best.signs |= LeakSign::PerhapsBorrowed;
        }
        Some(best)
    }

    pub(in crate::flow) fn is_tentative(&self) -> bool {
        !self.signs.is_disjoint(LeakSign::PerhapsBorrowed | LeakSign::HoldsUnknown)
    }

    fn doubt(&self) -> impl Ord + use<> {
        use LeakSign::{Collected, HoldsUnknown, Light, PerhapsBorrowed, SeemsShared};
        [SeemsShared, PerhapsBorrowed, HoldsUnknown, Collected, Light]
            .map(|it| self.signs.contains(it))
    }
}

impl<Signs: Into<EnumSet<LeakSign>>> From<Signs> for Opened {
    fn from(signs: Signs) -> Self {
        Self { history: Box::default(), signs: signs.into() }
    }
}

impl Flow<'_> {
    /// `origin`, with what `call` and the type of its result add to it.
    pub(super) fn with_call(&self, mut origin: Opened, call: &Call) -> Opened {
        let class = self.result_class(call);
        let has = |wanted| self.project.has_trait(class, wanted);
        let is_said =
            |fact| matches!(self.project.callee(call), Callee::Described(it) if it.has(fact));
        if call.form != CallForm::New && origin.signs.contains(LeakSign::PerhapsBorrowed) {
            // One doubt is enough for what a factory makes, and does not say the layers of.
            origin.signs -= LeakSign::HoldsUnknown;
        }
        let is_factory = call.form != CallForm::New
            && self.project.library().follows(Convention::Opens, &call.name);
        origin.signs = (origin.signs & INHERITED)
            | signs([
                (has(Trait::Light), LeakSign::Light),
                (is_said(Fact::Collected), LeakSign::Collected),
                (is_said(Fact::Rents), LeakSign::Rented),
                (has(Trait::Scarce), LeakSign::Scarce),
                (has(Trait::Active), LeakSign::RunsOn),
                (is_factory && origin.is_tentative(), LeakSign::NamedLikeFactory),
            ]);
        origin
    }

    /// Where the call at hand has no known type, that of the variable, field or result that takes it.
    pub(super) fn result_class(&self, call: &Call) -> Class {
        let (project, block) = (self.project, &self.body[self.at.block]);
        if !matches!(call.returns, Class::Unknown | Class::Variable(_)) {
            return call.returns;
        }
        let returns =
            |var| matches!(block.end, End::Return { value: Some((value, _)), .. } if value == var);
        let declared = match block.instrs.get(self.at.index as usize + 1).map(|it| &it.op) {
            Some(&Op::Set { to, value: Value::Copy(from) }) if from == call.result => {
                match self.body.local_of(to).and_then(|local| self.file[local].ty.as_ref()) {
                    Some(ty) => Some(project.resolve_type(project.scope_of(self.body.method), ty)),
                    None => returns(to).then(|| project.return_type(self.body.method)),
                }
            }
            Some(&Op::Store { to, value }) if value == call.result => {
                to.field.map(|it| project.field_type(it))
            }
            _ => None,
        };
        declared.map_or(Class::Unknown, |ty| ty.class)
    }

    /// What a caller should know of `open`.
    pub(super) fn opened(&self, open: &Open) -> Opened {
        let origin = self.ledger.origins.get(&open.acquired);
        let earlier = origin.into_iter().flat_map(|it| it.history.iter().copied().take(MAX_STEPS));
        let wrapped = (open.site != open.acquired).then(|| self.step(open.site, Event::Wrapped));
        Opened {
            history: earlier
                .chain([self.step(open.acquired, Event::Acquired)])
                .chain(wrapped)
                .collect(),
            signs: origin.map_or(EnumSet::new(), |it| it.signs),
        }
    }

    pub(super) fn history(&self, open: &Open) -> Vec<Step> {
        self.opened(open).history.into()
    }

    /// The caller gets this, unless another path gives it what more surely needs closing.
    pub(super) fn offer(&mut self, opened: Opened) {
        if self.ledger.opens.as_ref().is_none_or(|known| opened.doubt() < known.doubt()) {
            self.ledger.opens = Some(opened);
        }
    }

    /// A new connection or process holds nothing until it is opened or started.
    pub(super) fn stays_dormant(&self, call: &Call, acquired: ExprId) -> bool {
        let wakes = |call: &Call| self.project.library().names(Convention::Wakes, &call.name);
        let is_given_it = |call: &Call| call.args.iter().any(|arg| arg.expr == acquired);
        self.project.has_trait(call.returns, Trait::Dormant)
            && !wakes(call)
            && (!self.body.calls().any(|(_, call)| wakes(call))
                || self.body.calls().any(|(_, call)| is_given_it(call)))
    }

    /// Whether the method starts a process of this class, and asks it nothing.
    pub(super) fn only_starts(&self, class: Class) -> bool {
        let (project, library) = (self.project, self.project.library());
        let asks = |call: &Call| {
            call.receiver.is_some_and(|it| it.class == class)
                && call.form != CallForm::Setter
                && !library.names(Convention::Wakes, &call.name)
                && !matches!(project.callee(call), Callee::Described(it) if it.has(Fact::Eager))
        };
        project.has_trait(class, Trait::Dormant)
            && !project.has_trait(class, Trait::Scarce)
            && !self.body.calls().any(|(_, call)| asks(call))
    }

    /// Whether nothing reads the result of the call at `at`.
    pub(super) fn is_discarded(&self, call: &Call, at: Point) -> bool {
        let block = &self.body[at.block];
        let is_read_by = |instr: &Instr| {
            let mut is_read = false;
            instr.op.for_each_read(|var| is_read |= var == call.result);
            (is_read || instr.op.writes(call.result)).then_some(is_read)
        };
        let is_read_later = || {
            block.end.reads() == Some(call.result)
                || block.end.successors().any(|next| self.liveness.is_live(next, call.result))
        };
        !block.instrs[at.index as usize + 1..]
            .iter()
            .find_map(is_read_by)
            .unwrap_or_else(is_read_later)
    }
}
