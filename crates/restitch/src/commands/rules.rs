use anyhow::{Result, bail};
use clap::Args;
use restitch_pipeline::no_such_rule;
use serde_json::json;

use crate::Status;
use crate::args::{PlainFormat, PlainFormatArgs};
use crate::console::Console;
use crate::output::json;

#[derive(Args)]
pub(crate) struct RulesArgs {
    /// The rule whose page to print
    id: Option<String>,
    #[command(flatten)]
    output: PlainFormatArgs,
}

pub(crate) fn run(args: &RulesArgs, console: &Console) -> Result<Status> {
    let wanted = args.id.as_deref();
    let rules: Vec<_> =
        restitch_rules::all().filter(|it| wanted.is_none_or(|id| it.id == id)).collect();
    if let Some(id) = wanted.filter(|_| rules.is_empty()) {
        bail!(no_such_rule(id));
    }
    match args.output.format {
        PlainFormat::Json => {
            let rules = rules.iter().map(
                |it| json!({"id": it.id, "kind": it.kind, "summary": it.summary, "page": it.page}),
            );
            console
                .print(json::pretty(&json!({"version": 1, "rules": rules.collect::<Vec<_>>()}))?)?;
        }
        PlainFormat::Text if wanted.is_some() => console.print(rules[0].page)?,
        PlainFormat::Text => {
            let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
            let rows = rules
                .iter()
                .map(|it| format!("{:width$}  {:4}  {}\n", it.id, it.kind.name(), it.summary));
            console.print(rows.collect::<String>())?;
        }
    }
    Ok(Status::Clean)
}
