//! The functions that each file hands to other code, and who is then to run them.

use std::sync::Arc;

use rayon::prelude::*;
use restitch_ir::{Arg, ArgMode, CONSTRUCTOR, ExprId, ExprKind, File, Name, StmtKind};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::library::Role;
use crate::{Class, Fact, FileId, MethodId, Project, Semantics, is_test};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Handover {
    Thread,
    Threads,
    Requests,
    Ui,
    Unknown,
}

/// The method that hands a function over, the function, and to whom.
type Handed = (MethodId, MethodId, Handover);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Handovers(FxHashMap<FileId, Arc<[Handed]>>);

/// The names of the library's members that start threads, and of those that call back at once.
struct Names {
    starting: FxHashSet<Name>,
    immediate: FxHashSet<Name>,
}

impl Handovers {
    pub(super) fn find(project: &Project, earlier: &Self, stale: &FxHashSet<FileId>) -> Self {
        let library = project.library();
        let named = |facts: [Fact; 2]| {
            let members = library.members().filter(|it| facts.iter().any(|&fact| it.has(fact)));
            let name = |it: &crate::LibraryMember| match it.name == CONSTRUCTOR {
                true => library.ty(it.owner).name,
                false => it.name,
            };
            members.map(name).collect()
        };
        let names = Names {
            starting: named([Fact::Spawns, Fact::Parallel]),
            immediate: named([Fact::Each, Fact::Pure]),
        };
        let is_fresh = |file: FileId| !stale.contains(&file) && project.find_file(file).is_some();
        let files: Vec<_> = project.file_ids().collect();
        let read = files.into_par_iter().map(|file| {
            let kept = earlier.0.get(&file);
            let kept =
                kept.filter(|all| is_fresh(file) && all.iter().all(|it| is_fresh(it.1.file)));
            (file, kept.cloned().unwrap_or_else(|| read(project, &names, file).into()))
        });
        Self(read.collect())
    }

    pub(super) fn in_file(&self, file: FileId) -> &[Handed] {
        self.0.get(&file).map_or(&[], |found| found)
    }
}

fn read(project: &Project, names: &Names, id: FileId) -> Vec<Handed> {
    let (file, mut found) = (project.file(id), Vec::new());
    if is_test(file) {
        return found;
    }
    let own: FxHashSet<_> = file.methods.iter().map(|(_, it)| it.name).collect();
    let lists = |role, name: Name| project.library().lists(file.language(), role, &name);
    let mut semantics = FxHashMap::default();
    for (call, expr) in file.exprs.iter() {
        let assigned;
        let (name, args): (Name, &[Arg]) = match &expr.kind {
            ExprKind::Call(it) => (it.name, &it.args),
            ExprKind::New(it) => (it.ty.as_ref().map(|ty| ty.name).unwrap_or_default(), &it.args),
            // `Changed += OnChanged`
            &ExprKind::Assign { value, .. } => {
                assigned = [Arg { value, label: None, mode: ArgMode::Value }];
                (Name::default(), &assigned)
            }
            _ => continue,
        };
        let may_start = names.starting.contains(&name);
        let is_function = |&value: &ExprId| match &file[value].kind {
            ExprKind::Lambda(_) => may_start || !names.immediate.contains(&name),
            ExprKind::New(new) => new.body.is_some(),
            ExprKind::MethodRef { name, .. } | ExprKind::Name(name) => own.contains(name),
            _ => false,
        };
        for function in args.iter().map(|it| file.peel(it.value)).filter(is_function) {
            let Some(index) = file.method_at(expr.range) else { continue };
            let giver = MethodId { file: id, index };
            let member = may_start.then(|| {
                let code = semantics.entry(file.member_of(index));
                code.or_insert_with(|| Semantics::of(project, giver)).library_member(call)
            });
            let has = |fact| member.flatten().is_some_and(|it| it.has(fact));
            let how = match () {
                _ if lists(Role::Serves, name) => Some(Handover::Requests),
                _ if has(Fact::Parallel) => Some(Handover::Threads),
                _ if has(Fact::Spawns) && is_in_loop(file, call) => Some(Handover::Threads),
                _ if has(Fact::Spawns) => Some(Handover::Thread),
                _ if lists(Role::PostsToUi, name) => Some(Handover::Ui),
                _ if names.immediate.contains(&name) => None,
                _ => Some(Handover::Unknown),
            };
            let Some(how) = how else { continue };
            found.extend(behind(project, giver, function).into_iter().map(|it| (giver, it, how)));
        }
    }
    found
}

/// The methods of the giver's own file that `function` stands for.
fn behind(project: &Project, giver: MethodId, function: ExprId) -> Vec<MethodId> {
    let (file, here) = (project.file(giver.file), |index| MethodId { index, ..giver });
    match &file[function].kind {
        ExprKind::Lambda(index) => vec![here(*index)],
        ExprKind::New(new) => {
            new.body.iter().flat_map(|&ty| &file[ty].methods).map(|&it| here(it)).collect()
        }
        ExprKind::MethodRef { name, .. } | ExprKind::Name(name) => {
            let owner = project.owner_of(giver);
            let is_field = matches!(file[function].kind, ExprKind::Name(_))
                && project.lineage(Class::Project(owner)).iter().any(
                    |it| matches!(*it, Class::Project(ty) if project.field_named(ty, *name).is_some()),
                );
            if is_field { Vec::new() } else { project.methods_named(owner, *name).to_vec() }
        }
        _ => Vec::new(),
    }
}

fn is_in_loop(file: &File, call: ExprId) -> bool {
    use StmtKind::{DoWhile, For, ForEach, While};
    file.stmts.iter().any(|(_, stmt)| {
        matches!(stmt.kind, While { .. } | DoWhile { .. } | For(_) | ForEach { .. })
            && stmt.range.contains(file.range(call))
    })
}
