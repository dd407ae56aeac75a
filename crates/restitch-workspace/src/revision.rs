use std::collections::HashMap;
use std::sync::Arc;

use restitch_core::{Language, SourceError, SourceFile};
use restitch_engine::Snapshot;
use restitch_git::{Git, GitError};

use crate::settings::as_declared;
use crate::{Exclude, LINK, Layout, empty_snapshot};

/// The sources at `revision`. Those that another, `known` revision holds too are taken from its
/// snapshot, and not read again.
pub fn read_revision(
    layout: &Layout,
    exclude: &Exclude,
    revision: &str,
    known: Option<(&str, &Snapshot)>,
) -> Result<Snapshot, GitError> {
    let git = Git::at(layout.root());
    let list = |revision| git.run(&["ls-tree", "-rlz", "--end-of-options", revision]);
    let known_listing = known.map(|(revision, _)| list(revision)).transpose()?.unwrap_or_default();
    let known_entries = known_listing.split('\0').filter_map(Entry::parse);
    let known_blobs: HashMap<_, _> = known_entries.map(|it| (it.path, it.blob)).collect();

    let (mut snapshot, mut unread) = (empty_snapshot(layout, exclude), Vec::new());
    let listing = list(revision)?;
    let entries = listing.split('\0').filter_map(Entry::parse);
    for entry in entries.filter(|entry| entry.is_wanted(layout, exclude)) {
        let path = entry.path.to_owned();
        let same = known.filter(|_| known_blobs.get(entry.path) == Some(&entry.blob));
        if let Some(source) = same.and_then(|(_, known)| known.source(&path)) {
            snapshot.add(path, Ok(source.clone()));
        } else if entry.is_link {
            snapshot.add(path, Err(LINK.to_owned()));
        } else if entry.size > SourceFile::MAX_BYTES {
            snapshot.add(path, Err(SourceError::TooLarge(entry.size).to_string()));
        } else {
            unread.push(entry);
        }
    }
    let blobs = git.blobs(unread.iter().map(|entry| entry.blob))?;
    for entry in unread {
        let bytes =
            blobs.get(entry.blob).ok_or_else(|| GitError::Missing(entry.path.to_owned()))?;
        let source = SourceFile::decode(entry.path, bytes).map_err(|error| error.to_string());
        snapshot
            .add(entry.path.to_owned(), source.map(|it| Arc::new(as_declared(it, layout.root()))));
    }
    Ok(snapshot)
}

struct Entry<'a> {
    path: &'a str,
    blob: &'a str,
    size: u64,
    is_link: bool,
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (facts, path) = line.split_once('\t')?;
        let [mode, "blob", blob, size] = facts.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        // git gives no size for an object that it lacks; reading it then reports that.
        Some(Self { path, blob, size: size.parse().unwrap_or(0), is_link: mode == "120000" })
    }

    fn is_wanted(&self, layout: &Layout, exclude: &Exclude) -> bool {
        let path = layout.root().join(self.path);
        Language::of_path(self.path).is_some()
            && !self.path.split('/').any(|part| part.starts_with('.') || part == "node_modules")
            && layout.projects().iter().any(|project| path.starts_with(project))
            && !exclude.matches(&path, false)
    }
}
