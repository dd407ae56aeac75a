//! The chat and completion formats of OpenAI, Azure, llama.cpp and vLLM.

use serde_json::{Value, json};

use super::wire::{Call, Quirks, Reply, sum_log_probabilities};
use super::{Answer, Finish};
use crate::Input;

pub(crate) fn body(call: &Call, quirks: &Quirks) -> Value {
    let mut body = match &call.prompt.input {
        Input::Chat(messages) => json!({
            "messages": messages,
            "logprobs": true,
            quirks.length_parameter(): call.answer_tokens,
        }),
        Input::Completion(text) => json!({ "prompt": text, "logprobs": 1 }),
    };
    if !call.model.is_empty() {
        body["model"] = json!(call.model);
    }
    if call.samples > 1 {
        body["n"] = json!(call.samples);
    }
    // Left out, these would be whatever the model's files say.
    body["temperature"] = json!(call.temperature);
    body["top_p"] = json!(1.0);
    quirks.strip(&mut body);
    if let Input::Completion(_) = call.prompt.input {
        body["max_tokens"] = json!(call.answer_tokens);
    }
    body
}

pub(crate) fn reply(body: &Value) -> Result<Reply, String> {
    let choices = body["choices"].as_array().filter(|choices| !choices.is_empty());
    let choices = choices.ok_or("it holds no choices")?;
    let mut counted = 0;
    let answers = choices.iter().map(|choice| {
        let logprobs = &choice["logprobs"];
        let scored = sum_log_probabilities(&logprobs["content"])
            .or_else(|| sum_log_probabilities(&logprobs["token_logprobs"]));
        counted += scored.map_or(0, |(_, tokens)| tokens);
        let text = choice["message"]["content"].as_str().or(choice["text"].as_str());
        Answer {
            text: text.unwrap_or_default().to_owned(),
            log_probability: scored.map(|(sum, _)| sum),
            finish: match choice["finish_reason"].as_str() {
                Some("length") => Finish::CutOff,
                Some("content_filter") => Finish::Refused,
                _ if text.is_none() && choice["message"]["refusal"].is_string() => Finish::Refused,
                _ => Finish::Complete,
            },
        }
    });
    Ok(Reply {
        answers: answers.collect(),
        prompt_tokens: body["usage"]["prompt_tokens"].as_u64(),
        // llama.cpp counts only one of its choices.
        answer_tokens: body["usage"]["completion_tokens"].as_u64().map(|told| told.max(counted)),
    })
}
