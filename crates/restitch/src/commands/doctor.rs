use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use restitch_core::{Language, count};
use restitch_pipeline::Setup;
use restitch_validate::process::find_program;
use restitch_validate::{Analyzer, Tool};
use restitch_workspace::Dependency;

use crate::Status;
use crate::console::{Console, printable};

#[derive(Args)]
pub(crate) struct DoctorArgs {
    /// The project to describe
    #[arg(default_value = ".")]
    path: PathBuf,
}

pub(crate) fn run(args: &DoctorArgs, console: &Console) -> Result<Status> {
    let section = |title: &str, lines: Vec<String>| {
        console.print(printable(&format!("\n{title}\n  {}\n", lines.join("\n  "))))
    };
    console.print(format!("restitch {}\n", env!("CARGO_PKG_VERSION")))?;
    console.status("looking for tools");
    let tools = restitch_validate::tools();
    section("Tools", tools.iter().map(tool).collect())?;
    section("Analyzers, for --analyzer only", Analyzer::ALL.map(analyzer).into())?;
    section("Models on this machine, for --model local: and --encoder only", local_models())?;
    let setup = Setup::new(std::slice::from_ref(&args.path), None, console.observer())?;
    section("Project", project(&setup, &tools))?;
    if !setup.dependencies.is_empty() {
        section("Dependencies, read for their signatures", dependencies(&setup.dependencies))?;
    }
    Ok(Status::Clean)
}

fn dependencies(all: &[Dependency]) -> Vec<String> {
    let line = |it: &Dependency| match &it.problem {
        None => format!("{:8} {}", "found", it.name),
        Some(problem) => format!("{:8} {}: {problem}", "missing", it.name),
    };
    let missing = all.iter().filter(|it| it.problem.is_some());
    let commands: BTreeSet<_> = missing.map(|it| it.command).collect();
    let advice = commands.iter().map(|it| format!("run `{it}` to fetch the missing ones"));
    all.iter().map(line).chain(advice).collect()
}

fn row(state: &str, name: &str, detail: &str) -> String {
    format!("{state:8} {name:13} {detail}")
}

fn tool(Tool { name, purpose, path, version, advice }: &Tool) -> String {
    match (path.as_ref().map(|path| path.display()), version) {
        (Some(path), Some(version)) => row("found", name, &format!("{version} ({path})")),
        (Some(path), None) => row("broken", name, &format!("{path} does not run: {advice}")),
        (None, _) => row("missing", name, &format!("{purpose}: {advice}")),
    }
}

fn analyzer(analyzer: Analyzer) -> String {
    let name = analyzer.name().to_lowercase();
    match analyzer.program() {
        Ok(program) => row("found", &name, &format!("through {}", program.display())),
        Err(advice) => row("missing", &name, advice),
    }
}

fn local_models() -> Vec<String> {
    const SERVER: &str = "llama-server";
    let named = env::var("RESTITCH_LLAMA_SERVER").ok().filter(|name| !name.is_empty());
    let server = match named.as_deref() {
        Some(name) => find_program(name).or_else(|| dunce::canonicalize(name).ok()),
        None => find_program(SERVER),
    };
    let server = match server {
        Some(path) => row("found", SERVER, &path.display().to_string()),
        None => row("missing", SERVER, "install llama.cpp, or set RESTITCH_LLAMA_SERVER"),
    };
    let encoder = match cfg!(feature = "dense") {
        true => row("found", "encoder", "built in"),
        false => row("missing", "encoder", "install restitch with --features dense"),
    };
    vec![server, encoder]
}

fn project(setup: &Setup, tools: &[Tool]) -> Vec<String> {
    let config = setup.config.path.as_ref().map(|path| path.display().to_string());
    let mut lines = vec![
        format!("root     {}", setup.layout.root().display()),
        format!("config   {}", config.as_deref().unwrap_or("no restitch.toml")),
    ];
    let snapshot = restitch_workspace::read_folder(&setup.layout, &setup.exclude);
    let mut levels = BTreeMap::new();
    for source in snapshot.sources() {
        *levels.entry((source.language(), snapshot.level(source.path()).version)).or_insert(0) += 1;
    }
    if levels.is_empty() {
        lines.push("sources  no .java or .cs files".to_owned());
    }
    let java = levels.keys().filter(|it| it.0 == Language::Java).filter_map(|it| it.1).max();
    let jdk = tools.iter().find(|it| it.name == "javac").and_then(|it| it.version.as_deref());
    let release =
        jdk.and_then(|it| it.trim_start_matches("1.").split('.').next()?.parse::<u8>().ok());
    if let Some((java, release)) = java.zip(release).filter(|(java, release)| java > release) {
        lines.push(format!(
            "needs    JDK {java}, and this one is {release}: point JAVA_HOME at a newer one"
        ));
    }
    if let Some((path, version)) = restitch_validate::unmet_sdk(setup.layout.root()) {
        lines.push(format!("needs    .NET SDK {version}, by {}: install it", path.display()));
    }
    for ((language, version), files) in levels {
        let version = version
            .map_or(", at a level that no build file states".to_owned(), |it| format!(" {it}"));
        lines.push(format!("sources  {} of {}{version}", count(files, "file"), language.name()));
    }
    lines
}
