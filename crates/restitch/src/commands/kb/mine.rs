use std::path::Path;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use restitch_knowledge::Store;
use restitch_knowledge::import::{clone, is_url, without_password};
use restitch_mine::{Mined, Repository, Titles};

use crate::console::{Console, count};

#[derive(Args)]
pub(super) struct MineArgs {
    /// Work trees, bare repositories or git URLs
    #[arg(value_name = "REPO", required = true)]
    repositories: Vec<String>,
    /// Which commit titles mark a performance fix; each choice takes in those before it
    #[arg(long, default_value = "keywords")]
    titles: TitleRule,
    /// The commit or range whose history to read
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    rev: String,
}

#[derive(ValueEnum, Clone, Copy)]
enum TitleRule {
    /// PERF: and [PERF]
    Strict,
    /// perf: and perf(scope):
    Conventional,
    /// Words such as "faster" and "allocation"
    Keywords,
}

/// A repository that fails costs only itself, and the exit status.
pub(super) fn run(args: &MineArgs, store: &mut Store, console: &Console) -> Result<()> {
    let mut failures = 0;
    for source in &args.repositories {
        let name = without_password(source);
        console.status(&format!("mining {name}"));
        match mine(source, args, store) {
            Ok(Mined { commits, narrow_commits, methods }) => console.note(&format!(
                "{name}: {}, {narrow_commits} of them in one to three files; added {}, {} known already.",
                count(commits, "performance commit"),
                count(methods.added, "method"),
                methods.duplicates
            )),
            Err(error) => {
                console.warn(&format!("cannot mine {name}: {error:#}"));
                failures += 1;
            }
        }
    }
    anyhow::ensure!(failures == 0, "{failures} of the repositories could not be mined");
    Ok(())
}

fn mine(source: &str, args: &MineArgs, store: &mut Store) -> Result<Mined> {
    let copy =
        is_url(source).then(|| clone(source, "--bare")).transpose().map_err(anyhow::Error::msg)?;
    let (path, named) = match &copy {
        Some(copy) => (copy.path(), source.into()),
        None => (Path::new(source), std::path::absolute(source).context("it is no path")?),
    };
    anyhow::ensure!(path.is_dir(), "there is no such folder");
    let mut names = named.iter().rev().map(|name| name.to_string_lossy());
    let name = names.find(|name| name != ".git").unwrap_or_default();
    let titles = match args.titles {
        TitleRule::Strict => Titles::Strict,
        TitleRule::Conventional => Titles::Conventional,
        TitleRule::Keywords => Titles::Keywords,
    };
    let repository =
        Repository { path, project: name.trim_end_matches(".git"), revision: &args.rev };
    Ok(restitch_mine::mine(store, &repository, titles)?)
}
