//! The libraries that a project's build files name, as far as the local caches hold them. Nothing
//! is downloaded or run.

mod gradle;
mod maven;
mod nuget;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::env;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use restitch_ir::Import;
use restitch_signatures::Binary;

use crate::layout::{files_ending, read_text};
use crate::level::parse_xml;
use crate::{Exclude, Layout, folder, relative_path};

/// Where build tools keep what they have downloaded.
#[derive(Debug, Clone, Default)]
pub struct Caches {
    pub maven: Option<PathBuf>,
    pub gradle: Option<PathBuf>,
    pub nuget: Option<PathBuf>,
}

#[derive(Debug, Default)]
pub struct Dependencies {
    /// Those that the build files name, and any other that is damaged. Sorted by name.
    pub listed: Vec<Dependency>,
    /// The nearest first.
    pub binaries: Vec<Binary>,
    /// The folder of each .NET project, from the root, and what its build imports into every file.
    pub imports: Vec<(String, Vec<Import>)>,
    /// Differs whenever the binaries or the imports do.
    pub stamp: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Dependency {
    /// `group:artifact:version`, or `Package/version`.
    pub name: String,
    /// Why its signatures were not read.
    pub problem: Option<String>,
    /// What would download it.
    pub command: &'static str,
}

/// A library, before its files are opened.
struct Located {
    name: String,
    /// `None` if no cache has it.
    files: Option<Vec<PathBuf>>,
    is_direct: bool,
    command: &'static str,
}

impl Caches {
    pub fn from_environment() -> Self {
        let named = |variable| env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
        let in_home = |path| Some(env::home_dir()?.join(path));
        let configured = || {
            let text = read_text(&in_home(".m2/settings.xml")?)?;
            let settings = parse_xml(&text)?;
            let folder = settings.descendants().find(|it| it.has_tag_name("localRepository"))?;
            Some(folder.text()?.trim().replace("${user.home}", env::home_dir()?.to_str()?).into())
        };
        Self {
            maven: configured().or_else(|| in_home(".m2/repository")),
            gradle: named("GRADLE_USER_HOME").or_else(|| in_home(".gradle")),
            nuget: named("NUGET_PACKAGES").or_else(|| in_home(".nuget/packages")),
        }
    }
}

impl Dependencies {
    pub fn find(layout: &Layout, exclude: &Exclude, caches: &Caches) -> Self {
        let entries = layout.projects().iter().flat_map(|it| folder::walk(it, layout, exclude));
        let is_build_file = |path: &PathBuf| {
            path.ends_with("pom.xml")
                || has_ending(path, &gradle::SCRIPTS)
                || has_ending(path, &[".csproj"])
        };
        let paths: BTreeSet<_> =
            entries.flatten().map(|it| it.into_path()).filter(is_build_file).collect();
        let ending = |endings| {
            Vec::from_iter(paths.iter().filter(|it| has_ending(it, endings)).map(PathBuf::as_path))
        };
        let mut repository = maven::Repository::new(caches);
        let mut located = repository.resolve_modules(&ending(&["pom.xml"]));
        located.extend(gradle::resolve(&mut repository, &ending(&gradle::SCRIPTS)));
        let mut imports = Vec::new();
        for project in ending(&[".csproj"]) {
            let (packages, opened) = nuget::resolve(project, caches);
            located.extend(packages);
            imports.extend(project.parent().map(|it| (relative_path(layout.root(), it), opened)));
        }
        Self::open(located, imports)
    }

    fn open(located: Vec<Located>, imports: Vec<(String, Vec<Import>)>) -> Self {
        // Of several versions that modules ask for, the first is read.
        let mut seen = HashSet::new();
        let files =
            located.iter().flat_map(|it| it.files.iter().flatten().map(move |file| (it, file)));
        let files: Vec<_> = files.filter(|(_, file)| seen.insert(file.file_name())).collect();
        let opened: Vec<_> = files.par_iter().map(|(_, file)| Binary::open(file)).collect();
        let dependency = |of: &Located, problem| {
            (of.name.clone(), Dependency { name: of.name.clone(), problem, command: of.command })
        };
        let missing =
            |it: &Located| it.files.is_none().then(|| "it is in no local cache".to_owned());
        let mut listed: BTreeMap<_, _> = located
            .iter()
            .filter(|it| it.is_direct)
            .map(|it| dependency(it, missing(it)))
            .collect();
        let mut found = Self { stamp: format!("{imports:?}"), imports, ..Self::default() };
        for ((library, file), binary) in files.into_iter().zip(opened) {
            let state = file.metadata().map(|it| (it.len(), it.modified().ok())).ok();
            found.stamp += &format!("{file:?}{state:?}");
            match binary {
                Ok(binary) => found.binaries.push(binary),
                Err(error) => listed
                    .extend([dependency(library, Some(format!("{}: {error}", file.display())))]),
            }
        }
        Self { listed: listed.into_values().collect(), ..found }
    }
}

fn has_ending(path: &Path, endings: &[&str]) -> bool {
    endings.iter().any(|ending| path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes()))
}

/// Whether a name or version from a build file can be a folder of a cache, and stays within it.
fn is_segment(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && text.chars().all(|it| it.is_alphanumeric() || matches!(it, '.' | '-' | '_' | '+'))
}

/// The versions that lie in a cache's folder for one library, the newest first.
fn versions_in(folder: &Path) -> Vec<String> {
    let names = files_ending(folder, &[""]).into_iter().filter(|it| it.is_dir());
    let mut versions: Vec<_> =
        names.filter_map(|it| Some(it.file_name()?.to_str()?.to_owned())).collect();
    versions.sort_by_cached_key(|it| std::cmp::Reverse(numbers(it)));
    versions
}

fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}
