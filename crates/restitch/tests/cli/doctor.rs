#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::{LEAK, Project, Run, restitch};

#[test]
fn doctor_tells_found_broken_and_missing_programs_apart() {
    let scripts = [
        ("javac", "#!/bin/sh\necho javac 21.0.2\n"),
        ("dotnet", "#!/bin/sh\necho 'No .NET SDKs were found.'\nexit 145\n"),
        ("infer", "#!/bin/sh\n"),
    ];
    let (tools, project) = (Project::new(&scripts), Project::new(&[("A.java", LEAK)]));
    for (name, _) in scripts {
        fs::set_permissions(tools.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = restitch(&project.path(""));
    command
        .arg("doctor")
        .env("PATH", tools.path(""))
        .env_remove("RESTITCH_LLAMA_SERVER")
        .env_remove("JAVA_HOME");
    let printed = Run::of(&mut command).exits(0).stdout;
    let words = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in [
        "found javac 21.0.2",
        "broken dotnet",
        "missing mvn",
        "found infer through",
        "missing spotbugs put `spotbugs`, or `mvn` to fetch it, on PATH",
        "missing llama-server",
        "sources 1 file of Java",
    ] {
        assert!(words.contains(expected), "no `{expected}` in:\n{printed}");
    }
}

#[test]
fn doctor_names_a_jdk_or_sdk_that_the_project_cannot_use() {
    let scripts = [
        ("bin/javac", "#!/bin/sh\necho javac 11.0.2\n"),
        ("dotnet", "#!/bin/sh\necho '8.0.404 [/sdk]'\n"),
    ];
    let tools = Project::new(&scripts);
    for (name, _) in scripts {
        fs::set_permissions(tools.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    for (java, sdk, policy, needs) in [
        (17, "8.0.100", "patch", 2),
        (11, "8.0.100", "latestFeature", 0),
        (8, "9.0.100", "major", 1),
    ] {
        let project = Project::new(&[
            ("A.java", LEAK),
            (
                "pom.xml",
                &format!(
                    "<project><properties><java.version>{java}</java.version></properties></project>"
                ),
            ),
            (
                "global.json",
                &format!(r#"{{"sdk": {{"version": "{sdk}", "rollForward": "{policy}"}}}}"#),
            ),
        ]);
        let mut command = restitch(&project.path(""));
        command.arg("doctor").env("PATH", tools.path("")).env("JAVA_HOME", tools.path(""));
        let printed = Run::of(&mut command).exits(0).stdout;
        assert_eq!(printed.matches("\n  needs ").count(), needs, "{printed}");
    }
}
