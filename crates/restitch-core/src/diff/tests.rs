use std::fs;
use std::process::Command;

use super::*;
use crate::{Encoding, Fix, Generator, Language, Safety};

fn java(text: &str) -> SourceFile {
    SourceFile::decode("A.java", text.as_bytes()).unwrap()
}

fn applied(diff: &str, text: &str) -> Result<String, PatchError> {
    Ok(parse(diff.as_bytes())?[0].apply(&java(text))?.text().to_owned())
}

#[test]
fn git_and_our_reader_take_every_encoding_ending_and_path() {
    let folder = tempfile::tempdir().unwrap();
    let git = |args: &[&str], sub: &str| {
        let run = Command::new("git").args(args).current_dir(folder.path().join(sub)).output();
        assert!(run.as_ref().unwrap().status.success(), "{run:?}");
    };
    git(&["init", "-q"], "");
    let sub = folder.path().join("sub");
    fs::create_dir(&sub).unwrap();
    let (mut diff, mut expected) = (Vec::new(), Vec::new());
    use Encoding::*;
    for encoding in [Utf8, Utf8WithMark, Utf16Le, Utf16Be, Windows1252] {
        for (index, (ending, last)) in [("\n", "\n"), ("\r\n", ""), ("\r", "")].iter().enumerate() {
            let odd = ["é", " b", if cfg!(unix) { "\"\t\\" } else { "'" }][index];
            let path = format!("{encoding:?}{odd}.java");
            let text = ["é", "1", "2", "3", "4", "5", "6", "7", "8", "z"].join(ending) + last;
            let before = SourceFile::new(&path, Language::Java, encoding, text.clone());
            let after = before.with_text(text.replace('é', "à").replace('z', "y"));
            fs::write(sub.join(&path), before.encode().unwrap()).unwrap();
            let bytes = FileDiff::new(&path, &before, &after).bytes().unwrap();
            assert_eq!(parse(&bytes).unwrap()[0].path(), path);
            assert_eq!(parse(&bytes).unwrap()[0].apply(&before).unwrap(), after);
            let as_text = parse(unified(&before, &after).as_bytes()).unwrap();
            assert_eq!(as_text[0].apply(&before).unwrap(), after);
            diff.extend(bytes);
            expected.push(after);
        }
    }
    fs::write(sub.join("all.diff"), diff).unwrap();
    git(&["-c", "core.autocrlf=false", "apply", "all.diff"], "sub");
    for after in expected {
        assert_eq!(fs::read(sub.join(after.path())).unwrap(), after.encode().unwrap());
    }
}

#[test]
fn a_label_stays_on_its_line() {
    let (before, after) = (java("a\nb\n"), java("a\nc\nb\n"));
    let label = |lines| format!("safe:\n{lines:?}");
    let diff = FileDiff::new("x/A.java", &before, &after).labelled(&label).text();
    assert_eq!(diff, "--- a/x/A.java\n+++ b/x/A.java\n@@ -1,2 +1,3 @@ safe: 1..2\n a\n+c\n b\n");
    assert_eq!(unified(&before, &before), "");
}

#[test]
fn edits_are_whole_words_and_rebuild_the_text() {
    let before = java("int count = 1;\r\nuse(count);\r\n");
    let edits = edits_between(&before, "int counted = 1;\r\nuse(count, 2);\r\n");
    let parts: Vec<_> = edits.iter().map(|edit| (before.slice(edit.range), &*edit.text)).collect();
    assert_eq!(parts, [("count", "counted"), ("", ", 2")]);

    let text = |seed: u32| {
        (0..7)
            .map(|at| ["a\n", "b ", "\n", "é"][(seed >> (2 * at)) as usize % 4])
            .collect::<String>()
    };
    for seed in 0..2000u32 {
        let (before, after) = (java(&text(seed * 7919)), text(seed * 104_729 + 1));
        let fix = Fix::new("", Safety::Safe, Generator::User, edits_between(&before, &after));
        assert_eq!(fix.unwrap().apply(&before).unwrap().text(), after);
        assert_eq!(applied(&unified(&before, &java(&after)), before.text()).unwrap(), after);
    }
}

#[test]
fn a_hunk_may_move_to_one_place_and_takes_the_files_ending() {
    let diff =
        "Subject: x\n---\n--- a/A.java\t2020\n+++ b/A.java\n@@ -1,2 +1,3 @@\n a\n+b\n\n-- \n2.4\n";
    assert_eq!(applied(diff, "x\r\na\r\n\r\n").unwrap(), "x\r\na\r\nb\r\n\r\n");
    let mismatch = Err(PatchError::Mismatch { path: "A.java".into(), line: 5 });
    assert_eq!(applied(diff, "x\na\n\na\n\n"), mismatch);
    assert_eq!(applied(diff, "x\n"), mismatch);
}

#[test]
fn refuses_what_it_would_have_to_guess() {
    let head = "--- a/A.java\n+++ b/A.java\n";
    let whole = format!("{head}@@ -1 +1 @@\n-a\n+b\n");
    for (diff, words) in [
        ("hello\n".to_owned(), "no unified diff"),
        (format!("{head}@@ -1,2 +1,2 @@\n-a\n+b\n"), "fewer lines"),
        (format!("{whole}+c\n"), "more lines"),
        (format!("{whole}\n@@ -5 +5 @@\n-a\n+b\n"), "without `---`"),
        (format!("{head}@@ -x +1 @@\n"), "expected `@@"),
        (format!("{whole}diff --git a/x b/y\nrename from x\n"), "renames"),
        (format!("{whole}diff --git a/x b/x\ndeleted file mode 100644\n"), "no hunks"),
        (whole.repeat(2), "twice"),
        (whole.replace("b/A", "b/../A"), "leaves the project"),
        (whole.replace("b/A", "/tmp/A"), "leaves the project"),
        (whole.replace("a/A", "A"), "must start with"),
    ] {
        let error = parse(diff.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(words), "{diff}: {error}");
    }
}

#[test]
fn a_text_that_is_nearly_all_new_is_one_change() {
    let text = |word: &str| {
        let middle: String = (0..50_000).map(|line| format!("{word} {line}\nsame\n")).collect();
        format!("first\n{middle}")
    };
    let expected = super::Change { old: 1..100_000, new: 1..100_000 };
    assert_eq!(super::changed_lines(&text("old"), &text("new")), [expected]);
}

#[test]
fn the_diff_of_a_fix_is_that_of_its_whole_file() {
    let numbered: String = (0..60).map(|line| format!("line {line}\r\n")).collect();
    let texts =
        [format!("\u{FEFF}{numbered}end"), "same\n".repeat(60), numbered.replacen("\r\n", "\r", 1)];
    for text in texts {
        let before = crate::SourceFile::decode("A.java", text.as_bytes()).unwrap();
        for line in 1..=before.line_count() {
            let edit =
                crate::Edit::insert(&before, before.line_range(line).unwrap().start, "same\n");
            let fix = crate::Fix::new("", crate::Safety::Safe, crate::Generator::User, vec![edit])
                .unwrap();
            let whole = super::unified(&before, &fix.apply(&before).unwrap());
            assert_eq!(super::of_fix("A.java", &before, &fix).unwrap(), whole);
        }
    }
}

#[test]
fn many_changes_stay_apart() {
    let text =
        |body: &str| String::from_iter((0..600).map(|n| format!("m{n} {{\n{body}{n}\n}}\n")));
    let expected =
        (0..600).map(|n| super::Change { old: 3 * n + 1..3 * n + 2, new: 4 * n + 1..4 * n + 3 });
    assert_eq!(super::changed_lines(&text("old"), &text("try\nnew")), Vec::from_iter(expected));
}
