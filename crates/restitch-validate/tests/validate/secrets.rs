use restitch_testkit::project;

use super::*;

const PASSWORD: &str = "correct<horse>battery";

#[test]
fn no_output_shows_a_secret_or_the_start_of_one() {
    let variables = [("FEED_PASSWORD", PASSWORD), ("AWS_SECRET_ACCESS_KEY", "made-up")];
    if !runs_with(&variables) {
        return;
    }
    // An excerpt ends its lines after 400 characters.
    let print = r#"printf '%0390d%s%s\n' 0 "$FEED_PASSWORD" "${AWS_SECRET_ACCESS_KEY+seen}""#;
    let report = r#"grep -q WRONG A.java && failure="<failure><![CDATA[($FEED_PASSWORD)]]></failure>"
        echo "<testsuite><testcase name='a'>$failure</testcase></testsuite>" > report.xml"#;
    let options = Options {
        build_command: Some(format!("touch A.class; ! grep -q BROKEN A.java || ! {print}")),
        test_command: Some(report.into()),
        bench_command: Some(format!("! {print}")),
        ..Options::default()
    };
    let project = project(&[("A.java", "x y")]);
    let mut run = Run::new(project.path(), options);
    let verdicts = run
        .expect(&[("A.java", "x", "BROKEN", BREAKS_BUILD), ("A.java", "y", "WRONG", BREAKS_TESTS)]);
    let benchmark = run.validator.benchmark(&[change("A.java", "z")]).unwrap().unwrap_err();
    assert!(verdicts[0].failure.as_ref().unwrap().ends_with("0***"), "{verdicts:?}");
    assert_says(&verdicts[1], "(***)");
    assert!(benchmark.ends_with("0***"), "{benchmark}");
}
