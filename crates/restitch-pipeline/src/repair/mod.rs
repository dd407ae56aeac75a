//! From findings to validated patches.
//!
//! Patches are made in rounds, at most one for each member in a round; the rest wait, and are made
//! again on the patched code. All safe patches come first, so that none can rely on one that needs
//! review. Where it can, the build runs once, after the last round.

mod late;
mod outcome;
mod proposer;
mod prove;
mod round;
mod style;
mod tree;

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Result, ensure};
pub(crate) use late::{Attempt, LateGate, late_gates};
pub use outcome::{Landing, Outcome};
pub(crate) use proposer::{Proposal, Proposer, Rejected, Request};
pub(crate) use prove::{Proving, credit_witnesses};
use restitch_core::{Finding, Fix, Generator, Safety};
use restitch_engine::{Engine, Group};
use restitch_gates::Patch;
use restitch_validate::{FileChange, Formatter, Level, Options, Validator, Verdict};

use self::tree::Tree;
use crate::model::{ModelProposer, Prompter, Source};
use crate::report::Report;
use crate::session::Session;
use crate::sources::Found;

/// A stage ends after this many rounds, though findings still wait.
const MAX_ROUNDS: usize = 50;

pub struct Repairer<'a> {
    session: &'a Session<'a>,
    validator: Validator,
    formatter: Formatter,
    /// Whether the rewrites are tried.
    pub rewrites: bool,
    /// Asked, in turn, where no safe rewrite passed.
    proposers: Vec<Box<dyn Proposer + 'a>>,
    /// Triage shares it, and so its token cap and its batch file.
    pub model: Option<Rc<Source>>,
    late_gates: Vec<Box<dyn LateGate + 'a>>,
    /// The last gate. Unlike the other late ones, it can judge several rounds at once.
    proving: Option<Proving>,
    /// How many validated patches to keep for each finding.
    pub candidates: usize,
    /// Whether the safe patches may be written alone, and so must be built alone.
    pub safe_apart: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    SafeRewrites,
    Proposer(usize),
    OtherRewrites,
}

impl<'a> Repairer<'a> {
    pub fn new(session: &'a Session<'a>, options: Options) -> Result<Self> {
        Ok(Self {
            session,
            rewrites: true,
            proposers: Vec::new(),
            model: None,
            late_gates: late_gates(&options),
            formatter: Formatter::new(session.setup.layout.root(), options.clone()),
            proving: Proving::new(&options)?,
            validator: validator(session, options)?,
            candidates: 1,
            safe_apart: false,
        })
    }

    /// Asks a model where no safe rewrite passes. A rejection goes back to it `feedback_rounds` times.
    pub fn add_model(&mut self, prompter: Prompter, source: Source, feedback_rounds: Option<u8>) {
        let observer = self.session.setup.observer.clone();
        let source = self.model.insert(Rc::new(source)).clone();
        self.proving.iter_mut().for_each(|it| it.consult(source.clone(), observer.clone()));
        self.proposers.push(Box::new(ModelProposer::new(
            prompter,
            source,
            feedback_rounds,
            observer,
        )));
    }

    /// Makes each witness that passes a test, which comes with its patch.
    pub fn keep_tests(&mut self) {
        self.proving.iter_mut().for_each(|proving| proving.keeps_tests = true);
    }

    /// Repairs what was `found`. The analyzers that found it judge the patches too.
    pub fn mend(mut self, mut found: Found) -> Result<(Report<'a>, Outcome)> {
        self.late_gates.splice(..0, found.take_gates());
        let mut report = Report::new(self.session, found);
        let outcome = self.repair(&report.findings())?;
        report.entries.clone_from(&outcome.entries);
        Ok((report, outcome))
    }

    fn repair(mut self, findings: &[Finding]) -> Result<Outcome> {
        let mut tree = Tree::new(self.session.engine.clone(), findings);
        for stages in self.legs() {
            let each_round = matches!(stages[0], Stage::Proposer(_))
                || !self.late_gates.is_empty()
                || self.candidates > 1;
            if each_round || !self.try_with_one_build(&mut tree, &stages)? {
                self.play(&mut tree, &stages, true)?;
            }
        }
        self.check_tests(&mut tree)?;
        if let Some(problem) = self.validator.baseline_problem() {
            self.session.setup.observer.warn(problem);
        }
        let mut outcome = Outcome::new(tree, findings)?;
        if let Some(proving) = &mut self.proving {
            credit_witnesses(&mut outcome.entries);
            proving.reproduce(&self.session.engine, &mut self.validator, &mut outcome.entries)?;
        }
        self.proposers.iter_mut().try_for_each(|proposer| proposer.finish())?;
        Ok(outcome)
    }

    /// Leaves the patches only the tests that pass, and one of each name.
    fn check_tests(&mut self, tree: &mut Tree) -> Result<()> {
        let (mut paths, mut tested) = (BTreeSet::new(), Vec::new());
        for landed in &mut tree.landed {
            landed.alternatives.iter_mut().for_each(|other| other.evidence.test = None);
            landed.evidence.test.take_if(|test| !paths.insert(test.path.clone()));
            tested.extend(Some(&mut landed.evidence).filter(|evidence| evidence.test.is_some()));
        }
        prove::check_tests(&mut self.validator, &mut tested)
    }

    /// The stages, in runs that may share a build.
    fn legs(&self) -> Vec<Vec<Stage>> {
        let others = (0..self.proposers.len()).map(|index| vec![Stage::Proposer(index)]);
        match (self.rewrites, !self.proposers.is_empty()) {
            (false, _) => others.collect(),
            (true, false) => vec![vec![Stage::SafeRewrites, Stage::OtherRewrites]],
            (true, true) => {
                let first = std::iter::once(vec![Stage::SafeRewrites]);
                first.chain(others).chain([vec![Stage::OtherRewrites]]).collect()
            }
        }
    }

    /// Plays every round, then builds. If that fails, `tree` gains only the news of which patches
    /// were to blame, as far as that can be told.
    fn try_with_one_build(&mut self, tree: &mut Tree, stages: &[Stage]) -> Result<bool> {
        let mut trial = tree.clone();
        self.play(&mut trial, stages, false)?;
        let groups = trial.unbuilt.groups();
        let verdicts = self.build(&tree.engine, &Vec::from_iter(&joined(&groups)?), Level::Test)?;
        let passed = verdicts.iter().all(|verdict| verdict.failure.is_none());
        for (group, verdict) in groups.iter().zip(verdicts) {
            for &number in &group.patches {
                let landed = &mut trial.landed[number];
                verdict.record(&tree.tasks[landed.task].finding.scope, &mut landed.evidence);
                if let Some(failure) = verdict.failure.clone().filter(|_| group.patches.len() == 1)
                {
                    tree.tasks[landed.task].reject(landed.graded.clone(), failure);
                }
            }
        }
        let passed = passed
            && self.prove_groups(tree, &mut trial, &groups)?
            && (stages.len() == 1 || self.safe_ones_pass_alone(tree, &trial)?);
        if passed {
            self.keep(&mut trial)?;
            *tree = trial;
        }
        Ok(passed)
    }

    /// Runs the patches of `trial`, which are the `groups` of edits to `tree`. Whether all pass.
    fn prove_groups(&mut self, tree: &Tree, trial: &mut Tree, groups: &[Group]) -> Result<bool> {
        let Some(proving) = &mut self.proving else { return Ok(true) };
        let (mut numbers, mut attempts) = (Vec::new(), Vec::new());
        for (group, fix) in groups.iter().zip(joined(groups)?) {
            let patch = Patch::new(&tree.engine, &fix)?;
            for &number in &group.patches {
                let landed = &trial.landed[number];
                let (finding, evidence) =
                    (tree.tasks[landed.task].finding.clone(), landed.evidence.clone());
                attempts.push(Attempt { finding, patch: patch.clone(), evidence, rejection: None });
                numbers.push(number);
            }
        }
        proving.judge(&tree.engine, &mut self.validator, &mut Vec::from_iter(&mut attempts))?;
        let passed = attempts.iter().all(|attempt| attempt.rejection.is_none());
        for (number, attempt) in numbers.into_iter().zip(attempts) {
            trial.landed[number].evidence = attempt.evidence;
        }
        Ok(passed)
    }

    /// `trial` has passed with all its patches to the user's `tree`.
    fn safe_ones_pass_alone(&mut self, tree: &Tree, trial: &Tree) -> Result<bool> {
        let mut others =
            trial.landed.iter().filter(|it| it.graded.safety != Safety::Safe).peekable();
        if !self.safe_apart || others.peek().is_none() {
            return Ok(true);
        }
        // Tests that ran none of the others have already run the safe ones alone.
        let is_tested = others.all(|landed| landed.evidence.reached == Some(false));
        let level = if is_tested { Level::Build } else { Level::Test };
        let fixes = joined(&trial.safe.groups())?;
        let verdicts = self.build(&tree.engine, &Vec::from_iter(&fixes), level)?;
        Ok(verdicts.iter().all(|verdict| verdict.failure.is_none()))
    }

    fn play(&mut self, tree: &mut Tree, stages: &[Stage], build: bool) -> Result<()> {
        for &stage in stages {
            tree.begin_stage();
            let mut rounds = 0;
            while rounds < MAX_ROUNDS && self.round(tree, stage, build)? {
                rounds += 1;
            }
            if stage == Stage::SafeRewrites {
                tree.safe = tree.ledger.clone();
            }
        }
        Ok(())
    }

    /// Builds and tests disjoint `fixes` to the sources of `engine`.
    fn build(&mut self, engine: &Engine, fixes: &[&Fix], level: Level) -> Result<Vec<Verdict>> {
        let sources: Vec<_> = engine.snapshot().sources().map(|source| &**source).collect();
        Ok(self.validator.validate_up_to(level, fixes, &sources)?)
    }

    /// Makes later builds start from `tree`.
    fn keep(&mut self, tree: &mut Tree) -> Result<()> {
        let unbuilt = std::mem::take(&mut tree.unbuilt);
        let sources = unbuilt.files().filter_map(|path| tree.engine.source(path));
        let files = sources.map(|source| FileChange::of(source)).collect::<Result<Vec<_>, _>>()?;
        self.validator.keep(&files);
        Ok(())
    }
}

/// The patches of each group as one fix.
fn joined(groups: &[Group]) -> Result<Vec<Fix>> {
    let join =
        |group: &Group| Fix::new("", Safety::Review, Generator::Rewrite, group.edits.clone());
    Ok(groups.iter().map(join).collect::<Result<_, _>>()?)
}

pub(crate) fn validator(session: &Session, options: Options) -> Result<Validator> {
    let setup = session.setup;
    // The root is copied for a build, and that of unrelated folders may be the whole disk.
    let contained = setup.layout.repository().is_some() || setup.is_below_current_folder("");
    ensure!(
        contained || !setup.layout.is_scattered() || options.level == Level::Analysis,
        "the paths belong to unrelated projects; run restitch once for each"
    );
    Ok(Validator::new(setup.layout.root(), options))
}
