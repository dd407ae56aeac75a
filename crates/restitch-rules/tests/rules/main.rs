//! Runs the cases in `tests/cases` and the examples on the rule pages. See `tests/README.md`.

mod compiler;
mod document;
mod gates;
mod marker;
mod run;
mod safe_patches;
mod selftest;
mod world;

use std::path::{Path, PathBuf};
use std::{env, fs, panic};

use document::Case;

#[test]
fn cases() {
    let mut tally = Tally::default();
    for (name, path, text) in case_files() {
        let mut blessed = text.clone();
        // From the last case to the first, so that blessing one moves none that is still to come.
        for case in tally.read(&name, document::cases(&text)).iter().rev() {
            let mut stale = tally.run(&name, case, None);
            stale.sort_by_key(|block| std::cmp::Reverse(block.range.start));
            for block in stale {
                if env::var_os("BLESS").is_some() {
                    blessed.replace_range(block.range, &block.actual);
                } else {
                    tally.fail(&name, case, &block.describe(&text));
                }
            }
        }
        if blessed != text {
            fs::write(&path, blessed).unwrap();
        }
    }
    tally.finish();
}

#[test]
fn pages() {
    let mut tally = Tally::default();
    for rule in restitch_rules::all() {
        let (name, text) = (format!("{} page", rule.id), rule.page.replace("\r\n", "\n"));
        for case in tally.read(&name, document::examples(&text)) {
            for block in tally.run(&name, &case, Some(rule.id)) {
                tally.fail(&name, &case, &block.describe(&text));
            }
        }
    }
    tally.finish();
}

/// Each with its name and its text.
fn case_files() -> impl Iterator<Item = (String, PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    documents_in(&root).into_iter().map(move |path| {
        let name = path.strip_prefix(&root).unwrap().display().to_string();
        let text = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        (name, path, text)
    })
}

fn documents_in(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(documents_in(&path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            found.push(path);
        }
    }
    found.sort();
    found
}

#[derive(Default)]
struct Tally {
    ran: usize,
    failures: Vec<String>,
}

impl Tally {
    fn read(&mut self, name: &str, cases: Result<Vec<Case>, String>) -> Vec<Case> {
        let filter = env::var("CASE").unwrap_or_default();
        let mut cases = cases.unwrap_or_else(|problem| {
            self.failures.push(format!("{name}: {problem}"));
            Vec::new()
        });
        cases.retain(|case| format!("{name} {}", case.title).contains(&filter));
        cases
    }

    fn run(&mut self, name: &str, case: &Case, page_of: Option<&str>) -> Vec<run::Stale> {
        self.ran += 1;
        let Ok(outcome) = panic::catch_unwind(|| run::run(case, page_of)) else {
            self.fail(name, case, "it panicked");
            return Vec::new();
        };
        outcome.problems.iter().for_each(|problem| self.fail(name, case, problem));
        outcome.stale
    }

    fn fail(&mut self, name: &str, case: &Case, problem: &str) {
        self.failures.push(format!("{name}:{} ({}): {problem}", case.line, case.title));
    }

    fn finish(self) {
        let (ran, failed) = (self.ran, self.failures.len());
        println!("ran {ran}");
        assert!(
            failed == 0,
            "\n{}\n\n{failed} failures in {ran} cases",
            self.failures.join("\n\n")
        );
    }
}
