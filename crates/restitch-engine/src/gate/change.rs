use restitch_analysis::{MethodId, Semantics};
use restitch_core::{Finding, Kind, Location};
use restitch_ir::MethodIdx;

use super::Patch;
use super::patch::members;
use crate::{Engine, Step};

/// One patch, as the gates see it. `after` may hold other patches too, to other members.
pub struct Change<'a> {
    pub before: &'a Engine,
    pub after: &'a Engine,
    pub patch: &'a Patch,
    /// The findings that the patch is meant to mend, as they were before it.
    pub targets: Vec<&'a Finding>,
    /// The members that it edits, adds or removes.
    pub members: Vec<Member<'a>>,
}

/// A method, accessor or initialiser, with all that is nested in it, on the sides that have it.
pub struct Member<'a> {
    pub old: Option<Semantics<'a>>,
    pub new: Option<Semantics<'a>>,
}

impl<'a> Change<'a> {
    pub(super) fn new(
        before: &'a Engine,
        step: &'a Step,
        patch: &'a Patch,
        targets: Vec<&'a Finding>,
    ) -> Self {
        let after = &step.after;
        let mut changed = Vec::new();
        for path in patch.fix.files() {
            let of =
                |engine: &Engine| engine.file(path).map(|file| members(file)).unwrap_or_default();
            let (old, new) = (of(before), of(after));
            let find = |side: &[(String, MethodIdx)], key: &str| {
                side.iter().find(|(other, _)| other == key).map(|&(_, member)| member)
            };
            let parts = || patch.parts().filter(|part| part.file == path);
            let edited = parts().filter_map(|part| part.member.as_deref());
            let mut pairs: Vec<_> = edited.map(|key| (find(&old, key), find(&new, key))).collect();
            // A member whose signature changed counts as removed and added.
            if parts().any(|part| part.member.is_none()) || pairs.iter().any(|it| it.1.is_none()) {
                let added = new.iter().filter(|(key, _)| find(&old, key).is_none());
                pairs.extend(added.map(|&(_, member)| (None, Some(member))));
            }
            changed.extend(pairs.into_iter().map(|(old, new)| Member {
                old: semantics(before, path, old),
                new: semantics(after, path, new),
            }));
        }
        Self { before, after, patch, targets, members: changed }
    }

    pub fn targets_kind(&self, kind: Kind) -> bool {
        self.targets.iter().any(|target| target.kind == kind)
    }

    /// Whether `location`, in the patched snapshot, lies in a member of this change.
    pub(super) fn covers(&self, location: &Location) -> bool {
        self.members.iter().filter_map(|member| member.new.as_ref()).any(|new| holds(new, location))
    }
}

pub(super) fn holds(member: &Semantics, location: &Location) -> bool {
    let file = member.file;
    file.path() == location.file && file[member.member.index].range.overlaps(location.range)
}

fn semantics<'a>(
    engine: &'a Engine,
    path: &str,
    member: Option<MethodIdx>,
) -> Option<Semantics<'a>> {
    let project = engine.analysis().project();
    Some(Semantics::of(project, MethodId { file: project.file_id(path)?, index: member? }))
}
