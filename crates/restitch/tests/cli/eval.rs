//! `eval` on small data sets, whose every figure can be counted by eye.

use std::fs;

use restitch_testkit::http::{Mock, Response};
use serde_json::{Value, json};

use crate::Project;
use crate::model::run;

const LEAK: &str = "int first(File file) throws IOException {
        InputStream in = new FileInputStream(file);
        return in.read();
    }";
const CLOSED: &str = "int first(File file) throws IOException {
        try (InputStream in = new FileInputStream(file)) {
            return in.read();
        }
    }";
const LEAK_MESSAGE: &str = "resource of type `java.io.FileInputStream` acquired by call to \
                            `FileInputStream(...)` at line 5 is not released after line 6.";
const NULL: &str = "int width(String key) {
        String name = names.find(key);
        return name.length();
    }";
const NULL_MESSAGE: &str =
    "object `name` last assigned on line 5 could be null and is dereferenced at line 6.";
const SLOW: &str = "bool HasAny(List<int> rows)
{
    Log(\"looking\");
    return rows.Where(row => row > 0).Count() > 0;
}";

fn add(project: &Project, id: &str, (rule, message): (&str, &str), before: &str, after: &str) {
    let file = "src/main/java/A.java";
    let report = json!({ "bug_type": rule, "qualifier": message, "file": file, "line": 6 });
    let whole = format!("import java.io.*;\n\nclass A {{\n    {before}\n\n    Names names;\n}}\n");
    project.write(&format!("data/{id}/bug.json"), report.to_string());
    project.write(&format!("data/{id}/file_before.txt"), whole);
    project.write(&format!("data/{id}/method_before.txt"), before);
    project.write(&format!("data/{id}/method_after.txt"), after);
}

fn guarded(default: &str) -> String {
    NULL.replace("return ", &format!("return name == null ? {default} : "))
}

/// `shop` is held out. One of its leaks has a twin in `depot`; the other was never fixed.
fn data() -> Project {
    let labels = "id\tsplit\tgenuine\tfocused\njava/depot/1\ttrain\t1\t1\njava/shop/1\tdev\t1\t1\n\
                  java/shop/2\tdev\t0\t0\njava/shop/3\tdev\t1\t0\n";
    let (project, leak) =
        (Project::new(&[("labels.tsv", labels)]), ("RESOURCE_LEAK", LEAK_MESSAGE));
    add(&project, "java/depot/1", leak, LEAK, CLOSED);
    add(&project, "java/shop/1", leak, LEAK, CLOSED);
    let other = LEAK.replace("first", "head");
    add(&project, "java/shop/2", leak, &other, &other.replace("return", "/* one byte */ return"));
    add(&project, "java/shop/3", ("NULL_DEREFERENCE", NULL_MESSAGE), NULL, &guarded("0"));
    project
}

fn eval(project: &Project, flags: &str) -> Value {
    run(project, &format!("eval data --format json --details {flags}")).exits(0).json()
}

const DEV: &str = "--labels labels.tsv --split labels";

fn line<'a>(results: &'a Value, kind: &str, system: &str) -> &'a Value {
    let mut lines = results["results"].as_array().unwrap().iter();
    lines.find(|line| line["kind"] == kind && line["system"] == system).unwrap()
}

fn ids(results: &Value) -> Vec<&str> {
    results["rows"].as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap()).collect()
}

#[test]
fn rewrites_stand_beside_both_baselines() {
    let text = run(&data(), &format!("eval data {DEV}")).exits(0).stdout;
    let cells = |line: &str| line.split_whitespace().take(10).collect::<Vec<_>>().join(" ");
    let lines: Vec<_> = text.lines().map(cells).collect();
    assert_eq!(
        lines[..7],
        [
            "kind language system rows found patched validated confirmed verbatim@1 abstracted@1",
            "null Java unchanged 1 - - - - 0.0 0.0",
            "null Java copy-nearest 1 - - - - 0.0 0.0",
            "null Java rewrite 1 0.0 100.0 100.0 0.0 100.0 100.0",
            "leak Java unchanged 2 - - - - 50.0 50.0",
            "leak Java copy-nearest 2 - - - - 50.0 50.0",
            "leak Java rewrite 2 100.0 100.0 100.0 100.0 50.0 50.0",
        ]
    );
    assert_eq!(lines[9], "all all rewrite 3 66.7 100.0 100.0 66.7 66.7 66.7");
}

#[test]
fn rows_are_chosen_by_their_labels_or_by_their_remedy() {
    let project = data();
    let chosen = |flags: &str| ids(&eval(&project, &format!("--baselines-only {flags}"))).join(" ");
    assert_eq!(chosen(&format!("{DEV} --rows genuine")), "java/shop/1 java/shop/3");
    assert_eq!(chosen(&format!("{DEV} --rows focused")), "java/shop/1");
    assert_eq!(chosen("--test-share 100 --rows genuine --kind leak"), "java/depot/1 java/shop/1");
    assert_eq!(chosen("--test-share 100 --limit 3").split(' ').count(), 3);
}

#[test]
fn a_split_at_random_rewards_copying_and_one_by_repository_does_not() {
    let project = Project::new(&[]);
    for (name, number) in ["a", "b", "c"].iter().flat_map(|it| (0..4).map(move |n| (it, n))) {
        let [before, after] = [LEAK, CLOSED].map(|code| code.replace("first", name));
        add(&project, &format!("java/{name}/{number}"), ("RESOURCE_LEAK", ""), &before, &after);
    }
    let copied = |split: &str| {
        let results = eval(&project, &format!("--baselines-only --test-share 25 --split {split}"));
        let line = line(&results, "leak", "copy-nearest");
        json!([line["verbatim"]["1"], line["rows"]])
    };
    assert_eq!([copied("random"), copied("repository")], [json!([3, 3]), json!([0, 4])]);
}

#[test]
fn a_models_candidates_are_ranked_and_matched() {
    let block = |code: String| format!("```java\n{code}\n```");
    let answers =
        [guarded("-1"), guarded("-1"), guarded("0").replace("name ", "n ").replace("name.", "n.")];
    let answers = answers.map(block);
    let mock = Mock::start(move |_| Response::chat(&answers.each_ref().map(String::as_str)));
    let flags =
        format!("{DEV} --kind null --model openai:m --model-url {} --samples 3", mock.url());
    let results = eval(&data(), &format!("{flags} --top 1,2"));
    let model = line(&results, "null", "model");
    assert_eq!(model["verbatim"], json!({ "1": 0, "2": 0 }));
    assert_eq!(model["abstracted"], json!({ "1": 0, "2": 1 }));
    assert_eq!((&model["validated"], &model["confirmed"]), (&json!(1), &json!(0)));
    assert_eq!(model["closest_codebleu"]["syntax"], 1.0);
    assert_eq!(results["rows"][0]["systems"][3]["closest_rank"], 2);
}

#[test]
fn a_model_that_never_answers_is_an_error_and_not_a_score() {
    let project = data();
    project.write("answers.jsonl", "");
    let flags = format!("eval data {DEV} --batch-in answers.jsonl");
    run(&project, &flags).exits(2).says("the model answered no prompt");
}

fn requests(project: &Project, flags: &str) -> Vec<Value> {
    run(project, &format!("eval {flags} --generator model --batch-out batch.jsonl")).exits(0);
    let lines = fs::read_to_string(project.path("batch.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn answer(project: &Project, request: &Value, code: &str) {
    let choice = json!({ "message": { "content": format!("```\n{code}\n```") } });
    let response = json!({ "status_code": 200, "body": { "choices": [choice] } });
    let line = json!({ "custom_id": request["custom_id"], "response": response });
    project.write("answers.jsonl", line.to_string());
}

#[test]
fn a_batch_answer_that_leaves_the_leak_is_patched_but_not_validated() {
    let (project, flags) = (data(), format!("{DEV} --rows focused"));
    let request = &requests(&project, &format!("data {flags}"))[0];
    for (code, right) in [(CLOSED.to_owned(), 1), (LEAK.replace("read()", "read() + 0"), 0)] {
        answer(&project, request, &code);
        let results = eval(&project, &format!("{flags} --batch-in answers.jsonl"));
        let model = line(&results, "leak", "model");
        let counts = json!([model["patched"], model["validated"], model["verbatim"]["1"]]);
        assert_eq!(counts, json!([1, right, right]));
    }
}

#[test]
fn hints_come_from_the_other_side_of_the_split_alone() {
    let project = data();
    let marked = |mark| CLOSED.replace("return", &format!("{mark}(); return"));
    add(&project, "java/depot/1", ("RESOURCE_LEAK", ""), LEAK, &marked("fromDepot"));
    add(&project, "java/shop/2", ("RESOURCE_LEAK", ""), LEAK, &marked("this.fromShop"));
    run(&project, "kb import data --kb all.sqlite").exits(0);
    let prompt = |flags: &str| {
        requests(&project, &format!("data {DEV} --rows focused --kb all.sqlite {flags}"))[0]
            .to_string()
    };
    let (whole, ablated) = (prompt(""), prompt("--without hints"));
    assert!(whole.contains("fromDepot") && !whole.contains("fromShop"), "{whole}");
    assert!(!ablated.contains("fromDepot"), "{ablated}");
}

#[test]
fn a_performance_pair_is_hot_at_its_first_changed_line() {
    let after = SLOW.replace("Where", "Any").replace(".Count() > 0", "");
    let entry = json!({
        "format": 1, "language": "csharp", "kind": "perf", "rule": "performance-commit",
        "project": "acme/shop", "origin": "abc", "message": "", "before": SLOW, "after": after,
    });
    let project = Project::new(&[("data.jsonl", &entry.to_string())]);
    run(&project, "kb import data.jsonl --kb data").exits(0);
    let request = &requests(&project, "data.jsonl --samples 100 --answer-tokens 1024")[0];
    assert!(request.to_string().contains("Hot line: `return rows.Where("), "{request}");
    assert_eq!(request["body"]["n"], 100);
    answer(&project, request, &after);
    let results = eval(&project, "--batch-in answers.jsonl");
    assert_eq!(ids(&results), ["acme/shop/abc/1"]);
    assert_eq!(line(&results, "perf", "model")["verbatim"]["1"], 1);
    assert_eq!(line(&results, "perf", "rewrite")["confirmed"], 1);
}

#[test]
fn a_bad_record_costs_itself_and_bad_flags_name_their_cause() {
    let project = data();
    project.write("data/java/shop/2/bug.json", "{");
    let results = eval(&project, DEV);
    assert_eq!(ids(&results), ["java/shop/1", "java/shop/3"]);
    assert!(results["skipped"][0]["reason"].as_str().unwrap().starts_with("java/shop/2: bug.json"));
    project.write("other.tsv", "id\tsplit\tgenuine\tfocused\njava/x/1\tdev\t1\t1\n");
    for (flags, words) in [
        ("missing", "missing"),
        ("data --rows focused", "--labels"),
        ("data --labels other.tsv", "names none of the rows"),
        ("data --labels data/java/shop/1/bug.json", "names no `id` column"),
        ("data --language csharp", "is selected"),
        ("data --details", "needs --format json"),
    ] {
        run(&project, &format!("eval {flags}")).exits(2).says(words);
    }
}
