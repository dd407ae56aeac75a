//! Findings as a compiler would print them.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use restitch_core::{Evidence, Kind, Location, Safety, SourceFile, count};
use restitch_pipeline::{Entry, Report};

use crate::console::{Console, printable};

/// Every finding of `report`, with its excerpt and trace.
pub(crate) fn diagnostics(report: &Report, console: &Console) -> Vec<u8> {
    let colored = console.is_colored();
    let each = report
        .likeliest_first()
        .into_iter()
        .map(|entry| diagnostic(report, entry, colored) + "\n\n");
    each.collect::<String>().into_bytes()
}

/// The findings that got no patch, each with the reason, on stderr.
pub(crate) fn show_unfixed(report: &Report, console: &Console) {
    for entry in report.likeliest_first().into_iter().filter(|entry| entry.repair.is_none()) {
        console.stderr(&format!("\n{}", diagnostic(report, entry, true)));
    }
}

/// The findings that only a model's verdict keeps off the list, on stderr.
pub(crate) fn show_dismissed(report: &Report, console: &Console) {
    for finding in &report.triage.dismissed {
        let (file, line) = (report.display(&finding.location.file), finding.location.line);
        let opinion = report.opinion(finding).unwrap_or_default();
        console.note(&format!("left out: {file}:{line}: {}: {opinion}", finding.rule));
    }
}

pub(crate) fn diagnostic(report: &Report, entry: &Entry, colored: bool) -> String {
    let finding = &entry.finding;
    let level = if finding.kind == Kind::Perf { Level::WARNING } else { Level::ERROR };
    let title = level.primary_title(&finding.message).id(printable(&finding.rule));
    let numbered = finding.trace.len() > 1;
    let steps = finding.trace.iter().enumerate().map(|(index, step)| {
        let number = if numbered { format!("{}. ", index + 1) } else { String::new() };
        (&step.location, number + &printable(&step.message))
    });
    let mut marks: Vec<(&Location, String)> = steps.take(MAX_STEPS).collect();
    let is_site =
        |at: &Location| (&at.file, at.range) == (&finding.location.file, finding.location.range);
    if !marks.iter().any(|(at, _)| is_site(at)) {
        marks.push((&finding.location, String::new()));
    }

    let mut group = Group::with_title(title);
    let mut files = vec![&finding.location.file];
    for (at, _) in &marks {
        files.extend((!files.contains(&&at.file)).then_some(&at.file));
    }
    for file in files {
        let in_file: Vec<_> = marks.iter().filter(|(at, _)| at.file == *file).collect();
        group = excerpt(report, group, &in_file, &is_site);
    }
    let notes = notes(report, entry)
        .into_iter()
        .map(|(name, text)| Level::NOTE.with_name(name).message(printable(&text)));
    let renderer = if colored { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group.elements(notes)])
}

/// Some analyzers' traces run to thousands of steps; JSON and SARIF hold them all.
const MAX_STEPS: usize = 24;
/// Marks that lie more bytes apart get snippets of their own, since all between them is read.
const MAX_GAP: u32 = 8 << 10;
/// The bytes of a very long line that are read on each side of a mark.
const LINE_REACH: u32 = 400;

/// Adds the lines of one file that `marks` point at.
fn excerpt<'a>(
    report: &'a Report,
    mut group: Group<'a>,
    marks: &[&(&Location, String)],
    is_site: &dyn Fn(&Location) -> bool,
) -> Group<'a> {
    let (mut shown, unshown): (Vec<_>, Vec<_>) =
        marks.iter().copied().partition(|(at, _)| report.source_at(at).is_some());
    if let Some(source) = shown.first().and_then(|(at, _)| report.source_at(at)) {
        let path = printable(&report.display(source.path()));
        let starts = || shown.iter().map(|(at, _)| at.range.start);
        let is_wide = starts().max().zip(starts().min()).is_some_and(|(a, b)| a - b > MAX_GAP);
        if is_wide {
            shown.sort_by_key(|(at, _)| at.range.start);
        }
        for near in shown.chunk_by(|a, b| a.0.range.start.abs_diff(b.0.range.start) <= MAX_GAP) {
            group = snippet(group, (source, &path), near, is_site);
        }
    }
    for (at, label) in unshown {
        group = group
            .element(Origin::path(printable(&report.display(&at.file))).line(at.line as usize));
        group = group.elements((!label.is_empty()).then(|| Level::NOTE.message(label.clone())));
    }
    group
}

/// Adds the lines from the first of `marks` to the last.
fn snippet<'a>(
    group: Group<'a>,
    (source, path): (&'a SourceFile, &str),
    marks: &[&(&Location, String)],
    is_site: &dyn Fn(&Location) -> bool,
) -> Group<'a> {
    // A long site is marked on its first line only.
    let line_end = |offset: u32| {
        let end = source.line_range(source.line_of(offset)).map_or(offset, |line| line.end);
        boundary_before(source, end.clamp(offset, offset + LINE_REACH))
    };
    let starts = || marks.iter().map(|(at, _)| at.range.start);
    let (first, end) = (starts().min().unwrap_or(0), line_end(starts().max().unwrap_or(0)));
    let start =
        boundary_before(source, first.saturating_sub(LINE_REACH)).max(source.line_start(first));
    let annotation = |(at, label): &&(&Location, String)| -> Annotation<'a> {
        let kind = if is_site(at) { AnnotationKind::Primary } else { AnnotationKind::Context };
        let span = at.range.start - start..at.range.end.min(line_end(at.range.start)) - start;
        kind.span(span.start as usize..span.end as usize)
            .label((!label.is_empty()).then(|| label.clone()))
    };
    let line = source.line_of(start) as usize;
    let snippet = Snippet::source(&source.text()[start as usize..end as usize])
        .line_start(line)
        .annotations(marks.iter().map(annotation));
    if start == source.line_start(start) {
        return group.element(snippet.path(path.to_owned()));
    }
    // The snippet would count its columns from where the line was cut.
    let origin =
        Origin::path(path.to_owned()).line(line).char_column(source.column_of(first) as usize);
    group.element(origin).element(snippet)
}

fn boundary_before(source: &SourceFile, offset: u32) -> u32 {
    (0..=offset).rfind(|&at| source.text().is_char_boundary(at as usize)).unwrap_or(0)
}

fn notes(report: &Report, entry: &Entry) -> Vec<(&'static str, String)> {
    let finding = &entry.finding;
    let mut notes = Vec::new();
    if finding.trace.len() > MAX_STEPS {
        notes
            .push(("note", format!("the trace has {} steps; JSON holds all", finding.trace.len())));
    }
    if let Some(hot) = &finding.hotspot {
        let share = hot.share * 100.0;
        notes.push((
            "profile",
            format!("{share:.1}% in {}, called from {}", hot.callee, hot.caller),
        ));
    }
    notes.extend(report.opinion(finding).map(|words| ("triage", words)));
    notes.extend(entry.declined.clone().map(|reason| ("not fixed", reason)));
    if finding.origin == restitch_core::Origin::Builtin {
        notes.push(("confidence", confidence(finding)));
    }
    notes.push(("fingerprint", finding.fingerprint.clone()));
    notes
}

/// With the line that says why.
pub(crate) fn confidence(finding: &restitch_core::Finding) -> String {
    match restitch_rules::why(finding) {
        Some(why) => format!("{:.2}, since {why}", finding.confidence),
        None => format!("{:.2}", finding.confidence),
    }
}

pub(crate) fn safety_name(safety: Safety) -> &'static str {
    match safety {
        Safety::Safe => "safe",
        Safety::Review => "review",
    }
}

/// What stands under a patch's title: why it needs review, if it does, and its evidence.
pub(crate) fn grounds(review_reason: Option<&str>, evidence: &Evidence) -> Vec<String> {
    let reason = review_reason.map(|reason| format!("why not safe: {reason}"));
    reason.into_iter().chain(evidence_lines(evidence)).collect()
}

/// The checks on one line, then each note on its own.
pub(crate) fn evidence_lines(evidence: &Evidence) -> Vec<String> {
    let speed = evidence.speed.iter().map(ToString::to_string);
    [evidence.summary()].into_iter().chain(speed).chain(evidence.notes.clone()).collect()
}

/// Tells of what the results do not cover.
pub(crate) fn warn_of_gaps(report: &Report, console: &Console) {
    const MAX_LISTED: usize = 20;
    for skipped in report.skipped.iter().take(MAX_LISTED) {
        console.warn(&format!("skipped {}: {}", report.display(&skipped.file), skipped.reason));
    }
    if report.skipped.len() > MAX_LISTED {
        console.warn(&format!(
            "skipped {} in all; JSON lists them",
            count(report.skipped.len(), "file")
        ));
    }
    for stale in &report.stale {
        let (file, line) = (report.display(&stale.location.file), stale.location.line);
        console.warn(&format!("{file}:{line}: {}", stale.message));
    }
}

/// "3 findings (2 null, 1 leak) in 40 files"
pub(crate) fn summary(report: &Report) -> String {
    let of_kind = |kind: Kind| {
        let found = report.entries.iter().filter(|entry| entry.finding.kind == kind).count();
        (found > 0).then(|| format!("{found} {}", kind.name()))
    };
    let kinds: Vec<_> = Kind::ALL.into_iter().filter_map(of_kind).collect();
    let findings = match report.entries.len() {
        0 => "No findings".to_owned(),
        found => format!("{} ({})", count(found, "finding"), kinds.join(", ")),
    };
    let counts = report.counts;
    let mut asides =
        vec![format!("{}, {} cut short", count(counts.methods, "method"), counts.cut_short)];
    asides.extend(
        (counts.generated > 0).then(|| count(counts.generated, "generated file") + " not checked"),
    );
    asides.extend(
        (counts.baselined > 0).then(|| format!("{} more in the baseline", counts.baselined)),
    );
    format!("{findings} in {} ({}).", count(counts.files, "file"), asides.join("; "))
}
