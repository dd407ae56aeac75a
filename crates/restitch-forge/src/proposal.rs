//! A patch as a pull request of its own, into the branch under review.

use crate::comment::{explanation, headline, patch_facts};
use crate::marker::patch_digest;
use crate::{Introduced, Patch, PullRequest, Review, ReviewError, markdown};

/// Azure DevOps takes no more.
const LONGEST_DESCRIPTION: usize = 4000;
const LONGEST_TITLE: usize = 100;

pub(crate) struct Proposal {
    /// Made of the patch, so that a later run finds the pull request again.
    pub(crate) branch: String,
    pub(crate) title: String,
    pub(crate) description: String,
    pub(crate) files: Vec<NewFile>,
}

pub(crate) struct NewFile {
    pub(crate) path: String,
    pub(crate) bytes: Vec<u8>,
    pub(crate) executable: bool,
}

impl Proposal {
    pub(crate) fn new(
        request: &PullRequest,
        review: &Review,
        finding: &Introduced,
        patch: &Patch,
    ) -> Result<Self, ReviewError> {
        let files = review.apply(patch)?.into_iter().map(|file| NewFile {
            path: file.after.path().to_owned(),
            executable: review.files[file.after.path()].executable,
            bytes: file.bytes,
        });
        let opening =
            format!("A patch by restitch for {}.", request.forge.reference(request.number));
        // Parts are dropped whole: a cut could leave code outside its backticks.
        let descriptions = [explanation(finding), headline(finding), String::new()]
            .map(|bug| format!("{opening}\n\n{bug}\n\n{}", patch_facts(patch)));
        let fits = |text: &String| text.encode_utf16().count() <= LONGEST_DESCRIPTION;
        Ok(Self {
            branch: format!("restitch/{}-{}", request.number, patch_digest(&review.diff(patch)?)),
            title: format!("restitch: {}", markdown::plain(&patch.title, LONGEST_TITLE)),
            description: descriptions.into_iter().find(fits).unwrap_or(opening),
            files: files.collect(),
        })
    }
}
