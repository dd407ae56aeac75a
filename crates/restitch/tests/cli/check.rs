use serde_json::{Value, json};

use crate::{LEAK, Project};

const CALLER: &str =
    "package a;\nclass B {\n    public int size(C c, int id) { return c.name(id).length(); }\n}\n";
const CALLEE: &str =
    "package a;\nclass C {\n    // No names yet.\n    String name(int id) { return null; }\n}\n";

fn project() -> Project {
    Project::new(&[
        ("pom.xml", "<project/>"),
        ("src/é x/A.java", LEAK),
        ("src/a/B.java", CALLER),
        ("src/a/C.java", CALLEE),
    ])
}

fn places(project: &Project, args: &[&str]) -> Vec<String> {
    let report = project.run(&[&["check", "--format=json"], args].concat()).json();
    let place = |it: &Value| format!("{}:{}", it["file"].as_str().unwrap(), it["line"]);
    report["findings"].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn text_shows_the_excerpt_and_the_trace_across_files() {
    let run =
        project().run(&["check", "--kind=null"]).exits(1).says("1 finding (1 null) in 3 files");
    for words in [
        "error[null-dereference]: ",
        "--> src/a/B.java:3:43",
        "3 |     public int size",
        "^^^^^^^^",
        "src/a/C.java:4",
    ] {
        assert!(run.stdout.contains(words), "no `{words}` in:\n{}", run.stdout);
    }
    assert!(!run.stdout.contains('\x1b'));
    assert!(project().run(&["check", "--color=always"]).stdout.contains('\x1b'));
}

#[test]
fn json_keeps_its_contract() {
    let report = project().run(&["check", "--format=json", "--rule=resource-leak"]).exits(1).json();
    let finding = report["findings"][0].as_object().unwrap();
    let expected = json!({"kind": "leak", "rule": "resource-leak", "file": "src/é x/A.java", "line": 5,
        "hotspot": null, "declined": null, "fix": null});
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(finding.get(key), Some(value), "{key}");
    }
    assert!(finding["trace"][0]["message"].is_string() && finding["message"].is_string());
    assert_eq!(report["skipped"], json!([]));
    assert_eq!(
        report["stats"],
        json!({"files": 3, "generated": 0, "methods": 3, "cut_short": 0, "baselined": 0})
    );
}

#[test]
fn a_path_narrows_the_findings_but_not_what_is_known() {
    let project = project();
    assert_eq!(places(&project, &["src/a/B.java"]), ["src/a/B.java:3"]);
    project.run(&["check", "src/a/C.java"]).exits(0).says("No findings");
    let from_below = crate::Run::of(crate::restitch(&project.path("src/a")).args([
        "check",
        "--format=json",
        "../é x",
    ]));
    assert_eq!(from_below.json()["findings"][0]["file"], "../é x/A.java");
}

#[test]
fn flags_and_configuration_select() {
    let (project, null, leak) = (project(), ["src/a/B.java:3"], ["src/é x/A.java:5"]);
    let report = project.run(&["check", "--format=json"]).json();
    assert_eq!(
        places(&project, &["--only", report["findings"][1]["fingerprint"].as_str().unwrap()]),
        leak
    );
    for config in ["kinds = ['null']", "disable = ['resource-leak']", "exclude = ['A.java']"] {
        project.write("restitch.toml", config);
        assert_eq!(places(&project, &[]), null, "{config}");
    }
    project.write("restitch.toml", "kinds = ['null']");
    assert_eq!(places(&project, &["--kind=leak"]), leak);
}

#[test]
fn library_facts_come_from_the_configuration() {
    let project = Project::new(&[(
        "A.java",
        "import com.acme.Pool;\nclass A { int n(Pool p) { return p.take().length(); } }",
    )]);
    project.run(&["check"]).exits(0);
    project.write("restitch.toml", "library = ['facts.toml']");
    project.write(
        "facts.toml",
        "version = 1\nlanguage = 'java'\n[types.'com.acme.Pool']\ntake = 'String: nullable'",
    );
    assert_eq!(places(&project, &[]), ["A.java:2"]);
}

#[test]
fn a_baseline_leaves_only_new_findings_wherever_the_run_starts() {
    let project = project();
    project.write("restitch.toml", "baseline = 'known.json'");
    project.run(&["check", "--write-baseline=known.json"]).exits(0).says("Wrote 2 findings");
    project.write("src/a/B.java", format!("\n\n{CALLER}"));
    project.run(&["check", "src/a"]).exits(0).says("1 more in the baseline");
    project.write("src/D.java", LEAK.replace("class A", "class D"));
    assert_eq!(places(&project, &[]), ["src/D.java:5"]);
    assert_eq!(places(&project, &["--no-baseline"]).len(), 3);
}

#[test]
fn sarif_has_what_code_scanning_requires() {
    let project = project();
    project.write(".git/HEAD", "");
    let run =
        crate::Run::of(crate::restitch(&project.path("src")).args(["check", "--format=sarif"]));
    let log = run.exits(1).json();
    assert_eq!(log["version"], "2.1.0");
    let result = &log["runs"][0]["results"][1];
    let rule =
        &log["runs"][0]["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
    assert_eq!(rule["id"], result["ruleId"]);
    for text in ["shortDescription", "fullDescription", "help"] {
        assert_ne!(rule[text]["text"].as_str().unwrap(), "");
    }
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "src/%C3%A9%20x/A.java");
    assert_eq!(
        place["region"],
        json!({"startLine": 5, "startColumn": 26, "endLine": 5, "endColumn": 51})
    );
    assert!(result["codeFlows"][0]["threadFlows"][0]["locations"].is_array());
    // Worked out apart from our code, from the published recipe.
    assert_eq!(result["partialFingerprints"]["primaryLocationLineHash"], "f14de4e3350e3d2c:1");
}

#[test]
fn the_small_commands_print_what_they_say() {
    let project = project();
    assert!(project.run(&["rules"]).exits(0).stdout.contains("resource-leak"));
    assert!(project.run(&["rules", "resource-leak"]).exits(0).stdout.starts_with("# "));
    assert!(project.run(&["completions", "bash"]).exits(0).stdout.contains("--accept"));
}
