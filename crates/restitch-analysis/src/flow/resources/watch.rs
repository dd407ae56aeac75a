//! Everything that happens to the value of one expression, for the rewrite that is to close it.

use restitch_ir::ExprId;

use super::{LinkKind, Opened, Reached, reach};
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::state::State;
use crate::flow::symbols::Sym;
use crate::{Handover, Lifetime, Trait};

/// Records what happens to the value of one expression.
pub(in crate::flow) struct Watch {
    site: ExprId,
    /// Code that may or may not take the value over is taken not to.
    pub(super) is_lent: bool,
    /// The value in each round of a loop, and the resources that it wraps.
    syms: Vec<Sym>,
    acquisitions: Vec<ExprId>,
    lifetime: Lifetime,
}

impl Watch {
    pub(in crate::flow) fn new(site: ExprId, is_lent: bool) -> Self {
        Self {
            site,
            is_lent,
            syms: Vec::new(),
            acquisitions: Vec::new(),
            lifetime: Lifetime::default(),
        }
    }
}

impl Flow<'_> {
    pub(in crate::flow) fn watch_result(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        result: Sym,
    ) {
        if self.watch.is_some() {
            if self.project.has_trait(site.call.returns, Trait::HoldsNothing) {
                self.ledger.in_memory.push(result);
            }
            self.start_watch(state, result, site.expr);
        }
    }

    pub(in crate::flow) fn note_use(&mut self, state: &State, sym: Sym, expr: ExprId) {
        if self.watch.is_some() {
            for (used, _) in
                reach(state, sym).into_iter().filter(|&(_, kind)| kind != LinkKind::Derived)
            {
                self.record(used, |lifetime| lifetime.uses.push(expr));
            }
        }
    }

    pub(in crate::flow) fn record(&mut self, sym: Sym, note: impl FnOnce(&mut Lifetime)) {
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
        // The caller vouches for it.
        state
            .open
            .iter_mut()
            .filter(|open| open.sym == sym)
            .for_each(|open| open.tentative = false);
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
            self.acquire(state, sym, expr, Opened::default());
        }
        self.watch = Some(watch);
    }

    pub(in crate::flow) fn watched_lifetime(mut self) -> Lifetime {
        let Some(Watch { syms, acquisitions, mut lifetime, .. }) = self.watch.take() else {
            return Lifetime::default();
        };
        for (open, _) in self
            .ledger
            .leaks
            .iter()
            .filter(|(open, _)| acquisitions.contains(&open.acquired) && !open.lost_its_wrapper)
        {
            lifetime.leaks_on_exception |= open.interrupted.is_some();
            lifetime.leaks_on_normal_path |= open.interrupted.is_none();
        }
        lifetime.handovers.sort();
        lifetime.handovers.dedup();
        lifetime
            .handovers
            .retain(|&(at, how)| how != Handover::TaskOutlives || !self.is_waited_for(at));
        lifetime.uses.retain(|expr| !lifetime.closes.contains(expr));
        for exprs in [&mut lifetime.closes, &mut lifetime.uses] {
            exprs.sort_by_key(|&expr| (self.file[expr].range, expr));
            exprs.dedup();
        }
        lifetime.complete = !syms.is_empty() && !self.is_partial();
        lifetime
    }
}
