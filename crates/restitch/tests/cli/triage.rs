//! A model's verdicts on leads, behind a mock or batch files, and the same look-ups over MCP.

use std::fs;

use restitch_mock_forge::Repository;
use restitch_testkit::http::{Mock, Request, Response};
use serde_json::{Value, json};

use crate::mcp::Server;
use crate::model::run;
use crate::reports::listed;
use crate::{Project, Run};

const SHOP: &str = "class Shop {
    private String owner;

    /** Call `open` first. */
    int width() {
        return owner.length();
    }

    boolean isOpen() {
        return owner != null;
    }

    void open(String name) {
        owner = name;
    }

    void close() {
        owner = null;
    }
}
";
const TILL: &str = "class Till {
    int total(Shop shop, Other other) {
        other.width();
        return shop.width();
    }

    void reopen(Shop shop) {
        shop.open(\"night shift\");
    }
}

class Other {
    int width() { return 0; }
}
";
const REAL: &str =
    "It can.\n**VERDICT:** real\nLINES: `Shop.java:18`, Shop.java:6\nREASON: close() resets it.";

fn java() -> Project {
    Project::new(&[("src/Shop.java", SHOP), ("src/Till.java", TILL)])
}

fn csharp() -> Project {
    let translate = |java: &str| {
        let words = [("String", "string"), ("boolean", "bool"), ("length()", "Length")];
        let code = words.iter().fold(java.to_owned(), |code, (a, b)| code.replace(a, b));
        code.replace("    int width", "    public int width").replace("    void", "    public void")
    };
    Project::new(&[
        ("src/Shop.cs", &translate(SHOP)),
        ("src/Till.cs", &translate(TILL)),
        ("restitch.toml", "min-confidence = 0.6"),
    ])
}

/// Gives `answers` in turn within each conversation, and then repeats the last.
fn saying(answers: &[&str]) -> Mock {
    let answers: Vec<String> = answers.iter().map(|&it| it.to_owned()).collect();
    Mock::start(move |request| {
        let turn = request.body["messages"].as_array().unwrap().len() / 2 - 1;
        Response::chat(&[&answers[turn.min(answers.len() - 1)]])
    })
}

fn last_message(request: &Request) -> &str {
    request.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
}

fn triage(project: &Project, mock: &Mock, flags: &str) -> Run {
    run(project, &format!("check --triage --model openai:m --model-url {} {flags}", mock.url()))
}

#[test]
fn a_lead_is_confirmed_with_its_callers_writers_and_doc_comment_and_paid_for_once() {
    for (project, extension) in [(java(), "java"), (csharp(), "cs")] {
        let answer = REAL.replace("java", extension);
        let mock = saying(&["LOOKUP callers Shop.open\nLOOKUP definition Nothing.here", &answer]);
        project.run(&["check"]).exits(0);
        let confirmed = triage(&project, &mock, "--format json").exits(1).says("1 real");
        let fields = ["line", "triage/verdict", "triage/lines/0/line", "triage/reason"];
        assert_eq!(listed(&confirmed, &fields), ["6 real 18 close() resets it."]);

        let [first, second] = &mock.requests()[..] else { panic!() };
        let brief = last_message(first);
        for line in
            ["4 /** Call `open` first. */", "4     return shop.width();", "18     owner = null;"]
        {
            assert!(brief.contains(line), "{brief}");
        }
        assert!(
            brief.contains("Callers of Shop.width: 1 in") && !brief.contains("night"),
            "{brief}"
        );
        let found = last_message(second);
        assert!(
            found.contains("night shift") && found.contains("not declare `Nothing.here`"),
            "{found}"
        );

        let again = triage(&project, &mock, "").exits(1).says("answers from the cache: 2");
        assert!(
            again.stdout.contains("a model calls it real: close() resets it."),
            "{}",
            again.stdout
        );
        assert_eq!(mock.requests().len(), 2);
    }
}

#[test]
fn a_verdict_without_lines_that_were_shown_moves_nothing() {
    for (answer, requests, words) in [
        (REAL.replace(":18", ":99"), 2, "cites Shop.java:99"),
        (REAL.replace("Shop.java:18", "Till.java:8"), 2, "cites Till.java:8"),
        ("VERDICT: real\nREASON: trust me".to_owned(), 2, "cites no line"),
        (REAL.replace("real", "real, pedantic or false"), 2, "no VERDICT"),
        (REAL.replace("real", "not real"), 2, "no VERDICT"),
        ("LOOKUP lines Till.java:1-4000000000".to_owned(), 5, "after the last round"),
    ] {
        let mock = saying(&[&answer]);
        triage(&java(), &mock, "").exits(0).says(words);
        assert_eq!(mock.requests().len(), requests, "{answer}");
    }
    triage(&java(), &saying(&["Yes.", REAL]), "").exits(1);
}

#[test]
fn a_dismissed_finding_is_left_out_and_named() {
    let (project, mock) = (java(), saying(&[&REAL.replace("real", "false")]));
    let run = triage(&project, &mock, "--min-confidence 0.05 --format json").exits(0);
    assert_eq!(
        run.says("left out: src/Shop.java:6").json()["dismissed"][0]["triage"]["verdict"],
        "false"
    );
}

#[test]
fn the_token_cap_holds_and_a_model_is_asked_only_on_request() {
    let (project, mock) = (java(), saying(&[REAL]));
    triage(&project, &mock, "--token-cap 500").exits(0).says("1 got no verdict");
    run(&project, "check --model openai:m").exits(2).says("only with --triage");
    run(&project, "check --triage").exits(2).says("needs --model");
    assert!(mock.requests().is_empty());
}

#[test]
fn batch_files_carry_the_rounds_and_a_changed_caller_voids_the_verdict() {
    let project = java();
    let answer = |file: &str, text: &str| {
        let request: Value =
            serde_json::from_slice(&fs::read(project.path("asked.jsonl")).unwrap()).unwrap();
        let body = json!({"choices": [{"message": {"content": text}}]});
        project.write(
            file,
            json!({"custom_id": request["custom_id"], "response": {"body": body}}).to_string(),
        );
    };
    let check = |flags| run(&project, &format!("check --triage --batch-out asked.jsonl {flags}"));
    check("").exits(0).says("Wrote 1 request");
    answer("1.jsonl", "LOOKUP uses owner");
    check("--batch-in 1.jsonl").exits(0).says("Wrote 1 request");
    answer("2.jsonl", REAL);
    let both = "--batch-in 1.jsonl --batch-in 2.jsonl";
    check(both).exits(1).says("Wrote 0 requests");
    project.write("src/Till.java", TILL.replace("other.width();", "shop.open(\"x\");"));
    check(both).exits(0).says("Wrote 1 request");
}

#[test]
fn a_review_asks_only_about_the_leads_that_the_branch_introduces() {
    let (old, before) = (SHOP.replace("Shop", "Stall"), SHOP.replace("owner.length()", "0"));
    let repository = Repository::with_branch(
        &[("Stall.java", &old), ("Shop.java", &before)],
        &[("Shop.java", SHOP)],
    );
    let review = |mock: &Mock, flags: &str| {
        let line = format!(
            "--base HEAD~1 --dry-run --validate analysis --format json --no-cache \
             --feedback-rounds 0 --model openai:m --model-url {} {flags}",
            mock.url()
        );
        Run::of(crate::review::review(repository.path()).args(line.split_whitespace()))
    };
    let mock = saying(&[REAL]);
    review(&mock, "--no-triage --min-confidence 0.7").exits(0);
    assert!(mock.requests().is_empty());
    let confirmed = review(&mock, "").exits(1).says("judged 1 candidate:");
    assert_eq!(listed(&confirmed, &["file", "triage/verdict"]), ["Shop.java real"]);

    let doubter = saying(&[&REAL.replace("real", "false")]);
    let dismissed = review(&doubter, "--min-confidence 0.08").exits(0).json();
    assert!(
        dismissed["notices"][0]["message"].as_str().unwrap().contains("a model calls it false")
    );
}

#[test]
fn an_agent_gets_the_same_leads_and_look_ups() {
    let project = java();
    let mut server = Server::start(&project, &[]);
    assert_eq!(server.call("list_findings", json!({})).unwrap()["total"], 0);
    let leads = server.call("list_findings", json!({"leads": true})).unwrap();
    let context =
        server.text("get_context", json!({"fingerprint": leads["findings"][0]["fingerprint"]}));
    assert!(context.contains("18     owner = null;"), "{context}");
    let mut look_up = |what, name| server.text("look_up", json!({"what": what, "name": name}));
    assert!(look_up("writers", "Shop.owner").contains("Shop.owner: 2 in the project"));
    assert!(look_up("definition", "Till").contains("void reopen(Shop shop) {"));
    assert!(
        look_up("lines", "../../etc/Till.java:1-9").contains("not the name of just one source")
    );
}

#[test]
fn a_prompt_for_a_patch_has_the_same_context() {
    let prompt = |flags| run(&java(), &format!("prompt --min-confidence 0.05 {flags}")).stdout;
    let parts =
        [("doc", "Call `open` first."), ("callers", "shop.width()"), ("writers", "owner = name;")];
    for (left_out, _) in parts {
        let text = prompt(format!("--without {left_out}"));
        assert!(
            parts.iter().all(|&(part, sign)| text.contains(sign) == (part != left_out)),
            "{text}"
        );
    }
}

#[test]
fn a_line_that_the_branch_wrote_doubles_the_odds_and_a_moved_one_does_not() {
    let own =
        listed(&java().run(&["check", "--min-confidence=0.05", "--format=json"]), &["confidence"]);
    let own: f64 = own[0].parse().unwrap();
    let review = |before: &str| {
        let repository = Repository::with_branch(
            &[("Shop.java", before), ("Till.java", TILL)],
            &[("Shop.java", SHOP)],
        );
        let flags = format!(
            "--base main --dry-run --validate analysis --format json --min-confidence {}",
            own + 0.02
        );
        Run::of(crate::review::review(repository.path()).args(flags.split(' '))).json()["findings"]
            [0]
        .clone()
    };
    let finding = review(&SHOP.replace("owner.length()", "0"));
    let odds = |chance: f64| chance / (1.0 - chance);
    assert!(
        (odds(finding["confidence"].as_f64().unwrap()) / odds(own) - 2.0).abs() < 0.15,
        "{finding}"
    );
    assert!(finding["signs"].as_array().unwrap().contains(&json!("new-line")));
    assert_eq!(
        review(&SHOP.replace("return owner.length()", "  return owner.length()")),
        Value::Null
    );
}
