//! A review in the form that is saved and posted, which needs no project to be read.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use restitch_core::Location;
use restitch_forge::{Introduced, Note, Patch, Review, ReviewedFile, log};

use super::{Branch, Reviewed, print_to_log};
use crate::console::{Console, printable};
use crate::output::text::{grounds, safety_name};
use crate::report::{Entry, Repair};

pub(crate) fn assemble(reviewed: &Reviewed, selection: String) -> Result<Review> {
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
        review.introduced.push(Introduced {
            fingerprint: finding.fingerprint.clone(),
            rule: finding.rule.clone(),
            site: note(&finding.location, &finding.message),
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

pub(crate) fn read(path: &Path) -> Result<Review> {
    let review = fs::File::open(path).map_err(Into::into).and_then(Review::read);
    review.with_context(|| format!("cannot use {}", path.display()))
}

/// Each finding, and its best patch as a diff from the top of the repository.
pub(crate) fn print(review: &Review, console: &Console) -> Result<()> {
    let (mut text, mut printed) = (String::new(), BTreeSet::new());
    for Introduced { site, rule, patches, declined, .. } in &review.introduced {
        let mut lines = vec![format!("{}:{}: {rule}: {}", site.file, site.line, site.message)];
        lines.extend(declined.iter().map(|reason| format!("  not fixed: {reason}")));
        let patch =
            patches.first().filter(|&&at| printed.insert(at)).map(|&at| &review.patches[at]);
        if let Some(patch) = patch {
            lines.push(format!("  {}: {}", safety_name(patch.safety), patch.title));
            let grounds = grounds(patch.review_reason.as_deref(), &patch.evidence);
            lines.extend(grounds.iter().map(|line| format!("  {line}")));
        }
        text.extend(printable(&lines.join("\n")).lines().map(|line| format!("# {line}\n")));
        text.extend(patch.map(|patch| review.diff(patch)).transpose()?);
    }
    for Note { file, line, message } in &review.notices {
        console.warn(&format!("{file}:{line}: {message}"));
    }
    print_to_log(console, text.as_bytes(), log::inert)
}
