use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use restitch_core::{Evidence, Finding, Fix, Origin};
use restitch_engine::{Engine, Ledger, Step};
use restitch_gates::{self as gate, Footprints, Patch};

use super::Rejected;
use crate::report::Repair;

/// The project with the patches so far, and what is left to do.
#[derive(Clone)]
pub(super) struct Tree {
    pub(super) engine: Arc<Engine>,
    /// One for each finding, in their order.
    pub(super) tasks: Vec<Task>,
    /// A patch's number in the ledgers is its index here.
    pub(super) landed: Vec<Landed>,
    /// All patches, against the user's tree.
    pub(super) ledger: Ledger,
    /// The safe patches alone, against the user's tree.
    pub(super) safe: Ledger,
    /// The patches since the last build, against the tree that it built.
    pub(super) unbuilt: Ledger,
    /// A patch has brought to light a finding that is not among the tasks.
    pub(super) has_uncovered: bool,
}

#[derive(Clone)]
pub(super) struct Task {
    /// As it now stands, as does the witness.
    pub(super) finding: Finding,
    /// The built-in finding that must go quiet.
    pub(super) witness: Option<Finding>,
    pub(super) state: State,
    /// The untried candidates, as proposed and as cut down.
    pub(super) queue: VecDeque<(Fix, Patch)>,
    pub(super) rejected: Vec<Rejected>,
    /// Why each proposer gave up.
    pub(super) refusals: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Open,
    /// The present stage has nothing more to offer.
    Spent,
    Mended(usize),
    /// No stage can offer a patch; the task's refusals say why.
    Dropped,
}

#[derive(Clone)]
pub(super) struct Landed {
    pub(super) task: usize,
    /// Other tasks that had the same patch, and that it mends too.
    pub(super) riders: Vec<usize>,
    /// As it was proposed, with its final grade.
    pub(super) graded: Fix,
    pub(super) patch: Patch,
    pub(super) evidence: Evidence,
    pub(super) alternatives: Vec<Repair>,
}

const REWRITTEN: &str = "another patch rewrites this code; apply that, and look for it again";
const HIDDEN: &str = "a patch for another finding hides it from the analysis, but nothing shows \
    that it is gone; mend it by hand, or alone with --only";

impl Task {
    fn new(engine: &Engine, finding: &Finding) -> Self {
        Self {
            finding: finding.clone(),
            witness: match finding.origin {
                Origin::Builtin => Some(finding.clone()),
                Origin::HotLine => None,
                _ => engine.reproduction_of(finding).cloned(),
            },
            state: State::Open,
            queue: VecDeque::new(),
            rejected: Vec::new(),
            refusals: Vec::new(),
        }
    }

    /// Ends the task: with the patch of this number, or else for this reason.
    fn settle(&mut self, patch: Option<usize>, reason: &str) {
        self.state = patch.map_or(State::Dropped, State::Mended);
        self.refusals.extend(patch.is_none().then(|| reason.to_owned()));
    }

    /// The untried candidates after `step`, unless what it `applied` made any of them stale.
    fn carried(&self, applied: &Footprints, step: &Step) -> Option<VecDeque<(Fix, Patch)>> {
        let carry = |(proposed, patch): &(Fix, Patch)| {
            if applied.needed_by(patch).next().is_some() {
                return None;
            }
            Some((proposed.clone(), Patch::new(&step.after, &step.carry(&patch.fix).ok()?).ok()?))
        };
        self.queue.iter().map(carry).collect()
    }

    pub(super) fn reject(&mut self, fix: Fix, reason: String) {
        self.rejected.push(Rejected { fix, reason });
    }
}

impl Tree {
    pub(super) fn new(engine: Arc<Engine>, findings: &[Finding]) -> Self {
        let tasks = findings.iter().map(|finding| Task::new(&engine, finding)).collect();
        let [ledger, safe, unbuilt] = Default::default();
        Self { engine, tasks, landed: Vec::new(), ledger, safe, unbuilt, has_uncovered: false }
    }

    pub(super) fn begin_stage(&mut self) {
        for task in &mut self.tasks {
            task.queue.clear();
            if task.state == State::Spent {
                task.state = State::Open;
            }
        }
    }

    /// Takes in the `patches` that `step` applied. With `reconsider`, findings that were given up
    /// in a file that changed are opened again.
    pub(super) fn advance(&mut self, patches: Vec<Landed>, step: Step, reconsider: bool) {
        let first = self.landed.len();
        self.landed.extend(patches);
        self.has_uncovered |= !step.introduced.is_empty();
        self.ledger = self.recorded(&self.ledger, first..self.landed.len());
        self.unbuilt = self.recorded(&self.unbuilt, first..self.landed.len());
        for (number, landed) in self.landed.iter().enumerate().skip(first) {
            for &task in landed.riders.iter().chain([&landed.task]) {
                self.tasks[task].state = State::Mended(number);
            }
        }
        let applied = self.footprints(first..self.landed.len());
        let successor = |task| self.successor(task, first, &applied, &step);
        self.tasks = self.tasks.iter().map(successor).collect();
        let files: HashSet<_> =
            self.landed[first..].iter().flat_map(|landed| landed.patch.fix.files()).collect();
        for task in self.tasks.iter_mut().filter(|task| reconsider && task.state == State::Spent) {
            if files.contains(task.finding.location.file.as_str()) {
                task.state = State::Open;
            }
        }
        self.engine = Arc::new(step.after);
    }

    /// `ledger` with the landed patches of these numbers, which edit the engine's sources.
    fn recorded(&self, ledger: &Ledger, numbers: std::ops::Range<usize>) -> Ledger {
        let patches: Vec<_> = numbers.map(|number| (number, &self.landed[number].patch)).collect();
        self.with_patches(ledger, &patches)
    }

    /// `ledger` with one round's numbered `patches`, tied to the earlier ones that they may need.
    pub(super) fn with_patches(&self, ledger: &Ledger, patches: &[(usize, &Patch)]) -> Ledger {
        let mut next = ledger.clone();
        let fixes: Vec<_> = patches.iter().map(|&(number, patch)| (number, &patch.fix)).collect();
        next.record(&fixes, self.engine.snapshot());
        let earlier = self.footprints(ledger.patches());
        for &(number, patch) in patches {
            earlier.needed_by(patch).for_each(|needed| next.depend(number, needed));
        }
        next
    }

    fn footprints(&self, numbers: impl IntoIterator<Item = usize>) -> Footprints {
        let mut footprints = Footprints::default();
        numbers.into_iter().for_each(|number| footprints.add(number, &self.landed[number].patch));
        footprints
    }

    /// What `task` becomes through `step`, which `applied` the patches from number `first` on.
    fn successor(&self, task: &Task, first: usize, applied: &Footprints, step: &Step) -> Task {
        let mut task = task.clone();
        if !matches!(task.state, State::Open | State::Spent) {
            return task;
        }
        let witness = task.witness.as_ref().map(|witness| step.follow(witness));
        match (step.follow(&task.finding), witness) {
            (_, Some(None)) => task.settle(self.credit(&task, first, step), HIDDEN),
            (followed, Some(Some(witness))) => {
                task.finding = followed.unwrap_or_else(|| witness.clone());
                task.witness = Some(witness);
            }
            (Some(followed), None) => task.finding = followed,
            (None, None) => {
                let same_site = |number: &usize| {
                    let (own, other) =
                        (&task.finding, &self.tasks[self.landed[*number].task].finding);
                    (own.kind, &own.location.file) == (other.kind, &other.location.file)
                        && own.location.range.overlaps(other.location.range)
                };
                task.settle((first..self.landed.len()).find(same_site), REWRITTEN);
            }
        }
        task.queue = task.carried(applied, step).unwrap_or_default();
        task
    }

    /// Which of the patches from number `first` on ended a finding that it was not made for.
    fn credit(&self, task: &Task, first: usize, step: &Step) -> Option<usize> {
        // Each costs a re-analysis.
        const MAX_SUSPECTS: usize = 16;
        let witness = task.witness.as_ref()?;
        let patch = |number: usize| &self.landed[number].patch;
        let ends = |&number: &usize| {
            let target = &self.tasks[self.landed[number].task];
            let target = target.witness.as_ref().unwrap_or(&target.finding);
            gate::also_ends(&self.engine, step, (patch(number), target), witness)
        };
        let suspects: Vec<_> = (first..self.landed.len()).filter(ends).collect();
        let is_at_site = |&number: &usize| patch(number).touches(&self.engine, &witness.location);
        let removes_alone = |&number: &usize| {
            let alone = Step::new(&self.engine, &[&patch(number).fix]);
            alone.is_ok_and(|step| step.follow(witness).is_none())
        };
        let suspects = || suspects.iter().copied();
        (suspects().find(is_at_site))
            .or_else(|| suspects().take(MAX_SUSPECTS).find(removes_alone))
            .or(suspects().next())
    }
}
