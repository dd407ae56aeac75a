//! The commands, and the groups of flags that several share. A command's own are in its file.

use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};
use restitch_core::Kind;
use restitch_validate::Level;

use crate::commands;
use crate::model::ModelArgs;
use crate::outside::SourceArgs;

const EXAMPLES: &str = "\
Examples:
  restitch check                    List the findings in this project; runs nothing
  restitch fix                      Print patches that passed its build and tests
  restitch fix --apply              Write the safe ones
  restitch fix --validate analysis  Print patches at once, without a build

Exit status: 0 if nothing is found or left, 1 if something is, 2 if the run failed.";

/// Finds null dereferences, resource leaks, data races and slow API use in Java and C#, repairs
/// them, and proves each patch.
#[derive(Parser)]
#[command(name = "restitch", version, max_term_width = 100, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// When to use colour
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        default_value = "auto",
        help_heading = "Output"
    )]
    pub(crate) color: ColorChoice,
    /// Print no progress and no summary
    #[arg(long, short, global = true, help_heading = "Output")]
    pub(crate) quiet: bool,
    /// How many threads to use [default: one for each core]
    #[arg(long, short, global = true, value_name = "N")]
    pub(crate) jobs: Option<NonZeroU16>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List findings; exit with 1 if there are any
    Check(commands::check::CheckArgs),
    /// Print validated patches as one diff; exit with 1 if findings are left in the tree
    Fix(commands::fix::FixArgs),
    /// Put anyone's patch through the gates; exit with 0 if it removes a finding and passes
    Verify(commands::verify::VerifyArgs),
    /// Print what a model would be sent for each finding
    Prompt(commands::prompt::PromptCommandArgs),
    /// Fill and search the knowledge base of fixes
    Kb(commands::kb::KbArgs),
    /// Repair the findings that a branch introduces, and post them on its pull request
    Review(commands::review::ReviewArgs),
    /// Measure rewrites or a model on past fixes, as the InferFix and RAPGen papers do
    Eval(commands::eval::EvalArgs),
    /// Serve findings, prompts, patches and the gates to a coding agent over stdio
    Mcp(commands::mcp::McpArgs),
    /// List the rules, or print the page of one
    Rules(commands::rules::RulesArgs),
    /// Show what is installed, what is missing, and how a project is read
    Doctor(commands::doctor::DoctorArgs),
    /// Print a completion script for a shell
    Completions(commands::completions::CompletionsArgs),
}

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
    /// Leave out the findings that this baseline file lists
    #[arg(long, value_name = "FILE")]
    pub(crate) baseline: Option<PathBuf>,
    /// Do not use the baseline that restitch.toml names
    #[arg(long, conflicts_with = "baseline")]
    pub(crate) no_baseline: bool,
    /// Read this file in place of the nearest restitch.toml
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) sources: SourceArgs,
}

#[derive(Args, Debug, Clone, Default)]
#[command(next_help_heading = "Validation")]
pub(crate) struct ValidateArgs {
    /// The last gate that a patch must pass [default: test]
    #[arg(long, value_name = "GATE", value_parser = level_parser())]
    pub(crate) validate: Option<Level>,
    /// Build with this shell command in place of the detected tool
    #[arg(long, value_name = "COMMAND")]
    pub(crate) build_command: Option<String>,
    /// Test with this shell command in place of the detected tool
    #[arg(long, value_name = "COMMAND")]
    pub(crate) test_command: Option<String>,
    /// Keep a performance patch only if it makes this shell command faster
    #[arg(long, value_name = "COMMAND")]
    pub(crate) bench_command: Option<String>,
    /// The time limit of each build, test or benchmark run [default: 1200]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) time_limit: Option<u32>,
}

/// The flags of `fix`, which `review` takes too.
#[derive(Args)]
pub(crate) struct PipelineArgs {
    #[command(flatten)]
    pub(crate) findings: FindingArgs,
    #[command(flatten)]
    pub(crate) validation: ValidateArgs,
    #[command(flatten)]
    pub(crate) repair: RepairArgs,
    #[command(flatten)]
    pub(crate) output: FormatArgs,
}

/// How patches are made.
#[derive(Args, Debug, Clone, Default)]
#[command(next_help_heading = "Repair")]
pub(crate) struct RepairArgs {
    /// Keep up to N validated patches for each finding; the diff holds the first [default: 1]
    #[arg(long, value_name = "N")]
    pub(crate) candidates: Option<NonZeroU16>,
    #[command(flatten)]
    pub(crate) model: ModelArgs,
}

#[derive(Args, Debug, Clone, Copy)]
pub(crate) struct FormatArgs {
    /// How to print the results
    #[arg(long, default_value = "text", help_heading = "Output")]
    pub(crate) format: Format,
}

#[derive(ValueEnum, Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    Json,
    Sarif,
    Html,
}

/// For results that are not findings.
#[derive(Args, Debug, Clone, Copy)]
pub(crate) struct PlainFormatArgs {
    /// How to print the results
    #[arg(long, default_value = "text", help_heading = "Output")]
    pub(crate) format: PlainFormat,
}

#[derive(ValueEnum, Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PlainFormat {
    Text,
    Json,
}

pub(crate) fn kind_parser() -> impl TypedValueParser<Value = Kind> {
    let names = PossibleValuesParser::new(Kind::ALL.map(Kind::name));
    names.try_map(|name| Kind::from_name(&name).ok_or("no such kind"))
}

fn level_parser() -> impl TypedValueParser<Value = Level> {
    PossibleValuesParser::new(["analysis", "build", "test"]).try_map(|name| name.parse::<Level>())
}
