use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use restitch_core::Kind;
use restitch_knowledge::{Entry, Store, export, import};

use crate::args::kind_parser;
use crate::console::Console;

#[derive(Args)]
pub(super) struct ExportArgs {
    /// How to write the fixes
    #[arg(long, default_value = "jsonl")]
    format: Format,
    /// The new or empty folder for InferredBugs' layout
    #[arg(long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Only fixes of these kinds
    #[arg(long, value_delimiter = ',', value_parser = kind_parser())]
    kind: Vec<Kind>,
}

#[derive(ValueEnum, Clone, Copy)]
enum Format {
    /// A line of JSON for each fix, on standard output
    Jsonl,
    /// A folder LANGUAGE/PROJECT/NUMBER for each fix, under --output
    Inferredbugs,
}

pub(super) fn run(args: &ExportArgs, store: &Store, console: &Console) -> Result<()> {
    let wanted = |entry: &Entry| args.kind.is_empty() || args.kind.contains(&entry.kind);
    match (args.format, &args.output) {
        (Format::Jsonl, None) => store.for_each_full(|full| match wanted(&full.entry) {
            true => console.print(import::to_line(&full) + "\n"),
            false => Ok(()),
        }),
        (Format::Inferredbugs, Some(folder)) => {
            let written = export::inferredbugs(store, folder, &wanted)?;
            console.note(&format!("Wrote {written} to {}.", folder.display()));
            Ok(())
        }
        (Format::Jsonl, Some(_)) => {
            bail!("--output is for `--format inferredbugs`; JSON Lines go to standard output")
        }
        (Format::Inferredbugs, None) => bail!("`--format inferredbugs` needs --output FOLDER"),
    }
}
