//! Applies all of a file's suppressions to its findings, in time that grows with their sum.

use std::collections::BTreeMap;

use restitch_core::{Finding, TextRange};
use restitch_ir::File;

use crate::{StaleSuppression, Suppression, marked_ranges};

pub struct Screened {
    /// In the order in which they came.
    pub shown: Vec<Finding>,
    pub stale: Vec<StaleSuppression>,
}

/// Leaves out the findings that are suppressed, or lie in code that is marked as generated.
pub fn screen(file: &File, mut findings: Vec<Finding>) -> Screened {
    let suppressions = Suppression::all_in(file);
    let marked: Vec<_> = marked_ranges(file).collect();
    let (mut is_hidden, mut is_used) =
        (vec![false; findings.len()], vec![false; suppressions.len()]);

    let mut by_rule = BTreeMap::<_, Vec<(u32, usize)>>::new();
    for (index, it) in findings.iter().enumerate() {
        by_rule.entry((it.kind, &it.rule)).or_default().push((it.location.range.start, index));
    }
    for ((kind, rule), mut sites) in by_rule {
        sites.sort_unstable();
        let within = |range: TextRange| {
            [range.start, range.end].map(|offset| sites.partition_point(|site| site.0 < offset))
        };
        let mut spans: Vec<_> = marked.iter().map(|&range| within(range)).collect();
        for (suppression, is_used) in suppressions.iter().zip(&mut is_used) {
            if suppression.names(kind, rule) {
                let [first, end] = within(suppression.covers);
                *is_used |= first < end;
                spans.push([first, end]);
            }
        }
        spans.sort_unstable();
        let mut done = 0;
        for [first, end] in spans {
            (first.max(done)..end).for_each(|at| is_hidden[sites[at].1] = true);
            done = done.max(end);
        }
    }

    let unused = suppressions.iter().zip(is_used).filter(|(_, is_used)| !is_used);
    let stale = unused.filter_map(|(suppression, _)| suppression.staleness(file)).collect();
    let mut is_hidden = is_hidden.into_iter();
    findings.retain(|_| is_hidden.next() == Some(false));
    Screened { shown: findings, stale }
}
