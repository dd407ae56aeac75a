//! A lock or permit that a call takes is a resource too, which another call gives back.

use restitch_ir::{ArgMode, ExprKind};

use super::{Open, note};
use crate::flow::Flow;
use crate::flow::calls::Site;
use crate::flow::state::State;
use crate::flow::symbols::Sym;
use crate::{Fact, LibraryMember, Trait};

impl Flow<'_> {
    /// Applies what `member` does to a lock. If it may fail to take it, gives the path where it does.
    pub(in crate::flow) fn operate_lock(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        member: &LibraryMember,
        result: Sym,
    ) -> Option<State> {
        let (fact, (lock, argument)) = member.facts.iter().find_map(|&fact| match fact {
            Fact::Locks(it) | Fact::ReadLocks(it) | Fact::Unlocks(it) | Fact::Holds(it) => {
                Some((fact, site.operand(it)?))
            }
            _ => None,
        })?;
        match fact {
            Fact::Unlocks(_) => self.unlock(state, lock),
            Fact::Holds(_) if self.held_as(state, lock).is_some() => {
                state.assume(&self.symbols, result, true);
            }
            Fact::Locks(_) | Fact::ReadLocks(_) if !member.has(Fact::Optimistic) => {
                // A loop over many locks is undone by another, of which the path cannot tell the rounds.
                let is_one_lock = !self.body[self.at.block].in_loop
                    || self.symbols.field(lock).is_some()
                    || matches!(&self.file[argument.expr].kind, ExprKind::Call(it) if it.args.is_empty());
                return is_one_lock
                    .then(|| self.lock(state, site, member, (lock, result)))
                    .flatten();
            }
            _ => {}
        }
        None
    }

    /// A callee has released a lock that it did not take, which may be any.
    pub(super) fn unlock_in_callee(&mut self, state: &mut State) {
        match state.open.iter().rposition(|open| open.is_lock) {
            Some(at) => self.note_closed(&state.open.remove(at)),
            None => self.ownership.unlocks = true,
        }
    }

    fn lock(
        &mut self,
        state: &mut State,
        site: &Site<'_>,
        member: &LibraryMember,
        (lock, result): (Sym, Sym),
    ) -> Option<State> {
        let (call, has) = (site.call, |wanted| self.project.has_trait(site.call.returns, wanted));
        // A flag, a guard object or a task that is yet to be awaited stands for the lock instead,
        // and a mutex that the method has made is a resource itself.
        if call.args.iter().any(|arg| arg.mode != ArgMode::Value)
            || has(Trait::Closeable)
            || has(Trait::Task)
            || self.ledger.owned.contains(&lock)
        {
            return None;
        }
        let may_fail = (member.has(Fact::MayFail) || !call.args.is_empty())
            && !self.is_discarded(call, self.at);
        let mut refused = may_fail.then(|| state.clone());
        if let Some(other) = &mut refused {
            other.assume(&self.symbols, result, false);
            state.assume(&self.symbols, result, true);
        }
        state.open.push(Open { is_lock: true, ..Open::new(lock, site.expr, false) });
        note(&mut self.result.resources.locked, (site.expr, self.held_in.get(&lock).copied()));
        refused
    }

    fn unlock(&mut self, state: &mut State, lock: Sym) {
        if let Some(at) = self.held_as(state, lock) {
            return self.note_closed(&state.open.remove(at));
        }
        // Otherwise it is the `finally` block of a `try` in which taking the lock has failed.
        if state.thrown.is_none() {
            self.ownership.unlocks = true;
            note(&mut self.result.resources.unlocked, self.held_in.get(&lock).copied());
        }
    }

    /// The latest hold on `lock`, or else on one that is not known to be another.
    fn held_as(&self, state: &State, lock: Sym) -> Option<usize> {
        let name = |sym| self.held_in.get(&sym);
        let may_be_it = |open: &Open| name(open.sym).zip(name(lock)).is_none_or(|(a, b)| a == b);
        let exact = state.open.iter().rposition(|open| open.is_lock && open.sym == lock);
        exact.or_else(|| state.open.iter().rposition(|open| open.is_lock && may_be_it(open)))
    }
}
