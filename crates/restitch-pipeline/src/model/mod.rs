//! The model's part in a run: its verdicts on leads, its prompts for patches, and its answers.

mod knowledge;
mod navigator;
mod prompter;
mod proposer;
mod source;
mod speed;
mod triage;

pub use self::knowledge::Knowledge;
pub use self::navigator::Navigator;
pub use self::prompter::{PromptSettings, Prompter};
pub(crate) use self::proposer::ModelProposer;
pub use self::source::Source;
pub(crate) use self::triage::triage_with;
pub use self::triage::{Triage, triage};

/// Where patches come from.
pub struct Generators {
    pub rewrites: bool,
    pub source: Option<Source>,
}
