//! The comments that say what a line should give. They are cut out before the source is analysed.

use restitch_core::{Declined, Finding, Fix, Hotspot, Kind, Location, Origin, Safety, TextRange};
use restitch_ir::File;

const OPENINGS: [&str; 5] = ["// expect:", "// unlikely:", "// ruled-out:", "// hot", "// report:"];

pub(crate) struct Marker {
    pub(crate) line: u32,
    pub(crate) source: Source,
    pub(crate) verdict: Verdict,
}

pub(crate) enum Source {
    Builtin { rule: String },
    Unlikely { rule: String },
    RuledOut { rule: String },
    Hot { callee: Option<String> },
    Report { kind: Kind, rule: String, code: Option<String> },
}

pub(crate) enum Verdict {
    Any,
    Safe,
    Review(String),
    Declined(String),
}

/// The source without its markers, and the markers.
pub(crate) fn extract(text: &str) -> Result<(String, Vec<Marker>), String> {
    let (mut clean, mut markers) = (String::new(), Vec::new());
    for (line, mut code) in (1..).zip(text.lines()) {
        let first = markers.len();
        while let Some(at) = last_marker(code) {
            let marker = parse(line, &code[at + 3..]);
            markers.insert(first, marker.ok_or(format!("cannot read `{}`", &code[at..]))?);
            code = code[..at].trim_end();
        }
        clean += code;
        clean.push('\n');
    }
    Ok((clean, markers))
}

fn last_marker(code: &str) -> Option<usize> {
    let find = |opening: &&str| {
        let at = code.rfind(opening)?;
        (!code[at + opening.len()..].starts_with(char::is_alphabetic)).then_some(at)
    };
    OPENINGS.iter().filter_map(find).max()
}

fn parse(line: u32, mut rest: &str) -> Option<Marker> {
    let source = match word(&mut rest) {
        "expect" => Source::Builtin { rule: word(&mut rest).to_owned() },
        "unlikely" => Source::Unlikely { rule: word(&mut rest).to_owned() },
        "ruled-out" => Source::RuledOut { rule: word(&mut rest).to_owned() },
        "hot" => Source::Hot { callee: quoted(&mut rest) },
        _ => {
            let name = word(&mut rest);
            let (kind, rule) = name.split_once('/').unwrap_or((name, "OUTSIDE"));
            let (kind, rule) = (Kind::from_name(kind)?, rule.to_owned());
            Source::Report { kind, rule, code: quoted(&mut rest) }
        }
    };
    let verdict = match (word(&mut rest), rest) {
        ("", "") => Verdict::Any,
        ("safe", "") => Verdict::Safe,
        ("review", words) => Verdict::Review(words.to_owned()),
        ("declined", words) => Verdict::Declined(words.to_owned()),
        _ => return None,
    };
    Some(Marker { line, source, verdict })
}

fn word<'a>(rest: &mut &'a str) -> &'a str {
    let (word, after) = rest.split_once(' ').unwrap_or((rest, ""));
    *rest = after.trim();
    word.trim_end_matches(':')
}

fn quoted(rest: &mut &str) -> Option<String> {
    let (code, after) = rest.strip_prefix('`')?.split_once('`')?;
    *rest = after.trim();
    Some(code.to_owned())
}

impl Marker {
    /// The finding that a profile or another tool would give; `None` for a built-in one.
    pub(crate) fn outside_finding(&self, file: &File) -> Result<Option<Finding>, String> {
        let (kind, rule, origin, range, callee) = match &self.source {
            Source::Builtin { .. } | Source::Unlikely { .. } | Source::RuledOut { .. } => {
                return Ok(None);
            }
            Source::Hot { callee } => {
                (Kind::Perf, "hot-line", Origin::HotLine, self.code_range(file), callee.clone())
            }
            Source::Report { kind, rule, code } => {
                let range = match code {
                    Some(code) => self.expression(file, code)?,
                    None => self.code_range(file),
                };
                (*kind, rule.as_str(), Origin::Report { tool: "test".to_owned() }, range, None)
            }
        };
        let scope = file.scope_name(range);
        Ok(Some(Finding {
            kind,
            rule: rule.to_owned(),
            location: Location::new(&file.source, range),
            subject: file.source.slice(range).split_whitespace().collect(),
            message: String::new(),
            trace: Vec::new(),
            fingerprint: String::new(),
            origin,
            hotspot: callee.map(|callee| Hotspot { caller: scope.clone(), callee, share: 0.5 }),
            confidence: 1.0,
            signs: Vec::new(),
            scope,
        }))
    }

    /// The line without its indentation and its trailing comment.
    fn code_range(&self, file: &File) -> TextRange {
        let line = file.source.line_range(self.line).unwrap();
        let start = line.start + file.source.indent_at(line.start).len() as u32;
        let ends_line = |comment: &&TextRange| comment.start >= start && comment.end >= line.end;
        let end = file.comments.iter().find(ends_line).map_or(line.end, |c| c.start.min(line.end));
        let code = file.source.slice(TextRange::new(start, end)).trim_end();
        TextRange::new(start, start + code.len() as u32)
    }

    /// The expression with this text that starts on the line; after `last `, the last of them.
    fn expression(&self, file: &File, code: &str) -> Result<TextRange, String> {
        let wanted = code.strip_prefix("last ").unwrap_or(code);
        let ranges = file.exprs.iter().map(|(_, expr)| expr.range).filter(|&range| {
            file.source.slice(range) == wanted && file.source.line_of(range.start) == self.line
        });
        let found = if wanted == code { ranges.min() } else { ranges.max() };
        found.ok_or(format!("line {} has no expression `{wanted}`", self.line))
    }
}

impl Verdict {
    pub(crate) fn admits(&self, fixes: &Result<Vec<Fix>, Declined>) -> bool {
        match (self, fixes) {
            (Self::Any, _) => true,
            (Self::Safe, Ok(fixes)) => fixes[0].safety == Safety::Safe,
            (Self::Review(words), Ok(fixes)) => {
                let reason = fixes[0].review_reason.as_deref().unwrap_or_default();
                fixes[0].safety == Safety::Review && reason.contains(words)
            }
            (Self::Declined(words), Err(reason)) => reason.0.contains(words),
            _ => false,
        }
    }
}
