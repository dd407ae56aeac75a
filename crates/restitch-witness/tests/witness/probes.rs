//! Where probes go in patched code.

use restitch_core::{SourceFile, TextRange};
use restitch_validate::Site;
use restitch_witness::probe_patches;

/// `members` of a class, with the changes between `«` and `»`, as they are with probes.
fn probed(path: &str, members: &str) -> String {
    let (mut text, mut changes, mut start) = ("class A { ".to_owned(), Vec::new(), 0);
    for letter in members.chars() {
        match letter {
            '«' => start = text.len() as u32,
            '»' => changes.push((0, TextRange::new(start, text.len() as u32))),
            _ => text.push(letter),
        }
    }
    let source = SourceFile::decode(path, (text + " }").as_bytes()).unwrap();
    let mut probe = |site: Site| if site.is_new_branch { "B()" } else { "P()" }.to_owned();
    let wraps = probe_patches(&source, &changes, &mut probe);
    let planted = restitch_validate::plant(&source, &wraps, "");
    planted.text().split_once("class A { ").unwrap().1.strip_suffix(" }\n").unwrap().to_owned()
}

#[test]
fn java_statements_and_branches() {
    for (marked, expected) in [
        (
            "void m() { a(); «if (x == null) return;» b(); }",
            "void m() { a(); P(); if (x == null) { B(); { P(); return; } } b(); }",
        ),
        (
            "void m() { «if (x != null) {» b(); «}» }",
            "void m() { P(); if (x != null) { { b(); } } else { B(); } }",
        ),
        (
            "void m() { «try (»R r = open()«) {» b(); «}» }",
            "void m() { P(); try (R r = open()) { b(); } }",
        ),
        (
            "void m() { if (c) a(«1»); else out: for (int i = «0»;;) break out; }",
            "void m() { if (c) { P(); a(1); } else { P(); out: for (int i = 0;;) break out; } }",
        ),
        (
            "void m() { switch (k) { case 1: int n = «2»; } switch (k) { case 1 -> a(«3»); } }",
            "void m() { switch (k) { case 1: P(); int n = 2; } switch (k) { case 1 -> { P(); a(3); } } }",
        ),
        ("«synchronized» void m() { a(); b(); }", "synchronized void m() { P(); a(); b(); }"),
        ("void m() { a(); «»b(); }", "void m() { a(); P(); b(); }"),
        ("void m() {«  »a(); }", "void m() {  a(); }"),
    ] {
        assert_eq!(probed("A.java", marked), expected);
    }
}

#[test]
fn csharp_members_without_braces() {
    for (marked, expected) in [
        ("int N => s«?».Length;", "int N => P() ? (s?.Length) : throw null;"),
        ("void M() => e«?.Invoke»();", "void M() { /*=>*/ P(); e?.Invoke(); }"),
        ("int N { set => e«?».Go(); }", "int N { set { /*=>*/ P(); e?.Go(); } }"),
        ("void M() { «using» var r = Open(); }", "void M() { P(); using var r = Open(); }"),
    ] {
        assert_eq!(probed("A.cs", marked), expected);
    }
}

#[test]
fn what_holds_no_statement_gets_no_probe() {
    for (path, marked) in [
        ("A.java", "«volatile» int n = «1»;"),
        ("A.java", "A() { this(«1»); }"),
        ("A.java", "void m() { run(() -> a(«1»)); }"),
        ("A.java", "int m() { return switch (k) { default -> «1»; }; }"),
        ("A.cs", "A() : this(«1») { }"),
        ("A.cs", "int N { get; } = «1»;"),
    ] {
        assert_eq!(probed(path, marked), marked.replace(['«', '»'], ""));
    }
}
