//! `file:` URIs.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// With links resolved, as the project's paths are. The file itself need not exist yet.
pub(crate) fn to_path(uri: &str) -> Option<PathBuf> {
    let path = PathBuf::from(decode(uri, cfg!(windows))?);
    let in_folder = || Some(dunce::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    dunce::canonicalize(&path).ok().or_else(in_folder)
}

pub(crate) fn of_path(path: &Path) -> String {
    encode(&path.to_string_lossy(), cfg!(windows))
}

fn decode(uri: &str, on_windows: bool) -> Option<String> {
    let rest = percent_decode_str(uri.strip_prefix("file:")?).decode_utf8().ok()?;
    let local = rest.strip_prefix("//localhost/").or_else(|| rest.strip_prefix("///"));
    match (local.or(rest.strip_prefix('/').filter(|it| !it.starts_with('/'))), on_windows) {
        (Some(path), true) => Some(path.to_owned()),
        (Some(path), false) => Some(format!("/{path}")),
        // A share, as `//server/folder`.
        (None, _) => on_windows.then(|| rest.to_string()),
    }
}

fn encode(path: &str, on_windows: bool) -> String {
    let path = if on_windows { path.replace('\\', "/") } else { path.to_owned() };
    let start = match path.as_bytes() {
        [b'/', b'/', ..] => "file:",
        [b'/', ..] => "file://",
        _ => "file:///",
    };
    format!("{start}{}", utf8_percent_encode(&path, ESCAPED))
}

#[test]
fn paths_survive_on_each_platform() {
    let rows = [
        ("/a b/é#.cs", "file:///a%20b/%C3%A9%23.cs", false),
        ("C:/a/B.cs", "file:///C%3A/a/B.cs", true),
        ("//server/a/B.cs", "file://server/a/B.cs", true),
    ];
    for (path, uri, on_windows) in rows {
        assert_eq!(encode(path, on_windows), uri);
        assert_eq!(decode(uri, on_windows).as_deref(), Some(path));
    }
    assert_eq!(decode("file:/a/B.cs", false).as_deref(), Some("/a/B.cs"));
    assert_eq!(decode("file://server/B.cs", false), None);
    assert_eq!(decode("untitled:B.cs", false), None);
}
