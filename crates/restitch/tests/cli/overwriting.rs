//! Flags that write a file lose nothing that was there.

use std::fs;

use restitch_mock_forge::Repository;

use crate::review::review;
use crate::{LEAK, LEAK_FIXED, Project, Run};

const NULL: &str = "class N { int f() { String s = null; return s.length(); } }\n";

#[test]
fn a_file_of_another_format_is_not_replaced() {
    let project =
        Project::new(&[("A.java", LEAK), ("cpu", "A.first;java.io.FileInputStream.read 9\n")]);
    let report = project.run(&["check", "--format=json"]).stdout;
    let answers = r#"{"custom_id": "a", "response": {"body": {}}}"#;
    for flags in [
        &["check", "--write-baseline=out"][..],
        &["check", "--profile=cpu", "--flame-graph=out"],
        &["fix", "--validate=analysis", "--generator=model", "--batch-out=out"],
    ] {
        for foreign in [LEAK, "<svg xmlns='a'/>", "{}", "\0", &report, answers] {
            project.write("out", foreign);
            project.run(flags).exits(2).says("out exists and is not");
            assert_eq!(fs::read_to_string(project.path("out")).unwrap(), foreign);
        }
        // An empty file may be replaced, and then the flag's own.
        project.write("out", "");
        for _ in 0..2 {
            assert!(project.run(flags).code < 2, "{flags:?}");
            assert!(project.path("out").metadata().unwrap().len() > 0);
        }
    }
}

#[cfg(unix)]
#[test]
fn nor_is_one_behind_a_link() {
    let project = Project::new(&[("A.java", LEAK)]);
    std::os::unix::fs::symlink("A.java", project.path("out")).unwrap();
    project.run(&["check", "--write-baseline=out"]).exits(2);
    assert_eq!(fs::read_to_string(project.path("A.java")).unwrap(), LEAK);
}

#[test]
fn a_saved_review_replaces_only_another() {
    let repository = Repository::with_branch(&[], &[("A.java", LEAK)]);
    let save = |file| {
        Run::of(review(repository.path()).args([
            "--base=main",
            "--validate=analysis",
            "--save",
            file,
        ]))
    };
    save("A.java").exits(2).says("is not a review");
    assert_eq!(repository.git(&["status", "--porcelain"]), "");
    save("review.json").exits(1);
    save("review.json").exits(1);
}

#[test]
fn a_baseline_keeps_the_entries_that_its_run_did_not_look_for() {
    let files = [("a/A.java", LEAK), ("a/N.java", NULL), ("b/B.java", LEAK), ("b/Gone.java", LEAK)];
    let project = Project::new(&files);
    project.write(".git/HEAD", "");
    let write = |more: &[&str]| {
        project.run(&[&["check", "--write-baseline=base.json"], more].concat()).exits(0);
        let text = fs::read_to_string(project.path("base.json")).unwrap();
        files.map(|(path, _)| text.matches(path).count())
    };
    assert_eq!(write(&["a"]), [1, 1, 0, 0]);
    assert_eq!(write(&["b"]), [1, 1, 1, 1]);

    project.write("a/A.java", LEAK_FIXED);
    project.write("a/N.java", "class N {}");
    fs::remove_file(project.path("b/Gone.java")).unwrap();
    assert_eq!(write(&["--at=b/B.java:6", "--kind=leak"]), [1, 1, 1, 1]);
    assert_eq!(write(&["a", "--kind=null"]), [1, 0, 1, 1]);
    assert_eq!(write(&["--rule=null-dereference"]), [1, 0, 1, 1]);
    project.write("b/B.java", LEAK.replace("return", "return )"));
    assert_eq!(write(&[]), [0, 0, 1, 0]);
}

#[test]
fn outside_a_repository_each_folder_keeps_its_entries_too() {
    let project = Project::new(&[("a/A.java", LEAK), ("b/N.java", NULL)]);
    project.run(&["check", "--write-baseline=base.json", "a"]).exits(0);
    project.run(&["check", "--write-baseline=base.json", "b"]).exits(0).says("kept 1");
    for folder in ["a", "b"] {
        project.run(&["check", "--baseline=base.json", folder]).exits(0);
    }
}

#[test]
fn only_our_own_leftovers_are_removed() {
    let names = [".restitch-backup.new", ".restitch-notes.new", ".restitch-.new"];
    let project = Project::new(&[("A.java", LEAK)]);
    names.iter().for_each(|name| project.write(name, "mine"));
    project.run(&["fix", "--apply", "--validate=analysis"]).exits(0);
    assert!(names.iter().all(|name| project.path(name).exists()));
}
