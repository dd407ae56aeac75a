//! Writing patches into the user's tree.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use restitch_core::{Fix, SourceFile};
use tempfile::NamedTempFile;

use crate::session::Session;

/// Why the file at `path` must be left alone, if it must.
pub(crate) fn obstacle(session: &Session, path: &str) -> Option<String> {
    let source = session.engine.source(path)?;
    let error = check_unchanged(&session.setup.layout.root().join(path), source).err()?;
    Some(format!("{} was not written: {error:#}", session.setup.display(path)))
}

/// Replaces each file of `fix` atomically. All are written out in full before the first is replaced.
pub(crate) fn write(session: &Session, fix: &Fix) -> Result<()> {
    let mut staged: Vec<(NamedTempFile, PathBuf, &SourceFile)> = Vec::new();
    for path in fix.files() {
        let source = session.engine.source(path).context("a patch names an unknown file")?;
        let target = session.setup.layout.root().join(path);
        let copy = stage(&target, &fix.apply(source)?.encode()?)
            .with_context(|| format!("cannot write {}; nothing was changed", target.display()))?;
        staged.push((copy, target, source));
    }
    for (copy, target, source) in staged {
        let context = || format!("cannot replace {}", target.display());
        check_unchanged(&target, source).with_context(context)?;
        copy.persist(&target).with_context(context)?;
    }
    Ok(())
}

/// Replaces or creates one file atomically.
pub(crate) fn replace(target: &Path, bytes: &[u8]) -> Result<()> {
    let context = || format!("cannot write {}", target.display());
    if !fs::symlink_metadata(target).is_ok_and(|metadata| metadata.is_file()) {
        return fs::write(target, bytes).with_context(context);
    }
    stage(target, bytes).with_context(context)?.persist(target).with_context(context)?;
    Ok(())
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

/// A file beside `target`, with its permissions and the new bytes.
fn stage(target: &Path, bytes: &[u8]) -> std::io::Result<NamedTempFile> {
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty());
    let mut builder = tempfile::Builder::new();
    let mut copy = builder.prefix(".restitch").tempfile_in(folder.unwrap_or(Path::new(".")))?;
    copy.write_all(bytes)?;
    let metadata = fs::metadata(target)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, and only root, as in a container, needs to.
        fchown(copy.as_file(), Some(metadata.uid()), Some(metadata.gid())).ok();
    }
    copy.as_file().set_permissions(metadata.permissions())?;
    copy.as_file().sync_all()?;
    Ok(copy)
}
