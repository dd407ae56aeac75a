//! Turns the pieces of a patch into edits, indenting what they wrap.

use restitch_core::{Edit, EditError, SourceFile, TextRange};

use super::Layout;

pub(super) struct Piece {
    pub(super) range: TextRange,
    pub(super) role: Role,
    /// Indented as the lines around it were before the patch.
    pub(super) text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Completes the code before it.
    Suffix,
    /// Belongs to the code before it, and so lies within a wrap that ends here.
    Trailing,
    /// Ends a wrap that starts at this offset.
    Close(u32),
    /// Starts a wrap that ends at this offset.
    Open(u32),
    /// Whole statements, which precede any change to the statement that starts here.
    Leading,
    /// The keyword that an expression body gets in a block.
    Return,
    Plain,
}

/// A wrap becomes one edit with all that it holds, so that no other fix can land inside it.
pub(super) fn edits(
    source: &SourceFile,
    layout: &Layout,
    pieces: Vec<Piece>,
) -> Result<Vec<Edit>, EditError> {
    let mut pieces: Vec<_> = (0_i64..).zip(pieces).collect();
    pieces.sort_by_key(|&(order, ref piece)| match piece.role {
        Role::Suffix => (piece.range.start, -1, 0, order),
        Role::Trailing => (piece.range.start, 0, 0, order),
        Role::Close(start) => (piece.range.start, 1, -i64::from(start), -order),
        Role::Open(end) => (piece.range.start, 2, -i64::from(end), order),
        Role::Leading => (piece.range.start, 3, 0, order),
        Role::Return => (piece.range.start, 4, 0, order),
        Role::Plain => (piece.range.start, 5, i64::from(piece.range.end), order),
    });
    let (mut edits, mut copied) = (Vec::new(), 0);
    let (mut start, mut text, mut depth, mut depths) = (0, String::new(), 0_usize, Vec::new());
    for (_, piece) in pieces {
        if piece.range.start < copied {
            return Err(EditError::Overlap(source.path().to_owned()));
        }
        match depth {
            0 => start = piece.range.start,
            _ => text += source.slice(TextRange::new(copied, piece.range.start)),
        }
        if matches!(piece.role, Role::Close(_)) {
            depth = depth.saturating_sub(1);
            depths.push((text.len(), depth));
        }
        text += &piece.text.replace('\n', source.line_ending_at(piece.range.start));
        if matches!(piece.role, Role::Open(_)) {
            depth += 1;
            depths.push((text.len(), depth));
        }
        copied = piece.range.end;
        if depth == 0 {
            let text = indented(layout, std::mem::take(&mut text), &std::mem::take(&mut depths));
            edits.push(Edit::replace(source, TextRange::new(start, copied), text));
        }
    }
    Ok(edits)
}

/// `depths` gives the offsets in `text` at which the number of added levels changes.
fn indented(layout: &Layout, mut text: String, depths: &[(usize, usize)]) -> String {
    if depths.is_empty() {
        return text;
    }
    for start in layout.movable_lines(&text).into_iter().rev() {
        let line = &text[start..];
        // Editors comment code out at the margin, and there it stays.
        if line.starts_with("//") {
            continue;
        }
        let first = text.len() - line.trim_start_matches([' ', '\t']).len();
        let depth = depths.iter().rfind(|&&(at, _)| at <= first).map_or(0, |&(_, depth)| depth);
        let after_tabs = text.len() - line.trim_start_matches('\t').len();
        text.insert_str(after_tabs, &layout.unit.repeat(depth));
    }
    text
}
