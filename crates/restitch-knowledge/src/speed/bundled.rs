//! The default base. It holds names of the standard libraries and no project's code.
//!
//! A line of `lessons.tsv` is a language, a project, the removed names, the added names, the
//! method's names, and then each removed statement as `NAMES` or `NAMES@PATTERN`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use restitch_core::{Kind, Language};
use rustc_hash::{FxHashMap, FxHashSet};

use super::advisor::{LARGEST_INSTRUCTION, LEAST_PROJECTS};
use super::aroma::Features;
use super::{Instruction, Lesson, Pattern};
use crate::store::shelf;

/// The names that patterns keep.
pub struct Vocabulary {
    java: FxHashSet<String>,
    csharp: FxHashSet<String>,
}

impl Vocabulary {
    /// Each list has white space between its names.
    pub fn new(java: &str, csharp: &str) -> Self {
        let set = |names: &str| names.split_whitespace().map(str::to_owned).collect();
        Self { java: set(java), csharp: set(csharp) }
    }

    pub fn bundled() -> &'static Self {
        static BUNDLED: LazyLock<Vocabulary> = LazyLock::new(|| {
            Vocabulary::new(include_str!("data/java.txt"), include_str!("data/csharp.txt"))
        });
        &BUNDLED
    }

    pub fn has(&self, language: Language, name: &str) -> bool {
        match language {
            Language::Java => self.java.contains(name),
            Language::CSharp => self.csharp.contains(name),
        }
    }
}

pub fn bundled_lessons() -> impl Iterator<Item = Lesson> {
    include_str!("data/lessons.tsv").lines().skip(1).filter_map(|line| {
        let [language, project, removed, added, names, patterns @ ..] =
            &line.split('\t').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let pattern = |field: &&str| {
            let (names, text) = field.split_once('@').unwrap_or((field, ""));
            Pattern { text: text.to_owned(), names: words(names) }
        };
        let names: BTreeSet<String> = words(names);
        Some(Lesson {
            language: if *language == "java" { Language::Java } else { Language::CSharp },
            project: (*project).to_owned(),
            patterns: patterns.iter().map(pattern).collect(),
            instruction: Instruction { removed: words(removed), added: words(added) },
            example: None,
            features: Features::of_names(names.iter()),
            names,
        })
    })
}

/// The text of `lessons.tsv`.
pub fn write_lessons(lessons: &[Lesson]) -> String {
    let mut projects: FxHashMap<&str, FxHashSet<&str>> = FxHashMap::default();
    let lessons: Vec<_> =
        lessons.iter().filter(|lesson| lesson.instruction.size() <= LARGEST_INSTRUCTION).collect();
    for lesson in &lessons {
        for pattern in &lesson.patterns {
            projects.entry(&pattern.text).or_default().insert(&lesson.project);
        }
    }
    let mut lines = Vec::new();
    for Lesson { language, project, patterns, instruction, names, .. } in lessons {
        let named = patterns.iter().filter(|pattern| !pattern.names.is_empty());
        let patterns: BTreeSet<String> = named
            .map(|Pattern { text, names }| {
                match !text.is_empty() && projects[text.as_str()].len() >= LEAST_PROJECTS {
                    true => format!("{}@{text}", list(names)),
                    false => list(names),
                }
            })
            .collect();
        let head = [
            shelf(*language, Kind::Perf)[0].to_owned(),
            project.clone(),
            list(&instruction.removed),
            list(&instruction.added),
            list(names),
        ];
        lines.extend(
            (!patterns.is_empty())
                .then(|| head.into_iter().chain(patterns).collect::<Vec<_>>().join("\t") + "\n"),
        );
    }
    lines.sort();
    format!("# format 1\n{}", lines.concat())
}

fn words<T: FromIterator<String>>(field: &str) -> T {
    field.split_whitespace().map(str::to_owned).collect()
}

fn list<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(String::as_str).collect::<Vec<_>>().join(" ")
}
