//! Which projects compile the changed files, and which refer to which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::msbuild::{Evaluation, File, IMPORT_KINDS, Pattern};
use crate::files;
use crate::scratch::Layout;
use crate::steps::PROJECT_KINDS;

const TEST_MARKS: &[&str] =
    &["microsoft.net.test.sdk", "\"xunit", "\"nunit", "\"mstest", "\"tunit", "<istestproject>true"];
const TESTING_PLATFORM_MARKS: &[&str] = &[
    "\"mstest.sdk",
    "\"tunit",
    "\"xunit.v3",
    "<enablemstestrunner>true",
    "<enablenunitrunner>true",
    "testingplatform",
    "microsoft.testing.platform",
];

pub(super) type Projects = BTreeSet<PathBuf>;

pub(super) struct Graph {
    pub(super) projects: BTreeMap<PathBuf, Project>,
    /// The projects that may compile each changed file.
    pub(super) owners: BTreeMap<PathBuf, Projects>,
    /// The owners and all that may refer to them.
    pub(super) affected: Projects,
}

#[derive(Default)]
pub(super) struct Project {
    /// The projects that building this one surely builds.
    pub(super) builds: Projects,
    /// Those, and the others that it may refer to.
    may_use: Projects,
    /// Its target frameworks, as they are written.
    pub(super) frameworks: BTreeSet<String>,
    pub(super) has_tests: bool,
    pub(super) may_use_testing_platform: bool,
}

impl Graph {
    pub(super) fn read(layout: &Layout, changed: &[PathBuf]) -> Self {
        let read = |kinds| {
            let paths = files::find(&layout.tree, kinds).into_iter();
            paths.map(|path| (path.clone(), File::read(&path))).collect::<BTreeMap<_, _>>()
        };
        let (project_files, imports) = (read(PROJECT_KINDS), read(IMPORT_KINDS));
        let evaluations: Vec<_> = (project_files.iter())
            .map(|(path, file)| (path, Evaluation::of(path, file, &imports)))
            .collect();
        let known: Vec<_> = (evaluations.iter())
            .map(|(path, evaluation)| Known {
                path,
                key: Pattern::key(path),
                assembly: evaluation.assembly_name(),
            })
            .collect();
        let homes = changed.iter().map(|file| {
            layout.around(file).find(|it| !files::children(it, PROJECT_KINDS).is_empty())
        });
        let homes: Vec<_> = changed.iter().zip(homes).collect();

        let mut graph = Self {
            projects: BTreeMap::new(),
            owners: changed.iter().map(|file| (file.clone(), Projects::new())).collect(),
            affected: Projects::new(),
        };
        for (path, evaluation) in evaluations {
            graph.projects.insert(path.clone(), Project::new(path, &evaluation, &known));
            let sources = evaluation.sources();
            for &(file, home) in &homes {
                let key = Pattern::key(file);
                if path.parent() == home
                    || evaluation.files.contains_key(&**file)
                    || sources.iter().any(|pattern| pattern.matches_key(&key))
                {
                    graph.owners.entry(file.clone()).or_default().insert(path.clone());
                }
            }
        }
        let owners: Projects = graph.owners.values().flatten().cloned().collect();
        let is_affected = |project: &&PathBuf| !graph.may_use(project).is_disjoint(&owners);
        graph.affected = graph.projects.keys().filter(is_affected).cloned().collect();
        graph
    }

    /// `project` and all that it may refer to, directly or not.
    pub(super) fn may_use(&self, project: &PathBuf) -> Projects {
        let (mut all, mut queue) = (Projects::from([project.clone()]), vec![project]);
        while let Some(path) = queue.pop() {
            let used = self.projects[path].may_use.iter();
            queue.extend(used.filter(|used| all.insert((*used).clone())));
        }
        all
    }
}

/// What a reference may know a project by.
struct Known<'a> {
    path: &'a PathBuf,
    key: String,
    assembly: String,
}

impl Project {
    fn new(path: &Path, evaluation: &Evaluation, known: &[Known]) -> Self {
        let says = |file: &File, marks: &[&str]| marks.iter().any(|it| file.lowercase.contains(it));
        let name = files::name_of(&path.with_extension(""));
        let mut project = Self {
            // Test packages often come from Directory.Build.props, so the name counts too.
            has_tests: says(evaluation.files[path], TEST_MARKS)
                || ["Test", "Tests", "Specs"].iter().any(|end| name.ends_with(end)),
            may_use_testing_platform: (evaluation.files.values())
                .any(|file| says(file, TESTING_PLATFORM_MARKS)),
            frameworks: evaluation.frameworks(),
            ..Self::default()
        };
        let (references, assemblies) = (evaluation.references(), evaluation.assemblies());
        for other in known.iter().filter(|other| other.path != path) {
            let matching = references.iter().filter(|(pattern, _)| pattern.matches_key(&other.key));
            let is_sure = matching.map(|&(_, is_sure)| is_sure).max();
            if is_sure.is_some() || assemblies.contains(&other.assembly) {
                project.may_use.insert(other.path.clone());
            }
            if is_sure == Some(true) {
                project.builds.insert(other.path.clone());
            }
        }
        project
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a change to `Lib/A.cs` affects a project with `items`, and whether building that
    /// project is taken to build Lib.
    fn app_with(items: &str) -> (bool, bool) {
        let tree = restitch_testkit::project(&[
            (
                "Directory.Build.props",
                "<Project><PropertyGroup><Root>$(MSBuildThisFileDirectory)</Root>
                 <Which Condition='a'>Other</Which></PropertyGroup></Project>",
            ),
            (
                "eng/Uses.props",
                "<Project>
                 <ProjectReference Include='$(MSBuildThisFileDirectory)../Lib/Lib.csproj'/></Project>",
            ),
            ("Lib/Lib.csproj", "<Project/>"),
            ("Other/Other.csproj", "<Project/>"),
            ("App/App.csproj", &format!("<Project>{items}</Project>")),
        ]);
        let folder = tree.path().to_owned();
        let layout = Layout { tree: folder.clone(), root: folder.clone(), work: folder.clone() };
        let graph = Graph::read(&layout, &[folder.join("Lib/A.cs")]);
        let app = folder.join("App/App.csproj");
        let builds = graph.projects[&app].builds.contains(&folder.join("Lib/Lib.csproj"));
        (graph.affected.contains(&app), builds)
    }

    #[test]
    fn only_a_plain_reference_is_sure() {
        for items in [
            r"<ProjectReference Include='..\Lib\Lib.csproj'/>",
            "<ProjectReference Include='../Other/Other.csproj; ../%4Cib/Lib.csproj'/>",
        ] {
            assert_eq!(app_with(items), (true, true), "{items}");
        }
        for items in [
            "<ProjectReference Include='../Lib/Lib.csproj' Condition='a'/>",
            "<ProjectReference Include='$(Root)Lib/Lib.csproj'/>",
            "<ProjectReference Include='$(SolutionDir)../Lib/Lib.csproj'/>",
            "<ProjectReference Include='../$(Which)/$(Which).csproj'/>",
            "<ProjectReference Include='$([MSBuild]::NormalizePath($(Root), `a;b`))'/>",
            "<ProjectReference Include='@(Libraries)'/>",
            "<ProjectReference Include='../**/L*.csproj'/>",
            "<Import Project='$(Root)eng/Uses.props'/>",
            r"<Reference Include='X'><HintPath>..\Lib\bin\$(Configuration)\Lib.dll</HintPath></Reference>",
            "<Compile Include='$(Root)Lib/**/*.cs'/>",
        ] {
            assert_eq!(app_with(items), (true, false), "{items}");
        }
    }

    #[test]
    fn what_cannot_mean_the_project_does_not_count() {
        for items in [
            "<ProjectReference Include='$(SolutionDir)Other/Other.csproj'/>",
            "<Compile Include='$(Root)Other/**/*.cs;**/*.cs'/>",
            "<Import Project='$([MSBuild]::GetPathOfFileAbove(`Directory.Build.props`))'/>",
            "<Reference Include='System.Xml'/>",
        ] {
            assert_eq!(app_with(items), (false, false), "{items}");
        }
    }
}
