//! Learns about a patch by running it: where probes go, whether a small program shows the bug
//! before the patch and not after, and whether both versions behave alike on other input.
//!
//! It knows no build tool, and nothing of how a finding or a patch came about.

mod authored;
mod compare;
mod generate;
mod guide;
mod harness;
mod print;
mod probes;
mod protocol;
mod prover;
mod regression;
mod sandbox;
mod script;
mod search;
mod watch;

use std::collections::BTreeSet;

pub use probes::probe_patches;
pub use prover::{Author, Prover};
use restitch_core::{Check, Finding, Fix, RegressionTest};
use serde::{Deserialize, Serialize};

/// A patch with the findings that it mends, or findings alone.
pub struct Case<'a> {
    pub fix: Option<&'a Fix>,
    /// At least one.
    pub findings: Vec<&'a Finding>,
}

impl<'a> Case<'a> {
    fn files(&self) -> BTreeSet<&'a str> {
        let found = self.findings.iter().map(|finding| finding.location.file.as_str());
        found.chain(self.fix.into_iter().flat_map(Fix::files)).collect()
    }
}

/// What running a case has shown.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Proof {
    /// Why the patch is wrong, with the input that shows it.
    pub rejection: Option<String>,
    /// By the index of their finding.
    pub witnesses: Vec<(usize, Reproduction)>,
    pub notes: Vec<String>,
    /// Whether the code could be run at all.
    was_run: bool,
}

/// A program that shows a finding's bug before the patch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reproduction {
    /// Whether the patch mends it; not run if there is no patch, or no telling.
    pub check: Check,
    /// The program, and what it does.
    pub words: String,
    /// The same as a test, or why it cannot be one.
    pub test: Result<RegressionTest, String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "--prove runs the project's code on made-up input, and does so only in a sandbox: {0}. \
         Install bubblewrap 0.8 or later (`apt install bubblewrap`, `dnf install bubblewrap`) on \
         Linux, and allow it user namespaces"
    )]
    NoSandbox(String),
    #[error(transparent)]
    Validation(#[from] restitch_validate::Error),
}
