//! Helpers for tests: programs that they need, and throwaway projects.

pub mod fuzz;
pub mod http;
pub mod seeds;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

pub use tempfile::TempDir;

/// Skips the calling test unless every named program is on `PATH`; under CI, fails it instead.
#[macro_export]
macro_rules! require {
    ($($program:expr),+ $(,)?) => {
        if !$crate::has_programs(&[$($program),+]) {
            return;
        }
    };
}

#[doc(hidden)]
pub fn has_programs(programs: &[&str]) -> bool {
    let Some(missing) = programs.iter().find(|program| !is_on_path(program)) else {
        return true;
    };
    let line = format!("{}: needs {missing}\n", thread::current().name().unwrap_or("a test"));
    assert!(env::var_os("CI").is_none_or(|value| value.is_empty()), "{line}");
    // Written past the test harness, which would swallow `eprintln!` from a passing test.
    let written = match env::var_os("RESTITCH_SKIPPED_TESTS") {
        Some(log) => fs::File::options()
            .append(true)
            .create(true)
            .open(log)
            .and_then(|mut log| log.write_all(line.as_bytes())),
        None => write!(std::io::stderr(), "skipped {line}"),
    };
    written.expect("the skip is recorded");
    false
}

fn is_on_path(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| {
        ["", ".exe", ".cmd", ".bat"]
            .iter()
            .any(|end| folder.join(format!("{program}{end}")).is_file())
    })
}

/// A temporary folder that holds `files`, each a relative path and its text.
pub fn project(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("project").tempdir().expect("a temporary folder");
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().expect("a file has a folder")).expect("a writable folder");
        fs::write(path, text).expect("a writable file");
    }
    folder
}

/// A temporary copy of `examples/<name>`, without build output.
pub fn example(name: &str) -> TempDir {
    copy_of(&format!("examples/{name}"))
}

/// The same for any folder of the checkout.
pub fn copy_of(relative: &str) -> TempDir {
    let folder = project(&[]);
    copy(&checkout().join(relative), folder.path()).expect("the folder is copied");
    folder
}

/// The top of restitch's own source tree.
pub fn checkout() -> PathBuf {
    // Cargo sets this at run time too, which stays right when a build folder is moved.
    let package = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    Path::new(&package).join("../..")
}

fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let name = entry.file_name();
        if entry.file_type()?.is_file() {
            fs::copy(entry.path(), to.join(name))?;
        } else if !["target", "bin", "obj"].iter().any(|output| name == *output) {
            copy(&entry.path(), &to.join(name))?;
        }
    }
    Ok(())
}
