//! The sources of a project at one moment: a folder, a git tree, or either with patches laid over.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use restitch_core::{LanguageLevel, SourceFile};

/// What a project's build lets new code in a source use.
pub trait Levels: Debug + Send + Sync {
    fn of(&self, path: &str) -> LanguageLevel;
}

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
    levels: Option<Arc<dyn Levels>>,
    /// The way from the repository's top to the root; see [`Self::anchored_path`].
    prefix: String,
}

impl Snapshot {
    /// One with no sources yet, whose root lies at `prefix` from the top of the repository.
    pub fn empty(prefix: String, levels: Arc<dyn Levels>) -> Self {
        Self { levels: Some(levels), prefix, ..Self::default() }
    }

    /// Sources that lie on no disk, and so have no build files.
    pub fn of(sources: impl IntoIterator<Item = SourceFile>) -> Self {
        Self::default().patched(sources)
    }

    /// This snapshot with `sources` added, or in place of their namesakes.
    pub fn patched(&self, sources: impl IntoIterator<Item = SourceFile>) -> Self {
        let mut patched = self.clone();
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

    /// Adds a file, or the reason why it could not be read.
    pub fn add(&mut self, path: String, read: Result<Arc<SourceFile>, String>) {
        match read {
            Ok(source) => drop(self.sources.insert(path, source)),
            Err(reason) => self.unreadable.push(Skipped { file: path, reason }),
        }
    }
}
