//! The ways in which repair tools fail that only a whole run shows. `tests/pitfalls.md` has all.

use std::fs;

use restitch_core::Encoding;
use serde_json::{Value, json};

use crate::{LEAK, Project, Run, restitch};

const APPLY: [&str; 3] = ["fix", "--apply", "--validate=analysis"];

const TWO_LEAKS: &str = "using System.IO;

// Größe
class Sizes
{
    int First(string path)
    {
        var file = File.OpenRead(path);
        var first = file.ReadByte();
        return first;
    }

    int Second(string path)
    {
        var file = File.OpenRead(path);
        file.ReadByte();
        return file.ReadByte();
    }
}
";

const TWO_LEAKS_FIXED: &str = "using System.IO;

// Größe
class Sizes
{
    int First(string path)
    {
        using (var file = File.OpenRead(path))
        {
            var first = file.ReadByte();
            return first;
        }
    }

    int Second(string path)
    {
        using (var file = File.OpenRead(path))
        {
            file.ReadByte();
            return file.ReadByte();
        }
    }
}
";

/// The older of its frameworks has no `using` declarations.
const TWO_TARGETS: &str = r#"<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup><TargetFrameworks>net8.0;net472</TargetFrameworks></PropertyGroup>
</Project>
"#;

#[test]
fn two_patches_in_a_file_with_two_targets_are_written_once_as_the_file_was_saved() {
    use Encoding::{Utf8, Utf8WithMark, Utf16Le, Windows1252};
    for encoding in [Utf8, Utf8WithMark, Windows1252, Utf16Le] {
        for ending in ["\n", "\r\n"] {
            let saved = |text: &str| encoding.encode(&text.replace('\n', ending)).unwrap();
            let project = Project::new(&[("Sizes.csproj", TWO_TARGETS)]);
            project.write("Sizes.cs", saved(TWO_LEAKS));
            let diff = project.run(&["fix", "--validate=analysis"]).exits(1).bytes;
            project.run(&APPLY).exits(0).says("Wrote the patches for 2 findings");
            let read = || fs::read(project.path("Sizes.cs")).unwrap();
            assert_eq!(read(), saved(TWO_LEAKS_FIXED), "{encoding:?} {ending:?}");

            project.write("Sizes.cs", saved(TWO_LEAKS));
            crate::fix::git_apply(&project, &diff);
            assert_eq!(read(), saved(TWO_LEAKS_FIXED), "{encoding:?} {ending:?}");
        }
    }
}

#[cfg(unix)]
#[test]
fn the_binary_alone_finds_and_fixes_with_no_tool_no_home_and_a_broken_build() {
    let elsewhere = Project::new(&[]);
    let binary = elsewhere.path("restitch");
    // A file that this process wrote could still be open in another test's child, and not run.
    Run::of(std::process::Command::new("cp").arg(env!("CARGO_BIN_EXE_restitch")).arg(&binary))
        .exits(0);
    let project = Project::new(&[
        ("pom.xml", "<project><parent>"),
        ("src/A.java", LEAK),
        ("src/Sizes.cs", TWO_LEAKS),
    ]);
    let run = |args: &[&str]| {
        let mut command = std::process::Command::new(&binary);
        Run::of(command.args(args).current_dir(project.path("")).env_clear())
    };
    run(&["check"]).exits(1).says("3 findings (3 leak)");
    assert!(run(&["rules", "resource-leak"]).exits(0).stdout.contains("try ("));
    assert!(run(&["prompt"]).exits(0).stdout.contains("Structurally similar fix"));
    assert!(run(&["check", "--format=html"]).exits(1).stdout.contains("<style"));
    run(&APPLY).exits(0);
    run(&["check"]).exits(0);
}

#[test]
fn sarif_has_no_line_or_column_below_one_whatever_a_report_says() {
    let record = |file, line, column| {
        let step = json!({"filename": file, "line_number": line, "column_number": column});
        json!({
            "bug_type": format!("RULE_{line}"), "qualifier": "", "file": file,
            "line": line, "column": column, "bug_trace": [step],
        })
    };
    let places = [(-1, -1), (0, 0), (5, -1), (8, 0)];
    let records = ["A.java", "Sizes.cs"].map(|file| places.map(|at| record(file, at.0, at.1)));
    let report = Value::from(records.concat()).to_string();
    let project = Project::new(&[("A.java", LEAK), ("Sizes.cs", TWO_LEAKS), ("r.json", &report)]);
    let mut check = restitch(&project.path(""));
    let log = Run::of(check.args(["check", "--report=r.json", "--format=sarif"])).exits(1).json();

    let mut numbers = Vec::new();
    collect_positions(&log["runs"][0], &mut numbers);
    assert!(numbers.len() >= 16 && numbers.iter().all(|&number| number >= 1), "{numbers:?}");
}

fn collect_positions(value: &Value, numbers: &mut Vec<i64>) {
    let keys = ["startLine", "startColumn", "endLine", "endColumn"];
    numbers.extend(keys.iter().filter_map(|key| value[key].as_i64()));
    let items = value.as_array().into_iter().flatten();
    for inner in items.chain(value.as_object().into_iter().flat_map(|fields| fields.values())) {
        collect_positions(inner, numbers);
    }
}

#[test]
fn a_project_declares_which_of_its_libraries_take_over_a_resource() {
    let java = "import java.io.*;
class A { void send(com.acme.Outbox box, File file) throws IOException {
    box.write(new FileInputStream(file)); } }";
    let csharp = "using System.IO;
class B { void Send(Acme.Outbox box, string path) { box.Write(File.OpenRead(path)); } }";
    for (file, source, language, kind, method) in [
        ("A.java", java, "java", "com.acme.Outbox", "write"),
        ("B.cs", csharp, "csharp", "Acme.Outbox", "Write"),
    ] {
        let project =
            Project::new(&[(file, source), ("restitch.toml", "library = ['facts.toml']")]);
        for (effect, code) in [("", 1), (": closes(0)", 0)] {
            let heading = format!("version = 1\nlanguage = '{language}'\n[types.'{kind}']");
            project.write("facts.toml", format!("{heading}\n{method} = 'void{effect}'"));
            project.run(&["check"]).exits(code);
        }
    }
}
