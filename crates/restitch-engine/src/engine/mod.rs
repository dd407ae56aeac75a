mod stored;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use restitch_analysis::{Analysis, Library};
use restitch_core::{Encoding, Finding, SourceFile};
use restitch_ir::File;
use restitch_suppress::{Screened, StaleSuppression, is_generated, screen};

use crate::identity::set_fingerprints;
use crate::isolate::{guarded, without_culprits};
use crate::reproduction::CandidateIndex;
use crate::{Skipped, Snapshot};

/// One snapshot, analysed. A file's findings are worked out when they are first asked for.
pub struct Engine {
    snapshot: Snapshot,
    units: BTreeMap<String, Unit>,
    library: Arc<Library>,
    analysis: Analysis,
    /// The files whose findings may differ from those of the engine that this one came from.
    affected: BTreeSet<String>,
}

#[derive(Clone)]
struct Unit {
    source: Arc<SourceFile>,
    file: Result<Arc<File>, String>,
    checked: Arc<OnceLock<Result<Checked, String>>>,
}

#[derive(Default)]
struct Checked {
    /// The likely ones first.
    candidates: Vec<Finding>,
    stale: Vec<StaleSuppression>,
    index: OnceLock<CandidateIndex>,
}

impl Engine {
    pub fn new(snapshot: Snapshot, library: Arc<Library>) -> Self {
        let units = lower_all(&snapshot, &BTreeMap::new());
        Self::of_units(snapshot, units, library)
    }

    fn of_units(
        snapshot: Snapshot,
        mut units: BTreeMap<String, Unit>,
        library: Arc<Library>,
    ) -> Self {
        let (analysis, culprits) =
            without_culprits(files_of(&units), &|files| Analysis::new(files, library.clone()));
        for (path, reason) in culprits {
            units.entry(path).and_modify(|unit| unit.file = Err(reason));
        }
        Self { affected: units.keys().cloned().collect(), snapshot, units, library, analysis }
    }

    /// The engine of another snapshot of the project. Only what differs is done again.
    pub fn advance(&self, snapshot: Snapshot) -> Self {
        let (mut units, library) = (lower_all(&snapshot, &self.units), self.library.clone());
        let Ok(analysis) = guarded(|| self.analysis.update(files_of(&units))) else {
            units.values_mut().for_each(|unit| unit.checked = Arc::default());
            let mut anew = Self::of_units(snapshot, units, library);
            anew.affected.extend(self.units.keys().cloned());
            return anew;
        };
        let kept = |path: &str| {
            let both = self.units.get(path).zip(units.get(path));
            both.is_some_and(|(old, new)| Arc::ptr_eq(&old.checked, &new.checked))
        };
        let paths = self.units.keys().chain(units.keys());
        let changed: BTreeSet<String> = paths.filter(|path| !kept(path)).cloned().collect();

        let mut affected = changed.clone();
        let project = analysis.project();
        affected.extend(analysis.affected().iter().map(|&id| project.file(id).path().to_owned()));
        for (path, unit) in &mut units {
            // A trace through a changed file holds offsets into its old text.
            if affected.contains(path) || unit.has_trace_in(&changed) {
                unit.checked = Arc::default();
                affected.insert(path.clone());
            } else if unit.checked.get().is_none() {
                unit.checked = Arc::default();
            }
        }
        Self { snapshot, units, library, analysis, affected }
    }

    pub fn patched(&self, sources: impl IntoIterator<Item = SourceFile>) -> Self {
        self.advance(self.snapshot.patched(sources))
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    pub fn source(&self, path: &str) -> Option<&Arc<SourceFile>> {
        self.snapshot.source(path)
    }

    pub fn file(&self, path: &str) -> Option<&Arc<File>> {
        self.units.get(path)?.file.as_ref().ok()
    }

    /// The files that could be lowered, sorted by path.
    pub fn files(&self) -> impl Iterator<Item = &Arc<File>> {
        self.units.values().filter_map(|unit| unit.file.as_ref().ok())
    }

    /// The files whose findings may differ from those of the engine that this one advanced from.
    pub fn affected(&self) -> impl Iterator<Item = &str> {
        self.affected.iter().map(String::as_str)
    }

    pub fn is_generated(&self, path: &str) -> bool {
        self.file(path).is_some_and(|file| is_generated(file))
    }

    /// The likely built-in findings of one file that nothing suppresses, in source order.
    pub fn findings_in(&self, path: &str) -> &[Finding] {
        let candidates = self.candidates_in(path);
        &candidates[..candidates.partition_point(Finding::is_likely)]
    }

    /// [`Self::findings_in`] the file, and then its other candidates in source order.
    pub fn candidates_in(&self, path: &str) -> &[Finding] {
        self.checked(path).map_or(&[], |checked| &checked.candidates)
    }

    /// [`Self::findings_in`] every `wanted` file, sorted by path.
    pub fn findings(&self, wanted: &(dyn Fn(&str) -> bool + Sync)) -> Vec<Finding> {
        self.candidates(wanted, &Finding::is_likely)
    }

    /// The candidates of every `wanted` file that are to be `kept`, sorted by place.
    pub fn candidates(
        &self,
        wanted: &(dyn Fn(&str) -> bool + Sync),
        kept: &(dyn Fn(&Finding) -> bool + Sync),
    ) -> Vec<Finding> {
        let of_file = |(path, _): (&String, _)| {
            let mut own: Vec<_> =
                self.candidates_in(path).iter().filter(|it| kept(it)).cloned().collect();
            sort(&mut own);
            own
        };
        self.units.par_iter().filter(|(path, _)| wanted(path)).flat_map_iter(of_file).collect()
    }

    pub fn stale_suppressions(&self, path: &str) -> &[StaleSuppression] {
        self.checked(path).map_or(&[], |checked| &checked.stale)
    }

    /// Treats findings from outside as our own: sorts them, sets their fingerprints, and drops
    /// those that are suppressed or lie in generated code.
    pub fn admit(&self, mut findings: Vec<Finding>) -> Vec<Finding> {
        sort(&mut findings);
        for finding in &mut findings {
            // The finding stands without its context.
            guarded(|| restitch_rules::add_context(self.analysis(), finding)).ok();
        }
        let mut admitted = Vec::new();
        for same_file in findings.chunk_by_mut(|a, b| a.location.file == b.location.file) {
            let path = same_file[0].location.file.clone();
            set_fingerprints(&self.snapshot.anchored_path(&path), same_file);
            match self.file(&path) {
                Some(file) if is_generated(file) => {}
                Some(file) => admitted.extend(screen(file, same_file.to_vec()).shown),
                None => admitted.extend_from_slice(same_file),
            }
        }
        admitted
    }

    /// The built-in candidate that says the same as a finding from outside. A crash needs none,
    /// and may be mended where no candidate is, as may a warning about a declared type.
    pub fn reproduction_of(&self, finding: &Finding) -> Option<&Finding> {
        (finding.crash().is_none() && !restitch_rules::is_about_declaration(finding))
            .then_some(())?;
        let (checked, file) =
            self.checked(&finding.location.file).zip(self.file(&finding.location.file))?;
        let index = checked.index.get_or_init(|| CandidateIndex::new(&checked.candidates));
        index.reproduction_of(finding, file, &checked.candidates)
    }

    /// The files that were not analysed, or not wholly, sorted by path.
    pub fn skipped(&self) -> Vec<Skipped> {
        let problem = |(path, unit): (&String, &Unit)| {
            Some(Skipped { file: path.clone(), reason: unit.problem()? })
        };
        let mut skipped: Vec<_> = self.units.iter().filter_map(problem).collect();
        skipped.extend_from_slice(self.snapshot.unreadable());
        skipped.sort();
        skipped
    }

    /// Why nothing is known of the findings in the source at `path`, if that is so.
    pub(crate) fn failure(&self, path: &str) -> Option<&str> {
        self.checked(path);
        self.units.get(path)?.failure()
    }

    fn checked(&self, path: &str) -> Option<&Checked> {
        let (unit, file) = (self.units.get(path)?, self.file(path)?);
        // Not `get_or_init`: a rayon thread that waits inside it may be handed this same file.
        if unit.checked.get().is_none() {
            unit.checked.set(guarded(|| self.check(file))).ok();
        }
        unit.checked.get()?.as_ref().ok()
    }

    fn check(&self, file: &File) -> Checked {
        let id = self.analysis.project().file_id(file.path()).filter(|_| !is_generated(file));
        let Some(id) = id else { return Checked::default() };
        let mut all = restitch_rules::check(&self.analysis, id);
        sort(&mut all);
        // Like findings are numbered, and a baseline must not depend on the unlikely ones.
        all.sort_by_key(|finding| !finding.is_likely());
        set_fingerprints(&self.snapshot.anchored_path(file.path()), &mut all);
        let Screened { shown, stale } = screen(file, all);
        Checked { candidates: shown, stale, index: OnceLock::new() }
    }
}

impl Unit {
    fn has_trace_in(&self, paths: &BTreeSet<String>) -> bool {
        let findings = self.checked.get().into_iter().flatten().flat_map(|it| &it.candidates);
        findings.flat_map(|finding| &finding.trace).any(|step| paths.contains(&step.location.file))
    }

    fn failure(&self) -> Option<&str> {
        let of_checks = || self.checked.get()?.as_ref().err();
        self.file.as_ref().err().or_else(of_checks).map(String::as_str)
    }

    fn problem(&self) -> Option<String> {
        if let Some(reason) = self.failure() {
            return Some(reason.to_owned());
        }
        let error = *self.file.as_ref().ok()?.syntax_errors.first()?;
        let line = self.source.line_of(error.start);
        let may_be_misread =
            self.source.encoding() == Encoding::Windows1252 && !self.source.slice(error).is_ascii();
        let hint = if may_be_misread { " as Windows-1252 (save it as UTF-8)" } else { "" };
        Some(format!(
            "line {line} cannot be parsed{hint}; members with such lines were not analysed"
        ))
    }
}

pub fn lower(source: Arc<SourceFile>) -> Result<File, String> {
    guarded(|| restitch_syntax::lower(source).map_err(|error| error.to_string())).flatten()
}

fn lower_all(snapshot: &Snapshot, known: &BTreeMap<String, Unit>) -> BTreeMap<String, Unit> {
    let unit = |source: &Arc<SourceFile>| match known.get(source.path()) {
        // `Arc` compares addresses before contents.
        Some(unit) if unit.source == *source => unit.clone(),
        _ => {
            let file = lower(source.clone()).map(Arc::new);
            Unit { source: source.clone(), file, checked: Arc::default() }
        }
    };
    let sources: Vec<_> = snapshot.sources().collect();
    sources.into_par_iter().map(|source| (source.path().to_owned(), unit(source))).collect()
}

fn files_of(units: &BTreeMap<String, Unit>) -> Vec<Arc<File>> {
    units.values().filter_map(|unit| unit.file.clone().ok()).collect()
}

fn sort(findings: &mut [Finding]) {
    findings.sort_by(|a, b| (&a.location, &a.rule).cmp(&(&b.location, &b.rule)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_in_the_analysis_costs_one_file() {
        let leak =
            "class A { int f() throws Exception { return new java.io.FileReader(\"a\").read(); } }";
        let damages: [fn(&mut File); 2] =
            [|file| file.types = Default::default(), |file| file.exprs = Default::default()];
        for damage in damages {
            let source = |path| SourceFile::decode(path, leak.as_bytes()).unwrap();
            let snapshot = Snapshot::of(["A.java", "b/A.java"].map(source));
            let mut units = lower_all(&snapshot, &BTreeMap::new());
            damage(Arc::make_mut(units.get_mut("A.java").unwrap().file.as_mut().unwrap()));

            let engine = Engine::of_units(snapshot, units, Arc::new(Library::builtin()));
            let found = engine.findings(&|_| true);
            assert_eq!(Vec::from_iter(found.iter().map(|it| &it.location.file)), ["b/A.java"]);
            let [skipped] = &engine.skipped()[..] else { panic!("{:?}", engine.skipped()) };
            assert!(skipped.file == "A.java" && skipped.reason.contains("restitch failed on it"));
        }
    }
}
