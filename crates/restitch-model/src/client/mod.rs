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
use std::sync::atomic::{AtomicU32, Ordering};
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
use crate::answer::without_reasoning;
use crate::{Input, Prompt, Purpose, parallel};

/// The factors by which the default limit on an answer grows, for a model whose thinking counts
/// against it.
const ALLOWANCES: [u32; 3] = [1, 8, 32];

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

/// `None` stands for the default.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sampling {
    /// Of a patch. By default one, and three once it has failed.
    pub samples: Option<u32>,
    pub temperature: Option<f64>,
    /// By default twice the method, and at least 1,024 tokens.
    pub answer_tokens: Option<u32>,
}

impl Sampling {
    /// As in the InferFix paper. It is the default where samples cost no money.
    pub const PAPERS_SAMPLES: u32 = 10;

    pub(crate) fn call<'a>(&self, model: &'a str, prompt: &'a Prompt) -> Call<'a> {
        let temperature = self.temperature.unwrap_or(0.7);
        let samples = match prompt.purpose {
            // Greedy decoding has one answer to give.
            _ if temperature == 0.0 => 1,
            Purpose::Verdict | Purpose::Witness => 1,
            Purpose::Patch => self.samples.unwrap_or(1),
            Purpose::BetterPatch => self.samples.unwrap_or(3),
        };
        let answer_tokens = self.answer_tokens.unwrap_or(prompt.answer_tokens);
        Call { model, prompt, samples, temperature, answer_tokens }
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
    /// The largest of [`ALLOWANCES`] that an answer has needed.
    allowance: AtomicU32,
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
    pub fn new(
        spec: ModelSpec,
        mut options: ClientOptions,
        env: Environment,
    ) -> Result<Self, Error> {
        if matches!(spec.provider, Provider::Local | Provider::Ollama) {
            options.sampling.samples.get_or_insert(Sampling::PAPERS_SAMPLES);
        }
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
            allowance: AtomicU32::new(1),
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
        let (first, answer_tokens) = self.with_room(Call { samples: missing(answers), ..call })?;
        call.answer_tokens = answer_tokens;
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

    /// Raises the default limit while thinking uses it up, and gives the one that it came to.
    fn with_room(&self, call: Call) -> Result<(Vec<Answer>, u32), Error> {
        let attempt = |allowance: u32| {
            let answer_tokens = call.answer_tokens.saturating_mul(allowance);
            Ok((self.request(Call { answer_tokens, ..call })?, answer_tokens))
        };
        // Small and base models run on to any limit, with no thinking.
        let may_run_on = self.spec.provider == Provider::Local
            || matches!(call.prompt.input, Input::Completion(_));
        let is_starved = |answer: &Answer| {
            answer.finish == Finish::CutOff
                && (!may_run_on || without_reasoning(&answer.text).trim().is_empty())
        };
        let needs_more = |outcome: &Result<(Vec<Answer>, u32), Error>| match outcome {
            Ok((answers, _)) => answers.iter().all(is_starved),
            Err(error) => matches!(error, Error::AnswerTooLong { .. }),
        };
        let known = self.allowance.load(Ordering::Relaxed);
        let mut outcome = attempt(known);
        for allowance in ALLOWANCES.into_iter().filter(|&allowance| allowance > known) {
            if self.options.sampling.answer_tokens.is_some() || !needs_more(&outcome) {
                break;
            }
            let roomier = attempt(allowance);
            match &roomier {
                // The model, or the cap, does not allow so much.
                Err(_) if outcome.is_ok() && !needs_more(&roomier) => break,
                Ok(_) if !needs_more(&roomier) => {
                    _ = self.allowance.fetch_max(allowance, Ordering::Relaxed)
                }
                _ => {}
            }
            outcome = roomier;
        }
        outcome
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
