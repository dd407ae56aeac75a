//! The one place that starts git. It knows nothing of sources, reviews or builds.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// By these a hook steers every git below it to its own repository, whatever the folder.
pub const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_COMMON_DIR", "GIT_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE"];

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run git: {0}; install it, and put it on PATH")]
    Start(#[from] io::Error),
    #[error("`git {command}` failed: {message}")]
    Failed { command: String, message: String },
    #[error("git lacks the contents of {0}; fetch them, or clone without a filter")]
    Missing(String),
}

/// Git in one folder, which the paths given and returned start from.
#[derive(Debug, Clone, Copy)]
pub struct Git<'a>(&'a Path);

impl<'a> Git<'a> {
    pub fn at(folder: &'a Path) -> Self {
        Self(folder)
    }

    /// What git prints.
    pub fn run(self, arguments: &[&str]) -> Result<String, GitError> {
        self.run_on(arguments, "")
    }

    pub fn run_on(self, arguments: &[&str], input: &str) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments, input)?).into_owned())
    }

    pub fn bytes(self, arguments: &[&str], input: &str) -> Result<Vec<u8>, GitError> {
        let mut command = self.command(arguments);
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
        Err(GitError::Failed { command: arguments.join(" "), message })
    }

    /// The contents of each blob, by id. Those that the repository lacks are left out.
    pub fn blobs<'i>(
        self,
        ids: impl IntoIterator<Item = &'i str>,
    ) -> Result<HashMap<String, Vec<u8>>, GitError> {
        let wanted: String = ids.into_iter().flat_map(|id| [id, "\n"]).collect();
        let output = self.bytes(&["cat-file", "--batch", "--buffer"], &wanted)?;
        let (mut blobs, mut rest) = (HashMap::new(), output.as_slice());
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

    /// Not started, for a caller that watches over the process itself.
    pub fn command(self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(self.0);
        command
    }
}

/// A temporary clone, made with git's `options`. The error shows no password.
pub fn clone(url: &str, options: &[&str]) -> Result<TempDir, String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let target = folder.path().to_string_lossy();
    let arguments = [&["clone", "--quiet"], options, &["--", url, &target]].concat();
    match Git::at(Path::new(".")).run(&arguments) {
        Ok(_) => Ok(folder),
        Err(GitError::Failed { message, .. }) => Err(message.replace(url, &without_password(url))),
        Err(error) => Err(error.to_string()),
    }
}

pub fn is_url(source: &str) -> bool {
    source.contains("://") || source.starts_with("git@")
}

/// `text` without the login of the URL in it.
pub fn without_password(text: &str) -> String {
    let Some((start, address)) = text.split_once("://") else { return text.to_owned() };
    let authority = address.split('/').next().unwrap_or_default();
    // A password may hold a bare `/`, and a malformed URL is just what an error quotes.
    let login = authority.rfind('@').or_else(|| address.find('@'));
    format!("{start}://{}", &address[login.map_or(0, |at| at + 1)..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blobs_come_whole_and_missing_ones_are_left_out() {
        restitch_testkit::require!("git");
        let folder = restitch_testkit::project(&[]);
        let git = Git::at(folder.path());
        git.run(&["init", "--quiet"]).unwrap();
        let texts = ["a blob 1\nb\n", ""];
        let ids = texts.map(|text| git.run_on(&["hash-object", "-w", "--stdin"], text).unwrap());
        let blobs = git.blobs([ids[0].trim(), &"1".repeat(40), ids[1].trim()]).unwrap();
        let expected = ids.iter().zip(texts).map(|(id, text)| (id.trim().into(), text.into()));
        assert_eq!(blobs, expected.collect());
    }

    #[test]
    fn a_url_loses_its_login_and_keeps_its_path() {
        for login in ["token@", "ci:p@ss@", "ci:pa/ss@"] {
            let url = format!("https://{login}example.com:8/a@b.git");
            assert_eq!(without_password(&url), "https://example.com:8/a@b.git");
        }
    }
}
