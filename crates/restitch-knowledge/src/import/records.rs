//! InferredBugs' layout: a folder `LANGUAGE/PROJECT/NUMBER` for each report.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use restitch_core::{Encoding, Kind, Language, SourceFile};

use super::Pair;
use crate::layout::{Bug, FORMAT, Mark, PARTS};
use crate::{Entry, Error, FullEntry};

type Outcome = Result<(), Box<dyn std::error::Error>>;
type Visit<'a> = &'a mut dyn FnMut(Record) -> Result<(), Error>;

pub(super) struct Record {
    folder: PathBuf,
    /// As in [`PARTS`].
    parts: [Option<String>; PARTS.len()],
}

impl Record {
    pub(super) fn into_pair(self, entry: Entry) -> Pair {
        let [report, _, _, file, ..] = self.parts;
        Pair { entry, report, file }
    }

    pub(super) fn to_entry(&self, kind_of: &dyn Fn(&str) -> Kind) -> Result<FullEntry, String> {
        let mut names = self.folder.iter().rev().map(|name| name.to_string_lossy().into_owned());
        let [number, project, language] = [(); 3].map(|()| names.next().unwrap_or_default());
        let origin = format!("{language}/{project}/{number}");
        let part = |index: usize| {
            let missing = || format!("{origin}: {} is missing or is no text", PARTS[index]);
            self.parts[index].as_deref().ok_or_else(missing)
        };
        let bug: Bug = serde_json::from_str(part(0)?)
            .map_err(|error| format!("{origin}: bug.json: {error}"))?;
        let language = match language.as_str() {
            "java" => Some(Language::Java),
            "csharp" => Some(Language::CSharp),
            _ => Language::of_path(&bug.file),
        };
        let (kind, rule) = match &bug.restitch {
            Some(Mark { format: FORMAT, kind, rule }) => (*kind, rule.clone()),
            Some(Mark { format, .. }) => {
                return Err(format!("{origin}: it has format {format}; upgrade restitch"));
            }
            None => (kind_of(&bug.bug_type), bug.bug_type.clone()),
        };
        let entry = Entry {
            language: language.ok_or_else(|| format!("{origin}: it is neither Java nor C#"))?,
            kind,
            rule,
            project,
            message: bug.qualifier.clone(),
            before: part(1)?.to_owned(),
            after: part(2)?.to_owned(),
            origin: origin.clone(),
        };
        let commit = part(5).ok().and_then(|text| serde_json::from_str(text).ok());
        let files = part(3).ok().zip(part(4).ok());
        let provenance = files.map(|files| bug.into_provenance(commit.unwrap_or_default(), files));
        Ok(FullEntry { entry, own: false, provenance })
    }
}

pub(super) fn read(path: &Path, visit: Visit) -> Outcome {
    if path.is_dir() {
        read_folder(&path.canonicalize()?, visit)
    } else {
        read_archive(path, visit)
    }
}

/// In the order of names, so that the same one of two duplicates is kept everywhere.
fn read_folder(folder: &Path, visit: Visit) -> Outcome {
    let is_plain = |path: &Path| path.symlink_metadata().is_ok_and(|found| found.is_file());
    if is_plain(&folder.join(PARTS[0])) {
        let open =
            |name| Some(folder.join(name)).filter(|path| is_plain(path)).map(File::open)?.ok();
        let parts = PARTS.map(|name| open(name).and_then(text_of));
        return Ok(visit(Record { folder: folder.to_owned(), parts })?);
    }
    let mut inner = Vec::new();
    for item in folder.read_dir()? {
        let item = item?;
        if item.file_type()?.is_dir() && item.file_name() != ".git" {
            inner.push(item.path());
        }
    }
    inner.sort();
    inner.iter().try_for_each(|folder| read_folder(folder, visit))
}

/// Nothing is unpacked to disk, so the archive's paths are only names.
fn read_archive(path: &Path, visit: Visit) -> Outcome {
    let mut file = BufReader::new(File::open(path)?);
    let stream: Box<dyn Read> = match file.fill_buf()? {
        [0xFD, b'7', b'z', b'X', b'Z', ..] => Box::new(lzma_rust2::XzReader::new(file, true)),
        [0x1F, 0x8B, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        start if start.get(257..262) == Some(b"ustar") => Box::new(file),
        _ => {
            return Err(
                "it is no .tar, .tar.gz or .tar.xz archive; unpack it and name the folder".into()
            );
        }
    };
    let mut open: BTreeMap<PathBuf, [Option<String>; PARTS.len()]> = BTreeMap::new();
    for item in tar::Archive::new(stream).entries()? {
        let item = item?;
        let path = item.path()?.into_owned();
        let index = PARTS.iter().position(|name| path.ends_with(name));
        let (Some(index), Some(folder)) = (index, path.parent()) else { continue };
        let mut parts = open.remove(folder).unwrap_or_default();
        parts[index] = text_of(item);
        if parts.iter().all(Option::is_some) {
            visit(Record { folder: folder.to_owned(), parts })?;
        } else {
            open.insert(folder.to_owned(), parts);
        }
    }
    Ok(open.into_iter().try_for_each(|(folder, parts)| visit(Record { folder, parts }))?)
}

fn text_of(file: impl Read) -> Option<String> {
    let mut bytes = Vec::new();
    let length = file.take(SourceFile::MAX_BYTES + 1).read_to_end(&mut bytes).ok()?;
    let (_, text) =
        Encoding::decode(&bytes).ok().filter(|_| length as u64 <= SourceFile::MAX_BYTES)?;
    Some(text)
}
