//! Matching text against a pattern whose wildcards stand for any text.

/// `pieces` are the literal parts of the pattern, with a wildcard between each two.
pub(crate) fn matches<'a>(
    mut pieces: impl DoubleEndedIterator<Item = &'a str>,
    text: &str,
) -> bool {
    let Some(rest) = text.strip_prefix(pieces.next().unwrap_or_default()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    let Some(middle) = rest.strip_suffix(last) else { return false };
    pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}
