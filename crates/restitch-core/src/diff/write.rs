use std::ops::Range;

use super::{Change, byte_lines, changed_lines, changes};
use crate::{EditError, Encoding, Fix, SourceError, SourceFile};

const CONTEXT: usize = 3;
/// The lines around the edits of a fix that are compared.
const MARGIN: u32 = 16;

/// [`FileDiff::text`] under the file's own path, without labels.
pub fn unified(before: &SourceFile, after: &SourceFile) -> String {
    FileDiff::new(before.path(), before, after).text()
}

/// [`FileDiff::text`] of `fix`, in time that grows with the lines near its edits and not with the file.
pub fn of_fix(path: &str, before: &SourceFile, fix: &Fix) -> Result<String, EditError> {
    let mut edits = fix.edits().iter().filter(|edit| edit.file == before.path());
    let Some(first) = edits.next() else { return Ok(String::new()) };
    let (start, end) = (first.range.start, edits.next_back().unwrap_or(first).range.end);
    let skipped = before.line_of(start).saturating_sub(MARGIN + 1);
    let (head, tail) =
        (before.line_range(skipped + 1), before.line_range(before.line_of(end) + MARGIN));
    let (from, to) = (head.map_or(0, |it| it.start), tail.map(|it| it.start));
    let (old, text) = (before.text(), fix.apply_within(before, from, to)?);
    let old = &old[from as usize..to.map_or(old.len(), |to| to as usize)];
    let mark =
        if from == 0 && before.encoding() == Encoding::Utf8WithMark { "\u{FEFF}" } else { "" };
    let [old, new] = [old, &text].map(|text| format!("{mark}{text}"));
    // Among like lines a change can slide to the end of the excerpt, and would lack its context.
    let has_context = |last: &Change| to.is_none() || last.old.end + CONTEXT <= old.lines().count();
    if before.has_lone_carriage_return()
        || !changed_lines(&old, &new).last().is_none_or(has_context)
    {
        return Ok(FileDiff::new(path, before, &fix.apply(before)?).text());
    }
    let diff = FileDiff { skipped: skipped as usize, ..FileDiff::new(path, before, before) };
    Ok(String::from_utf8_lossy(&diff.render(old.as_bytes(), new.as_bytes())).into_owned())
}

/// The part of a unified diff that creates a file.
pub fn creation(path: &str, text: &str) -> String {
    let lines = byte_lines(text.as_bytes());
    let (name, count) = (header_name("b", path), lines.len());
    let mut out = format!("--- /dev/null\n+++ {name}\n@@ -0,0 +1,{count} @@\n").into_bytes();
    write_lines(&mut out, b'+', &lines);
    String::from_utf8_lossy(&out).into_owned()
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
    /// The lines of the file above the text that is compared.
    skipped: usize,
}

impl<'a> FileDiff<'a> {
    pub fn new(path: &'a str, before: &'a SourceFile, after: &'a SourceFile) -> Self {
        Self { path, before, after, label: None, skipped: 0 }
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
        let from = self.span(first.old.start - above..last.old.end + below);
        let to = self.span(first.new.start - above..last.new.end + below);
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

    fn span(&self, lines: Range<usize>) -> String {
        format!("{},{}", self.skipped + lines.start + usize::from(!lines.is_empty()), lines.len())
    }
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
