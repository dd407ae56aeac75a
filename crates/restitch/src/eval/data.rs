//! Which rows are evaluated, and which may be learnt from.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use restitch_core::{Kind, count};
use restitch_engine::Skipped;
use restitch_eval::{Label, Labels, draw, held_out};
use restitch_knowledge::Entry;
use restitch_knowledge::import::{Pair, read_pairs};
use restitch_pipeline::read_text;
use restitch_reports::{Reported, RuleKinds};

use crate::args::kind_parser;
use crate::console::Console;

const TEST_PERCENT: u8 = 10;

#[derive(Args)]
pub(crate) struct DataArgs {
    /// A folder or tar archive in InferredBugs' layout, a .jsonl export, or a knowledge base
    #[arg(value_name = "DATA", required = true)]
    sources: Vec<PathBuf>,
    /// A tab-separated table with the columns id, split, genuine and focused
    #[arg(long, value_name = "FILE")]
    #[arg(required_if_eq_any = [("split", "labels"), ("rows", "focused")])]
    labels: Option<PathBuf>,
    /// How the evaluated rows are set apart from those to learn from
    #[arg(long, default_value = "repository")]
    split: Split,
    /// The share of the rows that is set apart [default: 10]
    #[arg(long, value_name = "PERCENT", value_parser = value_parser!(u8).range(1..=100))]
    test_share: Option<u8>,
    /// Which of those are evaluated
    #[arg(long, default_value = "all")]
    rows: Rows,
    /// Only rows of these kinds [default: all but other]
    #[arg(long, value_delimiter = ',', value_parser = kind_parser())]
    kind: Vec<Kind>,
    /// Only rows in this language
    #[arg(long, value_parser = ["java", "csharp"])]
    language: Option<String>,
    /// Evaluate a random sample of at most this many rows
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// The seed of the split and of the sample
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Split {
    /// Whole repositories
    Repository,
    /// Single rows, so that near copies fall on both sides
    Random,
    /// Those whose split in --labels is not train
    Labels,
}

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Rows {
    /// Whatever the commit did
    All,
    /// The commit adds a remedy, by --labels or else by the test of `kb import`
    Genuine,
    /// It does little else, by --labels
    Focused,
}

pub(crate) struct Data {
    /// Sorted by id.
    pub(crate) evaluated: Vec<Row>,
    /// What the baseline may copy, and prompts may show.
    pub(crate) known: Vec<Pair>,
    pub(super) skipped: Vec<Skipped>,
}

pub(crate) struct Row {
    pub(super) id: String,
    pub(super) pair: Pair,
}

impl Data {
    /// `more` are further fixes to learn from, as far as the split allows.
    pub(crate) fn load(args: &DataArgs, more: Vec<Entry>, console: &Console) -> Result<Self> {
        ensure!(
            args.split != Split::Labels || args.test_share.is_none(),
            "--test-share has no effect with --split labels; leave one out"
        );
        let labels = args.labels()?;
        let (rows, skipped) = args.read(console)?;
        let label = |row: &Row| labels.as_ref().and_then(|labels| labels.get(&row.id));
        let unlabelled = rows.iter().filter(|row| labels.is_some() && label(row).is_none()).count();
        ensure!(unlabelled < rows.len(), "--labels names none of the rows, such as {}", rows[0].id);
        if unlabelled > 0 {
            console.warn(&format!("--labels does not name {}", count(unlabelled, "row")));
        }
        let (held, mut known) = args.split(rows, &label);
        known.extend(args.unseen(more, &held));
        known.retain(|pair| args.wants(&pair.entry));

        let set_apart = held.len();
        let is_wanted = |row: &Row| {
            args.wants(&row.pair.entry)
                && match args.rows {
                    Rows::All => true,
                    Rows::Genuine if labels.is_none() => row.pair.is_fix(),
                    Rows::Genuine => label(row).is_some_and(|label| label.is_genuine),
                    Rows::Focused => label(row).is_some_and(|label| label.is_focused),
                }
        };
        let mut evaluated: Vec<Row> = held.into_iter().filter(is_wanted).collect();
        ensure!(
            !evaluated.is_empty(),
            "none of the {} that the split sets apart is selected; widen --rows, --kind, \
             --language or --test-share",
            count(set_apart, "row")
        );
        // Not the split's own seed, by which the rows of a random split are in order already.
        evaluated.sort_by_cached_key(|row| draw(!args.seed, &row.id));
        evaluated.truncate(args.limit.map_or(usize::MAX, |limit| limit as usize));
        evaluated.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Self { evaluated, known, skipped })
    }

    pub(super) fn evaluated_repositories(&self) -> BTreeSet<String> {
        self.evaluated.iter().map(|row| repository(&row.pair.entry.project)).collect()
    }
}

impl DataArgs {
    fn labels(&self) -> Result<Option<Labels>> {
        let Some(path) = &self.labels else { return Ok(None) };
        let labels = Labels::parse(&read_text(path)?);
        labels.map(Some).with_context(|| format!("cannot use the labels in {}", path.display()))
    }

    /// At least one row, and the records that could not be read.
    fn read(&self, console: &Console) -> Result<(Vec<Row>, Vec<Skipped>)> {
        let kinds = RuleKinds::builtin();
        let kind_of = |rule: &str| {
            let own = restitch_rules::all().find(|own| own.id == rule).map(|own| own.kind);
            own.unwrap_or_else(|| {
                kinds.kind_of(&Reported { rule: rule.into(), ..Reported::default() })
            })
        };
        let (mut rows, mut skipped, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
        for path in &self.sources {
            console.status(&format!("reading {}", path.display()));
            for pair in read_pairs(path, &kind_of)? {
                match pair {
                    Ok(pair) => rows.push(Row { id: id_of(&pair, &mut numbers), pair }),
                    Err(reason) => {
                        skipped.push(Skipped { file: path.display().to_string(), reason })
                    }
                }
            }
        }
        skipped.iter().take(10).for_each(|record| console.warn(&record.reason));
        ensure!(!rows.is_empty(), "none of the {} could be read", count(skipped.len(), "record"));
        rows.sort_by(|a, b| a.id.cmp(&b.id));
        rows.dedup_by(|a, b| a.id == b.id && a.pair == b.pair);
        Ok((rows, skipped))
    }

    /// The rows that are set apart, and the rest. No selection moves a row to the other side.
    fn split(
        &self,
        rows: Vec<Row>,
        label: &dyn Fn(&Row) -> Option<Label>,
    ) -> (Vec<Row>, Vec<Pair>) {
        let group = |row: &Row| match self.split {
            Split::Random => row.id.clone(),
            _ => repository(&row.pair.entry.project),
        };
        let groups: Vec<String> = rows.iter().map(group).collect();
        let percent = self.test_share.unwrap_or(TEST_PERCENT);
        let drawn = held_out(groups.iter().map(String::as_str), percent, self.seed);
        let (held, rest): (_, Vec<_>) = rows.into_iter().partition(|row| match self.split {
            Split::Labels => label(row).is_some_and(|label| label.is_held_out),
            _ => drawn.contains(group(row).as_str()),
        });
        (held, rest.into_iter().map(|row| row.pair).collect())
    }

    /// A base may well hold the very fixes that are asked for.
    fn unseen(&self, more: Vec<Entry>, held: &[Row]) -> Vec<Pair> {
        let held = || held.iter().map(|row| &row.pair.entry);
        let repositories: HashSet<_> = held().map(|entry| repository(&entry.project)).collect();
        let methods: HashSet<_> = held().map(|entry| (&entry.before, &entry.after)).collect();
        let is_unseen = |entry: &Entry| {
            !methods.contains(&(&entry.before, &entry.after))
                && (self.split == Split::Random
                    || !repositories.contains(&repository(&entry.project)))
        };
        more.into_iter().filter(is_unseen).map(Pair::from).collect()
    }

    fn wants(&self, entry: &Entry) -> bool {
        self.language.as_ref().is_none_or(|name| name == entry.language.id())
            && (self.kind.contains(&entry.kind)
                || self.kind.is_empty() && entry.kind != Kind::Other)
    }
}

/// A record's folder; for a base's fix, its commit and its number among that commit's.
fn id_of(Pair { entry, report, .. }: &Pair, numbers: &mut HashMap<String, usize>) -> String {
    if report.is_some() {
        return entry.origin.clone();
    }
    let commit = format!("{}/{}", entry.project, entry.origin);
    let number = numbers.entry(commit.clone()).or_default();
    *number += 1;
    format!("{commit}/{number}")
}

/// A project's name without its owner, which InferredBugs leaves out and which a fork changes.
pub(super) fn repository(project: &str) -> String {
    project.rsplit(['/', '+']).next().unwrap_or(project).to_lowercase()
}
