//! The analysed sources of one case.

use std::sync::{Arc, LazyLock};

use restitch_analysis::{Analysis, Library};
use restitch_core::{Finding, Fix, SourceFile};
use restitch_ir::File;

static LIBRARY: LazyLock<Arc<Library>> = LazyLock::new(|| Arc::new(Library::builtin()));

pub(crate) struct World {
    pub(crate) files: Vec<Arc<File>>,
    pub(crate) analysis: Analysis,
    pub(crate) findings: Vec<Finding>,
    /// The candidates that are not shown by default.
    pub(crate) unlikely: Vec<Finding>,
}

impl World {
    pub(crate) fn new(sources: impl IntoIterator<Item = SourceFile>) -> Result<Self, String> {
        let files = sources.into_iter().map(lower).collect::<Result<Vec<_>, _>>()?;
        Ok(Self::of(Analysis::new(files.clone(), Arc::clone(&LIBRARY)), files))
    }

    pub(crate) fn patched(&self, fix: &Fix) -> Result<Self, String> {
        let patch = |file: &Arc<File>| match fix.files().any(|path| path == file.path()) {
            true => lower(fix.apply(&file.source).map_err(|error| error.to_string())?),
            false => Ok(Arc::clone(file)),
        };
        let files = self.files.iter().map(patch).collect::<Result<Vec<_>, _>>()?;
        Ok(Self::of(self.analysis.update(files.clone()), files))
    }

    pub(crate) fn file(&self, path: &str) -> &File {
        self.files.iter().find(|file| file.path() == path).unwrap()
    }

    fn of(analysis: Analysis, files: Vec<Arc<File>>) -> Self {
        let ids = analysis.project().file_ids();
        let candidates = ids.flat_map(|file| restitch_rules::check(&analysis, file));
        let (findings, unlikely) = candidates.partition(Finding::is_likely);
        Self { files, analysis, findings, unlikely }
    }
}

fn lower(source: SourceFile) -> Result<Arc<File>, String> {
    let file = restitch_syntax::lower(Arc::new(source)).map_err(|error| error.to_string())?;
    let Some(error) = file.syntax_errors.first() else { return Ok(Arc::new(file)) };
    let line = file.source.line_of(error.start);
    Err(format!("line {line} does not parse:\n{}", file.source.text()))
}
