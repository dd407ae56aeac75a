//! A quick look at the names in a file, which spares most files the resolution of their bodies.

use restitch_core::Language;
use restitch_ir::{CONSTRUCTOR, ExprKind, FieldKind, Modifiers, Name, StmtKind, TypeRef};
use rustc_hash::FxHashSet;

use super::phase::{claims_thread_safety, has_static_instance, is_run_method};
use crate::library::Role;
use crate::{Fact, FieldId, FileId, Library, MethodId, Operand, Project, Trait, is_test};

pub(super) struct Signs {
    types: FxHashSet<Name>,
    calls: FxHashSet<Name>,
}

impl Signs {
    pub(super) fn of(library: &Library) -> Self {
        let mut signs = Self { types: FxHashSet::default(), calls: FxHashSet::default() };
        for language in [Language::Java, Language::CSharp] {
            for role in [Role::RegistersSingleton, Role::Serves, Role::JoinsAll] {
                signs.calls.extend(library.roles().methods(language, role));
            }
        }
        for member in library.members() {
            let starts = member.has(Fact::Spawns) || member.has(Fact::Parallel);
            let is_static =
                [Fact::Atomic, Fact::Locks].iter().any(|it| member.has(it(Operand::Arg(0))));
            // `Invoke` alone would match every call of a delegate.
            if is_static || starts && (member.name == CONSTRUCTOR || member.has(Fact::Blocks)) {
                signs.types.insert(library.ty(member.owner).name);
            } else if starts {
                signs.calls.insert(member.name);
            }
        }
        signs
    }

    pub(super) fn show_in(&self, project: &Project, id: FileId) -> bool {
        let file = project.file(id);
        // Tests drive their mocks from threads in an order that they control.
        if is_test(file) {
            return false;
        }
        let has =
            |name, any: &[Trait]| project.library().names_type_with(file.language(), name, any);
        let is_sign = |name: Name| {
            self.types.contains(&name)
                || has(name, &[Trait::Lock, Trait::Atomic, Trait::ThreadSafe])
        };
        let is_named = |ty: &TypeRef| {
            let simple = ty.name.rsplit_once('.').map_or(ty.name, |(_, last)| last.into());
            is_sign(simple)
        };
        let (roles, language) = (project.library().roles(), file.language());
        file.methods.iter().any(|(index, method)| {
            method.modifiers.has(Modifiers::SYNCHRONIZED)
                || method.annotations.iter().any(|it| it.name == "MethodImpl")
                || is_run_method(project, MethodId { file: id, index })
                || roles
                    .annotation(language, Role::RegistersSingleton, &method.annotations)
                    .is_some()
                || method.parent.is_none()
                    && claims_thread_safety(project, MethodId { file: id, index })
        }) || file.fields.iter().any(|(index, field)| {
            field.modifiers.has(Modifiers::VOLATILE)
                || is_named(&field.ty)
                || is_static_state(project, FieldId { file: id, index })
                || roles.annotation(language, Role::ExpectsLock, &field.annotations).is_some()
        }) || file.stmts.iter().any(|(_, stmt)| matches!(stmt.kind, StmtKind::Lock { .. }))
            || file.exprs.iter().any(|(_, expr)| match &expr.kind {
                ExprKind::Name(name) | ExprKind::Member { name, .. } => is_sign(*name),
                ExprKind::Call(call) => self.calls.contains(&call.name),
                ExprKind::New(new) => new.ty.as_ref().is_some_and(is_named),
                _ => false,
            })
    }
}

/// A static field that can change, or whose object can.
fn is_static_state(project: &Project, field: FieldId) -> bool {
    let decl = &project[field];
    let can_change = || {
        let (class, owner) = (project.field_type(field).class, project.owner_of_field(field));
        let traits = [Trait::Stateful, Trait::Container, Trait::Unsynchronized];
        !decl.modifiers.has(Modifiers::FINAL)
            || traits.iter().any(|&it| project.has_trait(class, it))
            || std::iter::once(owner)
                .chain(project[owner].outer)
                .any(|it| has_static_instance(project, it))
    };
    decl.modifiers.has(Modifiers::STATIC)
        && !decl.modifiers.has(Modifiers::CONST)
        && matches!(decl.kind, FieldKind::Field | FieldKind::AutoProperty)
        && can_change()
}
