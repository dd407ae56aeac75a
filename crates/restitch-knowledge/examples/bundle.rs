//! Writes the default base of performance lessons from a mined one.
//!
//! `cargo run --release -p restitch-knowledge --example bundle -- MINED.sqlite JAVA CSHARP OUT [PAGE...]`
//!
//! JAVA and CSHARP are what `scripts/standard_names.py` prints, and OUT is `src/speed/data`. A name
//! is kept if three projects use it, or an example on one of the rules' pages.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fs;
use std::path::Path;

use restitch_core::{Kind, Language};
use restitch_knowledge::speed::{Lesson, Method, Vocabulary, write_lessons};
use restitch_knowledge::{Entry, Store, examples_in};

const LEAST_PROJECTS: usize = 3;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [base, java, csharp, out, pages @ ..] = &arguments[..] else {
        return Err("give MINED.sqlite JAVA CSHARP OUT [PAGE...]".into());
    };
    let standard = Vocabulary::new(&fs::read_to_string(java)?, &fs::read_to_string(csharp)?);
    let (mined, mut examples) = (Store::open(base.as_ref())?.fixes_of(Kind::Perf)?, Vec::new());
    for page in pages {
        examples.extend(examples_in("", Kind::Perf, &fs::read_to_string(page)?));
    }
    let [java, csharp] = [Language::Java, Language::CSharp].map(|language| {
        let mut names = users(&mined, language, &standard);
        names.retain(|_, projects| projects.len() >= LEAST_PROJECTS);
        names.extend(users(&examples, language, &standard));
        lines(names.keys())
    });
    let vocabulary = Vocabulary::new(&java, &csharp);
    let lessons: Vec<Lesson> =
        mined.into_iter().filter_map(|entry| Lesson::of(entry, &vocabulary)).collect();
    for (name, text) in
        [("java.txt", java), ("csharp.txt", csharp), ("lessons.tsv", write_lessons(&lessons))]
    {
        fs::write(Path::new(out).join(name), text)?;
    }
    Ok(())
}

/// The projects that use each name.
fn users<'a>(
    entries: &'a [Entry],
    language: Language,
    standard: &Vocabulary,
) -> BTreeMap<String, BTreeSet<&'a str>> {
    let mut users: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for entry in entries.iter().filter(|entry| entry.language == language) {
        for method in [&entry.before, &entry.after]
            .iter()
            .filter_map(|code| Method::parse(language, code, standard))
        {
            for name in method.names() {
                users.entry(name.clone()).or_default().insert(&entry.project);
            }
        }
    }
    users
}

/// A line for each first letter.
fn lines<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names: Vec<&str> = names.map(String::as_str).collect();
    names
        .chunk_by(|a, b| a.chars().next() == b.chars().next())
        .map(|line| line.join(" ") + "\n")
        .collect()
}
