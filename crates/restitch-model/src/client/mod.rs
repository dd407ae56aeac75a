//! Asking a model: one [`Client`] for every provider, shared by all findings of a run.

mod anthropic;
mod cache;
mod endpoint;
mod error;
mod local;
mod meter;
mod ollama;
mod openai;
mod post;
mod spec;
mod wire;

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::cache::Cache;
use self::endpoint::Endpoint;
pub use self::error::Error;
use self::local::Server;
use self::meter::Meter;
pub use self::meter::Usage;
pub(crate) use self::openai::{body as openai_body, reply as openai_reply};
pub use self::spec::{ModelSpec, Provider};
pub(crate) use self::wire::{Call, Fault, Quirks};
use crate::{Prompt, parallel};

/// How many times the limit on an answer grows when hidden reasoning has used all of it.
const REASONING_ALLOWANCE: u32 = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub text: String,
    /// Of the whole sequence, where the server tells it.
    pub log_probability: Option<f64>,
    pub finish: Finish,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    Complete,
    CutOff,
    /// By the model, or by its provider's filter.
    Refused,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sampling {
    pub samples: u32,
    pub temperature: f64,
    /// `None` leaves room for twice the method, and at least 1,024 tokens.
    pub answer_tokens: Option<u32>,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { samples: 10, temperature: 0.7, answer_tokens: None }
    }
}

impl Sampling {
    pub(crate) fn call<'a>(&self, model: &'a str, prompt: &'a Prompt) -> Call<'a> {
        Call {
            model,
            prompt,
            // Greedy decoding has one answer to give.
            samples: if self.temperature == 0.0 { 1 } else { self.samples },
            temperature: self.temperature,
            answer_tokens: self.answer_tokens.unwrap_or(prompt.answer_tokens),
        }
    }
}

#[derive(Debug, Clone)]
pub struct ClientOptions {
    pub url: Option<String>,
    pub sampling: Sampling,
    /// How many requests may be under way at once.
    pub concurrency: usize,
    /// Prompt and answer tokens that the whole run may spend.
    pub token_cap: Option<u64>,
    pub cache: Option<PathBuf>,
    pub retries: u32,
    pub timeout: Duration,
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self {
            url: None,
            sampling: Sampling::default(),
            concurrency: 4,
            token_cap: None,
            cache: None,
            retries: 3,
            timeout: Duration::from_secs(600),
        }
    }
}

/// Reads a variable of the environment.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Client {
    spec: ModelSpec,
    options: ClientOptions,
    host: Host,
    cache: Option<Cache>,
    meter: Meter,
    quirks: Mutex<Quirks>,
    /// A fault that every later request would meet too.
    lasting_fault: OnceLock<Error>,
}

enum Host {
    Remote(Endpoint),
    /// Started by the first request that the cache cannot answer.
    Local(local::Model, OnceLock<Result<Server, Error>>),
}

impl Client {
    /// Checks the settings, and contacts nothing.
    pub fn new(spec: ModelSpec, options: ClientOptions, env: Environment) -> Result<Self, Error> {
        let (host, identity) = if spec.provider == Provider::Local && options.url.is_none() {
            let model = local::Model::find(&spec.name, env)?;
            let identity = model.identity();
            (Host::Local(model, OnceLock::new()), identity)
        } else {
            let endpoint = Endpoint::of(&spec, options.url.as_deref(), options.timeout, env)?;
            let identity = format!("{spec} {endpoint}");
            (Host::Remote(endpoint), identity)
        };
        Ok(Self {
            cache: options.cache.clone().map(|folder| Cache::new(folder, identity)),
            meter: Meter::new(options.concurrency, options.token_cap),
            quirks: Mutex::new(Quirks::of(spec.provider)),
            lasting_fault: OnceLock::new(),
            spec,
            options,
            host,
        })
    }

    pub fn usage(&self) -> Usage {
        self.meter.usage()
    }

    /// The answers to each prompt, in order.
    pub fn ask_all(&self, prompts: &[&Prompt]) -> Vec<Result<Vec<Answer>, Error>> {
        parallel::map(prompts, self.options.concurrency, |prompt| self.ask(prompt))
    }

    /// At least one answer; fewer than were asked for if a fault or the cap cut the sampling short.
    pub fn ask(&self, prompt: &Prompt) -> Result<Vec<Answer>, Error> {
        let call = self.options.sampling.call(&self.spec.name, prompt);
        let mut answers = self.cache.as_ref().map(|cache| cache.read(&call)).unwrap_or_default();
        answers.truncate(call.samples as usize);
        let cached = answers.len();
        self.meter.count_cached(cached);
        let outcome = self.sample(call, &mut answers);
        if let Some(cache) = self.cache.as_ref().filter(|_| answers.len() > cached) {
            cache.write(&call, &answers);
        }
        match outcome {
            Err(error) if answers.is_empty() => Err(error),
            _ => Ok(answers),
        }
    }

    /// One request shows how many answers the server gives at a time; the rest go side by side.
    fn sample(&self, mut call: Call, answers: &mut Vec<Answer>) -> Result<(), Error> {
        let missing = |answers: &[Answer]| call.samples.saturating_sub(answers.len() as u32);
        if missing(answers) == 0 {
            return Ok(());
        }
        let mut first = self.request(Call { samples: missing(answers), ..call })?;
        let only_reasoned =
            |answer: &Answer| answer.finish == Finish::CutOff && answer.text.trim().is_empty();
        if self.options.sampling.answer_tokens.is_none() && first.iter().all(only_reasoned) {
            call.answer_tokens *= REASONING_ALLOWANCE;
            first = self.request(Call { samples: missing(answers), ..call })?;
        }
        let step = first.len() as u32;
        answers.extend(first);
        let left = missing(answers);
        let shares: Vec<u32> =
            (0..left).step_by(step as usize).map(|done| step.min(left - done)).collect();
        let replies = parallel::map(&shares, self.options.concurrency, |&samples| {
            self.request(Call { samples, ..call })
        });
        answers.extend(replies.into_iter().flatten().flatten());
        Ok(())
    }

    /// Asks again without whatever the server names as the reason for a refusal.
    fn request(&self, wanted: Call) -> Result<Vec<Answer>, Error> {
        loop {
            let most = wanted.samples.min(self.quirks().samples_at_once);
            let permit = self.meter.admit(Call { samples: most, ..wanted })?;
            if let Some(error) = self.lasting_fault.get() {
                return Err(error.clone());
            }
            let (endpoint, mut quirks) = (self.endpoint()?, self.quirks());
            let call = Call { samples: permit.samples().min(quirks.samples_at_once), ..wanted };
            let error = match endpoint.exchange(&call, &quirks, self.options.retries) {
                Ok(mut reply) => {
                    permit.spend(&call, &reply);
                    reply.answers.truncate(call.samples as usize);
                    return Ok(reply.answers);
                }
                Err(post::Failure::Refused(fault)) if quirks.learn(&fault, &call) => {
                    self.quirks.lock().unwrap().join(&quirks);
                    continue;
                }
                Err(failure) => endpoint.explain(failure, &self.spec),
            };
            if error.is_lasting() {
                self.lasting_fault.get_or_init(|| error.clone());
            }
            return Err(error);
        }
    }

    fn quirks(&self) -> Quirks {
        self.quirks.lock().unwrap().clone()
    }

    fn endpoint(&self) -> Result<&Endpoint, Error> {
        match &self.host {
            Host::Remote(endpoint) => Ok(endpoint),
            Host::Local(model, server) => {
                let server = server.get_or_init(|| Server::start(model, self.options.timeout));
                server.as_ref().map(Server::endpoint).map_err(Error::clone)
            }
        }
    }
}
