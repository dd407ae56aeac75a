use std::collections::HashSet;

use anyhow::Result;
use restitch_core::{Check, Evidence, Fix, Kind, Origin, Safety, Unproven, count};
use restitch_engine::{Engine, Step};
use restitch_gates::{self as gate, Footprints, Patch, Trial};
use restitch_validate::Level;

use super::outcome::{by_patch, fix_of};
use super::proposer::{Proposal, Rewrites};
use super::tree::{Landed, State, Task, Tree};
use super::{Attempt, LateGate, Proposer, Repairer, Request, Stage};
use crate::report::Repair;

/// An attempt, with the task that it is for and the fix as it was proposed.
struct Entrant {
    task: usize,
    proposed: Fix,
    attempt: Attempt,
    /// Those with the same patch, which only an outside analyzer can tell apart.
    riders: Vec<Entrant>,
}

impl Entrant {
    /// Its own attempt and its riders', which start from what its own has shown.
    fn attempts(&mut self) -> impl Iterator<Item = &mut Attempt> {
        for Entrant { attempt, .. } in &mut self.riders {
            attempt.evidence.clone_from(&self.attempt.evidence);
            attempt.rejection.clone_from(&self.attempt.rejection);
        }
        std::iter::once(&mut self.attempt).chain(self.riders.iter_mut().map(|it| &mut it.attempt))
    }

    /// The patch stands if it mends any of their findings.
    fn promote_rider(&mut self) {
        let mended = self.riders.iter_mut().find(|it| it.attempt.rejection.is_none());
        if let Some(rider) = mended.filter(|_| self.attempt.rejection.is_some()) {
            std::mem::swap(&mut self.task, &mut rider.task);
            std::mem::swap(&mut self.attempt, &mut rider.attempt);
        }
    }
}

impl Repairer<'_> {
    /// Puts the best untried candidate of each open finding through the gates, and lands those
    /// that pass. Returns false if there was nothing to try.
    pub(super) fn round(&mut self, tree: &mut Tree, stage: Stage, build: bool) -> Result<bool> {
        let mut entrants = self.enter(tree, stage)?;
        if entrants.is_empty() {
            return Ok(false);
        }
        self.session.setup.observer.status(&format!("checking {}", count(entrants.len(), "patch")));
        let mut step = self.judge(tree, &mut entrants, build)?;
        let mut passed = Vec::new();
        for Entrant { task, proposed, attempt, riders } in entrants {
            let mut mended = Vec::new();
            for rider in riders {
                match rider.attempt.rejection.or(attempt.rejection.clone()) {
                    Some(reason) => tree.tasks[rider.task].reject(rider.proposed, reason),
                    None => mended.push(rider.task),
                }
            }
            let Attempt { patch, evidence, rejection, .. } = attempt;
            if let Some(reason) = rejection {
                tree.tasks[task].reject(proposed, reason);
            } else if stage == Stage::SafeRewrites && evidence.analysis != Check::Passed {
                (tree.tasks[task].state, step) = (State::Spent, None);
            } else {
                let graded = grade(proposed, &evidence, stage);
                let alternatives = self.alternatives(tree, task, stage)?;
                passed.push(Landed { task, riders: mended, graded, patch, evidence, alternatives });
            }
        }
        if !passed.is_empty() {
            let fixes: Vec<_> = passed.iter().map(|landed| &landed.patch.fix).collect();
            let step = step.map_or_else(|| Step::new(&tree.engine, &fixes), Ok)?;
            tree.advance(passed, step, !matches!(stage, Stage::Proposer(_)));
            if build {
                self.keep(tree)?;
            }
        }
        Ok(true)
    }

    /// The first candidate of each open finding, but for those that clash with an earlier one.
    fn enter(&mut self, tree: &mut Tree, stage: Stage) -> Result<Vec<Entrant>> {
        while self.fill_queues(tree, stage)? {}
        let (mut entrants, mut taken) = (Vec::new(), Footprints::default());
        for (index, task) in tree.tasks.iter_mut().enumerate() {
            let Some((proposed, patch)) = task.queue.front().filter(|_| task.state == State::Open)
            else {
                continue;
            };
            if stage == Stage::SafeRewrites && proposed.safety != Safety::Safe {
                task.state = State::Spent;
            } else if let Some(same) = entrants
                .iter_mut()
                .find(|it: &&mut Entrant| patch.only_annotates() && it.proposed == *proposed)
            {
                same.riders.extend(next_entrant(index, task));
            } else if !taken.clash_with(patch) {
                taken.add(index, patch);
                entrants.extend(next_entrant(index, task));
            }
        }
        Ok(entrants)
    }

    /// Asks for candidates where there are none. Returns true if it is worth asking again.
    fn fill_queues(&mut self, tree: &mut Tree, stage: Stage) -> Result<bool> {
        let open = || tree.tasks.iter().enumerate().filter(|(_, task)| task.state == State::Open);
        let place = |task: &Task| (task.finding.location.file.clone(), task.finding.scope.clone());
        // A second answer for one method would be paid for, and stale before its turn came.
        let costly = matches!(stage, Stage::Proposer(_));
        let mut busy: HashSet<_> =
            open().filter(|(_, it)| !it.queue.is_empty()).map(|(_, it)| place(it)).collect();
        let wants = |task: &Task| {
            task.queue.is_empty() && (stage != Stage::SafeRewrites || can_be_confirmed(task))
        };
        let asking =
            open().filter(|(_, task)| wants(task) && (!costly || busy.insert(place(task))));
        let others = |index: usize| {
            let same_place = |task: &Task| place(task) == place(&tree.tasks[index]);
            let others = open().filter(|&(at, task)| at != index && same_place(task));
            if costly { others.map(|(_, task)| &task.finding).collect() } else { Vec::new() }
        };
        let (indexes, requests): (Vec<_>, Vec<_>) =
            asking.map(|(at, task)| (at, Request { others: others(at), ..request(task) })).unzip();
        if requests.is_empty() {
            return Ok(false);
        }
        let proposals = match stage {
            Stage::Proposer(index) => self.proposers[index].propose(&tree.engine, &requests)?,
            Stage::SafeRewrites | Stage::OtherRewrites => {
                Rewrites.propose(&tree.engine, &requests)?
            }
        };
        let mut gave_up = false;
        for (index, proposal) in indexes.into_iter().zip(proposals) {
            enqueue(tree, index, proposal, stage);
            gave_up |= tree.tasks[index].state == State::Spent;
        }
        Ok(gave_up)
    }

    /// Runs the gates in order of cost. The step, if any, holds just the entrants that passed.
    fn judge(
        &mut self,
        tree: &Tree,
        entrants: &mut [Entrant],
        build: bool,
    ) -> Result<Option<Step>> {
        self.restyle(tree, entrants)?;
        let trials = entrants.iter().map(|Entrant { task, attempt, .. }| Trial {
            patch: &attempt.patch,
            finding: &attempt.finding,
            witness: tree.tasks[*task].witness.as_ref(),
        });
        let (verdicts, step) = gate::judge(&tree.engine, &trials.collect::<Vec<_>>());
        for (Entrant { task, attempt, .. }, verdict) in entrants.iter_mut().zip(verdicts) {
            match verdict {
                Ok(warnings) => {
                    attempt.evidence = first_evidence(&tree.engine, &tree.tasks[*task], warnings)
                }
                Err(rejection) => attempt.rejection = Some(rejection.0),
            }
        }
        if !build {
            return Ok(step);
        }
        let all = entrants.iter_mut().map(|entrant| &mut entrant.attempt);
        let mut live: Vec<_> = all.filter(|attempt| attempt.rejection.is_none()).collect();
        let stepped = live.len();
        let fixes: Vec<_> = live.iter().map(|attempt| &attempt.patch.fix).collect();
        let verdicts = self.build(&tree.engine, &fixes, Level::Test)?;
        for (attempt, verdict) in live.iter_mut().zip(verdicts) {
            verdict.record(&attempt.finding.scope, &mut attempt.evidence);
            attempt.rejection = verdict.failure;
        }
        let mut live: Vec<_> = entrants.iter_mut().flat_map(Entrant::attempts).collect();
        let proving = self.proving.iter_mut().map(|gate| gate as &mut dyn LateGate);
        for gate in self.late_gates.iter_mut().map(|gate| &mut **gate as _).chain(proving) {
            live.retain(|attempt| attempt.rejection.is_none());
            gate.judge(&tree.engine, &mut self.validator, &mut live)?;
        }
        entrants.iter_mut().for_each(Entrant::promote_rider);
        let standing = entrants.iter().filter(|it| it.attempt.rejection.is_none()).count();
        Ok(step.filter(|_| standing == stepped))
    }

    fn restyle(&mut self, tree: &Tree, entrants: &mut [Entrant]) -> Result<()> {
        let fixes: Vec<_> = entrants.iter().map(|entrant| &entrant.attempt.patch.fix).collect();
        let observer = &*self.session.setup.observer;
        let restyled = super::style::restyle(&tree.engine, &fixes, &mut self.formatter, observer)?;
        for (entrant, fix) in entrants.iter_mut().zip(restyled) {
            if let Some(patch) = fix.and_then(|fix| Patch::new(&tree.engine, &fix).ok()) {
                entrant.attempt.patch = patch;
            }
        }
        Ok(())
    }

    /// The further candidates of a task that pass, each validated alone.
    fn alternatives(&mut self, tree: &mut Tree, index: usize, stage: Stage) -> Result<Vec<Repair>> {
        let mut found = Vec::new();
        while found.len() + 1 < self.candidates {
            let Some(entrant) = next_entrant(index, &mut tree.tasks[index]) else { break };
            let mut alone = [entrant];
            self.judge(tree, &mut alone, true)?;
            let [Entrant { proposed, attempt, .. }] = alone;
            if attempt.rejection.is_none() {
                let number = tree.landed.len();
                let groups = tree.with_patches(&tree.ledger, &[(number, &attempt.patch)]).groups();
                let fix =
                    fix_of(&by_patch(&groups), number, &grade(proposed, &attempt.evidence, stage))?;
                let evidence = attempt.evidence;
                found.push(Repair { fix, evidence, alternatives: Vec::new(), applied: false });
            }
        }
        Ok(found)
    }
}

/// A patch that was proposed as safe stays so only if it is confirmed, and stands alone.
fn grade(proposed: Fix, evidence: &Evidence, stage: Stage) -> Fix {
    let doubt = match (proposed.safety, evidence.analysis, stage) {
        (Safety::Review, ..) | (_, Check::Passed, Stage::SafeRewrites) => return proposed,
        (_, Check::Passed, _) => "it was made on top of patches that need review",
        _ => "no analysis confirms that the finding is gone",
    };
    proposed.requiring(Err(Unproven::because(doubt)))
}

fn request(task: &Task) -> Request<'_> {
    Request {
        finding: &task.finding,
        witness: task.witness.as_ref(),
        others: Vec::new(),
        rejected: &task.rejected,
    }
}

fn enqueue(tree: &mut Tree, index: usize, proposal: Proposal, stage: Stage) {
    let task = &mut tree.tasks[index];
    let mut fixes = proposal.unwrap_or_else(|declined| {
        // The last stage asks the rewrites again, and hears their reason for the code as it ends up.
        if stage != Stage::SafeRewrites && !task.refusals.contains(&declined.0) {
            task.refusals.push(declined.0);
        }
        Vec::new()
    });
    if stage == Stage::SafeRewrites {
        fixes.sort_by_key(|fix| fix.safety);
    }
    for fix in fixes {
        match Patch::new(&tree.engine, &fix) {
            Ok(patch) => task.queue.push_back((fix, patch)),
            Err(error) => task.reject(fix, error.to_string()),
        }
    }
    if task.queue.is_empty() {
        task.state = State::Spent;
    }
}

fn next_entrant(index: usize, task: &mut Task) -> Option<Entrant> {
    let (proposed, patch) = task.queue.pop_front()?;
    let (finding, evidence) = (task.finding.clone(), Evidence::default());
    Some(Entrant {
        task: index,
        proposed,
        attempt: Attempt { finding, patch, evidence, rejection: None },
        riders: Vec::new(),
    })
}

/// Whether any gate can say that the finding is gone; a fix is safe only then.
fn can_be_confirmed(task: &Task) -> bool {
    task.witness.is_some()
        || task.finding.kind == Kind::Null
        || !matches!(task.finding.origin, Origin::Report { .. })
}

/// The evidence of a patch that passed re-analysis with these warnings.
fn first_evidence(engine: &Engine, task: &Task, mut notes: Vec<String>) -> Evidence {
    let analysis = match (&task.witness, &task.finding.origin) {
        // A hot line is no claim that could be withdrawn: it is enough that nothing new came.
        (Some(_), _) | (None, Origin::HotLine) => Check::Passed,
        (None, Origin::Report { .. } | Origin::Crash(_))
            if gate::confirms(engine, &task.finding, &notes) =>
        {
            Check::Passed
        }
        (None, Origin::Report { tool }) => {
            notes.push(format!(
                "restitch does not reproduce this finding; run {tool} again to see that it is gone"
            ));
            Check::NotRun
        }
        (None, _) => Check::NotRun,
    };
    Evidence { analysis, notes, ..Evidence::default() }
}
