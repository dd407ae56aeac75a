use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use restitch_testkit::TempDir;

/// A git repository in a temporary folder, on the branch `main`.
#[derive(Clone)]
pub struct Repository {
    folder: Arc<TempDir>,
}

impl Repository {
    /// `main` holds `base`; `feature`, which is checked out, adds a commit that writes `changed`.
    pub fn with_branch(base: &[(&str, &str)], changed: &[(&str, &str)]) -> Self {
        let repository = Self { folder: Arc::new(restitch_testkit::project(base)) };
        repository.git(&["init", "--quiet", "--initial-branch=main"]);
        repository.commit(&[]);
        repository.git(&["checkout", "--quiet", "-b", "feature"]);
        repository.commit(changed);
        repository
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, path: &str, bytes: &[u8]) {
        let path = self.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    /// Writes `files`, and commits every change in the work tree.
    pub fn commit(&self, files: &[(&str, &str)]) {
        files.iter().for_each(|(path, text)| self.write(path, text.as_bytes()));
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=Change"]);
    }

    pub fn commit_of(&self, revision: &str) -> String {
        self.git(&["rev-parse", revision])
    }

    pub fn read(&self, revision: &str, path: &str) -> Option<Vec<u8>> {
        self.run(&["cat-file", "blob", &format!("{revision}:{path}")], b"", false)
    }

    /// Its trimmed output.
    pub fn git(&self, args: &[&str]) -> String {
        self.plumb(args, b"", false).unwrap_or_else(|| panic!("git {args:?} failed"))
    }

    /// The tree that `base` becomes with `entries`, each a mode, a blob and a path.
    pub(crate) fn tree(&self, base: Option<&str>, entries: &[[String; 3]]) -> Option<String> {
        self.plumb(&["read-tree", base.unwrap_or("--empty")], b"", true)?;
        for [mode, blob, path] in entries {
            self.plumb(&["update-index", "--add", "--cacheinfo", mode, blob, path], b"", true)?;
        }
        self.plumb(&["write-tree"], b"", true)
    }

    pub(crate) fn blob(&self, bytes: &[u8]) -> String {
        self.plumb(&["hash-object", "-w", "--stdin"], bytes, false).unwrap()
    }

    /// A child of `parent` that changes existing files, as Azure DevOps and GitLab make one.
    pub(crate) fn child(
        &self,
        parent: &str,
        message: &str,
        files: &[(String, Vec<u8>)],
    ) -> Option<String> {
        let entry = |(path, bytes): &(String, Vec<u8>)| {
            let listing = self.plumb(&["ls-tree", parent, "--", path], b"", false)?;
            Some([listing.get(..6)?.to_owned(), self.blob(bytes), path.clone()])
        };
        let tree =
            self.tree(Some(parent), &files.iter().map(entry).collect::<Option<Vec<_>>>()?)?;
        self.plumb(&["commit-tree", &tree, "-p", parent, "-m", message], b"", false)
    }

    /// False if the branch exists.
    pub(crate) fn create_branch(&self, name: &str, commit: &str) -> bool {
        self.plumb(&["branch", name, commit], b"", false).is_some()
    }

    pub(crate) fn has_branch(&self, name: &str) -> bool {
        self.plumb(&["rev-parse", "--verify", &format!("refs/heads/{name}")], b"", false).is_some()
    }

    fn plumb(&self, args: &[&str], input: &[u8], own_index: bool) -> Option<String> {
        Some(String::from_utf8_lossy(&self.run(args, input, own_index)?).trim().to_owned())
    }

    pub(crate) fn run(&self, args: &[&str], input: &[u8], own_index: bool) -> Option<Vec<u8>> {
        let mut command = Command::new("git");
        command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(args);
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", self.path().join(".git/none"));
        let index = if own_index { ".git/forge-index" } else { ".git/index" };
        command.env("GIT_INDEX_FILE", self.path().join(index)).env_remove("GIT_DIR");
        command.current_dir(self.path()).stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        output.status.success().then_some(output.stdout)
    }
}
