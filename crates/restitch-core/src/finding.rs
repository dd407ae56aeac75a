use serde::{Deserialize, Serialize};

use crate::{SourceFile, TextRange};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Null,
    Leak,
    Race,
    Perf,
    Other,
}

impl Kind {
    pub const ALL: [Self; 5] = [Self::Null, Self::Leak, Self::Race, Self::Perf, Self::Other];

    /// Its name as MSBuild and `.editorconfig` want one.
    pub fn code(self) -> &'static str {
        match self {
            Self::Null => "RST001",
            Self::Leak => "RST002",
            Self::Race => "RST003",
            Self::Perf => "RST004",
            Self::Other => "RST005",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Leak => "leak",
            Self::Race => "race",
            Self::Perf => "perf",
            Self::Other => "other",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    /// Relative to the project's root, with `/`.
    pub file: String,
    /// 1-based. Where `range` starts, except that a report's finding keeps the report's line.
    pub line: u32,
    pub range: TextRange,
}

impl Location {
    pub fn new(source: &SourceFile, range: TextRange) -> Self {
        Self { file: source.path().to_owned(), line: source.line_of(range.start), range }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TraceStep {
    pub location: Location,
    pub message: String,
}

/// A library call, the user's method that makes it, and their share of a profile from 0 to 1.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hotspot {
    pub caller: String,
    pub callee: String,
    pub share: f64,
}

/// Who raised a finding, which decides how it can be checked again after a patch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    Builtin,
    /// An outside tool's report, read from a file.
    Report {
        tool: String,
    },
    /// An outside tool that restitch ran, and can run again.
    Analyzer {
        tool: String,
    },
    /// A profile, or a line that the user named.
    HotLine,
    Crash(Crash),
}

/// What stack traces add to a finding.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Crash {
    pub exception: String,
    /// How many traces end at the site.
    pub count: u64,
    /// The steps of the finding's trace at which callers can mend it too, nearest first.
    #[serde(skip)]
    pub callers: Vec<usize>,
    /// The steps at other values that may have been the null.
    #[serde(skip)]
    pub rivals: Vec<usize>,
    /// Those among them that are about as likely, and that the site is read from: `a` for `a.b`.
    #[serde(skip)]
    pub links: Vec<usize>,
}

/// The rules of such findings.
impl Crash {
    pub const NULL: &str = "null-crash";
    pub const ITERATION: &str = "change-during-iteration";
    pub const CLOSED: &str = "use-after-close";
    pub const OTHER: &str = "crash";
    pub const RULES: [&str; 4] = [Self::NULL, Self::ITERATION, Self::CLOSED, Self::OTHER];
}

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub kind: Kind,
    pub rule: String,
    /// Its range is the site that a rewrite starts from: the expression that may be null, the
    /// one that acquires the resource, the racing access, or the slow call.
    pub location: Location,
    /// `Type.method` around the site, or `Type`; empty if there is neither.
    pub scope: String,
    /// What is null, leaked, raced or slow, as the source names it, free of layout and lines.
    pub subject: String,
    pub message: String,
    /// From cause to fault.
    pub trace: Vec<TraceStep>,
    /// Survives moved lines. Empty until the engine, which sees like findings together, sets it.
    pub fingerprint: String,
    pub origin: Origin,
    pub hotspot: Option<Hotspot>,
    /// The chance, from 0 to 1, that a maintainer wants it fixed. It is 1 for what the user named.
    pub confidence: f64,
    /// The names of the evidence behind that, from the most favourable to the least.
    pub signs: Vec<&'static str>,
}

impl Finding {
    /// A candidate with less confidence is shown only on request.
    pub const DEFAULT_MIN_CONFIDENCE: f64 = 0.5;
    /// From here up to the default, a candidate is a lead.
    pub const LEAD_CONFIDENCE: f64 = 0.05;

    pub fn crash(&self) -> Option<&Crash> {
        if let Origin::Crash(crash) = &self.origin { Some(crash) } else { None }
    }

    /// Its site, and then the places in callers at which a crash can be mended too.
    pub fn sites(&self) -> impl Iterator<Item = &Location> {
        let callers = self.crash().into_iter().flat_map(|crash| &crash.callers);
        std::iter::once(&self.location).chain(callers.map(|&at| &self.trace[at].location))
    }

    /// The other values that may have been the null of a crash.
    pub fn rivals(&self) -> impl Iterator<Item = &Location> {
        self.crash().into_iter().flat_map(|crash| &crash.rivals).map(|&at| &self.trace[at].location)
    }

    pub fn is_likely(&self) -> bool {
        self.confidence >= Self::DEFAULT_MIN_CONFIDENCE
    }
}
