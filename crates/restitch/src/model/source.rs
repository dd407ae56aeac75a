//! Where answers come from: a server, or batch files.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use restitch_model::batch::{Requests, Results};
use restitch_model::{Answer, Client, ClientOptions, Prompt};

use super::{ModelArgs, cache_folder, environment};
use crate::console::{Console, count};
use crate::write::Artifact;

const NO_ANSWER: &str = "the batch holds no answer to its present prompt; --batch-out writes that";

pub(crate) enum Source {
    Server { client: Box<Client>, warnings: Vec<String> },
    Batch { results: Results, out: Option<(PathBuf, Requests)> },
}

impl Source {
    /// `None` if the flags name neither a model nor a batch file.
    pub(super) fn new(args: &ModelArgs) -> Result<Option<Self>> {
        if args.batch_out.is_some() || !args.batch_in.is_empty() {
            return Self::batch(args).map(Some);
        }
        let Some(spec) = args.model.clone() else { return Ok(None) };
        let defaults = ClientOptions::default();
        let options = ClientOptions {
            url: args.model_url.clone(),
            sampling: args.sampling(),
            concurrency: args.concurrency.map_or(defaults.concurrency, usize::from),
            token_cap: args.token_cap,
            cache: cache_folder("answers").ok().filter(|_| !args.no_cache),
            timeout: args
                .model_timeout
                .map_or(defaults.timeout, |limit| Duration::from_secs(limit.into())),
            ..defaults
        };
        let client = Box::new(Client::new(spec, options, &environment)?);
        Ok(Some(Self::Server { client, warnings: Vec::new() }))
    }

    fn batch(args: &ModelArgs) -> Result<Self> {
        let results = Results::read(&args.batch_in)?;
        let Some(path) = args.batch_out.clone() else {
            return Ok(Self::Batch { results, out: None });
        };
        let is_input =
            |input: &PathBuf| dunce::canonicalize(input).ok() == dunce::canonicalize(&path).ok();
        ensure!(
            !args.batch_in.iter().any(is_input),
            "--batch-out would overwrite the answers; name another file"
        );
        let requests =
            Requests::new(args.model.as_ref().map_or("", |spec| &spec.name), args.sampling());
        // A path that cannot be written should not cost a whole run.
        Artifact::Batch.write(&path, b"")?;
        Ok(Self::Batch { results, out: Some((path, requests)) })
    }

    /// For each prompt its answers, or why there are none.
    pub(crate) fn ask(
        &mut self,
        prompts: &[&Prompt],
        console: &Console,
    ) -> Vec<Result<Vec<Answer>, String>> {
        match self {
            Self::Server { client, warnings } => {
                console.progress(&format!(
                    "asking the model about {}",
                    count(prompts.len(), "finding")
                ));
                let replies = client.ask_all(prompts).into_iter();
                let replies: Vec<_> =
                    replies.map(|reply| reply.map_err(|error| error.to_string())).collect();
                for fault in replies.iter().filter_map(|reply| reply.as_ref().err()) {
                    if !warnings.contains(fault) {
                        console.warn(fault);
                        warnings.push(fault.clone());
                    }
                }
                replies
            }
            Self::Batch { results, out } => {
                let answer = |prompt: &&Prompt| match (results.answers(prompt), &mut *out) {
                    (Some(Ok(answers)), _) => Ok(answers),
                    (failed, Some((path, requests))) => {
                        requests.add(prompt);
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
    pub(crate) fn finish(&self, console: &Console) -> Result<()> {
        match self {
            Self::Server { client, .. } => console.note(&format!("Model {}.", client.usage())),
            Self::Batch { out: Some((path, requests)), .. } => {
                Artifact::Batch.write(path, requests.text().as_bytes())?;
                let written = count(requests.count(), "request");
                console.note(&format!("Wrote {written} to {}.", path.display()));
            }
            Self::Batch { out: None, .. } => {}
        }
        Ok(())
    }
}
