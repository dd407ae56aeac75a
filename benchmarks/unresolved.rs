//! The share of calls and creations for which no single declaration is found.
//!
//! Usage: `unresolved [--why] FOLDER...`. It reads the sources alone, as in a bare checkout.
//! `--why` lists the commonest first failures of a chain, with an example of each.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

use rayon::prelude::*;
use restitch_analysis::{Class, FileId, Library, MethodId, Project, Semantics, Target, is_test};
use restitch_core::{Language, SourceFile};
use restitch_ir::{ExprId, ExprKind, File};

struct Call {
    is_in_test: bool,
    is_resolved: bool,
    /// A cause and an example, unless an earlier call of the chain failed.
    failure: Option<(String, String)>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let (flags, folders): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|it| it == "--why");
    let (library, mut all) = (Arc::new(Library::builtin()), Vec::new());
    println!("folder\tcalls\tunresolved\tcalls outside tests\tunresolved");
    for folder in &folders {
        let project = Project::new(read(folder)?, Arc::clone(&library), None);
        let files: Vec<FileId> = project.file_ids().collect();
        let calls: Vec<Call> = files.into_par_iter().flat_map(|it| calls(&project, it)).collect();
        print_row(folder, &calls);
        all.extend(calls);
    }
    print_row("all", &all);
    if !flags.is_empty() {
        print_causes(&all);
    }
    Ok(())
}

fn read(folder: &str) -> Result<Vec<Arc<File>>, ignore::Error> {
    let entries = ignore::Walk::new(folder).collect::<Result<Vec<_>, _>>()?;
    let lower = |entry: &ignore::DirEntry| {
        let name = entry.path().to_str().filter(|it| Language::of_path(it).is_some())?;
        let source = SourceFile::decode(name, &std::fs::read(name).ok()?).ok()?;
        restitch_syntax::lower(Arc::new(source)).ok().map(Arc::new)
    };
    Ok(entries.par_iter().filter_map(lower).collect())
}

fn calls(project: &Project, id: FileId) -> Vec<Call> {
    let (file, mut members) = (project.file(id), HashMap::new());
    let is_in_test = is_test(file);
    let found = file.exprs.iter().filter(|(_, it)| is_call(&it.kind)).filter_map(|(expr, it)| {
        let index = file.member_of(file.method_at(it.range)?);
        let of = || Semantics::of(project, MethodId { file: id, index });
        let semantics = members.entry(index).or_insert_with(of);
        let is_resolved = is_resolved(semantics, expr);
        let failure = (!is_resolved).then(|| failure(semantics, expr)).flatten();
        Some(Call { is_in_test, is_resolved, failure })
    });
    found.collect()
}

fn is_call(kind: &ExprKind) -> bool {
    matches!(kind, ExprKind::Call(_)) || matches!(kind, ExprKind::New(new) if !new.anonymous)
}

fn is_resolved(semantics: &Semantics, expr: ExprId) -> bool {
    let has_implicit_constructor = matches!((&semantics.file[expr].kind, semantics.class_of(expr)),
        (ExprKind::New(new), Class::Project(_)) if new.args.is_empty());
    semantics.target(expr) != Target::Unknown
        || has_implicit_constructor
        || semantics.signature(expr).is_some()
}

fn failure(semantics: &Semantics, expr: ExprId) -> Option<(String, String)> {
    let (file, project) = (semantics.file, semantics.project);
    let (subject, name) = match &file[expr].kind {
        ExprKind::Call(call) => (call.receiver.map(|it| file.peel(it)), call.name.as_str()),
        _ => (Some(expr), "new"),
    };
    let cause = match subject.map(|it| (it, semantics.class_of(it), &file[it].kind)) {
        None => format!("unqualified {name}"),
        Some((it, Class::Unknown, ExprKind::Call(_))) if !is_resolved(semantics, it) => {
            return None;
        }
        Some((_, Class::Unknown, ExprKind::Call(call))) => format!("result of {}", call.name),
        Some((_, Class::Unknown, ExprKind::Name(name))) => format!("unknown name {name}"),
        Some((_, Class::Unknown, ExprKind::Local(_))) => "untyped variable".to_owned(),
        Some((_, Class::Unknown, ExprKind::Member { .. })) => "untyped member".to_owned(),
        Some((_, Class::Unknown, _)) => "untyped expression".to_owned(),
        Some((_, Class::Variable(_), _)) => "type parameter".to_owned(),
        Some((_, Class::Foreign(class), _)) => format!("unknown type {class}"),
        Some((_, Class::Project(_), _)) => format!("project type: {name}"),
        Some((_, class, _)) => format!("{}.{name}", project.class_name(class)?),
    };
    let text = file.text(expr).split_whitespace().collect::<Vec<_>>().join(" ");
    Some((cause, format!("{}: {text:.100}", file.path().rsplit('/').next()?)))
}

fn print_row(label: &str, calls: &[Call]) {
    let cells = [true, false].map(|with_tests| {
        let counted = calls.iter().filter(|it| with_tests || !it.is_in_test);
        let (total, unresolved) = (counted.clone().count(), counted.filter(|it| !it.is_resolved));
        format!("{total}\t{:.1}%", 100.0 * unresolved.count() as f64 / total.max(1) as f64)
    });
    println!("{label}\t{}", cells.join("\t"));
}

fn print_causes(calls: &[Call]) {
    let mut causes = HashMap::<&str, Vec<&str>>::new();
    for (cause, example) in calls.iter().filter_map(|it| it.failure.as_ref()) {
        causes.entry(cause).or_default().push(example);
    }
    let mut causes = Vec::from_iter(causes);
    causes.sort_by_key(|(cause, examples)| (std::cmp::Reverse(examples.len()), *cause));
    for (cause, examples) in causes {
        println!("{}\t{cause}\t{}", examples.len(), examples[examples.len() / 2]);
    }
}
