//! A finding's prompt.

use std::cell::OnceCell;

use anyhow::Result;
use restitch_core::{Declined, Finding, Kind, Language};
use restitch_engine::{Engine, guarded};
use restitch_knowledge::Entry;
use restitch_model::{Form, Hints, Part, Prompt, PromptOptions, Style, Task};

use super::speed::SpeedAdvice;
use super::{Knowledge, Navigator};

/// As in the paper.
const HINTS: usize = 2;

/// `None` stands for the default, which may depend on the finding.
#[derive(Debug, Clone, Default)]
pub struct PromptSettings {
    pub style: Option<Style>,
    pub form: Option<Form>,
    pub without: Vec<Part>,
    pub tokens: Option<usize>,
}

impl PromptSettings {
    fn options(&self, kind: Kind) -> PromptOptions {
        let style = if kind == Kind::Perf { Style::Rapgen } else { Style::Augmented };
        PromptOptions {
            style: self.style.unwrap_or(style),
            form: self.form.unwrap_or_default(),
            without: self.without.clone(),
            tokens: self.tokens.unwrap_or(PromptOptions::default().tokens),
        }
    }
}

pub struct Prompter {
    settings: PromptSettings,
    knowledge: Knowledge,
    /// Made at the first slow line, since it parses every performance fix in the base.
    speed: OnceCell<SpeedAdvice>,
}

impl Prompter {
    pub fn new(settings: PromptSettings, knowledge: Knowledge) -> Self {
        Self { settings, knowledge, speed: OnceCell::new() }
    }

    /// The prompt, which prints as text, and the task that reads answers to it. It also asks
    /// about those of the `others` that lie in the same member.
    pub fn prompt(
        &self,
        navigator: &Navigator,
        finding: &Finding,
        others: &[&Finding],
    ) -> Result<Result<(Task, Prompt), Declined>> {
        guarded(|| self.write(navigator, finding, others))
            .unwrap_or_else(|crash| Ok(Err(Declined(crash))))
    }

    fn write(
        &self,
        navigator: &Navigator,
        finding: &Finding,
        others: &[&Finding],
    ) -> Result<Result<(Task, Prompt), Declined>> {
        let task = match task_of(navigator, finding, others) {
            Ok(task) => task,
            Err(declined) => return Ok(Err(declined)),
        };
        let prompt = self.prompt_for(&task, None)?;
        Ok(Ok((task, prompt)))
    }

    /// For training: the prompt for a finding that `fix` repaired, and the answer to it.
    pub fn example(
        &self,
        engine: &Engine,
        finding: &Finding,
        fix: &Entry,
        marks_changes: bool,
    ) -> Result<Result<(Prompt, String), Declined>> {
        let write = || {
            let task = task_of(&Navigator::new(engine), finding, &[]).and_then(|mut task| {
                match marks_changes {
                    true => task.mark_changes(fix).map(|()| task),
                    false => Ok(task),
                }
            });
            let task = match task {
                Ok(task) => task,
                Err(declined) => return Ok(Err(declined)),
            };
            let prompt = self.prompt_for(&task, Some(fix))?;
            Ok(task.answer(&prompt, fix).map(|answer| (prompt, answer)))
        };
        guarded(write).unwrap_or_else(|crash| Ok(Err(Declined(crash))))
    }

    /// The hints for `code`, without any that would give away a `solution` that is to be learnt.
    pub fn similar_fixes(
        &self,
        language: Language,
        kind: Kind,
        code: &str,
        solution: Option<&Entry>,
    ) -> Result<Vec<Entry>> {
        let mut limit = HINTS + usize::from(solution.is_some());
        loop {
            let hits = self.knowledge.nearest(language, kind, code, limit)?;
            let are_all = hits.len() < limit;
            let fixes = hits.into_iter().map(|hit| hit.entry);
            let fair = fixes.filter(|fix| !solution.is_some_and(|it| fix.gives_away(it)));
            let fair: Vec<Entry> = fair.take(HINTS).collect();
            if are_all || fair.len() == HINTS {
                return Ok(fair);
            }
            limit *= 4;
        }
    }

    fn prompt_for(&self, task: &Task, solution: Option<&Entry>) -> Result<Prompt> {
        let options = self.settings.options(task.finding().kind);
        Ok(task.prompt(&options, &self.hints(task, &options, solution)?))
    }

    fn hints(
        &self,
        task: &Task,
        options: &PromptOptions,
        solution: Option<&Entry>,
    ) -> Result<Hints> {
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
                let mut fixes = self.similar_fixes(language, kind, &task.method(), solution)?;
                // The rules' own examples are retrieved however unlike they are.
                let is_example =
                    |fix: &Entry| Knowledge::examples().any(|it| it.before == fix.before);
                fixes.retain(|fix| task.shares_a_call_with(&fix.before) || !is_example(fix));
                fixes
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

fn task_of(
    navigator: &Navigator,
    finding: &Finding,
    others: &[&Finding],
) -> Result<Task, Declined> {
    let level = navigator.engine.snapshot().level(&finding.location.file);
    Task::new(finding, others, level, navigator)
}
