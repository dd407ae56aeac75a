//! The settings of a review come from its base, so that a branch cannot choose how it is reviewed.

use std::collections::BTreeSet;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use restitch_core::Encoding;
use restitch_core::limits::read_at_most;
use restitch_workspace::relative_path;

use super::{Git, Revisions};
use crate::config::{Disk, SettingsFiles};

/// Files as the base has them now. Where the branch left it would not do: a branch can start from
/// any old commit.
pub(crate) struct BaseFiles {
    /// Runs at the top of the repository.
    git: Git,
    revisions: Revisions,
    /// From the top of the repository.
    consulted: Mutex<BTreeSet<String>>,
}

enum Origin {
    Base(Vec<u8>),
    /// It is the branch's own, or the branch may have redirected it.
    Branch,
    /// No commit has a say in it: the user or the CI job put it there.
    Disk,
}

impl BaseFiles {
    pub(crate) fn new(git: &Git, revisions: &Revisions) -> Self {
        Self { git: git.at_top(), revisions: revisions.clone(), consulted: Mutex::default() }
    }

    /// Of the files that were looked for, those that the branch adds, edits or deletes.
    pub(crate) fn changed(&self) -> Result<Vec<PathBuf>> {
        let consulted = self.consulted.lock().unwrap_or_else(PoisonError::into_inner);
        let mut changed = Vec::new();
        for path in consulted.iter() {
            let Revisions { base, head, .. } = &self.revisions;
            if self.git.file(base, path)? != self.git.file(head, path)? {
                changed.push(self.git.folder().join(path));
            }
        }
        Ok(changed)
    }

    fn origin(&self, path: &Path) -> Result<Origin> {
        let (top, path) = (self.git.folder(), self.locate(path)?);
        if !path.starts_with(top) {
            return Ok(Origin::Disk);
        }
        let name = relative_path(top, &path);
        self.consulted.lock().unwrap_or_else(PoisonError::into_inner).insert(name.clone());
        if let Some(bytes) = self.git.file(&self.revisions.target, &name)? {
            return Ok(Origin::Base(bytes));
        }
        let is_redirected = dunce::canonicalize(&path).is_ok_and(|real| real != path);
        let is_added = self.git.file(&self.revisions.head, &name)?.is_some();
        Ok(if is_redirected || is_added || self.git.tracks(&name)? {
            Origin::Branch
        } else {
            Origin::Disk
        })
    }
}

impl SettingsFiles for BaseFiles {
    fn has(&self, path: &Path) -> bool {
        match self.origin(path) {
            Ok(Origin::Branch) => false,
            Ok(Origin::Disk) => Disk.has(path),
            // Reading it will tell what is wrong.
            Ok(Origin::Base(_)) | Err(_) => true,
        }
    }

    /// Follows links only as far as the repository: those inside it are the branch's.
    fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        let mut located = PathBuf::new();
        for part in std::path::absolute(path)?.components() {
            if part == Component::ParentDir {
                located.pop();
                continue;
            }
            let is_inside = located.starts_with(self.git.folder());
            located.push(part);
            if !is_inside && matches!(part, Component::Normal(_)) {
                located = dunce::canonicalize(&located).unwrap_or(located);
            }
        }
        Ok(located)
    }

    fn read(&self, path: &Path, limit: u64) -> Result<Option<String>> {
        let context = || format!("cannot read {} at the base", path.display());
        match self.origin(path).with_context(context)? {
            Origin::Base(bytes) => {
                let bytes = read_at_most(&bytes[..], limit).with_context(context)?;
                Ok(Some(Encoding::decode(&bytes).with_context(context)?.1))
            }
            Origin::Branch => Ok(None),
            Origin::Disk => Disk.read(path, limit),
        }
    }
}
