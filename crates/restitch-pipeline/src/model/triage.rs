//! A model's second look at the leads, and at the findings that the analysis is not sure of.

use std::collections::BTreeMap;

use anyhow::Result;
use restitch_core::{Finding, Origin, count};
use restitch_engine::guarded;
use restitch_model::{Inquiry, Opinion, Verdict};

use super::{Navigator, Source};
use crate::session::Session;
use crate::sources::{Found, Query, Selection};

/// From this confidence on, a finding is not worth a question.
const SURE: f64 = 0.8;
/// These many are brought to an end before the next start, so that a token cap is spent on whole
/// verdicts about the likeliest.
const AT_A_TIME: usize = 16;

/// What a model made of a run's findings.
#[derive(Debug, Clone, Default)]
pub struct Triage {
    /// By fingerprint.
    opinions: BTreeMap<String, Opinion>,
    /// Those that would have been listed but for the model.
    pub dismissed: Vec<Finding>,
}

impl Triage {
    pub fn opinion(&self, finding: &Finding) -> Option<&Opinion> {
        self.opinions.get(&finding.fingerprint)
    }
}

/// Adds to what was `found` the leads that the model confirms, and takes out what it dismisses.
pub fn triage(session: &Session, query: &Query, found: &mut Found, source: &Source) -> Result<()> {
    let selection = Selection::new(session.setup, query)?;
    triage_with(selection.leads(&session.engine), session, &selection, found, source);
    Ok(())
}

pub(crate) fn triage_with(
    mut leads: Vec<Finding>,
    session: &Session,
    selection: &Selection,
    found: &mut Found,
    source: &Source,
) {
    // Another tool has reported these, which is confirmation enough.
    leads.retain(|lead| !found.findings.iter().any(|it| it.location == lead.location));
    let is_doubtful = |it: &&mut Finding| it.origin == Origin::Builtin && it.confidence < SURE;
    let mut asked: Vec<_> =
        found.findings.iter_mut().chain(&mut leads).filter(is_doubtful).collect();
    asked.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));

    let (navigator, mut opinions) = (Navigator::new(&session.engine), BTreeMap::new());
    let mut failures = Vec::new();
    for findings in asked.chunks_mut(AT_A_TIME) {
        let outcomes = inquire(findings, &navigator, session, source);
        for (finding, outcome) in findings.iter_mut().zip(outcomes) {
            match outcome {
                Ok(opinion) => {
                    finding.confidence = opinion.confidence();
                    opinions.insert(finding.fingerprint.clone(), opinion);
                }
                Err(reason) => failures.push(reason),
            }
        }
    }
    session.setup.observer.note(&summary(&opinions, &failures));

    let dismissed = found.findings.extract_if(.., |it| !selection.wants(it)).collect();
    found.add(leads.into_iter().filter(|lead| selection.wants(lead)));
    found.triage = Triage { opinions, dismissed };
}

/// For each finding the model's opinion, or why there is none.
fn inquire(
    findings: &[&mut Finding],
    navigator: &Navigator,
    session: &Session,
    source: &Source,
) -> Vec<Result<Opinion, String>> {
    let (mut outcomes, mut open) = (BTreeMap::new(), Vec::new());
    for (at, finding) in findings.iter().enumerate() {
        match guarded(|| Inquiry::new(finding, navigator)) {
            Ok(inquiry) => open.push((at, inquiry)),
            Err(crash) => _ = outcomes.insert(at, Err(crash)),
        }
    }
    while !open.is_empty() {
        let prompts: Vec<_> = open.iter().map(|(_, inquiry)| inquiry.prompt()).collect();
        let mut replies = source.ask(&prompts, &*session.setup.observer).into_iter();
        open.retain_mut(|(at, inquiry)| {
            let answer =
                replies.next().and_then(|reply| reply.map(|it| it.into_iter().next()).transpose());
            let heard = answer.unwrap_or_else(|| Err("no answer came".to_owned()));
            let heard = heard.and_then(|answer| guarded(|| inquiry.hear(&answer, navigator)));
            let Some(outcome) = heard.unwrap_or_else(|fault| Some(Err(fault))) else { return true };
            outcomes.insert(*at, outcome);
            false
        });
    }
    outcomes.into_values().collect()
}

fn summary(opinions: &BTreeMap<String, Opinion>, failures: &[String]) -> String {
    let tally = Verdict::ALL.map(|verdict| {
        format!(
            "{} {}",
            opinions.values().filter(|it| it.verdict == verdict).count(),
            verdict.name()
        )
    });
    let mut text =
        format!("The model judged {}: {}.", count(opinions.len(), "candidate"), tally.join(", "));
    let mut tokens: Vec<_> = opinions.values().map(|opinion| opinion.tokens).collect();
    tokens.sort_unstable();
    text.extend(
        tokens.get(tokens.len() / 2).map(|it| format!(" The median took about {it} tokens.")),
    );
    if let Some(reason) = failures.first() {
        text += &format!(" {} got no verdict; of the first: {reason}.", failures.len());
    }
    text
}
