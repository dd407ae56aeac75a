//! When each field is set and reset, and which others are set with it.

use enumset::EnumSet;
use restitch_ir::{FieldKind, MethodKind, Modifiers};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::is_ending;
use crate::fault::signs;
use crate::flow::{Given, NullUses, Slot};
use crate::schedule::Bodies;
use crate::{
    Convention, Event, FieldId, MemberName, MethodId, NullCause, Project, ProjectSign, Role, Step,
};

/// A field with more writers than this has no fixed companions.
const MAX_WRITERS: usize = 8;

pub(super) struct Fields<'a> {
    project: &'a Project,
    bodies: &'a Bodies,
    writes: FxHashMap<MemberName, Writes>,
}

#[derive(Default)]
struct Writes {
    on_creation: EnumSet<Given>,
    later: EnumSet<Given>,
    /// The methods that set it later.
    writers: SmallVec<[MethodId; 2]>,
    /// The first method that sets it to null; by preference one that does not end the object.
    resetter: Option<MethodId>,
    is_lazy: bool,
}

impl<'a> Fields<'a> {
    pub(super) fn of(
        project: &'a Project,
        bodies: &'a Bodies,
        all: &[(MethodId, &NullUses)],
    ) -> Self {
        let mut fields: FxHashMap<MemberName, Writes> = FxHashMap::default();
        for &(method, uses) in all.iter().filter(|(_, uses)| !uses.stored.is_empty()) {
            let creates =
                matches!(project[method].kind, MethodKind::Constructor | MethodKind::Initializer);
            let owner = project[project.owner_of(method)].qualified;
            for &(member, given) in &uses.stored {
                let writes = fields.entry(member).or_default();
                if creates && member.owner == owner {
                    writes.on_creation |= given;
                    continue;
                }
                writes.later |= given;
                writes.writers.extend((writes.writers.len() <= MAX_WRITERS).then_some(method));
                if given.contains(Given::Null)
                    && writes.resetter.is_none_or(|it| is_ending(project, it))
                {
                    writes.resetter = Some(method);
                }
                writes.is_lazy |= !given.is_disjoint(Given::Present | Given::Computed)
                    && uses.tested.iter().any(|&(slot, _)| slot == Slot::Field(member));
            }
        }
        Self { project, bodies, writes: fields }
    }

    pub(super) fn reset(&self, member: MemberName) -> Option<Step> {
        let method = self.writes.get(&member)?.resetter?;
        let (range, event) = (self.project[method].name_range, Event::Null(NullCause::Reset));
        Some(Step { file: method.file, range, event })
    }

    /// Whether a method sets `member` and one of `others`, so that a test of one stands for both.
    pub(super) fn goes_with(&self, member: MemberName, others: &[MemberName]) -> bool {
        let writers = self.writes.get(&member).into_iter().flat_map(|it| &it.writers);
        let mut stored =
            writers.filter_map(|&it| self.bodies.result(it)).flat_map(|it| &it.nulls.stored);
        !others.is_empty() && stored.any(|(other, _)| *other != member && others.contains(other))
    }

    pub(super) fn signs(&self, member: MemberName) -> EnumSet<ProjectSign> {
        let Some(field) = self.project.field_of(member) else { return EnumSet::new() };
        let (project, decl, unwritten) = (self.project, &self.project[field], Writes::default());
        let Writes { on_creation, later, ref writers, resetter, is_lazy } =
            *self.writes.get(&member).unwrap_or(&unwritten);
        let is_injected = decl
            .annotations
            .iter()
            .any(|it| project.library().names(Convention::Injects, &it.name));
        let (by_some, by_all) = self.constructors_that_set(field);
        let has_initial_value =
            decl.initializer.is_some() && !(on_creation - Given::Null).is_empty();
        let is_set_by_all = has_initial_value || by_all && !on_creation.contains(Given::Null);
        let is_set_by_some = by_some || !(on_creation - Given::Null).is_empty();
        let is_closed =
            decl.modifiers.has(Modifiers::FINAL) || decl.modifiers.has(Modifiers::PRIVATE);
        let is_fixed = decl.modifiers.has(Modifiers::FINAL) && has_initial_value;
        let language = project.file(field.file).language();
        let is_setup = |&method: &MethodId| {
            let (roles, decl) = (project.library().roles(), &project[method]);
            roles.has_method(language, Role::Setup, &decl.name)
                || roles.annotation(language, Role::Setup, &decl.annotations).is_some()
        };
        let is_late = !is_set_by_some && !is_injected;
        let is_stored = matches!(decl.kind, FieldKind::Field | FieldKind::AutoProperty)
            && !decl.modifiers.has(Modifiers::ABSTRACT);
        signs([
            (
                is_fixed && on_creation != Given::Handed
                    || is_set_by_all && is_closed && (on_creation | later) == Given::Present,
                ProjectSign::NeverNull,
            ),
            (is_set_by_all, ProjectSign::SetOnCreation),
            (is_set_by_some && !is_set_by_all, ProjectSign::SkippedByConstructor),
            (is_injected, ProjectSign::Injected),
            (is_late && writers.iter().any(is_setup), ProjectSign::SetAtStartUp),
            (is_lazy, ProjectSign::SetLazily),
            (
                is_late && is_stored && later.is_subset(Given::Null | Given::Handed),
                ProjectSign::SetOnlyByCallers,
            ),
            (resetter.is_some_and(|it| !is_ending(project, it)), ProjectSign::ResetInUse),
            (resetter.is_some_and(|it| is_ending(project, it)), ProjectSign::ResetAtEnd),
        ])
    }

    /// Whether some constructor assigns it, also through a callee, and whether all do.
    fn constructors_that_set(&self, field: FieldId) -> (bool, bool) {
        let (project, decl) = (self.project, &self.project[field]);
        let is_static = decl.modifiers.has(Modifiers::STATIC);
        let creators = project.methods_of(project.owner_of_field(field)).filter(|&method| {
            let it = &project[method];
            match it.kind {
                MethodKind::Constructor => !is_static,
                MethodKind::Initializer => is_static && it.name.is_empty(),
                _ => false,
            }
        });
        let sets =
            |method| self.bodies.result(method).is_some_and(|it| it.summary.assigns(decl.name));
        let (some, all) =
            creators.map(sets).fold((false, true), |(some, all), it| (some || it, all && it));
        (some, some && all)
    }
}
