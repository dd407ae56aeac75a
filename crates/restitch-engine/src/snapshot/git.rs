use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use restitch_core::{Language, SourceError, SourceFile};

use super::{Exclude, LINK, Snapshot};
use crate::Layout;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run git: {0}; install it, and put it on PATH")]
    Start(#[from] std::io::Error),
    #[error("`git {command}` failed: {message}")]
    Failed { command: String, message: String },
    #[error("git lacks the contents of {0}; fetch them, or clone without a filter")]
    Missing(String),
}

impl Snapshot {
    /// The sources at `revision`. Those that `known`, another revision, holds too are not read again.
    pub fn git(
        layout: &Layout,
        exclude: &Exclude,
        revision: &str,
        known: Option<&Self>,
    ) -> Result<Self, GitError> {
        let mut snapshot = Self::empty(layout, exclude);
        let listing = git(layout.root(), &["ls-tree", "-rlz", "--end-of-options", revision], "")?;
        let listing = String::from_utf8_lossy(&listing);
        let (mut blobs, mut unread) = (BTreeMap::new(), Vec::new());
        for entry in listing.split('\0').filter_map(Entry::parse) {
            if !entry.is_wanted(layout, exclude) {
                continue;
            }
            let same = |known: &&Self| known.blobs.get(entry.path).is_some_and(|b| b == entry.blob);
            let path = entry.path.to_owned();
            blobs.insert(path.clone(), entry.blob.to_owned());
            if let Some(source) = known.filter(same).and_then(|known| known.source(&path)) {
                snapshot.sources.insert(path, source.clone());
            } else if entry.is_link {
                snapshot.add(path, Err(LINK.to_owned()));
            } else if entry.size > SourceFile::MAX_BYTES {
                snapshot.add(path, Err(SourceError::TooLarge(entry.size).to_string()));
            } else {
                unread.push(entry);
            }
        }
        snapshot.blobs = Arc::new(blobs);
        snapshot.read_blobs(layout.root(), &unread)?;
        Ok(snapshot)
    }

    fn read_blobs(&mut self, root: &Path, entries: &[Entry]) -> Result<(), GitError> {
        let wanted: String = entries.iter().flat_map(|entry| [entry.blob, "\n"]).collect();
        let output = git(root, &["cat-file", "--batch", "--buffer"], &wanted)?;
        let mut rest = output.as_slice();
        for entry in entries {
            let header = format!("{} blob {}\n", entry.blob, entry.size);
            let (bytes, after) = (rest.strip_prefix(header.as_bytes()))
                .and_then(|rest| rest.split_at_checked(entry.size as usize))
                .ok_or_else(|| GitError::Missing(entry.path.to_owned()))?;
            rest = after.get(1..).unwrap_or_default();
            let source = SourceFile::decode(entry.path, bytes).map_err(|error| error.to_string());
            self.add(entry.path.to_owned(), source);
        }
        Ok(())
    }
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

/// Runs git in `folder`, and returns what it prints.
pub fn git(folder: &Path, args: &[&str], input: &str) -> Result<Vec<u8>, GitError> {
    let mut command = Command::new("git");
    command.args(args).current_dir(folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let stdin = child.stdin.take();
    let output = std::thread::scope(|scope| {
        // If git stops reading, its exit status tells why.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        child.wait_with_output()
    })?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let message = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    Err(GitError::Failed { command: args.join(" "), message })
}
