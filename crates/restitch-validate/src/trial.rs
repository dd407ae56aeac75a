//! Judges the patches of one call: all together first, then by halves where that fails.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use restitch_core::Check;

use crate::baseline::{Plan, Suite, Workbench};
use crate::compiled::{self, Region};
use crate::patches::Patches;
use crate::results::Regressions;
use crate::{Error, Level, Verdict, excerpt, files};

/// Patches by their index in the call, ascending.
type Group = Vec<usize>;

pub(crate) struct Trial<'a> {
    bench: &'a mut Workbench,
    patches: &'a Patches<'a>,
    /// Each patch's files in the scratch copy.
    files: Vec<Vec<PathBuf>>,
    plan: Plan,
    suites: Vec<Suite>,
    verdicts: Vec<Verdict>,
    /// Spares a second run of a group that is known to fail.
    failures: HashMap<Group, Failure>,
    /// Tests that failed twice in a row, and need no second run when they fail again.
    confirmed: BTreeSet<String>,
    flaky: BTreeSet<String>,
    problem: Option<String>,
}

#[derive(Clone)]
struct Failure {
    level: Level,
    words: String,
}

impl<'a> Trial<'a> {
    /// A verdict for each patch, and why the untouched project does not build, if that mattered.
    pub(crate) fn judge(
        bench: &'a mut Workbench,
        patches: &'a Patches<'a>,
    ) -> Result<(Vec<Verdict>, Option<String>), Error> {
        let mut trial = Self {
            bench,
            patches,
            files: vec![Vec::new(); patches.len()],
            plan: Plan::default(),
            suites: Vec::new(),
            verdicts: vec![Verdict::default(); patches.len()],
            failures: HashMap::new(),
            confirmed: BTreeSet::new(),
            flaky: BTreeSet::new(),
            problem: None,
        };
        trial.run()?;
        Ok((trial.verdicts, trial.problem))
    }

    fn run(&mut self) -> Result<(), Error> {
        let mut group: Group =
            (0..self.patches.len()).filter(|&patch| self.locate(patch)).collect();
        self.plan = self.bench.plan(&self.files_of(&group))?;
        group.retain(|&patch| self.is_buildable(patch));
        if group.is_empty() {
            return Ok(());
        }
        if self.bench.options.level == Level::Test {
            self.suites = self.bench.suites(&self.plan, &self.files_of(&group))?;
        }
        let built = self.sift(&group, Level::Build)?;
        let doubts = self.doubts(&built)?;
        let passed = self.sift(&built, Level::Test)?;
        for &patch in &passed {
            self.pass(patch);
        }
        // Last, since planted errors spoil the build that the tests run on.
        self.settle(doubts, &built)
    }

    fn locate(&mut self, patch: usize) -> bool {
        let located = self.patches.files(&[patch]).and_then(|changes| {
            changes.iter().map(|change| self.bench.scratch.locate(&change.path)).collect()
        });
        match located {
            Ok(files) => self.files[patch] = files,
            Err(error) => {
                self.fail(patch, Failure { level: Level::Build, words: error.to_string() })
            }
        }
        !self.files[patch].is_empty()
    }

    /// Whether a working step covers each of its sources, and something of it at all.
    fn is_buildable(&mut self, patch: usize) -> bool {
        let files = &self.files[patch];
        let mut unbuilt = files.iter().filter(|file| !self.plan.builds(file));
        let source = unbuilt.clone().find(|file| files::has_extension(file, &["java", "cs"]));
        let is_untouched = self.plan.steps_for(files).is_empty();
        let Some(file) = source.or_else(|| unbuilt.next().filter(|_| is_untouched)) else {
            return true;
        };
        match self.plan.problem(file) {
            Some(problem) => {
                self.verdicts[patch].note(problem.lines().next().unwrap_or_default());
                self.problem.get_or_insert(problem);
            }
            None => {
                let path = files::relative(file, &self.bench.scratch.layout.root);
                self.verdicts[patch].note(format!("no project or module includes {path}"));
            }
        }
        false
    }

    /// The patches of `group` that pass together. The others get their failure.
    fn sift(&mut self, group: &[usize], level: Level) -> Result<Group, Error> {
        let (mut accepted, mut pending) = (Group::new(), vec![group]);
        while let Some(part) = pending.pop() {
            let together = [&accepted, part].concat();
            match (self.attempt(&together, level)?, part) {
                (None, _) => accepted = together,
                (Some(failure), &[patch]) => self.fail(patch, failure),
                (Some(_), []) => {}
                (Some(_), _) => {
                    let (first, second) = part.split_at(part.len() / 2);
                    pending.extend([second, first]);
                }
            }
        }
        Ok(accepted)
    }

    fn attempt(&mut self, group: &[usize], level: Level) -> Result<Option<Failure>, Error> {
        if let Some(failure) = self.failures.get(group) {
            return Ok(Some(failure.clone()));
        }
        let files = self.files_of(group);
        let how = match group.len() {
            1 => "with 1 patch".to_owned(),
            count => format!("with {count} patches"),
        };
        self.bench.lay(&self.patches.files(group)?)?;
        let failure = match self.bench.build_all(&self.plan.steps_for(&files), &how)? {
            Some(output) => Some(Failure {
                level: Level::Build,
                words: format!("the patched project does not build\n{}", excerpt::of(&output)),
            }),
            None if level == Level::Test => self.test(&files, &how)?,
            None => None,
        };
        self.failures.extend(failure.clone().map(|failure| (group.to_vec(), failure)));
        Ok(failure)
    }

    fn test(&mut self, files: &[PathBuf], how: &str) -> Result<Option<Failure>, Error> {
        for suite in suites_for(&self.suites, files).filter(|s| s.obstacle(files).is_none()) {
            self.bench.options.report(&format!("testing {}, {how}", suite.step.name()));
            // A patch that hangs the tests should not cost the whole time limit at each halving.
            let patience = suite.baseline.output.elapsed * 10 + Duration::from_secs(120);
            let limit = self.bench.options.time_limit.min(patience);
            let run = self.bench.test(&suite.command, limit)?;
            let mut regressions = run.regressions(&suite.baseline);
            let is_known = regressions.keys().all(|test| self.confirmed.contains(test));
            if !is_known && !run.output.timed_out {
                self.bench.options.report("running the tests again, to rule out a flaky one");
                let again = self.bench.test(&suite.command, limit)?;
                let (first, second) = (regressions, again.regressions(&suite.baseline));
                self.flaky.extend(first.keys().filter(|test| !second.contains_key(*test)).cloned());
                regressions = lasting(&first, second);
                self.confirmed.extend(regressions.keys().cloned());
            }
            if !regressions.is_empty() {
                return Ok(Some(Failure { level: Level::Test, words: describe(&regressions) }));
            }
        }
        Ok(None)
    }

    fn doubts(&mut self, built: &[usize]) -> Result<BTreeMap<Region, BTreeSet<usize>>, Error> {
        // The last build may have been of a half that failed.
        self.attempt(built, Level::Build)?;
        compiled::in_doubt(self.bench, &self.plan, &self.patches.sources(built)?)
    }

    /// Takes back the pass of each patch that has lines which the build does not compile.
    fn settle(
        &mut self,
        mut doubts: BTreeMap<Region, BTreeSet<usize>>,
        built: &[usize],
    ) -> Result<(), Error> {
        for patches in doubts.values_mut() {
            patches.retain(|&patch| self.verdicts[patch].failure.is_none());
        }
        doubts.retain(|_, patches| !patches.is_empty());
        let (laid, sources) = (self.patches.files(built)?, self.patches.sources(built)?);
        let regions = doubts.keys().cloned().collect();
        for region in compiled::probe(self.bench, &self.plan, &laid, &sources, regions)? {
            let note = match region.branch {
                Some(_) => format!("the build skips the patched #if branch of {}", region.path),
                None => format!("the build does not compile {}", region.path),
            };
            for &patch in &doubts[&region] {
                self.verdicts[patch] = Verdict { notes: vec![note.clone()], ..Verdict::default() };
            }
        }
        Ok(())
    }

    fn pass(&mut self, patch: usize) {
        let (verdict, files) = (&mut self.verdicts[patch], &self.files[patch]);
        verdict.build = Check::Passed;
        files.iter().flat_map(|file| self.plan.caveats(file)).for_each(|note| verdict.note(note));
        if self.bench.options.level < Level::Test {
            return;
        }
        if suites_for(&self.suites, files).next().is_none() {
            verdict.note("no tests were found; --test-command names a command that runs some");
        }
        for suite in suites_for(&self.suites, files) {
            let obstacle = suite.obstacle(files);
            if obstacle.is_none() {
                verdict.tests = Check::Passed;
            }
            obstacle.or_else(|| suite.caveat()).into_iter().for_each(|note| verdict.note(note));
        }
        for test in self.flaky.iter().take(5) {
            verdict.note(format!("{test} failed once, and passed when run again"));
        }
    }

    fn fail(&mut self, patch: usize, failure: Failure) {
        let (build, tests) = match failure.level {
            Level::Test => (Check::Passed, Check::Failed),
            _ => (Check::Failed, Check::NotRun),
        };
        self.verdicts[patch] =
            Verdict { build, tests, notes: Vec::new(), failure: Some(failure.words) };
    }

    fn files_of(&self, group: &[usize]) -> Vec<PathBuf> {
        let files: BTreeSet<_> = group.iter().flat_map(|&patch| &self.files[patch]).collect();
        files.into_iter().cloned().collect()
    }
}

fn suites_for<'a>(suites: &'a [Suite], files: &[PathBuf]) -> impl Iterator<Item = &'a Suite> {
    suites.iter().filter(|suite| files.iter().any(|file| suite.step.covers(file)))
}

/// What failed in both runs. If the two have nothing in common the second still stands: a patch
/// passes only on a clean run.
fn lasting(first: &Regressions, mut second: Regressions) -> Regressions {
    if second.keys().any(|test| first.contains_key(test)) {
        second.retain(|test, _| first.contains_key(test));
    }
    second
}

fn describe(regressions: &Regressions) -> String {
    let first = regressions.keys().next().map_or("", String::as_str);
    let summary = match regressions.len() {
        1 => format!("{first} fails with the patch and passes without it"),
        count => format!("{first} and {} more fail with the patch and pass without it", count - 1),
    };
    let details: Vec<_> =
        regressions.iter().map(|(test, words)| format!("{test}: {words}")).collect();
    format!("{summary}\n{}", excerpt::shorten(details.iter().flat_map(|detail| detail.lines())))
}
