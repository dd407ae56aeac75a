//! One confined process that holds both versions of a program, and plays scripts on them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use restitch_core::Language;
use restitch_validate::process::{Command, Conversation, find_program};
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::protocol::{Run, Shape};
use crate::sandbox::{SCRATCH, Sandbox};
use crate::script::{Line, Script};

/// For a runtime to start, or to load a type.
const START_LIMIT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    Before,
    After,
}

impl Version {
    fn name(self) -> &'static str {
        match self {
            Self::Before => "before",
            Self::After => "after",
        }
    }
}

/// Why a script has no outcome. The next one gets a new process.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Loss {
    Hung,
    /// With the first line of what it said.
    Ended(String),
}

/// The name and text of a language's harness.
pub(crate) fn source(language: Language) -> (&'static str, &'static str) {
    match language {
        Language::Java => ("Harness.java", include_str!("../harness/Harness.java")),
        Language::CSharp => ("Harness.cs", include_str!("../harness/Harness.cs")),
    }
}

pub(crate) struct Harness {
    command: Command,
    /// What each version loads. Without a patch there is one.
    paths: Vec<Vec<PathBuf>>,
    /// The fields that a patch declares anew, with commas between them.
    hidden: String,
    process: Option<Conversation>,
    shapes: HashMap<String, Option<Rc<Shape>>>,
}

impl Harness {
    /// `compiled` is the folder that holds the language's harness.
    pub(crate) fn start(
        sandbox: &Sandbox,
        language: Language,
        compiled: &Path,
        paths: Vec<Vec<PathBuf>>,
        hidden: String,
    ) -> Result<Self, String> {
        let mut readable = [paths.concat(), vec![compiled.to_owned()]].concat();
        readable.sort();
        readable.dedup();
        let command = match language {
            Language::Java => java(sandbox, compiled, readable),
            Language::CSharp => dotnet(sandbox, compiled, readable),
        };
        let command = command.ok_or("the runtime was not found")?;
        let mut harness = Self { command, paths, hidden, process: None, shapes: HashMap::new() };
        match harness.reset() {
            Ok(()) => Ok(harness),
            Err(Loss::Hung) => Err("the runtime did not start in time".to_owned()),
            Err(Loss::Ended(words)) => Err(format!("the runtime did not start: {words}")),
        }
    }

    /// Loads both versions anew, so that no static state of an earlier script is left.
    pub(crate) fn reset(&mut self) -> Result<(), Loss> {
        if self.process.is_none() {
            let started = self.command.start().map_err(|error| Loss::Ended(error.to_string()));
            self.process = Some(started?);
        }
        for (version, path) in [Version::Before, Version::After].into_iter().zip(self.paths.clone())
        {
            let mut line = Line::default();
            line.node("load", version.name(), "", path.len());
            path.iter().for_each(|entry| line.node("", "", &entry.to_string_lossy(), 0));
            self.ask::<IgnoredAny>(&line, START_LIMIT)?;
        }
        Ok(())
    }

    /// None if the type cannot be loaded.
    pub(crate) fn shape(&mut self, ty: &str) -> Option<Rc<Shape>> {
        if !self.shapes.contains_key(ty) {
            let mut line = Line::default();
            line.node("describe", Version::Before.name(), ty, 0);
            let mut shape = self.ask::<Shape>(&line, START_LIMIT).ok().flatten();
            // Reflection lists them in no fixed order.
            shape
                .iter_mut()
                .for_each(|it| it.members.sort_by(|a, b| a.signature.cmp(&b.signature)));
            self.shapes.insert(ty.to_owned(), shape.map(Rc::new));
        }
        self.shapes[ty].clone()
    }

    pub(crate) fn play(
        &mut self,
        version: Version,
        script: &Script,
        limit: Duration,
    ) -> Result<Run, Loss> {
        let run = self.ask(&script.request(version.name(), &self.hidden), limit)?;
        Ok(run.unwrap_or_else(|| Run { error: Some("no reply".to_owned()), ..Run::default() }))
    }

    /// None if the reply is not a `T`.
    fn ask<T: DeserializeOwned>(
        &mut self,
        line: &Line,
        limit: Duration,
    ) -> Result<Option<T>, Loss> {
        if self.process.is_none() {
            self.reset()?;
        }
        let mut process = self.process.take().expect("it has just been started");
        let deadline = Instant::now() + limit;
        process.say(&line.text());
        loop {
            let reply = match process.hear(deadline) {
                Ok(reply) => reply,
                Err(RecvTimeoutError::Timeout) => return Err(Loss::Hung),
                Err(RecvTimeoutError::Disconnected) => {
                    let words = process.finish();
                    return Err(Loss::Ended(words.lines().next().unwrap_or_default().to_owned()));
                }
            };
            if let Some(json) = reply.strip_prefix("restitch ") {
                self.process = Some(process);
                return Ok(serde_json::from_str(json).ok());
            }
        }
    }
}

/// The folder of an installed runtime. That of a conda environment needs the libraries beside it.
fn installation(home: &Path) -> PathBuf {
    home.parent().filter(|parent| parent.ends_with("lib")).unwrap_or(home).to_owned()
}

fn java(sandbox: &Sandbox, harness: &Path, mut readable: Vec<PathBuf>) -> Option<Command> {
    // What is on PATH may be a script that chooses a JDK.
    let ask =
        Command::new(find_program("javac")?).args(["-J-XshowSettings:properties", "-version"]);
    let settings = ask.time_limit(START_LIMIT).run().ok()?.text();
    let home = settings.lines().find_map(|line| line.trim().strip_prefix("java.home = "))?;
    readable.push(installation(Path::new(home)));
    // Distributions keep the JDK's configuration there.
    let configuration = fs::read_dir("/etc").into_iter().flatten().flatten().filter(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.starts_with("java") || name == "crypto-policies"
    });
    readable.extend(configuration.map(|entry| entry.path()));
    // The harness reads in these whether a stream is closed.
    let packages = ["java.io", "java.net", "java.nio.file", "java.util", "java.util.zip"];
    let packages = packages.into_iter().chain([
        "java.nio.channels",
        "java.util.jar",
        "sun.nio.ch",
        "sun.nio.cs",
    ]);
    let command = sandbox
        .command(&Path::new(home).join("bin/java"), &readable, &[])
        .args(["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"])
        .args(["-XX:-OmitStackTraceInFastThrow", "-Djava.awt.headless=true"])
        .args([format!("-Djava.io.tmpdir={SCRATCH}/tmp"), format!("-Duser.home={SCRATCH}")])
        .args(packages.map(|name| format!("--add-opens=java.base/{name}=ALL-UNNAMED")));
    Some(command.arg("-cp").arg(harness).arg("Harness"))
}

fn dotnet(sandbox: &Sandbox, harness: &Path, mut readable: Vec<PathBuf>) -> Option<Command> {
    let home = restitch_validate::dotnet_home()?;
    let frameworks = ["Microsoft.NETCore.App", "Microsoft.AspNetCore.App"].into_iter();
    let installed = frameworks.filter(|name| home.join("shared").join(name).is_dir());
    let frameworks: Vec<_> =
        installed.map(|name| serde_json::json!({"name": name, "version": "8.0.0"})).collect();
    let options = serde_json::json!({"rollForward": "LatestMajor", "frameworks": frameworks});
    let configuration = serde_json::json!({"runtimeOptions": options}).to_string();
    let assembly = harness.join(restitch_validate::ASSEMBLY);
    fs::write(assembly.with_extension("runtimeconfig.json"), configuration).ok()?;
    readable.push(installation(&home));
    let variables = [
        ("TMPDIR", &*format!("{SCRATCH}/tmp")),
        ("DOTNET_GCHeapHardLimit", "0x20000000"),
        ("DOTNET_gcConcurrent", "0"),
        ("DOTNET_EnableDiagnostics", "0"),
        ("DOTNET_EnableWriteXorExecute", "0"),
        ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"),
        ("DOTNET_SYSTEM_GLOBALIZATION_PREDEFINED_CULTURES_ONLY", "0"),
        // Else the harness could not read a file that the project holds open.
        ("DOTNET_SYSTEM_IO_DISABLEFILELOCKING", "1"),
    ];
    Some(sandbox.command(&home.join("dotnet"), &readable, &variables).arg(assembly))
}
