//! What the providers' formats have in common.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Answer, Provider, Sampling};
use crate::Prompt;

/// Parameters that a request can do without, in the order in which a message is searched for them.
const OPTIONAL: [&str; 5] = ["top_p", "temperature", "logprobs", "max_completion_tokens", "n"];

/// The content of one request.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) model: &'a str,
    pub(crate) prompt: &'a Prompt,
    pub(crate) samples: u32,
    pub(crate) temperature: f64,
    pub(crate) answer_tokens: u32,
}

#[derive(Debug)]
pub(crate) struct Reply {
    /// Never empty.
    pub(crate) answers: Vec<Answer>,
    pub(crate) prompt_tokens: Option<u64>,
    pub(crate) answer_tokens: Option<u64>,
}

/// A server's refusal, from any of the error bodies in use.
#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub(crate) status: u16,
    pub(crate) message: String,
    /// Its `code` and `type`, joined.
    pub(crate) labels: String,
    parameter: Option<String>,
}

impl Fault {
    pub(crate) fn read(status: u16, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let error = json.get("error").unwrap_or(&json);
        let text = |field: &str| error[field].as_str();
        let message = error.as_str().or(text("message")).unwrap_or(body);
        Self {
            status,
            message: message.split_whitespace().collect::<Vec<_>>().join(" "),
            labels: [text("code"), text("type")]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" "),
            parameter: text("param").map(str::to_owned),
        }
    }

    pub(crate) fn says(&self, words: &str) -> bool {
        self.labels.contains(words) || self.message.to_lowercase().contains(words)
    }

    pub(crate) fn is_about_length(&self) -> bool {
        ["context_length", "context length", "context_size", "context size", "too long"]
            .iter()
            .any(|words| self.says(words))
    }

    pub(crate) fn is_about_credit(&self) -> bool {
        self.says("insufficient_quota") || self.says("credit balance is too low")
    }

    /// OpenAI may refuse in place of cutting short, when thinking has used the whole limit.
    pub(crate) fn is_about_answer_limit(&self) -> bool {
        self.says("could not finish the message") || self.says("output limit was reached")
    }

    fn names(&self, parameter: &str) -> bool {
        let mut words = self.message.split(|c: char| !c.is_alphanumeric() && c != '_');
        match &self.parameter {
            Some(named) => named == parameter,
            None => words.any(|word| word == parameter),
        }
    }

    /// The status and the start of the message.
    pub(crate) fn words(&self) -> String {
        let message: String = self.message.chars().filter(|c| !c.is_control()).take(300).collect();
        format!("{} {message}", self.status).trim_end().to_owned()
    }
}

/// What a server has shown that it does not take. A model's name tells too little to go by.
#[derive(Debug, Clone)]
pub(crate) struct Quirks {
    pub(crate) samples_at_once: u32,
    refused: BTreeSet<&'static str>,
}

impl Quirks {
    pub(crate) fn of(provider: Provider) -> Self {
        let samples_at_once = match provider {
            Provider::OpenAi | Provider::Azure => 128,
            Provider::Local => super::local::SLOTS,
            Provider::Anthropic | Provider::Ollama => 1,
        };
        Self { samples_at_once, refused: BTreeSet::new() }
    }

    /// For a batch file, whose reader cannot be tried first. Thinking models refuse the sampling
    /// parameters and overrun the default limit, so these go in only if the user chose them.
    pub(crate) fn of_batch(sampling: &Sampling) -> Self {
        let mut refused = BTreeSet::from(["max_tokens"]);
        if sampling.temperature.is_none() {
            refused.extend(["temperature", "top_p", "logprobs"]);
        }
        refused.extend(sampling.samples.is_none().then_some("n"));
        refused.extend(sampling.answer_tokens.is_none().then_some("max_completion_tokens"));
        Self { refused, ..Self::of(Provider::OpenAi) }
    }

    /// Some compatible servers ignore the newer name in silence, while those that want it say so.
    pub(crate) fn length_parameter(&self) -> &'static str {
        if self.refused.contains("max_tokens") { "max_completion_tokens" } else { "max_tokens" }
    }

    pub(crate) fn strip(&self, body: &mut Value) {
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|name, _| !self.refused.contains(name.as_str()));
        }
    }

    /// Whether `fault` taught something new, so that the request is worth another try.
    pub(crate) fn learn(&mut self, fault: &Fault, call: &Call) -> bool {
        // Some models refuse log-probabilities as if they were a permission.
        let is_about_parameters = matches!(fault.status, 400 | 403 | 422);
        if !is_about_parameters || fault.is_about_length() || fault.is_about_answer_limit() {
            return false;
        }
        if call.samples > 1 && (fault.names("n") || fault.says("n_cmpl")) {
            self.samples_at_once = call.samples / 2;
            return true;
        }
        if fault.says("max_completion_tokens") && self.refused.insert("max_tokens") {
            return true;
        }
        OPTIONAL
            .into_iter()
            .any(|parameter| fault.names(parameter) && self.refused.insert(parameter))
    }

    pub(crate) fn join(&mut self, other: &Self) {
        self.samples_at_once = self.samples_at_once.min(other.samples_at_once);
        self.refused.extend(&other.refused);
    }
}

/// The sum of a list of log-probabilities, bare or each in an object, and its length.
pub(crate) fn sum_log_probabilities(list: &Value) -> Option<(f64, u64)> {
    let list = list.as_array().filter(|list| !list.is_empty())?;
    let each = list.iter().filter_map(|item| item.as_f64().or(item["logprob"].as_f64()));
    Some((each.sum(), list.len() as u64))
}
