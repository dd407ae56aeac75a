//! Performance fixes from git history, read without a checkout.

mod history;
mod pairs;
mod titles;

use std::path::Path;

use rayon::prelude::*;
use restitch_core::{Kind, SourceFile};
use restitch_knowledge::import::Tally;
use restitch_knowledge::{Entry, Store};

use self::history::{Commit, History};
pub use self::titles::Titles;

/// A wider commit is a redesign, and teaches nothing about one line.
const MOST_FILES: usize = 3;
/// Each batch is stored by itself, so an interrupted run keeps what it had.
const COMMITS_AT_ONCE: usize = 50;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Git(#[from] restitch_engine::GitError),
    #[error(transparent)]
    Knowledge(#[from] restitch_knowledge::Error),
}

pub struct Repository<'a> {
    /// A work tree or a bare repository.
    pub path: &'a Path,
    /// Its name in the knowledge base.
    pub project: &'a str,
    pub revision: &'a str,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Mined {
    /// Those whose title speaks of performance.
    pub commits: usize,
    /// Those of them that change one to three source files, tests aside.
    pub narrow_commits: usize,
    pub methods: Tally,
}

/// Stores each method that a performance commit changed, before and after.
pub fn mine(store: &mut Store, repository: &Repository, titles: Titles) -> Result<Mined, Error> {
    let history = History::at(repository.path);
    let mut commits = history.commits(repository.revision, &|title| titles.admit(title))?;
    let mut mined = Mined { commits: commits.len(), ..Mined::default() };
    for commit in &mut commits {
        commit.changes.retain(|change| is_product_code(&change.path));
    }
    commits.retain(|commit| (1..=MOST_FILES).contains(&commit.changes.len()));
    mined.narrow_commits = commits.len();
    for batch in commits.chunks(COMMITS_AT_ONCE) {
        let blobs = history.blobs(batch)?;
        let entries: Vec<Vec<Entry>> =
            batch.par_iter().map(|commit| entries(repository.project, commit, &blobs)).collect();
        store.write(|writer| {
            entries.iter().flatten().try_for_each(|entry| mined.methods.add(writer, entry))
        })?;
    }
    Ok(mined)
}

fn entries(project: &str, commit: &Commit, blobs: &history::Blobs) -> Vec<Entry> {
    let mut entries = Vec::new();
    for change in &commit.changes {
        let source = |blob: &String| SourceFile::decode(&change.path, blobs.get(blob)?).ok();
        let (Some(before), Some(after)) = (source(&change.before), source(&change.after)) else {
            continue;
        };
        let language = before.language();
        let pairs = restitch_engine::guarded(|| pairs::changed_methods(before, after));
        entries.extend(pairs.unwrap_or_default().into_iter().map(|(before, after)| Entry {
            language,
            kind: Kind::Perf,
            rule: "performance-commit".to_owned(),
            project: project.to_owned(),
            origin: commit.id.clone(),
            message: commit.title.clone(),
            before,
            after,
        }));
    }
    entries
}

fn is_product_code(path: &str) -> bool {
    const NOT_PRODUCT: [&str; 6] = ["test", "tests", "benchmark", "benchmarks", "samples", "jmh"];
    let is_not_product = |part: &str| {
        let ends_in = |word: &&str| {
            let Some(at) =
                part.len().checked_sub(word.len()).filter(|&at| part.is_char_boundary(at))
            else {
                return false;
            };
            let starts_word = at == 0 || part[at..].starts_with(char::is_uppercase);
            starts_word && part[at..].eq_ignore_ascii_case(word)
        };
        NOT_PRODUCT.iter().any(ends_in)
    };
    restitch_core::Language::of_path(path).is_some()
        && !path.split(['/', '.', '-', '_']).any(is_not_product)
}
