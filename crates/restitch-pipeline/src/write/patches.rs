//! Writing patches into the user's tree.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use restitch_core::{Fix, Safety, SourceFile, count};
use restitch_validate::process::{interrupted, uninterrupted};

use super::staging::{SOURCE_SUFFIX, folder_of, remove_leftovers, stage};
use crate::{Observer, Outcome, Report, Session};

/// Writes the patches up to the grade `accept`, and marks them in `report`. Files that must be left
/// alone make it an error, once the rest is written.
pub fn apply(
    report: &mut Report,
    outcome: &Outcome,
    accept: Safety,
    need_build: bool,
) -> Result<()> {
    let session = report.session;
    let mut obstacles = BTreeMap::new();
    let mut writable = |path: &str| {
        obstacles.entry(path.to_owned()).or_insert_with(|| obstacle(session, path)).is_none()
    };
    if let Some((fix, mended)) = outcome.choose(accept, need_build, &mut writable) {
        write(session, &fix)?;
        for index in mended {
            report.entries[index].repair.iter_mut().for_each(|repair| repair.applied = true);
        }
    }
    let refusals: Vec<_> = obstacles.into_values().flatten().collect();
    if !refusals.is_empty() {
        bail!(refusals.join("\n"));
    }
    Ok(())
}

/// Why the file at `path` must be left alone, if it must.
fn obstacle(session: &Session, path: &str) -> Option<String> {
    let source = session.engine.source(path)?;
    let error = check_unchanged(&session.setup.layout.root().join(path), source).err()?;
    Some(format!("{} was not written: {error:#}", session.setup.display(path)))
}

/// Replaces each file of `fix` atomically. All are written out in full, and found unchanged,
/// before the first is replaced.
fn write(session: &Session, fix: &Fix) -> Result<()> {
    let layout = &session.setup.layout;
    let mut files: Vec<(PathBuf, &SourceFile)> = Vec::new();
    for path in fix.files() {
        let source = session.engine.source(path).context("a patch names an unknown file")?;
        files.push((layout.root().join(path), source));
    }
    let lock = lock(layout.repository().unwrap_or(layout.root()), &*session.setup.observer);
    if lock.is_ok() {
        let folders: BTreeSet<_> = files.iter().map(|(target, _)| folder_of(target)).collect();
        folders.into_iter().for_each(remove_leftovers);
    }
    // A signal ends the process only after this, so the message has to be given here.
    uninterrupted(|| {
        let replaced = replace_all(&files, fix);
        if !interrupted() {
            return replaced;
        }
        session.setup.observer.warn(&match replaced {
            Ok(()) => {
                format!("interrupted; all patches were written, to {}", count(files.len(), "file"))
            }
            Err(error) => format!("{error:#}"),
        });
        bail!("interrupted")
    })
}

/// Gives up on a signal until the first rename, and from then on finishes.
fn replace_all(files: &[(PathBuf, &SourceFile)], fix: &Fix) -> Result<()> {
    let untouched =
        |target: &Path| format!("cannot write {}; nothing was changed", target.display());
    let mut copies = Vec::new();
    for (target, source) in files {
        let bytes = fix.apply(source)?.encode().with_context(|| untouched(target))?;
        copies.push(stage(target, &bytes, SOURCE_SUFFIX).with_context(|| untouched(target))?);
        ensure!(!interrupted(), "interrupted; nothing was changed");
    }
    for (target, source) in files {
        check_unchanged(target, source).with_context(|| untouched(target))?;
    }
    for (written, (copy, (target, _))) in copies.into_iter().zip(files).enumerate() {
        copy.persist(target).with_context(|| {
            let written = count(written, "file");
            format!("cannot replace {}; {written} before it got their patches", target.display())
        })?;
    }
    Ok(())
}

/// Waits until no other run writes below `top`. Some network drives have no locks.
fn lock(top: &Path, observer: &dyn Observer) -> io::Result<File> {
    // Windows cannot lock a folder, and there the temporary folder is the user's own.
    let file = match cfg!(windows) {
        true => File::create(std::env::temp_dir().join("restitch-apply.lock"))?,
        false => File::open(top)?,
    };
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            observer.note("waiting for another run to finish writing");
            file.lock()?;
        }
        taken => taken?,
    }
    Ok(file)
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
