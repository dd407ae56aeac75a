//! Running an outside analyzer, and reading what it left.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use anyhow::Result;
use restitch_core::{Finding, Origin};
use restitch_engine::Engine;
use restitch_placement::{self as placement, Placed};
use restitch_reports::{Report, ReportError, RuleKinds};
use restitch_validate::{Analyzer, FileChange, Level, Options, Validator, mask};

use crate::repair::validator;
use crate::session::Session;

pub struct Driver {
    pub(super) analyzer: Analyzer,
    kinds: RuleKinds,
    /// The files that the user asked about, in the analyzer's language.
    sources: Vec<String>,
    /// By the hash of the sources' texts: one round's patched project is the next one's start.
    runs: HashMap<u64, Rc<Run>>,
}

#[derive(Default)]
pub(super) struct Run {
    /// With those that are suppressed, so that a patch cannot pass by adding a suppression.
    pub(super) findings: Vec<Finding>,
    pub(super) analysed: BTreeSet<String>,
    pub(super) problems: Vec<String>,
}

impl Driver {
    /// Runs the analyzer on the untouched project. The inner error says why it analysed nothing.
    pub fn start(
        session: &Session,
        analyzer: Analyzer,
        kinds: RuleKinds,
        options: &Options,
    ) -> Result<Result<(Self, Placed), String>> {
        let (engine, language) = (&session.engine, analyzer.language());
        let sources = engine.snapshot().sources().filter(|source| source.language() == language);
        let paths = sources.map(|source| source.path().to_owned());
        let sources: Vec<_> = paths.filter(|path| session.setup.layout.selects(path)).collect();
        if sources.is_empty() {
            return Ok(Err(format!("it reads {}, and there is none here", language.name())));
        }
        let mut driver = Self { analyzer, kinds, sources, runs: HashMap::new() };
        let mut validator = validator(session, Options { level: Level::Build, ..options.clone() })?;
        let (run, live) = driver.execute(engine, &mut validator, &[])?;
        if run.analysed.is_empty() {
            return Ok(Err(run.why_not_analysed()));
        }
        for problem in &run.problems {
            session.setup.observer.warn(&format!("{} left out a part: {problem}", analyzer.name()));
        }
        driver.runs.insert(state_of(engine), Rc::new(run));
        Ok(Ok((driver, live)))
    }

    /// The sources that any of its runs read.
    pub fn analysed(&self) -> BTreeSet<String> {
        self.runs.values().flat_map(|run| &run.analysed).cloned().collect()
    }

    /// `engine` holds the validator's copy as `files` leave it.
    pub(super) fn run(
        &mut self,
        engine: &Engine,
        validator: &mut Validator,
        files: &[FileChange],
    ) -> Result<Rc<Run>> {
        let state = state_of(engine);
        if !self.runs.contains_key(&state) {
            let (run, _) = self.execute(engine, validator, files)?;
            self.runs.insert(state, Rc::new(run));
        }
        Ok(self.runs[&state].clone())
    }

    /// The run, and those of its findings that are not suppressed.
    fn execute(
        &self,
        engine: &Engine,
        validator: &mut Validator,
        files: &[FileChange],
    ) -> Result<(Run, Placed)> {
        let sources: Vec<_> = self.sources.iter().map(String::as_str).collect();
        let output = validator.analyze(self.analyzer, &sources, files)?;
        let paths = placement::path_index(engine, &[&output.root]);
        let mut run = Run { problems: output.problems, ..Run::default() };
        let mut live = Placed::default();
        for bytes in output.reports {
            let mut report = match Report::read(&bytes[..]) {
                Ok(report) => report,
                // A module without classes.
                Err(ReportError::NoAnalysis) => continue,
                Err(error) => {
                    let problems = vec![mask(&format!("its report cannot be used: {error}"))];
                    return Ok((Run { problems, ..Run::default() }, Placed::default()));
                }
            };
            let resolve = |path: &String| paths.resolve_under(&report.source_folders, path).ok();
            match &report.analysed_files {
                Some(listed) => {
                    run.analysed.extend(listed.iter().filter_map(resolve).map(str::to_owned))
                }
                None => run.analysed.extend(output.analysed.iter().cloned()),
            }
            let place = |report: &Report| {
                placement::place(engine, &paths, report, &self.kinds, |tool| Origin::Analyzer {
                    tool,
                })
            };
            for result in &mut report.results {
                self.analyzer.name().clone_into(&mut result.tool);
                let steps = result.trace.iter_mut().map(|step| &mut step.message);
                steps.chain([&mut result.message]).for_each(|text| *text = mask(text));
            }
            let placed = place(&report);
            report.results.retain_mut(|result| std::mem::take(&mut result.suppressed));
            run.findings.extend(placed.findings.iter().cloned().chain(place(&report).findings));
            live.findings.extend(placed.findings);
            live.unplaced.extend(placed.unplaced);
        }
        Ok((run, live))
    }
}

impl Run {
    pub(super) fn why_not_analysed(&self) -> String {
        match self.problems.is_empty() {
            true => "the build did not compile the sources in question".to_owned(),
            false => self.problems.join("\n"),
        }
    }
}

fn state_of(engine: &Engine) -> u64 {
    let mut hasher = DefaultHasher::new();
    engine.snapshot().sources().for_each(|source| (source.path(), source.text()).hash(&mut hasher));
    hasher.finish()
}
