//! State that is set up on first use.

use restitch_ir::ExprKind;

use super::{Evidence, Sign};
use crate::library::Role;
use crate::races::candidates::Case;
use crate::races::phase::Phase;
use crate::races::unit::Thread;
use crate::races::{Nature, State, Use};
use crate::{Class, Trait};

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

    /// Two of it would split what its users put in, or one would never be closed.
    fn must_be_one(&self, write: &Use) -> bool {
        let (project, access) = (self.project, write.access);
        let class = if access.stored == Class::Unknown { self.class() } else { access.stored };
        let is_changed_later = self.writes().any(|it| it.access.contents);
        let is_own = matches!(class, Class::Project(_))
            && self.has_identity(class)
            && !self.is_looked_up(write);
        self.nature != Nature::Value
            && (is_own
                || is_changed_later
                || project.has_trait(class, Trait::Closeable)
                || project.has_trait(class, Trait::Active))
            && !self.suggests(Role::Cache, &self.state.name(project))
    }

    /// What a getter of another object gives is most likely the same for all who ask.
    fn is_looked_up(&self, write: &Use) -> bool {
        let file = self.file(write);
        let ExprKind::Assign { value, .. } = file[write.access.action].kind else { return false };
        match &file[file.peel(value)].kind {
            ExprKind::Call(call) => self.suggests(Role::Getter, &call.name),
            ExprKind::New(_) | ExprKind::Await(_) => false,
            _ => !write.access.stores_new,
        }
    }

    /// Building a value twice is harmless, unless it is to be the only one.
    pub(super) fn weigh_lazy_without_lock(&self, write: &Use, found: &mut Evidence) {
        found.note(Sign::Configuration, || self.is_setter(write));
        let is_half_built = found.is_open() && self.is_filled_after(write);
        found.note(Sign::HalfBuilt, || is_half_built);
        found.note(Sign::Repeatable, || !is_half_built && !self.must_be_one(write));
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
