use restitch_core::{Kind, Language};
use serde::{Deserialize, Serialize};

/// One method before and after its fix.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub language: Language,
    pub kind: Kind,
    pub rule: String,
    pub project: String,
    /// Where in the project it was found: a commit, or a record of a data set.
    pub origin: String,
    pub message: String,
    pub before: String,
    pub after: String,
}

/// An entry with all that a base knows of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FullEntry {
    #[serde(flatten)]
    pub entry: Entry,
    /// It comes from the history of the user's team, and so ranks first.
    #[serde(default)]
    pub own: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
}

impl From<Entry> for FullEntry {
    fn from(entry: Entry) -> Self {
        Self { entry, own: false, provenance: None }
    }
}

/// Where a bug lay, and the commit that mended it. Lines and columns start at 1, in `file_before`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub file: String,
    pub line: u32,
    pub column: Option<u32>,
    pub method: String,
    pub method_line: u32,
    pub trace: Vec<Step>,
    pub commit: String,
    pub title: String,
    pub parent: Option<String>,
    pub introduced_by: Option<String>,
    pub file_before: String,
    pub file_after: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub file: String,
    pub line: u32,
    pub message: String,
}

#[derive(Debug, Clone, Copy)]
pub struct Query<'a> {
    pub language: Language,
    pub kind: Kind,
    /// The buggy method.
    pub code: &'a str,
    pub limit: usize,
    /// The least similarity, from 0 to 1. `None` takes the retriever's own.
    pub threshold: Option<f32>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Hit {
    pub similarity: f32,
    /// As in [`FullEntry`].
    pub own: bool,
    #[serde(flatten)]
    pub entry: Entry,
}
