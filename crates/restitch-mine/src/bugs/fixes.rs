//! From a finding that is gone to the edit that mended it, if one did.

use restitch_analysis::MethodId;
use restitch_core::diff::changes;
use restitch_core::{Finding, Kind, Location, TextRange, TraceStep};
use restitch_engine::Engine;
use restitch_gates::{Version, adds_remedy};
use restitch_ir::{File, MethodIdx};
use restitch_knowledge::{FullEntry, Step, code_words};

use crate::Repository;
use crate::history::{Change, Commit};
use crate::pairs::Pair;

/// The words that an edit may remove and add, however short the method.
const FREE_WORDS: [usize; 2] = [30, 80];
/// How the words start that make a field safe to share.
const SHARING_WORDS: [&str; 7] =
    ["volatile", "Atomic", "Concurrent", "CopyOnWrite", "LongAdder", "synchronized", "ThreadLocal"];

/// One commit, with the analyses before and after it.
pub(super) struct Edit<'a> {
    pub(super) repository: &'a Repository<'a>,
    pub(super) commit: &'a Commit,
    pub(super) changes: &'a [Change],
    pub(super) base: &'a Engine,
    pub(super) head: &'a Engine,
}

pub(super) struct Fix<'a> {
    pub(super) full: FullEntry,
    /// The method or field that got the remedy. Several findings may share one.
    pub(super) mended: (Kind, &'a str, TextRange),
}

impl<'a> Edit<'a> {
    /// The remedy may lie at the finding or on its trace: in the callee that now takes a null, or
    /// at the other access of a race.
    pub(super) fn fix_of(&self, finding: &Finding) -> Option<Fix<'a>> {
        let site = &finding.location;
        let own =
            self.base.file(&site.file).and_then(|it| Some(it[it.method_at(site.range)?].range));
        let is_elsewhere = |place: &&Location| {
            place.file != site.file || !own.is_some_and(|own| own.contains(place.range))
        };
        let trace = finding.trace.iter().rev().map(|step| &step.location).filter(is_elsewhere);
        let in_method = |place| self.in_method(finding, place);
        in_method(site)
            .or_else(|| self.in_field(finding))
            .or_else(|| trace.filter_map(in_method).next())
    }

    fn in_method(&self, finding: &Finding, place: &Location) -> Option<Fix<'a>> {
        let pair = self.pair_at(place)?;
        let old = version(self.base, pair.before, pair.old)?;
        let new = version(self.head, pair.after, pair.new)?;
        let mended = (finding.kind, pair.before.path(), pair.before[pair.old].range);
        (is_focused(&pair) && adds_remedy(old, new, finding.kind, place))
            .then(|| Fix { full: self.entry(&pair, finding, place), mended })
    }

    /// A field that became volatile, atomic or concurrent is shown above the racing method.
    fn in_field(&self, finding: &Finding) -> Option<Fix<'a>> {
        let pair = self.pair_at(&finding.location).filter(|_| finding.kind == Kind::Race)?;
        let name = finding.subject.rsplit('.').next()?;
        let declaration = |file: &'a File, method: MethodIdx| {
            let named = file.fields.iter().map(|(_, field)| field).filter(|it| it.name == name);
            let range = named.min_by_key(|field| field.owner != file[method].owner)?.range;
            Some((range, file.source.slice(range)))
        };
        let (range, old) = declaration(pair.before, pair.old)?;
        let (_, new) = declaration(pair.after, pair.new)?;
        let words = |code| code_words(pair.before.language(), code);
        let has = |code, start: &&str| words(code).iter().any(|word| word.starts_with(start));
        let is_shared = SHARING_WORDS.iter().any(|start| has(new, start) && !has(old, start));
        if !is_shared || !is_focused(&pair) || !words(pair.texts()[1]).contains(&name) {
            return None;
        }
        let mut full = self.entry(&pair, finding, &finding.location);
        full.entry.before.insert_str(0, &format!("{old}\n\n"));
        full.entry.after.insert_str(0, &format!("{new}\n\n"));
        Some(Fix { full, mended: (Kind::Race, pair.before.path(), range) })
    }

    fn pair_at(&self, place: &Location) -> Option<Pair<'a>> {
        let holds =
            |change: &&Change| change.before.as_ref().is_some_and(|it| it.path == place.file);
        let after = self.changes.iter().find(holds)?.after.as_ref()?;
        Pair::around(self.base.file(&place.file)?, self.head.file(&after.path)?, place.range)
    }

    fn entry(&self, pair: &Pair, finding: &Finding, place: &Location) -> FullEntry {
        let mut full = pair.entry(self.repository, self.commit, finding.kind);
        full.entry.rule.clone_from(&finding.rule);
        full.entry.message.clone_from(&finding.message);
        let step = |TraceStep { location, message }: &TraceStep| Step {
            file: location.file.clone(),
            line: location.line,
            message: message.clone(),
        };
        if let Some(provenance) = &mut full.provenance {
            provenance.line = pair.before.source.line_of(place.range.start);
            provenance.column = Some(pair.before.source.column_of(place.range.start));
            provenance.trace = finding.trace.iter().map(step).collect();
        }
        full
    }
}

fn version<'e>(engine: &'e Engine, file: &File, index: MethodIdx) -> Option<Version<'e>> {
    let analysis = engine.analysis();
    Some((analysis, MethodId { file: analysis.project().file_id(file.path())?, index }))
}

/// A remedy inside a rewrite of its method shows a reader nothing.
fn is_focused(pair: &Pair) -> bool {
    let [old, new] = pair.texts().map(|code| code_words(pair.before.language(), code));
    let changes = changes(&old, &new);
    let removed: usize = changes.iter().map(|change| change.old.len()).sum();
    let added: usize = changes.iter().map(|change| change.new.len()).sum();
    removed <= FREE_WORDS[0].max(old.len() / 5) && added <= FREE_WORDS[1].max(old.len() / 3)
}
