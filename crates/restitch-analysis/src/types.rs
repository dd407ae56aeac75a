use std::sync::Arc;

use restitch_ir::Name;

use crate::{LibraryTypeId, TypeId};

/// Supertypes past this many are unknown.
const MAX_LINEAGE: usize = 256;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    #[default]
    Unknown,
    Project(TypeId),
    /// Also primitives, and arrays, whose one argument is the element.
    Library(LibraryTypeId),
    /// A type parameter.
    Variable(Name),
    /// Named in the source, but neither declared in the project nor described in the library.
    Foreign(Name),
}

/// A class with its type arguments, as far as they are known.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    args: Option<Arc<[Type]>>,
}

impl Type {
    pub const UNKNOWN: Self = Self { class: Class::Unknown, args: None };

    pub fn new(class: Class, args: Vec<Type>) -> Self {
        Self { class, args: (!args.is_empty()).then(|| args.into()) }
    }

    pub fn args(&self) -> &[Type] {
        self.args.as_deref().unwrap_or_default()
    }

    pub fn arg(&self, index: usize) -> Type {
        self.args().get(index).cloned().unwrap_or_default()
    }

    pub fn is_unknown(&self) -> bool {
        self.class == Class::Unknown
    }

    pub(crate) fn or_else(self, other: impl FnOnce() -> Type) -> Type {
        if self.is_unknown() { other() } else { self }
    }

    pub(crate) fn has_variables(&self) -> bool {
        matches!(self.class, Class::Variable(_)) || self.args().iter().any(Type::has_variables)
    }

    pub(crate) fn substitute(&self, value_of: &dyn Fn(Name) -> Type) -> Type {
        match self.class {
            Class::Variable(name) => value_of(name),
            _ if !self.has_variables() => self.clone(),
            class => Type::new(class, self.args().iter().map(|a| a.substitute(value_of)).collect()),
        }
    }
}

impl From<Class> for Type {
    fn from(class: Class) -> Self {
        Self { class, args: None }
    }
}

/// `class` and all above it, nearest first, each once even if the hierarchy has a cycle.
pub(crate) fn lineage<'a>(class: Class, supertypes: impl Fn(Class) -> &'a [Type]) -> Vec<Class> {
    let mut found = vec![class];
    let mut next = 0;
    while let Some(&current) = found.get(next) {
        if found.len() > MAX_LINEAGE {
            found.push(Class::Unknown);
            break;
        }
        for supertype in supertypes(current) {
            if !found.contains(&supertype.class) {
                found.push(supertype.class);
            }
        }
        next += 1;
    }
    found
}
