//! The sources of findings other than the built-in analysis.

mod analyzer;
mod confirm;
mod profile;

use std::fs::File;
use std::path::{Path, PathBuf};

pub(crate) use analyzer::Driver;
use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use restitch_core::{Finding, Origin};
use restitch_engine::Skipped;
use restitch_placement::{self as placement, Placed};
use restitch_reports::{Report, RuleKinds};
use restitch_validate::{Analyzer, Options};
use restitch_workspace::relative_path;

use crate::session::Session;

const BUILTIN: &str = "builtin";
const ANALYZERS: [&str; 5] = [BUILTIN, "infer", "infersharp", "spotbugs", "roslyn"];

#[derive(Args, Debug, Clone, Default)]
#[command(next_help_heading = "Sources of findings (default: the built-in analysis)")]
pub(crate) struct SourceArgs {
    /// Read an analyzer's report: Infer's JSON, SARIF or SpotBugs XML
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
    /// Run this analyzer, and again to confirm each patch
    #[arg(long, value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(ANALYZERS))]
    analyzer: Vec<String>,
    /// Read a profile for hot spots: .nettrace, JFR, speedscope or folded stacks
    #[arg(long, value_name = "FILE")]
    profile: Vec<PathBuf>,
    /// The share of a profile that makes a call a hot spot [default: 5]
    #[arg(long, value_name = "PERCENT", requires = "profile", value_parser = parse_percent)]
    min_share: Option<f64>,
    /// Write the profiles as a flame graph in SVG, with the hot spots marked
    #[arg(long, value_name = "FILE", requires = "profile")]
    flame_graph: Option<PathBuf>,
    /// Treat this line as hot
    #[arg(long, value_name = "FILE:LINE", value_parser = parse_line)]
    at: Vec<(PathBuf, u32)>,
}

impl SourceArgs {
    pub(crate) fn wants_builtin(&self) -> bool {
        let no_files = self.report.is_empty() && self.profile.is_empty() && self.at.is_empty();
        no_files && self.analyzer.is_empty() || self.names(BUILTIN)
    }

    fn names(&self, analyzer: &str) -> bool {
        self.analyzer.iter().any(|name| name.eq_ignore_ascii_case(analyzer))
    }
}

#[derive(Default)]
pub(crate) struct Gathered {
    /// Neither merged nor admitted yet.
    pub(crate) findings: Vec<Finding>,
    pub(crate) skipped: Vec<Skipped>,
    pub(crate) drivers: Vec<Driver>,
    /// The sources that gave nothing. Each costs only itself, unless nothing else is found.
    failures: Vec<(String, anyhow::Error)>,
}

pub(crate) fn gather(session: &Session, args: &SourceArgs, options: &Options) -> Result<Gathered> {
    let mut gathered = Gathered::default();
    for (file, line) in &args.at {
        let finding = named_line(session, file, *line);
        gathered
            .findings
            .push(finding.with_context(|| format!("cannot use --at {}:{line}", file.display()))?);
    }
    let kinds = || RuleKinds::builtin().extended(&session.setup.config.rule_kinds);
    for path in &args.report {
        gathered.add_file(session, "report", path, read_report(session, path, &kinds()));
    }
    if !args.profile.is_empty() {
        profile::gather(session, args, &mut gathered)?;
    }
    for analyzer in Analyzer::ALL.into_iter().filter(|analyzer| args.names(analyzer.name())) {
        match Driver::start(session, analyzer, kinds(), options)? {
            Ok((driver, placed)) => {
                gathered.add(placed);
                gathered.drivers.push(driver);
            }
            Err(problem) => {
                let error =
                    anyhow!(problem).context(format!("{} gave no results", analyzer.name()));
                gathered.failures.push((".".to_owned(), error));
            }
        }
    }
    Ok(gathered)
}

impl Gathered {
    /// With nothing found, a failed source must not pass for a clean project.
    pub(crate) fn settle_failures(&mut self, any_found: bool) -> Result<()> {
        let describe = |(file, error): &(String, _)| Skipped {
            file: file.clone(),
            reason: format!("{error:#}"),
        };
        let failures: Vec<_> = self.failures.iter().map(describe).collect();
        if !any_found && !failures.is_empty() {
            bail!(failures.into_iter().map(|it| it.reason).collect::<Vec<_>>().join("\n"));
        }
        self.skipped.extend(failures);
        self.skipped.sort();
        self.skipped.dedup();
        Ok(())
    }

    fn add(&mut self, placed: Placed) {
        self.findings.extend(placed.findings);
        self.skipped.extend(placed.unplaced);
    }

    fn add_file(&mut self, session: &Session, noun: &str, path: &Path, placed: Result<Placed>) {
        match placed.and_then(fits_project) {
            Ok(placed) => self.add(placed),
            Err(error) => {
                let error = error.context(format!("cannot use the {noun} {}", path.display()));
                self.failures.push((from_root(session, path), error));
            }
        }
    }
}

fn read_report(session: &Session, path: &Path, kinds: &RuleKinds) -> Result<Placed> {
    let file = File::open(path)?;
    ensure!(file.metadata()?.len() <= Report::MAX_BYTES, restitch_reports::ReportError::TooLarge);
    let (engine, report) = (&session.engine, Report::read(file)?);
    let paths = placement::path_index(engine, &[session.setup.layout.root()]);
    Ok(placement::place(engine, &paths, &report, kinds, |tool| Origin::Report { tool }))
}

fn fits_project(placed: Placed) -> Result<Placed> {
    match placed.unplaced.first().filter(|_| placed.findings.is_empty()) {
        Some(Skipped { file, reason }) => {
            bail!("nothing in it fits this project ({file}: {reason})")
        }
        None => Ok(placed),
    }
}

/// `file` starts at the current folder, or else is the end of one source's path.
fn named_line(session: &Session, file: &Path, line: u32) -> Result<Finding> {
    let (engine, layout) = (&session.engine, &session.setup.layout);
    let path = match file.exists() || file.is_absolute() {
        true => from_root(session, file),
        false => placement::path_index(engine, &[]).resolve(&file.to_string_lossy())?.to_owned(),
    };
    let finding = placement::hot_line(engine, &path, line)?;
    ensure!(layout.selects(&path), "the file is not under the paths that were given");
    Ok(finding)
}

fn from_root(session: &Session, path: &Path) -> String {
    let absolute = dunce::canonicalize(path).or_else(|_| std::path::absolute(path));
    relative_path(session.setup.layout.root(), absolute.as_deref().unwrap_or(path))
}

fn parse_line(text: &str) -> Result<(PathBuf, u32), &'static str> {
    let parts =
        text.rsplit_once(':').and_then(|(file, line)| Some((file.into(), line.parse().ok()?)));
    parts
        .filter(|&(_, line)| line > 0)
        .ok_or("expected a file and a line from 1, as in src/Cart.java:42")
}

/// Gives a share from 0 to 1.
fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|it| (0.0..=100.0).contains(it));
    percent.map(|percent: f64| percent / 100.0).ok_or("expected a percentage from 0 to 100")
}
