//! What the rule cases cannot show: updates between snapshots, budgets, and users' facts.

mod bodies;
mod budgets;
mod effects;
mod source_maps;
mod types;
mod updates;

use std::sync::Arc;

use restitch_analysis::{Analysis, Library};
use restitch_core::SourceFile;
use restitch_ir::File;

fn file(path: &str, text: &str) -> Arc<File> {
    let source = SourceFile::decode(path, text.as_bytes()).unwrap();
    Arc::new(restitch_syntax::lower(Arc::new(source)).unwrap())
}

fn analyse(files: &[&Arc<File>]) -> Analysis {
    Analysis::new(files.iter().copied().cloned().collect(), Arc::new(Library::builtin()))
}

/// Each fault as the source text of its trace.
fn traces(analysis: &Analysis) -> Vec<Vec<String>> {
    let project = analysis.project();
    let text = |step: &restitch_analysis::Step| {
        project.file(step.file).source.slice(step.range).to_owned()
    };
    let faults = project.file_ids().flat_map(|file| analysis.faults(file));
    faults.map(|fault| fault.trace.iter().map(text).collect()).collect()
}

#[test]
fn users_facts_describe_foreign_and_own_methods() {
    let facts = r#"
        version = 1
        language = "java"
        types."acme.Pool" = { borrow = "String: nullable" }
        types."app.Checks" = { present = ": requires(0)" }
    "#;
    let code = file(
        "A.java",
        "package app; import acme.Pool;
        class Checks { static void present(Object value) { } }
        class A {
            int bad(Pool pool) { return pool.borrow().length(); }
            int ok(Pool pool) { String s = pool.borrow(); Checks.present(s); return s.length(); }
        }",
    );
    assert_eq!(traces(&analyse(&[&code])).len(), 0);
    let mut library = Library::builtin();
    library.extend("facts.toml", facts).unwrap();
    assert_eq!(traces(&Analysis::new(vec![code], Arc::new(library))), [["pool.borrow()"; 2]]);
}

#[test]
fn users_name_their_shared_classes_and_lifecycle_methods() {
    let facts = r#"
        version = 1
        language = "java"
        threads = { shared = ["@acme.Handler"], setup = ["warm*", "@OnBoot"] }
    "#;
    let code = file(
        "A.java",
        "@Handler class A { int served, warmed, booted, warming;
            public void serve() { served++; }
            public void warmUp() { warmed++; }
            public void warming() { warming++; }
            @OnBoot public void first() { booted++; } }",
    );
    let raced = |analysis: Analysis| {
        let project = analysis.project();
        let races = project.file_ids().flat_map(|file| analysis.races(file));
        races
            .filter(|race| race.evidence.is_likely())
            .map(|race| race.state.name(project).as_str())
            .collect::<Vec<_>>()
    };
    assert_eq!(raced(analyse(&[&code])).len(), 0);
    let mut library = Library::builtin();
    library.extend("facts.toml", facts).unwrap();
    assert_eq!(raced(Analysis::new(vec![code], Arc::new(library))), ["served", "warming"]);
}

/// The semantics of the method named `run`.
fn semantics_of_run(analysis: &Analysis) -> restitch_analysis::Semantics<'_> {
    let project = analysis.project();
    let file = project.file_ids().next().unwrap();
    let (index, _) = project.file(file).methods.iter().find(|(_, it)| it.name == "run").unwrap();
    restitch_analysis::Semantics::of(project, restitch_analysis::MethodId { file, index })
}
