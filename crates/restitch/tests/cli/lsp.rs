//! `restitch lsp`, through Neovim's client.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::{LEAK, LEAK_FIXED, Project, Run};

const USE: &str =
    "class Use\n{\n    int Size() =>\n        /* \u{1F600} */ Find.Name().Length;\n}\n";

#[test]
fn an_editor_shows_fixes_and_suppresses_findings_in_unsaved_text() {
    restitch_testkit::require!("nvim");
    let project = Project::new(&[
        ("A.java", LEAK),
        ("Find.cs", "class Find { public static string Name() { return \"a\"; } }\n"),
        ("Use.cs", USE),
        ("restitch.toml", "build-command = \"exit 1\"\nbench-command = \"exit 1\"\n"),
        ("client.lua", include_str!("lsp_client.lua")),
    ]);
    let (mut editor, home) = (Command::new("nvim"), Project::new(&[]));
    editor.args(["--clean", "-n", "-l", "client.lua", env!("CARGO_BIN_EXE_restitch")]);
    editor.arg(restitch_testkit::checkout().join("integrations/neovim/restitch.lua"));
    editor.current_dir(project.path("")).env("XDG_STATE_HOME", home.path(""));
    let seen = Run::of(&mut editor).exits(0).json();

    assert_eq!(seen["leak"]["code"], "resource-leak");
    let titles =
        ["Close `in` with try-with-resources (safe)", "Suppress this resource-leak with a reason"];
    assert_eq!(seen["titles"], json!(titles));
    assert_eq!(seen["fixed"], LEAK_FIXED);

    assert_eq!(seen["null"]["range"]["start"], json!({"line": 3, "character": 17}));
    let origin = seen["null"]["relatedInformation"][0]["location"]["uri"].as_str().unwrap();
    assert!(origin.ends_with("/Find.cs"), "{origin}");
    let with = |reason: &str| {
        USE.replace("=>\n", &format!("=>\n        // restitch-ignore null-dereference: {reason}\n"))
    };
    assert_eq!(seen["suppressed"], with("tested by \\ u000a callers"));
    assert_eq!(seen["chosen"], with("this cannot happen"));
    assert_eq!(fs::read_to_string(project.path("A.java")).unwrap(), LEAK);
}
