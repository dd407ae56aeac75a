//! A patch for one finding may quiet another without mending it: a guard on `a` ends the path on
//! which `b` was seen to be null, though other paths still lead there.

use restitch_core::{Edit, Finding, Kind, Location};

use super::change::holds;
use super::{Change, Patch, adds_remedy};
use restitch_engine::{Engine, Step};

/// Whether `patch`, made for `target`, also mends `other`, which `step` no longer reports.
pub fn also_ends(
    before: &Engine,
    step: &Step,
    (patch, target): (&Patch, &Finding),
    other: &Finding,
) -> bool {
    let is_rewritten = |place: &Location| patch.fix.edits().iter().any(|it| rewrites(it, place));
    let mut path = other.trace.iter().map(|step| &step.location).chain([&other.location]);
    let gains_remedy = || {
        let members = Change::new(before, step, patch, Vec::new()).members;
        let mut sides = members.iter().filter_map(|it| it.old.as_ref().zip(it.new.as_ref()));
        sides.any(|(old, new)| {
            let (was, is) = ((before.analysis(), old.member), (step.after.analysis(), new.member));
            holds(old, &other.location) && adds_remedy(was, is, other.kind, &other.location)
        })
    };
    is_about_same_value(target, other)
        || path.any(is_rewritten)
        || patch.touches(before, &other.location) && gains_remedy()
}

fn is_about_same_value(target: &Finding, other: &Finding) -> bool {
    let same_member =
        (&target.location.file, &target.scope) == (&other.location.file, &other.scope);
    target.kind == other.kind
        && target.subject == other.subject
        // A race is about a field, whichever method shows it.
        && (same_member || other.kind == Kind::Race)
}

/// Whether `edit` changes more than the layout of the code at `place`.
fn rewrites(edit: &Edit, place: &Location) -> bool {
    let is_layout = !edit.text.is_empty() && edit.text.trim().is_empty();
    edit.file == place.file && edit.range.overlaps(place.range) && !is_layout
}
