//! What all bodies together say of each field and method: how many test it for null, how many trust
//! it, and how a field is set.

use enumset::EnumSet;
use restitch_ir::{MethodKind, Modifiers};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::fault::signs;
use crate::flow::{BodyResult, Stored};
use crate::schedule::Bodies;
use crate::{
    Convention, Event, Fault, FaultKind, FileId, MemberName, MethodId, NullCause, NullSign,
    NullUse, Project, Step, is_test_path,
};

#[derive(Default)]
pub(crate) struct ProjectFacts {
    /// Only members that some method tests, or that some candidate comes from.
    members: FxHashMap<MemberName, Usage>,
}

#[derive(Default)]
struct Usage {
    testing: u32,
    trusting: u32,
    first_test: Option<Step>,
    stored: Option<Stored>,
    /// What its declaration says, for a field that can be null at all.
    declared: Option<EnumSet<NullSign>>,
}

impl ProjectFacts {
    pub(crate) fn of(project: &Project, bodies: &Bodies) -> Self {
        let files = project.file_ids().filter(|&file| !is_test_path(project.file(file).path()));
        let results = || files.clone().flat_map(|file| bodies.results_in(file));
        let mut members: FxHashMap<MemberName, Usage> = FxHashMap::default();
        for (method, result) in results() {
            for &(member, test) in &result.members.tested {
                let (usage, range) =
                    (members.entry(member).or_default(), project.file(method.file)[test].range);
                usage.testing += u32::from(is_telling(project, method, result, member));
                usage.first_test.get_or_insert(Step {
                    file: method.file,
                    range,
                    event: Event::ExpectedNull,
                });
            }
            for member in sourced_members(result).collect::<FxHashSet<_>>() {
                members.entry(member).or_default().trusting += 1;
            }
        }
        for (_, result) in results() {
            for (member, ..) in &result.members.trusted {
                members.get_mut(member).into_iter().for_each(|usage| usage.trusting += 1);
            }
            for &(member, stored) in &result.members.stored {
                members
                    .get_mut(&member)
                    .into_iter()
                    .for_each(|it| it.stored = it.stored.max(Some(stored)));
            }
        }
        for (&member, usage) in members.iter_mut().filter(|(_, usage)| usage.first_test.is_some()) {
            usage.declared = declared_evidence(project, member, usage.stored);
        }
        Self { members }
    }

    /// The files whose candidates rest on something that differs in `earlier`.
    pub(crate) fn affected(
        &self,
        earlier: &Self,
        project: &Project,
        bodies: &Bodies,
    ) -> Vec<FileId> {
        let all = self.members.keys().chain(earlier.members.keys());
        let changed: FxHashSet<_> =
            all.copied().filter(|it| self.verdict(it) != earlier.verdict(it)).collect();
        let rests_on_them = |(_, result): (MethodId, &std::sync::Arc<BodyResult>)| {
            let trusted = result.members.trusted.iter().map(|it| it.0);
            trusted.chain(sourced_members(result)).any(|member| changed.contains(&member))
        };
        let is_affected =
            |&file: &FileId| !changed.is_empty() && bodies.results_in(file).any(rests_on_them);
        project.file_ids().filter(is_affected).collect()
    }

    pub(crate) fn evidence(&self, member: MemberName) -> EnumSet<NullSign> {
        self.members.get(&member).map_or(EnumSet::new(), Usage::evidence)
    }

    /// The untested uses in one body of fields that other code tests.
    pub(crate) fn candidates<'a>(
        &'a self,
        project: &'a Project,
        method: MethodId,
        result: &'a BodyResult,
    ) -> impl Iterator<Item = Fault> + 'a {
        result.members.trusted.iter().filter_map(move |&(member, site, evidence)| {
            let usage = self.members.get(&member)?;
            let (evidence, expected) = (evidence | usage.declared?, usage.first_test?);
            let range = project.file(method.file)[site].range;
            let trace =
                vec![expected, Step { file: method.file, range, event: Event::Dereferenced }];
            let (cause, usage, member) =
                (NullCause::OptionalField, NullUse::Dereference, Some(member));
            Some(Fault::new(
                FaultKind::Null { cause, origin: site, usage, member, evidence },
                method,
                site,
                trace,
            ))
        })
    }

    fn verdict(&self, member: &MemberName) -> Option<impl PartialEq + use<>> {
        self.members.get(member).map(|usage| (usage.evidence(), usage.declared, usage.first_test))
    }
}

impl Usage {
    fn evidence(&self) -> EnumSet<NullSign> {
        let Self { testing, trusting, .. } = *self;
        signs([
            (testing > 0 && testing >= trusting, NullSign::MostSitesTest),
            (testing >= 3 && testing >= 3 * trusting, NullSign::NearlyAllSitesTest),
            (trusting >= 3 && trusting >= 3 * testing, NullSign::MostSitesTrust),
        ])
    }
}

fn sourced_members(result: &BodyResult) -> impl Iterator<Item = MemberName> {
    result.candidates.iter().filter_map(|fault| match fault.kind {
        FaultKind::Null { member, .. } => member,
        _ => None,
    })
}

/// Clean-up, printing and comparing test for null out of habit, and a method that assigns the
/// field tests it to set it up.
fn is_telling(
    project: &Project,
    method: MethodId,
    result: &BodyResult,
    member: MemberName,
) -> bool {
    let (decl, library) = (&project[method], project.library());
    decl.kind != MethodKind::Finalizer
        && !library.mentions(Convention::Ends, &decl.name)
        && !library.names(Convention::Boilerplate, &decl.name)
        && !result.members.stored.iter().any(|&(stored, _)| stored == member)
}

/// `None` for what is no field, or one that keeps the value of its initialiser.
fn declared_evidence(
    project: &Project,
    member: MemberName,
    stored: Option<Stored>,
) -> Option<EnumSet<NullSign>> {
    let decl = &project[project.field_of(member)?];
    if decl.modifiers.has(Modifiers::FINAL) && decl.initializer.is_some() {
        return None;
    }
    let is_injected = decl.annotations.iter().any(|it| !it.name.contains("Null"));
    let is_settable =
        stored.is_some() || !decl.modifiers.has(Modifiers::FINAL | Modifiers::PRIVATE);
    Some(signs([
        (stored == Some(Stored::OnCreation) || is_injected, NullSign::SetOnCreation),
        (
            stored <= Some(Stored::Optional) && is_settable && !is_injected,
            NullSign::SetOnlyByCallers,
        ),
    ]))
}
