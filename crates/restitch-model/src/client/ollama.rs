//! Ollama's own format. Its OpenAI route would cut a long prompt short in silence.

use serde_json::{Value, json};

use super::wire::{Call, Quirks, Reply, sum_log_probabilities};
use super::{Answer, Finish};
use crate::Input;

pub(super) fn body(call: &Call, quirks: &Quirks) -> Value {
    // Each new size reloads the model, so sizes come in few steps.
    let needed = call.prompt.tokens() as u64 * 3 / 2 + u64::from(call.answer_tokens);
    let mut body = json!({
        "model": call.model,
        "stream": false,
        "truncate": false,
        "logprobs": true,
        "options": {
            "temperature": call.temperature,
            "top_p": 1.0,
            "num_predict": call.answer_tokens,
            "num_ctx": needed.next_power_of_two().max(8192),
        },
    });
    match &call.prompt.input {
        Input::Chat(messages) => body["messages"] = json!(messages),
        Input::Completion(text) => {
            body["prompt"] = json!(text);
            body["raw"] = json!(true);
        }
    }
    quirks.strip(&mut body);
    body
}

pub(super) fn reply(body: &Value) -> Result<Reply, String> {
    let text = body["message"]["content"].as_str().or(body["response"].as_str());
    let answer = Answer {
        text: text.ok_or("it holds no message")?.to_owned(),
        log_probability: sum_log_probabilities(&body["logprobs"]).map(|(sum, _)| sum),
        finish: if body["done_reason"] == "length" { Finish::CutOff } else { Finish::Complete },
    };
    Ok(Reply {
        answers: vec![answer],
        prompt_tokens: body["prompt_eval_count"].as_u64(),
        answer_tokens: body["eval_count"].as_u64(),
    })
}
