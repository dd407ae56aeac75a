//! Patches of the kinds that other repair tools have shipped. `tests/pitfalls.md` has the list.

use crate::verdicts::judge;

#[test]
fn a_deliberate_reset_to_null_is_not_removed() {
    let java = "int drain() { int n = seen.size(); seen = null; return n + seen.size(); }";
    judge("A.java", java, &[(&[("seen = null; ", "")], "fail: seen = null")]);
    let csharp = "int Drain() { var n = seen.Count; seen = null; return n + seen.Count; }";
    judge("A.cs", csharp, &[(&[("seen = null; ", "")], "fail: seen = null")]);
}

#[test]
fn csharp_is_not_silenced() {
    let member = "public void Weigh(object item) { var job = item as Job; Send(job.Size); }";
    let fault = "Send(job.Size);";
    let suppressed = "[SuppressMessage(\"restitch\", \"null\")] public void Weigh";
    judge(
        "A.cs",
        member,
        &[
            (&[("item as Job", "(Job)item")], "pass"),
            (&[(fault, "")], "fail: drops"),
            (&[(fault, "try { Send(job.Size); } catch (NullReferenceException) { }")], "fail"),
            (&[("public void Weigh", suppressed)], "fail: suppression"),
        ],
    );
}

#[test]
fn csharp_takes_no_locks_in_opposite_order_and_calls_no_stranger_under_one() {
    let member = "readonly object first = new object(), second = new object(); Action hook;
        public void Add() { lock (first) { lock (second) { total++; } } }
        public void Take() { lock (first) { total--; } }
        public void Set() { total += 2; hook(); }";
    let update = "total += 2;";
    judge(
        "A.cs",
        member,
        &[
            (&[(update, "lock (first) { total += 2; }")], "pass"),
            (&[(update, "lock (second) { lock (first) { total += 2; } }")], "fail: opposite order"),
            (
                &[("total += 2; hook();", "lock (first) { total += 2; hook(); }")],
                "fail: unknown code of `hook()`",
            ),
        ],
    );
}

#[test]
fn a_returned_stream_stays_open_in_csharp() {
    let member = "Stream Open(string path) { var file = File.OpenRead(path); file.ReadByte();
        return file; }";
    let guarded = "try { file.ReadByte(); } catch { file.Dispose(); throw; }";
    judge(
        "A.cs",
        member,
        &[(&[("file.ReadByte();", guarded)], "pass"), (&[("var file", "using var file")], "fail")],
    );
}
