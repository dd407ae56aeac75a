use crate::report;

const RACE: &str = r#"{
  "bug_type": "THREAD_SAFETY_VIOLATION", "severity": "WARNING", "line": 61, "column": -1,
  "qualifier": "Read/Write race. Non-private method `Pool.idle()` reads without synchronization from `this.idle`. Potentially races with write in method `Pool.run()`.\n Reporting because of a lock.",
  "procedure": "net.demo.Pool.idle():java.util.List", "procedure_start_line": 0,
  "file": "src/net/demo/Pool.java", "key": "Pool.java|idle|THREAD_SAFETY_VIOLATION", "censored_reason": "",
  "bug_trace": [
    {"level": 0, "filename": "src/net/demo/Pool.java", "line_number": 61, "column_number": -1, "description": "<Read trace>"},
    {"level": 0, "filename": "src/net/demo/Pool.java", "line_number": 62, "column_number": -1, "description": ""},
    {"level": 1, "filename": "src/net/demo/Pool.java", "line_number": 308, "column_number": -1, "description": "access to `this.idle`"}
  ]
}"#;

#[test]
fn a_record_reads_the_same_alone_and_in_a_report() {
    let alone = report(RACE);
    assert_eq!(alone, report(&format!("[{RACE}]")));
    let race = &alone.results[0];
    let place = race.place.as_ref().unwrap();
    assert_eq!((&*race.tool, place.line, place.column), ("Infer", Some(61), None));
    assert_eq!(race.method.as_ref().unwrap().to_string(), "net.demo.Pool.idle");
    assert_eq!(race.subjects[0].name.as_deref(), Some("idle"));
    assert_eq!(
        race.trace.iter().map(|step| step.place.line.unwrap()).collect::<Vec<_>>(),
        [61, 308]
    );
    assert!(!race.suppressed);
}

#[test]
fn suppressed_and_censored_records() {
    for mark in [r#""suppressed": true"#, r#""censored_reason": "generated code""#] {
        assert!(report(&RACE.replace(r#""censored_reason": """#, mark)).results[0].suppressed);
    }
}

#[test]
fn a_clean_report_has_no_results() {
    assert_eq!(report("[]\n").results, []);
}
