use restitch_core::TextRange;
use restitch_ir::File;

use crate::{lower, try_lower};

fn texts<'f>(file: &'f File, ranges: &[TextRange]) -> Vec<&'f str> {
    ranges.iter().map(|&range| file.source.slice(range)).collect()
}

fn type_names(file: &File) -> Vec<&str> {
    file.types.iter().map(|(_, ty)| ty.name.as_str()).collect()
}

#[test]
fn conditions_hold_as_in_a_modern_release_build() {
    let conditions = [
        ("NET && NETCOREAPP && NET6_0_OR_GREATER && NETCOREAPP3_1_OR_GREATER && RELEASE", true),
        ("DEBUG || NETFRAMEWORK || NET472_OR_GREATER || NETSTANDARD2_0_OR_GREATER", false),
        ("MINE // a comment", true),
        ("TRACE", false),
        ("!UNIX", true),
        ("NET || A && B", true),
        ("(NET || A) && !!B", false),
        ("A == false && NET != B", true),
    ];
    for (condition, holds) in conditions {
        let text = format!(
            "#define MINE\n#undef TRACE\n# if {condition}\nclass Yes {{}}\n#else\nclass No {{}}\n#endif"
        );
        assert_eq!(
            type_names(&lower("A.cs", &text)),
            [if holds { "Yes" } else { "No" }],
            "{condition}"
        );
    }
}

#[test]
fn one_branch_is_read_and_the_rest_recorded() {
    let text = "#if A\r\n/* é \"\r\n  #if NET\r\n#else\r\n#endif\r\n#elif NET\r\nclass B {}\r\n#elif NET\r\nclass C {}\r\n#endif\r\n";
    let file = lower("A.cs", text);
    assert_eq!(type_names(&file), ["B"]);
    assert_eq!(
        texts(&file, &file.inactive),
        ["/* é \"\r\n  #if NET\r\n#else\r\n#endif\r\n", "class C {}\r\n"]
    );
    assert_eq!(
        texts(&file, &file.directives),
        ["#if A", "#if NET", "#else", "#endif", "#elif NET", "#elif NET", "#endif"]
    );
    assert_eq!(file.comments, []);
}

#[test]
fn a_signature_may_be_split() {
    let text = "class A {\n#if OLD\nvoid F(int a) {\n#else\nvoid F(int a, int b) {\n#endif\n} }";
    let file = lower("A.cs", text);
    let params: Vec<_> = file.methods.iter().map(|(_, method)| method.params.len()).collect();
    assert_eq!(params, [2]);
}

#[test]
fn strings_and_comments_hold_no_directives() {
    let values = [
        "@\"\"\"\n#if A\n\"",
        "\"\"\"\n#if A\n\"\"\"",
        "$@\"{F(\"}\")}\n#if A\n\"",
        "$$\"\"\"\"\n{ \"\"\" {{'\"'}}\n#if A\n\"\"\"\"",
        "1 /*\n#if A\n*/",
    ];
    for value in values {
        let file =
            lower("A.cs", &format!("class A {{ object a = {value};\n#region it's\n}}\n#endregion"));
        assert_eq!(texts(&file, &file.directives), ["#region it's", "#endregion"], "{value}");
    }
}

#[test]
fn unbalanced_or_malformed_directives_are_errors() {
    for (text, error) in [
        ("class A {}\n#endif", "#endif"),
        ("#if NET\nclass A {}", "#if NET"),
        ("#if (A\n#endif", "#if (A"),
        ("class A {} /* open", "/* open"),
    ] {
        let file = try_lower("A.cs", text).unwrap();
        assert_eq!(texts(&file, &file.syntax_errors), [error]);
    }
}
