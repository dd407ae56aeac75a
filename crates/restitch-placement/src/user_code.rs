use std::collections::HashMap;

use restitch_analysis::{FileId, MethodId, Project};
use restitch_engine::Engine;
use restitch_ir::{File, MethodDecl, MethodKind, Modifiers, TypeIdx};
use restitch_reports::Frame;

use crate::code::members;

/// The project's types, by the names that profiles give them.
pub struct UserCode<'a> {
    project: &'a Project,
    /// By qualified name, and by simple name for profilers that shorten.
    types: HashMap<String, Vec<(FileId, TypeIdx)>>,
}

impl<'a> UserCode<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        let project = engine.analysis().project();
        let mut types = HashMap::<_, Vec<_>>::new();
        for id in project.file_ids() {
            let file = project.file(id);
            for (index, ty) in file.types.iter().filter(|(_, ty)| ty.declared_in.is_none()) {
                let mut names = vec![qualified_name(file, index), ty.name.to_string()];
                names.dedup();
                names.into_iter().for_each(|name| types.entry(name).or_default().push((id, index)));
            }
        }
        types.remove("");
        Self { project, types }
    }

    pub fn contains(&self, frame: &Frame) -> bool {
        !self.declarations(frame).is_empty()
    }

    /// Every overload and part that `frame` may run, those of its anonymous classes included.
    pub(crate) fn members(&self, frame: &Frame) -> Vec<MethodId> {
        let of_type = |&(id, ty): &(FileId, TypeIdx)| {
            let file = self.project.file(id);
            let is_inside = move |method: &MethodDecl| {
                let mut owners = std::iter::successors(Some(method.owner), |&it| {
                    file[it].declared_in.map(|outer| file[outer].owner)
                });
                owners.any(|owner| owner == ty)
            };
            let fitting =
                members(file).filter(move |&it| is_inside(&file[it]) && runs(frame, &file[it]));
            fitting.map(move |index| MethodId { file: id, index })
        };
        self.declarations(frame).iter().flat_map(of_type).collect()
    }

    /// Local classes, and the interface of an explicit implementation, follow the type's name.
    fn declarations(&self, frame: &Frame) -> &[(FileId, TypeIdx)] {
        let parts = frame.owner.split('.').map(|part| part.split('`').next().unwrap_or(part));
        let owner = parts.collect::<Vec<_>>().join(".");
        let prefixes = std::iter::successors(Some(&*owner), |name| Some(name.rsplit_once('.')?.0));
        // A lone first part is a namespace: `System` in `System.Linq.Enumerable`.
        let mut names = prefixes.filter(|name| name.contains('.') || *name == owner);
        names.find_map(|name| self.types.get(name)).map_or(&[], Vec::as_slice)
    }
}

fn qualified_name(file: &File, ty: TypeIdx) -> String {
    match (file[ty].outer, file[ty].namespace.as_str()) {
        (Some(outer), _) => format!("{}.{}", qualified_name(file, outer), file[ty].name),
        (None, "") => file[ty].name.to_string(),
        (None, namespace) => format!("{namespace}.{}", file[ty].name),
    }
}

/// Whether `method` is, by its name and kind, one that `frame` may run.
pub(crate) fn runs(frame: &Frame, method: &MethodDecl) -> bool {
    let name = frame.source_name();
    match method.kind {
        MethodKind::Initializer if method.modifiers.has(Modifiers::STATIC) => name.is_empty(),
        MethodKind::Initializer | MethodKind::Constructor => frame.is_constructor(),
        MethodKind::Operator => name.starts_with("op_"),
        MethodKind::Getter | MethodKind::Setter => {
            let property = frame.method.split_once('_').map(|(_, property)| property);
            property.is_some_and(|it| method.name == it || method.name == "this[]" && it == "Item")
        }
        // Java 8 names a lambda inside a lambda after no method.
        _ => method.name == frame.method.as_str() || name == "null",
    }
}
