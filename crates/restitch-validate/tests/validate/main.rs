#![cfg(unix)]

mod bench;
mod bisect;
mod caches;
mod dotnet;
mod jvm;
mod loose;
mod process;
mod scratch;
mod secrets;

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use restitch_core::{Check, Edit, Fix, Generator, Safety, SourceFile, TextRange};
use restitch_validate::{FileChange, Options, Validator, Verdict};

type Checks = (Check, Check);
const TESTED: Checks = (Check::Passed, Check::Passed);
const BUILT: Checks = (Check::Passed, Check::NotRun);
const BREAKS_TESTS: Checks = (Check::Passed, Check::Failed);
const BREAKS_BUILD: Checks = (Check::Failed, Check::NotRun);
const UNBUILT: Checks = (Check::NotRun, Check::NotRun);

/// A validator that records its steps.
struct Run<'a> {
    root: &'a Path,
    validator: Validator,
    steps: Arc<Mutex<Vec<String>>>,
}

impl<'a> Run<'a> {
    fn new(root: &'a Path, options: Options) -> Self {
        let steps = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&steps);
        let progress = Arc::new(move |step: &str| log.lock().unwrap().push(step.to_owned()));
        let validator = Validator::new(root, Options { progress: Some(progress), ..options });
        Self { root, validator, steps }
    }

    /// Each patch replaces the first occurrence of a text in a file, and must fare as given.
    #[track_caller]
    fn expect(&mut self, patches: &[(&str, &str, &str, Checks)]) -> Vec<Verdict> {
        let (mut sources, mut fixes) = (Vec::new(), Vec::new());
        for &(path, old, new, _) in patches {
            let source =
                SourceFile::decode(path, &fs::read(self.root.join(path)).unwrap()).unwrap();
            let start = source.text().find(old).unwrap() as u32;
            let edit = Edit::replace(&source, TextRange::new(start, start + old.len() as u32), new);
            fixes.push(Fix::new("", Safety::Safe, Generator::Rewrite, vec![edit]).unwrap());
            sources.push(source);
        }
        let (fixes, sources) = (Vec::from_iter(&fixes), Vec::from_iter(&sources));
        let verdicts = self.validator.validate(&fixes, &sources).unwrap();
        assert_eq!(
            Vec::from_iter(verdicts.iter().map(|verdict| (verdict.build, verdict.tests))),
            Vec::from_iter(patches.iter().map(|patch| patch.3)),
            "{verdicts:#?}\n{}\n{:#?}",
            self.validator.baseline_problem().unwrap_or_default(),
            self.steps(),
        );
        verdicts
    }

    /// The steps since the last call.
    fn steps(&self) -> Vec<String> {
        std::mem::take(&mut self.steps.lock().unwrap())
    }
}

/// The calling test as a process of its own, for one that needs its own environment.
fn this_test() -> std::process::Command {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env("AGAIN", "1");
    command
}

/// Whether this is the process that has `variables`. If not, that one has run and passed.
fn runs_with(variables: &[(&str, &str)]) -> bool {
    if std::env::var_os("AGAIN").is_some() {
        return true;
    }
    let output = this_test().envs(variables.iter().copied()).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
    false
}

/// Every file below `folder`, with its contents.
fn contents(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|it| (it.path().display().to_string(), fs::read(it.path()).unwrap())).collect()
}

/// Maven 4 in a temporary folder, and an `mvnw` that runs it.
fn maven_4() -> (restitch_testkit::TempDir, String) {
    let folder = restitch_testkit::project(&[]);
    let fetch = restitch_validate::process::Command::new("mvn")
        .args(["--batch-mode", "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:unpack"])
        .arg("-Dartifact=org.apache.maven:apache-maven:4.0.0-rc-5:tar.gz:bin")
        .arg(format!("-DoutputDirectory={}", folder.path().display()));
    let fetched = fetch.dir(folder.path()).run().unwrap();
    assert!(fetched.success(), "{}", fetched.text());
    let wrapper = format!("exec '{}'/*/bin/mvn \"$@\"", folder.path().display());
    (folder, wrapper)
}

fn at_build_level() -> Options {
    Options { level: restitch_validate::Level::Build, ..Options::default() }
}

fn change(path: &str, text: &str) -> FileChange {
    FileChange { path: path.to_owned(), bytes: Some(text.into()) }
}

#[track_caller]
fn assert_says(verdict: &Verdict, words: &str) {
    let mut texts = verdict.notes.iter().chain(&verdict.failure);
    assert!(texts.any(|text| text.contains(words)), "no {words:?} in {verdict:#?}");
}
