//! Which files of a new snapshot may resolve their names otherwise than before.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rayon::prelude::*;
use restitch_ir::{Annotation, ExprKind, File, MethodKind, Name, TypeRef};
use rustc_hash::{FxHashSet, FxHasher};

use crate::schedule::Bodies;
use crate::{Class, FileId, Project, Signature, TypeId};

/// Whether the snapshots differ only inside bodies, so that every name means what it meant.
pub(crate) fn keeps_declarations(old: &Project, new: &Project) -> bool {
    let keeps = |id: FileId| {
        let (before, after) = (old.file(id), new.file(id));
        Arc::ptr_eq(before, after)
            || outline(before) == outline(after) && declarations(old, id) == declarations(new, id)
    };
    old.file_ids().eq(new.file_ids()) && new.file_ids().all(keeps)
}

/// The text around the bodies of its members. A field's initialiser counts as part of that.
fn outline(file: &File) -> Vec<&str> {
    let members = file.methods.iter().filter(|(_, decl)| decl.kind != MethodKind::Initializer);
    let members = members.filter(|(_, decl)| decl.parent.is_none());
    let mut bodies: Vec<_> = members.filter_map(|(_, it)| Some(file.range(it.body?))).collect();
    bodies.sort();
    let (text, mut pieces, mut copied) = (file.source.text(), Vec::new(), 0);
    for body in bodies.into_iter().map(|range| range.as_usize()) {
        pieces.extend(text.get(copied..body.start));
        copied = copied.max(body.end);
    }
    pieces.extend(text.get(copied..));
    pieces
}

/// The changed files, those that call into them, and those that mention a changed declaration.
pub(crate) fn stale_files(old: &Project, old_bodies: &Bodies, new: &Project) -> FxHashSet<FileId> {
    let is_changed = |id: FileId| match (old.find_file(id), new.find_file(id)) {
        (Some(old), Some(new)) => !Arc::ptr_eq(old, new),
        _ => true,
    };
    let changed: FxHashSet<FileId> =
        old.file_ids().chain(new.file_ids()).filter(|&id| is_changed(id)).collect();
    let (mut names, mut renumbered) = (FxHashSet::default(), FxHashSet::default());
    let mut has_new_global_imports = false;
    for &id in &changed {
        let (before, after) = (old.find_file(id), new.find_file(id));
        let [declared_before, declared_after] = [old, new].map(|project| declarations(project, id));
        names.extend(declared_before.symmetric_difference(&declared_after).map(|&(name, _)| name));
        if before.map(|file| method_order(file)) != after.map(|file| method_order(file)) {
            renumbered.insert(id);
        }
        has_new_global_imports |= before.map_or(Vec::new(), |f| global_imports(f))
            != after.map_or(Vec::new(), |f| global_imports(f));
    }
    add_names_declared_with(new, &mut names);
    let ids: Vec<FileId> = new.file_ids().collect();
    let is_stale = |&id: &FileId| {
        has_new_global_imports
            || changed.contains(&id)
            || old_bodies.calls_into(id, |callee| renumbered.contains(&callee))
            || !names.is_empty() && mentions(new.file(id), &names)
    };
    ids.into_par_iter().filter(is_stale).collect()
}

/// Each name that a file declares, with a digest of all that its users can depend on.
fn declarations(project: &Project, id: FileId) -> FxHashSet<(Name, u64)> {
    let Some(file) = project.find_file(id) else { return FxHashSet::default() };
    let scope = |ty| crate::Scope { file: id, ty: Some(ty), method: None };
    let digest =
        |owner, written: &mut dyn Iterator<Item = &TypeRef>, rest: &dyn Fn(&mut FxHasher)| {
            let mut hasher = FxHasher::default();
            let ty = project.type_id(id, owner);
            (project[ty].qualified, file[owner].kind, &file[owner].type_params).hash(&mut hasher);
            project
                .lineage(Class::Project(ty))
                .iter()
                .for_each(|&class| hash_class(project, class, &mut hasher));
            for written in file[owner].supertypes.iter() {
                hash_type(project, &project.resolve_type(scope(owner), written), &mut hasher);
            }
            for written in written {
                (written.nullable, written.args.first().map(|it| it.nullable)).hash(&mut hasher);
                hash_type(project, &project.resolve_type(scope(owner), written), &mut hasher);
            }
            rest(&mut hasher);
            hasher.finish()
        };
    let names = |annotations: &[Annotation]| annotations.iter().map(|a| a.name).collect::<Vec<_>>();
    let types = file
        .types
        .iter()
        .map(|(index, decl)| (decl.name, digest(index, &mut std::iter::empty(), &|_| {})));
    let fields = file.fields.iter().map(|(_, decl)| {
        // Its users see the value of a constant.
        let value = decl.initializer.map(|value| match file[value].kind {
            ExprKind::Literal(_) => file.text(value),
            _ => "",
        });
        let accessors = (decl.getter.is_some(), decl.setter.is_some());
        // A trace points at the declaration of a nullable field.
        let place = (decl.ty.nullable || !decl.annotations.is_empty()).then_some(decl.name_range);
        let rest = (decl.kind, decl.modifiers, value, accessors, names(&decl.annotations), place);
        (decl.name, digest(decl.owner, &mut [&decl.ty].into_iter(), &|hasher| rest.hash(hasher)))
    });
    let methods = file.methods.iter().filter(|(_, decl)| decl.parent.is_none()).map(|(_, decl)| {
        let params = decl.params.iter().filter_map(|param| file[param.local].ty.as_ref());
        let modes: Vec<_> = decl
            .params
            .iter()
            .map(|p| (file[p.local].name, p.mode, p.default.is_some(), names(&p.annotations)))
            .collect();
        // A trace may point at a declaration that has no body.
        let place = decl.body.is_none().then_some(decl.name_range);
        let rest = (decl.modifiers, modes, names(&decl.annotations), decl.is_iterator, place);
        let mut written = params.chain(&decl.returns).chain(&decl.throws);
        (decl.name, digest(decl.owner, &mut written, &|hasher| rest.hash(hasher)))
    });
    let generated = file.types.iter().flat_map(|(index, _)| {
        project.all_generated(project.type_id(id, index)).values().flatten().map(move |member| {
            let rest = |hasher: &mut FxHasher| {
                member.types().for_each(|ty| hash_type(project, ty, hasher))
            };
            (member.name, digest(index, &mut std::iter::empty(), &rest))
        })
    });
    types
        .chain(fields)
        .chain(methods)
        .chain(generated)
        .filter(|(name, _)| !name.is_empty())
        .collect()
}

fn hash_type(project: &Project, ty: &crate::Type, hasher: &mut FxHasher) {
    hash_class(project, ty.class, hasher);
    ty.args().iter().for_each(|arg| hash_type(project, arg, hasher));
}

fn hash_class(project: &Project, class: Class, hasher: &mut FxHasher) {
    match class {
        Class::Project(id) => project[id].qualified.hash(hasher),
        other => other.hash(hasher),
    }
}

/// A changed type also changes its subtypes, and the members that take or return it, whose users need not name it.
fn add_names_declared_with(project: &Project, names: &mut FxHashSet<Name>) {
    if names.is_empty() {
        return;
    }
    // A lambda takes its types from the one method of an interface or delegate, and names neither.
    let is_function = |&id: &TypeId| {
        project.function(&Class::Project(id).into()).is_some_and(|it| names.contains(&it.name))
    };
    let functions: Vec<Name> =
        project.type_ids().filter(is_function).map(|id| project[id].name).collect();
    names.extend(functions);
    let is_named =
        |class: &Class| project.class_name(*class).is_some_and(|name| names.contains(&name));
    let subtypes: Vec<Name> = project
        .type_ids()
        .filter(|&id| project.lineage(Class::Project(id)).iter().any(is_named))
        .map(|id| project[id].name)
        .collect();
    names.extend(subtypes.into_iter().filter(|name| !name.is_empty()));
    let mut members = Vec::new();
    for file in project.file_ids().map(|id| project.file(id)) {
        let fields = file.fields.iter().map(|(_, decl)| (decl.name, Some(&decl.ty)));
        let methods = file.methods.iter().flat_map(|(_, decl)| {
            let params = decl.params.iter().map(|param| file[param.local].ty.as_ref());
            params.chain([decl.returns.as_ref()]).map(|ty| (decl.name, ty))
        });
        members.extend(
            fields
                .chain(methods)
                .filter(|(_, ty)| ty.is_some_and(|ty| names_type(ty, names)))
                .map(|(name, _)| name),
        );
    }
    let is_affected = |member: &&Signature| {
        member.types().any(|ty| {
            ty.any_class(&|it| project.class_name(it).is_some_and(|it| names.contains(&it)))
        })
    };
    let generated = project.type_ids().flat_map(|id| project.all_generated(id).values().flatten());
    members.extend(generated.filter(is_affected).map(|member| member.name));
    names.extend(members.into_iter().filter(|name| !name.is_empty()));
}

fn names_type(ty: &TypeRef, names: &FxHashSet<Name>) -> bool {
    let last = ty.name.rsplit_once('.').map_or(ty.name, |(_, last)| last.into());
    names.contains(&last) || ty.args.iter().any(|arg| names_type(arg, names))
}

fn mentions(file: &File, names: &FxHashSet<Name>) -> bool {
    let is_named = |ty: &TypeRef| names_type(ty, names);
    file.types.iter().any(|(_, decl)| names.contains(&decl.name))
        || file.locals.iter().any(|(_, local)| local.ty.as_ref().is_some_and(is_named))
        || file.methods.iter().any(|(_, decl)| decl.returns.as_ref().is_some_and(is_named))
        || file.exprs.iter().any(|(_, expr)| match &expr.kind {
            ExprKind::Name(name)
            | ExprKind::Member { name, .. }
            | ExprKind::MethodRef { name, .. } => names.contains(name),
            ExprKind::Call(call) => {
                names.contains(&call.name) || call.type_args.iter().any(is_named)
            }
            ExprKind::New(new) => new.ty.as_ref().is_some_and(is_named),
            ExprKind::Cast { ty, .. } | ExprKind::As { ty, .. } | ExprKind::Type(ty) => {
                is_named(ty)
            }
            ExprKind::Index { .. } => names.contains(&Name::from("this[]")),
            _ => false,
        })
}

/// Callers know a body by its position, which a new lambda or member shifts.
fn method_order(file: &File) -> Vec<(MethodKind, Name, Vec<Option<Name>>)> {
    let param_type = |param: &restitch_ir::Param| file[param.local].ty.as_ref().map(|ty| ty.name);
    file.methods
        .iter()
        .map(|(_, decl)| (decl.kind, decl.name, decl.params.iter().map(param_type).collect()))
        .collect()
}

fn global_imports(file: &File) -> Vec<(restitch_ir::ImportKind, Name)> {
    file.imports
        .iter()
        .filter(|import| import.global)
        .map(|import| (import.kind, import.path))
        .collect()
}
