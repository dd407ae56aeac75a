//! Performance fixes, as RAPGen mines them.

mod titles;

use std::sync::Arc;

use rayon::prelude::*;
use restitch_analysis::is_test;
use restitch_core::Kind;
use restitch_core::diff::changed_lines;
use restitch_engine::guarded;
use restitch_ir::{File, MethodKind};
use restitch_knowledge::import::Tally;
use restitch_knowledge::{FullEntry, Store};

pub use self::titles::Titles;
use crate::history::{Blobs, Change, Commit, History, Version};
use crate::pairs::Pair;
use crate::{Error, Repository};

/// A wider commit is a redesign, and teaches nothing about one line.
const MOST_FILES: usize = 3;
/// A test outside a test folder shows only when it is parsed. Past this many files none is.
const MOST_FILES_WITH_TESTS: usize = 3 * MOST_FILES;
/// Each batch is stored by itself, so an interrupted run keeps what it had.
const COMMITS_AT_ONCE: usize = 50;
/// How the names of folders and files end whose speed is not the product's, in lower case.
const SHOWCASES: [&str; 4] = ["benchmark", "benchmarks", "samples", "jmh"];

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
    let all = history.commits(repository.revision)?;
    let commits: Vec<_> = all.iter().filter(|commit| titles.admit(&commit.title)).collect();
    let mut mined = Mined { commits: commits.len(), ..Mined::default() };
    for batch in commits.chunks(COMMITS_AT_ONCE) {
        let mut batch: Vec<_> = batch.iter().zip(history.changes(batch)?).collect();
        batch.retain_mut(|(_, changes)| {
            changes.retain(|change| !change.versions().any(|it| is_showcase(&it.path)));
            changes.len() <= MOST_FILES_WITH_TESTS
        });
        let changes = batch.iter().flat_map(|(_, changes)| changes);
        let blobs = history.blobs(changes.flat_map(Change::versions))?;
        let narrow: Vec<_> = batch
            .par_iter()
            .filter_map(|(commit, changes)| entries(repository, commit, changes, &blobs))
            .collect();
        mined.narrow_commits += narrow.len();
        store.write(|writer| {
            narrow.iter().flatten().try_for_each(|entry| mined.methods.add(writer, entry))
        })?;
    }
    Ok(mined)
}

/// `None` unless the commit is narrow.
fn entries(
    repository: &Repository,
    commit: &Commit,
    changes: &[Change],
    blobs: &Blobs,
) -> Option<Vec<FullEntry>> {
    let lower = |version: &Option<Version>| {
        let source = Arc::new(blobs.source(version.as_ref()?).ok()??);
        guarded(|| restitch_syntax::lower(source)).ok()?.ok()
    };
    let sides = changes.iter().map(|change| [lower(&change.before), lower(&change.after)]);
    let files: Vec<_> = sides.filter(|sides| !sides.iter().flatten().any(is_test)).collect();
    let entries = files.iter().flat_map(|sides| match sides {
        [Some(before), Some(after)] => changed_methods(repository, commit, before, after),
        _ => Vec::new(),
    });
    (1..=MOST_FILES).contains(&files.len()).then(|| entries.collect())
}

fn changed_methods(
    repository: &Repository,
    commit: &Commit,
    before: &File,
    after: &File,
) -> Vec<FullEntry> {
    let entry = |pair: Pair| {
        let mut full = pair.entry(repository, commit, Kind::Perf);
        "performance-commit".clone_into(&mut full.entry.rule);
        full.entry.message.clone_from(&commit.title);
        // RAPGen takes the first line that differs for the hot one.
        let changes = changed_lines(&full.entry.before, &full.entry.after);
        if let Some((place, first)) = full.provenance.as_mut().zip(changes.first()) {
            place.line += first.old.start as u32;
        }
        full
    };
    let is_accessor =
        |pair: &Pair| matches!(before[pair.old].kind, MethodKind::Getter | MethodKind::Setter);
    Pair::changed(before, after).into_iter().filter(|pair| !is_accessor(pair)).map(entry).collect()
}

fn is_showcase(path: &str) -> bool {
    let path = path.to_lowercase();
    path.split(['/', '.', '-', '_']).any(|part| SHOWCASES.iter().any(|end| part.ends_with(end)))
}
