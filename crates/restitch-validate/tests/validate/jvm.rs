use restitch_testkit::{example, project, require};

use super::*;

const PRICES: &str = "src/main/java/com/example/shop/PriceList.java";

#[test]
fn maven_names_the_test_that_a_patch_breaks() {
    require!("mvn");
    let project = example("java");
    let mut run = Run::new(project.path(), Options::default());
    run.expect(&[(PRICES, "unknown item", "unknown", TESTED)]);
    assert_eq!(run.steps().len(), 5, "a copy, two builds and two test runs");
    let verdicts = run.expect(&[(PRICES, "return name", "return code", BREAKS_TESTS)]);
    assert_says(&verdicts[0], "ShopTest.labelsAProduct");
    assert_says(&verdicts[0], "expected: <Tea (T1)>");
}

#[test]
fn maven_builds_a_module_and_its_dependents_only() {
    require!("mvn");
    let parent = fs::read_to_string(example("java").path().join("pom.xml")).unwrap().replace(
        "<properties>",
        "<packaging>pom</packaging><modules><module>core</module><module>app</module>\
         <module>broken</module></modules><properties>",
    );
    let id = |name| {
        format!(
            "<groupId>com.example</groupId><artifactId>{name}</artifactId><version>1.0-SNAPSHOT</version>"
        )
    };
    let pom = |name: &str, rest: &str| {
        format!(
            "<project><modelVersion>4.0.0</modelVersion><parent>{}</parent><artifactId>{name}</artifactId>{rest}</project>",
            id("shop")
        )
    };
    let uses_core = format!("<dependencies><dependency>{}</dependency></dependencies>", id("core"));
    let project = project(&[
        ("pom.xml", &parent),
        ("core/pom.xml", &pom("core", "")),
        ("core/src/main/java/Core.java", "public class Core { public static int one = 1; }"),
        ("core/notes/Draft.java", "class Draft { int n = 1; }"),
        ("app/pom.xml", &pom("app", &uses_core)),
        ("app/src/main/java/App.java", "class App { int n = Core.one; }"),
        ("broken/pom.xml", &pom("broken", "")),
        ("broken/src/main/java/Broken.java", "not Java"),
    ]);
    let root = project.path().join("core");
    let mut run = Run::new(&root, Options::default());
    let verdicts = run.expect(&[
        ("src/main/java/Core.java", "1", "2", BUILT),
        ("notes/Draft.java", "1", "2", UNBUILT),
    ]);
    assert_eq!(verdicts[0].notes, ["no tests ran"]);
    let verdicts = run.expect(&[("src/main/java/Core.java", "one", "uno", BREAKS_BUILD)]);
    assert_says(&verdicts[0], "../app/src/main/java/App.java");
}

#[test]
fn a_wrapper_comes_first_and_an_old_source_level_gets_advice() {
    let refusal = "echo '[ERROR] Source option 6 is no longer supported. Use 7 or later.'; exit 1";
    for (build_file, wrapper) in [("pom.xml", "mvnw"), ("build.gradle", "gradlew")] {
        let project = project(&[(build_file, ""), (wrapper, refusal), ("src/A.java", "x")]);
        let mut run = Run::new(project.path(), Options::default());
        run.expect(&[("src/A.java", "x", "y", UNBUILT)]);
        let problem = run.validator.baseline_problem().unwrap();
        assert!(problem.contains("Source option 6") && problem.contains("older JDK"), "{problem}");
    }
}

#[test]
fn gradle_runs_the_tests_of_dependents_only() {
    require!("gradle");
    let app = "plugins { id 'java' }\nrepositories { mavenCentral() }\ndependencies {\n\
               implementation project(':core')\ntestImplementation 'junit:junit:4.13.2'\n}";
    let test = "public class AppTest { @org.junit.Test public void one() { \
                org.junit.Assert.assertEquals(1, Core.one); } }";
    let project = project(&[
        ("settings.gradle", "include 'core', 'app', 'broken'"),
        ("core/build.gradle", "plugins { id 'java' }"),
        ("core/src/main/java/Core.java", "public class Core { public static int one = 1, two; }"),
        ("app/build.gradle", app),
        ("app/src/test/java/AppTest.java", test),
        ("broken/build.gradle", "plugins { id 'java' }"),
        ("broken/src/main/java/Broken.java", "not Java"),
    ]);
    let mut run = Run::new(project.path(), Options::default());
    let verdicts = run.expect(&[("core/src/main/java/Core.java", "1", "2", BREAKS_TESTS)]);
    assert_says(&verdicts[0], "AppTest.one: java.lang.AssertionError: expected:<1> but was:<2>");
}
