//! Recording a run's findings in a baseline, which may also hold those of other runs.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use restitch_core::Kind;
use restitch_suppress::{Baseline, BaselineEntry};

use super::Artifact;
use crate::report::Report;
use crate::sources::{Query, Selection};

/// Writes the findings of `report` in place of the entries that its run looked for. Returns how
/// many other entries stay.
pub fn baseline(target: &Path, report: &Report, query: &Query) -> Result<usize> {
    let selection = Selection::new(report.session.setup, query)?;
    let earlier = Artifact::Baseline.existing(target)?.map(|text| Baseline::parse(&text));
    let mut baseline = earlier.transpose()?.unwrap_or_default();
    let coverage = Coverage::new(report, &selection);
    let kept = baseline.retain(|entry| !coverage.includes(entry));
    for entry in &report.entries {
        let file = report.session.engine.snapshot().anchored_path(&entry.finding.location.file);
        baseline.add(file, &entry.finding);
    }
    Artifact::Baseline.write(target, baseline.text()?.as_bytes())?;
    Ok(kept)
}

/// The findings that a run would have shown, had they been there.
struct Coverage<'a> {
    report: &'a Report<'a>,
    selection: &'a Selection<'a>,
    /// The rules that are known to have run. Another tool's report lists only those that fired.
    rules: HashMap<&'a str, Kind>,
    skipped: HashSet<&'a str>,
    /// The fingerprints of the candidates that were too unlikely to be shown.
    unlikely: HashSet<String>,
}

impl<'a> Coverage<'a> {
    fn new(report: &'a Report, selection: &'a Selection) -> Self {
        let own = restitch_rules::all().filter(|_| selection.runs_builtin());
        let fired = report.entries.iter().map(|it| (it.finding.rule.as_str(), it.finding.kind));
        let rules = own.map(|rule| (rule.id, rule.kind)).chain(fired).collect();
        let skipped = report.skipped.iter().map(|it| it.file.as_str()).collect();
        let (session, least) = (report.session, selection.min_confidence());
        let is_checked =
            |path: &str| selection.runs_builtin() && session.setup.layout.selects(path);
        let unlikely = session.engine.candidates(&is_checked, &|it| it.confidence < least);
        let unlikely = unlikely.into_iter().map(|it| it.fingerprint).collect();
        Self { report, selection, rules, skipped, unlikely }
    }

    fn includes(&self, entry: &BaselineEntry) -> bool {
        let snapshot = self.report.session.engine.snapshot();
        let (path, kind) = (snapshot.unanchored_path(&entry.file), self.rules.get(&*entry.rule));
        path.zip(kind).is_some_and(|(path, &kind)| {
            self.selection.covers(path, kind, &entry.rule, &entry.fingerprint)
                && !self.skipped.contains(path)
                && !self.unlikely.contains(&entry.fingerprint)
                && (snapshot.source(path).is_some() || self.is_deleted(path))
        })
    }

    fn is_deleted(&self, path: &str) -> bool {
        let setup = self.report.session.setup;
        // Without either of these, each run names its files from its own root.
        let is_anchored = setup.layout.repository().is_some() || setup.config.path.is_some();
        (is_anchored || setup.display("").is_empty()) && !setup.layout.root().join(path).exists()
    }
}
