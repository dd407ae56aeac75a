//! One line for each finding.

use restitch_pipeline::{Entry, Report};

use super::text::safety_name;
use crate::console::printable;

/// As compilers on Unix print, for `grep`, Vim and Emacs.
pub(super) fn concise(report: &Report) -> String {
    each(report, |entry, line, column| {
        format!("{}:{line}:{column}:", report.display(&entry.finding.location.file))
    })
}

/// MSBuild's canonical form, which Visual Studio, Rider and VS Code's `$msCompile` read too. They
/// want a whole path, and a code that ends in digits.
pub(super) fn msbuild(report: &Report) -> String {
    each(report, |Entry { finding, .. }, line, column| {
        let path = report.session.setup.layout.root().join(&finding.location.file);
        let path = path.components().collect::<std::path::PathBuf>();
        format!("{}({line},{column}): warning {}:", path.display(), finding.kind.code())
    })
}

fn each(report: &Report, place: impl Fn(&Entry, u32, u32) -> String) -> String {
    let describe = |entry: &Entry| {
        let (finding, at) = (&entry.finding, &entry.finding.location);
        let place = place(entry, at.line, report.column_of(at).unwrap_or(1));
        let mut text = format!("{place} {}: {}", finding.rule, finding.message);
        text.extend(report.opinion(finding).map(|words| format!("; {words}")));
        text.extend(entry.repair.as_ref().map(|repair| {
            let written = if repair.applied { ", written" } else { "" };
            format!("; {} patch{written}: {}", safety_name(repair.fix.safety), repair.fix.title)
        }));
        text.extend(entry.declined.as_ref().map(|_| "; no patch"));
        format!(
            "{} ({:.2}, {})\n",
            printable(&text).replace('\n', " "),
            finding.confidence,
            finding.fingerprint
        )
    };
    report.likeliest_first().into_iter().map(describe).collect()
}
