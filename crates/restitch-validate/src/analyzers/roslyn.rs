//! The C# compiler's own warnings and analyzers, during the project's build.

use std::fs;
use std::path::PathBuf;

use super::{Failure, Job, Results};
use crate::files;
use crate::steps::dotnet::msbuild;

pub(super) fn run(job: &Job) -> Result<Results, Failure> {
    if job.step.lists_sources() {
        return Err(job.nothing_analysed("Roslyn's analyzers need a .csproj"));
    }
    let targets = job.folder.join("roslyn.targets");
    fs::write(&targets, include_str!("roslyn.targets"))?;
    fs::write(job.folder.join("roslyn.globalconfig"), include_str!("roslyn.globalconfig"))?;
    // MSBuild reads properties from the environment, which also reaches the user's own command.
    let build =
        job.step.build()?.env("CustomAfterMicrosoftCSharpTargets", msbuild::escape(&targets));
    job.build(build.env("EnableNETAnalyzers", "true"))?;

    let logs = files::children(&job.folder, &["sarif"]);
    let lists: Vec<_> =
        logs.iter().map(|log| files::text(&log.with_extension("sources"))).collect();
    let compiled = lists.iter().flat_map(|list| list.lines()).map(PathBuf::from).collect();
    Ok(Results { compiled: Some(compiled), ..job.results(&logs)? })
}
