//! Writing patches into the user's tree.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use restitch_core::{EditError, Fix, Generator, RegressionTest, Safety, SourceFile, count};
use restitch_validate::process::{interrupted, uninterrupted};

use super::commits::Committer;
use super::staging::{SOURCE_SUFFIX, folder_of, remove_leftovers, stage};
use crate::{Landing, Observer, Outcome, Report, Session};

/// Which patches are written, and how.
pub struct Writing<'a> {
    /// The least safe grade.
    pub accept: Safety,
    pub need_build: bool,
    /// Without it, all files are replaced at once.
    pub committer: Option<Committer>,
    /// Asked about each patch that could be written.
    pub decide: &'a mut dyn FnMut(&Report, &Landing) -> Result<Decision>,
}

pub enum Decision {
    Take,
    Skip,
    /// Comments that suppress the patch's findings, to be written in its place.
    Suppress(Fix),
}

/// Writes patches, and marks them in `report`, from which it drops the findings that it suppresses.
/// Files that must be left alone make it an error, once the rest is written.
pub fn apply(report: &mut Report, outcome: &Outcome, writing: Writing) -> Result<()> {
    let Writing { accept, need_build, committer, decide } = writing;
    let (session, mut obstacles, mut suppressions) = (report.session, BTreeMap::new(), Vec::new());
    let mut are_writable = |fix: &Fix| {
        fix.files().all(|path| {
            let find = || obstacle(session, path, committer.as_ref());
            obstacles.entry(path.to_owned()).or_insert_with(find).is_none()
        })
    };
    let mut is_settled = BTreeSet::new();
    let patches = outcome.choose(accept, need_build, &mut |landing| {
        if !are_writable(&landing.fix) || landing.entries.iter().any(|it| is_settled.contains(it)) {
            return Ok(false);
        }
        match decide(report, landing)? {
            Decision::Take => return Ok(true),
            Decision::Suppress(fix) if are_writable(&fix) => {
                is_settled.extend(landing.entries.iter().copied());
                suppressions.push(Landing { fix, entries: landing.entries.clone() });
            }
            Decision::Suppress(_) | Decision::Skip => {}
        }
        Ok(false)
    })?;

    let all: Vec<_> = patches.iter().chain(&suppressions).collect();
    let step = if committer.is_some() { 1 } else { all.len().max(1) };
    for written in (0..all.len()).step_by(step) {
        write(session, &all[..written], &all[written..written + step])?;
        let mut tests = Vec::new();
        for &index in patches.iter().skip(written).take(step).flat_map(|it| &it.entries) {
            let Some(repair) = &mut report.entries[index].repair else { continue };
            repair.applied = true;
            let Some(RegressionTest { path, text }) = repair.evidence.test.clone() else {
                continue;
            };
            match create(&session.setup.layout.root().join(&path), &text) {
                Ok(()) => tests.push(path),
                Err(error) => {
                    let refusal =
                        format!("{} was not written: {error}", session.setup.display(&path));
                    obstacles.insert(path, Some(refusal));
                }
            }
        }
        committer
            .iter()
            .try_for_each(|committer| committer.commit(report, all[written], &tests))?;
    }
    let mut indexes = 0..;
    report.entries.retain(|_| indexes.next().is_some_and(|index| !is_settled.contains(&index)));
    let refusals: Vec<_> = obstacles.into_values().flatten().collect();
    if !refusals.is_empty() {
        bail!(refusals.join("\n"));
    }
    Ok(())
}

/// Never replaces a file.
fn create(target: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder_of(target))?;
    Ok(stage(target, text.as_bytes(), SOURCE_SUFFIX)?.persist_noclobber(target)?)
}

/// Why the file at `path` must be left alone, if it must.
fn obstacle(session: &Session, path: &str, committer: Option<&Committer>) -> Option<String> {
    let source = session.engine.source(path)?;
    let unchanged = check_unchanged(&session.setup.layout.root().join(path), source);
    let error =
        unchanged.and_then(|()| committer.map_or(Ok(()), |it| it.check_clean(path))).err()?;
    Some(format!("{} was not written: {error:#}", session.setup.display(path)))
}

/// A file on disk, what it holds, and what it is to hold.
type Replacement = (PathBuf, SourceFile, SourceFile);

/// Adds the `new` patches to the `written` ones, replacing each file atomically. All are written
/// out in full, and found unchanged, before the first is replaced.
fn write(session: &Session, written: &[&Landing], new: &[&Landing]) -> Result<()> {
    let layout = &session.setup.layout;
    let mut files: Vec<Replacement> = Vec::new();
    for path in new.iter().flat_map(|it| it.fix.files()).collect::<BTreeSet<_>>() {
        let source = session.engine.source(path).context("a patch names an unknown file")?;
        let with = |landings: &[&Landing]| {
            let edits = landings.iter().flat_map(|it| it.fix.edits()).filter(|it| it.file == path);
            match Fix::new("", Safety::Review, Generator::User, edits.cloned().collect()) {
                Err(EditError::Empty) => Ok((**source).clone()),
                together => together?.apply(source),
            }
        };
        files.push((layout.root().join(path), with(written)?, with(&[written, new].concat())?));
    }
    let lock = lock(layout.repository().unwrap_or(layout.root()), &*session.setup.observer);
    if lock.is_ok() {
        let folders: BTreeSet<_> = files.iter().map(|(target, ..)| folder_of(target)).collect();
        folders.into_iter().for_each(remove_leftovers);
    }
    // A signal ends the process only after this, so the message has to be given here.
    uninterrupted(|| {
        let replaced = replace_all(&files);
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
fn replace_all(files: &[Replacement]) -> Result<()> {
    let untouched =
        |target: &Path| format!("cannot write {}; nothing was changed", target.display());
    let mut copies = Vec::new();
    for (target, _, patched) in files {
        let bytes = patched.encode().with_context(|| untouched(target))?;
        copies.push(stage(target, &bytes, SOURCE_SUFFIX).with_context(|| untouched(target))?);
        ensure!(!interrupted(), "interrupted; nothing was changed");
    }
    for (target, source, _) in files {
        check_unchanged(target, source).with_context(|| untouched(target))?;
    }
    for (written, (copy, (target, ..))) in copies.into_iter().zip(files).enumerate() {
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
