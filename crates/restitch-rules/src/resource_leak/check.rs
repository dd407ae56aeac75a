use restitch_analysis::{Analysis, Fault, FaultKind, FileId, LeakSign};
use restitch_core::Finding;

use super::RULE;
use crate::fault_text::{finding, quote};

pub(crate) fn check(analysis: &Analysis, file: FileId) -> Vec<Finding> {
    let project = analysis.project();
    let describe = |fault: &Fault| {
        let subject = quote(project.file(file).text(fault.site));
        Some(finding(project, &RULE, fault, format!("{subject} {}", predicate(&fault.kind)?)))
    };
    analysis.candidates(file).iter().filter_map(describe).collect()
}

fn predicate(kind: &FaultKind) -> Option<String> {
    use LeakSign::*;
    Some(match *kind {
        FaultKind::Leak { on_normal_path, evidence, .. } => match on_normal_path {
            true if evidence.contains(Lock) => "is not released on every path",
            false if evidence.contains(Lock) => "is not released when an exception is thrown",
            _ if evidence.contains(SkippedByOwner) => "is left open when an earlier close throws",
            true if !evidence.is_disjoint(GivenToUnknown | HeldByHelper) => {
                "is left open, unless the code that it is passed to closes it"
            }
            true => "is left open",
            false => "is left open when an exception is thrown",
        }
        .to_owned(),
        FaultKind::ForgottenField { field, evidence } if evidence.contains(NoCloser) => {
            format!("is kept in `{field}`, and its owner has no way to close it")
        }
        FaultKind::ForgottenField { field, .. } => {
            format!("is kept in `{field}`, which closing its owner leaves open")
        }
        FaultKind::Null { .. } => return None,
    })
}
