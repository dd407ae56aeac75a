//! Facts about types that the project uses but does not declare.

#[cfg(test)]
mod binary_tests;
#[cfg(test)]
mod builtin_tests;
mod compiled;
mod facts;
mod load;
mod nulls;
mod roles;
mod speed;

use std::sync::Arc;

use restitch_core::Language;
use restitch_ir::{Annotation, Import, Name};
use restitch_signatures::{Binary, Classpath};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use compiled::Compiled;
pub(crate) use compiled::PackageId;
pub(crate) use facts::Traits;
pub use facts::{Convention, Fact, Operand, Trait};
pub use load::LibraryError;
pub(crate) use nulls::NullFact;
use nulls::NullFacts;
pub use roles::Role;
use roles::Roles;
pub use speed::SpeedList;

use crate::{Class, LibraryMemberId, LibraryTypeId, Type};

const BUILTIN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/library.rs"));

#[derive(Debug, Clone, Default)]
pub struct Library {
    types: Vec<LibraryType>,
    members: Vec<LibraryMember>,
    /// By simple name and by alias.
    named: FxHashMap<(Language, Name), SmallVec<[LibraryTypeId; 2]>>,
    qualified: FxHashMap<(Language, Name), LibraryTypeId>,
    /// Most specific first.
    overloads: FxHashMap<(LibraryTypeId, Name), SmallVec<[LibraryMemberId; 2]>>,
    conventions: FxHashMap<Convention, Vec<String>>,
    roles: Roles,
    nulls: NullFacts,
    speed: FxHashMap<(Language, SpeedList), Vec<Name>>,
    /// The names of the members that take, release or ask for a lock.
    lock_operations: FxHashSet<Name>,
    compiled: Compiled,
    /// The folder of each .NET project, and what its build imports.
    modules: Vec<(String, Vec<Import>)>,
}

#[derive(Debug, Clone)]
pub struct LibraryType {
    pub name: Name,
    pub qualified: Name,
    /// The package or namespace; for a nested type, the type around it.
    pub namespace: Name,
    /// A keyword that stands for it everywhere, such as C#'s `string`.
    pub alias: Option<Name>,
    /// For a type without a binary: the checked exception of its `close`; empty for none.
    pub close_throws: Option<Name>,
    /// For a type without a binary: all static methods that a Java variable of it can call.
    pub statics: Option<Vec<Name>>,
    pub(crate) params: Vec<Name>,
    language: Language,
    /// As the facts give them, without those of the binary and those inherited.
    extends: Vec<Type>,
    traits: Traits,
}

#[derive(Debug, Clone)]
pub struct LibraryMember {
    pub owner: LibraryTypeId,
    /// `new` for a constructor, `this[]` for an indexer.
    pub name: Name,
    pub facts: Vec<Fact>,
    pub(crate) selector: Selector,
    pub(crate) returns: Type,
}

/// Which overloads an entry describes.
#[derive(Debug, Clone)]
pub(crate) struct Selector {
    /// The classes of the first arguments; `Unknown` matches any.
    pub(crate) leading: Vec<Class>,
    /// The first argument is a string literal that starts with this.
    pub(crate) prefix: Option<Name>,
    /// The argument at this position is a constant or enum member of this name.
    pub(crate) constant: Option<(usize, Name)>,
    pub(crate) arity: Option<usize>,
}

impl Library {
    pub fn builtin() -> Self {
        let compiled = Compiled::new(Arc::new(Classpath::with_builtin(Vec::new())), 0);
        let mut library = Self { compiled, ..Self::default() };
        library.load(BUILTIN).unwrap_or_else(|error| panic!("built-in library facts: {error}"));
        library
    }

    /// Puts a project's own binaries before the built-in index. `modules` holds the folder of each
    /// .NET project, and what its build imports into every file.
    pub fn add_build(&mut self, binaries: Vec<Binary>, modules: Vec<(String, Vec<Import>)>) {
        self.modules = modules;
        if !binaries.is_empty() {
            self.compiled =
                Compiled::new(Arc::new(Classpath::with_builtin(binaries)), self.types.len());
        }
    }

    pub(crate) fn modules(&self) -> &[(String, Vec<Import>)] {
        &self.modules
    }

    /// Adds a user's facts, which win over earlier ones. `origin` names the file in errors.
    pub fn extend(&mut self, origin: &str, toml: &str) -> Result<(), LibraryError> {
        let mut extended = self.clone();
        extended.load(&[(origin, toml)])?;
        *self = extended;
        Ok(())
    }

    pub fn ty(&self, id: LibraryTypeId) -> &LibraryType {
        &self.types[id.0 as usize]
    }

    pub fn member(&self, id: LibraryMemberId) -> &LibraryMember {
        &self.members[id.0 as usize]
    }

    /// What the type itself declares, without what it inherits.
    pub fn members_of(&self, owner: LibraryTypeId) -> impl Iterator<Item = &LibraryMember> {
        self.members.iter().filter(move |member| member.owner == owner)
    }

    /// By its qualified name, such as `java.util.Map`.
    pub fn find(&self, language: Language, qualified: Name) -> Option<LibraryTypeId> {
        self.qualified.get(&(language, qualified)).copied()
    }

    /// Whether the first word of `method`, as `read` in `readAll` or `ReadAll`, follows it.
    pub fn follows(&self, convention: Convention, method: &str) -> bool {
        words(method).next().is_some_and(|word| self.names(convention, word))
    }

    /// Whether any word of `method` follows it, as `Assert` does in `DebugAssert`.
    pub fn mentions(&self, convention: Convention, method: &str) -> bool {
        words(method).any(|word| self.names(convention, word))
    }

    /// Whether it lists this whole name.
    pub fn names(&self, convention: Convention, name: &str) -> bool {
        self.words_of(convention).any(|word| word.eq_ignore_ascii_case(name))
    }

    pub(crate) fn starts_like(&self, convention: Convention, name: &str) -> bool {
        self.words_of(convention).any(|word| name.starts_with(word))
    }

    pub(crate) fn ends_like(&self, convention: Convention, name: &str) -> bool {
        self.words_of(convention).any(|word| name.ends_with(word))
    }

    fn words_of(&self, convention: Convention) -> impl Iterator<Item = &str> {
        self.conventions.get(&convention).into_iter().flatten().map(String::as_str)
    }

    /// Whether the `[threads]` table gives `role` to the method or type of this simple name.
    pub fn lists(&self, language: Language, role: Role, name: &str) -> bool {
        self.roles.methods(language, role).iter().any(|listed| listed == name)
    }

    /// The same where the list holds patterns such as `*lock*`.
    pub fn suggests(&self, language: Language, role: Role, name: &str) -> bool {
        self.roles.has_method(language, role, name)
    }

    /// The same for an annotation.
    pub fn lists_annotation(&self, language: Language, role: Role, given: &Annotation) -> bool {
        self.roles.annotation(language, role, std::slice::from_ref(given)).is_some()
    }

    pub(crate) fn names_lock_operation(&self, name: Name) -> bool {
        self.lock_operations.contains(&name)
    }

    pub(crate) fn nulls(&self) -> &NullFacts {
        &self.nulls
    }

    pub(crate) fn roles(&self) -> &Roles {
        &self.roles
    }

    /// Whether a described type of this simple name has one of these traits.
    pub(crate) fn names_type_with(&self, language: Language, name: Name, any: &[Trait]) -> bool {
        let mut traits =
            self.named(language, name).iter().map(|&id| self.traits(Class::Library(id)));
        traits.any(|traits| any.iter().any(|&it| traits.has(it)))
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = &LibraryMember> {
        self.members.iter()
    }

    pub(crate) fn named(&self, language: Language, name: Name) -> &[LibraryTypeId] {
        self.named.get(&(language, name)).map_or(&[], |ids| ids)
    }

    pub fn overloads(&self, owner: LibraryTypeId, name: Name) -> &[LibraryMemberId] {
        self.overloads.get(&(owner, name)).map_or(&[], |ids| ids)
    }
}

/// Each starts at a character that is no lower-case letter.
fn words(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches('_');
        let later = rest.char_indices().skip(1).find(|(_, letter)| !letter.is_lowercase());
        let word;
        (word, rest) = rest.split_at(later.map_or(rest.len(), |(at, _)| at));
        (!word.is_empty()).then_some(word)
    })
}

impl LibraryMember {
    pub fn has(&self, fact: Fact) -> bool {
        self.facts.contains(&fact)
    }

    pub fn result_class(&self) -> Class {
        self.returns.class
    }
}
