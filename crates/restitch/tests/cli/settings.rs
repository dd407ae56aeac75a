//! What the project's own files say of its sources.

use std::fs;

use crate::Project;

const LEAKS: &str = "class Cart {
    int First(string path) { var s = File.OpenRead(path); return s.ReadByte(); }
    int Last(string path) { var s = File.OpenRead(path); return s.ReadByte(); }
}";

#[test]
fn severities_no_warn_and_global_suppressions_count() {
    let no_warn = |rules| {
        format!(
            "<Project><PropertyGroup><NoWarn>$(NoWarn);{rules}</NoWarn></PropertyGroup></Project>"
        )
    };
    let suppressed = |rest| {
        format!(
            "[assembly: SuppressMessage(\"Reliability\", \"CA2000:Dispose\", Justification = \"[ok]\"{rest})]"
        )
    };
    for (name, text, left) in [
        (".editorconfig", "[*.cs]\ndotnet_diagnostic.RST002.severity = none".to_owned(), 0),
        (".editorconfig", "[*.cs]\ndotnet_diagnostic.RST001.severity = none".to_owned(), 2),
        (".editorconfig", "[Other.cs]\ngenerated_code = true".to_owned(), 2),
        (".editorconfig", "[Cart.cs]\ngenerated_code = true".to_owned(), 0),
        ("Directory.Build.props", no_warn("1591,resource_leak"), 0),
        ("Directory.Build.props", no_warn("CA2000"), 2),
        (
            "GlobalSuppressions.cs",
            suppressed(", Target = \"~M:Shop.Cart.Last(System.String)~System.Int32\""),
            1,
        ),
        ("GlobalSuppressions.cs", suppressed(", Target = \"~T:Shop.Cart\""), 0),
        ("GlobalSuppressions.cs", suppressed(", Target = \"~T:Shop.Order\""), 2),
    ] {
        let project =
            Project::new(&[("Cart.cs", LEAKS), ("Shop.csproj", "<Project />"), (name, &text)]);
        assert_eq!(
            project.run(&["check", "--format=concise"]).stdout.lines().count(),
            left,
            "{text}"
        );
    }
}

#[test]
fn a_source_is_read_and_patched_in_the_encoding_that_the_build_declares() {
    // The second byte of this character is that of `\`.
    let start = b"import java.io.*;\nclass A {\n    String title = \"\x95\x5C\";\n";
    let rest = b"    int first(File file) throws IOException {\n        InputStream in = new FileInputStream(file);\n        return in.read();\n    }\n}\n";
    let pom = "<project><properties><project.build.sourceEncoding>MS932</project.build.sourceEncoding></properties></project>";
    let project = Project::new(&[("pom.xml", pom)]);
    fs::write(project.path("A.java"), [&start[..], rest].concat()).unwrap();
    project.run(&["fix", "--validate=analysis", "--apply"]);
    let patched = fs::read(project.path("A.java")).unwrap();
    assert!(String::from_utf8_lossy(patched.strip_prefix(start).unwrap()).contains("try ("));
}
