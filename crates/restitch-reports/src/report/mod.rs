//! Analyzer reports, each format read into the same [`Reported`] values.

mod infer;
mod infer_message;
mod kinds;
mod place;
mod sarif;
mod sarif_v1;
mod sonar;
mod spotbugs;
mod uri;

use std::io::Read;

pub use kinds::RuleKinds;
pub use place::Place;
use restitch_core::{Columns, Encoding};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::Frame;

#[derive(Debug, thiserror::Error)]
pub enum ReportError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is empty; check that the analyzer finished")]
    Empty,
    #[error("it is over the limit of {} MiB; split it by module", Report::MAX_BYTES >> 20)]
    TooLarge,
    #[error(
        "it is not a report; expected Infer's report.json, SARIF, Sonar's issues or SpotBugs XML"
    )]
    UnknownFormat,
    #[error("it is cut off ({0}); check that the analyzer finished")]
    CutOff(String),
    #[error("it is malformed {format}: {cause}")]
    Malformed { format: &'static str, cause: String },
    #[error("it is SARIF {0}; ask the analyzer for 2.1.0")]
    SarifVersion(String),
    #[error("it records no analysis, which is not the same as no findings; run the analyzer again")]
    NoAnalysis,
    #[error("it says that the run of {tool} failed ({cause}); run the analyzer again")]
    FailedRun { tool: String, cause: String },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    pub results: Vec<Reported>,
    /// Folders that the results' relative paths may start from.
    pub source_folders: Vec<String>,
    /// The files that the tool looked at, where the format tells.
    pub analysed_files: Option<Vec<String>>,
    /// How many results the tool has beside these, where the report is one page of a list.
    pub on_other_pages: usize,
}

/// One result, in the tool's own terms.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reported {
    pub tool: String,
    pub rule: String,
    /// The rule's category and tags.
    pub categories: Vec<String>,
    pub message: String,
    pub place: Option<Place>,
    /// The method that holds it.
    pub method: Option<Frame>,
    /// What it is about. One result may name several leaked resources.
    pub subjects: Vec<Subject>,
    pub trace: Vec<Step>,
    pub suppressed: bool,
}

/// What a result tells of the value that is null, leaked or raced. Names are simple ones.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Subject {
    /// A variable or field.
    pub name: Option<String>,
    /// The method that returned it, or the type whose constructor made it.
    pub returned_by: Option<String>,
    /// The callee in which the fault happens.
    pub passed_to: Option<String>,
    pub ty: Option<String>,
    /// Where it was assigned or acquired.
    pub origin_line: Option<u32>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub place: Place,
    pub message: String,
}

impl Step {
    /// The message of a step that its tool left without one.
    const RELATED: &str = "related code";
}

impl Report {
    pub const MAX_BYTES: u64 = 256 << 20;

    /// Tells the format and the encoding by the content.
    pub fn read(input: impl Read) -> Result<Self, ReportError> {
        let mut bytes = Vec::new();
        if input.take(Self::MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > Self::MAX_BYTES {
            return Err(ReportError::TooLarge);
        }
        let (_, text) = Encoding::decode(&bytes).or(Err(ReportError::UnknownFormat))?;
        drop(bytes);
        let text = text.trim_start();
        match text.chars().next() {
            None => Err(ReportError::Empty),
            Some('[') => infer::read_all(text),
            Some('{') => read_object(text),
            Some('<') => spotbugs::read(text),
            Some(_) => Err(ReportError::UnknownFormat),
        }
    }
}

fn read_object(text: &str) -> Result<Report, ReportError> {
    #[derive(Deserialize)]
    struct Outline {
        version: Option<serde_json::Value>,
        runs: Option<IgnoredAny>,
        bug_type: Option<IgnoredAny>,
        issues: Option<IgnoredAny>,
    }

    let outline: Outline = parse_json("JSON", text)?;
    let version = outline.version.as_ref().and_then(|version| version.as_str());
    match (version, outline.runs) {
        _ if outline.bug_type.is_some() => infer::read_one(text),
        (Some("2.1.0"), None) => Err(ReportError::NoAnalysis),
        (_, None) if outline.issues.is_some() => sonar::read(text),
        (_, None) => Err(ReportError::UnknownFormat),
        (Some("1.0.0"), _) => sarif_v1::read(text),
        (Some(other), _) if !other.starts_with("2.1") => {
            Err(ReportError::SarifVersion(other.to_owned()))
        }
        _ => sarif::read(text),
    }
}

fn parse_json<'a, T: Deserialize<'a>>(
    format: &'static str,
    text: &'a str,
) -> Result<T, ReportError> {
    serde_json::from_str(text).map_err(|error| {
        if error.is_eof() {
            ReportError::CutOff(error.to_string())
        } else {
            ReportError::Malformed { format, cause: error.to_string() }
        }
    })
}

/// A 1-based position. Tools write 0 or -1 for none.
fn position(number: Option<i64>) -> Option<u32> {
    u32::try_from(number?).ok().filter(|&number| number > 0)
}

/// `Inner` for `a.Outer$Inner` and for ``A.Outer/Inner`1<T>``.
fn simple_name(qualified: &str) -> &str {
    let plain = qualified.split(['<', '`']).next().unwrap_or(qualified);
    plain.rsplit(['.', '$', '/', '+']).next().unwrap_or(plain)
}
