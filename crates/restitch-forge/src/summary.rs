//! The one comment that speaks of the whole review, and holds what no line of the diff could take.

use std::collections::BTreeSet;

use restitch_core::count;

use crate::comment::{explanation, headline, no_patch, patch_facts, short, step};
use crate::marker::Marker;
use crate::{Introduced, Review, ReviewError, markdown};

/// GitHub takes 65,536 characters.
const LONGEST_SUMMARY: usize = 60_000;
const LONGEST_DIFF: usize = 20_000;
const LISTED_FIXES: usize = 10;
const LISTED_NOTICES: usize = 10;

/// Where a finding is shown, apart from the summary.
#[derive(Debug, Clone, Default)]
pub(crate) struct Shown {
    pub(crate) has_comment: bool,
    /// Whether a comment suggests its best patch.
    pub(crate) has_suggestion: bool,
    /// Links to the pull requests that offer its patches.
    pub(crate) requests: Vec<String>,
}

/// `shown` has an entry for each introduced finding.
pub(crate) fn summary(review: &Review, shown: &[Shown]) -> Result<String, ReviewError> {
    let mut parts = vec![Marker::Summary.line(&review.selection), opening(review)];
    let (mut room, mut printed, mut left_out) = (LONGEST_SUMMARY, BTreeSet::new(), 0);
    let fixed =
        review.fixed.iter().take(LISTED_FIXES).map(|note| format!("- Fixes {}", step(note)));
    let fixed = fixed.collect::<Vec<_>>().join("\n");
    room = room.saturating_sub(fixed.len() + parts[1].len());
    for (finding, shown) in review.introduced.iter().zip(shown) {
        let section = section(review, finding, shown, &mut printed)?;
        match room.checked_sub(section.len() + 2).filter(|_| left_out == 0) {
            Some(rest) => {
                room = rest;
                parts.push(section);
            }
            None => left_out += 1,
        }
    }
    if left_out > 0 {
        parts.push(format!("---\n\nThe job's log has {} more.", count(left_out, "finding")));
    }
    parts.extend((!fixed.is_empty()).then(|| format!("---\n\n{fixed}")));
    Ok(parts.join("\n\n"))
}

fn opening(review: &Review) -> String {
    let introduced = count(review.introduced.len(), "finding");
    let (commit, fixed, before) = (short(&review.head), review.fixed.len(), review.preexisting);
    let mut text = format!(
        "**restitch:** as of {commit}, this branch introduces {introduced} and fixes {fixed}. \
         Already there, and not shown: {before}."
    );
    if !review.skipped.is_empty() {
        let files = count(review.skipped.len(), "file");
        text += &format!(" The job's log names {files} that could not be wholly analysed.");
    }
    if !review.notices.is_empty() {
        text += "\n\n**Please check what may keep findings from being shown:**\n";
        let listed = review.notices.iter().take(LISTED_NOTICES);
        text.extend(listed.map(|notice| format!("\n- {}", step(notice))));
        let more = review.notices.len().saturating_sub(LISTED_NOTICES);
        text.extend((more > 0).then(|| format!("\n- The job's log has {more} more.")));
    }
    text
}

fn section(
    review: &Review,
    finding: &Introduced,
    shown: &Shown,
    printed: &mut BTreeSet<usize>,
) -> Result<String, ReviewError> {
    let bug = if shown.has_comment { headline(finding) } else { explanation(finding) };
    let mut parts = vec!["---".to_owned(), bug];
    if finding.patches.is_empty() && !shown.has_comment {
        parts.push(no_patch(finding));
    }
    for (rank, &index) in finding.patches.iter().enumerate() {
        let patch = &review.patches[index];
        if rank == 0 && shown.has_suggestion {
            parts.push("A comment on the diff suggests a patch.".to_owned());
        } else if !printed.insert(index) {
            parts.push("A patch above fixes this too.".to_owned());
        } else {
            parts.extend((rank > 0).then(|| "Or, instead:".to_owned()));
            parts.push(patch_facts(patch));
            parts.push(match review.diff(patch)? {
                diff if diff.len() <= LONGEST_DIFF => markdown::diff(&diff),
                _ => "It is too long for a comment; the job's log has it.".to_owned(),
            });
        }
    }
    if !shown.requests.is_empty() {
        parts.push(format!("Ready to merge into this branch: {}", shown.requests.join(" or ")));
    }
    Ok(parts.join("\n\n"))
}
