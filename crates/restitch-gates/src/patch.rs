use std::collections::{BTreeMap, BTreeSet};

use restitch_core::diff::edits_between;
use restitch_core::{Edit, EditError, Fix, Location, TextRange};
use restitch_engine::Engine;
use restitch_ir::File;

use crate::members::Members;

/// A fix cut down to the words that it changes, with the parts of the project that it touches.
#[derive(Debug, Clone)]
pub struct Patch {
    pub fix: Fix,
    parts: BTreeSet<Part>,
    only_annotates: bool,
}

/// Named as it stays while other patches move it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Part {
    pub(crate) file: String,
    /// A key of [`Members`]; `None` for all between them: imports, fields, new members.
    pub(crate) member: Option<String>,
}

impl Patch {
    pub fn new(engine: &Engine, fix: &Fix) -> Result<Self, EditError> {
        let (mut edits, mut parts) = (Vec::new(), BTreeSet::new());
        for same_file in fix.edits().chunk_by(|a, b| a.file == b.file) {
            let path = &same_file[0].file;
            let stray = || EditError::OutOfBounds(path.clone());
            let file = engine.file(path).ok_or_else(stray)?;
            for edit in same_file {
                for small in refine(file, edit).ok_or_else(stray)? {
                    let touched = touched(file, small.range);
                    parts.extend(
                        touched.into_iter().map(|member| Part { file: path.clone(), member }),
                    );
                    edits.push(small);
                }
            }
        }
        let only_annotates =
            edits.iter().all(|it| engine.file(&it.file).is_some_and(|file| annotates(file, it)));
        Ok(Self { fix: fix.with_edits(edits)?, parts, only_annotates })
    }

    /// Whether it does nothing but put `?` after types.
    pub fn only_annotates(&self) -> bool {
        self.only_annotates
    }

    /// Whether it edits the member around `location`, or, outside members, that file's outline.
    pub fn touches(&self, engine: &Engine, location: &Location) -> bool {
        let Some(file) = engine.file(&location.file) else { return false };
        let mut parts = touched(file, location.range).into_iter();
        parts.any(|member| self.parts.contains(&Part { file: location.file.clone(), member }))
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter()
    }
}

/// In `a?.b` and `a?[0]` it is an operator.
fn annotates(file: &File, edit: &Edit) -> bool {
    let after = file.source.text()[edit.range.end as usize..].trim_start();
    let is_operator = after.starts_with(['.', '[', '?']);
    edit.text.strip_prefix(file.source.slice(edit.range)) == Some("?") && !is_operator
}

/// Which of some numbered patches touch each part of the project.
#[derive(Default)]
pub struct Footprints {
    all: BTreeMap<Part, Vec<usize>>,
    /// Of those that do more than add `?`, which needs no name or import.
    code: BTreeSet<Part>,
}

impl Footprints {
    pub fn add(&mut self, number: usize, patch: &Patch) {
        patch.parts().for_each(|part| self.all.entry(part.clone()).or_default().push(number));
        self.code.extend(patch.parts().filter(|_| !patch.only_annotates).cloned());
    }

    /// Whether `patch` and one of these cannot be made blind to each other. Even edits that lie
    /// apart may pick the same fresh name, or add the same import.
    pub fn clash_with(&self, patch: &Patch) -> bool {
        patch.parts().any(|part| {
            if patch.only_annotates {
                self.code.contains(part)
            } else {
                self.all.contains_key(part)
            }
        })
    }

    /// Those that `patch`, made after they were applied, may rely on.
    pub fn needed_by<'a>(&'a self, patch: &'a Patch) -> impl Iterator<Item = usize> {
        let outlines = patch.fix.files().map(|path| Part { file: path.to_owned(), member: None });
        let parts = patch.parts().cloned().chain(outlines);
        parts.filter_map(|part| self.all.get(&part)).flatten().copied()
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

fn touched(file: &File, edit: TextRange) -> Vec<Option<String>> {
    let members = Members::of(file);
    let met = members.at(edit);
    let inside = met.clone().any(|it| it.range.start < edit.start && edit.end < it.range.end);
    met.map(|it| Some(it.key.clone())).chain((!inside).then_some(None)).collect()
}
