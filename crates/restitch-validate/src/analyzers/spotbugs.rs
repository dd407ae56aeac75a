//! SpotBugs: as a Maven plugin, which knows the class path and the project's filters, or else on
//! the classes that the build leaves.

use std::fs;
use std::path::Path;

use super::{Analyzer, Failure, Job, Results};
use crate::files::{self, Watch};
use crate::process::{Command, find_program};
use crate::steps::System;

const PLUGIN: &str = "com.github.spotbugs:spotbugs-maven-plugin";
/// The newest that runs on Maven 3.8.
const PLUGIN_VERSION: &str = "4.9.8.5";

const LIST_CLASS_PATH: &str =
    "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath";
const POM: &str = "<project><modelVersion>4.0.0</modelVersion>
<groupId>restitch</groupId><artifactId>spotbugs</artifactId><version>1</version>
<dependencies><dependency>
<groupId>com.github.spotbugs</groupId><artifactId>spotbugs</artifactId><version>4.9.8</version>
</dependency></dependencies></project>
";

pub(super) fn run(job: &Job) -> Result<Results, Failure> {
    if job.step.system() == Some(System::Maven) { as_plugin(job) } else { on_classes(job) }
}

fn as_plugin(job: &Job) -> Result<Results, Failure> {
    let tree = &job.layout().tree;
    let is_configured = files::find(tree, &["xml"]).iter().any(|file| {
        file.ends_with("pom.xml") && files::text(file).contains("spotbugs-maven-plugin")
    });
    let goal = match is_configured {
        true => format!("{PLUGIN}:spotbugs"),
        false => format!("{PLUGIN}:{PLUGIN_VERSION}:spotbugs"),
    };
    let build = job.step.build()?.args([&goal, "-Dspotbugs.skip=false"]);
    let watch = Watch::start(tree, &["xml"]);
    job.build(build)?;
    let mut reports = watch.reports();
    reports.retain(|report| report.ends_with("spotbugsXml.xml"));
    job.results(&reports)
}

fn on_classes(job: &Job) -> Result<Results, Failure> {
    let layout = job.layout();
    let spotbugs = launcher(job)?;
    job.build(job.step.build()?)?;
    let output = if job.step.lists_sources() { &layout.work } else { &layout.tree };
    let (classes, libraries) = (job.folder.join("classes.txt"), job.folder.join("libraries.txt"));
    if list(output, "class", &classes)? == 0 {
        return Err(job.nothing_analysed("the build left no class files"));
    }
    list(&layout.tree, "jar", &libraries)?;
    let report = job.folder.join("spotbugs.xml");
    let command = spotbugs
        .args(["-xml:withMessages", "-quiet", "-output"])
        .arg(&report)
        .args(["-auxclasspathFromFile".as_ref(), libraries.as_os_str()])
        .args(["-analyzeFromFile".as_ref(), classes.as_os_str()]);
    job.run_tool("SpotBugs", command.dir(&layout.root))?;
    job.results(&[report])
}

/// Writes the paths of the files under `folder` into `list`, and counts them.
fn list(folder: &Path, extension: &str, list: &Path) -> std::io::Result<usize> {
    let found = files::find(folder, &[extension]);
    let lines: Vec<_> = found.iter().map(|file| format!("{}\n", file.display())).collect();
    fs::write(list, lines.concat())?;
    Ok(lines.len())
}

/// The installed program, or else the release that Maven fetches.
fn launcher(job: &Job) -> Result<Command, Failure> {
    if let Some(program) = find_program("spotbugs") {
        return Ok(Command::new(program).arg("-textui"));
    }
    let maven = Analyzer::SpotBugs.installed()?;
    let class_path = job.layout().work.join("spotbugs-class-path.txt");
    if !class_path.exists() {
        fs::write(job.folder.join("pom.xml"), POM)?;
        let fetch = Command::new(maven).args(["--batch-mode", "--quiet", LIST_CLASS_PATH]);
        let fetch = fetch.arg(format!("-Dmdep.outputFile={}", class_path.display()));
        job.run_tool("fetching SpotBugs", fetch.dir(&job.folder))?;
    }
    let java = Command::new(find_program("java").unwrap_or_else(|| "java".into()));
    Ok(java.args(["-cp", files::text(&class_path).trim(), "edu.umd.cs.findbugs.FindBugs2"]))
}
