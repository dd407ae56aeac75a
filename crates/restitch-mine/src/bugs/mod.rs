//! Fixes of nulls, leaks and races, mined as InferredBugs was: each commit against its parent.

mod compare;
mod fixes;
mod reports;
mod tree;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use restitch_analysis::Library;
use restitch_core::Kind;
use restitch_engine::guarded;
use restitch_knowledge::import::Tally;
use restitch_knowledge::{FullEntry, MinedCommit, Store};

use self::compare::Classed;
use self::fixes::Edit;
use self::reports::Reports;
pub use self::reports::{Analyzer, Report};
use self::tree::Tree;
use crate::history::{Change, Commit, History};
use crate::{Error, Repository};

/// The kinds that are mined here.
pub const KINDS: [Kind; 3] = [Kind::Null, Kind::Leak, Kind::Race];
/// A killed run loses no more than a batch, or than the work of this long.
const COMMITS_AT_ONCE: usize = 50;
const SAVE_EVERY: Duration = Duration::from_secs(2);

pub struct Options<'a> {
    pub kinds: &'a [Kind],
    pub library: Arc<Library>,
    /// `None` is the built-in analysis.
    pub analyzer: Option<&'a mut dyn Analyzer>,
    /// Whether to analyse the commits that an earlier run did, too.
    pub again: bool,
    /// Told how many commits are done, and of how many.
    pub progress: &'a dyn Fn(usize, usize),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Mined {
    /// Those that an earlier run had mined.
    pub known_commits: usize,
    pub new_commits: usize,
    /// Those of the new ones that change a source of the product, and were compared.
    pub analysed_commits: usize,
    /// Each commit that could not be, with the reason. The next run tries it again.
    pub failures: Vec<(String, String)>,
    pub introduced: usize,
    pub fixed: usize,
    /// In the files that a commit touched.
    pub preexisting: usize,
    pub fixes: Tally,
}

/// Stores each real remedy in the commits that `store` does not list as mined.
pub fn mine(store: &mut Store, repository: &Repository, options: Options) -> Result<Mined, Error> {
    let (history, pass) = (History::at(repository.path), pass_name(repository, &options));
    let all = history.commits(repository.revision)?;
    let (mut pending, mut introducers) = (Vec::new(), Introducers::default());
    for commit in &all {
        match store.mined(&pass, &commit.id)?.filter(|_| !options.again) {
            Some(known) => introducers.add(&known),
            None => pending.push(commit),
        }
    }
    let (known_commits, new_commits) = (all.len() - pending.len(), pending.len());
    let mut miner = Miner {
        repository,
        kinds: options.kinds,
        tree: Tree::new(history, options.library),
        reports: options.analyzer.map(|analyzer| Reports::new(analyzer, &pending)),
        introducers,
        mined: Mined { known_commits, new_commits, ..Mined::default() },
        pass,
        unsaved: Vec::new(),
    };
    let mut done = 0..;
    for batch in pending.chunks(COMMITS_AT_ONCE) {
        let mut saved = Instant::now();
        let read = batch.iter().zip(history.changes(batch)?).try_for_each(|(commit, changes)| {
            (options.progress)(done.next().unwrap_or_default(), new_commits);
            miner.read(commit, &changes)?;
            if saved.elapsed() >= SAVE_EVERY {
                miner.save(store)?;
                saved = Instant::now();
            }
            Ok(())
        });
        read.and(miner.save(store))?;
    }
    Ok(miner.mined)
}

/// Runs that would store other things keep other lists of commits. Users' bases hold these names.
fn pass_name(repository: &Repository, options: &Options) -> String {
    let analyzer = options.analyzer.as_ref().map_or("builtin", |analyzer| analyzer.name());
    let kinds = KINDS.into_iter().filter(|kind| options.kinds.contains(kind)).map(Kind::name);
    let words: Vec<_> = kinds.chain(repository.own.then_some("own")).collect();
    format!("{analyzer} {}", words.join(" "))
}

struct Miner<'a, 'r> {
    repository: &'a Repository<'a>,
    kinds: &'a [Kind],
    tree: Tree<'a>,
    reports: Option<Reports<'r>>,
    introducers: Introducers,
    mined: Mined,
    pass: String,
    unsaved: Vec<(MinedCommit, Vec<FullEntry>)>,
}

impl Miner<'_, '_> {
    /// A commit that crashes the analysis or does not build costs only itself.
    fn read(&mut self, commit: &Commit, changes: &[Change]) -> Result<(), Error> {
        if changes.is_empty() {
            self.tree.pass(commit);
            self.reports.iter_mut().for_each(|reports| reports.pass(commit));
            let passed = MinedCommit { id: commit.id.clone(), introduced: Vec::new() };
            self.unsaved.push((passed, Vec::new()));
            return Ok(());
        }
        match guarded(|| self.analyse(commit, changes)).unwrap_or_else(|crash| Ok(Err(crash)))? {
            Ok(()) => self.mined.analysed_commits += 1,
            Err(reason) => self.mined.failures.push((commit.id.clone(), reason)),
        }
        Ok(())
    }

    fn analyse(
        &mut self,
        commit: &Commit,
        changes: &[Change],
    ) -> Result<Result<(), String>, Error> {
        let engines = self.tree.step(commit, changes)?;
        let reports = self.reports.as_mut().map(|reports| reports.around(commit, &engines));
        let reports = match reports.transpose()?.transpose() {
            Ok(reports) => reports,
            Err(reason) => return Ok(Err(reason)),
        };
        let classed = Classed::new(&engines, changes, self.kinds, reports.as_ref());
        let [base, head] = &engines;
        let edit = Edit { repository: self.repository, commit, changes, base, head };
        let entries = self.entries(&edit, &classed);
        self.mined.introduced += classed.introduced.len();
        self.mined.fixed += classed.fixed.len();
        self.mined.preexisting += classed.preexisting;
        let mined = MinedCommit { id: commit.id.clone(), introduced: classed.introduced };
        self.introducers.add(&mined);
        self.unsaved.push((mined, entries));
        Ok(Ok(()))
    }

    fn entries(&mut self, edit: &Edit, classed: &Classed) -> Vec<FullEntry> {
        let (mut entries, mut mended) = (Vec::new(), Vec::new());
        for finding in &classed.fixed {
            match edit.fix_of(finding) {
                None => self.mined.fixes.not_fixes += 1,
                Some(fix) if mended.contains(&fix.mended) => self.mined.fixes.duplicates += 1,
                Some(mut fix) => {
                    if let Some(provenance) = &mut fix.full.provenance {
                        provenance.introduced_by = self.introducers.of(&finding.fingerprint, edit);
                    }
                    mended.push(fix.mended);
                    entries.push(fix.full);
                }
            }
        }
        entries
    }

    /// A commit counts as mined only together with its fixes.
    fn save(&mut self, store: &mut Store) -> Result<(), Error> {
        store.write(|writer| {
            self.unsaved.iter().try_for_each(|(commit, entries)| {
                entries.iter().try_for_each(|entry| self.mined.fixes.add(writer, entry))?;
                writer.add_mined(&self.pass, commit)
            })
        })?;
        self.unsaved.clear();
        Ok(())
    }
}

/// The commits that brought in each fingerprint, oldest first.
#[derive(Default)]
struct Introducers(HashMap<String, Vec<String>>);

impl Introducers {
    fn add(&mut self, commit: &MinedCommit) {
        for fingerprint in &commit.introduced {
            self.0.entry(fingerprint.clone()).or_default().push(commit.id.clone());
        }
    }

    /// The latest that lies behind the fix, and not on some other branch.
    fn of(&self, fingerprint: &str, edit: &Edit) -> Option<String> {
        let history = History::at(edit.repository.path);
        let mut commits = self.0.get(fingerprint)?.iter().rev();
        commits.find(|id| history.is_ancestor(id, &edit.commit.parent)).cloned()
    }
}
