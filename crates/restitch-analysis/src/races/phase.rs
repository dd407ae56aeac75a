//! What declarations say of the time at which code runs, and of the threads that run it.

use restitch_core::{Language, TextRange};
use restitch_ir::{Annotation, MethodKind, Modifiers, TypeKind};

use crate::library::Role;
use crate::{Class, FieldId, FileId, MethodId, Project, Trait, TypeId};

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
            _ if has(Role::Setup)
                || first_parameter(project, method)
                    .is_some_and(|it| project.library().lists(language, Role::StartUp, it)) =>
            {
                Self::Setup
            }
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
    if decl.kind != TypeKind::Class
        || mark(Role::Unshared).is_some_and(|it| !is_singleton_scope(project, file, it))
    {
        return None;
    }
    let is_inherited = project.has_trait(Class::Project(ty), Trait::Shared)
        || has_role(project, ty, Role::SharedBase)
        || is_middleware(project, ty) && !has_role(project, ty, Role::PerRequest);
    Some((file, mark(Role::Shared).map(|it| it.range).or(is_inherited.then_some(decl.name_range))?))
}

/// `@Scope("singleton")` only restates the default.
fn is_singleton_scope(project: &Project, file: FileId, scope: &Annotation) -> bool {
    project.file(file).source.slice(scope.arguments).to_lowercase().contains("singleton")
}

/// Many threads run its methods, though each may have an instance of its own.
pub(super) fn serves_requests(project: &Project, ty: TypeId) -> bool {
    has_role(project, ty, Role::PerRequest) || is_middleware(project, ty)
}

/// A framework may know such a class by the name of a method and of its first parameter's type.
fn is_middleware(project: &Project, ty: TypeId) -> bool {
    let file = project.file(project[ty].parts[0].0);
    let handlers = project.library().roles().methods(file.language(), Role::Handles);
    handlers.iter().filter_map(|it| it.strip_suffix(')')?.split_once('(')).any(|(name, given)| {
        project
            .methods_named(ty, name.into())
            .iter()
            .any(|&it| first_parameter(project, it) == Some(given))
    })
}

/// The simple name of its type.
fn first_parameter(project: &Project, method: MethodId) -> Option<&'static str> {
    let first = project[method].params.first()?;
    Some(simple(project.file(method.file)[first.local].ty.as_ref()?.name.as_str()))
}

/// Whether `ty` or a base has an annotation of `role`, or extends a library's type that it lists.
pub(super) fn has_role(project: &Project, ty: TypeId, role: Role) -> bool {
    let (library, language) = (project.library(), project.file(project[ty].parts[0].0).language());
    project.lineage(Class::Project(ty)).iter().any(|&class| match class {
        Class::Project(id) => {
            library.roles().annotation(language, role, &project.type_decl(id).annotations).is_some()
        }
        _ => project.class_name(class).is_some_and(|it| library.lists(language, role, simple(&it))),
    })
}

pub(super) fn simple(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// The body of a named thread, task or background service.
pub(super) fn is_run_method(project: &Project, method: MethodId) -> bool {
    let (decl, owner) = (&project[method], project.owner_of(method));
    let language = project.file(method.file).language();
    project.library().lists(language, Role::Runs, &decl.name)
        && decl.parent.is_none()
        && !project[owner].name.is_empty()
        && match language {
            Language::Java => {
                decl.params.is_empty() && project.is_a(Class::Project(owner), "java.lang.Runnable")
            }
            Language::CSharp => has_role(project, owner, Role::Worker),
        }
}

/// The methods that others can call on a singleton of the class `service`.
pub(super) fn open_methods(project: &Project, service: TypeId) -> impl Iterator<Item = MethodId> {
    use MethodKind::{Constructor, Finalizer, Initializer};
    project.methods_of(service).filter(move |&it| {
        !project[it].modifiers.has(Modifiers::PRIVATE)
            && project[it].parent.is_none()
            && !matches!(project[it].kind, Constructor | Initializer | Finalizer)
            && !is_run_method(project, it)
    })
}

/// A class that keeps an instance of itself in a static field, for all to use.
pub(super) fn has_static_instance(project: &Project, ty: TypeId) -> bool {
    static_instances(project, ty).next().is_some()
}

/// Those fields, in `ty` or in a class that is nested in it.
pub(super) fn static_instances(project: &Project, ty: TypeId) -> impl Iterator<Item = FieldId> {
    let nested = project[ty].parts.iter().flat_map(move |&(file, part)| {
        let inner = project.file(file).types.iter().filter(move |(_, it)| it.outer == Some(part));
        inner.map(move |(index, _)| project.type_id(file, index))
    });
    let fields = nested.chain([ty]).flat_map(|it| project.fields_of(it));
    let name = project[ty].name;
    fields.filter(move |&it| {
        let field = &project[it];
        let is_own = field.ty.name == name && field.ty.array_depth == 0
            || matches!(&*field.ty.args, [only] if only.name == name)
                && !project.has_trait(project.field_type(it).class, Trait::Container);
        is_own && field.modifiers.has(Modifiers::STATIC)
    })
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
