//! Copies a repository without its build output, and with no link back into it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::git;
use crate::{Error, files, process};

/// Left out where git ignores them, as are ignored hidden folders.
const OUTPUT_NAMES: &[&str] =
    &["TestResults", "artifacts", "bin", "build", "node_modules", "obj", "out", "target"];

/// A linked folder outside the repository is copied up to this size, and stays a link beyond.
const MAX_LINKED_BYTES: u64 = 256 << 20;

pub(super) fn repository(
    repository: &Path,
    root: &Path,
    tree: &Path,
    scratch: &Path,
) -> Result<(), Error> {
    let mut copier = Copier {
        root,
        scratch,
        ignored: git::ignored_folders(repository),
        copies: vec![(repository.to_owned(), tree.to_owned())],
    };
    copier.folder(repository, tree)
}

struct Copier<'a> {
    root: &'a Path,
    scratch: &'a Path,
    ignored: HashSet<PathBuf>,
    /// The repository and each linked outside folder, with its copy.
    copies: Vec<(PathBuf, PathBuf)>,
}

impl Copier<'_> {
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
            } else if self.is_output(&from) && !self.root.starts_with(&from) {
                continue;
            } else if kind.is_dir() {
                self.folder(&from, &to)?;
            } else if kind.is_symlink() {
                self.link(&from, &to)?;
            }
        }
        Ok(())
    }

    fn link(&mut self, from: &Path, to: &Path) -> Result<(), Error> {
        let target = from.canonicalize().or_else(|_| {
            fs::read_link(from).map(|target| files::normalize(&files::folder_of(from).join(target)))
        });
        let target = target.map_err(Error::io("read", from))?;
        let copied = self
            .copies
            .iter()
            .find_map(|(from, to)| Some(to.join(target.strip_prefix(from).ok()?)));
        let linked = match copied {
            Some(copy) => symlink(&files::normalize(&copy), to, target.is_dir()),
            None if target.is_file() => file(&target, to),
            // A link to a folder above the repository would lead back into it.
            None if !target.is_dir() || self.copies[0].0.starts_with(&target) => Ok(()),
            None if is_small(&target) => {
                self.copies.push((target.clone(), to.to_owned()));
                return self.folder(&target, to);
            }
            None => symlink(&target, to, true),
        };
        linked.map_err(Error::io("copy", from))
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

/// Keeps the file's time, by which builds tell what is out of date.
pub(super) fn file(from: &Path, to: &Path) -> io::Result<()> {
    if if_readable(fs::copy(from, to))?.is_none() {
        return Ok(());
    }
    files::make_writable(to);
    let Some(time) = files::modified(from) else { return Ok(()) };
    fs::File::options().write(true).open(to)?.set_modified(time)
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
        total <= MAX_LINKED_BYTES
    })
}

#[cfg(unix)]
fn symlink(target: &Path, link: &Path, _is_folder: bool) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(windows)]
fn symlink(target: &Path, link: &Path, is_folder: bool) -> io::Result<()> {
    match is_folder {
        true => std::os::windows::fs::symlink_dir(target, link),
        false => std::os::windows::fs::symlink_file(target, link),
    }
}
