//! Patches made one on top of another, kept as edits to the text that the user has.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::unionfind::UnionFind;
use restitch_core::{Edit, Fix, SourceFile, TextRange};

use crate::Snapshot;

/// Where the offsets of a file lie after some edits.
pub(crate) struct Shift {
    /// Each edit's range, and by how much the edits up to and including it lengthen the file.
    edits: Vec<(TextRange, i64)>,
}

impl Shift {
    /// `edits` are sorted.
    pub(crate) fn new(edits: &[Edit]) -> Self {
        let sums = edits.iter().scan(0, |growth, edit| {
            *growth += edit.text.len() as i64 - i64::from(edit.range.len());
            Some((edit.range, *growth))
        });
        Self { edits: sums.collect() }
    }

    /// After what is inserted there. One inside an edit moves to where that starts.
    pub(crate) fn offset(&self, offset: u32) -> u32 {
        self.after_first(self.edits.partition_point(|(range, _)| range.start <= offset), offset)
    }

    /// The same, but before what is inserted there.
    pub(crate) fn end_offset(&self, offset: u32) -> u32 {
        self.after_first(self.edits.partition_point(|(range, _)| range.start < offset), offset)
    }

    fn after_first(&self, count: usize, offset: u32) -> u32 {
        let (passed, offset) = match &self.edits[..count] {
            [earlier @ .., (last, _)] if offset < last.end => (earlier, last.start),
            passed => (passed, offset),
        };
        (i64::from(offset) + passed.last().map_or(0, |&(_, growth)| growth)) as u32
    }
}

/// The edits of `fix` to the file at `path`.
pub(crate) fn edits_to<'a>(fix: &'a Fix, path: &str) -> &'a [Edit] {
    let edits = fix.edits();
    let start = edits.partition_point(|edit| edit.file.as_str() < path);
    &edits[start..edits.partition_point(|edit| edit.file.as_str() <= path)]
}

/// Patches are known by their numbers, which the caller gives.
#[derive(Debug, Clone, Default)]
pub struct Ledger {
    files: BTreeMap<String, Vec<Segment>>,
    dependencies: Vec<[usize; 2]>,
}

/// Patches that stand or fall together, as edits to the original text.
#[derive(Debug, Clone, Default)]
pub struct Group {
    pub patches: BTreeSet<usize>,
    pub edits: Vec<Edit>,
}

/// One changed stretch of a file.
#[derive(Debug, Clone)]
struct Segment {
    original: TextRange,
    current: TextRange,
    text: String,
    patches: BTreeSet<usize>,
}

impl Ledger {
    /// Adds disjoint, numbered patches to `snapshot`, the project as the earlier ones left it.
    pub fn record(&mut self, patches: &[(usize, &Fix)], snapshot: &Snapshot) {
        let numbered = patches
            .iter()
            .flat_map(|&(number, fix)| fix.edits().iter().map(move |edit| (number, edit)));
        let mut edits: Vec<_> = numbered.collect();
        edits.sort_by_key(|&(_, edit)| (&edit.file, edit.range));
        for same_file in edits.chunk_by(|(_, a), (_, b)| a.file == b.file) {
            if let Some(source) = snapshot.source(&same_file[0].1.file) {
                self.record_file(source, same_file);
            }
        }
    }

    /// Adds sorted, numbered `edits` to `source`, the file as the earlier patches left it.
    fn record_file(&mut self, source: &SourceFile, edits: &[(usize, &Edit)]) {
        let earlier = self.files.remove(source.path()).unwrap_or_default();
        let mut spans: Vec<_> = earlier.iter().map(|segment| segment.current).collect();
        spans.extend(edits.iter().map(|(_, edit)| edit.range));
        let (mut segments, mut old_growth, mut growth) = (Vec::new(), 0, 0);
        let (mut earlier, mut edits) = (&*earlier, edits);
        for span in merge_touching(spans) {
            let absorbed = take_while(&mut earlier, |it| span.contains(it.current)).iter();
            let mut patches: BTreeSet<_> =
                absorbed.clone().flat_map(|it| &it.patches).copied().collect();
            let (mut text, mut copied) = (String::new(), span.start);
            for (patch, edit) in take_while(&mut edits, |(_, edit)| span.contains(edit.range)) {
                text += source.slice(TextRange::new(copied, edit.range.start));
                text += &edit.text;
                copied = edit.range.end;
                patches.insert(*patch);
            }
            text += source.slice(TextRange::new(copied, span.end));

            let start = span.start.wrapping_add_signed(-old_growth);
            old_growth += absorbed.map(Segment::growth).sum::<i32>();
            let original = TextRange::new(start, span.end.wrapping_add_signed(-old_growth));
            let start = start.wrapping_add_signed(growth);
            let current = TextRange::new(start, start + text.len() as u32);
            let segment = Segment { original, current, text, patches };
            growth += segment.growth();
            segments.push(segment);
        }
        self.files.insert(source.path().to_owned(), segments);
    }

    pub fn patches(&self) -> BTreeSet<usize> {
        self.files.values().flatten().flat_map(|segment| &segment.patches).copied().collect()
    }

    /// Notes that `patch` may need `earlier`, though their edits are apart.
    pub fn depend(&mut self, patch: usize, earlier: usize) {
        self.dependencies.push([patch, earlier]);
    }

    /// The patches that wrote any of `range` of the file as it now is.
    pub fn patches_at(&self, path: &str, range: TextRange) -> BTreeSet<usize> {
        let segments = self.files.get(path).map_or(&[][..], |segments| segments);
        let later = &segments[segments.partition_point(|it| it.current.end < range.start)..];
        let near = later.iter().take_while(|it| it.current.start <= range.end);
        near.flat_map(|segment| &segment.patches).copied().collect()
    }

    /// The edited files, sorted.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// Any choice of groups can be applied to the original text. They are ordered by first patch.
    pub fn groups(&self) -> Vec<Group> {
        let mut patches = self.patches();
        patches.extend(self.dependencies.iter().flatten());
        let mut sets = UnionFind::new(patches.last().map_or(0, |last| last + 1));
        for segment in self.files.values().flatten() {
            let pairs = segment.patches.iter().zip(segment.patches.iter().skip(1));
            pairs.for_each(|(&one, &next)| _ = sets.union(one, next));
        }
        self.dependencies.iter().for_each(|&[patch, earlier]| _ = sets.union(patch, earlier));

        let mut groups = BTreeMap::<usize, Group>::new();
        for patch in patches {
            groups.entry(sets.find_mut(patch)).or_default().patches.insert(patch);
        }
        for (file, segments) in &self.files {
            for Segment { original, text, patches, .. } in segments {
                let Some(&patch) = patches.first() else { continue };
                let edit = Edit { file: file.clone(), range: *original, text: text.clone() };
                groups.entry(sets.find_mut(patch)).or_default().edits.push(edit);
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| group.patches.first().copied());
        groups
    }
}

impl Segment {
    fn growth(&self) -> i32 {
        self.current.len() as i32 - self.original.len() as i32
    }
}

/// Splits off the first of `items`, for as long as they are `wanted`.
fn take_while<'a, T>(items: &mut &'a [T], wanted: impl Fn(&T) -> bool) -> &'a [T] {
    let taken;
    (taken, *items) = items.split_at(items.iter().take_while(|it| wanted(it)).count());
    taken
}

fn merge_touching(mut spans: Vec<TextRange>) -> Vec<TextRange> {
    spans.sort();
    spans.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        if touches {
            *last = last.cover(*next);
        }
        touches
    });
    spans
}

#[cfg(test)]
mod tests {
    use restitch_core::{Generator, Safety};

    use super::*;

    fn fix(edits: Vec<Edit>) -> Fix {
        Fix::new("", Safety::Safe, Generator::Rewrite, edits).unwrap()
    }

    #[test]
    fn layered_patches_become_edits_to_the_original() {
        let original = SourceFile::decode("A.java", b"one two three four").unwrap();
        let (mut current, mut ledger) = (original.clone(), Ledger::default());
        let steps = [("two", "(two)"), ("four", "4"), ("o) th", "o]-th"), ("one", "")];
        for (number, (old, new)) in steps.into_iter().enumerate() {
            let start = current.text().find(old).unwrap() as u32;
            let range = TextRange::new(start, start + old.len() as u32);
            let patch = fix(vec![Edit::replace(&current, range, new)]);
            ledger.record(&[(number, &patch)], &Snapshot::of([current.clone()]));
            current = patch.apply(&current).unwrap();
        }
        let alone = |group: Group| fix(group.edits).apply(&original).unwrap().text().to_owned();
        let texts: Vec<_> = ledger.groups().into_iter().map(alone).collect();
        assert_eq!(texts, ["one (two]-three four", "one two three 4", " two three four"]);
        assert_eq!(ledger.patches_at("A.java", TextRange::new(2, 3)), [0, 2].into());

        ledger.depend(1, 0);
        ledger.depend(3, 1);
        assert_eq!(ledger.groups().into_iter().map(alone).collect::<Vec<_>>(), [current.text()]);
    }
}
