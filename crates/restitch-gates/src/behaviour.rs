//! Off the faulty path, a patch leaves the effects, their arguments, their order and the result as
//! they were.

use restitch_analysis::{Semantics, Target};
use restitch_core::{Finding, Kind, Safety};
use restitch_ir::{MethodKind, Modifiers, Name};

use crate::change::holds;
use crate::difference::{Difference, DifferenceKind, Latitude};
use crate::fields::Redeclarations;
use crate::nulls::FaultyPaths;
use crate::pairing::{Comparison, Pair, Pairing, Versions};
use crate::substitution::{Substitution, adds_no_command, drops_no_command};
use crate::symbolic::{Depth, End, EventKind, Path, Terms};
use crate::{Change, Rejection, Verdict};

/// The paths of all that a patch changes.
pub(crate) struct Study<'a> {
    pub(crate) change: &'a Change<'a>,
    pub(crate) terms: Terms,
    pub(crate) comparisons: Vec<Comparison<'a>>,
    /// The paths of the members that it adds.
    pub(crate) added: Vec<(MethodKind, Path<'a>)>,
    pub(crate) fields: Redeclarations,
    pub(crate) latitude: Latitude,
}

impl<'a> Study<'a> {
    pub(crate) fn of(change: &'a Change<'a>) -> Self {
        let mut pairing = Pairing::new(change.before.analysis(), change.after.analysis());
        for target in change.targets_of(Kind::Null) {
            target.sites().chain(target.rivals()).for_each(|it| pairing.add_null_site(it));
            // Where a callee dereferences it.
            let last = target.trace.last().map(|step| &step.location);
            last.filter(|it| !it.range.overlaps(target.location.range))
                .into_iter()
                .for_each(|it| pairing.add_null_site(it));
        }
        let fields = Redeclarations::of(change);
        let latitude = Latitude {
            for_closing: change.targets_kind(Kind::Leak),
            for_publishing: change.targets_kind(Kind::Race),
            new_fields: fields.added.clone(),
        };
        let members = change.compared_members();
        let versions: Vec<_> =
            members.into_iter().flat_map(|(old, new)| pairing.versions(old, new)).collect();
        let edited = change.new_side().map(|it| it.project[it.member].name);
        let helpers = edited.chain(versions.iter().flat_map(Versions::unequal_calls));
        pairing.old.helpers = helpers.collect();
        pairing.new.helpers.clone_from(&pairing.old.helpers);
        (pairing.old.is_for_speed, pairing.new.is_for_speed) =
            (change.targets_kind(Kind::Perf), change.targets_kind(Kind::Perf));

        let mut comparisons = Vec::new();
        for versions in &versions {
            let is_seen = pairing.old.inlined.contains(&versions.old.body.method)
                && pairing.new.inlined.contains(&versions.new.body.method);
            if !is_seen {
                comparisons.push(closest(change, &latitude, &mut pairing, versions));
            }
        }
        let mut added = Vec::new();
        for new in
            change.members.iter().filter(|it| it.old.is_none()).filter_map(|it| it.new.as_ref())
        {
            let paths = pairing.new.program.routine(new.member).map(|it| pairing.alone(&it));
            added.extend(
                paths.into_iter().flatten().map(|path| (new.project[new.member].kind, path)),
            );
        }
        Self { change, terms: pairing.machine.terms, comparisons, added, fields, latitude }
    }

    pub(crate) fn involves_locks(&self) -> bool {
        let locks =
            |path: &Path| path.events.iter().any(|it| matches!(it.kind, EventKind::Lock(_)));
        let calls_more = |it: &Comparison| {
            let [old, new] = [&it.versions.old, &it.versions.new].map(|it| {
                it.body.calls().filter(|it| matches!(it.1.target, Target::Method(_))).count()
            });
            new > old || !it.is_complete
        };
        self.change.targets_kind(Kind::Race)
            || self.change.targets_kind(Kind::Other)
            || self.comparisons.iter().any(calls_more)
            || self.pairs().flat_map(Pair::sides).any(locks)
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = &Pair<'a>> {
        self.comparisons.iter().flat_map(|it| &it.pairs)
    }
}

/// The first comparison that finds no difference, or else the one that knows most.
fn closest<'a>(
    change: &Change,
    latitude: &Latitude,
    pairing: &mut Pairing<'a>,
    versions: &Versions<'a>,
) -> Comparison<'a> {
    // What is one step, and what takes long, only the models say.
    let depths: &[Depth] = match change.targets_kind(Kind::Race) || change.targets_kind(Kind::Perf)
    {
        true => &[Depth::Library, Depth::Body],
        false => &[Depth::Body, Depth::Helpers, Depth::Library],
    };
    let agrees = |terms: &Terms, old: &Path<'a>, new: &Path<'a>| {
        latitude.difference(terms, old, new).is_none()
    };
    let mut deepest = None;
    for &depth in depths {
        let comparison = pairing.compare(versions, depth, &agrees);
        if differences(change, latitude, pairing.terms(), &comparison).next().is_none() {
            return comparison;
        }
        deepest = if depth == Depth::Library { Some(comparison) } else { deepest };
    }
    deepest.expect("the models are always tried")
}

fn differences<'c, 'a>(
    change: &'c Change,
    latitude: &'c Latitude,
    terms: &'c Terms,
    comparison: &'c Comparison<'a>,
) -> impl Iterator<Item = (&'c Pair<'a>, Difference<'a>)> {
    let faulty = FaultyPaths::of(change, terms, comparison);
    let sound = comparison.pairs.iter().filter(move |pair| !faulty.contains(pair));
    sound.filter_map(|pair| Some((pair, latitude.difference(terms, &pair.old, &pair.new)?)))
}

pub(crate) fn judge(study: &Study) -> Verdict {
    keeps_members(study.change)?;
    let notes =
        study.comparisons.iter().map(|it| compare(study, it)).collect::<Result<Vec<_>, _>>()?;
    // A safe rewrite has shown by its preconditions what these notes leave open.
    let is_proven = study.change.patch.fix.safety == Safety::Safe;
    Ok(notes.into_iter().flatten().filter(|_| !is_proven).collect())
}

fn keeps_members(change: &Change) -> Result<(), Rejection> {
    for member in &change.members {
        let Some(old) = &member.old else { continue };
        let (decl, new) = (&old.project[old.member], member.new.as_ref());
        let is_called =
            !decl.modifiers.has(Modifiers::PRIVATE) && decl.kind != MethodKind::Initializer;
        let has_target = change.targets.iter().any(|it| holds(old, &it.location));
        if new.is_none() && (is_called || has_target) {
            return Err(Rejection(format!("it deletes `{}`", old.file.scope_name(decl.range))));
        }
        if new.is_some_and(|new| decl.body.is_some() && new.project[new.member].body.is_none()) {
            return Err(Rejection(format!(
                "it deletes the body of `{}`",
                old.file.scope_name(decl.range)
            )));
        }
    }
    Ok(())
}

/// The note, if the two could not be shown to be the same.
fn compare(study: &Study, comparison: &Comparison) -> Result<Option<String>, Rejection> {
    let (change, terms) = (study.change, &study.terms);
    let finishes = |path: &Path| matches!(path.end, End::Return(_)) && path.fault.is_none();
    let is_endless = comparison.new_paths().all(|it| it.end == End::Cut);
    if is_endless && comparison.is_complete && comparison.old_paths().any(finishes) {
        return Err(Rejection(format!(
            "`{}` no longer ends",
            scope(&comparison.versions.old.semantics)
        )));
    }
    let substitution = Substitution::of(terms, comparison, &study.fields.restructured);
    let replaces_resource =
        change.targets_kind(Kind::Leak) && substitution.replaces_resource(terms, comparison);
    let may_substitute = replaces_resource
        || change
            .targets_of(Kind::Perf)
            .any(|it| substitution.gains_any() || !crate::speed::is_modelled(it))
        || change.targets_kind(Kind::Race);
    let is_open = change.targets_kind(Kind::Other)
        || study.fields.drops_shared
        || change.targets_kind(Kind::Leak) && comparison.versions.changes_laziness()
        || initialises_null(change, terms, comparison);
    let (faulty, mut unexplained) = (FaultyPaths::of(change, terms, comparison), None);
    for (pair, difference) in differences(change, &study.latitude, terms, comparison) {
        let is_explained = is_open
            || faulty.replaces_inner_null(pair)
            || may_substitute && substitution.may_explain(terms, pair, &difference);
        if !is_explained {
            return Err(Rejection(describe(terms, comparison, pair, &difference)));
        }
        unexplained.get_or_insert(difference);
    }
    let mut spared: Vec<Name> =
        change.targets_of(Kind::Race).map(|it| it.subject.as_str().into()).collect();
    spared.extend(&study.fields.restructured);
    if let Some(difference) = unexplained {
        drops_no_command(terms, comparison, &spared)?;
        if !is_open {
            adds_no_command(terms, comparison, &spared)?;
            substitution.keeps_inputs(terms, comparison, &spared)?;
        }
        if replaces_resource {
            substitution.keeps_sources(terms, comparison)?;
        }
        return Ok(Some(format!(
            "from {} on, it is not shown to do the same",
            difference.kind.code()
        )));
    }
    let name = scope(&comparison.versions.old.semantics);
    Ok((!comparison.is_complete)
        .then(|| format!("`{name}` has too many paths to compare them all")))
}

/// A constructor may gain the value whose lack is the finding.
fn initialises_null(change: &Change, terms: &Terms, comparison: &Comparison) -> bool {
    let (old, targets) = (&comparison.versions.old, change.targets_of(Kind::Null));
    let kind = old.semantics.project[old.body.method].kind;
    let mut elsewhere = targets.filter(|it| !comparison.holds(&it.location));
    matches!(kind, MethodKind::Constructor | MethodKind::Initializer)
        && elsewhere.any(|target: &Finding| crate::nulls::gains_value(terms, comparison, target))
}

fn describe(
    terms: &Terms,
    comparison: &Comparison,
    pair: &Pair,
    difference: &Difference,
) -> String {
    if let DifferenceKind::Skips(effect) = difference.kind
        && !comparison.new_paths().any(|path| path.has_effect(effect.term))
    {
        return format!("it drops {}", effect.code);
    }
    let is_swallowed = matches!(difference.kind, DifferenceKind::Swallows(_));
    if let Some(code) = comparison.versions.dropped_call().filter(|_| !is_swallowed) {
        return format!("it drops {code}");
    }
    match pair.new_tests(terms).next() {
        Some(test) => format!("depending on {}, {}", test.code, difference.kind),
        None => difference.kind.to_string(),
    }
}

fn scope(member: &Semantics) -> String {
    member.file.scope_name(member.project[member.member].range)
}

impl Versions<'_> {
    /// A method that returned a lazy query must become an iterator to close what the query reads.
    fn changes_laziness(&self) -> bool {
        let [old, new] =
            [&self.old, &self.new].map(|it| it.semantics.project[it.body.method].is_iterator);
        old != new
    }
}
