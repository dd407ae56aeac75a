//! Gathers the null and leak candidates of one file, ranks them, and keeps the best for each site.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::leaks::Habits;
use crate::schedule::Bodies;
use crate::{Fault, FaultKind, FileId, LeakSign, NullSign, Project, is_test, leaks, ranking};

pub(crate) fn in_file(
    project: &Project,
    bodies: &Bodies,
    nulls: &[Fault],
    habits: &Habits,
    file: FileId,
) -> Arc<[Fault]> {
    let tree = project.file(file);
    let of_bodies = bodies.results_in(file).flat_map(|(_, result)| &result.candidates);
    let leaks = of_bodies.filter(|fault| !matches!(fault.kind, FaultKind::Null { .. }));
    let mut faults = leaks.cloned().collect();
    leaks::complete(project, bodies, habits, file, &mut faults);
    faults.extend_from_slice(nulls);
    let in_test = !faults.is_empty() && is_test(tree);
    for fault in &mut faults {
        match &mut fault.kind {
            FaultKind::Null { evidence, .. } => {
                evidence.extend(in_test.then_some(NullSign::InTest));
            }
            FaultKind::Leak { evidence, .. } | FaultKind::ForgottenField { evidence, .. } => {
                evidence.extend(in_test.then_some(LeakSign::InTest))
            }
        }
        fault.confidence = ranking::confidence(fault);
    }
    faults.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    // A resource and the wrappers around it are one leak.
    let mut taken = FxHashSet::default();
    faults.retain(|fault| {
        let acquired =
            if let FaultKind::Leak { acquired, .. } = fault.kind { acquired } else { fault.site };
        let keys = [fault.site, acquired].map(|expr| (std::mem::discriminant(&fault.kind), expr));
        let is_new = keys.iter().all(|key| !taken.contains(key));
        taken.extend(keys.into_iter().filter(|_| is_new));
        is_new
    });
    faults.sort_by_key(|fault| tree[fault.site].range);
    faults.into()
}
