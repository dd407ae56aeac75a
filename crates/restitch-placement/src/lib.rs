//! Findings that others raise: an analyzer's report, a profile, a crash, or a line that the user names.

mod callee;
mod code;
mod crash;
mod difference;
mod hot;
mod report;
mod site;
#[cfg(test)]
mod tests;
mod user_code;

use std::collections::HashSet;

pub use crash::Crashes;
pub use difference::{Difference, difference};
pub use hot::{HOT_LINE, HotSpots, LineError, hot_line, hot_spots};
pub use report::place;
use restitch_core::{Finding, Kind, Origin};
use restitch_engine::{Engine, Skipped};
use restitch_reports::PathIndex;
pub use user_code::UserCode;

/// What became of one source's results. The findings are yet to be admitted.
#[derive(Debug, Default)]
pub struct Placed {
    pub findings: Vec<Finding>,
    /// Results that point at nothing in the project.
    pub unplaced: Vec<Skipped>,
}

/// `roots` are the absolute folders under which a tool may have seen the engine's files.
pub fn path_index<'a>(engine: &'a Engine, roots: &[&std::path::Path]) -> PathIndex<'a> {
    let roots = roots.iter().map(|root| root.to_string_lossy().into_owned()).collect();
    PathIndex::new(roots, engine.snapshot().sources().map(|source| source.path()))
}

/// Keeps one finding for each fault: the one that can best be checked again, or the hottest.
pub fn merge_duplicates(mut findings: Vec<Finding>) -> Vec<Finding> {
    let rank = |finding: &Finding| match finding.origin {
        Origin::Crash(_) => 0,
        Origin::Builtin => 1,
        Origin::Analyzer { .. } => 2,
        Origin::Report { .. } | Origin::HotLine => 3,
    };
    let share = |finding: &Finding| finding.hotspot.as_ref().map_or(0.0, |hot| hot.share);
    findings.sort_by(|a, b| rank(a).cmp(&rank(b)).then(share(b).total_cmp(&share(a))));
    let mut seen = HashSet::new();
    findings.retain(|finding| {
        // Two rules may ask different things of one slow or doubtful expression.
        let rule = matches!(finding.kind, Kind::Perf | Kind::Other).then(|| finding.rule.clone());
        let site = (finding.location.file.clone(), finding.location.range);
        seen.insert((site, finding.kind, rule, finding.subject.clone()))
            || finding.crash().is_some()
    });
    findings.sort_by(|a, b| (&a.location, &a.rule).cmp(&(&b.location, &b.rule)));
    findings
}
