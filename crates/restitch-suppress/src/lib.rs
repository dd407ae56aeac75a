//! What a project asks not to be told: suppressions, marks of generated code, and baselines. It
//! takes one file and its findings, and knows no project.

mod baseline;
mod comment;
mod generated;
mod screen;
mod suppression;

pub use baseline::{Baseline, BaselineEntry, BaselineError};
pub use comment::ignoring;
pub use generated::{is_generated, is_generated_at, marked_ranges};
pub use screen::{Screened, screen};
pub use suppression::{StaleSuppression, Suppression, is_alias, names_rule};
