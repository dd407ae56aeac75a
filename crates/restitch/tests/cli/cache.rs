//! The cache of analyses changes nothing but the time that a run takes.

use std::fs;

use crate::{Project, Run, restitch};

#[test]
fn a_warm_run_prints_what_a_cold_one_does() {
    // Only a large project is kept.
    let large = format!("class Large {{}}\n/*{}*/", "filler\n".repeat(40_000));
    let (home, project) = (
        Project::new(&[]),
        Project::new(&[
            ("Large.java", &large),
            ("Find.java", "class Find { static String name() { return \"ab\"; } }"),
            (
                "Use.java",
                "class Use { int f() { return Find.name().length() + System.getenv(\"A\").hashCode(); } }",
            ),
        ]),
    );
    let check = |flags: &[&str]| {
        let mut command = restitch(&project.path(""));
        command.args(["check", "--format=json", "--min-confidence=0"]).args(flags);
        Run::of(command.env("RESTITCH_CACHE", home.path(""))).json()
    };
    let agreed = || {
        let warm = check(&[]);
        assert_eq!(warm, check(&["--no-cache"]));
        warm
    };
    let kept = || {
        Vec::from_iter(fs::read_dir(home.path("analyses")).unwrap().map(|it| it.unwrap().path()))
    };

    check(&["--no-cache"]);
    assert!(!home.path("analyses").exists());
    let first = agreed();
    let [file] = &kept()[..] else { panic!("{:?}", kept()) };

    // Neither its size nor its time tells that this file has changed.
    let find = project.path("Find.java");
    let time = fs::metadata(&find).unwrap().modified().unwrap();
    project.write("Find.java", "class Find { static String name() { return null; } }");
    fs::File::options().append(true).open(&find).unwrap().set_modified(time).unwrap();
    assert_ne!(agreed(), first);
    project.write("Find.java", "class Find { static String name() { return \"ab\"; } }");
    assert_eq!(agreed(), first);

    fs::write(file, "damaged").unwrap();
    assert_eq!(agreed(), first);
    assert!(fs::metadata(file).unwrap().len() > 1000);

    let facts = "version = 1\nlanguage = 'java'\n[types.'java.lang.String']\n'length/0' = 'int: never-returns'\n";
    project.write("facts.toml", facts);
    project.write("restitch.toml", "library = ['facts.toml']");
    assert_ne!(agreed(), first);
}
