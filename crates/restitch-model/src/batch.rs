//! OpenAI's batch files, through which any model can answer offline.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use restitch_core::Encoding;
use restitch_core::limits::read_at_most;
use serde_json::{Value, json};

use crate::client::{Fault, Quirks, openai_body, openai_reply};
use crate::{Answer, Input, Prompt, Sampling};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the batch file {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("line {line} of {} {fault}; --batch-in takes the output of a batch", path.display())]
    Line { path: PathBuf, line: usize, fault: &'static str },
}

/// Requests to be answered offline.
pub struct Requests {
    model: String,
    sampling: Sampling,
    lines: BTreeMap<String, String>,
}

impl Requests {
    /// An empty `model` is left for whoever answers to choose.
    pub fn new(model: &str, sampling: Sampling) -> Self {
        Self { model: model.to_owned(), sampling, lines: BTreeMap::new() }
    }

    pub fn add(&mut self, prompt: &Prompt) {
        let url = match prompt.input {
            Input::Chat(_) => "/v1/chat/completions",
            Input::Completion(_) => "/v1/completions",
        };
        let body = openai_body(
            &self.sampling.call(&self.model, prompt),
            &Quirks::of_batch(&self.sampling),
        );
        let line = json!({ "custom_id": prompt.id, "method": "POST", "url": url, "body": body });
        self.lines.entry(prompt.id.clone()).or_insert_with(|| format!("{line}\n"));
    }

    pub fn count(&self) -> usize {
        self.lines.len()
    }

    /// The text of the batch file.
    pub fn text(&self) -> String {
        self.lines.values().map(String::as_str).collect()
    }

    /// Whether `text` holds requests. The answers to a batch, which were paid for, do not count.
    pub fn is_file(text: &str) -> bool {
        let is_request = |line: &str| {
            let line: Value = serde_json::from_str(line).unwrap_or_default();
            line["custom_id"].is_string() && line["body"].is_object() && line["response"].is_null()
        };
        text.lines().filter(|line| !line.trim().is_empty()).all(is_request)
    }
}

/// Of one file of results.
const MAX_BYTES: u64 = 256 << 20;

/// The answers of finished batches. Lines with one id add up to its samples.
#[derive(Default)]
pub struct Results {
    answers: HashMap<String, Vec<Answer>>,
    faults: HashMap<String, String>,
}

impl Results {
    pub fn read(paths: &[PathBuf]) -> Result<Self, Error> {
        let mut results = Self::default();
        for path in paths {
            let bytes = std::fs::File::open(path).and_then(|file| read_at_most(file, MAX_BYTES));
            let bytes = bytes.map_err(|error| file_error(path, error))?;
            let (_, text) = Encoding::decode(&bytes).map_err(|error| file_error(path, error))?;
            for (line, text) in (1..).zip(text.lines()).filter(|(_, text)| !text.trim().is_empty())
            {
                results.add(text).map_err(|fault| Error::Line {
                    path: path.clone(),
                    line,
                    fault,
                })?;
            }
        }
        Ok(results)
    }

    /// `None` if no line has the prompt's id; an error if its request failed.
    pub fn answers(&self, prompt: &Prompt) -> Option<Result<Vec<Answer>, String>> {
        let failed = || self.faults.get(&prompt.id).cloned().map(Err);
        self.answers.get(&prompt.id).cloned().map(Ok).or_else(failed)
    }

    fn add(&mut self, line: &str) -> Result<(), &'static str> {
        let line: Value = serde_json::from_str(line).map_err(|_| "is not JSON")?;
        let id = line["custom_id"].as_str().ok_or("has no custom_id")?.to_owned();
        let (response, error) = (&line["response"], &line["error"]);
        if response.is_null() && error.is_null() {
            return Err("has neither a response nor an error");
        }
        let cause = match (response["status_code"].as_u64().unwrap_or(200), error) {
            (200, Value::Null) => match openai_reply(&response["body"]) {
                Ok(reply) => {
                    self.answers.entry(id).or_default().extend(reply.answers);
                    return Ok(());
                }
                Err(cause) => cause,
            },
            (status, Value::Null) => {
                Fault::read(status as u16, &response["body"].to_string()).words()
            }
            _ => Fault::read(0, &line.to_string()).message,
        };
        self.faults.insert(id, format!("its request in the batch failed ({cause})"));
        Ok(())
    }
}

fn file_error(path: &Path, cause: impl ToString) -> Error {
    Error::File { path: path.to_owned(), cause: cause.to_string() }
}
