//! Readers of what other tools write: analyzer reports and profiles. They take bytes and give
//! plain values, and know neither the project's code nor its disk.

mod paths;
mod profile;
mod report;

pub use paths::{PathError, PathIndex};
pub use profile::{Body, Call, Frame, Measure, Profile, ProfileError, flame_graph, is_flame_graph};
pub use report::{Place, Report, ReportError, Reported, RuleKinds, Step, Subject};
