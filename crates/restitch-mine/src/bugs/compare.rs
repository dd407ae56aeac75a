//! The three classes of findings that `infer reportdiff` gives for a commit.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use restitch_analysis::is_test;
use restitch_core::{Finding, Kind};
use restitch_engine::{Comparison, Engine};

use super::Report;
use crate::history::Change;

pub(super) struct Classed {
    /// Their fingerprints.
    pub(super) introduced: Vec<String>,
    pub(super) fixed: Vec<Finding>,
    /// How many stayed in the files that the commit touched.
    pub(super) preexisting: usize,
}

impl Classed {
    /// By the built-in analysis, unless there are `reports` of the two sides.
    pub(super) fn new(
        engines: &[Arc<Engine>; 2],
        changes: &[Change],
        kinds: &[Kind],
        reports: Option<&[Rc<Report>; 2]>,
    ) -> Self {
        let [base, head] = engines;
        let mut sides = match reports {
            Some(reports) => reported(engines, reports),
            None => built_in(engines),
        };
        for (findings, engine) in sides.iter_mut().zip(engines) {
            let is_product = |path| engine.file(path).is_some_and(|file| !is_test(file));
            *findings = findings
                .iter()
                .filter(|it| kinds.contains(&it.kind) && is_product(&it.location.file))
                .cloned()
                .collect();
        }
        let paths = changes.iter().filter_map(|it| it.after.as_ref().zip(it.before.as_ref()));
        let renames: BTreeMap<_, _> = paths
            .filter(|(after, before)| after.path != before.path)
            .map(|(after, before)| (after.path.clone(), before.path.clone()))
            .collect();
        let is_touched = |finding: &&Finding| {
            changes.iter().flat_map(|it| &it.after).any(|it| it.path == finding.location.file)
        };
        let touched: Vec<_> =
            sides[1].iter().filter(is_touched).map(|it| it.fingerprint.clone()).collect();
        let Comparison { introduced, fixed, .. } =
            Comparison::of(base.clone(), head, sides, &renames);
        let preexisting = touched.iter().filter(|it| !introduced.contains(*it)).count();
        Self { introduced: introduced.into_iter().collect(), fixed, preexisting }
    }
}

fn built_in(engines: &[Arc<Engine>; 2]) -> [Vec<Finding>; 2] {
    let affected: BTreeSet<_> = engines[1].affected().collect();
    engines.each_ref().map(|engine| engine.findings(&|path| affected.contains(path)))
}

/// Without the files that the other side has too, but did not build.
fn reported(engines: &[Arc<Engine>; 2], reports: &[Rc<Report>; 2]) -> [Vec<Finding>; 2] {
    [(0, 1), (1, 0)].map(|(side, other)| {
        let is_comparable = |finding: &&Finding| {
            let path = &finding.location.file;
            reports[other].analysed.contains(path) || engines[other].source(path).is_none()
        };
        reports[side].findings.iter().filter(is_comparable).cloned().collect()
    })
}
