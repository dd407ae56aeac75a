//! Fixes from git history, read without a checkout: those of bugs by analysing each commit against
//! its parent, and those of slow code by the commits' titles.

pub mod bugs;
mod history;
mod pairs;
pub mod speed;

use std::path::Path;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Git(#[from] restitch_git::GitError),
    #[error(transparent)]
    Knowledge(#[from] restitch_knowledge::Error),
    /// An outside analyzer cannot go on with any commit.
    #[error(transparent)]
    Analyzer(Box<dyn std::error::Error + Send + Sync>),
}

#[derive(Clone, Copy)]
pub struct Repository<'a> {
    /// A work tree or a bare repository.
    pub path: &'a Path,
    /// Its name in the knowledge base.
    pub project: &'a str,
    pub revision: &'a str,
    /// Whether it is the team's own, whose fixes rank first.
    pub own: bool,
}
