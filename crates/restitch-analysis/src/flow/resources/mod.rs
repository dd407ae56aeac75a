//! Who holds each resource, and where one is lost.

mod calls;
mod leaks;
mod lending;
mod watch;

use restitch_ir::{ExprId, ExprKind, Modifiers, ParamMode};
use smallvec::{SmallVec, smallvec};

pub(super) use watch::Watch;

use super::Flow;
use super::garbage::Marks;
use super::state::State;
use super::symbols::{Sym, Symbols, Term};
use crate::body::Var;
use crate::{Class, Event, FieldId, Handover, Step, Trait};

/// What all paths together say about each acquisition.
#[derive(Default)]
pub(super) struct Ledger {
    pub(super) leaks: Vec<(Open, Step)>,
    pub(super) closed: Vec<ExprId>,
    /// Every value that the body acquired and is sure to own.
    owned: Vec<Sym>,
    /// Values put in `out` and `ref` parameters, each with the target of its assignment.
    outputs: Vec<(Sym, ExprId)>,
    /// Values that can be closed but hold nothing, so that a wrapper may close them freely.
    pub(super) in_memory: Vec<Sym>,
    /// Streams that the method owns if it puts a reader or writer around them.
    pub(super) owned_when_wrapped: Vec<Sym>,
    /// The steps in the factory or constructor that acquired it.
    histories: Vec<(ExprId, Vec<Step>)>,
    /// How the resource that the body returns, or that a constructor keeps, was acquired.
    pub(super) opens: Option<Box<[Step]>>,
    /// Some path returns the value of a field.
    pub(super) returns_shared: bool,
}

/// `from` depends on the resource `to`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Link {
    pub(super) from: Sym,
    pub(super) to: Sym,
    pub(super) kind: LinkKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LinkKind {
    /// Closing it closes the resource.
    Wraps,
    /// It works only while the resource is open.
    View,
    /// A view that reads the resource only when it is consumed.
    Lazy,
    /// A task that may still be using the resource.
    Task,
    /// An unknown call made it from the resource, so it may be any of the above or none.
    Derived,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Open {
    pub(super) sym: Sym,
    pub(super) acquired: ExprId,
    /// The outermost wrapper so far.
    pub(super) site: ExprId,
    /// Nothing says that the method owns it, or that this path can be taken, unless the method
    /// closes it on another path.
    pub(super) tentative: bool,
    /// A constructor has stored it, so it is lost only if the constructor refuses to finish.
    pub(super) in_new_object: bool,
    /// The constructor that was to wrap it has thrown.
    pub(super) lost_its_wrapper: bool,
    /// The exception that this path took while it was open.
    pub(super) interrupted: Option<Step>,
}

type Reached = SmallVec<[(Sym, LinkKind); 4]>;

/// `from` and all that it depends on, each with the weakest link on the way there.
pub(super) fn reach(state: &State, from: Sym) -> Reached {
    let mut reached: Reached = smallvec![(from, LinkKind::Wraps)];
    let mut next = 0;
    while let Some(&(sym, so_far)) = reached.get(next) {
        for link in state.links.iter().filter(|link| link.from == sym) {
            let kind = match (so_far, link.kind) {
                (LinkKind::Wraps, weaker)
                | (_, weaker @ LinkKind::Derived)
                | (LinkKind::View, weaker @ LinkKind::Lazy) => weaker,
                _ => so_far,
            };
            if !reached.iter().any(|&(known, _)| known == link.to) {
                reached.push((link.to, kind));
            }
        }
        next += 1;
    }
    reached
}

impl State {
    /// `sym` has turned out to be null, so that nothing was opened.
    pub(super) fn drop_absent_resources(&mut self, sym: Sym) {
        if !self.open.is_empty() {
            let absent = reach(self, sym);
            self.open.retain(|open| !absent.contains(&(open.sym, LinkKind::Wraps)));
        }
    }

    pub(super) fn forget_unreachable_resources(
        &mut self,
        symbols: &Symbols<'_>,
        marks: &mut Marks,
    ) {
        // Later links lead to earlier ones.
        for link in self.links.iter().rev() {
            if marks.has(link.from) {
                marks.mark(symbols, link.to);
            }
        }
        // Closing a statement closes its result set, so the one keeps the other within reach.
        for link in &self.links {
            if marks.has(link.to) && self.open.iter().any(|open| open.sym == link.from) {
                marks.mark(symbols, link.from);
            }
        }
        self.links.retain(|link| marks.has(link.from));
        self.lost.extend(self.open.extract_if(.., |open| !marks.has(open.sym)));
    }
}

impl Flow<'_> {
    pub(super) fn acquire(
        &mut self,
        state: &mut State,
        sym: Sym,
        expr: ExprId,
        tentative: bool,
        history: &[Step],
    ) {
        state.open.push(Open {
            sym,
            acquired: expr,
            site: expr,
            tentative,
            in_new_object: false,
            lost_its_wrapper: false,
            interrupted: None,
        });
        self.ledger.owned.extend((!tentative).then_some(sym));
        if !history.is_empty() && !self.ledger.histories.iter().any(|&(known, _)| known == expr) {
            self.ledger.histories.push((expr, history.to_vec()));
        }
    }

    /// Whether something is, or depends on, a resource that this path has open.
    pub(super) fn holds_open(&self, state: &State, sym: Sym) -> bool {
        !state.open.is_empty()
            && reach(state, sym).iter().any(|&(to, _)| state.open.iter().any(|open| open.sym == to))
    }

    /// Whether this path has given a resource of its own another owner, or closed it.
    pub(super) fn has_given_away(&self, state: &State, sym: Sym) -> bool {
        self.ledger.owned.contains(&sym)
            && !self.holds_open(state, sym)
            && self.known(state, sym).null != Some(true)
    }

    pub(super) fn note_output(&mut self, to: Var, sym: Sym, expr: ExprId) {
        let param = (to.0 as usize).checked_sub(1).and_then(|at| self.decl.params.get(at));
        if param.is_some_and(|param| matches!(param.mode, ParamMode::Out | ParamMode::Ref)) {
            self.ledger.outputs.push((sym, expr));
        }
    }

    /// The caller gets `sym` through a parameter, if the body has put it there.
    pub(super) fn hand_out(&mut self, state: &mut State, sym: Sym) {
        if let Some(&(_, expr)) = self.ledger.outputs.iter().rfind(|&&(known, _)| known == sym) {
            self.hand_over(state, sym, expr, Handover::Kept);
        }
    }

    pub(super) fn link(
        &mut self,
        state: &mut State,
        from: Sym,
        to: Sym,
        kind: LinkKind,
        expr: ExprId,
    ) {
        let is_followed = state.open.iter().any(|open| open.sym == to)
            || state.links.iter().any(|link| link.from == to)
            || self.watch.is_some()
            || kind != LinkKind::Derived
                && (matches!(self.symbols.term(to), Term::Input(_))
                    || self.held_in.contains_key(&to));
        if from == to || !is_followed {
            return;
        }
        state.links.push(Link { from, to, kind });
        if kind == LinkKind::Wraps && matches!(self.file[expr].kind, ExprKind::New(_)) {
            for (inner, _) in
                reach(state, to).into_iter().filter(|&(_, kind)| kind == LinkKind::Wraps)
            {
                state
                    .open
                    .iter_mut()
                    .filter(|open| open.sym == inner)
                    .for_each(|open| open.site = expr);
            }
        }
    }

    pub(super) fn close(&mut self, state: &mut State, sym: Sym, expr: ExprId) {
        for (closed, kind) in reach(state, sym) {
            if !matches!(kind, LinkKind::Wraps | LinkKind::Derived) {
                continue;
            }
            self.record(closed, |lifetime| lifetime.closes.push(expr));
            self.release_field(closed);
            match self.symbols.term(closed) {
                Term::Input(input) => self.ownership.closes |= 1 << input,
                Term::Field(object, member) if self.symbols.member_name(member).is_some() => {
                    if let Term::Input(input) = self.symbols.term(object) {
                        self.ownership.closes |= 1 << input;
                    }
                }
                _ => {}
            }
            let depends = |state: &State, open: &Open| {
                reach(state, open.sym).iter().any(|&(to, _)| to == closed)
            };
            while let Some(position) = state.open.iter().position(|open| depends(state, open)) {
                let open = state.open.remove(position);
                if open.sym == closed && !self.ledger.closed.contains(&open.acquired) {
                    self.ledger.closed.push(open.acquired);
                }
            }
        }
    }

    pub(super) fn hand_over(&mut self, state: &mut State, sym: Sym, expr: ExprId, how: Handover) {
        self.hand_over_as(state, sym, expr, how, None);
    }

    /// `declared` is the class of the field or result that takes the value.
    pub(super) fn hand_over_as(
        &mut self,
        state: &mut State,
        sym: Sym,
        expr: ExprId,
        how: Handover,
        declared: Option<Class>,
    ) {
        // Whoever has it now may fill it.
        if self.symbols.is_allocated(sym) && how != Handover::Returned {
            self.forget_size(state, sym);
        }
        for (held, kind) in reach(state, sym) {
            if kind == LinkKind::Derived
                && !declared.is_some_and(|class| self.may_hold_resource(class))
            {
                continue;
            }
            let how = match (how, kind) {
                (_, LinkKind::Wraps) | (Handover::Captured, _) => how,
                (_, LinkKind::Task) => Handover::TaskOutlives,
                (Handover::Returned, _) => Handover::ViewReturned,
                _ => Handover::ViewKept,
            };
            self.record(held, |lifetime| lifetime.handovers.push((expr, how)));
            self.release_field(held);
            if let (Term::Input(input), false) =
                (self.symbols.term(held), self.is_return(how, kind))
            {
                self.ownership.keeps |= 1 << input;
            }
            // Whoever gets a query or a task has no way to close what it reads.
            if !(self.is_return(how, kind) && matches!(kind, LinkKind::Lazy | LinkKind::Task)) {
                self.disown(state, held);
            }
        }
    }

    fn is_return(&self, how: Handover, kind: LinkKind) -> bool {
        matches!(how, Handover::Returned | Handover::ViewReturned)
            || how == Handover::TaskOutlives && kind == LinkKind::Task
    }

    /// Stops following `sym`, and what is closed along with it.
    pub(super) fn disown(&self, state: &mut State, sym: Sym) {
        while let Some(position) = state
            .open
            .iter()
            .position(|open| reach(state, open.sym).iter().any(|&(to, _)| to == sym))
        {
            state.open.remove(position);
        }
    }

    pub(super) fn may_hold_resource(&self, class: Class) -> bool {
        [Trait::Closeable, Trait::Lazy, Trait::Task]
            .iter()
            .any(|&wanted| self.project.has_trait(class, wanted))
    }

    /// A constructor stores `sym` in the new object, which owns it if it can be closed.
    pub(super) fn keep_in_new_object(&mut self, state: &mut State, sym: Sym, expr: ExprId) {
        let owner = Class::Project(self.project.owner_of(self.body.method));
        let keeps = self.ownership.keeps;
        if self.project.needs_closing(owner) {
            self.pass_to_caller(state, sym);
        }
        let before = state.open.clone();
        self.hand_over(state, sym, expr, Handover::Kept);
        for open in before.into_iter().filter(|open| !open.tentative) {
            if !state.open.iter().any(|other| other.sym == open.sym) {
                state.open.push(Open { in_new_object: true, ..open });
                state.links.push(Link { from: Sym::THIS, to: open.sym, kind: LinkKind::Wraps });
            }
        }
        let ownership = &mut self.ownership;
        ownership.keeps = keeps | ownership.keeps & !ownership.wraps;
    }

    pub(super) fn return_resources(&mut self, state: &mut State, sym: Sym, expr: ExprId) {
        self.pass_to_caller(state, sym);
        self.ledger.returns_shared |= self.held_in.contains_key(&sym)
            && !self.holds_open(state, sym)
            || self.has_given_away(state, sym);
        let declared = (!state.links.is_empty()).then(|| {
            let declared = self.project.return_type(self.body.method);
            // What an `async` method returns is not its task.
            if self.decl.modifiers.has(Modifiers::ASYNC) {
                declared.arg(0).class
            } else {
                declared.class
            }
        });
        self.hand_over_as(state, sym, expr, Handover::Returned, declared);
    }

    /// Notes in the summary what the caller gets with `sym`.
    pub(super) fn pass_to_caller(&mut self, state: &State, sym: Sym) {
        for (held, kind) in reach(state, sym) {
            let ownership = &mut self.ownership;
            match (self.symbols.term(held), kind) {
                (Term::Input(input), LinkKind::Wraps) => ownership.wraps |= 1 << input,
                (Term::Input(input), _) => ownership.views |= 1 << input,
                _ => {}
            }
            let owned = state.open.iter().find(|open| open.sym == held && !open.tentative);
            if let (Some(open), LinkKind::Wraps, None) = (owned, kind, &self.ledger.opens) {
                self.ledger.opens = Some(self.history(open).into());
            }
        }
    }

    pub(super) fn note_owning(&mut self, state: &State, field: FieldId, value: Sym) {
        for (held, _) in
            reach(state, value).into_iter().filter(|&(_, kind)| kind == LinkKind::Wraps)
        {
            let is_independent = |open: &&Open| {
                !state.links.iter().any(|link| link.from == open.sym && link.kind == LinkKind::View)
            };
            let owned = state
                .open
                .iter()
                .filter(is_independent)
                .find(|open| open.sym == held && !open.tentative);
            if let Some(open) =
                owned.filter(|open| !self.result.fields.owning.contains(&(field, open.site)))
            {
                self.result.fields.owning.push((field, open.site));
            }
        }
    }

    fn release_field(&mut self, sym: Sym) {
        let released = &mut self.result.fields.released;
        released.extend(self.held_in.get(&sym).copied().filter(|name| !released.contains(name)));
    }

    pub(super) fn leak(&mut self, open: Open, end: Step) {
        if open.in_new_object
            && open.interrupted.is_none_or(|step| step.event != Event::Throws || step != end)
        {
            return;
        }
        let kind = |open: &Open, end: &Step| {
            let how = (open.interrupted.is_some(), open.tentative, end.event == Event::LeavesOpen);
            (open.site, open.acquired, open.lost_its_wrapper, how)
        };
        let leaks = &mut self.ledger.leaks;
        if !leaks.iter().any(|(known, its_end)| kind(known, its_end) == kind(&open, &end)) {
            leaks.push((open, end));
        }
    }

    pub(super) fn history(&self, open: &Open) -> Vec<Step> {
        let earlier = self.ledger.histories.iter().find(|&&(known, _)| known == open.acquired);
        let mut trace: Vec<Step> =
            earlier.into_iter().flat_map(|(_, steps)| steps.iter().copied().take(4)).collect();
        trace.push(self.step(open.acquired, Event::Acquired));
        if open.site != open.acquired {
            trace.push(self.step(open.site, Event::Wrapped));
        }
        trace
    }
}
