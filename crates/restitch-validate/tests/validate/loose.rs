use restitch_testkit::{project, require};

use super::*;

#[test]
fn java_is_compiled_with_its_callers() {
    require!("javac");
    let project = project(&[
        ("my src/a/A.java", "package a; public class A { public static int one() { return 1; } }"),
        ("my src/b/B.java", "package b; class B { int two = a.A.one() + 1; }"),
    ]);
    fs::write(project.path().join("Latin.java"), b"class Latin { char c = '\xE9'; }").unwrap();
    let verdicts = Run::new(project.path(), Options::default()).expect(&[
        ("my src/a/A.java", "1", "2", BUILT),
        ("my src/a/A.java", "one", "uno", BREAKS_BUILD),
    ]);
    assert_says(&verdicts[0], "no tests were found");
    assert_says(&verdicts[1], "\nmy src/b/B.java:1: error: cannot find symbol");
}

#[test]
fn a_broken_folder_costs_only_its_own_patches() {
    require!("javac");
    let project = project(&[
        ("a/A.java", "package a; class A { int n = 1 + b.B.N; }"),
        ("b/B.java", "package b; public class B { public static int N; }"),
        ("c/C.java", "package c; class C { org.missing.Thing t; int n = 1; }"),
    ]);
    let verdicts = Run::new(project.path(), Options::default())
        .expect(&[("a/A.java", "1", "2", BUILT), ("c/C.java", "1", "2", UNBUILT)]);
    assert_says(&verdicts[0], "callers in other folders were not compiled");
}

#[test]
fn csharp_gets_implicit_usings_and_an_inactive_branch_is_not_built() {
    require!("dotnet");
    let class = "class A {\r\n List<int> _a = [1];\r\n#if NET\r\n int _b = 2;\r\n#else\r\n int _b = 3;\r\n#endif\r\n}";
    let project = project(&[("A.cs", class), ("Program.cs", "Console.WriteLine(new A());")]);
    let mut run = Run::new(project.path(), Options::default());
    let verdicts = run.expect(&[
        ("A.cs", "1", "4", BUILT),
        ("A.cs", "2", "5", BUILT),
        ("A.cs", "3", "nonsense", UNBUILT),
    ]);
    assert_says(&verdicts[2], "skips the patched #if branch of A.cs");
    assert_says(
        &run.expect(&[("A.cs", "1", "\"1\"", BREAKS_BUILD)])[0],
        "A.cs(2,18): error CS0029",
    );
}

#[test]
fn no_file_name_is_read_as_an_option() {
    require!("javac", "dotnet");
    let (java, csharp) = ("-a:b \"c\"\n@d/A.java", "-a,b; \"c\" %41*\n@d.cs");
    let project = project(&[
        (java, "class A { int n = 1; }"),
        ("@B.java", "class B { int n = new A().n; }"),
        (csharp, "class A { public int N = 1; }"),
        ("@B.cs", "class B { int _n = new A().N; }"),
    ]);
    let mut run = Run::new(project.path(), Options::default());
    run.expect(&[(java, "1", "2", BUILT), (csharp, "1", "2", BUILT)]);
    run.expect(&[(csharp, "N", "M", BREAKS_BUILD)]);
}
