//! Unified diffs, written and read, and the edits between two texts.

mod read;
#[cfg(test)]
mod tests;
mod write;

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::ops::Range;

pub use read::{FilePatch, PatchError, parse};
use similar::{Algorithm, DiffTag};
pub use write::{FileDiff, creation, of_fix, unified};

use crate::{Edit, SourceFile, TextRange};

/// Past this many words, a block of changed lines stays one edit: refining it is quadratic.
const MAX_REFINED_WORDS: usize = 4000;

/// The search for the fewest changes takes time with the square of their number. Past the first
/// limit it settles for nearly the fewest, and past the second for one.
const FEW_DIFFERENCES: usize = 500;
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
    let differences = if old.len() + new.len() > FEW_DIFFERENCES { unmatched(old, new) } else { 0 };
    let pairs = match differences {
        0..=FEW_DIFFERENCES => equal_pairs(Algorithm::Myers, old, new),
        MAX_DIFFERENCES.. => return vec![one_change(old, new)],
        _ => {
            // What only one side has cannot match, and without it few differences are left.
            let [(old_at, old_kept), (new_at, new_kept)] = [shared(old, new), shared(new, old)];
            let pairs = equal_pairs(Algorithm::Patience, &old_kept, &new_kept).into_iter();
            pairs.map(|(from, to)| (old_at[from], new_at[to])).collect()
        }
    };
    let (mut found, mut next) = (Vec::new(), (0, 0));
    for (from, to) in pairs.into_iter().chain([(old.len(), new.len())]) {
        found.extend(((from, to) != next).then_some(Change { old: next.0..from, new: next.1..to }));
        next = (from + 1, to + 1);
    }
    found
}

/// The positions, in each sequence, of the items that stay.
fn equal_pairs<T: Hash + Ord>(algorithm: Algorithm, old: &[T], new: &[T]) -> Vec<(usize, usize)> {
    // The positions inside `similar`'s insertions and deletions can be stale; lengths never are.
    let (mut pairs, mut old_at, mut new_at) = (Vec::new(), 0, 0);
    for operation in similar::capture_diff_slices(algorithm, old, new) {
        let (tag, from, to) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            pairs.extend((old_at..).zip(new_at..).take(from.len()));
        }
        (old_at, new_at) = (old_at + from.len(), new_at + to.len());
    }
    pairs
}

/// Those of `items` that `others` has too, and their positions.
fn shared<'a, T: Hash + Eq>(items: &'a [T], others: &[T]) -> (Vec<usize>, Vec<&'a T>) {
    let others: HashSet<_> = others.iter().collect();
    items.iter().enumerate().filter(|(_, item)| others.contains(item)).unzip()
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
