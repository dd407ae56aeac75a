//! From a method back to the expressions that may run it.

use restitch_ir::{ExprId, ExprKind, ParamMode};

use super::{Semantics, Target};
use crate::{Class, MethodId};

impl Semantics<'_> {
    /// Whether `expr`, which spells the name of `method`, may run it.
    pub fn may_run(&self, expr: ExprId, method: MethodId) -> bool {
        let (project, decl) = (self.project, &self.project[method]);
        let reaches = |target| target == method || project.overriders(target).contains(&method);
        match (self.target(expr), &self.file[expr].kind) {
            (Target::Method(target) | Target::Extension(target), _) => reaches(target),
            (Target::Field(field), _) => {
                let mut accessors = project[field].getter.into_iter().chain(project[field].setter);
                accessors.any(|index| reaches(MethodId { file: field.file, index }))
            }
            (Target::Unknown, ExprKind::Call(call)) => {
                let is_untyped = |receiver| self.class_of(receiver) == Class::Unknown;
                let may_fit = call.args.len() == decl.params.len()
                    || decl
                        .params
                        .iter()
                        .any(|it| it.default.is_some() || it.mode != ParamMode::Value);
                // A typed receiver leaves the target unknown where the overload cannot be told.
                let owner = Class::Project(project.owner_of(method));
                let is_related = |it| {
                    project.is_subclass(self.class_of(it), owner)
                        || project.is_subclass(owner, self.class_of(it))
                };
                may_fit && call.receiver.is_none_or(|it| is_untyped(it) || is_related(it))
            }
            (Target::Unknown, _) => true,
            (Target::Library(_) | Target::Type, _) => false,
        }
    }
}
