//! An outside analyzer's findings for each commit, which is built only once.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use restitch_core::Finding;
use restitch_engine::Engine;

use crate::Error;
use crate::history::Commit;

pub trait Analyzer {
    /// Sets its list of mined commits apart, and so must never change.
    fn name(&self) -> &str;

    /// Builds and analyses `commit`, whose sources `engine` holds. The inner error says why this
    /// one commit gave no report.
    fn report(
        &mut self,
        commit: &str,
        engine: &Arc<Engine>,
    ) -> Result<Result<Report, String>, Error>;
}

pub struct Report {
    /// With their fingerprints.
    pub findings: Vec<Finding>,
    /// The analyzer's silence on any other file means nothing.
    pub analysed: BTreeSet<String>,
}

type Outcome = Result<Rc<Report>, String>;

pub(super) struct Reports<'a> {
    analyzer: &'a mut dyn Analyzer,
    /// How many of the commits still to come have each as their parent.
    children: HashMap<String, usize>,
    kept: HashMap<String, Outcome>,
}

impl<'a> Reports<'a> {
    pub(super) fn new(analyzer: &'a mut dyn Analyzer, commits: &[&Commit]) -> Self {
        let mut children = HashMap::new();
        commits.iter().for_each(|it| *children.entry(it.parent.clone()).or_insert(0) += 1);
        Self { analyzer, children, kept: HashMap::new() }
    }

    /// A commit that changes no source has its parent's findings, but may mend its build.
    pub(super) fn pass(&mut self, commit: &Commit) {
        if let Some(report @ Ok(_)) = self.take(&commit.parent) {
            self.keep(&commit.id, &report);
        }
    }

    /// Those of the commit's parent, and its own.
    pub(super) fn around(
        &mut self,
        commit: &Commit,
        [base, head]: &[Arc<Engine>; 2],
    ) -> Result<Result<[Rc<Report>; 2], String>, Error> {
        let before = match self.take(&commit.parent) {
            Some(kept) => kept,
            None => self.build(&commit.parent, base)?,
        };
        let after = self.build(&commit.id, head)?;
        let before = before.map_err(|reason| format!("at its parent, {reason}"));
        Ok(after.and_then(|after| Ok([before?, after])))
    }

    fn build(&mut self, commit: &str, engine: &Arc<Engine>) -> Result<Outcome, Error> {
        let outcome = self.analyzer.report(commit, engine)?.map(Rc::new);
        self.keep(commit, &outcome);
        Ok(outcome)
    }

    fn keep(&mut self, commit: &str, outcome: &Outcome) {
        if self.children.get(commit).is_some_and(|&left| left > 0) {
            self.kept.insert(commit.to_owned(), outcome.clone());
        }
    }

    fn take(&mut self, parent: &str) -> Option<Outcome> {
        let left = self.children.get_mut(parent)?;
        *left -= 1;
        if *left == 0 { self.kept.remove(parent) } else { self.kept.get(parent).cloned() }
    }
}
