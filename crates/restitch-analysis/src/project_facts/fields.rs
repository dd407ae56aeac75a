//! When each field is set and reset, and which others are set with it.

use enumset::EnumSet;
use rayon::prelude::*;
use restitch_ir::{FieldKind, MethodKind, Modifiers};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{is_ending, is_endpoint};
use crate::fault::signs;
use crate::flow::{Given, NullUses, Slot};
use crate::schedule::Bodies;
use crate::{
    Class, Convention, Event, FieldId, MemberName, MethodId, NullCause, Project, ProjectSign, Role,
    Step,
};

/// A field with more writers than this has no fixed companions.
const MAX_WRITERS: usize = 8;

pub(super) struct Fields<'a> {
    project: &'a Project,
    bodies: &'a Bodies,
    writes: FxHashMap<MemberName, Writes>,
    signs: FxHashMap<MemberName, EnumSet<ProjectSign>>,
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
    /// For a map: whether it gets entries on creation or at start-up, gets them later, and loses them.
    filled_first: bool,
    filled_later: bool,
    loses_entries: bool,
}

impl<'a> Fields<'a> {
    pub(super) fn of(
        project: &'a Project,
        bodies: &'a Bodies,
        all: &[(MethodId, &NullUses)],
    ) -> Self {
        let mut fields: FxHashMap<MemberName, Writes> = FxHashMap::default();
        for &(method, uses) in all.iter().filter(|(_, it)| it.stored.len() + it.filled.len() > 0) {
            let creates =
                matches!(project[method].kind, MethodKind::Constructor | MethodKind::Initializer);
            let owner = project[project.owner_of(method)].qualified;
            for &(member, puts) in &uses.filled {
                let writes = fields.entry(member).or_default();
                match (puts, creates || is_setup(project, method)) {
                    (false, _) => writes.loses_entries = true,
                    (true, true) => writes.filled_first = true,
                    (true, false) => writes.filled_later = true,
                }
            }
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
                    && uses.tests(Slot::Field(member));
            }
        }
        let this = Self { project, bodies, writes: fields, signs: FxHashMap::default() };
        let endpoints = all.iter().map(|it| it.0).filter(|&method| is_endpoint(project, method));
        let parameters = |method: MethodId| {
            (0..project[method].params.len()).map(move |at| project.param_type(method, at).class)
        };
        let bound: FxHashSet<Class> = endpoints.flat_map(parameters).collect();
        let slots = all.iter().flat_map(|(_, uses)| {
            uses.trusted.iter().map(|it| it.slot).chain(uses.tested.iter().map(|it| it.0))
        });
        let used: FxHashSet<_> = slots.filter_map(Slot::field).collect();
        let weigh = |member| Some((member, this.judge(member, project.field_of(member)?, &bound)));
        Self { signs: used.into_par_iter().filter_map(weigh).collect(), ..this }
    }

    pub(super) fn map_signs(&self, member: MemberName) -> EnumSet<ProjectSign> {
        self.writes.get(&member).map_or(EnumSet::new(), |it| {
            signs([
                (it.filled_first && !it.filled_later, ProjectSign::FixedTable),
                (it.loses_entries, ProjectSign::EntriesRemoved),
            ])
        })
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
        self.signs.get(&member).copied().unwrap_or_default()
    }

    /// `bound` are the classes that request handlers take.
    fn judge(
        &self,
        member: MemberName,
        field: FieldId,
        bound: &FxHashSet<Class>,
    ) -> EnumSet<ProjectSign> {
        let (project, decl, unwritten) = (self.project, &self.project[field], Writes::default());
        let Writes { on_creation, later, ref writers, resetter, is_lazy, .. } =
            *self.writes.get(&member).unwrap_or(&unwritten);
        let is_injected = project.is_marked(Convention::Injects, &decl.annotations);
        let (by_some, by_all) = self.constructors_that_set(field);
        let has_initial_value = (decl.initializer.is_some()
            || decl.modifiers.has(Modifiers::STATIC))
            && !(on_creation - Given::Null).is_empty();
        let is_set_by_all = has_initial_value || by_all && !on_creation.contains(Given::Null);
        let is_set_by_some = by_some || !(on_creation - Given::Null).is_empty();
        let is_closed =
            decl.modifiers.has(Modifiers::FINAL) || decl.modifiers.has(Modifiers::PRIVATE);
        let is_fixed = decl.modifiers.has(Modifiers::FINAL) && has_initial_value;
        let is_late = !is_set_by_some && !is_injected;
        let is_stored = matches!(decl.kind, FieldKind::Field | FieldKind::AutoProperty)
            && !decl.modifiers.has(Modifiers::ABSTRACT);
        let is_data = is_late && is_stored && later.is_subset(Given::Null | Given::Handed);
        let is_demanded = project.demands_value(field);
        let is_bound = bound.contains(&Class::Project(project.owner_of_field(field)));
        signs([
            (
                is_fixed && on_creation != Given::Handed
                    || is_set_by_all && is_closed && (on_creation | later) == Given::Present,
                ProjectSign::NeverNull,
            ),
            (is_set_by_all, ProjectSign::SetOnCreation),
            (is_set_by_some && !is_set_by_all, ProjectSign::SkippedByConstructor),
            (is_injected, ProjectSign::Injected),
            (is_late && writers.iter().any(|&it| is_setup(project, it)), ProjectSign::SetAtStartUp),
            (is_lazy, ProjectSign::SetLazily),
            (is_data, ProjectSign::SetOnlyByCallers),
            (is_demanded, ProjectSign::DeclaredPresent),
            (is_data && project.is_optional_by_contrast(field), ProjectSign::OptionalByContrast),
            (is_data && is_bound && !is_demanded, ProjectSign::BoundFromRequest),
            (resetter.is_some_and(|it| !is_ending(project, it)), ProjectSign::ResetInUse),
            (resetter.is_some_and(|it| is_ending(project, it)), ProjectSign::ResetAtEnd),
        ])
    }

    /// Whether some constructor assigns it, also through a callee, and whether all do.
    fn constructors_that_set(&self, field: FieldId) -> (bool, bool) {
        let (project, decl) = (self.project, &self.project[field]);
        let creators = project.methods_named(project.owner_of_field(field), "new".into());
        let sets =
            |method| self.bodies.result(method).is_some_and(|it| it.summary.assigns(decl.name));
        let (some, all) = creators
            .iter()
            .copied()
            .map(sets)
            .fold((false, true), |(some, all), it| (some || it, all && it));
        (some, some && all)
    }
}

fn is_setup(project: &Project, method: MethodId) -> bool {
    let (roles, decl) = (project.library().roles(), &project[method]);
    let language = project.file(method.file).language();
    roles.has_method(language, Role::Setup, &decl.name)
        || roles.annotation(language, Role::Setup, &decl.annotations).is_some()
}
