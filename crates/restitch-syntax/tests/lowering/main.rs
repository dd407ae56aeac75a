mod directives;
mod dump;
mod gaps;
mod invariants;
mod limits;
mod ranges;
mod snapshots;
mod tokens;

use std::sync::Arc;

use restitch_core::SourceFile;
use restitch_ir::File;
use restitch_syntax::SyntaxError;

const CASES: [(&str, &str); 6] = [
    ("declarations.java", include_str!("cases/declarations.java")),
    ("bodies.java", include_str!("cases/bodies.java")),
    ("scopes.java", include_str!("cases/scopes.java")),
    ("declarations.cs", include_str!("cases/declarations.cs")),
    ("bodies.cs", include_str!("cases/bodies.cs")),
    ("scopes.cs", include_str!("cases/scopes.cs")),
];

fn try_lower(path: &str, text: &str) -> Result<File, SyntaxError> {
    restitch_syntax::lower(Arc::new(SourceFile::decode(path, text.as_bytes()).unwrap()))
}

/// Lowers valid code.
fn lower(path: &str, text: &str) -> File {
    let file = try_lower(path, text).unwrap();
    let errors: Vec<_> = file.syntax_errors.iter().map(|&range| file.source.slice(range)).collect();
    assert!(errors.is_empty(), "{path}: {errors:?}");
    file
}
