//! What all bodies together say of each field, result and parameter: how many sites test it, whether
//! a null really arrives, and what its users' callers have established. Tests are left out, since
//! they pass null on purpose.

mod arrivals;
mod callers;
mod fields;

use enumset::EnumSet;
use rayon::prelude::*;
use restitch_ir::MethodKind;
use rustc_hash::FxHashMap;

use self::arrivals::Arrivals;
use self::callers::Callers;
use self::fields::Fields;
use crate::fault::signs;
use crate::flow::{NullUses, Slot, Trust};
use crate::schedule::Bodies;
use crate::{
    Convention, Event, Fault, FaultKind, FileId, MemberName, MethodId, NullCause, NullSign,
    Project, ProjectSign, Step, is_test_path,
};

/// The null candidates of each file: those of its bodies, and those that only the project shows.
/// All have their whole evidence, and are not yet ranked.
pub(crate) fn null_candidates(project: &Project, bodies: &Bodies) -> FxHashMap<FileId, Vec<Fault>> {
    let is_product = |&file: &FileId| !is_test_path(project.file(file).path());
    let results = project.file_ids().filter(is_product).flat_map(|file| bodies.results_in(file));
    let uses: Vec<_> = results.map(|(method, result)| (method, &result.nulls)).collect();
    let ((sites, fields), (arrivals, callers)) = rayon::join(
        || (count_sites(project, &uses), Fields::of(project, bodies, &uses)),
        || (Arrivals::of(project, &uses), Callers::of(project, bodies)),
    );
    let facts = ProjectFacts { project, bodies, sites, fields, arrivals, callers };
    let files: Vec<_> = project.file_ids().collect();
    let found = files.into_par_iter().map(|file| (file, facts.in_file(file, is_product(&file))));
    found.filter(|(_, faults)| !faults.is_empty()).collect()
}

struct ProjectFacts<'a> {
    project: &'a Project,
    bodies: &'a Bodies,
    sites: FxHashMap<Slot, Sites>,
    fields: Fields<'a>,
    arrivals: Arrivals,
    callers: Callers<'a>,
}

/// The bodies that use one slot.
#[derive(Default, Clone, Copy)]
struct Sites {
    testing: u32,
    trusting: u32,
    /// Also one that is habit, or that sets the field up.
    first_test: Option<Step>,
}

impl ProjectFacts<'_> {
    fn in_file(&self, file: FileId, is_product: bool) -> Vec<Fault> {
        let mut faults = Vec::new();
        for (method, result) in self.bodies.results_in(file) {
            let nulls =
                result.candidates.iter().filter(|it| matches!(it.kind, FaultKind::Null { .. }));
            let (first, uses) = (faults.len(), &result.nulls);
            faults.extend(nulls.cloned());
            let trusts = uses.trusted.iter().filter(|it| is_product && !it.is_explained);
            faults.extend(trusts.filter_map(|trust| self.candidate(method, uses, trust)));
            for fault in &mut faults[first..] {
                fault.context |= self.context(fault, uses);
            }
        }
        faults
    }

    /// A use with no test, of a value that other code tests or supplies with null.
    fn candidate(&self, method: MethodId, uses: &NullUses, trust: &Trust) -> Option<Fault> {
        let Trust { slot, site, origin, usage, in_callee, evidence, .. } = *trust;
        let sites = self.sites.get(&slot).copied().unwrap_or_default();
        let arrival = self.arrivals.at(slot);
        let (cause, member, reset) = match slot {
            Slot::Field(member) => {
                let (reset, signs) = (self.fields.reset(member), self.fields.signs(member));
                let is_suspect = sites.first_test.or(reset).is_some()
                    || arrival.is_some()
                    || !signs.is_disjoint(
                        ProjectSign::OptionalByContrast | ProjectSign::BoundFromRequest,
                    );
                if !is_suspect || signs.contains(ProjectSign::NeverNull) {
                    return None;
                }
                (NullCause::OptionalField, Some(member), reset)
            }
            Slot::Result(callee) if sites.testing > 0 || arrival.is_some() => {
                let owner = self.project[self.project.owner_of(callee)].qualified;
                let member = MemberName { owner, name: self.project[callee].name };
                (NullCause::OptionalResult, Some(member), None)
            }
            Slot::Foreign(_) if sites.testing >= sites.trusting => {
                (NullCause::OptionalResult, None, None)
            }
            Slot::Parameter(..)
                if evidence.contains(NullSign::TestedOnOtherPath)
                    || arrival.is_some_and(|it| it.is_dispatched) =>
            {
                (NullCause::OptionalParameter, None, None)
            }
            _ => return None,
        };
        let step = |event| Step {
            file: method.file,
            range: self.project.file(method.file)[site].range,
            event,
        };
        let mut trace = self.arrivals.trace(slot);
        trace.extend(reset.filter(|_| arrival.is_none()));
        trace.extend(sites.first_test);
        trace.extend(in_callee.map(|_| step(Event::Passed)));
        trace.push(in_callee.unwrap_or_else(|| step(Event::Dereferenced)));
        let kind = FaultKind::Null { cause, origin, usage, member, evidence };
        let consulted = &uses.consulted[..trust.consulted.into()];
        let has_companion = matches!(slot, Slot::Field(it) if self.fields.goes_with(it, consulted));
        let context = signs([(has_companion, ProjectSign::CompanionTested)]);
        Some(Fault { slot: Some(slot), context, ..Fault::new(kind, method, site, trace) })
    }

    fn context(&self, fault: &Fault, uses: &NullUses) -> EnumSet<ProjectSign> {
        let FaultKind::Null { cause, evidence, .. } = fault.kind else { return EnumSet::new() };
        let mut context = self.callers.reach(fault.method, evidence.contains(NullSign::OpenInput));
        let Some(slot) = fault.slot else { return context };
        context |= self.share_of_tests(slot, fault.method, uses);
        if cause.is_belief() {
            // The method's own test says more than how a field is set, unless that rules null out.
            let of_field = slot.field().map(|it| self.fields.signs(it)).unwrap_or_default();
            return context
                | self.arrivals.signs(slot)
                | of_field & (ProjectSign::NeverNull | ProjectSign::Injected);
        }
        context |= signs([
            (self.callers.all_establish(fault.method, slot), ProjectSign::CallersEstablish),
            (self.callers.is_tested_beside(fault.method, slot), ProjectSign::TestedInMember),
        ]);
        match slot {
            Slot::Entry(map) => context | self.fields.map_signs(map),
            Slot::Field(field) if cause.is_statistical() => {
                context | self.arrivals.signs(slot) | self.fields.signs(field)
            }
            // A path that shows the null needs no word on where else one comes from.
            _ if cause.is_statistical() => context | self.arrivals.signs(slot),
            _ => context,
        }
    }

    /// Of the bodies other than `method`.
    fn share_of_tests(
        &self,
        slot: Slot,
        method: MethodId,
        uses: &NullUses,
    ) -> EnumSet<ProjectSign> {
        let Some(sites) = self.sites.get(&slot).filter(|_| !matches!(slot, Slot::Parameter(..)))
        else {
            return EnumSet::new();
        };
        let tests_too = uses.tests(slot) && is_telling(self.project, method, uses, slot);
        let testing = sites.testing.saturating_sub(tests_too.into());
        let trusting = sites.trusting.max(1);
        // The keys and receivers differ from site to site, so that a few say less.
        let many = if matches!(slot, Slot::Entry(_) | Slot::Foreign(_)) { 6 } else { 3 };
        signs([
            (testing > 0 && 3 * testing >= trusting, ProjectSign::SomeSitesTest),
            (testing >= 2 && testing >= trusting, ProjectSign::MostSitesTest),
            (testing >= 3 && testing >= 3 * trusting, ProjectSign::NearlyAllSitesTest),
            (trusting >= many && trusting > 3 * testing, ProjectSign::MostSitesTrust),
            (trusting >= 12 && trusting > 8 * testing, ProjectSign::NearlyAllSitesTrust),
        ])
    }
}

fn count_sites(project: &Project, all: &[(MethodId, &NullUses)]) -> FxHashMap<Slot, Sites> {
    let mut slots: FxHashMap<Slot, Sites> = FxHashMap::default();
    for &(method, uses) in all {
        for &(slot, test) in &uses.tested {
            let (sites, range) =
                (slots.entry(slot).or_default(), project.file(method.file)[test].range);
            let is_telling = is_telling(project, method, uses, slot);
            if sites.first_test.is_none() || is_telling && sites.testing == 0 {
                sites.first_test =
                    Some(Step { file: method.file, range, event: Event::ExpectedNull });
            }
            sites.testing += u32::from(is_telling);
        }
        uses.trusted.iter().for_each(|trust| slots.entry(trust.slot).or_default().trusting += 1);
    }
    slots
}

/// Clean-up, printing and comparing test for null out of habit, and a method that assigns the
/// field tests it to set it up.
fn is_telling(project: &Project, method: MethodId, uses: &NullUses, slot: Slot) -> bool {
    let Slot::Field(member) = slot else { return true };
    !is_ending(project, method)
        && !project.library().names(Convention::Boilerplate, &project[method].name)
        && !uses.stored.iter().any(|&(stored, _)| stored == member)
}

fn is_ending(project: &Project, method: MethodId) -> bool {
    let decl = &project[method];
    decl.kind == MethodKind::Finalizer || project.library().mentions(Convention::Ends, &decl.name)
}

fn is_endpoint(project: &Project, method: MethodId) -> bool {
    project.is_marked(Convention::Endpoints, &project[method].annotations)
}
