//! One row as a project of one file, with its report placed there.

use std::sync::Arc;

use restitch_analysis::Library;
use restitch_core::{Encoding, Finding, Fix, Kind, Language, Origin, SourceFile, TextRange};
use restitch_engine::{Engine, Snapshot, guarded};
use restitch_gates::{self as gate, Patch, Trial};
use restitch_knowledge::Entry;
use restitch_knowledge::import::Pair;
use restitch_placement as placement;
use restitch_reports::{Report, RuleKinds};

pub(crate) struct Scene {
    pub(crate) engine: Engine,
    /// At least one. A report may name several resources.
    pub(crate) findings: Vec<Finding>,
    source: Arc<SourceFile>,
    method: TextRange,
}

impl Scene {
    /// Fails with the reason why `fix` would have nothing to work on.
    pub(crate) fn new(pair: &Pair, library: &Arc<Library>) -> Result<Self, String> {
        guarded(|| Self::set(pair, library)).flatten()
    }

    fn set(Pair { entry, report, file }: &Pair, library: &Arc<Library>) -> Result<Self, String> {
        let before = entry.before.trim();
        let file = file.as_ref().filter(|file| file.contains(before));
        // A report's lines mean nothing without its file.
        let report =
            report.as_ref().filter(|_| file.is_some()).map(|it| Report::read(it.as_bytes()));
        let mut report = report.transpose().map_err(|error| format!("bug.json: {error}"))?;
        // A data set holds what the analyzer found, whether or not it was configured to show it.
        report.iter_mut().flat_map(|it| &mut it.results).for_each(|it| it.suppressed = false);
        let place = report.as_ref().and_then(|report| report.results.first()?.place.as_ref());
        let path = path_of(entry.language, place.map(|place| place.path.as_str()));
        let text = file.cloned().unwrap_or_else(|| file_around(entry.language, before));
        let source = SourceFile::new(&path, entry.language, Encoding::Utf8, text);
        let method = method_in(&source, before, place.and_then(|place| place.line));

        let engine = Engine::new(Snapshot::of([source]), library.clone());
        let source = engine.source(&path).ok_or("its file cannot be read")?.clone();
        let mut scene = Self { engine, findings: Vec::new(), source, method };
        let findings = match report {
            _ if entry.kind == Kind::Perf => vec![scene.hot_line(entry)?],
            Some(report) => scene.placed(&report, entry.kind)?,
            None => scene.own_findings(entry.kind),
        };
        scene.findings = scene.engine.admit(placement::merge_duplicates(findings));
        if scene.findings.is_empty() {
            return Err("it has no report, or one in suppressed or generated code".to_owned());
        }
        Ok(scene)
    }

    fn placed(&self, report: &Report, kind: Kind) -> Result<Vec<Finding>, String> {
        let (paths, kinds) = (placement::path_index(&self.engine, &[]), RuleKinds::builtin());
        let mut placed =
            placement::place(&self.engine, &paths, report, &kinds, |tool| Origin::Report { tool });
        placed.findings.iter_mut().for_each(|finding| finding.kind = kind);
        placed.unplaced.pop().map_or(Ok(placed.findings), |unplaced| Err(unplaced.reason))
    }

    fn own_findings(&self, kind: Kind) -> Vec<Finding> {
        let all = self.engine.findings_in(self.source.path()).iter();
        all.filter(|it| it.kind == kind && self.method.contains(it.location.range))
            .cloned()
            .collect()
    }

    /// RAPGen's stand-in for a profile: the first line that the fix changes.
    fn hot_line(&self, entry: &Entry) -> Result<Finding, String> {
        let pairs = entry.before.trim().lines().zip(entry.after.trim().lines());
        let same = pairs.take_while(|(old, new)| old.trim() == new.trim()).count() as u32;
        let last = self.source.line_of(self.method.end);
        let first = (self.source.line_of(self.method.start) + same).min(last);
        let at = |line| placement::hot_line(&self.engine, self.source.path(), line).ok();
        Ok((first..=last).find_map(at).ok_or("its method cannot be parsed")?)
    }

    /// The built-in finding that says what `finding` does.
    pub(super) fn reproduction_of(&self, finding: &Finding) -> Option<&Finding> {
        self.engine.reproduction_of(finding)
    }

    /// The gates that need no build. Gives whether a built-in finding went quiet.
    pub(super) fn judge(&self, finding: &Finding, fix: &Fix) -> Result<bool, String> {
        let patch = Patch::new(&self.engine, fix).map_err(|error| error.to_string())?;
        let witness = self.reproduction_of(finding);
        let (mut verdicts, _) =
            gate::judge(&self.engine, &[Trial { patch: &patch, finding, witness }]);
        let verdict = verdicts.pop().ok_or("the gates gave no verdict")?;
        verdict.map(|_| witness.is_some()).map_err(|rejection| rejection.0)
    }

    /// The method as `fix` leaves it, without any import or field that comes with it.
    pub(super) fn method_after(&self, fix: &Fix) -> Option<String> {
        let patched = fix.apply(&self.source).ok()?;
        let moved = |offset: u32| {
            let earlier = fix.edits().iter().filter(|edit| edit.range.start < offset);
            earlier.fold(offset as usize, |moved, edit| {
                moved + edit.text.len() - (edit.range.end.min(offset) - edit.range.start) as usize
            })
        };
        Some(patched.text().get(moved(self.method.start)..moved(self.method.end))?.to_owned())
    }
}

/// A base keeps no file. Without the usual imports, no type of the library would be known.
fn file_around(language: Language, method: &str) -> String {
    let imports = match language {
        Language::Java => "import java.io.*;\nimport java.util.*;",
        Language::CSharp => {
            "using System;\nusing System.Collections.Generic;\nusing System.IO;\nusing System.Linq;"
        }
    };
    format!("{imports}\n\nclass Example {{\n{method}\n}}\n")
}

/// The report's, since a path tells test code from the rest.
fn path_of(language: Language, reported: Option<&str>) -> String {
    match reported.filter(|path| Language::of_path(path) == Some(language)) {
        Some(path) => path.replace('\\', "/").trim_start_matches(['/', '.']).to_owned(),
        None => format!("Example.{}", language.extension()),
    }
}

/// Of several copies of the method, the last that starts at or above the reported line.
fn method_in(source: &SourceFile, method: &str, line: Option<u32>) -> TextRange {
    let starts = || source.text().match_indices(method).map(|(start, _)| start as u32);
    let above = starts().take_while(|&start| Some(source.line_of(start)) <= line).last();
    let start = above.or_else(|| starts().next()).unwrap_or_default();
    TextRange::new(start, start + method.len() as u32)
}
