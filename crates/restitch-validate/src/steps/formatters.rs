//! The formatters that a project's build files name.

use std::path::{Path, PathBuf};

use super::{GRADLE_FILES, System, installed, jvm_system, launcher, nearest};
use crate::files;
use crate::process::Command;
use crate::scratch::{Layout, maven_arguments};

/// What names a plugin in a build file, and its goal or task.
const MAVEN: [(&str, &str); 4] = [
    ("spotless-maven-plugin", "spotless:apply"),
    ("fmt-maven-plugin", "fmt:format"),
    ("spring-javaformat-maven-plugin", "spring-javaformat:apply"),
    (">formatter-maven-plugin", "formatter:format"),
];
const GRADLE: [(&str, &str); 3] = [
    ("spotless", "spotlessApply"),
    ("sherter.google-java-format", "googleJavaFormat"),
    ("io.spring.javaformat", "format"),
];
const TOOL_MANIFESTS: [&str; 2] = [".config/dotnet-tools.json", "dotnet-tools.json"];

/// One run of a formatter. The paths are from the project's root.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tool {
    Maven {
        folder: String,
        goal: &'static str,
    },
    Gradle {
        folder: String,
        task: &'static str,
    },
    /// Before version 1 it had no subcommands.
    CSharpier {
        is_old: bool,
    },
    DotnetFormat {
        project: String,
        with_style: bool,
    },
}

impl Tool {
    pub(crate) fn of(layout: &Layout, file: &Path) -> Option<Self> {
        let texts = |names: &[&str]| -> String {
            let paths = layout.around(file).flat_map(|it| names.iter().map(|name| it.join(name)));
            paths.filter(|path| path.is_file()).map(|path| files::text(&path)).collect()
        };
        let named = |names, plugins: &[(&str, &'static str)]| {
            let (text, folder) = (texts(names), nearest(layout, file, names)?);
            let &(_, goal) = plugins.iter().find(|(plugin, _)| text.contains(plugin))?;
            Some((files::relative(folder, &layout.root), goal))
        };
        if files::has_extension(file, &["java"]) {
            return match jvm_system(layout, file)? {
                System::Maven => {
                    named(&["pom.xml"], &MAVEN).map(|(folder, goal)| Self::Maven { folder, goal })
                }
                System::Gradle => {
                    named(GRADLE_FILES, &GRADLE).map(|(folder, task)| Self::Gradle { folder, task })
                }
                System::Dotnet | System::LooseJava => None,
            };
        }
        let manifests = layout.around(file).flat_map(|it| TOOL_MANIFESTS.map(|name| it.join(name)));
        for manifest in manifests.filter(|path| path.is_file()) {
            let tools: serde_json::Value =
                serde_json::from_str(&files::text(&manifest)).unwrap_or_default();
            if let Some(version) = tools["tools"]["csharpier"]["version"].as_str() {
                return Some(Self::CSharpier { is_old: version.starts_with("0.") });
            }
        }
        // Every SDK has `dotnet format`, so only a project that enforces its style counts.
        let project = layout.around(file).find_map(|it| files::children(it, &["csproj"]).pop())?;
        let settings = files::text(&project) + &texts(&["Directory.Build.props"]);
        let with_style = settings.to_lowercase().contains("<enforcecodestyleinbuild>true");
        let style = texts(&[".editorconfig"]);
        let project = files::relative(&project, &layout.root);
        (with_style && !style.is_empty() || style.contains("IDE0055"))
            .then_some(Self::DotnetFormat { project, with_style })
    }

    pub(crate) fn name(&self) -> String {
        match self {
            Self::Maven { goal, .. } => format!("mvn {goal}"),
            Self::Gradle { task, .. } => format!("gradle {task}"),
            Self::CSharpier { .. } => "CSharpier".to_owned(),
            Self::DotnetFormat { .. } => "dotnet format".to_owned(),
        }
    }

    /// The commands that format at least `paths`, which start with `./`, in place.
    pub(crate) fn commands(&self, layout: &Layout, paths: &[String]) -> Vec<Command> {
        let in_copy = |path: &str| -> PathBuf { files::normalize(&layout.root.join(path)) };
        let dotnet = || installed("dotnet").dir(&layout.root).env("DOTNET_NOLOGO", "1");
        match self {
            Self::Maven { folder, goal } => {
                let names =
                    paths.iter().map(|path| format!(".*{}", files::name_of(Path::new(path))));
                let only = format!("-DspotlessFiles={}", names.collect::<Vec<_>>().join(","));
                let maven =
                    launcher(layout, &in_copy(folder), "mvnw", "mvn").args(maven_arguments(layout));
                vec![maven.args(["--batch-mode", "--non-recursive", &only, goal])]
            }
            Self::Gradle { folder, task } => {
                let gradle = launcher(layout, &in_copy(folder), "gradlew", "gradle");
                vec![gradle.args([
                    "--no-daemon",
                    "--console=plain",
                    "--no-build-cache",
                    "--no-scan",
                    task,
                ])]
            }
            Self::CSharpier { is_old } => vec![
                dotnet().args(["tool", "restore"]),
                dotnet().arg("csharpier").args((!is_old).then_some("format")).args(paths),
            ],
            Self::DotnetFormat { project, with_style } => {
                let style = dotnet().args(["format", "style"]).arg(in_copy(project));
                let layout = dotnet().args(["format", "whitespace", "--folder"]);
                let both = with_style.then_some(style).into_iter().chain([layout]);
                both.map(|command| command.arg("--include").args(paths)).collect()
            }
        }
    }
}
