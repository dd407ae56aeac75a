//! Which of the programs that validation drives are installed.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use crate::files;
use crate::process::{Command, find_program};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tool {
    pub name: &'static str,
    pub purpose: &'static str,
    pub path: Option<PathBuf>,
    /// None if it is missing, or found but does not run.
    pub version: Option<String>,
    /// What to do if there is no version.
    pub advice: &'static str,
}

/// Name, version option, purpose and advice.
const KNOWN: [(&str, &str, &str, &str); 6] = [
    ("javac", "-version", "compiles Java", "install a JDK and put its bin folder on PATH"),
    (
        "mvn",
        "--version",
        "builds and tests Maven projects",
        "install Maven; projects that have an mvnw wrapper do without",
    ),
    (
        "gradle",
        "--version",
        "builds and tests Gradle projects",
        "install Gradle; projects that have a gradlew wrapper do without",
    ),
    ("dotnet", "--version", "builds and tests C#", "install the .NET SDK and put dotnet on PATH"),
    ("git", "--version", "reads revisions, and knows what is ignored", "install git"),
    ("bwrap", "--version", "confines what --prove runs", "install bubblewrap, on Linux"),
];

pub fn tools() -> Vec<Tool> {
    let inspect = |(name, option, purpose, advice)| {
        // Maven and Gradle take their JDK from there.
        let home = env::var_os("JAVA_HOME").filter(|it| name == "javac" && !it.is_empty());
        let advice = if home.is_some() { "point JAVA_HOME at a JDK" } else { advice };
        let in_home =
            home.map(|it| Path::new(&it).join(format!("bin/javac{}", env::consts::EXE_SUFFIX)));
        let path = in_home.or_else(|| find_program(name));
        let version = path.as_deref().and_then(|path| version_of(path, option));
        Tool { name, purpose, path, version, advice }
    };
    thread::scope(|scope| {
        let threads = KNOWN.map(|tool| scope.spawn(move || inspect(tool)));
        threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
    })
}

fn version_of(program: &Path, option: &str) -> Option<String> {
    // Away from the project, whose own settings could pick another version or run its code.
    let command = Command::new(program).arg(option).dir(std::env::temp_dir());
    let output =
        command.env("DOTNET_NOLOGO", "1").time_limit(Duration::from_secs(60)).run().ok()?;
    let text = crate::excerpt::without_colour(&output.text());
    let word = text.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    word.filter(|_| output.success()).map(|word| word.trim_end_matches('!').to_owned())
}

/// The `global.json` in or above `folder`, and the SDK that it asks for, if no installed one will do.
pub fn unmet_sdk(folder: &Path) -> Option<(PathBuf, String)> {
    let path = folder.ancestors().map(|it| it.join("global.json")).find(|it| it.is_file())?;
    let (_, text) = restitch_core::Encoding::decode(&fs::read(&path).ok()?).ok()?;
    let settings: serde_json::Value = serde_json::from_str(&text).ok()?;
    let (wanted, policy) =
        (settings["sdk"]["version"].as_str()?, settings["sdk"]["rollForward"].as_str());
    let listing = Command::new(find_program("dotnet")?).arg("--list-sdks").run().ok()?.stdout;
    // How many of major, minor, feature band and patch may not differ.
    let fixed = match policy.unwrap_or("patch").to_lowercase().trim_start_matches("latest") {
        "major" => 0,
        "minor" => 1,
        "feature" => 2,
        "disable" => 4,
        _ => 3,
    };
    let parts = |version: &str| match version_numbers(Path::new(version))[..] {
        [major, minor, patch, ..] => [major, minor, patch / 100, patch % 100],
        _ => [0; 4],
    };
    let mut installed = listing.lines().filter_map(|line| line.split(' ').next()).map(parts);
    let suits = |it: [u32; 4]| it >= parts(wanted) && it[..fixed] == parts(wanted)[..fixed];
    (!installed.any(suits)).then(|| (path, wanted.to_owned()))
}

/// The newest installed SDK's C# compiler, and the framework to compile against.
pub(crate) struct DotnetSdk {
    home: PathBuf,
    pub(crate) compiler: PathBuf,
    pub(crate) references: Vec<PathBuf>,
    /// The framework's major version.
    pub(crate) runtime: u32,
}

impl DotnetSdk {
    pub(crate) fn find() -> Option<Self> {
        let listing = Command::new(find_program("dotnet")?).arg("--list-sdks").run().ok()?.stdout;
        let (version, folder) = listing.lines().last()?.trim().split_once(" [")?;
        let sdks = Path::new(folder.strip_suffix(']')?);
        // Some distributions ship no reference pack; the runtime's own assemblies serve too.
        let home = sdks.parent()?;
        let pack = newest(&home.join("packs/Microsoft.NETCore.App.Ref"));
        let framework = pack.or_else(|| newest(&home.join("shared/Microsoft.NETCore.App")))?;
        let mut references = files::find(&framework, &["dll"]);
        references.retain(|path| !files::relative(path, &framework).starts_with("analyzers"));
        Some(Self {
            home: home.to_owned(),
            compiler: sdks.join(version).join("Roslyn/bincore/csc.dll"),
            references,
            runtime: *version_numbers(&framework).first()?,
        })
    }

    /// As a project file names it.
    pub(crate) fn framework(&self) -> String {
        format!("net{}.0", self.runtime)
    }
}

/// The folder that holds `dotnet` and its runtimes.
pub fn dotnet_home() -> Option<PathBuf> {
    DotnetSdk::find().map(|sdk| sdk.home)
}

fn newest(folder: &Path) -> Option<PathBuf> {
    let versions = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    versions.max_by_key(|path| version_numbers(path))
}

fn version_numbers(folder: &Path) -> Vec<u32> {
    files::name_of(folder).split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}
