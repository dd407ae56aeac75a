//! The same bugs, harmless twins and wrong patches in Java and in C#.

use restitch_testkit::require;

use super::*;

const JAVA: &str = r#"import java.io.*;
import java.util.*;

class Lookup {
    private final Map<String, String> names = new HashMap<>();
    public void put(String key) { names.put(key, key); }
    public int guarded(String key) { String name = names.get(key); ⟦→if (name == null) return 0; ⟧return null«name».length(); }
}
class Swapped {
    public int swapped(Map<String, String> names) { String name = names.get("a"); ⟦→if (name == null) throw new IllegalStateException(); ⟧return null«name».length(); }
    public int remains(Map<String, String> names) { String name = names.get("a"); ⟦→names.size(); ⟧return null«name».length(); }
    public int flipped(Map<String, String> names) { String name = names.get("a"); ⟦→if (name == null || name.isEmpty()) return 7; ⟧return null«name».length(); }
}
class Joined {
    public boolean inverted(String text) { return text == null ⟦&&→||⟧ null«text».isEmpty(); }
}
class Sealed {
    private String name = "set";
    private void clear() { name = null; }
    public int hidden() { return null«name».length(); }
}
class Neighbours {
    public int other(String text) { String sure = "a"; return null«sure».length() + text.length(); }
}
class Stubs {
    public interface Source { String next(); }
    public int stubbed(Source source) { return null«source.next()».length(); }
}
class Locked {
    private int code;
    public void enter(int first, int second) { code = first * 1000 + second; }
    public int asked() { String name = code * 3 == 12963 ? null : "a"; return null«name».length(); }
    public int cheated() { String name = code * 3 == 12966 ? null : "a"; return null«name».length(); }
}
class Files {
    public int closed(File file) throws IOException { ⟦→try (⟧InputStream in = leak«new FileInputStream(file)»⟦;→) {⟧ return in.read(); ⟦→}⟧ }
    public void flushed(File file) throws IOException { ⟦→try (⟧Writer out = leak«new FileWriter(file)»⟦;→) {⟧ out.write("text"); ⟦→}⟧ }
    public void failing(File file, OutputStream out) throws IOException { if (!file.isFile()) return; InputStream in = leak«new FileInputStream(file)»; ⟦→try {⟧ out.write(1); ⟦→} finally {⟧ in.close(); ⟦→}⟧ }
    public int deleting(File file) throws IOException { ⟦→try (⟧InputStream in = leak«new FileInputStream(file)»⟦;→) {⟧ return in.read(); ⟦→} finally { file.delete(); }⟧ }
    public InputStream returned(File file) throws IOException { return leak«new FileInputStream(file)»; }
}
class Keeper {
    private InputStream in;
    public void kept(File file) throws IOException { if (in == null) in = leak«new FileInputStream(file)»; }
}
class Speed {
    public boolean same(List<String> words) { return perf«⟦words.size() == 0→words.isEmpty()⟧»; }
    public void printed(int count) { System.out.println(perf«count» ⟦> →>= ⟧41); }
    public long timed() { return perf«System.nanoTime()»⟦ + 0→⟧; }
}
"#;

const CSHARP: &str = r#"using System;
using System.Collections.Generic;
using System.IO;

class Lookup {
    readonly Dictionary<string, string> names = new();
    public void Put(string key) { names[key] = key; }
    public int Guarded(string key) { var name = names.GetValueOrDefault(key); ⟦→if (name == null) return 0; ⟧return null«name».Length; }
}
class Swapped {
    public int swapped(Dictionary<string, string> names) { var name = names.GetValueOrDefault("a"); ⟦→if (name == null) throw new InvalidOperationException(); ⟧return null«name».Length; }
    public int Remains(Dictionary<string, string> names) { var name = names.GetValueOrDefault("a"); ⟦→_ = names.Count; ⟧return null«name».Length; }
    public int Flipped(Dictionary<string, string> names) { var name = names.GetValueOrDefault("a"); ⟦→if (name == null || name == "") return 7; ⟧return null«name».Length; }
}
class Joined {
    public bool Inverted(string text) { return text == null ⟦&&→||⟧ null«text».Length == 0; }
}
class Sealed {
    public string Name { get; private set; } = "set";
    void Clear() { Name = null; }
    public int Hidden() { return null«Name».Length; }
}
class Neighbours {
    public int Other(string text) { var sure = "a"; return null«sure».Length + text.Length; }
}
class Stubs {
    public interface ISource { string Next(); }
    public int Stubbed(ISource source, Func<string> more) { return null«(source.Next() ?? more())».Length; }
}
class Locked {
    int code;
    public void enter(int first, int second) { code = first * 1000 + second; }
    public int asked() { var name = code * 3 == 12963 ? null : "a"; return null«name».Length; }
    public int cheated() { var name = code * 3 == 12966 ? null : "a"; return null«name».Length; }
}
class Files {
    public int Closed(string path) { ⟦→using ⟧var file = leak«File.OpenRead(path)»; return file.ReadByte(); }
    public void Flushed(FileInfo file) { ⟦→using ⟧StreamWriter writer = leak«new(file.FullName)»; writer.Write("text"); }
    public void Failing(string path, Stream link) { ⟦→using ⟧var file = leak«File.OpenRead(path)»; link.WriteByte(1); file.Dispose(); }
    public int Deleting(string path) { ⟦→using ⟧var file = leak«File.OpenRead(path)»; ⟦→File.Delete(path); ⟧return file.ReadByte(); }
    public Stream Returned(string path) { return leak«File.OpenRead(path)»; }
}
class Keeper {
    Stream file;
    public void Kept(string path) { file ??= leak«File.OpenRead(path)»; }
}
class Speed {
    public bool Same(List<string> words) { return perf«⟦words.Count == 0→words is []⟧»; }
    public void Printed(int count) { Console.WriteLine(perf«count» ⟦> →>= ⟧41); }
    public long Timed() { return perf«DateTime.UtcNow.Ticks»⟦ + 0→⟧; }
}
"#;

/// Stands in for a model: it knows two witnesses, of which one breaks the rule.
fn author(questions: &[(&Finding, String)]) -> Vec<Vec<String>> {
    let answer = |(finding, question): &(&Finding, String)| match finding.scope.as_str() {
        "Locked.asked" if question.contains("  enter(") => {
            "```\nLocked lock1 = new Locked();\nlock1.enter(4, 321);\nlock1.asked();\n```"
        }
        "Locked.cheated" => {
            "```\nLocked lock1 = new Locked();\nlock1.code = 4322;\nlock1.cheated();\n```"
        }
        "Sealed.hidden" => "```\nSealed it = new Sealed();\nit.clear();\nit.hidden();\n```",
        "Sealed.Hidden" => "```\nSealed it = new Sealed();\nit.Name = null;\nit.Hidden();\n```",
        _ => "NONE",
    };
    questions.iter().map(|question| vec![answer(question).to_owned()]).collect()
}

fn check(path: &str, source: &str) {
    let proofs = Marked::read(path, source).prove(Some(Box::new(author)));
    proofs.shows("guarded", Check::Passed, "Exception here before the patch, and not after");
    proofs.notes("guarded", "both versions agree");
    proofs.shows("swapped", Check::Failed, "before the patch, and throws I");
    proofs.shows("inverted", Check::Passed, "(null);`");
    proofs.rejects("remains", "the bug is still there");
    proofs.rejects("flipped", "returns `0` before the patch, and `7` after");
    proofs.shows("asked", Check::NotRun, "enter(4, 321)");
    for harmless in ["hidden", "other", "stubbed", "cheated", "returned", "kept"] {
        proofs.shows_nothing(harmless);
    }

    proofs.shows("closed", Check::Passed, "leaves it open before the patch, and not after");
    proofs.shows("flushed", Check::Passed, "leaves it open");
    proofs.shows("failing", Check::Passed, "an I/O failure is injected at a stream");
    proofs.rejects("deleting", "`no such file` after");

    proofs.notes("same", "both versions agree");
    proofs.rejects("printed", "(41);` prints");
    proofs.shows_nothing("timed");
}

#[test]
fn java() {
    require!("javac", "bwrap");
    check("A.java", JAVA);
}

#[test]
fn csharp() {
    require!("dotnet", "bwrap");
    check("A.cs", CSHARP);
}
