//! Choosing and landing patches: `--interactive`, `--commit`, the one-line formats, and build files
//! as paths.

use std::fs;
use std::path::Path;

use restitch_mock_forge::Repository;

use crate::reports::listed;
use crate::{LEAK, LEAK_FIXED, Project, Run, restitch};

const SHARP: &str = "using System.IO;\r\n\r\nclass B\r\n{\r\n    int First(string path)\r\n    {\r\n        \
    var stream = File.OpenRead(path);\r\n        return stream.ReadByte();\r\n    }\r\n}\r\n";

fn named(text: &str, name: &str) -> String {
    text.replace("class A", &format!("class {name}"))
}

/// `A` with a second method like its first.
fn doubled(text: &str) -> String {
    let method = &text[text.find("    int first").unwrap()..text.len() - 2];
    text.replace(method, &format!("{method}\n{}", method.replace("first", "second")))
}

fn fix(folder: &Path, flags: &str, input: &str) -> Run {
    let typed =
        Project::new(&[("input", input), ("gitconfig", "[user]\nname = A\nemail = a@example.com")]);
    let mut command = restitch(folder);
    command.args(["fix", "--validate=analysis"]).args(flags.split(' '));
    command.env("GIT_CONFIG_GLOBAL", typed.path("gitconfig"));
    Run::of(command.stdin(fs::File::open(typed.path("input")).unwrap()))
}

fn read(folder: &Path, path: &str) -> String {
    fs::read_to_string(folder.join(path)).unwrap()
}

#[test]
fn each_patch_is_taken_skipped_or_suppressed() {
    let (c, d) = (named(LEAK, "C"), named(LEAK, "D"));
    let project =
        Project::new(&[("A.java", LEAK), ("B.cs", SHARP), ("C.java", &c), ("D.java", &d)]);
    let folder = project.0.path();
    let run =
        fix(folder, "--interactive", "what\ny\ns\n\ns\nkept in C:\\users\nn\nq\ny\n").exits(1);
    let run = run
        .says("analysis passed, build not run")
        .says("+        try (InputStream")
        .says("want a reason");
    assert_eq!((run.stdout.as_str(), run.stderr.matches("+++ b/").count()), ("", 4));
    let comment =
        "        // restitch-ignore resource-leak: kept in C:\\ users\r\n        var stream";
    assert_eq!(read(folder, "A.java"), LEAK_FIXED);
    assert_eq!(read(folder, "B.cs"), SHARP.replace("        var stream", comment));
    assert_eq!([read(folder, "C.java"), read(folder, "D.java")], [c, d]);

    fix(folder, "-i", "").exits(1);
    fix(folder, "-i", "y\ns\nnever fails\n").exits(0);
    project.run(&["check"]).exits(0);
}

#[test]
fn each_patch_gets_a_commit_that_holds_none_of_the_users_work() {
    let files = [
        ("A.java", &*doubled(LEAK)),
        ("*.java", &named(LEAK, "C")),
        ("Mine.java", &named(LEAK, "Mine")),
    ];
    let repository =
        Repository::with_branch(&files[..if cfg!(windows) { 1 } else { 3 }], &files[2..]);
    let mine = named(LEAK, "Mine") + "// unfinished\n";
    repository.write("Mine.java", mine.as_bytes());
    repository.write("notes.txt", b"staged");
    repository.git(&["add", "notes.txt"]);

    fix(repository.path(), "--commit", "")
        .exits(2)
        .says("Mine.java was not written: it has changes");
    let subjects = repository.git(&["log", "--format=%s", "-2"]);
    let title = "Close `in` with try-with-resources";
    assert_eq!(subjects, format!("A.second: {title}\nA.first: {title}"));
    assert!(repository.git(&["log", "-1"]).contains("Checks: analysis passed, build not run"));
    assert_eq!(repository.git(&["show", "HEAD~1:A.java"]).matches("try (").count(), 1);
    assert_eq!(read(repository.path(), "A.java"), doubled(LEAK_FIXED));
    assert_eq!(repository.git(&["status", "--porcelain"]), "M Mine.java\nA  notes.txt");
    assert_eq!(read(repository.path(), "Mine.java"), mine);

    fix(Project::new(&[("A.java", LEAK)]).0.path(), "--commit", "")
        .exits(2)
        .says("needs a git repository");
}

#[cfg(unix)]
#[test]
fn a_hook_that_refuses_a_commit_stops_the_rest() {
    let repository = Repository::with_branch(&[("A.java", LEAK), ("B.cs", SHARP)], &[]);
    let hook = repository.path().join(".git/hooks/pre-commit");
    repository.write(".git/hooks/pre-commit", b"#!/bin/sh\necho not today; exit 1\n");
    fs::set_permissions(hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    fix(repository.path(), "--commit", "")
        .exits(2)
        .says("written but not committed")
        .says("not today");
    assert_eq!(repository.git(&["status", "--porcelain"]), "M A.java");
}

#[test]
fn the_diff_and_the_one_line_formats_give_the_fingerprint() {
    let project = Project::new(&[("A.java", LEAK)]);
    let print = |command, format| project.run(&[command, "--format", format]).exits(1).stdout;
    let fingerprint = listed(&project.run(&["check", "--format=json"]), &["fingerprint"]).remove(0);
    let diff = fix(project.0.path(), "--format=text", "").stdout;
    assert!(diff.contains(&format!("#   fingerprint: {fingerprint}\n")), "{diff}");
    let absolute = dunce::canonicalize(project.path("A.java")).unwrap();
    for (text, start) in [
        (print("check", "concise"), "A.java:5:26: resource-leak: ".to_owned()),
        (
            print("check", "msbuild"),
            format!("{}(5,26): warning RST002: resource-leak: ", absolute.display()),
        ),
    ] {
        assert!(
            text.starts_with(&start) && text.ends_with(&format!(", {fingerprint})\n")),
            "{text}"
        );
        assert_eq!(text.lines().count(), 1);
    }
    assert!(fix(project.0.path(), "--format=concise", "").stdout.contains("; safe patch: Close"));
}

#[test]
fn a_solution_or_a_build_file_stands_for_its_projects() {
    let project = Project::new(&[
        ("One.sln", "Project(\"{F}\") = \"One\", \"src\\One\\One.csproj\", \"{1}\"\nEndProject"),
        (
            "All.slnx",
            r#"<Solution><Project Path="src/One/One.csproj"/><Project Path="src/Two/Two.csproj"/></Solution>"#,
        ),
        ("Stale.sln", "Project(\"{F}\") = \"Gone\", \"Gone\\Gone.csproj\", \"{1}\""),
        ("src/One/One.csproj", "<Project/>"),
        ("src/One/B.cs", SHARP),
        ("src/Two/Two.csproj", "<Project/>"),
        ("src/Two/C.cs", &SHARP.replace("class B", "class C")),
        ("java/pom.xml", "<project/>"),
        ("java/src/A.java", LEAK),
    ]);
    for (path, files) in [
        ("One.sln", "src/One/B.cs"),
        ("All.slnx", "src/One/B.cs src/Two/C.cs"),
        ("src/Two/Two.csproj", "src/Two/C.cs"),
        ("java/pom.xml", "java/src/A.java"),
    ] {
        assert_eq!(
            listed(&project.run(&["check", path, "--format=json"]), &["file"]).join(" "),
            files
        );
    }
    project.run(&["check", "Stale.sln"]).exits(2).says("lists no C# project");
}
