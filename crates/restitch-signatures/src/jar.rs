//! Archives of class files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::DeflateDecoder;
use rawzip::{
    CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ReaderAt, ZipArchive,
    ZipArchiveEntryWayfinder, ZipLocator,
};

use crate::classpath::{MAX_BYTES, contained};
use crate::{ReadError, TypeDef, class_file};

type Archive = ZipArchive<Box<dyn ReaderAt>>;

#[derive(Debug)]
pub(crate) enum Jar {
    /// Opened anew for each package: a project may have more jars than a process has descriptors.
    File(PathBuf),
    /// The `classes.jar` of an Android archive.
    Nested(Arc<Vec<u8>>),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry {
    place: ZipArchiveEntryWayfinder,
    is_stored: bool,
    /// In `ct.sym`, the last release of the JDK that has the class in this form; else 0.
    release: u8,
}

impl Jar {
    pub(crate) fn at(path: &Path) -> Result<Self, ReadError> {
        let jar = Self::File(path.to_owned());
        if path.extension().is_none_or(|it| it != "aar") {
            return Ok(jar);
        }
        let mut classes = None;
        jar.list(|name, entry| classes = classes.or((name == "classes.jar").then_some(entry)))?;
        match classes {
            Some(entry) => Ok(Self::Nested(Arc::new(contents(&jar.open()?, entry)?))),
            None => Ok(jar),
        }
    }

    pub(crate) fn packages(&self) -> Result<BTreeMap<String, Vec<Entry>>, ReadError> {
        let mut folders = BTreeMap::<String, Vec<Entry>>::new();
        self.list(|name, entry| {
            let Some((release, path)) = class_path(name) else { return };
            let (folder, class) = path.rsplit_once('/').unwrap_or(("", path));
            // `META-INF`, `package-info`, and anonymous classes.
            let is_unnamed = |part: &str| part.starts_with(|it: char| it.is_ascii_digit());
            if path.contains('-') || class.split('$').any(is_unnamed) {
                return;
            }
            match folders.get_mut(folder) {
                Some(entries) => entries.push(Entry { release, ..entry }),
                None => drop(folders.insert(folder.to_owned(), vec![Entry { release, ..entry }])),
            }
        })?;
        Ok(folders.into_iter().map(|(folder, it)| (folder.replace('/', "."), it)).collect())
    }

    /// A class that cannot be read is left out.
    pub(crate) fn read(&self, entries: &[Entry]) -> Vec<TypeDef> {
        let Ok(archive) = self.open() else { return Vec::new() };
        let read = |&entry: &Entry| {
            let ty = contained(|| Ok(class_file::read(&contents(&archive, entry)?))).ok()??;
            Some((entry.release, ty))
        };
        let mut types: Vec<_> = entries.iter().filter_map(read).collect();
        types.sort_by(|(a, first), (b, second)| (&first.name, b).cmp(&(&second.name, a)));
        // The newest members, but the oldest supertypes: `ExecutorService` is closeable only since 19.
        types.dedup_by(|(_, older), (_, newest)| {
            let is_same = older.name == newest.name;
            if is_same && older.bounds.len() == newest.bounds.len() {
                newest.supertypes = std::mem::take(&mut older.supertypes);
            }
            is_same
        });
        types.into_iter().map(|(_, ty)| ty).collect()
    }

    fn open(&self) -> Result<Archive, ReadError> {
        let (length, reader): (u64, Box<dyn ReaderAt>) = match self {
            Self::File(path) => {
                let file = File::open(path)?;
                (file.metadata()?.len(), Box::new(FileReader::from(file)))
            }
            Self::Nested(bytes) => (bytes.len() as u64, Box::new(Arc::clone(bytes))),
        };
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let found = ZipLocator::new().locate_in_reader(reader, &mut buffer, length);
        Ok(found.map_err(|(_, error)| error)?)
    }

    fn list(&self, mut visit: impl FnMut(&str, Entry)) -> Result<(), ReadError> {
        let (archive, mut buffer) = (self.open()?, vec![0; RECOMMENDED_BUFFER_SIZE]);
        let mut entries = archive.entries(&mut buffer);
        while let Some(entry) = entries.next_entry()? {
            if let Ok(name) = std::str::from_utf8(entry.file_path().as_ref()) {
                let is_stored = entry.compression_method() == CompressionMethod::STORE;
                visit(name, Entry { place: entry.wayfinder(), is_stored, release: 0 });
            }
        }
        Ok(())
    }
}

/// `ct.sym` names a class `9AB/java.base/java/util/List.sig`, for releases 9 to 11.
fn class_path(name: &str) -> Option<(u8, &str)> {
    if let Some(path) = name.strip_suffix(".class") {
        return Some((0, path));
    }
    let (releases, rest) = name.strip_suffix(".sig")?.split_once('/')?;
    Some((releases.bytes().max()?, rest.split_once('/')?.1))
}

fn contents(archive: &Archive, entry: Entry) -> Result<Vec<u8>, ReadError> {
    let found = archive.get_entry(entry.place)?;
    let reader: Box<dyn Read> = match entry.is_stored {
        true => Box::new(found.reader()),
        false => Box::new(DeflateDecoder::new(found.reader())),
    };
    let mut bytes = Vec::new();
    match found.verifying_reader(reader).take(MAX_BYTES).read_to_end(&mut bytes)? as u64 {
        MAX_BYTES => Err(ReadError::TooLarge),
        _ => Ok(bytes),
    }
}
