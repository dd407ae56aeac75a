use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::args::{FindingArgs, FormatArgs};
use crate::console::{Console, count};
use crate::output::{self, text};
use crate::report::Report;
use crate::session::Setup;
use crate::sources::{self, Selection};
use crate::{Status, write};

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
    let findings = FindingArgs { no_baseline, ..args.findings.clone() };
    let report = Report::new(&session, sources::collect(&session, &findings)?);
    if let Some(path) = &args.write_baseline {
        let kept = write::baseline(path, &report, &Selection::new(&setup, &findings)?)?;
        text::warn_of_gaps(&report);
        let kept = (kept > 0).then(|| format!(", and kept {kept} that this run did not look for"));
        console.note(&format!(
            "Wrote {} to {}{}.",
            count(report.entries.len(), "finding"),
            path.display(),
            kept.unwrap_or_default()
        ));
        return Ok(Status::Clean);
    }
    output::print(&report, args.output.format, || Ok(text::diagnostics(&report)))?;
    console.note(&text::summary(&report));
    // Freeing a large project's trees takes time, and the process is about to end.
    std::mem::forget(session.engine.clone());
    Ok(Status::clean_if(report.entries.is_empty()))
}
