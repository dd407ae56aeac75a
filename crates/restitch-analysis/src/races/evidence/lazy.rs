//! State that is set up on first use.

use restitch_ir::Modifiers;

use super::{Evidence, Sign};
use crate::Class;
use crate::library::Role;
use crate::races::candidates::Case;
use crate::races::phase::Phase;
use crate::races::unit::Thread;
use crate::races::{Nature, State, Use};

impl Case<'_> {
    /// Whether all writes belong to an initialisation that a test lets happen only once.
    pub(in crate::races) fn is_set_once(&self, contents: bool, all: &[Case]) -> bool {
        let is_latch = |state: State| {
            all.binary_search_by_key(&state, |case| case.state).is_ok_and(|at| {
                let stores = all[at].writes().filter(|it| !it.access.contents);
                let mut working = stores.filter(|it| !it.context.is_lifecycle()).peekable();
                working.peek().is_some() && working.all(|it| all[at].initialises(it))
            })
        };
        *self.set_once[usize::from(contents)].get_or_init(|| {
            self.writes().filter(|it| it.access.contents == contents).all(|it| {
                let own = it.body.reads(&it.access.tests).map(|read| read.state);
                it.context.is_lifecycle()
                    || own.chain(it.context.tested.iter().copied()).any(is_latch)
            })
        })
    }

    /// Building a value twice is harmless, unless it is to be the only one.
    pub(super) fn weigh_lazy_without_lock(&self, write: &Use, found: &mut Evidence) {
        let access = write.access;
        found.note(Sign::Configuration, || self.is_setter(write));
        found.note(Sign::Repeatable, || {
            let is_thought_about =
                self.has(Modifiers::VOLATILE) && !matches!(access.stored, Class::Project(_));
            // What code outside the project looks up is most likely the same for all who ask.
            let is_looked_up = !access.stores_new
                && access.stored == Class::Unknown
                && self.has(Modifiers::STATIC);
            self.nature == Nature::Value
                || is_thought_about
                || is_looked_up
                || self.suggests(Role::Cache, &self.state.name(self.project))
        });
        let starts_threads = |it: &Use| matches!(&write.context.thread, Thread::Started(start) if it.body.method == write.body.method && self.precedes(it, start));
        found.note(Sign::SetUpEarlier, || {
            self.writes().any(|it| it.context.phase == Phase::Setup || starts_threads(it))
                || self
                    .unit
                    .contexts_of(write.body.method)
                    .iter()
                    .any(|it| it.phase == Phase::Setup)
        });
    }
}
