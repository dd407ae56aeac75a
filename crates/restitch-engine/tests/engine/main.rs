mod findings;
mod fuzzing;
mod properties;
mod resuming;

use std::sync::{Arc, LazyLock};

use restitch_analysis::Library;
use restitch_core::{Finding, SourceFile};
use restitch_engine::{Engine, Snapshot};

static LIBRARY: LazyLock<Arc<Library>> = LazyLock::new(|| Arc::new(Library::builtin()));

fn source(path: &str, text: &str) -> SourceFile {
    SourceFile::decode(path, text.as_bytes()).unwrap()
}

fn engine(files: &[(&str, &str)]) -> Engine {
    Engine::new(Snapshot::of(files.iter().map(|(path, text)| source(path, text))), LIBRARY.clone())
}

fn findings(engine: &Engine) -> Vec<Finding> {
    engine.findings(&|_| true)
}
