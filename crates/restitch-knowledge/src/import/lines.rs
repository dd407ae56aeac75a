//! JSON Lines, one fix a line.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::Deserialize;

use crate::FullEntry;

const FORMAT: u32 = 1;

/// Without a line ending.
pub fn to_line(entry: &FullEntry) -> String {
    let mut line = serde_json::json!(entry);
    line["format"] = FORMAT.into();
    line.to_string()
}

pub(super) fn read(path: &Path) -> Result<impl Iterator<Item = Result<FullEntry, String>>, String> {
    let lines = BufReader::new(File::open(path).map_err(|error| error.to_string())?).lines();
    let lines = (1..)
        .zip(lines)
        .filter(|(_, line)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    Ok(lines.map(|(number, line)| {
        let entry = line.map_err(Into::into).and_then(|line| entry_of(&line));
        entry.map_err(|error| format!("line {number}: {error}"))
    }))
}

fn entry_of(line: &str) -> Result<FullEntry, Box<dyn std::error::Error>> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    match serde_json::from_str(line)? {
        Versioned { format: FORMAT } => Ok(serde_json::from_str(line)?),
        Versioned { format } => Err(format!("it has format {format}; upgrade restitch").into()),
    }
}
