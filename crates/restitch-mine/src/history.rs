//! Commits and file contents, from git's plumbing.

use std::collections::HashMap;
use std::path::Path;

use restitch_analysis::is_test_path;
use restitch_core::{Language, SourceFile};
use restitch_git::{Git, GitError};

const DIFF: [&str; 3] = ["diff-tree", "-r", "-z"];
const SOURCES: [&str; 3] = ["--", ":(top,icase)*.java", ":(top,icase)*.cs"];

#[derive(Clone, Copy)]
pub(crate) struct History<'a>(Git<'a>);

pub(crate) struct Commit {
    pub(crate) id: String,
    pub(crate) parent: String,
    pub(crate) title: String,
}

/// A source of the product, on the sides that have it.
pub(crate) struct Change {
    pub(crate) before: Option<Version>,
    pub(crate) after: Option<Version>,
}

pub(crate) struct Version {
    pub(crate) path: String,
    blob: String,
}

pub(crate) struct Blobs(HashMap<String, Vec<u8>>);

impl<'a> History<'a> {
    pub(crate) fn at(repository: &'a Path) -> Self {
        Self(Git::at(repository))
    }

    /// Those with one parent, oldest first, and each branch in one piece.
    pub(crate) fn commits(self, revision: &str) -> Result<Vec<Commit>, GitError> {
        let filter = ["rev-list", "--no-merges", "--min-parents=1", "--topo-order", "--reverse"];
        let format = ["--no-commit-header", "--encoding=UTF-8", "--format=%H %P %s"];
        let log = self.run(&[&filter, &format, &["--end-of-options", revision, "--"]], "")?;
        let commit = |line: &str| {
            let mut words = line.splitn(3, ' ').map(String::from);
            Some(Commit { id: words.next()?, parent: words.next()?, title: words.next()? })
        };
        Ok(log.lines().filter_map(commit).collect())
    }

    /// What each commit changed. A renamed file is one change.
    pub(crate) fn changes(self, commits: &[&Commit]) -> Result<Vec<Vec<Change>>, GitError> {
        let ids: String = commits.iter().flat_map(|commit| [&commit.id, "\n"]).collect();
        let raw = self.run(&[&DIFF, &["--stdin", "-M"], &SOURCES], &ids)?;
        let mut changed = changes_by_commit(&raw);
        Ok(commits.iter().map(|it| changed.remove(it.id.as_str()).unwrap_or_default()).collect())
    }

    /// What leads to the commit `to`, from another or from nothing.
    pub(crate) fn between(self, from: Option<&str>, to: &str) -> Result<Vec<Change>, GitError> {
        let from = match from {
            Some(from) => from.to_owned(),
            None => self.run(&[&["hash-object", "-t", "tree", "--stdin"]], "")?,
        };
        let raw = self.run(&[&DIFF, &["--no-renames", from.trim(), to], &SOURCES], "")?;
        Ok(changes_by_commit(&raw).into_values().flatten().collect())
    }

    pub(crate) fn is_ancestor(self, earlier: &str, later: &str) -> bool {
        self.0.run(&["merge-base", "--is-ancestor", earlier, later]).is_ok()
    }

    /// Those that the repository lacks are left out.
    pub(crate) fn blobs<'v>(
        self,
        versions: impl Iterator<Item = &'v Version>,
    ) -> Result<Blobs, GitError> {
        self.0.blobs(versions.map(|version| version.blob.as_str())).map(Blobs)
    }

    fn run(self, arguments: &[&[&str]], input: &str) -> Result<String, GitError> {
        self.0.run_on(&arguments.concat(), input)
    }
}

impl Blobs {
    /// `None` for what is no text, or too large.
    pub(crate) fn source(&self, version: &Version) -> Result<Option<SourceFile>, GitError> {
        let missing = || GitError::Missing(version.path.clone());
        Ok(SourceFile::decode(&version.path, self.0.get(&version.blob).ok_or_else(missing)?).ok())
    }
}

impl Change {
    pub(crate) fn versions(&self) -> impl Iterator<Item = &Version> {
        self.before.iter().chain(&self.after)
    }
}

impl Version {
    /// `None` for a missing side, a link, and whatever is not the product's code.
    fn of(mode: &str, blob: &str, path: &str) -> Option<Self> {
        let is_foreign = |part: &str| part.starts_with('.') || part == "node_modules";
        let is_product = mode.starts_with("100")
            && Language::of_path(path).is_some()
            && !is_test_path(path)
            && !path.split('/').any(is_foreign);
        is_product.then(|| Self { path: path.to_owned(), blob: blob.to_owned() })
    }
}

/// Reads git's raw format, in which a commit's id stands before its records.
fn changes_by_commit(raw: &str) -> HashMap<&str, Vec<Change>> {
    let (mut changes, mut commit) = (HashMap::<_, Vec<_>>::new(), "");
    let mut fields = raw.split('\0');
    while let Some(field) = fields.next() {
        let facts: Vec<_> = field.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_blob, new_blob, status] = facts[..] else {
            commit = field;
            continue;
        };
        let old_path = fields.next().unwrap_or_default();
        let new_path = if status.starts_with('R') { fields.next() } else { None };
        let change = Change {
            before: Version::of(old_mode, old_blob, old_path),
            after: Version::of(new_mode, new_blob, new_path.unwrap_or(old_path)),
        };
        if change.versions().next().is_some() {
            changes.entry(commit).or_default().push(change);
        }
    }
    changes
}
