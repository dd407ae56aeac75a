//! A finding's prompt.

use std::cell::OnceCell;

use anyhow::Result;
use restitch_analysis::{MethodId, Semantics, Target};
use restitch_core::{Declined, Finding, Location, TextRange};
use restitch_engine::{Engine, guarded};
use restitch_model::{Hints, Part, Prompt, PromptOptions, Style, Task};

use super::speed::SpeedAdvice;
use super::{Knowledge, PromptArgs};
use crate::console::Console;

/// As in the paper.
const HINTS: usize = 2;

pub(crate) struct Prompter {
    args: PromptArgs,
    knowledge: Knowledge,
    /// Made at the first slow line, since it parses every performance fix in the base.
    speed: OnceCell<SpeedAdvice>,
}

impl Prompter {
    pub(crate) fn new(args: &PromptArgs, console: &Console) -> Result<Self> {
        let knowledge = Knowledge::open(&args.knowledge, &args.retrieval, console)?;
        Ok(Self::with(args, knowledge))
    }

    pub(crate) fn with(args: &PromptArgs, knowledge: Knowledge) -> Self {
        Self { args: args.clone(), knowledge, speed: OnceCell::new() }
    }

    /// The prompt, which prints as text, and the task that reads answers to it.
    pub(crate) fn prompt(
        &self,
        engine: &Engine,
        finding: &Finding,
    ) -> Result<Result<(Task, Prompt), Declined>> {
        guarded(|| self.write(engine, finding)).unwrap_or_else(|crash| Ok(Err(Declined(crash))))
    }

    fn write(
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
        let options = self.args.options(finding.kind);
        let prompt = task.prompt(&options, &self.hints(&task, &options)?);
        Ok(Ok((task, prompt)))
    }

    fn hints(&self, task: &Task, options: &PromptOptions) -> Result<Hints> {
        let (language, kind) = (task.file().language(), task.finding().kind);
        let fixes = match options.style {
            // This baseline retrieves nothing: it shows the same examples for every bug.
            Style::Demonstration => Knowledge::examples()
                .filter(|example| example.language == language)
                .take(HINTS)
                .collect(),
            Style::Completion | Style::Instruction | Style::Static => Vec::new(),
            _ if options.without.contains(&Part::Hints) => Vec::new(),
            Style::Augmented => {
                let hits = self.knowledge.nearest(language, kind, &task.method(), HINTS)?;
                hits.into_iter().map(|hit| hit.entry).collect()
            }
            Style::Rapgen | Style::OneShot | Style::Reasoning => {
                return Ok(self.speed()?.hints(task));
            }
        };
        Ok(Hints { fixes, ..Hints::default() })
    }

    fn speed(&self) -> Result<&SpeedAdvice> {
        if let Some(speed) = self.speed.get() {
            return Ok(speed);
        }
        let speed = SpeedAdvice::new(&self.knowledge)?;
        Ok(self.speed.get_or_init(|| speed))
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
