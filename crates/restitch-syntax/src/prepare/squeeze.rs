//! Half of a typical file is comments and indentation, and the parser reads those slowly.

use restitch_core::TextRange;

/// Text in which each run of white space is one byte.
pub(crate) struct Squeezed {
    pub(crate) text: Vec<u8>,
    /// Where each byte came from.
    origins: Vec<u32>,
}

impl Squeezed {
    pub(super) fn new(mut text: Vec<u8>) -> Self {
        let mut origins = Vec::with_capacity(text.len());
        let mut in_run = false;
        for at in 0..text.len() {
            let byte = if text[at] == b'\r' { b'\n' } else { text[at] };
            let is_space = matches!(byte, b' ' | b'\t' | b'\n');
            if !(is_space && in_run) {
                text[origins.len()] = byte;
                origins.push(at as u32);
            } else if byte == b'\n' {
                // A line ending still ends an unterminated string.
                text[origins.len() - 1] = byte;
            }
            in_run = is_space;
        }
        text.truncate(origins.len());
        Self { text, origins }
    }

    /// The range in the source of these bytes.
    pub(crate) fn origin(&self, start: usize, end: usize) -> TextRange {
        let origin_end = end.checked_sub(1).map_or(0, |last| self.origins[last] + 1);
        TextRange::new(if start < end { self.origins[start] } else { origin_end }, origin_end)
    }
}
