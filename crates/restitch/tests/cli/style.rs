//! Patches in the project's own style: `.editorconfig`, global usings and formatters.

use std::fs;

use restitch_testkit::require;

use crate::reports::{in_fault_project, listed};
use crate::{Project, Run};

const CSV: &str = include_str!("../../../../tests/faults/projects/editorconfig/Csv.cs");
const STRICT: &str = include_str!("../../../../tests/faults/projects/editorconfig/Strict.csproj");
const UNBUILT: [&str; 3] = ["--validate=build", "--build-command=exit 0", "--format=json"];

/// With a build that does nothing.
fn fix(project: &Project) -> Run {
    project.run(&[&["fix"], &UNBUILT[..]].concat()).exits(1)
}

fn read(project: &Project, path: &str) -> String {
    fs::read_to_string(project.path(path)).unwrap()
}

#[test]
fn a_new_declaration_is_written_as_editorconfig_asks() {
    let (var, short) =
        ("csharp_style_var_when_type_is_apparent", "dotnet_diagnostic.IDE0090.severity");
    for (settings, framework, declaration) in [
        (String::new(), "net10.0", "StringBuilder csv = new StringBuilder();"),
        (format!("{var} = true:warning"), "net10.0", "var csv = new StringBuilder();"),
        (format!("{short} = warning"), "net10.0", "StringBuilder csv = new();"),
        (format!("{short} = warning"), "netcoreapp3.1", "StringBuilder csv = new StringBuilder();"),
    ] {
        let untouched = "List<int> old = new List<int>();\n        string csv";
        let project = Project::new(&[
            ("Csv.cs", &CSV.replace("string csv", untouched)),
            ("A.csproj", &STRICT.replace("net10.0", framework)),
            (".editorconfig", &format!("root = true\n[*.cs]\n{settings}\n")),
        ]);
        project.run(&["fix", "--validate=analysis", "--apply"]).exits(0);
        let patched = read(&project, "Csv.cs");
        assert!(
            patched.contains(declaration) && patched.contains("List<int> old = new List<int>();"),
            "{patched}"
        );
    }
}

#[test]
fn patches_pass_a_build_that_enforces_its_style_with_no_formatter() {
    require!("dotnet");
    let run =
        in_fault_project("editorconfig", "fix --validate build --format json --format-command=");
    assert!(listed(&run, &["kind", "fix/evidence/build"]).contains(&"perf passed".to_owned()));
    assert!(
        !run.stdout.contains("rejected") && !run.stdout.contains("using System;"),
        "{}",
        run.stdout
    );
}

#[test]
fn dotnet_format_restyles_the_patch_and_nothing_else() {
    require!("dotnet");
    let settings = "root = true\n[*.cs]\ndotnet_diagnostic.IDE0055.severity = suggestion\n\
        csharp_space_between_method_call_parameter_list_parentheses = true\n";
    let source = CSV.replace("return csv;", "Console.Write(1);\n        return csv;");
    let csproj = STRICT.replace("<EnforceCodeStyleInBuild>true", "<EnforceCodeStyleInBuild>false");
    let project =
        Project::new(&[("Csv.cs", &source), ("A.csproj", &csproj), (".editorconfig", settings)]);
    let diff = listed(&fix(&project).says("with dotnet format"), &["fix/diff"]).remove(0);
    assert!(diff.contains("csv.Append( name );") && !diff.contains("Write( 1 )"), "{diff}");
}

#[cfg(unix)]
mod with_a_shell {
    use restitch_core::SourceFile;
    use restitch_mock_forge::Repository;

    use super::*;
    use crate::{LEAK, LEAK_FIXED};

    #[track_caller]
    fn assert_patch(run: &Run, before: &str, after: &str) {
        let [before, after] =
            [before, after].map(|it| SourceFile::decode("A.java", it.as_bytes()).unwrap());
        assert_eq!(listed(run, &["fix/diff"]), [restitch_core::diff::unified(&before, &after)]);
    }

    #[test]
    fn only_what_a_formatter_changes_within_the_patch_is_kept() {
        let crlf = |text: &str| text.replace('\n', "\r\n");
        let spaced = LEAK_FIXED
            .replace("(InputStream", "( InputStream")
            .replace("Stream(file", "Stream( file")
            .replace("read()", "read( )");
        for (script, expected) in [
            ("s/(/( /g; s/^import/  import/; s/\\r//", spaced.as_str()),
            (
                "s/(InputStream/(final InputStream/",
                &LEAK_FIXED.replace("(InputStream", "(final InputStream"),
            ),
            ("/^        }/G", &LEAK_FIXED.replace("        }\n", "        }\n\n")),
            // Half of a renaming would not compile.
            ("s/file/path/g", LEAK_FIXED),
        ] {
            let command = format!(
                "for f in $RESTITCH_FILES; do sed '{script}' $f >t && mv t $f; done; rm B.java"
            );
            let project = Project::new(&[
                ("A.java", &crlf(LEAK)),
                ("B.java", "class B {}"),
                ("restitch.toml", &format!("format-command = {command:?}")),
            ]);
            let analysed = project.run(&["fix", "--validate=analysis"]).exits(1);
            assert!(!analysed.stderr.contains("formatting"), "{}", analysed.stderr);
            assert_patch(&fix(&project), &crlf(LEAK), &crlf(expected));
            assert_eq!(read(&project, "B.java"), "class B {}");
        }
    }

    #[test]
    fn the_builds_formatter_is_found_and_its_failure_costs_no_patch() {
        for (build_file, text, wrapper, goal) in [
            (
                "pom.xml",
                "<project><artifactId>spotless-maven-plugin</artifactId></project>",
                "mvnw",
                "spotless:apply",
            ),
            ("build.gradle", "plugins { id 'com.diffplug.spotless' }", "gradlew", "spotlessApply"),
        ] {
            let project = Project::new(&[
                ("A.java", LEAK),
                (build_file, text),
                (wrapper, "echo \"asked: $*\"; exit 1"),
            ]);
            assert_patch(
                &fix(&project).says("are not formatted").says(&format!(" {goal}\n")),
                LEAK,
                LEAK_FIXED,
            );
        }
    }

    #[test]
    fn a_branch_cannot_choose_the_format_command() {
        let settings = |word| format!("format-command = \"echo {word}; false\"");
        let repository = Repository::with_branch(
            &[("restitch.toml", &settings("of-the-base"))],
            &[("restitch.toml", &settings("of-the-branch")), ("A.java", LEAK)],
        );
        let mut review = crate::review::review(repository.path());
        let run = Run::of(review.args(["--base=main", "--dry-run"]).args(&UNBUILT[..2]))
            .says("of-the-base");
        assert!(!run.stderr.contains("of-the-branch"), "{}", run.stderr);
    }
}
