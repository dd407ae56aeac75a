use std::collections::BTreeSet;

use restitch_core::diff::edits_between;
use restitch_core::{Edit, EditError, Fix, Location, TextRange};
use restitch_ir::{File, MethodIdx};

use restitch_engine::Engine;

/// A fix cut down to the words that it changes, with the parts of the project that it touches.
#[derive(Debug, Clone)]
pub struct Patch {
    pub fix: Fix,
    parts: BTreeSet<Part>,
}

/// Named as it stays while other patches move it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Part {
    pub(crate) file: String,
    /// A key of [`members`]; `None` for all between them: imports, fields, new members.
    pub(crate) member: Option<String>,
}

impl Patch {
    pub fn new(engine: &Engine, fix: &Fix) -> Result<Self, EditError> {
        let (mut edits, mut parts) = (Vec::new(), BTreeSet::new());
        for same_file in fix.edits().chunk_by(|a, b| a.file == b.file) {
            let path = &same_file[0].file;
            let stray = || EditError::OutOfBounds(path.clone());
            let file = engine.file(path).ok_or_else(stray)?;
            let members = members(file);
            for edit in same_file {
                for small in refine(file, edit).ok_or_else(stray)? {
                    let touched = touched(file, &members, small.range);
                    parts.extend(
                        touched.into_iter().map(|member| Part { file: path.clone(), member }),
                    );
                    edits.push(small);
                }
            }
        }
        Ok(Self { fix: fix.with_edits(edits)?, parts })
    }

    /// Whether the two cannot be made blind to each other. Even edits that lie apart may pick the
    /// same fresh name, or add the same import.
    pub fn clashes_with(&self, other: &Self) -> bool {
        !self.parts.is_disjoint(&other.parts)
    }

    /// Whether this patch, made after `earlier` was applied, may rely on it.
    pub fn may_need(&self, earlier: &Self) -> bool {
        let declares_in =
            |path| earlier.parts.iter().any(|it| it.file == path && it.member.is_none());
        self.clashes_with(earlier) || self.fix.files().any(declares_in)
    }

    /// Whether it edits the member around `location`, or, outside members, that file's outline.
    pub fn touches(&self, engine: &Engine, location: &Location) -> bool {
        let Some(file) = engine.file(&location.file) else { return false };
        let mut parts = touched(file, &members(file), location.range).into_iter();
        parts.any(|member| self.parts.contains(&Part { file: location.file.clone(), member }))
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter()
    }
}

fn refine(file: &File, edit: &Edit) -> Option<Vec<Edit>> {
    let old = file.source.with_text(file.source.text().get(edit.range.as_usize())?.to_owned());
    let shift = |at: u32| edit.range.start + at;
    let placed = |small: Edit| Edit {
        range: TextRange::new(shift(small.range.start), shift(small.range.end)),
        ..small
    };
    Some(edits_between(&old, &edit.text).into_iter().map(placed).collect())
}

fn touched(file: &File, members: &[(String, MethodIdx)], edit: TextRange) -> Vec<Option<String>> {
    let ranges = members.iter().map(|(key, member)| (key, file[*member].range));
    let met = ranges.filter(|(_, range)| range.start <= edit.end && edit.start <= range.end);
    let inside = met.clone().any(|(_, range)| range.start < edit.start && edit.end < range.end);
    met.map(|(key, _)| Some(key.clone())).chain((!inside).then_some(None)).collect()
}

/// The methods, accessors and initialisers that lie in no other, each with a key that is unique
/// in the file and holds no position.
pub(crate) fn members(file: &File) -> Vec<(String, MethodIdx)> {
    let mut found: Vec<(String, MethodIdx)> = Vec::new();
    let mut taken = BTreeSet::new();
    for (id, method) in file.methods.iter().filter(|(_, method)| method.parent.is_none()) {
        let owners = std::iter::successors(Some(&file[method.owner]), |ty| Some(&file[ty.outer?]));
        if owners.clone().any(|owner| owner.declared_in.is_some()) {
            continue;
        }
        let owners: Vec<_> = owners.map(|owner| owner.name.as_str()).collect();
        let types = method.params.iter().filter_map(|param| file[param.local].ty.as_ref());
        let types: Vec<_> = types.map(|ty| ty.name.as_str()).collect();
        let mut key = format!("{owners:?}{:?}{}{types:?}", method.kind, method.name);
        while !taken.insert(key.clone()) {
            key.push('\'');
        }
        found.push((key, id));
    }
    found
}
