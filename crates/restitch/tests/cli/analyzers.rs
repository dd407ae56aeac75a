//! `--analyzer`: with the real SpotBugs and Roslyn, and with stand-ins for Infer and InferSharp
//! that keep to their documented command lines and outputs.

use restitch_testkit::{example, require};
use serde_json::Value;

use crate::Project;
use crate::reports::listed;

/// Fixes the findings of `rule`, which `tool` must confirm, and gives the diff of the first.
fn fixed_and_confirmed(project: &Project, tool: &str, rule: &str) -> String {
    let args = [
        "fix",
        "--analyzer",
        tool,
        "--rule",
        rule,
        "--validate",
        "analysis",
        "--apply",
        "--format",
        "json",
    ];
    let run = project.run(&args).exits(0);
    let fix = &run.json()["findings"][0]["fix"];
    assert_eq!(fix["evidence"]["analysis"], "passed");
    let confirmation = Value::from(format!("{tool} no longer reports it"));
    assert!(fix["evidence"]["notes"].as_array().unwrap().contains(&confirmation), "{fix}");
    fix["diff"].as_str().unwrap().to_owned()
}

#[test]
fn spotbugs_finds_and_confirms_in_the_maven_example() {
    require!("mvn", "javac");
    let project = Project(example("java"));
    let diff = fixed_and_confirmed(&project, "SpotBugs", "OS_OPEN_STREAM");
    assert!(diff.contains("try (InputStream in = new FileInputStream(file))"), "{diff}");
    assert!(!project.path("target").exists());
}

#[test]
fn spotbugs_reads_classes_built_without_maven() {
    require!("mvn", "javac");
    let code = "class A { int f(String s) { if (s == null) { System.out.println(); }\n return s.length(); } }";
    let run = Project::new(&[("A.java", code)]).run(&[
        "check",
        "--analyzer",
        "spotbugs",
        "--format",
        "json",
    ]);
    assert_eq!(listed(&run.exits(1), &["rule", "line", "column"]), ["NP_NULL_ON_SOME_PATH 2 9"]);
}

#[test]
fn roslyn_finds_and_confirms_in_the_dotnet_example() {
    require!("dotnet");
    let project = Project(example("csharp"));
    let diff = fixed_and_confirmed(&project, "Roslyn", "CA2000");
    assert!(diff.contains("using var reader = new StreamReader(path);"), "{diff}");
    assert!(!project.path("Timesheets/obj").exists());
}

#[test]
fn an_analyzer_for_another_language_is_an_error() {
    let project = Project::new(&[("A.java", "class A {}")]);
    project
        .run(&["check", "--analyzer", "roslyn"])
        .exits(2)
        .says("it reads C#, and there is none here");
}

#[cfg(unix)]
mod stand_ins {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::{Run, restitch};

    /// Reports a null at each line with `.size` that no `!= null` guards, and a race at `racy`.
    const INFER: &str = r#"#!/bin/sh
[ "$1" = run ] || exit 1
while [ "$1" != -- ]; do
    case $1 in --results-dir) out=$2;; --force-integration) [ "$2" = javac ] || exit 1;; esac
    shift
done
shift
"$@" || exit 3
mkdir -p "$out"
if grep -q idle Cart.java; then
    echo 'Nothing to compile. Try cleaning the build first.' >&2
    echo '[]' >"$out/report.json"
    exit 0
fi
awk 'function report(type) {
    printf "%s{\"bug_type\":\"%s\",\"file\":\"Cart.java\",\"line\":%d,\"column\":-1,", comma, type, NR
    printf "\"qualifier\":\"object `item` could be null\"}"; comma = ","
}
BEGIN { printf "[" }
/\.size/ && !/!= null/ { report("NULLPTR_DEREFERENCE") }
/racy/ { report("THREAD_SAFETY_VIOLATION") }
END { print "]" }' Cart.java >"$out/report.json"
"#;

    /// Like the real one, it moves to its own folder and writes there.
    const INFERSHARP: &str = r#"#!/bin/sh
cd "$(dirname "$0")"
[ -f "$1/App.dll" ] && [ -f "$1/App.pdb" ] && [ ! -f idle ] || exit 0
mkdir -p infer-out
printf %s '[{"bug_type": "PULSE_RESOURCE_LEAK", "file": "C:\\ci\\Cart.cs", "line": 2}]' >infer-out/report.json
"#;

    const RETURN: &str = "        return item.size;";

    fn cart() -> Project {
        let code = format!("class Cart {{\n    int count(Item item) {{\n{RETURN}\n    }}\n}}\n");
        Project::new(&[("Cart.java", &code), ("Item.java", "class Item { int size; }")])
    }

    /// A folder with these scripts.
    fn tools(scripts: &[(&str, &str)]) -> Project {
        let folder = Project::new(scripts);
        for (name, _) in scripts {
            fs::set_permissions(folder.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        folder
    }

    fn run_with(tools: &Project, project: &Project, args: &[&str]) -> Run {
        let path = format!("{}:{}", tools.path("").display(), std::env::var("PATH").unwrap());
        Run::of(restitch(&project.path("")).env("PATH", path).args(args))
    }

    #[test]
    fn infer_decides_whether_a_patch_mends_its_finding() {
        let (tools, project) = (tools(&[("infer", INFER), ("javac", "#!/bin/sh\n")]), cart());
        let guarded = "return item != null ? item.size : 0;";
        for (code, verdict) in [
            (guarded.to_owned(), "passed\n"),
            // A right patch that the stand-in does not understand, so only Infer can refuse it.
            (
                "return item == null ? 0 : item.size;".to_owned(),
                "not passed: Infer still reports NULLPTR_DEREFERENCE",
            ),
            (format!("{guarded} // racy"), "not passed: Infer now reports THREAD_SAFETY_VIOLATION"),
            (format!("{guarded} // idle"), "not passed: Infer did not analyse the patched code"),
        ] {
            let hunk = format!(
                "@@ -2,3 +2,3 @@\n     int count(Item item) {{\n-{RETURN}\n+        {code}\n     }}\n"
            );
            project.write("fix.diff", format!("--- a/Cart.java\n+++ b/Cart.java\n{hunk}"));
            let args =
                ["verify", "--patch", "fix.diff", "--analyzer", "infer", "--validate", "analysis"];
            let run = run_with(&tools, &project, &args).exits(i32::from(code != guarded));
            assert!(run.stdout.starts_with(verdict), "{}", run.stdout);
        }
    }

    #[test]
    fn an_idle_or_failed_infer_is_no_clean_result() {
        let (project, check) = (cart(), ["check", "--analyzer", "infer"]);
        let failing = tools(&[
            ("infer", INFER),
            ("javac", "#!/bin/sh\necho 'Cart.java:1: error: no'; exit 1\n"),
        ]);
        run_with(&failing, &project, &check).exits(2).says("Cart.java:1: error: no");
        project.write("Cart.java", "class Cart { /* idle */ }");
        let working = tools(&[("infer", INFER), ("javac", "#!/bin/sh\n")]);
        run_with(&working, &project, &check).exits(2).says("the build compiled nothing");
        let missing = Run::of(restitch(&project.path("")).env("PATH", "").args(check));
        missing.exits(2).says("Infer is not installed");
    }

    #[test]
    fn a_secret_in_an_analyzers_message_is_masked() {
        let infer = INFER.replace("could be null", "could be hunter22");
        let (tools, project) = (tools(&[("infer", &infer), ("javac", "#!/bin/sh\n")]), cart());
        let path = format!("{}:{}", tools.path("").display(), std::env::var("PATH").unwrap());
        let mut check = restitch(&project.path(""));
        check.envs([("PATH", path.as_str()), ("DB_PASSWORD", "hunter22")]);
        let run = Run::of(check.args(["check", "--analyzer", "infer"])).exits(1);
        assert!(run.stdout.contains("could be ***"), "{}", run.stdout);
    }

    #[test]
    fn infersharp_gets_the_assemblies_and_an_old_report_is_not_taken() {
        let project = Project::new(&[
            (
                "Cart.cs",
                "class Cart {\n    void Read() { var file = new System.IO.StreamReader(\"a\"); }\n}\n",
            ),
            ("restitch.toml", "build-command = 'mkdir -p bin && touch bin/App.dll bin/App.pdb'"),
        ]);
        let tools = tools(&[("run_infersharp.sh", INFERSHARP)]);
        let check = ["check", "--analyzer", "infersharp", "--format", "json"];
        let run = run_with(&tools, &project, &check).exits(1);
        assert_eq!(
            listed(&run, &["source", "kind", "file", "line"]),
            ["InferSharp leak Cart.cs 2"]
        );
        tools.write("idle", "");
        run_with(&tools, &project, &check).exits(2).says("no report was written");
    }
}
