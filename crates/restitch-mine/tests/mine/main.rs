use std::path::Path;
use std::process::Command;

use restitch_knowledge::{Error, Store};
use restitch_mine::{Repository, Titles, mine};
use restitch_testkit::{project, require};

fn git(folder: &Path, args: &[&str]) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]);
    assert!(git.args(args).current_dir(folder).status().unwrap().success());
}

#[test]
fn only_the_changed_methods_of_narrow_performance_commits_are_kept() {
    require!("git");
    let folder = project(&[]);
    let all = ["A.java", "B.java", "Latest é.java", "D.java", "ATest.java", "test/E.java"];
    let commits: [(&str, &[&str]); 9] = [
        ("Start", &all),
        ("PERF: one", &["A.java", "ATest.java", "test/E.java", "New.java"]),
        ("perf(core): two", &["Latest é.java"]),
        ("perf: empty", &[]),
        ("Avoid an allocation", &["B.java"]),
        ("Revert \"Avoid an allocation\"", &["B.java"]),
        ("Make all faster", &all),
        ("Speed up the tests", &["ATest.java"]),
        ("A perfect name", &["A.java"]),
    ];
    git(folder.path(), &["init", "-q"]);
    std::fs::create_dir(folder.path().join("test")).unwrap();
    for (number, (title, files)) in commits.iter().enumerate() {
        for file in *files {
            let text = format!(
                "class A {{ int f(int a) {{ return {number}; }} int f() {{ /* {number} */ return 0; }} }}"
            );
            std::fs::write(folder.path().join(file), text).unwrap();
        }
        git(folder.path(), &["add", "."]);
        git(folder.path(), &["commit", "-q", "--allow-empty", "-m", title]);
    }

    let repository = Repository { path: folder.path(), project: "p", revision: "HEAD" };
    let mut store = Store::in_memory([]).unwrap();
    let counts = [Titles::Strict, Titles::Conventional, Titles::Keywords].map(|titles| {
        let mined = mine(&mut store, &repository, titles).unwrap();
        (mined.commits, mined.narrow_commits, mined.methods.added)
    });
    assert_eq!(counts, [(1, 1, 1), (3, 2, 1), (6, 3, 1)]);
    let mut kept = Vec::new();
    let keep = |entry: restitch_knowledge::Entry| {
        kept.push(format!("{}: {}", entry.message, entry.after));
        Ok::<_, Error>(())
    };
    store.for_each(keep).unwrap();
    let expected = [("PERF: one", 1), ("perf(core): two", 2), ("Avoid an allocation", 4)];
    assert_eq!(
        kept,
        expected.map(|(title, number)| format!("{title}: int f(int a) {{ return {number}; }}"))
    );
    assert!(
        mine(&mut store, &Repository { revision: "nowhere", ..repository }, Titles::Keywords)
            .is_err()
    );
}
