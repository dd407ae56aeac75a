//! `kb mine` for bugs, and what a kill, a full disk or a second run does to the base.

use restitch_testkit::require;
use serde_json::{Value, json};

use crate::model::run;
use crate::{LEAK, LEAK_FIXED, Project};

/// Commits each version of `shop/FILE` in turn.
fn commit(project: &Project, file: &str, versions: &[impl AsRef<str>]) {
    let user =
        ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"];
    for text in versions {
        project.write(&format!("shop/{file}"), text.as_ref());
        for command in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Edit"]] {
            restitch_git::Git::at(&project.path("shop")).run(&[&user, command].concat()).unwrap();
        }
    }
}

fn exported(project: &Project, base: &str) -> Vec<Value> {
    let lines = run(project, &format!("kb export --kb {base}")).exits(0).stdout;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_mined_fix_is_the_first_hint_unless_it_is_a_third_partys() {
    require!("git");
    let project = Project::new(&[("src/A.java", LEAK)]);
    let versions = [LEAK, LEAK_FIXED].map(|code| code.replace("read()", "read() + 41"));
    commit(&project, "A.java", &versions);
    let closer = json!({
        "format": 1, "language": "java", "kind": "leak", "rule": "RESOURCE_LEAK", "project": "zoo",
        "origin": "1", "message": "", "after": "int closer;",
        "before": &LEAK[LEAK.find("int first").unwrap()..LEAK.len() - 2],
    });
    project.write("zoo.jsonl", closer.to_string());
    run(&project, "kb import zoo.jsonl --kb kb").exits(0);
    let is_mined_first = |flags: &str| {
        run(&project, &format!("kb mine shop --kb kb {flags}")).exits(0).says("1 fixed");
        let prompt = run(&project, "prompt src --kb kb").exits(0).stdout;
        prompt.find("+ 41").unwrap() < prompt.find("int closer").unwrap()
    };
    assert!(!is_mined_first("--third-party") && is_mined_first(""));
    let counts = run(&project, "kb mine shop --kb kb --kind null,leak,race --format json").json();
    let row = &counts["repositories"][0];
    assert_eq!(
        json!([row["bugs"]["known_commits"], row["bugs"]["new_commits"], row["perf"]]),
        json!([1, 0, null])
    );
}

#[test]
fn an_exported_report_is_placed_where_its_finding_was() {
    require!("git");
    let project = Project::new(&[("A.java", LEAK)]);
    commit(&project, "A.java", &[LEAK, LEAK_FIXED]);
    run(&project, "kb mine shop --kb kb").exits(0);
    run(&project, "kb export --kb kb --format inferredbugs").exits(2).says("--output");
    run(&project, "kb export --kb kb --format inferredbugs --output out").exits(0).says("Wrote 1");
    assert_eq!(run(&project, "kb export --kb kb --kind null").exits(0).stdout, "");
    std::fs::remove_dir_all(project.path("shop")).unwrap();
    let flags = "--report out/java/shop/1/bug.json --validate analysis --apply";
    run(&project, &format!("fix {flags}")).exits(0);
    assert_eq!(std::fs::read_to_string(project.path("A.java")).unwrap(), LEAK_FIXED);
}

#[test]
fn roslyn_builds_each_commit_of_a_bare_repository() {
    require!("git", "dotnet");
    let code = "using System.IO;\npublic class A {\n  public string First(string path) {\n    \
        var reader = new StreamReader(path);\n    return reader.ReadLine();\n  }\n}\n";
    let build = "<Project Sdk=\"Microsoft.NET.Sdk\"><PropertyGroup>\
        <TargetFramework>net10.0</TargetFramework></PropertyGroup></Project>";
    let project = Project::new(&[("shop/A.csproj", build)]);
    commit(&project, "A.cs", &[code, &code.replace("var ", "using var ")]);
    restitch_git::Git::at(&project.path(""))
        .run(&["clone", "-q", "--bare", "shop", "shop.git"])
        .unwrap();
    run(&project, "kb mine shop.git --analyzer roslyn --kb kb").exits(0).says("1 fixed");
    let fix = &exported(&project, "kb")[0];
    assert_eq!(
        json!([fix["rule"], fix["project"], fix["provenance"]["line"]]),
        json!(["CA2000", "shop", 4])
    );
}

#[test]
fn an_analyzer_that_reads_no_commit_is_an_error() {
    require!("git");
    let project = Project::new(&[]);
    commit(&project, "A.java", &[LEAK, LEAK_FIXED]);
    run(&project, "kb mine shop --analyzer roslyn --kb kb").exits(2).says("it reads C#");
}

#[cfg(unix)]
mod faults {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;
    use std::process::{Command, Stdio};
    use std::{env, fs};

    use super::*;
    use crate::{Run, restitch};

    /// More commits than one batch, with a fix in every other; `whole` is what mining them gives.
    fn long_history() -> (Project, Vec<Value>) {
        let project = Project::new(&[]);
        let numbered =
            |n| [LEAK, LEAK_FIXED].map(|it| it.replace("read()", &format!("read() + {n}")));
        commit(&project, "A.java", &(0..30).flat_map(numbered).collect::<Vec<_>>());
        run(&project, "kb mine shop --kb whole").exits(0);
        let whole = exported(&project, "whole");
        assert_eq!(whole.len(), 30);
        (project, whole)
    }

    /// As on a disk with room for `bytes` in any one file.
    fn run_on_full_disk(project: &Project, bytes: u64, args: &str) -> Run {
        let line = format!("trap '' XFSZ; ulimit -f {}; exec \"$0\" {args}", bytes / 512);
        let mut shell = Command::new("sh");
        Run::of(
            shell.args(["-c", &line, env!("CARGO_BIN_EXE_restitch")]).current_dir(project.path("")),
        )
    }

    /// Distinct fixes of a page each, which outgrow SQLite's cache and so reach the file early.
    fn many_lines() -> String {
        let line = |n| {
            let before = format!("int f() {{ return {n}; }}");
            json!({
                "format": 1, "language": "java", "kind": "null", "rule": "r", "project": "zoo",
                "origin": "1", "message": "m".repeat(20_000), "before": before, "after": "",
            })
        };
        (0..200).map(|n| format!("{}\n", line(n))).collect()
    }

    #[test]
    fn mining_goes_on_after_a_kill_or_a_full_disk_and_beside_another_run() {
        require!("git");
        let (project, whole) = long_history();
        // This git kills its caller when that asks for the 55th commit's files.
        let git = "#!/bin/sh\ncase $1 in cat-file) echo >>../calls\n\
            [ $(wc -l <../calls) = 56 ] && kill -9 $PPID;; esac\nPATH=${PATH#*:} exec git \"$@\"\n";
        project.write("bin/git", git);
        fs::set_permissions(project.path("bin/git"), fs::Permissions::from_mode(0o755)).unwrap();
        let path = format!("{}:{}", project.path("bin").display(), env::var("PATH").unwrap());
        let mine = |base| {
            let mut command = restitch(&project.path(""));
            command.args(["kb", "mine", "shop", "-q", "--kb", base]);
            command
        };
        assert_eq!(mine("killed").env("PATH", path).status().unwrap().code(), None);
        let kept = exported(&project, "killed");
        assert!((25..30).contains(&kept.len()) && whole.starts_with(&kept), "{}", kept.len());
        let resumed = run(&project, "kb mine shop --kb killed --format json").exits(0).json();
        assert!(resumed["repositories"][0]["bugs"]["new_commits"].as_u64().unwrap() < 10);
        assert_eq!(exported(&project, "killed"), whole);

        run(&project, "kb mine shop --rev HEAD~50 --kb full").exits(0);
        let size = fs::metadata(project.path("full")).unwrap().len();
        run_on_full_disk(&project, size, "kb mine shop --kb full").exits(2).says("free some space");
        let kept = exported(&project, "full");
        assert!((5..30).contains(&kept.len()) && whole.starts_with(&kept), "{}", kept.len());
        run(&project, "kb mine shop --kb full").exits(0);
        assert_eq!(exported(&project, "full"), whole);

        let both = [(); 2].map(|()| mine("shared").spawn().unwrap());
        assert!(both.map(|mut child| child.wait().unwrap().success()) == [true; 2]);
        assert_eq!(exported(&project, "shared"), whole);
    }

    #[test]
    fn an_import_that_is_killed_or_fills_the_disk_leaves_the_base_as_it_was() {
        let lines = many_lines();
        let project =
            Project::new(&[("one.jsonl", lines.lines().next().unwrap()), ("all.jsonl", &lines)]);
        run(&project, "kb import one.jsonl --kb kb").exits(0);
        let (before, size) =
            (exported(&project, "kb"), || fs::metadata(project.path("kb")).unwrap().len());
        let old_size = size();
        run_on_full_disk(&project, 2 * old_size, "kb import all.jsonl --kb kb")
            .exits(2)
            .says("free some space");
        assert_eq!(exported(&project, "kb"), before);

        // Once the pipe has taken all lines the import is far along, and still waits for their end.
        std::os::unix::fs::symlink("/dev/stdin", project.path("piped.jsonl")).unwrap();
        let mut import = restitch(&project.path(""));
        import.args(["kb", "import", "piped.jsonl", "--kb", "kb"]).stdin(Stdio::piped());
        let mut import = import.spawn().unwrap();
        import.stdin.as_mut().unwrap().write_all(lines.as_bytes()).unwrap();
        import.kill().unwrap();
        import.wait().unwrap();
        assert!(size() > old_size, "the kill came before any write");
        assert_eq!(exported(&project, "kb"), before);
        run(&project, "kb import all.jsonl --kb kb").exits(0).says("Added 199");
    }
}
