//! Each provider's format, against a mock that enforces its rules.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

use restitch_model::{Client, ClientOptions, Error, Finish, Input, Prompt, Sampling, Usage, hub};
use restitch_testkit::http::{Mock, Request, Response};
use serde_json::json;

use crate::{KEY, chat, client, options};

fn as_many_as_asked(request: &Request) -> Response {
    Response::chat(&vec!["fix"; request.body["n"].as_u64().unwrap_or(1) as usize])
}

#[test]
fn openai_gets_the_papers_sampling_in_one_request() {
    let mock = Mock::start(as_many_as_asked);
    let client = client("openai:gpt-x", options(&mock, 10));
    assert_eq!(client.ask(&chat("bug")).unwrap().len(), 10);
    let [request] = &mock.requests()[..] else { panic!() };
    assert_eq!(request.path, "/v1/chat/completions");
    assert_eq!(request.header("authorization").unwrap(), format!("Bearer {KEY}"));
    let messages =
        json!([{"role": "system", "content": "Repair."}, {"role": "user", "content": "bug"}]);
    let expected = json!({"model": "gpt-x", "messages": messages, "n": 10, "temperature": 0.7,
        "top_p": 1.0, "logprobs": true, "max_tokens": 1024});
    assert_eq!(request.body, expected);
    assert_eq!(
        client.usage(),
        Usage { requests: 1, prompt_tokens: 100, answer_tokens: 100, cached_answers: 0 }
    );
}

#[test]
fn choices_keep_their_probabilities_and_reasons() {
    let mock = Mock::start(|_| {
        let choices = json!([
            {"message": {"content": "a"}, "finish_reason": "stop",
             "logprobs": {"content": [{"logprob": -0.5}, {"logprob": -1.0}]}},
            {"text": "b", "finish_reason": "length", "logprobs": {"token_logprobs": [null, -2.0]}},
            {"message": {"content": null}, "finish_reason": "content_filter", "logprobs": null},
        ]);
        Response::new(
            200,
            json!({"choices": choices, "usage": {"prompt_tokens": 7, "completion_tokens": 2}}),
        )
    });
    let client = client("openai:m", options(&mock, 3));
    let answers = client.ask(&chat("bug")).unwrap();
    let read: Vec<_> =
        answers.iter().map(|a| (a.text.as_str(), a.log_probability, a.finish)).collect();
    let expected = [
        ("a", Some(-1.5), Finish::Complete),
        ("b", Some(-2.0), Finish::CutOff),
        ("", None, Finish::Refused),
    ];
    assert_eq!(read, expected);
    assert_eq!(client.usage().answer_tokens, 4, "llama.cpp counts only one choice");
}

#[test]
fn a_reasoning_model_names_one_parameter_at_a_time_and_only_once() {
    let mock = Mock::start(|request| {
        let refused = ["max_tokens", "temperature", "top_p", "logprobs", "n"];
        match refused.into_iter().find(|name| request.body.get(name).is_some()) {
            Some(name) => {
                let advice =
                    if name == "max_tokens" { "Use 'max_completion_tokens' instead." } else { "" };
                let message = format!(
                    "Unsupported parameter: '{name}' is not supported with this model. {advice}"
                );
                Response::new(
                    400,
                    json!({"error": {"message": message, "param": name, "code": null}}),
                )
            }
            None if request.body["max_completion_tokens"] == 1024 => Response::new(
                200,
                json!({"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}),
            ),
            None => Response::chat(&["fix"]),
        }
    });
    let client = client("openai:o9", options(&mock, 2));
    let texts =
        |prompt| client.ask(&chat(prompt)).unwrap().into_iter().map(|a| a.text).collect::<Vec<_>>();
    assert_eq!(texts("first"), ["fix", "fix"]);
    assert_eq!(mock.requests().len(), 5 + 1 + 2);
    assert_eq!(texts("second"), ["fix", "fix"]);
    assert_eq!(mock.requests().len(), 8 + 2, "the need for room is remembered");
}

#[test]
fn servers_that_limit_or_ignore_n_are_asked_again() {
    let llama = Mock::start(|request| match request.body["n"].as_u64() {
        Some(5..) => Response::new(
            400,
            json!({"error": {"code": 400, "message": "n_cmpl cannot be greater than the number of slots"}}),
        ),
        _ => as_many_as_asked(request),
    });
    let ignoring = Mock::start(|_| Response::chat(&["fix"]));
    for mock in [llama, ignoring] {
        assert_eq!(client("openai:m", options(&mock, 10)).ask(&chat("bug")).unwrap().len(), 10);
    }
}

#[test]
fn greedy_sampling_asks_for_one_answer() {
    let mock = Mock::start(as_many_as_asked);
    let sampling = Sampling { temperature: Some(0.0), samples: Some(10), answer_tokens: None };
    let answers =
        client("openai:m", ClientOptions { sampling, ..options(&mock, 10) }).ask(&chat("bug"));
    assert_eq!(answers.unwrap().len(), 1);
    assert_eq!(mock.requests()[0].body.get("n"), None);
}

#[test]
fn a_completion_takes_its_own_route() {
    let mock =
        Mock::start(|_| Response::new(200, json!({"choices": [{"text": "}"}], "response": "}"})));
    let prompt = Prompt { input: Input::Completion("void f() {".to_owned()), ..chat("") };
    for model in ["openai:m", "ollama:m"] {
        assert_eq!(client(model, options(&mock, 1)).ask(&prompt).unwrap()[0].text, "}");
    }
    let [openai, ollama] = &mock.requests()[..] else { panic!() };
    assert_eq!((openai.path.as_str(), &openai.body["logprobs"]), ("/v1/completions", &json!(1)));
    assert_eq!((ollama.path.as_str(), &ollama.body["raw"]), ("/api/generate", &json!(true)));
}

#[test]
fn azure_has_two_routes_and_two_kinds_of_key() {
    let mock = Mock::start(as_many_as_asked);
    let ask = |variables: &[(&str, &str)]| {
        let env =
            |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
        let client = Client::new("azure:prod".parse().unwrap(), options(&mock, 1), &env);
        client.unwrap().ask(&chat("bug")).unwrap();
        mock.requests().pop().unwrap()
    };
    let request = ask(&[("AZURE_OPENAI_API_KEY", KEY), ("OPENAI_API_VERSION", "2024-10-21")]);
    assert_eq!(request.path, "/openai/deployments/prod/chat/completions?api-version=2024-10-21");
    assert_eq!((request.header("api-key"), request.header("authorization")), (Some(KEY), None));
    let request = ask(&[("AZURE_OPENAI_AD_TOKEN", "token"), ("OPENAI_API_KEY", KEY)]);
    assert_eq!(
        (request.path.as_str(), &request.body["model"]),
        ("/openai/v1/chat/completions", &json!("prod"))
    );
    assert_eq!(request.header("authorization"), Some("Bearer token"));
}

#[test]
fn anthropic_is_asked_once_a_sample_and_may_refuse_a_temperature() {
    let mock = Mock::start(|request| {
        let refuse =
            |message| Response::new(400, json!({"type": "error", "error": {"message": message}}));
        let is_extra = |name| request.body.get(name).is_some();
        if ["n", "top_p", "logprobs"].into_iter().any(is_extra)
            || request.body["messages"][0]["role"] != "user"
        {
            return refuse("Extra inputs are not permitted");
        } else if is_extra("temperature") {
            return refuse("`temperature` is deprecated for this model");
        }
        let content = json!([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "a"}, {"type": "text", "text": "b"}]);
        let usage = json!({"input_tokens": 5, "output_tokens": 2});
        Response::new(200, json!({"content": content, "stop_reason": "max_tokens", "usage": usage}))
    });
    let sampling = Sampling { samples: Some(3), answer_tokens: Some(1024), temperature: None };
    let client = client("anthropic:claude", ClientOptions { sampling, ..options(&mock, 3) });
    let answers = client.ask(&chat("bug")).unwrap();
    assert_eq!(
        (answers.len(), answers[0].text.as_str(), answers[0].finish),
        (3, "ab", Finish::CutOff)
    );
    assert_eq!((client.usage().prompt_tokens, client.usage().answer_tokens), (15, 6));
    let request = mock.requests().pop().unwrap();
    assert_eq!((request.path.as_str(), request.header("x-api-key")), ("/v1/messages", Some(KEY)));
    assert_eq!(request.header("anthropic-version"), Some("2023-06-01"));
    assert_eq!(
        (&request.body["system"], &request.body["max_tokens"]),
        (&json!("Repair."), &json!(1024))
    );
}

#[test]
fn ollama_is_told_not_to_cut_the_prompt() {
    let mock = Mock::start(|_| {
        Response::new(
            200,
            json!({"message": {"content": "fix"}, "done_reason": "stop", "logprobs": [{"logprob": -1.0}]}),
        )
    });
    let options = ClientOptions { url: Some(mock.url() + "/v1/"), ..options(&mock, 2) };
    let answers = client("ollama:qwen:7b", options).ask(&chat(&"word ".repeat(9000))).unwrap();
    assert_eq!((answers.len(), answers[1].log_probability), (2, Some(-1.0)));
    let Request { path, body, .. } = &mock.requests()[0];
    assert_eq!((path.as_str(), &body["model"]), ("/api/chat", &json!("qwen:7b")));
    assert_eq!((&body["stream"], &body["truncate"]), (&json!(false), &json!(false)));
    assert_eq!(body["options"]["num_ctx"], 16384);
}

#[test]
fn requests_run_side_by_side_up_to_the_limit() {
    let (pair, under_way, most) =
        (Barrier::new(2), AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = Arc::clone(&most);
    let mock = Mock::start(move |request| {
        seen.fetch_max(under_way.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        pair.wait();
        under_way.fetch_sub(1, Ordering::SeqCst);
        Response::chat(&[request.body["messages"][1]["content"].as_str().unwrap()])
    });
    let prompts = ["a", "b", "c", "d", "e", "f"].map(chat);
    let client = client("openai:m", ClientOptions { concurrency: 2, ..options(&mock, 1) });
    let answers = client.ask_all(&prompts.each_ref());
    assert_eq!(
        answers.into_iter().map(|one| one.unwrap().remove(0).text).collect::<String>(),
        "abcdef"
    );
    assert_eq!(most.load(Ordering::SeqCst), 2);
}

#[test]
fn the_cache_pays_only_for_what_is_new_and_holds_no_key() {
    let mock = Mock::start(|request| {
        Response::chat(&vec![KEY; request.body["n"].as_u64().unwrap_or(1) as usize])
    });
    let folder = tempfile::tempdir().unwrap();
    let ask = |model, samples| {
        let client = client(
            model,
            ClientOptions { cache: Some(folder.path().to_owned()), ..options(&mock, samples) },
        );
        assert_eq!(client.ask(&chat("bug")).unwrap().len(), samples as usize);
        (client.usage().requests, client.usage().cached_answers)
    };
    assert_eq!(
        [ask("openai:m", 2), ask("openai:m", 2), ask("openai:m", 5)],
        [(1, 0), (0, 2), (1, 2)]
    );
    assert_eq!(ask("openai:other", 2), (1, 0));
    for file in folder.path().read_dir().unwrap().map(|item| item.unwrap().path()) {
        assert!(!std::fs::read_to_string(&file).unwrap().contains(KEY));
        std::fs::write(file, "{").unwrap();
    }
    assert_eq!(ask("openai:m", 2), (1, 0));
}

#[test]
fn the_cap_allows_only_what_could_not_pass_it() {
    let mock = Mock::start(|request| {
        let count = request.body["n"].as_u64().unwrap_or(1);
        let choices = vec![json!({"message": {"content": "fix"}}); count as usize];
        Response::new(
            200,
            json!({"choices": choices, "usage": {"prompt_tokens": 10, "completion_tokens": 1024 * count}}),
        )
    });
    let client = client("openai:m", ClientOptions { token_cap: Some(3500), ..options(&mock, 10) });
    assert_eq!(client.ask(&chat("first")).unwrap().len(), 3);
    assert_eq!(client.ask(&chat("second")), Err(Error::TokenCap { cap: 3500 }));
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn hub_files_are_downloaded_once_and_follow_redirects() {
    let mock = Mock::start(|request| match request.path.as_str() {
        "/acme/bert/resolve/main/config.json" => Response::new(302, "").header("location", "/blob"),
        "/blob" => Response::new(200, "{}"),
        _ => Response::new(404, ""),
    });
    let cache = tempfile::tempdir().unwrap();
    let env = |name: &str| (name == "HF_ENDPOINT").then(|| mock.url());
    let download =
        |name| hub::download(name, &["config.json"], &["extra.json"], cache.path(), &env);
    for _ in 0..2 {
        assert_eq!(
            std::fs::read(download("acme/bert").unwrap().join("config.json")).unwrap(),
            b"{}"
        );
    }
    assert_eq!(mock.requests().len(), 3);
    assert!(
        download("acme/none")
            .unwrap_err()
            .to_string()
            .contains("config.json of acme/none (status 404)")
    );
    assert!(hub::is_name("a/b-1.5") && !hub::is_name("../b") && !hub::is_name("a/b/c"));
}

#[test]
fn a_hosted_model_gives_one_sample_and_more_only_after_a_rejection() {
    let mock = Mock::start(as_many_as_asked);
    let samples = |model, prompt: &Prompt| {
        let options = ClientOptions { url: Some(mock.url()), ..Default::default() };
        client(model, options).ask(prompt).unwrap().len()
    };
    let (first, second) = (chat("bug"), chat("bug").follow_up("fix", "no"));
    assert_eq!([samples("openai:m", &first), samples("openai:m", &second)], [1, 3]);
    assert_eq!(samples("local:m", &first), 10);
}

#[test]
fn the_limit_grows_when_thinking_cuts_an_answer_short_or_gets_it_refused() {
    let cut = || {
        let choice = json!({"message": {"content": "Here is th"}, "finish_reason": "length"});
        Response::new(200, json!({"choices": [choice]}))
    };
    let refused = || {
        let message = "Could not finish the message because max_tokens or model output limit was \
            reached. Please try again with higher max_tokens.";
        Response::new(400, json!({"error": {"message": message}}))
    };
    for starved in [cut as fn() -> Response, refused] {
        let mock = Mock::start(move |request| match request.body["max_tokens"].as_u64() {
            Some(10_000..) => Response::chat(&["fix"]),
            _ => starved(),
        });
        let client = client("openai:m", options(&mock, 1));
        for prompt in ["first", "second"] {
            assert_eq!(client.ask(&chat(prompt)).unwrap()[0].text, "fix");
        }
        let limits = Vec::from_iter(mock.requests().iter().map(|it| it.body["max_tokens"].clone()));
        assert_eq!(limits, [1024, 8192, 32768, 32768]);
    }
}
