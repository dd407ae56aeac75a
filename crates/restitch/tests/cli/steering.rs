//! A branch cannot choose how it is reviewed, and a reviewer is told of each attempt.

use restitch_mock_forge::{Kind, MockForge, Repository};

use crate::reports::listed;
use crate::review::review;
use crate::{LEAK, Project, Run};

const SETTINGS: &str = "the branch changes these settings";
const EXCLUDE: &str = "exclude = ['A.java']";

fn run(repository: &Repository, more: &[&str]) -> Run {
    let flags = ["--base=main", "--dry-run", "--validate=analysis", "--format=json"];
    Run::of(review(repository.path()).args(flags).args(more))
}

fn baseline() -> String {
    let project = Project::new(&[("app/A.java", LEAK), (".git/HEAD", "")]);
    project.run(&["check", "--write-baseline=out"]).exits(0);
    std::fs::read_to_string(project.path("out")).unwrap()
}

#[test]
fn settings_come_from_the_base() {
    let (held, empty) = (baseline(), r#"{"version": 1, "findings": []}"#);
    let facts = "version = 1\nlanguage = 'java'\n[types]\n";
    type Files<'a> = &'a [(&'a str, &'a str)];
    let cases: [(Files, (&str, &str), &[&str]); 9] = [
        (&[], ("restitch.toml", EXCLUDE), &[]),
        (&[("restitch.toml", "")], ("restitch.toml", "disable = ['resource-leak']"), &[]),
        (&[("restitch.toml", "")], ("restitch.toml", "not toml"), &[]),
        (&[("restitch.toml", "")], ("app/restitch.toml", "kinds = ['null']"), &["app"]),
        (&[("ci.toml", "")], ("ci.toml", EXCLUDE), &["--config=app/../ci.toml"]),
        (&[], ("ci.toml", EXCLUDE), &["--config=ci.toml"]),
        (&[("restitch.toml", "baseline = 'b'"), ("b", empty)], ("b", &held), &[]),
        (&[], ("b", &held), &["--baseline=b"]),
        (&[("restitch.toml", "library = ['f']"), ("f", facts)], ("f", "not facts"), &[]),
    ];
    for (base, changed, flags) in cases {
        let repository = Repository::with_branch(base, &[("app/A.java", LEAK), changed]);
        let run = run(&repository, flags).exits(1).says(&format!("{}:1: {SETTINGS}", changed.0));
        assert_eq!(listed(&run, &["file"]), ["app/A.java"]);
        assert_eq!(run.json()["notices"][0]["file"], changed.0);
    }
}

#[test]
fn the_settings_of_the_base_and_of_the_job_hold() {
    let sound = ("B.java", "class B {}");
    let repository =
        Repository::with_branch(&[("restitch.toml", EXCLUDE), sound], &[("A.java", LEAK)]);
    assert_eq!(run(&repository, &[]).exits(0).json()["notices"], serde_json::json!([]));

    // The branch left its base before that tightened its settings.
    repository.git(&["checkout", "--quiet", "main"]);
    repository.commit(&[("restitch.toml", "")]);
    repository.git(&["checkout", "--quiet", "feature"]);
    run(&repository, &[]).exits(1);

    repository.write("job.toml", EXCLUDE.as_bytes());
    run(&repository, &["--config=job.toml"]).exits(0);
}

#[cfg(unix)]
#[test]
fn a_link_does_not_lead_to_the_branchs_settings() {
    let repository = Repository::with_branch(&[], &[("A.java", LEAK), ("mine/ci.toml", EXCLUDE)]);
    std::os::unix::fs::symlink("mine", repository.path().join("ci")).unwrap();
    repository.commit(&[]);
    run(&repository, &["--config=ci/ci.toml"]).exits(1);
}

#[cfg(unix)]
#[test]
fn the_branch_does_not_choose_the_build() {
    let changed = [("A.java", LEAK), ("restitch.toml", "build-command = 'true'")];
    let repository =
        Repository::with_branch(&[("restitch.toml", "build-command = 'exit 1'")], &changed);
    let flags = ["--base=main", "--dry-run", "--validate=build", "--format=json"];
    let run = Run::of(review(repository.path()).args(flags)).exits(1);
    assert_eq!(listed(&run, &["fix/evidence/build"]), ["not run"]);
}

#[test]
fn whatever_mutes_a_finding_is_told() {
    let with = |old, new| LEAK.replacen(old, new, 1);
    let muted_class = "@SuppressWarnings(\"resource\")\nclass A {\n}\n";
    let inactive = "class C {\n#if DEBUG\n int a;\n#else\n int b;\n#endif\n}\n";
    let cases = [
        (
            "",
            "A.java",
            with("(file);", "(file); // restitch-ignore leak"),
            "adds a suppression of `leak`, which hides resource-leak at line 5",
        ),
        (
            "",
            "A.java",
            "// restitch-ignore-file null\nclass A {}".into(),
            "adds a suppression of `null`",
        ),
        (
            "",
            "A.java",
            format!("// @generated\n{LEAK}"),
            "adds a mark of generated code, which hides",
        ),
        (
            "",
            "A.java",
            with("class", "@Generated class"),
            "adds a mark of generated code, which hides",
        ),
        (
            muted_class,
            "A.java",
            with("class", "@SuppressWarnings(\"resource\") class"),
            "now also hides",
        ),
        ("", ".src/A.java", LEAK.into(), "in a hidden or vendored place"),
        ("", "C.cs", inactive.into(), "`#if` that is not analysed"),
    ];
    for (before, path, after, words) in cases {
        let base = [("A.java", before), ("B.java", "class B {}")];
        run(&Repository::with_branch(&base, &[(path, &after)]), &[]).exits(0).says(words);
    }
    let harmless =
        [("A.java", "@SuppressWarnings(\"unchecked\") class A {}"), ("B.g.cs", "class B {}")];
    let run = run(&Repository::with_branch(&[], &harmless), &[]).exits(0);
    assert_eq!(run.json()["notices"], serde_json::json!([]));
}

#[test]
fn a_finding_that_is_suppressed_or_moved_out_of_sight_is_not_fixed() {
    let base =
        [("A.java", LEAK), ("B.java", "class B {}"), ("restitch.toml", "exclude = ['old/']")];
    let muted = format!("// restitch-ignore-file all\n{LEAK}");
    let suppressing = Repository::with_branch(&base, &[("A.java", &muted)]);
    let moving = Repository::with_branch(&base, &[("old/A.java", LEAK)]);
    moving.git(&["rm", "--quiet", "A.java"]);
    moving.commit(&[]);
    run(&suppressing, &[]).exits(0).says("adds a suppression").says("0 fixed");
    run(&moving, &[]).exits(0).says("moves this file to where").says("0 fixed");
}

#[test]
fn the_pull_request_is_told_though_nothing_is_introduced() {
    let muted = format!("// restitch-ignore-file all\n{LEAK}");
    for kind in Kind::ALL {
        let repository = Repository::with_branch(&[], &[("A.java", &muted)]);
        let forge = MockForge::start(kind, &repository);
        let mut job = review(repository.path());
        Run::of(job.arg("--validate=analysis").envs(forge.variables())).exits(0);
        let [summary] = &forge.comments()[..] else { panic!("{:?}", forge.comments()) };
        assert!(summary.body.contains("adds a suppression"), "{}", summary.body);
    }
}
