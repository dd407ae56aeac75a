use crate::dump::dump;
use crate::{CASES, invariants, lower, try_lower};

#[test]
fn every_construct_lowers_as_recorded() {
    for (path, text) in CASES {
        insta::assert_snapshot!(path, dump(&try_lower(path, text).unwrap()));
    }
}

#[test]
fn every_construct_keeps_the_invariants() {
    for (path, text) in CASES {
        let file = lower(path, text);
        let broken = invariants::broken(&file).into_iter();
        let broken: Vec<_> = broken.map(|(what, range)| (what, file.source.slice(range))).collect();
        assert_eq!(broken, [], "{path}");
    }
}

#[test]
fn line_endings_change_nothing() {
    for (path, text) in CASES {
        for ending in ["\r\n", "\r"] {
            let other = lower(path, &text.replace('\n', ending));
            assert_eq!(dump(&other), dump(&lower(path, text)), "{path} with {ending:?}");
        }
    }
}

#[test]
fn a_syntax_error_spoils_only_its_method() {
    for path in ["A.java", "A.cs"] {
        for fault in ["int x = ;", "use(1)", "use(1;", "if (a) ) b();", "x = a ? b;"] {
            let text =
                format!("class A {{ void a() {{ }} void b() {{ {fault} }} void c() {{ }} }}");
            let file = try_lower(path, &text).unwrap();
            let methods = file.methods.iter().map(|(_, one)| (one.name.as_str(), one.has_errors));
            let expected = [("a", false), ("b", true), ("c", false)];
            assert_eq!(methods.collect::<Vec<_>>(), expected, "{path}: {fault}");
        }
    }
}

#[test]
fn java_members_outside_a_class_get_one_named_as_the_file() {
    let file = lower("src/Hello.java", "int count = 1;\nvoid main() { use(count); }");
    insta::assert_snapshot!("implicit_class", dump(&file));
}
