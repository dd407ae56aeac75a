//! Which edits count as fixes. Each of them makes a finding go away.

use restitch_knowledge::Store;
use restitch_mine::bugs::mine;
use restitch_testkit::require;

use crate::{History, entries, options};

/// Whether the edit is a fix, and its replacements.
type Edit<'a> = (bool, &'a [(&'a str, &'a str)]);

/// Commits each edit on a branch of its own from `code`. A stored fix holds its last new text.
#[track_caller]
fn judge(file: &str, code: &str, edits: &[Edit]) {
    require!("git");
    let history = History::new();
    let start = history.commit("Start", &[(file, code)]);
    for &(is_fix, replacements) in edits {
        history.git(&["checkout", "-q", "--detach", &start]);
        let replace = |code: String, &(old, new): &(&str, &str)| {
            assert!(code.contains(old), "{old}");
            code.replacen(old, new, 1)
        };
        let edited = replacements.iter().fold(code.to_owned(), replace);
        history.commit("Edit", &[(file, &edited)]);
        let mut store = Store::in_memory([]).unwrap();
        let mined = mine(&mut store, &history.repository(), options()).unwrap();
        assert!(mined.fixed > 0, "no finding went away in\n{edited}");
        assert_eq!(mined.fixes.added, usize::from(is_fix), "{mined:?} in\n{edited}");
        let (_, last) = replacements[replacements.len() - 1];
        assert!(entries(&store).iter().all(|it| it.entry.after.contains(last)), "{edited}");
    }
}

#[test]
fn java_nulls() {
    let code = "class A {
    public int size(String id) {
        String name = System.getenv(id);
        return name.length();
    }
}";
    let (usage, source) = ("return name.length();", "String name = System.getenv(id);");
    judge(
        "A.java",
        code,
        &[
            (true, &[(usage, "if (name == null) return 0; return name.length();")]),
            (true, &[(usage, "return name != null ? name.length() : 0;")]),
            (true, &[(usage, "if (name == null) name = \"\"; return name.length();")]),
            (true, &[(usage, "java.util.Objects.requireNonNull(name); return name.length();")]),
            (
                true,
                &[
                    (source, "String s = System.getenv(id);"),
                    (usage, "return s == null ? 0 : s.length();"),
                ],
            ),
            (false, &[(usage, "return 0;")]),
            (false, &[(usage, "return name == null ? 0 : 1;")]),
            (false, &[(usage, "assert name != null; return name.length();")]),
            (false, &[(source, "String name = Elsewhere.find(id);")]),
            (false, &[(source, "String name = Elsewhere.find(id); if (this == null) return 0;")]),
            (false, &[("public", "@SuppressWarnings(\"null-dereference\") public")]),
        ],
    );
}

#[test]
fn a_test_that_now_covers_the_use_is_a_fix_and_its_removal_is_none() {
    let code = "class A {
    public void show(String text) {
        if (text != null) System.out.println(1);
        System.out.println(text.length());
    }
}";
    judge(
        "A.java",
        code,
        &[
            (true, &[("length());", "length()); }"), ("null) ", "null) { ")]),
            (false, &[("if (text != null) ", "")]),
        ],
    );
}

#[test]
fn a_guard_in_the_callee_is_stored_as_the_callees_fix() {
    let code = "class A {
    public int size(String text) { return text.length(); }
    public int none() { return size(null); }
}";
    judge(
        "A.java",
        code,
        &[
            (true, &[("text.length()", "text == null ? 0 : text.length()")]),
            (false, &[("text.length()", "0")]),
        ],
    );
}

#[test]
fn csharp_nulls() {
    let code = "class A {
    public string Name { get {
        var text = System.Environment.GetEnvironmentVariable(Key);
        return text.Trim();
    } }
    string Key;
}";
    judge(
        "A.cs",
        code,
        &[
            (true, &[("text.Trim()", "text?.Trim()")]),
            (true, &[("text.Trim()", "(text ?? \"\").Trim()")]),
            (true, &[("(Key)", "(Key) ?? \"\"")]),
            (true, &[("return", "if (string.IsNullOrEmpty(text)) return \"\"; return")]),
            (false, &[("text.Trim()", "text")]),
            (false, &[("System.Environment.GetEnvironmentVariable", "Other.Text")]),
        ],
    );
}

#[test]
fn java_leaks() {
    let code = "import java.io.*;
class A {
    InputStream kept;
    int first(File file, Reader other) throws IOException {
        InputStream in = new FileInputStream(file);
        return in.read();
    }
}";
    let (open, read) = ("InputStream in = new FileInputStream(file);", "return in.read();");
    judge(
        "A.java",
        code,
        &[
            (
                true,
                &[
                    (read, "return in.read(); }"),
                    (open, "try (InputStream in = new FileInputStream(file)) {"),
                ],
            ),
            (true, &[(read, "try { return in.read(); } finally { in.close(); }")]),
            (false, &[(read, "kept = in; return in.read();")]),
            (false, &[(read, "kept = in; other.close(); return in.read();")]),
            (false, &[(open, ""), (read, "try (Reader r = other) { return r.read(); }")]),
        ],
    );
}

#[test]
fn csharp_leaks() {
    let code = "using System.IO;
class A {
    string First(string path) {
        var reader = new StreamReader(path);
        return reader.ReadLine();
    }
}";
    judge(
        "A.cs",
        code,
        &[
            (true, &[("var reader", "using var reader")]),
            (false, &[("new StreamReader(path)", "new StringReader(path)")]),
        ],
    );
}

#[test]
fn java_races() {
    let code = "public class A {
    private int count;
    public synchronized void add() { count++; }
    public synchronized void drop() { count--; }
    public int get() { return count; }
}";
    judge(
        "A.java",
        code,
        &[
            (true, &[("public int get", "public synchronized int get")]),
            (true, &[("return count;", "synchronized (this) { return count; }")]),
            (true, &[("int count", "volatile int count")]),
            (false, &[("return count;", "return 0;")]),
            (false, &[("synchronized ", ""), ("synchronized ", "")]),
        ],
    );
}

#[test]
fn csharp_races() {
    let code = "public class A {
    private readonly object gate = new object();
    private int count;
    public void Add() { lock (gate) { count++; } }
    public void Drop() { lock (gate) { count--; } }
    public void Twice() { count += 2; }
}";
    judge(
        "A.cs",
        code,
        &[
            (true, &[("count += 2;", "lock (gate) count += 2;")]),
            (false, &[("count += 2;", "lock (gate) { }")]),
        ],
    );
}

#[test]
fn restyling_the_locked_side_of_a_race_is_no_fix() {
    let code = "public class A {
    private int count;
    public void Add() { lock (this) { count++; } }
    public void Drop() { lock (this) { count--; } }
    public void Twice() { count += 2; }
}";
    let restyled = [("count++;", "this.count++; this.count++;"), ("count += 2;", "")];
    judge("A.cs", code, &[(false, &restyled)]);
}
