//! Builds, tests and benchmarks patches in a scratch copy of the user's repository.
//!
//! It knows build tools and their reports, and nothing of findings or of how a patch was made.

mod advice;
mod analyzers;
mod baseline;
mod bench;
mod cleanup;
mod compiled;
mod excerpt;
mod export;
mod files;
mod flaky;
mod format;
mod memo;
mod patches;
mod plant;
pub mod process;
mod reach;
mod results;
mod scratch;
mod secrets;
mod steps;
mod tools;
mod trial;
mod validator;
mod wildcard;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use restitch_core::{Check, Evidence};
use serde::{Deserialize, Serialize};

pub use analyzers::{Analyzer, AnalyzerRun};
pub use export::Program;
pub use format::{Formatted, Formatter};
pub use memo::Entry;
pub use patches::{FileChange, apply_fixes};
pub use plant::{Wrap, literal, plant};
pub use reach::{Reach, Site, SiteFinder};
pub use secrets::mask;
pub use steps::loose::ASSEMBLY;
pub use tools::{Tool, dotnet_home, tools, unmet_sdk};
pub use validator::Validator;

/// How far validation goes. Each level includes those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Analysis,
    Build,
    #[default]
    Test,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Analysis => "analysis",
            Self::Build => "build",
            Self::Test => "test",
        }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl std::str::FromStr for Level {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        [Self::Analysis, Self::Build, Self::Test]
            .into_iter()
            .find(|level| level.name() == name)
            .ok_or_else(|| format!("`{name}` is no level: choose analysis, build or test"))
    }
}

pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    pub level: Level,
    /// Shell command lines, run in the scratch copy of the project's root.
    pub build_command: Option<String>,
    pub test_command: Option<String>,
    pub bench_command: Option<String>,
    /// Formats files in place. If it is empty, no formatter runs.
    pub format_command: Option<String>,
    /// Whether patched code may be run on made-up input.
    pub prove: bool,
    /// For each command.
    pub time_limit: Duration,
    /// The git commit or tree to validate against, where that is not what the work tree holds.
    pub revision: Option<String>,
    /// Without it, nothing is learnt of whether the tests run a patch.
    pub sites: Option<SiteFinder>,
    /// The folder in which verdicts are kept for a later run on the same tree.
    pub cache: Option<PathBuf>,
    /// Told of each long step as it starts.
    pub progress: Option<Progress>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            level: Level::default(),
            build_command: None,
            test_command: None,
            bench_command: None,
            format_command: None,
            prove: false,
            time_limit: Duration::from_secs(20 * 60),
            revision: None,
            sites: None,
            cache: None,
            progress: None,
        }
    }
}

impl Options {
    fn report(&self, step: &str) {
        if let Some(progress) = &self.progress {
            progress(step);
        }
    }
}

/// What building and testing established about one patch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub build: Check,
    pub tests: Check,
    pub reach: Reach,
    pub notes: Vec<String>,
    /// Set if a check failed: a summary line, then the compiler's or the tests' own words.
    pub failure: Option<String>,
}

impl Verdict {
    /// `scope` is that of the patch's finding.
    pub fn record(&self, scope: &str, evidence: &mut Evidence) {
        evidence.build = self.build;
        evidence.tests = self.tests;
        if let Some((reached, words)) = self.reach.within(scope) {
            evidence.reached = Some(reached);
            evidence.notes.insert(0, words);
        }
        evidence.notes.extend(self.notes.iter().cloned());
    }

    fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// Validation itself could not go on. A patch that fails is a [`Verdict`], not an error.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Interrupted,
    #[error(
        "cannot {action} {}: {cause}. Check its permissions and the free space of the temporary \
         folder (TMPDIR chooses another)",
        path.display()
    )]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("cannot patch {path}: {reason}")]
    Patch { path: String, reason: String },
    #[error("cannot check out {revision} in the scratch copy: {reason}")]
    Checkout { revision: String, reason: String },
}

impl Error {
    fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| match process::interrupted() {
            true => Self::Interrupted,
            false => Self::Io { action, path: path.to_owned(), cause },
        }
    }

    fn patch(path: &str, reason: impl ToString) -> Self {
        Self::Patch { path: path.to_owned(), reason: reason.to_string() }
    }
}
