//! Weighs the unchecked calls of a helper that can return null against each other.

use restitch_ir::ExprId;

use crate::schedule::Bodies;
use crate::{Fault, FaultKind, FileId, MethodId, NullCause};

/// When more methods than this trust a helper, its authors know something that the code does not show.
const MAX_TRUSTING_METHODS: usize = 2;

/// Drops the faults whose only evidence is a null in the same file that most of the file ignores.
pub(crate) fn drop_trusted(bodies: &Bodies, file: FileId, faults: &mut Vec<Fault>) {
    let is_nearby = |method: MethodId, call: ExprId| {
        bodies.result(method).is_some_and(|result| result.nearby_nulls.contains(&call))
    };
    let null_of = |fault: &Fault| match fault.kind {
        FaultKind::Null { cause: NullCause::Callee, origin, .. }
            if is_nearby(fault.method, origin) =>
        {
            fault.trace.first().filter(|step| step.file == file).map(|step| step.range)
        }
        _ => None,
    };
    let mut users: Vec<_> =
        faults.iter().filter_map(|fault| Some((null_of(fault)?, fault.method.index))).collect();
    users.sort_unstable();
    users.dedup();
    faults.retain(|fault| {
        let null = null_of(fault);
        users.iter().filter(|(other, _)| Some(*other) == null).count() <= MAX_TRUSTING_METHODS
    });
}
