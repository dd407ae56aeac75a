//! Where results are kept between runs, and the global flag that turns that off.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::model::environment;

/// Reads `--no-cache` and adds no flag. Unlike clap's `from_global`, it leaves the value for the
/// other groups of the same command.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct CacheArgs {
    is_off: bool,
}

impl CacheArgs {
    pub(crate) fn folder(self, name: &str) -> Option<PathBuf> {
        cache_folder(name).ok().filter(|_| !self.is_off)
    }

    pub(crate) fn analyses(self) -> Option<PathBuf> {
        self.folder("analyses")
    }
}

impl FromArgMatches for CacheArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self { is_off: matches.get_flag("no_cache") })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

impl Args for CacheArgs {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

/// Outside every project, so that no analysed repository can plant an answer.
pub(super) fn cache_folder(name: &str) -> Result<PathBuf> {
    let root = environment("RESTITCH_CACHE").map(PathBuf::from);
    let root = root.or_else(|| Some(dirs::cache_dir()?.join("restitch")));
    Ok(root.context("there is no home folder for the cache; set RESTITCH_CACHE")?.join(name))
}
