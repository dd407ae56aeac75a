//! Whether a person's edit mends a bug, or only makes its finding go away.
//!
//! The other gates would refuse much that people rightly commit. This asks for less: the code at
//! fault is still there, and has gained a protection of its bug's kind.

use restitch_analysis::{Analysis, MethodId};
use restitch_core::{Kind, Location};
use restitch_ir::Name;
use rustc_hash::FxHashSet;

use crate::lifetimes::Resources;
use crate::nulls::avoids_fault;
use crate::pairing::{Comparison, Pairing};
use crate::symbolic::{Depth, EventKind, Head, Path, Term, Terms};

/// A member, and the analysis of its snapshot.
pub type Version<'a> = (&'a Analysis, MethodId);

/// `old` and `new` are one member on both sides of an edit, and `place` is the fault in `old`.
pub fn adds_remedy(old: Version, new: Version, kind: Kind, place: &Location) -> bool {
    let (mends, depth): (fn(&Terms, &Comparison, &Location) -> bool, _) = match kind {
        Kind::Null => (guards, Depth::Library),
        Kind::Leak => (closes, Depth::Body),
        Kind::Race => (locks, Depth::Library),
        Kind::Perf | Kind::Other => return false,
    };
    let mut pairing = Pairing::new(old.0, new.0);
    if kind == Kind::Null {
        pairing.add_null_site(place);
    }
    let versions = pairing.versions(old.1, new.1);
    versions.iter().filter(|it| it.holds(place)).any(|versions| {
        let comparison = pairing.compare(versions, depth, &|_, _, _| true);
        mends(pairing.terms(), &comparison, place)
    })
}

/// The value is still used in the same way, and no longer when it is null.
fn guards(terms: &Terms, comparison: &Comparison, _: &Location) -> bool {
    let sites = comparison.old_paths().flat_map(|path| {
        let steps = path.events.windows(2).filter(|it| it[1].kind == EventKind::Site);
        steps.map(|it| (it[0].kind, it[0].term))
    });
    let sites: Vec<_> = sites.collect();
    let is_used = |path: &Path| {
        // `a?.b` has no dereference of its own.
        let steps = path.reads().map(|it| it.term).chain(path.effects.iter().map(|it| it.term));
        let mut objects = steps.filter_map(|it| terms.args(it).first());
        path.events.iter().any(|it| sites.contains(&(it.kind, it.term)))
            || objects.any(|&it| sites.contains(&(EventKind::Use(None), it)))
    };
    let is_certain = sites.iter().all(|it| terms.head(it.1) == Head::Null);
    (is_certain || comparison.new_paths().any(is_used))
        && comparison.pairs.iter().any(|it| avoids_fault(terms, it))
}

/// The resource is still opened, and is closed on a path on which it was not.
fn closes(terms: &Terms, comparison: &Comparison, place: &Location) -> bool {
    comparison.pairs.iter().any(|pair| {
        let [old, new] = Resources::of_pair(terms, pair);
        old.opened_at(place).is_some_and(|it| new.releases(it) && !old.releases(it))
    })
}

/// The state is still used, and now under a lock that it was not under, or atomically.
fn locks(terms: &Terms, comparison: &Comparison, place: &Location) -> bool {
    let at_site = comparison.old_paths().flat_map(|path| {
        let reads = path.reads().map(|it| (it.term, it.code));
        reads
            .chain(path.effects.iter().map(|it| (it.term, it.code)))
            .filter(|it| it.1.overlaps(place))
    });
    let state: FxHashSet<Name> = at_site.filter_map(|it| terms.root(it.0)).collect();
    comparison.pairs.iter().any(|pair| {
        let [old, new] = pair.sides().map(|path| protections(terms, path, &state));
        let bare = |all: &[Option<Term>]| all.iter().filter(|it| it.is_none()).count();
        new.iter().any(|it| it.is_some() && (!old.contains(it) || bare(&new) < bare(&old)))
    })
}

/// For each access to `state`, the lock that was taken last, if it is under one.
fn protections(terms: &Terms, path: &Path, state: &FxHashSet<Name>) -> Vec<Option<Term>> {
    let lock_of = |section: Option<u32>| {
        let mut takings = path.events.iter().filter(|it| matches!(it.kind, EventKind::Lock(_)));
        takings.rfind(|it| it.section == section).map(|it| it.term)
    };
    let reads = path.reads().map(|it| (it.term, it.section));
    let accesses = reads.chain(path.effects.iter().map(|it| (it.term, it.section)));
    accesses
        .filter(|it| terms.root(it.0).is_some_and(|it| state.contains(&it)))
        .map(|it| lock_of(it.1))
        .collect()
}
