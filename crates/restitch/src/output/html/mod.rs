//! One page that needs nothing else. It reads without scripts; the script only filters.

use std::fmt::{self, Display, Write};

use restitch_core::{Check, Evidence, Generator, Kind, Location, Safety, count};
use restitch_pipeline::{Entry, Repair, Report};

use super::text::summary;
use crate::console::printable;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
/// The characters shown on each side of a site in a very long line.
const LINE_REACH: usize = 160;
/// With more findings than this, they start folded.
const MAX_UNFOLDED: usize = 5;

pub(super) fn page(report: &Report) -> Result<String, fmt::Error> {
    let mut out = String::from("<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n");
    writeln!(out, r#"<meta http-equiv="Content-Security-Policy" content="{POLICY}">"#)?;
    writeln!(out, r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#)?;
    writeln!(out, "<title>restitch: {}</title>", count(report.entries.len(), "finding"))?;
    writeln!(out, "<style>\n{}</style>", include_str!("page.css"))?;
    writeln!(out, "<header><h1>restitch</h1><p>{}</p></header>", Text(&summary(report)))?;
    filters(&mut out, report)?;
    out += "<main>\n";
    report.likeliest_first().into_iter().try_for_each(|entry| finding(&mut out, report, entry))?;
    out += "</main>\n";
    gaps(&mut out, report)?;
    writeln!(out, "<script>\n{}</script>\n</html>", include_str!("page.js"))?;
    Ok(out)
}

fn filters(out: &mut String, report: &Report) -> fmt::Result {
    let hidden = if report.entries.is_empty() { " hidden" } else { "" };
    write!(out, r#"<search{hidden}><input id="words" type="search" aria-label="Filter" "#)?;
    *out += r#"placeholder="Filter by file, method, rule or message">"#;
    let kinds = Kind::ALL.map(|kind| (kind.name(), kind.name()));
    menu(out, report, ("kind", "Every kind"), &kinds, |entry| entry.finding.kind.name())?;
    let states = [("safe", "safe patch"), ("review", "patch to review"), ("none", "no patch")];
    menu(out, report, ("patch", "With or without a patch"), &states, patch_state)?;
    writeln!(out, r#"<button id="unfold">Unfold all</button><output id="shown"></output></search>"#)
}

/// Offers those of the `choices`, each a value and its label, that some finding has.
fn menu(
    out: &mut String,
    report: &Report,
    (id, all): (&str, &str),
    choices: &[(&str, &str)],
    value_of: fn(&Entry) -> &'static str,
) -> fmt::Result {
    write!(out, r#"<select id="{id}" aria-label="{id}"><option value="">{all}</option>"#)?;
    for (value, label) in choices {
        let found = report.entries.iter().filter(|entry| value_of(entry) == *value).count();
        if found > 0 {
            write!(out, r#"<option value="{value}">{label} ({found})</option>"#)?;
        }
    }
    write!(out, "</select>")
}

fn patch_state(entry: &Entry) -> &'static str {
    entry.repair.as_ref().map_or("none", |repair| super::text::safety_name(repair.fix.safety))
}

fn finding(out: &mut String, report: &Report, entry: &Entry) -> fmt::Result {
    let finding = &entry.finding;
    let (kind, state, id) = (finding.kind.name(), patch_state(entry), Text(&finding.fingerprint));
    let open = if report.entries.len() <= MAX_UNFOLDED { " open" } else { "" };
    write!(
        out,
        r#"<details class="finding" id="{id}" data-kind="{kind}" data-patch="{state}"{open}>"#
    )?;
    write!(out, r#"<summary><span class="tag {kind}">{}</span> "#, Text(&finding.rule))?;
    write!(out, r#"<span class="message">{}</span> "#, Prose(&finding.message))?;
    if let Some(repair) = &entry.repair {
        safety(out, repair)?;
    }
    let (site, scope) = (place(report, &finding.location), Text(&finding.scope));
    writeln!(out, r#" <span class="place">{} &nbsp; {scope}</span></summary>"#, Text(&site))?;

    trace(out, report, entry)?;
    if let Some(hot) = &finding.hotspot {
        let (share, callee, caller) = (hot.share * 100.0, Text(&hot.callee), Text(&hot.caller));
        writeln!(
            out,
            "<p>{share:.1}% of the profile is in <code>{callee}</code>, called from \
             <code>{caller}</code>.</p>"
        )?;
    }
    if let Some(words) = report.opinion(finding) {
        writeln!(out, r#"<h2>Triage</h2><p class="reason">{}</p>"#, Prose(&words))?;
    }
    if let Some(reason) = &entry.declined {
        writeln!(out, r#"<h2>No patch</h2><p class="reason">{}</p>"#, Prose(reason))?;
    }
    if let Some(repair) = &entry.repair {
        patch(out, report, repair, if repair.applied { "Patch, written" } else { "Patch" })?;
        repair
            .alternatives
            .iter()
            .try_for_each(|other| patch(out, report, other, "Or, instead"))?;
    }
    write!(
        out,
        r#"<p class="place">Confidence {} &nbsp; "#,
        Prose(&super::text::confidence(finding))
    )?;
    writeln!(out, r##"Fingerprint <a href="#{id}">{id}</a></p></details>"##)
}

fn trace(out: &mut String, report: &Report, Entry { finding, .. }: &Entry) -> fmt::Result {
    let mut steps: Vec<_> =
        finding.trace.iter().map(|step| (&step.location, &step.message)).collect();
    if !steps.iter().any(|(at, _)| **at == finding.location) {
        steps.push((&finding.location, &finding.message));
    }
    *out += "<h2>Trace</h2><ol>\n";
    for (at, message) in steps {
        write!(
            out,
            r#"<li>{} <span class="place">{}</span>"#,
            Prose(message),
            Text(&place(report, at))
        )?;
        if let Some([before, site, after]) = excerpt(report, at) {
            write!(
                out,
                "<pre>{}<mark>{}</mark>{}</pre>",
                Text(&before),
                Text(&site),
                Text(&after)
            )?;
        }
        *out += "</li>\n";
    }
    writeln!(out, "</ol>")
}

/// The line on which a site starts: before it, the site, and after it.
fn excerpt(report: &Report, at: &Location) -> Option<[String; 3]> {
    let source = report.source_at(at)?;
    let (line, text) = (source.line_range(source.line_of(at.range.start))?, source.text());
    let [start, end] = [at.range.start, at.range.end].map(|offset| offset.min(line.end) as usize);
    let before = text[line.start as usize..start].trim_start();
    let cut = before.char_indices().rev().nth(LINE_REACH).map_or(0, |(at, _)| at);
    let parts = [&before[cut..], &text[start..end], &text[end..line.end as usize]];
    Some(parts.map(|part| part.chars().take(LINE_REACH + 1).collect()))
}

fn patch(out: &mut String, report: &Report, repair: &Repair, heading: &str) -> fmt::Result {
    write!(out, "<h2>{heading}</h2><p>{} ", Prose(&repair.fix.title))?;
    safety(out, repair)?;
    *out += "</p>";
    if let Some(reason) = repair.fix.why_review() {
        write!(out, r#"<p class="reason">Why not safe: {}</p>"#, Prose(reason))?;
    }
    *out += r#"<pre class="diff">"#;
    let mut in_hunk = false;
    for line in report.diff(&repair.fix).lines() {
        in_hunk = line.starts_with("@@") || in_hunk && !line.starts_with("--- a/");
        let class = match line.bytes().next() {
            Some(b'+') if in_hunk => "added",
            Some(b'-') if in_hunk => "removed",
            Some(b' ') => "kept",
            _ => "header",
        };
        writeln!(out, r#"<span class="{class}">{}</span>"#, Text(line))?;
    }
    *out += "</pre>\n";
    evidence(out, &repair.evidence)
}

fn safety(out: &mut String, repair: &Repair) -> fmt::Result {
    let (class, label) = match (repair.fix.safety, repair.fix.generator) {
        (_, Generator::Model) => ("doubt", "by a model: needs review"),
        (Safety::Review, _) => ("doubt", "needs review"),
        (Safety::Safe, _) => ("good", "safe"),
    };
    write!(out, r#"<span class="tag {class}">{label}</span>"#)
}

fn evidence(out: &mut String, evidence: &Evidence) -> fmt::Result {
    *out += r#"<p class="evidence">"#;
    for (name, check) in evidence.checks() {
        let class = match check {
            Check::Passed => "good",
            Check::Failed => "bad",
            Check::NotRun => "",
        };
        write!(out, r#"<span class="tag {class}">{name} {}</span> "#, check.name())?;
    }
    *out += "</p>\n";
    let mut notes = evidence.speed.iter().map(ToString::to_string).chain(evidence.notes.clone());
    notes.try_for_each(|note| writeln!(out, r#"<p class="reason">{}</p>"#, Prose(&note)))
}

fn gaps(out: &mut String, report: &Report) -> fmt::Result {
    let skipped = report.skipped.iter().map(|it| (report.display(&it.file), &it.reason));
    let stale = report.stale.iter().map(|it| (place(report, &it.location), &it.message));
    for (heading, items) in
        [("Skipped", Vec::from_iter(skipped)), ("Stale suppressions", Vec::from_iter(stale))]
    {
        if !items.is_empty() {
            write!(out, "<section><h2>{heading}</h2><ul>")?;
            for (place, words) in items {
                writeln!(out, "<li><code>{}</code>: {}</li>", Text(&place), Prose(words))?;
            }
            *out += "</ul></section>\n";
        }
    }
    Ok(())
}

fn place(report: &Report, location: &Location) -> String {
    format!("{}:{}", report.display(&location.file), location.line)
}

/// Text that stays text: in an element, in a quoted attribute, and in the log of a CI runner.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(self.0).chars().try_for_each(|c| match c {
            '<' | '>' | '&' | '"' | '\'' | '#' | '\n' => write!(f, "&#{};", u32::from(c)),
            _ => f.write_char(c),
        })
    }
}

/// A message, with what it has between backticks as code.
struct Prose<'a>(&'a str);

impl Display for Prose<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0;
        while let [words, code, after] = rest.splitn(3, '`').collect::<Vec<_>>()[..] {
            write!(f, "{}<code>{}</code>", Text(words), Text(code))?;
            rest = after;
        }
        Text(rest).fmt(f)
    }
}
