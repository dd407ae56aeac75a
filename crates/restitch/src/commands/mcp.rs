use std::io;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use crate::Status;
use crate::args::{FindingArgs, PromptArgs, ValidateArgs};
use crate::console::Console;
use crate::mcp::{Tools, serve};

#[derive(Args)]
pub(crate) struct McpArgs {
    /// The folder that the tools may read, and that their paths start from
    #[arg(default_value = ".")]
    root: PathBuf,
    #[command(flatten)]
    findings: FindingArgs,
    #[command(flatten)]
    prompts: PromptArgs,
    #[command(flatten)]
    validation: ValidateArgs,
}

pub(crate) fn run(args: &McpArgs, console: &Console) -> Result<Status> {
    let root = std::slice::from_ref(&args.root);
    let setup = args.findings.setup(root, console)?.confined();
    ensure!(args.root.is_dir(), "{} is not a folder", args.root.display());
    ensure!(
        !args.findings.reads_standard_input(),
        "the server's standard input cannot hold a crash; give it a file"
    );
    let options = args.validation.options(&setup);
    let mut tools = Tools::new(&setup, args.findings.query(), &args.prompts, options, console);
    serve(io::BufReader::new(io::stdin()), console, &mut tools)?;
    Ok(Status::Clean)
}
