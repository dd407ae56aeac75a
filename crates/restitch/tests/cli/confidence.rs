//! `--min-confidence` selects among the candidates, and nothing else does.

use serde_json::{Value, json};

use crate::mcp::Server;
use crate::reports::listed;
use crate::{Project, Run};

/// A slow loop, which is only just likely, above a plain race, and a race that is only a lead.
const STOCK: &str = "public class A {
    String join(java.util.List<String> all) {
        String text = \"\";
        for (String one : all) {
            text += one;
        }
        return text;
    }

    private int shelf;
    public synchronized void add() { shelf++; }
    public synchronized void take() { shelf--; }
    public synchronized void refill() { shelf += 10; }
    public void spoil() { shelf--; }
    public void init() { shelf--; }
}
";

fn check(project: &Project, more: &[&str]) -> Run {
    project.run(&[&["check", "--format=json"], more].concat())
}

/// The finding with the least confidence, and the confidence of the other.
fn least_likely(project: &Project) -> (Value, f64) {
    let all = check(project, &[]).json()["findings"].take();
    let [slow, race] = [0, 1].map(|at| all[at]["confidence"].as_f64().unwrap());
    assert!(0.5 <= slow && slow < race && race <= 1.0, "{all}");
    (all[0].clone(), race)
}

#[test]
fn the_flag_outweighs_the_configuration_and_a_name_outweighs_both() {
    let project = Project::new(&[("A.java", STOCK)]);
    let (slow, high) = least_likely(&project);
    let kinds = |more: &[&str]| listed(&check(&project, more), &["kind"]);
    assert_eq!(kinds(&[&format!("--min-confidence={high}")]), ["race"]);

    project.write("restitch.toml", format!("min-confidence = {high:?}"));
    assert_eq!(kinds(&[]), ["race"]);
    assert_eq!(kinds(&["--min-confidence=0.5"]), ["perf", "race"]);
    assert_eq!(kinds(&["--only", slow["fingerprint"].as_str().unwrap()]), ["perf"]);
    assert_eq!(kinds(&["--at=A.java:5", "--min-confidence=1"]), ["perf"]);

    check(&project, &["--min-confidence=50"]).exits(2).says("from 0 to 1");
    project.write("restitch.toml", "min-confidence = 50");
    check(&project, &[]).exits(2).says("from 0 to 1");
}

#[test]
fn text_lists_the_likeliest_first() {
    let text = Project::new(&[("A.java", STOCK)]).run(&["check"]).stdout;
    let [race, slow] = ["data-race", "string-concat-in-loop"].map(|it| text.find(it).unwrap());
    assert!(race < slow && text.matches("= confidence: ").count() == 2, "{text}");
}

#[test]
fn sarif_ranks_each_result_and_json_says_why() {
    let certain = "class B { int size() { String text = null; return text.length(); } }";
    let project = Project::new(&[("A.java", STOCK), ("B.java", certain)]);
    let run = |format| -> Value {
        let stdout = project.run(&["check", "--min-confidence=0", "--format", format]).stdout;
        serde_json::from_str(&stdout).unwrap()
    };
    let (findings, results) =
        (run("json")["findings"].take(), run("sarif")["runs"][0]["results"].take());
    let pairs = findings.as_array().unwrap().iter().zip(results.as_array().unwrap());
    let mut levels = Vec::new();
    for (finding, result) in pairs {
        assert_eq!(result["rank"], (finding["confidence"].as_f64().unwrap() * 100.0).round());
        assert_eq!(finding["why"].is_string(), finding["kind"] != "perf", "{finding}");
        levels.push(result["level"].as_str().unwrap());
    }
    levels.sort_unstable();
    levels.dedup();
    assert_eq!(levels, ["error", "note", "warning"]);
}

#[test]
fn a_baseline_keeps_what_is_too_unlikely_to_be_shown() {
    let project = Project::new(&[("A.java", STOCK)]);
    let higher = format!("--min-confidence={}", least_likely(&project).1);
    project.run(&["check", "--write-baseline=b.json"]).exits(0);
    project.run(&["check", "--write-baseline=b.json", &higher]).exits(0).says("kept 1");
    check(&project, &["--baseline=b.json"]).exits(0);
}

#[test]
fn an_agent_may_choose_the_confidence_and_name_any_candidate() {
    let project = Project::new(&[("A.java", STOCK)]);
    let (slow, high) = least_likely(&project);
    let mut server =
        Server::start(&project, &["--validate=analysis", &format!("--min-confidence={high}")]);
    let mut total = |given| server.call("list_findings", given).map(|found| found["total"].clone());
    assert_eq!(total(json!({})), Ok(json!(1)));
    assert_eq!(total(json!({"min_confidence": 0.5})), Ok(json!(2)));
    assert!(total(json!({"min_confidence": 2})).unwrap_err().contains("from 0 to 1"));
    let rewritten =
        server.call("get_rewrite", json!({"fingerprint": slow["fingerprint"]})).unwrap();
    assert!(rewritten["fix"]["diff"].as_str().unwrap().contains("StringBuilder"));
}

#[test]
fn a_lead_is_listed_fixed_and_verified_only_on_request() {
    let project = Project::new(&[("A.java", STOCK)]);
    assert_eq!(listed(&check(&project, &["--kind=race"]), &["scope"]), ["A.spoil"]);
    let all = check(&project, &["--kind=race", "--min-confidence=0"]);
    assert_eq!(listed(&all, &["scope"]), ["A.spoil", "A.init"]);

    let only = format!("--only={}", listed(&all, &["fingerprint"])[1]);
    let fixed = project.run(&["fix", "--validate=analysis", "--format=json", &only]);
    assert_eq!(listed(&fixed, &["scope", "fix/evidence/analysis"]), ["A.init passed"]);

    project.write("lead.diff", &listed(&fixed, &["fix/diff"])[0]);
    let verify = ["verify", "--validate=analysis", "--patch=lead.diff"];
    project.run(&verify).exits(1);
    project.run(&[&verify[..], &["--min-confidence=0"]].concat()).exits(0);
}
