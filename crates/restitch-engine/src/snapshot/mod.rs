//! The sources of a project at one moment: a folder, a git tree, or either with patches laid over.

mod folder;
mod git;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use git::{GitError, git};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use restitch_core::{LanguageLevel, SourceFile};

use crate::Layout;
use crate::level::Levels;

/// A file that was not analysed, or not all of it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Skipped {
    pub file: String,
    pub reason: String,
}

#[derive(Debug, Clone, Default)]
pub struct Snapshot {
    sources: BTreeMap<String, Arc<SourceFile>>,
    unreadable: Vec<Skipped>,
    /// The git object of each source that came from git.
    blobs: Arc<BTreeMap<String, String>>,
    levels: Option<Arc<Levels>>,
    /// The way from the repository's top to the root; see [`Self::anchored_path`].
    prefix: String,
}

impl Snapshot {
    /// Sources that lie on no disk, and so have no build files.
    pub fn of(sources: impl IntoIterator<Item = SourceFile>) -> Self {
        Self::default().patched(sources)
    }

    /// This snapshot with `sources` added, or in place of their namesakes.
    pub fn patched(&self, sources: impl IntoIterator<Item = SourceFile>) -> Self {
        let mut patched = Self { blobs: Arc::default(), ..self.clone() };
        let entry = |source: SourceFile| (source.path().to_owned(), Arc::new(source));
        patched.sources.extend(sources.into_iter().map(entry));
        patched
    }

    pub fn without<'p>(&self, paths: impl IntoIterator<Item = &'p str>) -> Self {
        let mut rest = self.clone();
        paths.into_iter().for_each(|path| drop(rest.sources.remove(path)));
        rest
    }

    pub fn source(&self, path: &str) -> Option<&Arc<SourceFile>> {
        self.sources.get(path)
    }

    /// Sorted by path.
    pub fn sources(&self) -> impl Iterator<Item = &Arc<SourceFile>> {
        self.sources.values()
    }

    /// What the build files on disk let new code in `path` use.
    pub fn level(&self, path: &str) -> LanguageLevel {
        self.levels.as_ref().map(|levels| levels.of(path)).unwrap_or_default()
    }

    /// `path` from the top of the repository, or else from the configuration's folder: the same
    /// whichever part of the tree a run was pointed at.
    pub fn anchored_path(&self, path: &str) -> String {
        if self.prefix.is_empty() { path.to_owned() } else { format!("{}/{path}", self.prefix) }
    }

    /// The opposite of [`Self::anchored_path`]. `None` for a path outside the root.
    pub fn unanchored_path<'p>(&self, path: &'p str) -> Option<&'p str> {
        match self.prefix.as_str() {
            "" => Some(path),
            prefix => path.strip_prefix(prefix)?.strip_prefix('/'),
        }
    }

    pub(crate) fn unreadable(&self) -> &[Skipped] {
        &self.unreadable
    }

    fn empty(layout: &Layout, exclude: &Exclude) -> Self {
        let configured = exclude.0.as_ref().map(Gitignore::path);
        let top = layout.repository().or(configured).filter(|top| layout.root().starts_with(top));
        Self {
            levels: Some(Arc::new(Levels::new(layout.root()))),
            prefix: crate::relative_path(top.unwrap_or(layout.root()), layout.root()),
            ..Self::default()
        }
    }

    fn add(&mut self, path: String, read: Result<SourceFile, String>) {
        match read {
            Ok(source) => drop(self.sources.insert(path, Arc::new(source))),
            Err(reason) => self.unreadable.push(Skipped { file: path, reason }),
        }
    }
}

/// The paths that a configuration leaves out, in the syntax of `.gitignore`.
#[derive(Debug, Clone, Default)]
pub struct Exclude(Option<Gitignore>);

impl Exclude {
    /// `folder` is the configuration's, and absolute.
    pub fn new(folder: &Path, patterns: &[String]) -> Result<Self, ignore::Error> {
        let mut builder = GitignoreBuilder::new(folder);
        for pattern in patterns {
            builder.add_line(None, pattern)?;
        }
        Ok(Self(Some(builder.build()?)))
    }

    pub fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let Some(patterns) = self.0.as_ref().filter(|own| path.starts_with(own.path())) else {
            return false;
        };
        patterns.matched_path_or_any_parents(path, is_folder).is_ignore()
    }
}

const LINK: &str = "it is a symbolic link; name its target to have that checked";
