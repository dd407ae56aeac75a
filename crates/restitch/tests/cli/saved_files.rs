//! Files as editors, shells and other platforms' tools leave them.

use std::fs;

use restitch_core::Encoding;

use crate::{LEAK, Project};

const SHARP: &str = "#region Größe
using System.IO;
#endregion

class B
{
    int First(string path)
    {
        var stream = File.OpenRead(path);
        return stream.ReadByte();
    }
}
";

fn files(report: &serde_json::Value, list: &str) -> Vec<String> {
    let entries = report[list].as_array().unwrap().iter();
    entries.map(|entry| entry["file"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_input_may_be_saved_on_windows() {
    let project = Project::new(&[("src é/A.java", LEAK), ("src é/B.cs", SHARP)]);
    project.run(&["check", "--write-baseline=input", "src é/B.cs", "src é/A.java"]).exits(0);
    let baseline = fs::read_to_string(project.path("input")).unwrap();
    let patch = project.run(&["fix", "--validate=analysis"]).stdout;
    let report = r#"[{"bug_type": "RESOURCE_LEAK", "line": 5, "file": "C:\\ci\\src é\\A.java",
        "qualifier": "größe", "procedure": "A.first(java.io.File):int"}]"#;
    let profile = "Größe.main;A.first;java.io.FileInputStream.read 9\nB.First 1\n";
    for (args, text, code) in [
        (&["check", "--config=input"][..], "# Größe\nexclude = ['src é/*.cs']\n", 1),
        (&["check", "--baseline=input", "src é"], &baseline, 0),
        (&["check", "--report=input"], report, 1),
        (&["check", "--profile=input"], profile, 1),
        (&["verify", "--validate=analysis", "--patch=input"], &patch, 0),
    ] {
        project.write("input", text);
        let clean = project.run(args).exits(code).stdout;
        use Encoding::*;
        for encoding in [Utf8, Utf8WithMark, Utf16Le, Utf16Be, Windows1252] {
            project.write("input", encoding.encode(&text.replace('\n', "\r\n")).unwrap());
            let run = project.run(args);
            let is_named = run.code == 2 && run.stderr.contains("not UTF-8");
            assert!(
                (run.code, &run.stdout) == (code, &clean) || is_named && encoding == Windows1252,
                "{args:?} {encoding:?}: {}{}",
                run.stdout,
                run.stderr
            );
        }
    }
}

#[test]
fn stray_bytes_and_odd_endings_survive_a_patch() {
    let project = Project::new(&[]);
    let marked = [b"\xEF\xBB\xBF", SHARP.as_bytes(), b"// \xE9\n"].concat();
    let old_mac = LEAK.replace('\n', "\r").into_bytes();
    let dos = SHARP.replace("class B", "class C").replace('\n', "\r\n") + "\x1A\r\n";
    let saved = [("Marked.cs", marked), ("Mac.java", old_mac), ("DOS.CS", dos.into_bytes())];
    saved.iter().for_each(|(path, bytes)| project.write(path, bytes));
    project.run(&["fix", "--apply", "--validate=analysis"]).exits(0).says("for 3 findings");
    for (path, old) in saved {
        let new = fs::read(project.path(path)).unwrap();
        assert!(new.len() > old.len() && new.starts_with(&old[..40]), "{path}");
        assert!(new.ends_with(&old[old.len() - 6..]), "{path}");
        assert_eq!(
            [b'\r', b'\n'].map(|it| new.contains(&it)),
            [b'\r', b'\n'].map(|it| old.contains(&it))
        );
    }
}

#[test]
fn an_encoding_that_cannot_be_told_is_named() {
    let project = Project::new(&[("A.java", LEAK)]);
    // In Shift JIS, the second byte of this character is a backslash.
    project.write("B.cs", b"class B { string s = \"\x95\x5C\"; }\n");
    project.write("C.cs", &Encoding::Utf16Le.encode(SHARP).unwrap()[2..]);
    project
        .run(&["check"])
        .exits(1)
        .says("B.cs: line 1 cannot be parsed as Windows-1252 (save it as UTF-8)")
        .says("UTF-16 without a byte order mark");
}

#[test]
fn unitys_caches_are_not_the_users_code() {
    let project = Project::new(&[
        ("game/ProjectSettings/ProjectVersion.txt", "m_EditorVersion: 2022.3.10f1\n"),
        ("game/Assets/Library/B.cs", SHARP),
        ("game/Library/PackageCache/B.cs", SHARP),
        ("plain/Library/B.cs", SHARP),
    ]);
    let report = project.run(&["check", "--format=json"]).json();
    assert_eq!(files(&report, "findings"), ["game/Assets/Library/B.cs", "plain/Library/B.cs"]);
}

#[test]
fn each_module_is_patched_at_its_own_level_and_knows_the_others() {
    let pom = |level| {
        format!(
            "<project><properties><maven.compiler.source>{level}</maven.compiler.source></properties></project>"
        )
    };
    let user = LEAK.replace("new FileInputStream", "lib.Files.open");
    let project = Project::new(&[
        ("pom.xml", "<project><modules><module>lib</module><module>old</module><module>new</module></modules></project>"),
        ("lib/pom.xml", "<project/>"),
        ("lib/src/Files.java", "package lib; import java.io.*;
            public class Files { public static InputStream open(File f) throws IOException { return new FileInputStream(f); } }"),
        ("old/pom.xml", &pom("1.6")),
        ("old/src/A.java", &user),
        ("new/pom.xml", &pom("17")),
        ("new/src/A.java", &user),
    ]);
    for (module, words) in [("old", "} finally {"), ("new", "try (InputStream in")] {
        let diff =
            project.run(&["fix", "--validate=analysis", module]).exits(1).says("1 finding").stdout;
        assert!(diff.contains(words), "{diff}");
    }
}

#[cfg(unix)]
#[test]
fn a_linked_folder_that_is_not_read_is_named() {
    let project = Project::new(&[("app/src/A.java", LEAK), ("common/B.cs", SHARP)]);
    for (target, link) in [("../common", "app/away"), ("src", "app/near"), ("app", "entrance")] {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
    }
    let report = project.run(&["check", "--format=json", "entrance"]).exits(1).json();
    assert_eq!(files(&report, "findings"), ["app/src/A.java"]);
    assert_eq!(files(&report, "skipped"), ["app/away"]);
}
