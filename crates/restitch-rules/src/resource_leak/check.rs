use restitch_analysis::{Analysis, Fault, FaultKind, FileId};
use restitch_core::Finding;

use super::RULE;
use crate::fault_text::{finding, quote};

pub(crate) fn check(analysis: &Analysis, file: FileId) -> Vec<Finding> {
    let project = analysis.project();
    let describe = |fault: &Fault| {
        let subject = quote(project.file(file).text(fault.site));
        let message = match fault.kind {
            FaultKind::Leak { on_normal_path: true, .. } => format!("{subject} is left open"),
            FaultKind::Leak { on_normal_path: false, .. } => {
                format!("{subject} is left open when an exception is thrown")
            }
            FaultKind::ForgottenField { field } => {
                format!("{subject} is kept in `{field}`, which closing its owner leaves open")
            }
            FaultKind::Null { .. } => return None,
        };
        Some(finding(project, &RULE, fault, message))
    };
    analysis.candidates(file).iter().filter_map(describe).collect()
}
