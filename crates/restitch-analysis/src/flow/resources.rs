//! Who holds each resource, and where one is lost.

use restitch_ir::{ExprId, ExprKind, ParamMode};
use smallvec::{SmallVec, smallvec};

use super::Flow;
use super::lending::is_waited_for;
use super::state::{Link, LinkKind, Open, State};
use super::symbols::{Sym, Term};
use crate::body::Var;
use crate::{Class, Event, FieldId, Handover, Lifetime, Step, Trait};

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
}

/// Records what happens to the value of one expression.
pub(super) struct Watch {
    site: ExprId,
    /// The value in each round of a loop, and the resources that it wraps.
    syms: Vec<Sym>,
    acquisitions: Vec<ExprId>,
    lifetime: Lifetime,
}

impl Watch {
    pub(super) fn new(site: ExprId) -> Self {
        Self { site, syms: Vec::new(), acquisitions: Vec::new(), lifetime: Lifetime::default() }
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
                Term::Input(input) => self.result.summary.ownership.closes |= 1 << input,
                Term::Field(object, _) => {
                    if let Term::Input(input) = self.symbols.term(object) {
                        self.result.summary.ownership.closes |= 1 << input;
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
        self.unfilled.retain(|&unfilled| unfilled != sym);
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
                self.result.summary.ownership.keeps |= 1 << input;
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
        let owner = Class::Project(self.project.owner_of(self.graph.method));
        let keeps = self.result.summary.ownership.keeps;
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
        let ownership = &mut self.result.summary.ownership;
        ownership.keeps = keeps | ownership.keeps & !ownership.wraps;
    }

    /// Notes in the summary what the caller gets with `sym`.
    pub(super) fn pass_to_caller(&mut self, state: &State, sym: Sym) {
        for (held, kind) in reach(state, sym) {
            let ownership = &mut self.result.summary.ownership;
            match (self.symbols.term(held), kind) {
                (Term::Input(input), LinkKind::Wraps) => ownership.wraps |= 1 << input,
                (Term::Input(input), _) => ownership.views |= 1 << input,
                _ => {}
            }
            let owned = state.open.iter().find(|open| open.sym == held && !open.tentative);
            if let (Some(open), LinkKind::Wraps, None) = (owned, kind, &self.result.summary.opens) {
                self.result.summary.opens = Some(self.history(open));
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
        released.extend(
            self.held_in.get(&sym).map(|&(name, _)| name).filter(|name| !released.contains(name)),
        );
    }

    pub(super) fn note_use(&mut self, state: &State, sym: Sym, expr: ExprId) {
        if self.watch.is_some() {
            for (used, _) in
                reach(state, sym).into_iter().filter(|&(_, kind)| kind != LinkKind::Derived)
            {
                self.record(used, |lifetime| lifetime.uses.push(expr));
            }
        }
    }

    pub(super) fn record(&mut self, sym: Sym, note: impl FnOnce(&mut Lifetime)) {
        if let Some(watch) = self.watch.as_mut().filter(|watch| watch.syms.contains(&sym)) {
            note(&mut watch.lifetime);
        }
    }

    /// Starts to watch `sym` if `expr` is the watched site.
    pub(super) fn start_watch(&mut self, state: &mut State, sym: Sym, expr: ExprId) {
        let Some(mut watch) = self.watch.take_if(|watch| self.file.peel(watch.site) == expr) else {
            return;
        };
        let wrapped: Reached =
            reach(state, sym).into_iter().filter(|&(_, kind)| kind == LinkKind::Wraps).collect();
        let open = |held: Sym| state.open.iter().find(|open| open.sym == held);
        let is_innermost = |held: Sym| {
            !state.links.iter().any(|link| link.from == held && link.kind == LinkKind::Wraps)
        };
        watch.lifetime.wraps_borrowed |= wrapped[1..].iter().any(|&(held, _)| {
            is_innermost(held)
                && open(held).is_none_or(|open| open.tentative)
                && !self.ledger.in_memory.contains(&held)
        });
        watch.syms.extend(
            wrapped
                .iter()
                .map(|&(held, _)| held)
                .filter(|&held| held == sym || open(held).is_some()),
        );
        watch
            .acquisitions
            .extend(wrapped.iter().filter_map(|&(held, _)| open(held)).map(|open| open.acquired));
        if !wrapped.iter().any(|&(held, _)| open(held).is_some()) {
            watch.acquisitions.push(expr);
            self.acquire(state, sym, expr, false, &[]);
        }
        self.watch = Some(watch);
    }

    pub(super) fn leak(&mut self, open: Open, end: Step) {
        if open.in_new_object
            && open.interrupted.is_none_or(|step| step.event != Event::Throws || step != end)
        {
            return;
        }
        let kind = |open: &Open, end: &Step| {
            let how = (open.interrupted.is_some(), open.tentative, end.event == Event::LeavesOpen);
            (open.site, open.acquired, how)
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

    pub(super) fn watched_lifetime(mut self) -> Lifetime {
        let Some(Watch { syms, acquisitions, mut lifetime, .. }) = self.watch.take() else {
            return Lifetime::default();
        };
        for (open, _) in
            self.ledger.leaks.iter().filter(|(open, _)| acquisitions.contains(&open.acquired))
        {
            lifetime.leaks_on_exception |= open.interrupted.is_some();
            lifetime.leaks_on_normal_path |= open.interrupted.is_none();
        }
        lifetime.handovers.sort();
        lifetime.handovers.dedup();
        lifetime
            .handovers
            .retain(|&(at, how)| how != Handover::TaskOutlives || !is_waited_for(self.file, at));
        lifetime.uses.retain(|expr| !lifetime.closes.contains(expr));
        for exprs in [&mut lifetime.closes, &mut lifetime.uses] {
            exprs.sort_by_key(|&expr| (self.file[expr].range, expr));
            exprs.dedup();
        }
        lifetime.complete = !syms.is_empty() && !self.result.cut_short && !self.has_unknown_jumps;
        lifetime
    }
}
