//! From a snapshot of a project to its findings, incrementally, and the gates that judge a patch
//! without building it. It starts no build, and knows nothing of models, forges or output.

mod baseline;
mod compare;
mod engine;
pub mod gate;
mod generated;
mod identity;
mod isolate;
mod layout;
mod ledger;
mod level;
mod muting;
pub mod outside;
mod snapshot;
mod step;
mod suppress;

pub use baseline::{Baseline, BaselineEntry, BaselineError};
pub use compare::Comparison;
pub use engine::Engine;
pub use identity::pair_findings;
pub use isolate::guarded;
pub use layout::{Layout, LayoutError, relative_path};
pub use ledger::{Group, Ledger};
pub use muting::Muting;
pub use snapshot::{Exclude, GitError, Skipped, Snapshot, git};
pub use step::{Step, StepError};
pub use suppress::StaleSuppression;
