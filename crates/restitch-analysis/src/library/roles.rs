//! The `[threads]` table: names that tell when code runs, and on how many threads.

use restitch_core::Language;
use restitch_ir::{Annotation, Name};
use rustc_hash::FxHashMap;
use serde::Deserialize;

/// Endings that do not change what a method is for, as in `startInternal` and `DisposeAsync`.
const NEUTRAL_ENDINGS: [&str; 4] = ["", "internal", "async", "core"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// A class whose one instance serves many threads.
    Shared,
    /// One that takes that claim back, or leaves locking to its container.
    Unshared,
    /// A method that makes the class which it is given a shared one.
    RegistersSingleton,
    /// A method that runs while no other thread uses the object.
    Setup,
    /// A method that ends the life of the object.
    Teardown,
    /// A method of a collection that runs no code of its contents, but to hash or order a key.
    Shallow,
    /// A member of a collection whose result goes on reading it.
    LiveView,
    /// An annotation or interface that brings no code, state or serial form.
    Transparent,
    /// An interface without code, which lets the platform copy or store an object.
    Marker,
    /// A method that reads or copies fields which it does not name in code.
    Reflects,
    /// A method that collections call, also while they hold a lock.
    CalledBack,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Roles {
    annotations: FxHashMap<(Language, Role), Vec<Name>>,
    methods: FxHashMap<(Language, Role), Vec<Name>>,
}

impl Roles {
    pub(super) fn add(
        &mut self,
        language: Language,
        role: Role,
        entry: &str,
    ) -> Result<(), String> {
        let (names, name) = match (entry.strip_prefix('@'), role) {
            (None, Role::Shared | Role::Unshared) => {
                return Err(format!("in [threads]: write the annotation `{entry}` as `@{entry}`"));
            }
            (Some(_), Role::RegistersSingleton) => {
                return Err(format!("in [threads]: `{entry}` must be the name of a method"));
            }
            (Some(name), _) => (&mut self.annotations, name),
            (None, _) => (&mut self.methods, entry),
        };
        let simple = name.rsplit('.').next().unwrap_or(name);
        names.entry((language, role)).or_default().push(simple.into());
        Ok(())
    }

    pub(crate) fn annotation<'a>(
        &self,
        language: Language,
        role: Role,
        annotations: &'a [Annotation],
    ) -> Option<&'a Annotation> {
        let names = self.annotations.get(&(language, role))?;
        annotations.iter().find(|annotation| names.contains(&annotation.name))
    }

    pub(crate) fn methods(&self, language: Language, role: Role) -> &[Name] {
        self.methods.get(&(language, role)).map_or(&[], |names| names)
    }

    pub(crate) fn has_method(&self, language: Language, role: Role, method: &str) -> bool {
        self.methods(language, role).iter().any(|entry| matches(entry, method))
    }
}

/// `init*` stands for the names whose first word is `init`.
fn matches(entry: &str, method: &str) -> bool {
    let stem = entry.trim_end_matches('*');
    let Some((start, rest)) = method.split_at_checked(stem.len()) else { return false };
    start.eq_ignore_ascii_case(stem)
        && match entry.ends_with('*') {
            true => !rest.starts_with(char::is_lowercase),
            false => NEUTRAL_ENDINGS.iter().any(|ending| rest.eq_ignore_ascii_case(ending)),
        }
}
