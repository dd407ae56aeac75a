//! Maven's model of dependencies, which Gradle's repositories share: parents, properties, managed
//! versions and the nearest version of each artifact. Profiles and exclusions are not applied.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use roxmltree::Node;

use super::{Caches, Located, is_segment, versions_in};
use crate::layout::{files_ending, read_text};
use crate::level::{BRACES, Properties, child, expand, parse_xml, text_of};

/// Parents and imports may form a loop.
const MAX_DEPTH: usize = 16;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Artifact {
    pub(super) group: String,
    pub(super) name: String,
    /// Empty where something else manages it.
    pub(super) version: String,
}

/// Versions, by group and name.
pub(super) type Managed = HashMap<(String, String), String>;

#[derive(Clone)]
struct Requirement {
    artifact: Artifact,
    scope: String,
    is_optional: bool,
}

/// A POM with what it inherits. Its properties are not yet filled in, since a child may change them.
#[derive(Clone, Default)]
struct Pom {
    properties: Properties,
    managed: Vec<Requirement>,
    required: Vec<Requirement>,
}

pub(super) struct Repository<'a> {
    caches: &'a Caches,
    poms: HashMap<PathBuf, Option<Rc<Pom>>>,
    boms: HashMap<Artifact, Rc<Managed>>,
    /// The project's own modules, and the artifacts that have been located.
    seen: HashSet<(String, String)>,
}

impl Artifact {
    fn key(&self) -> (String, String) {
        (self.group.clone(), self.name.clone())
    }

    fn of(node: Node) -> Self {
        let text = |name| text_of(node, name).unwrap_or_default().to_owned();
        Self { group: text("groupId"), name: text("artifactId"), version: text("version") }
    }
}

impl Pom {
    fn filled(&self, artifact: &Artifact) -> Artifact {
        let fill = |text: &String| expand(text, &self.properties, BRACES);
        Artifact {
            group: fill(&artifact.group),
            name: fill(&artifact.name),
            version: fill(&artifact.version),
        }
    }

    fn own_key(&self) -> (String, String) {
        ["project.groupId", "project.artifactId"].map(|it| self.properties[it].clone()).into()
    }
}

impl<'a> Repository<'a> {
    pub(super) fn new(caches: &'a Caches) -> Self {
        Self { caches, poms: HashMap::new(), boms: HashMap::new(), seen: HashSet::new() }
    }

    pub(super) fn resolve_modules(&mut self, paths: &[&Path]) -> Vec<Located> {
        let modules: Vec<_> = paths.iter().filter_map(|path| self.read(path, 0)).collect();
        self.seen.extend(modules.iter().map(|it| it.own_key()));
        let mut direct = Vec::new();
        for module in modules {
            let managed = Rc::new(self.managed(&module, 0));
            let compiled = module.required.iter().filter(|it| it.scope != "runtime");
            direct.extend(compiled.map(|it| (module.filled(&it.artifact), Rc::clone(&managed))));
        }
        self.resolve(direct, "mvn dependency:resolve")
    }

    /// Each of `direct` comes with the versions that its module manages.
    pub(super) fn resolve(
        &mut self,
        direct: Vec<(Artifact, Rc<Managed>)>,
        command: &'static str,
    ) -> Vec<Located> {
        let mut queue: VecDeque<_> = direct.into_iter().map(|it| (it, true)).collect();
        let mut located = Vec::new();
        while let Some(((mut artifact, managed), is_direct)) = queue.pop_front() {
            if !self.seen.insert(artifact.key()) {
                continue;
            }
            if let Some(version) =
                managed.get(&artifact.key()).filter(|_| !is_direct || artifact.version.is_empty())
            {
                artifact.version.clone_from(version);
            }
            // A range, or a version that only the build tool could work out.
            if !is_segment(&artifact.version) || artifact.version.ends_with('+') {
                artifact.version = self.newest(&artifact).unwrap_or_default();
            }
            let pom = self.cached(&artifact, 0);
            if let Some(pom) = &pom {
                let exported = pom
                    .required
                    .iter()
                    .filter(|it| !it.is_optional && matches!(&*it.scope, "" | "compile"));
                let mut exported: Vec<_> = exported.map(|it| pom.filled(&it.artifact)).collect();
                exported.retain(|it| !self.seen.contains(&it.key()));
                let lacks_version =
                    |it: &Artifact| it.version.is_empty() && !managed.contains_key(&it.key());
                let own = if exported.iter().any(lacks_version) {
                    self.managed(pom, 0)
                } else {
                    Managed::new()
                };
                for mut next in exported {
                    if let (true, Some(version)) = (next.version.is_empty(), own.get(&next.key())) {
                        next.version.clone_from(version);
                    }
                    queue.push_back(((next, Rc::clone(&managed)), false));
                }
            }
            let binary = self.file(&artifact, "jar").or_else(|| self.file(&artifact, "aar"));
            let has_no_code = pom.is_some_and(|it| it.properties["project.packaging"] == "pom");
            let name = [artifact.group, artifact.name, artifact.version].join(":");
            let files = binary.map(|it| vec![it]).or(has_no_code.then(Vec::new));
            located.push(Located {
                name: name.trim_end_matches(':').to_owned(),
                files,
                is_direct,
                command,
            });
        }
        located
    }

    /// The versions that a bill of materials manages.
    pub(super) fn bom(&mut self, artifact: &Artifact, depth: usize) -> Rc<Managed> {
        if !self.boms.contains_key(artifact) {
            self.boms.insert(artifact.clone(), Rc::default());
            let managed = self.cached(artifact, depth).map(|pom| self.managed(&pom, depth));
            self.boms.insert(artifact.clone(), Rc::new(managed.unwrap_or_default()));
        }
        Rc::clone(&self.boms[artifact])
    }

    fn managed(&mut self, pom: &Pom, depth: usize) -> Managed {
        let (imports, own): (Vec<_>, Vec<_>) =
            pom.managed.iter().partition(|it| it.scope == "import");
        let mut managed = Managed::new();
        // The first to name an artifact wins, and so comes last.
        for import in imports.into_iter().rev() {
            managed.extend(Managed::clone(&self.bom(&pom.filled(&import.artifact), depth + 1)));
        }
        let own = own.into_iter().rev().map(|it| pom.filled(&it.artifact));
        managed.extend(own.map(|it| (it.key(), it.version)));
        managed
    }

    fn cached(&mut self, artifact: &Artifact, depth: usize) -> Option<Rc<Pom>> {
        self.read(&self.file(artifact, "pom")?, depth)
    }

    fn read(&mut self, path: &Path, depth: usize) -> Option<Rc<Pom>> {
        if depth < MAX_DEPTH && !self.poms.contains_key(path) {
            let pom = self.parse(path, depth).map(Rc::new);
            self.poms.insert(path.to_owned(), pom);
        }
        self.poms.get(path)?.clone()
    }

    fn parse(&mut self, path: &Path, depth: usize) -> Option<Pom> {
        let text = read_text(path)?;
        let document = parse_xml(&text)?;
        let project = document.root_element();
        let parent = child(project, "parent");
        let inherited = parent.and_then(|it| self.parent(it, path, depth + 1));
        let mut pom = inherited.as_deref().cloned().unwrap_or_default();
        let declared = child(project, "properties").into_iter().flat_map(|all| all.children());
        let entry = |node: Node| Some((node.tag_name().name().into(), node.text()?.into()));
        pom.properties.extend(declared.filter(Node::is_element).filter_map(entry));
        for name in ["groupId", "artifactId", "version", "packaging"] {
            let above = parent.and_then(|it| text_of(it, name));
            let own = text_of(project, name).or(above);
            for (owner, value) in [("project", own), ("project.parent", above)] {
                pom.properties
                    .insert(format!("{owner}.{name}"), value.unwrap_or_default().to_owned());
            }
        }
        pom.required.splice(0..0, requirements(Some(project)));
        pom.managed.splice(0..0, requirements(child(project, "dependencyManagement")));
        Some(pom)
    }

    fn parent(&mut self, reference: Node, from: &Path, depth: usize) -> Option<Rc<Pom>> {
        let artifact = Artifact::of(reference);
        let place = from.parent()?.join(text_of(reference, "relativePath").unwrap_or(".."));
        let place = dunce::canonicalize(if place.is_dir() { place.join("pom.xml") } else { place });
        let local = place.ok().and_then(|it| self.read(&it, depth));
        local.filter(|it| it.own_key() == artifact.key()).or_else(|| self.cached(&artifact, depth))
    }

    fn newest(&self, artifact: &Artifact) -> Option<String> {
        let versions = self.folders(artifact).into_iter().flatten().flat_map(|it| versions_in(&it));
        let mut all = versions.map(|version| Artifact { version, ..artifact.clone() });
        all.find(|it| self.file(it, "jar").or_else(|| self.file(it, "aar")).is_some())
            .map(|it| it.version)
    }

    fn file(&self, artifact: &Artifact, ending: &str) -> Option<PathBuf> {
        let version = Some(&artifact.version).filter(|it| is_segment(it))?;
        let name = format!("{}-{version}.{ending}", artifact.name);
        let [maven, gradle] = self.folders(artifact).map(|it| Some(it?.join(version)));
        // Gradle keeps each file in a folder that is named by its hash.
        let hashed = gradle.into_iter().flat_map(|it| files_ending(&it, &[""]));
        maven.into_iter().chain(hashed).map(|it| it.join(&name)).find(|it| it.is_file())
    }

    /// Where Maven and Gradle keep the versions of an artifact.
    fn folders(&self, Artifact { group, name, .. }: &Artifact) -> [Option<PathBuf>; 2] {
        let is_sound = group.split('.').all(is_segment) && is_segment(name);
        let maven = self.caches.maven.as_ref().map(|it| it.join(group.replace('.', "/")));
        let gradle =
            self.caches.gradle.as_ref().map(|it| it.join("caches/modules-2/files-2.1").join(group));
        [maven, gradle].map(|it| Some(it.filter(|_| is_sound)?.join(name)))
    }
}

fn requirements(holder: Option<Node>) -> Vec<Requirement> {
    let all =
        holder.and_then(|it| child(it, "dependencies")).into_iter().flat_map(|it| it.children());
    let requirement = |node| Requirement {
        artifact: Artifact::of(node),
        scope: text_of(node, "scope").unwrap_or_default().to_owned(),
        is_optional: text_of(node, "optional") == Some("true"),
    };
    all.filter(Node::is_element).map(requirement).collect()
}
