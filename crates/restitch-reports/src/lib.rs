//! Readers of what other tools write: analyzer reports, profiles and stack traces. They take bytes
//! and give plain values, and know neither the project's code nor its disk.

mod crash;
mod paths;
mod profile;
mod report;

pub use crash::{Failure, NullClue, NullValue, Thrown, read_crashes};
pub use paths::{PathError, PathIndex};
pub use profile::{Body, Call, Frame, Measure, Profile, ProfileError, flame_graph, is_flame_graph};
pub use report::{Place, Report, ReportError, Reported, RuleKinds, Step, Subject};
