use serde::{Deserialize, Serialize};

use crate::positions::Positions;
use crate::{Columns, Language, TextRange};

const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

/// How a file's text is stored, so that an edited file can be stored the same way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16Le,
    Utf16Be,
    /// Stands for every single-byte encoding: it maps each byte to one character and back.
    Windows1252,
    /// A character of these may end in the byte of `\`. They are used only where a build names them.
    ShiftJis,
    Gbk,
    Big5,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SourceError {
    #[error("it is neither a .java nor a .cs file")]
    UnknownLanguage,
    #[error("it holds NUL bytes, so it is binary, or UTF-16 without a byte order mark")]
    Binary,
    #[error("it starts as UTF-16 but is cut off or malformed")]
    MalformedUtf16,
    #[error("it has {0} bytes, over the limit of {limit}", limit = SourceFile::MAX_BYTES)]
    TooLarge(u64),
    #[error("the new text holds characters that the file's single-byte encoding cannot store")]
    Unencodable,
}

/// One decoded source file. The text keeps its line endings and leaves out the byte order mark.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceFile {
    path: String,
    language: Language,
    encoding: Encoding,
    text: String,
    line_starts: Vec<u32>,
    has_lone_carriage_return: bool,
    positions: Positions,
}

impl SourceFile {
    pub const MAX_BYTES: u64 = 16 << 20;

    /// `path` is relative to the project's root, with `/`.
    pub fn decode(path: &str, bytes: &[u8]) -> Result<Self, SourceError> {
        let language = Language::of_path(path).ok_or(SourceError::UnknownLanguage)?;
        if bytes.len() as u64 > Self::MAX_BYTES {
            return Err(SourceError::TooLarge(bytes.len() as u64));
        }
        let (encoding, text) = Encoding::decode(bytes)?;
        Ok(Self::new(path, language, encoding, text))
    }

    pub fn new(path: &str, language: Language, encoding: Encoding, text: String) -> Self {
        let bytes = text.as_bytes();
        let ends_line = |at: usize| bytes[at] == b'\n' || bytes.get(at + 1) != Some(&b'\n');
        let later_starts = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| ends_line(at));
        let mut line_starts: Vec<_> =
            std::iter::once(0).chain(later_starts.map(|at| at as u32 + 1)).collect();
        line_starts.shrink_to_fit();
        let has_lone_carriage_return =
            line_starts[1..].iter().any(|&start| bytes[start as usize - 1] == b'\r');
        let positions = Positions::new(&text);
        Self {
            path: path.to_owned(),
            language,
            encoding,
            text,
            line_starts,
            has_lone_carriage_return,
            positions,
        }
    }

    /// The same file with other contents.
    pub fn with_text(&self, text: String) -> Self {
        Self::new(&self.path, self.language, self.encoding, text)
    }

    /// The bytes to store. For a decoded file these are the bytes it was decoded from.
    /// Its bytes read in another encoding, if that gives each of them back.
    pub fn read_as(&self, encoding: Encoding) -> Option<Self> {
        let bytes = self.encode().ok()?;
        let text = encoding.codec().decode_without_bom_handling_and_without_replacement(&bytes)?;
        (encoding.encode(&text).ok()? == bytes)
            .then(|| Self::new(self.path(), self.language(), encoding, text.into_owned()))
    }

    pub fn encode(&self) -> Result<Vec<u8>, SourceError> {
        self.encoding.encode(&self.text)
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn language(&self) -> Language {
        self.language
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn slice(&self, range: TextRange) -> &str {
        &self.text[range.as_usize()]
    }

    pub fn line_count(&self) -> u32 {
        self.line_starts.len() as u32
    }

    /// Editors take one for the end of a line, as this type does, and git does not.
    pub(crate) fn has_lone_carriage_return(&self) -> bool {
        self.has_lone_carriage_return
    }

    /// The 1-based line that holds `offset`.
    pub fn line_of(&self, offset: u32) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    /// The 1-based column of `offset` in UTF-16 units, as editors and SARIF count.
    pub fn column_of(&self, offset: u32) -> u32 {
        let units = |offset| self.positions.units_before(&self.text, offset, Columns::Utf16);
        units(offset) - units(self.line_start(offset)) + 1
    }

    /// The offset that lies `count` units into `range`, unless that ends before.
    pub fn offset_in(&self, range: TextRange, count: u32, columns: Columns) -> Option<u32> {
        let units = self.positions.units_before(&self.text, range.start, columns);
        let offset = self.positions.offset_of(&self.text, units.checked_add(count)?, columns)?;
        (offset <= range.end).then_some(offset)
    }

    /// Where the line that holds `offset` starts.
    pub fn line_start(&self, offset: u32) -> u32 {
        self.line_starts[self.line_of(offset) as usize - 1]
    }

    /// A 1-based line without its ending.
    pub fn line_range(&self, line: u32) -> Option<TextRange> {
        let start = *self.line_starts.get(line.checked_sub(1)? as usize)?;
        let end = self.line_starts.get(line as usize).map_or(self.text.len(), |&it| it as usize);
        let length = self.text[start as usize..end].trim_end_matches(['\r', '\n']).len();
        Some(TextRange::new(start, start + length as u32))
    }

    /// The white space that starts the line holding `offset`.
    pub fn indent_at(&self, offset: u32) -> &str {
        let line = &self.text[self.line_start(offset) as usize..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// The ending of the line that holds `offset`, or of the one before where it has none.
    pub fn line_ending_at(&self, offset: u32) -> &'static str {
        let next = (self.line_of(offset) as usize).min(self.line_starts.len() - 1);
        match self.text.as_bytes()[..self.line_starts[next] as usize] {
            [.., b'\r', b'\n'] => "\r\n",
            [.., b'\r'] => "\r",
            _ => "\n",
        }
    }
}

impl Encoding {
    /// Decodes any text file, such as a report or a configuration saved on Windows.
    pub fn decode(bytes: &[u8]) -> Result<(Self, String), SourceError> {
        match bytes {
            [0xFF, 0xFE, rest @ ..] => Ok((Self::Utf16Le, decode_utf16(rest, u16::from_le_bytes)?)),
            [0xFE, 0xFF, rest @ ..] => Ok((Self::Utf16Be, decode_utf16(rest, u16::from_be_bytes)?)),
            _ if bytes.contains(&0) => Err(SourceError::Binary),
            _ => {
                let (encoding, rest) = match bytes.strip_prefix(UTF8_MARK) {
                    Some(rest) => (Self::Utf8WithMark, rest),
                    None => (Self::Utf8, bytes),
                };
                Ok(match std::str::from_utf8(rest) {
                    Ok(text) => (encoding, text.to_owned()),
                    Err(_) => {
                        let (text, _) =
                            encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes);
                        (Self::Windows1252, text.into_owned())
                    }
                })
            }
        }
    }

    /// The one of many bytes to a character that Java's or .NET's name for it, or a code page, means.
    pub fn multi_byte(label: &str) -> Option<Self> {
        let label = label.trim().to_lowercase();
        let page = label.trim_start_matches(|it: char| !it.is_ascii_digit());
        let named = encoding_rs::Encoding::for_label(label.as_bytes());
        let pages = [(Self::ShiftJis, "932"), (Self::Gbk, "936"), (Self::Big5, "950")];
        pages.into_iter().find(|it| it.1 == page || Some(it.0.codec()) == named).map(|it| it.0)
    }

    fn codec(self) -> &'static encoding_rs::Encoding {
        match self {
            Self::Utf8 | Self::Utf8WithMark => encoding_rs::UTF_8,
            Self::Utf16Le => encoding_rs::UTF_16LE,
            Self::Utf16Be => encoding_rs::UTF_16BE,
            Self::Windows1252 => encoding_rs::WINDOWS_1252,
            Self::ShiftJis => encoding_rs::SHIFT_JIS,
            Self::Gbk => encoding_rs::GBK,
            Self::Big5 => encoding_rs::BIG5,
        }
    }

    pub fn encode(self, text: &str) -> Result<Vec<u8>, SourceError> {
        let units = || std::iter::once(0xFEFF).chain(text.encode_utf16());
        Ok(match self {
            Self::Utf8 => text.as_bytes().to_vec(),
            Self::Utf8WithMark => [UTF8_MARK, text.as_bytes()].concat(),
            Self::Utf16Le => units().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => units().flat_map(u16::to_be_bytes).collect(),
            Self::Windows1252 | Self::ShiftJis | Self::Gbk | Self::Big5 => {
                match self.codec().encode(text) {
                    (_, _, true) => return Err(SourceError::Unencodable),
                    (bytes, _, false) => bytes.into_owned(),
                }
            }
        })
    }
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, SourceError> {
    let (pairs, []) = bytes.as_chunks() else {
        return Err(SourceError::MalformedUtf16);
    };
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<_, _>>()
        .map_err(|_| SourceError::MalformedUtf16)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_back_its_bytes() {
        let files: [(&[u8], Encoding); 5] = [
            ("é\r\n".as_bytes(), Encoding::Utf8),
            (b"\xEF\xBB\xBF\xC3\xA9\r\n", Encoding::Utf8WithMark),
            (b"\xFF\xFE\xE9\0\r\0\n\0", Encoding::Utf16Le),
            (b"\xFE\xFF\0\xE9\0\r\0\n", Encoding::Utf16Be),
            (b"\xE9\r\n", Encoding::Windows1252),
        ];
        for (bytes, encoding) in files {
            let file = SourceFile::decode("A.cs", bytes).unwrap();
            assert_eq!((file.encoding(), file.text()), (encoding, "é\r\n"));
            assert_eq!(file.encode().unwrap(), bytes);
        }
        let every_byte: Vec<u8> = (1..=255).collect();
        let file = SourceFile::decode("A.java", &every_byte).unwrap();
        assert_eq!(file.encode().unwrap(), every_byte);
    }

    #[test]
    fn refuses_what_it_cannot_store_again() {
        assert_eq!(SourceFile::decode("A.cs", b"a\0b"), Err(SourceError::Binary));
        assert_eq!(SourceFile::decode("A.cs", b"\xFF\xFEa"), Err(SourceError::MalformedUtf16));
        assert_eq!(Encoding::Windows1252.encode("λ"), Err(SourceError::Unencodable));
    }

    #[test]
    fn columns_far_into_a_line_agree_with_counting() {
        let text = format!("é\n{}", "a😀é€".repeat(200));
        let file = SourceFile::decode("A.java", text.as_bytes()).unwrap();
        let line = file.line_range(2).unwrap();
        for (points, (at, _)) in file.slice(line).char_indices().enumerate() {
            let (units, offset) =
                (file.slice(line)[..at].encode_utf16().count(), line.start + at as u32);
            assert_eq!(file.column_of(offset), units as u32 + 1);
            assert_eq!(file.offset_in(line, units as u32, Columns::Utf16), Some(offset));
            assert_eq!(file.offset_in(line, points as u32, Columns::CodePoints), Some(offset));
        }
        assert_eq!(file.offset_in(line, 1000, Columns::Utf16), Some(line.end));
        assert_eq!(file.offset_in(line, 1001, Columns::Utf16), None);
    }

    #[test]
    fn lines_columns_and_endings() {
        let file = SourceFile::decode("A.java", "a\n\t😀b\r\nc".as_bytes()).unwrap();
        assert_eq!((file.line_of(7), file.column_of(7)), (2, 4));
        assert_eq!(file.slice(file.line_range(2).unwrap()), "\t😀b");
        assert_eq!(file.indent_at(7), "\t");
        assert_eq!([0, 7, 10].map(|at| file.line_ending_at(at)), ["\n", "\r\n", "\r\n"]);
        assert_eq!(file.line_range(4), None);
    }
}
