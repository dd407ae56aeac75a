//! Gives a scratch copy git metadata of its own, since builds derive versions from it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use restitch_git::{Git, REPOSITORY_VARIABLES, without_password};
use walkdir::WalkDir;

use crate::process::{self, Command, Output};
use crate::{Error, files};

/// Objects are borrowed; the rest is large, runs code, or points at the user's work trees.
const NOT_COPIED: &[&str] =
    &["commondir", "config.worktree", "gitdir", "hooks", "lfs", "modules", "objects", "worktrees"];

/// Drops the variables by which a git hook would steer git back to the user's repository.
pub(super) fn detached(command: Command) -> Command {
    REPOSITORY_VARIABLES.into_iter().fold(command, Command::env_remove)
}

/// Git may start the repository's filters, so it runs as a build does.
fn run_git(folder: &Path, arguments: &[&str]) -> Result<Output, process::Error> {
    detached(Git::at(folder).command(arguments).into()).run()
}

/// The ignored folders that hold no tracked file. Empty without git.
pub(super) fn ignored_folders(repository: &Path) -> HashSet<PathBuf> {
    let arguments =
        ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let listing = run_git(repository, &arguments).map(|output| output.stdout).unwrap_or_default();
    listing.split('\0').filter_map(|path| Some(repository.join(path.strip_suffix('/')?))).collect()
}

/// Turns the copy at `tree` into `revision`. Ignored files and submodules stay as they are.
pub(super) fn check_out(tree: &Path, revision: &str) -> Result<(), Error> {
    let run = |arguments: &[&str]| {
        // With its folder named, git cannot take a repository around the copy for the copy's own.
        let links = format!("core.symlinks={}", cfg!(unix));
        let options = ["--git-dir=.git", "--work-tree=.", "-c", &links];
        let reason = match run_git(tree, &[&options, arguments].concat()) {
            Ok(output) if output.success() => return Ok(()),
            Ok(output) => output.text(),
            Err(process::Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => error.to_string(),
        };
        Err(Error::Checkout { revision: revision.to_owned(), reason })
    };
    run(&["update-index", "-q", "--unmerged", "--refresh"])?;
    run(&["read-tree", "--reset", "-u", "--", revision])?;
    run(&["clean", "-fdq"])
}

/// Makes `to` an independent git folder, whether `from` is one or only names one, as in a
/// submodule or a linked work tree.
pub(super) fn copy_metadata(from: &Path, to: &Path) -> io::Result<()> {
    let own = match files::text(from).strip_prefix("gitdir:") {
        Some(path) => files::folder_of(from).join(path.trim()),
        None => from.to_owned(),
    };
    let common = own.join(files::text(&own.join("commondir")).trim());
    let (Ok(own), Ok(common)) = (dunce::canonicalize(own), dunce::canonicalize(common)) else {
        return Ok(());
    };
    if !own.is_dir() {
        return Ok(());
    }
    copy_state(&common, to)?;
    if own != common {
        copy_state(&own, to)?;
    }
    fs::create_dir_all(to.join("objects/info"))?;
    let objects = format!("{}\n", common.join("objects").display());
    fs::write(to.join("objects/info/alternates"), objects)?;
    // A build that runs `git checkout` must not bring back a link to the user's files.
    let config = safe_config(&files::text(&common.join("config"))) + "[core]\n\tsymlinks = false\n";
    fs::write(to.join("config"), config)
}

fn copy_state(from: &Path, to: &Path) -> io::Result<()> {
    let wanted = |entry: &walkdir::DirEntry| {
        entry.depth() != 1 || !NOT_COPIED.iter().any(|name| entry.file_name() == *name)
    };
    for entry in WalkDir::new(from).into_iter().filter_entry(wanted).flatten() {
        let copy = files::normalize(&to.join(files::relative(entry.path(), from)));
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else if entry.file_type().is_file() {
            super::copy::file(entry.path(), &copy)?;
        }
    }
    Ok(())
}

/// Without what points at the user's tree, and without the credentials that CI checkouts store.
fn safe_config(config: &str) -> String {
    let mut safe = String::new();
    let mut in_dropped_section = false;
    for line in config.lines() {
        let lower = line.trim().to_lowercase();
        if let Some(section) = lower.strip_prefix('[') {
            in_dropped_section = ["credential", "http", "include", "url"]
                .iter()
                .any(|name| section.starts_with(name));
        }
        let key = lower.split('=').next().unwrap_or_default().trim();
        if !in_dropped_section && !["bare", "fsmonitor", "hookspath", "worktree"].contains(&key) {
            safe += &without_password(line);
            safe.push('\n');
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    #[test]
    fn config_loses_credentials_and_the_work_tree() {
        let config = "[core]\n\tworktree = ../../a\n\tfilemode = true\n\
                      [http \"https://example.com/\"]\n\textraheader = AUTHORIZATION: basic c2Vj\n\
                      [remote \"origin\"]\n\turl = https://ci:secret@example.com/a@b.git\n";
        assert_eq!(
            super::safe_config(config),
            "[core]\n\tfilemode = true\n[remote \"origin\"]\n\turl = https://example.com/a@b.git\n"
        );
    }
}
