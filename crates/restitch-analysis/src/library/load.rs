//! Reads library facts from TOML.

use std::collections::BTreeMap;

use restitch_core::Language;
use restitch_ir::Name;
use serde::Deserialize;

use super::{
    Convention, Fact, Library, LibraryMember, LibraryType, Role, Selector, SpeedList, Trait, Traits,
};
use crate::{Class, LibraryMemberId, LibraryTypeId, Type};

const FORMAT_VERSION: u32 = 1;

/// Type variables that stand for a part of the call, not of the receiver.
const CALL_VARIABLES: [&str; 4] = ["R", "A0", "E0", "Self"];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct LibraryError {
    origin: String,
    problem: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    version: u32,
    language: Language,
    #[serde(default)]
    conventions: BTreeMap<Convention, Vec<String>>,
    #[serde(default)]
    threads: BTreeMap<Role, Vec<String>>,
    #[serde(default)]
    speed: BTreeMap<SpeedList, Vec<String>>,
    #[serde(default)]
    nulls: BTreeMap<String, BTreeMap<super::NullFact, Vec<String>>>,
    #[serde(default)]
    types: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    extends: Vec<String>,
    #[serde(default)]
    traits: Vec<Trait>,
    alias: Option<String>,
    statics: Option<Vec<String>>,
    #[serde(rename = "close-throws")]
    close_throws: Option<String>,
    #[serde(flatten)]
    members: BTreeMap<String, String>,
}

impl Library {
    pub(super) fn load(&mut self, files: &[(&str, &str)]) -> Result<(), LibraryError> {
        let mut declared = Vec::new();
        for &(origin, text) in files {
            let document =
                read(text).map_err(|problem| LibraryError { origin: origin.into(), problem })?;
            for (convention, words) in document.conventions {
                self.conventions.entry(convention).or_default().extend(words);
            }
            for (role, entries) in document.threads {
                let add = |entry: &String| self.roles.add(document.language, role, entry);
                let added = entries.iter().try_for_each(add);
                added.map_err(|problem| LibraryError { origin: origin.into(), problem })?;
            }
            for (list, names) in document.speed {
                let known = self.speed.entry((document.language, list)).or_default();
                known.extend(names.iter().map(|name| Name::from(name)));
            }
            for (owner, facts) in document.nulls {
                for (fact, patterns) in facts {
                    let add = |it: &String| self.nulls.add(document.language, &owner, fact, it);
                    let added = patterns.iter().try_for_each(add);
                    added.map_err(|problem| LibraryError { origin: origin.into(), problem })?;
                }
            }
            for (heading, entry) in document.types {
                let id = self.declare(document.language, &heading, entry.alias.as_deref());
                declared.push((origin, document.language, id, entry));
            }
        }
        // Entries refer to each other in any order, so all are declared before any is read.
        for (origin, language, id, entry) in declared {
            self.describe(language, id, &entry).map_err(|problem| LibraryError {
                origin: origin.into(),
                problem: format!("in {}: {problem}", self.ty(id).qualified),
            })?;
        }
        self.compiled = self.compiled.for_types(self.types.len());
        Ok(())
    }

    fn declare(&mut self, language: Language, heading: &str, alias: Option<&str>) -> LibraryTypeId {
        let (qualified, params) = split_arguments(heading, '<', '>');
        if let Some(known) = self.find(language, qualified.into()) {
            return known;
        }
        let id = LibraryTypeId(self.types.len() as u32);
        let (namespace, name) = qualified.rsplit_once('.').unwrap_or(("", qualified));
        self.types.push(LibraryType {
            name: name.into(),
            qualified: qualified.into(),
            namespace: namespace.into(),
            alias: alias.map(Name::from),
            close_throws: None,
            statics: None,
            params: params.into_iter().map(Name::from).collect(),
            language,
            extends: Vec::new(),
            traits: Traits::default(),
        });
        self.qualified.insert((language, qualified.into()), id);
        for name in [name].into_iter().chain(alias) {
            self.named.entry((language, name.into())).or_default().push(id);
        }
        id
    }

    fn describe(
        &mut self,
        language: Language,
        id: LibraryTypeId,
        entry: &Entry,
    ) -> Result<(), String> {
        let supertypes: Vec<_> =
            entry.extends.iter().map(|t| self.read_type(language, id, t)).collect();
        let ty = &mut self.types[id.0 as usize];
        ty.extends.extend(supertypes);
        ty.close_throws = entry.close_throws.as_deref().map(Name::from).or(ty.close_throws);
        if let Some(names) = &entry.statics {
            ty.statics.get_or_insert_default().extend(names.iter().map(|name| Name::from(name)));
        }
        ty.traits = entry.traits.iter().fold(ty.traits, |traits, &added| traits.with(added));
        for (patterns, description) in &entry.members {
            let (returns, facts) = description.split_once(':').unwrap_or((description, ""));
            if Fact::parse(returns.trim()).is_some() {
                return Err(format!(
                    "`{patterns}` needs a colon before its facts: \": {description}\""
                ));
            }
            let returns = self.read_type(language, id, returns);
            let facts = facts.split([',', ' ']).filter(|word| !word.is_empty()).map(|word| {
                Fact::parse(word)
                    .ok_or_else(|| format!("`{patterns}` has the unknown fact `{word}`"))
            });
            let facts = facts.collect::<Result<Vec<_>, _>>()?;
            for pattern in patterns.split('|') {
                let (name, selector) = self.read_pattern(language, id, pattern.trim())?;
                let (facts, returns) = (facts.clone(), returns.clone());
                self.add_member(LibraryMember { owner: id, name, facts, selector, returns });
            }
        }
        Ok(())
    }

    fn read_pattern(
        &self,
        language: Language,
        owner: LibraryTypeId,
        pattern: &str,
    ) -> Result<(Name, Selector), String> {
        let (signature, arity) = split_arity(pattern)?;
        let (name, leading) = split_arguments(signature, '(', ')');
        let prefix = leading.first().and_then(|first| first.strip_prefix('\'')?.strip_suffix("*'"));
        let mut constants = leading.iter().enumerate();
        let constant =
            constants.find_map(|(at, it)| Some((at, it.trim().strip_prefix('.')?.into())));
        let types =
            leading.iter().map(|it| if it.trim().starts_with(['\'', '.']) { "_" } else { it });
        let leading = types.map(|ty| self.read_type(language, owner, ty).class).collect();
        Ok((name.into(), Selector { leading, prefix: prefix.map(Name::from), constant, arity }))
    }

    fn add_member(&mut self, member: LibraryMember) {
        use Fact::{Holds, Locks, ReadLocks, Unlocks};
        if member
            .facts
            .iter()
            .any(|it| matches!(it, Locks(_) | ReadLocks(_) | Unlocks(_) | Holds(_)))
        {
            self.lock_operations.insert(member.name);
        }
        let overloads = self.overloads.entry((member.owner, member.name)).or_default();
        overloads.insert(0, LibraryMemberId(self.members.len() as u32));
        self.members.push(member);
        overloads.sort_by_key(|id| {
            let selector = &self.members[id.0 as usize].selector;
            std::cmp::Reverse((
                selector.prefix.is_some() || selector.constant.is_some(),
                selector.leading.len(),
                selector.arity.is_some(),
            ))
        });
    }

    fn read_type(&self, language: Language, owner: LibraryTypeId, text: &str) -> Type {
        let text = text.trim();
        if let Some(element) = text.strip_suffix("[]") {
            let array = self.read_type(language, owner, "[]array").class;
            return Type::new(array, vec![self.read_type(language, owner, element)]);
        }
        let (name, args) = split_arguments(text, '<', '>');
        let (name, owner_type) = (Name::from(name), self.ty(owner));
        let class = if name.is_empty() || name == "_" {
            Class::Unknown
        } else if owner_type.params.contains(&name) || CALL_VARIABLES.contains(&name.as_str()) {
            Class::Variable(name)
        } else {
            let named = self.named(language, name);
            let beside = named.iter().find(|&&id| self.ty(id).namespace == owner_type.namespace);
            let found = beside.or(named.first()).copied().or_else(|| self.find(language, name));
            found.map_or(Class::Foreign(name), Class::Library)
        };
        Type::new(class, args.iter().map(|arg| self.read_type(language, owner, arg)).collect())
    }
}

fn read(text: &str) -> Result<Document, String> {
    let document: Document = toml::from_str(text).map_err(|error| error.to_string())?;
    if document.version != FORMAT_VERSION {
        return Err(format!(
            "it has format version {}, and this restitch reads version {FORMAT_VERSION}",
            document.version
        ));
    }
    Ok(document)
}

/// `name/2` selects the overloads with two arguments.
pub(super) fn split_arity(pattern: &str) -> Result<(&str, Option<usize>), String> {
    let Some((signature, count)) = pattern.split_once('/') else { return Ok((pattern, None)) };
    let count = count.parse().map_err(|_| format!("`{pattern}` needs a count after `/`"))?;
    Ok((signature, Some(count)))
}

/// Splits `Map<K, List<V>>` into `Map` and its two arguments.
fn split_arguments(text: &str, open: char, close: char) -> (&str, Vec<&str>) {
    let Some((name, list)) = text.strip_suffix(close).and_then(|rest| rest.split_once(open)) else {
        return (text, Vec::new());
    };
    let mut depth = 0;
    let outer_comma = |letter| {
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        letter == ',' && depth == 0
    };
    (name, list.split(outer_comma).map(str::trim).filter(|part| !part.is_empty()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(toml: &str) -> String {
        Library::default().extend("mine.toml", toml).unwrap_err().to_string()
    }

    #[test]
    fn names_the_file_the_type_and_the_mistake() {
        let header = "version = 1\nlanguage = 'java'\n[types.'a.B']\n";
        assert_eq!(
            problem(&format!("{header}open = 'B: open'")),
            "mine.toml: in a.B: `open` has the unknown fact `open`"
        );
        assert!(problem(&format!("{header}open = 'opens'")).contains("needs a colon"));
        assert!(problem("version = 1\nlanguage = 'java'\nthreads.shared = ['A']").contains("`@A`"));
        assert!(problem("version = 2\nlanguage = 'java'").contains("format version 2"));
    }

    #[test]
    fn builtin_facts_name_only_types_that_are_known() {
        fn foreign(ty: &Type, found: &mut Vec<Name>) {
            if let Class::Foreign(name) = ty.class {
                found.push(name);
            }
            ty.args().iter().for_each(|arg| foreign(arg, found));
        }
        let (library, mut found) = (Library::builtin(), Vec::new());
        for ty in &library.types {
            ty.extends.iter().for_each(|it| foreign(&library.link(ty.language, it), &mut found));
        }
        for member in &library.members {
            let leading = member.selector.leading.iter().map(|&class| Type::from(class));
            for ty in leading.chain([member.returns.clone()]) {
                foreign(&library.link(library.ty(member.owner).language, &ty), &mut found);
            }
        }
        assert_eq!(found, Vec::<Name>::new());
    }
}
