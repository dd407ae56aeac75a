use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use restitch_forge::PullRequest;
use restitch_pipeline::Session;
use restitch_pipeline::review::{Branch, Git, saved};
use restitch_pipeline::write::Artifact;
use restitch_workspace::Layout;

use crate::args::PipelineArgs;
use crate::console::Console;
use crate::deliver::deliver;
use crate::{Status, output};

#[derive(Args)]
pub(crate) struct ReviewArgs {
    /// Files or folders to review; the whole project around them is read
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// What the branch is to be merged into [default: the pull request's target]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The branch's last commit [default: the pull request's, or HEAD]
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// Review what is staged for a commit, against HEAD, and post nothing
    #[arg(long, conflicts_with_all = ["head", "save", "open_pr"])]
    staged: bool,
    /// Print the review, and post nothing
    #[arg(long)]
    dry_run: bool,
    /// Write the review to this file in place of posting it; needs no token
    #[arg(long, value_name = "FILE", conflicts_with = "open_pr")]
    save: Option<PathBuf>,
    /// Post a saved review; reads no project and runs nothing
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["paths", "base", "head", "staged", "save", "label"])]
    #[arg(conflicts_with_all = ["format", "kind", "rule", "only", "min_confidence", "ValidateArgs"])]
    post: Option<PathBuf>,
    /// Also offer each validated patch as a pull request into the branch
    #[arg(long)]
    open_pr: bool,
    /// Keep this job's comments apart from those of another on the same paths and rules
    #[arg(long, value_name = "NAME")]
    label: Option<String>,
    /// Ask the model for patches only, not for verdicts on leads and doubtful findings
    #[arg(long)]
    no_triage: bool,
    #[command(flatten)]
    pipeline: PipelineArgs,
}

pub(crate) fn run(args: &ReviewArgs, console: &Console) -> Result<Status> {
    let request = PullRequest::detect(&|name| env::var(name).ok());
    if let Some(path) = &args.post {
        let review = saved::read(path)?;
        output::review::print_saved(&review, console)?;
        if !args.dry_run {
            deliver(&request.context("cannot post the review")?, &review, args.open_pr, console)?;
        }
        return Ok(Status::clean_if(review.introduced.is_empty()));
    }

    if let Some(path) = &args.save {
        Artifact::SavedReview.existing(path)?;
    }
    let layout = Layout::find(&args.paths)?;
    let git = Git::new(&layout)?;
    let revisions = match args.staged {
        true => git.staged(args.base.as_deref())?,
        false => {
            git.branch(args.base.as_deref(), args.head.as_deref(), request.as_ref().ok(), console)?
        }
    };
    let PipelineArgs { findings, validation, repair, output: format } = &args.pipeline;
    let mut branch =
        Branch::new(layout, revisions, findings.config.as_deref(), console.observer())?;
    branch.setup.cache = findings.cache.analyses();
    let session = branch.open()?;
    let options = branch.validation(validation.options(&branch.setup));
    let repairer = repair.repairer(&session, options.clone(), console)?;
    let reviewed =
        branch.review(&session, &findings.query(), &options, repairer, !args.no_triage)?;
    output::review::print(&reviewed, format.format, console)?;

    let review = || saved::assemble(&reviewed, selection(args, &session));
    match (&args.save, request) {
        (Some(path), _) => Artifact::SavedReview.write(path, &serde_json::to_vec(&review()?)?)?,
        _ if args.dry_run || args.staged => {}
        (_, Err(error @ restitch_forge::CiError::NoRunner)) => {
            console.warn(&format!("nothing was posted: {error}; --dry-run silences this"));
        }
        (_, request) => {
            deliver(
                &request.context("cannot post the review")?,
                &review()?,
                args.open_pr,
                console,
            )?;
        }
    }
    let status = Status::clean_if(reviewed.report.entries.is_empty());
    // Freeing a large project's trees takes time, and the process is about to end.
    std::mem::forget((reviewed, session.engine.clone()));
    Ok(status)
}

/// What sets this job's comments apart. It is digested into them, so its form must not change.
fn selection(args: &ReviewArgs, session: &Session) -> String {
    let layout = &session.setup.layout;
    let top = layout.repository().unwrap_or(layout.root());
    let paths = layout.selected().iter().map(|path| restitch_workspace::relative_path(top, path));
    let findings = &args.pipeline.findings;
    let kinds = findings.kind.iter().map(|kind| kind.name().to_owned());
    let names = findings.rule.iter().chain(&findings.only).chain(&args.label).cloned();
    let mut parts: Vec<_> = paths.chain(kinds).chain(names).collect();
    parts.sort();
    parts.join("\n")
}
