//! Everything that restitch writes among the user's files.

mod artifact;
mod baseline;
mod patches;
mod staging;

pub(crate) use artifact::Artifact;
pub(crate) use baseline::baseline;
pub(crate) use patches::{apply, obstacle};
