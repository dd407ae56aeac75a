//! The patches of one call, and the files that any choice of them makes.

use std::collections::BTreeMap;

use restitch_core::{Edit, Fix, Generator, Safety, SourceFile, TextRange, diff};

use crate::Error;

/// A whole file's new contents.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    /// Relative to the project's root, with `/`.
    pub path: String,
    /// None deletes the file.
    pub bytes: Option<Vec<u8>>,
}

impl FileChange {
    pub fn of(source: &SourceFile) -> Result<Self, Error> {
        let bytes = source.encode().map_err(|error| Error::patch(source.path(), error))?;
        Ok(Self { path: source.path().to_owned(), bytes: Some(bytes) })
    }

    pub fn of_fix(fix: &Fix, sources: &[&SourceFile]) -> Result<Vec<Self>, Error> {
        Patches::Fixes { fixes: &[fix], sources }.files(&[0])
    }
}

pub(crate) enum Patches<'a> {
    Fixes {
        fixes: &'a [&'a Fix],
        sources: &'a [&'a SourceFile],
    },
    /// One patch, with the text that each of its files had before.
    Files {
        files: &'a [FileChange],
        before: Vec<String>,
    },
}

/// A patched source file, and where in its new text each patch made a change.
pub(crate) struct Patched {
    pub(crate) source: SourceFile,
    pub(crate) changes: Vec<(usize, TextRange)>,
}

impl Patches<'_> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Fixes { fixes, .. } => fixes.len(),
            Self::Files { .. } => 1,
        }
    }

    /// The files as the `chosen` patches together leave them.
    pub(crate) fn files(&self, chosen: &[usize]) -> Result<Vec<FileChange>, Error> {
        match self {
            Self::Files { files, .. } if !chosen.is_empty() => Ok(files.to_vec()),
            _ => self.sources(chosen)?.iter().map(|file| FileChange::of(&file.source)).collect(),
        }
    }

    /// The Java and C# files among [`Self::files`].
    pub(crate) fn sources(&self, chosen: &[usize]) -> Result<Vec<Patched>, Error> {
        match self {
            Self::Fixes { fixes, sources } => {
                let mut by_file: BTreeMap<&str, Vec<(usize, &Edit)>> = BTreeMap::new();
                for &patch in chosen {
                    for edit in fixes[patch].edits() {
                        by_file.entry(&edit.file).or_default().push((patch, edit));
                    }
                }
                by_file.into_iter().map(|(path, edits)| edited(path, edits, sources)).collect()
            }
            Self::Files { .. } if chosen.is_empty() => Ok(Vec::new()),
            Self::Files { files, before } => {
                Ok(files.iter().zip(before).filter_map(|(file, old)| replaced(file, old)).collect())
            }
        }
    }
}

/// `source` with the numbered `fixes`, and where in its new text each made a change.
pub fn apply_fixes(
    source: &SourceFile,
    fixes: &[(usize, &Fix)],
) -> Result<(SourceFile, Vec<(usize, TextRange)>), Error> {
    let edits =
        fixes.iter().flat_map(|&(patch, fix)| fix.edits().iter().map(move |it| (patch, it)));
    let edits: Vec<_> = edits.filter(|(_, edit)| edit.file == source.path()).collect();
    if edits.is_empty() {
        return Ok((source.clone(), Vec::new()));
    }
    edited(source.path(), edits, &[source]).map(|patched| (patched.source, patched.changes))
}

fn edited(
    path: &str,
    mut edits: Vec<(usize, &Edit)>,
    sources: &[&SourceFile],
) -> Result<Patched, Error> {
    let source = sources.iter().find(|source| source.path() == path);
    let source = source.ok_or_else(|| Error::patch(path, "its text was not given"))?;
    edits.sort_by_key(|(_, edit)| edit.range);
    let all = edits.iter().map(|&(_, edit)| edit.clone()).collect();
    let source = Fix::new("", Safety::Review, Generator::User, all)
        .and_then(|together| together.apply(source))
        .map_err(|error| Error::patch(path, error))?;
    let (mut added, mut removed) = (0, 0);
    let changes = edits.iter().map(|&(patch, edit)| {
        let start = edit.range.start + added - removed;
        added += edit.text.len() as u32;
        removed += edit.range.len();
        (patch, TextRange::new(start, start + edit.text.len() as u32))
    });
    Ok(Patched { changes: changes.collect(), source })
}

fn replaced(file: &FileChange, before: &str) -> Option<Patched> {
    let source = SourceFile::decode(&file.path, file.bytes.as_ref()?).ok()?;
    let ends = source.text().split_inclusive('\n').scan(0, |end, line| {
        *end += line.len() as u32;
        Some(*end)
    });
    let starts: Vec<u32> = [0].into_iter().chain(ends).collect();
    let changes = diff::changed_lines(before, source.text())
        .into_iter()
        .map(|lines| (0, TextRange::new(starts[lines.new.start], starts[lines.new.end])))
        .collect();
    Some(Patched { source, changes })
}
