use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use restitch_engine::Snapshot;

use crate::Status;
use crate::console::{Console, count, printable};
use crate::session::Setup;

#[derive(Args)]
pub(crate) struct DoctorArgs {
    /// The project to describe
    #[arg(default_value = ".")]
    path: PathBuf,
}

pub(crate) fn run(args: &DoctorArgs, console: &Console) -> Result<Status> {
    console.status("looking for tools");
    let mut lines = vec![format!("restitch {}", env!("CARGO_PKG_VERSION")), "\nTools".to_owned()];
    for tool in restitch_validate::tools() {
        lines.push(match &tool.path {
            Some(path) => {
                let version = tool.version.as_deref().unwrap_or("unknown version");
                format!("  found    {:8} {version} ({})", tool.name, path.display())
            }
            None => format!("  missing  {:8} {}: {}", tool.name, tool.purpose, tool.advice),
        });
    }
    console.print(printable(&(lines.join("\n") + "\n")))?;
    let setup = Setup::new(std::slice::from_ref(&args.path), None, console)?;
    console.print(printable(&(project(&setup).join("\n") + "\n")))?;
    Ok(Status::Clean)
}

fn project(setup: &Setup) -> Vec<String> {
    let config = setup.config.path.as_ref().map(|path| path.display().to_string());
    let mut lines = vec![
        "\nProject".to_owned(),
        format!("  root     {}", setup.layout.root().display()),
        format!("  config   {}", config.as_deref().unwrap_or("no restitch.toml")),
    ];
    let snapshot = Snapshot::folder(&setup.layout, &setup.exclude);
    let mut levels = BTreeMap::new();
    for source in snapshot.sources() {
        *levels.entry((source.language(), snapshot.level(source.path()).version)).or_insert(0) += 1;
    }
    if levels.is_empty() {
        lines.push("  sources  no .java or .cs files".to_owned());
    }
    for ((language, version), files) in levels {
        let version = version
            .map_or(", at a level that no build file states".to_owned(), |it| format!(" {it}"));
        lines.push(format!("  sources  {} of {}{version}", count(files, "file"), language.name()));
    }
    lines
}
