//! The lines of a file that a pull request's diff shows, which are those that take comments.

use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub(crate) struct Hunks {
    lines: BTreeMap<u32, Line>,
}

#[derive(Debug, Clone, Copy)]
struct Line {
    hunk: u32,
    /// Its number at the base; an added line has none.
    old: Option<u32>,
    follows_deletion: bool,
}

impl Hunks {
    pub(crate) fn parse(diff: &str) -> Self {
        let (mut lines, mut hunk, mut next) = (BTreeMap::new(), 0, None);
        let mut follows_deletion = false;
        for line in diff.lines() {
            if line.starts_with("@@ ") {
                (hunk, next) = (hunk + 1, starts(line));
            }
            let Some((old, new)) = &mut next else { continue };
            let (in_old, in_new) = match line.bytes().next() {
                Some(b' ') | None => (true, true),
                Some(b'+') => (false, true),
                Some(b'-') => (true, false),
                _ => continue,
            };
            if in_new {
                lines.insert(*new, Line { hunk, old: in_old.then_some(*old), follows_deletion });
            }
            follows_deletion = !in_new;
            (*old, *new) = (old.saturating_add(in_old.into()), new.saturating_add(in_new.into()));
        }
        Self { lines }
    }

    /// Whether one hunk shows both lines.
    pub(crate) fn show(&self, first: u32, last: u32) -> bool {
        let ends = self.lines.get(&first).zip(self.lines.get(&last));
        ends.is_some_and(|(first, last)| first.hunk == last.hunk)
    }

    /// Whether the diff shows a deleted line, or the old form of a changed one, between the two.
    pub(crate) fn has_deletion_within(&self, first: u32, last: u32) -> bool {
        self.lines
            .range(first..=last)
            .any(|(&number, line)| number > first && line.follows_deletion)
    }

    pub(crate) fn old_line(&self, line: u32) -> Option<u32> {
        self.lines.get(&line)?.old
    }
}

fn starts(header: &str) -> Option<(u32, u32)> {
    let mut sides = header.split(' ').skip(1);
    let mut start = |sign| sides.next()?.strip_prefix(sign)?.split(',').next()?.parse().ok();
    Some((start('-')?, start('+')?))
}
