//! The words of a comment on one finding.

use restitch_core::diff::creation;
use restitch_core::{Generator, Safety};

use crate::markdown::{code, diff, text};
use crate::marker::Marker;
use crate::suggestion::Span;
use crate::{Introduced, Note, Patch, Review};

const LONGEST_TRACE: usize = 12;
/// Parts the finding from the offer of a patch, which is dropped once the finding is fixed.
const OFFER: &str = "\n\n<!-- offer -->\n\n";

/// A comment to be put on lines of the diff.
#[derive(Debug)]
pub(crate) struct Comment {
    pub(crate) path: String,
    pub(crate) old_path: String,
    pub(crate) span: Span,
    /// The number at the base of [`Span::gitlab_line`], unless the branch added that line.
    pub(crate) old_line: Option<u32>,
    pub(crate) body: String,
}

pub(crate) fn body(marker: &str, finding: &Introduced, offer: &str) -> String {
    format!("{marker}\n\n{}{OFFER}{offer}", explanation(finding))
}

/// The `body` of an earlier comment, now that its finding is gone.
pub(crate) fn fixed_body(review: &Review, body: &str) -> String {
    let body = body.replace("\r\n", "\n");
    let explanation = body.split_once('\n').map_or("", |(_, rest)| rest);
    let explanation = explanation.split(OFFER).next().unwrap_or_default().trim();
    let (marker, commit) = (Marker::Fixed.line(&review.selection), short(&review.head));
    format!(
        "{marker}\n\n**Fixed:** as of {commit}, this branch no longer introduces \
         it.\n\n{explanation}"
    )
}

/// The bug and its trace.
pub(crate) fn explanation(finding: &Introduced) -> String {
    let mut parts = vec![headline(finding)];
    let steps = &finding.trace;
    let cut = steps.len().saturating_sub(LONGEST_TRACE);
    let (early, late) = steps.split_at(if cut > 0 { LONGEST_TRACE / 2 } else { steps.len() });
    let mut lines: Vec<_> = early.iter().map(step).collect();
    lines.extend((cut > 0).then(|| format!("({cut} steps left out)")));
    lines.extend(late[cut..].iter().map(step));
    let numbered = lines.iter().zip(1..).map(|(line, number)| format!("{number}. {line}"));
    parts.extend((!lines.is_empty()).then(|| numbered.collect::<Vec<_>>().join("\n")));
    parts.join("\n\n")
}

pub(crate) fn headline(finding: &Introduced) -> String {
    format!("**{}** at {}", code(&finding.rule), step(&finding.site))
}

pub(crate) fn step(note: &Note) -> String {
    format!("{}: {}", code(&format!("{}:{}", note.file, note.line)), text(&note.message))
}

/// What a patch does, how far to trust it, and the checks that ran.
pub(crate) fn patch_facts(patch: &Patch) -> String {
    let safety = match (patch.safety, patch.generator) {
        (_, Generator::Model) => "written by a model: needs review",
        (Safety::Review, _) => "needs review",
        (Safety::Safe, _) => "safe",
    };
    let evidence = &patch.evidence;
    let mut lines = vec![format!("**Patch** ({safety}): {}\n", text(&patch.title))];
    lines.extend(patch.review_reason.iter().map(|it| format!("- Why not safe: {}", text(it))));
    lines.push(format!("- Checks: {}", evidence.summary()));
    let speed = evidence.speed.iter().map(|speed| format!("- Speed: {}", text(&speed.to_string())));
    let notes = evidence.notes.iter().take(5).map(|note| format!("- Note: {}", text(note)));
    lines.extend(speed.chain(notes));
    lines.extend(evidence.test.iter().map(|test| {
        format!("\nIts witness, as a test to keep:\n\n{}", diff(&creation(&test.path, &test.text)))
    }));
    lines.join("\n")
}

pub(crate) fn no_patch(finding: &Introduced) -> String {
    match &finding.declined {
        Some(reason) => format!("**No patch:** {}", text(reason)),
        None => "**No patch.**".to_owned(),
    }
}

pub(crate) fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}
