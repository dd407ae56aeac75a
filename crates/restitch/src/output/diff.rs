//! All patches as one diff. `git apply` passes over the `#` lines before each file.

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use restitch_core::diff::FileDiff;
use restitch_pipeline::{Entry, Landing, Outcome, Repair, Report};

use super::text::{grounds, safety_name};
use crate::console::{Console, printable};

pub(crate) fn whole(report: &Report, outcome: &Outcome, console: &Console) -> Result<Vec<u8>> {
    let colored = console.is_colored();
    let mut out = Vec::new();
    for after in outcome.patched() {
        let path = after.path();
        let before = report.session.engine.source(path).context("a patch names an unknown file")?;
        let mut header = String::from(if out.is_empty() { "" } else { "\n" });
        for entry in &report.entries {
            let repair = entry.repair.as_ref().filter(|it| it.fix.files().next() == Some(path));
            header.extend(repair.map(|repair| describe(report, entry, repair)));
        }
        let ends = after.text().match_indices('\n').map(|(at, _)| at as u32 + 1);
        let starts: Vec<_> = std::iter::once(0).chain(ends).collect();
        let start = |line| starts.get(line).copied().unwrap_or(after.text().len() as u32);
        let label = |lines: std::ops::Range<usize>| {
            let range = restitch_core::TextRange::new(start(lines.start), start(lines.end));
            let patches = outcome.patches_in(after, range).into_iter();
            let mut labels: Vec<_> = patches
                .map(|(safety, title)| format!("{}: {title}", safety_name(safety)))
                .collect();
            labels.dedup();
            labels.join("; ")
        };
        let name = report.diff_path(path);
        let diff = FileDiff::new(&name, before, after).labelled(&label);
        out.extend(match colored {
            true => color(&(header + &diff.text())).into_bytes(),
            false => [header.into_bytes(), diff.bytes()?].concat(),
        });
    }
    for repair in report.entries.iter().flat_map(|entry| &entry.repair) {
        let test = report.test_diff(repair);
        out.extend(if colored { color(&test) } else { test }.into_bytes());
    }
    Ok(out)
}

/// One choice of `--interactive`, in colour: what its patches do, their evidence, and the diff.
pub(crate) fn of_landing(report: &Report, landing: &Landing) -> String {
    let repairs = landing.entries.iter().filter_map(|&index| report.entries[index].repair.as_ref());
    let mut accounts: Vec<_> = repairs.clone().map(account).collect();
    accounts.dedup();
    let tests: String = repairs.map(|repair| report.test_diff(repair)).collect();
    color(&(commented(&accounts.concat()) + &report.diff(&landing.fix) + &tests))
}

fn describe(report: &Report, entry: &Entry, repair: &Repair) -> String {
    let finding = &entry.finding;
    let (file, line) = (report.display(&finding.location.file), finding.location.line);
    let mut text = format!("{file}:{line}: {}: {}\n", finding.rule, finding.message);
    text.extend(report.opinion(finding).map(|words| format!("  {words}\n")));
    text += &account(repair);
    text += &format!("  fingerprint: {}\n", finding.fingerprint);
    for (index, other) in repair.alternatives.iter().enumerate() {
        text += &format!("  alternative {}, not part of this diff:\n{}", index + 1, account(other));
        text.extend(report.diff(&other.fix).lines().map(|line| format!("    {line}\n")));
    }
    commented(&text)
}

fn commented(text: &str) -> String {
    printable(text).lines().map(|line| format!("# {line}\n")).collect()
}

fn account(repair: &Repair) -> String {
    let written = if repair.applied { " (written)" } else { "" };
    let title = format!("{}: {}{written}", safety_name(repair.fix.safety), repair.fix.title);
    let lines = [title].into_iter().chain(grounds(repair.fix.why_review(), &repair.evidence));
    lines.map(|line| format!("  {line}\n")).collect()
}

fn color(diff: &str) -> String {
    let mut in_hunks = false;
    let mut paint = |line: &str| {
        in_hunks |= line.starts_with("@@");
        let style = match line.bytes().next() {
            Some(b'#') if line.starts_with("#   review") => AnsiColor::Yellow.on_default(),
            Some(b'#') if line.starts_with("#  ") => Style::new(),
            _ if !in_hunks => Style::new().bold(),
            Some(b'@') => AnsiColor::Cyan.on_default(),
            Some(b'+') => AnsiColor::Green.on_default(),
            Some(b'-') => AnsiColor::Red.on_default(),
            _ => Style::new(),
        };
        format!("{style}{line}{style:#}\n")
    };
    printable(diff).lines().map(&mut paint).collect()
}
