use restitch_testkit::{example, require};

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
