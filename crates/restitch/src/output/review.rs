//! A review, fresh or saved.

use std::collections::BTreeSet;

use anyhow::Result;
use restitch_core::{Finding, count};
use restitch_forge::{Introduced, Note, Review, Runner, log};
use restitch_pipeline::review::Reviewed;
use restitch_pipeline::{Found, Report};
use serde::Serialize;

use super::text::{self, grounds, safety_name};
use super::{diff, json, render};
use crate::args::Format;
use crate::console::{Console, printable};

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    introduced: json::Document<'a>,
    base: &'a str,
    head: &'a str,
    fixed: Vec<json::Finding<'a>>,
    preexisting: Vec<json::Finding<'a>>,
    notices: Vec<Note>,
}

pub(crate) fn print(reviewed: &Reviewed, format: Format, console: &Console) -> Result<()> {
    let report = &reviewed.report;
    let bytes = match format {
        Format::Json => document(reviewed)?,
        _ => render(report, format, || diff::whole(report, &reviewed.outcome, console))?,
    };
    print_to_log(
        console,
        &bytes,
        if matches!(format, Format::Text | Format::Concise | Format::Msbuild) {
            log::inert
        } else {
            log::inert_json
        },
    )?;
    text::warn_of_gaps(report, console);
    warn_of(&notices(reviewed), console);
    if format == Format::Text {
        text::show_unfixed(report, console);
        for Finding { location, rule, message, .. } in &reviewed.fixed {
            let file = report.display(&location.file);
            console.note(&format!("fixed: {file}:{}: {rule}: {message}", location.line));
        }
    }
    let patched = report.entries.iter().filter(|entry| entry.repair.is_some()).count();
    console.note(&format!(
        "\n{} introduced ({patched} with a patch), {} fixed, {} pre-existing.",
        count(report.entries.len(), "finding"),
        reviewed.fixed.len(),
        reviewed.preexisting.len()
    ));
    Ok(())
}

/// With paths as the user sees them.
fn notices(reviewed: &Reviewed) -> Vec<Note> {
    reviewed.notices.iter().map(|it| it.note(&reviewed.branch.setup.current_folder)).collect()
}

fn document(reviewed: &Reviewed) -> Result<Vec<u8>> {
    let at_base = Report::new(&reviewed.base, Found::default());
    json::pretty(&Document {
        introduced: json::document(&reviewed.report),
        base: &reviewed.branch.revisions.base,
        head: &reviewed.branch.revisions.head,
        fixed: reviewed.fixed.iter().map(|it| json::unrepaired(&at_base, it)).collect(),
        preexisting: reviewed
            .preexisting
            .iter()
            .map(|it| json::unrepaired(&reviewed.report, it))
            .collect(),
        notices: notices(reviewed),
    })
}

/// Each finding, and its best patch as a diff from the top of the repository.
pub(crate) fn print_saved(review: &Review, console: &Console) -> Result<()> {
    let (mut text, mut printed) = (String::new(), BTreeSet::new());
    for Introduced { site, rule, patches, declined, .. } in &review.introduced {
        let mut lines = vec![format!("{}:{}: {rule}: {}", site.file, site.line, site.message)];
        lines.extend(declined.iter().map(|reason| format!("  not fixed: {reason}")));
        let patch =
            patches.first().filter(|&&at| printed.insert(at)).map(|&at| &review.patches[at]);
        if let Some(patch) = patch {
            lines.push(format!("  {}: {}", safety_name(patch.safety), patch.title));
            let grounds = grounds(patch.review_reason.as_deref(), &patch.evidence);
            lines.extend(grounds.iter().map(|line| format!("  {line}")));
        }
        text.extend(printable(&lines.join("\n")).lines().map(|line| format!("# {line}\n")));
        text.extend(patch.map(|patch| review.diff(patch)).transpose()?);
    }
    warn_of(&review.notices, console);
    print_to_log(console, text.as_bytes(), log::inert)
}

fn warn_of(notices: &[Note], console: &Console) {
    for Note { file, line, message } in notices {
        console.warn(&format!("{file}:{line}: {message}"));
    }
}

/// The output of `review` quotes a stranger's code, and in CI a runner reads it for commands.
fn print_to_log(console: &Console, bytes: &[u8], make_inert: fn(&str) -> String) -> Result<()> {
    let text = String::from_utf8_lossy(bytes);
    let inert = Runner::current().map(|_| make_inert(&text));
    console.print(inert.as_ref().filter(|inert| **inert != text).map_or(bytes, String::as_bytes))
}
