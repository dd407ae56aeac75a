//! The private folder that holds a scratch copy, and those that killed runs left behind.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::cleanup::{self, Guard, Leftover};
use crate::files;

const PREFIX: &str = "restitch-";
/// Shows that the folder is ours, and is locked for as long as its run lives.
const LOCK: &str = "lock";

pub(super) struct Folder {
    pub(super) path: PathBuf,
    _removal: Guard,
    _lock: File,
}

impl Folder {
    pub(super) fn create(parent: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let (path, removal) = cleanup::guarded(|| {
            let path = builder.prefix(PREFIX).tempdir_in(dunce::canonicalize(parent)?)?.keep();
            io::Result::Ok((path.clone(), Leftover::Folder(path)))
        })?;
        let mut lock = File::create_new(path.join(LOCK))?;
        // Where the file system has no locks, the folder stays unmarked and is never swept.
        if lock.try_lock().is_ok() {
            lock.write_all(mark(&path).as_bytes())?;
        }
        Ok(Self { path, _removal: removal, _lock: lock })
    }
}

/// Removes the folders in `parent` that we made, and whose runs have ended.
pub(crate) fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let folder = entry.path();
        let Some(_lock) = claim(&folder) else { continue };
        // The mark goes last, so that another run can finish what this one began.
        let parts = fs::read_dir(&folder).into_iter().flatten().flatten();
        let parts = parts.filter(|part| part.file_type().is_ok_and(|kind| kind.is_dir()));
        parts.for_each(|part| cleanup::remove(&part.path()));
        cleanup::remove(&folder);
    }
}

fn claim(folder: &Path) -> Option<File> {
    let lock = folder.join(LOCK);
    let is_ours = files::name_of(folder).starts_with(PREFIX)
        && folder.symlink_metadata().is_ok_and(|it| it.is_dir() && is_owned(&it))
        && lock.symlink_metadata().is_ok_and(|it| it.is_file())
        && files::text(&lock) == mark(folder);
    is_ours.then(|| File::options().write(true).open(lock).ok())?.filter(|it| it.try_lock().is_ok())
}

/// Names the folder, so that one which the user copied or renamed is theirs.
fn mark(folder: &Path) -> String {
    format!("{} is a scratch copy made by restitch\n", files::name_of(folder))
}

#[cfg(unix)]
fn is_owned(metadata: &fs::Metadata) -> bool {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    std::os::unix::fs::MetadataExt::uid(metadata) == unsafe { libc::geteuid() }
}

/// Each user has a temporary folder of their own.
#[cfg(not(unix))]
fn is_owned(_: &fs::Metadata) -> bool {
    true
}
