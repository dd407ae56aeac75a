//! A project's own libraries, as real compilers write them.

#![cfg(unix)]

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::{Project, Run, restitch};

fn tool(project: &Project, words: &str) {
    let mut words = words.split(' ');
    let mut command = Command::new(words.next().unwrap());
    Run::of(command.args(words).current_dir(project.path(""))).exits(0);
}

fn run(project: &Project, args: &[&str]) -> Run {
    Run::of(restitch(&project.path("app")).args(args).env("HOME", project.path("")))
}

fn check(project: &Project) -> (usize, Value) {
    let report: Value = serde_json::from_str(
        &run(project, &["check", "--format=json", "--min-confidence=0"]).stdout,
    )
    .unwrap();
    (report["findings"].as_array().unwrap().len(), report["dependencies"].clone())
}

#[test]
fn a_jar_in_the_cache_gives_types_and_a_damaged_one_costs_only_itself() {
    let needs = ["shelf", "torn"].map(|name| {
        format!("<dependency><groupId>g</groupId><artifactId>{name}</artifactId><version>1</version></dependency>")
    });
    let project = Project::new(&[
        (
            "app/pom.xml",
            &format!("<project><dependencies>{}</dependencies></project>", needs.concat()),
        ),
        (
            "app/A.java",
            "class A { int f(acme.Shelf<String> it) { return it.queue().poll().length(); } }",
        ),
        ("Shelf.java", "package acme; public interface Shelf<T> { java.util.Queue<T> queue(); }"),
        (".m2/repository/g/shelf/1/empty", ""),
        (".m2/repository/g/torn/1/torn-1.jar", "half a download"),
        ("out/acme/Torn.class", "half a class"),
    ]);
    assert_eq!(check(&project).0, 0);
    assert!(run(&project, &["doctor"]).stdout.contains("run `mvn dependency:resolve`"));
    tool(&project, "javac -d out Shelf.java");
    tool(&project, "jar cf .m2/repository/g/shelf/1/shelf-1.jar -C out acme");
    let (findings, dependencies) = check(&project);
    assert_eq!((findings, &dependencies["resolved"]), (1, &json!(["g:shelf:1"])));
    assert_eq!(dependencies["unresolved"][0]["name"], "g:torn:1");
    assert!(dependencies["unresolved"][0]["reason"].as_str().unwrap().contains("damaged"));
}

#[test]
fn an_assembly_that_restore_chose_gives_types_and_no_damage_to_it_ends_the_run() {
    let project = Project::new(&[
        ("app/A.csproj", r#"<Project><ItemGroup><PackageReference Include="Acme" Version="1.0" /><Using Include="Acme" /></ItemGroup></Project>"#),
        ("app/A.cs", "class A { int F(IShelf<string> it) => it.All().FirstOrDefault().Length; }"),
        ("lib/Acme.cs", "namespace Acme { public interface IShelf<T> { System.Collections.Generic.List<T> Items { get; } }
            public static class Shelves { public static System.Collections.Generic.List<T> All<T>(this IShelf<T> it) => it.Items; } }"),
        ("lib/Acme.csproj", r#"<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net10.0</TargetFramework></PropertyGroup></Project>"#),
        ("app/obj/project.assets.json", ""),
    ]);
    assert_eq!(check(&project).0, 0);
    tool(&project, "dotnet build lib --disable-build-servers -o packages/acme/1.0/lib");
    let assets = json!({
        "targets": { "net10.0": { "Acme/1.0": { "type": "package", "compile": { "lib/Acme.dll": {} } } } },
        "libraries": { "Acme/1.0": { "path": "acme/1.0" } },
        "packageFolders": { project.path("packages").to_str().unwrap(): {} },
    });
    fs::write(project.path("app/obj/project.assets.json"), assets.to_string()).unwrap();
    assert_eq!(check(&project), (1, json!({ "resolved": ["Acme/1.0"], "unresolved": [] })));

    let path = project.path("packages/acme/1.0/lib/Acme.dll");
    let whole = fs::read(&path).unwrap();
    let metadata = whole.windows(4).position(|it| it == b"BSJB").unwrap();
    for start in (metadata..metadata + 800).step_by(32) {
        let mut damaged = whole.clone();
        damaged[start..start + 32].fill(0xF7);
        fs::write(&path, damaged).unwrap();
        let run = run(&project, &["check"]);
        assert!(run.code < 2 && !run.stderr.contains("panic"), "at {start}: {}", run.stderr);
    }
}
