use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use restitch_pipeline::{Report, Verified, Verifier, collect, read_input};
use serde::Serialize;

use crate::Status;
use crate::args::{FindingArgs, Format, FormatArgs, ValidateArgs};
use crate::console::{Console, printable};
use crate::output::{self, json, text};

#[derive(Args)]
pub(crate) struct VerifyArgs {
    /// The folder that the patch's paths are relative to
    #[arg(default_value = ".")]
    path: PathBuf,
    /// A unified diff with `a/` and `b/` paths; `-` reads standard input
    #[arg(long, value_name = "FILE")]
    patch: PathBuf,
    #[command(flatten)]
    findings: FindingArgs,
    #[command(flatten)]
    validation: ValidateArgs,
    #[command(flatten)]
    output: FormatArgs,
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    report: json::Document<'a>,
    verdict: &'a Verified,
}

pub(crate) fn run(args: &VerifyArgs, console: &Console) -> Result<Status> {
    ensure!(
        args.patch != *"-" || !args.findings.reads_standard_input(),
        "standard input cannot hold both the patch and the crash"
    );
    let unusable = || format!("cannot use the patch {}", args.patch.display());
    let diff = read_input(&args.patch).with_context(unusable)?;
    let files = restitch_core::diff::parse(&diff).with_context(unusable)?;
    // The patch's paths start beside a solution, not in the first project that it lists.
    let is_solution = args.path.extension().is_some_and(|it| it == "sln" || it == "slnx");
    let path = if is_solution { args.path.with_file_name(".") } else { args.path.clone() };
    let setup = args.findings.setup(&[path], console)?;
    let session = setup.open()?;
    // A patch for a finding that the baseline holds is as welcome as any.
    let query = args.findings.query().without_baseline();
    let options = args.validation.options(&setup);
    let mut found = collect(&session, &query, &options)?;
    let verifier = Verifier::new(&session, options, &mut found)?;
    let mut report = Report::new(&session, found);

    let verified = verifier.verify(&files, &report.findings()).with_context(unusable)?;
    report.entries = verified.entries.clone();
    if args.output.format == Format::Json {
        console.print(json::pretty(&Document {
            report: json::document(&report),
            verdict: &verified,
        })?)?;
        text::warn_of_gaps(&report, console);
    } else {
        output::print(&report, args.output.format, console, || {
            Ok(describe(&report, &verified).into_bytes())
        })?;
    }
    if verified.unbuilt {
        bail!("the patch could not be built; --validate analysis judges it without a build");
    }
    Ok(Status::clean_if(verified.passed))
}

fn describe(report: &Report, verified: &Verified) -> String {
    let mut lines = vec![match &verified.reason {
        None => "passed".to_owned(),
        Some(reason) => format!("not passed: {reason}"),
    }];
    for finding in report.entries.iter().map(|entry| &entry.finding) {
        let (file, line) = (report.display(&finding.location.file), finding.location.line);
        lines.push(format!("  finding: {file}:{line}: {}: {}", finding.rule, finding.message));
    }
    lines.extend(text::evidence_lines(&verified.evidence).iter().map(|line| format!("  {line}")));
    printable(&(lines.join("\n") + "\n"))
}
