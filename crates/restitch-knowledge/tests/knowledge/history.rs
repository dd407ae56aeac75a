//! What mining stores beside a fix, its exports, and the bases of earlier releases.

use std::fs;

use restitch_core::Kind;
use restitch_knowledge::import::{import, merge, to_line};
use restitch_knowledge::{Entry, Error, FullEntry, Provenance, Query, Step, Store, export};
use restitch_testkit::project;
use serde_json::{Value, json};

use crate::{entry, query};

fn add(store: &mut Store, entries: &[FullEntry]) {
    store.write(|writer| entries.iter().try_for_each(|it| writer.add_full(it).map(drop))).unwrap();
}

fn all(store: &Store) -> Vec<FullEntry> {
    let mut entries = Vec::new();
    let keep = |entry| {
        entries.push(entry);
        Ok::<_, Error>(())
    };
    store.for_each_full(keep).unwrap();
    entries
}

fn mined() -> FullEntry {
    let entry = entry("c0ffee", "void f() { open(\"é\"); }");
    let provenance = Provenance {
        file: "src/A.java".into(),
        line: 2,
        column: Some(12),
        method: "A.f".into(),
        method_line: 2,
        trace: vec![Step { file: "src/B.java".into(), line: 7, message: "opens it".into() }],
        commit: "c0ffee".into(),
        title: "Close it".into(),
        parent: Some("beef".into()),
        introduced_by: Some("face".into()),
        file_before: format!("class A {{\r\n{}\r\n}}", entry.before),
        file_after: format!("class A {{\r\n{}\r\n}}", entry.after),
    };
    FullEntry { entry, own: true, provenance: Some(provenance) }
}

fn holding(entries: &[FullEntry]) -> Store {
    let mut store = Store::in_memory([]).unwrap();
    add(&mut store, entries);
    store
}

#[test]
fn the_teams_own_fix_ranks_first_however_many_closer_ones_came_later() {
    let code = "void f(A a) { R r = a.open(); r.read(1); r.read(2); log(r); }";
    let mut store =
        holding(&[FullEntry { own: true, ..entry("own", &code.replace("log(r);", "")).into() }]);
    let closer = |n| Entry { after: format!("{code} {n}"), ..entry("other", code) }.into();
    add(&mut store, &(0..250).map(closer).collect::<Vec<_>>());
    let first = |store: &Store, threshold| {
        let hits = store.search(&Query { threshold: Some(threshold), ..query(code) }).unwrap();
        hits.into_iter().map(|hit| (hit.entry.origin, hit.own)).collect::<Vec<_>>()
    };
    assert_eq!(first(&store, 0.1), [("own".into(), true), ("other".into(), false)]);
    assert_eq!(first(&store, 0.99), [("other".into(), false), ("other".into(), false)]);

    add(&mut store, &[FullEntry { own: true, ..closer(0) }]);
    assert_eq!(first(&store, 0.1), [("other".into(), true), ("own".into(), true)]);
}

#[test]
fn merging_and_json_lines_lose_nothing_and_repeat_nothing() {
    let (source, mut merged) = (holding(&[mined()]), holding(&[]));
    assert_eq!([(); 2].map(|()| merge(&mut merged, &source).unwrap().added), [1, 0]);
    assert_eq!(all(&merged), [mined()]);

    let (folder, mut read) = (project(&[("a.jsonl", &to_line(&mined()))]), holding(&[]));
    import(&mut read, folder.path().join("a.jsonl").to_str().unwrap(), &|_| Kind::Other).unwrap();
    assert_eq!(all(&read), [mined()]);
}

#[test]
fn an_export_in_inferredbugs_layout_is_read_back() {
    let folder = project(&[]);
    let to = folder.path().join("new/data");
    assert_eq!(export::inferredbugs(&holding(&[mined()]), &to, &|_| true).unwrap(), 1);
    let json = |name| -> Value {
        serde_json::from_slice(&fs::read(to.join("java/shop/1").join(name)).unwrap()).unwrap()
    };
    let (bug, commit) = (json("bug.json"), json("commit_info.json"));
    assert_eq!(
        json!([bug["bug_type"], bug["bug_type_hum"], bug["line"], bug["key"]]),
        json!(["RESOURCE_LEAK", "Resource Leak", 2, "A.java|A.f|RESOURCE_LEAK"])
    );
    assert_eq!(commit["diff_parsed"]["added"], json!([[2, mined().entry.after]]));

    let mut read = holding(&[]);
    import(&mut read, to.to_str().unwrap(), &|_| Kind::Other).unwrap();
    let entry = Entry { origin: "java/shop/1".into(), ..mined().entry };
    assert_eq!(all(&read), [FullEntry { entry, own: false, ..mined() }]);

    let again = export::inferredbugs(&read, &to, &|_| true).unwrap_err();
    assert!(again.to_string().contains("no empty folder"), "{again}");
}

#[test]
fn a_projects_name_stays_inside_the_export() {
    let named = |project: &str| {
        let before = format!("int f() {{ return {}; }}", project.len());
        Entry { project: project.to_owned(), ..entry("1", &before) }.into()
    };
    let folder = project(&[]);
    let store = holding(&["..", "../../up", ""].map(named));
    export::inferredbugs(&store, folder.path(), &|_| true).unwrap();
    for name in ["_.._", ".._.._up", "__"] {
        assert!(folder.path().join(format!("java/{name}/1/method_after.txt")).is_file(), "{name}");
    }
}

/// The first release wrote both files.
#[test]
fn a_base_of_format_1_opens_whole_and_is_upgraded_only_by_a_write() {
    let (file, lines) = (include_bytes!("../formats/1.sqlite"), include_str!("../formats/1.jsonl"));
    let mut expected: Vec<FullEntry> =
        lines.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let folder = project(&[]);
    let path = folder.path().join("kb");
    fs::write(&path, file).unwrap();
    let check = |store: &Store, expected: &[FullEntry]| {
        assert_eq!(all(store), expected);
        for FullEntry { entry, .. } in expected {
            let query =
                Query { language: entry.language, kind: entry.kind, ..query(&entry.before) };
            assert_eq!(store.search(&query).unwrap()[0].entry, *entry);
        }
    };
    let mut merged = holding(&[]);
    merge(&mut merged, &Store::open(&path).unwrap()).unwrap();
    check(&merged, &expected);
    check(&Store::open(&path).unwrap(), &expected);
    assert_eq!((expected.len(), &fs::read(&path).unwrap()[..]), (3, &file[..]));

    add(&mut Store::open_or_create(&path).unwrap(), &[expected[0].clone(), mined()]);
    expected.push(mined());
    check(&Store::open(&path).unwrap(), &expected);
}

#[test]
fn the_empty_file_of_a_killed_first_run_is_an_empty_base() {
    let folder = project(&[("kb", "")]);
    assert_eq!(all(&Store::open(&folder.path().join("kb")).unwrap()), []);
}
