//! The model's part in a repair: its prompts, and its rounds of answers.

mod knowledge;
mod prompter;
mod proposer;
mod source;
mod speed;

pub use self::knowledge::Knowledge;
pub use self::prompter::{PromptSettings, Prompter};
pub(crate) use self::proposer::ModelProposer;
pub use self::source::Source;

/// Where patches come from.
pub struct Generators {
    pub rewrites: bool,
    pub source: Option<Source>,
}
