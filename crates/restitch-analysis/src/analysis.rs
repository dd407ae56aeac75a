//! The result for one snapshot, and the step to the next.

use std::sync::{Arc, OnceLock};

use restitch_ir::{ExprId, File};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::body::{Body, Call};
use crate::leaks::Habits;
use crate::races::{Race, Races};
use crate::schedule::{self, Bodies, Earlier};
use crate::{
    CallEffects, Callee, Fault, FaultKind, FileId, LeakSign, Library, Lifetime, MethodId, Project,
    candidates, changes, flow, project_facts,
};

pub struct Analysis {
    project: Project,
    bodies: Bodies,
    /// Those of a file are ranked when they are first asked for.
    faults: FxHashMap<FileId, OnceLock<Arc<[Fault]>>>,
    /// Before the ranking, to tell which files the next snapshot affects.
    nulls: FxHashMap<FileId, Vec<Fault>>,
    habits: Habits,
    races: Races,
    affected: FxHashSet<FileId>,
    stats: Stats,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stats {
    /// Bodies in the snapshot, lambdas included.
    pub methods: usize,
    /// Those with more paths than the budget allows, of which some were not followed.
    pub cut_short: usize,
    /// Those whose result could not be taken from the snapshot before.
    pub reanalysed: usize,
}

/// What [`Analysis::stored`] wrote: all that takes long to work out.
#[derive(Deserialize)]
pub struct StoredAnalysis(FxHashMap<String, FileId>, Bodies, Races);

impl StoredAnalysis {
    /// The analysis of `files`, where `earlier` are the files that this one is of. A changed
    /// declaration can reach far, so after one nothing is taken over.
    pub fn resume(
        self,
        earlier: Vec<Arc<File>>,
        files: Vec<Arc<File>>,
        library: Arc<Library>,
    ) -> Analysis {
        let Self(ids, bodies, races) = self;
        let earlier = Project::with_ids(earlier, library.clone(), Arc::new(ids));
        let project = Project::new(files, library, Some(&earlier));
        if changes::keeps_declarations(&earlier, &project) {
            return Analysis::after(&earlier, &bodies, &races, project);
        }
        drop((earlier, bodies, races));
        Analysis::of(project)
    }
}

impl Analysis {
    pub fn new(files: Vec<Arc<File>>, library: Arc<Library>) -> Self {
        Self::of(Project::new(files, library, None))
    }

    /// The analysis of the next snapshot, where the same `Arc` stands for an unchanged file.
    pub fn update(&self, files: Vec<Arc<File>>) -> Self {
        let project = Project::new(files, self.project.shared_library(), Some(&self.project));
        let mut next = Self::after(&self.project, &self.bodies, &self.races, project);
        let differs = |file: &FileId| self.nulls.get(file) != next.nulls.get(file);
        next.affected.extend(next.project.file_ids().filter(differs));
        next.affected.extend(next.habits.affected(&self.habits, &next.project, &next.bodies));
        next
    }

    /// To be read as a [`StoredAnalysis`].
    pub fn stored(&self) -> impl Serialize {
        (self.project.ids(), &self.bodies, &self.races)
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Every null and leak that could not be ruled out, in source order.
    pub fn candidates(&self, file: FileId) -> &[Fault] {
        let Some(faults) = self.faults.get(&file) else { return &[] };
        let nulls = self.nulls.get(&file).map_or(&[][..], Vec::as_slice);
        faults.get_or_init(|| {
            candidates::in_file(&self.project, &self.bodies, nulls, &self.habits, file)
        })
    }

    /// The likely ones among them.
    pub fn faults(&self, file: FileId) -> impl Iterator<Item = &Fault> + Clone {
        self.candidates(file).iter().filter(|fault| fault.is_likely())
    }

    pub fn races(&self, file: FileId) -> &[Race] {
        self.races.in_file(file)
    }

    /// The files whose findings may differ from those of the snapshot before, in path order.
    pub fn affected(&self) -> Vec<FileId> {
        self.project.file_ids().filter(|file| self.affected.contains(file)).collect()
    }

    /// What `method` does with the value of `site`, taken as a resource whatever its type. Code that
    /// may or may not take it over is taken to, unless the leak that is found there lies beyond it.
    pub fn lifetime(&self, method: MethodId, site: ExprId) -> Lifetime {
        let summaries = schedule::SeenFrom(&self.bodies, method);
        let graph = Body::of(&self.project, method);
        let is_lent = self.candidates(method.file).iter().any(|fault| {
            fault.site == site && matches!(fault.kind, FaultKind::Leak { evidence, .. } if evidence.contains(LeakSign::Lent))
        });
        graph
            .map(|graph| flow::lifetime(&self.project, &graph, &summaries, site, is_lent))
            .unwrap_or_default()
    }

    /// Whether `method`, and whatever may run in its place, is known to change nothing.
    pub fn is_pure(&self, method: MethodId) -> bool {
        let all = std::iter::once(&method).chain(self.project.overriders(method));
        let mut bodies = all.filter(|&&method| self.project[method].body.is_some()).peekable();
        bodies.peek().is_some()
            && bodies.all(|&body| self.bodies.result(body).is_some_and(|r| r.summary.is_pure()))
    }

    pub fn call_effects(&self, call: &Call) -> CallEffects {
        let summarised = |&body: &MethodId| {
            self.bodies.result(body).map_or(CallEffects::UNKNOWN, |it| it.summary.call_effects())
        };
        match self.project.callee(call) {
            Callee::Described(member) => CallEffects::described(&self.project, call, member),
            Callee::Declared { bodies, .. } => bodies
                .iter()
                .map(summarised)
                .reduce(CallEffects::or)
                .unwrap_or(CallEffects::UNKNOWN),
            // Its field initialisers may run anything.
            Callee::Implicit | Callee::Unknown => CallEffects::UNKNOWN,
        }
    }

    pub fn stats(&self) -> Stats {
        self.stats
    }

    fn of(project: Project) -> Self {
        let bodies = Bodies::analyse(&project, None);
        let stale = project.file_ids().collect();
        Self::collect(project, bodies, stale, &Bodies::default(), &Races::default())
    }

    fn after(old: &Project, old_bodies: &Bodies, old_races: &Races, project: Project) -> Self {
        let stale = changes::stale_files(old, old_bodies, &project);
        let earlier = Earlier { bodies: old_bodies, is_stale: &|file| stale.contains(&file) };
        let bodies = Bodies::analyse(&project, Some(earlier));
        Self::collect(project, bodies, stale, old_bodies, old_races)
    }

    fn collect(
        project: Project,
        bodies: Bodies,
        mut affected: FxHashSet<FileId>,
        old_bodies: &Bodies,
        old_races: &Races,
    ) -> Self {
        let mut stats = Stats::default();
        for (method, result) in project.file_ids().flat_map(|file| bodies.results_in(file)) {
            let old = old_bodies.result(method);
            stats.methods += 1;
            stats.cut_short += usize::from(result.cut_short);
            if !old.is_some_and(|old| Arc::ptr_eq(old, result)) {
                stats.reanalysed += 1;
                affected.insert(method.file);
            }
        }
        for parts in project.type_ids().map(|id| &project[id].parts).filter(|parts| parts.len() > 1)
        {
            if parts.iter().any(|(file, _)| affected.contains(file)) {
                affected.extend(parts.iter().map(|&(file, _)| file));
            }
        }
        let races = Races::find(&project, &bodies, old_races, &mut affected);
        let nulls = project_facts::null_candidates(&project, &bodies);
        let habits = Habits::of(&project, &bodies);
        let faults = project.file_ids().map(|file| (file, OnceLock::new())).collect();
        Self { project, bodies, faults, nulls, habits, races, affected, stats }
    }
}
