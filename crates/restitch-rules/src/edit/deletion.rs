//! Removes code with its line, and leaves no blank line dangling.

use restitch_core::TextRange;

use super::{Patch, Role};

impl Patch<'_> {
    pub(super) fn write_deletions(&mut self) {
        let mut ranges = std::mem::take(&mut self.deleted);
        ranges.sort();
        ranges.dedup_by(|next, earlier| {
            let between = self.source.text().get(earlier.end as usize..next.start as usize);
            let is_adjacent =
                !earlier.is_empty() && between.is_none_or(|gap| gap.trim().is_empty());
            if is_adjacent {
                *earlier = earlier.cover(*next);
            }
            is_adjacent
        });
        ranges.into_iter().for_each(|range| self.write_deletion(range));
    }

    /// An empty `range` stands for the blank lines after it.
    fn write_deletion(&mut self, range: TextRange) {
        let text = self.source.text();
        let inside = self.site.file.comments.iter().filter(|&&comment| range.contains(comment));
        let kept: Vec<_> = inside.map(|&comment| self.code_at(comment)).collect();
        let rest = text[range.end as usize..].trim_start_matches([' ', '\t']);
        let (next, ends_line) = ((text.len() - rest.len()) as u32, rest.starts_with(['\r', '\n']));
        let own = TextRange::new(range.start, next);
        if !kept.is_empty() {
            return self.replace_range(own, &(kept.join("\n") + if ends_line { "" } else { "\n" }));
        }
        if !ends_line {
            return if !range.is_empty() {
                self.push(own, Role::Plain, String::new())
            };
        }
        let previous = text[..range.start as usize].trim_end().len() as u32;
        let following = (text.len() - rest.trim_start().len()) as u32;
        let line_before = line_break_before(text, range.start).max(previous);
        let last_blank = line_break_before(text, following).max(next);
        let has = |wanted: fn(Role) -> bool, from: u32, to: u32| {
            self.pieces.iter().any(|it| wanted(it.role) && (from..=to).contains(&it.range.start))
        };
        let is_first = text[..previous as usize].ends_with('{')
            || has(|role| matches!(role, Role::Open(_)), previous, previous);
        let is_last = rest.trim_start().starts_with('}')
            || has(|role| matches!(role, Role::Close(_)), range.end, next);
        let (start, end) = if range.is_empty() {
            (previous, last_blank)
        } else if has(|role| matches!(role, Role::Open(_)), range.start, range.start) {
            (range.start, following)
        } else if is_last {
            (previous, next)
        } else if is_first {
            (previous, last_blank)
        } else if last_blank > next {
            (previous, next)
        } else {
            (line_before, next)
        };
        let taken =
            self.pieces.iter().map(|piece| piece.range.end).filter(|&end| end <= range.start);
        let limit = self
            .pieces
            .iter()
            .map(|piece| piece.range.start)
            .filter(|&at| at > range.start && at >= range.end);
        let range = TextRange::new(taken.fold(start, u32::max), limit.fold(end, u32::min));
        self.push(range, Role::Plain, String::new());
    }
}

/// Where the line ending before the white space in front of `at` starts; `at` itself mid-line.
fn line_break_before(text: &str, at: u32) -> u32 {
    let line = text[..at as usize].trim_end_matches([' ', '\t']);
    line.strip_suffix('\n').map_or(line, |line| line.trim_end_matches('\r')).len() as u32
}
