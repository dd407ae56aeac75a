//! The values that every other crate exchanges. Nothing here reads a disk or knows a grammar.

pub mod diff;
mod evidence;
mod finding;
mod fix;
mod language;
pub mod limits;
mod positions;
mod range;
mod source;
mod style;
mod words;

pub use evidence::{Check, Evidence, RegressionTest, Speed};
pub use finding::{Crash, Finding, Hotspot, Kind, Location, Origin, TraceStep};
pub use fix::{Declined, Edit, EditError, Fix, Generator, Safety, Unproven};
pub use language::{Language, LanguageLevel};
pub use positions::Columns;
pub use range::TextRange;
pub use source::{Encoding, SourceError, SourceFile};
pub use style::{CodeStyle, Indent};
pub use words::{count, quote};
