//! Infer, which watches a Java build, and InferSharp, which reads built assemblies.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use super::{Analyzer, Failure, Job, Results};
use crate::files;
use crate::process::{Command, Output};
use crate::steps::System;

/// With a build that is up to date, Infer says one of these, writes `[]` and exits with 0.
const IDLE: [&str; 2] = ["nothing to compile", "nothing to analyze"];

pub(super) fn java(job: &Job) -> Result<Results, Failure> {
    let infer = Analyzer::Infer.installed()?;
    let (layout, results) = (job.layout(), job.folder.join("infer-out"));
    let mut options: Vec<&OsStr> = vec!["run".as_ref(), "--keep-going".as_ref()];
    options.extend(["--results-dir".as_ref(), results.as_os_str()]);
    options.extend(["--project-root".as_ref(), layout.root.as_os_str()]);
    // Infer tells the build tool by the program's name, which a wrapper or a shell hides.
    let build = job.step.build()?;
    let line = job.bench.options.build_command.as_deref().unwrap_or_default();
    let (build, integration) = match job.step.system() {
        Some(System::Maven) => (build, "mvn"),
        Some(System::Gradle) => (build.arg("--rerun-tasks"), "gradle"),
        _ if job.step.lists_sources() => (build, "javac"),
        _ => (plain_command(line)?.dir(&layout.root), integration_of(line)),
    };
    options.extend(["--force-integration", integration, "--"].map(OsStr::new));

    let output = job.build(build.through(infer, options));
    // Infer edits each pom.xml while it runs, and leaves it so if it fails.
    for saved in files::find(&layout.tree, &["infer-orig"]) {
        fs::rename(&saved, saved.with_extension(""))?;
    }
    refuse_idle(job, &output?)?;
    job.results(&[results.join("report.json")])
}

/// Infer rewrites the build's arguments, so it cannot run one through a shell.
fn plain_command(line: &str) -> Result<Command, Failure> {
    let is_plain = !line.contains(|it| "&|;<>()$`'\"*?\n".contains(it));
    let mut words = line.split_whitespace();
    let command =
        words.next().filter(|_| is_plain).map(|program| Command::new(program).args(words));
    command.ok_or_else(|| {
        let advice = "Infer needs a build command of plain words, such as `mvn clean compile`";
        Failure::Tool(advice.to_owned())
    })
}

fn integration_of(line: &str) -> &'static str {
    let program = line.split_whitespace().next().unwrap_or_default();
    let name = program.rsplit(['/', '\\']).next().unwrap_or(program);
    let tools = ["mvn", "gradle", "javac", "ant", "buck"];
    tools.into_iter().find(|tool| name.starts_with(tool)).unwrap_or("make")
}

pub(super) fn csharp(job: &Job) -> Result<Results, Failure> {
    let script = dunce::canonicalize(Analyzer::InferSharp.installed()?)?;
    job.build(job.step.build()?)?;
    let assemblies = job.folder.join("assemblies");
    fs::create_dir(&assemblies)?;
    let built = built_assemblies(job);
    if built.is_empty() {
        return Err(job.nothing_analysed("the build left no .dll with a .pdb beside it"));
    }
    for file in built.iter().flat_map(|dll| [dll.clone(), dll.with_extension("pdb")]) {
        fs::copy(&file, assemblies.join(files::name_of(&file)))?;
    }
    // The script writes beside itself, where the report of an earlier run may still lie.
    let report = files::folder_of(&script).join("infer-out/report.json");
    let earlier = files::modified(&report);
    let output = job.run_tool("InferSharp", Command::new(&script).arg(&assemblies))?;
    refuse_idle(job, &output)?;
    job.results(Some(report).filter(|report| files::modified(report) != earlier).as_slice())
}

/// The newest of each name, as InferSharp would keep an arbitrary one.
fn built_assemblies(job: &Job) -> Vec<PathBuf> {
    let mut all = files::find(&job.layout().tree, &["dll"]);
    all.retain(|dll| dll.with_extension("pdb").is_file());
    all.sort_by_key(|dll| files::modified(dll));
    let by_name: BTreeMap<_, _> = all.into_iter().map(|dll| (files::name_of(&dll), dll)).collect();
    by_name.into_values().collect()
}

fn refuse_idle(job: &Job, output: &Output) -> Result<(), Failure> {
    // Maven says "Nothing to compile" of each idle module; Infer's own words stand on stderr.
    let said = output.stderr.to_lowercase();
    let is_idle = IDLE.iter().any(|words| said.contains(words))
        || output.stdout.to_lowercase().contains(IDLE[1]);
    match is_idle {
        true => Err(job.nothing_analysed("the build compiled nothing; make it a clean build")),
        false => Ok(()),
    }
}
