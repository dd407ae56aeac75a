//! A branch against its base: what it introduces, fixes and hides.

mod branch;
mod git;
mod notices;
pub mod saved;
mod settings;

pub use branch::{Branch, Reviewed};
pub use git::{Git, Revisions};
pub use notices::Notice;
