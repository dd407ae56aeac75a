//! The packages and namespaces whose types a file can name without a qualifier.

use restitch_ir::{Import, ImportKind, Name};
use rustc_hash::FxHashMap;

use super::Project;
use crate::dialect::Dialect;
use crate::library::PackageId;
use crate::{Class, FileId, MethodId, Signature};

/// How a type comes to be visible. An earlier way hides a later one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Visibility {
    /// In or above the type that many levels out.
    Nested(usize),
    /// In the namespace that many levels out.
    Neighbour(usize),
    Imported,
    Implicit,
}

pub(super) struct Namespace {
    pub(super) visibility: Visibility,
    pub(super) name: Name,
    /// Where binaries declare types in it.
    pub(super) package: Option<PackageId>,
    /// Where it is a library's type, whose nested types are imported.
    pub(super) outer: Option<Class>,
}

/// C#'s `global using` holds within one .NET project.
#[derive(Default)]
pub(super) struct GlobalImports {
    /// The last is for the files outside any known project.
    of_module: Vec<Vec<Import>>,
    /// By the id of a file.
    modules: Vec<usize>,
}

impl GlobalImports {
    pub(super) fn of(project: &Project) -> Self {
        let known = project.library.modules();
        let folders: FxHashMap<_, _> =
            known.iter().enumerate().map(|(at, it)| (&*it.0, at)).collect();
        let mut of_module = vec![Vec::new(); known.len() + 1];
        known
            .iter()
            .for_each(|(folder, imports)| of_module[folders[&**folder]].extend_from_slice(imports));
        let mut modules = vec![known.len(); project.files.len()];
        for id in project.file_ids() {
            let file = project.file(id);
            let ends = file.path().rmatch_indices('/').map(|(slash, _)| slash).chain([0]);
            let module = ends.filter_map(|end| folders.get(&file.path()[..end]).copied()).next();
            modules[id.0 as usize] = module.unwrap_or(known.len());
            // Any project may link a file that lies outside them all.
            let users = module.map_or(0..known.len() + 1, |it| it..it + 1);
            for import in file.imports.iter().filter(|it| it.global) {
                of_module[users.clone()].iter_mut().for_each(|it| it.push(import.clone()));
            }
        }
        Self { of_module, modules }
    }

    pub(super) fn of_file(&self, id: FileId) -> &[Import] {
        &self.of_module[self.modules[id.0 as usize]]
    }
}

impl Project {
    /// The most plainly visible first.
    pub(super) fn namespaces(&self, id: FileId) -> &[Namespace] {
        self.memos[id.0 as usize].namespaces.get_or_init(|| {
            let file = self.file(id);
            let (language, dialect) = (file.language(), Dialect::of(file.language()));
            let mut all = Vec::new();
            for (_, decl) in file.types.iter().filter(|(_, decl)| decl.outer.is_none()) {
                let own = decl.namespace.as_str();
                let ends = own.rmatch_indices('.').map(|(dot, _)| dot);
                let ends = ends.chain([0]).filter(|_| dialect.namespaces_nest);
                let around = [own.len()].into_iter().chain(ends);
                all.extend(
                    around.map(|end| (Visibility::Neighbour(own.len() - end), own[..end].into())),
                );
            }
            let opened = self.imports(file).filter(|it| !matches!(it.kind, ImportKind::Type(_)));
            let opened = opened.filter(|it| !matches!(it.kind, ImportKind::StaticMember(_)));
            all.extend(opened.map(|it| (Visibility::Imported, it.path)));
            all.extend(
                dialect.implicit_imports.iter().map(|&it| (Visibility::Implicit, it.into())),
            );
            all.sort_by_key(|&(visibility, name): &(_, Name)| (name, visibility));
            all.dedup_by_key(|&mut (_, name)| name);
            all.sort_by_key(|&(visibility, _)| visibility);
            let namespace = |(visibility, name): (_, Name)| {
                let package = self.library.package(language, name);
                let is_type = package.is_none() && visibility == Visibility::Imported;
                let outer = is_type.then(|| self.library.class(language, &name)).flatten();
                Namespace { visibility, name, package, outer }
            };
            all.into_iter().map(namespace).collect()
        })
    }

    /// The extension methods of this name that binaries offer to `file`.
    pub(crate) fn compiled_extensions(
        &self,
        file: FileId,
        name: Name,
    ) -> impl Iterator<Item = &Signature> {
        let packages = self.namespaces(file).iter().filter_map(|it| it.package);
        packages.flat_map(move |package| self.library.extensions(package, name))
    }

    /// Whether `file` is in, or imports, the namespace or class of an extension method.
    pub(crate) fn sees_extension(&self, file: FileId, method: MethodId) -> bool {
        let owner = self.owner_of(method);
        let names = [self.type_decl(owner).namespace, self[owner].qualified];
        self.namespaces(file).iter().any(|it| names.contains(&it.name))
    }
}
