//! A conversation for each finding: the model answers, the gates reply.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use restitch_core::{Declined, Fix};
use restitch_engine::{Engine, guarded};
use restitch_model::{Answer, Candidate, Prompt, Ranking, Task};

use super::{Navigator, Prompter, Source};
use crate::Observer;
use crate::repair::{Proposal, Proposer, Rejected, Request};

const FEEDBACK_ROUNDS: u8 = 2;

pub(crate) struct ModelProposer {
    prompter: Prompter,
    source: Rc<Source>,
    feedback_rounds: u8,
    observer: Arc<dyn Observer>,
    /// By the id of their first prompt, so one starts anew when another patch changes its method.
    conversations: HashMap<String, Conversation>,
}

struct Conversation {
    prompt: Prompt,
    /// `None` until the prompt has been sent.
    answers: Option<Result<Vec<Answer>, String>>,
    rounds_left: u8,
    /// Each answer with its patch as it was proposed, at the offsets of that time.
    offered: Vec<(String, Fix)>,
    /// What the user should hear of the last round's answers, if no patch comes.
    remarks: Vec<String>,
}

impl ModelProposer {
    pub(crate) fn new(
        prompter: Prompter,
        source: Rc<Source>,
        feedback_rounds: Option<u8>,
        observer: Arc<dyn Observer>,
    ) -> Self {
        let feedback_rounds = feedback_rounds.unwrap_or(FEEDBACK_ROUNDS);
        Self { prompter, source, feedback_rounds, observer, conversations: HashMap::new() }
    }

    fn send_waiting_prompts(&mut self) {
        let mut waiting: Vec<_> =
            self.conversations.values_mut().filter(|it| it.answers.is_none()).collect();
        waiting.sort_by(|a, b| a.prompt.id.cmp(&b.prompt.id));
        let prompts: Vec<&Prompt> =
            waiting.iter().map(|conversation| &conversation.prompt).collect();
        let replies = self.source.ask(&prompts, &*self.observer);
        waiting
            .into_iter()
            .zip(replies)
            .for_each(|(conversation, reply)| conversation.answers = Some(reply));
    }
}

impl Proposer for ModelProposer {
    fn propose(&mut self, engine: &Engine, requests: &[Request]) -> Result<Vec<Proposal>> {
        let mut proposals: Vec<Option<Proposal>> = vec![None; requests.len()];
        let (navigator, mut open) = (Navigator::new(engine), Vec::new());
        for (index, request) in requests.iter().enumerate() {
            if restitch_rules::is_about_declaration(request.finding) {
                proposals[index] = Some(Ok(Vec::new()));
                continue;
            }
            match self.prompter.prompt(&navigator, request.finding, &request.others)? {
                Ok((task, prompt)) => open.push((index, task, prompt)),
                Err(declined) => proposals[index] = Some(Err(declined)),
            }
        }
        loop {
            open.retain(|(index, task, first)| {
                let conversation =
                    self.conversations.entry(first.id.clone()).or_insert_with(|| Conversation {
                        prompt: first.clone(),
                        answers: None,
                        rounds_left: self.feedback_rounds,
                        offered: Vec::new(),
                        remarks: Vec::new(),
                    });
                proposals[*index] = conversation.advance(task, requests[*index].rejected);
                proposals[*index].is_none()
            });
            if open.is_empty() {
                return Ok(proposals.into_iter().flatten().collect());
            }
            self.send_waiting_prompts();
        }
    }

    fn finish(&mut self) -> Result<()> {
        self.source.finish(&*self.observer)
    }
}

impl Conversation {
    /// The patches that have not been tried, or the end. `None` if there is a prompt to send first.
    fn advance(&mut self, task: &Task, rejected: &[Rejected]) -> Option<Proposal> {
        // Answers are read again each time, since other patches move the offsets.
        let ranking = match self.answers.as_ref()? {
            Ok(answers) => guarded(|| task.rank(&self.prompt, answers)),
            Err(fault) => Err(format!("no answer from the model: {fault}")),
        };
        let ranking = match ranking {
            Ok(ranking) => ranking,
            Err(fault) => {
                return Some(Err(Declined([&self.remarks[..], &[fault]].concat().join("; "))));
            }
        };
        self.remarks = remarks(&ranking);
        let patches: usize = ranking.candidates.iter().map(|candidate| candidate.votes).sum();
        let is_disputed = ranking.objections.len() > patches;
        let untried: Vec<_> =
            ranking.candidates.iter().filter(|it| self.rejection(it, rejected).is_none()).collect();
        if !untried.is_empty() && !is_disputed {
            self.offered.extend(untried.iter().map(|it| (it.answer.clone(), it.fix.clone())));
            return Some(Ok(untried.iter().map(|candidate| candidate.fix.clone()).collect()));
        }
        let best = ranking
            .candidates
            .first()
            .and_then(|best| Some((&best.answer, &self.rejection(best, rejected)?.reason)));
        let feedback = best.or(ranking.unusable.first().map(|(answer, problem)| (answer, problem)));
        let Some((answer, complaint)) = feedback.filter(|_| self.rounds_left > 0 && !is_disputed)
        else {
            return Some(if self.remarks.is_empty() {
                Ok(Vec::new())
            } else {
                Err(Declined(self.remarks.join("; ")))
            });
        };
        self.prompt = self.prompt.follow_up(answer, complaint);
        self.rounds_left -= 1;
        self.answers = None;
        None
    }

    fn rejection<'a>(
        &self,
        candidate: &Candidate,
        rejected: &'a [Rejected],
    ) -> Option<&'a Rejected> {
        let earlier = self.offered.iter().filter(|(answer, _)| *answer == candidate.answer);
        let mut versions = earlier.map(|(_, fix)| fix).chain([&candidate.fix]);
        versions.find_map(|fix| rejected.iter().find(|rejected| rejected.fix == *fix))
    }
}

/// The gates' own words on rejected patches are added by the repair run.
fn remarks(Ranking { candidates, objections, unusable }: &Ranking) -> Vec<String> {
    let patches: usize = candidates.iter().map(|candidate| candidate.votes).sum();
    let all = patches + objections.len() + unusable.len();
    let objection = objections.first().map(|reason| {
        format!(
            "the model holds that the finding is false ({} of {all} answers): {reason}",
            objections.len()
        )
    });
    let problem = unusable.first().filter(|_| unusable.len() == all);
    objection
        .into_iter()
        .chain(problem.map(|(_, problem)| format!("the model gave no patch: {problem}")))
        .collect()
}
