//! Between byte offsets and the units that editors and reports count, without reading a whole line.

/// What columns and character offsets count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Columns {
    #[default]
    Utf16,
    CodePoints,
}

const BLOCK_BYTES: usize = 128;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Positions {
    /// The units of each kind before each block, and after the last. Empty for ASCII text.
    blocks: Vec<[u32; 2]>,
}

impl Positions {
    pub(crate) fn new(text: &str) -> Self {
        if text.is_ascii() {
            return Self { blocks: Vec::new() };
        }
        let sums = text.as_bytes().chunks(BLOCK_BYTES).scan([0; 2], |sums, block| {
            for columns in [Columns::Utf16, Columns::CodePoints] {
                sums[columns as usize] += units_in(block, columns);
            }
            Some(*sums)
        });
        Self { blocks: std::iter::once([0; 2]).chain(sums).collect() }
    }

    pub(crate) fn units_before(&self, text: &str, offset: u32, columns: Columns) -> u32 {
        let block = offset as usize / BLOCK_BYTES;
        let Some(before) = self.blocks.get(block) else { return offset };
        let rest = &text.as_bytes()[block * BLOCK_BYTES..offset as usize];
        before[columns as usize] + units_in(rest, columns)
    }

    /// The first boundary of a character with at least so many `units` before it.
    pub(crate) fn offset_of(&self, text: &str, units: u32, columns: Columns) -> Option<u32> {
        if self.blocks.is_empty() {
            return (units as usize <= text.len()).then_some(units);
        }
        let block =
            self.blocks.partition_point(|it| it[columns as usize] < units).saturating_sub(1);
        let mut seen = self.blocks[block][columns as usize];
        let offset = (block * BLOCK_BYTES..=text.len()).find(|&offset| {
            let is_there = seen >= units && text.is_char_boundary(offset);
            seen += units_in(text.as_bytes().get(offset..=offset).unwrap_or_default(), columns);
            is_there
        });
        offset.map(|offset| offset as u32)
    }
}

/// A character counts at its first byte.
fn units_in(bytes: &[u8], columns: Columns) -> u32 {
    let units = |byte: &u8| match byte {
        0x80..0xC0 => 0,
        0xF0.. if columns == Columns::Utf16 => 2,
        _ => 1,
    };
    bytes.iter().map(units).sum()
}
