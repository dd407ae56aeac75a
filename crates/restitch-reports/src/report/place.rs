use restitch_core::{Columns, Encoding, SourceFile, TextRange};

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
    /// An offset and a length, which count only for what lines and columns leave open.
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
            source.offset_in(line, column.saturating_sub(1), self.columns).unwrap_or(line.end)
        };
        let first = source.line_range(line)?;
        let last = self.end_line.and_then(|line| source.line_range(line)).unwrap_or(first);
        let start = offset(first, self.column.unwrap_or(1));
        let rest = TextRange::new(start, source.text().len() as u32);
        let by_length = || source.offset_in(rest, self.length()?, self.columns);
        let end = self.end_column.map(|column| offset(last, column)).or_else(by_length);
        Some(TextRange::new(start, end.unwrap_or(last.end).max(start)))
    }

    /// Whether it selects some text, and not just a start or whole lines.
    pub fn has_end(&self) -> bool {
        self.end_column.is_some() || self.line.is_none() || self.length().is_some()
    }

    /// Qodana gives a column and a length, but no end.
    fn length(&self) -> Option<u32> {
        self.column.and(self.characters).map(|(_, length)| length).filter(|&length| length > 0)
    }

    fn range_by_offsets(&self, source: &SourceFile) -> Option<TextRange> {
        let (start, length) = self.characters.or(self.bytes)?;
        let whole = TextRange::new(0, source.text().len() as u32);
        let in_units = |count, columns| source.offset_in(whole, count, columns);
        let in_bytes = |count: u32| {
            (count..=whole.end).find(|&offset| source.text().is_char_boundary(offset as usize))
        };
        let offset = |count: u32| match (self.characters, source.encoding()) {
            (Some(_), _) => in_units(count, self.columns),
            (None, Encoding::Utf8) => in_bytes(count),
            (None, Encoding::Utf8WithMark) => in_bytes(count.saturating_sub(3)),
            (None, Encoding::Windows1252) => in_units(count, Columns::CodePoints),
            (None, Encoding::ShiftJis | Encoding::Gbk | Encoding::Big5) => None,
            (None, Encoding::Utf16Le | Encoding::Utf16Be) => {
                in_units(count.saturating_sub(2) / 2, Columns::Utf16)
            }
        };
        Some(TextRange::new(offset(start)?, offset(start.checked_add(length)?)?))
    }
}
