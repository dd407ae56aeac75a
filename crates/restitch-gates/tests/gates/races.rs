//! What the gates say to patches of a race, and races across snapshots.

use crate::verdicts::judge;
use crate::{engine, findings, source};

#[test]
fn java_deadlocks() {
    let member = "final Object first = new Object(); final Object second = new Object();
        Runnable hook; java.util.function.IntSupplier price; int sum;
        void add() { synchronized (first) { synchronized (second) { sum++; } } }
        void take() { synchronized (first) { sum--; } }
        void set() { sum += price.getAsInt(); hook.run(); }";
    let update = "sum += price.getAsInt();";
    judge(
        "A.java",
        member,
        &[
            (&[(update, "int p = price.getAsInt(); synchronized (first) { sum += p; }")], "pass"),
            (
                &[(update, "synchronized (first) { sum += price.getAsInt(); }")],
                "warn: now runs under",
            ),
            (
                &[
                    (update, "synchronized (first) { sum += price.getAsInt();"),
                    ("hook.run();", "hook.run(); }"),
                ],
                "fail: unknown code of `hook.run()`",
            ),
            (
                &[(
                    update,
                    "int p = price.getAsInt(); synchronized (second) { synchronized (first) { sum += p; } }",
                )],
                "fail: opposite order",
            ),
            (
                &[(
                    update,
                    "int p = price.getAsInt(); synchronized (first) { sum += p; java.lang.Thread.sleep(1); }",
                )],
                "fail: it blocks",
            ),
            (&[("void set()", "synchronized void set()")], "fail: still there"),
            (
                &[
                    ("synchronized (first) { synchronized (second) { sum++; } }", "sum++;"),
                    ("synchronized (first) { sum--; }", "sum--;"),
                ],
                "fail: out from under a lock",
            ),
        ],
    );
}

#[test]
fn java_evidence_stays() {
    let member = "volatile int hits; void hit() { hits++; }";
    judge(
        "A.java",
        member,
        &[
            (&[("void hit", "synchronized void hit")], "pass"),
            (&[("volatile ", "")], "fail: safe to share"),
        ],
    );
}

#[test]
fn csharp_deadlocks() {
    let member =
        "readonly System.Threading.SemaphoreSlim turn = new System.Threading.SemaphoreSlim(1, 1);
        void Count() { total++; }
        public void Add() { turn.Wait(); try { Count(); } finally { turn.Release(); } }
        public async Task Tick() { await Task.Delay(1); Count(); }";
    let tick = "await Task.Delay(1); Count();";
    let taken =
        "await Task.Delay(1); await turn.WaitAsync(); try { Count(); } finally { turn.Release(); }";
    let monitor = "System.Threading.Monitor.Enter(seen); await Task.Delay(1); System.Threading.Monitor.Exit(seen);";
    judge(
        "A.cs",
        member,
        &[
            (&[(tick, taken)], "pass"),
            (
                &[("total++;", "turn.Wait(); try { total++; } finally { turn.Release(); }")],
                "fail: again",
            ),
            (&[(tick, taken), ("await Task.Delay(1);", monitor)], "fail: across `await"),
        ],
    );
}

#[test]
fn a_thread_in_another_file_comes_and_goes() {
    let counter = "class Counter { private int done; void step() { done++; } }";
    let batch = |call: &str| {
        format!(
            "class Batch {{ void run(java.util.concurrent.Executor pool, Counter counter) {{
                for (int i = 0; i < 9; i++) {{ {call}; }} }} }}"
        )
    };
    let mut current =
        engine(&[("Batch.java", &batch("counter.step()")), ("Counter.java", counter)]);
    let pooled = "pool.execute(() -> counter.step())";
    for (call, races) in [(pooled, 1), (&format!("\n\n{pooled}"), 1), ("counter.step()", 0)] {
        current = current.patched(vec![source("Batch.java", &batch(call))]);
        let fresh = engine(&[("Batch.java", &batch(call)), ("Counter.java", counter)]);
        assert_eq!(findings(&fresh).len(), races);
        assert_eq!(findings(&current), findings(&fresh));
    }
}

#[test]
fn a_report_gains_the_lock_and_the_other_access() {
    let text = "class A { int n; synchronized void add() { n++; } int get() { return n; } }";
    let engine = engine(&[("A.java", text)]);
    let origin = restitch_core::Origin::Report { tool: "Infer".to_owned() };
    let reported =
        restitch_core::Finding { origin, trace: Vec::new(), ..findings(&engine).remove(0) };
    let trace = engine.admit(vec![reported]).remove(0).trace;
    let messages: Vec<_> = trace.iter().map(|step| step.message.as_str()).collect();
    assert_eq!(messages, ["the class locks `this`, which guards `n`", "`n` is written in `add`"]);
}

#[test]
fn callers_in_other_files_come_and_go() {
    let page = "public class Page { private int rows;
        public synchronized void add() { rows++; } public void drop() { rows--; } }";
    let book = "public class Book { void tidy(Page page) { page.drop(); } }";
    let shelf = |code: &str| format!("class Shelf {{ void f(Book book, Page page) {{ {code} }} }}");
    let files = |code: &str| {
        engine(&[("Page.java", page), ("Book.java", book), ("Shelf.java", &shelf(code))])
    };
    let mut current = files("");
    let locked = "synchronized (page) { book.tidy(page); }";
    for (code, races) in [(locked, 0), (&format!("{locked} page.drop();"), 1), (locked, 0), ("", 1)]
    {
        current = current.patched(vec![source("Shelf.java", &shelf(code))]);
        assert_eq!(findings(&current).len(), races, "{code}");
        assert_eq!(findings(&current), findings(&files(code)));
    }
}
