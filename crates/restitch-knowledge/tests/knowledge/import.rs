use std::path::Path;
use std::process::Command;

use restitch_core::Kind;
use restitch_knowledge::import::{Tally, import, merge, to_line};
use restitch_knowledge::{Entry, Error, Store};
use restitch_testkit::{TempDir, project, require};

const NULL: &str = "int size() { String s = find(); return s.length(); }";
const GUARDED: &str =
    "int size() { String s = find(); if (s == null) return 0; return s.length(); }";

/// Three fixes, a duplicate, four that fix nothing, and a broken record.
fn data_set() -> TempDir {
    let leak = "void Save() { var w = Open(); w.Write(); }";
    let records = [
        ("java/shop/1", "NULL", NULL, GUARDED.to_owned()),
        ("java/shop/2", "NULL", NULL, NULL.replace("{ S", "{ /* checked */ S")),
        ("java/shop/3", "NULL", NULL, GUARDED.replace("size", "other")),
        (
            "java/shop/4",
            "NULL",
            NULL,
            NULL.replace("{ S", "{ if (log != null) log.note(); else skip(1, 2, 3); S"),
        ),
        (
            "java/shop/5",
            "RACE",
            "void up() { n++; }",
            "void up() { synchronized (this) { n++; } }".to_owned(),
        ),
        ("java/zoo/1", "NULL", NULL, GUARDED.replace("; ", ";\r\n")),
        ("csharp/app/1", "LEAK", leak, leak.replace("var", "using var")),
        ("csharp/app/2", "LEAK", leak, leak.replace("Write", "Flush")),
    ];
    let mut files = vec![("inferredbugs/java/zoo/2/bug.json".to_owned(), "{".to_owned())];
    for (id, kind, before, after) in records {
        let report = format!(
            r#"{{"bug_type": "{kind}", "qualifier": "object returned by `find()` could be null", "file": "A"}}"#
        );
        let parts = [
            ("bug.json", report),
            ("method_before.txt", before.into()),
            ("method_after.txt", after),
            ("file_before.txt", before.into()),
        ];
        files.extend(parts.map(|(name, text)| (format!("inferredbugs/{id}/{name}"), text)));
    }
    project(&files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect::<Vec<_>>())
}

fn import_into(store: &mut Store, from: impl AsRef<Path>) -> Result<Tally, Error> {
    let kind_of = |name: &str| Kind::from_name(&name.to_lowercase()).unwrap();
    import(store, from.as_ref().to_str().unwrap(), &kind_of)
}

fn imported(from: impl AsRef<Path>) -> Store {
    let mut store = Store::in_memory([]).unwrap();
    let Tally { added, duplicates, not_fixes, unreadable } = import_into(&mut store, from).unwrap();
    assert_eq!((added, duplicates, not_fixes, unreadable.len()), (3, 1, 4, 1));
    assert!(unreadable[0].starts_with("java/zoo/2: bug.json"), "{unreadable:?}");
    store
}

fn entries(store: &Store) -> Vec<Entry> {
    let mut all = Vec::new();
    let collect = |entry| {
        all.push(entry);
        Ok::<_, Error>(())
    };
    store.for_each(collect).unwrap();
    all
}

fn run(folder: &Path, line: &str) {
    let mut words = line.split(' ');
    assert!(
        Command::new(words.next().unwrap())
            .args(words)
            .current_dir(folder)
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_folder_gives_only_its_distinct_fixes() {
    let origins: Vec<_> =
        entries(&imported(data_set().path())).into_iter().map(|entry| entry.origin).collect();
    assert_eq!(origins, ["csharp/app/1", "java/shop/1", "java/shop/5"]);
}

#[test]
fn archives_and_git_urls_give_the_same() {
    require!("tar", "xz", "git");
    let data = data_set();
    for (flags, name) in [("cf", "a.tar"), ("czf", "a.tgz"), ("cJf", "a.tar.xz")] {
        run(data.path(), &format!("tar {flags} {name} inferredbugs"));
        imported(data.path().join(name));
    }
    run(data.path(), "git init -q");
    run(data.path(), "git add inferredbugs");
    run(
        data.path(),
        "git -c user.name=t -c user.email=t@example.com -c commit.gpgsign=false commit -qm data",
    );
    imported(format!("file://{}", data.path().display()));

    let whole = std::fs::read(data.path().join("a.tgz")).unwrap();
    std::fs::write(data.path().join("cut.tgz"), &whole[..whole.len() * 2 / 3]).unwrap();
    let mut store = Store::in_memory([]).unwrap();
    assert!(import_into(&mut store, data.path().join("cut.tgz")).is_err());
    assert!(entries(&store).is_empty());
}

#[test]
fn export_and_merge_lose_nothing_and_repeat_nothing() {
    let source = imported(data_set().path());
    let lines: String =
        entries(&source).into_iter().map(|entry| to_line(&entry.into()) + "\n").collect();
    let folder = project(&[("fixes.jsonl", &lines)]);
    let mut copy = Store::in_memory([]).unwrap();
    import_into(&mut copy, folder.path().join("fixes.jsonl")).unwrap();
    assert_eq!(entries(&copy), entries(&source));
    assert_eq!(merge(&mut copy, &source).unwrap(), Tally { duplicates: 3, ..Tally::default() });
    assert_eq!(merge(&mut Store::in_memory([]).unwrap(), &source).unwrap().added, 3);
}

#[test]
fn what_is_no_data_set_is_named() {
    let folder = project(&[("a.zip", "PK"), ("new.jsonl", "\n{\"format\": 2}")]);
    let refusal = |name| {
        import_into(&mut Store::in_memory([]).unwrap(), folder.path().join(name))
            .unwrap_err()
            .to_string()
    };
    assert!(refusal("").contains("holds no"));
    assert!(refusal("a.zip").contains("unpack it"));
    assert!(refusal("new.jsonl").contains("line 2: it has format 2"));
}
