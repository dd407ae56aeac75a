//! Which findings a change introduces, fixes or leaves as they were.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use restitch_core::diff::{Change, changes};
use restitch_core::{Finding, Location, Origin, SourceFile};
use restitch_syntax::{TokenKind, tokens};

use crate::{Engine, Snapshot, pair_findings, unpaired};

/// A snapshot, and the earlier one that it was made from.
pub struct Comparison<'a> {
    /// The engine of the earlier snapshot.
    pub base: Arc<Engine>,
    /// The base's built-in findings that are gone, sorted by place.
    pub fixed: Vec<Finding>,
    head: &'a Engine,
    /// Built-in candidates below it were not compared.
    min_confidence: f64,
    /// From a file's path at the head to its path at the base.
    renames: &'a BTreeMap<String, String>,
    /// The fingerprints of the head's new built-in findings.
    pub introduced: BTreeSet<String>,
}

impl<'a> Comparison<'a> {
    /// Analyses again only what differs at the `base`, and what depends on that.
    pub fn new(
        head: &'a Engine,
        base: Snapshot,
        renames: &'a BTreeMap<String, String>,
        min_confidence: f64,
    ) -> Self {
        let base = Arc::new(head.advance(base));
        let affected: BTreeSet<_> = base.affected().collect();
        let sides = [&*base, head].map(|side| {
            side.candidates(&|path| affected.contains(path), &|it| it.confidence >= min_confidence)
        });
        Self { min_confidence, ..Self::of(base.clone(), head, sides, renames) }
    }

    /// Compares the given findings of the two sides, from any one source.
    pub fn of(
        base: Arc<Engine>,
        head: &'a Engine,
        [old, new]: [Vec<Finding>; 2],
        renames: &'a BTreeMap<String, String>,
    ) -> Self {
        let (fixed, introduced) = Default::default();
        let mut this = Self { base, fixed, head, min_confidence: 0.0, renames, introduced };
        let (mut olds, news) = (by_file(old), by_file(new));
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for (path, mut after) in news {
            let mut before = olds.remove(this.old_path(&path)).unwrap_or_default();
            this.cancel_in_file(&path, &mut before, &mut after);
            old.append(&mut before);
            new.append(&mut after);
        }
        old.splice(..0, olds.into_values().flatten());
        cancel(&mut old, &mut new, |old, new| this.is_moved(old, new));
        cancel(&mut old, &mut new, |old, new| this.is_restyled(old, new));

        // A finding in a file that no longer parses is not known to be gone.
        let skipped = head.skipped();
        old.retain(|it| !skipped.iter().any(|file| this.old_path(&file.file) == it.location.file));
        old.sort_by(|a, b| a.location.cmp(&b.location));
        this.fixed = old;
        this.introduced = new.into_iter().map(|finding| finding.fingerprint).collect();
        this
    }

    /// Whether the change introduced a finding of the head. One from outside that the built-in
    /// analysis does not reproduce counts if the change wrote its line, or a line of its trace.
    pub fn introduces(&self, finding: &Finding) -> bool {
        let is_own = finding.origin == Origin::Builtin;
        let own = if is_own { Some(finding) } else { self.head.reproduction_of(finding) };
        match own.filter(|own| own.confidence >= self.min_confidence) {
            Some(own) => self.introduced.contains(&own.fingerprint),
            None => places(finding).any(|place| self.wrote(place)),
        }
    }

    fn old_path<'p>(&'p self, path: &'p str) -> &'p str {
        self.renames.get(path).map_or(path, String::as_str)
    }

    /// Whether the change added or edited the line of `place`.
    pub fn wrote(&self, place: &Location) -> bool {
        let Some(new) = self.head.source(&place.file) else { return false };
        let Some(old) = self.base.source(self.old_path(&place.file)) else { return true };
        let line = (place.line as usize).saturating_sub(1);
        old != new && line_changes(old, new).iter().any(|change| change.new.contains(&line))
    }

    /// Drops the findings that one file has on both sides, the surest matches first.
    fn cancel_in_file(&self, path: &str, old: &mut Vec<Finding>, new: &mut Vec<Finding>) {
        let sources = self.base.source(self.old_path(path)).zip(self.head.source(path));
        let Some((before, after)) = sources else { return };
        let changes = line_changes(before, after);
        // An untouched line holds the same finding, though its method or class was renamed.
        let key = |it: &Finding, line| (it.rule.clone(), it.subject.clone(), line);
        cancel_by_key(
            (old, &|it| key(it, follow(&changes, it.location.line))),
            (new, &|it| key(it, Ok(it.location.line))),
        );
        let moved = |offset| {
            let (Ok(line) | Err(line)) = follow(&changes, before.line_of(offset));
            after.line_range(line).map_or(u32::MAX, |line| line.start)
        };
        let pairs = pair_findings(old, new, &moved);
        keep_where(old, |index| pairs[index].is_none());
        *new = unpaired(new, &pairs).into_iter().cloned().collect();
        cancel(old, new, |old, new| self.is_renamed(old, new));
        // A call that was edited in place keeps its finding, whatever its new arguments.
        cancel(old, new, |old, new| {
            let [from, to] = [old, new].map(|it| it.location.line as usize - 1);
            let holds_both = |it: &Change| it.old.contains(&from) && it.new.contains(&to);
            (&old.rule, &old.scope, callee(old)) == (&new.rule, &new.scope, callee(new))
                && (changes.iter().any(holds_both)
                    || follow(&changes, old.location.line) == Ok(new.location.line))
        });
    }

    /// The same code in another method or file.
    fn is_moved(&self, old: &Finding, new: &Finding) -> bool {
        let same = |old: &Location, new| words(&self.base, old) == words(self.head, new);
        (&old.rule, &old.subject, old.trace.len()) == (&new.rule, &new.subject, new.trace.len())
            && places(old).zip(places(new)).all(|(old, new)| same(old, new))
    }

    /// The same subject in the same method, though that was edited, its class moved or renamed,
    /// and its names are now more or less qualified.
    fn is_restyled(&self, old: &Finding, new: &Finding) -> bool {
        let [old_method, new_method] = [old, new].map(|it| it.scope.rsplit('.').next());
        let is_renamed = self.renames.get(&new.location.file) == Some(&old.location.file);
        let [a, b] = [old, new].map(|it| format!(".{}", it.subject.replace("this.", "")));
        old.rule == new.rule
            && (old.scope == new.scope || is_renamed && old_method == new_method)
            && (a.ends_with(&b) || b.ends_with(&a))
    }

    /// The same code from cause to fault, but for one name.
    fn is_renamed(&self, old: &Finding, new: &Finding) -> bool {
        let before: Vec<_> = places(old).flat_map(|place| words(&self.base, place)).collect();
        let after: Vec<_> = places(new).flat_map(|place| words(self.head, place)).collect();
        let differences: BTreeSet<_> = before.iter().zip(&after).filter(|(a, b)| a != b).collect();
        (&old.rule, &old.scope, before.len()) == (&new.rule, &new.scope, after.len())
            && differences.len() == 1
            && differences.iter().all(|(_, name)| !before.contains(name))
    }
}

/// A subject without its arguments.
fn callee(finding: &Finding) -> &str {
    finding.subject.split('(').next().unwrap_or_default()
}

/// Takes each pair that is `same` out of both lists.
fn cancel(
    old: &mut Vec<Finding>,
    new: &mut Vec<Finding>,
    same: impl Fn(&Finding, &Finding) -> bool,
) {
    old.retain(|old| new.iter().position(|new| same(old, new)).map(|at| new.remove(at)).is_none());
}

type Keyed<'a, K> = (&'a mut Vec<Finding>, &'a dyn Fn(&Finding) -> K);

/// [`cancel`] for pairs that have the same key.
fn cancel_by_key<K: Ord>((old, old_key): Keyed<K>, (new, new_key): Keyed<K>) {
    let mut waiting = BTreeMap::<K, VecDeque<usize>>::new();
    new.iter()
        .enumerate()
        .for_each(|(at, it)| waiting.entry(new_key(it)).or_default().push_back(at));
    let mut taken = BTreeSet::new();
    old.retain(|it| {
        let partner = waiting.get_mut(&old_key(it)).and_then(VecDeque::pop_front);
        partner.map(|at| taken.insert(at)).is_none()
    });
    keep_where(new, |index| !taken.contains(&index));
}

fn by_file(findings: Vec<Finding>) -> BTreeMap<String, Vec<Finding>> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    findings.into_iter().for_each(|it| files.entry(it.location.file.clone()).or_default().push(it));
    files
}

fn keep_where(findings: &mut Vec<Finding>, wanted: impl Fn(usize) -> bool) {
    let mut indices = 0..;
    findings.retain(|_| indices.next().is_some_and(&wanted));
}

fn places(finding: &Finding) -> impl Iterator<Item = &Location> {
    std::iter::once(&finding.location).chain(finding.trace.iter().map(|step| &step.location))
}

/// The code on the line of `place`, free of layout and comments.
fn words<'e>(engine: &'e Engine, place: &Location) -> Vec<&'e str> {
    let Some(source) = engine.source(&place.file) else { return Vec::new() };
    let line = source.line_range(place.line).map_or("", |line| source.slice(line));
    let code =
        tokens(source.language(), line).into_iter().filter(|it| it.kind != TokenKind::Comment);
    code.map(|token| &line[token.range.as_usize()]).collect()
}

/// Lines that were only indented again, or given another ending, count as unchanged.
fn line_changes(old: &SourceFile, new: &SourceFile) -> Vec<Change> {
    fn lines(source: &SourceFile) -> Vec<&str> {
        let ranges = (1..).map_while(|line| source.line_range(line));
        ranges.map(|range| source.slice(range).trim()).collect()
    }
    changes(&lines(old), &lines(new))
}

/// Where an old `line` now is; as an error, where the lines that replaced it start.
fn follow(changes: &[Change], line: u32) -> Result<u32, u32> {
    let index = line as usize - 1;
    match changes[..changes.partition_point(|change| change.old.start <= index)].last() {
        None => Ok(line),
        Some(change) if change.old.contains(&index) => Err(change.new.start as u32 + 1),
        Some(change) => Ok((index - change.old.end + change.new.end) as u32 + 1),
    }
}
