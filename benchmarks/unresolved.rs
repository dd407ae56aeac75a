//! The share of calls and creations for which no single declaration is found.
//!
//! Usage: `unresolved [--why] FOLDER...`. It reads no local cache, as on a new machine.
//! `--why` lists the commonest first failures of a chain, with an example of each.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

use rayon::prelude::*;
use restitch_analysis::{Class, FileId, Library, MethodId, Project, Semantics, Target, is_test};
use restitch_ir::{ExprId, ExprKind};
use restitch_suppress::is_generated;
use restitch_workspace::{Caches, Dependencies, Exclude, Layout, read_folder};

struct Call {
    /// 0 in generated code, 1 in a test, and else 2.
    weight: u8,
    is_resolved: bool,
    /// A cause and an example, unless an earlier call of the chain failed.
    failure: Option<(String, String)>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let (flags, folders): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|it| it == "--why");
    let mut all = Vec::new();
    println!("folder\tcalls\tunresolved\tnot generated\tunresolved\tnor in tests\tunresolved");
    for folder in &folders {
        let project = read(folder)?;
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

fn read(folder: &str) -> Result<Project, Box<dyn Error>> {
    let (layout, exclude) = (Layout::find(&[folder.into()])?, Exclude::default());
    let mut library = Library::builtin();
    let found = Dependencies::find(&layout, &exclude, &Caches::default());
    library.add_build(found.binaries, found.imports);
    let sources: Vec<_> = read_folder(&layout, &exclude).sources().cloned().collect();
    let files = sources.into_par_iter().filter_map(|it| restitch_syntax::lower(it).ok());
    Ok(Project::new(files.map(Arc::new).collect(), Arc::new(library), None))
}

fn calls(project: &Project, id: FileId) -> Vec<Call> {
    let (file, mut members) = (project.file(id), HashMap::new());
    let weight = if is_generated(file) { 0 } else { 2 - u8::from(is_test(file)) };
    let found = file.exprs.iter().filter(|(_, it)| is_call(&it.kind)).filter_map(|(expr, it)| {
        let index = file.member_of(file.method_at(it.range)?);
        let of = || Semantics::of(project, MethodId { file: id, index });
        let semantics = members.entry(index).or_insert_with(of);
        let is_resolved = is_resolved(semantics, expr);
        let failure = (!is_resolved && weight > 0).then(|| failure(semantics, expr)).flatten();
        Some(Call { weight, is_resolved, failure })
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
    let cells = [0, 1, 2].map(|least| {
        let counted = calls.iter().filter(|it| it.weight >= least);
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
