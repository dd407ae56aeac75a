//! The result of a run, which every format prints.

use restitch_core::{Evidence, Finding, Fix, Location, SourceFile, diff};
use restitch_engine::Skipped;
use restitch_suppress::StaleSuppression;
use serde::Serialize;

use crate::model::Triage;
use crate::session::Session;
use crate::sources::Found;

pub struct Report<'a> {
    pub session: &'a Session<'a>,
    pub entries: Vec<Entry>,
    pub skipped: Vec<Skipped>,
    pub stale: Vec<StaleSuppression>,
    pub counts: Counts,
    pub triage: Triage,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub finding: Finding,
    pub repair: Option<Repair>,
    /// Why there is no repair, if one was sought.
    pub declined: Option<String>,
}

/// A validated patch. Findings that one patch mends each hold a copy.
#[derive(Debug, Clone)]
pub struct Repair {
    /// Edits to the user's own tree, with those of any other patch that this one builds on.
    pub fix: Fix,
    pub evidence: Evidence,
    /// Other validated patches, each to be applied in its place.
    pub alternatives: Vec<Repair>,
    pub applied: bool,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Counts {
    /// Read under the user's paths, generated ones included.
    pub files: usize,
    pub generated: usize,
    /// In the whole project, as are those cut short.
    pub methods: usize,
    pub cut_short: usize,
    pub baselined: usize,
}

impl<'a> Report<'a> {
    pub fn new(session: &'a Session<'a>, found: Found) -> Self {
        let (engine, layout) = (&session.engine, &session.setup.layout);
        let paths = engine.files().map(|file| file.path()).filter(|path| layout.selects(path));
        let paths: Vec<_> = paths.collect();
        let checked = paths.iter().filter(|_| found.builtin);
        let stale = checked.flat_map(|path| engine.stale_suppressions(path)).cloned().collect();
        let stats = engine.analysis().stats();
        let counts = Counts {
            files: paths.len(),
            generated: paths.iter().filter(|path| engine.is_generated(path)).count(),
            methods: stats.methods,
            cut_short: stats.cut_short,
            baselined: found.baselined,
        };
        let unread = engine.skipped().into_iter().filter(|it| layout.selects(&it.file));
        let entry = |finding| Entry { finding, repair: None, declined: None };
        Self {
            session,
            entries: found.findings.into_iter().map(entry).collect(),
            skipped: unread.chain(found.skipped).collect(),
            stale,
            counts,
            triage: found.triage,
        }
    }

    /// Entries of equal confidence keep their order.
    pub fn likeliest_first(&self) -> Vec<&Entry> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by(|a, b| b.finding.confidence.total_cmp(&a.finding.confidence));
        entries
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.entries.iter().map(|entry| entry.finding.clone()).collect()
    }

    /// The source of `location`, if the project has it and the range fits it.
    pub fn source_at(&self, location: &Location) -> Option<&SourceFile> {
        let source = self.session.engine.source(&location.file)?;
        source.text().get(location.range.as_usize()).map(|_| &**source)
    }

    /// Unknown where a report's line is not that of the site.
    pub fn column_of(&self, location: &Location) -> Option<u32> {
        let start = location.range.start;
        let source = self.source_at(location).filter(|it| it.line_of(start) == location.line)?;
        Some(source.column_of(start))
    }

    /// A source's path as the user sees it.
    pub fn display(&self, path: &str) -> String {
        self.session.setup.display(path)
    }

    /// A model's verdict on `finding` in words.
    pub fn opinion(&self, finding: &Finding) -> Option<String> {
        let opinion = self.triage.opinion(finding)?;
        let cited = opinion
            .cited
            .iter()
            .map(|it| format!("{}:{}", it.file.rsplit('/').next().unwrap_or_default(), it.line));
        let (verdict, cited) = (opinion.verdict.name(), cited.collect::<Vec<_>>().join(", "));
        Some(format!("a model calls it {verdict}: {} ({cited})", opinion.reason))
    }

    /// Whether diffs name files from the current folder. Else they do from the project's root.
    pub fn diffs_start_here(&self) -> bool {
        let repairs = self.entries.iter().filter_map(|entry| entry.repair.as_ref());
        let mut paths = repairs.flat_map(|repair| repair.fix.files());
        let setup = self.session.setup;
        setup.is_below_current_folder("") || paths.all(|path| setup.is_below_current_folder(path))
    }

    pub fn diff_path(&self, path: &str) -> String {
        if self.diffs_start_here() { self.display(path) } else { path.to_owned() }
    }

    /// The diff that creates the test of `repair`; empty if it has none.
    pub fn test_diff(&self, repair: &Repair) -> String {
        let test = repair.evidence.test.as_ref();
        test.map(|test| diff::creation(&self.diff_path(&test.path), &test.text)).unwrap_or_default()
    }

    /// `fix` as a diff against the user's tree.
    pub fn diff(&self, fix: &Fix) -> String {
        let of_file = |path: &str| {
            let before = self.session.engine.source(path)?;
            diff::of_fix(&self.diff_path(path), before, fix).ok()
        };
        fix.files().filter_map(of_file).collect()
    }
}
