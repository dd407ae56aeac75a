//! Results go to stdout; progress, warnings and summaries to stderr.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anstream::AutoStream;
use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use clap::ColorChoice;
use indicatif::{ProgressBar, ProgressStyle};
use restitch_forge::{Runner, log};
use restitch_pipeline::Observer;

#[derive(Clone)]
pub(crate) struct Console {
    quiet: bool,
    spinner: Arc<Mutex<Option<ProgressBar>>>,
}

impl Console {
    pub(crate) fn new(color: ColorChoice, quiet: bool) -> Self {
        match color {
            ColorChoice::Auto => {}
            ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        }
        Self { quiet, spinner: Arc::default() }
    }

    pub(crate) fn observer(&self) -> Arc<dyn Observer> {
        Arc::new(self.clone())
    }

    /// Whether stdout takes colour.
    pub(crate) fn is_colored(&self) -> bool {
        AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
    }

    /// Writes exactly `bytes` to stdout. A reader that has gone is no error.
    pub(crate) fn print(&self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.stop_spinner();
        let mut stdout = match self.is_colored() {
            true => AutoStream::always(io::stdout()),
            false => AutoStream::always_ansi(io::stdout()),
        };
        match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }

    /// Names the work under way, on a terminal only.
    pub(crate) fn status(&self, message: &str) {
        if self.quiet || !io::stderr().is_terminal() {
            return;
        }
        let mut spinner = self.spinner.lock().unwrap_or_else(PoisonError::into_inner);
        spinner.get_or_insert_with(start_spinner).set_message(printable(message));
    }

    /// Names work that may take minutes, in a log too.
    pub(crate) fn progress(&self, message: &str) {
        if io::stderr().is_terminal() { self.status(message) } else { self.note(message) }
    }

    pub(crate) fn note(&self, message: &str) {
        if !self.quiet {
            self.stderr(&printable(message));
        }
    }

    pub(crate) fn warn(&self, message: &str) {
        self.labelled("warning", AnsiColor::Yellow, message);
    }

    pub(crate) fn error(&self, message: &str) {
        self.labelled("error", AnsiColor::Red, message);
    }

    /// `styled` may hold colours, which are taken out where stderr takes none.
    pub(crate) fn stderr(&self, styled: &str) {
        self.stop_spinner();
        // A CI runner obeys commands in its log, and this text may quote a stranger's code.
        let inert = Runner::current().map(|_| log::inert(styled));
        let styled = inert.as_deref().unwrap_or(styled);
        // With stderr gone there is nowhere left to complain.
        writeln!(anstream::stderr(), "{styled}").ok();
    }

    fn labelled(&self, label: &str, color: AnsiColor, message: &str) {
        let style: Style = color.on_default().bold();
        self.stderr(&format!("{style}{label}{style:#}: {}", printable(message)));
    }

    fn stop_spinner(&self) {
        if let Some(spinner) = self.spinner.lock().unwrap_or_else(PoisonError::into_inner).take() {
            spinner.finish_and_clear();
        }
    }
}

impl Observer for Console {
    fn status(&self, message: &str) {
        self.status(message);
    }

    fn progress(&self, message: &str) {
        self.progress(message);
    }

    fn note(&self, message: &str) {
        self.note(message);
    }

    fn warn(&self, message: &str) {
        self.warn(message);
    }
}

fn start_spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
    let spinner = ProgressBar::new_spinner();
    spinner.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

/// Text from a project or a tool, without the control characters that would steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace('\r', "").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{FFFD}")
}
