//! Sources without a build file, handed straight to `javac` or to the SDK's C# compiler.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{env, fs, io};

use restitch_core::Language;

use super::{Step, Steps, describe, dotnet, installed, jvm_system};
use crate::process::Command;
use crate::scratch::Layout;
use crate::tools::DotnetSdk;
use crate::{compiled, files};

/// What the C# compiler makes of loose sources.
pub const ASSEMBLY: &str = "loose.dll";

const IMPLICIT_USINGS: &str = "global using System;
global using System.Collections.Generic;
global using System.IO;
global using System.Linq;
global using System.Net.Http;
global using System.Threading;
global using System.Threading.Tasks;
";

pub(super) fn java(layout: &Layout, changed: Vec<PathBuf>) -> Steps {
    Loose::whole(layout, Language::Java, changed)
}

pub(super) fn csharp(layout: &Layout, changed: Vec<PathBuf>) -> Steps {
    Loose::whole(layout, Language::CSharp, changed)
}

#[derive(Clone)]
struct Loose {
    layout: Layout,
    language: Language,
    changed: Vec<PathBuf>,
    /// Compiles only the files directly in this folder, where the whole does not compile.
    folder: Option<PathBuf>,
    implicit_usings: bool,
    /// Top-level statements compile only into a program.
    program: bool,
}

impl Loose {
    fn whole(layout: &Layout, language: Language, changed: Vec<PathBuf>) -> Steps {
        if changed.is_empty() {
            return Vec::new();
        }
        let layout = layout.clone();
        let step = Self {
            layout,
            language,
            changed,
            folder: None,
            implicit_usings: false,
            program: false,
        };
        vec![Rc::new(step)]
    }

    /// Listed for each build, as a patch may add or delete files.
    fn sources(&self) -> BTreeSet<PathBuf> {
        let extension = if self.language == Language::Java { "java" } else { "cs" };
        let mut found = match &self.folder {
            Some(folder) => files::children(folder, &[extension]),
            None => files::find(&self.layout.root, &[extension]),
        };
        let mut loose_folders = BTreeMap::new();
        found.retain(|file| {
            let folder = files::folder_of(file).to_owned();
            let is_loose = *loose_folders.entry(folder).or_insert_with(|| match self.language {
                Language::Java => jvm_system(&self.layout, file).is_none(),
                Language::CSharp => !dotnet::has_build_file(&self.layout, file),
            });
            is_loose && !file.ends_with("module-info.java")
        });
        found.into_iter().chain(self.changed.iter().filter(|file| file.exists()).cloned()).collect()
    }
}

/// `roots` are searched for further sources.
pub(crate) fn javac(
    sources: BTreeSet<PathBuf>,
    roots: BTreeSet<PathBuf>,
    libraries: Vec<PathBuf>,
    output: &Path,
) -> io::Result<Command> {
    let is_utf8 = |file| fs::read(file).is_ok_and(|bytes| str::from_utf8(&bytes).is_ok());
    let encoding = if sources.iter().all(is_utf8) { "UTF-8" } else { "ISO-8859-1" };
    // What other processors write is compiled already. Lombok changes the classes themselves.
    let lombok = libraries.iter().find(|jar| {
        let name = files::name_of(jar);
        name.strip_prefix("lombok").is_some_and(|rest| rest == ".jar" || rest.starts_with("-1."))
    });
    let mut arguments = match lombok {
        Some(jar) => vec!["-processorpath".into(), search_path([jar.clone()], output)?],
        None => vec!["-proc:none".into()],
    };
    let [roots, libraries] = [Vec::from_iter(roots), libraries]
        .map(|paths| search_path(paths.into_iter().chain([output.to_owned()]), output));
    arguments.extend(["-sourcepath".into(), roots?, "-classpath".into(), libraries?]);
    arguments.extend(sources.into_iter().map(PathBuf::into_os_string));
    let quoted = arguments.iter().map(|argument| {
        let text = argument.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        format!("\"{}\"", text.replace('\n', "\\n").replace('\r', "\\r"))
    });
    // The optimising JIT compiler costs more than it gains in a run this short.
    let command = installed("javac")
        .args(["-J-XX:TieredStopAtLevel=1", "-J-Duser.language=en", "-nowarn"])
        .args(["-encoding", encoding, "-d"]);
    Ok(command.arg(output).arg(argument_file(output, quoted)?))
}

/// Writes [`ASSEMBLY`] into `output`.
pub(crate) fn csc(
    sources: BTreeSet<PathBuf>,
    is_program: bool,
    output: &Path,
) -> io::Result<Command> {
    let sdk = DotnetSdk::find().ok_or_else(|| {
        io::Error::other("no .NET SDK was found: install one, or put `dotnet` on PATH")
    })?;
    let references = sdk.references.iter().map(|path| format!("-r:\"{}\"", path.display()));
    let sources = sources.into_iter().map(|path| match fits_response_file(&path) {
        true => Ok(path),
        false => alias(&path, output),
    });
    let sources = sources.collect::<io::Result<Vec<_>>>()?;
    let sources = sources.iter().map(|path| format!("\"{}\"", path.display()));
    let versions = (5..=sdk.runtime).map(|version| format!(";NET{version}_0_OR_GREATER"));
    let command = installed("dotnet")
        .arg(&sdk.compiler)
        .args([
            "-nologo",
            "-noconfig",
            "-warn:0",
            "-unsafe",
            "-preferreduilang:en",
            "-debug:portable",
        ])
        .arg(format!("-define:DEBUG;TRACE;NET;NETCOREAPP{}", versions.collect::<String>()))
        .arg(if is_program { "-target:exe" } else { "-target:library" })
        .arg(format!("-out:{}", output.join(ASSEMBLY).display()));
    Ok(command.arg(argument_file(output, references.chain(sources))?))
}

impl Step for Loose {
    fn name(&self) -> String {
        let compiler = if self.language == Language::Java { "javac" } else { "csc" };
        let extent = match &self.folder {
            Some(folder) => format!("the files directly in {}", describe(&self.layout, [folder])),
            None => "the loose sources".to_owned(),
        };
        let program = if self.program { " as a program" } else { "" };
        let usings = if self.implicit_usings { " and implicit usings" } else { "" };
        format!("{extent}{program} with {compiler}{usings}")
    }

    fn covers(&self, file: &Path) -> bool {
        self.changed.iter().any(|changed| changed == file)
    }

    fn build(&self) -> io::Result<Command> {
        let output = self.layout.work.join("loose");
        if output.exists() {
            fs::remove_dir_all(&output)?;
        }
        fs::create_dir(&output)?;
        self.export(&output)
    }

    fn export(&self, output: &Path) -> io::Result<Command> {
        let mut sources = self.sources();
        let command = match self.language {
            Language::Java => {
                let roots = self.changed.iter().filter_map(|file| source_root(file)).collect();
                javac(sources, roots, self.libraries(), output)?
            }
            Language::CSharp => {
                if self.implicit_usings {
                    fs::write(output.join("Usings.cs"), IMPLICIT_USINGS)?;
                    sources.insert(output.join("Usings.cs"));
                }
                csc(sources, self.program, output)?
            }
        };
        Ok(command.dir(&self.layout.root))
    }

    fn libraries(&self) -> Vec<PathBuf> {
        match self.language {
            Language::Java => files::find(&self.layout.root, &["jar"]),
            Language::CSharp => Vec::new(),
        }
    }

    fn fallbacks(&self, output: &str) -> Steps {
        let names_are_missing = ["CS0246", "CS0103", "CS1061"].iter().any(|id| output.contains(id));
        if !self.program && output.contains("CS8805") {
            return vec![Rc::new(Self { program: true, ..self.clone() })];
        }
        if !self.implicit_usings && names_are_missing {
            return vec![Rc::new(Self { implicit_usings: true, ..self.clone() })];
        }
        if self.folder.is_some() || !output.contains("error") {
            return Vec::new();
        }
        let folders: BTreeSet<_> = self.changed.iter().map(|file| files::folder_of(file)).collect();
        let step = |folder: &Path| {
            let changed = self.changed.iter().filter(|file| file.parent() == Some(folder));
            let (changed, folder) = (changed.cloned().collect(), Some(folder.to_owned()));
            Rc::new(Self { changed, folder, program: false, ..self.clone() }) as _
        };
        folders.into_iter().map(step).collect()
    }

    fn caveats(&self, _output: &str) -> Vec<String> {
        let note = "callers in other folders were not compiled: the sources do not all compile \
                    together untouched";
        self.folder.iter().map(|_| note.to_owned()).collect()
    }

    fn lists_sources(&self) -> bool {
        true
    }
}

/// The folder from which a Java file's package leads to it.
fn source_root(file: &Path) -> Option<PathBuf> {
    let package = compiled::package_folder(&files::text(file));
    let folder = files::folder_of(file);
    let root = folder.ancestors().nth(package.components().count())?;
    folder.ends_with(&package).then(|| root.to_owned())
}

/// The compiler takes these for quotes, separators and wildcards, and has no escape for them.
fn fits_response_file(path: &Path) -> bool {
    !path.to_string_lossy().contains(['"', ',', ';', '*', '?', '\n', '\r'])
}

fn search_path(paths: impl IntoIterator<Item = PathBuf>, output: &Path) -> io::Result<OsString> {
    let listable = |path: PathBuf| match env::join_paths([&path]) {
        Ok(_) => Ok(path),
        Err(_) => alias(&path, output),
    };
    let paths = paths.into_iter().map(listable).collect::<io::Result<Vec<_>>>()?;
    env::join_paths(paths).map_err(io::Error::other)
}

/// A link to `path` in `folder`, under a name that a compiler cannot misread.
fn alias(path: &Path, folder: &Path) -> io::Result<PathBuf> {
    let link = tempfile::tempdir_in(folder)?.keep().join(files::plain_name(path));
    files::symlink(path, &link, path.is_dir()).map(|()| link)
}

/// Spares the command line, whose length is limited.
fn argument_file(folder: &Path, lines: impl Iterator<Item = String>) -> io::Result<String> {
    let path = folder.join("arguments.txt");
    fs::write(&path, lines.collect::<Vec<_>>().join("\n"))?;
    Ok(format!("@{}", path.display()))
}
