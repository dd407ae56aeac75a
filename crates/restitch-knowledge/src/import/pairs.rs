//! A data set as it stands, with its reports and files: for measuring, not for a base.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use restitch_core::Kind;

use super::{lines, records, remedy};
use crate::layout::Bug;
use crate::{Entry, Error, Store};

/// A method before and after a commit, which may or may not have fixed it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pair {
    pub entry: Entry,
    /// The text of `bug.json`. Bases and their lines keep none.
    pub report: Option<String>,
    /// The whole file before the commit.
    pub file: Option<String>,
}

impl Pair {
    /// Whether an import would keep it.
    pub fn is_fix(&self) -> bool {
        // What restitch exported was judged when it was stored, by more than its two methods.
        let is_exported =
            |report| serde_json::from_str(report).is_ok_and(|bug: Bug| bug.restitch.is_some());
        self.report.as_deref().is_none_or(is_exported)
            || remedy::is_fix(&self.entry, self.file.as_deref().unwrap_or_default())
    }
}

impl From<Entry> for Pair {
    fn from(entry: Entry) -> Self {
        Self { entry, report: None, file: None }
    }
}

/// Reads a folder or tar archive in InferredBugs' layout, a `.jsonl` export or a base. Each item is
/// a pair, or why a record could not be read. `kind_of` gives the kind of an issue type.
pub fn read_pairs(
    path: &Path,
    kind_of: &dyn Fn(&str) -> Kind,
) -> Result<Vec<Result<Pair, String>>, Error> {
    let failed = |cause: String| Error::Import { from: path.display().to_string(), cause };
    let mut pairs = Vec::new();
    if path.extension().is_some_and(|extension| extension == "jsonl") {
        for entry in lines::read(path).map_err(failed)? {
            pairs.push(Ok(entry.map_err(failed)?.entry.into()));
        }
    } else if is_sqlite(path) {
        Store::open(path)?.for_each(|entry| {
            pairs.push(Ok(entry.into()));
            Ok::<_, Error>(())
        })?;
    } else {
        let read = records::read(path, &mut |record| {
            pairs.push(record.to_entry(kind_of).map(|full| record.into_pair(full.entry)));
            Ok(())
        });
        read.map_err(|error| failed(error.to_string()))?;
    }
    if pairs.is_empty() {
        return Err(failed("it holds no fix, and no LANGUAGE/PROJECT/NUMBER/bug.json".to_owned()));
    }
    Ok(pairs)
}

fn is_sqlite(path: &Path) -> bool {
    let mut start = [0; 16];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"SQLite format 3\0"
}
