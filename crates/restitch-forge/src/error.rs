use std::time::Duration;

use crate::ReviewError;

#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    #[error("there is no token to post with; {advice}")]
    NoToken { advice: &'static str },
    #[error("the token was refused on {request} ({answer}); it may be wrong or expired: {advice}")]
    BadToken { request: String, answer: String, advice: &'static str },
    #[error("the token may not do {request} ({answer}); {advice}")]
    Forbidden { request: String, answer: String, advice: &'static str },
    #[error("{request} was refused with status {status}: {message}")]
    Refused { request: String, status: u16, message: String },
    #[error(
        "{request} hit a rate limit that lasts {} more seconds; run it again later",
        .wait.as_secs()
    )]
    RateLimited { request: String, wait: Duration },
    #[error("{request} got no answer: {cause}; check the network and the proxy variables")]
    Unreachable { request: String, cause: String },
    #[error("the answer to {request} cannot be used: {cause}")]
    Malformed { request: String, cause: String },
    #[error(
        "the review is of commit {reviewed}, but this job runs for {head}; \
         post the file that the same pipeline saved"
    )]
    OtherCommit { reviewed: String, head: String },
    #[error(transparent)]
    Review(#[from] ReviewError),
}

impl ForgeError {
    /// Whether the service understood the request and objects to what it holds.
    pub(crate) fn is_objection(&self) -> bool {
        matches!(self, Self::Refused { status: 400 | 409 | 422, .. })
    }

    pub(crate) fn is_about_access(&self) -> bool {
        matches!(self, Self::NoToken { .. } | Self::BadToken { .. } | Self::Forbidden { .. })
    }
}
