//! What goes wrong between us and a server.

use std::net::TcpListener;
use std::time::{Duration, SystemTime};

use restitch_model::{Client, ClientOptions, Error, ModelSpec};
use restitch_testkit::http::{Mock, Response};
use serde_json::json;

use crate::{KEY, chat, client, options};

/// The error, and how many requests two prompts caused.
fn failure(model: &str, respond: impl Fn() -> Response + Send + Sync + 'static) -> (Error, usize) {
    let mock = Mock::start(move |_| respond().header("retry-after-ms", "1"));
    let client = client(model, options(&mock, 3));
    let error = client.ask(&chat("first")).unwrap_err();
    assert_eq!(client.ask(&chat("second")), Err(error.clone()));
    assert!(!format!("{error} {error:?}").contains(KEY));
    (error, mock.requests().len())
}

fn openai_error(status: u16, code: &'static str, message: &'static str) -> impl Fn() -> Response {
    move || Response::new(status, json!({"error": {"message": message, "code": code}}))
}

#[test]
fn a_refused_key_is_named_by_its_variable_and_tried_once() {
    let models = [
        ("openai:m", "OPENAI_API_KEY"),
        ("azure:m", "AZURE_OPENAI_API_KEY"),
        ("anthropic:m", "ANTHROPIC_API_KEY"),
    ];
    for (model, variable) in models {
        let (error, requests) = failure(model, || {
            Response::new(401, json!({"error": {"message": format!("Incorrect key: {KEY}")}}))
        });
        assert!(
            error.to_string().ends_with(&format!("(401 Incorrect key: [key]); check {variable}")),
            "{error}"
        );
        assert_eq!(requests, 1);
    }
}

#[test]
fn faults_that_never_clear_stop_all_requests() {
    let quota =
        failure("openai:m", openai_error(429, "insufficient_quota", "You exceeded your quota"));
    assert!(matches!(quota, (Error::Quota { .. }, 1)), "{quota:?}");
    let credit = failure("anthropic:m", openai_error(400, "", "Your credit balance is too low."));
    assert!(matches!(credit, (Error::Quota { .. }, 1)), "{credit:?}");
    let unknown =
        failure("ollama:m", || Response::new(404, json!({"error": "model 'm' not found"})));
    assert!(matches!(unknown, (Error::UnknownModel { .. }, 1)), "{unknown:?}");
}

#[test]
fn faults_of_one_prompt_leave_the_next_its_turn() {
    let message = "maximum context length is 8 tokens; reduce max_completion_tokens";
    let long = failure("openai:m", openai_error(400, "context_length_exceeded", message));
    assert!(matches!(long, (Error::PromptTooLong { .. }, 2)), "{long:?}");
    let llama =
        json!({"error": {"code": 400, "type": "exceed_context_size_error", "message": "too big"}});
    let long = failure("local:m", move || Response::new(400, &llama));
    assert!(matches!(long, (Error::PromptTooLong { .. }, 2)), "{long:?}");
    let filtered = failure("azure:m", openai_error(400, "content_filter", "filtered"));
    assert!(matches!(filtered, (Error::Filtered { .. }, 2)), "{filtered:?}");
    let midway = failure("ollama:m", || Response::new(200, json!({"error": "runner crashed"})));
    assert!(matches!(midway, (Error::Refused { .. }, 2)), "{midway:?}");
    for body in ["<html>Sign in</html>", r#"{"choices": []}"#, r#"{"choices": [{"mess"#] {
        let malformed = failure("openai:m", move || Response::new(200, body));
        assert!(matches!(malformed, (Error::Malformed { .. }, 2)), "{malformed:?}");
    }
}

#[test]
fn a_busy_server_is_asked_again() {
    let mock = Mock::start(|request| match request.number {
        0 => Response::new(429, "").header("retry-after", "0.01"),
        1 => Response::new(529, "")
            .header("retry-after", &httpdate::fmt_http_date(SystemTime::now())),
        2 => Response::new(400, "").header("x-should-retry", "true").header("retry-after-ms", "1"),
        _ => Response::chat(&["fix"]),
    });
    assert_eq!(client("openai:m", options(&mock, 1)).ask(&chat("bug")).unwrap()[0].text, "fix");
    assert!(matches!(
        failure("openai:m", || Response::new(503, "Loading model")),
        (Error::Busy { .. }, 8)
    ));
}

#[test]
fn no_retry_against_the_servers_word_or_after_a_long_wait() {
    for (name, value) in [("x-should-retry", "false"), ("retry-after", "121")] {
        let mock = Mock::start(move |_| Response::new(429, "").header(name, value));
        assert!(matches!(
            client("openai:m", options(&mock, 1)).ask(&chat("bug")),
            Err(Error::Busy { .. })
        ));
        assert_eq!(mock.requests().len(), 1);
    }
}

#[test]
fn a_key_follows_no_redirect() {
    let elsewhere = Mock::start(|_| Response::chat(&["fix"]));
    let url = elsewhere.url();
    let (error, _) =
        failure("anthropic:m", move || Response::new(307, "").header("location", &url));
    assert!(matches!(error, Error::Refused { .. }), "{error:?}");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_silent_server_times_out_and_one_that_hangs_up_is_unreachable() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = Some(format!("http://{}/v1?key={KEY}", listener.local_addr().unwrap()));
    let options = ClientOptions { url, retries: 0, ..Default::default() };
    let hasty = client(
        "openai:m",
        ClientOptions { timeout: Duration::from_millis(500), ..options.clone() },
    );
    assert!(matches!(hasty.ask(&chat("bug")), Err(Error::TimedOut { .. })));
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let error = client("openai:m", options).ask(&chat("bug")).unwrap_err();
    assert!(
        matches!(error, Error::Unreachable { .. }) && !error.to_string().contains(KEY),
        "{error}"
    );
}

#[test]
fn wrong_settings_are_refused_before_any_request() {
    let refusal = |model: &str, url: Option<&str>| {
        let options = ClientOptions { url: url.map(str::to_owned), ..Default::default() };
        Client::new(model.parse().unwrap(), options, &|_| None).err().unwrap().to_string()
    };
    assert!(refusal("openai:m", None).contains("set OPENAI_API_KEY"));
    assert!(refusal("azure:m", None).contains("AZURE_OPENAI_ENDPOINT"));
    assert!(refusal("local:missing.gguf", None).contains("neither a file nor a hub name"));
    assert!(refusal("openai:m", Some("localhost:8080")).contains("malformed"));
    assert!(!refusal("openai:m", Some("http://me:hunter2@localhost")).contains("hunter2"));
    assert!("gpt-x".parse::<ModelSpec>().unwrap_err().contains("openai, azure"));
}

#[cfg(unix)]
#[test]
fn a_local_server_that_is_missing_or_ends_says_why() {
    let failure = |program: &str| {
        let env = |name: &str| (name == "RESTITCH_LLAMA_SERVER").then(|| program.to_owned());
        let client =
            Client::new("local:acme/coder:Q4".parse().unwrap(), ClientOptions::default(), &env);
        client.unwrap().ask(&chat("bug")).unwrap_err().to_string()
    };
    assert!(failure("no-such-llama-server").contains("install llama.cpp"));
    // It stands in for a server that quotes its arguments and ends.
    let error = failure("cat");
    assert!(
        error.starts_with("llama-server did not load the model") && error.contains("cat"),
        "{error}"
    );
}
