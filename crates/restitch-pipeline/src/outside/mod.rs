//! The sources of findings other than the built-in analysis.

mod analyzer;
mod confirm;
mod crash;
mod profile;

use std::fs::File;
use std::path::{Path, PathBuf};

pub use analyzer::Driver;
use anyhow::{Context, Result, anyhow, bail, ensure};
pub use crash::CrashInput;
use restitch_core::{Finding, Origin, count};
use restitch_engine::Skipped;
use restitch_placement::{self as placement, Placed};
use restitch_reports::{Report, RuleKinds};
use restitch_validate::{Analyzer, Options};
use restitch_workspace::relative_path;

use crate::session::Session;

/// With no other source, the built-in analysis runs.
#[derive(Debug, Clone, Default)]
pub struct Sources {
    /// Whether it runs beside the others too.
    pub builtin: bool,
    pub reports: Vec<PathBuf>,
    pub crashes: Vec<CrashInput>,
    pub analyzers: Vec<Analyzer>,
    pub profiles: Vec<PathBuf>,
    /// The share of a profile, from 0 to 1, that makes a call a hot spot.
    pub min_share: Option<f64>,
    /// Where to draw the profiles.
    pub flame_graph: Option<PathBuf>,
    pub hot_lines: Vec<(PathBuf, u32)>,
}

impl Sources {
    pub(crate) fn wants_builtin(&self) -> bool {
        let no_files =
            self.reports.is_empty() && self.profiles.is_empty() && self.hot_lines.is_empty();
        self.builtin || no_files && self.crashes.is_empty() && self.analyzers.is_empty()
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

pub(crate) fn gather(session: &Session, sources: &Sources, options: &Options) -> Result<Gathered> {
    let mut gathered = Gathered::default();
    for (file, line) in &sources.hot_lines {
        let finding = named_line(session, file, *line);
        gathered
            .findings
            .push(finding.with_context(|| format!("cannot use --at {}:{line}", file.display()))?);
    }
    let kinds = || RuleKinds::builtin().extended(&session.setup.config.rule_kinds);
    for path in &sources.reports {
        gathered.add_file(session, "report", path, read_report(session, path, &kinds()));
    }
    if !sources.crashes.is_empty() {
        crash::gather(session, &sources.crashes, &mut gathered);
    }
    if !sources.profiles.is_empty() {
        profile::gather(session, sources, &mut gathered)?;
    }
    for &analyzer in &sources.analyzers {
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
    if report.on_other_pages > 0 {
        let (path, others) = (path.display(), count(report.on_other_pages, "more result"));
        let advice = "each page needs a --report of its own";
        session
            .setup
            .observer
            .warn(&format!("{path} is one page, and there are {others}; {advice}"));
    }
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
