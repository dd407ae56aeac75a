//! Known fixes in a SQLite file, and finding those that resemble a bug. It knows no analysis, and
//! no model but the encoder that it is handed.

mod change;
mod dense;
#[cfg(feature = "dense")]
mod encoder;
mod entry;
mod error;
mod examples;
pub mod export;
mod history;
pub mod import;
mod layout;
mod obfuscate;
mod schema;
mod sparse;
pub mod speed;
mod store;
mod words;

pub use change::Remedy;
pub use dense::Encoder;
#[cfg(feature = "dense")]
pub use encoder::Transformer;
pub use entry::{Entry, FullEntry, Hit, Provenance, Query, Step};
pub use error::Error;
pub use examples::examples_in;
pub use history::MinedCommit;
pub use obfuscate::obfuscate;
pub use store::{Count, Store, Writer};
pub use words::code_words;
