use restitch_analysis::body::{Mark, SourceMap, Visit};
use restitch_ir::{File, Node, StmtId};

use crate::{analyse, file, semantics_of_run};

fn with_map(path: &str, body: &str, check: impl FnOnce(&File, &SourceMap)) {
    let analysis = analyse(&[&file(path, &format!("class A {{ void run() {{ {body} }} }}"))]);
    let semantics = semantics_of_run(&analysis);
    check(semantics.file, &semantics.source_map(semantics.member.index).unwrap());
}

/// The longest statement that starts so.
fn stmt(file: &File, start: &str) -> StmtId {
    let all = file.stmts.iter().filter(|&(id, _)| file.text(id).starts_with(start));
    all.max_by_key(|(_, it)| it.range.len()).unwrap().0
}

fn expr(file: &File, text: &str) -> Node {
    file.exprs.iter().find(|&(id, _)| file.text(id) == text).unwrap().0.into()
}

#[test]
fn a_statement_completes_as_the_compilers_have_it() {
    for (body, start, completes) in [
        ("while (true) { a(); }", "while", false),
        ("while (true) { if (x) break; }", "while", true),
        ("while (true) { try { break; } finally { return; } }", "while", false),
        ("try { return; } catch (Error e) { }", "try", true),
        ("if (x) return; else if (y) throw e; else return;", "if (y)", false),
        ("switch (n) { case 1: return; }", "switch", true),
        ("switch (n) { case 1: a(); default: return; }", "switch", false),
    ] {
        with_map("A.java", body, |file, map| {
            assert_eq!(map.completes(stmt(file, start)), completes, "{body}")
        });
    }
}

#[test]
fn only_jumps_past_a_statement_are_its_exits() {
    let body = "all: for (;;) { while (x) { if (a) break; if (b) continue all; if (c) return; } }";
    with_map("A.java", body, |file, map| {
        let exits = |start| {
            map.exits(stmt(file, start)).iter().map(|&it| file.text(it)).collect::<Vec<_>>()
        };
        assert_eq!(exits("while"), ["continue all;", "return;"]);
        assert_eq!(exits("for"), ["return;"]);
    });
}

#[test]
fn a_short_circuit_skips_and_a_loop_repeats() {
    with_map("A.cs", "f(a(), b?.g(c()), d() ?? e()); while (h()) { }", |file, map| {
        let always = |text| map.always_runs(expr(file, text), stmt(file, "f(").into());
        assert_eq!(["a()", "c()", "d()", "e()"].map(always), [true, false, true, false]);
        assert!(map.repeats(expr(file, "h()"), stmt(file, "while").into()));
        assert!(!map.repeats(expr(file, "a()"), stmt(file, "f(").into()));
    });
}

#[test]
fn a_fact_holds_from_its_test_until_it_is_spoilt() {
    let body = "a(); if (!(x && y) == true) return; b(); while (z) { c(); spoil(); }";
    with_map("A.java", body, |file, map| {
        let judge = |mark| match mark {
            Mark::Finds(test, true) if file.text(test) == "y" => Visit::Turn,
            _ if mark == Mark::Leaves(expr(file, "spoil()")) => Visit::Stop,
            _ => Visit::GoOn,
        };
        assert_eq!(
            ["a()", "b()", "c()"].map(|it| map.is_established(expr(file, it), judge)),
            [false, true, false]
        );
    });
}

#[test]
fn a_branch_that_leaves_is_not_in_between() {
    with_map(
        "A.java",
        "first(); if (x) { gone(); return; } while (y) { last(); again(); } after();",
        |file, map| {
            let between = map.between(expr(file, "first()"), expr(file, "last()"));
            let is_between = |text| between.contains(&Mark::Leaves(expr(file, text)));
            assert_eq!(["gone()", "again()", "after()"].map(is_between), [false, true, false]);
        },
    );
}
