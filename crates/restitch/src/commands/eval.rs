use anyhow::{Result, ensure};
use clap::Args;
use restitch_core::count;

use crate::Status;
use crate::args::{ModelArgs, PlainFormat, PlainFormatArgs};
use crate::console::Console;
use crate::eval::{Data, DataArgs, Evaluator, Table};
use crate::output::json;

#[derive(Args)]
pub(crate) struct EvalArgs {
    #[command(flatten)]
    data: DataArgs,
    /// Measure only the baselines: the method unchanged, and a copy of the nearest fix
    #[arg(long, help_heading = "Measures")]
    #[arg(conflicts_with_all = ["model", "generator", "batch_in", "batch_out"])]
    baselines_only: bool,
    /// Count a match among this many candidates
    #[arg(long, value_name = "K", value_delimiter = ',', default_value = "1,10,100")]
    #[arg(help_heading = "Measures", value_parser = clap::value_parser!(u16).range(1..))]
    top: Vec<u16>,
    /// Add each row to the JSON, with its first and its closest candidate
    #[arg(long, help_heading = "Measures")]
    details: bool,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    output: PlainFormatArgs,
}

pub(crate) fn run(args: &EvalArgs, console: &Console) -> Result<Status> {
    let is_json = args.output.format == PlainFormat::Json;
    ensure!(is_json || !args.details, "--details needs --format json");
    ensure!(
        args.model.feedback_rounds.unwrap_or(0) == 0,
        "eval measures the first answers, as the papers do; leave out --feedback-rounds"
    );
    let mut model = args.model.clone();
    model.samples.get_or_insert(restitch_model::Sampling::PAPERS_SAMPLES);
    let generators = (!args.baselines_only).then(|| model.generators()).transpose()?;
    let data = Data::load(&args.data, args.model.prompt.knowledge.named_fixes()?, console)?;
    let evaluator = Evaluator::new(&data, generators, &args.model.prompt, console)?;
    let rows = evaluator.run()?;
    let table = Table::new(&rows, &args.top);
    console.print(match is_json {
        true => json::pretty(&table.json(&data, if args.details { &rows } else { &[] }))?,
        false => table.text().into_bytes(),
    })?;
    console.note(&format!(
        "Evaluated {}, with {} to learn from.",
        count(rows.len(), "row"),
        data.known.len()
    ));
    Ok(Status::Clean)
}
