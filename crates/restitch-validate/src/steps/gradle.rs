//! Gradle. Only Gradle knows its projects, so an init script picks the affected ones.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use super::{GRADLE_FILES, Step, Steps, System, describe, launcher, nearest};
use crate::files;
use crate::process::Command;
use crate::scratch::Layout;

const INIT_SCRIPT: &str = include_str!("affected.gradle");

pub(super) fn steps(layout: &Layout, changed: &[PathBuf]) -> Steps {
    let mut by_root: BTreeMap<&Path, BTreeSet<PathBuf>> = BTreeMap::new();
    for project in changed.iter().filter_map(|file| nearest(layout, file, GRADLE_FILES)) {
        let root = nearest(layout, project, &["settings.gradle", "settings.gradle.kts"]);
        by_root.entry(root.unwrap_or(project)).or_default().insert(project.to_owned());
    }
    let step = |(root, projects): (&Path, _)| {
        Rc::new(Gradle { layout: layout.clone(), root: root.into(), projects, dependents: true })
            as _
    };
    by_root.into_iter().map(step).collect()
}

#[derive(Clone)]
struct Gradle {
    layout: Layout,
    root: PathBuf,
    projects: BTreeSet<PathBuf>,
    dependents: bool,
}

impl Gradle {
    fn command(&self, task: &str) -> io::Result<Command> {
        let script = self.layout.work.join("affected.gradle");
        fs::write(&script, INIT_SCRIPT)?;
        let folders: Vec<_> = self.projects.iter().map(|path| path.to_string_lossy()).collect();
        // A daemon would outlive the run, and a cached configuration would skip the script.
        let command = launcher(&self.layout, &self.root, "gradlew", "gradle")
            .args(["--no-daemon", "--console=plain", "-Dorg.gradle.configuration-cache=false"])
            .args(["--init-script".as_ref(), script.as_os_str(), task.as_ref()])
            .env("RESTITCH_PROJECTS", folders.join("\n"))
            .env("RESTITCH_DEPENDENTS", self.dependents.to_string());
        Ok(command)
    }
}

impl Step for Gradle {
    fn name(&self) -> String {
        let extent = if self.dependents { "" } else { " alone" };
        format!("{}{extent} with Gradle", describe(&self.layout, &self.projects))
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

    fn test(&self) -> Option<Command> {
        self.command(":restitchTest").ok()
    }

    fn fallbacks(&self, output: &str) -> Steps {
        // Fewer projects cannot help a build that failed before any task ran.
        if !self.dependents || !output.contains("> Task ") || self.projects.contains(&self.root) {
            return Vec::new();
        }
        let alone = |project: &PathBuf| {
            Rc::new(Self { projects: [project.clone()].into(), dependents: false, ..self.clone() })
                as _
        };
        self.projects.iter().map(alone).collect()
    }

    fn loss(&self) -> Option<String> {
        Some(
            "projects that depend on this one were not checked: not all build untouched".to_owned(),
        )
    }
}
