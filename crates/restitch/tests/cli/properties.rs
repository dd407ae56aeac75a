//! What holds for a run over many seeds, each saved in a way of its own.

use std::fs;

use restitch_core::Encoding;
use restitch_testkit::fuzz::pick;
use restitch_testkit::seeds::{self, Seed};

use crate::Project;

const HEAD: &str = "// Größe: 5 €  \t\r\n";
/// Nothing in it needs a patch, and a formatter would change every line.
const TAIL: &str = "\n\r\n \t\nclass Bystander{ /* ü */\r\n\t int  one( ){return 1 ;}  \n}";

struct Saved {
    path: String,
    encoding: Encoding,
    ending: &'static str,
}

/// The acceptance cases, and one in eight of the other seeds.
fn saved_seeds() -> (Project, Vec<Saved>) {
    use Encoding::*;
    let project = Project::new(&[]);
    let save = |seed: Seed| {
        let mut random = seed.random();
        (seed.path.starts_with("acceptance") || random.u8(..8) == 0).then_some(())?;
        let encoding = *pick(&mut random, &[Utf8, Utf8WithMark, Utf16Le, Utf16Be, Windows1252]);
        let ending = *pick(&mut random, &["\n", "\r\n"]);
        let indent = *pick(&mut random, &["    ", "\t", "  "]);
        let text = seed.text.replace("    ", indent).replace('\n', ending);
        let path = format!("é {}", seed.path);
        project.write(&path, encoding.encode(&format!("{HEAD}{ending}{text}{TAIL}")).ok()?);
        Some(Saved { path, encoding, ending })
    };
    let saved = seeds::all().into_iter().filter_map(save).collect();
    (project, saved)
}

#[test]
fn patches_keep_the_other_bytes_on_any_number_of_threads_and_only_once() {
    let [(alone, saved), (crowded, _)] = [saved_seeds(), saved_seeds()];
    let apply = |project: &Project, jobs| {
        project.run(&[
            jobs,
            "fix",
            "--apply",
            "--accept=review",
            "--validate=analysis",
            "--format=json",
        ])
    };
    let read = |project: &Project| -> Vec<_> {
        saved.iter().map(|file| fs::read(project.path(&file.path)).unwrap()).collect()
    };
    let before = read(&alone);
    let first = apply(&alone, "--jobs=1");
    assert!(first.stdout == apply(&crowded, "--jobs=7").stdout, "the output depends on threads");
    let after = read(&alone);
    assert!(after == read(&crowded), "the files depend on threads");
    assert!(before.iter().zip(&after).filter(|(old, new)| old != new).count() > 50);

    for (file, bytes) in saved.iter().zip(&after) {
        let (encoding, text) = Encoding::decode(bytes).unwrap();
        assert_eq!(encoding, file.encoding, "{}", file.path);
        let code = text.strip_prefix(HEAD).and_then(|rest| rest.strip_suffix(TAIL));
        let code = code.unwrap_or_else(|| panic!("{}: {text:?}", file.path));
        assert!(!code.replace(file.ending, "").contains(['\r', '\n']), "{}: {code:?}", file.path);
    }

    let second = apply(&alone, "--jobs=2").json();
    let skipped = |report: &serde_json::Value| report["skipped"].as_array().unwrap().len();
    assert_eq!(skipped(&second), skipped(&first.json()), "every patch parses");
    let patched = second["findings"].as_array().unwrap().iter().filter(|it| it["fix"].is_object());
    assert_eq!(patched.map(|it| it["fix"]["diff"].to_string()).collect::<Vec<_>>(), [""; 0]);
    assert!(after == read(&alone), "a second run changes files");
}
