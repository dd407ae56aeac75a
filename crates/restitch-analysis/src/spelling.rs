//! Comparing code as it is spelt, whatever its layout.

use restitch_core::TextRange;
use restitch_ir::{ExprId, File};

pub(crate) fn is_same(file: &File, one: ExprId, other: ExprId) -> bool {
    letters(file, one).eq(letters(file, other))
}

/// Whether the spelling of `part` occurs in that of `whole`.
pub(crate) fn contains(file: &File, whole: ExprId, part: ExprId) -> bool {
    String::from_iter(letters(file, whole)).contains(&String::from_iter(letters(file, part)))
}

/// Without white space and comments.
fn letters(file: &File, expr: ExprId) -> impl Iterator<Item = char> {
    let range = file.range(expr);
    let later = &file.comments[file.comments.partition_point(|it| it.start < range.start)..];
    let inside = later.iter().copied().take_while(move |it| it.end <= range.end);
    let pieces = inside.chain([TextRange::empty(range.end)]).scan(range.start, |start, gap| {
        Some(TextRange::new(std::mem::replace(start, gap.end), gap.start))
    });
    pieces.flat_map(|piece| file.source.slice(piece).chars()).filter(|it| !it.is_whitespace())
}
