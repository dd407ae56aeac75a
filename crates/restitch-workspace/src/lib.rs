//! Finds the project around the user's paths, and reads it from disk or from git into a snapshot.
//! All that the analysis knows of disks, git and build files comes through here.

mod dependencies;
mod exclude;
mod folder;
mod layout;
mod level;
mod revision;
mod settings;

use std::sync::Arc;

pub use dependencies::{Caches, Dependencies, Dependency};
pub use exclude::Exclude;
pub use folder::read_folder;
pub use layout::{Layout, LayoutError, relative_path};
use restitch_engine::Snapshot;
pub use revision::read_revision;
pub use settings::{Reader, Silenced};

const LINK: &str = "it is a symbolic link; name its target to have that checked";

fn empty_snapshot(layout: &Layout, exclude: &Exclude) -> Snapshot {
    let root = layout.root();
    let top = layout.repository().or(exclude.folder()).filter(|top| root.starts_with(top));
    let levels = Arc::new(level::BuildFiles::new(root));
    Snapshot::empty(relative_path(top.unwrap_or(root), root), levels)
}
