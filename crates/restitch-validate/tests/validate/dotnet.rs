use restitch_testkit::{example, project, require};

use super::*;

#[test]
fn a_project_is_built_with_those_that_refer_to_it() {
    require!("dotnet");
    let project = example("csharp");
    let root = project.path().join("Timesheets");
    let mut run = Run::new(&root, Options::default());
    run.expect(&[("Timesheet.cs", "40", "38", BUILT)]);
    assert_eq!(run.steps().len(), 3, "a copy and two builds");
    let verdicts = run.expect(&[("TimesheetFile.cs", "WriteReport", "Write", BREAKS_BUILD)]);
    assert_says(&verdicts[0], "../Timesheets.Cli/Program.cs(14,15): error CS0117");
    assert!(!root.join("obj").exists());
}

#[test]
fn excluded_files_are_not_built_and_a_broken_dependent_is_named() {
    require!("dotnet");
    let project = example("csharp");
    let without_old = r#"<Project Sdk="Microsoft.NET.Sdk"><ItemGroup><Compile Remove="Old.cs"/></ItemGroup></Project>"#;
    for (path, text) in [
        ("Timesheets/Timesheets.csproj", without_old),
        ("Timesheets/Old.cs", "class Old { int _n = 1; }"),
        ("Timesheets.Cli/Program.cs", "not C#"),
        ("Stray.cs", "class Stray { int _n = 1; }"),
    ] {
        fs::write(project.path().join(path), text).unwrap();
    }
    let verdicts = Run::new(project.path(), Options::default()).expect(&[
        ("Timesheets/Timesheet.cs", "40", "38", BUILT),
        ("Timesheets/Old.cs", "1", "2", UNBUILT),
        ("Stray.cs", "1", "2", UNBUILT),
    ]);
    assert_says(&verdicts[0], "Timesheets.Cli/Timesheets.Cli.csproj was not checked");
    assert_says(&verdicts[2], "no project or module includes Stray.cs");
}

const PROPS: &str = "<Project><PropertyGroup><TargetFramework>net10.0</TargetFramework>\
                     </PropertyGroup></Project>";

#[test]
fn a_reference_through_a_property_counts_and_nothing_is_packed() {
    require!("dotnet");
    let feed = project(&[]);
    let library = format!(
        "<Project Sdk='Microsoft.NET.Sdk'><PropertyGroup><PackageOutputPath>{}</PackageOutputPath>\
         <GeneratePackageOnBuild>true</GeneratePackageOnBuild></PropertyGroup></Project>",
        feed.path().display()
    );
    let app = "<Project Sdk='Microsoft.NET.Sdk'><ItemGroup>\
               <ProjectReference Include='$(SolutionDir)Lib/Lib.csproj'/></ItemGroup></Project>";
    let project = project(&[
        ("50%25/Directory.Build.props", PROPS),
        ("50%25/-a, b;c/All.slnx", "<Solution/>"),
        ("50%25/-a, b;c/Lib/Lib.csproj", &library),
        ("50%25/-a, b;c/Lib/Lib.cs", "public class Lib { public static int N; }"),
        ("50%25/-a, b;c/App/@App.csproj", app),
        ("50%25/-a, b;c/App/App.cs", "class App { int F() => Lib.N; }"),
    ]);
    let verdicts = Run::new(&project.path().join("50%25"), at_build_level()).expect(&[(
        "-a, b;c/Lib/Lib.cs",
        "public static",
        "internal static",
        BREAKS_BUILD,
    )]);
    assert_says(&verdicts[0], "App/App.cs");
    assert_eq!(contents(feed.path()), []);
}

/// Stands in for Microsoft.Testing.Platform, which is a package: it has one option for a report,
/// and one test that always fails.
const TEST_PROGRAM: &str = r#"
if (System.Array.IndexOf(args, OPTION) < 0) return 5;
var outcome = 1 + 1 == 2 ? "Passed" : "Failed";
System.IO.File.WriteAllText(System.AppContext.BaseDirectory + "results.trx",
    $"<TestRun><UnitTestResult testName='Adds' outcome='{outcome}'/>" +
    "<UnitTestResult testName='Red' outcome='Failed'/></TestRun>");
return 2;"#;

#[test]
fn the_testing_platform_is_asked_for_a_report() {
    require!("dotnet");
    let tests = "<Project Sdk='Microsoft.NET.Sdk'><PropertyGroup><OutputType>Exe</OutputType>\
                 <IsTestingPlatformApplication>true</IsTestingPlatformApplication>\
                 </PropertyGroup></Project>";
    for (global, option) in [
        (r#"{"test": {"runner": "Microsoft.Testing.Platform"}}"#, r#""--report-xunit-trx""#),
        ("{}", r#""--report-trx""#),
    ] {
        let project = project(&[
            ("global.json", global),
            ("Directory.Build.props", PROPS),
            ("Tests.csproj", tests),
            ("Program.cs", &TEST_PROGRAM.replace("OPTION", option)),
        ]);
        let mut run = Run::new(project.path(), Options::default());
        let verdicts = run.expect(&[("Program.cs", "1 + 1", "1 - 1", BREAKS_TESTS)]);
        assert_says(&verdicts[0], "Adds fails with the patch");
    }
}

#[test]
fn a_feed_that_is_down_is_asked_once_and_the_installed_framework_stands_in() {
    require!("dotnet");
    let old = "<Project Sdk='Microsoft.NET.Sdk'><PropertyGroup>\
               <TargetFrameworks>netcoreapp3.1;net10.0</TargetFrameworks></PropertyGroup></Project>";
    let feed = "<configuration><packageSources><clear/><add key='a' value='missing'/>\
                </packageSources></configuration>";
    let project = project(&[
        ("nuget.config", feed),
        ("A/A.csproj", old),
        ("A/A.cs", "class A { public int N = 1; }"),
    ]);
    let mut run = Run::new(project.path(), at_build_level());
    let verdicts = run.expect(&[("A/A.cs", "1", "2", BUILT)]);
    let note =
        "A/A.csproj was built for net10.0 alone: its own target frameworks are not all installed";
    assert_eq!(verdicts[0].notes, [note]);
    let feeds = run.validator.with_files(&[], |copy| {
        fs::read_to_string(copy.join("A/obj/project.assets.json")).unwrap()
    });
    assert!(feeds.unwrap().contains("empty-feed"));
}
