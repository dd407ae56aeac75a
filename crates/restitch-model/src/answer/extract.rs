//! Finding the code among a model's words.

use restitch_core::Language;
use restitch_syntax::{TokenKind, tokens};

use crate::Task;
use crate::prompt::{END_BUG, FALSE_FINDING, START_BUG};
use crate::text::{DECORATION, abridge};

/// Local reasoning models put their thoughts into the answer itself.
pub(crate) fn without_reasoning(text: &str) -> &str {
    match text.split_once("</think>") {
        Some((_, answer)) => answer,
        None if text.trim_start().starts_with("<think>") => "",
        None => text,
    }
}

/// The reason after the agreed words, if they start a line.
pub(super) fn objection(text: &str) -> Option<String> {
    text.match_indices(FALSE_FINDING).find_map(|(at, words)| {
        let before = text[..at].rsplit('\n').next().unwrap_or_default();
        let reason = text[at + words.len()..]
            .trim_start_matches(|c| c != ' ' && (c == ':' || DECORATION.contains(&c)));
        let reason = reason.split("```").next().unwrap_or_default();
        before.trim_matches(DECORATION).is_empty().then(|| abridge(reason, 400))
    })
}

/// The ways to take `text` as code, likeliest first. Each is a list of blocks.
pub(super) fn readings(task: &Task, stem: &str, text: &str) -> Vec<Vec<String>> {
    let language = task.file.language();
    let text = text.replace("\r\n", "\n").replace(START_BUG, "").replace(END_BUG, "");
    let fenced = fenced_blocks(&text);
    let mut readings = Vec::new();
    let bare = bare_method(task, &text);
    // A model may ignore the stem and start the method anew.
    let starts_anew = bare.is_some_and(|(_, start)| !text[..start].contains(['{', '}', ';']));
    if !stem.is_empty() && !starts_anew {
        let continued = format!("{stem}{text}");
        readings.extend(balanced(language, &continued).map(|method| vec![method.to_owned()]));
    }
    if !fenced.is_empty() {
        readings.push(fenced);
    } else if let Some((first, start)) = bare {
        let last = text.rfind(['}', ';']).map_or(text.len(), |last| last + 1).max(start);
        readings.push(vec![text[first..last].to_owned()]);
        readings.extend(
            balanced(language, &text[start..])
                .map(|method| vec![text[first..start].to_owned(), method.to_owned()]),
        );
    } else if text.trim_end().ends_with(['}', ';']) {
        readings.push(vec![text]);
    }
    readings
}

/// The last block may lack its closing fence.
fn fenced_blocks(text: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        let line = line.trim_start();
        let fence = &line[..line.len() - line.trim_start_matches(['`', '~']).len()];
        if fence.len() >= 3 {
            let code = lines.by_ref().take_while(|line| !line.trim_start().starts_with(fence));
            blocks.push(code.collect::<Vec<_>>().join("\n"));
        }
    }
    blocks
}

/// Where the code starts, and where the line that declares the buggy method does.
fn bare_method(task: &Task, text: &str) -> Option<(usize, usize)> {
    let (file, language) = (&task.file, task.file.language());
    let name = file[task.target.method?].name_range;
    let declared = tokens(language, file.source.slice(task.target.range));
    let at = declared
        .iter()
        .position(|token| token.range.start + task.target.range.start == name.start)?;
    let word = |at: usize| &file.source.slice(task.target.range)[declared[at].range.as_usize()];
    let declaration: Vec<&str> =
        (at.saturating_sub(1)..declared.len().min(at + 2)).map(word).collect();

    let (mut first, mut start) = (0, 0);
    for line in text.split_inclusive('\n') {
        let words = restitch_knowledge::code_words(language, line);
        if !line.contains('`') && words.windows(declaration.len()).any(|run| run == declaration) {
            return Some((first, start));
        }
        start += line.len();
        let line = line.trim();
        let is_code = line.is_empty()
            || line.ends_with([';', '{', '}', ')', ']', ',', '/'])
            || line.starts_with(['@', '/', '*'])
            || words
                .iter()
                .take(3)
                .any(|word| matches!(*word, "class" | "namespace" | "if" | "else" | "try"));
        if !is_code {
            first = start;
        }
    }
    None
}

/// `text` up to the brace that closes its first block, since a completion runs on past the method.
fn balanced(language: Language, text: &str) -> Option<&str> {
    let (mut braces, mut parentheses) = (0, 0);
    for token in
        tokens(language, text).into_iter().filter(|token| token.kind == TokenKind::Punctuation)
    {
        let word = &text[token.range.as_usize()];
        braces += i32::from(word == "{") - i32::from(word == "}");
        parentheses += i32::from(word == "(") - i32::from(word == ")");
        if matches!(word, "}" | ";") && braces == 0 && parentheses == 0 {
            return Some(&text[..token.range.end as usize]);
        }
    }
    None
}
