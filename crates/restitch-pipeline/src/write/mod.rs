//! Everything that restitch writes among the user's files.

mod artifact;
mod baseline;
mod patches;
mod staging;

pub use artifact::Artifact;
pub use baseline::baseline;
pub use patches::apply;
