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
    let count = |world: &World, of: &Finding| {
        let is_like = |other: &&Finding| {
            (&other.rule, &other.scope, &other.location.file)
                == (&of.rule, &of.scope, &of.location.file)
        };
        world.findings.iter().filter(is_like).count()
    };
    if finding.origin == Origin::Builtin && count(&after, finding) >= count(before, finding) {
        return Err(format!("its finding stays:\n{}", shown()));
    }
    match after.findings.iter().find(|new| count(&after, new) > count(before, new)) {
        Some(new) => Err(format!("it gains a finding, {}:\n{}", new.message, shown())),
        None => Ok(after),
    }
}

/// Comments, directives and unread branches, apart from their indentation.
fn remarks(file: &File) -> Vec<String> {
    let ranges = file.comments.iter().chain(&file.directives).chain(&file.inactive);
    let words = |&range| file.source.slice(range).split_whitespace().collect::<Vec<_>>().join(" ");
    ranges.map(words).collect()
}
