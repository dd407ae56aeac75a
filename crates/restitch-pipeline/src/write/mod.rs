//! Everything that restitch writes among the user's files.

mod artifact;
mod baseline;
mod commits;
mod patches;
mod staging;

pub use artifact::Artifact;
pub use baseline::baseline;
pub use commits::Committer;
pub use patches::{Decision, Writing, apply};
