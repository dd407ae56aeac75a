//! How the project treats the results of code of which nothing says who owns them.

use enumset::EnumSet;
use restitch_ir::{ExprId, Name};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::fault::signs;
use crate::flow::{Code, ResourceUses};
use crate::schedule::Bodies;
use crate::{Class, Convention, FileId, LeakSign, MethodId, Project, TypeId, is_test_path};

/// So many callers must drop a result before that counts as the way to use it.
const MIN_DROPS: u32 = 4;

#[derive(Default)]
pub(crate) struct Habits {
    /// What holds of the result of each method or constructor, and of what is passed to it.
    known: FxHashMap<Code, EnumSet<LeakSign>>,
}

#[derive(Default, Clone, Copy)]
struct Tally {
    closing: u32,
    dropping: u32,
}

impl Habits {
    pub(crate) fn of(project: &Project, bodies: &Bodies) -> Self {
        let mut tallies: FxHashMap<Code, Tally> = FxHashMap::default();
        let mut known: FxHashMap<Code, EnumSet<LeakSign>> = FxHashMap::default();
        for file in project.file_ids() {
            // A test that drops a resource says nothing, but one that closes it knows that it may.
            let is_test = is_test_path(project.file(file).path());
            for uses in bodies.results_in(file).map(|(_, result)| &result.resources) {
                for &(_, code, is_closed) in &uses.acquired {
                    let tally = tallies.entry(code).or_default();
                    tally.closing += u32::from(is_closed == Some(true));
                    tally.dropping += u32::from(is_closed == Some(false) && !is_test);
                }
                for &code in &uses.borrowers {
                    *known.entry(code).or_default() |= LeakSign::OthersCloseAfter;
                }
            }
        }
        let closing = project.type_ids().filter(|&id| closes_something(project, bodies, id));
        let closing: FxHashSet<Name> = closing.map(|id| project[id].qualified).collect();
        for (code, Tally { closing: closes, dropping: drops }) in tallies {
            let is_new = code.name == restitch_ir::CONSTRUCTOR
                && code.owner.is_some_and(|it| closing.contains(&it));
            *known.entry(code).or_default() |= signs([
                (closes > 0 && closes >= drops, LeakSign::MostSitesClose),
                (drops >= MIN_DROPS && drops > MIN_DROPS * closes, LeakSign::MostSitesDrop),
                (is_new, LeakSign::ClosesSomething),
            ]);
        }
        // Without its class, a name such as `open` stands for unrelated methods.
        known.retain(|code, signs| code.owner.is_some() && !signs.is_empty());
        Self { known }
    }

    /// The files whose candidates rest on something that differs in `earlier`.
    pub(crate) fn affected(
        &self,
        earlier: &Self,
        project: &Project,
        bodies: &Bodies,
    ) -> Vec<FileId> {
        let has_changed = |code: Code| self.known.get(&code) != earlier.known.get(&code);
        let is_affected = |&file: &FileId| {
            bodies.results_in(file).map(|(_, result)| &result.resources).any(|uses| {
                uses.acquired
                    .iter()
                    .map(|it| it.1)
                    .chain(uses.given.iter().map(|it| it.1))
                    .any(has_changed)
            })
        };
        project.file_ids().filter(|_| self.known != earlier.known).filter(is_affected).collect()
    }

    /// What others do matters only as far as `own`, the evidence of the method, leaves a doubt.
    pub(super) fn evidence(
        &self,
        uses: &ResourceUses,
        acquired: ExprId,
        own: EnumSet<LeakSign>,
    ) -> EnumSet<LeakSign> {
        use LeakSign::*;
        let of = |code| self.known.get(&code).copied().unwrap_or_default();
        let is_doubted =
            !own.is_disjoint(PerhapsBorrowed | HoldsUnknown) && !own.contains(ClosedOnOtherPath);
        let is_given = !own.is_disjoint(GivenToUnknown | HeldByHelper);
        let source = uses.acquired.iter().find(|it| it.0 == acquired && is_doubted);
        let taker = uses.given.iter().find(|it| it.0 == acquired && is_given);
        source.map_or(EnumSet::new(), |it| of(it.1) - OthersCloseAfter)
            | taker.map_or(EnumSet::new(), |it| of(it.1) & OthersCloseAfter)
    }
}

/// Whether closing an object of this class closes one of its fields.
fn closes_something(project: &Project, bodies: &Bodies, class: TypeId) -> bool {
    let closes = |method: MethodId| {
        bodies.result(method).is_some_and(|it| it.summary.closes_own_field())
            && project.library().follows(Convention::Ends, &project[method].name)
    };
    let mut lineage = project.lineage(Class::Project(class)).iter();
    project.needs_closing(Class::Project(class))
        && lineage
            .any(|above| matches!(*above, Class::Project(id) if project.methods_of(id).any(closes)))
}
