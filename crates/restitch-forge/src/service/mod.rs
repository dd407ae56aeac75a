//! What posting needs of a forge, and each forge's way to do it.

mod azure;
mod github;
mod gitlab;

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use crate::api::malformed;
use crate::comment::Comment;
use crate::proposal::Proposal;
use crate::{Forge, ForgeError, PullRequest};

/// A pull request as the service has it now.
pub(crate) struct State {
    pub(crate) head: String,
    /// The source branch, without `refs/heads/`.
    pub(crate) branch: String,
    /// The hunks of each file, where the service tells which it shows.
    pub(crate) diffs: Option<BTreeMap<String, String>>,
    /// Those that the token's owner started: anyone can copy a marker.
    pub(crate) threads: Vec<Thread>,
}

pub(crate) struct Thread {
    /// The thread's way from the repository, in the API.
    pub(crate) address: String,
    /// The same for its first comment.
    pub(crate) comment_address: String,
    pub(crate) body: String,
    pub(crate) path: Option<String>,
    /// Whether the service says that its lines have changed since, so a suggestion no longer applies.
    pub(crate) is_outdated: bool,
}

pub(crate) trait Service {
    /// Posts the comments as one review, with the summary if there is none yet. False if nothing
    /// was posted, because the service has no reviews or objects to a comment.
    fn post_together(&self, _: &[&Comment], _summary: Option<&str>) -> Result<bool, ForgeError> {
        Ok(false)
    }

    fn post_comment(&self, comment: &Comment) -> Result<(), ForgeError>;

    fn post_summary(&self, body: &str) -> Result<(), ForgeError>;

    fn update_summary(&self, thread: &Thread, body: &str) -> Result<(), ForgeError>;

    /// Resolves the thread before it rewrites it, so that a run cut short is completed by the next.
    fn mark_fixed(&self, thread: &Thread, body: &str) -> Result<(), ForgeError>;

    /// The pull request from `branch`, open or not.
    fn find_request(&self, branch: &str) -> Result<Option<u64>, ForgeError>;

    fn open_request(&self, proposal: &Proposal, target: &str) -> Result<u64, ForgeError>;
}

pub(crate) fn connect<'a>(
    request: &'a PullRequest,
    wait: &'a dyn Fn(Duration),
) -> Result<(Box<dyn Service + 'a>, State), ForgeError> {
    let advice = request.forge.token_advice();
    let token = request.token.as_ref().ok_or(ForgeError::NoToken { advice })?;
    Ok(match request.forge {
        Forge::GitHub => github::connect(request, token, wait).map(boxed)?,
        Forge::AzureDevOps => azure::connect(request, token, wait).map(boxed)?,
        Forge::GitLab => gitlab::connect(request, token, wait).map(boxed)?,
    })
}

fn boxed<'a>((service, state): (impl Service + 'a, State)) -> (Box<dyn Service + 'a>, State) {
    (Box::new(service), state)
}

/// The string at the JSON `pointer` of the answer about `subject`.
fn text_at(answer: &Value, pointer: &str, subject: &str) -> Result<String, ForgeError> {
    let text = answer.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    text.ok_or_else(|| malformed(subject, &format!("it lacks {pointer}")))
}

fn number_at(answer: &Value, pointer: &str, subject: &str) -> Result<u64, ForgeError> {
    let number = answer.pointer(pointer).and_then(Value::as_u64);
    number.ok_or_else(|| malformed(subject, &format!("it lacks {pointer}")))
}

/// A branch may be left from a run that was then refused its pull request.
fn unless_present(created: Result<Value, ForgeError>) -> Result<(), ForgeError> {
    let says_present = |message: &str| {
        ["already exists", "already been updated"].iter().any(|words| message.contains(words))
    };
    match created {
        Err(ForgeError::Refused { message, .. }) if says_present(&message) => Ok(()),
        other => other.map(drop),
    }
}
