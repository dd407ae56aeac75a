use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::WalkBuilder;
use rayon::prelude::*;
use restitch_core::{Language, SourceError, SourceFile};
use restitch_engine::Snapshot;

use crate::layout::{UNITY_VERSION, files_ending};
use crate::settings::as_declared;
use crate::{Exclude, LINK, Layout, empty_snapshot, relative_path};

/// Leaves out what git ignores, hidden folders and build output, unless the user named them.
pub fn read_folder(layout: &Layout, exclude: &Exclude) -> Snapshot {
    let mut snapshot = empty_snapshot(layout, exclude);
    let mut paths = BTreeSet::new();
    let starts: BTreeSet<_> = layout.projects().iter().chain(layout.selected()).collect();
    for start in starts {
        for entry in walk(start, layout, exclude) {
            match entry {
                Ok(entry) if is_source(entry.path()) || leads_away(&entry, layout) => {
                    paths.insert(entry.into_path());
                }
                Ok(_) => {}
                Err(error) => add_unwalked(&mut snapshot, layout, &error),
            }
        }
    }
    paths.retain(|path| !exclude.matches(path, !is_source(path)));
    let read = |path: PathBuf| {
        let name = relative_path(layout.root(), &path);
        let source = read_source(&name, &path).map(|it| Arc::new(as_declared(it, layout.root())));
        (name, source)
    };
    for (name, source) in paths.into_par_iter().map(read).collect::<Vec<_>>() {
        snapshot.add(name, source);
    }
    snapshot
}

fn add_unwalked(snapshot: &mut Snapshot, layout: &Layout, error: &ignore::Error) {
    match (error, error.io_error()) {
        (ignore::Error::WithPath { path, .. }, Some(cause)) => {
            let reason = format!("it cannot be read: {}", cause.kind());
            snapshot.add(relative_path(layout.root(), path), Err(reason));
        }
        (ignore::Error::WithDepth { err, .. }, _) => add_unwalked(snapshot, layout, err),
        // A bad line in a `.gitignore`, which git passes over too.
        _ => {}
    }
}

pub(crate) fn walk(start: &Path, layout: &Layout, exclude: &Exclude) -> ignore::Walk {
    let exclude = exclude.clone();
    let mut builder = WalkBuilder::new(start);
    // One person's global rules must not make their findings differ from those of CI.
    builder.ignore(false).git_global(false).require_git(layout.repository().is_some());
    builder.parents(layout.repository().is_some());
    builder.filter_entry(move |entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        !(is_folder && (exclude.matches(entry.path(), true) || is_build_output(entry.path())))
    });
    builder.build()
}

fn is_source(path: &Path) -> bool {
    Language::of_path(&path.to_string_lossy()).is_some() && !path.is_dir()
}

/// Whether it is a link to a folder that is not read under its own name.
fn leads_away(entry: &ignore::DirEntry, layout: &Layout) -> bool {
    let is_read = |target: &Path| {
        layout.projects().iter().any(|it| target.starts_with(it) || it.starts_with(target))
    };
    entry.path_is_symlink()
        && !is_build_output(entry.path())
        && dunce::canonicalize(entry.path()).is_ok_and(|to| to.is_dir() && !is_read(&to))
}

/// A package may be called `build` or `target`, so the name counts only beside a build file.
fn is_build_output(folder: &Path) -> bool {
    let builds: &[&str] = match folder.file_name().and_then(|name| name.to_str()) {
        Some("node_modules") => return true,
        Some("Library" | "Temp") => return folder.with_file_name(UNITY_VERSION).is_file(),
        Some("target") => &["pom.xml"],
        Some("build") => &[".gradle", ".gradle.kts"],
        Some("bin" | "obj") => &[".csproj"],
        _ => return false,
    };
    folder.parent().is_some_and(|parent| !files_ending(parent, builds).is_empty())
}

fn read_source(name: &str, path: &Path) -> Result<SourceFile, String> {
    let unreadable = |error: std::io::Error| format!("it cannot be read: {}", error.kind());
    let metadata = fs::symlink_metadata(path).map_err(unreadable)?;
    if metadata.is_symlink() {
        return Err(LINK.to_owned());
    } else if !metadata.is_file() {
        return Err("it is not a regular file".to_owned());
    } else if name.contains(char::REPLACEMENT_CHARACTER) {
        return Err("its name is not UTF-8".to_owned());
    } else if metadata.len() > SourceFile::MAX_BYTES {
        return Err(SourceError::TooLarge(metadata.len()).to_string());
    }
    SourceFile::decode(name, &fs::read(path).map_err(unreadable)?).map_err(|e| e.to_string())
}
