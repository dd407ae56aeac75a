//! The knowledge base's commands.

use std::fs;

use serde_json::json;

use crate::Project;
use crate::model::{NAMES, run};

const BEFORE: &str = "int size(Map<Long, Text> all, int key) { Text t = look(all, key); log.add(key); return t.size(); }";

fn with_data_set() -> Project {
    let report = json!({"bug_type": "NULL_DEREFERENCE", "qualifier": "object `t` could be null", "file": "A.java"});
    Project::new(&[
        ("data/java/shop/1/bug.json", &report.to_string()),
        ("data/java/shop/1/method_before.txt", BEFORE),
        ("data/java/shop/1/method_after.txt", &BEFORE.replace("return", "return t == null ? 41 :")),
        ("query.java", BEFORE),
        ("src/Names.java", NAMES),
    ])
}

#[test]
fn an_imported_fix_is_counted_found_and_shown_as_a_hint() {
    let project = with_data_set();
    run(&project, "kb import data --kb kb.sqlite").exits(0).says("Added 1");
    run(&project, "kb --kb kb.sqlite import data").exits(0).says("1 duplicate");
    let stats = run(&project, "kb stats --kb kb.sqlite --format json").exits(0).json();
    assert_eq!(
        stats["counts"],
        json!([{"language": "java", "kind": "null", "fixes": 1, "projects": 1}])
    );
    let found = run(&project, "kb search query.java --kb kb.sqlite").exits(0).stdout;
    assert!(
        found.starts_with("==> 1.00 null shop (java/shop/1)") && found.contains("+int size"),
        "{found}"
    );
    assert!(run(&project, "prompt src --kb kb.sqlite").stdout.contains("? 41 :"));
    assert!(!run(&project, "prompt src --kb kb.sqlite --similarity 1").stdout.contains("? 41 :"));
}

#[test]
fn export_and_merge_make_equal_bases() {
    let project = with_data_set();
    run(&project, "kb import data --kb a").exits(0);
    let exported = run(&project, "kb export --kb a").exits(0).stdout;
    project.write("a.jsonl", &exported);
    run(&project, "kb import a.jsonl --kb b").exits(0);
    run(&project, "kb merge a b c --kb c").exits(2).says("no knowledge base at c");
    run(&project, "kb merge a b --kb c").exits(0);
    run(&project, "kb merge c --kb c").exits(0).says("Added 0");
    assert_eq!(
        (exported.lines().count(), run(&project, "kb export --kb c").stdout),
        (1, exported.clone())
    );
}

#[test]
fn a_wrong_base_is_an_error_and_stays_as_it_was() {
    let project = with_data_set();
    run(&project, "prompt src --kb missing").exits(2).says("`restitch kb import` makes one");
    run(&project, "kb import data --kb query.java").exits(2).says("not a restitch knowledge base");
    assert_eq!(fs::read_to_string(project.path("query.java")).unwrap(), BEFORE);
    run(&project, "kb search -").exits(2).says("--language");
}

#[cfg(not(feature = "dense"))]
#[test]
fn an_encoder_names_the_feature_that_it_needs() {
    run(&with_data_set(), "kb search query.java --encoder a/b").exits(2).says("--features dense");
}

#[cfg(feature = "dense")]
#[test]
fn minilm_comes_from_the_hub_embeds_as_published_and_retrieves() {
    use restitch_knowledge::{Encoder, Transformer};

    const NAME: &str = "sentence-transformers/all-MiniLM-L6-v2";
    let project = with_data_set();
    let cache = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
    project.write("data/java/shop/1/method_before.txt", "int f(T t) { return t.n; }");
    project
        .write("data/java/shop/1/method_after.txt", "int f(T t) { return t == null ? 0 : t.n; }");
    project.write("query.java", "long g(U u) { return u.m; }");
    run(&project, "kb import data --kb kb").exits(0);
    let mut search = crate::restitch(project.0.path());
    let flags = format!(
        "kb search query.java --kb kb --kind null --limit 1 --format json --encoder {NAME}"
    );
    let found =
        crate::Run::of(search.env("RESTITCH_CACHE", &cache).args(flags.split(' '))).exits(0).json();
    assert_eq!(found["fixes"][0]["origin"], "java/shop/1");
    assert!((0.6..0.9999).contains(&found["fixes"][0]["similarity"].as_f64().unwrap()), "{found}");

    // What sentence-transformers gives for this sentence.
    let expected = [0.067_657, 0.063_496, 0.048_713, 0.079_305];
    let encoder = Transformer::load(&cache.join("hub").join(NAME)).unwrap();
    let vector = encoder.embed("This is an example sentence").unwrap();
    assert!(
        vector.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4),
        "{vector:?}"
    );
}
