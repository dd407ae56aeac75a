//! Who holds each resource, and where one is lost.

mod calls;
mod failures;
mod leaks;
mod locks;
mod origins;
mod tasks;
mod uses;
mod watch;

use enumset::EnumSet;
use restitch_ir::{ExprId, ExprKind, Modifiers, ParamMode};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub(super) use origins::Opened;
pub(crate) use uses::{Code, ResourceUses};
pub(super) use watch::Watch;

use self::failures::Failure;
use super::Flow;
use super::garbage::Marks;
use super::state::State;
use super::symbols::{CLOSURE_INPUT, Sym, Symbols, Term};
use crate::body::{Point, Var};
use crate::{Class, Event, FieldId, Handover, LeakSign, MethodId, Step, Trait};

/// What all paths together say about each acquisition.
#[derive(Default)]
pub(super) struct Ledger {
    pub(super) leaks: Vec<(Open, Step)>,
    pub(super) closed: Vec<ExprId>,
    /// Those of them that are closed on a path without an exception.
    closed_normally: Vec<ExprId>,
    /// The calls that were given a resource which the method went on to close, so that they borrow it.
    borrowers: Vec<ExprId>,
    /// The calls that close a field of the method's own object.
    field_closes: Vec<(Point, Sym)>,
    /// The calls that are expected to throw, in a method that closes its object.
    failing: Vec<Point>,
    /// Every value that the body acquired and is sure to own.
    owned: Vec<Sym>,
    /// Values put in `out` and `ref` parameters, each with the target of its assignment.
    outputs: Vec<(Sym, ExprId)>,
    /// Values that can be closed but hold nothing, so that a wrapper may close them freely.
    pub(super) in_memory: Vec<Sym>,
    /// Streams that the method owns if it puts a reader or writer around them.
    pub(super) owned_when_wrapped: Vec<Sym>,
    /// What is known of each acquisition.
    origins: FxHashMap<ExprId, Opened>,
    /// How the resource that the body returns, or that a constructor keeps, was acquired.
    pub(super) opens: Option<Opened>,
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
    /// Nothing says that the method owns it, or that this path can be taken.
    pub(super) tentative: bool,
    /// A constructor has stored it, so it is lost only if the constructor refuses to finish.
    pub(super) in_new_object: bool,
    /// The constructor that was to wrap it has thrown.
    pub(super) lost_its_wrapper: bool,
    /// The exception that this path took while it was open.
    pub(super) interrupted: Option<Step>,
    failure: Failure,
    /// It is a lock, which stays held when nothing refers to it.
    is_lock: bool,
    /// The call that may have taken it over, and the signs of that.
    given_to: Option<(ExprId, EnumSet<LeakSign>)>,
}

impl Open {
    fn new(sym: Sym, acquired: ExprId, tentative: bool) -> Self {
        Self {
            sym,
            acquired,
            site: acquired,
            tentative,
            in_new_object: false,
            lost_its_wrapper: false,
            interrupted: None,
            failure: Failure::Thrown,
            is_lock: false,
            given_to: None,
        }
    }

    /// Of two paths, it keeps what speaks most for a leak.
    pub(super) fn join(self, other: Self) -> Self {
        let likelier = if other.failure > self.failure { other } else { self };
        Self {
            interrupted: self.interrupted.and(other.interrupted).and(likelier.interrupted),
            failure: if self.interrupted.and(other.interrupted).is_some() {
                likelier.failure
            } else {
                Failure::Thrown
            },
            tentative: self.tentative && other.tentative,
            lost_its_wrapper: self.lost_its_wrapper && other.lost_its_wrapper,
            given_to: other.given_to.and(self.given_to),
            ..self
        }
    }

    /// Nothing but this method can close it.
    fn is_own(&self) -> bool {
        self.given_to.is_none() && !self.is_lock
    }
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
        self.lost.extend(self.open.extract_if(.., |open| !open.is_lock && !marks.has(open.sym)));
    }
}

impl Flow<'_> {
    pub(super) fn acquire(&mut self, state: &mut State, sym: Sym, expr: ExprId, origin: Opened) {
        let tentative = origin.is_tentative();
        state.open.push(Open::new(sym, expr, tentative));
        self.ledger.owned.extend((!tentative).then_some(sym));
        self.ledger.origins.entry(expr).or_insert(origin);
    }

    /// Whether something is, or depends on, a resource that this path has open.
    pub(super) fn holds_open(&self, state: &State, sym: Sym) -> bool {
        !state.open.is_empty()
            && reach(state, sym).iter().any(|&(to, _)| state.open.iter().any(|open| open.sym == to))
    }

    /// Whether this path has given a resource of its own another owner, or closed it.
    pub(super) fn has_given_away(&self, state: &State, sym: Sym) -> bool {
        self.ledger.owned.contains(&sym)
            && !state.open.iter().any(|open| open.sym == sym && open.is_own())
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
            self.note_field_closed(closed);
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
                if open.sym == closed {
                    self.note_closed(&open);
                }
            }
        }
    }

    fn note_closed(&mut self, open: &Open) {
        let ledger = &mut self.ledger;
        note(&mut ledger.closed, open.acquired);
        if open.interrupted.is_none() {
            note(&mut ledger.closed_normally, open.acquired);
            open.given_to.into_iter().for_each(|(call, _)| note(&mut ledger.borrowers, call));
        }
    }

    /// A lambda that neither closes nor keeps what it captures leaves it with the method.
    pub(super) fn capture(&mut self, state: &mut State, sym: Sym, closure: ExprId) {
        let summary = match self.file[closure].kind {
            ExprKind::Lambda(index) if self.watch.is_none() && self.holds_open(state, sym) => {
                self.summaries.of(MethodId { index, ..self.body.method })
            }
            _ => None,
        };
        match summary.map(|it| (it.ownership.closes | it.ownership.keeps) >> CLOSURE_INPUT & 1) {
            Some(0) => self.expose(state, sym, closure, LeakSign::Captured),
            _ => self.hand_over(state, sym, closure, Handover::Captured),
        }
    }

    /// Gives `sym` to code that may or may not take it over. `why` is the sign of that.
    fn expose(&mut self, state: &mut State, sym: Sym, expr: ExprId, why: LeakSign) {
        if self.watch.as_ref().is_some_and(|watch| !watch.is_lent) {
            return self.hand_over(state, sym, expr, Handover::Kept);
        }
        if self.symbols.is_allocated(sym) {
            self.forget_size(state, sym);
        }
        for (held, _) in reach(state, sym).into_iter().filter(|it| it.1 != LinkKind::Derived) {
            self.note_field_shared(held);
            if let Term::Input(input) = self.symbols.term(held) {
                self.ownership.exposes |= 1 << input;
            }
            for at in 0..state.open.len() {
                if reach(state, state.open[at].sym).iter().any(|&(to, _)| to == held) {
                    state.open[at].given_to.get_or_insert((expr, why.into()));
                }
            }
        }
        // Nothing speaks for a leak that is neither known to be the method's nor to be left with it.
        state.open.retain(|open| open.given_to.is_none() || !open.tentative && !open.in_new_object);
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
            let is_doubted =
                || state.open.iter().any(|open| open.sym == held && open.given_to.is_some());
            if kind == LinkKind::Derived
                && (!declared.is_some_and(|class| self.may_hold_resource(class)) || is_doubted())
            {
                let doubts = state.open.iter_mut().filter(|open| open.sym == held);
                for (_, signs) in doubts.filter_map(|open| open.given_to.as_mut()) {
                    *signs |= LeakSign::ResultEscapes;
                }
                continue;
            }
            let how = match (how, kind) {
                (_, LinkKind::Wraps) | (Handover::Captured, _) => how,
                (_, LinkKind::Task) => Handover::TaskOutlives,
                (Handover::Returned, _) => Handover::ViewReturned,
                _ => Handover::ViewKept,
            };
            self.record(held, |lifetime| lifetime.handovers.push((expr, how)));
            self.note_field_shared(held);
            if let (Term::Input(input), false) =
                (self.symbols.term(held), self.is_return(how, kind))
            {
                self.ownership.keeps |= 1 << input;
            }
            if matches!(self.symbols.term(held), Term::Field(object, _) if self.symbols.term(object) == Term::Input(CLOSURE_INPUT))
            {
                self.ownership.keeps |= 1 << CLOSURE_INPUT;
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
        [Trait::Closeable, Trait::Releasable, Trait::Lazy, Trait::Task]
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
        for open in before.into_iter().filter(|open| !open.tentative && open.is_own()) {
            if !state.open.iter().any(|other| other.sym == open.sym) {
                state.open.push(Open { in_new_object: true, ..open });
                state.links.push(Link { from: Sym::THIS, to: open.sym, kind: LinkKind::Wraps });
            }
        }
        let ownership = &mut self.ownership;
        ownership.holds |= ownership.keeps & !keeps & !ownership.wraps;
        ownership.keeps = keeps;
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
            let owned = state.open.iter().find(|open| open.sym == held && open.is_own());
            if let (Some(open), LinkKind::Wraps) = (owned, kind) {
                self.offer(self.opened(open));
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
            let mut independent = state.open.iter().filter(is_independent);
            if let Some(open) = independent.find(|open| open.sym == held && open.is_own()) {
                let owned = (field, open.site, self.opened(open).signs);
                note(&mut self.result.resources.owning, owned);
            }
        }
    }

    fn note_field_closed(&mut self, sym: Sym) {
        let Some(&name) = self.held_in.get(&sym) else { return };
        note(&mut self.result.resources.closed_fields, name);
        if matches!(self.symbols.field(sym), Some((Sym::THIS, _))) {
            note(&mut self.ledger.field_closes, (self.at, sym));
        }
    }

    fn note_field_shared(&mut self, sym: Sym) {
        if let Some(&name) = self.held_in.get(&sym) {
            note(&mut self.result.resources.shared_fields, name);
        }
    }

    pub(super) fn leak(&mut self, open: Open, end: Step) {
        if open.in_new_object
            && open.interrupted.is_none_or(|step| step.event != Event::Throws || step != end)
        {
            return;
        }
        let kind = |open: &Open, end: &Step| {
            let how = (open.interrupted.is_some(), open.tentative, end.event == Event::LeavesOpen);
            (open.site, open.acquired, open.lost_its_wrapper, open.failure, open.given_to, how)
        };
        let leaks = &mut self.ledger.leaks;
        if !leaks.iter().any(|(known, its_end)| kind(known, its_end) == kind(&open, &end)) {
            leaks.push((open, end));
        }
    }
}

/// Adds `item` unless it is listed.
fn note<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
