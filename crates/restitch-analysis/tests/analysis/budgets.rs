use crate::{analyse, file, traces};

/// A method that repeats `statement`, with `#` as a count, and then leaks a file.
fn repeating(statement: &str, times: usize, end: &str) -> String {
    let each =
        |text: &str| (0..times).map(|n| text.replace('#', &n.to_string())).collect::<String>();
    format!(
        "import java.io.*; class A {{ void f(boolean[] on) throws IOException {{ {} {} new FileReader(\"a\").read(); }} }}",
        each(statement),
        each(end)
    )
}

#[test]
fn independent_branches_do_not_multiply() {
    let analysis = analyse(&[&file("A.java", &repeating("if (on[#]) log(#);", 200, ""))]);
    assert_eq!((analysis.stats().cut_short, traces(&analysis).len()), (0, 1));
}

#[test]
fn too_many_paths_are_counted_and_invent_nothing() {
    let set = "boolean b# = on[#]; String s# = null; if (b#) s# = \"\";";
    let analysis =
        analyse(&[&file("A.java", &repeating(set, 40, "if (!b#) return; s#.length();"))]);
    assert_eq!(analysis.stats().cut_short, 1);
    assert!(traces(&analysis).iter().all(|trace| trace[0].contains("FileReader")));
}

#[test]
fn cyclic_hierarchies_and_recursion_end() {
    let code = "class A extends B { String f(A a) { return a.g(this); } }
                class B extends A { String g(B b) { return b.f(this); } }";
    assert_eq!(analyse(&[&file("A.java", code)]).stats().methods, 2);
}
