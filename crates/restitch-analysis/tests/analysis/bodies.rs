use restitch_analysis::body::{Body, ControlFlow, Definition, Op, Point, Root};
use restitch_analysis::{Analysis, MethodId, Source};

use crate::{analyse, file};

/// The body of the method named `run`.
fn body_of(analysis: &Analysis) -> Body {
    let project = analysis.project();
    let file = project.file_ids().next().unwrap();
    let (index, _) = project.file(file).methods.iter().find(|(_, it)| it.name == "run").unwrap();
    Body::of(project, MethodId { file, index }).unwrap()
}

fn calls_of(body: &Body, name: &str) -> Vec<Point> {
    let is_named = |op: &Op| matches!(op, Op::Call(call) if call.name == name);
    body.instrs().filter(|(_, instr)| is_named(&instr.op)).map(|(at, _)| at).collect()
}

fn java(members: &str) -> Analysis {
    analyse(&[&file("A.java", &format!("class A {{ {members} }}"))])
}

#[test]
fn nothing_in_a_try_dominates_its_handler() {
    let analysis = java("void run() { a(); try { b(); } catch (Error e) { c(); } d(); }");
    let body = body_of(&analysis);
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| calls_of(&body, name)[0]);
    let flow = ControlFlow::of(&body);
    assert!(flow.dominates(a, c) && flow.dominates(a, d) && flow.post_dominates(d, b));
    assert!(!flow.dominates(b, c) && !flow.dominates(b, d));
    assert!(flow.can_reach(b, c) && !flow.can_reach(c, b));
}

#[test]
fn an_early_exit_guards_and_a_rejoined_branch_does_not() {
    let analysis = java("void run(boolean x, boolean y) { if (x) a(); if (!y) return; b(); }");
    let body = body_of(&analysis);
    let file = analysis.project().file(body.method.file);
    let flow = ControlFlow::of(&body);
    let guards = flow.guards(calls_of(&body, "b")[0]);
    let guards: Vec<_> = guards.map(|it| (file.text(it.condition), it.holds)).collect();
    assert_eq!(guards, [("y", Some(true))]);
}

#[test]
fn a_lock_is_released_on_every_way_out() {
    let source =
        "class A { int run(object gate, bool x) { lock (gate) { if (x) return 1; } return 2; } }";
    let body = body_of(&analyse(&[&file("A.cs", source)]));
    let count = |wanted: fn(&Op) -> bool| body.instrs().filter(|(_, it)| wanted(&it.op)).count();
    assert_eq!(count(|op| matches!(op, Op::Lock(_))), 1);
    // After the `return`, on an exception, and at the closing brace.
    assert_eq!(count(|op| matches!(op, Op::Unlock(_))), 3);
}

#[test]
fn a_path_is_keyed_by_declaration_and_seen_through_copies() {
    let analysis = java(
        "static class B { static Object name; } static Object name; \
         void run(Object p, boolean x) { Object q = name; a(q, A.name, B.name, p); if (x) p = q; b(p); }",
    );
    let body = body_of(&analysis);
    let flow = ControlFlow::of(&body);
    let paths = |name| {
        let at = calls_of(&body, name)[0];
        let Op::Call(call) = &body.instr(at).unwrap().op else { unreachable!() };
        call.args.iter().map(|arg| flow.access_path(arg.var, at)).collect::<Vec<_>>()
    };
    let first = paths("a");
    assert_eq!(first[0], first[1]);
    assert_ne!(first[1], first[2]);
    assert!(matches!(first[3].root, Root::Entry(_)));
    let Root::Either(_, definitions) = &paths("b")[0].root else { panic!("one definition") };
    assert!(matches!(**definitions, [Definition::Entry, Definition::At(_)]));
}

#[test]
fn a_name_says_nothing_of_what_a_call_does() {
    let analysis = java(
        "A self() { return this; } int getSize() { return Other.getSize(); } \
         void run(java.io.Reader in) throws Exception { self(); getSize(); Other.parse(in); in.close(); }",
    );
    let body = body_of(&analysis);
    let effects: Vec<_> = body.calls().map(|(_, call)| analysis.call_effects(call)).collect();
    assert!(effects[0].returns_input == Some(0) && !effects[0].may_throw);
    assert!(effects[1].source == Source::Summary && effects[1].runs_unknown_code);
    assert!(effects[2].source == Source::Unknown && effects[2].keeps.has(1));
    assert!(effects[3].source == Source::Library && effects[3].closes.has(0));
}
