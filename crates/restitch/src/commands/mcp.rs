use std::io;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use crate::Status;
use crate::args::{FindingArgs, ValidateArgs};
use crate::console::Console;
use crate::mcp::{Tools, serve};
use crate::model::PromptArgs;
use crate::session::Setup;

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
    let setup = Setup::new(root, args.findings.config.as_deref(), console)?.confined();
    ensure!(args.root.is_dir(), "{} is not a folder", args.root.display());
    let options = setup.validation(&args.validation);
    let mut tools = Tools::new(&setup, &args.findings, &args.prompts, options);
    serve(io::BufReader::new(io::stdin()), console, &mut tools)?;
    Ok(Status::Clean)
}
