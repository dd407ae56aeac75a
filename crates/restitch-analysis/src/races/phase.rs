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
