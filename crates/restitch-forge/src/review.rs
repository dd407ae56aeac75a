//! The file that `--save` writes. The job that wrote it ran the pull request's code, so it names no
//! address, repository or branch, and everything in it is checked when it is read.

use std::collections::BTreeMap;
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use restitch_core::diff::unified;
use restitch_core::{Edit, Evidence, Fix, Generator, Safety, SourceError, SourceFile, TextRange};
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error("it cannot be read")]
    Unreadable(#[from] std::io::Error),
    #[error("it is larger than {} MB", Review::MAX_BYTES >> 20)]
    TooLarge,
    #[error("it is not a file that `restitch review --save` wrote")]
    Malformed(#[from] serde_json::Error),
    #[error("it has version {0}, which this restitch cannot read; use one release in both jobs")]
    Version(u64),
    #[error("the review is damaged: {0}")]
    Damaged(String),
}

/// What a branch changes about a project's findings. Paths start at the top of the repository.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub version: u64,
    /// What was asked for. Runs with different selections leave each other's comments alone.
    pub selection: String,
    /// The commit at which the branch left its base.
    pub base: String,
    pub head: String,
    pub introduced: Vec<Introduced>,
    pub fixed: Vec<Note>,
    pub preexisting: usize,
    /// Files that were not wholly analysed: a finding that is missing there is not known to be fixed.
    pub skipped: Vec<String>,
    /// What the branch does that keeps findings from being shown.
    #[serde(default)]
    pub notices: Vec<Note>,
    pub patches: Vec<Patch>,
    /// The files that hold an introduced finding, a step of its trace, or an edit.
    pub files: BTreeMap<String, ReviewedFile>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Introduced {
    pub fingerprint: String,
    pub rule: String,
    #[serde(flatten)]
    pub site: Note,
    pub trace: Vec<Note>,
    /// Indices into [`Review::patches`], best first. Findings may share a patch.
    pub patches: Vec<usize>,
    pub declined: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub file: String,
    pub line: u32,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    pub title: String,
    pub safety: Safety,
    #[serde(default)]
    pub review_reason: Option<String>,
    pub generator: Generator,
    pub evidence: Evidence,
    edits: Vec<StoredEdit>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct StoredEdit {
    file: String,
    #[serde(flatten)]
    range: TextRange,
    text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReviewedFile {
    /// Its name at the base, if the branch renamed it.
    pub old_path: Option<String>,
    /// The branch's changes to it, as git's hunks with three lines of context.
    pub diff: String,
    pub executable: bool,
    /// Its bytes at the head, in base64.
    content: String,
}

/// One file before and after a patch.
#[derive(Debug)]
pub(crate) struct Patched {
    pub(crate) before: SourceFile,
    pub(crate) after: SourceFile,
    pub(crate) bytes: Vec<u8>,
}

impl Review {
    pub const VERSION: u64 = 1;
    const MAX_BYTES: u64 = 64 << 20;

    pub fn read(reader: impl Read) -> Result<Self, ReviewError> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        let mut bytes = Vec::new();
        if reader.take(Self::MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > Self::MAX_BYTES {
            return Err(ReviewError::TooLarge);
        }
        let Header { version } = serde_json::from_slice(&bytes)?;
        if version != Self::VERSION {
            return Err(ReviewError::Version(version));
        }
        let review: Self = serde_json::from_slice(&bytes)?;
        review.check()?;
        Ok(review)
    }

    /// The file at `path` as the head commit has it.
    pub fn source(&self, path: &str) -> Result<SourceFile, ReviewError> {
        let damaged = |cause: String| ReviewError::Damaged(format!("{path:?}: {cause}"));
        let file = self.files.get(path).ok_or_else(|| damaged("its text is missing".into()))?;
        let bytes = BASE64_STANDARD.decode(&file.content).map_err(|e| damaged(e.to_string()))?;
        SourceFile::decode(path, &bytes).map_err(|error| damaged(error.to_string()))
    }

    /// Whether it has nothing to tell a reviewer.
    pub(crate) fn is_silent(&self) -> bool {
        self.introduced.is_empty() && self.notices.is_empty()
    }

    /// `patch` as a unified diff.
    pub fn diff(&self, patch: &Patch) -> Result<String, ReviewError> {
        Ok(self.apply(patch)?.iter().map(|file| unified(&file.before, &file.after)).collect())
    }

    pub(crate) fn apply(&self, patch: &Patch) -> Result<Vec<Patched>, ReviewError> {
        let damaged = |error: &dyn std::error::Error| ReviewError::Damaged(error.to_string());
        let fix = patch.fix()?;
        let patch_file = |path| {
            let before = self.source(path)?;
            let after = fix.apply(&before).map_err(|error| damaged(&error))?;
            Ok(Patched { bytes: after.encode().map_err(|error| damaged(&error))?, before, after })
        };
        fix.files().map(patch_file).collect()
    }

    pub(crate) fn check(&self) -> Result<(), ReviewError> {
        let require = |holds: bool, fault: &dyn Fn() -> String| {
            if holds { Ok(()) } else { Err(ReviewError::Damaged(fault())) }
        };
        for commit in [&self.base, &self.head] {
            require(is_commit(commit), &|| format!("{commit:?} is not a commit"))?;
        }
        let old_paths = self.files.values().filter_map(|file| file.old_path.as_ref());
        let sites = self.introduced.iter().map(|finding| &finding.site.file);
        for path in self.files.keys().chain(old_paths).chain(sites) {
            require(is_inside(path), &|| format!("{path:?} is not a path in the repository"))?;
        }
        for index in self.introduced.iter().flat_map(|finding| &finding.patches) {
            require(*index < self.patches.len(), &|| format!("there is no patch {index}"))?;
        }
        self.patches.iter().try_for_each(|patch| self.apply(patch).map(drop))
    }
}

impl Patch {
    /// `path` turns a path of the fix into one from the top of the repository.
    pub fn new(fix: &Fix, mut evidence: Evidence, path: &dyn Fn(&str) -> String) -> Self {
        evidence.test.iter_mut().for_each(|test| test.path = path(&test.path));
        let store = |edit: &Edit| StoredEdit {
            file: path(&edit.file),
            range: edit.range,
            text: edit.text.clone(),
        };
        let edits = fix.edits().iter().map(store).collect();
        let (safety, generator) = (fix.safety, fix.generator);
        let review_reason = fix.why_review().map(str::to_owned);
        Self { title: fix.title.clone(), safety, review_reason, generator, evidence, edits }
    }

    fn fix(&self) -> Result<Fix, ReviewError> {
        if self.edits.iter().any(|edit| edit.range.start > edit.range.end) {
            return Err(ReviewError::Damaged("an edit ends before it starts".into()));
        }
        let edits = self.edits.iter().cloned();
        let edits = edits.map(|StoredEdit { file, range, text }| Edit { file, range, text });
        Fix::new(&self.title, self.safety, self.generator, edits.collect())
            .map_err(|error| ReviewError::Damaged(error.to_string()))
    }
}

impl ReviewedFile {
    /// A file that the branch leaves as it is.
    pub fn new(source: &SourceFile) -> Result<Self, SourceError> {
        let content = BASE64_STANDARD.encode(source.encode()?);
        Ok(Self { old_path: None, diff: String::new(), executable: false, content })
    }
}

pub(crate) fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_inside(path: &str) -> bool {
    let is_name = |part: &str| !["", ".", "..", ".git"].contains(&part.to_lowercase().as_str());
    path.split(['/', '\\']).all(is_name)
}
