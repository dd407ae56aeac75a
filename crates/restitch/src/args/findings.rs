use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::PossibleValuesParser;
use restitch_core::Kind;
use restitch_pipeline::{BaselineChoice, Query, Setup, Sources};
use restitch_validate::Analyzer;

use super::{kind_parser, number_up_to};
use crate::console::Console;

const BUILTIN: &str = "builtin";
const ANALYZERS: [&str; 5] = [BUILTIN, "infer", "infersharp", "spotbugs", "roslyn"];

/// Where findings come from, and which of them count.
#[derive(Args, Debug, Clone, Default)]
#[command(next_help_heading = "Findings")]
pub(crate) struct FindingArgs {
    /// Only findings of these kinds
    #[arg(long, value_delimiter = ',', value_parser = kind_parser())]
    pub(crate) kind: Vec<Kind>,
    /// Only findings of these rules
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub(crate) rule: Vec<String>,
    /// Only the findings with these fingerprints
    #[arg(long, value_name = "FINGERPRINT", value_delimiter = ',')]
    pub(crate) only: Vec<String>,
    /// Only findings with this confidence, from 0 to 1; leads start at 0.05 [default: 0.5]
    #[arg(long, value_name = "N", value_parser = |text: &str| number_up_to(text, 1.0))]
    min_confidence: Option<f64>,
    /// Leave out the findings that this baseline file lists
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Do not use the baseline that restitch.toml names
    #[arg(long, conflicts_with = "baseline")]
    no_baseline: bool,
    /// Read this file in place of the nearest restitch.toml
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) cache: super::CacheArgs,
    #[command(flatten)]
    sources: SourceArgs,
}

#[derive(Args, Debug, Clone, Default)]
#[command(next_help_heading = "Sources of findings (default: the built-in analysis)")]
struct SourceArgs {
    /// Read an analyzer's report: Infer's JSON, SARIF, Sonar's issues or SpotBugs XML
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
    /// Read stack traces, bare or in a log or test report; `-` reads standard input
    #[arg(long, value_name = "FILE")]
    crash: Vec<PathBuf>,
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

impl FindingArgs {
    /// The project around `paths`, with its settings.
    pub(crate) fn setup(&self, paths: &[PathBuf], console: &Console) -> Result<Setup> {
        let mut setup = Setup::new(paths, self.config.as_deref(), console.observer())?;
        setup.cache = self.cache.analyses();
        Ok(setup)
    }

    pub(crate) fn reads_standard_input(&self) -> bool {
        self.sources.crash.iter().any(|path| path == "-")
    }

    pub(crate) fn query(&self) -> Query {
        let baseline = match &self.baseline {
            Some(path) => BaselineChoice::File(path.clone()),
            None if self.no_baseline => BaselineChoice::None,
            None => BaselineChoice::Configured,
        };
        Query {
            sources: self.sources.clone().into(),
            kinds: self.kind.clone(),
            rules: self.rule.clone(),
            fingerprints: self.only.clone(),
            min_confidence: self.min_confidence,
            baseline,
        }
    }
}

impl From<SourceArgs> for Sources {
    fn from(args: SourceArgs) -> Self {
        let is_named = |name: &str| args.analyzer.iter().any(|it| it.eq_ignore_ascii_case(name));
        Self {
            builtin: is_named(BUILTIN),
            analyzers: Analyzer::ALL.into_iter().filter(|it| is_named(it.name())).collect(),
            reports: args.report,
            crashes: args.crash.into_iter().map(Into::into).collect(),
            profiles: args.profile,
            min_share: args.min_share,
            flame_graph: args.flame_graph,
            hot_lines: args.at,
        }
    }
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
