//! What patches did to an outside analyzer's findings, from one run before and one after.

use std::collections::BTreeMap;

use restitch_core::{Finding, Kind, TextRange};
use restitch_engine::{Step, pair_findings, unpaired};

pub struct Difference<'a> {
    /// For each target, the later finding that is still the same fault.
    pub remaining: Vec<Option<&'a Finding>>,
    pub introduced: Vec<&'a Finding>,
}

/// `targets` are the findings, of any source, that the patches of `step` are meant to mend.
pub fn difference<'a>(
    step: &Step,
    before: &[Finding],
    after: &'a [Finding],
    targets: &[&Finding],
) -> Difference<'a> {
    let mut files = BTreeMap::<&str, (Vec<Finding>, Vec<&Finding>)>::new();
    before.iter().for_each(|old| files.entry(&old.location.file).or_default().0.push(old.clone()));
    after.iter().for_each(|new| files.entry(&new.location.file).or_default().1.push(new));

    let mut changes = Difference { remaining: vec![None; targets.len()], introduced: Vec::new() };
    for (path, (old, new)) in files {
        let owned: Vec<_> = new.iter().map(|&finding| finding.clone()).collect();
        let moved = |offset| step.moved(path, TextRange::empty(offset)).start;
        let mut pairs = pair_findings(&old, &owned, &moved);
        // A patch may respell a site without mending it. Findings that no patch was for pair first.
        let mut order: Vec<_> = (0..old.len()).collect();
        order.sort_by_key(|&at| targets.iter().any(|target| is_same_fault(&old[at], target)));
        for at in order {
            let is_alike =
                |new: &Finding| (&new.rule, &new.scope) == (&old[at].rule, &old[at].scope);
            let free = |&index: &usize| !pairs.contains(&Some(index)) && is_alike(new[index]);
            pairs[at] = pairs[at].or_else(|| (0..new.len()).find(free));
        }
        for (target, remaining) in targets.iter().zip(&mut changes.remaining) {
            let same = old.iter().zip(&pairs).filter(|(old, _)| is_same_fault(old, target));
            *remaining = remaining.or(same.filter_map(|(_, pair)| Some(new[(*pair)?])).next());
        }
        changes.introduced.extend(unpaired(&new, &pairs));
    }
    changes
}

/// Several rules may report one leak, null or race, and all of them must go quiet.
fn is_same_fault(a: &Finding, b: &Finding) -> bool {
    (&a.location.file, a.location.range, a.kind) == (&b.location.file, b.location.range, b.kind)
        && (a.rule == b.rule || !matches!(a.kind, Kind::Perf | Kind::Other))
}
