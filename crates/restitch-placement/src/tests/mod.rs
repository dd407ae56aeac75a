mod hot_lines;
mod placing;

use std::sync::{Arc, LazyLock};

use restitch_analysis::Library;
use restitch_core::SourceFile;
use restitch_engine::{Engine, Snapshot};

fn engine(path: &str, code: &str) -> Engine {
    static LIBRARY: LazyLock<Arc<Library>> = LazyLock::new(|| Arc::new(Library::builtin()));
    let source = SourceFile::decode(path, code.as_bytes()).unwrap();
    Engine::new(Snapshot::of([source]), LIBRARY.clone())
}
