//! Data races. Each top-level type with a sign of concurrency is read as one [`Unit`], whose
//! accesses are compared. Units meet where many threads call from one into another, and in what
//! the whole project says of who runs each method.

mod body;
mod callers;
mod candidates;
mod domain;
mod evidence;
mod handovers;
mod hazards;
mod lock;
mod phase;
mod runners;
mod signs;
mod unit;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use body::{Access, Body, Cause, Op, StallKind, Start, State, Taking};
use callers::{Basis, Callers, Inquiry};
pub use candidates::{Nature, Point, Race, RaceKind};
pub use evidence::{Evidence as RaceEvidence, Sign as RaceSign};
use handovers::Handovers;
pub use hazards::{Hazard, Locking};
pub use lock::{Held, Holder, Lock, Mode, Style};
use rayon::prelude::*;
use restitch_ir::{Name, TypeIdx};
pub use runners::Root;
use runners::{Runners, Runs};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use unit::{Entry, outermost};
pub use unit::{Unit, Use};

use crate::schedule::Bodies;
use crate::{Class, FileId, MethodId, Project, TypeId};

/// Through how many classes a thread is followed.
const MAX_HOPS: usize = 3;

/// A unit by its first declaration, which outlives a snapshot, and the threads that enter it.
type Task = ((FileId, TypeIdx), Vec<Entry>);

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Races {
    concurrent: FxHashSet<FileId>,
    handovers: Handovers,
    outcomes: FxHashMap<Task, Arc<Outcome>>,
    by_file: FxHashMap<FileId, Vec<Race>>,
}

#[derive(Serialize, Deserialize)]
struct Outcome {
    races: Vec<Race>,
    exits: Vec<Entry>,
    /// It holds for as long as these do not change.
    files: Vec<FileId>,
    /// The methods whose callers it depends on.
    names: Vec<Name>,
    /// And who it took to run each of these.
    runs: Vec<(MethodId, Runs)>,
}

impl Races {
    /// `stale` holds the files that changed since `earlier`, or whose names may mean something
    /// else now. It gains those whose races may differ.
    pub(crate) fn find(
        project: &Project,
        bodies: &Bodies,
        earlier: &Self,
        stale: &mut FxHashSet<FileId>,
    ) -> Self {
        let is_fresh = |file: &FileId| !stale.contains(file) && project.find_file(*file).is_some();
        let mut concurrent: FxHashSet<_> =
            earlier.concurrent.iter().copied().filter(is_fresh).collect();
        let signs = signs::Signs::of(project.library());
        let unknown: Vec<_> = project.file_ids().filter(|file| stale.contains(file)).collect();
        concurrent.par_extend(unknown.into_par_iter().filter(|&file| signs.show_in(project, file)));

        let handovers = Handovers::find(project, &earlier.handovers, stale);
        let runners = Runners::of(project, bodies, &handovers);
        let callers = Callers::new(project, bodies, &runners);
        let touched = match earlier.outcomes.is_empty() {
            true => FxHashSet::default(),
            false => callers.names_in(stale),
        };
        let holds = |it: &&Arc<Outcome>| {
            it.files.iter().all(is_fresh)
                && !it.names.iter().any(|name| touched.contains(name))
                && it.runs.iter().all(|&(method, runs)| runners.runs(method) == runs)
        };
        let mut outcomes = FxHashMap::<Task, Arc<Outcome>>::default();
        let mut entries = BTreeMap::new();
        for &file in &concurrent {
            let types = project.file(file).types.iter().map(|(it, _)| project.type_id(file, it));
            entries.extend(types.map(|ty| (key_of(project, ty), Vec::new())));
        }
        let mut tasks: Vec<Task> = Vec::new();
        for _ in 0..=MAX_HOPS {
            tasks = entries.clone().into_iter().collect();
            let new: Vec<_> = tasks.iter().filter(|task| !outcomes.contains_key(task)).collect();
            outcomes.par_extend(new.into_par_iter().map(|task| {
                let kept = earlier.outcomes.get(task).filter(holds);
                (
                    task.clone(),
                    kept.cloned().unwrap_or_else(|| Arc::new(Outcome::of(project, &callers, task))),
                )
            }));
            for exit in tasks.iter().flat_map(|task| &outcomes[task].exits) {
                let known = entries.entry(key_of(project, project.owner_of(exit.0))).or_default();
                if !known.iter().any(|it| {
                    it.0 == exit.0
                        && (&it.1.given, it.1.may_be_locked)
                            == (&exit.1.given, exit.1.may_be_locked)
                }) {
                    known.push(exit.clone());
                }
            }
        }

        let mut by_file = FxHashMap::<FileId, Vec<Race>>::default();
        let mut changed = Vec::new();
        for task in &tasks {
            let outcome = &outcomes[task];
            let is_kept = earlier.outcomes.get(task).is_some_and(|it| Arc::ptr_eq(it, outcome));
            for race in &outcome.races {
                by_file.entry(race.site.method.file).or_default().push(race.clone());
                changed.extend((!is_kept).then_some(race.site.method.file));
            }
        }
        let files = by_file.keys().chain(earlier.by_file.keys());
        changed.extend(files.filter(|file| by_file.get(file) != earlier.by_file.get(file)));
        stale.extend(changed);
        Self { concurrent, handovers, outcomes, by_file }
    }

    pub(crate) fn in_file(&self, file: FileId) -> &[Race] {
        self.by_file.get(&file).map_or(&[], |races| races)
    }
}

impl Outcome {
    fn of(project: &Project, callers: &Callers, ((file, index), entries): &Task) -> Self {
        let unit = Unit::new(project, project.type_id(*file, *index), entries);
        let exits = unit.exits();
        let inquiry = Inquiry::new(callers);
        let races = unit.races(&inquiry);
        let Basis { mut files, names, runs } = inquiry.into_basis();
        files.extend(files_read_by(&unit));
        files.extend(entries.iter().map(|(_, start)| start.file));
        files.extend(exits.iter().map(|(method, _)| method.file));
        files.sort_unstable();
        files.dedup();
        Self { races, exits, files, names, runs: runs.into_iter().collect() }
    }
}

fn key_of(project: &Project, ty: TypeId) -> (FileId, TypeIdx) {
    project[outermost(project, ty)].parts[0]
}

fn files_read_by(unit: &Unit) -> Vec<FileId> {
    let project = unit.project;
    let mut files = unit.files.clone();
    for class in unit.types.iter().flat_map(|&ty| project.lineage(Class::Project(ty))) {
        if let Class::Project(id) = class {
            files.extend(project[*id].parts.iter().map(|&(file, _)| file));
        }
    }
    for body in &unit.bodies {
        files.extend(body.edges.iter().map(|edge| edge.callee.file));
        files.extend(body.accesses.iter().filter_map(|access| match access.state {
            State::Field(field) => Some(field.file),
            State::Local(..) => None,
        }));
        files.extend(body.takings.iter().filter_map(|taking| match taking.held.lock.holder {
            Holder::Field(field) => Some(field.file),
            _ => None,
        }));
    }
    files
}
