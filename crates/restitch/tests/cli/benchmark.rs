//! `--bench-command`, with a benchmark whose report depends on the source and not on a clock.
#![cfg(unix)]

use std::fs;

use serde_json::Value;

use crate::{LEAK, LEAK_FIXED, Project, Run};

const SLOW: &str = "import java.util.List;

class NAME {
    String joined(List<String> parts) {
        String all = \"\";
        for (String part : parts) {
            all += part;
        }
        return all;
    }
}
";

/// Writes a JMH report in which only a builder in `Hot.java` saves time.
const BENCHMARK: &str = r#"if grep -q StringBuilder Hot.java; then time=2; else time=8; fi
printf '[{"benchmark":"B.run","mode":"avgt","primaryMetric":{"score":%s}}]' $time > jmh.json"#;

fn project() -> Project {
    let [hot, cold] = ["Hot", "Cold"].map(|name| SLOW.replace("NAME", name));
    Project::new(&[("A.java", LEAK), ("Cold.java", &cold), ("Hot.java", &hot)])
}

fn measured(project: &Project, args: &[&str], benchmark: &str) -> Run {
    let flags = ["--format=json", "--validate=analysis", "--build-command=true"];
    project.run(&[args, &flags, &["--bench-command", benchmark]].concat())
}

fn finding_in<'a>(report: &'a Value, file: &str) -> &'a Value {
    report["findings"].as_array().unwrap().iter().find(|it| it["file"] == file).unwrap()
}

#[test]
fn only_a_speed_patch_that_the_benchmark_bears_out_is_kept() {
    let project = project();
    let report = measured(&project, &["fix", "--apply"], BENCHMARK).exits(1).json();

    let speed = &finding_in(&report, "Hot.java")["fix"]["evidence"]["speed"];
    assert_eq!(speed["faster"], true, "{report}");
    assert!((speed["ratio"].as_f64().unwrap() - 4.0).abs() < 1e-6, "{speed}");
    let declined = finding_in(&report, "Cold.java")["declined"].as_str().unwrap();
    assert!(declined.contains("the gain does not clear the noise"), "{declined}");

    let read = |file| fs::read_to_string(project.path(file)).unwrap();
    assert!(read("Hot.java").contains("StringBuilder"));
    assert_eq!(read("Cold.java"), SLOW.replace("NAME", "Cold"));
    assert_eq!(read("A.java"), LEAK_FIXED, "a leak's patch need not be faster");
    assert!(!project.path("jmh.json").exists());
}

#[test]
fn a_benchmark_that_fails_keeps_no_speed_patch() {
    let report = measured(&project(), &["fix", "Hot.java"], "echo no harness; exit 3").json();
    let declined = finding_in(&report, "Hot.java")["declined"].as_str().unwrap();
    assert!(declined.contains("could not be measured") && declined.contains("no harness"));
}

#[test]
fn a_gain_is_what_confirms_a_patch_to_a_hot_line() {
    let project = project();
    project.write("hot.diff", project.run(&["fix", "--validate=analysis", "Hot.java"]).bytes);
    // Only a line that the analysis does not report has no other evidence.
    let verify = ["verify", "--patch=hot.diff", "--at=Hot.java:9"];
    assert_eq!(measured(&project, &verify, BENCHMARK).exits(0).json()["verdict"]["passed"], true);
    measured(&project, &verify, &BENCHMARK.replace("time=2", "time=8")).exits(1);
    project.run(&[&verify[..], &["--validate=analysis"]].concat()).exits(1);
}
