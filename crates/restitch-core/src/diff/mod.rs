//! Unified diffs, written and read, and the edits between two texts.

mod read;
#[cfg(test)]
mod tests;
mod write;

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

pub use read::{FilePatch, PatchError, parse};
use similar::{Algorithm, DiffTag};
pub use write::{FileDiff, creation, of_fix, unified};

use crate::{Edit, SourceFile, TextRange};

/// Past this many words, a block of changed lines stays one edit: refining it is quadratic.
const MAX_REFINED_WORDS: usize = 4000;

/// The search for the fewest changes takes time with the square of their number.
const MAX_DIFFERENCES: usize = 20_000;

/// The items `old` became the items `new`. Both count from 0, and one may be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The runs of lines that differ. Lines end with `\n`, as git counts them.
pub fn changed_lines(old: &str, new: &str) -> Vec<Change> {
    changes(&lines(old), &lines(new))
}

/// The smallest edits, in whole words, that turn `source` into `text`.
pub fn edits_between(source: &SourceFile, text: &str) -> Vec<Edit> {
    let (old, new) = (source.text(), text);
    let blocks = byte_changes(&lines(old), &lines(new));
    let mut edits = Vec::new();
    for block in blocks {
        let (from, to) = (&old[block.old.clone()], &new[block.new]);
        let (from_words, to_words) = (words(from), words(to));
        let parts = if from_words.len() + to_words.len() > MAX_REFINED_WORDS {
            vec![Change { old: 0..from.len(), new: 0..to.len() }]
        } else {
            byte_changes(&from_words, &to_words)
        };
        edits.extend(parts.into_iter().map(|part| {
            let at = |offset: usize| (block.old.start + offset) as u32;
            Edit::replace(
                source,
                TextRange::new(at(part.old.start), at(part.old.end)),
                &to[part.new],
            )
        }));
    }
    edits
}

/// The runs in which two sequences differ, in order, with equal items between any two.
pub fn changes<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<Change> {
    if old.len() + new.len() > MAX_DIFFERENCES && unmatched(old, new) > MAX_DIFFERENCES {
        return vec![one_change(old, new)];
    }
    let mut found: Vec<Change> = Vec::new();
    // The positions inside `similar`'s insertions and deletions can be stale; lengths never are.
    let (mut old_at, mut new_at) = (0, 0);
    for operation in similar::capture_diff_slices(Algorithm::Myers, old, new) {
        let (tag, from, to) = operation.as_tag_tuple();
        let change = Change { old: old_at..old_at + from.len(), new: new_at..new_at + to.len() };
        (old_at, new_at) = (change.old.end, change.new.end);
        match found.last_mut() {
            _ if tag == DiffTag::Equal => {}
            Some(last) if last.old.end == change.old.start => {
                (last.old.end, last.new.end) = (old_at, new_at);
            }
            _ => found.push(change),
        }
    }
    found
}

/// How many items have no partner in the other sequence, whatever their order.
fn unmatched<T: Hash + Eq>(old: &[T], new: &[T]) -> usize {
    let mut surplus: HashMap<&T, isize> = HashMap::new();
    old.iter().for_each(|item| *surplus.entry(item).or_default() += 1);
    new.iter().for_each(|item| *surplus.entry(item).or_default() -= 1);
    surplus.into_values().map(isize::unsigned_abs).sum()
}

/// From the first difference to the last.
fn one_change<T: Eq>(old: &[T], new: &[T]) -> Change {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let from_end = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = from_end.take_while(|(a, b)| a == b).count();
    Change { old: start..old.len() - end, new: start..new.len() - end }
}

/// [`changes`] between two texts cut into pieces, as byte ranges.
fn byte_changes(old: &[&str], new: &[&str]) -> Vec<Change> {
    let starts = |pieces: &[&str]| {
        let mut starts = vec![0];
        pieces.iter().for_each(|piece| starts.push(starts[starts.len() - 1] + piece.len()));
        starts
    };
    let (from, to) = (starts(old), starts(new));
    let in_bytes = |Change { old, new }| Change {
        old: from[old.start]..from[old.end],
        new: to[new.start]..to[new.end],
    };
    changes(old, new).into_iter().map(in_bytes).collect()
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn byte_lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').collect()
}

/// Identifiers, runs of blanks, line endings, and each other character.
fn words(mut text: &str) -> Vec<&str> {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let rest = match first {
            '\r' => text.strip_prefix("\r\n").unwrap_or(&text[1..]),
            ' ' | '\t' => text.trim_start_matches([' ', '\t']),
            _ if in_word(first) => text.trim_start_matches(in_word),
            _ => &text[first.len_utf8()..],
        };
        words.push(&text[..text.len() - rest.len()]);
        text = rest;
    }
    words
}
