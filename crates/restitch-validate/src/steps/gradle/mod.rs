//! Gradle. Only Gradle knows its projects, so an init script picks the affected ones.

mod composite;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use super::{GRADLE_FILES, Step, Steps, System, describe, launcher, nearest, not_checked};
use crate::files;
use crate::process::Command;
use crate::scratch::Layout;
use composite::Inclusions;

const INIT_SCRIPT: &str = include_str!("affected.gradle");
const SETTINGS_FILES: &[&str] = &["settings.gradle", "settings.gradle.kts"];

/// A library may come with dozens of samples that include it. Further ones are only named.
const MAX_COMPOSITES: usize = 4;

pub(super) fn steps(layout: &Layout, changed: &[PathBuf]) -> Steps {
    let mut by_root: BTreeMap<&Path, BTreeSet<PathBuf>> = BTreeMap::new();
    for project in changed.iter().filter_map(|file| nearest(layout, file, GRADLE_FILES)) {
        let root = nearest(layout, project, SETTINGS_FILES);
        by_root.entry(root.unwrap_or(project)).or_default().insert(project.to_owned());
    }
    let (inclusions, mut steps) = (Inclusions::read(&layout.tree), Steps::new());
    for (root, projects) in by_root {
        let mut composites = inclusions.around(root);
        let left_out = composites.split_off(composites.len().min(MAX_COMPOSITES));
        let (layout, root, extent) = (layout.clone(), root.to_owned(), Extent::Dependents);
        let own = Gradle { layout, root, projects, extent, left_out };
        let composite = |root| Gradle { root, extent: Extent::Composite, ..own.clone() };
        steps.push(Rc::new(own.clone()));
        steps.extend(composites.into_iter().map(|root| Rc::new(composite(root)) as _));
    }
    steps
}

#[derive(Clone)]
struct Gradle {
    layout: Layout,
    /// Where Gradle runs.
    root: PathBuf,
    /// The folders of the changed projects.
    projects: BTreeSet<PathBuf>,
    extent: Extent,
    /// Builds that include these projects, and get no step.
    left_out: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Alone,
    Dependents,
    /// `root` is another build, which includes that of the projects.
    Composite,
}

impl Gradle {
    fn command(&self, task: &str) -> io::Result<Command> {
        let script = self.layout.work.join("affected.gradle");
        fs::write(&script, INIT_SCRIPT)?;
        let extent = match self.extent {
            Extent::Alone => "alone",
            Extent::Dependents => "dependents",
            Extent::Composite => "composite",
        };
        // The script must run each time and see every project, and its results are no one else's.
        let command = launcher(&self.layout, &self.root, "gradlew", "gradle")
            .args(["--no-daemon", "--console=plain", "--no-build-cache", "--no-scan"])
            .args([
                "-Dorg.gradle.configuration-cache=false",
                "-Dorg.gradle.configureondemand=false",
            ])
            .args(["--init-script".as_ref(), script.as_os_str(), task.as_ref()])
            .env("RESTITCH_FOLDERS", serde_json::to_string(&self.projects)?)
            .env("RESTITCH_EXTENT", extent);
        Ok(command)
    }

    fn shown(&self, build: &Path) -> String {
        format!("the Gradle build in {}/", files::relative(build, &self.layout.root))
    }
}

impl Step for Gradle {
    fn name(&self) -> String {
        let projects = describe(&self.layout, &self.projects);
        match self.extent {
            Extent::Alone => format!("{projects} alone with Gradle"),
            Extent::Dependents => format!("{projects} with Gradle"),
            Extent::Composite => format!("{projects} within {}", self.shown(&self.root)),
        }
    }

    fn system(&self) -> Option<System> {
        Some(System::Gradle)
    }

    fn covers(&self, file: &Path) -> bool {
        let project = nearest(&self.layout, file, GRADLE_FILES);
        !files::has_extension(file, &["cs"]) && project.is_some_and(|p| self.projects.contains(p))
    }

    fn build(&self) -> io::Result<Command> {
        self.command(":restitchBuild")
    }

    fn export(&self, _output: &Path) -> io::Result<Command> {
        self.command(":restitchExport")
    }

    fn tests(&self) -> Vec<Command> {
        self.command(":restitchTest").into_iter().collect()
    }

    fn fallbacks(&self, output: &str) -> Steps {
        // Fewer projects cannot help a build that failed before any task ran.
        let can_narrow = self.extent == Extent::Dependents && output.contains("> Task ");
        if !can_narrow || self.projects.contains(&self.root) {
            return Vec::new();
        }
        let alone = |project: &PathBuf| {
            let projects = [project.clone()].into();
            Rc::new(Self { projects, extent: Extent::Alone, ..self.clone() }) as _
        };
        self.projects.iter().map(alone).collect()
    }

    fn loss(&self, output: &str) -> Option<String> {
        match self.extent {
            Extent::Composite => {
                not_checked([self.shown(&self.root)], "it does not build untouched")
            }
            _ => not_checked(
                listed(output, "restitch-dependent "),
                "not all dependents build untouched",
            ),
        }
    }

    fn caveats(&self, output: &str) -> Vec<String> {
        let builds = self.left_out.iter().map(|build| self.shown(build));
        let notes = [
            not_checked(builds, "too many builds include this one"),
            not_checked(listed(output, "restitch-unbuilt "), "no compile task is known"),
        ];
        notes.into_iter().flatten().collect()
    }
}

/// The projects that the init script printed after `label`.
fn listed(output: &str, label: &str) -> BTreeSet<String> {
    output.lines().filter_map(|line| line.strip_prefix(label)).map(str::to_owned).collect()
}
