//! The sources that property tests and fuzzers start from.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::fuzz::Rng;

pub struct Seed {
    /// Relative, in a folder of its own, and with its language's extension.
    pub path: String,
    pub text: String,
}

impl Seed {
    /// Depends on the text alone, so that a new seed changes nothing for the others.
    pub fn random(&self) -> Rng {
        let mut hasher = DefaultHasher::new();
        self.text.hash(&mut hasher);
        Rng::with_seed(hasher.finish())
    }
}

/// Each source of the rule cases, of the rule pages and of the acceptance suites.
pub fn all() -> Vec<Seed> {
    let top = crate::checkout();
    let mut seeds = Vec::new();
    for folder in ["crates/restitch-rules", "acceptance/java/src", "acceptance/csharp/src"] {
        for path in files(&top.join(folder)) {
            let name = path.strip_prefix(&top).expect("a path below").to_string_lossy();
            let text = || fs::read_to_string(&path).expect("UTF-8").replace("\r\n", "\n");
            if name.ends_with(".md") {
                seeds.extend(fenced(&name.replace('\\', "/"), &text()));
            } else if name.ends_with(".java") || name.ends_with(".cs") {
                seeds.push(Seed { path: name.replace('\\', "/"), text: text() });
            }
        }
    }
    assert!(seeds.len() > 300, "only {} seeds below {}", seeds.len(), top.display());
    seeds
}

fn fenced(name: &str, markdown: &str) -> Vec<Seed> {
    let mut lines = (1..).zip(markdown.lines());
    let mut seeds = Vec::new();
    while let Some((number, line)) = lines.next() {
        let Some(words) = line.strip_prefix("```") else { continue };
        let code = lines.by_ref().take_while(|(_, line)| !line.starts_with("```"));
        let text: String = code.flat_map(|(_, line)| [line, "\n"]).collect();
        let extension = match words.split(' ').next() {
            _ if words.contains("after") || !text.contains("class ") => continue,
            Some("java") => "java",
            Some("csharp") => "cs",
            _ => continue,
        };
        let name = name.replace("/tests/", "/");
        seeds.push(Seed { path: format!("{name}/{number}/Case.{extension}"), text });
    }
    seeds
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("a folder").flatten().map(|entry| entry.path());
    let below = |path: PathBuf| if path.is_dir() { files(&path) } else { vec![path] };
    let mut found: Vec<_> = entries.flat_map(below).collect();
    found.sort();
    found
}
