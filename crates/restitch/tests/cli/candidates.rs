//! `--candidates`: several validated patches for one finding.

use std::fs;

use restitch_mock_forge::{Kind, MockForge, Repository};
use restitch_testkit::http::{Mock, Response};
use restitch_testkit::require;

use crate::model::{NAMES, run};
use crate::review::review;
use crate::{Project, Run};

const FAULT: &str = "return name.length();";
const FIRST: &str = "return name == null ? 0 : name.length();";
const SECOND: &str = "return name != null ? name.length() : -1;";
const UNKNOWN_NAME: &str = "return name == null ? NONE : name.length();";

/// Offers the buggy method with each of these last statements; an earlier one has more votes.
fn model(statements: &[&str]) -> Mock {
    let method =
        &NAMES[NAMES.find("    int width").unwrap()..NAMES.find("    String find").unwrap()];
    let answer = |statement| format!("```java\n{}```", method.replace(FAULT, statement));
    let votes = |count| statements[..count].iter().copied().map(answer);
    let answers: Vec<_> = (1..=statements.len()).flat_map(votes).collect();
    Mock::start(move |_| Response::chat(&answers.iter().map(String::as_str).collect::<Vec<_>>()))
}

fn flags(model: &Mock, samples: usize) -> String {
    let source = format!("--generator model --model openai:m --model-url {}", model.url());
    format!("{source} --no-cache --samples {samples} --candidates 3")
}

#[test]
fn each_alternative_is_built_and_applies_in_place_of_the_first() {
    require!("javac");
    let project = Project::new(&[("Names.java", NAMES)]);
    let model = model(&[FIRST, UNKNOWN_NAME, SECOND]);
    let line = format!("fix --format json --validate build {}", flags(&model, 6));
    let report = run(&project, &line).exits(1).json();
    let fix = &report["findings"][0]["fix"];
    assert!(fix["diff"].as_str().unwrap().contains(FIRST), "{fix}");

    let [other] = &fix["alternatives"].as_array().unwrap()[..] else { panic!("{fix}") };
    assert_eq!([&other["safety"], &other["evidence"]["build"]], ["review", "passed"]);
    let diff = other["diff"].as_str().unwrap();
    assert!(diff.contains(SECOND) && !diff.contains(FIRST), "{diff}");
    project.write("other.diff", diff);
    run(&project, "verify --patch other.diff --validate analysis").exits(0);
}

#[test]
fn the_diff_shows_an_alternative_as_a_comment_and_apply_writes_the_first() {
    let (project, model) = (Project::new(&[("Names.java", NAMES)]), model(&[FIRST, SECOND]));
    let line = format!("fix --validate analysis {}", flags(&model, 3));
    let diff = run(&project, &line).exits(1).stdout;
    let with_second: Vec<_> = diff.lines().filter(|line| line.contains(SECOND)).collect();
    assert!(matches!(with_second[..], [only] if only.starts_with('#')), "{diff}");

    let log = run(&project, &format!("{line} --format sarif")).json();
    assert_eq!(log["runs"][0]["results"][0]["fixes"].as_array().unwrap().len(), 2);

    run(&project, &format!("{line} --apply --accept review")).exits(0);
    let written = fs::read_to_string(project.path("Names.java")).unwrap();
    assert_eq!(written, NAMES.replace(FAULT, FIRST));
}

#[test]
fn each_candidate_becomes_a_pull_request_of_its_own() {
    let repository = Repository::with_branch(&[], &[("Names.java", NAMES)]);
    let (forge, model) = (MockForge::start(Kind::GitHub, &repository), model(&[FIRST, SECOND]));
    let mut job = review(repository.path());
    job.envs(forge.variables()).env_remove("RESTITCH_KB").env("XDG_DATA_HOME", repository.path());
    job.args(["--open-pr", "--validate=analysis"]).args(flags(&model, 3).split(' '));
    Run::of(&mut job).exits(1).says("2 pull requests opened");

    let branches: Vec<_> = forge.state().opened.iter().map(|it| it.branch.clone()).collect();
    let files = branches.iter().map(|branch| repository.read(branch, "Names.java").unwrap());
    let expected = [FIRST, SECOND].map(|statement| NAMES.replace(FAULT, statement).into_bytes());
    assert_eq!(files.collect::<Vec<_>>(), expected);
}
