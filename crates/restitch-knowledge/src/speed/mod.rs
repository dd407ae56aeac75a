//! RAPGen's knowledge: what performance fixes did to lines like a hot one, as an instruction.

mod advisor;
mod aroma;
mod bundled;
mod instruction;
mod lesson;
mod method;
mod sketch;
mod tree;

pub use advisor::{Advice, Advisor};
pub use bundled::{Vocabulary, bundled_lessons, write_lessons};
pub use instruction::Instruction;
pub use lesson::Lesson;
pub use method::{Method, Pattern};
pub use sketch::Sketch;
