//! A branch against its base: what was found, and how it is printed and posted.

mod branch;
mod git;
mod notices;
pub(crate) mod saved;
mod settings;

use std::{io, thread};

use anyhow::{Context, Result};
pub(crate) use branch::{Branch, Reviewed};
pub(crate) use git::{Git, Revisions};
use restitch_core::Finding;
use restitch_forge::{Note, Outcome as Delivery, PostOptions, PullRequest, Review, log};
use serde::Serialize;

use crate::args::Format;
use crate::console::{Console, count, runner};
use crate::output::{self, json, text};
use crate::report::{Entry, Report};
use crate::sources::Found;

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

impl Reviewed<'_> {
    pub(crate) fn print(&self, format: Format) -> Result<()> {
        let (report, console) = (&self.report, &self.base.setup.console);
        let bytes = match format {
            Format::Json => self.json()?,
            _ => output::render(report, format, || output::diff::whole(report, &self.outcome))?,
        };
        print_to_log(
            console,
            &bytes,
            if format == Format::Text { log::inert } else { log::inert_json },
        )?;
        text::warn_of_gaps(report);
        for Note { file, line, message } in self.notices() {
            console.warn(&format!("{file}:{line}: {message}"));
        }
        if format == Format::Text {
            text::show_unfixed(report);
            for Finding { location, rule, message, .. } in &self.fixed {
                let file = report.display(&location.file);
                console.note(&format!("fixed: {file}:{}: {rule}: {message}", location.line));
            }
        }
        let patched = report.entries.iter().filter(|entry| entry.repair.is_some()).count();
        console.note(&format!(
            "\n{} introduced ({patched} with a patch), {} fixed, {} pre-existing.",
            count(report.entries.len(), "finding"),
            self.fixed.len(),
            self.preexisting.len()
        ));
        Ok(())
    }

    /// With paths as the user sees them.
    fn notices(&self) -> Vec<Note> {
        self.notices.iter().map(|it| it.note(&self.branch.setup.current_folder)).collect()
    }

    fn json(&self) -> Result<Vec<u8>> {
        let entries = |findings: &[Finding]| {
            let entry = |finding| Entry { finding, repair: None, declined: None };
            findings.iter().cloned().map(entry).collect::<Vec<_>>()
        };
        let (fixed, preexisting) = (entries(&self.fixed), entries(&self.preexisting));
        let at_base = Report::new(&self.base, Found::default());
        json::pretty(&Document {
            introduced: json::document(&self.report),
            base: &self.branch.revisions.base,
            head: &self.branch.revisions.head,
            fixed: fixed.iter().map(|entry| json::finding(&at_base, entry)).collect(),
            preexisting: preexisting.iter().map(|it| json::finding(&self.report, it)).collect(),
            notices: self.notices(),
        })
    }
}

/// Posts `review`. What cannot be posted goes to the job's log and summary.
pub(crate) fn deliver(
    request: &PullRequest,
    review: &Review,
    open_requests: bool,
    console: &Console,
) -> Result<()> {
    let wait = |time: std::time::Duration| {
        console
            .progress(&format!("asking the service again in {:.0} s", time.as_secs_f64().ceil()));
        thread::sleep(time);
    };
    // On stderr, which runners read too, so that stdout stays a diff or JSON.
    let annotate = || log::annotate(&request.runner, review, &mut io::stderr());
    match restitch_forge::post(request, review, &PostOptions { open_requests, wait: &wait }) {
        Ok(Delivery::Posted(posted)) => {
            posted.warnings.iter().for_each(|warning| console.warn(warning));
            let (comments, fixed) = (count(posted.comments, "new comment"), posted.marked_fixed);
            let opened =
                open_requests.then(|| format!(", {} opened", count(posted.opened, "pull request")));
            console.note(&format!(
                "{request}: {comments}, {fixed} marked fixed{}.",
                opened.unwrap_or_default()
            ));
            posted
                .open_failure
                .map_or(Ok(()), Err)
                .context("cannot open the patches as pull requests")
        }
        Ok(Delivery::Outdated { head }) => {
            console.warn(&format!("nothing was posted: {request} has moved on to {head}"));
            Ok(())
        }
        Ok(Delivery::ReadOnly(cause)) => {
            console.warn(&format!("the review is in this job's log, not on {request}: {cause}"));
            annotate().context("cannot write the job's summary")
        }
        Err(error) => {
            // The cause of the failed post matters more than that of a failed annotation.
            annotate().ok();
            Err(error).with_context(|| format!("cannot post on {request}"))
        }
    }
}

/// The output of `review` quotes a stranger's code, and in CI a runner reads it for commands.
fn print_to_log(console: &Console, bytes: &[u8], make_inert: fn(&str) -> String) -> Result<()> {
    let text = String::from_utf8_lossy(bytes);
    let inert = runner().map(|_| make_inert(&text));
    console.print(inert.as_ref().filter(|inert| **inert != text).map_or(bytes, String::as_bytes))
}
