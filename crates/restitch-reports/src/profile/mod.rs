//! Profiles, each format read as a stream into the same tree of calls.

mod bytes;
mod calls;
mod flame;
mod folded;
mod frame;
mod jfr;
mod nettrace;
mod runtime;
mod speedscope;
mod tree;

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Seek};

pub use calls::Call;
use encoding_rs_io::DecodeReaderBytesBuilder;
pub use flame::{flame_graph, is_flame_graph};
pub(crate) use frame::head;
pub use frame::{Body, Frame};
use tree::{CallTree, FrameId, Frames};

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error(transparent)]
    Io(io::Error),
    #[error("it is empty; check that the profiled program ran and ended normally")]
    Empty,
    #[error("it is not a profile; expected .nettrace, JFR, speedscope JSON or folded stacks")]
    UnknownFormat,
    #[error("it is {0}")]
    Unsupported(&'static str),
    #[error(
        "it is cut off; a program that is killed leaves its recording unfinished, so let it end"
    )]
    CutOff,
    #[error("it is damaged: {0}")]
    Malformed(String),
    #[error("it has over {0}; record for a shorter time")]
    TooLarge(&'static str),
    #[error("it holds no samples; {0}")]
    NoSamples(&'static str),
    #[error("it names no methods; record it with the runtime's rundown events on")]
    NoNames,
    #[error("every sample in the project's code is a wait; record it while it does its work")]
    OnlyWaits,
    #[error(
        "none of its frames is in this project, so it was recorded from other sources (it holds {})",
        .0.join(", ")
    )]
    OtherSources(Vec<String>),
}

impl From<io::Error> for ProfileError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::CutOff } else { Self::Io(error) }
    }
}

fn malformed(cause: &str) -> ProfileError {
    ProfileError::Malformed(cause.to_owned())
}

type Result<T, E = ProfileError> = std::result::Result<T, E>;

/// What a profile's weights count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Measure {
    Samples,
    Milliseconds,
    AllocatedBytes,
}

impl Measure {
    pub fn name(self) -> &'static str {
        match self {
            Self::Samples => "samples",
            Self::Milliseconds => "time",
            Self::AllocatedBytes => "allocated bytes",
        }
    }
}

#[derive(Debug, Default)]
pub struct Profile {
    frames: Frames,
    trees: BTreeMap<Measure, CallTree<FrameId>>,
}

impl Profile {
    /// Tells the format and the encoding by the content.
    ///
    /// A .NET trace has lines only with its modules' portable PDBs. `symbols` gets the path of a
    /// module on the recording machine, and gives the files that may be its PDB.
    pub fn read(
        mut input: impl Read + Seek,
        symbols: &dyn Fn(&str) -> Vec<Vec<u8>>,
    ) -> Result<Self> {
        let mut start = Vec::new();
        input.by_ref().take(8).read_to_end(&mut start)?;
        input.rewind()?;
        match &start[..] {
            [] => Err(ProfileError::Empty),
            b"Nettrace" => nettrace::read(BufReader::new(input), symbols),
            [b'F', b'L', b'R', 0, ..] => jfr::read(BufReader::new(input)),
            [0x1F, 0x8B, ..] | [b'P', b'K', 3, 4, ..] => {
                Err(ProfileError::Unsupported("compressed; unpack it first"))
            }
            b"PERFILE2" => Err(ProfileError::Unsupported("perf data; convert it to folded stacks")),
            _ => read_text(input),
        }
    }

    /// The weight of all stacks, waits included.
    pub fn total(&self, measure: Measure) -> f64 {
        self.trees.get(&measure).map_or(0.0, CallTree::total)
    }

    fn with_samples(mut self, advice: &'static str) -> Result<Self> {
        self.trees.retain(|_, tree| tree.total() > 0.0);
        if self.trees.values().any(|tree| tree.total().is_infinite()) {
            return Err(malformed("its weights add up to infinity"));
        }
        if self.trees.is_empty() { Err(ProfileError::NoSamples(advice)) } else { Ok(self) }
    }
}

fn read_text(input: impl Read) -> Result<Profile> {
    let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
    let mut text = BufReader::new(decoded);
    loop {
        let buffer = text.fill_buf()?;
        match (buffer.trim_ascii_start().first(), buffer.len()) {
            (None, 0) => return Err(ProfileError::Empty),
            (None, blank) => text.consume(blank),
            (Some(b'{'), _) => return speedscope::read(text),
            _ => return folded::read(text),
        }
    }
}
