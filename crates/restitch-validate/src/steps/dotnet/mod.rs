//! .NET: the projects that compile the changed files, and those that refer to them.

mod graph;
pub(crate) mod msbuild;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use super::{Step, Steps, installed, loose, nearest, not_checked};
use crate::files;
use crate::process::Command;
use crate::scratch::Layout;
use crate::tools::DotnetSdk;
use graph::{Graph, Projects};

const SOLUTION_KINDS: &[&str] = &["sln", "slnx"];

/// Microsoft.Testing.Platform refuses an option that no package of the project provides.
const REPORT_OPTIONS: [&str; 2] = ["--report-trx", "--report-xunit-trx"];

/// NuGet could not reach a feed.
const FEED_IS_DOWN: &str = "NU1301";
/// The errors of a target framework that is neither installed nor to be fetched.
const FRAMEWORK_IS_MISSING: &[&str] =
    &[FEED_IS_DOWN, "NU1100", "NU1101", "NU1102", "NETSDK1045", "MSB3644"];

pub(super) fn steps(layout: &Layout, changed: &[PathBuf]) -> Steps {
    let graph = Rc::new(Graph::read(layout, changed));
    // Building a project builds what it refers to, so only the outermost need a command.
    let inner: Projects =
        graph.affected.iter().flat_map(|it| &graph.projects[it].builds).cloned().collect();
    let wanted =
        graph.affected.iter().filter(|it| !inner.contains(*it) || graph.projects[*it].has_tests);
    let mut wanted: Vec<_> = wanted.map(|project| Dotnet::new(layout, &graph, project)).collect();
    // A project that refers to another's assembly as a file must come after it.
    wanted.sort_by_key(|step| step.may_use.len());
    let mut steps: Steps = wanted.into_iter().map(|step| Rc::new(step) as _).collect();
    let is_loose = |file: &&PathBuf| {
        files::has_extension(file, &["cs"])
            && graph.owners[*file].is_empty()
            && !has_build_file(layout, file)
    };
    steps.extend(loose::csharp(layout, changed.iter().filter(is_loose).cloned().collect()));
    steps
}

/// Whether a project or a solution lies in a folder around `file`.
pub(super) fn has_build_file(layout: &Layout, file: &Path) -> bool {
    layout
        .around(file)
        .any(|folder| !files::children(folder, &["csproj", "sln", "slnx"]).is_empty())
}

#[derive(Clone)]
struct Dotnet {
    layout: Layout,
    graph: Rc<Graph>,
    project: PathBuf,
    /// The project and all that it may refer to.
    may_use: Projects,
    /// The installed target framework that stands in for the project's own.
    framework: Option<String>,
}

impl Dotnet {
    fn new(layout: &Layout, graph: &Rc<Graph>, project: &PathBuf) -> Self {
        let may_use = graph.may_use(project);
        let (layout, graph, project) = (layout.clone(), Rc::clone(graph), project.clone());
        Self { layout, graph, project, may_use, framework: None }
    }

    /// Exists once a feed has proved to be down, and then stands in for all feeds: a restore uses
    /// the packages that are already there, or fails at once.
    fn empty_feed(&self) -> PathBuf {
        self.layout.work.join("empty-feed")
    }

    /// The same step for the installed framework, if `output` suggests that another is missing.
    fn retargeted(&self, output: &str) -> Option<Self> {
        if self.framework.is_some() || !FRAMEWORK_IS_MISSING.iter().any(|it| output.contains(it)) {
            return None;
        }
        let installed = DotnetSdk::find()?.framework();
        let mut declared = self.may_use.iter().flat_map(|it| &self.graph.projects[it].frameworks);
        let has_other = declared.any(|framework| *framework != installed);
        has_other.then(|| Self { framework: Some(installed), ..self.clone() })
    }

    fn properties(&self) -> Vec<String> {
        // A package of patched code could land in a feed of the user's.
        let mut properties = vec!["GeneratePackageOnBuild=false".to_owned()];
        if self.empty_feed().exists() {
            properties.push(format!("RestoreSources={}", msbuild::escape(&self.empty_feed())));
            properties.push("NuGetAudit=false".to_owned());
        }
        if let Some(framework) = &self.framework {
            properties.extend(["", "s"].map(|end| format!("TargetFramework{end}={framework}")));
        }
        properties.iter().map(|property| format!("--property:{property}")).collect()
    }

    fn command(&self, verb: &[&str]) -> Command {
        let command = installed("dotnet")
            .args(verb)
            .arg(&self.project)
            .args(self.properties())
            .dir(files::folder_of(&self.project))
            .env("DOTNET_CLI_UI_LANGUAGE", "en")
            .env("DOTNET_NOLOGO", "1");
        // Projects that are usually built through their solution rely on this property.
        let mut folders = self.layout.around(&self.project);
        match folders.find(|folder| !files::children(folder, SOLUTION_KINDS).is_empty()) {
            Some(folder) => command.env("SolutionDir", msbuild::escape(&folder.join(""))),
            None => command,
        }
    }

    /// Whether `dotnet test` drives Microsoft.Testing.Platform, and has its options.
    fn runs_testing_platform(&self) -> bool {
        nearest(&self.layout, &self.project, &["global.json"]).is_some_and(|folder| {
            let settings = files::text(&folder.join("global.json")).to_lowercase();
            settings.contains("\"microsoft.testing.platform\"")
        })
    }

    fn shown(&self) -> String {
        files::relative(&self.project, &self.layout.root)
    }
}

impl Step for Dotnet {
    fn name(&self) -> String {
        let framework = self.framework.as_ref().map(|it| format!(" for {it}")).unwrap_or_default();
        format!("{}{framework} with dotnet", self.shown())
    }

    fn covers(&self, file: &Path) -> bool {
        self.graph.owners.get(file).is_some_and(|owners| !owners.is_disjoint(&self.may_use))
    }

    fn build(&self) -> io::Result<Command> {
        Ok(self.command(&["build"]))
    }

    fn export(&self, output: &Path) -> io::Result<Command> {
        // The outputs of several frameworks would overwrite each other.
        let has_several = self.graph.projects[&self.project].frameworks.len() > 1;
        let installed = || DotnetSdk::find().filter(|_| has_several).map(|sdk| sdk.framework());
        let step = Self { framework: self.framework.clone().or_else(installed), ..self.clone() };
        let properties = [
            &format!("OutDir={}", msbuild::escape(&output.join(""))),
            "CopyLocalLockFileAssemblies=true",
            "DebugType=portable",
            "RunAnalyzers=false",
            "TreatWarningsAsErrors=false",
        ];
        Ok(step.command(&["build"]).args(properties.map(|it| format!("--property:{it}"))))
    }

    fn tests(&self) -> Vec<Command> {
        let project = &self.graph.projects[&self.project];
        let reporting =
            |command: &Command| REPORT_OPTIONS.map(|it| command.clone().arg(it)).to_vec();
        if !project.has_tests {
            return Vec::new();
        }
        if self.runs_testing_platform() {
            let test = self.command(&["test", "--project"]);
            return [reporting(&test), vec![test]].concat();
        }
        let vstest = vec![self.command(&["test"]).args(["--logger", "trx"])];
        match project.may_use_testing_platform {
            // Its tests are a program, which VSTest refuses, or runs without a report.
            true => [vstest, reporting(&self.command(&["run", "--project"]).arg("--"))].concat(),
            false => vstest,
        }
    }

    fn fallbacks(&self, output: &str) -> Steps {
        if output.contains(FEED_IS_DOWN) {
            // Without the folder, the next project merely asks the feed again.
            let _ = fs::create_dir(self.empty_feed());
        }
        if let Some(step) = self.retargeted(output) {
            return vec![Rc::new(step)];
        }
        let references =
            self.graph.projects[&self.project].builds.intersection(&self.graph.affected);
        references.map(|it| Rc::new(Self::new(&self.layout, &self.graph, it)) as _).collect()
    }

    fn loss(&self, output: &str) -> Option<String> {
        not_checked([self.shown()], "it does not build untouched")
            .filter(|_| self.retargeted(output).is_none())
    }

    fn caveats(&self, _output: &str) -> Vec<String> {
        let note = |framework| {
            format!(
                "{} was built for {framework} alone: its own target frameworks are not all installed",
                self.shown()
            )
        };
        self.framework.iter().map(note).collect()
    }

    fn trusts_exit_code(&self) -> bool {
        self.runs_testing_platform()
    }
}
