//! What the whole project says of the threads that make the two accesses.

use enumset::EnumSet;

use super::{Evidence, Sign};
use crate::Class;
use crate::library::Role;
use crate::races::callers::Inquiry;
use crate::races::candidates::{Case, Suspect};
use crate::races::runners::{Caller, Root, Runs};
use crate::races::{Cause, Nature, RaceKind, State, Use};

impl<'a> Case<'a> {
    pub(super) fn weigh_runners(&self, suspect: &Suspect, inquiry: &Inquiry, found: &mut Evidence) {
        let culprit = suspect.culprit;
        if !found.is_open() || matches!(self.state, State::Local(..)) {
            return;
        }
        let own = runs(culprit, inquiry);
        let in_two_steps =
            matches!(suspect.kind, RaceKind::CompoundUpdate | RaceKind::CheckThenAct);
        let rivals = self.uses.iter().filter(|it| {
            self.conflict(culprit, it)
                && !self.is_lifecycle(it)
                && (!in_two_steps || self.is_write(it))
        });
        // A thread that the program starts itself may well run beside `main`.
        let is_own_thread = |it: &Use| {
            self.is_started(it) || runs(it, inquiry).roots[0].is_some_and(|root| !root.is_hosted)
        };
        let early = match self.uses.iter().any(is_own_thread) {
            true => EnumSet::only(Caller::StartUp),
            false => Caller::StartUp | Caller::Main,
        };
        let is_early = |it: &Use| !self.is_started(it) && runs(it, inquiry).is_only(early);
        let working = rivals.clone().filter(|it| !is_early(it));
        if is_early(culprit) || rivals.clone().next().is_some() && working.clone().next().is_none()
        {
            return found.add(Sign::StartUp);
        }
        let named = suspect.other.filter(|it| !in_two_steps && !is_early(it));
        found.threads =
            named.into_iter().chain(working.clone()).find_map(|it| own.beside(runs(it, inquiry)));
        let is_one_of_many = |it: &Use| it.context.thread.start(Cause::ManyThreads).is_some();
        found.note(Sign::SameThread, || {
            let mut others = working.clone().peekable();
            others.peek().is_some()
                && others.all(|it| !is_one_of_many(it) && own.is_same_thread(runs(it, inquiry)))
                && !is_one_of_many(culprit)
        });
        if found.threads.is_some() {
            found.add(Sign::TwoThreads);
        }
        // Of a method that the project does not call, nothing shows what it is used for.
        if own.is_called {
            self.weigh_use(suspect, own, found);
        }
        found.note(Sign::Statistic, || {
            let is_telling =
                own.is_called || self.suggests(Role::Statistic, &self.state.name(self.project));
            is_stray(suspect) && is_telling && !self.is_declared && self.is_statistic(culprit)
        });
    }

    fn weigh_use(&self, suspect: &Suspect, own: Runs, found: &mut Evidence) {
        let (culprit, access) = (suspect.culprit, suspect.culprit.access);
        let is_unseen =
            found.signs.is_disjoint(Sign::TwoThreads | Sign::GuardedBy | Sign::ThreadsUnknown)
                && !self.is_started(culprit)
                && !suspect.other.is_some_and(|it| self.is_started(it))
                && own.is_only(!Caller::Main);
        let speaks_for_itself =
            suspect.kind == RaceKind::DoubleCheck || self.nature == Nature::Stateful;
        found.note(Sign::NoThreadCalls, || is_unseen && !speaks_for_itself);
        found.note(Sign::SingleStep, || {
            is_stray(suspect)
                && !access.contents
                && !(access.is_write() && self.takes_steps(culprit))
        });
        let is_built = found.signs.contains(Sign::HalfBuilt);
        found.note(Sign::MadeTwice, || {
            let makes = match suspect.kind {
                RaceKind::LazyInit => !is_built,
                RaceKind::CheckThenAct => {
                    !suspect.other.is_some_and(|it| self.adds_to_entry(culprit, it.access))
                }
                _ => false,
            };
            makes
                && !self.keeps_something(access.stored)
                && !self.keeps_something(if access.contents {
                    Class::Unknown
                } else {
                    self.class()
                })
        });
    }

    /// An access that another thread makes while that of `culprit` runs, and the two threads.
    pub(super) fn rival_by_runners<'b>(
        &'b self,
        culprit: &Use,
        inquiry: &Inquiry,
    ) -> Option<(&'b Use<'a>, [Root; 2])> {
        let own = runs(culprit, inquiry);
        let rivals =
            self.uses.iter().filter(|it| self.conflict(culprit, it) && self.is_accountable(it));
        rivals.filter_map(|it| Some((it, own.beside(runs(it, inquiry))?))).next()
    }
}

pub(super) fn runs(used: &Use, inquiry: &Inquiry) -> Runs {
    inquiry.runs(used.context.entry)
}

fn is_stray(suspect: &Suspect) -> bool {
    matches!(suspect.kind, RaceKind::Unguarded | RaceKind::WrongLock(_))
}
