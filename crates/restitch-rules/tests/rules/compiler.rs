//! A compiler that stays running, so that a small program costs milliseconds.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use restitch_core::Language;
use restitch_testkit::TempDir;

pub(crate) struct Compiler {
    language: Language,
    process: Child,
    answers: BufReader<ChildStdout>,
    folder: TempDir,
}

impl Compiler {
    pub(crate) fn start(language: Language) -> Self {
        let folder = restitch_testkit::copy_of("crates/restitch-rules/tests/compilers");
        let mut command = match language {
            Language::Java => javac(),
            Language::CSharp => roslyn(folder.path()),
        };
        command.current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        Self { language, answers: BufReader::new(process.stdout.take().unwrap()), process, folder }
    }

    pub(crate) fn first_error(&mut self, texts: &[String], version: Option<u8>) -> Option<String> {
        let mut request = version.map(|it| it.to_string()).unwrap_or_default();
        for (number, text) in texts.iter().enumerate() {
            let name = format!("Case{number}.{}", self.language.extension());
            fs::write(self.folder.path().join(&name), text).unwrap();
            request += &format!("\t{name}");
        }
        writeln!(self.process.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut answer = String::new();
        assert_ne!(self.answers.read_line(&mut answer).unwrap(), 0, "the compiler has ended");
        Some(answer.trim().to_owned()).filter(|error| !error.is_empty())
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        // This closes its input.
        self.process.wait().ok();
    }
}

fn javac() -> Command {
    let mut command = Command::new("java");
    command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "Compile.java"]);
    command
}

/// Builds the driver in `folder`, against the SDK's own compiler.
fn roslyn(folder: &Path) -> Command {
    let tools = newest("--list-sdks", "").join("Roslyn/bincore");
    let runtime = fs::read_dir(newest("--list-runtimes", "Microsoft.NETCore.App ")).unwrap();
    let mut references: Vec<_> = runtime.map(|entry| entry.unwrap().path()).collect();
    references.retain(|path| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("System.") && name.ends_with(".dll") && !name.contains("Native")
    });
    for name in ["Microsoft.CodeAnalysis.dll", "Microsoft.CodeAnalysis.CSharp.dll"] {
        fs::copy(tools.join(name), folder.join(name)).unwrap();
        references.push(name.into());
    }
    fs::copy(tools.join("csc.runtimeconfig.json"), folder.join("Compile.runtimeconfig.json"))
        .unwrap();
    let mut build = Command::new("dotnet");
    build.arg(tools.join("csc.dll")).args(["-nologo", "-out:Compile.dll", "Compile.cs"]);
    build.args(references.iter().map(|path| format!("-r:{}", path.display())));
    let built = build.current_dir(folder).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stdout));
    let mut command = Command::new("dotnet");
    command.arg("Compile.dll").env("DOTNET_TieredPGO", "0");
    command
}

/// The folder of the last `PREFIX VERSION [FOLDER]` that `dotnet` lists.
fn newest(option: &str, prefix: &str) -> PathBuf {
    let listing = String::from_utf8(Command::new("dotnet").arg(option).output().unwrap().stdout);
    let listing = listing.unwrap();
    let last = listing.lines().filter_map(|line| line.strip_prefix(prefix)).next_back().unwrap();
    let (version, folder) = last.trim().trim_end_matches(']').split_once(" [").unwrap();
    Path::new(folder).join(version)
}
