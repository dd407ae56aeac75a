//! `fix --interactive`: each patch is shown on stderr, and decided by a line of standard input.

use std::io;

use anyhow::{Context, Result};
use restitch_core::{Declined, Fix, Generator, Safety};
use restitch_pipeline::write::Decision;
use restitch_pipeline::{Landing, Report};

use crate::console::Console;
use crate::output::{diff, text};

const QUESTION: &str =
    "Take this patch? [y]es, [n]o, [s]uppress the finding, [q]uit and write what was taken";

pub(crate) struct Dialogue<'a> {
    console: &'a Console,
    has_ended: bool,
}

impl<'a> Dialogue<'a> {
    pub(crate) fn new(console: &'a Console) -> Self {
        Self { console, has_ended: false }
    }

    pub(crate) fn decide(&mut self, report: &Report, landing: &Landing) -> Result<Decision> {
        if !self.has_ended {
            for entry in landing.entries.iter().map(|&index| &report.entries[index]) {
                self.console.stderr(&format!("\n{}", text::diagnostic(report, entry, true)));
            }
            self.console.stderr(&diff::of_landing(report, landing));
        }
        while let Some(answer) = self.ask(QUESTION)? {
            match answer.to_lowercase().as_str() {
                "y" | "yes" => return Ok(Decision::Take),
                "n" | "no" => break,
                "q" | "quit" => self.has_ended = true,
                "s" | "suppress" => {
                    let Some(reason) = self.ask("Why is it no bug?")? else { break };
                    match suppression(report, landing, &reason) {
                        Ok(comments) => return Ok(Decision::Suppress(comments)),
                        Err(problem) => {
                            self.console.warn(&format!("cannot suppress it: {problem}"))
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(Decision::Skip)
    }

    /// `None` once the user has quit, or the input has ended.
    fn ask(&mut self, question: &str) -> Result<Option<String>> {
        let mut line = String::new();
        if !self.has_ended {
            self.console.stderr(question);
            self.has_ended =
                io::stdin().read_line(&mut line).context("cannot read standard input")? == 0;
        }
        Ok((!self.has_ended).then(|| line.trim().to_owned()))
    }
}

fn suppression(report: &Report, landing: &Landing, reason: &str) -> Result<Fix, Declined> {
    if reason.is_empty() {
        return Err(Declined::because("the next reader will want a reason"));
    }
    let mut edits = Vec::new();
    for finding in landing.entries.iter().map(|&index| &report.entries[index].finding) {
        let file = report.session.engine.file(&finding.location.file);
        let file = file.ok_or_else(|| Declined::because("its file cannot be parsed"))?;
        let comment = restitch_suppress::ignoring(file, finding, reason);
        let comment =
            comment.ok_or_else(|| Declined::because("its line starts inside a string"))?;
        file.source.encoding().encode(&comment.text).map_err(|it| Declined(it.to_string()))?;
        edits.extend((!edits.contains(&comment)).then_some(comment));
    }
    Ok(Fix::new("", Safety::Safe, Generator::User, edits)?)
}
