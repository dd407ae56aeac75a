//! Each case is a member with one finding, and what the gates say to patches of it.

use restitch_core::diff::edits_between;
use restitch_core::{Finding, Fix, Generator, Kind, Location, Origin, Safety, TextRange};
use restitch_engine::Engine;
use restitch_gates::{self as gate, Patch, Trial};

use crate::{engine, findings};

const JAVA: &str = "import java.io.*; import java.util.*;
class A {
    Map<String, String> names = new HashMap<>(); List<Object> seen = new ArrayList<>();
    int total; InputStream kept; Queue<String> queue;
    void send(Object what) { seen.add(what); }
    int other() { return 1; }
    MEMBER
}";

const CSHARP: &str =
    "using System; using System.IO; using System.Linq; using System.Collections.Generic;
using System.Threading.Tasks;
class A {
    List<object> seen = new List<object>(); int total;
    void Send(object what) { seen.Add(what); }
    class Job { public int Size; public Task Run() => Task.Delay(1); }
    MEMBER
}";

fn patch(engine: &Engine, path: &str, text: &str, generator: Generator) -> Patch {
    let edits = edits_between(engine.source(path).unwrap(), text);
    Patch::new(engine, &Fix::new("", Safety::Review, generator, edits).unwrap()).unwrap()
}

fn hot_line(engine: &Engine, path: &str, at: u32) -> Finding {
    let [scope, subject, message, fingerprint] = Default::default();
    let location = Location::new(engine.source(path).unwrap(), TextRange::new(at, at + 1));
    let (kind, rule, origin) = (Kind::Perf, "hot-line".to_owned(), Origin::HotLine);
    Finding {
        kind,
        rule,
        location,
        scope,
        subject,
        message,
        trace: Vec::new(),
        fingerprint,
        origin,
        hotspot: None,
        confidence: 1.0,
        signs: Vec::new(),
    }
}

/// Each patch is a list of replacements, and the start of its verdict with words that it holds:
/// `pass`, `warn: words` or `fail: words`.
#[track_caller]
pub(crate) fn judge(path: &str, member: &str, patches: &[(&[(&str, &str)], &str)]) {
    let text = if path.ends_with("java") { JAVA } else { CSHARP }.replace("MEMBER", member);
    let engine = engine(&[(path, &text)]);
    let hot = text.find("/*hot*/").map(|at| hot_line(&engine, path, at as u32));
    let found = hot.map_or_else(|| findings(&engine), |hot| vec![hot]);
    assert_eq!(found.len(), 1, "{found:#?}");
    let witness = Some(&found[0]).filter(|it| it.origin == Origin::Builtin);
    let mut wrong = Vec::new();
    for (replacements, expected) in patches {
        let patched = replacements.iter().fold(text.clone(), |text, (old, new)| {
            assert!(text.contains(old), "no `{old}` to replace");
            text.replacen(old, new, 1)
        });
        let patch = patch(&engine, path, &patched, Generator::Model);
        let trial = Trial { patch: &patch, finding: &found[0], witness };
        let actual = match gate::judge(&engine, &[trial]).0.remove(0) {
            Ok(warnings) if warnings.is_empty() => "pass".to_owned(),
            Ok(warnings) => format!("warn: {}", warnings.join("; ")),
            Err(rejection) => format!("fail: {rejection}"),
        };
        let (outcome, words) = expected.split_once(": ").unwrap_or((expected, ""));
        if !(actual.starts_with(outcome) && actual.contains(words)) {
            wrong.push(format!("{replacements:?}\n  expected {expected}\n  got      {actual}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn java_null() {
    let member = "void greet(File dir) { /* why */
        String[] all = dir.list(); send(all.length); total = total * 2; send(dir); }";
    let use_ = "send(all.length);";
    judge(
        "A.java",
        member,
        &[
            (&[(use_, "if (all != null) { send(all.length); }")], "warn: skips `send(all.length)`"),
            (&[(use_, "send(all == null ? 0 : all.length);")], "pass"),
            (
                &[(use_, "if (all == null) throw new IllegalStateException(); send(all.length);")],
                "pass",
            ),
            (&[(use_, "send(Objects.requireNonNull(all).length);")], "pass"),
            (
                &[(use_, "if (all == null) return; send(all.length);")],
                "fail: skips `total = total * 2`, `send(dir)`",
            ),
            (&[(use_, "")], "fail: drops `send(all.length)`"),
            (&[(use_, "send(0);")], "fail: `send(0)` differs"),
            (&[(use_, "if (false) send(all.length);")], "fail"),
            (
                &[(use_, "if (all == null || all.length > 0) return; send(all.length);")],
                "fail: depending on `all.length > 0`",
            ),
            (
                &[(use_, "if (all != null && total > 9) send(all.length);")],
                "fail: depending on `total > 9`",
            ),
            (
                &[(use_, "if (all != null) send(all.length); else { }"), (" * 2", " * 3")],
                "fail: `total = total * 3` differs",
            ),
            (
                &[(use_, "if (all != null) send(all.length);"), ("return 1", "return 2")],
                "fail: strays",
            ),
            (
                &[(use_, "if (all != null) send(all.length);"), ("/* why */", "")],
                "fail: comment `/* why */`",
            ),
            (&[(use_, "if (all != null) send(all.length)")], "fail: syntax error"),
            (&[(use_, "try { send(all.length); } catch (NullPointerException e) { }")], "fail"),
            (&[(use_, "send(Other.same(all).length);")], "fail: Other.same(all)"),
            (&[(use_, "send(all.length); // restitch-ignore null\n")], "fail: suppression"),
            (&[("void greet", "@SuppressWarnings(\"all\") void greet")], "fail: suppression"),
            (&[(use_, "send(all.length); send(1);")], "fail: still there"),
            (
                &[(use_, "if (all != null) send(all.length); send(dir.listFiles().length);")],
                "fail: new finding",
            ),
        ],
    );
}

#[test]
fn a_guard_may_not_overrule_the_codes_own_fallback() {
    let member = "String label(String name) {
        String text = name.trim(); if (name == null || text.isEmpty()) { return \"nobody\"; } return text; }";
    judge(
        "A.java",
        member,
        &[
            (&[("name.trim()", "name == null ? \"\" : name.trim()")], "pass"),
            (&[("String text =", "if (name == null) return \"nobody\"; String text =")], "pass"),
            (
                &[("String text =", "if (name == null) return \"\"; String text =")],
                "fail: return \"nobody\"",
            ),
            (&[("name == null || ", "")], "fail: still used when it is null"),
        ],
    );
}

#[test]
fn an_early_return_whose_intent_is_open_names_what_it_skips() {
    let member =
        "void count(File dir) { String[] all = dir.list(); int n = all.length; send(n); total++; }";
    judge(
        "A.java",
        member,
        &[
            (&[("int n", "if (all == null) return; int n")], "warn: skips `send(n)`, `total++`"),
            (&[("int n", "if (all == null) return; if (all != null) return; int n")], "fail"),
        ],
    );
}

#[test]
fn csharp_null() {
    let member = "public async Task Start(object[] all) {
        foreach (var item in all) { var job = item as Job; await job.Run(); } }";
    judge(
        "A.cs",
        member,
        &[
            (&[("await job", "if (job != null) await job")], "warn: skips `job.Run()`"),
            (&[("await job", "if (job is null) continue; await job")], "warn: skips `job.Run()`"),
            (&[("item as Job", "(Job)item")], "pass"),
            (&[("await job", "if (job is null) break; await job")], "fail: later elements"),
            (&[("job.Run", "job?.Run")], "fail"),
            (&[("job.Run", "job!.Run")], "fail"),
            (&[("await job.Run();", "\n#if NEVER\nawait job.Run();\n#endif\n")], "fail: #"),
            (&[("await job", "\n#pragma warning disable CS8602\nawait job")], "fail: suppression"),
        ],
    );
}

#[test]
fn an_event_is_raised_only_to_subscribers() {
    let member = "public event Action<int> Changed; void Set(int to) { Changed(to); total = to; }";
    judge(
        "A.cs",
        member,
        &[
            (&[("Changed(to)", "Changed?.Invoke(to)")], "warn: skips `Changed(to)`"),
            (
                &[("Changed(to)", "var all = Changed; if (all != null) all(to)")],
                "warn: skips `Changed(to)`",
            ),
            (
                &[("Changed(to)", "if (Changed == null) return; Changed(to)")],
                "fail: skips `total = to`",
            ),
        ],
    );
}

#[test]
fn a_guard_takes_no_second_element() {
    let member = "int next() { return queue.poll().length(); }";
    judge(
        "A.java",
        member,
        &[
            (
                &[(
                    "return queue.poll()",
                    "String s = queue.poll(); if (s == null) return -1; return s",
                )],
                "warn: leaves with `return -1;`",
            ),
            (&[("return queue", "if (queue.poll() == null) return -1; return queue")], "fail"),
        ],
    );
}

#[test]
fn java_leak() {
    let member = "void save(File file, OutputStream log) throws IOException {
        Writer out = new FileWriter(file); out.write(1); out.close(); send(file); }";
    let open = ("Writer out = new FileWriter(file);", "try (Writer out = new FileWriter(file)) {");
    judge(
        "A.java",
        member,
        &[
            (&[open, ("out.close();", "}")], "pass"),
            (
                &[("out.write(1); out.close();", "try { out.write(1); } finally { out.close(); }")],
                "pass",
            ),
            (
                &[open, ("out.close(); send(file);", "send(file); }")],
                "fail: `send(file)` now runs before",
            ),
            (&[open, ("out.close();", "} catch (IOException e) { }")], "fail: swallows what"),
            (&[open, ("out.close();", "} log.close();")], "fail: does not own"),
            (&[open, ("out.write(1); out.close();", "}")], "fail: drops `out.write(1)`"),
            (&[("out.write(1); out.close();", "out.close(); out.write(1);")], "fail: still uses"),
            (
                &[("out.write(1);", "seen.add(out); out.write(1);")],
                "fail: also runs `seen.add(out)`",
            ),
            (
                &[("new FileWriter(file)", "new StringWriter()")],
                "fail: no longer depends on `file`",
            ),
        ],
    );
}

#[test]
fn a_returned_resource_stays_open() {
    let member = "InputStream open(File file) throws IOException {
        InputStream in = new FileInputStream(file); in.read(); return in; }";
    judge(
        "A.java",
        member,
        &[
            (
                &[(
                    "in.read();",
                    "try { in.read(); } catch (IOException | RuntimeException e) { in.close(); throw e; }",
                )],
                "pass",
            ),
            (
                &[(
                    "in.read(); return in;",
                    "boolean ok = false; try { in.read(); ok = true; return in; } finally { if (!ok) in.close(); }",
                )],
                "pass",
            ),
            (
                &[(
                    "in.read(); return in;",
                    "try { in.read(); return in; } finally { in.close(); }",
                )],
                "fail: returns it",
            ),
            (&[("in.read();", "try { in.read(); } finally { in.close(); }")], "fail: returns it"),
        ],
    );
}

#[test]
fn csharp_leak() {
    let member = "int Size(string path, Stream other) { var reader = new StreamReader(path); return reader.Read(); }";
    judge(
        "A.cs",
        member,
        &[
            (&[("var reader", "using var reader")], "pass"),
            (
                &[("var reader", "using var wrap = new StreamReader(other); using var reader")],
                "fail: also runs `new StreamReader(other)`",
            ),
            (&[("return reader", "reader.Dispose(); return reader")], "fail: still uses"),
        ],
    );
    let member = "Task<string> All(string path) { var reader = new StreamReader(path); return reader.ReadToEndAsync(); }";
    judge(
        "A.cs",
        member,
        &[
            (&[("var reader", "using var reader")], "fail: still uses it"),
            (
                &[
                    ("Task<string> All", "async Task<string> All"),
                    ("var reader", "using var reader"),
                    ("return reader", "return await reader"),
                ],
                "pass",
            ),
        ],
    );
}

#[test]
fn a_patch_leaves_the_tests_alone() {
    let code = "class A { int size(java.io.File dir) { return dir.list().length; } }";
    let test = "class ATest { @Test void size() { check(new A().size(dir) == 2); } }";
    let engine = engine(&[("A.java", code), ("ATest.java", test)]);
    let fixed = code.replace("dir.list()", "java.util.Objects.requireNonNull(dir.list())");
    let mut edits = edits_between(engine.source("A.java").unwrap(), &fixed);
    edits.extend(edits_between(engine.source("ATest.java").unwrap(), &test.replace("@Test", "")));
    let patch = Patch::new(&engine, &Fix::new("", Safety::Review, Generator::User, edits).unwrap());
    let verdict = gate::verify(&engine, &patch.unwrap(), &[]).verdict;
    assert_eq!(verdict.unwrap_err().0, "it edits the tests in ATest.java");
}

#[test]
fn a_batch_blames_only_the_patch_that_harms_a_caller() {
    let member = |name: &str| {
        format!("String {name}(java.io.File dir) {{ return \"\" + dir.list().length; }}\n")
    };
    let text = format!("class A {{\n{}}}", ["a", "b", "c"].map(member).concat());
    let caller = "class B { public int size(A a, java.io.File dir) { return a.b(dir).length(); } }";
    let engine = engine(&[("A.java", &text), ("B.java", caller)]);
    let guarded = |(name, fallback): (&str, &str)| {
        let body = format!(
            "String[] all = dir.list(); if (all == null) return {fallback}; return \"\" + all.length"
        );
        let new = member(name).replace("return \"\" + dir.list().length", &body);
        patch(&engine, "A.java", &text.replace(&member(name), &new), Generator::Rewrite)
    };
    let (patches, found) =
        ([("a", "null"), ("b", "null"), ("c", "\"\"")].map(guarded), findings(&engine));
    let trial = |(patch, finding)| Trial { patch, finding, witness: Some(finding) };
    let (verdicts, step) =
        gate::judge(&engine, &patches.iter().zip(&found).map(trial).collect::<Vec<_>>());
    assert_eq!(verdicts.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    assert!(verdicts[1].as_ref().unwrap_err().0.contains("new finding at B.java:1"));
    assert_eq!(findings(&step.unwrap().after).len(), 1);
}

#[test]
fn a_dereference_is_guarded_not_deleted() {
    let member = "Object size(File dir) { String[] all = dir.list(); return all.clone(); }";
    judge(
        "A.java",
        member,
        &[
            (&[("all.clone()", "0")], "fail: drops `all.clone()`"),
            (&[("all.clone()", "all")], "fail: drops `all.clone()`"),
        ],
    );
}

#[test]
fn java_speed() {
    let member = "String join(List<Object> all, int a, int b) { /*hot*/ String text = \"\";
        for (Object it : all) { if (!seen.contains(it)) { seen.add(it); text += a + b; } } return text; }";
    let set = ("for (", "Set<Object> known = new HashSet<>(seen); for (");
    let builder = [
        ("String text = \"\"", "StringBuilder text = new StringBuilder()"),
        ("return text", "return text.toString()"),
    ];
    judge(
        "A.java",
        member,
        &[
            (&[set, ("!seen.contains(it)", "known.add(it)")], "pass"),
            (&[set, ("!seen.contains", "!known.contains")], "fail: now has other values"),
            (&[builder[0], builder[1], ("text += a + b", "text.append(a + b)")], "pass"),
            (
                &[builder[0], builder[1], ("text += a + b", "text.append(a).append(b)")],
                "fail: differs from `return text;`",
            ),
        ],
    );
}

#[test]
fn csharp_speed() {
    let member = "void Show(string[] all, IComparer<string> order, bool on) { /*hot*/
        foreach (var it in all) { var text = string.Concat(it, it); Send(text + total++); }
        Send(all.OrderBy(it => it, order).FirstOrDefault()); }";
    let (sort, text) = ("OrderBy(it => it, order).FirstOrDefault()", "var text =");
    judge(
        "A.cs",
        member,
        &[
            (&[(sort, "MinBy(it => it, order)")], "warn: not shown to do the same"),
            (&[(sort, "MinBy(it => it)")], "fail: depends on `order`"),
            (&[("FirstOrDefault", "First")], "fail: drops `Send("),
            (
                &[("foreach", "string text = null; foreach"), (text, "text ??=")],
                "fail: now has other values",
            ),
            (&[("Send(text +", "if (on) Send(text +")], "fail: skips `total++`"),
        ],
    );
}
