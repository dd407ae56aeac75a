//! Anthropic's messages format: one answer a request, and no log-probabilities.

use serde_json::{Value, json};

use super::wire::{Call, Quirks, Reply};
use super::{Answer, Finish};
use crate::{Input, Message, Role};

pub(super) const VERSION: &str = "2023-06-01";

pub(super) fn body(call: &Call, quirks: &Quirks) -> Value {
    let messages = match &call.prompt.input {
        Input::Chat(messages) => messages.clone(),
        Input::Completion(text) => vec![Message::new(Role::User, text)],
    };
    let (system, turns): (Vec<_>, Vec<_>) =
        messages.into_iter().partition(|message| message.role == Role::System);
    let mut body = json!({
        "model": call.model,
        "messages": turns,
        "temperature": call.temperature.min(1.0),
    });
    if let Some(system) = system.first() {
        body["system"] = json!(system.content);
    }
    quirks.strip(&mut body);
    body["max_tokens"] = json!(call.answer_tokens);
    body
}

pub(super) fn reply(body: &Value) -> Result<Reply, String> {
    let blocks = body["content"].as_array().ok_or("it holds no content")?;
    let texts = blocks.iter().filter(|block| block["type"] == "text");
    let answer = Answer {
        text: texts.filter_map(|block| block["text"].as_str()).collect(),
        log_probability: None,
        finish: match body["stop_reason"].as_str() {
            Some("max_tokens" | "model_context_window_exceeded") => Finish::CutOff,
            Some("refusal") => Finish::Refused,
            _ => Finish::Complete,
        },
    };
    Ok(Reply {
        answers: vec![answer],
        prompt_tokens: body["usage"]["input_tokens"].as_u64(),
        answer_tokens: body["usage"]["output_tokens"].as_u64(),
    })
}
