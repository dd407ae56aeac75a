//! The front ends: Java and C# text in, [`restitch_ir::File`] out. No other crate knows a grammar.

mod grammar;
mod lexer;
mod lower;
mod prepare;
mod tokens;
mod tree;

use std::sync::Arc;

use restitch_core::SourceFile;
use restitch_ir::File;

pub use tokens::{Token, TokenKind, tokens};

/// How deeply a file's syntax may nest. Each `else if`, and each operator of a chain, is a level.
pub const MAX_NESTING: usize = 2_000;

/// The parser takes up to 300 bytes for each token.
pub const MAX_TOKENS: usize = 2_000_000;

/// More than the frames of one level take in an unoptimised build.
const STACK_PER_LEVEL: usize = 16 << 10;

/// A file is past a limit. Mere syntax errors are in [`File::syntax_errors`] instead.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error(
        "at line {line} it nests more than {MAX_NESTING} levels deep; split that code, or exclude the file"
    )]
    TooDeep { line: u32 },
    #[error("it is too tangled to parse in reasonable time; check that it compiles, or exclude it")]
    TooSlow,
    #[error("it has more than {MAX_TOKENS} tokens; split it, or exclude it")]
    TooLong,
}

/// Parses and lowers one file, on any thread. Broken source gives as much as could be read.
pub fn lower(source: Arc<SourceFile>) -> Result<File, SyntaxError> {
    let file = lower_with(&source, false)?;
    if file.syntax_errors.is_empty() || file.inactive.is_empty() {
        return Ok(file);
    }
    // It may be whole only if the build defines a symbol, as where `#if` chooses the namespace.
    Ok(lower_with(&source, true).ok().filter(|it| it.syntax_errors.is_empty()).unwrap_or(file))
}

fn lower_with(source: &Arc<SourceFile>, defines_all: bool) -> Result<File, SyntaxError> {
    let too_deep = |offset| SyntaxError::TooDeep { line: source.line_of(offset) };
    let (masked, mut file) = prepare::mask(source, defines_all)?;
    let parsed = grammar::parse(source.language(), &masked.text).ok_or(SyntaxError::TooSlow)?;
    let tree =
        tree::Tree::new(&parsed, &masked, source, &mut file.syntax_errors).map_err(too_deep)?;
    drop((parsed, masked));
    file.syntax_errors.sort();
    let stack = (tree.depth() + 8) * STACK_PER_LEVEL;
    stacker::maybe_grow(stack, stack, || lower::lower(tree.root(), file)).map_err(too_deep)
}

/// Runs the parser alone on the text as it is: the baseline that benchmarks compare against.
pub fn parse_only(source: &SourceFile) {
    grammar::parse(source.language(), source.text().as_bytes());
}
