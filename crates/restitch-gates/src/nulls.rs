//! A patch for a null deals with the null: the fault is gone from its path, and no other work goes
//! with it.

use restitch_analysis::body::Op;
use restitch_core::{Finding, Kind};
use restitch_ir::{MethodKind, Name};
use rustc_hash::FxHashSet;

use crate::behaviour::Study;
use crate::intent::Intent;
use crate::pairing::{Comparison, Pair};
use crate::substitution::adds_no_command;
use crate::symbolic::{Callee, End, Event, EventKind, Head, Path, Routine, Term, Terms};
use crate::{Change, NOT_SHOWN, Rejection, Verdict};

/// The paths on which the old code is at fault, so that the new code is free to differ.
pub(crate) struct FaultyPaths<'c> {
    terms: &'c Terms,
    targets: Vec<&'c Finding>,
    /// The values that the sites take.
    subjects: FxHashSet<Term>,
    /// The site is reached with nothing but null.
    is_certain: bool,
    /// That is because of the code's own test, as in `a == null && a.isEmpty()`.
    is_inverted: bool,
    /// This is the method that returns the null.
    is_source: bool,
}

impl<'c> FaultyPaths<'c> {
    pub(crate) fn of(change: &'c Change, terms: &'c Terms, comparison: &Comparison) -> Self {
        let targets: Vec<_> = change.targets_of(Kind::Null).collect();
        let at_site =
            comparison.old_paths().filter(|it| it.events_of(EventKind::Site).next().is_some());
        let sites = at_site.clone().flat_map(|path| path.events_of(EventKind::Site));
        let subjects: FxHashSet<_> = sites.map(|it| it.term).collect();
        let is_certain = !subjects.is_empty() && at_site.clone().all(|path| path.fault.is_some());
        let is_inverted =
            is_certain && at_site.clone().all(|path| path.fault.is_some_and(|it| it.after_test));
        let is_source = targets.iter().any(|it| {
            !comparison.holds(&it.location)
                && it.trace.iter().any(|step| comparison.holds(&step.location))
        });
        Self { terms, targets, subjects, is_certain, is_inverted, is_source }
    }

    pub(crate) fn contains(&self, pair: &Pair) -> bool {
        let is_null = |&value: &Term| {
            self.terms.head(value) != Head::Null && pair.new.condition.is_null(self.terms, value)
        };
        // It would have come to the fault, had nothing thrown.
        let fails_first = || {
            pair.old.condition.failures(self.terms).next().is_some()
                && self.subjects.iter().any(is_null)
        };
        pair.old.fault.is_some()
            || pair.old.end == End::Null
            || self.is_mended_elsewhere(pair)
            || fails_first()
    }

    /// `user?.Name ?? ""` also replaces a name that is null, which the old code returned.
    pub(crate) fn replaces_inner_null(&self, pair: &Pair) -> bool {
        pair.old.result().is_some_and(|result| {
            pair.new.condition.is_null(self.terms, result)
                && self.subjects.iter().any(|&it| self.terms.mentions(result, it))
        })
    }

    /// Whether the fault shows on `pair` in another way than by a null at the site.
    fn is_mended_elsewhere(&self, pair: &Pair) -> bool {
        let (terms, old) = (self.terms, &pair.old);
        let is_null =
            |path: &Path| path.result().is_some_and(|it| pair.new.condition.is_null(terms, it));
        let dereferences = |path: &Path| {
            let uses = path.events_of(EventKind::Use(None));
            uses.filter(|it| self.subjects.contains(&it.term)).count()
        };
        let tests_subject = || {
            pair.new_tests(terms)
                .any(|it| self.subjects.iter().any(|&value| terms.mentions(it.term, value)))
        };
        // An empty `Optional` throws in its model.
        let throws_at_site = matches!(old.end, End::Throw(it) if matches!(terms.head(it), Head::New(..)))
            && old.effects.last().is_some_and(|it| it.callee == Callee::None)
            && self.targets.iter().any(|it| old.last.overlaps(&it.location));
        self.is_source && is_null(old) && !is_null(&pair.new)
            || self.is_inverted && (dereferences(&pair.new) > dereferences(old) || tests_subject())
            || old.events_of(EventKind::Repeated).next().is_some()
            || throws_at_site
    }
}

/// Rejects the patch unless it keeps the null of `target` from being used.
pub(crate) fn mends(study: &Study, target: &Finding) -> Verdict {
    let terms = &study.terms;
    let is_own = |pair: &&Pair| {
        let places = || target.trace.iter().map(|step| &step.location).chain([&target.location]);
        pair.old
            .fault
            .is_some_and(|it| places().any(|place| pair.old.events[it.event].code.overlaps(place)))
    };
    let is_mended_in = |comparison: &Comparison| {
        let faulty = FaultyPaths::of(study.change, terms, comparison);
        let is_other_fault =
            |pair: &&Pair| pair.old.fault.is_none() && faulty.is_mended_elsewhere(pair);
        let differs =
            |pair: &Pair| study.latitude.difference(terms, &pair.old, &pair.new).is_some();
        comparison.pairs.iter().filter(is_own).any(|pair| avoids_fault(terms, pair))
            || comparison.pairs.iter().filter(is_other_fault).any(differs)
            || !comparison.holds(&target.location) && gains_value(terms, comparison, target)
    };
    let initialises = |(kind, path): &(MethodKind, Path)| {
        matches!(kind, MethodKind::Constructor | MethodKind::Initializer)
            && gives_value(terms, path, target)
    };
    if study.comparisons.iter().any(is_mended_in) || study.added.iter().any(initialises) {
        return Ok(Vec::new());
    }
    let subject = study.change.subject_of(target);
    match study.pairs().filter(is_own).map(|it| it.new.end).max_by_key(|&end| end != End::Cut) {
        Some(End::Cut) => Err(Rejection(format!("when `{subject}` is null it loops for ever"))),
        Some(_) => Err(Rejection(format!("`{subject}` is still used when it is null"))),
        None if study.added.is_empty()
            && study.comparisons.iter().any(|it| it.holds(&target.location) && tests_more(it)) =>
        {
            Ok(vec![format!(
                "{NOT_SHOWN} on which `{subject}` is null, to see what the patch does then"
            )])
        }
        None => Err(Rejection(format!("nothing in it keeps `{subject}` from being null"))),
    }
}

/// Whether the new path gets past the null that the old one used.
pub(crate) fn avoids_fault(terms: &Terms, Pair { old, new }: &Pair) -> bool {
    let Some(before) = old.fault.map(|it| &old.events[..=it.event]) else { return false };
    let fault = &before[before.len() - 1];
    // In a helper it has another text, but comes after as many tests and dereferences.
    let is_as_far =
        |kind| new.events_of(kind).count() == before.iter().filter(|it| it.kind == kind).count();
    if new.end == End::Null && is_as_far(EventKind::Test) && is_as_far(EventKind::Use(None)) {
        return false;
    }
    let repeats = |used: &Event| {
        let is_same = used.term == fault.term && terms.head(used.term) != Head::Null
            || used.code.reads_as(&fault.code);
        is_same && new.condition.is_null(terms, used.term)
    };
    !new.events_of(fault.kind).any(repeats) && (new.end != End::Cut || old.end == End::Cut)
}

fn tests_more(comparison: &Comparison) -> bool {
    let [old, new] = [&comparison.versions.old, &comparison.versions.new];
    new.body.blocks.len() > old.body.blocks.len() || !comparison.versions.unequal_calls().is_empty()
}

/// Whether only the new code gives the field of `target` a value.
pub(crate) fn gains_value(terms: &Terms, comparison: &Comparison, target: &Finding) -> bool {
    comparison
        .pairs
        .iter()
        .any(|it| gives_value(terms, &it.new, target) && !gives_value(terms, &it.old, target))
}

fn gives_value(terms: &Terms, path: &Path, target: &Finding) -> bool {
    // `names` is also the field of `getNames()`, and `_names` that of `Names`.
    let is_named = |field: Name| {
        target.subject.to_lowercase().contains(&field.trim_start_matches('_').to_lowercase())
    };
    let mut stores =
        path.effects.iter().map(|it| it.term).filter(|&it| terms.head(it) == Head::Assign);
    let last = stores.rfind(|&it| terms.name(it).is_some_and(is_named));
    last.is_some_and(|it| !path.condition.is_null(terms, terms.args(it)[1]))
}

/// What the patch does on the faulty paths.
pub(crate) fn judge(study: &Study) -> Verdict {
    let (terms, mut notes) = (&study.terms, Vec::new());
    for comparison in &study.comparisons {
        let faulty = FaultyPaths::of(study.change, terms, comparison);
        let is_repeated =
            comparison.old_paths().any(|it| it.events_of(EventKind::Repeated).next().is_some());
        // What it moves to a new helper is not followed there.
        if (faulty.is_certain || is_repeated) && study.added.is_empty() {
            keeps_code(comparison, faulty.is_inverted)?;
        }
        if faulty.is_inverted {
            adds_no_command(terms, comparison, &[])?;
        }
        let mut outcomes = Vec::new();
        for pairs in comparison.by_old_path() {
            let Some(fault) = pairs[0].old.fault else { continue };
            let intent = Intent::of(terms, &pairs[0].old, fault);
            // A condition that only the new code tests leaves several paths, of which one may be right.
            let mended = pairs.iter().filter(|it| avoids_fault(terms, it));
            let verdicts: Vec<_> = mended.map(|it| intent.judge(&it.new)).collect();
            match verdicts.iter().find(|it| it.is_ok()).or(verdicts.first()) {
                Some(verdict) => outcomes.extend(verdict.clone()?),
                None => continue,
            }
        }
        notes.extend(
            outcomes.into_iter().min_by_key(|it| (!it.contains(" skips "), usize::MAX - it.len())),
        );
    }
    Ok(notes)
}

/// Where no path gets past the site, nothing shows that the code around it still runs. It must at
/// least still be there.
fn keeps_code(comparison: &Comparison, may_drop_queries: bool) -> Result<(), Rejection> {
    let acts = |routine: &Routine, op: &Op| match op {
        Op::Store { to, .. } => Some(to.name),
        Op::Call(call)
            if !may_drop_queries || routine.analysis.call_effects(call).changes_state =>
        {
            Some(call.name)
        }
        _ => None,
    };
    let (old, new) = (&comparison.versions.old, &comparison.versions.new);
    let kept: FxHashSet<_> = new.body.instrs().filter_map(|it| acts(new, &it.1.op)).collect();
    let lost =
        old.body.instrs().find(|it| acts(old, &it.1.op).is_some_and(|name| !kept.contains(&name)));
    lost.map_or(Ok(()), |(_, instr)| {
        Err(Rejection(format!("it drops {}", old.code_of(instr.expr))))
    })
}
