use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use restitch_core::count;
use restitch_pipeline::model::triage;
use restitch_pipeline::{Report, collect, write};

use crate::Status;
use crate::args::{ClientArgs, FindingArgs, FormatArgs};
use crate::console::Console;
use crate::output::{self, text};

#[derive(Args)]
pub(crate) struct CheckArgs {
    /// Files or folders to report on; the whole project around them is read
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Record today's findings in this baseline file, and exit with 0
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,
    /// Have a model judge the leads and the doubtful findings
    #[arg(long, conflicts_with = "write_baseline")]
    triage: bool,
    #[command(flatten)]
    findings: FindingArgs,
    #[command(flatten)]
    model: ClientArgs,
    #[command(flatten)]
    output: FormatArgs,
}

pub(crate) fn run(args: &CheckArgs, console: &Console) -> Result<Status> {
    let has_model = args.model.names_a_source();
    ensure!(has_model || !args.triage, "--triage needs --model or a batch file");
    ensure!(args.triage || !has_model, "check asks a model only with --triage");
    let model = args.model.source(None)?;
    let setup = args.findings.setup(&args.paths, console)?;
    let session = setup.open()?;
    let mut query = args.findings.query();
    if args.write_baseline.is_some() {
        query = query.without_baseline();
    }
    let mut found = collect(&session, &query, &setup.validation())?;
    if let Some(model) = &model {
        triage(&session, &query, &mut found, model)?;
        model.finish(console)?;
    }
    let report = Report::new(&session, found);
    if let Some(path) = &args.write_baseline {
        let kept = write::baseline(path, &report, &query)?;
        text::warn_of_gaps(&report, console);
        let kept = (kept > 0).then(|| format!(", and kept {kept} that this run did not look for"));
        console.note(&format!(
            "Wrote {} to {}{}.",
            count(report.entries.len(), "finding"),
            path.display(),
            kept.unwrap_or_default()
        ));
        return Ok(Status::Clean);
    }
    output::print(&report, args.output.format, console, || {
        Ok(text::diagnostics(&report, console))
    })?;
    text::show_dismissed(&report, console);
    console.note(&text::summary(&report));
    // Freeing a large project's trees takes time, and the process is about to end.
    std::mem::forget(session.engine.clone());
    Ok(Status::clean_if(report.entries.is_empty()))
}
