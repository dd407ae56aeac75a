//! The data for the scripts in training/, made by the obfuscator and the prompts of a real run.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use restitch_analysis::Library;
use restitch_core::{Declined, Kind, Language, count};
use restitch_knowledge::import::{Pair, read_pairs};
use restitch_knowledge::{Entry, Remedy, obfuscate};
use restitch_model::Input;
use restitch_pipeline::model::Prompter;
use restitch_reports::{Reported, RuleKinds};
use serde::Serialize;

use crate::args::PromptArgs;
use crate::console::Console;
use crate::eval::Scene;

const FORMAT: u32 = 1;
const WARNINGS: usize = 10;

#[derive(Args)]
pub(super) struct DatasetArgs {
    /// A folder or tar archive in InferredBugs' layout
    #[arg(value_name = "SOURCE", required = true)]
    sources: Vec<PathBuf>,
    /// What the markers in a prompt surround
    #[arg(long, default_value = "diff")]
    markers: Markers,
    #[command(flatten)]
    prompt: PromptArgs,
}

#[derive(ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Markers {
    /// The lines that the fix changes: for training
    Diff,
    /// The reported statement, as in a real run: for held-out data
    Report,
}

#[derive(Serialize)]
struct Line<'a> {
    format: u32,
    origin: &'a str,
    project: &'a str,
    language: Language,
    kind: Kind,
    key: String,
    #[serde(flatten)]
    fix: Option<Fix>,
    #[serde(flatten)]
    exchange: Option<Exchange>,
}

#[derive(Serialize)]
struct Fix {
    remedy: Remedy,
    gained: Vec<String>,
    /// The origin of the first hint.
    nearest: Option<String>,
}

#[derive(Serialize)]
struct Exchange {
    #[serde(flatten)]
    input: Input,
    answer: String,
}

struct Exporter {
    prompter: Prompter,
    library: Arc<Library>,
    markers: Markers,
    /// The records that are unreadable or got no prompt, with the reasons.
    problems: Vec<String>,
}

pub(super) fn run(args: &DatasetArgs, console: &Console) -> Result<()> {
    let mut exporter = Exporter {
        prompter: args.prompt.prompter(console)?,
        library: Arc::new(Library::builtin()),
        markers: args.markers,
        problems: Vec::new(),
    };
    console.status("reading the data set");
    let pairs = exporter.distinct_pairs(&args.sources)?;
    let (mut fixes, mut prompts) = (0, 0);
    for pair in &pairs {
        console.status(&pair.entry.origin);
        let line = exporter.line(pair)?;
        fixes += usize::from(line.fix.is_some());
        prompts += usize::from(line.exchange.is_some());
        console.print(serde_json::to_string(&line)? + "\n")?;
    }
    exporter.problems.iter().take(WARNINGS).for_each(|problem| console.warn(problem));
    ensure!(!pairs.is_empty(), "the sources hold no readable report of a null, a leak or a race");
    console.note(&format!(
        "Wrote {}: {fixes} with a remedy, and {prompts} of those with a prompt.",
        count(pairs.len(), "distinct method")
    ));
    Ok(())
}

impl Exporter {
    fn distinct_pairs(&mut self, sources: &[PathBuf]) -> Result<Vec<Pair>> {
        let kinds = RuleKinds::builtin();
        let kind_of =
            |rule: &str| kinds.kind_of(&Reported { rule: rule.to_owned(), ..Reported::default() });
        let mut pairs = Vec::new();
        for source in sources {
            for pair in read_pairs(source, &kind_of)? {
                match pair {
                    Ok(pair) => pairs.push(pair),
                    Err(problem) => self.problems.push(problem),
                }
            }
        }
        let mut seen = HashSet::new();
        pairs.retain(|pair| {
            let Entry { language, kind, before, after, .. } = &pair.entry;
            // Of what is no fix, only the buggy side is used.
            let after = if pair.is_fix() { after } else { "" };
            let change = obfuscate(*language, &format!("{before}\n=>\n{after}"));
            matches!(kind, Kind::Null | Kind::Leak | Kind::Race)
                && seen.insert((*language, *kind, change))
        });
        Ok(pairs)
    }

    fn line<'a>(&mut self, pair: &'a Pair) -> Result<Line<'a>> {
        let entry = &pair.entry;
        let Entry { origin, project, language, kind, before, .. } = entry;
        let (language, kind, key) = (*language, *kind, obfuscate(*language, before));
        let (mut fix, mut exchange) = (None, None);
        if let Some(remedy) = entry.remedy().filter(|_| pair.is_fix()) {
            let nearest = self.prompter.similar_fixes(language, kind, before, Some(entry))?;
            let nearest = nearest.into_iter().next().map(|hint| hint.origin);
            fix = Some(Fix { remedy, gained: entry.gained(), nearest });
            match self.exchange(pair)? {
                Ok(found) => exchange = Some(found),
                Err(declined) => self.problems.push(format!("{origin} gets no prompt: {declined}")),
            }
        }
        Ok(Line { format: FORMAT, origin, project, language, kind, key, fix, exchange })
    }

    fn exchange(&self, pair: &Pair) -> Result<Result<Exchange, Declined>> {
        let Scene { engine, findings, .. } = match Scene::new(pair, &self.library) {
            Ok(scene) => scene,
            Err(reason) => return Ok(Err(Declined(reason))),
        };
        let marks_changes = self.markers == Markers::Diff;
        let example = self.prompter.example(&engine, &findings[0], &pair.entry, marks_changes)?;
        Ok(example.map(|(prompt, answer)| Exchange { input: prompt.input, answer }))
    }
}
