//! What holds for every fix, whatever its case expects.

use restitch_core::{Finding, Fix, Origin};
use restitch_ir::File;

use crate::world::World;

/// The world after `fix`, if it parses, keeps comments, loses its finding and gains none.
pub(crate) fn pass(before: &World, finding: &Finding, fix: &Fix) -> Result<World, String> {
    let after = before.patched(fix)?;
    let shown = || fix.files().map(|path| after.file(path).source.text()).collect::<String>();
    for path in fix.files() {
        let mut kept = remarks(after.file(path));
        for remark in remarks(before.file(path)) {
            let Some(at) = kept.iter().position(|other| *other == remark) else {
                return Err(format!("it loses `{remark}`:\n{}", shown()));
            };
            kept.remove(at);
        }
    }
    let count = |findings: &[Finding], of: &Finding| {
        let is_like = |other: &&Finding| {
            (&other.rule, &other.scope, &other.location.file)
                == (&of.rule, &of.scope, &of.location.file)
        };
        findings.iter().filter(is_like).count()
    };
    let own = match finding.origin {
        Origin::Builtin => Some(finding),
        _ => before.findings.iter().find(|builtin| stands_in_for(finding, builtin)),
    };
    if own.is_some_and(|own| count(&after.findings, own) >= count(&before.findings, own)) {
        return Err(format!("its finding stays:\n{}", shown()));
    }
    // A new test of a member makes its other uses likelier, but they were candidates before.
    let known = |of| count(&before.findings, of) + count(&before.unlikely, of);
    match after.findings.iter().find(|new| count(&after.findings, new) > known(new)) {
        Some(new) => Err(format!("it gains a finding, {}:\n{}", new.message, shown())),
        None => Ok(after),
    }
}

/// Whether another tool reports what the built-in analysis finds too.
pub(crate) fn stands_in_for(report: &Finding, builtin: &Finding) -> bool {
    matches!(report.origin, Origin::Report { .. })
        && (report.kind, &report.location.file) == (builtin.kind, &builtin.location.file)
        && report.location.range.overlaps(builtin.location.range)
}

/// Comments, directives and unread branches, apart from their indentation.
fn remarks(file: &File) -> Vec<String> {
    let ranges = file.comments.iter().chain(&file.directives).chain(&file.inactive);
    let words = |&range| file.source.slice(range).split_whitespace().collect::<Vec<_>>().join(" ");
    ranges.map(words).collect()
}
