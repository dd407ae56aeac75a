//! The repository's POMs: which modules one `mvn` run builds, and which use which.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::files;
use crate::scratch::Layout;

/// By folder.
pub(super) type Modules = BTreeSet<PathBuf>;

pub(super) struct Reactor {
    pub(super) root: PathBuf,
    pub(super) members: BTreeMap<PathBuf, Membership>,
    /// Whether it lists a POM that we cannot read.
    pub(super) has_strangers: bool,
    /// The members, and the modules of the repository's other reactors.
    poms: BTreeMap<PathBuf, Pom>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Membership {
    /// It rests on a profile or a property.
    Possible,
    Sure,
}

#[derive(Default)]
struct Pom {
    artifact: String,
    /// Every other artifact that it names: parent, dependencies and plugins.
    uses: Vec<String>,
    /// Maven 4 finds a parent by its folder alone.
    parent: Option<PathBuf>,
    modules: Vec<(PathBuf, Membership)>,
    lists_strangers: bool,
}

impl Reactor {
    /// The largest reactor that lists `module`.
    pub(super) fn around(layout: &Layout, module: &Path) -> Self {
        let found = files::find(&layout.tree, &["xml"]);
        let folders =
            found.iter().filter(|it| it.ends_with("pom.xml")).map(|it| files::folder_of(it));
        let mut poms: BTreeMap<_, _> = folders.map(|it| (it.to_owned(), Pom::read(it))).collect();
        poms.entry(module.to_owned()).or_default();

        let fixtures: Modules = poms.keys().filter(|it| is_fixture(layout, it)).cloned().collect();
        let roots = poms.keys().filter(|it| module.starts_with(it) || !fixtures.contains(*it));
        let (root, members) = roots
            .map(|root| (root.clone(), members_of(root, &poms)))
            .filter(|(_, members)| members.contains_key(module))
            .max_by_key(|(root, members)| (members.len(), module.starts_with(root)))
            .unwrap_or_default();
        poms.retain(|folder, _| members.contains_key(folder) || !fixtures.contains(folder));
        let has_strangers = members.keys().any(|member| poms[member].lists_strangers);
        Self { root, members, has_strangers, poms }
    }

    pub(super) fn artifact(&self, module: &Path) -> &str {
        &self.poms[module].artifact
    }

    /// Those in other reactors too.
    pub(super) fn with_dependents(&self, modules: &Modules) -> Modules {
        let (mut all, mut queue) = (modules.clone(), Vec::from_iter(modules));
        while let Some(module) = queue.pop() {
            let Some(Pom { artifact, .. }) = self.poms.get(module) else { continue };
            // A name made from a property could be any module's.
            let may_be =
                |used: &String| used == artifact || used.contains("${") || artifact.contains("${");
            for (folder, pom) in &self.poms {
                let is_user = pom.uses.iter().any(may_be) || pom.parent.as_ref() == Some(module);
                if is_user && all.insert(folder.clone()) {
                    queue.push(folder);
                }
            }
        }
        all
    }
}

fn members_of(root: &Path, poms: &BTreeMap<PathBuf, Pom>) -> BTreeMap<PathBuf, Membership> {
    let (mut members, mut queue) = (BTreeMap::new(), vec![(root, Membership::Sure)]);
    while let Some((folder, membership)) = queue.pop() {
        let Some(pom) = poms.get(folder) else { continue };
        if members.get(folder) < Some(&membership) {
            members.insert(folder.to_owned(), membership);
            queue.extend(pom.modules.iter().map(|(module, own)| (&**module, membership.min(*own))));
        }
    }
    members
}

/// Whether it lies among a module's sources or output, as test projects and archetypes do.
fn is_fixture(layout: &Layout, folder: &Path) -> bool {
    layout.around(folder).any(|it| {
        (it.ends_with("src") || it.ends_with("target")) && it.with_file_name("pom.xml").exists()
    })
}

impl Pom {
    /// A POM that does not parse is left for Maven to complain of.
    fn read(folder: &Path) -> Self {
        let text = files::text(&folder.join("pom.xml"));
        let Some(document) = files::xml(&text) else {
            return Self { lists_strangers: true, ..Self::default() };
        };
        let (mut pom, project) = (Self::default(), document.root_element());
        for node in document.descendants() {
            let value = node.text().unwrap_or_default().trim();
            let inside = |tag: &str| node.ancestors().any(|outer| outer.has_tag_name(tag));
            match node.tag_name().name() {
                "artifactId" if node.parent() == Some(project) => pom.artifact = value.to_owned(),
                "artifactId" if !inside("dependencyManagement") && !inside("exclusions") => {
                    pom.uses.push(value.to_owned());
                }
                "parent"
                    if node.parent() == Some(project) && child(node, "artifactId").is_none() =>
                {
                    pom.parent =
                        Some(pom_folder(folder, child(node, "relativePath").unwrap_or("..")));
                }
                "module" | "subproject" if !inside("configuration") && !inside("sources") => {
                    let membership =
                        if inside("profile") { Membership::Possible } else { Membership::Sure };
                    pom.list(folder, value, membership);
                }
                _ => {}
            }
        }
        // From model 4.1 on, an aggregator that lists nothing takes the folders in it.
        let is_new = child(project, "modelVersion").map_or_else(
            || project.tag_name().namespace().is_some_and(|it| !it.ends_with("4.0.0")),
            |version| version != "4.0.0",
        );
        let lists = ["modules", "subprojects"].iter().any(|tag| child(project, tag).is_some());
        if is_new && !lists && child(project, "packaging") == Some("pom") {
            pom.discover(
                folder,
                if pom.modules.is_empty() { Membership::Sure } else { Membership::Possible },
            );
        }
        pom
    }

    fn list(&mut self, folder: &Path, module: &str, membership: Membership) {
        let listed = pom_folder(folder, module);
        if listed.join("pom.xml").exists() {
            return self.modules.push((listed, membership));
        }
        self.lists_strangers = true;
        if module.contains("${") {
            self.discover(folder, Membership::Possible);
        }
    }

    fn discover(&mut self, folder: &Path, membership: Membership) {
        let folders = fs::read_dir(folder).into_iter().flatten().flatten();
        self.modules.extend(folders.map(|entry| (entry.path(), membership)));
    }
}

fn pom_folder(folder: &Path, path: &str) -> PathBuf {
    let path = files::normalize(&folder.join(path.replace('\\', "/")));
    if path.ends_with("pom.xml") { files::folder_of(&path).to_owned() } else { path }
}

fn child<'a>(node: roxmltree::Node<'a, '_>, tag: &str) -> Option<&'a str> {
    Some(node.children().find(|it| it.has_tag_name(tag))?.text().unwrap_or_default().trim())
}
