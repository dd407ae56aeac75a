use super::schema::Message;

/// The plain text of a message. `template` looks up the text that an id stands for.
pub(super) fn render<'a>(
    message: &'a Message,
    template: impl Fn(&str) -> Option<&'a str>,
) -> Option<String> {
    let text = message.text.as_deref();
    let template = message.id.as_deref().and_then(template);
    // SpotBugs puts a generic title in `text`, which then leaves its arguments unused.
    let is_title = !message.arguments.is_empty() && text.is_some_and(|text| !text.contains("{0}"));
    let chosen = if is_title { template.or(text) } else { text.or(template) }?;
    Some(without_links(&filled(chosen, &message.arguments)))
}

fn filled(template: &str, arguments: &[String]) -> String {
    // Arguments that repeat could otherwise make a small file ask for any amount of memory.
    const MAX_BYTES: usize = 64 << 10;
    let (mut text, mut rest) = (String::new(), template);
    while let Some(at) = rest.find(['{', '}']).filter(|_| text.len() < MAX_BYTES) {
        let (brace, after) = rest[at..].split_at(1);
        text.push_str(&rest[..at]);
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let argument = after[..digits].parse().ok().and_then(|index: usize| arguments.get(index));
        let (piece, next) = match (brace, argument, after[digits..].strip_prefix('}')) {
            ("{", Some(argument), Some(next)) => (argument.as_str(), next),
            _ => (brace, after.strip_prefix(brace).unwrap_or(after)),
        };
        text.push_str(piece);
        rest = next;
    }
    text + rest
}

/// `[words](1)` links to a related location; the words are kept.
fn without_links(message: &str) -> String {
    let mut pieces = message.split("](");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let mut last_piece = 0;
    for piece in pieces {
        let after_digits = piece.trim_start_matches(|it: char| it.is_ascii_digit());
        let rest = after_digits.strip_prefix(')').filter(|_| after_digits.len() < piece.len());
        let rest = match (text[last_piece..].rfind('['), rest) {
            (Some(open), Some(rest)) => {
                text.remove(last_piece + open);
                rest
            }
            _ => {
                text.push_str("](");
                piece
            }
        };
        last_piece = text.len();
        text.push_str(rest);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fills_placeholders_and_keeps_other_braces() {
        let arguments = ["a".to_owned(), "{0}".to_owned()];
        assert_eq!(filled("{0} {1} {{0}} {7} {x} }", &arguments), "a {0} {0} {7} {x} }");
    }

    #[test]
    fn keeps_the_words_of_links() {
        assert_eq!(without_links("[x](1) is null [here](22)."), "x is null here.");
        assert_eq!(without_links("f[i](x) and ](3)"), "f[i](x) and ](3)");
    }
}
