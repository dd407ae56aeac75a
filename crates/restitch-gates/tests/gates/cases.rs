//! Whole patches, right and wrong. `tests/cases/README.md` gives their form.

use std::fs;
use std::path::Path;

use rayon::prelude::*;
use restitch_core::diff::{self, edits_between};
use restitch_engine::Engine;

use crate::{Section, engine, files_in, findings, sections, verdict};

#[test]
fn each_patch_gets_its_verdict() {
    let cases = sections("tests/cases");
    let wrong: Vec<_> = cases
        .par_iter()
        .filter(|it| !it.title.starts_with("README"))
        .flat_map_iter(misjudged)
        .collect();
    assert!(!cases.is_empty() && wrong.is_empty(), "\n{}", wrong.join("\n"));
}

fn misjudged(case: &Section) -> Vec<String> {
    let (engine, sources) = (case.engine(), case.sources());
    assert!(!findings(&engine).is_empty(), "{} has no finding", case.title);
    let patches = case.blocks.iter().filter(|it| it.0 == "text").flat_map(|it| it.1.split("\n\n"));
    let judge = |patch: &str| {
        let (expected, replacements) = patch.split_once('\n').unwrap();
        let actual = verdict(&engine, edits(&engine, &sources[0].0, replacements));
        let (outcome, words) = expected.split_once(": ").unwrap_or((expected, ""));
        let is_right = actual.starts_with(outcome) && actual.contains(words);
        (!is_right).then(|| format!("{}\n{}\n  got {actual}\n", case.title, patch.trim_end()))
    };
    patches.filter_map(judge).collect()
}

fn edits(engine: &Engine, path: &str, replacements: &str) -> Vec<restitch_core::Edit> {
    let source = engine.source(path).unwrap();
    let replace = |text: String, line: &str| {
        let (old, new) = line.split_once('→').unwrap_or_else(|| panic!("no arrow in {line}"));
        assert!(text.contains(old.trim()), "no `{}` to replace", old.trim());
        text.replacen(old.trim(), new.trim(), 1)
    };
    edits_between(source, &replacements.lines().fold(source.text().to_owned(), replace))
}

#[test]
fn the_patches_that_fooled_the_gates_are_told_apart() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/faults/gates");
    let patches: Vec<_> =
        files_in(&root).into_iter().filter(|it| it.ends_with("change.diff")).collect();
    let misjudged = |patch: &std::path::PathBuf| {
        let folder = patch.parent().unwrap();
        let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
        let sources = files_in(folder).into_iter().filter(|it| it != patch);
        let sources: Vec<_> =
            sources.map(|it| (name(&it), fs::read_to_string(it).unwrap())).collect();
        let engine = engine(&sources.iter().map(|it| (&*it.0, &*it.1)).collect::<Vec<_>>());
        let files = diff::parse(&fs::read(patch).unwrap()).unwrap();
        let edits =
            files.iter().flat_map(|it| it.edits(engine.source(it.path()).unwrap()).unwrap());
        let verdict = verdict(&engine, edits.collect());
        (verdict.starts_with("fail") != name(folder).starts_with("wrong"))
            .then(|| format!("{}: {verdict}", name(folder)))
    };
    let wrong: Vec<_> = patches.par_iter().filter_map(misjudged).collect();
    assert!(patches.len() > 50 && wrong.is_empty(), "\n{}", wrong.join("\n"));
}
