//! Keeps the analysis of each large project in a file, so that the next run works in proportion to
//! the edit. The cache only saves time, so a failure to read or write it is no error.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;
use std::{env, fs};

use restitch_analysis::Library;
use restitch_engine::{Engine, Snapshot};

/// Less source than this is analysed in a fraction of a second.
const MIN_SOURCE_BYTES: usize = 256 << 10;
/// Of all projects together.
const MAX_BYTES: u64 = 2 << 30;
/// The file is written again once one method in so many has to be analysed in spite of it.
const DRIFT: usize = 100;

pub(crate) struct Cache<'a> {
    pub(crate) folder: &'a Path,
    pub(crate) root: &'a Path,
    pub(crate) library: &'a Arc<Library>,
    /// All that `library` was made from, apart from the program itself.
    pub(crate) library_inputs: &'a str,
}

impl Cache<'_> {
    pub(crate) fn analyse(&self, snapshot: Snapshot) -> Engine {
        let size: usize = snapshot.sources().map(|source| source.text().len()).sum();
        let Some(key) = self.key().filter(|_| size >= MIN_SOURCE_BYTES) else {
            return Engine::new(snapshot, self.library.clone());
        };
        let name = BuildHasherDefault::<DefaultHasher>::new().hash_one(self.root);
        let path = self.folder.join(format!("{name:016x}"));
        let stored = read(&path).ok();
        let resumed = stored.and_then(|bytes| Engine::resume(&key, bytes, &snapshot, self.library));
        let engine = resumed.unwrap_or_else(|| Engine::new(snapshot, self.library.clone()));
        let stats = engine.analysis().stats();
        if stats.reanalysed * DRIFT > stats.methods {
            self.write(&path, &key, &engine).and_then(|()| evict(self.folder, MAX_BYTES)).ok();
        }
        engine
    }

    /// Two builds of one version may analyse otherwise, so the program's own file is part of it.
    fn key(&self) -> Option<String> {
        let program = env::current_exe().and_then(fs::metadata).ok()?;
        let (version, size, built) =
            (env!("CARGO_PKG_VERSION"), program.len(), program.modified().ok()?);
        Some(format!("{version} {size} {built:?} {}", self.library_inputs))
    }

    /// Whole or not at all, as another run may be reading it; and for this user alone.
    fn write(&self, path: &Path, key: &str, engine: &Engine) -> io::Result<()> {
        fs::create_dir_all(self.folder)?;
        let mut out =
            BufWriter::with_capacity(1 << 20, tempfile::NamedTempFile::new_in(self.folder)?);
        engine.store(key, &mut out)?;
        out.into_inner()?.persist(path)?;
        Ok(())
    }
}

/// Its time of change then tells when it was last used.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    let bytes = fs::read(path)?;
    fs::File::options()
        .append(true)
        .open(path)
        .and_then(|it| it.set_modified(SystemTime::now()))
        .ok();
    Ok(bytes)
}

/// Removes the files that were used longest ago, until the rest fit.
fn evict(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
        Some((Reverse(metadata.modified().ok()?), metadata.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    files.sort();
    let mut room = max_bytes;
    for (_, size, path) in files {
        match room.checked_sub(size) {
            Some(rest) => room = rest,
            None => fs::remove_file(path)?,
        }
    }
    Ok(())
}

#[test]
fn what_was_used_longest_ago_goes_first() {
    let folder = restitch_testkit::project(&[("used", "1234"), ("old", "1234"), ("new", "1234")]);
    for (seconds, name) in (1..).zip(["used", "old", "new"]) {
        let file = fs::File::options().append(true).open(folder.path().join(name)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(seconds))
            .unwrap();
    }
    read(&folder.path().join("used")).unwrap();
    evict(folder.path(), 10).unwrap();
    assert_eq!(
        ["used", "old", "new"].map(|it| folder.path().join(it).exists()),
        [true, false, true]
    );
}
