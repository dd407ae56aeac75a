use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use restitch_core::count;
use restitch_model::Input;
use restitch_pipeline::collect;
use restitch_pipeline::model::Navigator;
use serde::Serialize;

use crate::Status;
use crate::args::{FindingArgs, PlainFormat, PlainFormatArgs, PromptArgs};
use crate::console::{Console, printable};
use crate::output::json;

#[derive(Args)]
pub(crate) struct PromptCommandArgs {
    /// Files or folders whose findings to write prompts for
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    findings: FindingArgs,
    #[command(flatten)]
    prompt: PromptArgs,
    #[command(flatten)]
    output: PlainFormatArgs,
}

#[derive(Serialize)]
struct Printed<'a> {
    file: String,
    line: u32,
    rule: &'a str,
    fingerprint: &'a str,
    /// Estimated.
    tokens: usize,
    #[serde(flatten)]
    input: Input,
}

pub(crate) fn run(args: &PromptCommandArgs, console: &Console) -> Result<Status> {
    let setup = args.findings.setup(&args.paths, console)?;
    let prompter = args.prompt.prompter(console)?;
    let session = setup.open()?;
    let found = collect(&session, &args.findings.query(), &setup.validation())?;
    let (navigator, mut prompts) = (Navigator::new(&session.engine), Vec::new());
    for finding in &found.findings {
        let (file, line) = (setup.display(&finding.location.file), finding.location.line);
        let others: Vec<_> =
            found.findings.iter().filter(|it| !std::ptr::eq(*it, finding)).collect();
        let prompt = match prompter.prompt(&navigator, finding, &others)? {
            Ok((_, prompt)) => prompt,
            Err(declined) => {
                console.warn(&format!("{file}:{line} gets no prompt: {declined}"));
                continue;
            }
        };
        let (rule, fingerprint, tokens) = (&finding.rule, &finding.fingerprint, prompt.tokens());
        if args.output.format == PlainFormat::Text {
            let heading = format!("==> {file}:{line} {rule} {fingerprint}, about {tokens} tokens");
            console.print(printable(&format!("{heading}\n{prompt}")))?;
        }
        prompts.push(Printed { file, line, rule, fingerprint, tokens, input: prompt.input });
    }
    if args.output.format == PlainFormat::Json {
        console.print(json::pretty(&serde_json::json!({ "version": 1, "prompts": prompts }))?)?;
    }
    console.note(&format!(
        "{} for {}.",
        count(prompts.len(), "prompt"),
        count(found.findings.len(), "finding")
    ));
    Ok(Status::Clean)
}
