//! Maven: the modules that hold the changed files, and those that depend on them.

mod reactor;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use super::{CLASS_PATH_FILE, Step, Steps, System, describe, launcher, nearest, not_checked};
use crate::files;
use crate::process::Command;
use crate::scratch::{Layout, maven_arguments};
use reactor::{Membership, Modules, Reactor};

pub(super) fn steps(layout: &Layout, changed: &[PathBuf]) -> Steps {
    let modules: BTreeSet<_> =
        changed.iter().filter_map(|file| nearest(layout, file, &["pom.xml"])).collect();
    let mut groups: Vec<(Reactor, Modules)> = Vec::new();
    for module in modules {
        match groups.iter_mut().find(|(reactor, _)| reactor.members.contains_key(module)) {
            Some((_, owners)) => drop(owners.insert(module.to_owned())),
            None => groups.push((Reactor::around(layout, module), [module.to_owned()].into())),
        }
    }
    let step = |(reactor, owners): (Reactor, Modules)| {
        let mut selected = reactor.with_dependents(&owners);
        selected.retain(|module| reactor.members.contains_key(module));
        let (layout, reactor) = (layout.clone(), Rc::new(reactor));
        Rc::new(Maven { layout, reactor, owners, selected, is_narrowed: false }) as _
    };
    groups.into_iter().map(step).collect()
}

struct Maven {
    layout: Layout,
    reactor: Rc<Reactor>,
    /// The modules that hold changed files.
    owners: Modules,
    selected: Modules,
    /// Whether the dependents were given up.
    is_narrowed: bool,
}

impl Maven {
    fn command(&self) -> Command {
        let command = launcher(&self.layout, &self.reactor.root, "mvnw", "mvn")
            .arg("--batch-mode")
            .args(maven_arguments(&self.layout));
        let selectors: Option<Vec<_>> = self.selected.iter().map(|it| self.selector(it)).collect();
        match selectors.filter(|_| !self.is_whole()) {
            // Not --also-make-dependents, which leaves out what those dependents need in turn.
            Some(selectors) => command.args(["--also-make", "--projects", &selectors.join(",")]),
            None => command,
        }
    }

    fn is_whole(&self) -> bool {
        self.selected.len() == self.reactor.members.len() || self.takes_strangers()
    }

    /// A module that we cannot read may be a dependent.
    fn takes_strangers(&self) -> bool {
        self.reactor.has_strangers && !self.is_narrowed
    }

    /// How `--projects` can name `module`. To Maven a comma, a colon or a leading dash mean
    /// something else, and Maven 4's script gives its arguments to `eval`.
    fn selector(&self, module: &Path) -> Option<String> {
        let is_plain = |name: &str| {
            !name.is_empty()
                && !name.starts_with('-')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        };
        let (path, artifact) =
            (files::relative(module, &self.reactor.root), self.reactor.artifact(module));
        let namesakes =
            self.reactor.members.keys().filter(|it| self.reactor.artifact(it) == artifact);
        match self.reactor.members[module] {
            // Maven refuses to select a module whose profile is off.
            Membership::Possible => None,
            Membership::Sure if is_plain(&path) => Some(path),
            Membership::Sure => {
                (is_plain(artifact) && namesakes.count() == 1).then(|| format!(":{artifact}"))
            }
        }
    }

    fn shown(&self, module: &Path) -> String {
        files::relative(&module.join("pom.xml"), &self.layout.root)
    }

    fn only(&self, owners: Modules) -> Rc<dyn Step> {
        let (layout, reactor) = (self.layout.clone(), Rc::clone(&self.reactor));
        Rc::new(Self { layout, reactor, selected: owners.clone(), owners, is_narrowed: true })
    }

    fn module_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        nearest(&self.layout, path, &["pom.xml"])
    }
}

impl Step for Maven {
    fn name(&self) -> String {
        match self.is_whole() {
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

    fn export(&self, _output: &Path) -> io::Result<Command> {
        let goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath";
        Ok(self.build()?.arg(goal).arg(format!("-Dmdep.outputFile=target/{CLASS_PATH_FILE}")))
    }

    fn tests(&self) -> Vec<Command> {
        // A test that already fails must not keep later modules from running theirs.
        vec![self.command().args(["-Dmaven.test.failure.ignore=true", "test"])]
    }

    fn fallbacks(&self, _output: &str) -> Steps {
        if self.selected != self.owners || self.takes_strangers() {
            vec![self.only(self.owners.clone())]
        } else if self.owners.len() > 1 {
            self.owners.iter().map(|owner| self.only([owner.clone()].into())).collect()
        } else {
            Vec::new()
        }
    }

    fn loss(&self, _output: &str) -> Option<String> {
        let dependents = self.selected.difference(&self.owners).map(|module| self.shown(module));
        let strangers = format!("the other modules of {}", self.shown(&self.reactor.root));
        let names = dependents.chain(self.takes_strangers().then_some(strangers));
        not_checked(names, "not all dependents build untouched")
    }

    fn caveats(&self, output: &str) -> Vec<String> {
        let is_left_out = |module: &&PathBuf| match self.reactor.members.get(*module) {
            Some(Membership::Sure) => false,
            _ if self.owners.contains(*module) => false,
            Some(Membership::Possible) => {
                !output.contains(&format!(" @ {} ---", self.reactor.artifact(module)))
            }
            None => true,
        };
        let dependents = self.reactor.with_dependents(&self.owners);
        let names = dependents.iter().filter(is_left_out).map(|module| self.shown(module));
        not_checked(names, "Maven builds no dependent in another reactor or an inactive profile")
            .into_iter()
            .collect()
    }

    fn exercises(&self, report: &Path, file: &Path) -> bool {
        let (Some(tested), Some(changed)) = (self.module_of(report), self.module_of(file)) else {
            return true;
        };
        self.reactor.with_dependents(&[changed.to_owned()].into()).contains(tested)
    }
}
