//! The places that have a declared type, and which of them must agree.

use restitch_analysis::{Class, FieldId, FileId, MethodId, Project, TypeId};
use restitch_ir::{ExprId, ExprKind, LocalId, MethodKind, Modifiers, TypeRef};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Declaration {
    /// A variable or parameter.
    Local(FileId, LocalId),
    /// A field, property or event.
    Field(FieldId),
    Result(MethodId),
    Cast(FileId, ExprId),
}

impl Declaration {
    /// That of what `method` returns. A lambda has none.
    pub(super) fn result_of(project: &Project, method: MethodId) -> Option<Self> {
        match project[method].kind {
            MethodKind::Lambda => None,
            MethodKind::Getter => {
                let mut fields = project.fields_of(project.owner_of(method));
                fields
                    .find(|&it| it.file == method.file && project[it].getter == Some(method.index))
                    .map(Self::Field)
            }
            _ => Some(Self::Result(method)),
        }
    }

    pub(super) fn file(self) -> FileId {
        match self {
            Self::Local(file, _) | Self::Cast(file, _) => file,
            Self::Field(field) => field.file,
            Self::Result(method) => method.file,
        }
    }

    /// `None` for `var`.
    pub(super) fn written_type(self, project: &Project) -> Option<&TypeRef> {
        match self {
            Self::Local(file, local) => project.file(file)[local].ty.as_ref(),
            Self::Field(field) => Some(&project[field].ty),
            Self::Result(method) => {
                match (project[method].returns.as_ref()?, project[method].modifiers) {
                    (task, modifiers) if modifiers.has(Modifiers::ASYNC) => task.args.first(),
                    (ty, _) => Some(ty),
                }
            }
            Self::Cast(file, cast) => match &project.file(file)[cast].kind {
                ExprKind::Cast { ty, .. } => Some(ty),
                _ => None,
            },
        }
    }

    /// Those that the compiler holds to the same type: what overrides or is overridden, and what
    /// shares the type's text. `None` if a library's declaration is among them.
    pub(super) fn peers(self, project: &Project) -> Option<Vec<Self>> {
        match self {
            Self::Cast(..) => Some(Vec::new()),
            Self::Result(method) => {
                let above = overridden(project, method);
                let is_bound = project[method].modifiers.has(Modifiers::OVERRIDE)
                    && project[method].name != "ToString";
                (!above.is_empty() || !is_bound)
                    .then(|| above.into_iter().map(Self::Result).collect())
            }
            Self::Local(file, local) => {
                let method = MethodId { file, index: project.file(file)[local].method };
                let position = project[method].params.iter().position(|it| it.local == local);
                let below = project
                    .overriders(method)
                    .iter()
                    .filter(|_| project[method].kind == MethodKind::Method);
                let same = |&it: &MethodId| {
                    Some(Self::Local(it.file, project[it].params.get(position?)?.local))
                };
                Some(below.filter_map(same).collect())
            }
            Self::Field(field) => field_peers(project, field),
        }
    }
}

fn overridden(project: &Project, method: MethodId) -> Vec<MethodId> {
    let above = project_types(project.lineage(Class::Project(project.owner_of(method))));
    let named = above.flat_map(|ty| project.methods_named(ty, project[method].name)).copied();
    named.filter(|&it| project.overriders(it).contains(&method)).collect()
}

fn field_peers(project: &Project, field: FieldId) -> Option<Vec<Declaration>> {
    let (decl, owner) = (&project[field], project.owner_of_field(field));
    let inherits = Modifiers::OVERRIDE | Modifiers::VIRTUAL | Modifiers::ABSTRACT;
    let is_open = |it: &FieldId| {
        project[*it].modifiers.has(inherits)
            || project[*it].getter.is_none()
                && project[*it].kind == restitch_ir::FieldKind::Property
    };
    let named = |ty| project.field_named(ty, decl.name).filter(|&it| it != field);
    let above: Vec<_> = project_types(project.lineage(Class::Project(owner)))
        .filter_map(named)
        .filter(is_open)
        .collect();
    if above.is_empty() && decl.modifiers.has(Modifiers::OVERRIDE) {
        return None;
    }
    // An override may promise more of what it gives, but must take all that its base does.
    let takes_values = is_open(&field) && !decl.modifiers.has(Modifiers::FINAL);
    let below = project.type_ids().filter(|&ty| {
        takes_values && project.is_subclass(Class::Project(ty), Class::Project(owner))
    });
    let beside = project
        .fields_of(owner)
        .filter(|&it| it.file == field.file && project[it].ty.range == decl.ty.range);
    let value = decl.setter.and_then(|it| project.file(field.file)[it].params.last());
    let fields =
        above.into_iter().chain(below.filter_map(named)).chain(beside).map(Declaration::Field);
    Some(fields.chain(value.map(|it| Declaration::Local(field.file, it.local))).collect())
}

pub(super) fn project_types(classes: &[Class]) -> impl Iterator<Item = TypeId> {
    classes.iter().filter_map(|class| if let Class::Project(ty) = *class { Some(ty) } else { None })
}
