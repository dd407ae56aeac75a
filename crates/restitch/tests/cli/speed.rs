//! From mined history to the prompt for a hot line, and on to a patch.

use std::process::Command;

use restitch_testkit::http::{Mock, Response};
use restitch_testkit::require;

use crate::Project;
use crate::model::run;

const REPORT: &str = "using System;

class Report
{
    int Width(string name)
    {
        return name.TrimEnd().Trim().Length;
    }
}
";

/// A history in which a performance commit drops `TrimEnd`. Each `variant` is another shape.
fn history(project: &Project, folder: &str, variant: usize) {
    let git = |args: &[&str]| {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=t",
            "-c",
            "user.email=t@example.com",
            "-c",
            "commit.gpgsign=false",
        ]);
        assert!(git.args(args).current_dir(project.path(folder)).status().unwrap().success());
    };
    let before = REPORT.replace("return", &format!("Log({variant}); return"));
    let after = before.replace("TrimEnd().Trim()", "AsSpan().Trim()");
    for (text, title) in [(before, "Add the report"), (after, "perf: skip the copy")] {
        project.write(&format!("{folder}/Report.cs"), text);
        git(&["init", "-q"]);
        git(&["add", "."]);
        git(&["commit", "-qm", title]);
    }
}

#[test]
fn what_projects_did_to_a_line_becomes_its_instruction_and_example() {
    require!("git");
    let project = Project::new(&[("src/Report.cs", REPORT)]);
    ["a", "b", "c"]
        .iter()
        .enumerate()
        .for_each(|(variant, folder)| history(&project, folder, variant));
    run(&project, "kb mine a --titles strict --kb kb").exits(0).says("0 performance commits");
    let url = format!("file://{}", project.path("c").display());
    run(&project, &format!("kb mine a missing b {url} --kb kb"))
        .exits(2)
        .says("cannot mine missing");
    run(&project, "kb mine a --kb kb").exits(0).says("added 0 methods, 1 known already");
    assert_eq!(run(&project, "kb stats --kb kb --format json").json()["counts"][0]["projects"], 3);

    let prompt = |flags: &str| {
        run(&project, &format!("prompt src --at src/Report.cs:7 {flags}")).exits(0).stdout
    };
    let instruction = "PERF: Use AsSpan instead of TrimEnd in the above method.";
    assert!(prompt("--kb kb").contains(instruction), "{}", prompt("--kb kb"));
    assert!(prompt("--kb kb --prompt-style one-shot").contains("name.AsSpan().Trim()"));
    let by_default = prompt("--prompt-form completion");
    assert!(
        by_default.contains("the above method") && !by_default.contains(instruction),
        "{by_default}"
    );
    assert!(
        !by_default.contains("Improve performance"),
        "the default base has advice: {by_default}"
    );
}

#[test]
fn a_completion_for_a_hot_line_goes_through_the_gates() {
    let completion = "\n    return name.Trim().Length;\n}\n\n/* PERF: and then";
    let mock = Mock::start(move |_| {
        Response::new(200, serde_json::json!({"choices": [{"text": completion}]}))
    });
    let flags =
        "--samples 1 --prompt-form completion --generator model --validate analysis --format json";
    let project = Project::new(&[("Report.cs", REPORT)]);
    let run = run(
        &project,
        &format!("fix --at Report.cs:7 --model openai:m --model-url {} {flags}", mock.url()),
    );
    let diff = run.json()["findings"][0]["fix"]["diff"].clone();
    assert!(
        diff.as_str().is_some_and(|diff| diff.contains("+        return name.Trim().Length;")),
        "{}",
        run.stdout
    );
    assert!(
        mock.requests()[0].body["prompt"]
            .as_str()
            .unwrap()
            .ends_with("*/\nint Width(string name)\n{")
    );
}

#[test]
fn the_rules_examples_serve_a_hot_line_with_no_base() {
    let source = REPORT
        .replace("name.TrimEnd().Trim().Length", "Lines().OrderBy(l => l.Ok).FirstOrDefault()");
    let project = Project::new(&[("Report.cs", &source)]);
    let prompt = |flags| run(&project, &format!("prompt --at Report.cs:7 {flags}")).exits(0).stdout;
    let plain = prompt("");
    assert!(plain.contains("MinBy") && plain.contains("FirstOrDefault, OrderBy"), "{plain}");
    let one_shot = prompt("--prompt-style one-shot");
    assert!(one_shot.contains("was made faster as") && one_shot.contains(".MinBy("), "{one_shot}");
}
