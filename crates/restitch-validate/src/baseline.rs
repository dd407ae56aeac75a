//! What the untouched project does: which steps build, and which tests pass.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use crate::files::Watch;
use crate::flaky::History;
use crate::process::{Command, Output};
use crate::results::{REPORT_KINDS, TestRun};
use crate::scratch::Scratch;
use crate::steps::{self, Step, Steps, UserCommand};
use crate::{Error, FileChange, Options, advice, excerpt};

/// A scratch copy, and the baselines already taken in it, by step.
pub(crate) struct Workbench {
    pub(crate) scratch: Scratch,
    pub(crate) options: Options,
    /// Accepted patches, which count as part of the untouched project.
    pub(crate) kept: Vec<FileChange>,
    builds: HashMap<String, Rc<Output>>,
    tests: HashMap<String, Suite>,
    /// The steps that have built the files now in the copy.
    pub(crate) built: HashSet<String>,
    pub(crate) class_paths: HashMap<String, Vec<PathBuf>>,
    laid: Vec<FileChange>,
}

/// The build steps for a set of files, sorted by how they fare on the untouched project.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) working: Steps,
    broken: Vec<(Rc<dyn Step>, Rc<Output>)>,
    /// What a step, or its failure, leaves unchecked.
    notes: Vec<(Rc<dyn Step>, String)>,
}

#[derive(Clone)]
pub(crate) struct Suite {
    pub(crate) step: Rc<dyn Step>,
    pub(crate) command: Command,
    pub(crate) baseline: Rc<TestRun>,
    pub(crate) history: Rc<RefCell<History>>,
}

impl Workbench {
    pub(crate) fn new(root: &Path, options: &Options) -> Result<Self, Error> {
        options.report("copying the repository");
        Ok(Self {
            scratch: Scratch::of(root, options)?,
            options: options.clone(),
            kept: Vec::new(),
            builds: HashMap::new(),
            tests: HashMap::new(),
            built: HashSet::new(),
            class_paths: HashMap::new(),
            laid: Vec::new(),
        })
    }

    /// Leaves the copy with the kept patches and `changes`.
    pub(crate) fn lay(&mut self, changes: &[FileChange]) -> Result<(), Error> {
        let wanted = [&self.kept, changes].concat();
        if wanted != self.laid {
            self.built.clear();
            self.laid.clear();
        }
        self.scratch.lay(&wanted)?;
        self.laid = wanted;
        Ok(())
    }

    /// Whether every suite came to an end untouched, with a test that passes or with success.
    pub(crate) fn is_sound(&self) -> bool {
        let mut runs = self.tests.values().map(|suite| &suite.baseline);
        runs.all(|run| run.output.success() || run.passed() > 0 && !run.output.timed_out)
    }

    /// The user's build command, or else the steps that the build files around `changed` give.
    pub(crate) fn steps(&self, changed: &[PathBuf]) -> Steps {
        match &self.options.build_command {
            Some(line) => vec![self.user_step(line)],
            None => steps::detect(&self.scratch.layout, changed),
        }
    }

    /// Finds the steps that build `changed` untouched, narrowing those that fail.
    pub(crate) fn plan(&mut self, changed: &[PathBuf]) -> Result<Plan, Error> {
        self.lay(&[])?;
        self.plan_of(self.steps(changed))
    }

    /// The same for given steps. No patch may be laid.
    pub(crate) fn plan_of(&mut self, steps: Steps) -> Result<Plan, Error> {
        let mut queue = VecDeque::from(steps);
        let (mut plan, mut seen) = (Plan::default(), HashSet::new());
        while let Some(step) = queue.pop_front() {
            let name = step.name();
            if !seen.insert(name.clone()) {
                continue;
            }
            if !self.builds.contains_key(&name) {
                self.options.report(&format!("building {name}, untouched"));
                let output = self.build(&*step)?;
                self.builds.insert(name.clone(), Rc::new(output));
            }
            let output = Rc::clone(&self.builds[&name]);
            let (text, noted) = (output.text(), |note| (Rc::clone(&step), note));
            if output.success() {
                plan.notes.extend(step.caveats(&text).into_iter().map(noted));
                plan.working.push(step);
            } else {
                plan.notes.extend(step.loss(&text).map(noted));
                queue.extend(step.fallbacks(&text));
                plan.broken.push((step, output));
            }
        }
        Ok(plan)
    }

    /// The test commands for `changed`, each with its run on the untouched project.
    pub(crate) fn suites(&mut self, plan: &Plan, changed: &[PathBuf]) -> Result<Vec<Suite>, Error> {
        let steps = match (&self.options.test_command, &self.options.build_command) {
            (Some(line), _) => vec![self.user_step(line)],
            (None, Some(_)) => steps::detect(&self.scratch.layout, changed),
            (None, None) => plan.working.clone(),
        };
        let mut suites = Vec::new();
        for step in steps {
            let (name, mut commands) = (step.name(), step.tests().into_iter().peekable());
            while !self.tests.contains_key(&name)
                && let Some(command) = commands.next()
            {
                // The copy may hold the output of an earlier call's patches.
                self.build_all(&plan.working, "untouched")?;
                self.options.report(&format!("testing {name}, untouched"));
                let run = self.test(&command, self.options.time_limit)?;
                if !run.is_empty() || run.output.timed_out || commands.peek().is_none() {
                    let (step, baseline, history) = (Rc::clone(&step), Rc::new(run), Rc::default());
                    self.tests.insert(name.clone(), Suite { step, command, baseline, history });
                }
            }
            suites.extend(self.tests.get(&name).map(|suite| Suite { step, ..suite.clone() }));
        }
        Ok(suites)
    }

    /// Builds what is not yet built from the present files. Gives the first failure's output.
    pub(crate) fn build_all(&mut self, steps: &Steps, how: &str) -> Result<Option<Output>, Error> {
        for step in steps {
            if !self.built.contains(&step.name()) {
                self.options.report(&format!("building {}, {how}", step.name()));
                let output = self.build(&**step)?;
                if !output.success() {
                    return Ok(Some(output));
                }
            }
        }
        Ok(None)
    }

    fn build(&mut self, step: &dyn Step) -> Result<Output, Error> {
        let output = match step.build() {
            Ok(command) => self.scratch.run(command, self.options.time_limit)?,
            Err(error) => Output { stderr: error.to_string(), ..Output::default() },
        };
        if output.success() {
            self.built.insert(step.name());
        }
        Ok(output)
    }

    pub(crate) fn test(&self, command: &Command, limit: Duration) -> Result<TestRun, Error> {
        let watch = Watch::start(&self.scratch.layout.tree, REPORT_KINDS);
        let output = self.scratch.run(command.clone(), limit)?;
        Ok(TestRun::read(output, &watch.reports()))
    }

    fn user_step(&self, line: &str) -> Rc<dyn Step> {
        Rc::new(UserCommand { line: line.to_owned(), root: self.scratch.layout.root.clone() })
    }
}

impl Plan {
    pub(crate) fn steps_for(&self, files: &[PathBuf]) -> Steps {
        let needed = self.working.iter().filter(|step| files.iter().any(|file| step.covers(file)));
        needed.cloned().collect()
    }

    pub(crate) fn builds(&self, file: &Path) -> bool {
        self.working.iter().any(|step| step.covers(file))
    }

    /// Why the narrowest step for `file` fails untouched: a summary line, the errors and advice.
    pub(crate) fn problem(&self, file: &Path) -> Option<String> {
        let (step, output) = self.broken.iter().rfind(|(step, _)| step.covers(file))?;
        Some(format!(
            "the untouched project does not build (building {})\n{}\n{}",
            step.name(),
            excerpt::of(output),
            advice::for_failed_build(output)
        ))
    }

    /// What the build of `file` leaves unchecked.
    pub(crate) fn caveats(&self, file: &Path) -> Vec<String> {
        let notes = self.notes.iter().filter(|(step, _)| step.covers(file));
        notes.map(|(_, note)| note.clone()).collect()
    }
}

impl Suite {
    /// Why this suite can say nothing about a change to `files`, if so.
    pub(crate) fn obstacle(&self, files: &[PathBuf]) -> Option<String> {
        let run = &*self.baseline;
        let untouched = |what: &str| {
            let cause = excerpt::of(&run.output);
            let cause = cause.lines().next().unwrap_or_default();
            Some(format!("the tests {what} on the untouched project: {cause}"))
        };
        let exercises = |report: &PathBuf| files.iter().any(|f| self.step.exercises(report, f));
        match (run.passed(), run.failed()) {
            _ if run.output.timed_out => untouched("do not finish"),
            (1.., _) if run.reports.iter().any(exercises) => None,
            (1.., _) => Some("neither this module nor one that uses it has tests".to_owned()),
            (0, 1..) => Some("no test passes on the untouched project".to_owned()),
            _ if !run.output.success() => untouched("fail to run"),
            _ if self.step.trusts_exit_code() && !run.says_no_tests_ran() => None,
            _ => Some("no tests ran".to_owned()),
        }
    }

    /// What a reviewer should know of a pass.
    pub(crate) fn caveat(&self) -> Option<String> {
        match (self.baseline.passed(), self.baseline.failed()) {
            (0, _) => Some("the test command wrote no report, so its exit code decided".to_owned()),
            (_, 0) => None,
            (_, 1) => Some("1 test also fails without the patch".to_owned()),
            (_, failed) => Some(format!("{failed} tests also fail without the patch")),
        }
    }
}
