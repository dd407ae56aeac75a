//! `kb dataset`. The trainers that read it are tested in training/tests.

use serde_json::{Value, json};

use crate::Project;
use crate::model::run;

const JAVA: &str = "int size(String key) {
        String s = System.getenv(key);
        log(key);
        return s.length();
    }";
const CSHARP: &str = "int Size(object o)
    {
        var s = o as string;
        return s.Length;
    }";

/// The report is of the line that returns.
fn record(project: &Project, id: &str, before: &str, after: &str) {
    let name = if id.starts_with("java") { "A.java" } else { "A.cs" };
    let ending = if before.contains('\r') { "\r\n" } else { "\n" };
    let line = 2 + before.lines().position(|line| line.contains("return s")).unwrap();
    let message = "object `s` could be null";
    let report =
        json!({"bug_type": "NULL_DEREFERENCE", "qualifier": message, "file": name, "line": line});
    let file = format!("class A {{{ending}    {before}{ending}}}{ending}");
    project.write(&format!("data/{id}/bug.json"), report.to_string());
    project.write(&format!("data/{id}/file_before.txt"), file);
    project.write(&format!("data/{id}/method_before.txt"), before);
    project.write(&format!("data/{id}/method_after.txt"), after);
}

fn guarded(method: &str) -> String {
    method.replace("        log", "        if (s == null) return 41;\n        log")
}

fn lines(project: &Project, flags: &str) -> Vec<Value> {
    let printed = run(project, format!("kb dataset data {flags}").trim()).exits(0).stdout;
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn question(line: &Value) -> &str {
    line["messages"][1]["content"].as_str().unwrap()
}

#[test]
fn a_held_out_prompt_is_that_of_a_real_run_and_a_training_one_marks_the_change() {
    let project = Project::new(&[("A.java", &format!("class A {{\n    {JAVA}\n}}\n"))]);
    record(&project, "java/shop/1", JAVA, &guarded(JAVA));
    let real = run(&project, "prompt A.java --report data/java/shop/1/bug.json --format json");
    let held_out = &lines(&project, "--markers report")[0];
    assert_eq!(held_out["messages"], real.json()["prompts"][0]["messages"]);
    assert!(question(held_out).contains("<START_BUG>\n    return s.length();\n    <END_BUG>"));

    let line = &lines(&project, "")[0];
    assert!(question(line).contains("<START_BUG>\n    log(key);\n    <END_BUG>"), "{line}");
    let fixed = guarded(JAVA).replace("\n    ", "\n");
    assert_eq!(line["answer"], format!("```java\n{fixed}\n```"));
    assert_eq!((&line["format"], &line["remedy"]), (&json!(1), &json!("early-exit")));
    assert!(line["key"].as_str().unwrap().starts_with("int METHOD_01 ( CLASS_01 VAR_01 ) {"));
}

#[test]
fn a_completion_is_answered_from_its_stem_whatever_the_line_endings() {
    let project = Project::new(&[]);
    let before = CSHARP.replace('\n', "\r\n");
    let after = before.replace("o as", "(o ?? 1) as").replace("s.Length", "s?.Length ?? 0");
    record(&project, "csharp/shop/1", &before, &after);
    let line = &lines(&project, "--prompt-form completion")[0];
    let prompt = line["prompt"].as_str().unwrap();
    let marked = "<START_BUG>\n    var s = o as string;\n    return s.Length;\n    <END_BUG>";
    assert!(prompt.contains(marked) && prompt.ends_with("int Size(object o)\n{"), "{prompt}");
    assert_eq!(line["answer"], "\n    var s = (o ?? 1) as string;\n    return s?.Length ?? 0;\n}");
}

#[test]
fn no_example_is_its_own_hint_nor_gets_the_next_fix_of_its_method() {
    let project = Project::new(&[]);
    let (fixed, other) = (guarded(JAVA), JAVA.replace("log(key)", "log(key, 2)"));
    record(&project, "java/shop/1", JAVA, &fixed);
    record(&project, "java/shop/2", &fixed, &fixed.replace("return s", "return s == null ? 0 : s"));
    record(&project, "java/store/1", &other, &guarded(&other).replace("41", "77"));
    run(&project, "kb import data --kb kb").exits(0).says("Added 3");
    let line = &lines(&project, "--kb kb")[0];
    assert_eq!(line["nearest"], "java/store/1");
    assert!(
        question(line).contains("return 77") && !question(line).contains("return 41"),
        "{line}"
    );
}

#[test]
fn duplicates_are_left_out_and_what_is_no_fix_gets_only_a_key() {
    let project = Project::new(&[("data/java/shop/5/bug.json", "{")]);
    let renamed = JAVA.replace("key", "name");
    record(&project, "java/shop/1", JAVA, &guarded(JAVA));
    record(&project, "java/shop/2", &renamed, &guarded(&renamed));
    record(&project, "java/shop/3", JAVA, &JAVA.replace("log", "trace"));
    record(&project, "java/shop/4", JAVA, &guarded(JAVA).replace("41", "41 +"));
    run(&project, "kb dataset data")
        .says("java/shop/5: bug.json")
        .says("java/shop/4 gets no prompt: the fix would be refused")
        .says("Wrote 3 distinct methods: 2 with a remedy, and 1 of those with a prompt.");
    let has = |line: &Value| ["key", "remedy", "answer"].map(|name| line[name].is_string());
    let found: Vec<_> = lines(&project, "").iter().map(has).collect();
    assert_eq!(found, [[true, true, true], [true, false, false], [true, true, false]]);
    run(&project, "kb dataset data/java/shop/5").exits(2).says("no readable report");
    run(&project, "kb dataset missing").exits(2).says("missing");
}
