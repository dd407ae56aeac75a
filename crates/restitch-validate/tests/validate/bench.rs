use restitch_core::Speed;
use restitch_testkit::project;

use super::*;

/// Benchmarks a patch that changes the contents of `A.java` from 6 to `after`.
fn measure(command: &str, after: &str) -> Result<Speed, String> {
    let project = project(&[("A.java", "6")]);
    let options = Options {
        build_command: Some("cp A.java built".into()),
        bench_command: Some(command.into()),
        ..Options::default()
    };
    Validator::new(project.path(), options).benchmark(&[change("A.java", after)]).unwrap()
}

#[test]
fn reports_of_both_built_trees_give_the_ratio() {
    let jmh = r#"printf '[{"benchmark":"B.run","mode":"avgt","primaryMetric":{"score":%s}}]' $(cat built) > r.json"#;
    let speed = measure(jmh, "2").unwrap();
    assert!(speed.faster);
    let words =
        "B.run (avgt) is 3.00 times as fast (99% interval 3.00 to 3.00, 10 runs of each tree)";
    assert_eq!(speed.to_string(), words);
    assert!(!measure(jmh, "6.0").unwrap().faster);
}

#[test]
fn without_a_report_the_process_is_timed_and_the_trees_take_turns() {
    let notes = project(&[]);
    let log = notes.path().join("log");
    let speed = measure(&format!("cat built >> '{}'", log.display()), "2").unwrap();
    assert_eq!((speed.benchmark, speed.runs), (None, 10));
    assert_eq!(fs::read_to_string(log).unwrap(), "6226".repeat(5) + "62");
}

#[test]
fn a_failing_benchmark_is_no_gain() {
    let reason = measure("grep -q 6 built || { echo crashed; exit 1; }", "2").unwrap_err();
    assert_eq!(reason, "the benchmark fails on the patched project\ncrashed");
}
