use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use restitch_core::{Check, Finding, Fix, Generator, Kind, Safety, SourceFile, TextRange};
use restitch_engine::Group;

use super::MAX_ROUNDS;
use super::prove::drop_witness;
use super::tree::{Landed, State, Task, Tree};
use crate::report::{Entry, Repair};

/// What a repair run came to.
pub struct Outcome {
    /// One for each finding, in their order.
    pub(crate) entries: Vec<Entry>,
    tree: Tree,
}

/// A patch with those that it builds on, or that build on it. It applies alone to the user's tree.
pub struct Landing {
    pub fix: Fix,
    /// The indexes of the report's entries that it mends.
    pub entries: Vec<usize>,
}

impl Outcome {
    pub(super) fn new(tree: Tree, findings: &[Finding]) -> Result<Self> {
        let (safe, all) = (tree.safe.groups(), tree.ledger.groups());
        let (safe, all) = (by_patch(&safe), by_patch(&all));
        let entry = |(index, (task, finding)): (usize, (&Task, &Finding))| {
            let finding = finding.clone();
            let State::Mended(number) = task.state else {
                return Ok(Entry { finding, repair: None, declined: Some(reason(task)) });
            };
            let landed = &tree.landed[number];
            let groups = if landed.graded.safety == Safety::Safe { &safe } else { &all };
            let mut repair = repair(fix_of(groups, number, &landed.graded)?, landed, &finding);
            if landed.task != index {
                drop_witness(&mut repair.evidence);
            }
            Ok(Entry { finding, repair: Some(repair), declined: None })
        };
        let entries =
            tree.tasks.iter().zip(findings).enumerate().map(entry).collect::<Result<_>>()?;
        Ok(Self { entries, tree })
    }

    /// Whether the patched tree has a finding that an earlier one hid.
    pub fn has_uncovered(&self) -> bool {
        self.tree.has_uncovered
    }

    /// The files that any patch edits, sorted, with every patch applied.
    pub fn patched(&self) -> impl Iterator<Item = &Arc<SourceFile>> {
        self.tree.ledger.files().filter_map(|path| self.tree.engine.source(path))
    }

    /// The safety and title of each patch that wrote any of `range` of a patched file.
    pub fn patches_in(&self, patched: &SourceFile, range: TextRange) -> Vec<(Safety, &str)> {
        let numbers = self.tree.ledger.patches_at(patched.path(), range).into_iter();
        let landed = numbers.map(|number| &self.tree.landed[number]);
        landed.map(|landed| (landed.graded.safety, landed.graded.title.as_str())).collect()
    }

    /// Offers to `take` each set of patches that may be written, and gives those that it took. A
    /// patch is left out with all that rely on it if it was not built though `need_build`.
    pub(crate) fn choose(
        &self,
        accept: Safety,
        need_build: bool,
        take: &mut dyn FnMut(&Landing) -> Result<bool>,
    ) -> Result<Vec<Landing>> {
        let built = |&number: &usize| self.tree.landed[number].evidence.build == Check::Passed;
        let (mut taken, mut chosen, mut offered) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        // A safe patch is still written where one that builds on it cannot be.
        let all = (accept == Safety::Review).then(|| self.tree.ledger.groups());
        for Group { patches, edits } in all.into_iter().flatten().chain(self.tree.safe.groups()) {
            if !patches.is_disjoint(&chosen)
                || need_build && !patches.iter().all(built)
                || !offered.insert(patches.clone())
            {
                continue;
            }
            let is_mended =
                |task: &Task| matches!(task.state, State::Mended(it) if patches.contains(&it));
            let mended = self.tree.tasks.iter().enumerate().filter(|(_, task)| is_mended(task));
            let entries = mended.map(|(index, _)| index).collect();
            let landing =
                Landing { fix: Fix::new("", accept, Generator::Rewrite, edits)?, entries };
            if take(&landing)? {
                chosen.extend(patches);
                taken.push(landing);
            }
        }
        Ok(taken)
    }
}

pub(super) fn by_patch(groups: &[Group]) -> HashMap<usize, &Group> {
    groups.iter().flat_map(|group| group.patches.iter().map(move |&it| (it, group))).collect()
}

/// The patch of this `number` with those of its group, described as it was `graded`.
pub(super) fn fix_of(groups: &HashMap<usize, &Group>, number: usize, graded: &Fix) -> Result<Fix> {
    let group = groups.get(&number);
    let edits = group.context("a patch went missing; please report this as a bug")?.edits.clone();
    Ok(graded.with_edits(edits)?)
}

fn repair(fix: Fix, landed: &Landed, finding: &Finding) -> Repair {
    let mut evidence = landed.evidence.clone();
    if finding.kind == Kind::Perf && evidence.speed.is_none() {
        evidence.notes.push("speed was not measured; --bench-command does that".to_owned());
    }
    Repair { fix, evidence, alternatives: landed.alternatives.clone(), applied: false }
}

fn reason(task: &Task) -> String {
    let failed = task.rejected.last().map(|last| match task.rejected.len() {
        1 => format!("the patch \"{}\" was rejected: {}", last.fix.title, last.reason),
        all => format!(
            "{all} patches were rejected; the last, \"{}\": {}",
            last.fix.title, last.reason
        ),
    });
    let reasons: Vec<_> = task.refusals.iter().cloned().chain(failed).collect();
    match task.state {
        State::Open => {
            format!("it still waited after {MAX_ROUNDS} rounds; apply the others and run again")
        }
        _ if reasons.is_empty() => "no patch was offered".to_owned(),
        _ => reasons.join("; "),
    }
}
