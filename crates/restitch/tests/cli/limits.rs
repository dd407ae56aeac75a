//! Input up to a limit is worked on, and past it refused, within a cap on memory.
#![cfg(target_os = "linux")]

use std::fs::File;

use crate::faults::limited;
use crate::{LEAK, Project, Run};

/// A little under the limit, which the class and the method count towards.
const DEEP: usize = 1_950;

/// The cap takes in two stacks of 64 MiB and the room that their heaps reserve.
fn capped(project: &Project, args: &str) -> Run {
    Run::of(&mut limited(project, "ulimit -v 800000", &format!("--jobs=1 {args}")))
}

fn numbered(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

/// A method in each language, which runs `statement` while a stream is open.
fn write_around(project: &Project, name: &str, statement: &str) {
    let method = |text: &str, stream: &str, read: &str| {
        format!(
            "class {name} {{\n  {name} b;\n  {name} c() {{ return b; }}\n  int m({name} a, int x, {text} s) {{
    var stream = new {stream};\n    {statement}\n    return stream.{read}();\n  }}\n}}\n"
        )
    };
    project.write(&format!("{name}.java"), method("String", "java.io.FileInputStream(s)", "read"));
    project.write(&format!("{name}.cs"), method("string", "System.IO.StreamReader(s)", "Read"));
}

#[test]
fn code_at_the_nesting_limit_is_analysed_and_patched() {
    let project = Project::new(&[]);
    let statements = [
        format!("s = s{};", " + s".repeat(DEEP)),
        format!(
            "{} {{ }}",
            "if (a.c() == b) x++; else ".repeat(DEEP / 8)
                + &"if (true) { } else ".repeat(DEEP - DEEP / 8)
        ),
        format!("if (x > 0{}) x++;", " && x > 1".repeat(DEEP / 10)),
        format!("a{};", ".c()".repeat(DEEP / 2)),
        format!("x = {}x{};", "(".repeat(DEEP), ")".repeat(DEEP)),
        format!("{}x++;{}", "{".repeat(DEEP), "}".repeat(DEEP)),
        format!("s = \"{}\"; x = {};", "é".repeat(100_000), "9".repeat(10_000)),
    ];
    for (index, statement) in statements.iter().enumerate() {
        write_around(&project, &format!("A{index}"), statement);
    }
    let report = capped(&project, "fix --validate=analysis --format=json").exits(1).json();
    assert_eq!(report["skipped"], serde_json::json!([]));
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 2 * statements.len());
    findings.iter().for_each(|it| assert!(it["fix"].is_object(), "{}", it["declined"]));
}

#[test]
fn wide_and_cyclic_code_ends() {
    let project = Project::new(&[("A.java", LEAK)]);
    let cases = numbered(8_000, |case| format!("case {case}: break;\n"));
    write_around(&project, "Switch", &format!("switch (x) {{ {cases} }}"));
    for (path, extends) in [("Ring.java", "extends"), ("Ring.cs", ":")] {
        let class = |at| format!("class C{at} {extends} C{} {{ }}\n", (at + 1) % 300);
        project.write(path, numbered(300, class) + "class D { void m(C0 c) { c.f(c.g); } }");
    }
    write_around(&project, "Table", &format!("int[] all = {{ {} }};", "1,".repeat(20_000)));
    capped(&project, "fix --validate=analysis")
        .exits(1)
        .says("2 cut short")
        .says("its method has over 20000 expressions");
}

#[test]
fn declarations_that_define_each_other_end() {
    let files = [
        ("Loop.java", include_str!("cycles/Loop.java")),
        ("Ring.cs", include_str!("cycles/Ring.cs")),
    ];
    let (project, mut args) =
        (Project::new(&files), "fix --validate=analysis --analyzer=builtin".to_owned());
    for (path, text) in files {
        let lines = (1..).zip(text.lines()).filter(|(_, line)| line.starts_with("      "));
        args.extend(lines.map(|(number, _)| format!(" --at={path}:{number}")));
    }
    assert!(!capped(&project, &args).exits(1).says("Patches: ").stderr.contains("panicked"));
}

#[test]
fn a_source_past_a_limit_is_skipped() {
    let project = Project::new(&[("A.java", LEAK)]);
    write_around(&project, "Deep", &format!("s = s{};", " + s".repeat(20_000)));
    project.write("Long.cs", "1,".repeat(1_100_000));
    File::create(project.path("Huge.java")).unwrap().set_len(4 << 30).unwrap();
    capped(&project, "check")
        .exits(1)
        .says("Deep.java: at line 6 it nests more than 2000")
        .says("Deep.cs: at line 6 it nests more than 2000")
        .says("Long.cs: it has more than 2000000 tokens")
        .says("Huge.java: it has 4294967296 bytes");
}

#[test]
fn other_input_past_a_limit_is_refused() {
    let project = Project::new(&[("A.java", LEAK)]);
    File::create(project.path("huge")).unwrap().set_len(4 << 30).unwrap();
    project.write("deep.json", format!("{{\"version\": {}", "[".repeat(1_000_000)));
    project.write("deep.speedscope", format!("{{\"shared\": {{\"x\": {}", "[".repeat(1_000_000)));
    project.write("deep.toml", format!("kinds = {}", "[".repeat(100_000)));
    project.write("deep.xml", format!("<BugCollection>{}", "<a>".repeat(1_000_000)));
    for (args, words) in [
        ("check --config=huge", "over the limit of 1 MiB"),
        ("check --baseline=huge", "over the limit of 32 MiB"),
        ("check --report=huge", "over the limit of 256 MiB"),
        ("check --profile=huge", "it is not a profile"),
        ("verify --patch=huge", "over the limit of 32 MiB"),
        ("verify --patch=- <huge", "over the limit of 32 MiB"),
        ("check --config=deep.toml", "cannot use deep.toml"),
        ("check --baseline=deep.json", "it is no baseline"),
        ("check --report=deep.json", "recursion limit"),
        ("check --report=deep.xml", "nest more than 256 deep"),
        ("check --profile=deep.speedscope", "it is cut off"),
    ] {
        capped(&project, args).exits(2).says(words);
    }
}

#[test]
fn a_build_file_past_a_limit_states_nothing() {
    let deep = "<a>".repeat(1_000_000);
    let project = Project::new(&[("A.java", LEAK), ("pom.xml", &deep), ("b/B.csproj", &deep)]);
    project
        .write("b/B.cs", "class B { int F(string p) => System.IO.File.OpenRead(p).ReadByte(); }");
    capped(&project, "fix --validate=analysis").exits(1).says("2 safe");
}

#[test]
fn a_stack_of_any_depth_is_drawn() {
    let project = Project::new(&[("A.java", LEAK)]);
    project.write(
        "deep.folded",
        format!("{}java.io.FileInputStream.read 9\n", "A.first;".repeat(50_000)),
    );
    capped(&project, "check --profile=deep.folded --flame-graph=deep.svg").exits(1);
}
