//! Brings a pull request's comments into line with a review, whatever earlier runs left there.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::comment::{self, Comment};
use crate::hunks::Hunks;
use crate::marker::{Marker, digest, patch_digest};
use crate::proposal::Proposal;
use crate::service::{self, Service, State, Thread};
use crate::suggestion::{Span, Suggestion};
use crate::summary::{Shown, summary};
use crate::{ForgeError, Introduced, PullRequest, Review, ReviewError};

/// Open comments on one pull request. More would bury it, and come near GitHub's limits.
const MAX_COMMENTS: usize = 30;
const MAX_PROPOSALS: usize = 20;

pub struct PostOptions<'a> {
    /// Whether to offer each patch as a pull request too.
    pub open_requests: bool,
    /// Sleeps, for a rate limit or before another attempt.
    pub wait: &'a dyn Fn(Duration),
}

#[derive(Debug)]
pub enum Outcome {
    Posted(Posted),
    /// The branch has a newer commit, whose own run will speak.
    Outdated {
        head: String,
    },
    /// The job may not write, as is usual for a fork.
    ReadOnly(ForgeError),
}

#[derive(Debug, Default)]
pub struct Posted {
    pub comments: usize,
    pub marked_fixed: usize,
    pub opened: usize,
    /// Why comments went into the summary instead, and patches were not offered.
    pub warnings: Vec<String>,
    /// Why pull requests could not be opened. The review was posted all the same.
    pub open_failure: Option<ForgeError>,
}

pub fn post(
    request: &PullRequest,
    review: &Review,
    options: &PostOptions,
) -> Result<Outcome, ForgeError> {
    review.check()?;
    if review.head != request.head {
        let (reviewed, head) = (review.head.clone(), request.head.clone());
        return Err(ForgeError::OtherCommit { reviewed, head });
    }
    let outcome = service::connect(request, options.wait).and_then(|(service, state)| {
        if state.head != review.head {
            return Ok(Outcome::Outdated { head: state.head });
        }
        let poster = Poster { request, review, service: &*service, state: &state };
        poster.run(options.open_requests).map(Outcome::Posted)
    });
    match outcome {
        Err(error @ ForgeError::Forbidden { .. }) => Ok(Outcome::ReadOnly(error)),
        Err(error) if request.is_fork && error.is_about_access() => Ok(Outcome::ReadOnly(error)),
        outcome => outcome,
    }
}

struct Poster<'a> {
    request: &'a PullRequest,
    review: &'a Review,
    service: &'a dyn Service,
    state: &'a State,
}

/// A new comment on the finding of this index.
struct Planned {
    finding: usize,
    comment: Comment,
    /// The digest of the patch that it suggests.
    patch: Option<String>,
}

impl Poster<'_> {
    fn run(&self, open_requests: bool) -> Result<Posted, ForgeError> {
        let mut posted = Posted::default();
        let mut links = BTreeMap::new();
        if open_requests {
            posted.open_failure = self.propose(&mut links, &mut posted).err();
        }
        let mut planned = self.plan()?;
        let earlier = self.threads().find(|(_, marker)| *marker == Marker::Summary).map(|it| it.0);
        let text = |planned: &[Planned]| summary(self.review, &self.shown(planned, &links)?);

        let comments: Vec<_> = planned.iter().map(|it| &it.comment).collect();
        let first_summary = earlier.is_none().then(|| text(&planned)).transpose()?;
        let together = !comments.is_empty()
            && self.service.post_together(&comments, first_summary.as_deref())?;
        if !together {
            planned = self.post_each(planned, &mut posted.warnings)?;
        }
        posted.comments = planned.len();

        let text = text(&planned)?;
        match earlier {
            Some(earlier) if earlier.body.replace("\r\n", "\n").trim() == text.trim() => {}
            Some(earlier) => self.service.update_summary(earlier, &text)?,
            None if together || self.review.is_silent() => {}
            None => self.service.post_summary(&text)?,
        }
        for thread in self.threads().filter(|it| self.is_fixed(it)).map(|(thread, _)| thread) {
            self.service.mark_fixed(thread, &comment::fixed_body(self.review, &thread.body))?;
            posted.marked_fixed += 1;
        }
        Ok(posted)
    }

    fn threads(&self) -> impl Iterator<Item = (&Thread, Marker)> {
        let threads = self.state.threads.iter();
        threads.filter_map(|it| Some((it, Marker::read(&self.review.selection, &it.body)?)))
    }

    fn is_fixed(&self, (thread, marker): &(&Thread, Marker)) -> bool {
        let Marker::Finding { key, .. } = marker else { return false };
        let is_unknown = |file: &String| thread.path.as_ref() == Some(file);
        !self.review.introduced.iter().any(|finding| digest(&finding.fingerprint) == *key)
            && !self.review.skipped.iter().any(is_unknown)
    }

    /// The digests of the findings that have an open comment, and of the patches that these suggest.
    fn standing(&self) -> (BTreeSet<String>, BTreeSet<String>) {
        let (mut findings, mut patches) = (BTreeSet::new(), BTreeSet::new());
        for (thread, marker) in self.threads().filter(|it| !self.is_fixed(it)) {
            if let Marker::Finding { key, patch } = marker {
                findings.insert(key);
                patches.extend(patch.filter(|_| !thread.is_outdated));
            }
        }
        (findings, patches)
    }

    fn plan(&self) -> Result<Vec<Planned>, ReviewError> {
        let (mut commented, mut suggested) = self.standing();
        let mut planned = Vec::new();
        for (index, finding) in self.review.introduced.iter().enumerate() {
            let key = digest(&finding.fingerprint);
            if commented.len() >= MAX_COMMENTS || commented.contains(&key) {
                continue;
            }
            if let Some(new) = self.plan_comment(index, &suggested)? {
                commented.insert(key);
                suggested.extend(new.patch.clone());
                planned.push(new);
            }
        }
        Ok(planned)
    }

    /// `None` if the diff shows no line that has to do with the finding.
    fn plan_comment(
        &self,
        index: usize,
        suggested: &BTreeSet<String>,
    ) -> Result<Option<Planned>, ReviewError> {
        let finding = &self.review.introduced[index];
        let planned = |(path, span): (String, Span), patch: Option<String>, offer: String| {
            let marker =
                Marker::Finding { key: digest(&finding.fingerprint), patch: patch.clone() };
            let body = comment::body(&marker.line(&self.review.selection), finding, &offer);
            let old_path =
                self.review.files[&path].old_path.clone().unwrap_or_else(|| path.clone());
            let old_line = self.hunks(&path).old_line(span.gitlab_line());
            Planned {
                finding: index,
                comment: Comment { path, old_path, span, old_line, body },
                patch,
            }
        };
        let beside = |offer| self.line_for(finding).map(|place| planned(place, None, offer));
        let Some(patch) = finding.patches.first().map(|&index| &self.review.patches[index]) else {
            return Ok(beside(comment::no_patch(finding)));
        };
        let (facts, digest) =
            (comment::patch_facts(patch), patch_digest(&self.review.diff(patch)?));
        if suggested.contains(&digest) {
            return Ok(beside(format!(
                "{facts}\n\nAnother comment suggests it: it fixes both findings."
            )));
        }
        let forge = self.request.forge;
        let suggestion = match &self.review.apply(patch)?[..] {
            [file] => Suggestion::of(file, &self.hunks(file.before.path()), forge)
                .map(|suggestion| (file.before.path().to_owned(), suggestion)),
            _ => Err("it edits several files"),
        };
        Ok(match suggestion {
            Ok((path, suggestion)) => {
                let offer = format!("{facts}\n\n{}", suggestion.block(forge));
                Some(planned((path, suggestion.span), Some(digest), offer))
            }
            Err(reason) => {
                beside(format!("{facts}\n\nThe summary has it as a diff, since {reason}."))
            }
        })
    }

    /// The finding's own line, or else the step that the branch touched, as when a callee changed.
    fn line_for(&self, finding: &Introduced) -> Option<(String, Span)> {
        let notes = std::iter::once(&finding.site).chain(&finding.trace);
        notes.filter(|note| self.hunks(&note.file).show(note.line, note.line)).find_map(|note| {
            let span = Span::line(self.review.source(&note.file).ok()?.text(), note.line)?;
            Some((note.file.clone(), span))
        })
    }

    fn hunks(&self, path: &str) -> Hunks {
        let diff = match &self.state.diffs {
            Some(diffs) => diffs.get(path),
            None => self.review.files.get(path).map(|file| &file.diff),
        };
        diff.map(|diff| Hunks::parse(diff)).unwrap_or_default()
    }

    /// Returns the comments that the service took.
    fn post_each(
        &self,
        planned: Vec<Planned>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Planned>, ForgeError> {
        let mut taken = Vec::new();
        for new in planned {
            match self.service.post_comment(&new.comment) {
                Ok(()) => taken.push(new),
                Err(error) if error.is_objection() => {
                    let Comment { path, span, .. } = &new.comment;
                    warnings.push(format!(
                        "the comment on {path}:{} is in the summary: {error}",
                        span.last
                    ));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(taken)
    }

    fn shown(
        &self,
        new: &[Planned],
        links: &BTreeMap<usize, String>,
    ) -> Result<Vec<Shown>, ReviewError> {
        let (mut commented, mut suggested) = self.standing();
        let findings = &self.review.introduced;
        commented.extend(new.iter().map(|it| digest(&findings[it.finding].fingerprint)));
        suggested.extend(new.iter().filter_map(|it| it.patch.clone()));
        let shown = |finding: &Introduced| {
            let best =
                finding.patches.first().map(|&at| self.review.diff(&self.review.patches[at]));
            Ok(Shown {
                has_comment: commented.contains(&digest(&finding.fingerprint)),
                has_suggestion: best
                    .transpose()?
                    .is_some_and(|it| suggested.contains(&patch_digest(&it))),
                requests: finding.patches.iter().filter_map(|at| links.get(at)).cloned().collect(),
            })
        };
        findings.iter().map(shown).collect()
    }

    /// Fills `links` with the pull request of each patch. One that was closed is not opened again.
    fn propose(
        &self,
        links: &mut BTreeMap<usize, String>,
        posted: &mut Posted,
    ) -> Result<(), ForgeError> {
        if self.request.is_fork {
            posted
                .warnings
                .push("no pull requests were opened: the branch is in a fork".to_owned());
            return Ok(());
        }
        let mut seen = BTreeSet::new();
        let findings = self.review.introduced.iter();
        let offers =
            findings.flat_map(|finding| finding.patches.iter().map(move |&at| (finding, at)));
        for (count, (finding, index)) in offers.filter(|(_, index)| seen.insert(*index)).enumerate()
        {
            if count == MAX_PROPOSALS {
                posted
                    .warnings
                    .push(format!("only the first {count} patches became pull requests"));
                break;
            }
            let proposal =
                Proposal::new(self.request, self.review, finding, &self.review.patches[index])?;
            let number = match self.service.find_request(&proposal.branch)? {
                Some(number) => number,
                None => {
                    let number = self.service.open_request(&proposal, &self.state.branch)?;
                    posted.opened += 1;
                    number
                }
            };
            links.insert(index, self.request.forge.reference(number));
        }
        Ok(())
    }
}
