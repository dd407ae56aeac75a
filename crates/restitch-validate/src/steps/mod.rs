//! Works out which commands build and test a set of files.

pub(crate) mod dotnet;
pub(crate) mod formatters;
mod gradle;
pub(crate) mod loose;
mod maven;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::files;
use crate::process::{Command, find_program};
use crate::scratch::Layout;

pub(crate) const GRADLE_FILES: &[&str] =
    &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
pub(crate) const PROJECT_KINDS: &[&str] = &["csproj", "fsproj", "vbproj"];

/// In each module's output folder, beside its `classes`.
pub(crate) const CLASS_PATH_FILE: &str = "restitch.classpath";

pub(crate) type Steps = Vec<Rc<dyn Step>>;

/// One part of the project that a single command builds, and another tests.
pub(crate) trait Step {
    /// What is built, for messages: "core with Maven". It also identifies the step's baseline.
    fn name(&self) -> String;

    /// Whether a change to `file` calls for this step.
    fn covers(&self, file: &Path) -> bool;

    /// Prepares the copy for a build, and gives the command.
    fn build(&self) -> io::Result<Command>;

    /// Compiles into `output`, with all that a runtime needs but [`Self::libraries`]. Maven and
    /// Gradle compile in place instead, and write each module's [`CLASS_PATH_FILE`].
    fn export(&self, _output: &Path) -> io::Result<Command> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn libraries(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Ways to run its tests. The first that reports any is used, or else the last.
    fn tests(&self) -> Vec<Command> {
        Vec::new()
    }

    /// What to try if the untouched project fails this step with `output`.
    fn fallbacks(&self, _output: &str) -> Steps {
        Vec::new()
    }

    /// What a reviewer should know if this step failed untouched and others stood in for it.
    fn loss(&self, _output: &str) -> Option<String> {
        None
    }

    /// What a reviewer should know if this step passed.
    fn caveats(&self, _output: &str) -> Vec<String> {
        Vec::new()
    }

    /// What builds it, where Java analyzers must know.
    fn system(&self) -> Option<System> {
        None
    }

    /// Whether we hand the compiler every covered file ourselves.
    fn lists_sources(&self) -> bool {
        false
    }

    /// Whether a test command that writes no report can be judged by its exit code.
    fn trusts_exit_code(&self) -> bool {
        false
    }

    /// Whether the tests of `report` belong to the module of `file`, or to one that uses it.
    fn exercises(&self, _report: &Path, _file: &Path) -> bool {
        true
    }
}

/// The steps for `changed`, found from the build files around each.
pub(crate) fn detect(layout: &Layout, changed: &[PathBuf]) -> Steps {
    let mut by_system: BTreeMap<System, Vec<PathBuf>> = BTreeMap::new();
    for file in changed {
        let system = match file.extension().and_then(|extension| extension.to_str()) {
            Some("java") => jvm_system(layout, file).unwrap_or(System::LooseJava),
            Some("cs") => System::Dotnet,
            _ => jvm_system(layout, file).unwrap_or(System::Dotnet),
        };
        by_system.entry(system).or_default().push(file.clone());
    }
    let steps = by_system.into_iter().flat_map(|(system, files)| match system {
        System::Maven => maven::steps(layout, &files),
        System::Gradle => gradle::steps(layout, &files),
        System::Dotnet => dotnet::steps(layout, &files),
        System::LooseJava => loose::java(layout, files),
    });
    steps.collect()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum System {
    Maven,
    Gradle,
    Dotnet,
    LooseJava,
}

/// By the nearest build file. Where a folder has both, a wrapper decides, then what is installed.
fn jvm_system(layout: &Layout, file: &Path) -> Option<System> {
    let has_wrapper = |name| nearest(layout, file, &[name]).is_some();
    let folders = (nearest(layout, file, &["pom.xml"]), nearest(layout, file, GRADLE_FILES));
    let is_maven = match folders {
        (None, None) => return None,
        (Some(maven), Some(gradle)) if maven == gradle => {
            has_wrapper("mvnw") || !has_wrapper("gradlew") && find_program("mvn").is_some()
        }
        // Both lie on the path to the file, so the greater is the nearer.
        (maven, gradle) => maven > gradle,
    };
    Some(if is_maven { System::Maven } else { System::Gradle })
}

fn nearest<'a>(layout: &Layout, path: &'a Path, names: &[&str]) -> Option<&'a Path> {
    layout.around(path).find(|folder| files::holds_any(folder, names))
}

/// The project's wrapper script if it has one, else the installed program.
fn launcher(layout: &Layout, folder: &Path, wrapper: &str, program: &str) -> Command {
    let windows_names = [format!("{wrapper}.cmd"), format!("{wrapper}.bat")];
    let names = if cfg!(windows) { &windows_names[..] } else { &[wrapper.to_owned()] };
    let script = layout
        .around(folder)
        .flat_map(|folder| names.iter().map(|name| folder.join(name)))
        .find(|script| script.is_file());
    let command = match script {
        Some(script) if files::is_executable(&script) => Command::new(script),
        // Checkouts made on Windows lose the executable bit.
        Some(script) => Command::new("sh").arg(script),
        None => installed(program),
    };
    command.dir(folder)
}

fn installed(program: &str) -> Command {
    Command::new(find_program(program).unwrap_or_else(|| program.into()))
}

/// Folders as the user knows them, for a step's name.
fn describe<'a>(layout: &Layout, folders: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let name = |folder: &PathBuf| match *folder == layout.root {
        true => "the project".to_owned(),
        false => files::relative(folder, &layout.root),
    };
    folders.into_iter().map(name).collect::<Vec<_>>().join(", ")
}

/// The note that names the dependents which a build leaves out. None if there are none.
fn not_checked(names: impl IntoIterator<Item = String>, reason: &str) -> Option<String> {
    match &Vec::from_iter(names)[..] {
        [] => None,
        [name] => Some(format!("{name} was not checked: {reason}")),
        names => Some(format!("{} were not checked: {reason}", names.join(", "))),
    }
}

/// A command line of the user's, which stands for the whole project.
pub(crate) struct UserCommand {
    pub(crate) line: String,
    pub(crate) root: PathBuf,
}

impl Step for UserCommand {
    fn name(&self) -> String {
        "the project with your command".to_owned()
    }

    fn covers(&self, _file: &Path) -> bool {
        true
    }

    fn build(&self) -> io::Result<Command> {
        Ok(Command::shell(&self.line).dir(&self.root))
    }

    fn tests(&self) -> Vec<Command> {
        self.build().into_iter().collect()
    }

    fn trusts_exit_code(&self) -> bool {
        true
    }
}
