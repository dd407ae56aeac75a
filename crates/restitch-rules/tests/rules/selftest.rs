//! The harness fails when it should.

use restitch_core::{Edit, Fix, Generator, Origin, Safety, SourceFile, TextRange};

use crate::world::World;
use crate::{document, gates, marker, run};

fn outcome(line: &str, blocks: &str) -> run::Outcome {
    let text = format!("# Case\n```java\nclass A {{\n{line}\n}}\n```\n{blocks}");
    run::run(&document::cases(&text).unwrap()[0], None)
}

#[test]
fn a_wrong_marker_fails() {
    for (line, problem) in [
        ("int a; // expect: null-dereference", "lacks its finding"),
        ("int a; // report: other safe", "goes against its marker"),
        ("int a; // report: other declined: these words", "goes against its marker"),
        ("int a; // report: null `b`", "no expression `b`"),
        ("int a; // expect: null-dereference sure", "cannot read"),
        ("int a", "does not parse"),
    ] {
        assert!(outcome(line, "").problems.concat().contains(problem), "{line}");
    }
    assert_eq!(outcome("int a; // report: other declined", "").problems, [""; 0]);
}

#[test]
fn a_block_that_differs_is_stale() {
    let stale = outcome("int a; // hotel", "```java after\nclass A {}\n```\n").stale;
    assert_eq!(stale[0].actual, "class A {\nint a; // hotel\n}\n");
}

#[test]
fn a_bad_fix_fails_the_gates() {
    let (text, markers) = marker::extract("class A { /* why */ } // report: other").unwrap();
    let source = SourceFile::decode("A.java", text.as_bytes()).unwrap();
    let world = World::new([source.clone()]).unwrap();
    let mut finding = markers[0].outside_finding(&world.files[0]).unwrap().unwrap();
    finding.origin = Origin::Builtin;
    for (start, end, problem) in [(8, 9, "not parse"), (10, 19, "loses"), (9, 10, "stays")] {
        let edits = vec![Edit::replace(&source, TextRange::new(start, end), "")];
        let fix = Fix::new("", Safety::Safe, Generator::Rewrite, edits).unwrap();
        assert!(gates::pass(&world, &finding, &fix).err().unwrap().contains(problem));
    }
}
