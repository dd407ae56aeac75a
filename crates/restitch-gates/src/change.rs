use restitch_analysis::{MethodId, Semantics};
use restitch_core::{Finding, Kind, Location};
use restitch_engine::{Engine, Step};
use restitch_ir::{MethodIdx, Modifiers};

use crate::Patch;
use crate::members::Members;
use crate::wording::one_line;

/// One patch, as the gates see it. `after` may hold other patches too, to other members.
pub(crate) struct Change<'a> {
    pub(crate) before: &'a Engine,
    pub(crate) after: &'a Engine,
    pub(crate) patch: &'a Patch,
    /// The findings that the patch is meant to mend, as they were before it.
    pub(crate) targets: Vec<&'a Finding>,
    /// The members that it edits, adds or removes.
    pub(crate) members: Vec<Member<'a>>,
    step: &'a Step,
}

/// A method, accessor or initialiser, with all that is nested in it, on the sides that have it.
pub(crate) struct Member<'a> {
    pub(crate) old: Option<Semantics<'a>>,
    pub(crate) new: Option<Semantics<'a>>,
}

impl<'a> Change<'a> {
    pub(crate) fn new(
        before: &'a Engine,
        step: &'a Step,
        patch: &'a Patch,
        targets: Vec<&'a Finding>,
    ) -> Self {
        let (after, mut changed) = (&step.after, Vec::new());
        for path in patch.fix.files() {
            changed.extend(edited_members(before, step, patch, path).into_iter().map(
                |(old, new)| Member {
                    old: semantics(before, path, old),
                    new: semantics(after, path, new),
                },
            ));
        }
        Self { before, after, patch, targets, members: changed, step }
    }

    pub(crate) fn targets_of(&self, kind: Kind) -> impl Iterator<Item = &'a Finding> {
        self.targets.iter().copied().filter(move |target| target.kind == kind)
    }

    pub(crate) fn targets_kind(&self, kind: Kind) -> bool {
        self.targets_of(kind).next().is_some()
    }

    /// The code at the site of `target`, for messages.
    pub(crate) fn subject_of(&self, Finding { location, subject, .. }: &Finding) -> String {
        let code = self
            .before
            .source(&location.file)
            .and_then(|it| it.text().get(location.range.as_usize()));
        let is_subject = |code: &&str| code.split_whitespace().collect::<String>() == *subject;
        code.filter(is_subject).map_or_else(|| subject.clone(), one_line)
    }

    /// Where `place` lies in the patched snapshot.
    pub(crate) fn moved(&self, place: &Location) -> Location {
        Location { range: self.step.moved(&place.file, place.range), ..place.clone() }
    }

    pub(crate) fn new_side(&self) -> impl Iterator<Item = &Semantics<'a>> {
        self.members.iter().filter_map(|member| member.new.as_ref())
    }

    /// Whether `location`, in the patched snapshot, lies in a member of this change.
    pub(crate) fn covers(&self, location: &Location) -> bool {
        self.new_side().any(|new| holds(new, location))
    }

    /// The edited members, before and after. Also those with the races, which it may leave alone.
    pub(crate) fn compared_members(&self) -> Vec<(MethodId, MethodId)> {
        let both = |it: &Member| Some((it.old.as_ref()?.member, it.new.as_ref()?.member));
        let racing = |Finding { location, .. }: &Finding| {
            let moved = self.step.moved(&location.file, location.range);
            let [old, new] =
                [(self.before, location.range), (self.after, moved)].map(|(engine, range)| {
                    let project = engine.analysis().project();
                    let id = project.file_id(&location.file)?;
                    let file = project.file(id);
                    Some(MethodId { file: id, index: file.member_of(file.method_at(range)?) })
                });
            old.zip(new)
        };
        let mut all: Vec<_> = self.members.iter().filter_map(both).collect();
        // A private method may be mended by a lock in its callers.
        let project = self.before.analysis().project();
        let is_open = |it: &(MethodId, MethodId)| {
            self.members.is_empty() || !project[it.0].modifiers.has(Modifiers::PRIVATE)
        };
        for pair in self.targets_of(Kind::Race).filter_map(racing).filter(is_open) {
            if !all.contains(&pair) {
                all.push(pair);
            }
        }
        all
    }

    pub(crate) fn edits(&self, place: &Location) -> bool {
        self.members.iter().filter_map(|it| it.old.as_ref()).any(|old| holds(old, place))
    }
}

type Sides = (Option<MethodIdx>, Option<MethodIdx>);

fn edited_members(before: &Engine, step: &Step, patch: &Patch, path: &str) -> Vec<Sides> {
    let Some((old_file, new_file)) = before.file(path).zip(step.after.file(path)) else {
        return Vec::new();
    };
    let [old, new] = [old_file, new_file].map(|file| Members::of(file));
    let parts = || patch.parts().filter(|part| part.file == path);
    let edited = parts().filter_map(|part| part.member.as_deref());
    let mut pairs: Vec<_> = edited.map(|key| (old.get(key), new.get(key))).collect();
    // An edit inside a member can split it in two. Other new members are then another patch's.
    let is_inside = parts().all(|it| it.member.is_some()) && pairs.iter().all(|it| it.1.is_some());
    let places = pairs.iter().filter_map(|it| Some(step.moved(path, old_file[it.0?].range)));
    let near: Vec<_> = match is_inside {
        true => places.flat_map(|at| new.at(at).filter(move |it| it.range.overlaps(at))).collect(),
        false => new.all().iter().collect(),
    };
    let mut added: Vec<_> =
        near.iter().filter(|it| old.get(&it.key).is_none()).map(|it| it.index).collect();
    added.sort();
    added.dedup();
    // A member with another name or signature is the one that stands in its place.
    for (old, new) in pairs.iter_mut().filter(|it| it.1.is_none()) {
        let place = old.map(|it| step.moved(path, old_file[it].range));
        let found = added
            .iter()
            .position(|&it| place.is_some_and(|place| new_file[it].range.overlaps(place)));
        *new = found.map(|at| added.remove(at));
    }
    pairs.extend(added.into_iter().map(|member| (None, Some(member))));
    pairs
}

pub(crate) fn holds(member: &Semantics, location: &Location) -> bool {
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
