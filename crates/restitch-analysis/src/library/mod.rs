//! Facts about types that the project uses but does not declare.

#[cfg(test)]
mod builtin_tests;
mod facts;
mod load;

use restitch_core::Language;
use restitch_ir::Name;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub(crate) use facts::Traits;
pub use facts::{Convention, Fact, Operand, Trait};
pub use load::LibraryError;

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
    conventions: FxHashSet<(Convention, String)>,
}

#[derive(Debug, Clone)]
pub struct LibraryType {
    pub name: Name,
    pub qualified: Name,
    /// The package or namespace; for a nested type, the type around it.
    pub namespace: Name,
    /// A keyword that stands for it everywhere, such as C#'s `string`.
    pub alias: Option<Name>,
    pub(crate) params: Vec<Name>,
    pub(crate) supertypes: Vec<Type>,
    pub(crate) lineage: Vec<Class>,
    pub(crate) traits: Traits,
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
    pub(crate) arity: Option<usize>,
}

impl Library {
    pub fn builtin() -> Self {
        let mut library = Self::default();
        library.load(BUILTIN).unwrap_or_else(|error| panic!("built-in library facts: {error}"));
        library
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
        let method = method.trim_start_matches('_');
        let later = method.char_indices().skip(1).find(|(_, letter)| !letter.is_lowercase());
        let word = &method[..later.map_or(method.len(), |(at, _)| at)];
        self.conventions.contains(&(convention, word.to_lowercase()))
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &LibraryType> {
        self.types.iter()
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = &LibraryMember> {
        self.members.iter()
    }

    pub(crate) fn named(&self, language: Language, name: Name) -> &[LibraryTypeId] {
        self.named.get(&(language, name)).map_or(&[], |ids| ids)
    }

    pub(crate) fn overloads(&self, owner: LibraryTypeId, name: Name) -> &[LibraryMemberId] {
        self.overloads.get(&(owner, name)).map_or(&[], |ids| ids)
    }
}

impl LibraryMember {
    pub fn has(&self, fact: Fact) -> bool {
        self.facts.contains(&fact)
    }
}
