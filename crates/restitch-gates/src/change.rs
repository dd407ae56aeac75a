use restitch_analysis::{MethodId, Semantics};
use restitch_core::{Finding, Kind, Location};
use restitch_ir::{ExprId, MethodIdx};

use super::calls::called_delegate;
use super::patch::members;
use super::run::{Run, Suppose, spelling};
use super::{Patch, one_line, surplus};
use restitch_engine::{Engine, Step};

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

    /// How the code spells each value that a target says is null.
    pub(super) fn null_subjects(&self) -> Vec<String> {
        let nulls = self.targets.iter().filter(|target| target.kind == Kind::Null);
        let site = |Finding { location, .. }: &Finding| {
            let file = self.before.file(&location.file)?;
            let site = file.peel(file.expr_at(location.range)?);
            let member = semantics(self.before, &location.file, file.method_at(location.range))?;
            Some(spelling(called_delegate(&member, site).unwrap_or(file.text(site))))
        };
        let mut subjects: Vec<_> = nulls.filter_map(|target| site(target)).collect();
        subjects.sort();
        subjects.dedup();
        subjects
    }

    pub(super) fn old_side(&self) -> impl Iterator<Item = &Semantics<'a>> {
        self.members.iter().filter_map(|member| member.old.as_ref())
    }

    pub(super) fn new_side(&self) -> impl Iterator<Item = &Semantics<'a>> {
        self.members.iter().filter_map(|member| member.new.as_ref())
    }

    /// Before and after.
    pub(super) fn runs(&self, subjects: &[String], suppose: Suppose) -> [Run; 2] {
        [Run::of(self.old_side(), subjects, suppose), Run::of(self.new_side(), subjects, suppose)]
    }

    /// The `wanted` expressions that only the patched code has.
    pub(super) fn added(&self, wanted: Wanted) -> Vec<String> {
        surplus(matching(self.new_side(), wanted), matching(self.old_side(), wanted))
    }

    pub(super) fn removed(&self, wanted: Wanted) -> Vec<String> {
        surplus(matching(self.old_side(), wanted), matching(self.new_side(), wanted))
    }

    /// Whether `location`, in the patched snapshot, lies in a member of this change.
    pub(super) fn covers(&self, location: &Location) -> bool {
        self.new_side().any(|new| holds(new, location))
    }
}

type Wanted<'w> = &'w dyn Fn(&Semantics, ExprId) -> bool;

fn matching<'a>(members: impl Iterator<Item = &'a Semantics<'a>>, wanted: Wanted) -> Vec<String> {
    let mut found = Vec::new();
    for member in members {
        let exprs = exprs_of(member).into_iter().filter(|&expr| wanted(member, expr));
        found.extend(exprs.map(|expr| one_line(member.file.text(expr))));
    }
    found
}

/// Every expression of a member, parents first.
pub(super) fn exprs_of(member: &Semantics) -> Vec<ExprId> {
    let body = member.file[member.member.index].body;
    body.map(|body| member.file.exprs_in(body)).unwrap_or_default()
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
