//! Guards for input of any size or depth.

use std::io::{self, ErrorKind, Read};

/// The XML parser recurses, and real files are about ten elements deep.
pub const MAX_XML_NESTING: usize = 256;

/// All of `input`, unless that is more than `limit` bytes, a whole number of MiB.
pub fn read_at_most(input: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        let cause = format!("it is over the limit of {} MiB", limit >> 20);
        return Err(io::Error::new(ErrorKind::FileTooLarge, cause));
    }
    Ok(bytes)
}

/// Whether the elements of this XML nest deeper than [`MAX_XML_NESTING`].
pub fn xml_nests_too_deep(mut rest: &str) -> bool {
    // A declaration is entered, since an entity's value may hold elements.
    const PASSED: [(&str, &str); 4] =
        [("![CDATA[", "]]>"), ("!--", "-->"), ("?", "?>"), ("!", "!")];
    let mut depth = 0_usize;
    while let Some((_, markup)) = rest.split_once('<') {
        if let Some((_, end)) = PASSED.iter().find(|(start, _)| markup.starts_with(start)) {
            rest = markup.split_once(end).map_or("", |(_, rest)| rest);
            continue;
        }
        let tag;
        (tag, rest) = markup.split_at(tag_length(markup));
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !tag.ends_with('/') {
            depth += 1;
        }
        if depth > MAX_XML_NESTING {
            return true;
        }
    }
    false
}

fn tag_length(markup: &str) -> usize {
    let mut quote = None;
    let end = markup.find(|character| {
        match quote {
            None if matches!(character, '"' | '\'') => quote = Some(character),
            Some(open) if open == character => quote = None,
            _ => {}
        }
        quote.is_none() && character == '>'
    });
    end.unwrap_or(markup.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_input_is_refused() {
        let error = read_at_most(io::repeat(b' '), 1 << 20).unwrap_err();
        assert_eq!(error.to_string(), "it is over the limit of 1 MiB");
        assert_eq!(read_at_most(io::repeat(b' ').take(1 << 20), 1 << 20).unwrap().len(), 1 << 20);
    }

    #[test]
    fn only_open_elements_count() {
        let deep = "<a b='/>'>".repeat(MAX_XML_NESTING + 1);
        assert!(xml_nests_too_deep(&deep));
        assert!(xml_nests_too_deep(&format!("<!DOCTYPE a [<!ENTITY e \"{deep}\">]><a>&e;</a>")));
        assert!(!xml_nests_too_deep(&format!("<a><!--{deep}--><![CDATA[{deep}]]></a>")));
        assert!(!xml_nests_too_deep(&"<a><b/></a>".repeat(1000)));
    }
}
