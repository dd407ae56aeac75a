//! Valid code that the grammars alone refuse.

use restitch_ir::{ExprKind, StmtKind};

use crate::dump::dump;
use crate::{invariants, lower};

fn dump_of(path: &str, statements: &str) -> String {
    let file = lower(path, &format!("class A {{ A() {{ {statements} }} }}"));
    assert_eq!(invariants::broken(&file), [], "{statements}");
    dump(&file)
}

#[test]
fn a_contextual_keyword_lowers_as_any_other_name() {
    for (path, word, statements) in [
        ("A.java", "when", "for (W qq = this.qq; qq != null; qq = qq.next) { qq(qq); }"),
        ("A.java", "when", "switch (a) { case W qq when qq.due() -> f(qq); case R(W qq) -> { } }"),
        ("A.java", "when", "switch (a) { case W qq -> { } case R(W b) when (b) -> { } }"),
        ("A.cs", "await", "foreach (var qq in all) f((uint)qq.Y, qq, qq: await g(qq));"),
        ("A.cs", "and", "x = a is T qq && qq.L is > 1 and < 2;"),
        ("A.cs", "or", "x = a is T qq ? qq : b is null or [];"),
        ("A.cs", "_", "x = from qq in a join b in c on qq.Id equals b.Id select qq;"),
    ] {
        let plain = dump_of(path, statements).replace("qq", word);
        assert_eq!(dump_of(path, &statements.replace("qq", word)), plain);
    }
}

#[test]
fn a_stepped_pointer_is_assigned_to_as_if_in_parentheses() {
    for target in ["*p++", "*p--", "*++p", "* -- p"] {
        let file = lower("A.cs", &format!("class A {{ void f(int* p) {{ {target} |= 1; }} }}"));
        assert_eq!(invariants::broken(&file), []);
        let read =
            lower("A.cs", &format!("class A {{ void f(int* p) {{ x = *({}); }} }}", &target[1..]));
        let operators = |file: &restitch_ir::File| -> Vec<_> {
            let operator = |kind: &ExprKind| match *kind {
                ExprKind::Unary { op, .. } => Some(op),
                _ => None,
            };
            file.exprs.iter().filter_map(|(_, expr)| operator(&expr.kind)).collect()
        };
        assert_eq!(operators(&file), operators(&read), "{target}");
    }
}

#[test]
fn an_array_of_tuples_is_a_pattern() {
    let file = lower("A.cs", "class A { bool f() => a is not (string?, B.C)[] pairs; }");
    let local = file.locals.iter().next().unwrap().1;
    assert_eq!((local.name.as_str(), local.ty.as_ref().unwrap().array_depth), ("pairs", 1));
}

#[test]
fn the_syntax_of_java_25() {
    let late_call = dump_of("A.java", "if (a < 0) { throw b; } super(a);");
    let first_call = dump_of("A.java", "super(a);");
    assert!(first_call.lines().all(|line| late_call.contains(line.trim())), "{late_call}");
    assert_eq!(
        dump_of("A.java", "switch (a) { case B _, C.D _ -> f(); }"),
        dump_of("A.java", "switch (a) { case B, C.D -> f(); }")
    );
    let file = lower("A.java", "import module java.base; import module java.sql; import module.B;");
    for path in ["java.io", "java.util", "java.sql", "module.B"] {
        assert!(file.imports.iter().any(|import| import.path == path), "{path}");
    }
}

#[test]
fn val_and_cleanup_are_lomboks_only_where_imported() {
    for (imports, is_lombok) in [
        ("import lombok.*;", true),
        ("import lombok.val; import lombok.Cleanup;", true),
        ("import lombok.Data;", false),
    ] {
        let file = lower("A.java", &format!("{imports} class A {{ {{ @Cleanup val a = b(); }} }}"));
        let local = file.locals.iter().next().unwrap().1;
        let closes = |kind: &StmtKind| matches!(kind, StmtKind::Declare { using: Some(_), .. });
        let is_closed = file.stmts.iter().any(|(_, stmt)| closes(&stmt.kind));
        assert_eq!([local.ty.is_none(), local.is_final, is_closed], [is_lombok; 3], "{imports}");
    }
}

#[test]
fn a_branch_with_an_error_directive_is_not_the_one_that_builds() {
    let text =
        "class A { void f() =>\n#if DEBUG\na();\n#elif ONE || TWO\nb();\n#else\n#error\n#endif\n}";
    assert_eq!(dump(&lower("A.cs", text)), dump(&lower("A.cs", "class A { void f() => b(); }")));
}

#[test]
fn a_variable_has_no_value_in_its_own_initialiser() {
    for (path, value, mentions) in [
        ("A.java", "new R(a)", 0),
        ("A.java", "(a = b()) + a", 2),
        ("A.cs", "new R(a)", 0),
        ("A.cs", "Try(out a) ? a : null", 2),
    ] {
        let file = lower(path, &format!("class A {{ void f() {{ R a = {value}; }} }}"));
        let locals = file.exprs.iter().filter(|(_, it)| matches!(it.kind, ExprKind::Local(_)));
        assert_eq!(locals.count(), mentions, "{value}");
    }
}

#[test]
fn declarations_and_literals_that_the_compilers_allow() {
    for (path, text, types) in [
        ("A.cs", "#if X\nnamespace A\n#elif Y\nnamespace B\n#endif\n{ class C { } }", 1),
        (
            "A.cs",
            "namespace N { class A { struct B { } ; enum E { X }; }; record R(int X) { } ; }",
            4,
        ),
        (
            "A.cs",
            "class A { void F<T>() where T : class { var record = new A { }; record = record with { }; } }",
            1,
        ),
        ("A.java", "class A { long mode = 0_7_5_5L; }", 1),
        (
            "A.java",
            r#"class A { char q = '\u005c'', b = '\u005C\u005c'; String s = "\u005c" {"; }"#,
            1,
        ),
    ] {
        let file = lower(path, text);
        assert_eq!((&*file.syntax_errors, file.types.len()), (&[][..], types), "{text}");
        assert_eq!(invariants::broken(&file), [], "{text}");
    }
}
