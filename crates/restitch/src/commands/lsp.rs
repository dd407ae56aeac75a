use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use restitch_lsp::{Settings, serve};

use crate::Status;
use crate::args::{CacheArgs, number_up_to};
use crate::console::Console;

#[derive(Args)]
pub(crate) struct LspArgs {
    /// Only findings with this confidence, from 0 to 1; leads are shown as hints [default: 0.5]
    #[arg(long, value_name = "N", value_parser = |text: &str| number_up_to(text, 1.0))]
    min_confidence: Option<f64>,
    /// Read this file in place of the nearest restitch.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Changes nothing; some editors pass it to every server
    #[arg(long)]
    stdio: bool,
    #[command(flatten)]
    cache: CacheArgs,
}

pub(crate) fn run(args: &LspArgs, console: &Console) -> Result<Status> {
    let (config, min_confidence) = (args.config.clone(), args.min_confidence);
    serve(Settings {
        config,
        min_confidence,
        cache: args.cache.analyses(),
        observer: console.observer(),
    })?;
    Ok(Status::Clean)
}
