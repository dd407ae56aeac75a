//! Source text as a prompt shows it.

use restitch_core::{Language, SourceFile, TextRange};

/// The Markdown that models put around agreed words.
pub(crate) const DECORATION: [char; 7] = [' ', '*', '`', '#', '_', '>', '-'];

/// About what a byte-pair tokenizer makes of code: a token for each hump of a name, each line
/// break with its indentation, and each pair of signs.
pub fn estimate_tokens(text: &str) -> usize {
    let (mut tokens, mut run, mut last) = (0, 0, ' ');
    for c in text.chars() {
        let continues = match c {
            ' ' | '\t' | '\r' => {
                last = ' ';
                continue;
            }
            _ if c.is_ascii_lowercase() => last.is_ascii_alphabetic() && run < 8,
            _ if c.is_ascii_uppercase() => last.is_ascii_uppercase() && run < 3,
            _ if c.is_ascii_punctuation() => last.is_ascii_punctuation() && run < 2,
            _ => false,
        };
        run = if continues { run + 1 } else { 1 };
        tokens += usize::from(!continues);
        last = c;
    }
    tokens
}

/// The text of `range` with `\n` for its line endings, moved left by its first line's indentation.
pub(crate) fn excerpt(source: &SourceFile, range: TextRange) -> String {
    outdent(source.slice(range), source.indent_at(range.start))
}

pub(crate) fn outdent(text: &str, indent: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = text.lines().map(|line| line.strip_prefix(indent).unwrap_or(line));
    lines.collect::<Vec<_>>().join("\n")
}

/// A stored method, whose first line may have lost its indentation, moved to the left margin.
pub(crate) fn tidy(method: &str) -> String {
    let method = method.trim();
    outdent(method, indentation(method.lines().last().unwrap_or_default()))
}

pub(crate) fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub(crate) fn prefix_lines(prefix: &str, text: &str) -> String {
    let lines = text.lines().map(|line| format!("{prefix}{line}").trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}

/// One line of at most `length` characters, and an ellipsis if there were more.
pub(crate) fn abridge(text: &str, length: usize) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(length) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}

/// A Markdown block whose fence the code cannot close.
pub(crate) fn fenced(language: Language, code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "{fence}{}\n{code}\n{fence}",
        if language == Language::Java { "java" } else { "csharp" }
    )
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
