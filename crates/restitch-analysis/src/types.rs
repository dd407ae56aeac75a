use std::sync::Arc;

use restitch_ir::Name;
use serde::{Deserialize, Serialize};

use crate::{CompiledId, LibraryTypeId, TypeId};

/// Supertypes past this many are unknown.
const MAX_LINEAGE: usize = 256;

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Class {
    #[default]
    Unknown,
    Project(TypeId),
    /// One that the library facts list. Also primitives, and arrays, whose one argument is the element.
    Library(LibraryTypeId),
    /// One that only a binary declares: its members and supertypes are known, but not what it does.
    Compiled(CompiledId),
    /// A type parameter.
    Variable(Name),
    /// Named in the source, and declared nowhere that is known.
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

    /// Whether its class, or that of any argument at any depth, passes `test`.
    pub(crate) fn any_class(&self, test: &dyn Fn(Class) -> bool) -> bool {
        test(self.class) || self.args().iter().any(|arg| arg.any_class(test))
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

/// `class` and all above it, each before its own supertypes, and once even if they form a cycle.
pub(crate) fn lineage<'a>(class: Class, supertypes: impl Fn(Class) -> &'a [Type]) -> Vec<Class> {
    let (mut seen, mut finished) = (vec![class], Vec::new());
    let mut path = vec![(class, supertypes(class).iter())];
    while let Some((current, above)) = path.last_mut() {
        match above.rfind(|it| !seen.contains(&it.class)) {
            Some(_) if seen.len() > MAX_LINEAGE => {
                seen.push(Class::Unknown);
                return seen;
            }
            Some(next) => {
                seen.push(next.class);
                path.push((next.class, supertypes(next.class).iter()));
            }
            None => {
                finished.push(*current);
                path.pop();
            }
        }
    }
    finished.reverse();
    finished
}
