//! Where answers come from: a server, or batch files.

use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use restitch_core::count;
use restitch_model::batch::{Requests, Results};
use restitch_model::{Answer, Client, Prompt};

use crate::Observer;
use crate::write::Artifact;

const NO_ANSWER: &str = "the batch holds no answer to its present prompt; --batch-out writes that";

pub enum Source {
    Server { client: Box<Client>, warnings: RefCell<Vec<String>> },
    Batch { results: Results, out: Option<(PathBuf, RefCell<Requests>)> },
}

impl Source {
    pub fn server(client: Client) -> Self {
        Self::Server { client: Box::new(client), warnings: RefCell::default() }
    }

    /// Takes answers from the files `answers`, and adds the other prompts to the requests of `out`.
    pub fn batch(answers: &[PathBuf], out: Option<(PathBuf, Requests)>) -> Result<Self> {
        let results = Results::read(answers)?;
        let Some((path, requests)) = out else { return Ok(Self::Batch { results, out: None }) };
        let is_input =
            |input: &PathBuf| dunce::canonicalize(input).ok() == dunce::canonicalize(&path).ok();
        ensure!(
            !answers.iter().any(is_input),
            "--batch-out would overwrite the answers; name another file"
        );
        // A path that cannot be written should not cost a whole run.
        Artifact::Batch.write(&path, b"")?;
        Ok(Self::Batch { results, out: Some((path, requests.into())) })
    }

    /// For each prompt its answers, or why there are none.
    pub fn ask(
        &self,
        prompts: &[&Prompt],
        observer: &dyn Observer,
    ) -> Vec<Result<Vec<Answer>, String>> {
        match self {
            Self::Server { client, warnings } => {
                observer.progress(&format!(
                    "asking the model about {}",
                    count(prompts.len(), "finding")
                ));
                let replies = client.ask_all(prompts).into_iter();
                let replies: Vec<_> =
                    replies.map(|reply| reply.map_err(|error| error.to_string())).collect();
                let mut warnings = warnings.borrow_mut();
                for fault in replies.iter().filter_map(|reply| reply.as_ref().err()) {
                    if !warnings.contains(fault) {
                        observer.warn(fault);
                        warnings.push(fault.clone());
                    }
                }
                replies
            }
            Self::Batch { results, out } => {
                let answer = |prompt: &&Prompt| match (results.answers(prompt), out) {
                    (Some(Ok(answers)), _) => Ok(answers),
                    (failed, Some((path, requests))) => {
                        requests.borrow_mut().add(prompt);
                        let fault = failed.and_then(Result::err).map(|fault| fault + "; ");
                        Err(format!(
                            "{}its prompt is in {}",
                            fault.unwrap_or_default(),
                            path.display()
                        ))
                    }
                    (failed, None) => failed.unwrap_or_else(|| Err(NO_ANSWER.to_owned())),
                };
                prompts.iter().map(answer).collect()
            }
        }
    }

    /// Tells what was spent, or writes the prompts that wait for answers.
    pub fn finish(&self, observer: &dyn Observer) -> Result<()> {
        match self {
            Self::Server { client, .. } => observer.note(&format!("Model {}.", client.usage())),
            Self::Batch { out: Some((path, requests)), .. } => {
                let requests = requests.borrow();
                Artifact::Batch.write(path, requests.text().as_bytes())?;
                let written = count(requests.count(), "request");
                observer.note(&format!("Wrote {written} to {}.", path.display()));
            }
            Self::Batch { out: None, .. } => {}
        }
        Ok(())
    }
}
