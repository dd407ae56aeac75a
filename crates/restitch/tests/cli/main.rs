//! The binary, run as a user runs it. This file holds the helpers that all modules share.

mod analyzers;
mod bad_input;
mod benchmark;
mod cache;
mod candidates;
mod check;
mod comparing;
mod confidence;
mod crashes;
mod dataset;
mod dependencies;
mod doctor;
mod eval;
mod faults;
mod fix;
mod grades;
mod html;
mod integrations;
mod kb;
mod landing;
mod limits;
mod lsp;
mod mcp;
mod mining;
mod model;
mod overwriting;
mod pitfalls;
mod profiles;
mod properties;
mod prove;
mod reached;
mod recorded;
mod released;
mod reports;
mod review;
mod saved_files;
mod settings;
mod speed;
mod steering;
mod style;
mod triage;
mod verify;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use restitch_testkit::TempDir;
use serde_json::Value;

const LEAK: &str = "import java.io.*;

class A {
    int first(File file) throws IOException {
        InputStream in = new FileInputStream(file);
        return in.read();
    }
}
";

const LEAK_FIXED: &str = "import java.io.*;

class A {
    int first(File file) throws IOException {
        try (InputStream in = new FileInputStream(file)) {
            return in.read();
        }
    }
}
";

/// A throwaway folder to run restitch in.
struct Project(TempDir);

struct Run {
    code: i32,
    bytes: Vec<u8>,
    stdout: String,
    stderr: String,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        Self(restitch_testkit::project(files))
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn write(&self, relative: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn run(&self, args: &[&str]) -> Run {
        Run::of(restitch(self.0.path()).args(args))
    }
}

/// The binary, about to run in `folder`.
fn restitch(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_restitch"));
    command.current_dir(folder).env_remove("CLICOLOR_FORCE");
    command.env("RESTITCH_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command
}

impl Run {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            bytes: output.stdout,
        }
    }

    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stderr holds `words`.
    #[track_caller]
    fn says(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "no `{words}` in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_slice(&self.bytes).unwrap_or_else(|_| panic!("{}", self.stderr))
    }
}
