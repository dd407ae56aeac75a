//! Copies a repository without its build output, and with no link back into it.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::git;
use crate::{Error, files, process};

/// Left out where git ignores them, as are ignored hidden folders.
const OUTPUT_NAMES: &[&str] =
    &["TestResults", "artifacts", "bin", "build", "node_modules", "obj", "out", "target"];

/// A linked folder outside the repository is copied up to this size, and left out beyond.
pub(super) const MAX_LINKED_GIB: u64 = 1;

/// More than this suggests a link to a folder that a copy would leave out.
const MAX_LISTED: usize = 1_000_000;

pub(super) struct Copier<'a> {
    repository: &'a Path,
    root: &'a Path,
    tree: &'a Path,
    scratch: &'a Path,
    ignored: HashSet<PathBuf>,
    /// Each linked outside folder, with its copy.
    copies: Vec<(PathBuf, PathBuf)>,
    /// Where in the copy a link to too large a folder is missing.
    pub(super) left_out: BTreeSet<PathBuf>,
}

impl<'a> Copier<'a> {
    pub(super) fn new(
        repository: &'a Path,
        root: &'a Path,
        tree: &'a Path,
        scratch: &'a Path,
    ) -> Self {
        let ignored = git::ignored_folders(repository);
        Self {
            repository,
            root,
            tree,
            scratch,
            ignored,
            copies: Vec::new(),
            left_out: BTreeSet::new(),
        }
    }

    pub(super) fn copy(&mut self) -> Result<(), Error> {
        self.folder(self.repository, self.tree)
    }

    /// What [`Self::copy`] reads, git's own files aside. None if that is too much.
    pub(super) fn list(&self) -> Option<Vec<PathBuf>> {
        let walk = walkdir::WalkDir::new(self.repository).follow_links(true).sort_by_file_name();
        let entries = walk.into_iter().filter_entry(|it| {
            it.file_name() != ".git" && !(it.file_type().is_dir() && self.leaves_out(it.path()))
        });
        let paths: Vec<_> = entries.flatten().take(MAX_LISTED).map(|it| it.into_path()).collect();
        (paths.len() < MAX_LISTED).then_some(paths)
    }

    fn leaves_out(&self, folder: &Path) -> bool {
        self.is_output(folder) && !self.root.starts_with(folder)
    }

    /// Treats the links that a checkout has made in the copy like those of the repository.
    pub(super) fn redirect_links(&mut self) -> Result<(), Error> {
        let entries = walkdir::WalkDir::new(self.tree).into_iter().flatten();
        let links: Vec<_> =
            entries.filter(|it| it.path_is_symlink()).map(|it| it.into_path()).collect();
        self.copies.retain(|(_, copy)| copy.symlink_metadata().is_ok_and(|it| it.is_dir()));
        for link in links {
            let written = fs::read_link(&link).map_err(Error::io("read", &link))?;
            if written.starts_with(self.tree) {
                continue;
            }
            let original = self.repository.join(files::relative(&link, self.tree));
            let named = files::folder_of(&original).join(written);
            // What a path in the repository means is for the checkout to say, not the work tree.
            let inside =
                Some(files::normalize(&named)).filter(|it| it.starts_with(self.repository));
            fs::remove_file(&link).map_err(Error::io("replace", &link))?;
            self.link(&inside.unwrap_or_else(|| resolve(&named)), &link)?;
        }
        Ok(())
    }

    fn folder(&mut self, from: &Path, to: &Path) -> Result<(), Error> {
        if process::interrupted() {
            return Err(Error::Interrupted);
        }
        fs::create_dir_all(to).map_err(Error::io("create", to))?;
        let Some(entries) = if_readable(fs::read_dir(from)).map_err(Error::io("read", from))?
        else {
            return Ok(());
        };
        for entry in entries {
            let entry = entry.map_err(Error::io("read", from))?;
            let (from, to) = (entry.path(), to.join(entry.file_name()));
            let kind = entry.file_type().map_err(Error::io("read", &from))?;
            if entry.file_name() == ".git" {
                git::copy_metadata(&from, &to).map_err(Error::io("copy", &from))?;
            } else if kind.is_file() {
                file(&from, &to).map_err(Error::io("copy", &from))?;
            } else if self.leaves_out(&from) {
                continue;
            } else if kind.is_dir() {
                self.folder(&from, &to)?;
            } else if kind.is_symlink() {
                let written = fs::read_link(&from).map_err(Error::io("read", &from))?;
                self.link(&resolve(&files::folder_of(&from).join(written)), &to)?;
            }
        }
        Ok(())
    }

    /// Makes `to` stand for `target`, without any way to write to it.
    fn link(&mut self, target: &Path, to: &Path) -> Result<(), Error> {
        let copies = self.copies.iter().map(|(from, to)| (&**from, &**to));
        let copied = ([(self.repository, self.tree)].into_iter().chain(copies))
            .find_map(|(from, to)| Some(to.join(target.strip_prefix(from).ok()?)));
        let linked = match copied {
            Some(copy) => files::symlink(&files::normalize(&copy), to, target.is_dir()),
            None if target.is_file() => file(target, to),
            // A link to a folder above the repository would lead back into it.
            None if !target.is_dir() || self.repository.starts_with(target) => Ok(()),
            None if is_small(target) => {
                self.copies.push((target.to_owned(), to.to_owned()));
                return self.folder(target, to);
            }
            None => {
                self.left_out.insert(to.to_owned());
                Ok(())
            }
        };
        linked.map_err(Error::io("create", to))
    }

    /// Stale output could pass for compiled code, and may name the user's tree by absolute path.
    fn is_output(&self, folder: &Path) -> bool {
        let (name, parent) = (files::name_of(folder), files::folder_of(folder));
        let in_dotnet_project = || !files::children(parent, crate::steps::PROJECT_KINDS).is_empty();
        let in_gradle_project = || files::holds_any(parent, crate::steps::GRADLE_FILES);
        let by_place = match name.as_str() {
            "target" => parent.join("pom.xml").exists(),
            "obj" => in_dotnet_project(),
            "bin" => files::holds_any(folder, &["Debug", "Release"]) && in_dotnet_project(),
            "build" => files::holds_any(folder, &["classes", "tmp"]) && in_gradle_project(),
            ".gradle" => in_gradle_project(),
            _ => false,
        };
        let by_name =
            OUTPUT_NAMES.contains(&name.as_str()) || name.starts_with('.') && name != ".mvn";
        by_place
            || by_name && self.ignored.contains(folder)
            || folder.join("CACHEDIR.TAG").exists()
            || folder == self.scratch
    }
}

fn resolve(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| files::normalize(path))
}

/// Keeps the file's time, by which builds tell what is out of date.
pub(super) fn file(from: &Path, to: &Path) -> io::Result<()> {
    if if_readable(fs::copy(from, to))?.is_none() {
        return Ok(());
    }
    files::make_writable(to);
    let Some(time) = files::modified(from) else { return Ok(()) };
    fs::File::options().write(true).open(to)?.set_modified(time)
}

/// Copies all files below `from`, or `from` itself if it is one.
pub(crate) fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    for entry in walkdir::WalkDir::new(from).into_iter().flatten() {
        let copy = files::normalize(&to.join(files::relative(entry.path(), from)));
        match entry.file_type().is_dir() {
            true => fs::create_dir_all(copy)?,
            false => file(entry.path(), &copy)?,
        }
    }
    Ok(())
}

/// What the user cannot read, or what has just vanished, their own build cannot need.
fn if_readable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotFound, PermissionDenied};
    match result {
        Err(error) if matches!(error.kind(), NotFound | PermissionDenied) => Ok(None),
        other => other.map(Some),
    }
}

fn is_small(folder: &Path) -> bool {
    let mut total = 0;
    walkdir::WalkDir::new(folder).into_iter().flatten().all(|entry| {
        total += entry.metadata().map_or(0, |metadata| metadata.len()).max(4096);
        total <= MAX_LINKED_GIB << 30
    })
}
