//! From a snapshot of a project to its findings, incrementally. It reads no disk, starts no build,
//! and knows nothing of models, forges or output.

mod compare;
mod engine;
mod identity;
mod isolate;
mod ledger;
mod muting;
mod reproduction;
mod snapshot;
mod step;

pub use compare::Comparison;
pub use engine::{Engine, lower};
pub use identity::{pair_findings, unpaired};
pub use isolate::guarded;
pub use ledger::{Group, Ledger};
pub use muting::Muting;
pub use snapshot::{Levels, Skipped, Snapshot};
pub use step::{Step, StepError};
