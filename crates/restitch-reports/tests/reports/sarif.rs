use restitch_core::SourceFile;
use restitch_reports::Reported;
use serde_json::{Value, json};

fn results(run: Value) -> Vec<Reported> {
    crate::report(&json!({"version": "2.1.0", "runs": [{"results": null}, run]}).to_string())
        .results
}

fn at(artifact: Value, region: Value) -> Value {
    json!({"physicalLocation": {"artifactLocation": artifact, "region": region}})
}

#[test]
fn paths_through_artifacts_and_bases() {
    let artifacts = [
        json!({"index": 0}),
        json!({"uri": "A.java", "uriBaseId": "SRC"}),
        json!({"uri": "src/A.java", "uriBaseId": "%SRCROOT%"}),
        json!({"uri": "file:src/A.java", "uriBaseId": "/ci/src/A.java"}),
        json!({"uri": "A.java", "uriBaseId": "LOOP"}),
    ];
    let found = results(json!({
        "artifacts": [{"location": {"uri": "a%20b/A.java"}}],
        "originalUriBaseIds": {
            "SRC": {"uri": "src/", "uriBaseId": "ROOT"},
            "ROOT": {"uri": "file:///C:/ci/"},
            "LOOP": {"uriBaseId": "LOOP"},
        },
        "results": artifacts.map(|artifact| json!({"locations": [at(artifact, Value::Null)]})),
    }));
    let paths: Vec<_> = found.into_iter().map(|result| result.place.unwrap().path).collect();
    assert_eq!(paths, ["a b/A.java", "C:/ci/src/A.java", "src/A.java", "src/A.java", "A.java"]);
}

#[test]
fn rules_messages_and_flows_by_reference() {
    let step = |line: u32| at(json!({"uri": "A.java"}), json!({"startLine": line}));
    let found = results(json!({
        "tool": {"driver": {"name": "CodeQL", "rules": []}, "extensions": [{
            "rules": [{"id": "java/slow", "properties": {"tags": ["performance"]}}],
            "globalMessageStrings": {"m": {"text": "[{0}](1) is {{slow}}"}},
        }]},
        "threadFlowLocations": [{"location": step(3)}],
        "results": [{
            "rule": {"index": 0, "toolComponent": {"index": 0}}, "ruleIndex": -1,
            "message": {"id": "m", "arguments": ["find"]},
            "codeFlows": [{"threadFlows": [{"locations": [{"index": 0}, {"location": step(5)}]}]}],
        }],
    }));
    let result = &found[0];
    assert_eq!((&*result.rule, &*result.message), ("java/slow", "find is {slow}"));
    assert_eq!((&result.categories[..], &result.place), (&["performance".to_owned()][..], &None));
    assert_eq!(
        result.trace.iter().map(|step| step.place.line.unwrap()).collect::<Vec<_>>(),
        [3, 5]
    );
}

#[test]
fn only_defects_that_remain_are_results() {
    let found = results(json!({"results": [
        {"ruleId": "passed", "kind": "pass"},
        {"ruleId": "gone", "baselineState": "absent"},
        {"ruleId": "live", "kind": "fail", "suppressions": null},
        {"ruleId": "rejected", "suppressions": [{"status": "rejected"}]},
        {"ruleId": "pending", "suppressions": [{"status": "underReview"}]},
        {"ruleId": "accepted", "suppressions": [{"status": "accepted"}]},
    ]}));
    let found: Vec<_> = found.iter().map(|result| (&*result.rule, result.suppressed)).collect();
    assert_eq!(
        found,
        [("live", false), ("rejected", false), ("pending", false), ("accepted", true)]
    );
}

#[test]
fn regions_in_each_unit() {
    let source = SourceFile::decode("A.cs", "\u{FEFF}a\r\n😀 name;".as_bytes()).unwrap();
    for (columns, region, text) in [
        ("utf16CodeUnits", json!({"startLine": 2, "startColumn": 4, "endColumn": 8}), Some("name")),
        (
            "unicodeCodePoints",
            json!({"startLine": 2, "startColumn": 3, "endColumn": 7}),
            Some("name"),
        ),
        ("", json!({"startLine": 2, "startColumn": 4}), Some("name;")),
        ("", json!({"startLine": 1, "endColumn": 99}), Some("a")),
        ("", json!({"charOffset": 6, "charLength": 4}), Some("name")),
        ("", json!({"byteOffset": 11, "byteLength": 4}), Some("name")),
        ("", json!({"startLine": 3}), None),
        ("", json!({"charOffset": 99}), None),
    ] {
        let result = json!({"locations": [at(json!({"uri": "A.cs"}), region.clone())]});
        let found = results(json!({"columnKind": columns, "results": [result]}));
        let range = found[0].place.as_ref().unwrap().range(&source);
        assert_eq!(range.map(|range| source.slice(range)), text, "{region}");
    }
}
