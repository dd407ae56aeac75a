use crate::Project;

const SOUND: (&str, &str) = ("A.java", "class A { int one() { return 1; } }\n");

#[test]
fn a_run_that_read_nothing_fails() {
    let project = Project::new(&[("notes.txt", ""), (".gitignore", "out/\n"), ("out/A.java", "")]);
    project.run(&["check"]).exits(2).says("found no .java or .cs file");
    project.run(&["check", "missing"]).exits(2).says("cannot open missing");
    project.run(&["fix", "notes.txt"]).exits(2).says("neither a folder, a .java");
    project.write("B.java", b"\0\x01\x02");
    project.write("C.cs", "}}} not ( code");
    project
        .run(&["check"])
        .exits(2)
        .says("B.java: it holds NUL")
        .says("C.cs: line 1 cannot be parsed");
}

#[test]
fn one_bad_file_costs_that_file() {
    let project = Project::new(&[SOUND, ("B.java", "\0"), ("C.java", "class C {\n void m( {\n")]);
    project.write("Deep.java", format!("class Deep {{ int x = {}1; }}", "(".repeat(100_000)));
    let report = project.run(&["check", "--format=json"]).exits(0).says("skipped B.java").json();
    let skipped: Vec<_> =
        report["skipped"].as_array().unwrap().iter().map(|it| &it["file"]).collect();
    assert_eq!(skipped, ["B.java", "C.java", "Deep.java"]);
}

#[test]
fn a_bad_configuration_is_named() {
    let project = Project::new(&[SOUND, ("sub/facts.toml", "version = 1\nlanguage = 'cobol'")]);
    for (config, words) in [
        ("model-url = 'http://localhost'", "unknown field `model-url`"),
        ("kinds = ['nul']", "unknown variant `nul`"),
        ("version = 2\nnew-key = 1", "upgrade restitch"),
        ("exclude = [", "restitch.toml"),
        ("exclude = ['{a']", "bad `exclude`"),
        ("library = ['none.toml']", "none.toml, which cannot be opened"),
        ("library = ['..']", "lies outside"),
        ("library = ['sub/facts.toml']", "sub/facts.toml"),
        ("baseline = 'A.java'", "it is no baseline"),
    ] {
        project.write("restitch.toml", config);
        project.run(&["check"]).exits(2).says(words);
    }
}

#[test]
fn a_misspelt_selection_is_no_clean_run() {
    let project = Project::new(&[SOUND]);
    project.run(&["check", "--rule=resource-leek"]).exits(2).says("but there is `resource-leak`");
    project.run(&["check", "--kind=nul"]).exits(2).says("possible values");
    project.run(&["rules", "leak"]).exits(2).says("but there is `--kind leak`");
    project.run(&["rules", "xyz"]).exits(2).says("no rule `xyz`; `restitch rules` lists them");
    project.run(&["check", "--only=abc"]).exits(0).says("no finding has the fingerprint abc");
}

#[test]
fn a_patch_that_cannot_be_applied_fails_the_run() {
    let stale = "--- a/A.java\n+++ b/A.java\n@@ -1 +1 @@\n-class B {}\n+class C {}\n";
    let project = Project::new(&[SOUND, ("stale.diff", stale), ("empty.diff", "")]);
    project.write("other.diff", stale.replace("A.java", "Z.java"));
    for (patch, words) in [
        ("none.diff", "cannot use the patch none.diff"),
        ("empty.diff", "holds no unified diff"),
        ("stale.diff", "does not match A.java"),
        ("other.diff", "Z.java is not among the sources"),
    ] {
        project.run(&["verify", "--patch", patch]).exits(2).says(words);
    }
}
