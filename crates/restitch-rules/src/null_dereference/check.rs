use restitch_analysis::{Analysis, Fault, FaultKind, FileId, NullUse};
use restitch_core::Finding;

use super::RULE;
use crate::fault_text::{finding, null_reason, quote};

pub(crate) fn check(analysis: &Analysis, file: FileId) -> Vec<Finding> {
    let (project, tree) = (analysis.project(), analysis.project().file(file));
    let describe = |fault: &Fault| {
        let FaultKind::Null { cause, origin, usage, .. } = fault.kind else { return None };
        let (subject, reason) =
            (quote(tree.text(fault.site)), null_reason(cause, tree.text(origin)));
        let line = tree.source.line_of(tree.range(origin).start);
        let verb = match usage {
            NullUse::Dereference => "dereferenced",
            NullUse::Unboxing => "unboxed",
            NullUse::Unwrapping => "unwrapped",
            NullUse::Argument => "passed to a method that dereferences it",
            NullUse::InCallee => {
                let message = format!("{subject} dereferences a null: on line {line}, {reason}");
                return Some(finding(project, &RULE, fault, message));
            }
            NullUse::EqualsNull => {
                let message =
                    format!("comparing {subject} to null with a call throws when it is null");
                return Some(finding(project, &RULE, fault, message));
            }
        };
        let message = match tree.peel(fault.site) == origin {
            true if subject == "`null`" => format!("null is {verb}"),
            true => format!("{reason}, and is {verb}"),
            false => format!("{subject} can be null and is {verb}: on line {line}, {reason}"),
        };
        Some(finding(project, &RULE, fault, message))
    };
    analysis.candidates(file).iter().filter_map(describe).collect()
}
