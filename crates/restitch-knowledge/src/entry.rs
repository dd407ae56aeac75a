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
    #[serde(flatten)]
    pub entry: Entry,
}
