//! Judges the patches of one call: all together first, then by halves where that fails.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use restitch_core::Check;

use crate::baseline::{Plan, Suite, Workbench};
use crate::compiled::{self, Region};
use crate::flaky::{TestFailure, Tester};
use crate::patches::Patches;
use crate::reach::Probes;
use crate::{Error, FileChange, Level, Verdict, excerpt, files};

/// Patches by their index in the call, ascending.
type Group = Vec<usize>;

pub(crate) struct Trial<'a> {
    bench: &'a mut Workbench,
    patches: &'a Patches<'a>,
    level: Level,
    /// Each patch's files in the scratch copy.
    files: Vec<Vec<PathBuf>>,
    plan: Plan,
    suites: Vec<Suite>,
    verdicts: Vec<Verdict>,
    /// Spares a second run of a group that is known to fail.
    failures: HashMap<Group, Failure>,
    problem: Option<String>,
}

#[derive(Clone)]
struct Failure {
    level: Level,
    words: String,
    /// Whether another run of the same patches might pass.
    is_intermittent: bool,
}

impl Failure {
    fn of_build(words: String) -> Self {
        Self { level: Level::Build, words, is_intermittent: false }
    }
}

impl<'a> Trial<'a> {
    /// A verdict for each patch, and why the untouched project does not build, if that mattered.
    pub(crate) fn judge(
        bench: &'a mut Workbench,
        patches: &'a Patches<'a>,
        level: Level,
    ) -> Result<(Vec<Verdict>, Option<String>), Error> {
        let mut trial = Self {
            bench,
            patches,
            level,
            files: vec![Vec::new(); patches.len()],
            plan: Plan::default(),
            suites: Vec::new(),
            verdicts: vec![Verdict::default(); patches.len()],
            failures: HashMap::new(),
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
        if self.level == Level::Test {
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
            Err(error) => self.fail(patch, Failure::of_build(error.to_string())),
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
                let caveats = self.bench.scratch.caveats.join("\n");
                self.problem.get_or_insert(format!("{problem}\n{caveats}").trim_end().to_owned());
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
        // The last patches to bring on a failure that comes and goes.
        let mut suspects = None;
        while let Some(part) = pending.pop() {
            let together = [&accepted, part].concat();
            let Some(failure) = self.attempt(&together, level)? else {
                accepted = together;
                continue;
            };
            if failure.is_intermittent {
                suspects = Some((part, failure.clone()));
            }
            match part {
                [] => {}
                &[patch] => self.fail(patch, failure),
                _ => {
                    let (first, second) = part.split_at(part.len() / 2);
                    pending.extend([second, first]);
                }
            }
        }
        // If none of them brought it on again, passing was luck for one, and nothing says which.
        let Some((part @ [_, _, ..], failure)) = suspects else { return Ok(accepted) };
        for patch in accepted.extract_if(.., |patch| part.contains(patch)) {
            self.fail(patch, failure.clone());
        }
        self.sift(&accepted, level)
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
        let (changes, steps) = (self.patches.files(group)?, self.plan.steps_for(&files));
        self.bench.lay(&changes)?;
        let mut failure = self.bench.build_all(&steps, &how)?.map(|output| {
            Failure::of_build(format!(
                "the patched project does not build\n{}",
                excerpt::of(&output)
            ))
        });
        if failure.is_none() && level == Level::Test {
            failure = self.test(group, &changes, &how)?;
        }
        let lasting = failure.clone().filter(|failure| !failure.is_intermittent);
        self.failures.extend(lasting.map(|failure| (group.to_vec(), failure)));
        Ok(failure)
    }

    /// Runs the suites on a group that builds. If they pass, its verdicts learn what they reached.
    fn test(
        &mut self,
        group: &[usize],
        changes: &[FileChange],
        how: &str,
    ) -> Result<Option<Failure>, Error> {
        let files = self.files_of(group);
        let steps = &self.plan.steps_for(&files);
        let suites: Vec<_> =
            suites_for(&self.suites, &files).filter(|it| it.obstacle(&files).is_none()).collect();
        let probes = match self.bench.options.sites.filter(|_| !suites.is_empty()) {
            Some(find) => {
                Probes::plant(find, &self.patches.sources(group)?, &self.bench.scratch.layout.work)?
            }
            None => None,
        };
        for suite in suites {
            let mut tester = Tester { bench: self.bench, suite, steps, probes: probes.as_ref() };
            if let Some(TestFailure { words, is_intermittent }) = tester.judge(changes, how)? {
                return Ok(Some(Failure { level: Level::Test, words, is_intermittent }));
            }
        }
        for &patch in group {
            self.verdicts[patch].reach.sites =
                probes.iter().flat_map(|it| it.read(patch)).collect();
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
        self.bench.scratch.caveats.iter().for_each(|note| verdict.note(note));
        if self.level < Level::Test {
            return;
        }
        if suites_for(&self.suites, files).next().is_none() {
            verdict.note("no tests were found; --test-command names a command that runs some");
        }
        for suite in suites_for(&self.suites, files) {
            let obstacle = suite.obstacle(files);
            if obstacle.is_none() {
                verdict.tests = Check::Passed;
                verdict.reach.tests_passed += suite.baseline.passed();
            }
            if suite.history.borrow().refuses_probes {
                verdict.reach.sites.clear();
                verdict.note("whether the tests run this patch is unknown: they refuse a probe");
            }
            obstacle.or_else(|| suite.caveat()).into_iter().for_each(|note| verdict.note(note));
            for test in suite.history.borrow().forgiven.iter().take(5) {
                verdict.note(format!("{test} failed once, and is flaky without the patch too"));
            }
        }
        if verdict.tests != Check::Passed {
            verdict.reach.sites.clear();
        }
    }

    fn fail(&mut self, patch: usize, failure: Failure) {
        let (build, tests) = match failure.level {
            Level::Test => (Check::Passed, Check::Failed),
            _ => (Check::Failed, Check::NotRun),
        };
        self.verdicts[patch] =
            Verdict { build, tests, failure: Some(failure.words), ..Verdict::default() };
    }

    fn files_of(&self, group: &[usize]) -> Vec<PathBuf> {
        let files: BTreeSet<_> = group.iter().flat_map(|&patch| &self.files[patch]).collect();
        files.into_iter().cloned().collect()
    }
}

fn suites_for<'a>(suites: &'a [Suite], files: &[PathBuf]) -> impl Iterator<Item = &'a Suite> {
    suites.iter().filter(|suite| files.iter().any(|file| suite.step.covers(file)))
}
