//! From a recording by the real runtime to a patch that builds and keeps the program's output.

use std::process::Command;

use restitch_testkit::require;

use crate::reports::listed;
use crate::{Project, Run};

const JAVA: &str = r#"import java.util.ArrayList;
import java.util.List;

public class Orders {
    static int countKnown(List<String> codes) {
        List<String> known = new ArrayList<>();
        for (int i = 0; i < 10_000; i++) {
            known.add("item-" + 3 * i);
        }
        int found = 0;
        for (String code : codes) {
            if (known.contains(code)) {
                found++;
            }
        }
        return found;
    }

    public static void main(String[] args) {
        List<String> codes = new ArrayList<>();
        for (int i = 0; i < 40_000; i++) {
            codes.add("item-" + i);
        }
        System.out.println("known: " + countKnown(codes));
    }
}
"#;

const CSHARP: &str = r#"using System;
using System.Collections.Generic;

static class Orders
{
    static int CountKnown(List<string> codes)
    {
        var known = new List<string>();
        for (int i = 0; i < 10_000; i++) known.Add("item-" + 3 * i);
        int found = 0;
        foreach (var code in codes)
        {
            if (known.Contains(code)) found++;
        }
        return found;
    }

    static void Main()
    {
        var codes = new List<string>();
        for (int i = 0; i < 40_000; i++) codes.Add("item-" + i);
        Console.WriteLine("known: " + CountKnown(codes));
    }
}
"#;

const PROJECT_FILE: &str = r#"<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net10.0</TargetFramework>
    <UseAppHost>false</UseAppHost>
    <InvariantGlobalization>true</InvariantGlobalization>
  </PropertyGroup>
</Project>
"#;

const OUTPUT: &str = "known: 10000";

fn execute(project: &Project, line: &str, variables: &[(&str, &str)]) -> String {
    let words: Vec<_> = line.split(' ').collect();
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).envs(variables.iter().copied()).current_dir(project.path(""));
    Run::of(&mut command).exits(0).stdout
}

/// Repairs the profile's hot spots, among which must be the search on `line`.
fn repair(project: &Project, profile: &str, line: u32) {
    let options = ["--validate", "build", "--apply", "--accept", "review"];
    let run =
        project.run(&[&["fix", "--format", "json", "--profile", profile], &options[..]].concat());
    let fields = ["line", "source", "fix/evidence/build", "fix/applied"];
    let wanted = format!("{line} profile passed true");
    assert!(listed(&run, &fields).contains(&wanted), "{}", run.stdout);
    let diffs = listed(&run, &["fix/diff"]);
    assert!(diffs.iter().any(|diff| diff.contains("HashSet")), "{}", run.stdout);
}

#[test]
fn a_flight_recording_leads_to_a_patch() {
    require!("javac", "java");
    let project = Project::new(&[("Orders.java", JAVA)]);
    let run = |options: &str| {
        execute(&project, "javac -d out Orders.java", &[]);
        execute(&project, &format!("java {options} Orders"), &[])
    };
    assert!(
        run("-XX:StartFlightRecording=settings=profile,filename=cpu.jfr -cp out").contains(OUTPUT)
    );
    repair(&project, "cpu.jfr", 12);
    assert_eq!(run("-cp out").trim(), OUTPUT);
}

#[test]
fn a_dotnet_trace_leads_to_a_patch() {
    require!("dotnet");
    let project = Project::new(&[("Orders.cs", CSHARP), ("Orders.csproj", PROJECT_FILE)]);
    let run = |variables: &[(&str, &str)]| {
        execute(&project, "dotnet build --disable-build-servers -c Release", &[]);
        execute(&project, "dotnet bin/Release/net10.0/Orders.dll", variables)
    };
    let providers =
        "Microsoft-DotNETCore-SampleProfiler:0:5,Microsoft-Windows-DotNETRuntime:0x20018:5";
    let recording = [
        ("DOTNET_EnableEventPipe", "1"),
        ("DOTNET_EventPipeOutputPath", "cpu.nettrace"),
        ("DOTNET_EventPipeConfig", providers),
    ];
    assert_eq!(run(&recording).trim(), OUTPUT);
    repair(&project, "cpu.nettrace", 13);
    assert_eq!(run(&[]).trim(), OUTPUT);
}
