//! The command line and the MCP server: flags in, and every output format. The work itself is
//! done by `restitch-pipeline`.

mod args;
mod commands;
mod console;
mod deliver;
mod eval;
mod interactive;
mod mcp;
mod output;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::args::{Cli, Command};
use crate::console::Console;

/// The analysis makes many small allocations on all threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Trees are walked by recursion, and real code nests deeply.
const STACK_BYTES: usize = 64 << 20;

/// How a run that worked ended: exit status 0 or 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Status {
    Clean,
    Findings,
}

impl Status {
    fn clean_if(clean: bool) -> Self {
        if clean { Self::Clean } else { Self::Findings }
    }
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let console = Console::new(cli.color, cli.quiet);
    match run_on_large_stacks(&cli, &console) {
        Ok(Status::Clean) => ExitCode::SUCCESS,
        Ok(Status::Findings) => ExitCode::from(1),
        Err(error) => {
            console.error(&format!("{error:#}"));
            ExitCode::from(if restitch_validate::process::interrupted() { 130 } else { 2 })
        }
    }
}

fn run_on_large_stacks(cli: &Cli, console: &Console) -> Result<Status> {
    let threads = cli.jobs.map_or(0, |jobs| jobs.get().into());
    rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build_global()?;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let ended = thread.spawn_scoped(scope, || run(&cli.command, console))?.join();
        ended.unwrap_or_else(|_| anyhow::bail!("restitch crashed; please report this as a bug"))
    })
}

fn run(command: &Command, console: &Console) -> Result<Status> {
    match command {
        Command::Check(args) => commands::check::run(args, console),
        Command::Fix(args) => commands::fix::run(args, console),
        Command::Verify(args) => commands::verify::run(args, console),
        Command::Prompt(args) => commands::prompt::run(args, console),
        Command::Kb(args) => commands::kb::run(args, console),
        Command::Review(args) => commands::review::run(args, console),
        Command::Eval(args) => commands::eval::run(args, console),
        Command::Mcp(args) => commands::mcp::run(args, console),
        Command::Lsp(args) => commands::lsp::run(args, console),
        Command::Rules(args) => commands::rules::run(args, console),
        Command::Doctor(args) => commands::doctor::run(args, console),
        Command::Completions(args) => commands::completions::run(args, console),
    }
}
