/// "1 file", "2 files", "2 patches"
pub fn count(number: usize, noun: &str) -> String {
    let plural = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { plural })
}

const MAX_QUOTED_CHARS: usize = 60;

/// Source text on one line and in backticks, shortened if it is long.
pub fn quote(code: &str) -> String {
    let line = code.split_whitespace().collect::<Vec<_>>().join(" ").replace(" .", ".");
    match line.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("`{}...`", &line[..end]),
        None => format!("`{line}`"),
    }
}
