use std::collections::BTreeMap;

use restitch_core::Finding;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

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
pub struct Baseline {
    /// By fingerprint.
    entries: BTreeMap<String, BaselineEntry>,
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    findings: Vec<BaselineEntry>,
}

/// Only the fingerprint decides what is hidden.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BaselineEntry {
    /// From the top of the repository.
    pub file: String,
    pub scope: String,
    pub rule: String,
    pub fingerprint: String,
}

impl Baseline {
    pub fn parse(text: &str) -> Result<Self, BaselineError> {
        let Header { version } = serde_json::from_str(text)?;
        if version != VERSION {
            return Err(BaselineError::Version(version));
        }
        let stored: Stored = serde_json::from_str(text)?;
        let entries = stored.findings.into_iter().map(|it| (it.fingerprint.clone(), it));
        Ok(Self { entries: entries.collect() })
    }

    /// Whether `text` is a baseline and no more. The JSON of `check` can be read as one too.
    pub fn is_file(text: &str) -> bool {
        let fields = serde_json::from_str::<BTreeMap<String, IgnoredAny>>(text);
        fields.is_ok_and(|fields| fields.len() == 2) && Self::parse(text).is_ok()
    }

    pub fn contains(&self, finding: &Finding) -> bool {
        self.entries.contains_key(&finding.fingerprint)
    }

    /// Keeps the `wanted` entries, and counts them.
    pub fn retain(&mut self, wanted: impl Fn(&BaselineEntry) -> bool) -> usize {
        self.entries.retain(|_, entry| wanted(entry));
        self.entries.len()
    }

    /// `file` is that of the finding, as an entry names it.
    pub fn add(&mut self, file: String, finding: &Finding) {
        let entry = BaselineEntry {
            file,
            scope: finding.scope.clone(),
            rule: finding.rule.clone(),
            fingerprint: finding.fingerprint.clone(),
        };
        self.entries.insert(entry.fingerprint.clone(), entry);
    }

    /// The text of its file. It holds no line numbers, so moved code leaves it as it is.
    pub fn text(&self) -> serde_json::Result<String> {
        let mut findings: Vec<_> = self.entries.values().cloned().collect();
        findings.sort();
        Ok(serde_json::to_string_pretty(&Stored { version: VERSION, findings })? + "\n")
    }
}
