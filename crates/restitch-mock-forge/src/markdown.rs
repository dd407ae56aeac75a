//! Comments as a CommonMark parser reads them.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

/// The info string and the lines, with their own endings, of each fenced block.
pub fn blocks(body: &str) -> Vec<(String, String)> {
    let block = |(event, range): (Event, std::ops::Range<usize>)| {
        let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) = event else { return None };
        let lines: Vec<_> = body[range].split_inclusive('\n').collect();
        Some((info.to_string(), lines[1..lines.len() - 1].concat()))
    };
    Parser::new(body).into_offset_iter().filter_map(block).collect()
}

pub fn suggestion(body: &str) -> Option<(String, String)> {
    blocks(body).into_iter().find(|(info, _)| info.starts_with("suggestion"))
}

/// What in `body` would act: mentions, references, links, images, headings, HTML, quick actions.
pub fn active_parts(body: &str) -> Vec<String> {
    let (mut active, mut prose, mut in_code) = (Vec::new(), String::new(), false);
    for event in Parser::new(body) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(text) if !in_code => prose += &text,
            Event::Start(tag @ (Tag::Link { .. } | Tag::Image { .. } | Tag::Heading { .. })) => {
                active.push(format!("{tag:?}"));
            }
            Event::Html(html) if html.starts_with("<!-- ") && html.matches('>').count() == 1 => {}
            Event::Html(html) | Event::InlineHtml(html) => active.push(html.to_string()),
            Event::Code(_) => prose.push('_'),
            _ => prose.push('\n'),
        }
    }
    let acts = |word: &&str| {
        let follows =
            |sign, test: fn(char) -> bool| word.split(sign).skip(1).any(|it| it.starts_with(test));
        follows('@', char::is_alphanumeric)
            || ['#', '!'].into_iter().any(|sign| follows(sign, char::is_numeric))
            || word.contains("://")
    };
    active.extend(prose.split_whitespace().filter(acts).map(str::to_owned));
    active.extend(prose.lines().filter(|line| line.starts_with('/')).map(str::to_owned));
    active.extend(body.matches("@<").map(str::to_owned));
    active
}
