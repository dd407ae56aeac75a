//! A private copy of the repository, in which patches are laid and taken back.

mod caches;
mod copy;
mod folder;
mod git;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use crate::process::{self, Command, Output};
use crate::{Error, FileChange, Options, excerpt, files, mask};
pub(crate) use caches::maven_arguments;
use copy::Copier;
pub(crate) use copy::copy_folder;
use folder::Folder;
pub(crate) use folder::remove_abandoned;

/// What a file holds; none if it does not exist.
type Contents = Option<Vec<u8>>;

/// Where things lie in a scratch copy. All paths are absolute and free of links. On Windows they
/// have no `\\?\`, since `cmd`, and so every `.cmd` wrapper, cannot start in such a folder.
#[derive(Debug, Clone)]
pub(crate) struct Layout {
    /// The copy of the repository.
    pub(crate) tree: PathBuf,
    /// The copy of the project's root: `tree` or a folder in it.
    pub(crate) root: PathBuf,
    /// For our own argument files and compiler output, beside the tree.
    pub(crate) work: PathBuf,
}

impl Layout {
    /// `path` and the folders around it, innermost first, as far as the copy reaches.
    pub(crate) fn around<'a>(&self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        path.ancestors().take_while(|folder| folder.starts_with(&self.tree))
    }
}

pub(crate) struct Scratch {
    pub(crate) layout: Layout,
    /// The files that differ from the user's, each with its original and its present contents.
    laid: BTreeMap<PathBuf, (Contents, Contents)>,
    /// What a reviewer should know of how the copy differs from the user's tree.
    pub(crate) caveats: Vec<String>,
    variables: Vec<(&'static str, OsString)>,
    _folder: Folder,
}

impl Scratch {
    pub(crate) fn of(root: &Path, options: &Options) -> Result<Self, Error> {
        let root = dunce::canonicalize(root).map_err(Error::io("read", root))?;
        let (repository, temporary) = (repository_of(&root), env::temp_dir());
        let folder =
            Folder::create(&temporary).map_err(Error::io("make a folder in", &temporary))?;
        // Gradle names a project after its folder, so the copy keeps the name.
        let name = Some(files::plain_name(repository)).filter(|name| !name.is_empty());
        let tree = folder.path.join("tree").join(name.as_deref().unwrap_or("root"));
        let work = folder.path.join("work");
        fs::create_dir(&work).map_err(Error::io("create", &work))?;
        let mut copier = Copier::new(repository, &root, &tree, &folder.path);
        copier.copy()?;
        if let Some(revision) = &options.revision {
            git::check_out(&tree, revision)?;
            copier.redirect_links()?;
        }
        let left_out = copier.left_out;
        let root = files::normalize(&tree.join(files::relative(&root, repository)));
        let caveat = |link: &PathBuf| {
            let (link, limit) = (files::relative(link, &root), copy::MAX_LINKED_GIB);
            format!(
                "the build ran without {link}: it links to over {limit} GiB outside the repository"
            )
        };
        let caveats = left_out.iter().map(caveat).collect();
        let layout = Layout { tree, root, work };
        let commands = [&options.build_command, &options.test_command, &options.bench_command];
        let commands: Vec<_> = commands.into_iter().filter_map(Option::as_deref).collect();
        let variables =
            caches::variables(&layout, &commands).map_err(Error::io("fill", &layout.work))?;
        Ok(Self { layout, laid: BTreeMap::new(), caveats, variables, _folder: folder })
    }

    /// Where a path of the project lies in the copy. Refuses one that leads out of it.
    pub(crate) fn locate(&self, path: &str) -> Result<PathBuf, Error> {
        let named = files::normalize(&self.layout.root.join(path));
        let existing = named.ancestors().find(|path| path.symlink_metadata().is_ok());
        let located = existing.and_then(|existing| {
            let rest = named.strip_prefix(existing).ok()?;
            Some(files::normalize(&dunce::canonicalize(existing).ok()?.join(rest)))
        });
        located
            .filter(|located| located.starts_with(&self.layout.tree))
            .ok_or_else(|| Error::patch(path, "it lies outside the repository"))
    }

    /// Makes the copy differ from the user's tree by exactly `changes`; the last of a path wins.
    pub(crate) fn lay<'a>(
        &mut self,
        changes: impl IntoIterator<Item = &'a FileChange>,
    ) -> Result<(), Error> {
        let mut wanted: BTreeMap<PathBuf, Contents> = self
            .laid
            .iter()
            .map(|(path, (original, _))| (path.clone(), original.clone()))
            .collect();
        for change in changes {
            wanted.insert(self.locate(&change.path)?, change.bytes.clone());
        }
        for (path, contents) in wanted {
            let (_, present) = self.laid.entry(path.clone()).or_insert_with(|| {
                let original = fs::read(&path).ok();
                (original.clone(), original)
            });
            // An unchanged file keeps its time, which spares incremental builds.
            if *present != contents {
                store(&path, &contents).map_err(Error::io("write", &path))?;
                *present = contents;
            }
        }
        Ok(())
    }

    /// A program that cannot be started counts as one that failed. The output names files as
    /// the user knows them, and holds no secret.
    pub(crate) fn run(&self, command: Command, limit: Duration) -> Result<Output, Error> {
        let command = self.variables.iter().fold(command, |it, (name, value)| it.env(name, value));
        let shown = |text| mask(&self.in_user_terms(&excerpt::without_colour(text)));
        match git::detached(command).time_limit(limit).run() {
            Ok(output) => Ok(Output {
                stdout: shown(&output.stdout),
                stderr: shown(&output.stderr),
                ..output
            }),
            Err(process::Error::Interrupted) => Err(Error::Interrupted),
            Err(error) => Ok(Output { stderr: error.to_string(), ..Output::default() }),
        }
    }

    fn in_user_terms(&self, text: &str) -> String {
        let Layout { tree, root, .. } = &self.layout;
        let prefix = |folder: &Path| format!("{}{}", folder.display(), std::path::MAIN_SEPARATOR);
        text.replace(&prefix(root), "")
            .replace(&prefix(tree), &format!("{}/", files::relative(tree, root)))
    }
}

/// The files and folders that a copy of `root` would be made from, but for the folder `ours`.
pub(crate) fn inputs(root: &Path, ours: &Path) -> Option<Vec<PathBuf>> {
    let root = dunce::canonicalize(root).ok()?;
    Copier::new(repository_of(&root), &root, ours, ours).list()
}

fn store(path: &Path, contents: &Contents) -> std::io::Result<()> {
    match contents {
        Some(bytes) => {
            fs::create_dir_all(files::folder_of(path))?;
            fs::write(path, bytes)
        }
        None if path.exists() => fs::remove_file(path),
        None => Ok(()),
    }
}

/// The git work tree around `root`; without one, the outermost folder that has a build file.
pub(crate) fn repository_of(root: &Path) -> &Path {
    // A home folder under version control is not the project's repository.
    let shared: Vec<_> = [env::home_dir(), Some(env::temp_dir())]
        .into_iter()
        .filter_map(|folder| dunce::canonicalize(folder?).ok())
        .collect();
    let candidates = || {
        root.ancestors().take_while(|folder| {
            *folder == root || folder.parent().is_some() && !shared.iter().any(|s| s == folder)
        })
    };
    let has_build_file = |folder: &&Path| {
        let names = ["pom.xml", "Directory.Build.props", "Directory.Build.targets", "global.json"];
        files::holds_any(folder, &names)
            || files::holds_any(folder, crate::steps::GRADLE_FILES)
            || !files::children(folder, &["sln", "slnx", "csproj"]).is_empty()
    };
    candidates()
        .find(|folder| folder.join(".git").exists())
        .or_else(|| candidates().filter(has_build_file).last())
        .unwrap_or(root)
}
