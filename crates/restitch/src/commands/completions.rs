use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::Status;
use crate::args::Cli;
use crate::console::Console;

#[derive(Args)]
pub(crate) struct CompletionsArgs {
    shell: Shell,
}

pub(crate) fn run(args: &CompletionsArgs, console: &Console) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "restitch", &mut script);
    console.print(script)?;
    Ok(Status::Clean)
}
