//! What a type's name means where it is written.

use restitch_core::Language;
use restitch_ir::{File, Import, ImportKind, MethodIdx, Name, TypeIdx, TypeRef};

use super::Project;
use super::namespaces::Visibility;
use crate::dialect::Dialect;
use crate::{Class, FileId, MethodId, Trait, Type, TypeId};

/// A place in a file, by the declarations around it.
#[derive(Debug, Clone, Copy)]
pub struct Scope {
    pub file: FileId,
    pub ty: Option<TypeIdx>,
    pub method: Option<MethodIdx>,
}

impl Project {
    pub fn scope_of(&self, method: MethodId) -> Scope {
        Scope { file: method.file, ty: Some(self[method].owner), method: Some(method.index) }
    }

    pub fn resolve_type(&self, scope: Scope, written: &TypeRef) -> Type {
        let basics = self.basics(self.file(scope.file).language());
        let class = self.resolve_class(scope, written.name, written.args.len());
        let mut ty =
            Type::new(class, written.args.iter().map(|a| self.resolve_type(scope, a)).collect());
        for _ in 0..written.array_depth {
            ty = Type::new(basics.array, vec![ty]);
        }
        if written.nullable && self.has_trait(ty.class, Trait::Value) {
            ty = Type::new(basics.nullable, vec![ty]);
        }
        ty
    }

    /// What the simple or dotted `name`, with `arity` type arguments, means in `scope`.
    pub fn resolve_class(&self, scope: Scope, name: Name, arity: usize) -> Class {
        let file = self.file(scope.file);
        if let Some((container, last)) = name.rsplit_once('.') {
            return self.resolve_dotted(scope, container.into(), last.into(), arity);
        }
        if declares_variable(file, scope, name) {
            return Class::Variable(name);
        }
        let by_import = self.imports(file).find(|import| import.kind == ImportKind::Type(name));
        let visible = self.candidates(file.language(), name).filter_map(|class| {
            let visibility = self.visibility(scope, class, name)?;
            Some((
                (self.arity_differs(class, arity, file), visibility, self.distance(file, class)),
                class,
            ))
        });
        let mut best = visible.min_by_key(|&(rank, _)| rank);
        let to_beat = best.filter(|(rank, _)| !rank.0).map(|(rank, _)| rank.1);
        let to_beat = to_beat.into_iter().chain(by_import.map(|_| Visibility::Neighbour(0))).min();
        if let Some((visibility, class)) = self.compiled_class(scope, name, arity, to_beat) {
            best = Some(((false, visibility, usize::MAX), class));
        }
        match (best, by_import) {
            (Some(((_, Visibility::Nested(_), _), class)), _) | (Some((_, class)), None) => class,
            (_, Some(import)) => {
                self.qualified_class(file, import.path).unwrap_or(Class::Foreign(name))
            }
            (None, None) => Class::Foreign(name),
        }
    }

    /// The type of a binary that `name` means, if it is more plainly visible than `to_beat`.
    fn compiled_class(
        &self,
        scope: Scope,
        name: Name,
        arity: usize,
        to_beat: Option<Visibility>,
    ) -> Option<(Visibility, Class)> {
        let file = self.file(scope.file);
        let beats = |visibility: Visibility| to_beat.is_none_or(|it| visibility < it);
        let here = scope.ty.map(|ty| self.type_id(scope.file, ty));
        let around = std::iter::successors(here, |&ty| self[ty].outer).enumerate();
        let mut around = around.take_while(|&(level, _)| beats(Visibility::Nested(level)));
        let inherited = around.find_map(|(level, ty)| {
            Some((Visibility::Nested(level), self.compiled_nested(Class::Project(ty), name)?))
        });
        let in_namespace = || {
            let namespaces = self.namespaces(scope.file).iter();
            namespaces.take_while(|it| beats(it.visibility)).find_map(|namespace| {
                let class = match namespace.outer {
                    Some(outer) => self.library.class_nested(outer, name)?,
                    None => self.library.class_in(namespace.package?, name)?,
                };
                (!self.arity_differs(class, arity, file)).then_some((namespace.visibility, class))
            })
        };
        inherited.or_else(in_namespace)
    }

    fn compiled_nested(&self, outer: Class, name: Name) -> Option<Class> {
        self.lineage(outer).iter().find_map(|&above| self.library.class_nested(above, name))
    }

    /// The type `name` nested in `outer`, or in a supertype of it.
    pub(crate) fn nested_class(
        &self,
        language: Language,
        outer: Class,
        name: Name,
    ) -> Option<Class> {
        let found = self.candidates(language, name).find(|&class| match class {
            Class::Project(id) => {
                self[id].outer.is_some_and(|owner| self.is_subclass(outer, Class::Project(owner)))
            }
            Class::Library(id) => self.is_a(outer, &self.library.ty(id).namespace),
            _ => false,
        });
        found.or_else(|| self.compiled_nested(outer, name))
    }

    /// The first bound of a type parameter in `scope`, whose members a value of it has.
    pub(crate) fn bound_of(&self, scope: Scope, variable: Name) -> Option<Type> {
        let file = self.file(scope.file);
        let methods = std::iter::successors(scope.method, |&it| file[it].parent);
        let methods = methods.map(|it| (&file[it].type_params, &file[it].bounds));
        let types = std::iter::successors(scope.ty, |&it| file[it].outer);
        let mut around = methods.chain(types.map(|it| (&file[it].type_params, &file[it].bounds)));
        let (_, bounds) = around.find(|(names, _)| names.contains(&variable))?;
        bounds
            .iter()
            .find(|(name, _)| *name == variable)
            .map(|(_, it)| self.resolve_type(scope, it))
    }

    /// The classes whose static member `name` needs no qualifier in `file`.
    pub(crate) fn static_imports(&self, file: FileId, name: Name) -> impl Iterator<Item = Class> {
        let file = self.file(file);
        let brings = move |import: &&Import| {
            import.kind == ImportKind::StaticAll || import.kind == ImportKind::StaticMember(name)
        };
        self.imports(file)
            .filter(brings)
            .filter_map(|import| self.qualified_class(file, import.path))
    }

    fn resolve_dotted(&self, scope: Scope, container: Name, name: Name, arity: usize) -> Class {
        let file = self.file(scope.file);
        let within = |class: &Class| {
            let rest = self.container(*class).strip_suffix(container.as_str());
            rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        let outer = self.resolve_class(scope, container, 0);
        let nested = self.nested_class(file.language(), outer, name);
        let by_suffix = || {
            let rank = |&class: &Class| {
                (self.arity_differs(class, arity, file), self.distance(file, class))
            };
            self.candidates(file.language(), name).filter(within).min_by_key(rank)
        };
        let compiled =
            || self.library.class_in(self.library.package(file.language(), container)?, name);
        nested.or_else(by_suffix).or_else(compiled).unwrap_or(Class::Foreign(name))
    }

    fn qualified_class(&self, file: &File, path: Name) -> Option<Class> {
        let (container, name) = path.rsplit_once('.').unwrap_or(("", &path));
        let matching = self.candidates(file.language(), name.into());
        let matching = matching.filter(|&c| self.container(c) == container);
        let nearest = matching.min_by_key(|&c| self.distance(file, c));
        nearest.or_else(|| self.library.class(file.language(), &path))
    }

    fn candidates(&self, language: Language, name: Name) -> impl Iterator<Item = Class> {
        let own = self.named.get(&(language, name)).into_iter().flatten();
        let described = self.library.named(language, name).iter();
        own.map(|&id| Class::Project(id)).chain(described.map(|&id| Class::Library(id)))
    }

    pub(super) fn imports<'a>(&'a self, file: &'a File) -> impl Iterator<Item = &'a Import> {
        let has_global = Dialect::of(file.language()).has_global_imports;
        let id = has_global.then(|| self.paths.get(file.path())).flatten();
        file.imports.iter().chain(id.map_or(&[][..], |&id| self.global_imports.of_file(id)))
    }

    /// The qualified name of the namespace or type that holds `class`.
    fn container(&self, class: Class) -> &'static str {
        match class {
            Class::Project(id) => {
                self[id].qualified.as_str().rsplit_once('.').map_or("", |(c, _)| c)
            }
            Class::Library(id) => self.library.ty(id).namespace.as_str(),
            _ => "",
        }
    }

    fn visibility(&self, scope: Scope, class: Class, name: Name) -> Option<Visibility> {
        let (file, container) = (self.file(scope.file), self.container(class));
        let here = scope.ty.map(|ty| self.type_id(scope.file, ty));
        let mut around = std::iter::successors(here, |&ty| self[ty].outer);
        let outer = match class {
            Class::Library(id)
                if self.library.ty(id).alias == Some(name) || container.is_empty() =>
            {
                return Some(Visibility::Nested(0));
            }
            Class::Library(id) => self
                .library
                .find(file.language(), self.library.ty(id).namespace)
                .map(Class::Library),
            Class::Project(id) => self[id].outer.map(Class::Project),
            _ => None,
        };
        if let Some(outer) = outer {
            let inherits = |ty: TypeId| self.is_subclass(Class::Project(ty), outer);
            if let Some(level) = around.position(inherits) {
                return Some(Visibility::Nested(level));
            }
        } else if let Some(rest) =
            scope.ty.and_then(|ty| file[ty].namespace.as_str().strip_prefix(container))
        {
            let encloses = container.is_empty() || rest.starts_with('.');
            if rest.is_empty() || (encloses && Dialect::of(file.language()).namespaces_nest) {
                return Some(Visibility::Neighbour(rest.len()));
            }
        }
        let opens_container = |import: &Import| {
            import.path == container
                && match import.kind {
                    ImportKind::Namespace | ImportKind::StaticAll => true,
                    ImportKind::StaticMember(member) => member == name,
                    ImportKind::Type(_) => false,
                }
        };
        if self.imports(file).any(opens_container) {
            return Some(Visibility::Imported);
        }
        let mut implicit = self.namespaces(scope.file).iter().rev();
        implicit
            .find(|it| it.visibility == Visibility::Implicit && it.name == container)
            .map(|it| it.visibility)
    }

    /// C# tells `Task` from `Task<T>`; Java has raw types.
    fn arity_differs(&self, class: Class, arity: usize, from: &File) -> bool {
        Dialect::of(from.language()).overloads_types
            && match class {
                Class::Project(id) => self.type_decl(id).type_params.len() != arity,
                Class::Library(id) => {
                    arity > self.library.ty(id).params.len()
                        && self.library.binary(class).is_none_or(|it| !it.has_arity(arity))
                }
                Class::Compiled(id) => !self.library.compiled_type(id).has_arity(arity),
                _ => false,
            }
    }

    /// Of two modules that declare the same name, the one nearer in the tree is meant.
    fn distance(&self, from: &File, class: Class) -> usize {
        let Class::Project(id) = class else { return usize::MAX };
        let other = self.file(self[id].parts[0].0).path();
        from.path().len()
            - from.path().bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count()
    }
}

fn declares_variable(file: &File, scope: Scope, name: Name) -> bool {
    let mut methods = std::iter::successors(scope.method, |&method| file[method].parent);
    let mut types = std::iter::successors(scope.ty, |&ty| file[ty].outer);
    methods.any(|method| file[method].type_params.contains(&name))
        || types.any(|ty| file[ty].type_params.contains(&name))
}
