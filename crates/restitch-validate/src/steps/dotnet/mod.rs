//! .NET: the projects that compile the changed files, and those that refer to them.

mod graph;
pub(crate) mod msbuild;

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Step, Steps, installed, loose, nearest, not_checked};
use crate::files;
use crate::process::Command;
use crate::scratch::Layout;
use graph::{Graph, Projects};

const SOLUTION_KINDS: &[&str] = &["sln", "slnx"];

/// Microsoft.Testing.Platform refuses an option that no package of the project provides.
const REPORT_OPTIONS: [&str; 2] = ["--report-trx", "--report-xunit-trx"];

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

struct Dotnet {
    layout: Layout,
    graph: Rc<Graph>,
    project: PathBuf,
    /// The project and all that it may refer to.
    may_use: Projects,
}

impl Dotnet {
    fn new(layout: &Layout, graph: &Rc<Graph>, project: &PathBuf) -> Self {
        let may_use = graph.may_use(project);
        Self { layout: layout.clone(), graph: Rc::clone(graph), project: project.clone(), may_use }
    }

    fn command(&self, verb: &[&str]) -> Command {
        let command = installed("dotnet")
            .args(verb)
            .arg(&self.project)
            // A package of patched code could land in a feed of the user's.
            .arg("--property:GeneratePackageOnBuild=false")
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
        format!("{} with dotnet", self.shown())
    }

    fn covers(&self, file: &Path) -> bool {
        self.graph.owners.get(file).is_some_and(|owners| !owners.is_disjoint(&self.may_use))
    }

    fn build(&self) -> io::Result<Command> {
        Ok(self.command(&["build"]))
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

    fn fallbacks(&self, _output: &str) -> Steps {
        let references =
            self.graph.projects[&self.project].builds.intersection(&self.graph.affected);
        references.map(|it| Rc::new(Self::new(&self.layout, &self.graph, it)) as _).collect()
    }

    fn loss(&self, _output: &str) -> Option<String> {
        not_checked([self.shown()], "it does not build untouched")
    }

    fn trusts_exit_code(&self) -> bool {
        self.runs_testing_platform()
    }
}
