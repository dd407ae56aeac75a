//! The frames on one line of a trace.

use std::ops::Range;

use crate::Frame;
use crate::profile::head;

/// What .NET prints before a frame, in each of its languages.
const AT: [&str; 14] =
    ["at", "bei", "à", "en", "em", "in", "w", "v", "в", "konum:", "在", "於", "場所", "위치:"];
/// Between `.cs` and its number stands a word such as `:line` or ` içinde: satır`.
const MAX_LINE_WORD_BYTES: usize = 24;
/// How far from its parentheses the parts of a frame are sought.
const MAX_PART_BYTES: usize = 2048;

/// The first frame in `line`, and the text that it takes up.
pub(super) fn find(line: &str) -> Option<(Frame, Range<usize>)> {
    line.match_indices('(').find_map(|(open, _)| {
        let before = tail(&line[..open], MAX_PART_BYTES);
        let name = last_word(before.strip_suffix(' ').unwrap_or(before));
        name.contains(['.', ':']).then_some(())?;
        let after = head(&line[open + 1..], MAX_PART_BYTES);
        let (inside, after) = after.split_once(')')?;
        let lead = &before[..before.trim_end().len() - name.len()];
        let end = open + inside.len() + 2;
        let (frame, end) = match java(name, inside) {
            Some(frame) => (frame, end),
            None => dotnet(lead, name, after).map(|(frame, taken)| (frame, end + taken))?,
        };
        Some((frame, open - before.len() + lead.len()..end))
    })
}

fn tail(text: &str, bytes: usize) -> &str {
    (text.len().saturating_sub(bytes)..).find_map(|start| text.get(start..)).unwrap_or_default()
}

/// A space within `Map<K, V>` or `Run[A, B]` does not end the word.
fn last_word(text: &str) -> &str {
    let mut depth = 0_u32;
    let start = text.char_indices().rev().find(|&(_, character)| {
        depth += u32::from(matches!(character, '>' | ']'));
        depth = depth.saturating_sub(u32::from(matches!(character, '<' | '[')));
        depth == 0 && (character.is_whitespace() || matches!(character, '"' | '\'' | ','))
    });
    start.map_or(text, |(at, character)| &text[at + character.len_utf8()..])
}

/// `app//shop.Cart.total` with `Cart.java:12`.
fn java(name: &str, place: &str) -> Option<Frame> {
    let (file, line) = place.split_once(':').unwrap_or((place, ""));
    let is_source = [".java", ".kt", ".scala", ".groovy"].iter().any(|it| file.ends_with(it));
    let is_hidden =
        matches!(file, "Native Method" | "Unknown Source" | "SourceFile" | "<generated>");
    (is_source || is_hidden).then_some(())?;
    let (class, method) = name.rsplit_once('.')?;
    // A hidden class ends in its address, as in `Cart$$Lambda/0x1234`.
    let class = class.rsplit('/').find(|part| !part.starts_with(char::is_numeric))?;
    let line = line.trim().parse().ok().filter(|&line| line > 0);
    Some(Frame { file: is_source.then(|| file.to_owned()), line, ..Frame::java(class, method) })
}

/// The frame, and how much of `after` its place takes up.
fn dotnet(lead: &str, name: &str, after: &str) -> Option<(Frame, usize)> {
    let own = after.find(" at ").map_or(after, |next| &after[..next]);
    let later = place(own);
    // Test runners put the place first: `Cart.cs(12,0): at Shop.Cart.Total()`.
    let place = later.or_else(|| place(lead).filter(|_| lead.trim_end().ends_with("): at")));
    let mut words = lead.split_whitespace().rev();
    let follows_at = words.next().is_some_and(|word| AT.contains(&word));
    // With a type in between: `at async Task<int> Shop.Cart.Total()`.
    let is_enhanced = lead.trim_start().starts_with("at ");
    let is_name = name.starts_with(|first: char| first.is_alphabetic() || first == '_');
    let ends_there = own.trim().is_empty() || own.trim_start().starts_with(['+', '[', '<', '|']);
    (is_name && (place.is_some() || (follows_at || is_enhanced) && ends_there)).then_some(())?;
    let (file, line) = place.map_or((None, None), |(path, line, _)| (Some(path.to_owned()), line));
    Some((Frame { file, line, ..dotnet_method(name) }, later.map_or(0, |(.., end)| end)))
}

/// A trace joins nested types with dots, where metadata has `+`.
pub(super) fn dotnet_method(name: &str) -> Frame {
    let mut name = name.replace(':', ".").replace(".<", "+<");
    if let Some(last) = name.rfind("+<").filter(|&at| !name[at..].ends_with(".MoveNext")) {
        name.replace_range(last..=last, ".");
    }
    // `Cart<T>.Total<U>` is how enhanced traces spell generics.
    while let Some(open) = name
        .match_indices('<')
        .map(|it| it.0)
        .rfind(|&at| name[..at].ends_with(char::is_alphanumeric))
    {
        let close = name[open..].find('>').map_or(name.len(), |at| open + at + 1);
        name.replace_range(open..close, "");
    }
    Frame::parse(&name)
}

/// The path of a C# file in `text`, its line, and where that ends.
fn place(text: &str) -> Option<(&str, Option<u32>, usize)> {
    let ends_path =
        |end: &usize| !text[*end..].starts_with(|it: char| it.is_alphanumeric() || it == '/');
    let mut ends = [".cs", ".cshtml", ".razor"].into_iter().flat_map(|extension| {
        text.match_indices(extension).map(move |(at, _)| at + extension.len())
    });
    let end = ends.find(ends_path)?;
    let first_folder = text[..end].find(['/', '\\']).unwrap_or(end);
    let start = text[..first_folder].rfind(' ').map_or(0, |space| space + 1);
    let rest = &text[end..];
    let digits = rest.find(|it: char| it.is_ascii_digit()).filter(|&at| at <= MAX_LINE_WORD_BYTES);
    let Some(digits) = digits else { return Some((&text[start..end], None, end)) };
    let number = rest[digits..].split(|it: char| !it.is_ascii_digit()).next().unwrap_or_default();
    let line = number.parse().ok().filter(|&line| line > 0);
    Some((&text[start..end], line, end + digits + number.len()))
}
