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
        "<packaging>pom</packaging><modules><module>core</module><module>-a, b</module>\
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
        ("-a, b/pom.xml", &pom("app", &uses_core)),
        ("-a, b/src/main/java/App.java", "class App { int n = Core.one; }"),
        ("apart/pom.xml", &pom("apart", &uses_core)),
        ("core/src/it/pom.xml", &pom("fixture", &uses_core)),
        ("broken/pom.xml", &pom("broken", "")),
        ("broken/src/main/java/Broken.java", "not Java"),
    ]);
    let root = project.path().join("core");
    let mut run = Run::new(&root, Options::default());
    let verdicts = run.expect(&[
        ("src/main/java/Core.java", "1", "2", BUILT),
        ("notes/Draft.java", "1", "2", UNBUILT),
    ]);
    assert_says(&verdicts[0], "../apart/pom.xml was not checked");
    assert_eq!(verdicts[0].notes[1..], ["no tests ran"]);
    let verdicts = run.expect(&[("src/main/java/Core.java", "one", "uno", BREAKS_BUILD)]);
    assert_says(&verdicts[0], "../-a, b/src/main/java/App.java");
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
fn maven_names_a_dependent_whose_profile_is_off() {
    require!("mvn");
    let pom = |name: &str, rest: &str| {
        format!(
            "<project><modelVersion>4.0.0</modelVersion><groupId>demo</groupId><version>1</version>\
             <artifactId>{name}</artifactId><properties><maven.compiler.source>8</maven.compiler.source>\
             <maven.compiler.target>8</maven.compiler.target><last>on</last></properties>{rest}</project>"
        )
    };
    let modules = "<packaging>pom</packaging><modules><module>core</module><module>${last}</module>\
                   </modules><profiles><profile><modules><module>off</module></modules></profile>\
                   </profiles>";
    let uses_core = "<dependencies><dependency><groupId>demo</groupId><artifactId>core</artifactId>\
                     <version>1</version></dependency></dependencies>";
    let project = project(&[
        ("pom.xml", &pom("all", modules)),
        ("core/pom.xml", &pom("core", "")),
        ("core/src/main/java/Core.java", "class Core { int one = 1; }"),
        ("on/pom.xml", &pom("on", uses_core)),
        ("off/pom.xml", &pom("off", uses_core)),
    ]);
    let mut run = Run::new(project.path(), at_build_level());
    let verdicts = run.expect(&[("core/src/main/java/Core.java", "1", "2", BUILT)]);
    assert!(verdicts[0].notes[0].starts_with("off/pom.xml was not checked"), "{verdicts:?}");
}

#[test]
fn maven_4_builds_the_subprojects_that_it_discovers() {
    require!("mvn");
    let (_maven, wrapper) = maven_4();
    let pom =
        |rest: &str| format!("<project xmlns='http://maven.apache.org/POM/4.1.0' {rest}</project>");
    let project = project(&[
        ("mvnw", &wrapper),
        (
            "pom.xml",
            &pom("root='true'><groupId>demo</groupId><artifactId>all</artifactId>\
                  <version>1</version><packaging>pom</packaging>"),
        ),
        ("core/pom.xml", &pom("><parent/><artifactId>core</artifactId>")),
        ("core/src/main/java/Core.java", "public class Core { public static int one; }"),
        (
            "app/pom.xml",
            &pom("><parent/><artifactId>app</artifactId><dependencies><dependency>\
                  <groupId>demo</groupId><artifactId>core</artifactId></dependency></dependencies>"),
        ),
        ("app/src/main/java/App.java", "class App { int n = Core.one; }"),
    ]);
    let mut run = Run::new(project.path(), at_build_level());
    let verdicts = run.expect(&[("core/src/main/java/Core.java", "one", "uno", BREAKS_BUILD)]);
    assert_says(&verdicts[0], "app/src/main/java/App.java");
}

#[test]
fn gradle_runs_the_tests_of_dependents_only_and_fills_no_cache() {
    require!("gradle");
    let cache = project(&[]);
    let settings = format!(
        "include 'core', 'app', 'broken'\nproject(':core').projectDir = file('-a, b')\n\
         startParameter.buildCacheEnabled = true\nbuildCache.local.directory = '{}'",
        cache.path().display()
    );
    let properties = "org.gradle.caching=true\norg.gradle.configuration-cache=true\n\
                      org.gradle.configureondemand=true";
    let app = "plugins { id 'java' }\nrepositories { mavenCentral() }\n\
               evaluationDependsOn ':core'\ndependencies {\n\
               implementation project(':core').sourceSets.main.output\n\
               testImplementation 'junit:junit:4.13.2'\n}";
    let test = "public class AppTest { @org.junit.Test public void one() { \
                org.junit.Assert.assertEquals(1, Core.one); } }";
    let project = project(&[
        ("settings.gradle", &settings),
        ("gradle.properties", properties),
        ("-a, b/build.gradle", "plugins { id 'java' }"),
        ("-a, b/src/main/java/Core.java", "public class Core { public static int one = 1, two; }"),
        ("app/build.gradle", app),
        ("app/src/test/java/AppTest.java", test),
        ("broken/build.gradle", "plugins { id 'java' }"),
        ("broken/src/main/java/Broken.java", "not Java"),
    ]);
    let mut run = Run::new(project.path(), Options::default());
    let verdicts = run.expect(&[("-a, b/src/main/java/Core.java", "1", "2", BREAKS_TESTS)]);
    assert_says(&verdicts[0], "AppTest.one: java.lang.AssertionError: expected:<1> but was:<2>");
    assert_eq!(contents(cache.path()), []);
}

#[test]
fn gradle_builds_what_uses_an_included_build_and_names_a_broken_dependent() {
    require!("gradle");
    let library = "plugins { id 'java-library' }\ngroup = 'demo'\n";
    let uses = |what| format!("{library}dependencies {{ implementation {what} }}");
    let project = project(&[
        ("settings.gradle", "includeBuild 'lib'\nincludeBuild 'app'"),
        ("lib/settings.gradle", "include 'core', 'broken'"),
        ("lib/core/build.gradle", library),
        ("lib/core/src/main/java/Core.java", "public class Core { public static int one, two; }"),
        ("lib/broken/build.gradle", &uses("project(':core')")),
        ("app/settings.gradle", ""),
        ("app/build.gradle", &uses("'demo:core'")),
        ("app/src/main/java/App.java", "class App { int n = Core.one; }"),
    ]);
    let core = "core/src/main/java/Core.java";
    let root = project.path().join("lib");
    let verdicts = Run::new(&root, at_build_level()).expect(&[(core, "one", "uno", BREAKS_BUILD)]);
    assert_says(&verdicts[0], "../app/src/main/java/App.java");

    fs::remove_file(project.path().join("settings.gradle")).unwrap();
    fs::create_dir_all(root.join("broken/src/main/java")).unwrap();
    fs::write(root.join("broken/src/main/java/Broken.java"), "not Java").unwrap();
    let verdicts = Run::new(&root, at_build_level()).expect(&[(core, "two", "dos", BUILT)]);
    assert_says(&verdicts[0], ":broken was not checked");
}
