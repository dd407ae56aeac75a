use restitch_knowledge::Store;
use restitch_mine::Repository;
use restitch_mine::speed::{Titles, mine};
use restitch_testkit::require;

use crate::{History, entries};

#[test]
fn only_the_changed_methods_of_narrow_performance_commits_are_kept() {
    require!("git");
    let history = History::new();
    let all = [
        "A.java",
        "B.java",
        "Latest é.java",
        "D.java",
        "ATest.java",
        "test/E.java",
        "ABenchmark.java",
    ];
    let commits: [(&str, &[&str]); 9] = [
        ("Start", &all),
        ("PERF: one", &["A.java", "ATest.java", "test/E.java", "ABenchmark.java", "New.java"]),
        ("perf(core): two", &["Latest é.java"]),
        ("perf: empty", &[]),
        ("Avoid an allocation", &["B.java"]),
        ("Revert \"Avoid an allocation\"", &["B.java"]),
        ("Make all faster", &all),
        ("Speed up the tests", &["ATest.java"]),
        ("A perfect name", &["A.java"]),
    ];
    for (number, (title, files)) in commits.iter().enumerate() {
        let text = |file: &str| {
            let mark = if file == "ATest.java" { "@Test" } else { "" };
            format!(
                "class A {{\n int f(int a) {{\n return {number}; }}\n \
                 {mark} int f() {{ /* {number} */ return 0; }} }}"
            )
        };
        history.commit(title, &files.iter().map(|&file| (file, text(file))).collect::<Vec<_>>());
    }

    let repository = history.repository();
    let mut store = Store::in_memory([]).unwrap();
    let counts = [Titles::Strict, Titles::Conventional, Titles::Keywords].map(|titles| {
        let mined = mine(&mut store, &repository, titles).unwrap();
        (mined.commits, mined.narrow_commits, mined.methods.added)
    });
    assert_eq!(counts, [(1, 1, 1), (3, 2, 1), (6, 3, 1)]);
    let entries = entries(&store);
    let kept: Vec<_> =
        entries.iter().map(|it| format!("{}: {}", it.entry.message, it.entry.after)).collect();
    let place = entries[0].provenance.as_ref().unwrap();
    assert_eq!((place.file.as_str(), place.method_line, place.line), ("A.java", 2, 3));
    let expected = [("PERF: one", 1), ("perf(core): two", 2), ("Avoid an allocation", 4)];
    assert_eq!(
        kept,
        expected.map(|(title, number)| format!("{title}: int f(int a) {{\n return {number}; }}"))
    );
    assert!(
        mine(&mut store, &Repository { revision: "nowhere", ..repository }, Titles::Keywords)
            .is_err()
    );
}
