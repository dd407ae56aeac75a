//! Profiles that the real runtimes record while the test runs.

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

/// The profile's largest hot spot must be the search on `line`.
fn assert_hottest(project: &Project, profile: &str, line: u32) {
    let run = project.run(&["check", "--format", "json", "--profile", profile]).exits(1);
    assert_eq!(listed(&run, &["line", "source"])[0], format!("{line} profile"), "{}", run.stdout);
}

#[test]
fn a_flight_recording_leads_to_the_hot_line() {
    require!("javac", "java");
    let project = Project::new(&[("Orders.java", JAVA)]);
    let run = |options: &str| {
        execute(&project, "javac -d out Orders.java", &[]);
        execute(&project, &format!("java {options} Orders"), &[])
    };
    assert!(
        run("-XX:StartFlightRecording=settings=profile,filename=cpu.jfr -cp out").contains(OUTPUT)
    );
    assert_hottest(&project, "cpu.jfr", 12);
}

#[test]
fn a_dotnet_trace_leads_to_the_hot_line() {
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
    assert_hottest(&project, "cpu.nettrace", 13);
}
