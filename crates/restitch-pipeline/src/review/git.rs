//! Finding the two sides of a review in the repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use restitch_forge::{PullRequest, Runner};
use restitch_git::GitError;
use restitch_workspace::Layout;

use crate::Observer;

/// Runs git in the project's root, which the paths given and returned start from.
pub struct Git {
    root: PathBuf,
    top: PathBuf,
}

/// Commits, or trees where there is no commit yet.
#[derive(Clone)]
pub struct Revisions {
    /// The last commit of what the branch is to be merged into.
    pub(crate) target: String,
    /// Where the branch left that.
    pub base: String,
    pub head: String,
    /// Whether the work tree holds just the head.
    pub(crate) is_checked_out: bool,
    /// Whether the head is the index.
    pub(crate) is_staged: bool,
}

impl Git {
    pub fn new(layout: &Layout) -> Result<Self> {
        let root = layout.root();
        let top = layout.repository().with_context(|| {
            format!("{} is not in a git repository; `restitch fix` needs none", root.display())
        })?;
        let git = Self { root: root.to_owned(), top: top.to_owned() };
        // Later failures are taken for missing commits, so git's own complaints are heard here.
        git.run(&["rev-parse", "--git-dir"])?;
        Ok(git)
    }

    /// The same repository, with paths from its top.
    pub(crate) fn at_top(&self) -> Self {
        Self { root: self.top.clone(), top: self.top.clone() }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.root
    }

    /// A branch, from where it left its base: what the base has gained since is not its doing.
    pub fn branch(
        &self,
        base: Option<&str>,
        head: Option<&str>,
        request: Option<&PullRequest>,
        observer: &dyn Observer,
    ) -> Result<Revisions> {
        let base = base.or_else(|| request?.base.as_deref());
        let base =
            base.context("there is no pull request to take the base from; give --base REV")?;
        let named_head = head.or(request.map(|request| request.head.as_str()));
        let (tip, head) = (self.commit(base)?, self.commit(named_head.unwrap_or("HEAD"))?);
        let fork_point = self.run(&["merge-base", &tip, &head]);
        let fork_point = fork_point
            .map_err(|_| self.lacks(&format!("a commit that {base} and {head} share")))?;
        let revisions = Revisions { target: tip, ..self.between(fork_point.trim(), &head)? };
        if named_head.is_none() && !revisions.is_checked_out {
            observer.warn("uncommitted changes are not reviewed; commit them, or use --staged");
        }
        Ok(revisions)
    }

    pub fn staged(&self, base: Option<&str>) -> Result<Revisions> {
        let base = match base {
            Some(base) => self.commit(base)?,
            // Before the first commit, everything is new.
            None => self.commit("HEAD").or_else(|_| self.run(&["mktree"]))?,
        };
        let revisions = self.between(base.trim(), self.run(&["write-tree"])?.trim())?;
        Ok(Revisions { is_staged: true, ..revisions })
    }

    /// The hunks of one file, as a forge shows them whatever the user's settings for git.
    pub(crate) fn hunks(
        &self,
        revisions: &Revisions,
        old_path: &str,
        path: &str,
    ) -> Result<String> {
        let (base, head) = (&revisions.base, &revisions.head);
        Ok(self.run(&[
            "--literal-pathspecs",
            "diff-tree",
            "-p",
            "-M",
            base,
            head,
            "--",
            old_path,
            path,
        ])?)
    }

    pub(crate) fn is_executable(&self, revision: &str, path: &str) -> Result<bool> {
        Ok(self
            .run(&["--literal-pathspecs", "ls-tree", revision, "--", path])?
            .starts_with("100755"))
    }

    /// The bytes of a file at `revision`, past links. `path` starts at the top of the repository.
    pub(crate) fn file(&self, revision: &str, path: &str) -> Result<Option<Vec<u8>>> {
        let arguments = ["cat-file", "--batch=%(objecttype)", "--follow-symlinks"];
        let output =
            restitch_git::Git::at(&self.top).bytes(&arguments, &format!("{revision}:{path}\n"))?;
        Ok(output.strip_prefix(b"blob\n").and_then(|it| it.strip_suffix(b"\n")).map(Vec::from))
    }

    /// Whether the index has `path`.
    pub(crate) fn tracks(&self, path: &str) -> Result<bool> {
        Ok(!self.run(&["--literal-pathspecs", "ls-files", "--", path])?.is_empty())
    }

    /// The files that the branch adds or edits, under their names at the head.
    pub(crate) fn written(&self, Revisions { base, head, .. }: &Revisions) -> Result<Vec<String>> {
        let options = ["-r", "-z", "--relative", "--name-only", "--diff-filter=d"];
        let listing = self.run(&[&["diff-tree"], &options[..], &[base, head]].concat())?;
        Ok(listing.split_terminator('\0').map(str::to_owned).collect())
    }

    /// The files that the branch moves, from their paths at the head to those at the base.
    pub(crate) fn renames(&self, revisions: &Revisions) -> Result<BTreeMap<String, String>> {
        let options = ["-r", "-M", "-z", "--relative", "--name-status", "--diff-filter=R"];
        let (base, head) = (&revisions.base, &revisions.head);
        let listing = self.run(&[&["diff-tree"], &options[..], &[base, head]].concat())?;
        let fields: Vec<_> = listing.split_terminator('\0').collect();
        Ok(fields.as_chunks().0.iter().map(|&[_, old, new]| (new.into(), old.into())).collect())
    }

    fn between(&self, base: &str, head: &str) -> Result<Revisions> {
        let differences = [
            "--no-optional-locks",
            "diff",
            "--quiet",
            "--no-ext-diff",
            "--no-relative",
            head,
            "--",
        ];
        let is_checked_out = self.run(&differences).is_ok();
        Ok(Revisions {
            target: base.into(),
            base: base.into(),
            head: head.into(),
            is_checked_out,
            is_staged: false,
        })
    }

    /// A checkout may know a branch only by the remote's name, or only by its own.
    fn commit(&self, name: &str) -> Result<String> {
        let resolve = |name: &str| {
            self.run(&[
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                &format!("{name}^{{commit}}"),
            ])
        };
        let other_name = name.strip_prefix("origin/").map_or(format!("origin/{name}"), Into::into);
        let commit = resolve(name).or_else(|_| resolve(&other_name));
        Ok(commit.map_err(|_| self.lacks(&format!("the revision {name}")))?.trim().to_owned())
    }

    fn lacks(&self, what: &str) -> anyhow::Error {
        let is_shallow =
            self.run(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|it| it.trim() == "true");
        if !is_shallow {
            return anyhow!("the repository lacks {what}; check the name, or fetch it");
        }
        match Runner::current() {
            Some(runner) => anyhow!(
                "the clone is shallow and lacks {what}; set {}",
                runner.full_clone_setting()
            ),
            None => anyhow!("the clone is shallow and lacks {what}; run `git fetch --unshallow`"),
        }
    }

    fn run(&self, args: &[&str]) -> Result<String, GitError> {
        restitch_git::Git::at(&self.root).run(args)
    }
}
