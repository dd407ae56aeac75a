//! The full copy that is written beside a file, and then takes its place in one rename.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::TempPath;

const PREFIX: &str = ".restitch-";
/// Letters and digits; so many that no name which a person chose is taken for one of ours.
const RANDOM_LENGTH: usize = 24;
pub(super) const SOURCE_SUFFIX: &str = ".new";

/// A file beside `target`, with its permissions and the new bytes. It is closed, since a patch
/// may have more files than a process may hold open.
pub(super) fn stage(target: &Path, bytes: &[u8], suffix: &str) -> io::Result<TempPath> {
    let create = |path: &Path| File::create_new(path);
    let mut builder = tempfile::Builder::new();
    builder.prefix(PREFIX).rand_bytes(RANDOM_LENGTH).suffix(suffix);
    let mut copy = builder.make_in(folder_of(target), create)?;
    if let Ok(metadata) = fs::metadata(target) {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, and only root, as in a container, needs to.
            fchown(copy.as_file(), Some(metadata.uid()), None).ok();
            fchown(copy.as_file(), None, Some(metadata.gid())).ok();
        }
        copy.as_file().set_permissions(metadata.permissions())?;
    }
    copy.as_file_mut().write_all(bytes)?;
    copy.as_file().sync_all()?;
    Ok(copy.into_temp_path())
}

/// Removes the copies of sources that a killed run left in `folder`.
pub(super) fn remove_leftovers(folder: &Path) {
    let is_copy = |name: &str| {
        let middle = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(SOURCE_SUFFIX));
        middle.is_some_and(|it| {
            it.len() == RANDOM_LENGTH && it.bytes().all(|byte| byte.is_ascii_alphanumeric())
        })
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_copy) {
            fs::remove_file(entry.path()).ok();
        }
    }
}

pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
