//! Resources that a closeable class keeps in a field and never closes.

use restitch_ir::Modifiers;
use rustc_hash::FxHashSet;

use crate::schedule::Bodies;
use crate::{Class, Event, Fault, FaultKind, FileId, MethodId, Project, Step, Trait, TypeId};

pub(crate) fn in_file(project: &Project, bodies: &Bodies, file: FileId) -> Vec<Fault> {
    let owning = bodies.results_in(file).flat_map(|(_, result)| &result.fields.owning);
    let mut owners: Vec<_> = owning.map(|&(field, _)| project.owner_of_field(field)).collect();
    owners.sort_unstable();
    owners.dedup();
    let faults = owners.into_iter().filter_map(|owner| of_type(project, bodies, owner));
    faults.flatten().filter(|fault| fault.method.file == file).collect()
}

/// `None` for a class that cannot be closed, or of which some text was not read.
fn of_type(project: &Project, bodies: &Bodies, owner: TypeId) -> Option<Vec<Fault>> {
    let closes = |&method: &MethodId| {
        let decl = &project[method];
        decl.body.is_some() && ["close", "Dispose", "DisposeAsync"].contains(&decl.name.as_str())
    };
    let closer = project.methods_of(owner).filter(closes).last();
    let closer = closer.filter(|_| project.has_trait(Class::Project(owner), Trait::Closeable))?;
    // Every body in the type's text, those of lambdas and nested types too.
    let mut members = Vec::new();
    for &(file, part) in &project[owner].parts {
        let (tree, range) = (project.file(file), project.file(file)[part].range);
        if tree.methods.iter().any(|(_, decl)| decl.has_errors)
            || tree.inactive.iter().any(|&text| range.contains(text))
        {
            return None;
        }
        members.extend(bodies.results_in(file).filter(|it| range.contains(project[it.0].range)));
    }
    let mut settled: FxHashSet<_> =
        members.iter().flat_map(|(_, result)| result.fields.released.iter().copied()).collect();
    let closing =
        Step { file: closer.file, range: project[closer].name_range, event: Event::OwnerCloses };
    let mut faults = Vec::new();
    for (method, result) in members {
        for &(field, site) in &result.fields.owning {
            let decl = &project[field];
            if decl.modifiers.has(Modifiers::PRIVATE)
                && project.owner_of_field(field) == owner
                && settled.insert(decl.name)
            {
                let range = project.file(method.file)[site].range;
                let trace =
                    vec![Step { file: method.file, range, event: Event::Acquired }, closing];
                faults.push(Fault::new(
                    FaultKind::ForgottenField { field: decl.name },
                    method,
                    site,
                    trace,
                ));
            }
        }
    }
    Some(faults)
}
