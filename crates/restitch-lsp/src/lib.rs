//! The editor server: findings as the user types, and their patches as quick fixes. It speaks the
//! Language Server Protocol on stdio, writes no file and runs no build.

mod actions;
mod diagnostics;
mod protocol;
mod server;
mod uri;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use lsp_server::Connection;
use restitch_pipeline::Observer;

pub struct Settings {
    /// In place of each file's nearest `restitch.toml`.
    pub config: Option<PathBuf>,
    /// `None` leaves it to the configuration.
    pub min_confidence: Option<f64>,
    /// The folder in which analyses are kept between runs, if any.
    pub cache: Option<PathBuf>,
    pub observer: Arc<dyn Observer>,
}

/// Serves until the editor says goodbye.
pub fn serve(settings: Settings) -> Result<()> {
    let (connection, threads) = Connection::stdio();
    let was_shut_down = server::run(connection, settings)?;
    threads.join()?;
    ensure!(was_shut_down, "the editor left without a `shutdown` request");
    Ok(())
}
