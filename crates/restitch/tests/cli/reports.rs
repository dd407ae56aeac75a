//! `--report`, on the real reports that restitch-reports keeps as samples.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{Project, Run, restitch};

pub(crate) fn samples(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../restitch-reports/tests/samples").join(folder)
}

/// Runs `check` on the sources of one sample.
pub(crate) fn check_sample(folder: &str, args: &[&str]) -> Run {
    Run::of(restitch(&samples(folder)).args(["check", "src", "--format", "json"]).args(args))
}

/// Each finding as its `fields`, joined by spaces.
pub(crate) fn listed(run: &Run, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let line = |finding: &Value| {
        let values = fields
            .iter()
            .map(|field| text(finding.pointer(&format!("/{field}")).unwrap_or(&Value::Null)));
        values.collect::<Vec<_>>().join(" ")
    };
    run.json()["findings"].as_array().unwrap().iter().map(line).collect()
}

const CART: &str = "class Cart {
    int size(Store store) {
        Item item = store.find();
        return item.size;
    }
}
";

fn cart_with_report(rule: &str) -> Project {
    let record = json!({"bug_type": rule, "file": "Cart.java", "line": 4, "qualifier": "object `item` could be null"});
    Project::new(&[("Cart.java", CART), ("report.json", &record.to_string())])
}

#[test]
fn roslyn_results_are_merged_and_suppressions_honoured() {
    for log in ["findings-v1.sarif", "findings-v2.1.sarif"] {
        let expected = [
            "null src/Größe 1/Label.cs 5 53 Label.Of",
            "null src/Orders.cs 10 16 Orders.NameLength",
            "null src/Orders.cs 15 16 Orders.Total",
            "leak src/Orders.cs 20 22 Orders.FirstLine",
            "perf src/Orders.cs 26 16 Orders.HasAny",
            "perf src/Orders.cs 31 13 Orders.Price",
            "perf src/Orders.cs 40 21 Orders.Separate",
            "leak src/Orders.cs 54 21 Journal",
            "other src/Orders.cs 60 15 Journal.Add",
        ];
        let run = check_sample("roslyn", &["--report", log]).exits(1);
        assert_eq!(listed(&run, &["kind", "file", "line", "column", "scope"]), expected);
    }
    let named = check_sample("roslyn", &["--report", "findings-v1.sarif", "--rule", "CA1062"]);
    assert_eq!(listed(&named, &["line"]), ["10", "15"]);
}

#[test]
fn spotbugs_results_get_their_sites_once() {
    let run = check_sample("spotbugs", &["--report", "spotbugs.xml", "--report", "spotbugs.sarif"]);
    let expected =
        ["null 18 16", "leak 22 33", "race 27 9", "race 32 13", "perf 42 20", "perf 51 17"];
    assert_eq!(listed(&run.exits(1), &["kind", "line", "column"]), expected);
}

#[test]
fn the_configuration_gives_kinds_to_other_rules() {
    let project = cart_with_report("acme.maybe-null");
    let check = || project.run(&["check", "--report", "report.json", "--format", "json"]);
    assert_eq!(listed(&check(), &["kind", "column"]), ["other 9"]);
    project.write("restitch.toml", "[rule-kinds]\nnull = [\"acme.*-null\"]\n");
    assert_eq!(listed(&check(), &["kind", "column"]), ["null 16"]);
}

#[test]
fn our_comment_suppresses_an_outside_finding() {
    let project = cart_with_report("NULL_DEREFERENCE");
    project.write("Cart.java", CART.replace("item.size;", "item.size; // restitch-ignore null"));
    project.run(&["check", "--report", "report.json"]).exits(0);
}

#[test]
fn a_bad_report_costs_itself_but_never_passes_for_clean() {
    let project = cart_with_report("NULL_DEREFERENCE");
    project.write("cut.json", "[{\"bug_type\": ");
    project.write("clean.json", "[]");
    let check = |other| project.run(&["check", "--report", "cut.json", "--report", other]);
    check("report.json").exits(1).says("cannot use the report cut.json: it is cut off");
    check("clean.json").exits(2).says("cannot use the report cut.json: it is cut off");
    project.run(&["check", "--report", "clean.json"]).exits(0);
    project.run(&["check", "--report", "absent.json"]).exits(2).says("absent.json");

    let foreign = samples("spotbugs").join("spotbugs.xml");
    project
        .run(&["check", "--report", foreign.to_str().unwrap()])
        .exits(2)
        .says("nothing in it fits this project");
}

/// The cases of `tests/faults/projects`.
pub(crate) fn in_fault_project(name: &str, args: &str) -> Run {
    let projects = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/faults/projects");
    Run::of(restitch(&projects.join(name)).args(args.split(' ')))
}

#[test]
fn qodanas_and_sonars_findings_get_our_rewrites() {
    for (name, report, tool) in [
        ("qodana-sarif", "qodana.sarif.json", "Qodana"),
        ("sonar-issues-json", "sonar-issues.json", "Sonar"),
    ] {
        let args = format!("fix --validate analysis --format json --report {report}");
        let run = in_fault_project(name, &args);
        let expected = ["leak 10 30", "null 15 16", "perf 21 13"];
        let fields = ["kind", "line", "column", "source", "fix/evidence/analysis"];
        assert_eq!(listed(&run, &fields), expected.map(|it| format!("{it} {tool} passed")));
    }
}

#[test]
fn sonars_closed_and_accepted_issues_are_left_out_and_further_pages_named() {
    let issue = |line: u32, state: &str, value: &str| json!({"rule": "java:S1", "component": "k:Cart.java", "line": line, state: value});
    let issues = [
        issue(1, "status", "CLOSED"),
        issue(2, "resolution", "FALSE-POSITIVE"),
        issue(3, "issueStatus", "ACCEPTED"),
        issue(4, "issueStatus", "CONFIRMED"),
    ];
    let page = json!({"issues": issues, "paging": {"total": 9}}).to_string();
    let project = Project::new(&[("Cart.java", CART), ("sonar.json", &page)]);
    let run = project.run(&["check", "--report", "sonar.json", "--format", "json"]);
    assert_eq!(listed(&run.says("there are 5 more results"), &["line"]), ["4"]);
}

#[test]
fn the_ids_of_sonar_and_codeql_have_kinds_and_a_failed_run_is_an_error() {
    for (rule, kind) in [
        ("S2930", "leak"),
        ("cs/member-not-disposed", "leak"),
        ("java/dereferenced-expr-may-be-null", "null"),
        ("java/not-threadsafe", "race"),
        ("java/lazy-initialization", "race"),
        ("java/string-concatenation-in-loop", "perf"),
    ] {
        let args = format!("check Leak.java --format json --report rule-ids.sarif --rule {rule}");
        assert_eq!(listed(&in_fault_project("formats", &args), &["kind"]), [kind]);
    }
    in_fault_project("formats", "check --report failed-run.sarif").exits(2).says("failed");
}

#[test]
fn braces_in_our_sarif_are_doubled() {
    let log = in_fault_project("formats", "check braces --format sarif").json();
    let message = log["runs"][0]["results"][0]["message"]["text"].as_str().unwrap();
    assert!(message.contains("{{0}}.txt"), "{message}");
}
