use std::collections::HashMap;

use rayon::prelude::*;
use restitch_core::{
    Edit, EditError, Finding, Fix, Generator, Kind, Location, Origin, Safety, TextRange,
};

use crate::ledger::{Shift, edits_to};
use crate::{Engine, pair_findings, unpaired};

#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error(transparent)]
    Edit(#[from] EditError),
    /// Its findings would otherwise pass for fixed.
    #[error("with it, {file} cannot be analysed: {reason}")]
    Unanalysed { file: String, reason: String },
}

/// Disjoint patches applied together, and what became of the built-in findings.
pub struct Step {
    pub after: Engine,
    /// Of the likely findings, as are those introduced. [`Self::follow`] knows every candidate.
    pub removed: Vec<Finding>,
    pub introduced: Vec<Finding>,
    all: Fix,
    /// For each edited file.
    shifts: HashMap<String, Shift>,
    /// By the fingerprints from before, for the affected files only.
    successors: HashMap<String, Option<Finding>>,
}

impl Step {
    pub fn new(before: &Engine, fixes: &[&Fix]) -> Result<Self, StepError> {
        let edits = fixes.iter().flat_map(|fix| fix.edits()).cloned().collect();
        let all = Fix::new("", Safety::Review, Generator::Rewrite, edits)?;
        let patch = |path: &str| {
            all.apply(before.source(path).ok_or_else(|| EditError::OutOfBounds(path.to_owned()))?)
        };
        let after = before.patched(all.files().map(patch).collect::<Result<Vec<_>, _>>()?);

        let shift = |path: &str| (path.to_owned(), Shift::new(edits_to(&all, path)));
        let shifts: HashMap<_, _> = all.files().map(shift).collect();
        let (mut removed, mut introduced, mut successors) = (vec![], vec![], HashMap::new());
        let affected: Vec<_> = after.affected().collect();
        let both = |path| (path, before.candidates_in(path), after.candidates_in(path));
        for (path, old, new) in affected.into_par_iter().map(both).collect::<Vec<_>>() {
            if let (None, Some(reason)) = (before.failure(path), after.failure(path)) {
                return Err(StepError::Unanalysed { file: path.into(), reason: reason.into() });
            }
            let shift = shifts.get(path);
            let moved = |offset| shift.map_or(offset, |shift| shift.offset(offset));
            let pairs = pair_findings(old, new, &moved);
            // A candidate that only became likely is not new, and one that became unlikely not gone.
            introduced
                .extend(unpaired(new, &pairs).into_iter().filter(|it| it.is_likely()).cloned());
            for (candidate, pair) in old.iter().zip(pairs) {
                // A method has one candidate for each field that races, so its mildest access takes
                // the place of the one that was mended.
                let is_other_access = |new: &Finding| {
                    new.kind == Kind::Race
                        && candidate.is_likely()
                        && !new.is_likely()
                        && new.location.range.start != moved(candidate.location.range.start)
                };
                let pair = pair.filter(|&at| !is_other_access(&new[at]));
                removed
                    .extend((pair.is_none() && candidate.is_likely()).then(|| candidate.clone()));
                successors.insert(candidate.fingerprint.clone(), pair.map(|at| new[at].clone()));
            }
        }
        Ok(Self { after, removed, introduced, all, shifts, successors })
    }

    /// `finding` as it stands in the patched snapshot. `None` if a built-in one is gone, or if
    /// the site of one from outside was rewritten.
    pub fn follow(&self, finding: &Finding) -> Option<Finding> {
        if finding.origin == Origin::Builtin {
            let successor = self.successors.get(&finding.fingerprint).cloned();
            return successor.unwrap_or_else(|| Some(finding.clone()));
        }
        let site = finding.location.range;
        let rewrites = |edit: &Edit| {
            // A line that a long site spans may just be indented further.
            edit.range.overlaps(site) && (edit.text.is_empty() || !edit.text.trim().is_empty())
        };
        if edits_to(&self.all, &finding.location.file).iter().any(rewrites) {
            return None;
        }
        let mut moved = finding.clone();
        self.relocate(&mut moved.location);
        moved.trace.iter_mut().for_each(|step| self.relocate(&mut step.location));
        Some(moved)
    }

    /// `fix`, which was made before this step and lies apart from its edits, as it now applies.
    pub fn carry(&self, fix: &Fix) -> Result<Fix, EditError> {
        let moved =
            |edit: &Edit| Edit { range: self.moved(&edit.file, edit.range), ..edit.clone() };
        fix.with_edits(fix.edits().iter().map(moved).collect())
    }

    /// Where `range` of the file at `path` now lies, without what was inserted at its ends.
    pub fn moved(&self, path: &str, range: TextRange) -> TextRange {
        let Some(shift) = self.shifts.get(path) else { return range };
        let start = shift.offset(range.start);
        TextRange::new(start, shift.end_offset(range.end).max(start))
    }

    fn relocate(&self, location: &mut Location) {
        let edited = !edits_to(&self.all, &location.file).is_empty();
        if let Some(source) = self.after.source(&location.file).filter(|_| edited) {
            *location = Location::new(source, self.moved(&location.file, location.range));
        }
    }
}
