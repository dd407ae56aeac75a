//! The measures of the InferFix and RAPGen papers: how near a patched method is to the one that its
//! developer wrote. It knows no analysis, model or gate.

mod codebleu;
mod labels;
mod nearest;
mod score;
mod split;

pub use codebleu::{CodeBleu, Overlap};
pub use labels::{Label, Labels, LabelsError};
pub use nearest::Nearest;
pub use score::{Expected, Score};
pub use split::{draw, held_out};
