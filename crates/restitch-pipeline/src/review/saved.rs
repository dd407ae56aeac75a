//! A review in the form that is saved and posted, which needs no project to be read.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use restitch_core::Location;
use restitch_forge::{Introduced, Note, Patch, Review, ReviewedFile};

use super::{Branch, Reviewed};
use crate::report::{Entry, Repair};

pub fn assemble(reviewed: &Reviewed, selection: String) -> Result<Review> {
    let (report, Branch { git, revisions, renames, .. }) = (&reviewed.report, reviewed.branch);
    let snapshot = report.session.engine.snapshot();
    let anchored = |path: &str| snapshot.anchored_path(path);
    let note = |at: &Location, message: &str| Note {
        file: anchored(&at.file),
        line: at.line,
        message: message.into(),
    };
    let mut review = Review {
        version: Review::VERSION,
        selection,
        base: revisions.base.clone(),
        head: revisions.head.clone(),
        introduced: Vec::new(),
        fixed: reviewed.fixed.iter().map(|it| note(&it.location, &it.message)).collect(),
        preexisting: reviewed.preexisting.len(),
        skipped: report.skipped.iter().map(|it| anchored(&it.file)).collect(),
        notices: reviewed.notices.iter().map(|it| it.note(git.at_top().folder())).collect(),
        patches: Vec::new(),
        files: Default::default(),
    };
    let (mut stored, mut paths) = (Vec::<&Repair>::new(), BTreeSet::new());
    for Entry { finding, repair, declined } in &report.entries {
        let mut patches = Vec::new();
        for repair in repair.iter().flat_map(|best| std::iter::once(best).chain(&best.alternatives))
        {
            let known = stored.iter().position(|it| it.fix.edits() == repair.fix.edits());
            patches.push(known.unwrap_or(stored.len()));
            stored.extend(known.is_none().then_some(repair));
            paths.extend(repair.fix.files());
        }
        paths.insert(&finding.location.file);
        paths.extend(finding.trace.iter().map(|step| step.location.file.as_str()));
        let opinion = report.opinion(finding).map(|words| format!("; {words}")).unwrap_or_default();
        review.introduced.push(Introduced {
            fingerprint: finding.fingerprint.clone(),
            rule: finding.rule.clone(),
            site: note(&finding.location, &(finding.message.clone() + &opinion)),
            trace: finding.trace.iter().map(|step| note(&step.location, &step.message)).collect(),
            patches,
            declined: declined.clone(),
        });
    }
    review
        .patches
        .extend(stored.iter().map(|it| Patch::new(&it.fix, it.evidence.clone(), &anchored)));
    for source in paths.into_iter().filter_map(|path| snapshot.source(path)) {
        let (path, mut file) = (source.path(), ReviewedFile::new(source)?);
        file.old_path = renames.get(path).map(|old| anchored(old));
        file.diff = git.hunks(revisions, renames.get(path).map_or(path, String::as_str), path)?;
        file.executable = git.is_executable(&revisions.head, path)?;
        review.files.insert(anchored(path), file);
    }
    Ok(review)
}

pub fn read(path: &Path) -> Result<Review> {
    let review = fs::File::open(path).map_err(Into::into).and_then(Review::read);
    review.with_context(|| format!("cannot use {}", path.display()))
}
