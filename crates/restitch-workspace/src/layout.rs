//! Which project the user's paths belong to.

use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use restitch_core::{Encoding, Language, SourceFile};

#[derive(Debug, thiserror::Error)]
pub enum LayoutError {
    #[error("cannot open {}: {cause}; check the path", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{} is neither a folder, a .java or .cs file, nor a solution or build file", .0.display())]
    NotSource(PathBuf),
    #[error("{} lists no C# project that exists", .0.display())]
    EmptySolution(PathBuf),
    #[error("the paths share no folder; run restitch once for each")]
    Unrelated,
}

/// The folders to index, and the paths in them whose findings the user asked for.
#[derive(Debug, Clone)]
pub struct Layout {
    root: PathBuf,
    repository: Option<PathBuf>,
    projects: Vec<PathBuf>,
    selected: Vec<PathBuf>,
}

impl Layout {
    /// Widens each path to the project that builds it, so that callees elsewhere are known.
    pub fn find(paths: &[PathBuf]) -> Result<Self, LayoutError> {
        let selected =
            paths.iter().map(|path| resolve(path)).collect::<Result<Vec<_>, _>>()?.concat();
        let projects: Vec<_> = selected.iter().map(|path| project_of(path)).collect();
        let holds_all = |folder: &&Path| projects.iter().all(|path| path.starts_with(folder));
        let root = projects.first().and_then(|first| first.ancestors().find(holds_all));
        let root = root.ok_or(LayoutError::Unrelated)?.to_owned();
        let repository = repository_of(&root).map(Path::to_owned);
        Ok(Self { root, repository, projects, selected })
    }

    /// The same projects, named from `folder` if that lies above the root.
    pub fn rooted_at(mut self, folder: &Path) -> Self {
        if self.root.starts_with(folder) {
            self.root = folder.to_owned();
        }
        self
    }

    /// Reads no source outside the user's paths, though their project is wider.
    pub fn confine(&mut self) {
        self.projects.clone_from(&self.selected);
    }

    /// Asks about other absolute paths of the same project.
    pub fn select(&mut self, paths: Vec<PathBuf>) {
        self.selected = paths;
    }

    /// The absolute folder that the paths of sources and findings are relative to.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The git work tree around the root.
    pub fn repository(&self) -> Option<&Path> {
        self.repository.as_deref()
    }

    /// The absolute paths that the user gave.
    pub fn selected(&self) -> &[PathBuf] {
        &self.selected
    }

    /// Whether the root only joins several projects, and holds who knows what else.
    pub fn is_scattered(&self) -> bool {
        !self.projects.contains(&self.root)
    }

    /// Whether the user asked about the file at `path`, relative to the root.
    pub fn selects(&self, path: &str) -> bool {
        let path = self.root.join(path);
        self.selected.iter().any(|selected| path.starts_with(selected))
    }

    /// `path`, relative to the root, as it is named from the absolute `folder`.
    pub fn path_from(&self, folder: &Path, path: &str) -> String {
        relative_path(folder, &self.root.join(path))
    }

    pub(crate) fn projects(&self) -> &[PathBuf] {
        &self.projects
    }
}

/// The way from `folder` to `path`, both absolute, written with `/`.
pub fn relative_path(folder: &Path, path: &Path) -> String {
    let shared = folder.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    if shared == 0 {
        return path.to_string_lossy().replace('\\', "/");
    }
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let parts = up.chain(path.components().skip(shared));
    parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// The text of a build file, whatever its encoding.
pub(crate) fn read_text(path: &Path) -> Option<String> {
    let metadata = fs::metadata(path).ok()?;
    let fits = metadata.is_file() && metadata.len() <= SourceFile::MAX_BYTES;
    Some(Encoding::decode(&fits.then(|| fs::read(path))?.ok()?).ok()?.1)
}

/// The entries of `folder` whose names end in one of `endings`, sorted.
pub(crate) fn files_ending(folder: &Path, endings: &[&str]) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let wanted = |path: &PathBuf| endings.iter().any(|end| path.to_string_lossy().ends_with(end));
    let mut found: Vec<_> = paths.filter(wanted).collect();
    found.sort();
    found
}

/// The folders or the source that `path` stands for.
fn resolve(path: &Path) -> Result<Vec<PathBuf>, LayoutError> {
    let unreadable = |cause| LayoutError::Unreadable { path: path.to_owned(), cause };
    let resolved = dunce::canonicalize(path).map_err(unreadable)?;
    let name = resolved.to_string_lossy();
    let is_any = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    match resolved.parent() {
        _ if resolved.is_dir() || Language::of_path(&name).is_some() => Ok(vec![resolved.clone()]),
        Some(folder) if is_any(&[".csproj", "pom.xml", ".gradle", ".gradle.kts"]) => {
            Ok(vec![folder.to_owned()])
        }
        Some(folder) if is_any(&SOLUTIONS) => {
            // Both formats put each project's path in quotes.
            let text = read_text(&resolved).unwrap_or_default().replace('\\', "/");
            let listed = text.split('"').filter(|word| word.ends_with(".csproj"));
            let found = listed.filter_map(|project| dunce::canonicalize(folder.join(project)).ok());
            // A solution may be a stranger's, and must not lead out of the repository.
            let top = repository_of(folder).unwrap_or(folder.parent().unwrap_or(folder));
            let folders = found
                .filter(|it| it.starts_with(top))
                .filter_map(|it| Some(it.parent()?.to_owned()));
            Some(folders.collect::<Vec<_>>())
                .filter(|it| !it.is_empty())
                .ok_or_else(|| LayoutError::EmptySolution(path.to_owned()))
        }
        _ => Err(LayoutError::NotSource(path.to_owned())),
    }
}

fn repository_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// Climbs only to builds that claim the way down: a fixture under `tests/` or an example beside
/// the product is a project of its own, though a build file stands above it.
fn project_of(path: &Path) -> PathBuf {
    let start = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let repository = repository_of(start);
    let shared_folders = [env::home_dir(), Some(env::temp_dir())];
    let within = |folder: &&Path| match repository {
        Some(repository) => folder.starts_with(repository),
        None => !shared_folders.iter().flatten().any(|shared| shared.starts_with(folder)),
    };
    let (mut project, mut build) = (start, Build::in_folder(start));
    for folder in start.ancestors().skip(1).take_while(within) {
        let below = relative_path(folder, project);
        let claimed = match build {
            None => claims_sources(folder, &below),
            Some(build) => build.is_part_of(folder, &below),
        };
        if claimed {
            (project, build) = (folder, Build::in_folder(folder).or(build));
        }
    }
    let loose_root = build.is_none().then(|| package_root(path)).flatten();
    loose_root.filter(|root| within(&root.as_path())).unwrap_or_else(|| project.to_owned())
}

#[derive(Debug, Clone, Copy)]
enum Build {
    Maven,
    GradleModule,
    Dotnet,
    /// Gradle settings, a solution, an Ant build or a Unity project: nothing above includes it.
    Whole,
}

const GRADLE_SETTINGS: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];
pub(crate) const UNITY_VERSION: &str = "ProjectSettings/ProjectVersion.txt";
const SOLUTIONS: [&str; 2] = [".sln", ".slnx"];

impl Build {
    fn in_folder(folder: &Path) -> Option<Self> {
        let has = |names: &[&str]| names.iter().any(|name| folder.join(name).is_file());
        let has_any = |endings: &[&str]| !files_ending(folder, endings).is_empty();
        let kinds = [
            (has(&["pom.xml"]), Self::Maven),
            (has(&GRADLE_SETTINGS) || has_any(&SOLUTIONS), Self::Whole),
            (has_any(&[".gradle", ".gradle.kts"]), Self::GradleModule),
            (has_any(&[".csproj"]), Self::Dotnet),
            (has(&["build.xml", UNITY_VERSION]), Self::Whole),
        ];
        kinds.into_iter().find_map(|(found, build)| found.then_some(build))
    }

    /// Whether the build in `folder` includes this one, which lies at `below`.
    fn is_part_of(self, folder: &Path, below: &str) -> bool {
        match self {
            Self::Maven => read_text(&folder.join("pom.xml")).is_some_and(|pom| {
                let modules = pom.split("<module>").skip(1).filter_map(|m| m.split('<').next());
                modules.map(|module| module.trim().replace('\\', "/")).any(|module| {
                    let module = module.trim_start_matches("./").trim_end_matches("pom.xml");
                    module.trim_end_matches('/') == below
                })
            }),
            Self::GradleModule => GRADLE_SETTINGS.iter().any(|name| folder.join(name).is_file()),
            Self::Dotnet => match files_ending(folder, &SOLUTIONS).as_slice() {
                [] => folder.join("Directory.Build.props").is_file(),
                solutions => (solutions.iter().filter_map(|solution| read_text(solution)))
                    .any(|text| text.replace('\\', "/").contains(&format!("\"{below}/"))),
            },
            Self::Whole => false,
        }
    }
}

/// Whether a build in `folder` compiles what lies at `below`, where no build file stands.
fn claims_sources(folder: &Path, below: &str) -> bool {
    let first = below.split('/').next().unwrap_or(below);
    let mentions = |text: String| {
        let mut words = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
        first == "src" || words.any(|word| word == first)
    };
    let builds = files_ending(folder, &["pom.xml", "build.xml", ".gradle", ".gradle.kts"]);
    let solutions = files_ending(folder, &SOLUTIONS);
    !files_ending(folder, &[".csproj"]).is_empty()
        || matches!(first, "Assets" | "Packages") && folder.join(UNITY_VERSION).is_file()
        || builds.iter().chain(&solutions).filter_map(|build| read_text(build)).any(mentions)
}

/// The source root that the package of a loose Java file, or of one in this folder, implies.
fn package_root(path: &Path) -> Option<PathBuf> {
    let file = if path.is_dir() { files_ending(path, &[".java"]).pop()? } else { path.to_owned() };
    let text = read_text(&file)?;
    let package = text.lines().find_map(|line| line.strip_prefix("package "))?.split(';').next()?;
    let mut folder = file.parent()?;
    for part in package.trim().rsplit('.') {
        folder = folder.parent().filter(|_| folder.ends_with(part))?;
    }
    Some(folder.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root_of(files: &[(&str, &str)], path: &str) -> String {
        let folder = restitch_testkit::project(files);
        let top = dunce::canonicalize(folder.path()).unwrap();
        relative_path(&top, Layout::find(&[top.join(path)]).unwrap().root())
    }

    #[test]
    fn a_path_widens_to_the_build_that_includes_it() {
        let files = [
            ("m/pom.xml", "<project><modules><module>core</module></modules></project>"),
            ("m/core/pom.xml", "<project/>"),
            ("m/core/src/main/java/A.java", ""),
            ("g/settings.gradle", "include 'app'"),
            ("g/app/app.gradle", ""),
            ("g/app/src/A.java", ""),
            ("n/All.sln", r#"Project("x") = "Lib", "src\Lib\Lib.csproj""#),
            ("n/src/Lib/Lib.csproj", ""),
            ("n/src/Lib/Deep/A.cs", ""),
            ("u/ProjectSettings/ProjectVersion.txt", ""),
            ("u/Assets/Scripts/A.cs", ""),
            (
                "w/pom.xml",
                "\u{FEFF}<project><modules>\r\n<module>.\\a\\b</module></modules></project>",
            ),
            ("w/a/b/pom.xml", "<project/>"),
        ];
        assert_eq!(root_of(&files, "m/core/src/main/java/A.java"), "m");
        assert_eq!(root_of(&files, "g/app/src"), "g");
        assert_eq!(root_of(&files, "n/src/Lib/Deep"), "n");
        assert_eq!(root_of(&files, "u/Assets/Scripts/A.cs"), "u");
        assert_eq!(root_of(&files, "w/a/b"), "w");
    }

    #[test]
    fn trees_that_the_build_above_does_not_claim_stand_alone() {
        let files = [
            (".git/HEAD", ""),
            ("pom.xml", "<project><modules><module>core</module></modules></project>"),
            ("examples/shop/pom.xml", "<project/>"),
            ("cases/src/a/b/A.java", "package a.b;"),
            ("cases/sharp/A.cs", ""),
        ];
        assert_eq!(root_of(&files, "examples/shop"), "examples/shop");
        assert_eq!(root_of(&files, "cases/src"), "cases/src");
        assert_eq!(root_of(&files, "cases/src/a/b/A.java"), "cases/src");
        assert_eq!(root_of(&files, "cases/sharp/A.cs"), "cases/sharp");
    }
}
