use std::collections::HashSet;

use super::{byte_lines, edits_between};
use crate::{Edit, Encoding, SourceError, SourceFile};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PatchError {
    #[error("it holds no unified diff; write one with `git diff` or `diff -u`")]
    Empty,
    #[error("line {line}: {problem}")]
    Malformed { line: usize, problem: &'static str },
    #[error("the path `{0}` leaves the project")]
    Escapes(String),
    #[error("it patches {0} twice; join the two parts")]
    Repeated(String),
    #[error("the hunk at line {line} does not match {path}; make the diff against today's file")]
    Mismatch { path: String, line: usize },
    #[error("{0} cannot be stored after the patch: {1}")]
    Unstorable(String, SourceError),
}

/// One file's part of a diff. Paths are without `a/` and `b/`, and stay inside the project.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FilePatch {
    /// `None` if the patch creates the file.
    pub old_path: Option<String>,
    /// `None` if the patch deletes the file.
    pub new_path: Option<String>,
    hunks: Vec<Hunk>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Hunk {
    /// The line of its header in the diff.
    line: usize,
    /// The index of its first old line.
    start: usize,
    /// Each with its sign: a space, `-` or `+`.
    lines: Vec<(u8, Vec<u8>)>,
}

/// Reads a unified diff. Prose between files is passed over, as in a mailed commit, but nothing
/// that would change a file is: a miscounted hunk, a rename or a binary part is an error.
pub fn parse(diff: &[u8]) -> Result<Vec<FilePatch>, PatchError> {
    // PowerShell's `>` writes UTF-16.
    let decoded = matches!(diff, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0xEF, 0xBB, 0xBF, ..])
        .then(|| Encoding::decode(diff).ok())
        .flatten();
    let diff = decoded.as_ref().map_or(diff, |(_, text)| text.as_bytes());
    let mut reader = Reader { lines: byte_lines(diff), next: 0 };
    let (mut files, mut paths) = (Vec::new(), HashSet::new());
    while let Some(file) = reader.file()? {
        if !paths.insert(file.path().to_owned()) {
            return Err(PatchError::Repeated(file.path().to_owned()));
        }
        files.push(file);
    }
    if files.is_empty() { Err(PatchError::Empty) } else { Ok(files) }
}

impl FilePatch {
    pub fn path(&self) -> &str {
        self.new_path.as_deref().or(self.old_path.as_deref()).unwrap_or_default()
    }

    /// The smallest edits that do to `source` what the patch does.
    pub fn edits(&self, source: &SourceFile) -> Result<Vec<Edit>, PatchError> {
        Ok(edits_between(source, self.apply(source)?.text()))
    }

    /// Every old line must match, where the hunk says or in just one other place. A diff that
    /// travelled as text, and lost the file's line endings, mark or encoding, gets them back.
    pub fn apply(&self, source: &SourceFile) -> Result<SourceFile, PatchError> {
        let unstorable = |error| PatchError::Unstorable(source.path().to_owned(), error);
        let stored = source.encode().map_err(unstorable)?;
        let exact = self.splice(&byte_lines(&stored), |line| line, <[u8]>::to_vec);
        let bytes = exact.or_else(|_| {
            let ending = source.line_ending_at(0).as_bytes();
            let added = |line: &[u8]| {
                [bare(line), if line.ends_with(b"\n") { ending } else { b"" }].concat()
            };
            self.splice(&byte_lines(source.text().as_bytes()), bare, added)
        })?;
        let patched = source.with_text(Encoding::decode(&bytes).map_err(unstorable)?.1);
        patched.encode().map_err(unstorable)?;
        Ok(patched)
    }

    fn splice(
        &self,
        old: &[&[u8]],
        key: fn(&[u8]) -> &[u8],
        added: impl Fn(&[u8]) -> Vec<u8>,
    ) -> Result<Vec<u8>, PatchError> {
        let (mut out, mut copied) = (Vec::new(), 0);
        for hunk in &self.hunks {
            let mismatch = || PatchError::Mismatch { path: self.path().into(), line: hunk.line };
            let start = hunk.place(old, copied, key).ok_or_else(mismatch)?;
            out.extend(old[copied..start].concat());
            copied = start;
            for (sign, line) in &hunk.lines {
                match sign {
                    b'+' => out.extend(added(line)),
                    b' ' => out.extend_from_slice(old[copied]),
                    _ => {}
                }
                copied += usize::from(*sign != b'+');
            }
        }
        out.extend(old[copied..].concat());
        Ok(out)
    }
}

impl Hunk {
    fn place(&self, old: &[&[u8]], from: usize, key: fn(&[u8]) -> &[u8]) -> Option<usize> {
        let kept = self.lines.iter().filter(|(sign, _)| *sign != b'+');
        let wanted: Vec<_> = kept.map(|(_, line)| key(line)).collect();
        let fits = |at: &usize| {
            let lines = old.get(*at..at.saturating_add(wanted.len()));
            lines.is_some_and(|lines| lines.iter().map(|line| key(line)).eq(wanted.iter().copied()))
        };
        if self.start >= from && fits(&self.start) {
            return Some(self.start);
        }
        let mut places = (from..=old.len()).filter(fits);
        places.next().filter(|_| places.next().is_none())
    }
}

/// A line without its ending, or a byte order mark.
fn bare(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(line);
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

struct Reader<'a> {
    lines: Vec<&'a [u8]>,
    next: usize,
}

impl Reader<'_> {
    fn file(&mut self) -> Result<Option<FilePatch>, PatchError> {
        const UNSUPPORTED: [&str; 5] =
            ["rename from ", "copy from ", "old mode ", "GIT binary patch", "Binary files "];
        let mut announced = false;
        while !self.at_header() {
            let at_end = self.next == self.lines.len();
            if announced && (at_end || self.at("diff --git ")) {
                return Err(self.malformed("the file above has no hunks"));
            } else if at_end {
                return Ok(None);
            } else if self.at("@@ -") {
                return Err(self.malformed("a hunk without `---` and `+++` lines before it"));
            } else if UNSUPPORTED.iter().any(|start| self.at(start)) {
                return Err(self.malformed("renames, modes and binary files cannot be read"));
            }
            announced |= self.at("diff --git ");
            self.next += 1;
        }
        let (old_path, new_path) = (self.path()?, self.path()?);
        if old_path.is_none() && new_path.is_none() || !self.at("@@ -") {
            return Err(self.malformed("expected a file's name, then a hunk"));
        }
        let mut hunks = Vec::new();
        while self.at("@@ -") {
            hunks.push(self.hunk()?);
        }
        let signature = self.lines.get(self.next).is_some_and(|line| bare(line) == b"-- ");
        if (self.at("+") || self.at("-")) && !self.at_header() && !signature {
            return Err(self.malformed("the hunk has more lines than its header counts"));
        }
        Ok(Some(FilePatch { old_path, new_path, hunks }))
    }

    fn path(&mut self) -> Result<Option<String>, PatchError> {
        let name = &bare(self.lines[self.next])[4..];
        let name = match name.strip_prefix(b"\"") {
            Some(quoted) => unquote(quoted),
            None => name.split(|&byte| byte == b'\t').next().map(<[u8]>::to_vec),
        };
        let name = name.and_then(|name| String::from_utf8(name).ok());
        let name = name.ok_or_else(|| self.malformed("the path is badly quoted, or not UTF-8"))?;
        let Some((side, path)) = name.split_once('/') else {
            return Err(self.malformed("the path must start with `a/` or `b/`"));
        };
        self.next += 1;
        if name == "/dev/null" {
            return Ok(None);
        }
        let parts: Vec<_> = path.split('/').filter(|part| *part != ".").collect();
        let escapes = |part: &&str| part.is_empty() || part.split('\\').any(|part| part == "..");
        if side.is_empty() || parts.is_empty() || parts.iter().any(escapes) {
            return Err(PatchError::Escapes(name));
        }
        Ok(Some(parts.join("/")))
    }

    fn hunk(&mut self) -> Result<Hunk, PatchError> {
        let header = String::from_utf8_lossy(self.lines[self.next]);
        let Some([(start, mut old), (_, mut new)]) = spans(&header) else {
            return Err(self.malformed("expected `@@ -LINE,COUNT +LINE,COUNT @@`"));
        };
        self.next += 1;
        let start = start.saturating_sub(usize::from(old > 0));
        let mut hunk = Hunk { line: self.next, start, lines: Vec::new() };
        while old + new > 0 {
            let (sign, mut text) = match self.lines.get(self.next).copied() {
                // Editors and mail strip the space from an empty context line.
                Some(line @ (b"\n" | b"\r\n")) => (b' ', line.to_vec()),
                Some([sign @ (b' ' | b'-' | b'+'), text @ ..]) => (*sign, text.to_vec()),
                _ => return Err(self.malformed("the hunk has fewer lines than its header counts")),
            };
            let left = |count: usize, other: u8| count.checked_sub(usize::from(sign != other));
            (old, new) = left(old, b'+')
                .zip(left(new, b'-'))
                .ok_or_else(|| self.malformed("the hunk has more lines than its header counts"))?;
            self.next += 1;
            if self.at("\\") {
                text.pop();
                self.next += 1;
            } else if !text.ends_with(b"\n") {
                text.push(b'\n');
            }
            hunk.lines.push((sign, text));
        }
        Ok(hunk)
    }

    fn at(&self, start: &str) -> bool {
        self.lines.get(self.next).is_some_and(|line| line.starts_with(start.as_bytes()))
    }

    fn at_header(&self) -> bool {
        self.at("--- ") && self.lines.get(self.next + 1).is_some_and(|l| l.starts_with(b"+++ "))
    }

    fn malformed(&self, problem: &'static str) -> PatchError {
        PatchError::Malformed { line: (self.next + 1).min(self.lines.len()), problem }
    }
}

/// The first line and the count of each side of a hunk's header.
fn spans(header: &str) -> Option<[(usize, usize); 2]> {
    let (old, new) = header.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let number = |text: &str| Some(text.parse::<u32>().ok()? as usize);
    let span = |text: &str| {
        let (line, count) = text.split_once(',').unwrap_or((text, "1"));
        number(line).zip(number(count))
    };
    Some([span(old)?, span(new)?])
}

/// The C string that `text` holds up to its closing quote.
fn unquote(text: &[u8]) -> Option<Vec<u8>> {
    let (mut bytes, mut out) = (text.iter().copied(), Vec::new());
    loop {
        out.push(match bytes.next()? {
            b'"' => return Some(out),
            b'\\' => match bytes.next()? {
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                first @ b'0'..=b'3' => {
                    let digits = [first, bytes.next()?, bytes.next()?];
                    u8::from_str_radix(std::str::from_utf8(&digits).ok()?, 8).ok()?
                }
                plain @ (b'"' | b'\\') => plain,
                _ => return None,
            },
            byte => byte,
        });
    }
}
