use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use restitch_core::{Check, Safety, count};
use restitch_pipeline::model::triage;
use restitch_pipeline::write::{Committer, Decision, Writing};
use restitch_pipeline::{Landing, Repair, Report, collect, write};
use restitch_validate::{Level, Options};

use crate::Status;
use crate::args::{Format, PipelineArgs};
use crate::console::Console;
use crate::interactive::Dialogue;
use crate::output::{self, text};

#[derive(Args)]
pub(crate) struct FixArgs {
    /// Files or folders to repair; the whole project around them is read
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Write the accepted patches into the files
    #[arg(long)]
    apply: bool,
    /// Show each patch with its evidence, to take, skip or suppress; writes those taken
    #[arg(long, short)]
    interactive: bool,
    /// Write the accepted patches, and make a git commit of each
    #[arg(long)]
    commit: bool,
    /// What --apply writes: safe patches, or those that need review too [default: safe; review with --interactive]
    #[arg(long, value_name = "GRADE", value_parser = safety_parser())]
    accept: Option<Safety>,
    /// Have the model judge the leads and the doubtful findings first
    #[arg(long)]
    triage: bool,
    #[command(flatten)]
    pipeline: PipelineArgs,
}

pub(crate) fn run(args: &FixArgs, console: &Console) -> Result<Status> {
    let PipelineArgs { findings, validation, repair, output } = &args.pipeline;
    let setup = findings.setup(&args.paths, console)?;
    let committer = args.commit.then(|| Committer::new(&setup)).transpose()?;
    let session = setup.open()?;
    let options =
        Options { cache: repair.model.client.cache("verdicts"), ..validation.options(&setup) };
    let mut found = collect(&session, &findings.query(), &options)?;
    let need_build = options.level != Level::Analysis;
    let writes = args.apply || args.commit || args.interactive;
    let offered = args.interactive.then_some(Safety::Review);
    let accept = args.accept.or(offered).or(setup.config.accept).unwrap_or(Safety::Safe);

    let mut repairer = repair.repairer(&session, options, console)?;
    if args.triage {
        let model = repairer
            .model
            .as_deref()
            .context("--triage needs --model or a batch file, and --generator auto or model")?;
        triage(&session, &findings.query(), &mut found, model)?;
    }
    // Without --apply too, so that a later run with it finds its verdicts in the cache.
    repairer.safe_apart = true;
    let (mut report, outcome) = repairer.mend(found)?;
    // The patches are printed even if writing them fails.
    let mut dialogue = Dialogue::new(console);
    let mut decide = |report: &Report, landing: &Landing| match args.interactive {
        true => dialogue.decide(report, landing),
        false => Ok(Decision::Take),
    };
    let writing = Writing { accept, need_build, committer, decide: &mut decide };
    let written = if writes { write::apply(&mut report, &outcome, writing) } else { Ok(()) };

    output::print(&report, output.format, console, || match args.interactive {
        true => Ok(Vec::new()),
        false => output::diff::whole(&report, &outcome, console),
    })?;
    if output.format == Format::Text {
        text::show_unfixed(&report, console);
    }
    text::show_dismissed(&report, console);
    console.note(&summary(&report, writes, accept, need_build));
    written?;
    let applied = repairs(&report).filter(|it| it.applied).count();
    Ok(Status::clean_if(applied == report.entries.len() && !outcome.has_uncovered()))
}

fn repairs<'a>(report: &'a Report) -> impl Iterator<Item = &'a Repair> {
    report.entries.iter().filter_map(|entry| entry.repair.as_ref())
}

/// What became of the findings, and what the user can do next.
fn summary(report: &Report, apply: bool, accept: Safety, need_build: bool) -> String {
    if report.entries.is_empty() {
        return text::summary(report);
    }
    let tally = |wanted: &dyn Fn(&Repair) -> bool| repairs(report).filter(|it| wanted(it)).count();
    let (safe, review) =
        (tally(&|it| it.fix.safety == Safety::Safe), tally(&|it| it.fix.safety == Safety::Review));
    let declined = report.entries.len() - safe - review;
    let unbuilt = tally(&|it| need_build && it.evidence.build != Check::Passed);
    let any_writable = unbuilt < safe + review;
    let mut lines = vec![
        text::summary(report),
        format!("Patches: {safe} safe, {review} to review; {declined} not fixed."),
    ];
    if apply {
        lines.push(format!("Wrote the patches for {}.", count(tally(&|it| it.applied), "finding")));
    } else if safe > 0 && any_writable {
        lines.push("--apply writes the safe ones.".to_owned());
    }
    if review > 0 && any_writable && !(apply && accept == Safety::Review) {
        lines.push("--apply --accept review also writes those that need review.".to_owned());
    }
    if unbuilt > 0 {
        lines.push(format!(
            "{} could not be built, for the reason above. Give a --build-command that works, or \
             --validate analysis to let --apply write them unbuilt.",
            count(unbuilt, "patch")
        ));
    }
    if !report.diffs_start_here() {
        lines
            .push(format!("The diff applies in {}.", report.session.setup.layout.root().display()));
    }
    lines.iter().map(|line| format!("\n{line}")).collect()
}

fn safety_parser() -> impl TypedValueParser<Value = Safety> {
    let names = PossibleValuesParser::new(["safe", "review"]);
    names.map(|name| if name == "safe" { Safety::Safe } else { Safety::Review })
}
