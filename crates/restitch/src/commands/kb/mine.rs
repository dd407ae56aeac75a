use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use restitch_analysis::Library;
use restitch_core::{Kind, count};
use restitch_git::{clone, is_url, without_password};
use restitch_knowledge::Store;
use restitch_knowledge::import::Tally;
use restitch_mine::speed::{self, Titles};
use restitch_mine::{Repository, bugs};
use restitch_validate::Analyzer;
use serde_json::{Value, json};

use super::builds::Builds;
use crate::args::{PlainFormat, PlainFormatArgs, ValidateArgs};
use crate::console::Console;
use crate::output::json;

/// How many of a repository's failed commits are named in a warning.
const MOST_WARNINGS: usize = 3;

#[derive(Args)]
pub(super) struct MineArgs {
    /// Work trees, bare repositories or git URLs
    #[arg(value_name = "REPO", required = true)]
    repositories: Vec<String>,
    /// Only fixes of these kinds
    #[arg(long, value_delimiter = ',', default_value = "null,leak,race,perf")]
    #[arg(value_parser = PossibleValuesParser::new(["null", "leak", "race", "perf"])
        .try_map(|name| Kind::from_name(&name).ok_or("no such kind")))]
    kind: Vec<Kind>,
    /// Which commit titles mark a performance fix; each choice takes in those before it
    #[arg(long, default_value = "keywords")]
    titles: TitleRule,
    /// The commit or range whose history to read
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    rev: String,
    /// The repositories are not your team's, so their fixes do not rank first
    #[arg(long)]
    third_party: bool,
    /// Also analyse the commits that an earlier run did
    #[arg(long)]
    again: bool,
    /// What finds the bugs; any but the built-in analysis builds each commit
    #[arg(long, value_name = "NAME", default_value = "builtin", ignore_case = true)]
    #[arg(value_parser = ["builtin", "infer", "infersharp", "spotbugs", "roslyn"])]
    analyzer: String,
    /// Build with this shell command in place of the detected tool
    #[arg(long, value_name = "COMMAND", requires = "analyzer")]
    build_command: Option<String>,
    /// The time limit of each build [default: 1200]
    #[arg(long, value_name = "SECONDS", requires = "analyzer")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: Option<u32>,
    #[command(flatten)]
    output: PlainFormatArgs,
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
    let (mut rows, mut failures) = (Vec::new(), 0);
    let library = Arc::new(Library::builtin());
    for source in &args.repositories {
        let name = without_password(source);
        console.status(&format!("mining {name}"));
        let mut row = json!({ "repository": name, "bugs": null, "perf": null, "error": null });
        let miner = Miner { args, name: &name, library: &library, console };
        if let Err(error) = miner.mine(source, store, &mut row) {
            if restitch_validate::process::interrupted() {
                return Err(error);
            }
            console.warn(&format!("cannot mine {name}: {error:#}"));
            row["error"] = format!("{error:#}").into();
            failures += 1;
        }
        rows.push(row);
    }
    if args.output.format == PlainFormat::Json {
        console.print(json::pretty(&json!({ "version": 1, "repositories": rows }))?)?;
    }
    ensure!(failures == 0, "{failures} of the repositories could not be mined");
    Ok(())
}

/// The work on one repository.
struct Miner<'a> {
    args: &'a MineArgs,
    name: &'a str,
    library: &'a Arc<Library>,
    console: &'a Console,
}

impl Miner<'_> {
    fn mine(&self, source: &str, store: &mut Store, row: &mut Value) -> Result<()> {
        let copy = is_url(source).then(|| clone(source, &["--bare"]));
        let copy = copy.transpose().map_err(anyhow::Error::msg)?;
        let (path, named) = match &copy {
            Some(copy) => (copy.path(), source.into()),
            None => (Path::new(source), std::path::absolute(source).context("it is no path")?),
        };
        ensure!(path.is_dir(), "there is no such folder");
        let named = if named.ends_with("..") { dunce::canonicalize(named)? } else { named };
        let mut names = named.iter().rev().map(|name| name.to_string_lossy());
        let name = names.find(|name| name != ".git").unwrap_or_default();
        let (project, own) = (name.trim_end_matches(".git"), !self.args.third_party);
        let repository = Repository { path, project, revision: &self.args.rev, own };
        if self.args.kind.contains(&Kind::Perf) {
            row["perf"] = self.speed(&repository, store)?;
        }
        if bugs::KINDS.iter().any(|kind| self.args.kind.contains(kind)) {
            row["bugs"] = self.bugs(&repository, store)?;
        }
        Ok(())
    }

    fn speed(&self, repository: &Repository, store: &mut Store) -> Result<Value> {
        let titles = match self.args.titles {
            TitleRule::Strict => Titles::Strict,
            TitleRule::Conventional => Titles::Conventional,
            TitleRule::Keywords => Titles::Keywords,
        };
        let speed::Mined { commits, narrow_commits, methods: Tally { added, duplicates, .. } } =
            speed::mine(store, repository, titles)?;
        self.console.note(&format!(
            "{}: {}, {narrow_commits} of them in one to three files; \
             added {}, {duplicates} known already.",
            self.name,
            count(commits, "performance commit"),
            count(added, "method"),
        ));
        Ok(json!({
            "commits": commits, "narrow_commits": narrow_commits,
            "added": added, "duplicates": duplicates,
        }))
    }

    fn bugs(&self, repository: &Repository, store: &mut Store) -> Result<Value> {
        let (args, name) = (self.args, self.name);
        let flags = ValidateArgs {
            build_command: args.build_command.clone(),
            time_limit: args.time_limit,
            ..ValidateArgs::default()
        };
        let analyzer =
            Analyzer::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(&args.analyzer));
        let builds = analyzer.map(|it| Builds::new(it, repository.path, &flags, self.console));
        let mut builds = builds.transpose()?;
        let options = bugs::Options {
            kinds: &args.kind,
            library: self.library.clone(),
            analyzer: builds.as_mut().map(|builds| builds as _),
            again: args.again,
            progress: &|done, all| {
                self.console.status(&format!("mining {name}: commit {} of {all}", done + 1))
            },
        };
        let mined = bugs::mine(store, repository, options)?;
        if let ([(commit, reason), ..], 0) = (&mined.failures[..], mined.analysed_commits)
            && mined.known_commits == 0
        {
            bail!("no commit could be analysed; the first is {commit}: {reason}");
        }
        self.describe(&mined);
        Ok(bugs_in_json(&mined))
    }

    fn describe(&self, mined: &bugs::Mined) {
        let bugs::Mined { known_commits, analysed_commits, fixed, preexisting, .. } = mined;
        let (name, Tally { added, duplicates, not_fixes, .. }) = (self.name, &mined.fixes);
        for (commit, reason) in mined.failures.iter().take(MOST_WARNINGS) {
            self.console.warn(&format!("{name}: left out the commit {commit}: {reason}"));
        }
        self.console.note(&format!(
            "{name}: {} ({analysed_commits} analysed, {} failed), {known_commits} mined before; \
             {} introduced, {fixed} fixed, {preexisting} pre-existing; \
             added {added}, {duplicates} known already, {not_fixes} without a remedy.",
            count(mined.new_commits, "new commit"),
            mined.failures.len(),
            count(mined.introduced, "finding"),
        ));
    }
}

fn bugs_in_json(mined: &bugs::Mined) -> Value {
    let failure =
        |(commit, reason): &(String, String)| json!({ "commit": commit, "reason": reason });
    json!({
        "known_commits": mined.known_commits,
        "new_commits": mined.new_commits,
        "analysed_commits": mined.analysed_commits,
        "failed_commits": mined.failures.iter().map(failure).collect::<Vec<_>>(),
        "introduced": mined.introduced,
        "fixed": mined.fixed,
        "preexisting": mined.preexisting,
        "added": mined.fixes.added,
        "duplicates": mined.fixes.duplicates,
        "without_remedy": mined.fixes.not_fixes,
    })
}
