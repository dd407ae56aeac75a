//! `--prove`, from the command line.

use restitch_testkit::{example, require};

use super::*;

#[test]
fn without_a_sandbox_nothing_runs() {
    let project = Project::new(&[("A.java", LEAK)]);
    let mut command = restitch(project.0.path());
    Run::of(command.args(["fix", "--prove"]).env("PATH", "")).exits(2).says("Install bubblewrap");
}

#[test]
fn verify_gives_a_witness_and_the_finding_gains_confidence() {
    require!("javac", "bwrap");
    let project = Project::new(&[("A.java", LEAK)]);
    let before =
        project.run(&["check", "--format=json"]).json()["findings"][0]["confidence"].take();
    project.write("fix.diff", project.run(&["fix", "--validate=analysis"]).stdout);
    let report =
        project.run(&["verify", "--patch=fix.diff", "--prove", "--format=json"]).exits(0).json();
    assert_eq!(report["verdict"]["evidence"]["witness"], "passed", "{report}");
    assert!(report["findings"][0]["confidence"].as_f64() > before.as_f64(), "{report}");
}

#[test]
fn the_kept_tests_pass_with_their_patches_and_fail_without() {
    require!("mvn", "javac", "bwrap");
    let project = Project(example("java"));
    let sources = "src/main/java/com/example/shop";
    let originals = fs::read_dir(project.path(sources)).unwrap().map(|entry| entry.unwrap().path());
    let originals: Vec<_> = originals.map(|path| (fs::read(&path).unwrap(), path)).collect();
    let flags =
        "fix --prove --keep-tests --apply --accept=review --kind=null --kind=leak --format=json";
    let report = project.run(&Vec::from_iter(flags.split(' '))).exits(0).json();
    let fixes = report["findings"].as_array().unwrap().iter().map(|finding| &finding["fix"]);
    let tests: Vec<_> = fixes.filter_map(|fix| fix["evidence"]["test"]["path"].as_str()).collect();
    assert!(
        tests.contains(&"src/test/java/com/example/shop/SettingsReadLeakTest.java"),
        "{report:#}"
    );

    originals.into_iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
    let output = Command::new("mvn").args(["-B", "test"]).current_dir(project.0.path()).output();
    let output = String::from_utf8(output.unwrap().stdout).unwrap();
    for test in tests {
        let name = Path::new(test).file_stem().unwrap().to_str().unwrap();
        let failure = format!("[ERROR]   {name}.");
        assert!(output.contains(&failure), "{name} does not fail untouched:\n{output}");
    }
}
