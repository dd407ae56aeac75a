//! The same method in two versions of a file.

use restitch_core::{Kind, TextRange};
use restitch_ir::{File, MethodDecl, MethodIdx, MethodKind, Name};
use restitch_knowledge::{Entry, FullEntry, Provenance, code_words};

use crate::Repository;
use crate::history::Commit;

/// A longer method is no example of anything.
const MOST_BYTES: u32 = 20_000;

#[derive(Clone, Copy)]
pub(crate) struct Pair<'a> {
    pub(crate) before: &'a File,
    pub(crate) after: &'a File,
    pub(crate) old: MethodIdx,
    pub(crate) new: MethodIdx,
}

struct Method<'a> {
    index: MethodIdx,
    name: (Name, Name, MethodKind),
    parameters: Vec<&'a str>,
}

impl<'a> Pair<'a> {
    /// Each method whose code differs.
    pub(crate) fn changed(before: &'a File, after: &'a File) -> Vec<Self> {
        let differs = |pair: &Self| {
            let [old, new] = pair.texts();
            old != new && code_words(before.language(), old) != code_words(after.language(), new)
        };
        Self::all(before, after).into_iter().filter(differs).collect()
    }

    /// The method around `place` in `before`, changed or not.
    pub(crate) fn around(before: &'a File, after: &'a File, place: TextRange) -> Option<Self> {
        Self::all(before, after).into_iter().find(|pair| before[pair.old].range.contains(place))
    }

    pub(crate) fn texts(&self) -> [&'a str; 2] {
        [(self.before, self.old), (self.after, self.new)]
            .map(|(file, method)| file.source.slice(extent(file, method)))
    }

    /// With no rule or message yet, and placed at the method's start.
    pub(crate) fn entry(&self, repository: &Repository, commit: &Commit, kind: Kind) -> FullEntry {
        let ([before, after], file) = (self.texts(), self.before);
        let line = file.source.line_of(extent(file, self.old).start);
        let entry = Entry {
            language: file.language(),
            kind,
            rule: String::new(),
            project: repository.project.to_owned(),
            origin: commit.id.clone(),
            message: String::new(),
            before: before.to_owned(),
            after: after.to_owned(),
        };
        let provenance = Provenance {
            file: file.path().to_owned(),
            line,
            method: file.scope_name(file[self.old].range),
            method_line: line,
            commit: commit.id.clone(),
            title: commit.title.clone(),
            parent: Some(commit.parent.clone()),
            file_before: file.source.text().to_owned(),
            file_after: self.after.source.text().to_owned(),
            ..Provenance::default()
        };
        FullEntry { entry, own: repository.own, provenance: Some(provenance) }
    }

    fn all(before: &'a File, after: &'a File) -> Vec<Self> {
        let (olds, news) = (methods(before), methods(after));
        let pair = |old: &Method| {
            Some(Self { before, after, old: old.index, new: successor(old, &olds, &news)? })
        };
        olds.iter().filter_map(pair).collect()
    }
}

/// An accessor means nothing without its property.
fn extent(file: &File, method: MethodIdx) -> TextRange {
    let mut fields = file.fields.iter().map(|(_, field)| field);
    let property = fields.find(|field| [field.getter, field.setter].contains(&Some(method)));
    property.map_or(file[method].range, |property| property.range)
}

/// By its signature; or by its name alone, if that is unique on both sides.
fn successor(old: &Method, before: &[Method], after: &[Method]) -> Option<MethodIdx> {
    let is_namesake = |other: &&Method| other.name == old.name;
    let namesakes: Vec<&Method> = after.iter().filter(is_namesake).collect();
    let same: Vec<&Method> =
        namesakes.iter().copied().filter(|new| new.parameters == old.parameters).collect();
    match (&same[..], &namesakes[..]) {
        ([only], _) => Some(only.index),
        ([], [only]) if before.iter().filter(is_namesake).count() == 1 => Some(only.index),
        _ => None,
    }
}

fn methods(file: &File) -> Vec<Method<'_>> {
    let is_wanted = |(_, method): &(MethodIdx, &MethodDecl)| {
        method.parent.is_none()
            && !matches!(method.kind, MethodKind::Initializer | MethodKind::Finalizer)
            && method.body.is_some()
            && !method.has_errors
            && method.range.len() <= MOST_BYTES
            && file[method.owner].declared_in.is_none()
    };
    let describe = |(index, method): (MethodIdx, &MethodDecl)| {
        let types = method.params.iter().filter_map(|param| file[param.local].ty.as_ref());
        Method {
            index,
            name: (file[method.owner].name, method.name, method.kind),
            parameters: types.map(|ty| file.source.slice(ty.range)).collect(),
        }
    };
    file.methods.iter().filter(is_wanted).map(describe).collect()
}
