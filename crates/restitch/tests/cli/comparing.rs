//! How `review` classes findings, and which revisions it compares.

use restitch_mock_forge::Repository;
use serde_json::Value;

use crate::review::review;
use crate::{LEAK, LEAK_FIXED, Run};

const NULL: &str = "import java.util.*;

class N {
    int size(Map<String, String> names) {
        String name = null;
        return name.length();
    }
}
";

const SHARP: &str = "using System.IO;

class S
{
    int First(string path)
    {
        var stream = new FileStream(path, FileMode.Open);
        return stream.ReadByte();
    }
}
";

fn dry_run(repository: &Repository, args: &[&str]) -> Run {
    let always = ["--dry-run", "--validate=analysis", "--format=json"];
    Run::of(review(repository.path()).args(always).args(args))
}

/// The places of the introduced, the fixed and the pre-existing findings.
fn classes(run: Run) -> [String; 3] {
    let document = run.json();
    let place = |it: &Value| format!("{}:{}", it["file"].as_str().unwrap(), it["line"]);
    let list =
        |name| Vec::from_iter(document[name].as_array().unwrap().iter().map(place)).join(" ");
    let classes = ["findings", "fixed", "preexisting"].map(list);
    run.exits(i32::from(!classes[0].is_empty()));
    classes
}

fn classes_of(base: &[(&str, &str)], changed: &[(&str, &str)]) -> [String; 3] {
    classes(dry_run(&Repository::with_branch(base, changed), &["--base=main"]))
}

#[test]
fn findings_are_introduced_fixed_or_were_there() {
    let classes = classes_of(
        &[("A.java", LEAK), ("N.java", NULL)],
        &[("A.java", LEAK_FIXED), ("S.cs", SHARP)],
    );
    assert_eq!(classes, ["S.cs:7", "A.java:5", "N.java:6"]);
}

#[test]
fn moving_indenting_and_renaming_introduce_nothing() {
    let edits = [
        ("A.java", LEAK, format!("// a\n// b\n{LEAK}"), "A.java:7"),
        ("A.java", LEAK, LEAK.replace("    ", "\t").replace('\n', "\r\n"), "A.java:5"),
        ("A.java", LEAK, LEAK.replace("first", "head"), "A.java:5"),
        ("N.java", NULL, NULL.replace("name ", "title ").replace("name.", "title."), "N.java:6"),
        ("A.java", LEAK, LEAK.replace("file", "source"), "A.java:5"),
        ("S.cs", SHARP, SHARP.replace("stream", "input"), "S.cs:7"),
        ("S.cs", SHARP, SHARP.replace("FileMode.Open", "FileMode.OpenOrCreate"), "S.cs:7"),
    ];
    for (path, before, after, place) in edits {
        assert_eq!(classes_of(&[(path, before)], &[(path, &after)]), ["", "", place], "{after}");
    }
}

#[test]
fn another_fault_in_the_place_of_an_old_one_is_introduced() {
    let java =
        NULL.replace("name = null", "key = names.isEmpty() ? null : \"\"").replace("name.", "key.");
    assert_eq!(classes_of(&[("N.java", NULL)], &[("N.java", &java)]), ["N.java:6", "N.java:6", ""]);
    let sharp = SHARP
        .replace("FileStream(path, FileMode.Open)", "StreamReader(path)")
        .replace("ReadByte", "Read");
    assert_eq!(classes_of(&[("S.cs", SHARP)], &[("S.cs", &sharp)]), ["S.cs:7", "S.cs:7", ""]);
}

#[test]
fn a_finding_follows_its_file_and_its_method_elsewhere() {
    let repository = Repository::with_branch(&[("A.java", LEAK), ("S.cs", SHARP)], &[]);
    repository.git(&["rm", "--quiet", "A.java"]);
    repository.commit(&[
        ("io/B.java", &LEAK.replace("class A", "class B").replace("(file);", "(file); // opens")),
        ("S.cs", "class S { }"),
        ("T.cs", &SHARP.replace("class S", "class T")),
    ]);
    assert_eq!(classes(dry_run(&repository, &["--base=main"])), ["", "", "T.cs:7 io/B.java:5"]);
}

#[test]
fn a_class_may_be_restyled_as_it_moves_to_a_file_of_its_own() {
    let nested = LEAK.replace("class A {", "class Outer { static class A { File file;") + "}";
    let own = LEAK.replace("class A {", "class A { File file;").replace("(file);", "(this.file);");
    let classes = classes_of(
        &[("Outer.java", &nested)],
        &[("Outer.java", "class Outer {}"), ("A.java", &own)],
    );
    assert_eq!(classes, ["", "", "A.java:5"]);

    let other = own.replace("class A", "class B");
    let classes = classes_of(&[("A.java", LEAK)], &[("A.java", LEAK_FIXED), ("B.java", &other)]);
    assert_eq!(classes, ["B.java:5", "A.java:5", ""]);
}

#[test]
fn of_two_like_findings_the_new_one_is_introduced() {
    let method =
        |name| LEAK.split_once("{\n").unwrap().1.replace("first", name).replace("\n}\n", "\n");
    let both = LEAK.replace(
        "class A {\n",
        &format!("class A {{\n{}", method("copy").replace("in.read()", "in.read() + 1")),
    );
    let [introduced, fixed, preexisting] = classes_of(&[("A.java", LEAK)], &[("A.java", &both)]);
    assert_eq!([introduced, fixed, preexisting], ["A.java:5", "", "A.java:9"]);
}

#[test]
fn a_change_in_a_callee_introduces_and_fixes_findings_in_its_callers() {
    let callee = |value| {
        format!(
            "class Names {{\n    static String find() {{\n        return {value};\n    }}\n}}\n"
        )
    };
    let caller = "class Use {\n    int size() {\n        return Names.find().length();\n    }\n}\n";
    let (sound, broken) = (callee("\"\""), callee("null"));
    let change =
        |from, to| classes_of(&[("Use.java", caller), ("Names.java", from)], &[("Names.java", to)]);
    assert_eq!(change(&sound, &broken), ["Use.java:3", "", ""]);
    assert_eq!(change(&broken, &sound), ["", "Use.java:3", ""]);
}

#[test]
fn a_finding_in_a_file_that_no_longer_parses_is_not_fixed() {
    let broken = LEAK.replace("in.read();", "in.read(;");
    assert_eq!(
        classes_of(&[("A.java", LEAK), ("B.java", "class B {}")], &[("A.java", &broken)]),
        ["", "", ""]
    );
}

#[test]
fn a_finding_from_outside_is_introduced_if_the_branch_wrote_its_line() {
    let file = |value| {
        format!("class A {{\n    int a() {{ return 1; }}\n    int b() {{ return {value}; }}\n}}\n")
    };
    let repository = Repository::with_branch(&[("A.java", &file(2))], &[("A.java", &file(3))]);
    let run = dry_run(&repository, &["--base=main", "--at=A.java:2", "--at=A.java:3"]);
    assert_eq!(classes(run), ["A.java:3", "", "A.java:2"]);
}

#[test]
fn what_the_base_gained_since_is_not_the_doing_of_the_branch() {
    let repository = Repository::with_branch(&[("A.java", LEAK)], &[("B.java", "class B {}")]);
    repository.git(&["checkout", "--quiet", "main"]);
    repository.commit(&[("A.java", LEAK_FIXED)]);
    assert_eq!(
        classes(dry_run(&repository, &["--base=main", "--head=feature"])),
        ["", "", "A.java:5"]
    );
}

#[test]
fn only_committed_or_staged_code_is_reviewed() {
    let repository = Repository::with_branch(&[("A.java", LEAK)], &[]);
    repository.write("N.java", NULL.as_bytes());
    repository.git(&["add", "N.java"]);
    repository.write("N.java", b"class N {}");
    let committed = dry_run(&repository, &["--base=main"]).says("uncommitted changes");
    assert_eq!(classes(committed), ["", "", "A.java:5"]);
    assert_eq!(classes(dry_run(&repository, &["--staged"])), ["N.java:6", "", "A.java:5"]);

    repository.git(&["checkout", "--quiet", "--orphan", "first"]);
    assert_eq!(classes(dry_run(&repository, &["--staged"])), ["A.java:5 N.java:6", "", ""]);
}

#[test]
fn a_missing_base_is_explained() {
    let repository = Repository::with_branch(&[("A.java", LEAK)], &[("B.java", "class B {}")]);
    dry_run(&repository, &[]).exits(2).says("give --base REV");
    dry_run(&repository, &["--base=nowhere"]).exits(2).says("lacks the revision nowhere");

    let clone = restitch_testkit::project(&[]);
    let (from, to) = (repository.path().to_str().unwrap(), clone.path().to_str().unwrap());
    Run::of(review(clone.path()).arg("--base=main")).exits(2).says("not in a git repository");
    repository.git(&[
        "clone",
        "--quiet",
        "--no-local",
        "--depth=1",
        "--no-single-branch",
        from,
        to,
    ]);
    let in_clone = || review(clone.path());
    Run::of(in_clone().arg("--base=main")).exits(2).says("shallow").says("git fetch --unshallow");
    Run::of(in_clone().arg("--base=main").env("GITLAB_CI", "true")).exits(2).says("GIT_DEPTH: 0");
}
