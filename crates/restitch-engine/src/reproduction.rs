//! Finds the built-in candidate that says the same as another tool's finding.

use restitch_core::{Finding, Kind, TextRange};
use restitch_ir::File;

/// How many candidates on each side of a site are considered.
const NEIGHBOURS: usize = 8;

/// The indices of one file's candidates, in two orders.
pub(crate) struct CandidateIndex {
    by_place: Vec<usize>,
    by_subject: Vec<usize>,
}

impl CandidateIndex {
    pub(crate) fn new(candidates: &[Finding]) -> Self {
        let [mut by_place, mut by_subject] = [(); 2].map(|()| Vec::from_iter(0..candidates.len()));
        by_place.sort_by_key(|&at| place(&candidates[at]));
        by_subject.sort_by_key(|&at| subject(&candidates[at]));
        Self { by_place, by_subject }
    }

    pub(crate) fn reproduction_of<'a>(
        &self,
        finding: &Finding,
        file: &File,
        candidates: &'a [Finding],
    ) -> Option<&'a Finding> {
        let site = finding.location.range;
        let near = around(&self.by_place, |&at| place(&candidates[at]) < place(finding));
        let namesakes = around(&self.by_subject, |&at| subject(&candidates[at]) < subject(finding));
        // Overloads share their scope's name, and often their variables'.
        let member = |range| file.method_at(range).map(|method| file.member_of(method));
        let agrees = |own: &&Finding| {
            let range = own.location.range;
            let is_namesake = !own.subject.is_empty() && own.subject == finding.subject;
            let is_same = match own.is_likely() {
                true => range.overlaps(site) || is_namesake && member(range) == member(site),
                // There are so many of these that one nearby says nothing.
                false => range == site || is_namesake && range.overlaps(site),
            };
            is_same && own.kind == finding.kind && own.scope == finding.scope
        };
        let alike = near.iter().chain(namesakes).map(|&at| &candidates[at]).filter(agrees);
        alike.min_by_key(|own| {
            let range = own.location.range;
            let distance = range.start.abs_diff(site.start) + range.end.abs_diff(site.end);
            (own.rule != finding.rule, distance, range)
        })
    }
}

fn place(finding: &Finding) -> (Kind, TextRange) {
    (finding.kind, finding.location.range)
}

fn subject(finding: &Finding) -> (Kind, bool, &str, TextRange) {
    (finding.kind, finding.is_likely(), &finding.subject, finding.location.range)
}

fn around(order: &[usize], is_before: impl FnMut(&usize) -> bool) -> &[usize] {
    let at = order.partition_point(is_before);
    &order[at.saturating_sub(NEIGHBOURS)..order.len().min(at + NEIGHBOURS)]
}
