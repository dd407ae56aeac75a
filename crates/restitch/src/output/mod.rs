//! One module for each format.

pub(crate) mod diff;
mod html;
pub(crate) mod json;
mod lines;
pub(crate) mod review;
mod sarif;
pub(crate) mod text;

use anyhow::Result;
use restitch_pipeline::Report;

use crate::args::Format;
use crate::console::Console;

/// Prints `report` to stdout, and its warnings to stderr. Each command has its own `text`.
pub(crate) fn print(
    report: &Report,
    format: Format,
    console: &Console,
    text: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<()> {
    console.print(render(report, format, text)?)?;
    text::warn_of_gaps(report, console);
    Ok(())
}

pub(crate) fn render(
    report: &Report,
    format: Format,
    text: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    match format {
        Format::Text => text(),
        Format::Concise => Ok(lines::concise(report).into_bytes()),
        Format::Msbuild => Ok(lines::msbuild(report).into_bytes()),
        Format::Json => json::pretty(&json::document(report)),
        Format::Sarif => json::pretty(&sarif::log(report)),
        Format::Html => Ok(html::page(report)?.into_bytes()),
    }
}
