//! A finding's prompt.

use anyhow::Result;
use restitch_analysis::{MethodId, Semantics, Target};
use restitch_core::{Declined, Finding, Location, TextRange};
use restitch_engine::{Engine, guarded};
use restitch_knowledge::Entry;
use restitch_model::{Part, Prompt, PromptOptions, Style, Task};

use super::{Knowledge, PromptArgs};
use crate::console::Console;

/// As in the paper.
const HINTS: usize = 2;

pub(crate) struct Prompter {
    options: PromptOptions,
    knowledge: Knowledge,
}

impl Prompter {
    pub(crate) fn new(args: &PromptArgs, console: &Console) -> Result<Self> {
        let knowledge = Knowledge::open(&args.knowledge, &args.retrieval, console)?;
        Ok(Self { options: args.options(), knowledge })
    }

    /// The prompt, which prints as text, and the task that reads answers to it.
    pub(crate) fn prompt(
        &self,
        engine: &Engine,
        finding: &Finding,
    ) -> Result<Result<(Task, Prompt), Declined>> {
        let path = &finding.location.file;
        let file = |path: &str| engine.file(path).cloned();
        let callees =
            |range| guarded(|| callees(engine, path, range)).ok().flatten().unwrap_or_default();
        let task = match Task::new(finding, engine.snapshot().level(path), &file, &callees) {
            Ok(task) => task,
            Err(declined) => return Ok(Err(declined)),
        };
        let prompt = task.prompt(&self.options, &self.hints(&task)?);
        Ok(Ok((task, prompt)))
    }

    fn hints(&self, task: &Task) -> Result<Vec<Entry>> {
        let (language, kind) = (task.file().language(), task.finding().kind);
        Ok(match self.options.style {
            Style::Augmented if !self.options.without.contains(&Part::Hints) => {
                let hits = self.knowledge.nearest(language, kind, &task.method(), HINTS)?;
                hits.into_iter().map(|hit| hit.entry).collect()
            }
            // This baseline retrieves nothing: it shows the same examples for every bug.
            Style::Demonstration => Knowledge::examples()
                .filter(|example| example.language == language)
                .take(HINTS)
                .collect(),
            _ => Vec::new(),
        })
    }
}

/// The project's methods that are called within `range`.
fn callees(engine: &Engine, path: &str, range: TextRange) -> Option<Vec<Location>> {
    let project = engine.analysis().project();
    let id = project.file_id(path)?;
    let file = project.file(id);
    let member = file.member_of(file.method_at(range)?);
    let semantics = Semantics::of(project, MethodId { file: id, index: member });
    let inside = file
        .exprs_in(file[member].body?)
        .into_iter()
        .filter(|&expr| range.contains(file[expr].range));
    let called = inside.filter_map(|expr| match semantics.target(expr) {
        Target::Method(callee) | Target::Extension(callee) => {
            Some(Location::new(&project.file(callee.file).source, project[callee].name_range))
        }
        _ => None,
    });
    Some(called.collect())
}
