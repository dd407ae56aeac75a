//! Java and .NET stack traces, wherever they stand: bare, in a log, a test report or an event.
//!
//! The input is read a line at a time, so memory does not grow with it.

mod clue;
mod frame;
mod json;
mod text;

use std::io::{self, BufRead, BufReader, Read};

pub use clue::{Failure, NullClue, NullValue};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use self::json::Json;
use self::text::Text;
use crate::Frame;

/// A longer line is read in pieces.
const MAX_LINE_BYTES: u64 = 4 << 20;
const MAX_FRAMES: usize = 1024;
const MAX_CAUSES: usize = 32;
const GZIP: [u8; 2] = [0x1f, 0x8b];

/// One exception of a trace.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Thrown {
    /// Its type as the trace spells it; empty if only frames were given.
    pub exception: String,
    pub message: String,
    /// From the one that threw to its callers.
    pub frames: Vec<Frame>,
}

impl Thrown {
    /// The type without its package.
    pub fn name(&self) -> &str {
        self.exception.rsplit(['.', '$', '+']).next().unwrap_or_default()
    }
}

/// Takes each trace: the root cause first, and then the exceptions that wrap it.
type Sink<'a> = &'a mut dyn FnMut(Vec<Thrown>);

/// Gives `found` each trace in `input`, with its root cause first.
pub fn read_crashes(input: impl Read, found: Sink) -> io::Result<()> {
    let mut input = BufReader::new(input);
    let unpacked: Box<dyn Read + '_> = match input.fill_buf()?.starts_with(&GZIP) {
        true => Box::new(MultiGzDecoder::new(input)),
        false => Box::new(input),
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    let mut input = BufReader::new(decoder.utf8_passthru(true).strip_bom(true).build(unpacked));
    let (mut text, mut json, mut bytes) = (Text::new(found), Json::default(), Vec::new());
    while input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
        let line = String::from_utf8_lossy(&bytes).into_owned();
        let is_cut = !line.ends_with('\n') && bytes.len() as u64 >= MAX_LINE_BYTES;
        bytes.clear();
        match json.start_in(&line) {
            Some(start) => {
                let open = json.read(&line[start..], is_cut, &mut text);
                bytes.extend(open.bytes().filter(|_| open.len() as u64 <= MAX_LINE_BYTES));
            }
            None => {
                json.close_all(&mut text);
                text.read(&line);
                text.end_entry();
            }
        }
    }
    json.close_all(&mut text);
    text.flush();
    Ok(())
}
