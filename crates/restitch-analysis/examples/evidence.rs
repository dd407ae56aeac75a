//! Prints each null and leak candidate under a folder, with its confidence and its evidence.
//!
//! `cargo run -p restitch-analysis --example evidence -- FOLDER`

use std::sync::Arc;

use rayon::prelude::*;
use restitch_analysis::{Analysis, FaultKind, Library};
use restitch_core::SourceFile;

fn main() {
    let folder = std::env::args().nth(1).expect("a folder of sources");
    let paths: Vec<_> = ignore::Walk::new(folder).flatten().map(|it| it.into_path()).collect();
    let lower = |path: &std::path::PathBuf| {
        let source = SourceFile::decode(path.to_str()?, &std::fs::read(path).ok()?).ok()?;
        restitch_syntax::lower(Arc::new(source)).ok().map(Arc::new)
    };
    let files = paths.par_iter().filter_map(lower).collect();
    let analysis = Analysis::new(files, Arc::new(Library::builtin()));
    for id in analysis.project().file_ids() {
        let file = analysis.project().file(id);
        for fault in analysis.candidates(id) {
            let evidence = match fault.kind {
                FaultKind::Null { cause, evidence, .. } => {
                    format!("null\t{cause:?}\t{evidence:?} {:?}", fault.context)
                }
                FaultKind::Leak { evidence, .. } => format!("leak\tAcquired\t{evidence:?}"),
                FaultKind::ForgottenField { evidence, .. } => {
                    format!("leak\tForgottenField\t{evidence:?}")
                }
            };
            let range = file.range(fault.site);
            let (line, scope) = (file.source.line_of(range.start), file.scope_name(range));
            let site: String = file.text(fault.site).split_whitespace().collect();
            println!(
                "{:.2}\t{}:{line}\t{scope}\t{evidence}\t{site}",
                fault.confidence,
                file.path()
            );
        }
    }
    eprintln!("{:?}", analysis.stats());
}
