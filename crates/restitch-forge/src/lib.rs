//! Puts a finished [`Review`] on a pull request. It analyses nothing and starts no program, so the
//! job that holds the token needs no checkout.

mod api;
mod ci;
mod comment;
mod error;
mod hunks;
pub mod log;
mod markdown;
mod marker;
mod post;
mod proposal;
mod review;
mod service;
mod suggestion;
mod summary;

pub use ci::{CiError, Forge, PullRequest, Runner};
pub use error::ForgeError;
pub use post::{Outcome, PostOptions, Posted, post};
pub use review::{Introduced, Note, Patch, Review, ReviewError, ReviewedFile};
