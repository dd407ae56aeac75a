//! .NET: the projects that compile the changed files, and those that refer to them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{PROJECT_KINDS, Step, Steps, folders_around, installed, loose, nearest};
use crate::files;
use crate::process::Command;
use crate::scratch::Layout;

const SOLUTION_KINDS: &[&str] = &["sln", "slnx"];
const TEST_MARKS: &[&str] =
    &["microsoft.net.test.sdk", "\"xunit", "\"nunit", "\"mstest", "\"tunit", "<istestproject>true"];

pub(super) fn steps(layout: &Layout, changed: &[PathBuf]) -> Steps {
    let graph = Rc::new(Graph::read(layout, changed));
    // Building a project builds what it refers to, so only the outermost need a command.
    let is_outermost = |path: &PathBuf| {
        !graph.affected.iter().any(|other| other != path && graph.closure(other).contains(path))
    };
    let wanted = graph.affected.iter().filter(|p| is_outermost(p) || graph.projects[*p].has_tests);
    let mut steps: Steps = wanted.map(|project| Dotnet::step(&graph, project)).collect();
    let is_loose = |file: &&PathBuf| files::has_extension(file, &["cs"]) && graph.is_loose(file);
    steps.extend(loose::csharp(layout, changed.iter().filter(is_loose).cloned().collect()));
    steps
}

/// Whether a project or a solution lies in a folder around `file`.
pub(super) fn has_build_file(layout: &Layout, file: &Path) -> bool {
    folders_around(layout, file)
        .any(|folder| !files::children(folder, &["csproj", "sln", "slnx"]).is_empty())
}

/// The `dotnet` program, with no process that outlives it and with messages that we can read.
fn dotnet() -> Command {
    installed("dotnet")
        .env("DOTNET_CLI_UI_LANGUAGE", "en")
        .env("DOTNET_NOLOGO", "1")
        .env("MSBUILDDISABLENODEREUSE", "1")
        .env("UseSharedCompilation", "false")
}

struct Dotnet {
    graph: Rc<Graph>,
    project: PathBuf,
    /// The project and all that it refers to.
    builds: BTreeSet<PathBuf>,
}

impl Dotnet {
    fn step(graph: &Rc<Graph>, project: &Path) -> Rc<dyn Step> {
        let builds = graph.closure(project);
        Rc::new(Self { graph: Rc::clone(graph), project: project.to_owned(), builds })
    }

    fn command(&self, verb: &[&str]) -> Command {
        let command = dotnet().args(verb).arg(&self.project).dir(files::folder_of(&self.project));
        // Projects that are usually built through their solution rely on this property.
        let solution = folders_around(&self.graph.layout, &self.project)
            .find(|folder| !files::children(folder, SOLUTION_KINDS).is_empty());
        match solution {
            Some(folder) => command.env("SolutionDir", folder.join("")),
            None => command,
        }
    }

    /// Microsoft.Testing.Platform has other options than VSTest, and no report without a package.
    fn uses_testing_platform(&self) -> bool {
        nearest(&self.graph.layout, &self.project, &["global.json"]).is_some_and(|folder| {
            files::text(&folder.join("global.json")).contains("\"Microsoft.Testing.Platform\"")
        })
    }

    fn shown(&self) -> String {
        files::relative(&self.project, &self.graph.layout.root)
    }
}

impl Step for Dotnet {
    fn name(&self) -> String {
        format!("{} with dotnet", self.shown())
    }

    fn covers(&self, file: &Path) -> bool {
        let owners = self.graph.owners.get(file);
        owners.is_some_and(|owners| owners.iter().any(|owner| self.builds.contains(owner)))
    }

    fn build(&self) -> io::Result<Command> {
        Ok(self.command(&["build"]))
    }

    fn test(&self) -> Option<Command> {
        self.graph.projects[&self.project].has_tests.then(|| match self.uses_testing_platform() {
            true => self.command(&["test", "--project"]),
            false => self.command(&["test"]).args(["--logger", "trx"]),
        })
    }

    fn fallbacks(&self, _output: &str) -> Steps {
        let references = self.graph.projects[&self.project].references.iter();
        let affected = references.filter(|project| self.graph.affected.contains(*project));
        affected.map(|project| Self::step(&self.graph, project)).collect()
    }

    fn loss(&self) -> Option<String> {
        Some(format!("{} was not checked: it does not build untouched", self.shown()))
    }

    fn trusts_exit_code(&self) -> bool {
        self.uses_testing_platform()
    }
}

struct Graph {
    layout: Layout,
    projects: BTreeMap<PathBuf, Project>,
    /// The projects that may compile each changed file.
    owners: BTreeMap<PathBuf, Vec<PathBuf>>,
    /// The owners and all that refer to them.
    affected: BTreeSet<PathBuf>,
}

#[derive(Default)]
struct Project {
    references: Vec<PathBuf>,
    /// Files and folders that it compiles by name, which may lie outside its own folder.
    includes: Vec<PathBuf>,
    has_tests: bool,
}

impl Graph {
    fn read(layout: &Layout, changed: &[PathBuf]) -> Self {
        let paths = files::find(&layout.tree, PROJECT_KINDS).into_iter();
        let mut graph = Self {
            layout: layout.clone(),
            projects: paths.map(|path| (path.clone(), Project::read(&path))).collect(),
            owners: BTreeMap::new(),
            affected: BTreeSet::new(),
        };
        graph.owners = changed.iter().map(|file| (file.clone(), graph.owners_of(file))).collect();
        let owners: BTreeSet<_> = graph.owners.values().flatten().cloned().collect();
        let is_affected = |project: &&PathBuf| !graph.closure(project).is_disjoint(&owners);
        graph.affected = graph.projects.keys().filter(is_affected).cloned().collect();
        graph
    }

    fn owners_of(&self, file: &Path) -> Vec<PathBuf> {
        let home = folders_around(&self.layout, file)
            .find(|folder| !files::children(folder, PROJECT_KINDS).is_empty());
        let is_shared_setting = files::has_extension(file, &["props", "targets"]);
        let owners = self.projects.iter().filter(|(path, project)| {
            path.parent() == home
                || project.includes.iter().any(|include| file.starts_with(include))
                || is_shared_setting && path.starts_with(files::folder_of(file))
        });
        owners.map(|(path, _)| path.clone()).collect()
    }

    fn is_loose(&self, file: &Path) -> bool {
        self.owners[file].is_empty() && !has_build_file(&self.layout, file)
    }

    fn closure(&self, project: &Path) -> BTreeSet<PathBuf> {
        let (mut all, mut queue) = (BTreeSet::new(), vec![project]);
        while let Some(path) = queue.pop() {
            if let (true, Some(project)) = (all.insert(path.to_owned()), self.projects.get(path)) {
                queue.extend(project.references.iter().map(PathBuf::as_path));
            }
        }
        all
    }
}

impl Project {
    fn read(path: &Path) -> Self {
        let text = files::text(path);
        let (lower, name) = (text.to_lowercase(), path.with_extension(""));
        // Test packages often come from Directory.Build.props, so the name counts too.
        let has_tests = TEST_MARKS.iter().any(|mark| lower.contains(mark))
            || ["Test", "Tests", "Specs"].iter().any(|end| files::name_of(&name).ends_with(end));
        let mut project = Self { has_tests, ..Self::default() };
        let Some(document) = files::xml(&text) else { return project };
        for node in document.descendants() {
            let items = node.attribute("Include").or(node.attribute("Project")).unwrap_or_default();
            let paths = items.split(';').filter_map(|item| item_path(files::folder_of(path), item));
            match node.tag_name().name() {
                "ProjectReference" => project.references.extend(paths),
                "Compile" => project.includes.extend(paths),
                "Import" if items.ends_with(".projitems") => {
                    project.includes.extend(paths.map(|path| files::folder_of(&path).to_owned()));
                }
                _ => {}
            }
        }
        project
    }
}

/// An MSBuild item's path up to its first wildcard. None if it needs properties that we lack.
fn item_path(folder: &Path, item: &str) -> Option<PathBuf> {
    let item = item.trim().replace('\\', "/");
    let item = item.replace("$(MSBuildThisFileDirectory)", "./");
    let item = item.replace("$(MSBuildProjectDirectory)", ".");
    let fixed: PathBuf = item.split('/').take_while(|part| !part.contains('*')).collect();
    (!item.is_empty() && !item.contains("$(")).then(|| files::normalize(&folder.join(fixed)))
}
