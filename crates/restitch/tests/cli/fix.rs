use std::fs;
use std::process::Command;

use restitch_core::Encoding;

use crate::{LEAK, LEAK_FIXED, Project};

const APPLY: [&str; 3] = ["fix", "--apply", "--validate=analysis"];

/// A null that only a patch for review can mend, before a leak that a safe one does.
const BOTH: &str = "import java.io.*;

class B {
    int size(File folder) throws IOException {
        int count = folder.list().length;
        InputStream in = new FileInputStream(folder);
        return in.read() + count;
    }
}
";

/// Two leaks in each of `methods` methods: each second patch must wait a round.
fn many_leaks(methods: usize) -> String {
    let method = |index| {
        format!(
            "
    int sum{index}(File one, File two) throws IOException {{
        InputStream first = new FileInputStream(one);
        int sum = first.read();
        InputStream second = new FileInputStream(two);
        return sum + second.read();
    }}
"
        )
    };
    format!("import java.io.*;\n\nclass M {{{}}}\n", (0..methods).map(method).collect::<String>())
}

fn read(project: &Project, path: &str) -> String {
    fs::read_to_string(project.path(path)).unwrap()
}

pub(crate) fn git_apply(project: &Project, diff: &[u8]) {
    project.write("all.diff", diff);
    let mut git = Command::new("git");
    let done = git
        .args(["-c", "core.autocrlf=false", "apply", "all.diff"])
        .current_dir(project.0.path())
        .output();
    assert!(done.as_ref().unwrap().status.success(), "{done:?}");
}

#[test]
fn the_diff_and_apply_keep_every_encoding_and_ending() {
    restitch_testkit::require!("git");
    let (printed, applied, mut expected) = (Project::new(&[]), Project::new(&[]), Vec::new());
    use Encoding::*;
    for encoding in [Utf8, Utf8WithMark, Windows1252, Utf16Le] {
        for (folder, ending) in [("é lf", "\n"), ("crlf", "\r\n")] {
            let name = format!("{encoding:?}{}", ending.len());
            let stored = |text: &str| {
                let text = text.replace("class A", &format!("/* ü */ class {name}"));
                encoding.encode(&text.trim_end().replace('\n', ending)).unwrap()
            };
            let path = format!("{folder}/{name}.java");
            printed.write(&path, stored(LEAK));
            applied.write(&path, stored(LEAK));
            expected.push((path, stored(LEAK_FIXED)));
        }
    }
    git_apply(&printed, &printed.run(&["fix", "--validate=analysis"]).exits(1).bytes);
    applied.run(&APPLY).exits(0).says("Wrote the patches for 8 findings");
    for (path, bytes) in expected {
        assert_eq!(fs::read(printed.path(&path)).unwrap(), bytes, "{path}");
        assert_eq!(fs::read(applied.path(&path)).unwrap(), bytes, "{path}");
    }
    assert_eq!(applied.run(&APPLY).exits(0).stdout, "");
}

#[test]
fn patches_that_overlap_wait_a_round_and_each_diff_applies_alone() {
    restitch_testkit::require!("git");
    let project = Project::new(&[("M.java", &many_leaks(3))]);
    let run = |jobs| project.run(&["fix", "--validate=analysis", "--format=json", jobs]).exits(1);
    assert_eq!(run("-j1").stdout, run("-j7").stdout);
    let report = run("-j2").json();
    git_apply(&project, report["findings"][3]["fix"]["diff"].as_str().unwrap().as_bytes());
    project.run(&["check"]).says("4 findings");
    project.run(&APPLY).exits(0);
    assert_eq!(read(&project, "M.java").matches("try (").count(), 6);
}

#[test]
fn only_safe_patches_are_written_unless_more_is_accepted() {
    let project = Project::new(&[("B.java", BOTH)]);
    let diff = project.run(&APPLY).exits(1).says("1 safe, 1 to review").stdout;
    assert!(diff.contains("#   safe: ") && diff.contains("#   review: "), "{diff}");
    assert!(read(&project, "B.java").contains("int count = folder.list().length;\n        try ("));
    project.run(&["check"]).exits(1).says("1 finding (1 null)");
    project.run(&["fix", "--apply", "--validate=analysis", "--accept=review"]).exits(0);
    project.run(&["check"]).exits(0);
}

#[cfg(unix)]
mod with_a_shell {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    /// Runs `fix` with these commands, in which `$LOG` and `$PROJECT` name paths outside the copy.
    fn fix(project: &Project, build: &str, test: &str, more: &[&str]) -> (crate::Run, usize) {
        let log = Project::new(&[("log", "")]);
        let mut command = crate::restitch(project.0.path());
        command.env("LOG", log.path("log")).env("PROJECT", project.0.path());
        command.args(["fix", "--format=json", "--build-command", build, "--test-command", test]);
        (crate::Run::of(command.args(more)), read(&log, "log").lines().count())
    }

    #[test]
    fn good_patches_cost_one_run_beyond_the_baseline() {
        restitch_testkit::require!("javac");
        let project = Project::new(&[("M.java", &many_leaks(3)), ("B.java", BOTH)]);
        let (run, test_runs) = fix(&project, "javac -d out *.java", "echo >> \"$LOG\"", &[]);
        for finding in run.exits(1).json()["findings"].as_array().unwrap() {
            let evidence = &finding["fix"]["evidence"];
            assert!(
                ["analysis", "build", "tests"].iter().all(|check| evidence[check] == "passed"),
                "{finding}"
            );
        }
        assert_eq!(test_runs, 2);
    }

    #[test]
    fn a_patch_that_fails_a_test_is_declined_and_the_rest_are_written() {
        restitch_testkit::require!("javac");
        let project = Project::new(&[("A.java", LEAK), ("M.java", &many_leaks(1))]);
        let test = "! grep -qE 'try \\(InputStream second|second.close' M.java";
        let report = fix(&project, "javac -d out *.java", test, &["--apply"]).0.exits(1).json();
        let findings = report["findings"].as_array().unwrap();
        let applied: Vec<_> = findings.iter().map(|it| it["fix"]["applied"] == true).collect();
        assert_eq!(applied, [true, true, false]);
        assert!(findings[2]["declined"].as_str().unwrap().contains("rejected"));
        assert_eq!(read(&project, "A.java"), LEAK_FIXED);
    }

    #[test]
    fn nothing_unbuilt_is_written() {
        let project = Project::new(&[("A.java", LEAK), ("B.java", BOTH)]);
        let run =
            fix(&project, "false", "true", &["--apply"]).0.exits(1).says("could not be built");
        assert!(!run.stderr.contains("--accept review also writes"), "{}", run.stderr);
        assert_eq!(run.json()["findings"][0]["fix"]["evidence"]["build"], "not run");
        assert_eq!(read(&project, "A.java"), LEAK);
    }

    #[test]
    fn a_file_that_changed_meanwhile_is_left_alone() {
        restitch_testkit::require!("javac");
        let project = Project::new(&[("A.java", LEAK), ("M.java", &many_leaks(1))]);
        let edit = "echo '// mine' > \"$PROJECT/A.java\"";
        fix(&project, "javac -d out *.java", edit, &["--apply"])
            .0
            .exits(2)
            .says("changed while restitch ran");
        assert_eq!(read(&project, "A.java"), "// mine\n");
        assert!(read(&project, "M.java").contains("try ("));
    }

    #[test]
    fn modes_survive_and_read_only_files_and_links_are_left() {
        let project = Project::new(&[
            ("in/A.java", LEAK),
            ("in/M.java", &many_leaks(1)),
            ("out/B.java", BOTH),
        ]);
        let set_mode = |path, mode| {
            fs::set_permissions(project.path(path), fs::Permissions::from_mode(mode)).unwrap()
        };
        set_mode("in/A.java", 0o750);
        set_mode("in/M.java", 0o444);
        symlink("../out/B.java", project.path("in/B.java")).unwrap();
        symlink("..", project.path("in/loop")).unwrap();
        let run = project.run(&["fix", "--apply", "--validate=analysis", "in"]).exits(2);
        run.says("in/M.java was not written: it is read-only")
            .says("skipped in/B.java: it is a symbolic link");
        assert_eq!([read(&project, "in/A.java"), read(&project, "out/B.java")], [LEAK_FIXED, BOTH]);
        assert_eq!(
            fs::metadata(project.path("in/A.java")).unwrap().permissions().mode() & 0o777,
            0o750
        );
        assert_eq!(fs::read_dir(project.path("in")).unwrap().count(), 4);
    }
}

#[test]
fn the_readmes_commands_work_on_the_examples() {
    restitch_testkit::require!("mvn", "dotnet");
    for (name, tests) in [("java", "passed"), ("csharp", "not run")] {
        let project = Project(restitch_testkit::example(name));
        let report =
            project.run(&["fix", "--format=json", "--apply", "--accept=review"]).exits(0).json();
        assert!(report["findings"].as_array().unwrap().len() >= 3);
        for finding in report["findings"].as_array().unwrap() {
            let evidence = &finding["fix"]["evidence"];
            assert_eq!([&evidence["build"], &evidence["tests"]], ["passed", tests], "{finding}");
        }
        project.run(&["check"]).exits(0);
    }
}
