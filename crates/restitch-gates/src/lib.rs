//! The gates that need no build. A finding can go quiet for many bad reasons, so beside asking
//! that it is gone and that no new one came, they compare the code before and after.

mod behaviour;
mod candidates;
mod change;
mod crashes;
mod credit;
mod difference;
mod fields;
mod intent;
mod lifetimes;
mod locks;
mod members;
mod nulls;
mod pairing;
mod patch;
mod races;
mod remedy;
mod resources;
mod scope;
mod speed;
mod substitution;
mod symbolic;
mod text;
mod uncovered;
mod wording;

use std::collections::BTreeMap;

pub use credit::also_ends;
pub use patch::{Footprints, Patch};
use rayon::prelude::*;
pub use remedy::{Version, adds_remedy};
use restitch_core::{Finding, Kind};
use restitch_engine::{Engine, Step, guarded};
use restitch_rules::is_about_declaration;

use self::behaviour::Study;
use self::change::{Change, Member};
use self::uncovered::is_uncovered;
use self::wording::abridged;

/// Why a patch failed, as a clause about it: "it drops the call of `save`".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Rejection(pub String);

/// A patch that passes may carry warnings: what it does that only its author's intent can excuse.
pub type Verdict = Result<Vec<String>, Rejection>;

/// How the warning starts that the gates did not see the fault happen, and so not end either.
const NOT_SHOWN: &str = "no path was found";

/// Whether a patch that passed with these `warnings` is shown to end a `finding` that the analysis
/// has no candidate for. The gates take it as a fact, and run the code with it.
pub fn confirms(engine: &Engine, finding: &Finding, warnings: &[String]) -> bool {
    let file = engine.file(&finding.location.file);
    let is_exact = file.is_some_and(|file| file.expr_at(finding.location.range).is_some());
    let is_run = if finding.kind == Kind::Null { is_exact } else { finding.crash().is_some() };
    is_run
        && !is_about_declaration(finding)
        && !warnings.iter().any(|warning| warning.starts_with(NOT_SHOWN))
}

/// The gates that compare the paths before and after a patch. A new one joins here.
const COMPARISONS: &[fn(&Study) -> Verdict] =
    &[races::judge, behaviour::judge, nulls::judge, resources::judge];

/// A patch, and the finding that it is meant to mend.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub patch: &'a Patch,
    pub finding: &'a Finding,
    /// The built-in finding that must go quiet, if there is one; it may be `finding` itself.
    pub witness: Option<&'a Finding>,
}

impl<'a> Trial<'a> {
    fn pair(&self) -> (&'a Patch, &'a Finding) {
        (self.patch, self.witness.unwrap_or(self.finding))
    }
}

/// Judges patches of which no two clash, in one re-analysis where all pass. The step holds
/// exactly those that pass.
pub fn judge(engine: &Engine, trials: &[Trial]) -> (Vec<Verdict>, Option<Step>) {
    let mut verdicts =
        text::judge_all(engine, &trials.iter().map(|it| &it.patch.fix).collect::<Vec<_>>());
    loop {
        let live: Vec<_> = (0..trials.len()).filter(|&at| verdicts[at].is_ok()).collect();
        let batch: Vec<_> = live.iter().map(|&at| trials[at]).collect();
        if batch.is_empty() {
            return (verdicts, None);
        }
        let faults = match apply(engine, &batch) {
            Ok(step) => {
                let own: Vec<_> = batch.par_iter().map(|it| judge_own(engine, &step, it)).collect();
                if own.iter().all(Result::is_ok) && brought(engine, &step, &pairs(&batch)).is_none()
                {
                    for (&at, warnings) in live.iter().zip(own) {
                        verdicts[at]
                            .iter_mut()
                            .for_each(|all| all.extend(warnings.iter().flatten().cloned()));
                    }
                    return (verdicts, Some(step));
                }
                own.into_iter().enumerate().filter_map(|(at, it)| Some((at, it.err()?))).collect()
            }
            Err(_) => Vec::new(),
        };
        let faults = if faults.is_empty() { vec![first_culprit(engine, &batch)] } else { faults };
        for (at, rejection) in faults {
            verdicts[live[at]] = Err(rejection);
        }
    }
}

/// What anyone's patch does to the findings, and whether it does so soundly.
pub struct Verification {
    /// The built-in findings that it ends. If it fails, those that it only quiets too.
    pub removed: Vec<Finding>,
    /// Those and the claimed ones that it ends.
    pub ended: Vec<Finding>,
    pub introduced: Vec<Finding>,
    pub verdict: Verdict,
}

/// Judges a patch that came with no finding. It is held to those that it removes, and to
/// `claimed`: findings from outside that no analysis of ours can confirm.
pub fn verify(engine: &Engine, patch: &Patch, claimed: &[Finding]) -> Verification {
    let parsed = text::judge(engine, &patch.fix);
    let applied = parsed.and_then(|warnings| Ok((warnings, step_of(engine, &[patch])?)));
    let (warnings, step) = match applied {
        Ok(applied) => applied,
        Err(rejection) => {
            return Verification {
                removed: Vec::new(),
                ended: Vec::new(),
                introduced: Vec::new(),
                verdict: Err(rejection),
            };
        }
    };
    let targets: Vec<_> = step.removed.iter().chain(claimed).collect();
    let pairs: Vec<_> = targets.iter().map(|&target| (patch, target)).collect();
    let notes = step.introduced.iter().map(uncovers).collect();
    let compared = match brought(engine, &step, &pairs) {
        Some(finding) => Err(introduces(finding)),
        None => compare(&Change::new(engine, &step, patch, targets.clone())),
    };
    let ended = compared.as_ref().map_or(&targets, |it| &it.ended);
    let removed = step.removed.iter().filter(|it| ended.contains(it)).cloned().collect();
    let ended = ended.iter().copied().cloned().collect();
    let verdict = compared.map(|it| [warnings, it.notes, notes].concat());
    Verification { removed, ended, introduced: step.introduced.clone(), verdict }
}

fn apply(engine: &Engine, trials: &[Trial]) -> Result<Step, Rejection> {
    step_of(engine, &trials.iter().map(|trial| trial.patch).collect::<Vec<_>>())
}

fn step_of(engine: &Engine, patches: &[&Patch]) -> Result<Step, Rejection> {
    let fixes: Vec<_> = patches.iter().map(|patch| &patch.fix).collect();
    let step = guarded(|| Step::new(engine, &fixes).map_err(|error| error.to_string()));
    step.flatten().map_err(Rejection)
}

/// What can be laid at one patch's door, though `step` holds others too.
fn judge_own(engine: &Engine, step: &Step, trial: &Trial) -> Verdict {
    if trial.witness.is_some_and(|witness| step.follow(witness).is_some()) {
        return Err(Rejection("the finding is still there".to_owned()));
    }
    let change = Change::new(engine, step, trial.patch, vec![trial.pair().1]);
    let mut notes = Vec::new();
    for finding in step.introduced.iter().filter(|finding| change.covers(&finding.location)) {
        if !is_uncovered(engine, step, trial.pair(), finding) {
            return Err(introduces(finding));
        }
        notes.push(uncovers(finding));
    }
    Ok([compare(&change)?.notes, notes].concat())
}

fn pairs<'a>(trials: &[Trial<'a>]) -> Vec<(&'a Patch, &'a Finding)> {
    trials.iter().map(Trial::pair).collect()
}

/// The first new finding that none of the patches has merely uncovered.
fn brought<'a>(
    engine: &Engine,
    step: &'a Step,
    pairs: &[(&Patch, &Finding)],
) -> Option<&'a Finding> {
    let is_old = |new| pairs.iter().any(|&pair| is_uncovered(engine, step, pair, new));
    step.introduced.iter().find(|new| !is_old(new))
}

/// A patch that has passed the comparisons.
#[derive(Default)]
struct Compared<'a> {
    notes: Vec<String>,
    /// Those of its targets that it mends, which is at least one.
    ended: Vec<&'a Finding>,
}

fn compare<'a>(change: &Change<'a>) -> Result<Compared<'a>, Rejection> {
    match guarded(|| run_comparisons(change)).map_err(Rejection)? {
        Ok(Compared { notes, ended }) => {
            Ok(Compared { notes: notes.iter().map(|it| abridged(it)).collect(), ended })
        }
        Err(Rejection(reason)) => Err(Rejection(abridged(&reason))),
    }
}

fn run_comparisons<'a>(change: &Change<'a>) -> Result<Compared<'a>, Rejection> {
    // The caller reports a patch that has no finding.
    if change.targets.is_empty() {
        return Ok(Compared::default());
    }
    if change.targets.iter().all(|it| is_about_declaration(it)) {
        return match change.patch.only_annotates() {
            true => Ok(Compared { notes: Vec::new(), ended: change.targets.clone() }),
            false => Err(Rejection(
                "the warning is about a declared type, and the patch changes code".to_owned(),
            )),
        };
    }
    scope::judge(change)?;
    let study = Study::of(change);
    // That gate reads whole classes, which is wasted on a patch that is nowhere near a lock.
    let mut notes = if study.involves_locks() { locks::judge(change)? } else { Vec::new() };
    for gate in COMPARISONS {
        notes.extend(gate(&study)?);
    }
    let (mut ended, mut refusals) = (Vec::new(), Vec::new());
    for &target in &change.targets {
        match mends(&study, target) {
            Ok(more) => {
                notes.extend(more);
                ended.push(target);
            }
            Err(rejection) => refusals.push(rejection),
        }
    }
    if ended.is_empty() { Err(refusals.remove(0)) } else { Ok(Compared { notes, ended }) }
}

/// Whether the fault of `target` can no longer happen, as opposed to no longer being seen.
fn mends(study: &Study, target: &Finding) -> Verdict {
    let notes = match target.kind {
        Kind::Null => nulls::mends(study, target)?,
        Kind::Leak => resources::mends(study, target)?,
        Kind::Race => races::mends(study, target)?,
        Kind::Perf => speed::mends(study, target)?,
        Kind::Other if target.crash().is_some() => crashes::mends(study.change, target)?,
        Kind::Other => Vec::new(),
    };
    candidates::is_gone(study.change, target).map(|()| notes)
}

/// The patch that first spoils a batch with a finding in code that none of them touches.
fn first_culprit(engine: &Engine, batch: &[Trial]) -> (usize, Rejection) {
    let fault = |last: usize| match apply(engine, &batch[..=last]) {
        Ok(step) => brought(engine, &step, &pairs(&batch[..=last])).map(introduces),
        Err(rejection) => Some(rejection),
    };
    let earlier: Vec<_> = (0..batch.len() - 1).collect();
    let culprit = earlier.partition_point(|&last| fault(last).is_none());
    (culprit, fault(culprit).unwrap_or_else(|| Rejection("it clashes with another patch".into())))
}

fn introduces(finding: &Finding) -> Rejection {
    let Finding { location, message, .. } = finding;
    Rejection(format!("it brings a new finding at {}:{}: {message}", location.file, location.line))
}

fn uncovers(finding: &Finding) -> String {
    let Finding { scope, message, .. } = finding;
    format!("it uncovers another finding in `{scope}`, which this one hid: {message}")
}

/// The items of `all` that are left when each of `others` has cancelled one equal to it.
fn surplus<T: Ord>(all: Vec<T>, others: Vec<T>) -> Vec<T> {
    let mut counts = BTreeMap::new();
    others.into_iter().for_each(|item| *counts.entry(item).or_insert(0) += 1);
    let is_left = |item: &T| {
        counts.get_mut(item).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    };
    all.into_iter().filter(is_left).collect()
}
