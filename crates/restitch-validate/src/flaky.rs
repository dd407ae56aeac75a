//! Runs a suite on patched code, and tells a flaky test from one that the patch broke.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::baseline::{Suite, Workbench};
use crate::reach::Probes;
use crate::results::{Regressions, TestRun};
use crate::steps::Steps;
use crate::{Error, FileChange, excerpt};

/// How many more runs of the untouched project may show a test to be flaky.
const CONTROL_RUNS: usize = 4;
/// How many runs a patch must pass once a test has failed now and then with patches only.
const RUNS_UNDER_SUSPICION: usize = 3;

/// What the runs of one suite have shown of its tests.
#[derive(Default)]
pub(crate) struct History {
    control_runs: usize,
    /// They both passed and failed on the untouched project.
    flaky: BTreeSet<String>,
    /// The flaky ones that a patch was forgiven.
    pub(crate) forgiven: BTreeSet<String>,
    /// They both passed and failed with a patch, and always passed without.
    suspects: BTreeSet<String>,
    /// They failed twice in a row, and need no second run when they fail again.
    confirmed: BTreeSet<String>,
    /// The build or a test refuses code with probes in it, as a style check may.
    pub(crate) refuses_probes: bool,
}

pub(crate) struct TestFailure {
    pub(crate) words: String,
    /// Whether another run of the same patches might pass.
    pub(crate) is_intermittent: bool,
}

pub(crate) struct Tester<'a> {
    pub(crate) bench: &'a mut Workbench,
    pub(crate) suite: &'a Suite,
    /// What must be built before the suite runs.
    pub(crate) steps: &'a Steps,
    /// For the first run. Later ones are of the patch as it is.
    pub(crate) probes: Option<&'a Probes>,
}

impl Tester<'_> {
    pub(crate) fn judge(
        &mut self,
        patch: &[FileChange],
        how: &str,
    ) -> Result<Option<TestFailure>, Error> {
        let (suite, history) = (self.suite, &mut *self.suite.history.borrow_mut());
        let runs = if history.suspects.is_empty() { 1 } else { RUNS_UNDER_SUSPICION };
        for number in 0..runs {
            let probed = self.run_probed(patch, how, history, number == 0)?;
            let had_probes = probed.is_some();
            let run = probed.map_or_else(|| self.run(patch, how), Ok)?;
            let first = run.regressions(&suite.baseline);
            if first.is_empty() {
                continue;
            }
            if run.output.timed_out || first.keys().all(|test| history.confirmed.contains(test)) {
                return Ok(Some(history.failure(&first)));
            }
            let second = self.run(patch, &format!("{how}, again"))?.regressions(&suite.baseline);
            if !second.is_empty() {
                let lasting = lasting(&first, second);
                history.confirmed.extend(lasting.keys().cloned());
                return Ok(Some(history.failure(&lasting)));
            }
            // If the same tests fail again with probes only, the probes are to blame.
            if let Some(third) = self.run_probed(patch, how, history, had_probes)? {
                history.refuses_probes = third.regressions(&suite.baseline).keys().eq(first.keys());
            }
            if had_probes && history.refuses_probes {
                continue;
            }
            let unexplained = self.unexplained(first, history)?;
            if let Some(test) = unexplained.keys().next() {
                history.suspects.extend(unexplained.keys().cloned());
                let words = format!(
                    "{test} failed in one of two runs {how}, and in none of {} untouched runs\n{}",
                    history.control_runs + 1,
                    details(&unexplained)
                );
                return Ok(Some(TestFailure { words, is_intermittent: true }));
            }
        }
        Ok(None)
    }

    /// Those of `failures` that runs of the untouched project do not show to be flaky.
    fn unexplained(
        &mut self,
        mut failures: Regressions,
        history: &mut History,
    ) -> Result<Regressions, Error> {
        while history.control_runs < CONTROL_RUNS
            && !failures.keys().all(|test| history.flaky.contains(test))
        {
            history.control_runs += 1;
            let run = self.run(&[], "untouched, to learn whether a test is flaky")?;
            // A run that hung or did not build shows nothing of single tests.
            if run.output.code.is_some() {
                history.flaky.extend(run.regressions(&self.suite.baseline).into_keys());
            }
        }
        history.forgiven.extend(failures.keys().filter(|it| history.flaky.contains(*it)).cloned());
        failures.retain(|test, _| !history.flaky.contains(test));
        Ok(failures)
    }

    /// None if there are no probes to run with, or they do not build.
    fn run_probed(
        &mut self,
        patch: &[FileChange],
        how: &str,
        history: &mut History,
        is_wanted: bool,
    ) -> Result<Option<TestRun>, Error> {
        let Some(probes) = self.probes.filter(|_| is_wanted && !history.refuses_probes) else {
            return Ok(None);
        };
        self.bench.lay(&[patch, &probes.files].concat())?;
        // A detected tool compiles what has changed before it tests.
        let options = &self.bench.options;
        let needs_build = options.build_command.is_some() || options.test_command.is_some();
        if needs_build && self.bench.build_all(self.steps, "with probes")?.is_some() {
            history.refuses_probes = true;
            return Ok(None);
        }
        let run = self.test(how)?;
        history.refuses_probes =
            run.is_empty() && !self.suite.baseline.is_empty() && !run.output.timed_out;
        Ok(Some(run).filter(|_| !history.refuses_probes))
    }

    fn run(&mut self, patch: &[FileChange], how: &str) -> Result<TestRun, Error> {
        self.bench.lay(patch)?;
        if let Some(output) = self.bench.build_all(self.steps, how)? {
            return Ok(TestRun::read(crate::process::Output { code: None, ..output }, &[]));
        }
        self.test(how)
    }

    fn test(&self, how: &str) -> Result<TestRun, Error> {
        self.bench.options.report(&format!("testing {}, {how}", self.suite.step.name()));
        // A patch that hangs the tests should not cost the whole time limit at each halving.
        let patience = self.suite.baseline.output.elapsed * 10 + Duration::from_secs(120);
        self.bench.test(&self.suite.command, self.bench.options.time_limit.min(patience))
    }
}

impl History {
    fn failure(&self, regressions: &Regressions) -> TestFailure {
        let first = regressions.keys().next().map_or("", String::as_str);
        let summary = match regressions.len() - 1 {
            0 => format!("{first} fails with the patch and passes without it"),
            more => format!("{first} and {more} more fail with the patch and pass without it"),
        };
        TestFailure {
            words: format!("{summary}\n{}", details(regressions)),
            is_intermittent: regressions.keys().all(|test| self.suspects.contains(test)),
        }
    }
}

/// What failed in both runs. If the two have nothing in common the second still stands: a patch
/// passes only on a clean run.
fn lasting(first: &Regressions, mut second: Regressions) -> Regressions {
    if second.keys().any(|test| first.contains_key(test)) {
        second.retain(|test, _| first.contains_key(test));
    }
    second
}

fn details(regressions: &Regressions) -> String {
    let details: Vec<_> =
        regressions.iter().map(|(test, words)| format!("{test}: {words}")).collect();
    excerpt::shorten(details.iter().flat_map(|detail| detail.lines()))
}
