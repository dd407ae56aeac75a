use restitch_core::{Kind, Language};
use restitch_knowledge::{Count, Entry, Error, Store, examples_in};
use restitch_testkit::project;

use crate::{entry, query};

#[test]
fn fixes_outlive_the_run_and_renamed_copies_are_duplicates() {
    let folder = project(&[]);
    let path = folder.path().join("new/kb.sqlite");
    let quoted = Entry {
        project: "x'); DROP TABLE fixes; --".to_owned(),
        ..entry("3", "int g() { return 1; }")
    };
    let entries = [
        entry("1", "void f(A a) { a.b(); }"),
        entry("2", "void g(B c)\n{ /* same */ c.d(); }"),
        quoted,
    ];
    let mut store = Store::open_or_create(&path).unwrap();
    let added = store.write(|writer| {
        entries.iter().map(|entry| writer.add(entry)).collect::<Result<Vec<_>, _>>()
    });
    assert_eq!(added.unwrap(), [true, false, true]);
    let store = Store::open(&path).unwrap();
    assert_eq!(
        store.counts().unwrap(),
        [Count { language: Language::Java, kind: Kind::Leak, fixes: 2, projects: 2 }]
    );
    assert_eq!(store.search(&query("int h() { return 1; }")).unwrap()[0].entry, entries[2]);
}

#[test]
fn a_failed_write_stores_nothing() {
    let mut store = Store::in_memory([]).unwrap();
    let failed = store.write(|writer| {
        writer.add(&entry("1", "void f() {}")).and(Err::<(), _>(Error::Sqlite(String::new())))
    });
    assert!(failed.is_err() && store.counts().unwrap().is_empty());
}

#[test]
fn other_files_are_refused_and_left_alone() {
    let folder = project(&[("notes.txt", "These are notes, and no database.")]);
    let path = |name| folder.path().join(name);
    assert!(matches!(Store::open(&path("none")), Err(Error::Missing(_))) && !path("none").exists());
    assert!(matches!(Store::open_or_create(&path("notes.txt")), Err(Error::Foreign(_))));
    assert_eq!(std::fs::read(path("notes.txt")).unwrap(), b"These are notes, and no database.");

    let run =
        |name, sql| rusqlite::Connection::open(path(name)).unwrap().execute_batch(sql).unwrap();
    run("other.db", "CREATE TABLE mine (x)");
    assert!(matches!(Store::open_or_create(&path("other.db")), Err(Error::Foreign(_))));
    Store::open_or_create(&path("kb")).unwrap();
    run("kb", "PRAGMA user_version = 99");
    assert!(matches!(Store::open(&path("kb")), Err(Error::Newer { found: 99, .. })));
}

#[test]
fn a_rules_page_gives_its_pairs() {
    let page = "# Leak\n```java before\na();\n```\n```csharp before\nA();\n```\nThen:\n```java after\nb();\n```\n\
        ```java\nother();\n```\n```csharp after\nB();\n```\n";
    let pairs: Vec<_> = examples_in("leak", Kind::Leak, page)
        .into_iter()
        .map(|e| (e.language, e.before + &e.after))
        .collect();
    assert_eq!(
        pairs,
        [(Language::Java, "a();b();".to_owned()), (Language::CSharp, "A();B();".to_owned())]
    );
}
