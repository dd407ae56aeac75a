//! The analysis of one commit after another, each made from the last.

use std::sync::Arc;

use restitch_analysis::Library;
use restitch_engine::{Engine, Snapshot};
use restitch_git::GitError;

use crate::history::{Change, Commit, History};

pub(super) struct Tree<'a> {
    history: History<'a>,
    /// The commit whose sources the engine holds.
    at: Option<String>,
    engine: Arc<Engine>,
}

impl<'a> Tree<'a> {
    pub(super) fn new(history: History<'a>, library: Arc<Library>) -> Self {
        Self { history, at: None, engine: Arc::new(Engine::new(Snapshot::default(), library)) }
    }

    /// Moves past a commit that changes no source, where that costs nothing.
    pub(super) fn pass(&mut self, commit: &Commit) {
        if self.at.as_ref() == Some(&commit.parent) {
            self.at = Some(commit.id.clone());
        }
    }

    /// The engines of the commit's parent and of the commit, which advanced from it.
    pub(super) fn step(
        &mut self,
        commit: &Commit,
        changes: &[Change],
    ) -> Result<[Arc<Engine>; 2], GitError> {
        if self.at.as_ref() != Some(&commit.parent) {
            self.advance(
                &commit.parent,
                &self.history.between(self.at.as_deref(), &commit.parent)?,
            )?;
        }
        let base = self.engine.clone();
        self.advance(&commit.id, changes)?;
        Ok([base, self.engine.clone()])
    }

    fn advance(&mut self, to: &str, changes: &[Change]) -> Result<(), GitError> {
        if !changes.is_empty() {
            let versions = || changes.iter().filter_map(|change| change.after.as_ref());
            let blobs = self.history.blobs(versions())?;
            let sources = versions().filter_map(|version| blobs.source(version).transpose());
            let sources = sources.collect::<Result<Vec<_>, _>>()?;
            let gone = changes.iter().filter_map(|it| Some(it.before.as_ref()?.path.as_str()));
            let snapshot = self.engine.snapshot().without(gone).patched(sources);
            self.engine = Arc::new(self.engine.advance(snapshot));
        }
        self.at = Some(to.to_owned());
        Ok(())
    }
}
