//! The search for bad patches, with shell scripts as build and tests so that it runs in no time.

use std::time::Duration;

use restitch_testkit::{TempDir, project};
use restitch_validate::Level;

use super::*;

/// Refuses `BROKEN` and planted errors in `src`, and otherwise leaves class files.
const BUILD: &str = r#"! grep -h -e BROKEN -e extends src/*.java || exit 1
for file in src/*.java; do touch "${file%.java}.class"; done"#;

/// One test for each file. It fails on `WRONG`, and hangs on `HANG`.
const TEST: &str = r#"grep -q HANG src/*.java && sleep 60
{ echo '<testsuite>'
for file in src/*.java; do
  echo "<testcase classname='T' name='$(basename "$file" .java)'>"
  if grep -q WRONG "$file"; then
    echo '<failure message="expected 1"/>'
  fi
  echo '</testcase>'
done
echo '</testsuite>'; } > report.xml
! grep -q failure report.xml"#;

fn scripted(extra: &[(&str, &str)]) -> TempDir {
    let sources =
        ["src/A.java", "src/B.java", "src/C.java", "src/D.java"].map(|path| (path, "x y"));
    project(&[&sources[..], extra].concat())
}

fn options(build: &str, test: &str) -> Options {
    Options {
        build_command: Some(build.into()),
        test_command: Some(test.into()),
        ..Options::default()
    }
}

#[test]
fn good_patches_cost_one_build_and_test_run_beyond_the_baseline() {
    let project = scripted(&[]);
    let mut run = Run::new(project.path(), options(BUILD, TEST));
    run.expect(&[
        ("src/A.java", "x", "a", TESTED),
        ("src/A.java", "y", "b", TESTED),
        ("src/B.java", "x", "c", TESTED),
    ]);
    let step = |verb: &str, how: &str| format!("{verb} the project with your command, {how}");
    let patched = |how| [step("building", how), step("testing", how)];
    assert_eq!(run.steps()[1..], [patched("untouched"), patched("with 3 patches")].concat());
    run.expect(&[("src/C.java", "x", "d", TESTED)]);
    assert_eq!(run.steps(), patched("with 1 patch"));
    assert!(!project.path().join("report.xml").exists());
}

#[test]
fn bisection_blames_only_the_bad_patches() {
    let project = scripted(&[("src/Old.java", "WRONG x")]);
    let verdicts = Run::new(project.path(), options(BUILD, TEST)).expect(&[
        ("src/A.java", "x", "a", TESTED),
        ("src/A.java", "y", "BROKEN", BREAKS_BUILD),
        ("src/B.java", "x", "WRONG", BREAKS_TESTS),
        ("src/C.java", "x", "c", TESTED),
        ("src/Old.java", "x", "d", TESTED),
    ]);
    assert_says(&verdicts[0], "1 test also fails without the patch");
    assert_says(&verdicts[1], "a BROKEN");
    assert_says(&verdicts[2], "T.B: expected 1");
}

#[test]
fn patches_that_pass_do_so_together() {
    let project = scripted(&[]);
    let build = format!("! grep 'a b' src/A.java && {BUILD}");
    let mut run = Run::new(project.path(), options(&build, TEST));
    run.expect(&[("src/A.java", "x", "a", TESTED), ("src/A.java", "y", "b", BREAKS_BUILD)]);
}

/// Test A fails in the runs that `condition` picks by their number, `$n`, which starts at 1.
fn failing_when(condition: &str) -> Options {
    let test = format!(
        r#"echo >> runs; n=$(wc -l < runs); if {condition}; then failure='<failure/>'; fi
        echo "<testsuite><testcase classname='T' name='A'>$failure</testcase></testsuite>" > r.xml"#
    );
    options(BUILD, &test)
}

#[test]
fn a_test_that_is_flaky_untouched_blames_no_patch() {
    let project = scripted(&[]);
    let mut run = Run::new(project.path(), failing_when("[ $n = 2 ] || [ $n = 5 ]"));
    let verdicts = run.expect(&[("src/A.java", "x", "a", TESTED)]);
    assert_says(&verdicts[0], "T.A failed once, and is flaky without the patch too");
}

#[test]
fn a_test_that_is_flaky_only_with_a_patch_blames_that_patch() {
    let project = scripted(&[]);
    let mut run = Run::new(project.path(), failing_when("grep RACY src/* && [ $((n % 2)) = 0 ]"));
    let verdicts = run.expect(&[
        ("src/A.java", "x", "a", TESTED),
        ("src/B.java", "x", "RACY", BREAKS_TESTS),
        ("src/C.java", "x", "c", TESTED),
    ]);
    assert_says(&verdicts[1], "and in none of 5 untouched runs");
}

#[test]
fn a_failure_that_never_comes_again_clears_none_of_its_patches() {
    let project = scripted(&[]);
    Run::new(project.path(), failing_when("[ $n = 2 ]"))
        .expect(&[("src/A.java", "x", "a", BREAKS_TESTS), ("src/B.java", "x", "b", BREAKS_TESTS)]);
}

#[test]
fn a_patch_that_hangs_the_tests_fails() {
    let project = scripted(&[]);
    let options = Options { time_limit: Duration::from_secs(4), ..options(BUILD, TEST) };
    let mut run = Run::new(project.path(), options);
    assert_says(&run.expect(&[("src/A.java", "x", "HANG", BREAKS_TESTS)])[0], "time limit");
}

#[test]
fn a_build_counts_only_for_the_files_that_it_compiles() {
    let project = scripted(&[("old/E.java", "x"), ("old/E.class", "stale")]);
    let mut run = Run::new(project.path(), options(BUILD, TEST));
    let verdicts =
        run.expect(&[("src/A.java", "x", "a", TESTED), ("old/E.java", "x", "BROKEN", UNBUILT)]);
    assert_says(&verdicts[1], "does not compile old/E.java");

    Run::new(project.path(), options("true", TEST)).expect(&[("src/A.java", "x", "a", UNBUILT)]);

    let silent = options("! grep -q extends src/*.java", TEST);
    let mut run = Run::new(project.path(), silent);
    run.expect(&[("src/A.java", "x", "a", TESTED), ("old/E.java", "x", "e", UNBUILT)]);
}

#[test]
fn without_reports_the_exit_code_decides() {
    let project = scripted(&[]);
    let mut run = Run::new(project.path(), options(BUILD, "! grep WRONG src/*.java"));
    run.expect(&[("src/A.java", "x", "a", TESTED), ("src/B.java", "x", "WRONG", BREAKS_TESTS)]);
    for nothing_to_compare in ["false", "echo No tests to run."] {
        let mut run = Run::new(project.path(), options(BUILD, nothing_to_compare));
        run.expect(&[("src/A.java", "x", "a", BUILT)]);
    }
}

#[test]
fn an_untouched_project_that_does_not_build_blames_no_patch() {
    let project = scripted(&[("src/Old.java", "BROKEN long ago")]);
    let mut run = Run::new(project.path(), options(BUILD, TEST));
    let verdicts = run.expect(&[("src/A.java", "x", "a", UNBUILT)]);
    assert_says(&verdicts[0], "the untouched project does not build");
    assert!(run.validator.baseline_problem().unwrap().contains("BROKEN long ago"));
}

#[test]
fn levels_stop_where_they_say() {
    let project = scripted(&[]);
    let mut run = Run::new(project.path(), Options { level: Level::Build, ..options(BUILD, TEST) });
    run.expect(&[("src/A.java", "x", "WRONG", BUILT)]);
    let mut run =
        Run::new(project.path(), Options { level: Level::Analysis, ..options(BUILD, TEST) });
    run.expect(&[("src/A.java", "x", "BROKEN", UNBUILT)]);
    assert!(run.steps().is_empty());
}

#[test]
fn whole_files_may_be_added_and_deleted() {
    let project = scripted(&[]);
    let mut validator = Validator::new(project.path(), options(BUILD, TEST));
    let added =
        validator.validate_files(&[change("src/New.java", "x"), change("NEWS", "x")]).unwrap();
    assert_eq!((added.build, added.tests), TESTED);
    let deletion = FileChange { path: "src/A.java".into(), bytes: None };
    assert_says(
        &validator.validate_files(&[deletion]).unwrap(),
        "1 of its passing tests no longer ran",
    );
}
