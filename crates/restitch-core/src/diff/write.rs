use std::ops::Range;

use super::{Change, byte_lines, changes};
use crate::{Encoding, SourceError, SourceFile};

const CONTEXT: usize = 3;

/// [`FileDiff::text`] under the file's own path, without labels.
pub fn unified(before: &SourceFile, after: &SourceFile) -> String {
    FileDiff::new(before.path(), before, after).text()
}

/// One file's part of a unified diff; empty if nothing differs.
///
/// It has no `diff --git` line: with one, `git apply` reads paths from the repository's root and
/// silently skips the rest; without, it reads them from the current folder, as `patch -p1` does.
pub struct FileDiff<'a> {
    path: &'a str,
    before: &'a SourceFile,
    after: &'a SourceFile,
    label: Option<&'a dyn Fn(Range<usize>) -> String>,
}

impl<'a> FileDiff<'a> {
    pub fn new(path: &'a str, before: &'a SourceFile, after: &'a SourceFile) -> Self {
        Self { path, before, after, label: None }
    }

    /// `label` gets the new lines, from 0, that a hunk changes, and gives the words after its `@@`.
    pub fn labelled(self, label: &'a dyn Fn(Range<usize>) -> String) -> Self {
        Self { label: Some(label), ..self }
    }

    /// In the file's own encoding, so that `git apply` takes it whatever that is.
    pub fn bytes(&self) -> Result<Vec<u8>, SourceError> {
        Ok(self.render(&self.before.encode()?, &self.after.encode()?))
    }

    /// For people and for JSON. It equals [`Self::bytes`] if the file is UTF-8.
    pub fn text(&self) -> String {
        let as_utf8 = |source: &SourceFile| match source.encoding() {
            Encoding::Utf8WithMark => format!("\u{FEFF}{}", source.text()),
            _ => source.text().to_owned(),
        };
        let diff = self.render(as_utf8(self.before).as_bytes(), as_utf8(self.after).as_bytes());
        String::from_utf8_lossy(&diff).into_owned()
    }

    fn render(&self, old: &[u8], new: &[u8]) -> Vec<u8> {
        let (old, new) = (byte_lines(old), byte_lines(new));
        let changes = changes(&old, &new);
        if changes.is_empty() {
            return Vec::new();
        }
        let (from, to) = (header_name("a", self.path), header_name("b", self.path));
        let mut out = format!("--- {from}\n+++ {to}\n").into_bytes();
        for hunk in changes.chunk_by(|a, b| b.old.start - a.old.end <= 2 * CONTEXT) {
            self.write_hunk(&mut out, hunk, &old, &new);
        }
        out
    }

    fn write_hunk(&self, out: &mut Vec<u8>, hunk: &[Change], old: &[&[u8]], new: &[&[u8]]) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let (above, below) =
            (first.old.start.min(CONTEXT), (old.len() - last.old.end).min(CONTEXT));
        let from = span(first.old.start - above..last.old.end + below);
        let to = span(first.new.start - above..last.new.end + below);
        let label = self.label.map(|label| label(first.new.start..last.new.end));
        let label = label.unwrap_or_default().replace(char::is_control, " ");
        out.extend(format!("@@ -{from} +{to} @@ {label}").trim_end().bytes().chain([b'\n']));

        let mut copied = first.old.start - above;
        for change in hunk {
            write_lines(out, b' ', &old[copied..change.old.start]);
            write_lines(out, b'-', &old[change.old.clone()]);
            write_lines(out, b'+', &new[change.new.clone()]);
            copied = change.old.end;
        }
        write_lines(out, b' ', &old[copied..copied + below]);
    }
}

fn span(lines: Range<usize>) -> String {
    format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len())
}

fn write_lines(out: &mut Vec<u8>, sign: u8, lines: &[&[u8]]) {
    for line in lines {
        out.push(sign);
        out.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            out.extend_from_slice(b"\n\\ No newline at end of file\n");
        }
    }
}

/// As git writes it: quoted if it must be, and ended by a tab if it holds a space.
fn header_name(side: &str, path: &str) -> String {
    let needs_escape = |c: char| c.is_ascii_control() || c == '"' || c == '\\';
    if !path.contains(needs_escape) {
        return format!("{side}/{path}{}", if path.contains(' ') { "\t" } else { "" });
    }
    let escape = |c: char| if needs_escape(c) { format!("\\{:03o}", c as u8) } else { c.into() };
    format!("\"{side}/{}\"", path.chars().map(escape).collect::<String>())
}
