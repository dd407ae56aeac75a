//! What calls do to the resources that they are given, and which resources they return.

use super::{Link, LinkKind, reach};
use crate::body::{Call, CallForm};
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::state::State;
use crate::flow::summary::{Ownership, Summary};
use crate::flow::symbols::{CLOSURE_INPUT, Sym};
use crate::{Class, Convention, Event, Fact, Handover, LibraryMember, Operand, Trait};

impl Flow<'_> {
    pub(in crate::flow) fn pass_to_unknown(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        result: Sym,
    ) {
        let (call, library) = (site.call, self.project.library());
        let borrows = call.form != CallForm::Setter
            && library.follows(Convention::Borrows, &call.name)
            && !library.mentions(Convention::Ends, &call.name);
        // A Java stream of any library closes the one that it is made from.
        let decorates = call.form == CallForm::New
            && matches!(call.returns, Class::Compiled(_) | Class::Foreign(_))
            && self
                .project
                .class_name(call.returns)
                .is_some_and(|it| library.ends_like(Convention::Streams, &it));
        let kind = match decorates {
            true => LinkKind::Wraps,
            false => self.link_by_type(call).unwrap_or(LinkKind::Derived),
        };
        for &arg in &site.inputs[1..] {
            if borrows || decorates {
                self.link(state, result, arg, kind, site.expr);
            } else {
                self.hand_over(state, arg, site.expr, Handover::Kept);
            }
        }
        if call.form == CallForm::Virtual
            && call.returns == Class::Unknown
            && (call.name.starts_with("open") || call.name.ends_with("ResourceAsStream"))
        {
            self.ledger.owned_when_wrapped.push(result);
        }
        let Some(receiver) = call.receiver else { return };
        if library.follows(Convention::Ends, &call.name) {
            self.close(state, site.receiver(), site.expr);
        } else if call.form == CallForm::Chained
            || self.may_hold_resource(receiver.class)
            || self.holds_open(state, site.receiver())
        {
            self.link(state, result, site.receiver(), kind, site.expr);
        }
        self.note_running_task(state, site, kind);
    }

    /// A closeable result of unknown ownership is the caller's if the caller closes it somewhere.
    pub(in crate::flow) fn suspect_resource(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        result: Sym,
    ) {
        let (call, project) = (site.call, self.project);
        let is_candidate = project.needs_closing(call.returns)
            && !project.has_trait(call.returns, Trait::Lazy)
            && !project.has_trait(call.returns, Trait::Task);
        let is_linked =
            || state.links.iter().any(|link| link.from == result && link.kind == LinkKind::Wraps);
        if is_candidate && !is_linked() && matches!(call.form, CallForm::Virtual | CallForm::Direct)
        {
            self.acquire(state, result, site.expr, true, &[]);
        }
    }

    pub(in crate::flow) fn transfer_resources(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        member: &LibraryMember,
        result: Sym,
    ) {
        let is_lazy = self.project.has_trait(site.call.returns, Trait::Lazy);
        // Closing the stream of a reader's lines leaves the reader open.
        let view = match is_lazy && !member.has(Fact::Wraps(Operand::This)) {
            true => LinkKind::Lazy,
            false => LinkKind::View,
        };
        for &fact in &member.facts {
            let (Fact::Closes(operand)
            | Fact::Takes(operand)
            | Fact::Wraps(operand)
            | Fact::View(operand)) = fact
            else {
                continue;
            };
            let Some((value, argument)) = site.operand(operand) else { continue };
            match fact {
                Fact::Closes(_) => self.close(state, value, site.expr),
                Fact::Takes(_) => self.hand_over(state, value, site.expr, Handover::Kept),
                _ if site.call.form == CallForm::Chained => {
                    self.keep_in_new_object(state, value, site.expr)
                }
                Fact::Wraps(_) if !self.leaves_open(state, site, member) => {
                    if site.call.form == CallForm::New
                        && self.ledger.owned_when_wrapped.contains(&value)
                        && !self.holds_open(state, value)
                    {
                        self.acquire(state, value, argument.expr, false, &[]);
                    }
                    self.link(state, result, value, LinkKind::Wraps, site.expr);
                }
                // Closing what it was opened from closes it, whoever owns that.
                _ if member.has(Fact::Opens) => {
                    state.links.push(Link { from: result, to: value, kind: view })
                }
                _ => self.link(state, result, value, view, site.expr),
            }
        }
        if self.link_by_type(site.call) == Some(LinkKind::Task) {
            for &input in &site.inputs {
                self.link(state, result, input, LinkKind::Task, site.expr);
            }
            self.note_running_task(state, site, LinkKind::Task);
        }
        let keeps_anything = !member.has(Fact::Pure)
            && site
                .call
                .receiver
                .is_some_and(|it| self.project.has_trait(it.class, Trait::Container))
            && !self.project.library().follows(Convention::Borrows, &member.name);
        for &arg in site.inputs[1..].iter().filter(|_| keeps_anything) {
            self.hand_over(state, arg, site.expr, Handover::Kept);
        }
    }

    /// The constructor of `wrapper` throws, so that what it was given has no wrapper after all.
    pub(in crate::flow) fn fail_to_wrap(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        wrapper: Sym,
    ) {
        if site.call.form != CallForm::New {
            return;
        }
        let wrapped = reach(state, wrapper);
        for open in state.open.iter_mut().filter(|it| wrapped.contains(&(it.sym, LinkKind::Wraps)))
        {
            (open.site, open.lost_its_wrapper) = (open.acquired, true);
        }
    }

    pub(in crate::flow) fn receive_library_resource(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        member: &LibraryMember,
        result: Sym,
    ) {
        let (project, call) = (self.project, site.call);
        if member.has(Fact::Opens) && call.form == CallForm::Chained {
            let acquired = self.step(site.expr, Event::Acquired);
            self.ledger.opens.get_or_insert_with(|| [acquired].into());
        } else if member.has(Fact::Opens) && !project.has_trait(call.returns, Trait::Task) {
            self.acquire(state, result, site.expr, false, &[]);
        } else if member.has(Fact::OpensIfClosed) && !self.holds_open(state, result) {
            self.acquire(state, result, site.expr, true, &[]);
        } else if !member.has(Fact::Pure)
            && project.needs_closing(call.returns)
            && result == self.fresh(0)
            && !project.library().follows(Convention::Queries, &member.name)
        {
            self.suspect_resource(state, site, result);
        }
        if member.has(Fact::OpensWhenWrapped) {
            self.ledger.owned_when_wrapped.push(result);
        }
    }

    pub(in crate::flow) fn apply_ownership(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        ownership: Ownership,
        is_pending: bool,
    ) {
        let (call, result) = (site.call, self.fresh(0));
        let by_type = self.link_by_type(call);
        for (input, &value) in site.inputs.iter().enumerate().filter(|it| *it.1 != Sym::NONE) {
            let is_told_apart = input < CLOSURE_INPUT.into();
            let is_in = |set: u32| !is_told_apart || set >> input & 1 == 1;
            let is_ended = input == 0
                && call
                    .receiver
                    .is_some_and(|it| self.project.has_trait(it.class, Trait::Closeable))
                && self.project.library().follows(Convention::Ends, &call.name);
            // An escape on any path outranks a close on another.
            let is_kept = is_in(ownership.keeps)
                && !(self.holds_open(state, value) && self.is_lent_elsewhere(site, input));
            // A method that closes one of its object's fields may or may not be the end of that object.
            if is_ended || input > 0 && is_in(ownership.closes) && !is_kept {
                self.close(state, value, site.expr);
            } else if input == 0 && value == Sym::THIS && is_in(ownership.closes) {
                state.open.retain(|open| !open.in_new_object);
                self.ownership.closes |= 1;
                self.ownership.keeps |= ownership.keeps & 1;
            } else if is_in(ownership.closes) || is_kept {
                self.hand_over(state, value, site.expr, Handover::Kept);
            } else if is_in(ownership.wraps) && call.form == CallForm::Chained {
                self.keep_in_new_object(state, value, site.expr);
            } else if by_type == Some(LinkKind::Task) {
                self.link(state, result, value, LinkKind::Task, site.expr);
            } else if is_in(ownership.wraps) {
                self.link(state, result, value, LinkKind::Wraps, site.expr);
            } else if is_in(ownership.views) {
                let is_lazy = is_pending || by_type == Some(LinkKind::View);
                let kind = if is_lazy { LinkKind::Lazy } else { LinkKind::View };
                self.link(state, result, value, kind, site.expr);
            } else if let (0, Some(kind), true) = (input, by_type, self.holds_open(state, value)) {
                self.link(state, result, value, kind, site.expr);
            }
        }
        by_type.into_iter().for_each(|kind| self.note_running_task(state, site, kind));
    }

    /// A method that fails to return its wrapper is taken to have closed what it was to wrap.
    pub(in crate::flow) fn disown_wrapped(&mut self, state: &mut State) {
        for (sym, kind) in reach(state, self.fresh(0)).into_iter().skip(1) {
            if kind == LinkKind::Wraps {
                self.disown(state, sym);
            }
        }
    }

    pub(in crate::flow) fn receive_resource(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        summary: &Summary,
        result: Sym,
    ) {
        let call = site.call;
        if result != self.fresh(0) || self.known(state, result).null == Some(true) {
            return;
        }
        // An object that registers itself somewhere has an owner already.
        let is_shared = call.form != CallForm::Virtual && summary.ownership.keeps & 1 == 1;
        let effects = &summary.effects;
        match &summary.opens {
            Some(history) if call.form == CallForm::Chained => {
                self.ledger.opens.get_or_insert_with(|| history.clone());
            }
            Some(history) if self.project.needs_closing(call.returns) && !is_shared => {
                self.acquire(state, result, site.expr, false, history)
            }
            _ if effects.is_impure && effects.writes.is_empty() && effects.changes.is_empty() => {
                self.suspect_resource(state, site, result)
            }
            _ => {}
        }
    }

    /// How a result of this class depends on the resources that its call was given.
    fn link_by_type(&self, call: &Call) -> Option<LinkKind> {
        let has = |wanted| self.project.has_trait(call.returns, wanted);
        if !call.awaited && (has(Trait::Task) || call.name.ends_with("Async")) {
            Some(LinkKind::Task)
        } else if has(Trait::Closeable) {
            Some(LinkKind::Wraps)
        } else {
            has(Trait::Lazy).then_some(LinkKind::View)
        }
    }

    /// A task that is not awaited where it is started may run on after the method.
    fn note_running_task(&mut self, state: &State, site: &Site<'_>, kind: LinkKind) {
        if kind == LinkKind::Task && self.watch.is_some() {
            for (used, _) in site.inputs.iter().flat_map(|&sym| reach(state, sym)) {
                self.record(used, |it| it.handovers.push((site.expr, Handover::TaskOutlives)));
            }
        }
    }

    fn leaves_open(&self, state: &State, site: &Site<'_>, member: &LibraryMember) -> bool {
        (0..).zip(site.args()).any(|(position, (value, arg))| {
            let is_flag = match arg.label {
                Some(label) => label == "leaveOpen",
                None => member.has(Fact::LeaveOpen(Operand::Arg(position))),
            };
            is_flag && self.known(state, value).truth() == Some(true)
        })
    }
}
