//! Small file-system helpers.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use restitch_core::Encoding;
use restitch_core::limits::xml_nests_too_deep;
use walkdir::WalkDir;

/// The regular files under `folder` that have one of `extensions`, sorted, git's own aside.
pub(crate) fn find(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
        .flatten()
        .filter(|entry| entry.file_type().is_file() && has_extension(entry.path(), extensions))
        .map(walkdir::DirEntry::into_path)
        .collect()
}

/// The files directly in `folder` that have one of `extensions`, sorted.
pub(crate) fn children(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut found: Vec<_> =
        paths.filter(|path| has_extension(path, extensions) && path.is_file()).collect();
    found.sort();
    found
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted))
}

pub(crate) fn holds_any(folder: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| folder.join(name).exists())
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Its name, with `_` for each character that some tool reads as syntax.
pub(crate) fn plain_name(path: &Path) -> String {
    name_of(path).replace(|c: char| c.is_control() || "\"$%&'()*,:;<>?@\\`|".contains(c), "_")
}

/// `path` as seen from `folder`, with `/`.
pub(crate) fn relative(path: &Path, folder: &Path) -> String {
    let shared = path.components().zip(folder.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| "..".into());
    let down = path.components().skip(shared).map(|part| part.as_os_str().to_string_lossy());
    let parts: Vec<_> = up.chain(down).collect();
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
}

/// Resolves `.` and `..` without asking the disk.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            _ => normal.push(part),
        }
    }
    normal
}

/// A text file in any encoding; empty if it cannot be read.
pub(crate) fn text(path: &Path) -> String {
    let decoded = fs::read(path).ok().and_then(|bytes| Encoding::decode(&bytes).ok());
    decoded.map(|(_, text)| text).unwrap_or_default()
}

/// `None` if it is malformed, or too deep for the parser.
pub(crate) fn xml(text: &str) -> Option<roxmltree::Document<'_>> {
    (!xml_nests_too_deep(text)).then(|| roxmltree::Document::parse(text).ok())?
}

pub(crate) fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

/// Tells the files that a command wrote from those that were there before it.
pub(crate) struct Watch<'a> {
    folder: &'a Path,
    extensions: &'a [&'a str],
    before: HashMap<PathBuf, Option<SystemTime>>,
}

impl<'a> Watch<'a> {
    pub(crate) fn start(folder: &'a Path, extensions: &'a [&'a str]) -> Self {
        let stamp = |path: PathBuf| (path.clone(), modified(&path));
        Self {
            folder,
            extensions,
            before: find(folder, extensions).into_iter().map(stamp).collect(),
        }
    }

    /// Leaves out compiler output, where a report is only a test's copied fixture.
    pub(crate) fn reports(&self) -> Vec<PathBuf> {
        let is_copied = |path: &Path| {
            let path = format!("/{}", relative(path, self.folder));
            ["/test-classes/", "/target/classes/", "/build/resources/"]
                .iter()
                .any(|output| path.contains(output))
        };
        let mut found = find(self.folder, self.extensions);
        found.retain(|path| self.before.get(path) != Some(&modified(path)) && !is_copied(path));
        found
    }
}

pub(crate) fn is_executable(path: &Path) -> bool {
    let Ok(metadata) = fs::metadata(path) else { return false };
    #[cfg(unix)]
    if std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o111 == 0 {
        return false;
    }
    metadata.is_file()
}

/// A failure here shows in the write that follows.
pub(crate) fn make_writable(path: &Path) {
    let Ok(mut permissions) = fs::metadata(path).map(|metadata| metadata.permissions()) else {
        return;
    };
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        permissions.set_mode(permissions.mode() | 0o200);
    }
    #[cfg(not(unix))]
    permissions.set_readonly(false);
    let _ = fs::set_permissions(path, permissions);
}

#[cfg(unix)]
pub(crate) fn symlink(target: &Path, link: &Path, _is_folder: bool) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(windows)]
pub(crate) fn symlink(target: &Path, link: &Path, is_folder: bool) -> io::Result<()> {
    match is_folder {
        true => std::os::windows::fs::symlink_dir(target, link),
        false => std::os::windows::fs::symlink_file(target, link),
    }
}
