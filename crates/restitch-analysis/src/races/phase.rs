//! What declarations say of the time at which code runs, and of the threads that run it.

use restitch_core::TextRange;
use restitch_ir::{MethodKind, TypeKind};

use crate::library::Role;
use crate::{Class, FileId, MethodId, Project, Trait, TypeId};

/// The part of an object's life that a method belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Setup,
    Work,
    Teardown,
}

impl Phase {
    pub(super) fn of(project: &Project, method: MethodId) -> Self {
        let (decl, roles) = (&project[method], project.library().roles());
        let language = project.file(method.file).language();
        let has = |role| {
            roles.annotation(language, role, &decl.annotations).is_some()
                || decl.kind == MethodKind::Method && roles.has_method(language, role, &decl.name)
        };
        match decl.kind {
            MethodKind::Constructor | MethodKind::Initializer | MethodKind::Finalizer => {
                Self::Setup
            }
            _ if has(Role::Setup) => Self::Setup,
            _ if has(Role::Teardown) => Self::Teardown,
            _ => Self::Work,
        }
    }
}

/// Where a class says that one instance serves many threads.
pub(super) fn declared_shared(project: &Project, ty: TypeId) -> Option<(FileId, TextRange)> {
    let ((file, _), decl) = (project[ty].parts[0], project.type_decl(ty));
    let language = project.file(file).language();
    let mark = |role| project.library().roles().annotation(language, role, &decl.annotations);
    if decl.kind != TypeKind::Class || mark(Role::Unshared).is_some() {
        return None;
    }
    let inherited = project.has_trait(Class::Project(ty), Trait::Shared).then_some(decl.name_range);
    Some((file, mark(Role::Shared).map(|it| it.range).or(inherited)?))
}

/// Whether `method` or what it overrides, or a base of its class, is marked as shared by threads.
pub(super) fn claims_thread_safety(project: &Project, method: MethodId) -> bool {
    let (language, name) = (project.file(method.file).language(), project[method].name);
    let is_marked = |&it: &MethodId| {
        project
            .library()
            .roles()
            .annotation(language, Role::Shared, &project[it].annotations)
            .is_some()
    };
    project.lineage(Class::Project(project.owner_of(method))).iter().any(|class| {
        matches!(*class, Class::Project(ty) if declared_shared(project, ty).is_some() || project.methods_named(ty, name).iter().any(is_marked))
    })
}
