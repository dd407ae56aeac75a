//! Writes the comment that suppresses a finding.

use restitch_core::{Edit, Finding, TextRange};
use restitch_ir::{ExprKind, File, Parents};

use crate::suppression::MARKER;

/// A line above `finding` that suppresses it. `None` if there is no place for one, since its line
/// and its statement both start inside a string or a comment.
pub fn ignoring(file: &File, finding: &Finding, reason: &str) -> Option<Edit> {
    let (source, site) = (&file.source, finding.location.range);
    let statement = file.expr_at(site).and_then(|expr| Parents::new(file).statement_of(expr));
    let places = [site].into_iter().chain(statement.map(|stmt| file.range(stmt)));
    let at =
        places.map(|place| source.line_start(place.start)).find(|&at| !is_in_text(file, at))?;
    // A line break would end the comment, and Java reads `\u000a` as one.
    let words: Vec<_> = reason.split(|it: char| it.is_whitespace() || it.is_control()).collect();
    let reason = words.join(" ").replace("\\u", "\\ u");
    let comment = format!("// {MARKER} {}: {reason}", finding.rule);
    let line = [source.indent_at(at), comment.trim_end(), source.line_ending_at(at)].concat();
    Some(Edit::insert(source, at, line))
}

fn is_in_text(file: &File, offset: u32) -> bool {
    let is_text =
        |kind: &ExprKind| matches!(kind, ExprKind::Literal(_) | ExprKind::Interpolated(_));
    let texts = file.exprs.iter().filter(|(_, it)| is_text(&it.kind)).map(|(_, it)| it.range);
    let mut all = texts.chain(file.comments.iter().copied());
    all.any(|TextRange { start, end }| start < offset && offset < end)
}
