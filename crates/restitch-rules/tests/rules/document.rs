//! Reads cases out of Markdown.

use std::ops::Range;

use restitch_core::LanguageLevel;

#[derive(Default)]
pub(crate) struct Case {
    pub(crate) title: String,
    pub(crate) line: usize,
    pub(crate) level: LanguageLevel,
    pub(crate) sources: Vec<Block>,
    pub(crate) afters: Vec<Block>,
    pub(crate) diff: Option<Block>,
}

/// A fenced block. `range` is where its text stands in the document.
pub(crate) struct Block {
    pub(crate) path: String,
    pub(crate) text: String,
    pub(crate) range: Range<usize>,
}

/// In a case file, each heading starts a case.
pub(crate) fn cases(document: &str) -> Result<Vec<Case>, String> {
    let mut cases = vec![Case::default()];
    for (line, part) in parts(document)? {
        match part {
            Part::Heading(title) => {
                cases.push(Case { title: title.to_owned(), line, ..Case::default() });
            }
            Part::Fence(words, range) => {
                let added = cases.last_mut().unwrap().add(&words, document, range);
                added.map_err(|problem| format!("line {line}: {problem}"))?;
            }
        }
    }
    cases.retain(|case| !case.sources.is_empty());
    Ok(cases)
}

/// On a page, each `before` block starts a case, and blocks that are neither it nor `after` are prose.
pub(crate) fn examples(document: &str) -> Result<Vec<Case>, String> {
    let mut cases: Vec<Case> = Vec::new();
    for (line, part) in parts(document)? {
        let Part::Fence(words, range) = part else { continue };
        if words.contains(&"before") {
            cases.push(Case { title: words[0].to_owned(), line, ..Case::default() });
        } else if !words.contains(&"after") {
            continue;
        }
        let case = cases.last_mut().ok_or(format!("line {line}: `after` comes before `before`"))?;
        case.add(&words, document, range).map_err(|problem| format!("line {line}: {problem}"))?;
    }
    Ok(cases)
}

impl Case {
    fn add(&mut self, words: &[&str], document: &str, range: Range<usize>) -> Result<(), String> {
        let (path, is_after) = (String::new(), words.contains(&"after"));
        let mut block = Block { path, text: document[range.clone()].to_owned(), range };
        let extension = match words.first().copied() {
            Some("java") => "java",
            Some("csharp") => "cs",
            Some("diff") if self.diff.is_none() && !self.sources.is_empty() => {
                self.diff = Some(block);
                return Ok(());
            }
            _ => return Err("expected `java`, `csharp`, or one `diff` after them".to_owned()),
        };
        block.path = format!("Case.{extension}");
        for &word in &words[1..] {
            let number = |text: &str| text.parse().map_err(|_| format!("`{word}` needs a number"));
            match word.split_once('=') {
                Some(("version", value)) => self.level.version = Some(number(value)?),
                Some(("runtime", value)) => self.level.runtime = Some(number(value)?),
                None if word == "nullable" => self.level.nullable = true,
                None if word == "checked" => self.level.checked = true,
                None if word == "before" || word == "after" => {}
                None if word.ends_with(extension) => block.path = word.to_owned(),
                _ => return Err(format!("unknown word `{word}` after the fence")),
            }
        }
        let is_known = self.sources.iter().any(|source| source.path == block.path);
        match (is_after, is_known) {
            (true, true) => self.afters.push(block),
            (false, false) => self.sources.push(block),
            (true, false) => return Err(format!("no source is named {}", block.path)),
            (false, true) => return Err(format!("two sources are named {}", block.path)),
        }
        Ok(())
    }
}

enum Part<'a> {
    Heading(&'a str),
    Fence(Vec<&'a str>, Range<usize>),
}

/// Each with its line.
fn parts(document: &str) -> Result<Vec<(usize, Part<'_>)>, String> {
    let (mut parts, mut open, mut offset) = (Vec::new(), None, 0);
    for (number, line) in (1..).zip(document.split_inclusive('\n')) {
        match (line.strip_prefix("```"), open) {
            (Some(info), None) => open = Some((number, info, offset + line.len())),
            (Some(_), Some((first, info, start))) => {
                parts.push((first, Part::Fence(info.split_whitespace().collect(), start..offset)));
                open = None;
            }
            (None, None) if line.starts_with('#') => {
                parts.push((number, Part::Heading(line.trim_start_matches('#').trim())));
            }
            (None, _) => {}
        }
        offset += line.len();
    }
    open.map_or(Ok(parts), |(line, ..)| Err(format!("line {line}: the fence is never closed")))
}
