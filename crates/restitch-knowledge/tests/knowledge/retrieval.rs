use std::cell::Cell;

use restitch_core::{Kind, Language};
use restitch_knowledge::{Encoder, Entry, Error, Hit, Query, Store, obfuscate};

use crate::{entry, query};

const READ: &str = "int first(File f) throws IOException { InputStream in = new FileInputStream(f); return in.read(); }";
const LINES: &str =
    "void show(Reader r) { String line; while ((line = r.readLine()) != null) { print(line); } }";
const SUM: &str = "static long sum(long[] all) { long t = 0; for (int i = 0; i < all.length; i++) t += all[i]; return t; }";

fn origins(hits: Result<Vec<Hit>, Error>) -> Vec<String> {
    hits.unwrap().into_iter().map(|hit| hit.entry.origin).collect()
}

#[test]
fn keys_hold_no_names_comments_or_text() {
    assert_eq!(
        obfuscate(
            Language::Java,
            "String f(Map<String, Foo> m) { /* why */ return Util.g(m.get(\"key\"), MAX, 1); }"
        ),
        "CLASS_01 METHOD_01 ( CLASS_02 < CLASS_01 , CLASS_03 > VAR_01 ) \
         { return CLASS_04 . METHOD_02 ( VAR_01 . METHOD_03 ( \"\" ) , VAR_02 , 1 ) ; }"
    );
    assert_eq!(
        obfuscate(
            Language::CSharp,
            "Stream s = File.Open(item.Path, Mode); var n = new Box<Item>(s);"
        ),
        "CLASS_01 VAR_01 = CLASS_02 . METHOD_01 ( VAR_02 . VAR_03 , VAR_04 ) ; \
         var VAR_05 = new CLASS_03 < CLASS_04 > ( VAR_01 ) ;"
    );
}

#[test]
fn structure_decides_within_one_kind_and_language() {
    let store = Store::in_memory([
        entry("lines", LINES),
        entry("read", READ),
        entry("sum", SUM),
        Entry { kind: Kind::Null, ..entry("null", READ) },
        Entry { language: Language::CSharp, ..entry("csharp", READ) },
    ]);
    let store = store.unwrap();
    let renamed = "int size(Path p) throws Oops { log(p); Zip z = new Zip(p); return z.count(); }";
    assert_eq!(origins(store.search(&Query { limit: 1, ..query(renamed) })), ["read"]);
    let all = store.search(&Query { limit: 9, threshold: Some(0.0), ..query(READ) }).unwrap();
    assert!(
        all.len() == 3 && (all[0].similarity - 1.0).abs() < 1e-4 && all[1].similarity < 0.1,
        "{all:?}"
    );
    assert_eq!(origins(store.search(&query(READ))), ["read"]);
    assert!(origins(store.search(&Query { kind: Kind::Race, ..query(READ) })).is_empty());
    assert!(origins(store.search(&query(""))).is_empty());
}

#[test]
fn an_old_fix_is_found_among_more_like_it_than_a_term_remembers() {
    let numbered = |n: usize| READ.replace("return", &format!("skip({n}); return"));
    let store = Store::in_memory((0..400).map(|n| entry(&n.to_string(), &numbered(n)))).unwrap();
    let oldest = numbered(3);
    assert_eq!(origins(store.search(&query(&oldest)))[0], "3");
    assert_eq!(origins(store.search_exhaustively(&query(&oldest)))[0], "3");
}

/// Puts loops on one axis and the rest on another.
struct ByLoops(Cell<usize>);

impl Encoder for ByLoops {
    fn identity(&self) -> &str {
        "loops"
    }

    fn embed(&self, text: &str) -> Result<Vec<f32>, Error> {
        self.0.set(self.0.get() + 1);
        Ok(if text.contains("while") { vec![1.0, 0.0] } else { vec![0.5, 0.866] })
    }
}

#[test]
fn dense_search_applies_the_papers_threshold_and_embeds_each_key_once() {
    let store = Store::in_memory([entry("read", READ), entry("lines", LINES)]).unwrap();
    let encoder = ByLoops(Cell::new(0));
    let code = "void f() { while (true) {} }";
    assert_eq!(origins(store.search_dense(&query(code), &encoder)), ["lines"]);
    assert_eq!(
        origins(store.search_dense(&Query { threshold: Some(0.4), ..query(code) }, &encoder)),
        ["lines", "read"]
    );
    assert_eq!(encoder.0.get(), 2 + 2);
}
