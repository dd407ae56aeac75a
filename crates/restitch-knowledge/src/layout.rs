//! The files of one report in InferredBugs' layout, as far as we read and write them.

use restitch_core::Kind;
use serde::{Deserialize, Serialize};

use crate::{Provenance, Step};

pub(crate) const PARTS: [&str; 6] = [
    "bug.json",
    "method_before.txt",
    "method_after.txt",
    "file_before.txt",
    "file_after.txt",
    "commit_info.json",
];
pub(crate) const FORMAT: u32 = 1;

/// Infer's record of a finding. It writes -1 for a line or column that it does not know.
#[derive(Serialize, Deserialize)]
pub(crate) struct Bug {
    pub(crate) bug_type: String,
    pub(crate) qualifier: String,
    pub(crate) file: String,
    pub(crate) line: Option<i64>,
    pub(crate) column: Option<i64>,
    pub(crate) procedure: Option<String>,
    pub(crate) procedure_start_line: Option<i64>,
    pub(crate) bug_trace: Option<Vec<TraceItem>>,
    pub(crate) restitch: Option<Mark>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TraceItem {
    pub(crate) level: i64,
    pub(crate) filename: String,
    pub(crate) line_number: Option<i64>,
    pub(crate) column_number: Option<i64>,
    pub(crate) description: String,
}

/// What an export adds to Infer's record.
#[derive(Serialize, Deserialize)]
pub(crate) struct Mark {
    pub(crate) format: u32,
    pub(crate) kind: Kind,
    pub(crate) rule: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CommitInfo {
    pub(crate) hash: String,
    pub(crate) message: String,
    pub(crate) parent: Option<String>,
    pub(crate) introduced_by: Option<String>,
}

impl Bug {
    pub(crate) fn into_provenance(self, commit: CommitInfo, files: (&str, &str)) -> Provenance {
        let position = |number: Option<i64>| u32::try_from(number?).ok();
        let step = |item: TraceItem| Step {
            line: position(item.line_number).unwrap_or_default(),
            file: item.filename,
            message: item.description,
        };
        Provenance {
            file: self.file,
            line: position(self.line).unwrap_or_default(),
            column: position(self.column),
            method: self.procedure.unwrap_or_default(),
            method_line: position(self.procedure_start_line).unwrap_or_default(),
            trace: self.bug_trace.into_iter().flatten().map(step).collect(),
            commit: commit.hash,
            title: commit.message,
            parent: commit.parent,
            introduced_by: commit.introduced_by,
            file_before: files.0.to_owned(),
            file_after: files.1.to_owned(),
        }
    }
}
