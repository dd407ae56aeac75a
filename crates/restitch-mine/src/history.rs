//! Commits and file contents, from git's plumbing.

use std::collections::HashMap;
use std::path::Path;

use restitch_engine::{GitError, git};

pub(crate) struct History<'a>(&'a Path);

pub(crate) struct Commit {
    pub(crate) id: String,
    pub(crate) title: String,
    pub(crate) changes: Vec<Change>,
}

/// A file's blobs on both sides. That of a missing side is all zeros.
pub(crate) struct Change {
    pub(crate) path: String,
    pub(crate) before: String,
    pub(crate) after: String,
}

pub(crate) type Blobs = HashMap<String, Vec<u8>>;

impl<'a> History<'a> {
    pub(crate) fn at(repository: &'a Path) -> Self {
        Self(repository)
    }

    /// The commits with one parent whose titles are `wanted`, oldest first.
    pub(crate) fn commits(
        &self,
        revision: &str,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Commit>, GitError> {
        let list = [
            "rev-list",
            "--no-merges",
            "--reverse",
            "--no-commit-header",
            "--format=%H %s",
            "--end-of-options",
            revision,
            "--",
        ];
        let log = git(self.0, &list, "")?;
        let log = String::from_utf8_lossy(&log);
        let titled =
            log.lines().filter_map(|line| line.split_once(' ')).filter(|(_, title)| wanted(title));
        let mut commits: Vec<Commit> = titled
            .map(|(id, title)| Commit {
                id: id.to_owned(),
                title: title.to_owned(),
                changes: Vec::new(),
            })
            .collect();

        let ids: String = commits.iter().flat_map(|commit| [&commit.id, "\n"]).collect();
        let raw = git(self.0, &["diff-tree", "--stdin", "-r", "-z", "--no-renames"], &ids)?;
        let raw = String::from_utf8_lossy(&raw);
        let (mut fields, mut current) = (raw.split('\0'), 0);
        while let Some(field) = fields.next() {
            match field.split(' ').collect::<Vec<_>>()[..] {
                [_, _, before, after, _] => {
                    let path = fields.next().unwrap_or_default().to_owned();
                    commits[current].changes.push(Change {
                        path,
                        before: before.into(),
                        after: after.into(),
                    });
                }
                // They come in the order of the input, less those that change nothing.
                _ => {
                    current +=
                        commits[current..].iter().position(|commit| commit.id == field).unwrap_or(0)
                }
            }
        }
        Ok(commits)
    }

    /// Blobs that the repository lacks are left out.
    pub(crate) fn blobs(&self, commits: &[Commit]) -> Result<Blobs, GitError> {
        let changes = commits.iter().flat_map(|commit| &commit.changes);
        let wanted: String =
            changes.flat_map(|change| [&change.before, "\n", &change.after, "\n"]).collect();
        let output = git(self.0, &["cat-file", "--batch", "--buffer"], &wanted)?;
        let (mut blobs, mut rest) = (Blobs::new(), output.as_slice());
        while let Some(end) = rest.iter().position(|&byte| byte == b'\n') {
            let header = String::from_utf8_lossy(&rest[..end]);
            rest = &rest[end + 1..];
            if let [id, _, size] = header.split(' ').collect::<Vec<_>>()[..]
                && let Some((bytes, after)) =
                    size.parse().ok().and_then(|size| rest.split_at_checked(size))
            {
                blobs.insert(id.to_owned(), bytes.to_vec());
                rest = after;
            }
        }
        Ok(blobs)
    }
}
