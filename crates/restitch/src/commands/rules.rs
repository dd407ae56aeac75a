use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;

use crate::Status;
use crate::console::Console;
use crate::output::json;

#[derive(Args)]
pub(crate) struct RulesArgs {
    /// The rule whose page to print
    id: Option<String>,
    /// How to print the rules
    #[arg(long, default_value = "text", help_heading = "Output")]
    format: ListFormat,
}

#[derive(ValueEnum, Clone, Copy)]
enum ListFormat {
    Text,
    Json,
}

pub(crate) fn run(args: &RulesArgs, console: &Console) -> Result<Status> {
    let wanted = args.id.as_deref();
    let rules: Vec<_> =
        restitch_rules::all().filter(|it| wanted.is_none_or(|id| it.id == id)).collect();
    ensure!(
        !rules.is_empty(),
        "there is no rule `{}`; `restitch rules` lists them",
        wanted.unwrap_or_default()
    );
    match args.format {
        ListFormat::Json => {
            let rules = rules.iter().map(
                |it| json!({"id": it.id, "kind": it.kind, "summary": it.summary, "page": it.page}),
            );
            console
                .print(json::pretty(&json!({"version": 1, "rules": rules.collect::<Vec<_>>()}))?)?;
        }
        ListFormat::Text if wanted.is_some() => console.print(rules[0].page)?,
        ListFormat::Text => {
            let width = rules.iter().map(|rule| rule.id.len()).max().unwrap_or(0);
            let rows = rules
                .iter()
                .map(|it| format!("{:width$}  {:4}  {}\n", it.id, it.kind.name(), it.summary));
            console.print(rows.collect::<String>())?;
        }
    }
    Ok(Status::Clean)
}
