use restitch_core::{Encoding, SourceFile, TextRange};

/// What a report's columns and character offsets count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Columns {
    #[default]
    Utf16,
    CodePoints,
}

/// A position as a report gives it. Lines and columns start at 1, and `end_column` is exclusive.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Place {
    /// Decoded, but still that of the machine that wrote the report.
    pub path: String,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub end_line: Option<u32>,
    pub end_column: Option<u32>,
    pub columns: Columns,
    /// An offset and a length, which count only where there is no line.
    pub characters: Option<(u32, u32)>,
    pub bytes: Option<(u32, u32)>,
}

impl Place {
    /// The text that it selects, or `None` if that is not in `source`.
    pub fn range(&self, source: &SourceFile) -> Option<TextRange> {
        let Some(line) = self.line else {
            return self.range_by_offsets(source);
        };
        let offset = |line: TextRange, column: u32| {
            let within = self.columns.skip(source.slice(line), column.saturating_sub(1));
            line.start + within.unwrap_or(line.len())
        };
        let first = source.line_range(line)?;
        let last = self.end_line.and_then(|line| source.line_range(line)).unwrap_or(first);
        let start = offset(first, self.column.unwrap_or(1));
        let end = self.end_column.map_or(last.end, |column| offset(last, column));
        Some(TextRange::new(start, end.max(start)))
    }

    fn range_by_offsets(&self, source: &SourceFile) -> Option<TextRange> {
        let (start, length) = self.characters.or(self.bytes)?;
        let offset = |count: u32| match (self.characters, source.encoding()) {
            (Some(_), _) => self.columns.skip(source.text(), count),
            (None, Encoding::Utf8) => skip(source.text(), count, char::len_utf8),
            (None, Encoding::Utf8WithMark) => {
                skip(source.text(), count.saturating_sub(3), char::len_utf8)
            }
            (None, Encoding::Windows1252) => Columns::CodePoints.skip(source.text(), count),
            (None, Encoding::Utf16Le | Encoding::Utf16Be) => {
                Columns::Utf16.skip(source.text(), count.saturating_sub(2) / 2)
            }
        };
        Some(TextRange::new(offset(start)?, offset(start.checked_add(length)?)?))
    }
}

impl Columns {
    fn skip(self, text: &str, count: u32) -> Option<u32> {
        match self {
            Self::Utf16 => skip(text, count, char::len_utf16),
            Self::CodePoints => skip(text, count, |_| 1),
        }
    }
}

/// The byte offset after `count` units of `text`.
fn skip(text: &str, count: u32, units: fn(char) -> usize) -> Option<u32> {
    let mut skipped = 0;
    for (at, character) in text.char_indices() {
        if skipped >= count as usize {
            return Some(at as u32);
        }
        skipped += units(character);
    }
    (skipped >= count as usize).then_some(text.len() as u32)
}
