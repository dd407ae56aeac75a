//! Runs outside analyzers in the scratch copy, and hands back their reports unread.

mod infer;
mod roslyn;
mod spotbugs;

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

use restitch_core::Language;

use crate::baseline::Workbench;
use crate::process::{Command, Output, find_program};
use crate::scratch::Layout;
use crate::steps::Step;
use crate::{Error, advice, excerpt};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Analyzer {
    Infer,
    InferSharp,
    SpotBugs,
    Roslyn,
}

impl Analyzer {
    pub const ALL: [Self; 4] = [Self::Infer, Self::InferSharp, Self::SpotBugs, Self::Roslyn];

    pub fn name(self) -> &'static str {
        match self {
            Self::Infer => "Infer",
            Self::InferSharp => "InferSharp",
            Self::SpotBugs => "SpotBugs",
            Self::Roslyn => "Roslyn",
        }
    }

    pub fn language(self) -> Language {
        match self {
            Self::Infer | Self::SpotBugs => Language::Java,
            Self::InferSharp | Self::Roslyn => Language::CSharp,
        }
    }

    /// The program that runs it, or else what to install.
    pub fn program(self) -> Result<PathBuf, &'static str> {
        let (names, advice): (&[_], _) = match self {
            Self::Infer => (&["infer"], "put `infer` on PATH"),
            Self::InferSharp => {
                (&["run_infersharp.sh"], "put the folder of `run_infersharp.sh` on PATH")
            }
            Self::SpotBugs => {
                (&["spotbugs", "mvn"], "put `spotbugs`, or `mvn` to fetch it, on PATH")
            }
            Self::Roslyn => (&["dotnet"], "put the .NET SDK's `dotnet` on PATH"),
        };
        names.iter().find_map(|name| find_program(name)).ok_or(advice)
    }

    fn installed(self) -> Result<PathBuf, Failure> {
        let missing = |advice| format!("{} is not installed: {advice}", self.name());
        self.program().map_err(missing).map_err(Failure::Tool)
    }
}

/// What one run of an analyzer left.
#[derive(Debug, Default)]
pub struct AnalyzerRun {
    /// As written, since masking could spoil their paths: [`crate::mask`] what is read from them.
    pub reports: Vec<Vec<u8>>,
    /// Where the project's root lay, for the absolute paths in the reports.
    pub root: PathBuf,
    /// Those of the given sources that were built for the analyzer. Its silence on any other
    /// means nothing.
    pub analysed: BTreeSet<String>,
    /// Why parts of the project, or all of it, were not analysed.
    pub problems: Vec<String>,
}

/// Why one part of the project was not analysed.
enum Failure {
    /// A smaller part may still build.
    Build(Output),
    Tool(String),
    Fatal(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Tool(error.to_string())
    }
}

struct Results {
    reports: Vec<Vec<u8>>,
    /// The files that the compiler read, where it tells.
    compiled: Option<BTreeSet<PathBuf>>,
}

/// One analyzer's run on one build step.
struct Job<'a> {
    bench: &'a Workbench,
    step: &'a dyn Step,
    /// An empty folder outside the tree, so that no earlier report can pass for this run's.
    folder: PathBuf,
}

pub(crate) fn run(
    bench: &Workbench,
    analyzer: Analyzer,
    sources: &[&str],
) -> Result<AnalyzerRun, Error> {
    let located = sources.iter().map(|path| bench.scratch.locate(path));
    let located = located.collect::<Result<Vec<_>, _>>()?;
    let mut run = AnalyzerRun { root: bench.scratch.layout.root.clone(), ..AnalyzerRun::default() };
    let (mut queue, mut seen) = (VecDeque::from(bench.steps(&located)), HashSet::new());
    while let Some(step) = queue.pop_front() {
        if !seen.insert(step.name()) {
            continue;
        }
        bench.options.report(&format!("running {} on {}", analyzer.name(), step.name()));
        match Job::start(bench, &*step).and_then(|job| job.analyse(analyzer)) {
            Ok(Results { reports, compiled }) => {
                let is_analysed = |file: &Path| match &compiled {
                    Some(compiled) => compiled.contains(file),
                    None => step.covers(file),
                };
                let analysed = sources.iter().zip(&located).filter(|(_, file)| is_analysed(file));
                run.analysed.extend(analysed.map(|(path, _)| (*path).to_owned()));
                run.reports.extend(reports);
            }
            Err(Failure::Build(output)) => {
                let smaller = step.fallbacks(&output.text());
                if smaller.iter().all(|step| seen.contains(&step.name())) {
                    let (errors, advice) =
                        (excerpt::of(&output), advice::for_failed_build(&output));
                    run.problems
                        .push(format!("building {} failed\n{errors}\n{advice}", step.name()));
                }
                queue.extend(smaller);
            }
            Err(Failure::Tool(problem)) => run.problems.push(problem),
            Err(Failure::Fatal(error)) => return Err(error),
        }
    }
    run.problems.dedup();
    Ok(run)
}

impl<'a> Job<'a> {
    fn start(bench: &'a Workbench, step: &'a dyn Step) -> Result<Self, Failure> {
        let folder = bench.scratch.layout.work.join("analyzer");
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        Ok(Self { bench, step, folder })
    }

    fn analyse(&self, analyzer: Analyzer) -> Result<Results, Failure> {
        match analyzer {
            Analyzer::Infer => infer::java(self),
            Analyzer::InferSharp => infer::csharp(self),
            Analyzer::SpotBugs => spotbugs::run(self),
            Analyzer::Roslyn => roslyn::run(self),
        }
    }

    fn layout(&self) -> &Layout {
        &self.bench.scratch.layout
    }

    fn build(&self, command: Command) -> Result<Output, Failure> {
        let output = self.execute(command)?;
        if output.success() { Ok(output) } else { Err(Failure::Build(output)) }
    }

    fn run_tool(&self, name: &str, command: Command) -> Result<Output, Failure> {
        let output = self.execute(command)?;
        match output.success() {
            true => Ok(output),
            false => Err(Failure::Tool(format!("{name} failed: {}", excerpt::of(&output)))),
        }
    }

    fn execute(&self, command: Command) -> Result<Output, Failure> {
        self.bench.scratch.run(command, self.bench.options.time_limit).map_err(Failure::Fatal)
    }

    fn nothing_analysed(&self, cause: &str) -> Failure {
        Failure::Tool(format!("nothing was analysed in {}: {cause}", self.step.name()))
    }

    fn results(&self, reports: &[PathBuf]) -> Result<Results, Failure> {
        if reports.is_empty() || !reports.iter().all(|report| report.is_file()) {
            return Err(self.nothing_analysed("no report was written"));
        }
        let reports = reports.iter().map(fs::read).collect::<Result<_, _>>()?;
        Ok(Results { reports, compiled: None })
    }
}
