//! Maven: the modules that hold the changed files, and those that depend on them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use super::{Step, Steps, System, describe, folders_around, launcher, nearest};
use crate::files;
use crate::process::Command;
use crate::scratch::Layout;

type Modules = BTreeSet<PathBuf>;

pub(super) fn steps(layout: &Layout, changed: &[PathBuf]) -> Steps {
    let modules: BTreeSet<_> =
        changed.iter().filter_map(|file| nearest(layout, file, &["pom.xml"])).collect();
    let mut groups: Vec<(Reactor, Modules)> = Vec::new();
    for module in modules {
        match groups.iter_mut().find(|(reactor, _)| reactor.poms.contains_key(module)) {
            Some((_, owners)) => drop(owners.insert(module.to_owned())),
            None => groups.push((Reactor::around(layout, module), [module.to_owned()].into())),
        }
    }
    let step = |(reactor, owners): (Reactor, Modules)| {
        let selected = reactor.with_dependents(&owners);
        Rc::new(Maven { layout: layout.clone(), reactor: Rc::new(reactor), owners, selected }) as _
    };
    groups.into_iter().map(step).collect()
}

struct Maven {
    layout: Layout,
    reactor: Rc<Reactor>,
    /// The modules that hold changed files.
    owners: Modules,
    selected: Modules,
}

impl Maven {
    fn command(&self) -> Command {
        let Reactor { root, poms } = &*self.reactor;
        let command = launcher(&self.layout, root, "mvnw", "mvn").arg("--batch-mode");
        // Maven refuses to select a module whose profile is off.
        let selectable = self.selected.iter().all(|module| !poms[module].in_profile);
        if self.selected.len() == poms.len() || !selectable {
            return command;
        }
        // Not --also-make-dependents, which leaves out what those dependents need in turn.
        let list: Vec<_> = self.selected.iter().map(|path| files::relative(path, root)).collect();
        command.args(["--also-make", "--projects", &list.join(",")])
    }

    fn only(&self, owners: Modules) -> Rc<dyn Step> {
        let (layout, reactor) = (self.layout.clone(), Rc::clone(&self.reactor));
        Rc::new(Self { layout, reactor, selected: owners.clone(), owners })
    }

    fn module_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        nearest(&self.layout, path, &["pom.xml"])
    }
}

impl Step for Maven {
    fn name(&self) -> String {
        match self.selected.len() == self.reactor.poms.len() {
            true => format!("{} with Maven", describe(&self.layout, [&self.reactor.root])),
            false => {
                let names =
                    self.selected.iter().map(|path| files::relative(path, &self.layout.root));
                format!("{} with Maven", names.collect::<Vec<_>>().join(", "))
            }
        }
    }

    fn system(&self) -> Option<System> {
        Some(System::Maven)
    }

    fn covers(&self, file: &Path) -> bool {
        !files::has_extension(file, &["cs"])
            && self.module_of(file).is_some_and(|module| self.owners.contains(module))
    }

    fn build(&self) -> io::Result<Command> {
        // Older compiler plugins recompile a changed file but not its callers.
        for module in &self.selected {
            for output in ["target/classes", "target/test-classes", "target/maven-status"] {
                if module.join(output).exists() {
                    fs::remove_dir_all(module.join(output))?;
                }
            }
        }
        Ok(self.command().arg("test-compile"))
    }

    fn test(&self) -> Option<Command> {
        // A test that already fails must not keep later modules from running theirs.
        Some(self.command().args(["-Dmaven.test.failure.ignore=true", "test"]))
    }

    fn fallbacks(&self, _output: &str) -> Steps {
        if self.selected != self.owners {
            vec![self.only(self.owners.clone())]
        } else if self.owners.len() > 1 {
            self.owners.iter().map(|owner| self.only([owner.clone()].into())).collect()
        } else {
            Vec::new()
        }
    }

    fn loss(&self) -> Option<String> {
        Some("modules that depend on this one were not checked: not all build untouched".to_owned())
    }

    fn exercises(&self, report: &Path, file: &Path) -> bool {
        let (Some(tested), Some(changed)) = (self.module_of(report), self.module_of(file)) else {
            return true;
        };
        self.reactor.with_dependents(&[changed.to_owned()].into()).contains(tested)
    }
}

/// The modules that one `mvn` run can build, by folder.
struct Reactor {
    root: PathBuf,
    poms: BTreeMap<PathBuf, Pom>,
}

#[derive(Default)]
struct Pom {
    artifact: String,
    /// Every other artifact that it names: parent, dependencies and plugins.
    uses: Vec<String>,
    in_profile: bool,
}

impl Reactor {
    /// The outermost reactor that lists `module`.
    fn around(layout: &Layout, module: &Path) -> Self {
        let folders = folders_around(layout, module).filter(|path| path.join("pom.xml").exists());
        let reactors = folders.map(Self::at).filter(|reactor| reactor.poms.contains_key(module));
        reactors.last().unwrap_or_else(|| Self::at(module))
    }

    fn at(root: &Path) -> Self {
        let mut reactor = Self { root: root.to_owned(), poms: BTreeMap::new() };
        let mut queue = vec![(root.to_owned(), false)];
        while let Some((folder, in_profile)) = queue.pop() {
            let entry = reactor.poms.entry(folder);
            entry.or_insert_with_key(|folder| Pom::read(folder, in_profile, &mut queue));
        }
        reactor
    }

    fn with_dependents(&self, modules: &Modules) -> Modules {
        let mut all = modules.clone();
        loop {
            let artifacts: Vec<_> =
                all.iter().filter_map(|module| Some(&self.poms.get(module)?.artifact)).collect();
            // A name made from a property could be any module's.
            let is_ours = |used: &String| {
                used.contains("${") || artifacts.iter().any(|a| *a == used || a.contains("${"))
            };
            let users = self.poms.iter().filter(|(_, pom)| pom.uses.iter().any(is_ours));
            let count = all.len();
            all.extend(users.map(|(folder, _)| folder.clone()));
            if all.len() == count {
                return all;
            }
        }
    }
}

impl Pom {
    /// Adds its modules to `queue`. A POM that does not parse is left for Maven to complain of.
    fn read(folder: &Path, in_profile: bool, queue: &mut Vec<(PathBuf, bool)>) -> Self {
        let mut pom = Self { in_profile, ..Self::default() };
        let text = files::text(&folder.join("pom.xml"));
        let Some(document) = files::xml(&text) else { return pom };
        for node in document.descendants() {
            let value = node.text().unwrap_or_default().trim();
            let inside = |tag: &str| node.ancestors().any(|outer| outer.has_tag_name(tag));
            match node.tag_name().name() {
                "artifactId" if node.parent() == Some(document.root_element()) => {
                    pom.artifact = value.to_owned();
                }
                "artifactId" if !inside("dependencyManagement") && !inside("exclusions") => {
                    pom.uses.push(value.to_owned());
                }
                "module" | "subproject" if !inside("configuration") => {
                    let module = files::normalize(&folder.join(value.trim_end_matches("pom.xml")));
                    if module.join("pom.xml").exists() {
                        queue.push((module, in_profile || inside("profile")));
                    }
                }
                _ => {}
            }
        }
        pom
    }
}
