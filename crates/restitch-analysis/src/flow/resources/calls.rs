//! What calls do to the resources that they are given, and which resources they return.

use restitch_ir::{ExprId, ExprKind};

use super::{Link, LinkKind, Opened, reach};
use crate::body::{Call, CallForm};
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::state::State;
use crate::flow::summary::{Ownership, Summary};
use crate::flow::symbols::{CLOSURE_INPUT, Sym, Term};
use crate::{Class, Convention, Event, Fact, Handover, LeakSign, LibraryMember, Operand, Trait};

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
        let keeps = call.form == CallForm::Setter
            || call.form == CallForm::Chained
            || library.mentions(Convention::Ends, &call.name)
            || call.form != CallForm::New && library.follows(Convention::Keeps, &call.name);
        for &arg in &site.inputs[1..] {
            if borrows || decorates {
                self.link(state, result, arg, kind, site.expr);
            } else if keeps {
                self.hand_over(state, arg, site.expr, Handover::Kept);
            } else {
                self.expose(state, arg, site.expr, LeakSign::GivenToUnknown);
                if self.holds_open(state, arg) || kind == LinkKind::Wraps && self.watch.is_none() {
                    self.link(state, result, arg, kind, site.expr);
                }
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

    /// What unknown code gives may be the caller's to close.
    pub(in crate::flow) fn suspect_resource(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        result: Sym,
    ) {
        self.suspect(state, site, result, Opened::perhaps());
    }

    fn suspect(&mut self, state: &mut State, site: &Site<'_>, result: Sym, origin: Opened) {
        let (call, project, class) = (site.call, self.project, self.result_class(site.call));
        let is_candidate = project.needs_closing(class)
            && !project.has_trait(class, Trait::Lazy)
            && !project.has_trait(class, Trait::Task);
        let is_linked =
            || state.links.iter().any(|link| link.from == result && link.kind == LinkKind::Wraps);
        if !is_candidate || is_linked() {
            return;
        }
        // Closing a wrapper would close what it was lent.
        let may_wrap = || {
            call.args.iter().any(|arg| {
                project.has_trait(arg.class, Trait::Closeable)
                    && project.has_trait(arg.class, Trait::Fallible)
            })
        };
        let origin = match call.form {
            CallForm::New if may_wrap() => LeakSign::PerhapsBorrowed | LeakSign::HoldsUnknown,
            CallForm::New => LeakSign::HoldsUnknown.into(),
            CallForm::Virtual | CallForm::Direct => {
                return self.acquire(state, result, site.expr, self.with_call(origin, call));
            }
            _ => return,
        };
        self.acquire(state, result, site.expr, self.with_call(origin.into(), call));
    }

    /// An override of a member that takes an argument over owns it, as a Netty handler owns its
    /// message. It shows to be a resource where it is cast to one.
    pub(in crate::flow) fn receive_argument(
        &mut self,
        state: &mut State,
        expr: ExprId,
        value: Sym,
        class: Class,
    ) {
        let Term::Input(input @ 1..) = self.symbols.term(value) else { return };
        let (project, taken) = (self.project, Fact::Takes(Operand::Arg(input - 1)));
        let owner = Class::Project(project.owner_of(self.body.method));
        let is_given = project.has_trait(class, Trait::Releasable)
            && !self.holds_open(state, value)
            && (self.ownership.closes | self.ownership.keeps) >> input & 1 == 0
            && project
                .described_members(owner)
                .any(|it| it.name == self.decl.name && it.has(taken));
        if is_given {
            self.acquire(state, value, expr, Opened::default());
            self.start_watch(state, value, expr);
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
                        self.acquire(state, value, argument.expr, Opened::default());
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
        let is_factory =
            site.call.receiver.is_none() && self.link_by_type(site.call) == Some(LinkKind::Wraps);
        if site.call.form != CallForm::New && !is_factory {
            return;
        }
        let wrapped = reach(state, wrapper);
        let is_inside = |sym| {
            [LinkKind::Wraps, LinkKind::Derived].iter().any(|&it| wrapped.contains(&(sym, it)))
        };
        for open in state.open.iter_mut().filter(|it| is_inside(it.sym)) {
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
        let asks = member.has(Fact::IsOpen) || member.has(Fact::IsClosed);
        if asks && state.open.iter().any(|open| open.sym == site.receiver() && open.is_own()) {
            state.assume(&self.symbols, result, member.has(Fact::IsOpen));
        }
        if member.has(Fact::Opens) && call.form == CallForm::Chained {
            self.offer(Opened::at(self.step(site.expr, Event::Acquired)));
        } else if member.has(Fact::Opens) && !project.has_trait(call.returns, Trait::Task) {
            self.acquire(state, result, site.expr, self.with_call(Opened::default(), call));
        } else if member.has(Fact::OpensIfClosed) && !self.holds_open(state, result) {
            self.acquire(state, result, site.expr, self.with_call(Opened::perhaps(), call));
        } else if member.has(Fact::CallsBack)
            || matches!(&self.file[site.expr].kind, ExprKind::New(new) if new.body.is_some())
        {
            // A callback or an anonymous subclass may give anything.
            self.suspect_resource(state, site, result);
        } else if !member.has(Fact::Pure)
            && call.form != CallForm::New
            && project.needs_closing(call.returns)
            && result == self.fresh(0)
            && !project.library().follows(Convention::Queries, &member.name)
        {
            self.suspect(
                state,
                site,
                result,
                (LeakSign::PerhapsBorrowed | LeakSign::SeemsShared).into(),
            );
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
        // The runtime keeps a thread, and what that holds, when its maker has let go of it.
        let makes_thread =
            self.project.has_trait(call.returns, Trait::Joinable) && call.form == CallForm::New;
        if ownership.unlocks {
            self.unlock_in_callee(state);
        }
        for (input, &value) in site.inputs.iter().enumerate().filter(|it| *it.1 != Sym::NONE) {
            let is_told_apart = input < CLOSURE_INPUT.into();
            let is_in = |set: u32| !is_told_apart || set >> input & 1 == 1;
            let is_ended = input == 0
                && call
                    .receiver
                    .is_some_and(|it| self.project.has_trait(it.class, Trait::Closeable))
                && self.project.library().follows(Convention::Ends, &call.name);
            // An escape on any path outranks a close on another.
            let is_exposed = is_in(ownership.exposes | ownership.holds);
            let is_kept =
                is_in(ownership.keeps) || is_exposed && (is_in(ownership.closes) || makes_thread);
            // A method that closes one of its object's fields may or may not be the end of that object.
            if is_ended || input > 0 && is_in(ownership.closes) && !is_kept {
                self.close(state, value, site.expr);
            } else if input == 0 && value == Sym::THIS && is_in(ownership.closes) {
                state.open.retain(|open| !open.in_new_object);
                self.ownership.closes |= 1;
                self.ownership.keeps |= (ownership.keeps | ownership.exposes) & 1;
            } else if is_in(ownership.closes) || is_kept {
                self.hand_over(state, value, site.expr, Handover::Kept);
            } else if is_in(ownership.wraps | ownership.holds) && call.form == CallForm::Chained {
                self.keep_in_new_object(state, value, site.expr);
            } else if is_exposed {
                let is_held = is_in(ownership.holds);
                let why = if is_held { LeakSign::HeldByHelper } else { LeakSign::GivenToUnknown };
                self.expose(state, value, site.expr, why);
                let kind = match is_in(ownership.wraps) {
                    true => LinkKind::Wraps,
                    false if is_in(ownership.holds | ownership.views) => LinkKind::View,
                    false if by_type == Some(LinkKind::Wraps) => LinkKind::View,
                    false => by_type.unwrap_or(LinkKind::Derived),
                };
                if self.holds_open(state, value) || is_held {
                    self.link(state, result, value, kind, site.expr);
                }
            } else if by_type == Some(LinkKind::Task) {
                self.link(state, result, value, LinkKind::Task, site.expr);
            } else if is_in(ownership.wraps) {
                self.link(state, result, value, LinkKind::Wraps, site.expr);
            } else if is_in(ownership.views) {
                let is_lazy = is_pending || by_type == Some(LinkKind::View);
                let kind = if is_lazy { LinkKind::Lazy } else { LinkKind::View };
                self.link(state, result, value, kind, site.expr);
            } else if let (0, Some(kind), true) = (input, by_type, self.holds_open(state, value)) {
                // A helper that keeps a resource need not pass it on with each result.
                let is_helper = !state.open.iter().any(|open| {
                    open.given_to.is_none() && reach(state, value).iter().any(|it| it.0 == open.sym)
                });
                let kind =
                    if is_helper && kind == LinkKind::Wraps { LinkKind::Derived } else { kind };
                self.link(state, result, value, kind, site.expr);
            }
        }
        by_type.into_iter().for_each(|kind| self.note_running_task(state, site, kind));
    }

    /// A method that fails to return its wrapper is taken to have closed what it was to wrap. What
    /// is opened inside the arguments of a constructor has nobody else to close it.
    pub(in crate::flow) fn lose_wrapper(&mut self, state: &mut State, site: &Site<'_>) {
        let wrapper = self.fresh(0);
        for (sym, _) in
            reach(state, wrapper).into_iter().skip(1).filter(|it| it.1 == LinkKind::Wraps)
        {
            let is_unnamed = |open: &super::Open| {
                open.sym == sym && site.call.args.iter().any(|arg| arg.expr == open.acquired)
            };
            if site.call.form != CallForm::New || !state.open.iter().any(is_unnamed) {
                self.disown(state, sym);
            }
        }
        self.fail_to_wrap(state, site, wrapper);
    }

    pub(in crate::flow) fn receive_resource(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        summary: &Summary,
        result: Sym,
    ) {
        let (call, ownership) = (site.call, summary.ownership);
        if result != self.fresh(0) || self.known(state, result).null == Some(true) {
            return;
        }
        // An object that registers itself somewhere has an owner already.
        if call.form != CallForm::Virtual && (ownership.keeps | ownership.exposes) & 1 == 1 {
            return;
        }
        let wraps_resource = || {
            let mut wrapped = call
                .args
                .iter()
                .take(31)
                .zip(1..)
                .filter(|(_, input)| ownership.wraps >> input & 1 == 1);
            wrapped.any(|(arg, _)| self.project.has_trait(arg.class, Trait::Closeable))
        };
        match summary.opens.clone() {
            Some(opened) if call.form == CallForm::Chained => self.offer(opened),
            Some(opened) if opened.is_tentative() && wraps_resource() => {}
            Some(opened) if opened.is_tentative() => self.suspect(state, site, result, opened),
            Some(opened) if self.project.needs_closing(call.returns) => {
                self.acquire(state, result, site.expr, self.with_call(opened, call))
            }
            _ if wraps_resource() => {}
            _ if call.form == CallForm::New || summary.effects.is_impure => self.suspect(
                state,
                site,
                result,
                (LeakSign::PerhapsBorrowed | LeakSign::SeemsShared).into(),
            ),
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
