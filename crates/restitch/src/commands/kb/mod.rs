mod builds;
mod dataset;
mod export;
mod mine;

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, Subcommand, ValueEnum};
use restitch_core::diff::unified;
use restitch_core::{Encoding, Kind, Language, SourceFile, count};
use restitch_knowledge::import::{self, Tally};
use restitch_knowledge::{Hit, Store};
use restitch_pipeline::model::Knowledge;
use restitch_pipeline::read_text;
use restitch_reports::{Reported, RuleKinds};
use serde_json::json;

use crate::Status;
use crate::args::{KnowledgeArgs, PlainFormat, PlainFormatArgs, RetrievalArgs, kind_parser};
use crate::console::{Console, printable};
use crate::output::json;

#[derive(Args)]
pub(crate) struct KbArgs {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    base: KnowledgeArgs,
}

#[derive(Subcommand)]
enum Action {
    /// Add the real, distinct fixes of InferredBugs, or those of an export
    Import {
        /// A folder, tar archive or git URL in InferredBugs' layout, or a .jsonl file
        #[arg(value_name = "SOURCE", required = true)]
        sources: Vec<String>,
    },
    /// Add the fixes of nulls, leaks, races and slow code in git histories
    Mine(mine::MineArgs),
    /// Show the known fixes that are nearest to a method
    Search(SearchArgs),
    /// Count the fixes by language and kind
    Stats(PlainFormatArgs),
    /// Write the fixes as JSON Lines, or in InferredBugs' layout
    Export(export::ExportArgs),
    /// Print the data that trains a retriever or a generator, as JSON Lines
    Dataset(dataset::DatasetArgs),
    /// Add the fixes of other knowledge bases
    Merge {
        #[arg(value_name = "FILE", required = true)]
        others: Vec<PathBuf>,
    },
}

#[derive(Args)]
struct SearchArgs {
    /// A file that holds the method; - reads standard input
    file: PathBuf,
    /// Only fixes of these kinds
    #[arg(long, value_delimiter = ',', value_parser = kind_parser())]
    kind: Vec<Kind>,
    /// [default: by the file's extension]
    #[arg(long)]
    language: Option<LanguageName>,
    /// How many fixes to show
    #[arg(long, value_name = "N", default_value_t = 2)]
    limit: usize,
    #[command(flatten)]
    retrieval: RetrievalArgs,
    #[command(flatten)]
    output: PlainFormatArgs,
}

#[derive(ValueEnum, Clone, Copy)]
enum LanguageName {
    Java,
    Csharp,
}

pub(crate) fn run(args: &KbArgs, console: &Console) -> Result<Status> {
    match &args.action {
        Action::Import { sources } => import_all(&args.base, sources, console)?,
        Action::Mine(mine) => {
            mine::run(mine, &mut Store::open_or_create(&args.base.path()?)?, console)?
        }
        Action::Search(search_args) => search(&args.base, search_args, console)?,
        Action::Stats(output) => stats(&args.base, output.format, console)?,
        Action::Export(export) => export::run(export, &Store::open(&args.base.path()?)?, console)?,
        Action::Merge { others } => merge(&args.base.path()?, others, console)?,
        Action::Dataset(dataset) => dataset::run(dataset, console)?,
    }
    Ok(Status::Clean)
}

fn import_all(base: &KnowledgeArgs, sources: &[String], console: &Console) -> Result<()> {
    let (path, kinds) = (base.path()?, RuleKinds::builtin());
    let kind_of =
        |rule: &str| kinds.kind_of(&Reported { rule: rule.to_owned(), ..Reported::default() });
    let mut store = Store::open_or_create(&path)?;
    for source in sources {
        console.status("importing");
        report(&import::import(&mut store, source, &kind_of)?, &path, console);
    }
    Ok(())
}

fn merge(path: &Path, others: &[PathBuf], console: &Console) -> Result<()> {
    // A wrong name fails before any change. There may be more files than can be open at once.
    others.iter().try_for_each(|other| Store::open(other).map(drop))?;
    let mut store = Store::open_or_create(path)?;
    for other in others {
        report(&import::merge(&mut store, &Store::open(other)?)?, path, console);
    }
    Ok(())
}

fn report(tally: &Tally, path: &Path, console: &Console) {
    let Tally { added, duplicates, not_fixes, unreadable } = tally;
    unreadable.iter().take(10).for_each(|reason| console.warn(reason));
    console.note(&format!(
        "Added {added} to {}; left out {}, {not_fixes} without a remedy and {} unreadable.",
        path.display(),
        count(*duplicates, "duplicate"),
        unreadable.len()
    ));
}

fn search(base: &KnowledgeArgs, args: &SearchArgs, console: &Console) -> Result<()> {
    let language = match args.language {
        Some(LanguageName::Java) => Language::Java,
        Some(LanguageName::Csharp) => Language::CSharp,
        None => Language::of_path(&args.file.to_string_lossy())
            .context("the file's name does not tell its language; give --language")?,
    };
    let code = if args.file == Path::new("-") {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes)?;
        Encoding::decode(&bytes).context("cannot read standard input")?.1
    } else {
        read_text(&args.file)?
    };
    let knowledge = args.retrieval.knowledge(base.open()?, console)?;
    let mut hits = Vec::new();
    for kind in
        Kind::ALL.into_iter().filter(|kind| args.kind.is_empty() || args.kind.contains(kind))
    {
        hits.extend(knowledge.nearest(language, kind, &code, args.limit)?);
    }
    if args.kind.len() != 1 {
        hits.sort_by(|a, b| b.own.cmp(&a.own).then(b.similarity.total_cmp(&a.similarity)));
        hits.truncate(args.limit);
    }
    if hits.is_empty() {
        console.note("No known fix is similar enough; --similarity lowers the bar.");
    }
    match args.output.format {
        PlainFormat::Json => console.print(json::pretty(&json!({ "version": 1, "fixes": hits }))?),
        PlainFormat::Text => {
            console.print(printable(&hits.iter().map(describe).collect::<String>()))
        }
    }
}

fn describe(Hit { similarity, entry, .. }: &Hit) -> String {
    let side = |code: &str| {
        SourceFile::new("method", entry.language, Encoding::Utf8, format!("{}\n", code.trim_end()))
    };
    let diff = unified(&side(&entry.before), &side(&entry.after));
    let hunks = diff.find("@@").map_or("", |start| &diff[start..]);
    format!(
        "==> {similarity:.2} {} {} ({})\n{hunks}\n",
        entry.kind.name(),
        entry.project,
        entry.origin
    )
}

fn stats(base: &KnowledgeArgs, format: PlainFormat, console: &Console) -> Result<()> {
    let counts = base.open()?.map(|store| store.counts()).transpose()?.unwrap_or_default();
    let (path, examples) = (base.path()?, Knowledge::examples().count());
    if format == PlainFormat::Json {
        let stats = json!({
            "version": 1, "path": path.to_string_lossy(), "counts": counts, "examples": examples,
        });
        return console.print(json::pretty(&stats)?);
    }
    let mut text = match path.exists() {
        true => format!("{}\nlanguage  kind    fixes  projects\n", path.display()),
        false => format!(
            "There is no base at {} yet; `kb mine` or `kb import` makes one.\n",
            path.display()
        ),
    };
    for row in &counts {
        text += &format!(
            "{:9} {:5} {:7} {:9}\n",
            row.language.name(),
            row.kind.name(),
            row.fixes,
            row.projects
        );
    }
    console
        .print(format!("{text}Built in: {} from the rules' pages.\n", count(examples, "example")))
}
