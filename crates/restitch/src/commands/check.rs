use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use restitch_engine::Baseline;

use crate::args::{FindingArgs, FormatArgs};
use crate::console::{Console, count};
use crate::output::{self, text};
use crate::report::Report;
use crate::session::Setup;
use crate::{Status, apply, sources};

#[derive(Args)]
pub(crate) struct CheckArgs {
    /// Files or folders to report on; the whole project around them is read
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Record today's findings in this baseline file, and exit with 0
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    write_baseline: Option<PathBuf>,
    #[command(flatten)]
    findings: FindingArgs,
    #[command(flatten)]
    output: FormatArgs,
}

pub(crate) fn run(args: &CheckArgs, console: &Console) -> Result<Status> {
    let setup = Setup::new(&args.paths, args.findings.config.as_deref(), console)?;
    let session = setup.open()?;
    let no_baseline = args.findings.no_baseline || args.write_baseline.is_some();
    let found = sources::collect(&session, &FindingArgs { no_baseline, ..args.findings.clone() })?;
    let report = Report::new(&session, found);
    if let Some(path) = &args.write_baseline {
        let baseline = Baseline::write(session.engine.snapshot(), &report.findings())?;
        apply::replace(path, baseline.as_bytes())?;
        text::warn_of_gaps(&report);
        console.note(&format!(
            "Wrote {} to {}.",
            count(report.entries.len(), "finding"),
            path.display()
        ));
        return Ok(Status::Clean);
    }
    output::print(&report, args.output.format, || Ok(text::diagnostics(&report)))?;
    console.note(&text::summary(&report));
    // Freeing a large project's trees takes time, and the process is about to end.
    std::mem::forget(session.engine.clone());
    Ok(Status::clean_if(report.entries.is_empty()))
}
