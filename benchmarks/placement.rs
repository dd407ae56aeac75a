//! How many of InferredBugs' reports are placed in the method that the data set gives for them.
//!
//!     cargo run -p restitch-placement --example placement -- FOLDER [--misses]
//!
//! FOLDER holds `<language>/<repository>/<n>/bug.json`.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use restitch_analysis::Library;
use restitch_core::{Encoding, Finding, Kind, Origin, SourceFile, TextRange};
use restitch_engine::{Engine, Snapshot};
use restitch_placement as placement;
use restitch_reports::{Report, RuleKinds};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

struct Outcome {
    group: String,
    in_method: bool,
    on_expression: bool,
}

fn main() -> Result<()> {
    let folder = std::env::args().nth(1).ok_or("usage: placement FOLDER [--misses]")?;
    let show_misses = std::env::args().any(|argument| argument == "--misses");
    rayon::ThreadPoolBuilder::new().stack_size(64 << 20).build_global()?;
    let (library, kinds) = (Arc::new(Library::builtin()), RuleKinds::builtin());
    let bugs = bug_folders(Path::new(&folder))?;
    let outcomes: Vec<_> = bugs.par_iter().map(|bug| judge(bug, &library, &kinds)).collect();

    let mut rows = BTreeMap::<String, [u32; 3]>::new();
    for (bug, outcome) in bugs.iter().zip(outcomes) {
        let outcome = outcome.map_err(|error| format!("{}: {error}", bug.display()))?;
        let Some(Outcome { group, in_method, on_expression }) = outcome else { continue };
        if show_misses && !(in_method && on_expression) {
            eprintln!("{} {group}: {}", if in_method { "line" } else { "method" }, bug.display());
        }
        for row in [group, "total".to_owned()] {
            let [reports, methods, expressions] = rows.entry(row).or_default();
            *reports += 1;
            *methods += u32::from(in_method);
            *expressions += u32::from(in_method && on_expression);
        }
    }
    println!("{:<10} {:>8} {:>13} {:>21}", "", "reports", "right method", "and on an expression");
    for (row, [reports, methods, expressions]) in rows {
        let percent = |part: u32| 100.0 * f64::from(part) / f64::from(reports);
        println!(
            "{row:<10} {reports:>8} {:>12.1}% {:>20.1}%",
            percent(methods),
            percent(expressions)
        );
    }
    Ok(())
}

fn bug_folders(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build();
    let paths = entries.map(|entry| Ok(entry?.into_path())).collect::<Result<Vec<_>>>()?;
    let bugs = paths.iter().filter(|path| path.ends_with("bug.json")).filter_map(|it| it.parent());
    let mut bugs: Vec<_> = bugs.map(Path::to_owned).collect();
    bugs.sort();
    if bugs.is_empty() { Err("the folder holds no bug.json".into()) } else { Ok(bugs) }
}

/// `None` for a report of none of our kinds.
fn judge(bug: &Path, library: &Arc<Library>, kinds: &RuleKinds) -> Result<Option<Outcome>> {
    let report = Report::read(fs::File::open(bug.join("bug.json"))?)?;
    let result = report.results.first().ok_or("no result")?;
    let kind = kinds.kind_of(result);
    if kind == Kind::Other {
        return Ok(None);
    }
    let reported_path = &result.place.as_ref().ok_or("no place")?.path;
    let name = reported_path.rsplit(['/', '\\']).next().unwrap_or_default();
    let source = SourceFile::decode(name, &fs::read(bug.join("file_before.txt"))?)?;
    let (_, method) = Encoding::decode(&fs::read(bug.join("method_before.txt"))?)?;
    let spans = source.text().match_indices(method.trim());
    let spans: Vec<_> =
        spans.map(|(at, it)| TextRange::new(at as u32, (at + it.len()) as u32)).collect();
    let group = format!("{} {}", source.language().name(), kind.name());

    let engine = Engine::new(Snapshot::of([source]), library.clone());
    let paths = placement::path_index(&engine, &[]);
    let findings =
        placement::place(&engine, &paths, &report, kinds, |tool| Origin::Report { tool }).findings;
    let all = |holds: &dyn Fn(&Finding) -> bool| !findings.is_empty() && findings.iter().all(holds);
    Ok(Some(Outcome {
        group,
        in_method: all(&|it| spans.iter().any(|span| span.contains(it.location.range))),
        on_expression: all(&|it| {
            engine.file(name).and_then(|file| file.expr_at(it.location.range)).is_some()
        }),
    }))
}
