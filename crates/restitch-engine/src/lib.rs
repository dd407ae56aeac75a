//! From a snapshot of a project to its findings, incrementally, and the gates that judge a patch
//! without building it. It starts no build, and knows nothing of models, forges or output.

mod compare;
mod engine;
pub mod gate;
mod identity;
mod isolate;
mod ledger;
mod muting;
mod snapshot;
mod step;

pub use compare::Comparison;
pub use engine::Engine;
pub use identity::pair_findings;
pub use isolate::guarded;
pub use ledger::{Group, Ledger};
pub use muting::Muting;
pub use snapshot::{Levels, Skipped, Snapshot};
pub use step::{Step, StepError};
