//! Builds the index of a snapshot.

use std::sync::Arc;

use rayon::prelude::*;
use restitch_core::Language;
use restitch_ir::{CONSTRUCTOR, File, MethodKind, Modifiers, Name, ParamMode, TypeIdx, TypeKind};
use rustc_hash::FxHashMap;

use super::namespaces::GlobalImports;
use super::{Basics, Project, ProjectType, Scope};
use crate::dialect::Dialect;
use crate::library::Traits;
use crate::types::lineage;
use crate::{Class, FieldId, FileId, Library, MethodId, Trait, Type, TypeId};

impl Project {
    /// Files that `earlier` had keep their ids.
    pub fn new(files: Vec<Arc<File>>, library: Arc<Library>, earlier: Option<&Project>) -> Self {
        Self::with_ids(files, library, earlier.map(|it| Arc::clone(&it.paths)).unwrap_or_default())
    }

    /// The id of each path that this snapshot or an earlier one had.
    pub(crate) fn ids(&self) -> &FxHashMap<String, FileId> {
        &self.paths
    }

    pub(crate) fn with_ids(
        mut files: Vec<Arc<File>>,
        library: Arc<Library>,
        mut paths: Arc<FxHashMap<String, FileId>>,
    ) -> Self {
        files.sort_by(|a, b| a.path().cmp(b.path()));
        files.dedup_by(|a, b| a.path() == b.path());
        let id_of = |file: &Arc<File>| {
            paths.get(file.path()).copied().unwrap_or_else(|| {
                let id = FileId(paths.len() as u32);
                Arc::make_mut(&mut paths).insert(file.path().to_owned(), id);
                id
            })
        };
        let by_path: Vec<FileId> = files.iter().map(id_of).collect();
        let mut project = Self {
            basics: [Language::Java, Language::CSharp].map(|language| basics(&library, language)),
            library,
            files: vec![None; paths.len()],
            type_ids: vec![Vec::new(); paths.len()],
            memos: std::iter::repeat_with(Default::default).take(paths.len()).collect(),
            paths,
            by_path: by_path.clone(),
            types: Vec::new(),
            named: FxHashMap::default(),
            fields: FxHashMap::default(),
            methods: FxHashMap::default(),
            signatures: FxHashMap::default(),
            extensions: FxHashMap::default(),
            extension_getters: FxHashMap::default(),
            overriders: FxHashMap::default(),
            global_imports: Default::default(),
            survey: Default::default(),
        };
        let mut partial_types = FxHashMap::default();
        for (id, file) in by_path.into_iter().zip(files) {
            project.declare_types(id, &file, &mut partial_types);
            project.declare_members(id, &file);
            project.files[id.0 as usize] = Some(file);
        }
        project.global_imports = GlobalImports::of(&project);
        // A supertype may be a nested type that is itself inherited, which the second pass sees.
        project.link_supertypes();
        project.link_supertypes();
        project.link_overriders();
        project.index_signatures();
        project
    }

    fn declare_types(
        &mut self,
        id: FileId,
        file: &File,
        partial: &mut FxHashMap<(Name, usize), TypeId>,
    ) {
        let mut ids = Vec::with_capacity(file.types.len());
        for (index, decl) in file.types.iter() {
            let qualified = qualified_name(file, index);
            let fresh = TypeId(self.types.len() as u32);
            let type_id = match decl.modifiers.has(Modifiers::PARTIAL) {
                true => *partial.entry((qualified, decl.type_params.len())).or_insert(fresh),
                false => fresh,
            };
            if type_id == fresh {
                self.types.push(ProjectType {
                    name: decl.name,
                    qualified,
                    outer: None,
                    parts: Default::default(),
                    supertypes: Vec::new(),
                    lineage: vec![Class::Project(fresh)],
                    traits: Traits::default(),
                    generated: Default::default(),
                });
                self.named.entry((file.language(), decl.name)).or_default().push(fresh);
            }
            self.types[type_id.0 as usize].parts.push((id, index));
            ids.push(type_id);
        }
        for ((_, decl), type_id) in file.types.iter().zip(&ids) {
            self.types[type_id.0 as usize].outer = decl.outer.map(|outer| ids[outer.index()]);
        }
        self.type_ids[id.0 as usize] = ids;
    }

    fn declare_members(&mut self, id: FileId, file: &File) {
        let constructor = Name::from(CONSTRUCTOR);
        // C#'s `IShape.Area` cannot be reached by its name, which another member may have.
        let is_explicit = |name: restitch_core::TextRange| {
            file.source.text()[..name.start as usize].ends_with('.')
        };
        for (index, field) in file.fields.iter().filter(|(_, field)| !is_explicit(field.name_range))
        {
            let key = (self.type_id(id, field.owner), field.name);
            self.fields.insert(key, FieldId { file: id, index });
        }
        for (index, method) in file.methods.iter() {
            let name = match method.kind {
                MethodKind::Method if !is_explicit(method.name_range) => method.name,
                MethodKind::Constructor => constructor,
                MethodKind::Getter
                    if method.params.first().is_some_and(|it| it.mode == ParamMode::Extension) =>
                {
                    self.extension_getters
                        .entry(method.name)
                        .or_default()
                        .push(MethodId { file: id, index });
                    continue;
                }
                _ => continue,
            };
            let (key, method_id) =
                ((self.type_id(id, method.owner), name), MethodId { file: id, index });
            self.methods.entry(key).or_default().push(method_id);
            if method.params.first().is_some_and(|param| param.mode == ParamMode::Extension) {
                self.extensions.entry(name).or_default().push(method_id);
            }
        }
    }

    fn link_supertypes(&mut self) {
        let supertypes: Vec<Vec<Type>> =
            self.types.par_iter().map(|ty| self.read_supertypes(ty)).collect();
        for (ty, supertypes) in self.types.iter_mut().zip(supertypes) {
            ty.supertypes = supertypes;
        }
        let ids = (0..self.types.len() as u32).into_par_iter().map(TypeId);
        let inherited: Vec<_> = ids.map(|id| self.inherit(id)).collect();
        for (ty, (lineage, traits)) in self.types.iter_mut().zip(inherited) {
            (ty.lineage, ty.traits) = (lineage, traits);
        }
    }

    fn read_supertypes(&self, ty: &ProjectType) -> Vec<Type> {
        let mut supertypes = Vec::new();
        for &(file, index) in &ty.parts {
            let scope = Scope { file, ty: Some(index), method: None };
            let written = &self.file(file)[index].supertypes;
            supertypes.extend(written.iter().map(|written| self.resolve_type(scope, written)));
        }
        // Users may describe a type of their own, as they would a library's.
        let language = self.file(ty.parts[0].0).language();
        supertypes
            .extend(self.library.find(language, ty.qualified).map(|id| Class::Library(id).into()));
        supertypes
    }

    fn inherit(&self, id: TypeId) -> (Vec<Class>, Traits) {
        let above = lineage(Class::Project(id), |class| self.supertypes(class));
        let own = match self.type_decl(id).kind {
            TypeKind::Struct => Traits::default().with(Trait::Value),
            TypeKind::Enum
                if Dialect::of(self.file(self[id].parts[0].0).language()).enums_are_values =>
            {
                Traits::default().with(Trait::Value)
            }
            TypeKind::Delegate => Traits::default().with(Trait::Delegate),
            _ => Traits::default(),
        };
        let traits = above.iter().fold(own, |all, &class| all.union(self.library.traits(class)));
        (above, traits)
    }

    fn link_overriders(&mut self) {
        let mut overriders: FxHashMap<MethodId, Vec<MethodId>> = FxHashMap::default();
        for id in self.type_ids().filter(|&id| self[id].lineage.len() > 1) {
            for method in self.methods_of(id) {
                let decl = &self[method];
                if decl.modifiers.has(Modifiers::STATIC) {
                    continue;
                }
                for above in &self[id].lineage[1..] {
                    let Class::Project(above) = *above else { continue };
                    let inherited = match decl.kind {
                        MethodKind::Method => self.methods_named(above, decl.name),
                        MethodKind::Getter | MethodKind::Setter => {
                            &Vec::from_iter(self.accessor_named(above, decl.name, decl.kind))
                        }
                        _ => &[],
                    };
                    for &base in inherited.iter().filter(|&&base| self.can_override(method, base)) {
                        overriders.entry(base).or_default().push(method);
                    }
                }
            }
        }
        self.overriders = overriders;
    }

    /// Overloads that differ only in type arguments or in `ref` get no entry.
    fn index_signatures(&mut self) {
        let mut signatures = FxHashMap::default();
        let large = self.methods.iter().filter(|(_, all)| all.len() > super::MAX_SCANNED_OVERLOADS);
        for (&(owner, name), all) in large {
            for &method in all {
                let params = &self[method].params;
                let classes =
                    (0..params.len()).map(|at| self.param_type(method, at).class).collect();
                let is_plain = params.iter().all(|param| param.mode == ParamMode::Value);
                let entry = signatures.entry((owner, name, classes));
                entry.and_modify(|it| *it = None).or_insert(is_plain.then_some(method));
            }
        }
        self.signatures = signatures;
    }

    /// Whether the parameters agree, as far as their written types tell.
    fn can_override(&self, method: MethodId, base: MethodId) -> bool {
        let written = |method: MethodId, position: usize| {
            let ty = self.file(method.file)[self[method].params[position].local].ty.as_ref()?;
            ty.name.as_str().rsplit('.').next()
        };
        let is_open = |method, position| {
            !matches!(
                self.param_type(method, position).class,
                Class::Project(_) | Class::Library(_) | Class::Compiled(_)
            )
        };
        let count = self[base].params.len();
        count == self[method].params.len()
            && (0..count).all(|at| {
                written(method, at) == written(base, at)
                    || is_open(base, at)
                    || self.param_type(base, at).has_variables()
                    || self.param_type(method, at).class == self.param_type(base, at).class
            })
    }

    fn accessor_named(&self, owner: TypeId, name: Name, kind: MethodKind) -> Option<MethodId> {
        let field = self.field_named(owner, name)?;
        let index =
            if kind == MethodKind::Getter { self[field].getter } else { self[field].setter };
        Some(MethodId { file: field.file, index: index? })
    }
}

fn qualified_name(file: &File, index: TypeIdx) -> Name {
    let decl = &file[index];
    let container = decl.outer.map_or(decl.namespace, |outer| qualified_name(file, outer));
    if container.is_empty() { decl.name } else { Name::from(&format!("{container}.{}", decl.name)) }
}

fn basics(library: &Library, language: Language) -> Basics {
    let class = |java: &str, csharp: &str| {
        let name = match language {
            Language::Java => java,
            Language::CSharp => csharp,
        };
        library
            .named(language, name.into())
            .first()
            .map_or(Class::Unknown, |&id| Class::Library(id))
    };
    Basics {
        object: class("Object", "object"),
        string: class("String", "string"),
        boolean: class("boolean", "bool"),
        int: class("int", "int"),
        long: class("long", "long"),
        double: class("double", "double"),
        character: class("char", "char"),
        array: class("[]array", "[]array"),
        iterable: class("Iterable", "IEnumerable"),
        nullable: class("", "Nullable"),
    }
}
