//! `fix` with a model behind a mock, or behind batch files.

use std::fs;

use restitch_testkit::http::{Mock, Request, Response};
use restitch_testkit::require;
use serde_json::{Value, json};

use crate::{Project, Run, restitch};

const KEY: &str = "sk-test-0123456789";
pub(super) const NAMES: &str = "import java.util.Map;

class Names {
    int width(Map<Integer, String> names, int id) {
        String name = find(names, id);
        System.out.println(id); // audit
        return name.length();
    }

    String find(Map<Integer, String> names, int id) {
        if (Math.random() < 0.5) {
            return null;
        }
        return \"n\" + id;
    }
}
";
const LEAK: &str = "import java.io.*;

class Bytes {
    int first(File file) throws IOException {
        InputStream in = new FileInputStream(file);
        return in.read();
    }
}
";

/// The buggy method with another last statement, as a chat model would send it.
fn ending_in(statement: &str) -> String {
    format!(
        "Try this:\n```java\nint width(Map<Integer, String> names, int id) {{\n  String name = find(names, id);\n  \
         System.out.println(id);\n  {statement}\n}}\n```"
    )
}

fn right() -> String {
    ending_in("return name == null ? 0 : name.length();")
}

fn wrong() -> String {
    ending_in("return name.length() + 0;")
}

fn always(texts: &[String]) -> Mock {
    let texts = texts.to_vec();
    Mock::start(move |_| Response::chat(&texts.iter().map(String::as_str).collect::<Vec<_>>()))
}

fn last_message(request: &Request) -> &str {
    request.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
}

/// Runs with the flags in `line`, and with a cache and a knowledge base of the project's own.
pub(super) fn run(project: &Project, line: &str) -> Run {
    let mut command = restitch(project.0.path());
    command
        .env("RESTITCH_CACHE", project.path(".cache"))
        .env("XDG_DATA_HOME", project.path(".data"));
    Run::of(
        command.env_remove("RESTITCH_KB").env("OPENAI_API_KEY", KEY).args(line.split_whitespace()),
    )
}

fn fix(project: &Project, mock: &Mock, flags: &str) -> Run {
    let gates = if flags.contains("--validate") { "" } else { "--validate analysis" };
    let samples = if flags.contains("--samples") { "" } else { "--samples 1" };
    run(
        project,
        &format!(
            "fix --format json --model openai:m --model-url {} {gates} {samples} {flags}",
            mock.url()
        ),
    )
}

fn names() -> Project {
    Project::new(&[("Names.java", NAMES)])
}

fn first_finding(run: &Run) -> Value {
    run.json()["findings"][0].clone()
}

#[test]
fn a_models_patch_needs_review_and_is_paid_for_once() {
    let (project, mock) = (names(), always(&[wrong(), right()]));
    let first = fix(&project, &mock, "--samples 2 --apply")
        .exits(1)
        .says("requests: 1, prompt tokens: 100");
    let patch = &first_finding(&first)["fix"];
    assert_eq!(
        [&patch["generator"], &patch["safety"], &patch["evidence"]["analysis"]],
        ["model", "review", "passed"]
    );
    assert_eq!(fs::read_to_string(project.path("Names.java")).unwrap(), NAMES);

    fix(&project, &mock, "--samples 2 --apply --accept review")
        .exits(0)
        .says("answers from the cache: 2");
    let expected = NAMES.replace("return name.length", "return name == null ? 0 : name.length");
    assert_eq!(fs::read_to_string(project.path("Names.java")).unwrap(), expected);
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn the_analyzers_and_the_compilers_words_go_back_to_the_model() {
    require!("javac");
    let answers = [wrong(), ending_in("return name == null ? NONE : name.length();"), right()];
    let mock = Mock::start(move |request| Response::chat(&[&answers[request.number]]));
    let finding = first_finding(&fix(&names(), &mock, "--generator model --validate build"));
    assert_eq!(finding["fix"]["evidence"]["build"], "passed", "{finding}");
    let requests = mock.requests();
    assert!(
        last_message(&requests[1]).contains("finding is still there"),
        "{}",
        last_message(&requests[1])
    );
    assert!(
        last_message(&requests[2]).contains("cannot find symbol"),
        "{}",
        last_message(&requests[2])
    );
}

#[test]
fn feedback_ends_after_its_rounds() {
    for (answer, flags, requests, words) in [
        (wrong(), "", 3, "was rejected"),
        ("I cannot tell.".to_owned(), "--feedback-rounds 1", 2, "holds no method"),
        (right().replace("System.out.println(id);", ""), "--feedback-rounds 0", 1, "was rejected"),
    ] {
        let mock = always(&[answer]);
        let finding =
            first_finding(&fix(&names(), &mock, &format!("--generator model {flags}")).exits(1));
        assert!(finding["declined"].as_str().is_some_and(|why| why.contains(words)), "{finding}");
        assert_eq!(mock.requests().len(), requests);
    }
}

#[test]
fn a_false_finding_is_shown_and_is_no_fix() {
    let objection = "NOT A BUG: every id has a name.".to_owned();
    let mock = always(&[objection.clone(), right(), objection]);
    let finding = first_finding(
        &fix(&names(), &mock, "--generator model --samples 3 --apply --accept review").exits(1),
    );
    assert_eq!(
        finding["declined"],
        "the model holds that the finding is false (2 of 3 answers): every id has a name."
    );
    assert_eq!((&finding["fix"], mock.requests().len()), (&Value::Null, 1));
}

#[test]
fn further_candidates_are_validated_on_request() {
    let mock = always(&[right(), wrong(), ending_in("return name != null ? name.length() : -1;")]);
    let count = |flags| {
        first_finding(&fix(&names(), &mock, flags))["fix"]["alternatives"]
            .as_array()
            .map_or(0, Vec::len)
    };
    assert_eq!([count("--samples 3"), count("--samples 3 --candidates 3")], [0, 1]);
}

#[test]
fn the_generator_decides_who_is_asked() {
    let (project, mock) = (Project::new(&[("Bytes.java", LEAK)]), always(&["No.".to_owned()]));
    assert_eq!(first_finding(&fix(&project, &mock, ""))["fix"]["safety"], "safe");
    fix(&names(), &mock, "--generator rewrite");
    assert!(mock.requests().is_empty());
    assert_eq!(first_finding(&fix(&project, &mock, "--generator model"))["fix"], Value::Null);
    assert!(!mock.requests().is_empty());
    run(&project, "fix --generator model").exits(2).says("needs --model");
}

#[test]
fn a_refused_key_is_told_once_and_the_rewrites_go_on() {
    let mock = Mock::start(|_| {
        Response::new(401, json!({"error": {"message": format!("Bad key {KEY}")}}))
    });
    let project = Project::new(&[
        ("Bytes.java", LEAK),
        ("Names.java", NAMES),
        ("More.java", &NAMES.replace("Names", "More")),
    ]);
    let run = fix(&project, &mock, "--concurrency 1").exits(1);
    assert_eq!(
        (run.stderr.matches("check OPENAI_API_KEY").count(), mock.requests().len()),
        (1, 1),
        "{}",
        run.stderr
    );
    assert_eq!(first_finding(&run)["fix"]["safety"], "safe");
    assert!(!run.stdout.contains(KEY) && !run.stderr.contains(KEY));
}

#[test]
fn batch_files_carry_a_whole_conversation() {
    let project = names();
    let fix = |flags: &str| {
        run(&project, &format!("fix --format json --validate analysis --generator model {flags}"))
    };
    let answer = |file: &str, text: String| {
        let request: Value =
            serde_json::from_slice(&fs::read(project.path("asked.jsonl")).unwrap()).unwrap();
        let body = json!({"choices": [{"message": {"content": text}}]});
        let response = json!({"status_code": 200, "body": body});
        let line = json!({"custom_id": request["custom_id"], "response": response});
        project.write(file, line.to_string());
        request["body"]["messages"].as_array().unwrap().len()
    };
    fix("--batch-out asked.jsonl").exits(1).says("Wrote 1 request");
    assert_eq!(answer("first.jsonl", wrong()), 2);
    fix("--batch-in first.jsonl --batch-out first.jsonl").exits(2).says("would overwrite");
    fix("--batch-in first.jsonl --batch-out asked.jsonl").exits(1);
    assert_eq!(answer("second.jsonl", right()), 4);
    let both = "--batch-in first.jsonl --batch-in second.jsonl";
    assert_eq!(first_finding(&fix(both))["fix"]["generator"], "model");

    project.write("Names.java", NAMES.replace("println(id)", "println(-id)"));
    assert!(first_finding(&fix(both))["declined"].as_str().unwrap().contains("holds no answer"));
}

#[test]
fn prompt_prints_what_fix_sends() {
    let (project, mock) = (names(), always(&[right()]));
    fix(&project, &mock, "--without outline");
    let printed = run(&project, "prompt --without outline --format json").exits(0).json();
    assert_eq!(printed["prompts"][0]["messages"], mock.requests()[0].body["messages"]);
    let text = run(&project, "prompt").exits(0).stdout;
    let signs = [
        "==> Names.java:7",
        "NULL_DEREFERENCE",
        "class Names {",
        "if (Math.random() < 0.5)",
        "<START_BUG>",
    ];
    assert!(signs.iter().all(|sign| text.contains(sign)), "{text}");
}

/// The model is too small to fix anything. What it shows is that real answers are read and judged.
#[cfg(unix)]
#[test]
fn a_real_llama_server_is_started_asked_and_stopped() {
    use std::os::unix::fs::PermissionsExt;

    let weights = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.tools/smollm2.gguf");
    require!("llama-server", weights);
    let project = names();
    project.write("server", "#!/bin/sh\necho $$ >pid\nexec llama-server --threads 1 \"$@\"\n");
    fs::set_permissions(project.path("server"), fs::Permissions::from_mode(0o755)).unwrap();
    let fix = |flags: &str| {
        let mut command = restitch(project.0.path());
        command.env("RESTITCH_CACHE", project.path(".cache")).env("LLAMA_ARG_CTX_SIZE", "4096");
        command.env("RESTITCH_LLAMA_SERVER", project.path("server"));
        command.args(["fix", "--model", &format!("local:{weights}"), "--generator", "model"]);
        command.args("--validate analysis --format json --feedback-rounds 0".split(' '));
        let run = Run::of(command.args(flags.split(' '))).exits(1);
        let pid = fs::read_to_string(project.path("pid")).unwrap();
        let probe =
            std::process::Command::new("sh").args(["-c", &format!("kill -0 {pid}")]).output();
        assert!(!probe.unwrap().status.success(), "the server outlived the run");
        run
    };

    // Continuing a method keeps even this model to code: three answers in four are patches.
    let run =
        fix("--samples 12 --answer-tokens 32 --prompt-style completion --prompt-form completion");
    let finding = first_finding(&run.says("Model requests: 3"));
    let was_rejected = finding["declined"].as_str().is_some_and(|why| why.contains("rejected"));
    assert!(was_rejected || finding["fix"]["generator"] == "model", "{finding}");
    fix("--samples 2 --answer-tokens 8").says("Model requests: 1");

    let files = fs::read_dir(project.path(".cache/answers")).unwrap();
    let entries = files.map(|file| {
        serde_json::from_slice::<Value>(&fs::read(file.unwrap().path()).unwrap()).unwrap()
    });
    let answers: Vec<Value> =
        entries.flat_map(|entry| entry["answers"].as_array().unwrap().clone()).collect();
    let ranked = answers
        .iter()
        .filter(|answer| answer["log_probability"].as_f64().is_some_and(|sum| sum < 0.0));
    assert_eq!(ranked.count(), 14, "{answers:?}");
}

#[test]
fn one_request_and_one_diff_mend_all_findings_of_a_method() {
    let two =
        NAMES.replace("System.out.println(id);", "System.out.println(find(names, 0).trim());");
    let diff = "```diff\n-System.out.println(find(names, 0).trim());\n-return name.length();\n\
        +String first = find(names, 0);\n+System.out.println(first == null ? \"\" : first.trim());\n\
        +return name == null ? 0 : name.length();\n```";
    let mock = always(&[diff.to_owned()]);
    let run = fix(&Project::new(&[("Names.java", &two)]), &mock, "--generator model");
    assert_eq!(crate::reports::listed(&run, &["fix/generator"]), ["model"; 2], "{}", run.stdout);
    let [request] = &mock.requests()[..] else { panic!("{}", run.stdout) };
    assert!(last_message(request).contains("Also reported here"));
}
