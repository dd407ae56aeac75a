mod cases;
mod neutral_edits;
mod order;
mod pitfalls;
mod races;
mod rewrites;
mod verdicts;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use restitch_analysis::Library;
use restitch_core::{Edit, Finding, Fix, Generator, Safety, SourceFile};
use restitch_engine::{Engine, Snapshot};
use restitch_gates::Patch;

static LIBRARY: LazyLock<Arc<Library>> = LazyLock::new(|| Arc::new(Library::builtin()));

fn source(path: &str, text: &str) -> SourceFile {
    SourceFile::decode(path, text.as_bytes()).unwrap()
}

fn engine(files: &[(&str, &str)]) -> Engine {
    Engine::new(Snapshot::of(files.iter().map(|(path, text)| source(path, text))), LIBRARY.clone())
}

fn findings(engine: &Engine) -> Vec<Finding> {
    engine.findings(&|_| true)
}

/// The files of `folder` and its subfolders, sorted.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    entries.sort();
    entries.into_iter().flat_map(|it| if it.is_dir() { files_in(&it) } else { vec![it] }).collect()
}

/// A heading of a Markdown file, with its fenced blocks: the words after the fence, and the text.
struct Section {
    title: String,
    blocks: Vec<(String, String)>,
}

/// Those under `folder` whose file or heading holds the text of `CASE`, if that is set.
fn sections(folder: &str) -> Vec<Section> {
    let (root, mut all) = (Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), Vec::new());
    for path in files_in(&root).into_iter().filter(|it| it.extension().is_some_and(|it| it == "md"))
    {
        let (name, mut is_fenced) = (path.strip_prefix(&root).unwrap().display(), false);
        for line in fs::read_to_string(&path).unwrap().lines() {
            match (line.strip_prefix("```"), all.last_mut()) {
                (Some(words), Some(Section { blocks, .. })) => {
                    is_fenced = !is_fenced;
                    blocks.extend(is_fenced.then(|| (words.to_owned(), String::new())));
                }
                (None, Some(section)) if is_fenced => section
                    .blocks
                    .last_mut()
                    .unwrap()
                    .1
                    .extend([line.split("// expect:").next().unwrap_or(line), "\n"]),
                _ if line.starts_with('#') => {
                    all.push(Section { title: format!("{name} {line}"), blocks: Vec::new() })
                }
                _ => {}
            }
        }
    }
    all.retain(|it| it.title.contains(&std::env::var("CASE").unwrap_or_default()));
    all
}

impl Section {
    /// The sources among its blocks, by their paths.
    fn sources(&self) -> Vec<(String, &str)> {
        let path = |words: &str| {
            let words: Vec<_> = words.split_whitespace().collect();
            let extension = match *words.first()? {
                _ if words.contains(&"after") => return None,
                "java" => ".java",
                "csharp" => ".cs",
                _ => return None,
            };
            let named = words.iter().find(|it| it.ends_with(extension));
            Some(named.map_or(format!("Case{extension}"), |it| it.to_string()))
        };
        self.blocks.iter().filter_map(|it| Some((path(&it.0)?, it.1.as_str()))).collect()
    }

    fn engine(&self) -> Engine {
        engine(
            &self.sources().iter().map(|(path, text)| (path.as_str(), *text)).collect::<Vec<_>>(),
        )
    }
}

/// What `restitch verify --validate analysis` says: `pass`, `note: ...` or `fail: ...`.
fn verdict(engine: &Engine, edits: Vec<Edit>) -> String {
    let fix = Fix::new("", Safety::Review, Generator::User, edits).unwrap();
    let verification = restitch_gates::verify(engine, &Patch::new(engine, &fix).unwrap(), &[]);
    match verification.verdict {
        Err(rejection) => format!("fail: {rejection}"),
        Ok(_) if verification.removed.is_empty() => "fail: it ends no finding".to_owned(),
        Ok(notes) if notes.is_empty() => "pass".to_owned(),
        Ok(notes) => format!("note: {}", notes.join("; ")),
    }
}
