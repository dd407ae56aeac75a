//! What lies outside its method and speaks for or against a leak.

mod habits;
mod owners;
mod reach;

use enumset::EnumSet;
use rustc_hash::FxHashSet;

pub(crate) use self::habits::Habits;
use self::reach::Reach;
use crate::fault::signs;
use crate::schedule::Bodies;
use crate::{Fault, FaultKind, FileId, LeakSign, Project};

/// Adds the fields that their owners forget to the `faults` of `file`, and evidence to all its leaks.
pub(crate) fn complete(
    project: &Project,
    bodies: &Bodies,
    habits: &Habits,
    file: FileId,
    faults: &mut Vec<Fault>,
) {
    faults.extend(owners::forgotten_fields(project, bodies, file));
    let results = bodies.results_in(file);
    let unlocked: FxHashSet<_> = results.flat_map(|(_, it)| &it.resources.unlocked).collect();
    let mut reach = Reach::new(project, bodies, file);
    for fault in faults {
        let (acquired, evidence): (_, &mut EnumSet<LeakSign>) = match &mut fault.kind {
            FaultKind::Leak { acquired, evidence, .. } => (*acquired, evidence),
            FaultKind::ForgottenField { evidence, .. } => (fault.site, evidence),
            FaultKind::Null { .. } => continue,
        };
        let Some(uses) = bodies.result(fault.method).map(|it| &it.resources) else { continue };
        let is_released = evidence.contains(LeakSign::NormalPath)
            && uses.locked.iter().any(|(at, lock)| *at == acquired && unlocked.contains(lock));
        *evidence |= habits.evidence(uses, acquired, *evidence)
            | reach.evidence(fault.method, *evidence)
            | signs([(is_released, LeakSign::ReleasedElsewhere)]);
    }
}
