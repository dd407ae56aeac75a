//! The commands, and the groups of flags that several share. A command's own are in its file.

mod cache;
mod findings;
mod knowledge;
mod model;

use std::num::NonZeroU16;
use std::time::Duration;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};
use restitch_core::Kind;
use restitch_pipeline::{Repairer, Session, Setup};
use restitch_validate::{Level, Options};

pub(crate) use self::cache::CacheArgs;
pub(crate) use self::findings::FindingArgs;
pub(crate) use self::knowledge::{KnowledgeArgs, RetrievalArgs};
pub(crate) use self::model::{ClientArgs, ModelArgs, PromptArgs};
use crate::commands;
use crate::console::Console;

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
    /// Neither read nor write the cache of analyses, of a model's answers and of verdicts
    #[arg(long, global = true)]
    no_cache: bool,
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
    /// Serve findings and quick fixes to an editor over stdio; runs no build
    Lsp(commands::lsp::LspArgs),
    /// List the rules, or print the page of one
    Rules(commands::rules::RulesArgs),
    /// Show what is installed, what is missing, and how a project is read
    Doctor(commands::doctor::DoctorArgs),
    /// Print a completion script for a shell
    Completions(commands::completions::CompletionsArgs),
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
    /// Format patches with this shell command in place of the build's formatter; "" for none
    #[arg(long, value_name = "COMMAND")]
    pub(crate) format_command: Option<String>,
    /// Run the code before and after each patch on made-up input, in a sandbox
    #[arg(long)]
    pub(crate) prove: bool,
    /// The time limit of each build, test or benchmark run [default: 1200]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) time_limit: Option<u32>,
}

impl ValidateArgs {
    /// The flags, with the configuration for those that were not given.
    pub(crate) fn options(&self, setup: &Setup) -> Options {
        let configured = setup.validation();
        let time_limit = self.time_limit.map(|seconds| Duration::from_secs(seconds.into()));
        Options {
            level: self.validate.unwrap_or(configured.level),
            build_command: self.build_command.clone().or(configured.build_command),
            test_command: self.test_command.clone().or(configured.test_command),
            bench_command: self.bench_command.clone().or(configured.bench_command),
            format_command: self.format_command.clone().or(configured.format_command),
            prove: self.prove,
            time_limit: time_limit.unwrap_or(configured.time_limit),
            ..configured
        }
    }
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
    /// Add each witness to its patch, as a test in the project's own framework
    #[arg(long, requires = "prove")]
    pub(crate) keep_tests: bool,
    #[command(flatten)]
    pub(crate) model: ModelArgs,
}

impl RepairArgs {
    pub(crate) fn repairer<'a>(
        &self,
        session: &'a Session<'a>,
        options: Options,
        console: &Console,
    ) -> Result<Repairer<'a>> {
        let mut repairer = Repairer::new(session, options)?;
        repairer.candidates = self.candidates.map_or(1, |wanted| wanted.get().into());
        if self.keep_tests {
            repairer.keep_tests();
        }
        let generators = self.model.generators()?;
        repairer.rewrites = generators.rewrites;
        if let Some(source) = generators.source {
            let prompter = self.model.prompt.prompter(console)?;
            repairer.add_model(prompter, source, self.model.feedback_rounds);
        }
        Ok(repairer)
    }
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
    Concise,
    Msbuild,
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

pub(crate) fn number_up_to(text: &str, most: f64) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| (0.0..=most).contains(number));
    number.ok_or_else(|| format!("give a number from 0 to {most}"))
}
