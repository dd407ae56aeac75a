use restitch_syntax::{MAX_NESTING, MAX_TOKENS, SyntaxError, tokens};

use crate::{CASES, invariants, lower, try_lower};

/// Statements that nest `depth` levels, in both languages.
fn nested(depth: usize) -> [String; 6] {
    [
        format!("x = a{};", " + a".repeat(depth)),
        format!("{} {{ }}", "if (a) { } else ".repeat(depth)),
        format!("x = {}a{};", "(".repeat(depth), ")".repeat(depth)),
        format!("a{};", ".b".repeat(depth) + "()"),
        format!("{}{}", "{".repeat(depth), "}".repeat(depth)),
        format!("x = {}a;", "a ? b : ".repeat(depth)),
    ]
}

fn in_method(statement: &str) -> String {
    format!("class A {{\nvoid f() {{ {statement} }} }}")
}

#[test]
fn deep_code_lowers_on_a_small_stack() {
    let run = || {
        for path in ["A.java", "A.cs"] {
            for statement in nested(MAX_NESTING - 20) {
                let file = lower(path, &in_method(&statement));
                assert!(file.exprs.len() + file.stmts.len() >= MAX_NESTING - 20);
            }
        }
        for (path, lambda) in [("A.java", "a -> "), ("A.cs", "a => ")] {
            let statement = format!("x = {}a;", lambda.repeat(MAX_NESTING - 20));
            assert_eq!(lower(path, &in_method(&statement)).methods.len(), MAX_NESTING - 19);
        }
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn deeper_code_is_refused() {
    let refusal = Some(SyntaxError::TooDeep { line: 2 });
    for statement in nested(2 * MAX_NESTING) {
        for path in ["A.java", "A.cs"] {
            assert_eq!(try_lower(path, &in_method(&statement)).err(), refusal, "{statement:.20}");
        }
    }
    let chain = format!("x = a{};", format!("?{}", ".b".repeat(100)).repeat(100));
    assert_eq!(try_lower("A.cs", &in_method(&chain)).err(), refusal);
    assert_eq!(try_lower("A.cs", &in_method(&"(".repeat(1_000_000))).err(), refusal);
    assert_eq!(try_lower("A.cs", &in_method(&"$\"{".repeat(100_000))).err(), refusal);
}

#[test]
fn too_many_tokens_are_refused_before_parsing() {
    let array = in_method(&format!("int[] a = {{ {} }};", "1,".repeat(MAX_TOKENS / 2)));
    assert_eq!(try_lower("A.java", &array).err(), Some(SyntaxError::TooLong));
}

#[test]
fn mutated_source_never_panics() {
    const NOISE: [&str; 20] = [
        "{",
        "}",
        "(",
        ")",
        "\"",
        "\"\"\"",
        "$\"{",
        "'",
        "\\",
        "/*",
        "//é",
        "\n#if A\n",
        "\n#else\n",
        "@",
        "?.",
        "é😀",
        "case ",
        "<",
        ";",
        ",",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut broken_files = 0;
    for round in 0..600 {
        let (path, text) = CASES[round % CASES.len()];
        let mut text: Vec<char> = text.chars().collect();
        for _ in 0..random.usize(1..5) {
            let start = random.usize(..=text.len());
            let longest = [0, 1, 8, 300][random.usize(..4)];
            let end = text.len().min(start + random.usize(..=longest));
            let noise = NOISE.get(random.usize(..2 * NOISE.len())).unwrap_or(&"");
            text.splice(start..end, noise.chars());
        }
        let text = String::from_iter(text);
        let file = try_lower(path, &text).unwrap();
        let splits = invariants::broken(&file).into_iter().any(|(what, _)| what.contains("splits"));
        assert!(!splits, "{text}");
        for token in tokens(file.language(), &text) {
            assert!(!text[token.range.as_usize()].is_empty(), "{text}");
        }
        broken_files += usize::from(!file.syntax_errors.is_empty());
    }
    assert!(broken_files > 300, "the mutations are too mild: {broken_files}");
}
