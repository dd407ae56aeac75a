//! The result for one snapshot, and the step to the next.

use std::sync::Arc;

use rayon::prelude::*;
use restitch_ir::{ExprId, File};
use rustc_hash::{FxHashMap, FxHashSet};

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
    faults: FxHashMap<FileId, Arc<[Fault]>>,
    /// Before the ranking, to tell which files the next snapshot affects.
    nulls: FxHashMap<FileId, Vec<Fault>>,
    habits: Habits,
    races: Races,
    affected: Vec<FileId>,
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

impl Analysis {
    pub fn new(files: Vec<Arc<File>>, library: Arc<Library>) -> Self {
        let project = Project::new(files, library, None);
        let bodies = Bodies::analyse(&project, None);
        let stale = project.file_ids().collect();
        Self::collect(project, bodies, stale, None)
    }

    /// The analysis of the next snapshot, where the same `Arc` stands for an unchanged file.
    pub fn update(&self, files: Vec<Arc<File>>) -> Self {
        let project = Project::new(files, self.project.shared_library(), Some(&self.project));
        let stale = changes::stale_files(&self.project, &self.bodies, &project);
        let earlier = Earlier { bodies: &self.bodies, is_stale: &|file| stale.contains(&file) };
        let bodies = Bodies::analyse(&project, Some(earlier));
        Self::collect(project, bodies, stale, Some(self))
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Every null and leak that could not be ruled out, in source order.
    pub fn candidates(&self, file: FileId) -> &[Fault] {
        self.faults.get(&file).map_or(&[], |faults| faults)
    }

    /// The likely ones among them.
    pub fn faults(&self, file: FileId) -> impl Iterator<Item = &Fault> + Clone {
        self.candidates(file).iter().filter(|fault| fault.is_likely())
    }

    pub fn races(&self, file: FileId) -> &[Race] {
        self.races.in_file(file)
    }

    /// The files whose findings may differ from those of the snapshot before, in path order.
    pub fn affected(&self) -> &[FileId] {
        &self.affected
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

    fn collect(
        project: Project,
        bodies: Bodies,
        mut affected: FxHashSet<FileId>,
        earlier: Option<&Self>,
    ) -> Self {
        let mut stats = Stats::default();
        for (method, result) in project.file_ids().flat_map(|file| bodies.results_in(file)) {
            let old = earlier.and_then(|earlier| earlier.bodies.result(method));
            stats.methods += 1;
            stats.cut_short += usize::from(result.cut_short);
            if !old.is_some_and(|old| Arc::ptr_eq(old, result)) {
                stats.reanalysed += 1;
                affected.insert(method.file);
            }
        }
        // A trace quotes the files that it passes through.
        let is_replaced = |file| {
            earlier.is_some_and(|e| {
                e.project.find_file(file).map(Arc::as_ptr)
                    != project.find_file(file).map(Arc::as_ptr)
            })
        };
        for (&file, faults) in earlier.iter().flat_map(|earlier| &earlier.faults) {
            if faults.iter().flat_map(|fault| &fault.trace).any(|step| is_replaced(step.file)) {
                affected.insert(file);
            }
        }
        for parts in project.type_ids().map(|id| &project[id].parts).filter(|parts| parts.len() > 1)
        {
            if parts.iter().any(|(file, _)| affected.contains(file)) {
                affected.extend(parts.iter().map(|&(file, _)| file));
            }
        }
        let nulls = project_facts::null_candidates(&project, &bodies);
        let differs =
            |file: &FileId| earlier.is_some_and(|it| it.nulls.get(file) != nulls.get(file));
        affected.extend(project.file_ids().filter(differs));
        let habits = Habits::of(&project, &bodies);
        affected
            .extend(earlier.iter().flat_map(|it| habits.affected(&it.habits, &project, &bodies)));
        let races = Races::find(
            &project,
            &bodies,
            earlier.map_or(&Races::default(), |it| &it.races),
            &mut affected,
        );
        let affected: Vec<FileId> =
            project.file_ids().filter(|file| affected.contains(file)).collect();
        let mut faults = earlier.map(|earlier| earlier.faults.clone()).unwrap_or_default();
        faults.par_extend(affected.par_iter().map(|&file| {
            let nulls = nulls.get(&file).map_or(&[][..], Vec::as_slice);
            (file, candidates::in_file(&project, &bodies, nulls, &habits, file))
        }));
        faults.retain(|&file, found| !found.is_empty() && project.find_file(file).is_some());
        Self { project, bodies, faults, nulls, habits, races, affected, stats }
    }
}
