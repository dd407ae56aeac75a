use restitch_analysis::{Effects, Unknown};

use crate::{analyse, file, semantics_of_run};

#[derive(Debug, PartialEq)]
enum Does {
    Nothing,
    Throws,
    Writes,
    Runs(Unknown),
}

/// The worst effect of each body, as that of `run` in a class with these `members`.
fn check(path: &str, members: &str, params: &str, rows: &[(&str, Does)]) {
    for (body, expected) in rows {
        let analysis =
            analyse(&[&file(path, &format!("{members} void run({params}) {{ {body} }} }}"))]);
        let semantics = semantics_of_run(&analysis);
        let effects = Effects::of(&semantics, analysis.project()[semantics.member].body.unwrap());
        let does = match effects.unknown {
            Some((why, _)) => Does::Runs(why),
            None if !effects.writes.is_empty() => Does::Writes,
            None if effects.throws.is_some() => Does::Throws,
            None => Does::Nothing,
        };
        assert_eq!(&does, expected, "{body}");
    }
}

#[test]
fn java_effects() {
    let members = "import java.util.*;
        class Late { static final int N = A.step(); }
        public class A {
        static int steps; volatile int seen; private final List<String> own = new ArrayList<>();
        static int step() { return ++steps; } private int twice(int n) { return n * 2; }
        int open() { return 1; } private int endless() { return endless(); }";
    let rows = [
        ("int x = twice(n) + own.size();", Does::Nothing),
        ("boolean x = s != null && s.isEmpty();", Does::Nothing),
        ("boolean x = s.isEmpty();", Does::Throws),
        ("int x = boxed + 1;", Does::Throws),
        ("int x = 1 / n;", Does::Throws),
        ("List<String> mine = new ArrayList<>(); mine.add(s);", Does::Throws),
        ("own.add(s);", Does::Writes),
        ("step();", Does::Writes),
        ("System.out.println(s);", Does::Writes),
        ("given.size();", Does::Runs(Unknown::Dispatch)),
        ("open();", Does::Runs(Unknown::Dispatch)),
        ("String x = s + given;", Does::Runs(Unknown::Implicit)),
        ("int x = Late.N;", Does::Runs(Unknown::Initializer)),
        ("int x = seen;", Does::Runs(Unknown::Interleaving)),
        ("endless();", Does::Runs(Unknown::Budget)),
        ("Other.size();", Does::Runs(Unknown::Unresolved)),
    ];
    check("A.java", members, "int n, Integer boxed, String s, List<String> given", &rows);
}

#[test]
fn csharp_effects() {
    let members = "using System.Collections.Generic; using System.Linq;
        struct Id { public static implicit operator int(Id id) => 1; }
        class A { int reads; int Pure => 1; int Counted => reads++; public virtual int Open { get; set; }";
    let rows = [
        ("var x = Pure > n;", Does::Nothing),
        ("var x = s?.Length;", Does::Nothing),
        ("var x = n + 1;", Does::Throws),
        ("var x = list.Count;", Does::Throws),
        ("var x = Counted;", Does::Writes),
        ("list.Where(it => it > reads++).Any();", Does::Writes),
        ("int.TryParse(s, out reads);", Does::Runs(Unknown::Unresolved)),
        ("var x = Open;", Does::Runs(Unknown::Dispatch)),
        ("foreach (var it in lazy) { }", Does::Runs(Unknown::Dispatch)),
        ("int x = id;", Does::Runs(Unknown::Implicit)),
        ("lock (this) { }", Does::Runs(Unknown::Interleaving)),
    ];
    check("A.cs", members, "int n, string s, Id id, List<int> list, IEnumerable<int> lazy", &rows);
}
