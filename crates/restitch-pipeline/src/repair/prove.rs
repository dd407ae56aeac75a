//! The gate of `--prove`, which runs the code before and after each patch.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use restitch_core::{Check, Evidence, Finding, Kind, TraceStep};
use restitch_engine::Engine;
use restitch_model::{Input, Message, Prompt, Purpose, Role};
use restitch_validate::{FileChange, Options, Validator};
use restitch_witness::{Case, Proof, Prover};

use super::{Attempt, LateGate};
use crate::Observer;
use crate::model::Source;
use crate::report::Entry;

/// A witness multiplies the odds by this. It shows that a call fails, not that the program makes it.
const WITNESS_ODDS: f64 = 4.0;
const ANSWER_TOKENS: u32 = 1024;
/// Starts the note that holds a witness.
const LABEL: &str = "witness: ";

pub(crate) struct Proving {
    prover: Prover,
    /// Whether a witness that passes becomes a test.
    pub(crate) keeps_tests: bool,
}

impl Proving {
    /// None unless `options` ask for it. It is an error if there is no sandbox.
    pub(crate) fn new(options: &Options) -> Result<Option<Self>> {
        let prover = options.prove.then(|| Prover::new(restitch_analysis::is_test)).transpose()?;
        Ok(prover.map(|prover| Self { prover, keeps_tests: false }))
    }

    /// Asks a model for the witnesses that the generator does not find.
    pub(crate) fn consult(&mut self, source: Rc<Source>, observer: Arc<dyn Observer>) {
        self.prover.author = Some(Box::new(move |questions| {
            let prompt = |(finding, text): &(&Finding, String)| Prompt {
                id: format!("witness-{}", finding.fingerprint),
                input: Input::Chat(vec![Message::new(Role::User, text)]),
                stem: String::new(),
                answer_tokens: ANSWER_TOKENS,
                purpose: Purpose::Witness,
            };
            let prompts: Vec<_> = questions.iter().map(prompt).collect();
            let replies = source.ask(&Vec::from_iter(&prompts), &*observer).into_iter();
            replies.map(|reply| reply.into_iter().flatten().map(|it| it.text).collect()).collect()
        }));
    }

    fn prove(
        &mut self,
        engine: &Engine,
        validator: &mut Validator,
        cases: &[Case],
    ) -> Result<Vec<Proof>> {
        Ok(self.prover.prove(&Vec::from_iter(engine.files()), validator, cases)?)
    }

    /// Seeks witnesses for the findings that got no patch, in the user's tree of `engine`.
    pub(crate) fn reproduce(
        &mut self,
        engine: &Engine,
        validator: &mut Validator,
        entries: &mut [Entry],
    ) -> Result<()> {
        let open = entries.iter_mut().filter(|entry| entry.repair.is_none());
        let mut findings: Vec<_> = open.map(|entry| &mut entry.finding).collect();
        findings.retain(|finding| matches!(finding.kind, Kind::Null | Kind::Leak));
        let cases: Vec<_> =
            findings.iter().map(|it| Case { fix: None, findings: vec![it] }).collect();
        validator.forget();
        let proofs = self.prove(engine, validator, &cases)?;
        for (finding, proof) in findings.into_iter().zip(proofs) {
            for (_, witness) in proof.witnesses {
                let (location, message) =
                    (finding.location.clone(), format!("{LABEL}{}", witness.words));
                finding.trace.push(TraceStep { location, message });
                raise_confidence(finding);
            }
        }
        Ok(())
    }

    /// `index` is that of the attempt's finding in its case.
    fn record(&self, proof: &Proof, index: usize, evidence: &mut Evidence) {
        for (_, witness) in proof.witnesses.iter().filter(|(own, _)| *own == index) {
            evidence.witness = witness.check;
            evidence.notes.push(format!("{LABEL}{}", witness.words));
            match witness.test.clone() {
                _ if !self.keeps_tests => {}
                Ok(test) => evidence.test = Some(test),
                Err(reason) => evidence.notes.push(format!("no test is kept: {reason}")),
            }
        }
        evidence.notes.extend(proof.notes.iter().cloned());
    }
}

impl LateGate for Proving {
    fn judge(
        &mut self,
        engine: &Engine,
        validator: &mut Validator,
        attempts: &mut [&mut Attempt],
    ) -> Result<()> {
        let is_one_patch = |a: &&mut Attempt, b: &&mut Attempt| a.patch.fix == b.patch.fix;
        let cases = attempts.chunk_by(is_one_patch).map(|same| Case {
            fix: Some(&same[0].patch.fix),
            findings: same.iter().map(|attempt| &attempt.finding).collect(),
        });
        let proofs = self.prove(engine, validator, &Vec::from_iter(cases))?;
        for (same, proof) in attempts.chunk_by_mut(is_one_patch).zip(proofs) {
            for (index, attempt) in same.iter_mut().enumerate() {
                self.record(&proof, index, &mut attempt.evidence);
                attempt.rejection.clone_from(&proof.rejection);
            }
        }
        Ok(())
    }
}

/// For a finding that another's patch mends as well.
pub(crate) fn drop_witness(evidence: &mut Evidence) {
    (evidence.witness, evidence.test) = (Check::NotRun, None);
    evidence.notes.retain(|note| !note.starts_with(LABEL));
}

/// For the findings whose patches have a witness.
pub(crate) fn credit_witnesses(entries: &mut [Entry]) {
    for Entry { finding, repair, .. } in entries {
        if repair.as_ref().is_some_and(|repair| repair.evidence.witness != Check::NotRun) {
            raise_confidence(finding);
        }
    }
}

fn raise_confidence(finding: &mut Finding) {
    let weight = finding.confidence * WITNESS_ODDS;
    finding.confidence = weight / (weight + 1.0 - finding.confidence);
}

/// Takes back each test that does not pass with the validator's patches. They are halved only
/// where they fail together.
pub(crate) fn check_tests(validator: &mut Validator, all: &mut [&mut Evidence]) -> Result<()> {
    let tests = all.iter().filter_map(|evidence| evidence.test.as_ref());
    let files: Vec<_> = tests
        .map(|test| FileChange { path: test.path.clone(), bytes: Some(test.text.clone().into()) })
        .collect();
    let verdict = validator.validate_files(&files)?;
    match all {
        [] => {}
        _ if verdict.tests == Check::Passed => {}
        [evidence] => {
            let failure = verdict.failure.as_deref().and_then(|words| words.lines().next());
            let reason = failure.unwrap_or("the project's tests were not run");
            evidence.notes.push(format!("no test is kept: {reason}"));
            evidence.test = None;
        }
        _ => {
            let (first, second) = all.split_at_mut(all.len() / 2);
            check_tests(validator, first)?;
            check_tests(validator, second)?;
        }
    }
    Ok(())
}
