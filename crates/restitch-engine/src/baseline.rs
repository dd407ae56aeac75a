use std::collections::HashSet;

use restitch_core::Finding;
use serde::{Deserialize, Serialize};

use crate::Snapshot;

const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("it is no baseline ({0}); write one with `restitch check --write-baseline FILE`")]
    Malformed(#[from] serde_json::Error),
    #[error("it has format version {0}, and this restitch reads {VERSION}; upgrade restitch")]
    Version(u32),
}

/// The findings that a project has decided to live with for now.
#[derive(Debug, Clone, Default)]
pub struct Baseline(HashSet<String>);

#[derive(Deserialize)]
struct Header {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    findings: Vec<Entry>,
}

/// Only the fingerprint counts; the rest is for whoever reviews a change to the file.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    file: String,
    scope: String,
    rule: String,
    fingerprint: String,
}

impl Baseline {
    pub fn parse(text: &str) -> Result<Self, BaselineError> {
        let Header { version } = serde_json::from_str(text)?;
        if version != VERSION {
            return Err(BaselineError::Version(version));
        }
        let stored: Stored = serde_json::from_str(text)?;
        Ok(Self(stored.findings.into_iter().map(|entry| entry.fingerprint).collect()))
    }

    /// The text of a baseline file. It holds no line numbers, so moved code leaves it as it is.
    pub fn write(snapshot: &Snapshot, findings: &[Finding]) -> serde_json::Result<String> {
        let entry = |finding: &Finding| Entry {
            file: snapshot.anchored_path(&finding.location.file),
            scope: finding.scope.clone(),
            rule: finding.rule.clone(),
            fingerprint: finding.fingerprint.clone(),
        };
        let mut findings: Vec<_> = findings.iter().map(entry).collect();
        findings.sort();
        Ok(serde_json::to_string_pretty(&Stored { version: VERSION, findings })? + "\n")
    }

    pub fn contains(&self, finding: &Finding) -> bool {
        self.0.contains(&finding.fingerprint)
    }
}
