//! Whether the tests ran a patch, and what a second run costs.

use restitch_testkit::require;

use super::*;

const COUNTER: &str = "import java.io.*;

class A {
    int first(File file) throws IOException {
        InputStream in = new FileInputStream(file);
        return in.read();
    }

    int unused(File file) throws IOException {
        InputStream in = new FileInputStream(file);
        return in.read() + 1;
    }

    void show(File folder) {
        for (String name : folder.list()) {
            System.out.println(name);
        }
    }

    public static void main(String[] arguments) throws IOException {
        new A().first(new File(\"A.java\"));
        new A().show(new File(\".\"));
    }
}
";

/// Runs `fix` with `check` before the project's test. Gives the evidence, and how many tests ran.
fn fix(project: &Project, cache: &Project, check: &str, flags: &[&str]) -> (Vec<Value>, usize) {
    let log = cache.path("log");
    fs::write(&log, "").unwrap();
    let test = format!("echo run >> '{}' && {check} && java -cp out A", log.display());
    let mut command = restitch(project.0.path());
    command.args(["fix", "--format", "json", "--build-command", "javac -d out A.java"]);
    command.args(["--test-command", &test]).args(flags).env("RESTITCH_CACHE", cache.0.path());
    let document = Run::of(&mut command).json();
    let findings = document["findings"].as_array().unwrap().iter();
    let runs = fs::read_to_string(log).unwrap().lines().count();
    (findings.map(|finding| finding["fix"]["evidence"].clone()).collect(), runs)
}

#[test]
fn the_tests_run_once_with_probes_and_a_second_run_repeats_nothing() {
    require!("javac");
    let (project, cache) = (Project::new(&[("A.java", COUNTER)]), Project::new(&[]));
    let (evidence, runs) = fix(&project, &cache, "true", &[]);
    let said =
        evidence.iter().map(|it| (it["reached"].as_bool(), it["notes"][0].as_str().unwrap()));
    assert_eq!(
        Vec::from_iter(said),
        [
            (Some(true), "the tests passed; they run this patch"),
            (Some(false), "the tests passed; none runs this patch"),
            (Some(true), "the tests passed; they run this patch, but not its new branch"),
        ]
    );
    assert_eq!(runs, 3, "untouched, with all patches, and with the safe ones");

    assert_eq!(fix(&project, &cache, "true", &["--apply"]), (evidence, 0));
    let written = fs::read_to_string(project.path("A.java")).unwrap();
    assert!(written.contains("try (") && !written.contains("Probe"), "{written}");
}

#[test]
fn any_change_to_the_tree_is_validated_again() {
    require!("javac");
    let main = "    public static void main(String[] arguments) {}\n}\n";
    let source = LEAK.strip_suffix("}\n").unwrap().to_owned() + main;
    let (project, cache) = (Project::new(&[("A.java", &source), ("data", "1")]), Project::new(&[]));
    assert_eq!(fix(&project, &cache, "true", &[]).1, 2);
    let time = fs::metadata(project.path("data")).unwrap().modified().unwrap();
    project.write("data", "2");
    fs::File::open(project.path("data")).unwrap().set_modified(time).unwrap();
    assert_eq!(fix(&project, &cache, "true", &[]).1, 2);
}

#[test]
fn a_style_check_that_refuses_probes_blames_no_patch() {
    require!("javac");
    let (project, cache) = (Project::new(&[("A.java", COUNTER)]), Project::new(&[]));
    let (evidence, _) = fix(&project, &cache, "! grep -q 'hit()' A.java", &["--kind", "leak"]);
    assert_eq!((&evidence[0]["tests"], &evidence[0]["reached"]), (&"passed".into(), &Value::Null));
    assert!(evidence[0]["notes"].to_string().contains("they refuse a probe"));
}
