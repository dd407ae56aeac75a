//! Markdown in which text from source, reports and models stays text.

/// Invisible, and enough to end a mention, a reference or an address. A backslash is not: the
/// services look for those after Markdown has removed it.
const BREAK: char = '\u{200B}';
const LONGEST_TEXT: usize = 1000;

/// One line of prose. What `text` has between backticks stays code.
pub(crate) fn text(text: &str) -> String {
    let line = one_line(text);
    let parts: Vec<_> = line.split('`').collect();
    let part = |(index, part): (usize, &&str)| match index % 2 {
        1 if index + 1 < parts.len() && !part.trim().is_empty() => code(part),
        1 => escape(&format!("`{part}{}", if index + 1 < parts.len() { "`" } else { "" })),
        // Two spans that touch would read as one.
        _ if part.is_empty() && index > 0 && index + 1 < parts.len() => BREAK.to_string(),
        _ => escape(part),
    };
    parts.iter().enumerate().map(part).collect()
}

pub(crate) fn code(text: &str) -> String {
    let text = without_azure_mentions(&one_line(text));
    let ticks = "`".repeat(longest_run(&text) + 1);
    let padding = if text.contains('`') || text.is_empty() { " " } else { "" };
    format!("{ticks}{padding}{text}{padding}{ticks}")
}

/// A fenced block of `lines`, which end with a line break and are kept exactly.
pub(crate) fn fenced(info: &str, lines: &str) -> String {
    let fence = "`".repeat((longest_run(lines) + 1).max(3));
    format!("{fence}{info}\n{lines}{fence}")
}

pub(crate) fn diff(diff: &str) -> String {
    let visible = |c: char| if is_unprintable(c) && c != '\n' { '\u{FFFD}' } else { c };
    let lines: String = diff.replace("\r\n", "\n").chars().map(visible).collect();
    fenced("diff", &without_azure_mentions(&lines))
}

/// For titles and commit messages, which are not Markdown but do mention people and close issues.
pub(crate) fn plain(text: &str, longest: usize) -> String {
    let line: String = one_line(text).chars().take(longest).collect();
    break_links(&line)
}

/// Control characters, and those that reorder the text around them.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control() && c != '\t' || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Azure DevOps stores a mention as `@<id>`, and is not known to spare code.
fn without_azure_mentions(text: &str) -> String {
    text.replace("@<", &format!("@{BREAK}<"))
}

fn one_line(text: &str) -> String {
    let visible = |c: char| if is_unprintable(c) { ' ' } else { c };
    let mut line: String = text.chars().take(LONGEST_TEXT).map(visible).collect();
    if text.chars().nth(LONGEST_TEXT).is_some() {
        line.push('…');
    }
    line
}

fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '{' | '}' | '#' | '|' | '~' | '$' => format!("\\{c}"),
        _ => c.to_string(),
    };
    break_links(text).chars().map(escape).collect()
}

fn break_links(text: &str) -> String {
    let mut broken = String::new();
    for (at, c) in text.char_indices() {
        broken.push(c);
        let next = text[at + c.len_utf8()..].chars().next().unwrap_or(' ');
        let links = match c {
            '@' => true,
            '#' | '!' | '%' | '&' | '$' | '~' => next.is_alphanumeric() || next == '"',
            ':' => next == '/',
            '.' => text[..at]
                .get(at.saturating_sub(3)..)
                .is_some_and(|it| it.eq_ignore_ascii_case("www")),
            _ => false,
        };
        broken.extend(links.then_some(BREAK));
    }
    broken
}

fn longest_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}
