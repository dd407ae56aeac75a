use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use restitch_core::{Fix, SourceFile, Speed};

use crate::baseline::Workbench;
use crate::memo::{Entry, Memo};
use crate::patches::Patches;
use crate::trial::Trial;
use crate::{
    Analyzer, AnalyzerRun, Error, FileChange, Level, Options, Program, Verdict, analyzers, bench,
    export, files, scratch,
};

/// Builds and tests patches. It copies the repository when first needed, and keeps the copy and
/// its baselines until dropped.
pub struct Validator {
    root: PathBuf,
    options: Options,
    kept: Vec<FileChange>,
    bench: Option<Workbench>,
    /// A second copy, which stays unpatched while a benchmark runs on both.
    control: Option<Workbench>,
    problem: Option<String>,
    memo: OnceCell<Option<Memo>>,
}

impl Validator {
    /// `root` is the folder that patched paths are relative to. Clears away the copies that
    /// killed runs have left.
    pub fn new(root: &Path, options: Options) -> Self {
        scratch::remove_abandoned(&std::env::temp_dir());
        let (root, memo) = (root.to_owned(), OnceCell::new());
        Self { root, options, kept: Vec::new(), bench: None, control: None, problem: None, memo }
    }

    /// One verdict for each fix. The fixes must not overlap, and `sources` holds the files that
    /// they edit. Those that pass did so together; none stays applied.
    pub fn validate(
        &mut self,
        fixes: &[&Fix],
        sources: &[&SourceFile],
    ) -> Result<Vec<Verdict>, Error> {
        self.validate_up_to(Level::Test, fixes, sources)
    }

    /// [`Self::validate`], but no further than `level`.
    pub fn validate_up_to(
        &mut self,
        level: Level,
        fixes: &[&Fix],
        sources: &[&SourceFile],
    ) -> Result<Vec<Verdict>, Error> {
        let level = level.min(self.options.level);
        if level == Level::Analysis || fixes.is_empty() {
            return Ok(vec![Verdict::default(); fixes.len()]);
        }
        let edits: Vec<_> = fixes.iter().map(|fix| fix.edits()).collect();
        let entry = self.remembered(&format!("{level} {edits:?}"));
        if let Some(verdicts) = entry.as_ref().and_then(Entry::read) {
            self.options.report("reusing the verdicts of an earlier run on this tree");
            return Ok(verdicts);
        }
        let verdicts = self.judge(&Patches::Fixes { fixes, sources }, level)?;
        // What is wrong with the untouched project may be mended outside the repository.
        let is_sound = self.bench.as_ref().is_some_and(Workbench::is_sound);
        if let Some(entry) = entry.filter(|_| is_sound && self.problem.is_none()) {
            entry.write(&verdicts);
        }
        Ok(verdicts)
    }

    /// Where to keep the answer to `question`, for later runs on this tree with the same patches.
    pub fn remembered(&self, question: &str) -> Option<Entry> {
        let memo = self.memo.get_or_init(|| Memo::open(&self.root, &self.options));
        Some(memo.as_ref()?.entry(&self.kept, question))
    }

    /// Judges one patch, given as whole files of any type.
    pub fn validate_files(&mut self, files: &[FileChange]) -> Result<Verdict, Error> {
        if self.options.level == Level::Analysis || files.is_empty() {
            return Ok(Verdict::default());
        }
        let bench = self.workbench()?;
        bench.lay(&[])?;
        let before = files.iter().map(|file| Ok(files::text(&bench.scratch.locate(&file.path)?)));
        let before = before.collect::<Result<_, Error>>()?;
        Ok(self.judge(&Patches::Files { files, before }, self.options.level)?.remove(0))
    }

    /// Makes accepted patches part of the project that every later call starts from.
    pub fn keep(&mut self, files: &[FileChange]) {
        self.kept.retain(|old| files.iter().all(|new| new.path != old.path));
        self.kept.extend_from_slice(files);
    }

    /// Makes the user's tree what later calls start from again.
    pub fn forget(&mut self) {
        self.kept.clear();
    }

    /// Compiles the parts of the project that hold `files`, as they are with those. What it
    /// gives stays until this is dropped.
    pub fn compile(&mut self, files: &[FileChange]) -> Result<Vec<Program>, Error> {
        export::compile(self.workbench()?, files)
    }

    /// Compiles a program of one file, apart from the project. Gives its folder, or the errors.
    pub fn compile_alone(
        &mut self,
        name: &str,
        text: &str,
    ) -> Result<Result<PathBuf, String>, Error> {
        export::compile_alone(self.workbench()?, name, text)
    }

    /// Tells the user of a long step.
    pub fn report(&self, step: &str) {
        self.options.report(step);
    }

    /// Why the untouched project does not build and what to try, once a call has found it so.
    pub fn baseline_problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    /// Calls `run` with the scratch copy of the root, patched with `files`.
    pub fn with_files<T>(
        &mut self,
        files: &[FileChange],
        run: impl FnOnce(&Path) -> T,
    ) -> Result<T, Error> {
        let bench = self.workbench()?;
        bench.lay(files)?;
        // The caller may clean or replace the build's output.
        bench.built.clear();
        Ok(run(&bench.scratch.layout.root))
    }

    /// Runs an outside analyzer on the parts of the project that hold `sources`, patched with `files`.
    pub fn analyze(
        &mut self,
        analyzer: Analyzer,
        sources: &[&str],
        files: &[FileChange],
    ) -> Result<AnalyzerRun, Error> {
        let bench = self.workbench()?;
        bench.lay(files)?;
        // The analyzer may clean or replace the build's output.
        bench.built.clear();
        analyzers::run(bench, analyzer, sources)
    }

    /// Runs the benchmark command with and without `files`. The inner error says why no ratio
    /// could be measured.
    pub fn benchmark(&mut self, files: &[FileChange]) -> Result<Result<Speed, String>, Error> {
        let Some(line) = &self.options.bench_command else {
            return Ok(Err("no --bench-command was given".to_owned()));
        };
        let before = prepared(&mut self.control, &self.root, &self.options, &self.kept)?;
        let after = prepared(&mut self.bench, &self.root, &self.options, &self.kept)?;
        bench::measure(line, before, after, files)
    }

    fn judge(&mut self, patches: &Patches, level: Level) -> Result<Vec<Verdict>, Error> {
        let (verdicts, problem) = Trial::judge(self.workbench()?, patches, level)?;
        self.problem = self.problem.take().or(problem);
        Ok(verdicts)
    }

    fn workbench(&mut self) -> Result<&mut Workbench, Error> {
        prepared(&mut self.bench, &self.root, &self.options, &self.kept)
    }
}

fn prepared<'a>(
    slot: &'a mut Option<Workbench>,
    root: &Path,
    options: &Options,
    kept: &[FileChange],
) -> Result<&'a mut Workbench, Error> {
    let bench = match slot {
        Some(bench) => bench,
        None => slot.insert(Workbench::new(root, options)?),
    };
    bench.kept = kept.to_vec();
    Ok(bench)
}
