//! A patch may swap library calls that have no model for others. Its paths then cannot be shown
//! equal, but it must still change what the code changed, and depend on what that depended on.

use restitch_ir::Name;
use rustc_hash::FxHashSet;

use crate::Rejection;
use crate::difference::Difference;
use crate::pairing::{Comparison, Pair};
use crate::symbolic::{Callee, Effect, EventKind, Head, Path, Term, Terms, YIELD};

/// The uninterpreted calls, and the redeclared fields, that only one side has.
pub(crate) struct Substitution {
    lost: FxHashSet<Name>,
    gained: FxHashSet<Name>,
}

impl Substitution {
    pub(crate) fn of(terms: &Terms, comparison: &Comparison, redeclared: &[Name]) -> Self {
        let names = |paths: &mut dyn Iterator<Item = &Path>| {
            let (mut all, mut own) = (FxHashSet::default(), FxHashSet::default());
            for (term, callee) in paths.flat_map(|path| steps(path, usize::MAX)) {
                all.extend(terms.name(term));
                let is_open = matches!(callee, Callee::Library | Callee::Project(_));
                own.extend(terms.name(term).filter(|&name| is_open || name == YIELD));
            }
            (all, own)
        };
        let (old, old_own) = names(&mut comparison.old_paths());
        let (new, new_own) = names(&mut comparison.new_paths());
        let (lost, mut gained) = (&old_own - &new, &new_own - &old);
        // An overload with one more argument, as `split` with a limit, is another call.
        let overloads = |paths: &mut dyn Iterator<Item = &Path>| {
            let calls = paths
                .flat_map(|path| path.reads())
                .filter(|it| matches!(terms.head(it.term), Head::Query(_)));
            calls
                .filter_map(|it| Some((terms.name(it.term)?, terms.args(it.term).len())))
                .collect::<FxHashSet<_>>()
        };
        let (before, after) =
            (overloads(&mut comparison.old_paths()), overloads(&mut comparison.new_paths()));
        let is_longer = |it: &&(Name, usize)| {
            !before.contains(it) && before.contains(&(it.0, it.1.saturating_sub(1)))
        };
        gained.extend(after.iter().filter(is_longer).map(|it| it.0));
        gained.extend(redeclared.iter().filter(|it| new.contains(it)));
        Self { lost, gained }
    }

    pub(crate) fn gains_any(&self) -> bool {
        !self.gained.is_empty()
    }

    /// Whether it no longer opens something, and calls something else.
    pub(crate) fn replaces_resource(&self, terms: &Terms, comparison: &Comparison) -> bool {
        let mut opened = comparison.old_paths().flat_map(|path| path.events_of(EventKind::Opens));
        self.gains_any()
            && opened.any(|it| terms.name(it.term).is_some_and(|name| self.lost.contains(&name)))
    }

    /// What replaces a resource must be given the file or address that it was given.
    pub(crate) fn keeps_sources(
        &self,
        terms: &Terms,
        comparison: &Comparison,
    ) -> Result<(), Rejection> {
        let among =
            |names: &FxHashSet<Name>, term| terms.name(term).is_some_and(|it| names.contains(&it));
        let opened = comparison
            .old_paths()
            .flat_map(|path| path.events_of(EventKind::Opens))
            .map(|it| it.term);
        let gained = comparison.new_paths().flat_map(|path| steps(path, usize::MAX)).map(|it| it.0);
        let needed = inputs(terms, opened.filter(|&it| among(&self.lost, it)));
        depends_on(&needed - &inputs(terms, gained.filter(|&it| among(&self.gained, it))), &[])
    }

    /// Whether `difference` comes after such a call, whose result is then open on the other side.
    pub(crate) fn may_explain(&self, terms: &Terms, pair: &Pair, difference: &Difference) -> bool {
        let is_swapped = |name| self.lost.contains(&name) || self.gained.contains(&name);
        let mut before = pair
            .sides()
            .into_iter()
            .zip(difference.extent)
            .flat_map(|(path, count)| steps(path, count));
        before.any(|(term, _)| terms.name(term).is_some_and(is_swapped))
    }

    /// `spared` is a field that the patch may stop using.
    pub(crate) fn keeps_inputs(
        &self,
        terms: &Terms,
        comparison: &Comparison,
        spared: &[Name],
    ) -> Result<(), Rejection> {
        let lost = comparison.old_paths().flat_map(|path| steps(path, usize::MAX));
        let lost = lost.filter(|it| terms.name(it.0).is_some_and(|name| self.lost.contains(&name)));
        let new = comparison.new_paths().flat_map(|path| {
            let events = path
                .events
                .iter()
                .filter(|it| matches!(it.kind, EventKind::Test | EventKind::Use(_)));
            steps(path, usize::MAX)
                .map(|it| it.0)
                .chain(events.map(|it| it.term))
                .chain(path.result())
        });
        depends_on(&inputs(terms, lost.map(|it| it.0)) - &inputs(terms, new), spared)
    }
}

fn depends_on(unused: FxHashSet<Name>, spared: &[Name]) -> Result<(), Rejection> {
    let first = unused.into_iter().filter(|it| !spared.contains(it)).min();
    first.map_or(Ok(()), |name| Err(Rejection(format!("the result no longer depends on `{name}`"))))
}

/// Each command that is gone has left something in its place that acts on the same thing.
pub(crate) fn drops_no_command(
    terms: &Terms,
    comparison: &Comparison,
    spared: &[Name],
) -> Result<(), Rejection> {
    let new: Vec<_> = comparison.new_paths().flat_map(|path| &path.effects).collect();
    let (touched, kept) = (inputs(terms, new.iter().map(|it| it.term)), names(terms, &new));
    let old: Vec<_> = comparison.old_paths().flat_map(|path| &path.effects).collect();
    let adds_any = !kept.is_subset(&names(terms, &old));
    let is_dropped = |effect: &Effect| match (effect.callee, subject(terms, effect)) {
        (Callee::Project(_) | Callee::Logger | Callee::Console, _) => true,
        (_, Some(name)) => !touched.contains(&name) && !spared.contains(&name),
        (_, None) => !adds_any && !is_on_new_object(terms, effect.term),
    };
    match commands(terms, &old, &kept).find(|it| is_dropped(it)) {
        Some(effect) => Err(Rejection(format!("it drops {}", effect.code))),
        None => Ok(()),
    }
}

/// No new command acts on something that the code left as it was.
pub(crate) fn adds_no_command(
    terms: &Terms,
    comparison: &Comparison,
    spared: &[Name],
) -> Result<(), Rejection> {
    let old: Vec<_> = comparison.old_paths().flat_map(|path| &path.effects).collect();
    let new: Vec<_> = comparison.new_paths().flat_map(|path| &path.effects).collect();
    let acts = |effect: &Effect| match (terms.head(effect.term), terms.args(effect.term).first()) {
        (Head::Close, _) => false,
        // `queue.remove(0)` changes it though its result is used. A static method's name has a dot.
        (Head::Call(name, _), Some(&object))
            if !name.contains('.')
                && matches!(terms.head(object), Head::Input(_) | Head::Field(_)) =>
        {
            true
        }
        _ => effect.is_command,
    };
    let changed = old.iter().filter(|it| acts(it));
    let changed: FxHashSet<_> = changed.filter_map(|it| subject(terms, it)).collect();
    let is_added = |effect: &Effect| match (effect.callee, subject(terms, effect)) {
        (Callee::Project(_) | Callee::Console, _) => true,
        (_, Some(name)) => !changed.contains(&name) && !spared.contains(&name),
        (_, None) => false,
    };
    match commands(terms, &new, &names(terms, &old)).find(|it| is_added(it)) {
        Some(effect) => Err(Rejection(format!("it also runs {}", effect.code))),
        None => Ok(()),
    }
}

/// The commands whose names are not among `others`.
fn commands<'e, 'a>(
    terms: &'e Terms,
    effects: &'e [&'e Effect<'a>],
    others: &'e FxHashSet<Name>,
) -> impl Iterator<Item = &'e Effect<'a>> {
    let is_apart = |name: Name| !others.contains(&name) && name != YIELD;
    effects
        .iter()
        .copied()
        .filter(move |it| it.is_command && terms.name(it.term).is_some_and(is_apart))
}

fn names(terms: &Terms, effects: &[&Effect]) -> FxHashSet<Name> {
    effects.iter().filter_map(|it| terms.name(it.term)).collect()
}

/// The parameter or field that `effect` acts on.
fn subject(terms: &Terms, effect: &Effect) -> Option<Name> {
    terms.root(*terms.args(effect.term).first()?)
}

fn is_on_new_object(terms: &Terms, effect: Term) -> bool {
    let object = terms.args(effect).first().map(|&it| terms.head(it));
    matches!(object, Some(Head::New(..) | Head::Escaped(..)))
}

/// The first `count` effects, and the reads before and among them.
fn steps<'p>(path: &'p Path, count: usize) -> impl Iterator<Item = (Term, Callee)> + 'p {
    let reads = path.events.iter().filter_map(move |event| match event.kind {
        EventKind::Read(callee) if event.position <= count => Some((event.term, callee)),
        _ => None,
    });
    path.effects.iter().take(count).map(|it| (it.term, it.callee)).chain(reads)
}

/// The parameters and instance fields in `values`.
fn inputs(terms: &Terms, values: impl Iterator<Item = Term>) -> FxHashSet<Name> {
    let name = |part| match terms.head(part) {
        Head::Input(name) => Some(name),
        Head::Field(name)
            if matches!(terms.head(terms.operand(part)), Head::This | Head::Constant(_)) =>
        {
            Some(name)
        }
        _ => None,
    };
    terms.parts(values).into_iter().filter_map(name).collect()
}
