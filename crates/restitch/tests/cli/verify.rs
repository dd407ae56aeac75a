use restitch_core::SourceFile;
use restitch_core::diff::unified;

use crate::{LEAK, LEAK_FIXED, Project, Run};

fn diff(after: &str) -> String {
    let before = SourceFile::decode("A.java", LEAK.as_bytes()).unwrap();
    unified(&before, &before.with_text(after.to_owned()))
}

fn verify(patch: &str, more: &[&str]) -> Run {
    let project = Project::new(&[("app/A.java", LEAK), ("fix.diff", patch)]);
    let run = project.run(&[&["verify", "app", "--patch=fix.diff"], more].concat());
    assert_eq!(std::fs::read_to_string(project.path("app/A.java")).unwrap(), LEAK);
    run
}

#[test]
fn a_right_patch_passes_and_names_its_finding() {
    let report =
        verify(&diff(LEAK_FIXED), &["--validate=analysis", "--format=json"]).exits(0).json();
    assert_eq!(report["verdict"]["passed"], true);
    assert_eq!(report["verdict"]["evidence"]["build"], "not run");
    assert_eq!(report["findings"][0]["file"], "app/A.java");
}

#[test]
fn a_wrong_patch_is_told_why() {
    let right = diff(LEAK_FIXED);
    for (patch, words) in [
        (diff(&LEAK.replace("read()", "read() + 0")), "is still there"),
        (diff(&format!("{LEAK}// more\n")), "removes no finding"),
        (diff(&LEAK_FIXED.replace("in.read()", "0")), "drops `in.read()`"),
        (right.clone() + "--- a/pom.xml\n+++ b/pom.xml\n@@ -1 +1 @@\n-a\n+b\n", "edits pom.xml"),
        (right.clone() + "--- a/B.java\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n", "deletes B.java"),
        (
            right + "--- /dev/null\n+++ b/test/T.java\n@@ -0,0 +1 @@\n+class T {}\n",
            "edits the tests",
        ),
    ] {
        let run = verify(&patch, &["--validate=analysis"]).exits(1);
        assert!(
            run.stdout.starts_with("not passed") && run.stdout.contains(words),
            "{}",
            run.stdout
        );
    }
    verify(&diff(LEAK_FIXED), &["--validate=analysis", "--kind=null"]).exits(1);
}

#[test]
fn the_build_has_the_last_word() {
    restitch_testkit::require!("javac");
    assert!(
        verify(&diff(LEAK_FIXED), &["--validate=build"]).exits(0).stdout.contains("build passed")
    );
    let misspelt = diff(&LEAK_FIXED.replace("try (", "Missing unused;\ntry ("));
    assert!(verify(&misspelt, &["--validate=build"]).exits(1).stdout.contains("Missing"));
    verify(&diff(LEAK_FIXED), &["--build-command=exit 1"]).exits(2).says("could not be built");
}

#[test]
fn a_long_name_hides_no_deleted_call() {
    let text = "public class A {
    public int bill(Gateway GATEWAY, boolean loud) {
        String s = null;
        if (loud) s = \"x\";
        int a = GATEWAY.charge(fee);
        int b = GATEWAY.charge(tax);
        return s.length() + a;
    }
}
";
    let text = text.replace("GATEWAY", &"gateway".repeat(10));
    let before = SourceFile::decode("A.java", text.as_bytes()).unwrap();
    let right = text.replace("s = null", "s = \"\"");
    let wrong = right.split_inclusive('\n').filter(|line| !line.contains("tax")).collect();
    let [right, wrong] = [right, wrong].map(|after| {
        let diff = unified(&before, &before.with_text(after));
        let project = Project::new(&[("A.java", &text), ("fix.diff", &diff)]);
        project.run(&["verify", "--patch=fix.diff", "--validate=analysis"])
    });
    right.exits(0);
    assert!(wrong.exits(1).stdout.contains("gatewaygate...`"));
}
