use serde::{Deserialize, Serialize};

use crate::{SourceFile, TextRange};

/// Replaces `range` of `file` with `text`, which already has the file's line endings.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Edit {
    pub file: String,
    pub range: TextRange,
    pub text: String,
}

impl Edit {
    pub fn replace(source: &SourceFile, range: TextRange, text: impl Into<String>) -> Self {
        Self { file: source.path().to_owned(), range, text: text.into() }
    }

    pub fn insert(source: &SourceFile, at: u32, text: impl Into<String>) -> Self {
        Self::replace(source, TextRange::empty(at), text)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Safety {
    /// The code dictates the fix, and runs that did not fail keep their results and effects.
    Safe,
    /// The fix picks a behaviour, or a model wrote it.
    Review,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Generator {
    Rewrite,
    Model,
    /// A patch handed in to be verified.
    User,
}

/// Why no fix is offered, in words for the user.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Declined(pub String);

impl Declined {
    pub fn because(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

/// A precondition of a safe patch that could not be established, in words for the user.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unproven(pub String);

impl Unproven {
    pub fn because(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("the patch changes nothing")]
    Empty,
    #[error("two edits to {0} overlap")]
    Overlap(String),
    #[error("an edit does not fit the text of {0}")]
    OutOfBounds(String),
}

impl From<EditError> for Declined {
    fn from(error: EditError) -> Self {
        Self(error.to_string())
    }
}

/// A patch, applied whole or not at all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fix {
    pub title: String,
    pub safety: Safety,
    /// What a reviewer has to confirm.
    pub review_reason: Option<String>,
    pub generator: Generator,
    edits: Vec<Edit>,
}

impl Fix {
    /// Insertions at one offset keep the order in which they are given.
    pub fn new(
        title: impl Into<String>,
        safety: Safety,
        generator: Generator,
        mut edits: Vec<Edit>,
    ) -> Result<Self, EditError> {
        edits.retain(|edit| !(edit.range.is_empty() && edit.text.is_empty()));
        if edits.is_empty() {
            return Err(EditError::Empty);
        }
        edits.sort_by(|a, b| (&a.file, a.range).cmp(&(&b.file, b.range)));
        for pair in edits.windows(2) {
            if pair[0].file == pair[1].file && pair[0].range.end > pair[1].range.start {
                return Err(EditError::Overlap(pair[0].file.clone()));
            }
        }
        Ok(Self { title: title.into(), safety, review_reason: None, generator, edits })
    }

    /// Sends the patch to review if a precondition is unproven. The first reason is kept.
    #[must_use]
    pub fn requiring(mut self, precondition: Result<(), Unproven>) -> Self {
        if let Err(Unproven(reason)) = precondition {
            self.safety = Safety::Review;
            self.review_reason.get_or_insert(reason);
        }
        self
    }

    /// The same patch, written as other edits.
    pub fn with_edits(&self, edits: Vec<Edit>) -> Result<Self, EditError> {
        let fix = Self::new(&self.title, self.safety, self.generator, edits)?;
        Ok(Self { review_reason: self.review_reason.clone(), ..fix })
    }

    /// Why the patch is not safe. `None` only if it is.
    pub fn why_review(&self) -> Option<&str> {
        let by_generator = match self.generator {
            Generator::Rewrite => "it picks one of several possible behaviours",
            Generator::Model => "a model wrote it",
            Generator::User => "restitch did not write it",
        };
        match self.safety {
            Safety::Safe => None,
            Safety::Review => Some(self.review_reason.as_deref().unwrap_or(by_generator)),
        }
    }

    /// Sorted by file and offset, and disjoint.
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    /// The paths of the edited files, sorted.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.edits.chunk_by(|a, b| a.file == b.file).map(|edits| edits[0].file.as_str())
    }

    /// `source` with this fix's edits to it.
    pub fn apply(&self, source: &SourceFile) -> Result<SourceFile, EditError> {
        Ok(source.with_text(self.apply_within(source, 0, None)?))
    }

    /// The new text of a part of `source` that holds all its edits.
    pub(crate) fn apply_within(
        &self,
        source: &SourceFile,
        start: u32,
        end: Option<u32>,
    ) -> Result<String, EditError> {
        let out_of_bounds = || EditError::OutOfBounds(source.path().to_owned());
        let (old, mut new, mut copied) = (source.text(), String::new(), start as usize);
        for edit in self.edits.iter().filter(|edit| edit.file == source.path()) {
            new += old.get(copied..edit.range.start as usize).ok_or_else(out_of_bounds)?;
            new += &edit.text;
            copied = edit.range.end as usize;
        }
        new +=
            old.get(copied..end.map_or(old.len(), |end| end as usize)).ok_or_else(out_of_bounds)?;
        Ok(new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(text: &str, edits: &[(u32, u32, &str)]) -> Result<String, EditError> {
        let source = SourceFile::decode("A.java", text.as_bytes()).unwrap();
        let edit = |&(start, end, text)| Edit::replace(&source, TextRange::new(start, end), text);
        let fix = Fix::new("", Safety::Safe, Generator::Rewrite, edits.iter().map(edit).collect())?;
        Ok(fix.apply(&source)?.text().to_owned())
    }

    #[test]
    fn insertions_at_one_offset_keep_their_order() {
        assert_eq!(patched("abc", &[(1, 2, "B"), (1, 1, "}"), (1, 1, ")")]).unwrap(), "a})Bc");
    }

    #[test]
    fn refuses_overlap_emptiness_and_stray_ranges() {
        let file = || "A.java".to_owned();
        assert_eq!(patched("abc", &[(0, 2, ""), (1, 1, "x")]), Err(EditError::Overlap(file())));
        assert_eq!(patched("abc", &[(1, 1, "")]), Err(EditError::Empty));
        assert_eq!(patched("abc", &[(2, 9, "x")]), Err(EditError::OutOfBounds(file())));
        assert_eq!(patched("é", &[(1, 1, "x")]), Err(EditError::OutOfBounds(file())));
    }
}
