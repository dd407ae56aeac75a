use crate::lower;

fn expr_texts(path: &str, text: &str) -> Vec<String> {
    let file = lower(path, text);
    file.exprs.iter().map(|(expr, _)| file.text(expr).to_owned()).collect()
}

#[test]
fn each_link_of_a_conditional_chain_starts_at_its_subject() {
    assert_eq!(
        expr_texts("A.cs", "class A { object F() => a?.b.c()?[0] /* é */; }"),
        ["a", "a?.b", "a?.b.c()", "0", "a?.b.c()?[0]"]
    );
}

#[test]
fn a_condition_leaves_out_the_parentheses_of_its_statement() {
    for path in ["A.java", "A.cs"] {
        assert_eq!(expr_texts(path, "class A { void f() { if ((a)) ; } }"), ["a", "(a)"]);
    }
}

#[test]
fn declarations_and_statements_leave_out_the_comments_around_them() {
    for (path, mark) in [("A.java", "@Mark"), ("A.cs", "[Mark]")] {
        let method = format!("{mark} void f() {{ if (a) b(); // after\r\n }}");
        let file =
            lower(path, &format!("class A {{ /** doc */ {method} /// end\n int a, b = 1; }}"));
        let slice = |range| file.source.slice(range);
        let methods: Vec<_> = file.methods.iter().map(|(_, one)| slice(one.range)).collect();
        assert_eq!(methods, [&method, "b = 1"]);
        let fields: Vec<_> = file.fields.iter().map(|(_, one)| slice(one.range)).collect();
        assert_eq!(fields, ["int a, b = 1;"; 2]);
        let stmts: Vec<_> = file.stmts.iter().map(|(_, one)| slice(one.range)).take(2).collect();
        assert_eq!(stmts, ["b();", "if (a) b();"]);
        let comments: Vec<_> = file.comments.iter().copied().map(slice).collect();
        assert_eq!(comments, ["/** doc */", "// after", "/// end"]);
    }
}
