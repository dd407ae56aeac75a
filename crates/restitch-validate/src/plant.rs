//! Puts code of ours into a source, for a copy that is run but never delivered.

use std::cmp::Reverse;

use restitch_core::{Language, SourceFile, TextRange};

/// Text for both ends of a range. It holds no line break, so that line numbers stay.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wrap {
    pub range: TextRange,
    pub before: String,
    pub after: String,
}

impl Wrap {
    pub fn new(range: TextRange, before: impl Into<String>, after: impl Into<String>) -> Self {
        Self { range, before: before.into(), after: after.into() }
    }
}

/// `source` with `wraps`, and with the types of `appendix` at its end. Of two wraps with one range
/// the earlier is the outer.
pub fn plant(source: &SourceFile, wraps: &[Wrap], appendix: &str) -> SourceFile {
    let mut nested: Vec<_> = wraps.iter().collect();
    nested.sort_by_key(|wrap| (wrap.range.start, Reverse(wrap.range.end)));
    let closings = nested.iter().rev().map(|wrap| (wrap.range.end, &wrap.after));
    let mut insertions: Vec<_> =
        closings.chain(nested.iter().map(|wrap| (wrap.range.start, &wrap.before))).collect();
    insertions.sort_by_key(|&(offset, _)| offset);
    let mut text = String::from(match source.language() {
        Language::Java => "",
        // Style rules may be errors.
        Language::CSharp => "#pragma warning disable\n#line 1\n",
    });
    let mut copied = 0;
    for (offset, insertion) in insertions {
        text += source.slice(TextRange::new(copied, offset));
        text += insertion;
        copied = offset;
    }
    source.with_text(format!("{text}{}\n{appendix}", &source.text()[copied as usize..]))
}

/// `text` as a string literal of either language, in ASCII.
pub fn literal(text: &str) -> String {
    let json = serde_json::Value::from(text).to_string();
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(ascii @ ..=0x7e) => char::from(ascii).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wraps_nest_where_they_meet() {
        let source = SourceFile::decode("A.java", b"ab").unwrap();
        let wrap = |start, end, before, after| Wrap::new(TextRange::new(start, end), before, after);
        let wraps = [
            wrap(1, 2, "<", ">"),
            wrap(0, 1, "(", ")"),
            wrap(0, 2, "{", "}"),
            wrap(0, 1, "[", "]"),
        ];
        assert_eq!(plant(&source, &wraps, "end").text(), "{([a])<b>}\nend");
    }

    #[test]
    fn a_literal_stays_text() {
        assert_eq!(literal("a\"\\u0022\né😀"), r#""a\"\\u0022\n\u00e9\ud83d\ude00""#);
    }
}
