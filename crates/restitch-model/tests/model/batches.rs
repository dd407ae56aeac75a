use restitch_model::Sampling;
use restitch_model::batch::{Requests, Results};
use serde_json::{Value, json};

use crate::chat;

fn results(lines: &[Value]) -> Result<Results, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, lines.iter().map(|line| format!("{line}\r\n\r\n")).collect::<String>())
        .unwrap();
    Results::read(&[file.path().to_owned()]).map_err(|error| error.to_string())
}

#[test]
fn requests_are_written_once_each_and_are_not_answers() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut requests = Requests::new("gpt-x", Sampling::default());
    ["a", "b", "a"].iter().for_each(|id| requests.add(&chat(id)));
    assert_eq!(requests.count(), 2);
    std::fs::write(file.path(), requests.text()).unwrap();
    let first: Value =
        serde_json::from_str(std::fs::read_to_string(&file).unwrap().lines().next().unwrap())
            .unwrap();
    assert_eq!(
        [&first["custom_id"], &first["method"], &first["url"]],
        ["a", "POST", "/v1/chat/completions"]
    );
    let fields: Vec<_> = first["body"].as_object().unwrap().keys().collect();
    assert_eq!(fields.len(), 2, "a thinking model takes only `model` and `messages`: {fields:?}");
    let chosen = Sampling { samples: Some(10), temperature: Some(0.5), answer_tokens: Some(99) };
    let mut requests = Requests::new("gpt-x", chosen);
    requests.add(&chat("a"));
    let body = serde_json::from_str::<Value>(&requests.text()).unwrap()["body"].take();
    assert_eq!(
        [&body["n"], &body["temperature"], &body["max_completion_tokens"]],
        [10.0, 0.5, 99.0]
    );
    let error = results(&[first]).err().unwrap();
    assert!(
        error.starts_with("line 1 of") && error.contains("neither a response nor an error"),
        "{error}"
    );
}

#[test]
fn answers_come_in_any_order_and_a_failed_line_costs_only_itself() {
    let answered = |id, text| {
        let body = json!({"choices": [{"message": {"content": text}}]});
        json!({"custom_id": id, "response": {"status_code": 200, "body": body}, "error": null})
    };
    let results = results(&[
        json!({"custom_id": "c", "response": null, "error": {"code": "batch_expired", "message": "expired"}}),
        answered("a", "one"),
        json!({"custom_id": "b", "response": {"status_code": 400, "body": {"error": {"message": "bad"}}}}),
        answered("a", "two"),
    ]);
    let results = results.unwrap();
    let texts = |id| {
        Some(
            results
                .answers(&chat(id))?
                .map(|all| all.into_iter().map(|one| one.text).collect::<Vec<_>>()),
        )
    };
    assert_eq!(texts("a"), Some(Ok(vec!["one".to_owned(), "two".to_owned()])));
    assert_eq!(texts("b"), Some(Err("its request in the batch failed (400 bad)".to_owned())));
    assert_eq!(texts("c"), Some(Err("its request in the batch failed (expired)".to_owned())));
    assert_eq!(texts("d"), None);
}
