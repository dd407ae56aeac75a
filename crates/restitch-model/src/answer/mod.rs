//! Reading a model's answers, and putting the best first.

mod diff;
mod extract;
mod layout;
mod merge;
mod patch;

use restitch_core::Fix;

pub(crate) use self::extract::without_reasoning;
use crate::{Answer, Finish, Prompt, Task};

/// Some 60,000 tokens, apart from reasoning. A longer answer is a model that repeats itself.
const MAX_ANSWER_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, PartialEq)]
pub enum Reading {
    Patch(Fix),
    /// The model holds that there is no bug, for this reason.
    FalseFinding(String),
    /// What is wrong with the answer, in words for the user and for the model.
    Unusable(String),
}

/// One patch, and the answers that came to it.
#[derive(Debug, Clone, PartialEq)]
pub struct Candidate {
    pub fix: Fix,
    /// The text of the first.
    pub answer: String,
    pub votes: usize,
    /// The best of them.
    pub log_probability: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ranking {
    /// Best first.
    pub candidates: Vec<Candidate>,
    /// The reason of each answer that calls the finding false.
    pub objections: Vec<String>,
    /// Each other answer's text, and what is wrong with it.
    pub unusable: Vec<(String, String)>,
}

impl Task {
    pub fn read(&self, prompt: &Prompt, answer: &Answer) -> Reading {
        let text = without_reasoning(&answer.text);
        if text.len() > MAX_ANSWER_BYTES {
            let limit = MAX_ANSWER_BYTES >> 10;
            return Reading::Unusable(format!("the answer is over the limit of {limit} KiB"));
        }
        if let Some(reason) = extract::objection(text) {
            return Reading::FalseFinding(reason);
        }
        let mut problem = None;
        for blocks in extract::readings(self, &prompt.stem, text) {
            match diff::expanded(self, blocks).and_then(|code| patch::fix(self, &code)) {
                Ok(fix) => return Reading::Patch(fix),
                Err(found) => problem = problem.max(Some(found)),
            }
        }
        Reading::Unusable(match (answer.finish, problem) {
            (Finish::Refused, _) => "the model or its filter refused to answer".to_owned(),
            (Finish::CutOff, None | Some(patch::Problem::NoCode | patch::Problem::Syntax(_))) => {
                "the answer was cut off at the limit of --answer-tokens".to_owned()
            }
            (_, problem) => problem.unwrap_or(patch::Problem::NoCode).to_string(),
        })
    }

    /// By log-probability if every answer has one; else by how many agree, and then by size.
    pub fn rank(&self, prompt: &Prompt, answers: &[Answer]) -> Ranking {
        let mut ranking = Ranking::default();
        for answer in answers {
            match self.read(prompt, answer) {
                Reading::Patch(fix) => ranking.count(fix, answer),
                Reading::FalseFinding(reason) => ranking.objections.push(reason),
                Reading::Unusable(problem) => ranking.unusable.push((answer.text.clone(), problem)),
            }
        }
        let size = |fix: &Fix| -> usize {
            fix.edits().iter().map(|edit| edit.range.len() as usize + edit.text.len()).sum()
        };
        let candidates = &mut ranking.candidates;
        candidates
            .sort_by_key(|candidate| (std::cmp::Reverse(candidate.votes), size(&candidate.fix)));
        if candidates.iter().all(|candidate| candidate.log_probability.is_some()) {
            let surprise = |candidate: &Candidate| -candidate.log_probability.unwrap_or_default();
            candidates.sort_by(|a, b| surprise(a).total_cmp(&surprise(b)));
        }
        ranking
    }
}

impl Ranking {
    fn count(&mut self, fix: Fix, answer: &Answer) {
        let log_probability = answer.log_probability;
        match self.candidates.iter_mut().find(|candidate| candidate.fix == fix) {
            Some(same) => {
                same.votes += 1;
                same.log_probability =
                    same.log_probability.into_iter().chain(log_probability).reduce(f64::max);
            }
            None => {
                let answer = answer.text.clone();
                self.candidates.push(Candidate { fix, answer, votes: 1, log_probability });
            }
        }
    }
}
