//! Writing patches into the user's tree.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use restitch_core::{Fix, SourceFile};
use tempfile::TempPath;

use crate::console::{Console, count};
use crate::session::Session;

/// How the name of a source's new copy starts and ends, until it takes the source's place.
const STAGED: [&str; 2] = [".restitch-", ".new"];

/// Why the file at `path` must be left alone, if it must.
pub(crate) fn obstacle(session: &Session, path: &str) -> Option<String> {
    let source = session.engine.source(path)?;
    let error = check_unchanged(&session.setup.layout.root().join(path), source).err()?;
    Some(format!("{} was not written: {error:#}", session.setup.display(path)))
}

/// Replaces each file of `fix` atomically. All are written out in full, and found unchanged,
/// before the first is replaced.
pub(crate) fn write(session: &Session, fix: &Fix) -> Result<()> {
    let layout = &session.setup.layout;
    let mut files: Vec<(PathBuf, &SourceFile)> = Vec::new();
    for path in fix.files() {
        let source = session.engine.source(path).context("a patch names an unknown file")?;
        files.push((layout.root().join(path), source));
    }
    let lock = lock(layout.repository().unwrap_or(layout.root()), &session.setup.console);
    if lock.is_ok() {
        let folders: BTreeSet<_> = files.iter().map(|(target, _)| folder_of(target)).collect();
        folders.into_iter().for_each(remove_leftovers);
    }
    let untouched =
        |target: &Path| format!("cannot write {}; nothing was changed", target.display());
    let mut copies = Vec::new();
    for (target, source) in &files {
        let bytes = fix.apply(source)?.encode().with_context(|| untouched(target))?;
        copies.push(stage(target, &bytes, STAGED[1]).with_context(|| untouched(target))?);
    }
    for (target, source) in &files {
        check_unchanged(target, source).with_context(|| untouched(target))?;
    }
    for (written, (copy, (target, _))) in copies.into_iter().zip(&files).enumerate() {
        copy.persist(target).with_context(|| {
            let written = count(written, "file");
            format!("cannot replace {}; {written} before it got their patches", target.display())
        })?;
    }
    Ok(())
}

/// Replaces or creates one file atomically. A device or a pipe is written to.
pub(crate) fn replace(target: &Path, bytes: &[u8]) -> Result<()> {
    let context = || format!("cannot write {}", target.display());
    if fs::symlink_metadata(target).is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(target, bytes).with_context(context);
    }
    stage(target, bytes, ".tmp").with_context(context)?.persist(target).with_context(context)
}

/// Waits until no other run writes below `top`. Some network drives have no locks.
fn lock(top: &Path, console: &Console) -> io::Result<File> {
    // Windows cannot lock a folder, and there the temporary folder is the user's own.
    let file = match cfg!(windows) {
        true => File::create(std::env::temp_dir().join("restitch-apply.lock"))?,
        false => File::open(top)?,
    };
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            console.note("waiting for another run to finish writing");
            file.lock()?;
        }
        taken => taken?,
    }
    Ok(file)
}

/// Removes the copies of a run that was killed.
fn remove_leftovers(folder: &Path) {
    let is_copy = |name: &str| name.starts_with(STAGED[0]) && name.ends_with(STAGED[1]);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_copy) {
            fs::remove_file(entry.path()).ok();
        }
    }
}

fn check_unchanged(target: &Path, source: &SourceFile) -> Result<()> {
    let metadata = fs::symlink_metadata(target)?;
    ensure!(
        metadata.is_file() && fs::read(target)? == source.encode()?,
        "it changed while restitch ran; run restitch again"
    );
    // Renaming over it would work, but some version control marks files not checked out this way.
    ensure!(!metadata.permissions().readonly(), "it is read-only; make it writable and run again");
    Ok(())
}

/// A file beside `target`, with its permissions and the new bytes. It is closed, since a patch
/// may have more files than a process may hold open.
fn stage(target: &Path, bytes: &[u8], ending: &str) -> io::Result<TempPath> {
    let create = |path: &Path| File::create_new(path);
    let mut builder = tempfile::Builder::new();
    let mut copy = builder.prefix(STAGED[0]).suffix(ending).make_in(folder_of(target), create)?;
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

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
