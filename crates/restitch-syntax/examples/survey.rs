//! Lowers every Java and C# file below the given folders. Lists each syntax error, unknown node and
//! broken invariant, then counts them and compares the time with that of parsing alone.
//!
//! cargo run --release -p restitch-syntax --example survey -- FOLDER...

#[path = "../tests/lowering/invariants.rs"]
mod invariants;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use restitch_core::{Language, SourceFile, TextRange};
use restitch_ir::{ExprKind, File, StmtKind};

#[derive(Default)]
struct Survey {
    counts: BTreeMap<&'static str, usize>,
    parsing: Duration,
    lowering: Duration,
}

fn main() -> Result<(), Box<dyn Error>> {
    for folder in std::env::args().skip(1) {
        let mut survey = Survey::default();
        for entry in ignore::Walk::new(&folder) {
            survey.visit(entry?.path())?;
        }
        let ratio = survey.lowering.as_secs_f64() / survey.parsing.as_secs_f64();
        println!("{folder}: {:?}; parsing and lowering take {ratio:.2} of parsing", survey.counts);
    }
    Ok(())
}

impl Survey {
    fn visit(&mut self, path: &Path) -> Result<(), Box<dyn Error>> {
        let name = path.to_string_lossy();
        if !path.is_file() || Language::of_path(&name).is_none() {
            return Ok(());
        }
        let read = SourceFile::decode(&name, &std::fs::read(path)?);
        match read.map_err(Box::from).and_then(|source| self.lower(source)) {
            Ok(file) => self.inspect(&file),
            Err(error) => {
                println!("{name}: refused: {error}");
                self.count("refused", 1);
            }
        }
        Ok(())
    }

    fn lower(&mut self, source: SourceFile) -> Result<File, Box<dyn Error>> {
        let started = Instant::now();
        restitch_syntax::parse_only(&source);
        let parsed = Instant::now();
        let file = restitch_syntax::lower(Arc::new(source));
        self.parsing += parsed - started;
        self.lowering += parsed.elapsed();
        Ok(file?)
    }

    fn inspect(&mut self, file: &File) {
        self.count("files", 1);
        self.count("expressions", file.exprs.len());
        for &error in &file.syntax_errors {
            self.list("syntax error", file, error);
        }
        for (_, expr) in file.exprs.iter() {
            if matches!(expr.kind, ExprKind::Unknown(_)) {
                self.list("unknown expression", file, expr.range);
            }
        }
        for (_, stmt) in file.stmts.iter() {
            if matches!(stmt.kind, StmtKind::Unknown(_)) {
                self.list("unknown statement", file, stmt.range);
            }
        }
        for (broken, range) in invariants::broken(file) {
            self.list(broken, file, range);
        }
    }

    fn list(&mut self, what: &'static str, file: &File, range: TextRange) {
        let first_line = file.source.slice(range).lines().next().unwrap_or_default();
        println!("{}:{}: {what}: {first_line:.100}", file.path(), file.source.line_of(range.start));
        self.count(what, 1);
    }

    fn count(&mut self, what: &'static str, amount: usize) {
        *self.counts.entry(what).or_default() += amount;
    }
}
